"""The compiled side of contract/image.py. Bands take turns with the blur of each whole lattice."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from ...._core.arrays import Array
from ...contract.image import MapBands, Pairwise
from ..targets import available
from .filters import Filter, visit
from .lattice import Band, Lattice

NARROWER = {"avx512": "avx2"}
NARROW_LABELS = 8


class ImageKernels:
    def __init__(self, target: Any) -> None:
        self.target = target
        self.narrower = next(each for each in available() if each.name == NARROWER.get(target.name, target.name))

    def _target_for(self, n_labels: int) -> Any:
        """Choose the instruction set for so many labels. Wider rows than they need would only fill the caches."""
        return self.narrower if n_labels <= NARROW_LABELS else self.target

    def lattices(self, features: list[Callable[[int], Array]], n_bands: int, map_bands: MapBands) -> list[Any]:
        jobs = list(product(features, range(n_bands)))[::-1]  # the last filter is usually the slowest
        bands = map_bands(lambda job: Band(self.target, job[0](job[1])), jobs)[::-1]
        return map_bands(Lattice, [bands[first : first + n_bands] for first in range(0, len(bands), n_bands)])

    def _filters(self, terms: list[Pairwise], n_labels: int) -> list[Any]:
        target = self._target_for(n_labels)
        return [
            Filter(target, term.lattice, n_labels, 1 if term.gains.ndim else term.gains, term.before, term.after)
            for term in terms
        ]

    @staticmethod
    def _blur(terms: list[Pairwise], filters: list[Any], map_bands: MapBands) -> None:
        def blur(number: int) -> None:
            rows = filters[number].blur()
            gains = terms[number].gains
            if gains.ndim:  # a lattice has fewer rows than the image has pixels
                rows[:, : len(gains)] = rows[:, : len(gains)] @ gains

        map_bands(blur, range(len(terms)))

    def _splat(self, filters: list[Any], marginals: list[Array], map_bands: MapBands) -> None:
        def splat(band: int) -> None:
            given = marginals[band]
            visit(self._target_for(given.shape[1]), filters, band, given.shape, given, False, False, True, None, None)

        map_bands(splat, range(len(marginals)))

    def messages(self, terms: list[Pairwise], marginals: list[Array], map_bands: MapBands) -> list[list[Array]]:
        filters = self._filters(terms, marginals[0].shape[1])
        self._splat(filters, marginals, map_bands)
        self._blur(terms, filters, map_bands)
        target = self._target_for(marginals[0].shape[1])
        found = [[np.empty(band.shape, np.float32) for band in marginals] for _ in terms]

        def slice_band(band: int) -> None:
            for each, out in zip(filters, found, strict=True):
                visit(target, [each], band, out[band].shape, None, True, False, False, out[band], None)

        map_bands(slice_band, range(len(marginals)))
        return found

    def mean_field(
        self,
        terms: list[Pairwise],
        scores: list[Array],
        start: list[Array] | None,
        n_iter: int,
        out: list[Array],
        map_bands: MapBands,
    ) -> None:
        filters = self._filters(terms, scores[0].shape[1])
        target = self._target_for(scores[0].shape[1])

        def visit_bands(iteration: int) -> None:
            def visit_band(band: int) -> None:
                goes_on = iteration < n_iter
                results = (None, None) if goes_on else (None, out[band]) if out[band].ndim == 1 else (out[band], None)
                visit(target, filters, band, scores[band].shape, scores[band], iteration > 0, True, goes_on, *results)

            map_bands(visit_band, range(len(scores)))

        if start is None:
            visit_bands(0)
        else:
            self._splat(filters, start, map_bands)
        for iteration in range(1, n_iter + 1):
            self._blur(terms, filters, map_bands)
            visit_bands(iteration)
