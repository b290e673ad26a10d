"""The same calls on pydensecrf and on its stand-in."""

import subprocess
import sys

import numpy as np
import pydensecrf.densecrf as theirs
import pydensecrf.utils as their_utils
import pytest
from numpy.testing import assert_allclose

from fastcrf.compat.pydensecrf import densecrf as ours
from fastcrf.compat.pydensecrf import utils
from tests.support.pictures import guesses, photograph

IMAGE = photograph(step=25)  # 16 x 24
PROBABILITIES = np.moveaxis(guesses(IMAGE.shape[:2], 3, 2), 2, 0).copy()
COMPATS = {"potts": 2, "vector": np.float32([-1, -2, 0.5]), "matrix": np.float32([[-1, 2, 0], [0, -2, 1], [1, 1, 0]])}


@pytest.mark.parametrize("n_labels", [2, 21])
@pytest.mark.parametrize("name", ["coffee", "astronaut", "chelsea"])
def test_the_usual_script_on_photographs(name, n_labels):
    image = photograph(name, 2)
    probabilities = np.moveaxis(guesses(image.shape[:2], n_labels, 8), 2, 0).copy()

    def labels(dcrf, helpers):
        crf = dcrf.DenseCRF2D(image.shape[1], image.shape[0], n_labels)
        crf.setUnaryEnergy(helpers.unary_from_softmax(probabilities))
        crf.addPairwiseGaussian(sxy=(3, 2), compat=3, kernel=dcrf.DIAG_KERNEL, normalization=dcrf.NORMALIZE_SYMMETRIC)
        crf.addPairwiseBilateral(sxy=(80, 50), srgb=(13, 10, 15), rgbim=image, compat=10)
        return np.argmax(crf.inference(5), axis=0)

    assert np.mean(labels(ours, utils) == labels(theirs, their_utils)) > 0.999


@pytest.mark.both_sides
@pytest.mark.parametrize("compat", COMPATS)
@pytest.mark.parametrize("normalization", [each.name for each in ours.NormalizationType])
def test_each_step_and_its_divergence(normalization, compat):
    def steps(dcrf, helpers):
        crf = dcrf.DenseCRF(16 * 24, 3)
        crf.setUnaryEnergy(helpers.unary_from_softmax(PROBABILITIES))
        features = helpers.create_pairwise_bilateral((3.1, 4.3), 20, IMAGE, 2)
        crf.addPairwiseEnergy(features, COMPATS[compat] / 4, dcrf.FULL_KERNEL, getattr(dcrf, normalization))
        Q, *spare = crf.startInference()
        for _ in range(3):
            yield np.array(Q), crf.klDivergence(Q)
            crf.stepInference(Q, *spare)
        yield np.array(crf.inference(3)), crf.klDivergence(Q)

    for found, expected in zip(steps(ours, utils), steps(theirs, their_utils), strict=True):
        assert_allclose(found[0], expected[0], atol=1e-4)
        assert found[1] == pytest.approx(expected[1], rel=1e-4, abs=1e-2)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("unary_from_labels", (np.array([[0, 1], [3, 2]]), 3, 0.7)),
        ("unary_from_labels", (np.array([0, 1, 2]), 3, 0.7, False)),
        ("compute_unary", (np.array([0, 1, 3]), 3)),
        ("unary_from_softmax", (PROBABILITIES, 0.5, 0.2)),
        ("softmax_to_unary", (PROBABILITIES, 0.5)),
        ("create_pairwise_gaussian", ((2, 3, 4), (3, 4, 5))),
        ("create_pairwise_bilateral", ((2, 3), 5, IMAGE[..., 0])),
        ("create_pairwise_bilateral", ((2, 3), (5, 6, 7), PROBABILITIES, 0)),
    ],
)
def test_the_helpers(name, arguments):
    found = getattr(utils, name)(*arguments)
    assert found.dtype == np.float32
    assert_allclose(found, getattr(their_utils, name)(*arguments), rtol=1e-6)


def test_any_type_and_layout_and_bad_input():
    def marginals(energy, image):
        crf = ours.DenseCRF2D(24, 16, 3)
        crf.setUnaryEnergy(energy)
        crf.addPairwiseBilateral(10, 13, image, 3)
        return crf.inference(2)

    energy = utils.unary_from_softmax(PROBABILITIES)
    assert np.array_equal(marginals(np.asfortranarray(energy, float), IMAGE.astype(float)), marginals(energy, IMAGE))
    for arguments, message in [
        ((energy.T, IMAGE), r"\(3, 384\), got \(384, 3\)"),
        ((energy, IMAGE.swapaxes(0, 1)), r"\(16, 24, 3\), got \(24, 16, 3\)"),
        ((energy, IMAGE / 255), "multiply the image by 255"),
        ((energy * np.nan, IMAGE), r"u\[0, 0\] is nan"),
        ((energy + np.inf, IMAGE), r"point \[0\]"),
    ]:
        with pytest.raises(ValueError, match=message):
            marginals(*arguments)


def test_install_covers_it_only_if_asked():
    program = """
import importlib.util, fastcrf.compat
fastcrf.compat.install()
assert "site-packages" in importlib.util.find_spec("pydensecrf").origin
fastcrf.compat.install(pydensecrf=True)
import pydensecrf.densecrf as dcrf
from pydensecrf.utils import unary_from_softmax
assert dcrf.DenseCRF2D.__module__.startswith("fastcrf") and unary_from_softmax.__module__.startswith("fastcrf")
"""
    subprocess.run([sys.executable, "-W", "error", "-c", program], check=True)
