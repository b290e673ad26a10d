cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint8_t

from ..memory cimport Buffer, Memory
from .declarations cimport *
from .utf8 cimport put_character


cdef enum:
    SHORT = 24  # a str of ASCII that is shorter than this is copied with no branch on its length


# Writes many short strings to a StringBuffer. As a local variable it stays in registers, where the buffer's own fields
# would be read again after every byte that is written.
ctypedef struct Pen:
    char *text
    int64_t size
    int64_t *ends


cdef inline bint is_short(PyObject *given) noexcept:
    return PyUnicode_CheckExact(given) and PyUnicode_IS_COMPACT_ASCII(given) and PyUnicode_GET_LENGTH(given) < SHORT


cdef inline void write_short(Pen *pen, PyObject *string) noexcept:
    cdef Py_ssize_t length = PyUnicode_GET_LENGTH(string)
    fcrf_copy_aligned(pen.text + pen.size, <char *>(<PyASCIIObject *>string + 1), length)
    pen.size += length


cdef inline bint is_short_latin(PyObject *given) noexcept:
    """Tell whether this is a str of one byte a character, whose UTF-8 is short in any case."""
    if not PyUnicode_CheckExact(given) or not PyUnicode_IS_COMPACT(given):
        return False
    return PyUnicode_KIND(given) == 1 and 2 * PyUnicode_GET_LENGTH(given) <= SHORT


cdef inline void write_latin(Pen *pen, PyObject *string) noexcept:
    cdef const uint8_t *codes = <uint8_t *>PyUnicode_DATA(string)
    cdef Py_ssize_t k
    for k in range(PyUnicode_GET_LENGTH(string)):
        pen.size += put_character(pen.text + pen.size, codes[k])


cdef inline void end_string(Pen *pen) noexcept:
    pen.ends[0] = pen.size
    pen.ends += 1


@cython.final
cdef class StringBuffer:
    cdef Buffer text
    cdef Buffer ends  # strings + 1

    cdef int clear(self) except -1
    cdef int expect(self, int64_t n_strings) except -1
    cdef int borrow(self, strings, Memory memory) except -1
    cdef object export(self, bint copy)
    cdef int append_wide(self, PyObject *string) except -1

    cdef inline int append(self, PyObject *string) except -1:
        # Adds a str to the string that is being written.
        if not PyUnicode_IS_COMPACT_ASCII(string):
            return self.append_wide(string)
        cdef Py_ssize_t length = PyUnicode_GET_LENGTH(string)
        fcrf_copy_aligned(self.text.extend(length), <char *>PyUnicode_DATA(string), length)
        return 0

    cdef inline Pen take_pen(self, int64_t n_strings, int64_t n_bytes) except *:
        # With room for so much. Nothing else may write until it is put back.
        self.text.room(n_bytes)
        return Pen(self.text.data, self.text.size, <int64_t *>self.ends.room(8 * n_strings))

    cdef inline void put_back(self, Pen pen) noexcept:
        self.text.size = pen.size
        self.ends.size = <char *>pen.ends - self.ends.data

    cdef inline int close(self) except -1 nogil:
        # Ends that string.
        return self.ends.push(self.text.size)

    cdef inline const int64_t *offsets(self) noexcept nogil:
        return <int64_t *>self.ends.data

    cdef inline int64_t count(self) noexcept nogil:
        return self.ends.size // 8 - 1


cdef class SequenceBuffer:
    cdef Buffer bounds
    cdef int64_t n_sequences, n_tokens
    cdef int64_t number, position  # the sequence and token being read, for errors

    cdef int clear(self) except -1
    cdef int borrow_bounds(self, bounds, int64_t n_tokens, Memory memory) except -1
    cdef object export(self, bint copy)
    cdef int64_t n_bytes(self) noexcept


cdef class Reader:
    cdef SequenceBuffer new_buffer(self, int64_t n_tokens)
    cdef int add_tokens(self, SequenceBuffer buffer, tokens) except -1
    cdef int add_sequence(self, SequenceBuffer buffer, sequence) except -1


# Most of the time to read a corpus is spent waiting for its objects. A prefetch is harmless at any address.

cdef inline void prefetch_items(PyObject *container) noexcept:
    cdef Py_ssize_t k
    if (PyList_CheckExact(container) and not FREE_THREADED) or PyTuple_CheckExact(container):
        for k in range(PySequence_Fast_GET_SIZE(container)):
            fcrf_prefetch(PySequence_Fast_ITEMS(container)[k])
            fcrf_prefetch(<char *>PySequence_Fast_ITEMS(container)[k] + 56)


cdef inline void prefetch_table(PyObject *container) noexcept:
    """Prefetch the table in which a list or a dict keeps its pointers."""
    cdef Py_ssize_t at
    if FREE_THREADED:
        return
    if PyList_CheckExact(container):
        for at in range(0, min(8 * PySequence_Fast_GET_SIZE(container), 512) + 56, 64):
            fcrf_prefetch(<char *>PySequence_Fast_ITEMS(container) + at)
    elif PyDict_CheckExact(container):
        for at in range(0, min(16 * (<PyDictObject *>container).ma_used, 512) + 128, 64):
            fcrf_prefetch(<char *>(<PyDictObject *>container).ma_keys + at)


cdef inline void prefetch_ahead(PyObject *listed, Py_ssize_t at) noexcept:
    """Prefetch what comes next, in a list of containers that is read in order."""
    if at + 3 < PySequence_Fast_GET_SIZE(listed):
        prefetch_table(PySequence_Fast_ITEMS(listed)[at + 3])
    if at + 1 < PySequence_Fast_GET_SIZE(listed):
        prefetch_items(PySequence_Fast_ITEMS(listed)[at + 1])
