"""The optimisers of the likelihood, against SciPy's, the reference backend and logistic regression."""

import pickle
from functools import cache

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

import fastcrf
from fastcrf import CRF, _kernels
from fastcrf._core.threads import ThreadTeam
from fastcrf._fitting.chain_objective import ChainObjective
from fastcrf._fitting.data.dataset import build_dataset
from fastcrf._fitting.data.examples import ListedExamples
from fastcrf.training import LBFGS, SGD, Adam, _optimiser
from tests.support.marks import slow
from tests.support.problems import EDGES, PROBLEMS, SMALL, fit_briefly, optimum_of, problem, reached
from tests.support.synthetic import WIDTHS, as_dicts, entities, on_reference, tagged_words


@pytest.mark.parametrize("c1", [0, 0.5])
@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.every_backend
@pytest.mark.compiled
def test_lbfgs_finds_the_optimum(name, c1):
    settings, data = problem(name, 15)
    crf = CRF(algorithm=LBFGS(memory=4), c1=c1, c2=0.5, **settings).fit(*data)
    objective = crf.objective(*data)
    assert crf.converged_
    assert reached(crf, objective) == pytest.approx(optimum_of(name, 15, c1, 0.5), rel=2e-5)
    assert crf.history_[-1]["objective"] == pytest.approx(reached(crf, objective), rel=1e-5)


@pytest.mark.both_sides
@pytest.mark.parametrize("name", ["templates", "dicts", "blocks", "matrices", "partial scheme edges"])
def test_a_small_fit_of_each_kind_finds_the_optimum(name):
    """The reference is what runs where there is no compiler."""
    settings, data = problem(name, 15)
    crf = CRF(c1=0.5, c2=0.5, **settings).fit(*data)
    assert crf.converged_
    assert reached(crf, crf.objective(*data)) == pytest.approx(optimum_of(name, 15, 0.5, 0.5), rel=2e-5)


@pytest.mark.compiled
@pytest.mark.parametrize(("c1", "c2"), [(0, 0.05), (0, 10), (1, 0.3)])
@pytest.mark.parametrize("name", ["templates", "dicts", "blocks", "matrices", "weighted", "scheme"])
@pytest.mark.every_backend
def test_auto_finds_the_optimum(name, c1, c2):
    settings, data = problem(name, 250)
    crf = CRF(c1=c1, c2=c2, **settings).fit(*data)
    objective = crf.objective(*data)
    assert crf.converged_
    assert crf.history_[0]["algorithm"] == "dual"
    assert reached(crf, objective) == pytest.approx(optimum_of(name, 250, c1, c2), rel=2e-4)
    assert crf.history_[-1]["objective"] == pytest.approx(reached(crf, objective), rel=1e-5)


@pytest.mark.compiled
@pytest.mark.parametrize("algorithm", ["sgd", "adam"])
@pytest.mark.parametrize("c1", [0, 1])
@pytest.mark.parametrize("name", PROBLEMS)
def test_stochastic_trainers_minimise_the_same_objective(name, c1, algorithm):
    settings, data = problem(name, 200)
    crf = CRF(algorithm=algorithm, c1=c1, c2=1, **settings).fit(*data)
    objective = crf.objective(*data)
    best = reached(CRF(algorithm="lbfgs", c1=c1, c2=1, **settings).fit(*data), objective)
    assert crf.converged_
    assert reached(crf, objective) == pytest.approx(best, rel=0.02)


@pytest.mark.parametrize("algorithm", [SGD(batch_size=100), Adam(batch_size=100)], ids=str)
@pytest.mark.both_sides
def test_a_data_set_smaller_than_a_batch(algorithm):
    X, y = [["a", "b"], ["b"]], [["A", "B"], ["B"]]
    crf = fit_briefly(CRF(algorithm=algorithm, max_iter=50), X, y)
    assert crf.model_.predict(X) == y


@pytest.mark.every_backend
@pytest.mark.parametrize("c2", [0.5, 1e5], ids=["weak", "so strong that the scale is folded in"])
@pytest.mark.parametrize("name", PROBLEMS)
def test_sgd_on_whole_batches_is_proximal_gradient_descent(name, c2):
    settings, data = problem(name, 30)
    crf = CRF(algorithm=SGD(learning_rate=0.05, decay=0, batch_size=30), c2=c2, max_iter=3, tol=0, **settings)
    objective = crf.objective(*data)
    rate, w, expected = 0.05 / 30, np.zeros(objective.size), []
    for _ in range(3):
        w = (w - rate * (objective(w)[1] - 2 * c2 * w)) / (1 + 2 * rate * c2)
        expected.append(objective(w)[0])
    assert [record["objective"] for record in fit_briefly(crf, *data).history_] == pytest.approx(expected, rel=1e-5)


@cache
def first_steps(name, algorithm, backend):
    settings, data = problem(name, 200 if algorithm == "auto" else 30)
    with _kernels.use(backend):
        crf = fit_briefly(CRF(algorithm=algorithm, c1=0.1, c2=1, max_iter=2, **settings), *data)
    return crf.history_[-1]["objective"]


