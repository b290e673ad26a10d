"""The perceptron, passive-aggressive and AROW in `CRF`. test_compat_pycrfsuite.py checks them against CRFsuite."""

import numpy as np
import pytest

from fastcrf import CRF, Templates
from fastcrf.training import AROW, PassiveAggressive
from tests.support.synthetic import entities, on_reference, tagged_words

ALGORITHMS = ["ap", "pa", "arow", PassiveAggressive(2, 0.1, False, False), AROW(0.5, 2)]


def weights(crf):
    model = crf.model_
    return model.state_weights() | model.edge_weights() | dict(np.ndenumerate(np.maximum(model.transitions, -999)))


@pytest.mark.compiled
@pytest.mark.parametrize("n_labels", [2, 9, 17, 70])
@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=str)
@pytest.mark.every_backend
def test_the_kernels_agree_with_the_reference(algorithm, n_labels):
    """Irregular values keep paths from tying, as rounding could decide a tie either way."""
    random, (_, y) = np.random.default_rng(0), tagged_words(40, n_labels)
    X, importance = [random.normal(size=(len(row), 6)) for row in y], random.uniform(0, 2, len(y))

    def fit():
        return weights(CRF(algorithm=algorithm, max_iter=2).fit(X, y, importance))

    found, expected = fit(), on_reference(fit)
    assert [found.get(key, 0) for key in found | expected] == pytest.approx(
        [expected.get(key, 0) for key in found | expected], abs=1e-3
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS[:3])
@pytest.mark.both_sides
def test_edges_learn_what_states_cannot(algorithm):
    """Each word says whether to keep the label or to flip it."""
    random = np.random.default_rng(0)
    X = [["start", *random.choice(["keep", "flip"], 5).tolist()] for _ in range(20)]
    y = [(np.cumsum(np.array(x) == "flip") % 2).tolist() for x in X]
    with_edges, without = (
        CRF(Templates(each), algorithm=algorithm, all_states=True, max_iter=30).fit(X, y)
        for each in (["word[0]", "edge(word[0])"], ["word[0]"])
    )
    assert with_edges.score(X, y) == 1 > without.score(X, y)
    assert with_edges.converged_


@pytest.mark.parametrize("algorithm", ALGORITHMS[:3])
def test_the_seed_decides_the_weights_and_a_scheme_holds(algorithm):
    X, y = entities(20)
    fits = [CRF(algorithm=algorithm, scheme="BIO", max_iter=5, random_state=seed).fit(X, y) for seed in (1, 1, 2)]
    assert weights(fits[0]) == weights(fits[1]) != weights(fits[2])
    assert fits[0].score(X, y) > 0.75
    assert np.isfinite(fits[0].log_prob(X, fits[0].predict(X))).all()


def test_what_they_cannot_do():
    with pytest.raises(ValueError, match="has no penalty"):
        CRF(algorithm="ap", c2=1).fit([["a"]], [["A"]])
    with pytest.raises(ValueError, match="needs a label for every token"):
        CRF(algorithm="pa").fit([["a", "b", "c"]], [["A", None, "B"]])
    with pytest.raises(ValueError, match="variant"):
        PassiveAggressive(3)
