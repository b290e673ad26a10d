"""Copying text out of Python objects: the only part of tagging that needs the GIL."""

cimport cython
from cpython.list cimport PyList_AsTuple

from .utf8 cimport put_character

import operator

import numpy as np

from fastcrf._core import limits
from fastcrf._core.strings import Strings
from fastcrf._kernels.contract import inputs

cdef type LIST_ITERATOR = type(iter([]))
cdef int64_t MAX_TOKENS = limits.MAX_TOKENS
cdef int64_t MOST_EXPECTED = 4096  # tokens that a buffer has room for before it grows


@cython.final
cdef class StringBuffer:
    """It holds `Strings` that can grow, and be read without the GIL. Call `clear` or `borrow` first."""

    def __cinit__(self):
        self.text = Buffer()
        self.ends = Buffer()

    cdef int clear(self) except -1:
        self.text.size = 0
        self.text.room(0)
        self.ends.size = 0
        return self.close()

    cdef int expect(self, int64_t n_strings) except -1:
        self.text.room(8 * n_strings)
        self.ends.room(8 * n_strings)
        return 0

    cdef int borrow(self, strings, Memory memory) except -1:
        cdef int64_t size = len(strings.data)
        self.text.borrow(memory, memory.hold(strings.data, np.uint8, size), size)
        self.ends.borrow(memory, memory.hold_bounds(strings.offsets, size), 8 * len(strings.offsets))
        return 0

    cdef object export(self, bint copy):
        return Strings(self.text.export(np.uint8, copy), self.ends.export(np.int64, copy))

    cdef int append_wide(self, PyObject *string) except -1:
        PyUnicode_READY(string)
        cdef Py_ssize_t length = PyUnicode_GET_LENGTH(string)
        cdef char *out = self.text.room(4 * length)
        cdef Py_ssize_t k
        cdef int kind = PyUnicode_KIND(string)
        cdef void *data = PyUnicode_DATA(string)
        for k in range(length):
            out += put_character(out, PyUnicode_READ(kind, data, k))
        self.text.size = out - self.text.data
        return 0


cdef class SequenceBuffer:
    """It holds `Tokens` or `Items` as the kernels see them: being read, or borrowed from the finished value."""

    def __cinit__(self):
        self.bounds = Buffer()

    cdef int clear(self) except -1:
        self.n_sequences = 0
        self.n_tokens = 0
        self.number = 0
        self.bounds.size = 0
        return self.bounds.push(0)

    cdef int borrow_bounds(self, bounds, int64_t n_tokens, Memory memory) except -1:
        self.bounds.borrow(memory, memory.hold_bounds(bounds, n_tokens), 8 * len(bounds))
        self.n_sequences = len(bounds) - 1
        self.n_tokens = n_tokens
        return 0

    cdef object export(self, bint copy):
        raise NotImplementedError

    cdef int64_t n_bytes(self) noexcept:
        """Count the bytes of text that it has room for."""
        return 0


cdef class Reader:
    cdef SequenceBuffer new_buffer(self, int64_t n_tokens):
        """Make a buffer with room for about so many tokens."""
        raise NotImplementedError

    cdef int add_tokens(self, SequenceBuffer buffer, tokens) except -1:
        """Read a list or tuple into a buffer from `new_buffer`, and count its tokens in buffer.position."""
        raise NotImplementedError

    cdef int add_sequence(self, SequenceBuffer buffer, sequence) except -1:
        if (type(sequence) is not list and type(sequence) is not tuple) or len(sequence) > MAX_TOKENS:
            sequence = inputs.as_token_list(sequence, buffer.number)
        elif FREE_THREADED and type(sequence) is list:
            sequence = PyList_AsTuple(sequence)
        buffer.position = 0
        self.add_tokens(buffer, sequence)
        buffer.n_tokens += buffer.position
        buffer.n_sequences += 1
        buffer.number += 1
        return buffer.bounds.push(buffer.n_tokens)

    def read(self, sequences, int64_t first, int64_t limit):
        cdef SequenceBuffer buffer = self.new_buffer(min(limit, MOST_EXPECTED))
        cdef list taken
        cdef Py_ssize_t k
        buffer.number = first
        if type(sequences) is LIST_ITERATOR:  # no code runs between its items, so it is safe to look ahead
            taken = take_sequences(sequences, limit)
            for k in range(len(taken)):
                prefetch_ahead(<PyObject *>taken, k)
                self.add_sequence(buffer, taken[k])
        else:
            for sequence in sequences:
                self.add_sequence(buffer, sequence)
                if buffer.n_tokens + buffer.n_sequences >= limit:
                    break
        return buffer.export(False)


cdef list take_sequences(sequences, int64_t limit):
    cdef list taken = []
    cdef int64_t length
    for sequence in sequences:
        taken.append(sequence)
        length = len(<list>sequence) if type(sequence) is list else operator.length_hint(sequence, 64)
        limit -= length + 1
        if limit <= 0:
            break
    return taken
