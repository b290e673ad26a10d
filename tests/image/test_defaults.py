"""With no settings, the dense CRF and a cut help or do no harm, whatever the picture's size and range of colours."""

import runpy
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.special import softmax

from fastcrf.graph import GraphCRF
from fastcrf.image import DenseCRF, cut
from tests.support.paths import EXAMPLES
from tests.support.pictures import guesses

pytestmark = pytest.mark.compiled


def ball(shape, radius):
    return (np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) - np.array(shape) // 2, axis=-1) < radius).astype(int)


def tinted(mask, tint, noise, n_channels=3):
    grain = np.random.default_rng(0).normal(0, noise, (*mask.shape, n_channels))
    return np.clip(80 + tint * mask[..., None] + grain, 0, 255).astype(np.uint8)


def as_sure_as(probability, mask):
    return np.where(np.eye(2, dtype=bool)[mask], probability, 1 - probability)


def speckled(mask, sureness=1):
    scores = np.eye(mask.max() + 1)[mask]
    return softmax(sureness * (1.5 * scores + np.random.default_rng(1).normal(size=scores.shape)), axis=-1)


def coarse(mask, sureness=4):
    """As from a network that sees a smaller picture: blurred, and with its borders astray."""
    n_labels, width = mask.max() + 1, max(1, len(mask) / 60)
    scores = gaussian_filter(np.eye(n_labels)[mask], (*[width] * mask.ndim, 0))
    errors = gaussian_filter(np.random.default_rng(1).normal(size=scores.shape), (*[1.5 * width] * mask.ndim, 0))
    return softmax(sureness * (scores + 0.2 * errors / errors.std()), axis=-1)


def errors(labels, mask):
    return np.count_nonzero(labels != mask)


@pytest.mark.parametrize("noise", [0, 5, 20])
@pytest.mark.parametrize(("shape", "radius"), [((200, 200), 12), ((16, 16), 2), ((600, 700), 3), ((30, 30, 30), 2)])
def test_a_sure_small_object_stays(shape, radius, noise):
    mask = ball(shape, radius)
    assert np.array_equal(DenseCRF().predict(as_sure_as(0.99, mask), tinted(mask, 15, noise)), mask)


@pytest.mark.parametrize("noise", [0, 10])
@pytest.mark.parametrize("side", [24, 400])
def test_sure_lines_and_points_stay_though_the_image_does_not_show_them(side, noise):
    mask = np.eye(side, dtype=int)
    mask[5] = mask[20, 3::9] = 1
    probabilities = as_sure_as(0.99, mask)
    assert np.array_equal(DenseCRF().predict(probabilities, tinted(mask, 0, noise)), mask)
    assert np.array_equal(DenseCRF(bilateral=None).predict(probabilities), mask)


def test_a_line_and_a_small_disc_stay_in_a_mask_that_is_fairly_sure_throughout():
    mask = ball((300, 300), 5) | np.eye(300, k=100, dtype=int)
    assert errors(DenseCRF().predict(as_sure_as(0.9, mask), tinted(mask, 15, 10)), mask) < 10


@pytest.mark.parametrize("probability", [0.55, 0.7, 0.9])
def test_an_unsure_object_that_the_image_shows_stays(probability):
    mask = ball((200, 200), 12)
    assert errors(DenseCRF().predict(as_sure_as(probability, mask), tinted(mask, 15, 5)), mask) < 10


def test_an_unsure_smooth_mask_is_not_worn_away():
    mask = guesses((100, 100), 2).argmax(axis=-1)
    assert errors(DenseCRF().predict(as_sure_as(0.55, mask), tinted(mask, 0, 10)), mask) < 0.03 * mask.size


@pytest.mark.parametrize(
    ("network", "sureness", "share_left"),
    [(speckled, 1, 0.4), (speckled, 0.2, 0.4), (coarse, 4, 0.8), (coarse, 1, 0.9)],
)
@pytest.mark.parametrize(
    ("shape", "n_labels", "n_channels"),
    [((32, 32), 2, 3), ((120, 90), 4, 1), ((300, 400), 3, 3), ((30, 30, 30), 2, 1), ((80, 80), 2, 8)],
)
def test_a_poor_mask_gains(shape, n_labels, n_channels, network, sureness, share_left):
    mask = guesses(shape, n_labels, len(shape) * shape[0] / 20).argmax(axis=-1)
    probabilities = network(mask, sureness)
    found = DenseCRF().predict(probabilities, tinted(mask, 40, 8, n_channels))
    assert errors(found, mask) < share_left * errors(probabilities.argmax(axis=-1), mask)


