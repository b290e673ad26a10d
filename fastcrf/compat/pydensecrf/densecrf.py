"""pydensecrf's dense CRFs. Arrays have the labels first: L x N for N pixels. They may be of any type and layout."""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array
from ..._core.checks import as_array
from ..._core.settings import check_count
from ..._kernels.contract.image import Pairwise
from ...image._field import MAX_WEIGHT, PixelField
from ...image._inputs import check_size, refuse
from .utils import _widths, create_pairwise_bilateral, create_pairwise_gaussian

MAX_ENERGY = 1e30


class KernelType(IntEnum):
    """Which of a kernel's widths pydensecrf's C++ could learn. It has no effect on inference."""

    CONST_KERNEL = 0
    DIAG_KERNEL = 1
    FULL_KERNEL = 2


class NormalizationType(IntEnum):
    """Where a pixel's values are divided by its total weight: before the filter, after it, or by the root at both."""

    NO_NORMALIZATION = 0
    NORMALIZE_BEFORE = 1
    NORMALIZE_AFTER = 2
    NORMALIZE_SYMMETRIC = 3


CONST_KERNEL, DIAG_KERNEL, FULL_KERNEL = KernelType
NO_NORMALIZATION, NORMALIZE_BEFORE, NORMALIZE_AFTER, NORMALIZE_SYMMETRIC = NormalizationType

_POWERS = {NO_NORMALIZATION: (0, 0), NORMALIZE_BEFORE: (1, 0), NORMALIZE_AFTER: (0, 1), NORMALIZE_SYMMETRIC: (0.5, 0.5)}


