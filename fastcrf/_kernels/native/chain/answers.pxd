cimport cython
from libc.stdint cimport int32_t, int64_t

from ..memory cimport Buffer, Memory
from .declarations cimport fcrf_span, fcrf_span_rules


@cython.final
cdef class AnswerBuffer:
    cdef object answer
    cdef Memory memory
    # Each is NULL if the query does not need it.
    cdef int32_t *path
    cdef double *log_z
    cdef void *marginals
    cdef int64_t *span_bounds
    cdef bint must_decode  # or else there is no path, or it was given
    cdef bint only_for_spans  # whether nothing else needs forward-backward
    cdef fcrf_span_rules rules
    cdef Buffer spans

    cdef int hold_rules(self, rules, int64_t n_labels) except -1
    cdef object export(self)

    cdef inline bint has_span(self, int64_t start, int64_t end) noexcept nogil:
        cdef int64_t t
        for t in range(start, end):
            if self.path[t] >= 0 and self.rules.kinds[self.path[t]] >= 0:
                return True
        return False

    cdef inline fcrf_span *span_room(self, int64_t length) except NULL nogil:
        return <fcrf_span *>self.spans.room(length * sizeof(fcrf_span))

    cdef inline void count_spans(self, int64_t sequence, int64_t count) noexcept nogil:
        self.spans.size += count * sizeof(fcrf_span)
        self.span_bounds[sequence + 1] = count


@cython.final
cdef class HeldLattice:
    cdef Memory memory
    cdef const int64_t *bounds
    cdef const void *emissions
    cdef const void *transitions
    cdef int64_t n_sequences, n_tokens, n_labels, longest
    cdef bint varying  # whether each token has transitions of its own
