"""The passes over a model file's arrays."""

import zlib

import numpy as np
import pytest

from fastcrf import _kernels

pytestmark = pytest.mark.both_sides


def test_the_checksum_is_that_of_zlib():
    random = np.random.default_rng(0)
    data = random.integers(256, size=70_000, dtype=np.uint8)
    for size in [*range(400), 65_536, 69_001]:
        part, so_far = data[size % 17 :][:size], int(random.integers(1 << 32))
        assert _kernels.current().text.crc32(part, so_far) == zlib.crc32(part.tobytes(), so_far)
        assert _kernels.current().text.crc32(part.tobytes(), 0) == zlib.crc32(part.tobytes())


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.uint32, np.uint64])
@pytest.mark.parametrize("size", [0, 1, 1000])
def test_running_sums(dtype, size):
    counts = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=size, dtype=dtype)
    sums = _kernels.current().text.running_sums(counts)
    assert sums.dtype == np.int64 and sums.tolist() == np.cumsum(counts.astype(np.int64)).tolist()
