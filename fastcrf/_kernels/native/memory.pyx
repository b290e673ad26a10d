"""Memory that NumPy owns and C points into."""

cimport cython
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcpy, memset

from .text.declarations cimport FCRF_SLACK

import numpy as np

cdef enum:
    HUGE_PAGE = 1 << 21
    BRIEF = 1 << 18  # indices that take less time to check than handing the GIL over and getting it back


cdef bint any_outside(const int32_t *indices, int64_t count, int64_t lowest, int64_t limit) noexcept nogil:
    """Tell whether an index is not from `lowest` up to `limit`. It works in 32 bits, so SSE2 can do the loop."""
    cdef int32_t least = <int32_t>lowest
    cdef int32_t most = <int32_t>min(limit - 1, 0x7fffffff)
    cdef int32_t outside = 0
    cdef int64_t k
    for k in range(count):
        outside |= (indices[k] < least) | (indices[k] > most)
    return outside


cdef int require(bint condition, str what) except -1:
    if not condition:
        raise ValueError(f"malformed arrays: {what}")
    return 0


cdef char *address(array) except? NULL:
    """Find where a contiguous array's data begins.

    Readers call this while they hold borrowed references. So it makes no object that could start the garbage
    collector, and with it the user's finalisers."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef char *data = <char *>view.buf
    PyBuffer_Release(&view)
    return data


cdef void *writable(array, dtype, int64_t size) except? NULL:
    """Point at the caller's own array, for results. It must have at least `size` elements."""
    require(array.dtype == dtype and array.size >= size and array.flags.behaved, "an array for results")
    return address(array)


@cython.final
cdef class Memory:
    """It keeps arrays alive for as long as their pointers are in use."""

    def __cinit__(self):
        self.held = []

    cdef void *zeros(self, int64_t n_bytes) except NULL:
        array = np.zeros(n_bytes + 128, np.uint8)
        self.held.append(array)
        return aligned(address(array))

    cdef void *empty(self, int64_t n_bytes) except NULL:
        array = np.empty(n_bytes + 128, np.uint8)
        self.held.append(array)
        return aligned(address(array))

    cdef void *table(self, int64_t n_bytes) except NULL:
        """Give zeros that will all be written. Many get whole huge pages, whose faults cost far less for each byte.

        On Linux, NumPy asks for those for an array of two or more.
        """
        if n_bytes < HUGE_PAGE // 4:
            return self.zeros(n_bytes)
        cdef char *data = <char *>self.empty((n_bytes + 64 + 2 * HUGE_PAGE - 1) // HUGE_PAGE * HUGE_PAGE)
        return memset(data + (-<uintptr_t>data & (HUGE_PAGE - 1)), 0, n_bytes)

    cdef void *hold(self, array, dtype, int64_t size) except? NULL:
        """Hold the array itself where it is contiguous and of this type, and otherwise a copy."""
        array = np.ascontiguousarray(array, dtype)
        require(array.size == size, "wrong size")
        if not array.flags.aligned:
            array = array.copy()
        self.held.append(array)
        return address(array)

    cdef const int64_t *hold_bounds(self, array, int64_t total) except? NULL:
        """Hold offsets that rise from 0 to `total`."""
        cdef int64_t count = len(array)
        cdef const int64_t *bounds = <int64_t *>self.hold(array, np.int64, count)
        require(count > 0 and bounds[0] == 0 and bounds[count - 1] == total, "offsets do not cover the data")
        # The sign bit is set where an offset is negative or falls. Without a comparison, SSE2 can do this loop.
        cdef uint64_t signs = 0
        cdef int64_t k
        for k in range(1, count):
            signs |= <uint64_t>bounds[k] | (<uint64_t>bounds[k] - <uint64_t>bounds[k - 1])
        require(signs >> 63 == 0, "offsets fall")
        return bounds

    cdef const int32_t *hold_indices(self, array, int64_t lowest, int64_t limit) except? NULL:
        cdef int64_t count = array.size
        cdef const int32_t *indices = <int32_t *>self.hold(array, np.int32, count)
        cdef bint outside
        if count > BRIEF:
            with nogil:
                outside = any_outside(indices, count, lowest, limit)
        else:
            outside = any_outside(indices, count, lowest, limit)
        require(not outside, "an index is out of range")
        return indices


@cython.final
cdef class IntList:
    """It holds some numbers, readable without the GIL."""

    def __init__(self, numbers):
        self.memory = Memory()
        self.count = len(numbers)
        self.at = <int32_t *>self.memory.hold(numbers, np.int32, self.count)


@cython.final
cdef class Buffer:
    """A buffer has bytes that grow, aligned to a cache line."""

    def __cinit__(self):
        self.capacity = -1

    cdef int grow(self, int64_t needed) except -1 with gil:
        cdef int64_t capacity = max(needed, 2 * self.capacity, 1024)
        array = np.empty(capacity + 64 + FCRF_SLACK, np.uint8)
        cdef char *data = aligned(address(array))
        if self.size:
            memcpy(data, self.data, self.size)
        self.owner = array
        self.data = data
        self.capacity = capacity
        self.slack = FCRF_SLACK
        return 0

    cdef void borrow(self, Memory owner, const void *data, int64_t size) noexcept:
        """Read another's bytes in place. Any write would first move them."""
        self.owner = owner
        self.data = <char *>data
        self.size = size
        self.capacity = -1
        self.slack = 0

    cdef int start_table(self, int64_t capacity) except -1:
        """Begin afresh, with room for so many bytes that will mostly be written. See `Memory.table`."""
        cdef Memory memory = Memory()
        self.borrow(memory, memory.table(capacity + FCRF_SLACK), 0)
        self.capacity = capacity
        self.slack = FCRF_SLACK
        return 0

    cdef object export(self, dtype, bint copy):
        """Give the bytes as an array. Unless it is a copy, the buffer must not be written again."""
        if copy or self.capacity < 0:
            array = np.empty(self.size, np.uint8)
            if self.size:
                memcpy(address(array), self.data, self.size)
            return array.view(dtype)
        cdef int64_t start = self.data - address(self.owner)
        return self.owner[start : start + self.size].view(dtype)
