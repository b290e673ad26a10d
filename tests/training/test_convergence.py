"""`converged_` is proved, and awkward numbers reach the optimum."""

import warnings

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from fastcrf import CRF
from fastcrf.graph import Factors, Graph, GraphCRF
from tests.support.newton import Enumerated
from tests.support.problems import CONVEX, SMALL, fit_briefly, optimum_of, problem, reached
from tests.support.progress import interrupt, objectives
from tests.support.synthetic import tagged_words

PROMISED_GAP = 1e-3  # a converged fit is within 0.1% of the optimum
CHAIN = [(0, 1), (1, 2)]
TRIANGLE = [*CHAIN, (0, 2)]


def awkward_features(random, y):
    """Scales, offsets and outliers, each over nine orders of magnitude."""
    n_features = 4

    def magnitudes(lowest, plain):
        return np.where(random.random(n_features) < 0.5, 10 ** random.uniform(lowest, lowest + 9, n_features), plain)

    X = 0.6 * random.normal(size=(3, n_features))[y] + random.normal(size=(*y.shape, n_features))
    X = X * magnitudes(-4, 1) + magnitudes(-4, 0) * random.choice([-1, 1], n_features)
    for _ in range(random.integers(3)):
        X[tuple(random.integers(X.shape))] = random.choice([-1, 1]) * 10 ** random.uniform(0, 9)
    return X.astype(np.float32)


def fit_drawn(kind, seed):
    """The fitted estimator, its weights, and the same problem enumerated."""
    random = np.random.default_rng(seed)
    y = random.integers(3, size=(40, 3))
    X = awkward_features(random, y)
    penalty = {"c1": random.choice([0, 0, 0.3]), "c2": 10 ** random.uniform(-2, 1)}
    sample_weight = np.ones(len(X))
    if kind == "graph":
        crf = GraphCRF(**penalty).fit([Graph(x, {"edge": Factors(TRIANGLE)}) for x in X], y)
        return crf, crf.model_._weights.astype(np.float64), Enumerated.of(X, y, TRIANGLE, sample_weight, **penalty)
    n_heavy = random.choice([0, 1, 3, len(X)])
    sample_weight[:n_heavy] = 10 ** random.uniform(-3, 6, n_heavy)
    crf = CRF(algorithm=random.choice(["auto", "lbfgs"]), **penalty).fit(list(X), y, sample_weight)
    return crf, weights_of(crf.model_, X.shape[2]), Enumerated.of(X, y, CHAIN, sample_weight, **penalty)


def weights_of(model, n_features):
    states = np.zeros((n_features, len(model.labels)))
    for (feature, label), weight in model.state_weights().items():
        states[int(feature.removeprefix("x")), label] = weight
    return np.append(states, model.transitions)


@pytest.mark.parametrize("kind", ["chain", "graph"])
@pytest.mark.parametrize("seed", range(20))
def test_awkward_numbers_reach_the_optimum(kind, seed):
    crf, weights, enumerated = fit_drawn(kind, seed)
    optimum, value = enumerated.optimum(), enumerated.objective(weights)
    assert crf.converged_
    assert value <= (1 + PROMISED_GAP) * optimum
    assert crf.history_[-1]["objective"] == pytest.approx(value, rel=PROMISED_GAP / 2)
    assert all(record["objective"] - record["gap"] <= (1 + 1e-6) * optimum for record in crf.history_)


