cimport cython
from libc.stdint cimport int64_t, uint8_t

from ..memory cimport Memory
from ..targets cimport fcrf_kernels
from .declarations cimport fcrf_entries, fcrf_rows, fcrf_transitions, fcrf_vectors, fcrf_weights
from .workspace cimport Workspace


cdef void gather_rows(const fcrf_rows *rows, int64_t size, float *vector, bint clear) noexcept nogil
cdef fcrf_rows zero_rows(fcrf_rows rows, int64_t size, Memory memory) except *


ctypedef struct HeldBatch:
    const int64_t *bounds
    int64_t n_sequences, n_tokens
    fcrf_entries states, edges
    fcrf_vectors vectors


@cython.final
cdef class Weights:
    cdef const fcrf_kernels *kernels
    cdef Memory memory
    cdef fcrf_weights c
    cdef const uint8_t *allowed  # L x L, or NULL
    cdef const float *bias  # L
    cdef const fcrf_transitions *factored  # see `with_factors`
    cdef int64_t n_labels, stride, size
    cdef int64_t n_states, n_edges  # weights
    cdef int64_t n_state_attributes, n_edge_attributes

    cdef fcrf_rows place_rows(self, support, columns, int64_t stride, int64_t limit, shared) except *
    cdef const float *padded_row(self, scores) except NULL
    cdef int load(self, vector) except -1
    cdef void load_transitions(self, const float *steps) noexcept nogil
    cdef int store(self, vector) except -1
    cdef const fcrf_transitions *with_factors(self) except NULL
    cdef Workspace workspace(self)
    cdef fcrf_vectors hold_vectors(self, vectors, int64_t n_tokens, Memory memory) except *
    cdef HeldBatch hold_batch(self, batch, int64_t lowest_id, Memory memory) except *


cdef fcrf_entries hold_entries(entries, int64_t n_tokens, int64_t lowest, int64_t limit, Memory memory) except *
