from libc.stdint cimport int32_t, int64_t

from ..targets cimport fcrf_kernels
from .answers cimport AnswerBuffer
from .declarations cimport fcrf_transitions
from .workspace cimport Workspace


cdef class Chains:
    cdef const fcrf_kernels *kernels
    cdef Workspace workspace
    cdef const int64_t *bounds
    cdef int64_t n_sequences, n_labels, stride

    cdef int64_t gap  # what each sequence adds to a block, in tokens

    cdef const fcrf_transitions *score(self, int64_t first, int64_t last, int forms) except NULL nogil
    cdef int64_t end_of_block(self, int64_t first) noexcept nogil
    cdef bint decode(self, const fcrf_transitions *transitions, int64_t first, int64_t last,
                     int32_t *path) except -1 nogil
    cdef int answer_sequence(self, int64_t s, const fcrf_transitions *transitions, AnswerBuffer out) except -1 nogil
    cdef int answer_block(self, int64_t first, int64_t last, AnswerBuffer out, const float *log_mask) except -1 nogil
    cdef int answer_blocks(self, AnswerBuffer out, const float *log_mask) except -1 nogil
    cdef object answer_all(self, query, const float *log_mask)
