"""The dense CRF against the exact sum over all pairs, and pydensecrf."""

import numpy as np
import pydensecrf.densecrf as peer
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy.spatial.distance import cdist
from scipy.special import softmax

from fastcrf.image import DenseCRF
from tests.support.pictures import guesses, photograph

IMAGE = photograph(step=20)
GUESSES = guesses(IMAGE.shape[:2], 3, 2)
USUAL = {"spatial": (3, 3), "bilateral": (80, 13, 10)}
GENTLE = {"spatial": (2, 1), "bilateral": (8, 20, 2)}


@pytest.mark.both_sides
@pytest.mark.parametrize(("sigma", "colour_sigma"), [(1, None), (3, None), (10, 13), (80, 13)])
def test_the_filter_is_near_the_exact_sum(sigma, colour_sigma):
    """With a weight of 1, the first iteration adds the filter's result to the scores."""
    image = photograph(step=10)
    probabilities = guesses(image.shape[:2], 2)
    features = np.argwhere(np.ones(image.shape[:2])) / sigma
    settings = {"spatial": (sigma, 1), "bilateral": None}
    if colour_sigma:
        features = np.hstack([features, image.reshape(-1, 3) / colour_sigma])
        settings = {"spatial": None, "bilateral": (sigma, colour_sigma, 1)}
    kernel = np.exp(-cdist(features, features, "sqeuclidean") / 2)
    norms = kernel.sum(axis=1, keepdims=True) ** -0.5
    exact = norms * (kernel @ (norms * probabilities.reshape(-1, 2)))
    added = np.log(DenseCRF(**settings, n_iter=1).predict_marginals(probabilities, image) / probabilities)
    error = np.sqrt(np.mean((np.diff(added).ravel() - np.diff(exact).ravel()) ** 2)) / 2
    assert error < 0.025


@pytest.mark.parametrize(("name", "n_labels"), [("coffee", 2), ("astronaut", 21)])
def test_pydensecrfs_labels(name, n_labels):
    image = photograph(name, 2)
    probabilities = guesses(image.shape[:2], n_labels, 8)
    crf = peer.DenseCRF2D(*image.shape[1::-1], n_labels)
    crf.setUnaryEnergy(np.ascontiguousarray(-np.log(probabilities).reshape(-1, n_labels).T))
    crf.addPairwiseGaussian(3, 3)
    crf.addPairwiseBilateral(80, 13, image, 10)
    found = DenseCRF(**USUAL).predict(probabilities, image)
    assert np.mean(found.ravel() == np.argmax(crf.inference(5), axis=0)) > 0.999
    assert np.mean(found == probabilities.argmax(axis=2)) < 0.9


@pytest.mark.both_sides
def test_any_type_and_layout():
    crf, plain = DenseCRF(**GENTLE), GUESSES.astype(np.float16).astype(np.float32)
    expected = crf.predict_marginals(plain, IMAGE)
    opaque = np.dstack([IMAGE, np.full(IMAGE.shape[:2], 255, np.uint8)])
    for given in [
        (plain.astype(np.float16), IMAGE / 255),
        (plain.astype(float) * 1e-200, IMAGE.astype(np.float16)),
        (np.moveaxis(np.moveaxis(plain, 2, 0).copy(), 0, 2), opaque),
        (np.broadcast_to(plain, plain.shape), np.asfortranarray(opaque / np.float32(255))),
        (plain.tolist(), IMAGE.astype(">i4")),
    ]:
        assert_allclose(crf.predict_marginals(*given), expected, atol=1e-3)
    grey = crf.predict_marginals(plain, IMAGE[..., 0])
    for channels in ([0], [0, 0, 0]):
        assert np.array_equal(crf.predict_marginals(plain, IMAGE[..., channels]), grey)
    assert np.abs(grey - expected).max() > 0.05


@pytest.mark.every_backend
def test_a_probability_of_0_stays_however_strong_the_pull():
    probabilities = np.tile([0.99, 0.01, 0], (6, 6, 1))
    probabilities[3, 3] = 0, 1e-30, 0
    found = DenseCRF(spatial=(3, 1e4)).predict_marginals(probabilities, np.zeros((6, 6)))
    assert np.array_equal(found, np.eye(3)[probabilities.argmax(axis=2)])


def test_no_kernels_and_no_pixels():
    for crf in (DenseCRF(spatial=None, bilateral=None), DenseCRF(n_iter=0)):
        assert_allclose(crf.predict_marginals(GUESSES / 2), GUESSES, atol=1e-6)
    assert DenseCRF().predict(np.zeros((0, 3, 2)), np.zeros((0, 3, 3))).shape == (0, 3)


