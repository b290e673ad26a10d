"""The reference side of contract/image.py. It joins the bands, and works in float64."""

from collections.abc import Callable

import numpy as np

from ...._core.arrays import Array, bounds_of, split_runs
from ...contract.image import MapBands, Pairwise
from .lattice import PermutohedralLattice


def _column(bands: list[Array] | None) -> Array:
    return np.ones((1, 1)) if bands is None else np.concatenate(bands)[:, None]


def _message(term: Pairwise, marginals: Array) -> Array:
    return np.dot(_column(term.after) * term.lattice.filter(_column(term.before) * marginals), term.gains)


def _softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _split_like(values: Array, bands: list[Array]) -> list[Array]:
    return split_runs(values.astype(np.float32), bounds_of(list(map(len, bands))))


class ImageKernels:
    def lattices(
        self, features: list[Callable[[int], Array]], n_bands: int, map_bands: MapBands
    ) -> list[PermutohedralLattice]:
        return [PermutohedralLattice(np.hstack(map_bands(of_band, range(n_bands))).T) for of_band in features]

    def messages(self, terms: list[Pairwise], marginals: list[Array], map_bands: MapBands) -> list[list[Array]]:
        return [_split_like(_message(term, np.concatenate(marginals)), marginals) for term in terms]

    def mean_field(
        self,
        terms: list[Pairwise],
        scores: list[Array],
        start: list[Array] | None,
        n_iter: int,
        out: list[Array],
        map_bands: MapBands,
    ) -> None:
        unary = np.concatenate(scores, dtype=np.float64)
        marginals = _softmax(unary) if start is None else np.concatenate(start)
        for _ in range(n_iter):
            marginals = _softmax(unary + sum(_message(term, marginals) for term in terms))
        for band, found in zip(out, _split_like(marginals, scores), strict=True):
            band[:] = found.argmax(axis=1) if band.ndim == 1 else found
