cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..memory cimport Buffer, Memory
from .declarations cimport fcrf_key
from .reading cimport StringBuffer

cdef enum:
    MAX_IDS = 1_000_000_000
    MAX_CELLS = 16

# Tuples are looked up in two stages, so that their cache misses overlap: PREFETCH for all, and then FIND or INSERT.
cdef enum Stage:
    PREFETCH, FIND, INSERT


cdef int check_count(int64_t count) except -1


@cython.final
cdef class StringIndex:
    cdef StringBuffer stored
    cdef Memory memory  # of the slots
    cdef fcrf_key *slots
    cdef uint64_t capacity
    cdef int64_t count

    cdef int resize(self, uint64_t capacity) except -1 with gil
    cdef int find_spans(
        self, Buffer text, const int64_t *spans, int64_t step, int64_t count, bint learn, int32_t *ids
    ) except -1 nogil

    cdef int32_t find_one(self, const char *data, int64_t length) noexcept nogil

    cdef inline int find_run(
        self, StringBuffer strings, int64_t first, int64_t count, bint learn, int32_t *ids
    ) except -1 nogil:
        return self.find_spans(strings.text, strings.offsets() + first, 1, count, learn, ids)


@cython.final
cdef class TupleTable:
    cdef Memory memory
    cdef int32_t *slots
    cdef uint64_t capacity
    cdef int64_t arity, width, count

    cdef int resize(self, uint64_t capacity) except -1 with gil
    cdef uint32_t prefetch(self, const int32_t *key) noexcept nogil
    cdef int32_t *insert(self, const int32_t *key, uint32_t hash) noexcept nogil
    cdef void look_up(
        self, const int32_t **cells, int64_t step, int64_t count, Stage stage, int32_t *places) noexcept nogil

    cdef inline int reserve(self, int64_t n_more) except -1 nogil:
        # No slot moves while the next `n_more` keys are inserted.
        if 2 * <uint64_t>(self.count + n_more) > self.capacity:
            self.resize(3 * self.count + 2 * n_more)
        return 0

    cdef inline int32_t *ids_at(self, int64_t place) noexcept nogil:
        return self.slots + place * self.width + 1 + self.arity
