"""The estimators in scikit-learn's hands, and `FunctionCRF`."""

import pickle
from itertools import pairwise

import numpy as np
import pytest
import scipy.optimize
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fastcrf
from fastcrf import CRF, FunctionCRF, Templates
from fastcrf.training import SGD
from tests.support.enumeration import Paths
from tests.support.synthetic import as_dicts, entities, tagged_words

WORDS = Templates(["word[0]"])
FUNCTIONS = {
    "suffix": lambda y_prev, y, x, i: y[-1] == x[i][-1],
    "next": lambda y_prev, y, x, i: y_prev is not None and int(y[-1]) == (int(y_prev[-1]) + 1) % 3,
    "opening": lambda y_prev, y, x, i: len(x) / 4 if y_prev is None and y == "L000" else 0,
    "repeat": lambda y_prev, y, x, i: -0.5 * (y_prev == y and x[i][0] == x[i - 1][0]),
}


def test_clone_and_pickle():
    X, y = tagged_words()
    crf = CRF(WORDS, algorithm=SGD(batch_size=2), c2=2).fit(X, y)
    copy = clone(crf)
    assert copy.get_params() == crf.get_params()
    assert not is_classifier(crf)
    with pytest.raises(NotFittedError):
        copy.predict(X)
    restored = pickle.loads(pickle.dumps(crf))
    assert restored.model_.state_weights() == crf.model_.state_weights()
    assert restored.classes_.tolist() == ["L000", "L001", "L002"]


def test_the_default_penalty_is_a_c2_of_a_tenth():
    X, y = tagged_words()
    default, plain = CRF(WORDS).objective(X, y), CRF(WORDS, c2=0).objective(X, y)
    w = np.ones(plain.size)
    assert default(w)[0] - plain(w)[0] == pytest.approx(0.1 * plain.size)
    assert CRF(WORDS).fit(X, y).model_.state_weights() == CRF(WORDS, c1=0, c2=0.1).fit(X, y).model_.state_weights()


def test_pipeline():
    X, y = tagged_words()
    pipeline = make_pipeline(FunctionTransformer(as_dicts), CRF()).fit(X, y)
    assert pipeline.score(X, y) == CRF().fit(as_dicts(X), y).score(as_dicts(X), y)


def test_grid_search_by_span_f1():
    search = GridSearchCV(CRF(WORDS), {"c1": [1000, 0]}, scoring=make_scorer(fastcrf.metrics.span_f1), cv=2)
    assert search.fit(*entities()).best_params_ == {"c1": 0}


@pytest.mark.parametrize("lengths", [[2] * 6, [1] * 6, [1, 2, 3] * 2])
def test_cross_val_predict_whatever_the_lengths(lengths):
    X, y = ([list(letters[:length]) for length in lengths] for letters in ("abc", "ABC"))
    predicted = cross_val_predict(CRF(WORDS), X, y, cv=2)
    assert (predicted.shape, predicted.dtype, predicted.tolist()) == ((6,), object, y)


@pytest.mark.both_sides
def test_function_crf_is_the_textbook_model():
    X, y = tagged_words(longest=4)
    crf = FunctionCRF(FUNCTIONS, c2=0.5).fit(X, y)

    def paths(x, weights):
        def score(path):
            steps = enumerate(pairwise([None, *path]))
            return sum(
                w * f(*step, x, i) for i, step in steps for w, f in zip(weights, FUNCTIONS.values(), strict=True)
            )

        return Paths(len(x), crf.classes_, score)

    def loss(w):
        return 0.5 * w @ w - sum(paths(x, w).log_probs[tuple(row)] for x, row in zip(X, y, strict=True))

    weights = np.array([crf.weights_[name] for name in FUNCTIONS])
    assert crf.history_[-1]["objective"] == pytest.approx(loss(weights))
    assert_allclose(scipy.optimize.approx_fprime(weights, loss), 0, atol=0.02)
    for x, labels, table in zip(X[:5], crf.predict(X), crf.predict_marginals(X), strict=False):
        assert tuple(labels) == paths(x, weights).ranked[0]
        assert_allclose(table, paths(x, weights).marginals(), atol=1e-6)
    assert crf.predict_top_k(X[:1], 2)[0][0] == (crf.predict(X)[0], pytest.approx(crf.log_prob(X, crf.predict(X))[0]))


