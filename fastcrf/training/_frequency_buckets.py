"""Dual ascent treats alike all attributes that occur about equally often. Each such class is a level."""

import numpy as np

from .._core.arrays import Array
from .._kernels.contract.learning import N_LEVELS

PER_DOUBLING = 4
LEVEL_OF_ONE = 32
COUNTS = np.exp2((np.arange(N_LEVELS) - LEVEL_OF_ONE) / PER_DOUBLING)  # of an attribute at each level


class Levels:
    """Orders the weights by falling level, so that those of the most frequent attributes lead every vector."""

    def __init__(self, group_counts: Array, group_starts: Array) -> None:
        doublings = np.log2(np.clip(group_counts, COUNTS[0], COUNTS[-1]))
        self.of_groups = (np.rint(PER_DOUBLING * doublings) + LEVEL_OF_ONE).astype(np.uint8)
        of_weights = np.repeat(self.of_groups, np.diff(group_starts))
        self.sizes = np.bincount(of_weights, minlength=N_LEVELS)
        self.order = np.argsort(N_LEVELS - 1 - of_weights, kind="stable").astype(np.int32)

    def spread(self, by_level: Array) -> Array:
        """From a number for each level to one for each weight."""
        return np.repeat(by_level[::-1].astype(np.float32), self.sizes[::-1])

    def times(self, by_level: Array, vector: Array) -> Array:
        product = self.spread(by_level)
        product *= vector
        return product

    def unsorted(self, vector: Array) -> Array:
        """Back in the model's order."""
        restored = np.empty_like(vector)
        restored[self.order] = vector
        return restored
