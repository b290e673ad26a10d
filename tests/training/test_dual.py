"""Dual ascent reaches SciPy's optimum in a few passes, by itself. L-BFGS would finish the job for a broken one."""

from concurrent.futures import CancelledError
from functools import cache

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from fastcrf import CRF, _kernels
from fastcrf._core.threads import ThreadTeam
from fastcrf._fitting import chain_objective
from fastcrf._fitting import dual_blocks as blocks
from fastcrf._fitting.chain_objective import ChainObjective
from fastcrf._fitting.data.dataset import build_dataset
from fastcrf._fitting.data.examples import ListedExamples
from fastcrf._kernels.contract.learning import N_BUCKETS
from fastcrf.training import _shards
from tests.support.problems import SMALL, fit_briefly, optimum
from tests.support.synthetic import entities, tagged_words

PASSES = 2  # in an iteration
DAMPING = 0.7  # what these tests give the kernel


def small_values():
    """Frequent attributes that move the scores little. The pull holds them back, and only momentum makes up for it."""
    random = np.random.default_rng(0)
    y = random.integers(4, size=(200, 5))
    return list(0.01 * (np.eye(4)[y] + random.normal(0, 0.5, (*y.shape, 4)))), y


def with_unknown_labels(X, y, share):
    random = np.random.default_rng(0)
    choices = sorted({label for row in y for label in row})[:2]
    hidden = [
        [random.choice([None, {label, *choices}]) if random.random() < share else label for label in row] for row in y
    ]
    return X, hidden


def valued(n_sequences, n_labels):
    """Frequent attributes have dense rows and rare ones sparse. Both kinds repeat within a sequence."""
    random = np.random.default_rng(0)
    y = [random.integers(n_labels, size=random.integers(9)).tolist() for _ in range(n_sequences)]
    X = [
        [
            {"often": random.normal(), f"own{s}": 0.5, f"hint{(label + random.integers(2)) % n_labels}": 2.0}
            for label in row
        ]
        for s, row in enumerate(y)
    ]
    return X, y


WITH_EDGES = SMALL + ["edge(word[0])", "edge(length(word[0]))"]

# The settings, the data, and the most passes: half as many again as it takes.
CASES = {
    "words": ({"features": SMALL, "c1": 0, "c2": 0.1}, tagged_words(200), 12),
    "words with L1": ({"features": SMALL, "c1": 0.5, "c2": 0.1}, tagged_words(200), 10),
    "weighted words": ({"features": SMALL, "c1": 0, "c2": 0.3}, (*tagged_words(240), np.arange(240) % 4 * 2), 18),
    "small values": ({"c1": 0, "c2": 0.01}, small_values(), 28),
    "edges": ({"features": WITH_EDGES, "c1": 0, "c2": 0.1}, tagged_words(200), 16),
    "partial labels": ({"features": SMALL, "c1": 0, "c2": 0.1}, with_unknown_labels(*tagged_words(200), 0.3), 16),
    "L1 alone": ({"features": SMALL, "c1": 0.5, "c2": 0}, tagged_words(200), 24),
}


@cache
def optimum_of(name):
    settings, data, _ = CASES[name]
    return optimum(CRF(**settings).objective(*data), settings["c1"])


def passes_to_the_optimum(crf, name):
    return PASSES * (1 + sum(record["objective"] > 1.001 * optimum_of(name) for record in crf.history_))


@pytest.mark.parametrize("name", CASES)
@pytest.mark.every_backend
@pytest.mark.compiled
def test_passes_to_the_optimum(name):
    settings, data, most_passes = CASES[name]
    crf = CRF(**settings).fit(*data)
    assert crf.converged_
    assert {record["algorithm"] for record in crf.history_} == {"dual"}
    assert abs(crf.history_[-1]["objective"] / optimum_of(name) - 1) < 2e-4
    assert passes_to_the_optimum(crf, name) <= most_passes


@pytest.mark.both_sides
def test_a_small_fit_ends_at_the_optimum():
    settings, data, most_passes = CASES["words with L1"]
    crf = CRF(**settings).fit(*data)
    assert_converges_alone(crf, most_passes)
    assert abs(crf.history_[-1]["objective"] / optimum_of("words with L1") - 1) < 2e-4
    assert passes_to_the_optimum(crf, "words with L1") <= most_passes


def test_an_iteration_is_two_passes(monkeypatch):
    passes, run_pass = [], _shards.Shards.run_pass
    monkeypatch.setattr(_shards.Shards, "run_pass", lambda *arguments: passes.append(run_pass(*arguments)))
    assert len(fit_briefly(CRF(SMALL, max_iter=2), *tagged_words(200)).history_) * PASSES == len(passes) == 4


