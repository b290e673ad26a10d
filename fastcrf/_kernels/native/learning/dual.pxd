from libc.stdint cimport int64_t, uint8_t, uint32_t

from ..chain.declarations cimport fcrf_rows
from ..chain.workspace cimport Workspace
from ..memory cimport Memory
from .declarations cimport fcrf_dual, fcrf_dual_action
from .losses cimport CorpusPass
from .plan cimport Planner


cdef class DualAscent(CorpusPass):
    cdef fcrf_dual c
    cdef Workspace workspace
    cdef float *table  # of the surplus: the rows and lists of both factors, and the pairs
    cdef uint32_t *places  # of each weight in that
    cdef bint has_parts
    cdef Planner planner  # of the states, until all blocks are planned
    cdef readonly object gaps, entropies, held

    cdef int make_table(self) except -1
    cdef int start_plans(self, states, token_runs) except -1
    cpdef plan(self, int64_t count)
    cdef const int64_t *checked_blocks(self, blocks, Memory memory) except? NULL
    cdef void visit_listed(self, const int64_t *blocks, int64_t count, fcrf_dual_action action) noexcept nogil
    cdef visit(self, blocks, fcrf_dual_action action)
    cdef void locate_rows(self, const fcrf_rows *rows, int64_t n_attributes, const uint8_t *buckets,
                          int64_t *next_place) noexcept nogil
    cdef int locate(self) except -1
