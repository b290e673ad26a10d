"""A chain's objective in both precisions, against finite differences, the reference and a model's probabilities."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastcrf
from fastcrf import CRF, Templates
from fastcrf._core.threads import ThreadTeam
from fastcrf._fitting.chain_objective import ChainObjective
from fastcrf._fitting.data.dataset import build_dataset
from fastcrf._fitting.data.examples import ListedExamples
from tests.support.problems import EDGES, PROBLEMS, SMALL, hide, problem
from tests.support.synthetic import on_reference, tagged_words


def dataset_of(settings, data, **changes):
    X, y, *weights = data
    return build_dataset(
        ListedExamples(X, y, weights[0] if weights else None), CRF(**settings)._feature_settings()._replace(**changes)
    )[1]


def random_point(dataset, scale=0.5):
    return np.random.default_rng(0).normal(0, scale, dataset.start.structure.size).astype(np.float32)


def in_float32(dataset, point, n_threads=1):
    """The loss and gradient that training uses. It asks twice, since the kernel's sums must start afresh."""
    with ThreadTeam(n_threads) as team:
        objective, gradient = ChainObjective(dataset, team), np.full_like(point, np.nan)
        objective.evaluate(-point, gradient)
        loss = objective.evaluate(point, gradient)
        assert objective.evaluate(point) == pytest.approx(loss, rel=1e-9)  # which skips the backward pass if it can
        return loss, gradient


def in_float64(dataset, point):
    gradient = np.zeros(len(point))
    return ChainObjective(dataset, ThreadTeam(1)).add_exact_gradient(point.astype(float), gradient), gradient


def assert_as_on_the_reference(dataset, point, tolerance=2e-5, n_threads=1):
    loss, gradient = on_reference(lambda: in_float64(dataset, point))
    size = np.abs(gradient).max()
    found = in_float32(dataset, point, n_threads)
    assert found[0] == pytest.approx(loss, rel=1e-6)
    assert_allclose(found[1], gradient, rtol=0, atol=tolerance * size)
    found = in_float64(dataset, point)
    assert found[0] == pytest.approx(loss, rel=1e-12)
    assert_allclose(found[1], gradient, rtol=0, atol=1e-11 * size)


@pytest.mark.every_backend
@pytest.mark.compiled
@pytest.mark.parametrize("name", PROBLEMS)
def test_each_float32_slope_matches_finite_differences(name):
    """The step is long, so that rounding in the loss stays far below the rise."""
    dataset = dataset_of(*problem(name))
    objective, point, step = ChainObjective(dataset, ThreadTeam(1)), random_point(dataset), 1 / 128
    moves = step * np.eye(len(point), dtype=np.float32)
    measured = [(objective.evaluate(point + move) - objective.evaluate(point - move)) / (2 * step) for move in moves]
    assert_allclose(in_float32(dataset, point)[1], measured, rtol=1e-3, atol=3e-3)


@pytest.mark.every_backend
@pytest.mark.parametrize("name", PROBLEMS)
def test_both_losses_agree_with_the_reference(name):
    dataset = dataset_of(*problem(name))
    assert_as_on_the_reference(dataset, random_point(dataset))


@pytest.mark.every_backend
@pytest.mark.compiled
@pytest.mark.parametrize("scale", [0.5, 60], ids=["mild", "past float32's range"])
@pytest.mark.parametrize("n_labels", [3, 11])
@pytest.mark.parametrize("features", [SMALL, EDGES], ids=["states", "edges"])
def test_sample_weights_with_partial_labels_and_unseen_steps(features, n_labels, scale):
    X, y = tagged_words(24, n_labels)
    y[::2] = hide(y)[::2]
    dataset = dataset_of({"features": features}, (X, y, np.arange(24) % 5 / 2), all_transitions=False)
    point = np.round(8 * random_point(dataset, scale)) / 8  # whose sums are exact in float32
    dataset.start.structure.split(point).transitions[~dataset.corpus.free_steps] = 0
    assert_as_on_the_reference(dataset, point)


@pytest.mark.every_backend
@pytest.mark.compiled
@pytest.mark.parametrize("n_threads", [1, 3])
def test_long_sequences_whose_counts_are_summed_in_pieces(n_threads):
    words, labels = ([each for row in part for each in row] for part in tagged_words(700))
    cuts = [slice(0, 257), slice(257, 515), slice(515, 2100), slice(2100, None)]
    dataset = dataset_of(
        {"features": Templates(["word[0]"])}, ([words[at] for at in cuts], [labels[at] for at in cuts])
    )
    assert_as_on_the_reference(dataset, random_point(dataset), n_threads=n_threads)


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.both_sides
def test_float64_gradients_match_finite_differences(name):
    settings, data = problem(name)
    assert fastcrf.check_gradient(CRF(**settings).objective(*data), n_directions=5) < 1e-7


def test_check_gradient_notices_a_wrong_gradient():
    objective = CRF(SMALL).objective(*tagged_words())

    def skewed(w):
        loss, gradient = objective(w)
        return loss, gradient * 1.01

    assert fastcrf.check_gradient(skewed, np.ones(objective.size)) == pytest.approx(0.01, rel=0.05)


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.both_sides
def test_the_objective_is_the_penalised_log_likelihood(name):
    settings, data = problem(name)
    objective = CRF(c1=5, c2=0.7, **settings).objective(*data)
    w = np.random.default_rng(0).normal(size=objective.size)
    log_probs = objective.to_model(w).log_prob(*data[:2])
    expected = -(log_probs * (data[2] if len(data) == 3 else 1)).sum() + 0.7 * w @ w
    assert objective(w)[0] == pytest.approx(expected, rel=1e-6)


def test_which_weights_exist():
    X, y = [[["a", "b"], ["a"], ["c"]]], [["P", "Q", "Q"]]

    def pairs(**settings):
        return {"".join(name[1:]) for name in CRF("attributes", **settings).objective(X, y).names if name[0] == "state"}

    assert pairs() == {"aP", "aQ", "bP", "cQ"}
    assert pairs(min_count=2) == {"aP", "aQ"}
    assert pairs(all_states=True) == {"aP", "aQ", "bP", "bQ", "cP", "cQ"}
