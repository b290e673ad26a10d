"""Dual ascent treats alike all attributes that occur about equally often. They share a bucket."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .._core.arrays import Array, bounds_of
from .._core.threads import ThreadTeam
from .._kernels.contract.learning import N_BUCKETS

PER_DOUBLING = 4
BUCKET_OF_ONE = 32
COUNTS = np.exp2((np.arange(N_BUCKETS) - BUCKET_OF_ONE) / PER_DOUBLING)  # of an attribute at each bucket
RUN = 1 << 16  # weights that are worked on while they stay in the cache

Result = TypeVar("Result")


def buckets_of(counts: Array) -> Array:
    doublings = np.log2(np.clip(counts, COUNTS[0], COUNTS[-1], dtype=np.float32))
    return (np.rint(PER_DOUBLING * doublings) + BUCKET_OF_ONE).astype(np.uint8)


class FrequencyBuckets:
    """Buckets order the weights by falling frequency, so that those of the commonest attributes lead every vector."""

    def __init__(self, of_groups: Array, group_starts: Array) -> None:
        self.of_groups = of_groups
        self.of_weights = np.repeat(of_groups, np.diff(group_starts))
        self.sizes = np.sum([np.bincount(self.of_weights[run], minlength=N_BUCKETS) for run in self._slices()], axis=0)

    def _slices(self) -> list[slice]:
        return [slice(first, first + RUN) for first in range(0, len(self.of_weights), RUN)]

    def _places(self) -> Iterator[tuple[Array, Array]]:
        """Yield some weights at a time, and their places in the buckets' order. A table of all would be large."""
        next_places = bounds_of(self.sizes[::-1])[-2::-1]
        for run in self._slices():
            own = self.of_weights[run]
            counts = np.bincount(own, minlength=N_BUCKETS)
            places = np.repeat(next_places - bounds_of(counts)[:-1], counts) + np.arange(len(own))
            yield run.start + np.argsort(own, kind="stable"), places
            next_places = next_places + counts

    @cached_property
    def _runs(self) -> list[tuple[slice, Any]]:
        """Cut a vector into runs, each with its weights' buckets, or with their one bucket."""
        falling = np.repeat(np.arange(N_BUCKETS, dtype=np.uint8)[::-1], self.sizes[::-1])
        parts = ((run, falling[run]) for run in self._slices())
        return [(run, int(own[0]) if own[0] == own[-1] else own.astype(np.intp)) for run, own in parts]

    def map(self, work: Callable[[slice, Any], Result], team: ThreadTeam) -> list[Result]:
        """Work on each run of the vectors. It comes with the index of its numbers in an array by bucket."""
        return team.map(lambda run: work(*run), self._runs)

    def spread(self, by_bucket: Array) -> Array:
        """Turn a number for each bucket into one for each weight."""
        return np.repeat(by_bucket[::-1].astype(np.float32), self.sizes[::-1])

    def sorted(self, vector: Array) -> Array:
        """Put a vector in the buckets' order."""
        result = np.empty_like(vector)
        for weights, places in self._places():
            result[places] = vector[weights]
        return result

    def unsorted(self, vector: Array) -> Array:
        """Put a vector back in the model's order."""
        result = np.empty_like(vector)
        for weights, places in self._places():
            result[weights] = vector[places]
        return result
