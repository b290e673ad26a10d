from libc.stdint cimport int32_t, int64_t, uint8_t

from ..chain.declarations cimport fcrf_entries, fcrf_rows
from ..memory cimport Memory
from .declarations cimport fcrf_plan


ctypedef struct PlannedFactor:
    fcrf_rows rows
    fcrf_entries entries
    const uint8_t *buckets
    int64_t n_attributes
    int64_t n_skipped  # tokens at the start of each block
    int64_t n_elements  # of the vectors


ctypedef struct Uses:  # of one attribute in one block
    int32_t count
    bint is_listed  # whether a use of it is
    int32_t next  # its next position, or for a sparse one its next cell, from the block's first


cdef class Planner:
    cdef Memory scratch, memory
    cdef PlannedFactor factor
    cdef fcrf_plan *plan
    cdef const int64_t *token_runs
    cdef int64_t n_blocks, n_planned
    cdef Uses *uses
    cdef int32_t *distinct

    cdef int start(self, PlannedFactor factor, token_runs, fcrf_plan *plan, Memory memory) except -1
    cdef bint plan_blocks(self, int64_t count) except -1


cdef int list_entries(const fcrf_plan *plan, const fcrf_rows *rows, int64_t n_attributes, int64_t block,
                      const int64_t *offsets, int64_t length, int64_t *ends, int32_t *ids, float *values) except -1
