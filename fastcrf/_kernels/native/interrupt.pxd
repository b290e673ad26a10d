# The Python side of csrc/interrupt.h.

from libc.stdint cimport int64_t


cdef extern from "interrupt.h" nogil:
    ctypedef struct fcrf_watch:
        int (*poll)() except -1
        int64_t work
        bint has_stopped
    bint fcrf_must_stop(fcrf_watch *, int64_t)


cdef fcrf_watch new_watch() noexcept


cdef inline int raise_if_stopped(fcrf_watch *watch) except -1 nogil:
    # Follows each kernel that has the watch. The poll has already set the exception.
    if watch.has_stopped:
        watch.has_stopped = False
        return -1
    return 0
cdef int poll() except -1 with gil
