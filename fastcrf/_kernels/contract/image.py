"""Gaussian filters over N pixels, and mean field with L labels. csrc/image/image.h explains the method.

The pixels come in bands, which threads share out. Results depend on the bands, and not on the threads.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from ..._core.arrays import Array

MAX_FEATURE = 1e5  # in widths of the filter. float32 then places a pixel within a hundredth of one

MapBands = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]  # as `map`, perhaps on threads


class Pairwise(NamedTuple):
    """A pairwise term adds after * K(before * Q) @ gains to the scores.

    K is the lattice's filter, and Q the marginals.
    """

    lattice: Any
    gains: Array  # one number, or L x L
    before: list[Array] | None  # for each band, a number for each pixel. None is 1
    after: list[Array] | None


class ImageKernels(Protocol):
    """The image kernels filter pixels and run mean field. A list of arrays has one for each band, in float32."""

    def lattices(self, features: list[Callable[[int], Array]], n_bands: int, map_bands: MapBands) -> list[Any]:
        """Build a lattice for each function, which gives a band's D x N features, in widths of the filter."""

    def messages(self, terms: list[Pairwise], marginals: list[Array], map_bands: MapBands) -> list[list[Array]]:
        """Compute what each term adds to the scores."""

    def mean_field(
        self,
        terms: list[Pairwise],
        scores: list[Array],
        start: list[Array] | None,
        n_iter: int,
        out: list[Array],
        map_bands: MapBands,
    ) -> None:
        """Iterate from the marginals `start`, or the softmax of the scores. No pixel's scores are all -inf.

        It writes the marginals to `out`, or the best labels if that holds int32.
        """
