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


cdef fcrf_plan make_plan(PlannedFactor factor, const int64_t *token_runs, int64_t n_blocks, Memory memory) except *
cdef int list_entries(const fcrf_plan *plan, const fcrf_rows *rows, int64_t n_attributes, int64_t block,
                      const int64_t *offsets, int64_t length, int64_t *ends, int32_t *ids, float *values) except -1
