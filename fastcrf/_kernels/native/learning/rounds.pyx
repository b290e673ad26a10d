"""Passes of dual ascent whose threads merge their changes without going back to Python."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..interrupt cimport poll
from ..memory cimport Memory, require, writable
from .barrier cimport Barrier
from .declarations cimport FCRF_ASCEND
from .dual cimport DualAscent

import numpy as np

cdef enum:
    MERGED_AT_ONCE = 1024


@cython.final
cdef class DualRounds:
    cdef Memory memory
    cdef list ascents
    cdef Barrier barrier
    cdef int64_t n_shards, n_rounds, size
    cdef const float *shares
    cdef const int32_t *n_merged
    cdef float damping
    cdef float *merged  # shards x size: each one's own copy of the surplus at the last merge
    cdef float *changes  # 2 x shards x size: since then. Rounds take turns, as the barrier's parities do

    def __init__(self, ascents, shares, n_merged, float damping):
        self.memory = Memory()
        self.ascents = list(ascents)
        self.n_shards = len(ascents)
        self.n_rounds = len(n_merged)
        self.size = len(shares)
        cdef DualAscent ascent
        for ascent in self.ascents:
            require(ascent is not None and ascent.weights.size == self.size, "a share for each weight")
        self.barrier = Barrier(self.n_shards)
        self.shares = <float *>self.memory.hold(shares, np.float32, self.size)
        self.n_merged = self.memory.hold_indices(np.asarray(n_merged), 0, self.size + 1)
        self.damping = damping
        self.merged = <float *>self.memory.empty(4 * self.n_shards * self.size)
        self.changes = <float *>self.memory.empty(8 * self.n_shards * self.size)

    def abort(self):
        self.barrier.abort()

    cdef void merge(self, const float *changes, int64_t count, float *merged, float *surplus) noexcept nogil:
        cdef float totals[MERGED_AT_ONCE]
        cdef const float *shares = self.shares
        cdef int64_t first = 0, n, m, shard
        while first < count:
            n = min(count - first, MERGED_AT_ONCE)
            for m in range(n):
                totals[m] = changes[first + m]
            for shard in range(1, self.n_shards):
                for m in range(n):
                    totals[m] += changes[shard * self.size + first + m]
            for m in range(n):
                merged[first + m] += totals[m] * shares[first + m]
            for m in range(n if surplus else 0):
                surplus[first + m] += totals[m]
            first += n

    def run(self, int64_t number, blocks, bounds, start, surplus):
        require(0 <= number < self.n_shards and len(bounds) == self.n_rounds + 1, "a shard, and its rounds")
        cdef DualAscent ascent = self.ascents[number]
        cdef Memory memory = Memory()
        cdef const int64_t *listed = ascent.checked_blocks(blocks, memory)
        cdef const int64_t *firsts = memory.hold_bounds(bounds, len(blocks))
        cdef const float *given = <float *>memory.hold(start, np.float32, self.size)
        cdef float *total = <float *>writable(surplus, np.float32, self.size) if number == 0 else NULL
        cdef const uint32_t *places = ascent.places
        cdef float *table = ascent.table
        cdef float *merged = self.merged + number * self.size
        cdef float *changes
        cdef int64_t turn, m, n_loaded = self.size
        ascent.c.damping = self.damping
        with nogil:
            for m in range(self.size):
                merged[m] = given[m] * self.shares[m]
            for turn in range(self.n_rounds):
                for m in range(n_loaded):
                    table[places[m]] = merged[m]
                ascent.visit_listed(listed + firsts[turn], firsts[turn + 1] - firsts[turn], FCRF_ASCEND)
                poll()
                n_loaded = self.n_merged[turn]
                changes = self.changes + turn % 2 * self.n_shards * self.size
                for m in range(n_loaded):
                    changes[number * self.size + m] = table[places[m]] - merged[m]
                self.barrier.wait(number, turn % 2)
                self.merge(changes, n_loaded, merged, total)
            for m in range(n_loaded):
                table[places[m]] = merged[m]
