"""Dual ascent treats alike all attributes that occur about equally often. They share a bucket."""

import numpy as np

from .._core.arrays import Array
from .._kernels.contract.learning import N_BUCKETS

PER_DOUBLING = 4
BUCKET_OF_ONE = 32
COUNTS = np.exp2((np.arange(N_BUCKETS) - BUCKET_OF_ONE) / PER_DOUBLING)  # of an attribute at each bucket


class FrequencyBuckets:
    """Buckets order the weights by falling frequency, so that those of the commonest attributes lead every vector."""

    def __init__(self, group_counts: Array, group_starts: Array) -> None:
        doublings = np.log2(np.clip(group_counts, COUNTS[0], COUNTS[-1]))
        self.of_groups = (np.rint(PER_DOUBLING * doublings) + BUCKET_OF_ONE).astype(np.uint8)
        of_weights = np.repeat(self.of_groups, np.diff(group_starts))
        self.sizes = np.bincount(of_weights, minlength=N_BUCKETS)
        self.order = np.argsort(N_BUCKETS - 1 - of_weights, kind="stable").astype(np.int32)

    def spread(self, by_bucket: Array) -> Array:
        """Turn a number for each bucket into one for each weight."""
        return np.repeat(by_bucket[::-1].astype(np.float32), self.sizes[::-1])

    def times(self, by_bucket: Array, vector: Array) -> Array:
        product = self.spread(by_bucket)
        product *= vector
        return product

    def unsorted(self, vector: Array) -> Array:
        """Put a vector back in the model's order."""
        restored = np.empty_like(vector)
        restored[self.order] = vector
        return restored