class DenseCRF:
    """A fully connected CRF over points with any features.

    Parameters
    ----------
    nvar, nlabels : int
        N and L.
    """

    def __init__(self, nvar: int, nlabels: int) -> None:
        self._shape = check_count("nlabels", nlabels), check_count("nvar", nvar)
        check_size(*self._shape[::-1], f"there are {nvar:,} points and {nlabels} labels")
        self._field = PixelField(self._shape[1], 1, self._shape[0])
        self._scores = self._field.split(np.broadcast_to(np.float32(0), self._shape[::-1]))
        self._terms: list[Pairwise] = []

    def _by_label(self, given: ArrayLike, name: str) -> Array:
        array = as_array(given, name, "biuf")
        if array.shape != self._shape:
            raise ValueError(f"Bad shape for {name} (Need {self._shape}, got {array.shape})")
        return array

    def _as_bands(self, Q: ArrayLike) -> list[Array]:
        marginals = self._by_label(Q, "Q")
        refuse(~((marginals >= 0) & (marginals <= 2)), marginals, "Q", "a probability")
        return self._field.split(marginals.T.astype(np.float32, copy=False))

    def setUnaryEnergy(self, u: ArrayLike, f: None = None) -> None:
        """Set each label's cost at each point.

        Parameters
        ----------
        u : array-like of shape (L, N)
            Usually minus the log of a probability. inf forbids a label.
        f : None
            The features of pydensecrf's logistic unary, which is not supported.
        """
        if f is not None:
            raise NotImplementedError("a logistic unary is not supported: pass u @ f as the energy")
        energy = self._by_label(u, "unary energy")
        if not float(energy.min()) >= -MAX_ENERGY:
            refuse(~(energy.astype(float) >= -MAX_ENERGY), energy, "u", f"a number above {-MAX_ENERGY:g}")
        with np.errstate(over="ignore"):  # a huge cost forbids
            scores = [np.negative(band, dtype=np.float32, order="C") for band in self._field.split(energy.T)]
        if float(energy.max()) > MAX_ENERGY:
            least = energy.min(axis=0).astype(float)
            refuse(least > MAX_ENERGY, least, "the least energy of point ", "finite")
        self._scores = scores

    def _gains(self, compat: ArrayLike) -> Array:
        """Turn `compat` into gains. A number rewards equal labels, but a vector or a matrix holds costs."""
        given = as_array(compat, "compat", "biuf").astype(np.float64)
        n_labels = self._shape[0]
        if given.shape not in ((), (n_labels,), (n_labels, n_labels)):
            raise ValueError(f"compat has the shape {given.shape}, but must be a number, or for {n_labels} labels")
        refuse(~(np.abs(given) <= MAX_WEIGHT), given, "compat", f"a number within ±{MAX_WEIGHT:g}")
        return given if given.ndim == 0 else -np.diag(given) if given.ndim == 1 else -(given + given.T) / 2

    def addPairwiseEnergy(
        self,
        features: ArrayLike,
        compat: ArrayLike,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Join every pair of points, by a Gaussian of the distance between their features.

        Parameters
        ----------
        features : array-like of shape (D, N)
            Each divided by its width.
        compat : float, or array-like of shape (L,) or (L, L)
            The gain for equal labels; or the cost of each label with itself; or the cost of each pair of labels.
        kernel : KernelType, default=DIAG_KERNEL
            It has no effect.
        normalization : NormalizationType, default=NORMALIZE_SYMMETRIC
            Where a point's values are divided by its total weight.
        """
        given = as_array(features, "features", "biuf")
        if given.ndim != 2 or given.shape[1] != self._shape[1] or not len(given):
            raise ValueError(f"Bad shape for pairwise energy (Need (?, {self._shape[1]}), got {given.shape})")
        KernelType(kernel)
        powers = _POWERS[NormalizationType(normalization)]
        gains = self._gains(compat)
        largest = max(float(given.max()), -float(given.min()))
        if not math.isfinite(largest):
            refuse(~np.isfinite(given), given, "features", "finite")
        field = self._field
        field.check_features(len(given), largest)
        with field.threads(-1) as map_bands:
            (found,) = field.filters([lambda band: given[:, field.pixels[band]].astype(np.float32)], map_bands)
        self._terms.append(found.term(gains, *powers))

    def _iterate(self, start: list[Array] | None, n_iter: int) -> Array:
        field = self._field
        marginals = np.empty(self._shape[::-1], np.float32)
        with field.threads(-1) as map_bands:
            field.kernels.mean_field(self._terms, self._scores, start, n_iter, field.split(marginals), map_bands)
        return marginals.T

    def inference(self, niter: int) -> Array:
        """Run mean field, and give the marginals as an L x N array.

        Parameters
        ----------
        niter : int
            The number of iterations.
        """
        return self._iterate(None, check_count("niter", niter, lowest=0))

    def startInference(self) -> tuple[Array, Array, Array]:
        """Give the marginals before any iteration, and two arrays that `stepInference` takes and does not use."""
        return self.inference(0), np.zeros((0, 0), np.float32), np.zeros((0, 0), np.float32)

    def stepInference(self, Q: Array, tmp1: Any, tmp2: Any) -> None:
        """Run one iteration of mean field, in place.

        Parameters
        ----------
        Q, tmp1, tmp2
            As `startInference` gave them.
        """
        if not isinstance(Q, np.ndarray) or Q.dtype.kind != "f":
            raise ValueError("Q is changed in place, so it must be the array that startInference gave")
        Q[...] = self._iterate(self._as_bands(Q), 1)

    def klDivergence(self, Q: ArrayLike) -> float:
        """Give pydensecrf's measure of progress: the expected energy, with each pair counted twice, less the entropy.

        Parameters
        ----------
        Q : array-like of shape (L, N)
            The marginals.
        """
        bands = self._as_bands(Q)
        with self._field.threads(-1) as map_bands:
            messages = self._field.kernels.messages(self._terms, bands, map_bands)
        total = 0.0
        for marginals, *gains in zip(bands, self._scores, *messages, strict=True):
            costs = np.log(np.maximum(marginals, 1e-20), dtype=float) - sum(gains)
            total += float((marginals * np.where(marginals > 0, costs, 0)).sum())
        return total


class DenseCRF2D(DenseCRF):
    """A fully connected CRF over the pixels of an image, row by row.

    Parameters
    ----------
    w, h, nlabels : int
        The width, the height, and L.
    """

    def __init__(self, w: int, h: int, nlabels: int) -> None:
        self._size = check_count("h", h), check_count("w", w)
        super().__init__(math.prod(self._size), nlabels)

    def addPairwiseGaussian(
        self, sxy: ArrayLike, compat: ArrayLike, kernel: int = DIAG_KERNEL, normalization: int = NORMALIZE_SYMMETRIC
    ) -> None:
        """Join every pair of pixels, by a Gaussian of their distance.

        Parameters
        ----------
        sxy : float or (float, float)
            The width in pixels, or that along x and along y.
        compat, kernel, normalization
            As in `addPairwiseEnergy`.
        """
        features = create_pairwise_gaussian(_widths(sxy, 2, "sxy")[::-1], self._size)
        self.addPairwiseEnergy(features[::-1], compat, kernel, normalization)

    def addPairwiseBilateral(
        self,
        sxy: ArrayLike,
        srgb: ArrayLike,
        rgbim: ArrayLike,
        compat: ArrayLike,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Join every pair of pixels, by a Gaussian of their distance and their difference in colour.

        Parameters
        ----------
        sxy : float or (float, float)
            The width in pixels, or that along x and along y.
        srgb : float or three of them
            The width in colour.
        rgbim : array-like of shape (h, w, 3)
            Colours from 0 to 255.
        compat, kernel, normalization
            As in `addPairwiseEnergy`.
        """
        image = as_array(rgbim, "rgbim", "biuf")
        if image.shape != (*self._size, 3):
            raise ValueError(f"Bad shape for pairwise bilateral (Need {(*self._size, 3)}, got {image.shape})")
        if image.dtype.kind == "f" and 0 < np.abs(image).max() <= 1 <= np.min(srgb):
            raise ValueError("rgbim runs from 0 to 1, but srgb is for colours from 0 to 255: multiply the image by 255")
        features = create_pairwise_bilateral(_widths(sxy, 2, "sxy")[::-1], srgb, image, 2)
        features[:2] = features[1::-1]
        self.addPairwiseEnergy(features, compat, kernel, normalization)
