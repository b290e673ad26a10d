cimport cython
from libc.stdint cimport int32_t, int64_t, uintptr_t


cdef extern from *:
    """
    /* Cython releases each temporary this way on every path of errors. A call compiles faster than the inlined form. */
    #undef Py_XDECREF
    #define Py_XDECREF(object) Py_DecRef((PyObject *)(object))
    """


cdef int require(bint condition, str what) except -1
cdef char *address(array) except? NULL
cdef void *writable(array, dtype, int64_t size) except? NULL


cdef inline char *aligned(char *data) noexcept nogil:
    """Find the first cache line that begins at or after `data`."""
    return data + (-<uintptr_t>data & 63)


cdef inline int64_t longest_run(const int64_t *bounds, int64_t count) noexcept nogil:
    cdef int64_t k
    cdef int64_t longest = 0
    for k in range(count):
        longest = max(longest, bounds[k + 1] - bounds[k])
    return longest


@cython.final
cdef class Memory:
    cdef list held

    cdef void *zeros(self, int64_t n_bytes) except NULL
    cdef void *empty(self, int64_t n_bytes) except NULL
    cdef void *table(self, int64_t n_bytes) except NULL
    cdef void *hold(self, array, dtype, int64_t size) except? NULL
    cdef const int64_t *hold_bounds(self, array, int64_t total) except? NULL
    cdef const int32_t *hold_indices(self, array, int64_t lowest, int64_t limit) except? NULL


@cython.final
cdef class IntList:
    cdef Memory memory
    cdef const int32_t *at
    cdef int64_t count


@cython.final
cdef class Buffer:
    cdef object owner  # of the bytes
    cdef char *data
    cdef int64_t size, capacity
    cdef int64_t slack  # bytes that may be read past the capacity

    cdef int grow(self, int64_t needed) except -1 with gil
    cdef void borrow(self, Memory owner, const void *data, int64_t size) noexcept
    cdef int start_table(self, int64_t capacity) except -1
    cdef object export(self, dtype, bint copy)

    cdef inline char *room(self, int64_t n_bytes) except NULL nogil:
        # The place for so many more bytes, which the caller may then count in `size`.
        if self.size + n_bytes > self.capacity:
            self.grow(self.size + n_bytes)
        return self.data + self.size

    cdef inline char *extend(self, int64_t n_bytes) except NULL nogil:
        cdef char *place = self.room(n_bytes)
        self.size += n_bytes
        return place

    cdef inline int push(self, int64_t number) except -1 nogil:
        (<int64_t *>self.extend(8))[0] = number
        return 0
