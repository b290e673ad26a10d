"""Scores in a wrong layout are refused with a remedy that works, and right ones that resemble them pass."""

import re

import numpy as np
import pytest
from scipy.special import log_softmax

from fastcrf.image import DenseCRF, cut
from tests.support.pictures import guesses, photograph

IMAGE = photograph(step=20)
GUESSES = guesses(IMAGE.shape[:2], 3, 2)
FIRST = np.moveaxis(GUESSES, -1, 0)
VOLUME = guesses((6, 7, 8), 2, 1)


def by_dense(probabilities, image=None):
    return DenseCRF(bilateral=None if image is None else "auto").predict(probabilities, image)


def by_cut(probabilities, image=None):
    return cut(np.log(probabilities), image)


each_method = pytest.mark.parametrize("label", [by_dense, by_cut])


@pytest.mark.parametrize("label", [by_dense, by_cut, cut])
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        (FIRST, GUESSES),
        (FIRST[None], GUESSES),
        (np.stack([FIRST, FIRST]), GUESSES),
        (np.moveaxis(GUESSES, -1, 1), GUESSES),
        (np.moveaxis(VOLUME, -1, 0), VOLUME),
        (np.moveaxis(VOLUME, -1, 2), VOLUME),
        (FIRST[:, :3, :3], GUESSES[:3, :3]),
    ],
    ids=["LHW", "1LHW", "NLHW", "HLW", "LDHW", "DHLW", "a cube"],
)
def test_labels_on_another_axis_are_refused_with_the_call_that_moves_them(label, dtype, wrong, right):
    with pytest.raises(ValueError, match="sum to 1 along axis") as caught:
        label(wrong.astype(dtype))
    remedy = re.search(r"np\.moveaxis\(.*?\)", str(caught.value))[0]
    assert np.array_equal(eval(remedy, {"np": np, "scores": wrong, "probabilities": wrong}), right)


@each_method
def test_labels_first_are_refused_beside_an_image(label):
    with pytest.raises(ValueError, match=r"\(3, 20, 30\), where \(20, 30, 3\) is expected"):
        label(FIRST, np.moveaxis(IMAGE, -1, 0))
    with pytest.raises(ValueError, match=r"From a batch, take \w+\[0\]"):
        label(FIRST[None], IMAGE)


@each_method
@pytest.mark.parametrize("shape", [(6, 7, 8), (1, 7, 8), (1, 6, 7, 8)])
def test_a_volume_with_no_axis_of_labels_is_refused(label, shape):
    p = guesses(shape, 2, 1)[..., 1]
    with pytest.raises(ValueError, match=r"image's very shape.*np.stack\(\[1 - p, p\]"):
        label(p, 100 * p)


def test_a_volume_of_probabilities_is_refused_without_its_image():
    with pytest.raises(ValueError, match=r"do not sum to 1.*np.stack"):
        by_dense(guesses((40, 40, 40), 2)[..., 1])


@each_method
@pytest.mark.parametrize("image", [None, IMAGE, IMAGE[..., 0]], ids=["none", "colour", "grey"])
def test_a_single_label_is_refused(label, image):
    with pytest.raises(ValueError, match=r"one label.*np.stack"):
        label(GUESSES[..., :1], image)


def test_energies_are_refused():
    with pytest.raises(ValueError, match=r"at most 1. For energies, pass np.exp\(-energies\)"):
        by_dense(-np.log(GUESSES), IMAGE)
    with pytest.raises(ValueError, match="Pass -scores"):
        cut(-np.log(GUESSES), IMAGE)


def test_one_probability_over_1_is_refused_but_rounding_is_not():
    probabilities = GUESSES.copy()
    probabilities[5, 7] = 0, 1.000001, 0
    assert by_dense(probabilities, IMAGE)[5, 7] == 1
    probabilities[5, 7, 1] = 1.25
    with pytest.raises(ValueError, match=r"probabilities\[5, 7, 1\] is 1.25"):
        by_dense(probabilities, IMAGE)
    with pytest.raises(ValueError, match=r"example 0: probabilities\[5, 7, 1\]"):
        DenseCRF().fit([probabilities], [IMAGE], [GUESSES.argmax(axis=-1)])


@pytest.mark.parametrize("shape", [(2, 30, 40), (1, 2, 30, 40)])
def test_logits_in_a_few_large_planes_need_something_to_confirm_them(shape):
    logits = np.random.default_rng(0).normal(size=shape)
    with pytest.raises(ValueError, match=r"so 40 labels.*np.moveaxis.*log_softmax"):
        cut(logits)
    expected = cut(log_softmax(logits, axis=-1))
    assert np.array_equal(cut(logits, np.zeros(shape[:-1])), expected)
    assert np.array_equal(cut(logits, fixed=np.full(shape[:-1], -1)), expected)


@each_method
@pytest.mark.parametrize(
    ("shape", "n_labels", "n_channels"),
    [((7, 8), 8, 8), ((8, 8), 8, 3), ((3, 3), 3, 3), ((2, 40), 40, 1), ((1, 7, 8), 2, 3), ((2, 2, 2), 2, 2)],
)
def test_right_probabilities_pass_whatever_their_shape(label, shape, n_labels, n_channels):
    image = np.random.default_rng(0).random((*shape, n_channels))
    for probabilities in (guesses(shape, n_labels, 1), np.full((*shape, n_labels), 1 / n_labels)):
        assert label(probabilities).shape == label(probabilities, image).shape == shape


def test_logits_pass_with_as_many_labels_as_a_photograph_has_channels():
    logits = np.log(GUESSES, dtype=float) + np.random.default_rng(0).normal(size=(20, 30, 1))
    assert np.array_equal(cut(logits, IMAGE), by_cut(GUESSES, IMAGE))
    assert np.array_equal(by_dense(GUESSES / 2, IMAGE), by_dense(GUESSES, IMAGE))


def test_scores_of_0_and_10_are_no_energies():
    mask = GUESSES.argmax(axis=-1) % 2
    assert np.array_equal(cut(10 * np.eye(2)[mask]), mask)


@pytest.mark.parametrize("label", [DenseCRF().predict, cut], ids=["dense", "cut"])
def test_arguments_in_the_wrong_form_are_refused(label):
    with pytest.raises(ValueError, match="one image a call"):
        label([GUESSES, GUESSES], [IMAGE, IMAGE])
    with pytest.raises(ValueError, match="Load it first"):
        label(GUESSES, "photo.png")
    for image in (IMAGE, IMAGE / 255):
        for scores in (GUESSES, np.log(GUESSES)):
            with pytest.raises(ValueError, match="swapped"):
                label(image, scores)