def assert_converges_alone(crf, most_iterations):
    assert crf.converged_
    assert {record["algorithm"] for record in crf.history_} == {"dual"}
    assert len(crf.history_) <= most_iterations


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.every_backend
def test_steps_are_long_enough_for_features_that_overlap(seed):
    """It takes about 27 iterations, and three times as many with a damping of 0.2."""
    assert_converges_alone(CRF(c2=0.1, random_state=seed).fit(*entities(300)), 45)


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.every_backend
def test_under_a_weak_penalty_the_ascent_calms_down(seed):
    """It takes about 35 iterations. If it keeps its momentum, it swings until L-BFGS takes over for hundreds."""
    assert_converges_alone(CRF(c2=1e-3, random_state=seed).fit(*tagged_words(400, 9)), 70)


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(3))
def test_four_threads_do_not_all_mend_the_same_error(seed, monkeypatch):
    """It takes about 11 iterations. If each thread takes its whole step, their sum swings for over a hundred."""
    monkeypatch.setattr(chain_objective, "THREAD_WORK", 1)
    monkeypatch.setattr(_shards, "ROUND_WORK", 1)
    alone, four = (CRF(SMALL, c2=0.1, random_state=seed, n_jobs=n_jobs).fit(*entities(800)) for n_jobs in (1, 4))
    assert_converges_alone(four, 22)
    assert four.model_.state_weights() != alone.model_.state_weights()


def kernel_for(X, y, sample_weight=None, threshold=0, **settings):
    """All attributes have one bucket, so the kernel's order of the weights is the model's."""
    dataset = build_dataset(
        ListedExamples(X, y, sample_weight), CRF(**{"features": SMALL} | settings)._feature_settings()
    )[1]
    objective = ChainObjective(dataset, ThreadTeam(1))
    buckets = np.zeros(len(dataset.group_counts), np.uint8)
    return objective, objective.dual_ascent(slice(None), buckets, np.tile([threshold, 0.5], (N_BUCKETS, 1)))


def surplus_of(kernel, objective):
    kernel.store(surplus := np.empty(objective.size, np.float32))
    return surplus


@pytest.mark.every_backend
def test_a_sequences_gap_grows_with_its_sample_weight():
    """The gaps decide which sequences get steps, and when to stop. A first step meets weights of 0."""

    def first_gap(number, sample_weight):
        kernel = kernel_for(*tagged_words(4), sample_weight)[1]
        kernel.steps(np.array([number]), DAMPING)
        return kernel.gaps[number]

    sample_weight = [0.25, 1, 3, 100]
    ratios = [first_gap(number, sample_weight) / first_gap(number, None) for number in range(4)]
    assert ratios == pytest.approx(sample_weight, rel=1e-5)


KINDS = {
    "words": (tagged_words(30), {}),
    "edges": (tagged_words(30), {"features": WITH_EDGES}),
    "partial labels": (with_unknown_labels(*tagged_words(30), 0.4), {}),
    "partial labels and edges": (with_unknown_labels(*tagged_words(30), 0.4), {"features": WITH_EDGES}),
    "values": (valued(60, 5), {"features": None}),
    "shared blocks": (valued(150, 70), {"features": None}),
    "wide rows": (valued(300, 150), {"features": None}),
}


