"""A field of pixels in bands, with Gaussian filters over them. `DenseCRF` and pydensecrf's stand-in both run on it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import Array
from .._core.threads import ThreadTeam, check_jobs, count_threads
from .._kernels.contract.image import MAX_FEATURE, MapBands, Pairwise

FEWEST_BAND_PIXELS = 24_000  # each band repeats some vertices, so smaller ones cost more than they gain
USUAL_BANDS = 64
MOST_BAND_SCORES = 1 << 23  # so that Ctrl-C is prompt
MAX_LINKS = 1 << 33  # pixels x corners squared, which bounds a lattice's memory
MAX_WEIGHT = 1e6


class Filter(NamedTuple):
    lattice: Any
    totals: list[Array]  # what it makes of all ones

    def term(self, gains: Any, power_before: float = 0.5, power_after: float = 0.5) -> Pairwise:
        """Make this filter's pairwise term.

        A pixel's values are divided by a power of its total before the filter, and by another after.
        """
        factors = {power: [1 / band**power for band in self.totals] for power in {power_before, power_after} - {0}}
        return Pairwise(
            self.lattice, np.asarray(gains, np.float32), factors.get(power_before), factors.get(power_after)
        )


class PixelField:
    """A field cuts the pixels into bands, which are whole rows of `row_size` pixels."""

    def __init__(self, n_rows: int, row_size: int, n_labels: int) -> None:
        self.kernels = _kernels.current().image
        self.n_pixels = n_rows * row_size
        band_pixels = min(max(FEWEST_BAND_PIXELS, self.n_pixels // USUAL_BANDS), MOST_BAND_SCORES // max(n_labels, 16))
        n_bands = min(max(-(-self.n_pixels // band_pixels), 1), max(n_rows, 1))
        self.rows = [slice(*ends) for ends in pairwise(n_rows * number // n_bands for number in range(n_bands + 1))]
        self.pixels = [slice(rows.start * row_size, rows.stop * row_size) for rows in self.rows]

    def split(self, values: Array) -> list[Array]:
        return [values[pixels] for pixels in self.pixels]

    @contextmanager
    def threads(self, n_jobs: int | None) -> Iterator[MapBands]:
        check_jobs(n_jobs)
        with ThreadTeam(1 if len(self.rows) == 1 else count_threads(n_jobs)) as team:
            yield team.map

    def check_features(self, n_features: int, largest: float) -> None:
        if self.n_pixels * (n_features + 1) ** 2 > MAX_LINKS:
            limit = f"pixels x (features + 1) ** 2 may be at most {MAX_LINKS:,}"
            raise ValueError(f"{self.n_pixels:,} pixels with {n_features} features are too many: {limit}")
        if not largest <= MAX_FEATURE:
            raise ValueError(
                f"a position or colour is {largest:g} times its width, but the limit is {MAX_FEATURE:g}. "
                "Scale the image down, or widen the kernel"
            )

    def filters(self, features: list[Callable[[int], Array]], map_bands: MapBands) -> list[Filter]:
        lattices = self.kernels.lattices(features, len(self.rows), map_bands)
        ones = self.split(np.broadcast_to(np.float32(1), (self.n_pixels, 1)))
        terms = [Pairwise(lattice, np.ones((), np.float32), None, None) for lattice in lattices]
        totals = self.kernels.messages(terms, ones, map_bands)
        return [Filter(lattice, [band.ravel() for band in own]) for lattice, own in zip(lattices, totals, strict=True)]