def test_an_optimum_that_float64_cannot_prove_is_not_claimed():
    """This draw has an outlier of 2e8 beside features of 1e4."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        crf, weights, enumerated = fit_drawn("graph", 55)
    last = crf.history_[-1]
    assert enumerated.objective(weights) <= (1 + PROMISED_GAP) * enumerated.optimum()
    assert crf.converged_ == (last["gap"] <= PROMISED_GAP * (last["objective"] - last["gap"])) == (not caught)


def clusters(n_features=5, outlier=None, offset=0, first_weight=1):
    random = np.random.default_rng(0)
    y = random.integers(3, size=(200, 10))
    X = 0.6 * random.normal(size=(3, n_features))[y] + random.normal(size=(200, 10, n_features)) + offset
    X[0, 0, 0] = outlier or X[0, 0, 0]
    return list(X), y, [first_weight] + [1] * 199


@pytest.mark.parametrize("algorithm", ["auto", "lbfgs"])
@pytest.mark.parametrize(
    ("oddity", "optimum"),
    [({"outlier": 9000}, 1280.4), ({"n_features": 30, "offset": 5000}, 176.3), ({"first_weight": 1e6}, 5687.0)],
    ids=str,
)
def test_one_oddity(oddity, optimum, algorithm):
    data = clusters(**oddity)
    crf = CRF(algorithm=algorithm, c2=1).fit(*data)
    assert crf.converged_
    assert reached(crf, crf.objective(*data)) == pytest.approx(optimum, rel=PROMISED_GAP)


@pytest.mark.parametrize("settings", [{}, {"algorithm": "lbfgs"}, {"tol": 1e-2}], ids=str)
def test_a_sample_weight_of_a_billion(settings):
    data = clusters(first_weight=1e9)
    crf = CRF(c2=1, **settings).fit(*data)
    objective = crf.objective(*data)
    assert crf.converged_
    assert objectives(crf)[-1] == pytest.approx(reached(crf, objective), rel=1e-6)
    assert objectives(crf)[-1] - crf.history_[-1]["gap"] <= reached(CRF(c2=1, tol=1e-9).fit(*data), objective)


@pytest.mark.parametrize("settings", [{"algorithm": "sgd"}, {"algorithm": "adam"}, {"c2": 0}], ids=str)
@pytest.mark.parametrize("weight", [1e6, 1e9])
def test_without_a_proof_a_huge_sample_weight_gets_a_warning(settings, weight):
    X, y, sample_weight = (part[:20] for part in clusters(first_weight=weight))
    crf = CRF(**{"c2": 1, "tol": 0.05} | settings)
    with pytest.warns(ConvergenceWarning, match="sample weights"):
        crf.fit(X, y, sample_weight)
    assert not crf.converged_
    assert min(objectives(crf)) == pytest.approx(reached(crf, crf.objective(X, y, sample_weight)), rel=1e-6)


@pytest.mark.parametrize("name", CONVEX)
def test_every_gap_is_a_bound(name):
    settings, data = problem(name, 12)
    crf = CRF(c1=0.2, c2=0.3, **settings).fit(*data)
    optimum, last = optimum_of(name, 12, 0.2, 0.3), crf.history_[-1]
    assert max(record["objective"] - record["gap"] for record in crf.history_) <= (1 + 1e-6) * optimum
    assert crf.converged_
    assert last["gap"] <= PROMISED_GAP * optimum


@pytest.mark.every_backend
@pytest.mark.compiled
@pytest.mark.parametrize("name", ["templates", "weighted", "scheme", "dicts"])
@pytest.mark.parametrize(("c1", "c2"), [(0, 1), (0.2, 0.01)])
def test_the_gap_of_dual_ascent_is_a_bound(name, c1, c2):
    settings, data = problem(name, 300)
    crf = CRF(c1=c1, c2=c2, **settings).fit(*data)
    floors = [record["objective"] - record["gap"] for record in crf.history_ if record["algorithm"] == "dual"]
    assert 0.99 <= max(floors) / optimum_of(name, 300, c1, c2) <= 1 + 1e-6
    assert crf.converged_


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(3))
def test_a_fit_goes_on_past_a_stall_until_its_gap_is_a_thousandth(seed):
    """Under a weak penalty the objective comes to rest long before the bound does."""
    crf = CRF(SMALL, c2=1e-3, random_state=seed).fit(*tagged_words(200))
    shares = [record["gap"] / (record["objective"] - record["gap"]) for record in crf.history_[-2:]]
    assert crf.converged_
    assert shares[-1] <= PROMISED_GAP < shares[-2]


@pytest.mark.parametrize("settings", [{"c2": 0, "c1": 0.1}, {"algorithm": "sgd"}, {"algorithm": "ap"}], ids=str)
def test_other_fits_have_no_gap(settings):
    assert not any("gap" in record for record in CRF(SMALL, **settings).fit(*tagged_words()).history_)


def test_partial_labels_have_no_gap():
    settings, data = problem("partial")
    crf = CRF(**settings).fit(*data)
    assert crf.converged_
    assert not any("gap" in record for record in crf.history_)


def test_a_fit_that_is_cut_short_says_how_far_it_may_be():
    with pytest.warns(ConvergenceWarning, match="max_iter=3. The objective may be up to"):
        assert not CRF(SMALL, max_iter=3).fit(*tagged_words()).converged_


def test_a_checkpoint_from_float64_resumes(tmp_path):
    data = clusters(first_weight=1e9)
    crf = CRF(c2=1, checkpoint=tmp_path / "progress")
    whole = objectives(fit_briefly(crf, *data))
    interrupt(crf, *data, after=len(whole) - 5)
    assert objectives(crf.fit(*data))[-1] == pytest.approx(whole[-1], rel=PROMISED_GAP)
    assert objectives(crf)[: len(whole) - 5] == whole[:-5]
