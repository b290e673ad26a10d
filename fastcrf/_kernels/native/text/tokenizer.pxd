cimport cython
from libc.stdint cimport int64_t, uint64_t

from ..memory cimport Buffer
from .refining cimport Joiner, Parter
from .screen cimport Screen
from .units cimport Units
from .utf8 cimport Text


@cython.final
cdef class CuttingSpace:
    cdef Buffer tokens, ties, marks
    cdef Units units


@cython.final
cdef class Cutter:
    cdef const uint64_t *steps
    cdef Joiner joiner  # None if there are no joins
    cdef Parter parter  # None if there are no cuts
    cdef Screen screen  # None if there are neither, or a token may have a control character

    cdef int cut(self, Text text, int64_t at, Buffer places, CuttingSpace space) except -1 nogil
