from libc.stdint cimport int64_t, uint8_t

from ..chain.declarations cimport fcrf_rows
from ..chain.workspace cimport Workspace
from ..memory cimport Memory
from .declarations cimport fcrf_dual, fcrf_dual_action
from .losses cimport CorpusPass


cdef class DualAscent(CorpusPass):
    cdef fcrf_dual c
    cdef Workspace workspace
    cdef float **places  # of each weight's surplus
    cdef readonly object gaps, entropies

    cdef int plan(self, token_runs) except -1
    cdef const int64_t *checked_blocks(self, blocks, Memory memory) except? NULL
    cdef void visit_listed(self, const int64_t *blocks, int64_t count, fcrf_dual_action action) noexcept nogil
    cdef visit(self, blocks, fcrf_dual_action action)
    cdef void locate_rows(self, const fcrf_rows *rows, int64_t n_attributes, const uint8_t *buckets,
                          int64_t *next_place) noexcept nogil
    cdef int locate(self, group_sizes, buckets) except -1
