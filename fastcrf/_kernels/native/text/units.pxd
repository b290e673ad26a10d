cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from ..memory cimport Buffer
from .tables cimport StringIndex

cdef enum:
    MOST_SORTS = 64
    SIEVE_BITS = 14


cdef uint64_t signature_of(str character) except? 0


@cython.final
cdef class Units:
    cdef Buffer place_buffer, signature_buffer, sort_buffer, first_buffer
    cdef int64_t count
    cdef const int64_t *places  # count x 2
    cdef uint64_t *signatures
    cdef uint8_t *sorts  # as positions in SORTS
    cdef int64_t *firsts  # tokens + 1: where each token's units begin

    cdef int read(self, const char *data, const int64_t *tokens, int64_t n_tokens) except -1 nogil
    cdef bytes key_of(self, str word)


cdef inline uint64_t sieve_place(const uint64_t *signatures, int64_t count) noexcept nogil:
    return (signatures[0] + 3 * signatures[count - 1] + count) * 0x9e3779b97f4a7c15ULL >> 64 - SIEVE_BITS


@cython.final
cdef class WordSet:
    cdef StringIndex index
    cdef int64_t longest  # in units
    cdef uint8_t[1 << SIEVE_BITS] sieve

    cdef inline int64_t find(self, const uint64_t *signatures, int64_t count) noexcept nogil:
        # The number of the word that one or more of a `Units`' signatures spell, or -1.
        if count > self.longest or not self.sieve[sieve_place(signatures, count)]:
            return -1
        return self.index.find_one(<const char *>signatures, 8 * count)
