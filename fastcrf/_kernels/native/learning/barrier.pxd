from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t


cdef class Barrier:
    cdef int64_t size
    cdef PyThread_type_lock *signals
    cdef bint is_broken

    cdef int wait(self, int64_t number, int parity) except -1 nogil
    cdef int await_signal(self, PyThread_type_lock signal) except -1 nogil
