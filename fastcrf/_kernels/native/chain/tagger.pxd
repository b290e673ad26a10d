cimport cython
from libc.stdint cimport int64_t

from ..memory cimport Buffer, Memory
from ..text.reading cimport Reader, SequenceBuffer
from .declarations cimport fcrf_entries, fcrf_pivot, fcrf_transitions
from .lattice cimport Chains
from .weights cimport Weights

cdef enum:
    KEPT_BYTES = 1 << 26  # of a thread's scratch memory: more is freed after use


cdef class Session(Chains):
    cdef Weights weights
    cdef const fcrf_transitions *factored  # NULL until forward-backward needs them
    cdef Memory pivot_memory
    cdef fcrf_pivot *pivot  # or NULL
    cdef tuple labels
    cdef Reader reader
    cdef SequenceBuffer last_read
    cdef SequenceBuffer sequences  # those being scored
    cdef Buffer ids, offsets, path  # scratch

    cdef int accept(self, given) except -1
    cdef int select(self, SequenceBuffer sequences) except -1
    cdef int score_states(self, int64_t first, int64_t last, fcrf_entries *edges) except -1 nogil
    cdef bint release(self) except -1
    cdef bint decode_one(self) except -1 nogil
    cpdef list tag(self, sequence)


@cython.final
cdef class Tagger:
    cdef readonly object session  # makes a new one
    cdef list idle

    cdef Session borrow(self)
    cdef object give_back(self, Session session, result)