@pytest.mark.compiled
@pytest.mark.parametrize("algorithm", [*slow("auto"), "lbfgs", "sgd", "adam"])
@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.every_backend
def test_first_steps_agree_with_the_reference(name, algorithm, backend):
    ours, expected = (first_steps(name, algorithm, each) for each in (backend, "reference"))
    assert_allclose(ours, expected, rtol=5e-3 if algorithm in ("auto", "adam") else 1e-4)


@cache
def three_steps(n_labels, backend):
    X, y = tagged_words(12, n_labels, seed=n_labels)
    X, y = [*X, ["all"] * n_labels], [*y, [f"L{label:03}" for label in range(n_labels)]]
    features = EDGES if n_labels < 20 and n_labels % 2 else SMALL
    with _kernels.use(backend):
        return fit_briefly(CRF(features, algorithm="lbfgs", max_iter=3), X, y), X, y


@pytest.mark.compiled
@pytest.mark.parametrize("n_labels", WIDTHS[:-1])
@pytest.mark.every_backend
def test_training_and_tagging_agree_with_the_reference_at_every_width(n_labels, backend):
    (crf, X, y), (oracle, _, _) = (three_steps(n_labels, each) for each in (backend, "reference"))
    assert crf.history_[-1]["objective"] == pytest.approx(oracle.history_[-1]["objective"], rel=1e-4)
    objective = crf.objective(X, y)
    w = np.round(np.random.default_rng(0).normal(size=objective.size) * 256) / 256  # sums are exact, and so are ties
    model = objective.to_model(w)
    expected = on_reference(lambda: pickle.loads(pickle.dumps(model)))
    unseen = tagged_words(5, n_labels + 3)[0]
    assert model.predict(unseen) == on_reference(lambda: expected.predict(unseen))
    tables = on_reference(lambda: expected.predict_marginals(unseen))
    assert_allclose(np.concatenate(model.predict_marginals(unseen)), np.concatenate(tables), atol=1e-5)


@pytest.mark.parametrize("algorithm", ["auto", "lbfgs", "sgd", "adam"])
@pytest.mark.every_backend
@pytest.mark.compiled
def test_one_seed_gives_the_same_weights(algorithm):
    X, y = tagged_words(4000)
    first, second = (fit_briefly(CRF(SMALL, algorithm=algorithm, max_iter=2, n_jobs=3), X, y).model_ for _ in "12")
    assert first.state_weights() == second.state_weights()
    assert_array_equal(first.transitions, second.transitions)


@pytest.mark.compiled
def test_threads_share_the_work_without_changing_it():
    X, y = tagged_words(4000, 20)
    one, three = (CRF(algorithm="lbfgs", c2=10, tol=1e-6, n_jobs=n).fit(X, y) for n in (1, 3))
    assert one.history_[-1]["objective"] == pytest.approx(three.history_[-1]["objective"], rel=1e-5)
    assert one.model_.predict(X, n_jobs=3) == [one.model_.tag(x) for x in X]


@pytest.mark.parametrize("algorithm", ["auto", "lbfgs", "sgd", "adam", "pa"])
def test_cutting_a_pass_into_short_calls_changes_nothing(algorithm, monkeypatch):
    """Only large corpora are cut, so that Ctrl-C is prompt. Here a few sequences fill a call."""
    X, y = tagged_words(200)

    def weights():
        return fit_briefly(CRF(SMALL, algorithm=algorithm, max_iter=2), X, y).model_.state_weights()

    whole = weights()
    monkeypatch.setattr(_optimiser, "SLICE_WORK", 10_000)
    assert weights() == pytest.approx(whole, abs=1e-4)


def test_l1_gives_exact_zeros():
    X, y = tagged_words()
    sizes = [len(CRF(c1=c1).fit(X, y).model_.state_weights()) for c1 in (0, 1, 1000)]
    assert sizes[0] > 5 * sizes[1] > sizes[2] == 0


def test_a_sample_weight_repeats_its_sequence():
    (X, y), counts = tagged_words(9), [0, 1, 3] * 3
    repeated = ([each for each, count in zip(part, counts, strict=True) for _ in range(count)] for part in (X, y))
    weighted, plain = CRF(SMALL, tol=1e-7).fit(X, y, counts), CRF(SMALL, tol=1e-7).fit(*repeated)
    assert weighted.model_.state_weights() == pytest.approx(plain.model_.state_weights(), abs=0.01)


