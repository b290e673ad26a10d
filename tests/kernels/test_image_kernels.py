"""The dense CRF's vector kernels against the reference."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcrf.image import DenseCRF, _field
from tests.support.pictures import guesses
from tests.support.synthetic import on_reference


@pytest.mark.filterwarnings("ignore:probabilities has the shape", "ignore:the image's values span")
@pytest.mark.every_backend
@pytest.mark.compiled
@pytest.mark.parametrize("n_labels", [1, 2, 4, 8, 9, 21, 70])
@pytest.mark.parametrize("shape", [(13, 11, 3), (9, 17, 1), (8, 8, 7), (3, 5, 6, 2), (1, 1, 3), (40, 1, 3)], ids=str)
def test_against_the_reference_in_several_bands(shape, n_labels, monkeypatch):
    monkeypatch.setattr(_field, "FEWEST_BAND_PIXELS", 30)
    image = np.random.default_rng(0).normal(100, 15, shape)
    probabilities = guesses(shape[:-1], n_labels, 1)
    crf = DenseCRF(spatial=((1.31, 2.13, 0.97)[: len(shape) - 1], 1), bilateral=(5.1, 20, 2), n_jobs=3)
    found = crf.predict_marginals(probabilities, image)
    assert_allclose(found, on_reference(lambda: crf.predict_marginals(probabilities, image)), atol=1e-4)
    assert np.array_equal(crf.predict(probabilities, image), found.argmax(axis=-1))
    crf.n_jobs = 1
    assert np.array_equal(crf.predict_marginals(probabilities, image), found)
