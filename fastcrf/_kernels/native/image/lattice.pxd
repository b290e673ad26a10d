cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from ..memory cimport Memory


@cython.final
cdef class Band:
    cdef Memory memory
    cdef int64_t n_pixels, n_corners, n_vertices
    cdef int32_t *vertices
    cdef float *weights
    cdef object keys  # of its vertices, until a lattice takes them
    cdef int32_t *places  # from then on, each one's row in that lattice


@cython.final
cdef class Lattice:
    cdef Memory memory
    cdef tuple bands
    cdef int64_t n_corners, n_vertices
    cdef int32_t *neighbours  # axes x rows x 2