@pytest.mark.both_sides
def test_function_gradients_with_partial_labels_and_weights():
    X, y = tagged_words()
    y[0][0], y[1][0] = None, {"L000", "L002"}
    objective = FunctionCRF(FUNCTIONS).objective([*X, []], [*y, []], np.linspace(0, 2, len(X) + 1))
    assert objective.names == list(FUNCTIONS)
    assert fastcrf.check_gradient(objective, n_directions=4) < 1e-7


def test_a_generator_of_features_is_called_once_and_matches_templates():
    (X, y), calls = tagged_words(), []

    def features(y_prev, label, x, i):
        calls.append(1)
        yield (x[i], label), 1
        if y_prev:
            yield (y_prev, label), 1

    crf = FunctionCRF(features).fit(X, y)
    assert len(calls) == sum(3 + 9 * (len(x) - 1) for x in X)
    expected = CRF(WORDS, all_states=True).fit(X, y).history_[-1]["objective"]
    assert crf.history_[-1]["objective"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("algorithm", ["sgd", "adam"])
@pytest.mark.compiled
def test_function_crf_with_stochastic_trainers(algorithm):
    X, y = tagged_words(100)
    best, reached = (FunctionCRF(FUNCTIONS, algorithm=each, c1=0.5).fit(X, y) for each in ("lbfgs", algorithm))
    assert reached.history_[-1]["objective"] == pytest.approx(best.history_[-1]["objective"], rel=0.02)


@pytest.mark.parametrize("value", [None, np.nan, "1"])
def test_a_bad_function_value_is_located(value):
    with pytest.raises(ValueError, match="sequence 0, token 1, function 'f'"):
        FunctionCRF({"f": lambda y_prev, y, x, i: value if i else 0}).fit([["a", "b"]], [["A", "B"]])


def test_a_weighted_score_is_that_of_repeated_sequences():
    (X, y), counts = tagged_words(12), np.arange(12) % 3
    crf = CRF(WORDS).fit(*tagged_words(12, seed=1))
    repeated = ([each for each, count in zip(part, counts, strict=True) for _ in range(count)] for part in (X, y))
    assert crf.score(X, y, sample_weight=counts) == pytest.approx(crf.score(*repeated))
    assert crf.score(X, y, sample_weight=counts) != crf.score(X, y)
    with pytest.raises(ValueError, match="sample_weight"):
        crf.score(X, y, sample_weight=counts[1:])


@pytest.mark.skipif(sklearn.__version__.startswith("1.3."), reason="its pipelines route no metadata")
def test_a_pipeline_routes_sample_weights():
    (X, y), counts = tagged_words(12), np.arange(12) % 3
    plain = CRF(WORDS).fit(X, y, counts)
    with sklearn.config_context(enable_metadata_routing=True):
        crf = CRF(WORDS).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(FunctionTransformer(), crf).fit(X, y, sample_weight=counts)
        assert pipeline.score(X, y, sample_weight=counts) == plain.score(X, y, counts)
        assert make_pipeline(FunctionTransformer(), CRF(WORDS)).fit(X, y).score(X, y) > 0.5
    assert crf.model_.state_weights() == plain.model_.state_weights()


def test_a_seed_may_be_a_random_state():
    def weights(seed):
        crf = CRF(WORDS, algorithm="sgd", random_state=np.random.RandomState(seed))
        return crf.fit(*tagged_words()).model_.state_weights()

    def draws(seed):
        return fastcrf.chain.sample(np.zeros((30, 2)), np.zeros((2, 2)), random_state=np.random.RandomState(seed))

    assert weights(0) == weights(0) != weights(1)
    assert draws(0).tolist() == draws(0).tolist() != draws(1).tolist()
