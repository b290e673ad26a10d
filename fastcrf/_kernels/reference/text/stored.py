"""The passes over a model file's arrays."""

import zlib

import numpy as np

from ...._core.arrays import Array


def crc32(data: bytes | Array, so_far: int) -> int:
    return zlib.crc32(data if isinstance(data, bytes) else data.data, so_far)


def running_sums(counts: Array) -> Array:
    return np.cumsum(counts.astype(np.int64))
