"""Where threads wait for each other without the GIL.

A thread that sleeps takes about as long to wake as it would have waited, so each spins for a while first."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from cpython.pythread cimport (
    NOWAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)

from ..interrupt cimport poll

from concurrent.futures import CancelledError


cdef extern from "pythread.h":
    int PyThread_acquire_lock_timed(PyThread_type_lock, long long microseconds, int is_interruptible) nogil


cdef extern from *:
    """
    #ifdef _WIN32
    __declspec(dllimport) int __stdcall SwitchToThread(void);
    #define sched_yield SwitchToThread
    #else
    #include <sched.h>
    #endif
    """
    int sched_yield() nogil


cdef enum:
    SPINS = 2000  # about a millisecond
    NAP_MICROSECONDS = 50000


@cython.final
cdef class Barrier:
    """A barrier lets threads wait for one another.

    A signal is a lock that its sender releases. There is one for each parity, receiver and sender.
    """

    def __cinit__(self, int64_t size):
        self.signals = <PyThread_type_lock *>PyMem_Calloc(2 * size * size, sizeof(PyThread_type_lock))
        if not self.signals:
            raise MemoryError
        self.size = size
        for k in range(2 * size * size):
            self.signals[k] = PyThread_allocate_lock()
            if not self.signals[k]:
                raise MemoryError
            PyThread_acquire_lock(self.signals[k], NOWAIT_LOCK)

    def __dealloc__(self):
        cdef int64_t k
        for k in range(2 * self.size * self.size):
            if self.signals[k]:
                PyThread_free_lock(self.signals[k])
        PyMem_Free(self.signals)

    def abort(self):
        """Give CancelledError to those who wait, now or later."""
        self.is_broken = True

    cdef int wait(self, int64_t number, int parity) except -1 nogil:
        """Wait for the other threads.

        The parity alternates, because one thread may reach the next wait before another has left this one.
        """
        cdef PyThread_type_lock *signals = self.signals + parity * self.size * self.size
        cdef int64_t other
        for other in range(self.size):
            PyThread_release_lock(signals[other * self.size + number])
        for other in range(self.size):
            self.await_signal(signals[number * self.size + other])
        return 0

    cdef int await_signal(self, PyThread_type_lock signal) except -1 nogil:
        cdef int spin
        for spin in range(SPINS):
            if PyThread_acquire_lock(signal, NOWAIT_LOCK):
                return 0
            sched_yield()  # the thread that is awaited may need this core
        while not PyThread_acquire_lock_timed(signal, NAP_MICROSECONDS, False):
            with gil:
                poll()
                if self.is_broken:
                    raise CancelledError
        return 0