def test_specks_go_without_an_image():
    mask = ball((60, 60), 20)
    assert errors(DenseCRF(bilateral=None).predict(speckled(mask)), mask) < 0.02 * mask.size


def test_a_hard_mask_stays_until_it_is_softened_as_advised():
    mask, spilt = ball((100, 100), 20), ball((100, 100), 21)
    hard, image = np.eye(2)[spilt], tinted(mask, 60, 5)
    with pytest.warns(UserWarning, match=r"0.4 \* probabilities \+ 0.6 / L"):
        assert np.array_equal(DenseCRF().predict(hard, image), spilt)
    assert errors(DenseCRF().predict(0.4 * hard + 0.6 / 2, image), mask) < 0.75 * errors(spilt, mask)


@pytest.mark.slow
def test_the_defaults_gain_on_horses(corpora):
    """With the probabilities of the example, by which each pixel alone has an IoU of 0.692."""
    example = SimpleNamespace(**runpy.run_path(str(EXAMPLES / "segmentation.py")))
    images, masks = example.read_pictures(corpora / "weizmann_horses" / "training")
    alone = GraphCRF(**example.SETTINGS).fit(map(example.without_edges, images), map(np.ravel, masks))
    images, masks = example.read_pictures(corpora / "weizmann_horses" / "test")
    found = [DenseCRF().predict(example.probabilities_of(image, alone), image) for image in images]
    guess, truth = (np.concatenate([labels.ravel() for labels in each]) for each in (found, masks))
    assert np.sum(guess & truth) / np.sum(guess | truth) >= 0.71


def with_value(image, place, value):
    changed = image / 255
    changed[place] = value
    return changed


def squares():
    """So small that only colour keeps them."""
    return (np.indices((140, 140)) // 3 % 2).prod(axis=0) * ball((140, 140), 45)


each_method = pytest.mark.parametrize(
    "label", [DenseCRF().predict, lambda p, image: cut(np.log(p), image)], ids=["dense", "cut"]
)

RANGES = {
    "uint16": lambda image: image.astype(np.uint16) * 257,
    "signed": lambda image: image.astype(np.int16) * 8 - 1000,
    "0 to 1": lambda image: image / np.float32(255),
    "standardised": lambda image: (image - image.mean()) / image.std(),
    "standardised by channel": lambda image: (image / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
    "faint": lambda image: 0.5 + image * 1e-5,
    "far from 0": lambda image: image + 1e10,
    "an outlier": lambda image: with_value(image, (0, 0, 0), 5),
    "a huge outlier": lambda image: with_value(image, (0, 0), 1e12),
}


@pytest.mark.parametrize("noise", [0, 6])
@pytest.mark.parametrize("convert", RANGES.values(), ids=RANGES)
@each_method
def test_the_range_of_colours_does_not_matter(label, convert, noise):
    mask = squares()
    probabilities, image = speckled(mask), tinted(mask, 50, noise)
    expected = label(probabilities, image)
    without_colour = errors(label(probabilities, 0 * image), expected)
    assert without_colour > 300
    assert errors(label(probabilities, convert(image)), expected) < 0.1 * without_colour


@each_method
def test_a_mark_for_missing_data_does_not_hide_the_colours(label):
    mask = squares()
    probabilities, image = speckled(mask), tinted(mask, 50, 6)
    expected = label(probabilities, image)[22:]
    assert errors(label(probabilities, with_value(image, slice(0, 20), -9999))[22:], expected) < 50


def test_colour_counts_for_a_tiny_object_on_a_flat_image_with_an_outlier():
    mask = ball((300, 300), 2)
    image = with_value(tinted(mask, 15, 0), (0, 0), 1e6)
    assert np.array_equal(DenseCRF().predict(as_sure_as(0.9, mask), image), mask)
