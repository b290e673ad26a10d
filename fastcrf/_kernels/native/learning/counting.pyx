"""The passes over a corpus's entries that come before training. Threads can share them by runs of tokens."""

from libc.stdint cimport int32_t, int64_t, uint8_t

from ..memory cimport Memory, address, require, writable

import numpy as np


cdef const int64_t *hold_offsets(offsets, int64_t n_entries, Memory memory) except NULL:
    """Hold some tokens' offsets, counted from their first entry."""
    require(len(offsets) > 0 and 0 <= offsets[0] <= offsets[len(offsets) - 1] <= n_entries, "offsets pass the entries")
    return memory.hold_bounds(offsets - offsets[0], offsets[len(offsets) - 1] - offsets[0])


def tally(offsets, ids, column_bounds, columns, int64_t n_columns, counts, seen):
    cdef Memory memory = Memory()
    cdef int64_t n_tokens = len(offsets) - 1
    cdef int64_t n_attributes = len(counts) - 1
    cdef const int64_t *starts = hold_offsets(offsets, len(ids), memory)
    cdef const int32_t *listed = memory.hold_indices(ids[offsets[0] : offsets[n_tokens]], -1, n_attributes)
    cdef int64_t *totals = <int64_t *>writable(counts, np.int64, 1) + 1
    cdef int64_t j, k, t, bit
    with nogil:
        for k in range(starts[n_tokens]):
            totals[listed[k]] += 1
    if seen is None:
        return
    require(len(column_bounds) == n_tokens + 1, "columns for each token")
    cdef const int64_t *bounds = memory.hold_bounds(column_bounds, len(columns))
    cdef const int32_t *shown = memory.hold_indices(columns, 0, n_columns)
    cdef uint8_t *bits = <uint8_t *>writable(seen, np.uint8, ((n_attributes + 1) * n_columns + 7) // 8)
    with nogil:
        for t in range(n_tokens):
            for j in range(bounds[t], bounds[t + 1]):
                for k in range(starts[t], starts[t + 1]):
                    bit = (listed[k] + 1) * n_columns + shown[j]
                    if not bits[bit >> 3] >> (bit & 7) & 1:  # most are set, and a store would stall the next load
                        bits[bit >> 3] |= 1 << (bit & 7)


def list_bits(seen):
    cdef Memory memory = Memory()
    cdef int64_t size = len(seen)
    cdef const uint8_t *bits = <uint8_t *>memory.hold(seen, np.uint8, size)
    cdef uint8_t[256] n_set, lowest
    cdef int64_t k, count = 0
    cdef int byte
    n_set[0] = lowest[0] = 0
    for byte in range(1, 256):
        n_set[byte] = n_set[byte >> 1] + (byte & 1)
        lowest[byte] = 0 if byte & 1 else lowest[byte >> 1] + 1
    for k in range(size):
        count += n_set[bits[k]]
    found = np.empty(count + 1, np.int64)
    cdef int64_t *out = <int64_t *>address(found)
    for k in range(size):
        byte = bits[k]
        out[0] = 8 * k + lowest[byte]  # most bytes have no bit or one, which takes no branch
        out += byte != 0
        byte &= byte - 1
        while byte:
            out[0] = 8 * k + lowest[byte]
            out += 1
            byte &= byte - 1
    return found[:count]


def list_columns(pairs, pair_starts, order, starts, int64_t n_columns):
    cdef Memory memory = Memory()
    cdef int64_t count = len(order)
    require(len(starts) == count + 1, "a start for each attribute")
    cdef const int64_t *listed = <int64_t *>memory.hold(pairs, np.int64, len(pairs))
    cdef const int64_t *firsts = memory.hold_bounds(pair_starts, len(pairs))
    cdef const int32_t *ids = memory.hold_indices(order, 0, len(pair_starts) - 1)
    cdef const int64_t *bounds = memory.hold_bounds(starts, starts[count])
    columns = np.empty(bounds[count], np.int32)
    cdef int32_t *out = <int32_t *>address(columns)
    cdef int64_t j, k, size
    for k in range(count):
        size = bounds[k + 1] - bounds[k]
        if size != n_columns and size != firsts[ids[k] + 1] - firsts[ids[k]]:
            require(False, "an attribute has all columns, or those of its pairs")
        for j in range(size):
            out[bounds[k] + j] = <int32_t>(j if size == n_columns else listed[firsts[ids[k]] + j] - ids[k] * n_columns)
    return columns


def renumber(offsets, ids, values, rank):
    cdef Memory memory = Memory()
    cdef int64_t n_tokens = len(offsets) - 1
    cdef const int64_t *starts = hold_offsets(offsets, len(ids), memory)
    cdef int64_t first = offsets[0]
    memory.hold_indices(ids[first : offsets[n_tokens]], -1, len(rank) - 1)
    cdef int32_t *listed = <int32_t *>writable(ids, np.int32, len(ids)) + first
    cdef float *amounts = NULL if values is None else <float *>writable(values, np.float32, len(ids)) + first
    cdef const int32_t *ranks = <int32_t *>memory.hold(rank, np.int32, len(rank)) + 1
    counts = np.empty(n_tokens, np.int64)
    cdef int64_t *n_kept = <int64_t *>address(counts)
    cdef int64_t k, t, before, size = 0
    cdef int32_t id
    with nogil:
        for t in range(n_tokens):
            before = size
            if amounts == NULL:
                for k in range(starts[t], starts[t + 1]):
                    id = ranks[listed[k]]
                    listed[size] = id
                    size += id >= 0
            else:
                for k in range(starts[t], starts[t + 1]):
                    id = ranks[listed[k]]
                    listed[size] = id
                    amounts[size] = amounts[k]
                    size += (id >= 0) & (amounts[k] != 0)
            n_kept[t] = size - before
    return counts
