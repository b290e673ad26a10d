cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..memory cimport Buffer, Memory
from .units cimport MOST_SORTS, Units, WordSet


@cython.final
cdef class Joiner:
    cdef uint8_t[4][MOST_SORTS][4] between  # by the neighbour before, the sort, and the neighbour after
    cdef uint8_t[MOST_SORTS] keeps_runs
    cdef bint has_initials, has_acronyms, has_urls
    cdef WordSet known

    cdef void tie(self, Units units, int64_t n_tokens, uint8_t *ties) noexcept nogil


@cython.final
cdef class Parter:
    cdef uint8_t[MOST_SORTS][MOST_SORTS] pairs
    cdef WordSet prefixes, suffixes, name_suffixes, words
    cdef Memory memory
    cdef const int64_t *word_bounds  # where each word's marks begin
    cdef const uint8_t *word_marks  # for each of its units, whether a cut comes before

    cdef void mark(self, Units units, int64_t first, int64_t count, uint8_t *marks) noexcept nogil