def spoilt(array, place, value):
    changed = array.astype(float)
    changed[place] = value
    return changed


@pytest.mark.parametrize(
    ("settings", "probabilities", "image", "message"),
    [
        ({}, GUESSES.transpose(2, 0, 1), IMAGE, r"\(20, 30, 3\), but probabilities has \(3, 20, 30\)"),
        ({}, spoilt(GUESSES, (4, 5, 1), np.nan), IMAGE, r"probabilities\[4, 5, 1\] is nan"),
        ({}, np.log(GUESSES), IMAGE, "softmax"),
        ({}, spoilt(GUESSES, (4, 5), 0), IMAGE, r"probabilities\[4, 5\] are all 0"),
        ({}, GUESSES, spoilt(IMAGE, (1, 2, 0), np.nan), r"image\[1, 2, 0\] is nan"),
        ({}, GUESSES, None, "needs an image"),
        (USUAL, GUESSES, IMAGE * 1e9, "times its width"),
        ({}, np.broadcast_to(0.5, (20_000, 20_000, 2)), None, "use tiles"),
        ({}, np.broadcast_to(0.5, (3000, 3000, 2)), np.broadcast_to(np.uint8(1), (3000, 3000, 40)), "too many"),
        ({"spatial": ((1, 2, 3), 1)}, GUESSES, IMAGE, "each of the 2 axes"),
        ({"spatial": "automatic"}, GUESSES, IMAGE, "must be 'auto'"),
        ({"spatial": (0, 1)}, GUESSES, IMAGE, "sigma"),
        ({"bilateral": (80, 13)}, GUESSES, IMAGE, "colour sigma"),
    ],
)
def test_bad_input(settings, probabilities, image, message):
    with pytest.raises(ValueError, match=message):
        DenseCRF(**settings).predict(probabilities, image)


def specks(seed):
    """Small regions in an image that says nothing of them, so the usual settings wipe them out."""
    random = np.random.default_rng(seed)
    mask = (np.add(*(np.indices((30, 30)) // 5 % 2)) == 2).astype(int)
    probabilities = softmax(1.5 * np.eye(2)[mask] + random.normal(size=(30, 30, 2)), axis=2)
    return probabilities, random.integers(100, 120, (30, 30, 3), np.uint8), mask


def test_fit_mends_settings_that_do_harm():
    probabilities, images, masks = zip(*map(specks, range(3)), strict=True)
    masks[0][:10] = -1
    *test, mask = specks(9)
    crf = DenseCRF(**USUAL)
    usual, alone = np.mean(crf.predict(*test) == mask), np.mean(test[0].argmax(axis=2) == mask)
    assert usual < alone < np.mean(crf.fit(probabilities, images, masks).predict(*test) == mask) - 0.05
    perfect = [(np.eye(2)[mask] + 1) / 3]
    assert DenseCRF().fit(perfect, images[:1], [mask]).predict(perfect[0], images[0]).tolist() == mask.tolist()
    for bad, message in [(masks[:2], "example 2: .*equally long"), ([masks[1], 255 * mask, mask], "example 1: mask")]:
        with pytest.raises(ValueError, match=message):
            crf.fit(probabilities, images, bad)


@pytest.mark.parametrize("start", [{}, {"bilateral": (80, 13, 0)}], ids=str)
def test_fit_finds_the_scale_of_the_colours_from_any_start(start):
    probabilities, image, mask = specks(0)
    deep = (image + 100 * mask[..., None]).astype(np.uint16) * 257
    assert DenseCRF(spatial=None, **start).fit([probabilities], [deep], [mask]).score_ > 0.99
    assert DenseCRF(bilateral=None).fit([probabilities], None, [mask]).spatial[1] > 0


def test_fit_turns_auto_into_numbers_that_an_outlier_does_not_spoil():
    probabilities, image, mask = specks(0)
    floats = (image + 100 * mask[..., None]) / 255
    floats[0, 0] = 500
    crf = DenseCRF().fit([probabilities], [floats], [mask])
    assert crf.score_ > 0.98
    assert crf.bilateral[1] < 1


def test_a_colour_sigma_wider_than_the_image_is_named():
    with pytest.warns(UserWarning, match="colour hardly counts"):
        DenseCRF(**USUAL).predict(GUESSES, (IMAGE - IMAGE.mean()) / 50)


def test_an_image_with_a_palette():
    image, crf = Image.fromarray(IMAGE).convert("P"), DenseCRF(**GENTLE)
    assert np.array_equal(crf.predict_marginals(GUESSES, image), crf.predict_marginals(GUESSES, image.convert("RGB")))
