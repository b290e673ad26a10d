"""The passes over a model file's arrays."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from ..memory cimport Memory, address

import zlib

import numpy as np

from fastcrf._core.arrays import fresh_array


cdef extern from "text/checksum.h" nogil:
    enum: FCRF_CRC_BLOCK
    bint fcrf_can_fold_crc()
    void fcrf_fold_crc(const char *, int64_t, uint32_t, char *)


cdef bint CAN_FOLD = fcrf_can_fold_crc()


def crc32(data, uint32_t so_far):
    view = memoryview(data).cast("B")
    cdef int64_t n_blocks = len(view) // FCRF_CRC_BLOCK
    if not CAN_FOLD or n_blocks < 2:
        return zlib.crc32(view, so_far)
    cdef const char *blocks = address(view)
    cdef char[FCRF_CRC_BLOCK] folded
    with nogil:
        fcrf_fold_crc(blocks, n_blocks, so_far, folded)
    return zlib.crc32(view[n_blocks * FCRF_CRC_BLOCK :], zlib.crc32(folded[:FCRF_CRC_BLOCK], 0xFFFFFFFF))


def running_sums(counts):
    cdef Memory memory = Memory()
    cdef int64_t size = len(counts)
    cdef bint are_bytes = counts.dtype == np.uint8  # as nearly all are, so no other width has its own loop
    cdef const void *given = memory.hold(counts, np.uint8 if are_bytes else np.uint64, size)
    sums = fresh_array(size, np.int64)
    cdef uint64_t *out = <uint64_t *>address(sums)
    cdef uint64_t total = 0
    cdef int64_t k
    with nogil:
        for k in range(size):
            total += (<const uint8_t *>given)[k] if are_bytes else (<const uint64_t *>given)[k]
            out[k] = total
    return sums
