"""The likelihood of given scores on the vector kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcrf import _kernels
from fastcrf._kernels.contract.chain import Lattice
from tests.support.synthetic import draw_scores


@pytest.mark.every_backend
@pytest.mark.compiled
@pytest.mark.parametrize("style", ["mild", "forbidden", "extreme"])
@pytest.mark.parametrize("n_labels", [9, 21, 93, 144, 259])
def test_log_z_alone_and_matrices_that_are_read_once_for_both_passes(n_labels, style):
    """Against float64. Extreme emissions leave mild transitions on the short cuts."""
    random = np.random.default_rng(0)
    bounds = np.cumsum([0, 1, 2, 0, 7, 70])
    for emission_style in {style, "extreme"}:
        scores = draw_scores(random, (80, n_labels), emission_style), draw_scores(random, (n_labels, n_labels), style)
        narrow = Lattice(*(each.astype(np.float32) for each in scores), bounds)
        kernels, ends = _kernels.current().chain, draw_scores(random, (2, n_labels), "mild")
        for path in (None, random.integers(n_labels, size=80)):
            expected = kernels.likelihood(Lattice(*scores, bounds), ends, path, np.arange(1.0, 6))
            for found, wanted in zip(kernels.likelihood(narrow, ends, path, np.arange(1.0, 6)), expected, strict=True):
                assert_allclose(found, wanted, rtol=1e-5, atol=2e-5)
            assert_allclose(kernels.likelihood(narrow, ends, path, None).values, expected.values, rtol=0, atol=1e-4)
