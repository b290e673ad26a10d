"""image.cut against enumeration and PyMaxflow."""

from itertools import combinations, product

import maxflow
import numpy as np
import pytest

from fastcrf.image import cut
from tests.support.pictures import guesses, photograph

pytestmark = pytest.mark.both_sides


@pytest.mark.parametrize("has_image", [False, True])
@pytest.mark.parametrize(
    ("shape", "n_neighbors", "reach"),
    [((3, 4), 4, 1), ((4, 3), 8, 2), ((2, 3, 2), 4, 1), ((3, 2, 2), 18, 2), ((2, 2, 3), 26, 3)],
)
def test_two_labels_are_the_best(shape, n_neighbors, reach, has_image):
    places = np.argwhere(np.ones(shape))
    steps = {(u, v): np.abs(places[u] - places[v]) for u, v in combinations(range(12), 2)}
    pairs = np.array([pair for pair, step in steps.items() if step.max() == 1 and step.sum() <= reach])
    every = np.array(list(product((0, 1), repeat=12)))
    for seed in range(10):
        random = np.random.default_rng(seed)
        scores, colours = random.normal(size=(12, 2)), random.integers(256, size=(12, 3), dtype=np.uint8)
        fixed = np.where(random.random(12) < 0.15, random.integers(2, size=12), -1)
        distances = np.square(colours[pairs[:, 0]].astype(float) - colours[pairs[:, 1]]).sum(axis=1)
        costs = 0.6 / reach * np.exp(-has_image * distances / (2 * distances.mean()))
        costs /= [np.linalg.norm(steps[*pair]) for pair in pairs]
        totals = scores[range(12), every].sum(axis=1) - (every[:, pairs[:, 0]] != every[:, pairs[:, 1]]) @ costs
        totals[((fixed >= 0) & (every != fixed)).any(axis=1)] = -np.inf
        image = colours.reshape(*shape, 3) if has_image else None
        options = {"smoothness": 0.6 / reach, "n_neighbors": n_neighbors, "fixed": fixed.reshape(shape)}
        assert np.array_equal(cut(scores.reshape(*shape, 2), image, **options), every[totals.argmax()].reshape(shape))


@pytest.mark.compiled
@pytest.mark.parametrize("n_labels", [3, 8])
def test_expansion_has_pymaxflows_energy(n_labels):
    scores = np.log(guesses((60, 70), n_labels)) + np.random.default_rng(0).normal(0, 2, (60, 70, n_labels))
    costs = 1.5 * (1 - np.eye(n_labels))
    theirs = maxflow.fastmin.aexpansion_grid(-scores, costs)
    energies = [
        maxflow.fastmin.energy_of_grid_labeling(-scores, costs, x) for x in (cut(scores, smoothness=1.5), theirs)
    ]
    assert energies[0] <= energies[1] + 1e-3 * abs(energies[1])


def test_any_type_and_layout():
    image = photograph(step=40)
    scores = np.log(guesses(image.shape[:2], 3, 1)).astype(np.float16)
    expected = cut(scores.astype(float), image)
    assert not np.array_equal(expected, scores.argmax(axis=2))
    frozen = np.broadcast_to(scores.astype(float), scores.shape)
    opaque = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    for given in [(scores, image / 255), (np.asfortranarray(scores), opaque), (frozen, image.tolist())]:
        assert np.array_equal(cut(*given), expected)
    assert np.array_equal(cut(scores, image[..., 0]), cut(scores, image[..., [0, 0, 0]]))
    assert np.array_equal(cut(scores, 0 * image), cut(scores))


def test_forbidden_labels_marks_and_the_smallest_pictures():
    scores = np.zeros((3, 3, 3))
    scores[..., 0] = 5
    scores[1, 1, :2] = -np.inf
    assert cut(scores, smoothness=99).tolist() == [[2] * 3] * 3
    assert cut(scores).tolist() == [[0, 0, 0], [0, 2, 0], [0, 0, 0]]
    assert cut(scores, fixed=np.eye(3, dtype=int) * 2 - 1).tolist() == np.eye(3).tolist()
    assert scores[1, 1, 1] == -np.inf
    assert cut([[[0, 1, 0]]], [[7]]).tolist() == [[1]]
    assert cut(np.zeros((2, 2, 1))).tolist() == [[0, 0], [0, 0]]
    assert [cut(np.zeros((0, 2, n_labels))).shape for n_labels in (2, 3)] == [(0, 2)] * 2


S = np.zeros((4, 5, 2))


def test_marks_on_every_pixel_are_obeyed_and_named():
    marks = np.eye(4, 5, dtype=int)
    with pytest.warns(UserWarning, match="Only -1 leaves a pixel free"):
        assert np.array_equal(cut(S, fixed=marks), marks)


@pytest.mark.once
@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((S.transpose(2, 0, 1), np.zeros((4, 5, 3))), {}, r"\(4, 5, 3\).*\(2, 4, 5\)"),
        ((S[..., 0],), {}, "np.stack"),
        ((np.where(np.eye(4, 5, 2)[..., None], np.nan, S),), {}, r"scores\[0, 2, 0\] is nan"),
        ((S - np.inf,), {}, r"scores\[0, 0\] are all -inf"),
        ((S, np.full((4, 5), np.inf, np.float16)), {}, r"image\[0, 0\] is inf"),
        ((S,), {"fixed": np.full((4, 5), 255, np.uint8)}, r"fixed\[0, 0\] is 255"),
        ((S,), {"fixed": np.zeros((5, 4), int)}, r"\(5, 4\)"),
        ((S,), {"fixed": np.eye(4, 5, dtype=bool)}, "bool, cannot hold -1"),
        ((S,), {"fixed": np.eye(4, 5, dtype=np.uint8)}, "uint8, cannot hold -1"),
        ((S,), {"smoothness": -1}, "smoothness"),
        ((S,), {"n_neighbors": 6}, "4 or 8"),
        ((np.broadcast_to(0.0, (20_000, 20_000, 2)),), {}, "use tiles"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        cut(*arguments, **options)
