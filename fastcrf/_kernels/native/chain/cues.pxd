cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..memory cimport Buffer, Memory
from .declarations cimport fcrf_span_rules


ctypedef struct Passage:  # as a first pass has labelled it. Tokens count from its first
    const int64_t *bounds  # of its sentences, counted from anywhere
    int64_t n_sentences
    const uint64_t *traits
    const int32_t *path
    const float *emissions
    const float *transitions
    int64_t stride


ctypedef struct Cue:
    int64_t token, number


@cython.final
cdef class CueFinder:
    cdef Memory memory
    cdef fcrf_span_rules rules  # without the members
    cdef int64_t n_labels, n_cues
    cdef Buffer cues  # those that `find` has appended
    cdef Buffer slots, words, mentions, initials  # scratch

    cdef float lead_of(self, const Passage *passage, int64_t t, bint is_first) noexcept nogil
    cdef int find(self, const Passage *passage, int64_t first_token) except -1 nogil


cdef int64_t end_of_passage(const int64_t *bounds, int64_t first, int64_t end_of_text) noexcept nogil