@pytest.mark.parametrize("features", [SMALL, EDGES, None])
def test_warm_start_goes_on_and_takes_new_attributes_and_labels(features):
    prepare = list if features else as_dicts
    (X, y), (more_X, more_y) = tagged_words(10), tagged_words(10, n_labels=5, seed=1)
    X, more_X, more_y = prepare(X), prepare(more_X), [[label.replace("L004", "A") for label in row] for row in more_y]
    crf = CRF(features, warm_start=True).fit(X, y)
    best = crf.history_[-1]["objective"]
    assert crf.fit(X, y).history_[0]["objective"] == pytest.approx(best, rel=1e-4)
    cold = CRF(features).fit(X + more_X, y + more_y)
    crf.fit(X + more_X, y + more_y)
    assert crf.model_.labels == cold.model_.labels
    assert crf.history_[-1]["objective"] == pytest.approx(cold.history_[-1]["objective"], rel=1e-4)


@pytest.mark.parametrize("algorithm", [SGD(learning_rate=1e-9), Adam(learning_rate=1e-9)], ids=str)
def test_partial_fit_keeps_what_it_knew_when_labels_and_attributes_arrive(algorithm):
    crf = CRF(EDGES).fit(*tagged_words())
    before = crf.model_
    crf.set_params(algorithm=algorithm)
    for label in "AZ":
        crf.partial_fit([["new" + label, "ba001"]], [[label, "L001"]], n_sequences=100)
    after = crf.model_
    assert after.labels == ("A", *before.labels, "Z")
    assert_allclose(after.transitions[1:-1, 1:-1], before.transitions, atol=1e-5)
    for old, new in ((before.state_weights(), after.state_weights()), (before.edge_weights(), after.edge_weights())):
        assert {key: new[key] for key in old} == pytest.approx(old, abs=1e-5)
    assert after.state_weights()["suffix(word[0], 3)=ewZ", "Z"] > 0


@pytest.mark.compiled
@pytest.mark.parametrize("algorithm", ["sgd", "adam"])
def test_partial_fit_approaches_the_optimum_of_the_whole_stream(algorithm):
    X, y = tagged_words(400)
    crf = CRF(algorithm=algorithm, c2=2)
    with pytest.raises(ValueError, match="needs n_sequences"):
        crf.partial_fit(X, y)
    for first in list(range(0, 400, 50)) * 15:
        crf.partial_fit(X[first : first + 50], y[first : first + 50], n_sequences=400)
    objective = crf.objective(X, y)
    assert reached(crf, objective) == pytest.approx(reached(CRF(c2=2).fit(X, y), objective), rel=0.03)


def test_early_stopping_keeps_the_best_weights():
    validation = tagged_words(seed=1, noise=0.4)
    crf = CRF(c2=1e-4, patience=3).fit(*tagged_words(noise=0.4), validation=validation)
    scores = [record["validation_token_accuracy"] for record in crf.history_]
    assert len(scores) == scores.index(max(scores)) + 4
    assert crf.score(*validation) == max(scores)


def test_validation_scores_spans():
    X, y = entities(seed=1)
    crf = CRF().fit(*entities(), validation=(iter(X), iter(y)))
    assert crf.history_[-1]["validation_span_f1"] == fastcrf.metrics.span_f1(y, crf.predict(X))


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_matrix, scipy.sparse.coo_array, np.ndarray.tolist])
@pytest.mark.parametrize(("n_classes", "C"), [(4, 1 / (2 * 0.25)), (2, 1 / 0.25)])
def test_sequences_of_one_token_are_logistic_regression(container, n_classes, C):
    random = np.random.default_rng(0)
    features = random.normal(size=(80, 5)) * (random.random((80, 5)) < 0.7)
    labels = (features @ random.normal(size=(5, n_classes)) + random.normal(size=(80, n_classes))).argmax(axis=1)
    X = [container(row[None]) for row in features]
    crf = CRF(c2=0.25, tol=1e-8).fit(X, labels[:, None])
    peer = LogisticRegression(fit_intercept=False, tol=1e-10).fit(features, labels, np.full(len(labels), C))
    assert_allclose(np.concatenate(crf.predict_marginals(X)), peer.predict_proba(features), atol=1e-3)


@pytest.mark.compiled
@pytest.mark.parametrize("scale", [0.3, 60])  # the larger is too much for float32
@pytest.mark.every_backend
@pytest.mark.slow
def test_the_gradient_of_a_sequence_whose_matrices_are_made_one_at_a_time(scale, backend):
    """It has more than 2 ** 23 transition scores."""
    random = np.random.default_rng(0)
    X = [[f"w{word}" for word in random.integers(30, size=size)] for size in (450, 3)]
    y = [[position % 140 for position in range(len(words))] for words in X]
    with _kernels.use(backend):
        dataset = build_dataset(ListedExamples(X, y, [0.5, 2]), CRF(EDGES)._feature_settings())[1]
        objective = ChainObjective(dataset, ThreadTeam(1))
    weights = random.normal(0, scale, objective.size).astype(np.float32)
    expected = objective.add_exact_gradient(weights.astype(float), exact := np.zeros(objective.size))
    gradient = np.empty_like(weights)
    assert objective.evaluate(weights, gradient) == pytest.approx(expected, rel=1e-5)
    assert objective.evaluate(weights) == pytest.approx(expected, rel=1e-5)
    assert_allclose(gradient, exact, atol=2e-3)