def weighted_problem(kind):
    """An objective, its kernel, and a surplus."""
    data, settings = KINDS[kind]
    objective, kernel = kernel_for(*data, np.arange(len(data[0])) // 20 + 0.5, threshold=0.25, **settings)
    return objective, kernel, np.random.default_rng(1).normal(size=objective.size).astype(np.float32)


@cache
def exact_at_the_surplus(kind):
    """The weights, the loss and its gradient. All backends share one run of the reference."""
    objective, _, surplus = weighted_problem(kind)
    weights = 0.5 * np.sign(surplus) * np.maximum(np.abs(surplus, dtype=float) - 0.25, 0)
    with _kernels.use("reference"):
        exact = _kernels.current().learning.exact_loss(objective.structure, objective.corpus)
    loss = exact.add_gradient(weights, np.arange(len(KINDS[kind][0][0])), gradient := np.zeros(objective.size))
    return weights, loss, gradient


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.every_backend
def test_the_surplus_of_a_models_marginals_is_minus_its_gradient(kind):
    objective, kernel, surplus = weighted_problem(kind)
    every = np.arange(len(kernel.gaps))
    kernel.load(surplus)
    kernel.adopt(every)
    kernel.load(np.zeros_like(surplus))
    kernel.recount(every)
    weights, loss, gradient = exact_at_the_surplus(kind)
    assert surplus_of(kernel, objective) == pytest.approx(-gradient, abs=2e-3)
    if objective.has_full_labels():
        assert kernel.entropies.sum() == pytest.approx(loss - weights @ gradient, rel=1e-4)


@cache
def surplus_after_two_passes(kind, backend):
    data, settings = KINDS[kind]
    with _kernels.use(backend):
        objective, kernel = kernel_for(*data, **settings)
    every = np.arange(len(kernel.gaps))
    kernel.steps(np.tile(every, 2), DAMPING)
    reached = surplus_of(kernel, objective)
    kernel.load(np.zeros_like(reached))
    kernel.recount(every)
    assert surplus_of(kernel, objective) == pytest.approx(reached, abs=1e-4)
    return reached


@pytest.mark.compiled
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.every_backend
def test_steps_are_as_long_as_the_references(kind, backend):
    """The compiled logarithm is rough. What the steps add is still the held marginals' surplus."""
    found, expected = (surplus_after_two_passes(kind, name) for name in (backend, "reference"))
    assert np.linalg.norm(found - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.compiled
@pytest.mark.parametrize("n_shards", [2, 4])
def test_threads_reach_the_same_optimum_and_repeat(n_shards, monkeypatch):
    monkeypatch.setattr(chain_objective, "THREAD_WORK", 1)
    monkeypatch.setattr(_shards, "MIN_BLOCKS", 40)
    monkeypatch.setattr(_shards, "ROUND_WORK", 1)
    settings, data, most_passes = CASES["words with L1"]
    alone, first, second = (CRF(**settings, n_jobs=n_jobs).fit(*data) for n_jobs in (1, n_shards, n_shards))
    assert first.converged_
    assert {record["algorithm"] for record in first.history_} == {"dual"}
    assert passes_to_the_optimum(first, "words with L1") <= 2 * most_passes
    last = first.history_[-1]
    assert last["objective"] - last["gap"] <= optimum_of("words with L1") <= last["objective"] * (1 + 1e-6)
    assert first.model_.state_weights() == second.model_.state_weights() != alone.model_.state_weights()


@pytest.mark.compiled
def test_a_warm_start_begins_at_the_old_marginals():
    X, y = tagged_words(200)
    cold = CRF(SMALL).fit(X, y)
    warm = CRF(SMALL, warm_start=True).fit(X, y).fit(X, y)
    assert warm.history_[0]["algorithm"] == "dual"
    assert warm.history_[0]["gap"] < cold.history_[0]["gap"] / 20
    assert warm.converged_


def test_a_brief_warm_start_improves_at_once():
    X, y = tagged_words(200)
    crf = CRF(SMALL, warm_start=True, max_iter=1)
    with pytest.warns(ConvergenceWarning):
        objectives = [crf.fit(X, y).history_[-1]["objective"] for _ in range(3)]
    assert objectives[0] > objectives[1] > objectives[2]


def test_a_sequence_too_long_for_a_block_is_left_to_lbfgs(monkeypatch):
    monkeypatch.setattr(blocks, "DUAL_BLOCK_TOKENS", 3)
    assert CRF(SMALL, tol=0.1).fit(*tagged_words(200)).history_[0]["algorithm"] == "lbfgs"


def rounds_for(n_shards, n_merged):
    """Each shard has every block. The last weights are merged only at the end."""
    pairs = [kernel_for(*tagged_words(30)) for _ in range(n_shards)]
    objective = pairs[0][0]
    shares = np.linspace(0.4, 1, objective.size, dtype=np.float32)
    ascents = [kernel for _, kernel in pairs]
    return objective, ascents, objective.kernels.dual_rounds(ascents, shares, [*n_merged, objective.size], DAMPING)


@pytest.mark.parametrize("n_shards", [1, 3])
@pytest.mark.every_backend
def test_rounds_sum_all_shards_changes(n_shards):
    def walk():
        objective, ascents, rounds = rounds_for(n_shards, [10, 0, 20])
        start = np.random.default_rng(0).normal(size=objective.size).astype(np.float32)
        surplus = np.zeros_like(start)
        bounds = np.array([0, 2, 2, 7, 10])
        with ThreadTeam(n_shards) as team:
            for _ in range(2):
                team.run(lambda k: rounds.run(k, np.arange(10 * k, 10 * k + 10), bounds, start, surplus))
        for ascent in ascents:
            ascent.load(np.zeros_like(start))
            ascent.recount(np.arange(30))
        assert surplus == pytest.approx(sum(surplus_of(ascent, objective) for ascent in ascents), abs=1e-4)
        return surplus

    found = walk()
    with _kernels.use("reference"):
        expected = walk()
    assert np.linalg.norm(found - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.parametrize("failing", [0, 1, 2])
@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError, CancelledError])
@pytest.mark.both_sides
def test_no_thread_waits_for_one_that_failed(failing, error):
    objective, _, rounds = rounds_for(3, [])
    start, surplus = np.zeros((2, objective.size), np.float32)

    def work(number):
        if number == failing:
            raise error
        rounds.run(number, np.arange(3), np.array([0, 3]), start, surplus)

    with ThreadTeam(3) as team, pytest.raises(error):
        team.run_together(work, 3, rounds.abort)
    assert not surplus.any()
