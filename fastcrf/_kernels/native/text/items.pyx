"""Tokens that are dicts, lists or sets of attributes, to `Items`."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.dict cimport PyDict_Copy, PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_AsTuple
from cpython.object cimport PyObject
from libc.math cimport fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..memory cimport Memory
from .declarations cimport *
from .reading cimport SHORT, Pen, Reader, end_string, is_short, prefetch_ahead, write_short

from collections.abc import Mapping, Set

import numpy as np

from fastcrf._core import limits
from fastcrf._kernels.contract import inputs
from fastcrf._kernels.contract.text import DenseBlock, Items

cdef double MAX_VALUE = limits.MAX_VALUE
cdef int MAX_NESTING = limits.MAX_NESTING

cdef enum:
    LOOKAHEAD = 32  # a dict's pairs that are listed, and their values prefetched, before the first is read


@cython.final
cdef class ItemBuffer(SequenceBuffer):
    def __init__(self):
        self.names = StringBuffer()
        self.offsets = Buffer()
        self.values = Buffer()
        self.prefix = Buffer()

    cdef int clear(self) except -1:
        self.names.clear()
        self.offsets.size = 0
        self.offsets.push(0)
        self.values.size = 0
        self.all_ones = True
        self.blocks = []
        self.prefix.size = 0
        return SequenceBuffer.clear(self)

    cdef object export(self, bint copy):
        return Items(
            self.names.export(copy),
            self.offsets.export(np.int64, copy),
            None if self.all_ones else self.values.export(np.float64 if self.in_float64 else np.float32, copy),
            self.blocks,
            self.bounds.export(np.int64, copy),
        )

    cdef int64_t n_bytes(self) noexcept:
        return self.names.text.capacity


cdef ItemBuffer borrow_items(items):
    """Read `Items` in place, without their dense blocks."""
    cdef ItemBuffer buffer = ItemBuffer()
    cdef Memory memory = Memory()
    buffer.names.borrow(items.names, memory)
    cdef int64_t n_names = buffer.names.count()
    buffer.offsets.borrow(memory, memory.hold_bounds(items.offsets, n_names), 8 * len(items.offsets))
    buffer.borrow_bounds(items.bounds, len(items.offsets) - 1, memory)
    buffer.all_ones = items.values is None
    if not buffer.all_ones:
        buffer.values.borrow(memory, memory.hold(items.values, np.float32, n_names), 4 * n_names)
    return buffer


cdef inline int append_bytes(Buffer text, PyObject *data) except -1:
    cdef int64_t length = PyBytes_GET_SIZE(<object>data)
    memcpy(text.extend(length), PyBytes_AS_STRING(<object>data), length)
    return 0


cdef inline int64_t open_name(ItemBuffer buffer, PyObject *name) except -1:
    """Write the enclosing keys and this name, and return where they start."""
    cdef int64_t start = buffer.names.text.size
    if buffer.prefix.size:
        memcpy(buffer.names.text.extend(buffer.prefix.size), buffer.prefix.data, buffer.prefix.size)
    if PyUnicode_Check(name):
        buffer.names.append(name)
    elif isinstance(<object>name, bytes):
        append_bytes(buffer.names.text, name)
    else:
        raise inputs.wrong_name(<object>name, buffer.number, buffer.position)
    return start


@cython.final
cdef class ItemReader(Reader):
    cdef bint keeps_zeros, follows_crfsuite, in_float64

    def __init__(self, bint keeps_zeros, bint follows_crfsuite, bint in_float64=False):
        self.in_float64 = in_float64
        self.keeps_zeros = keeps_zeros
        self.follows_crfsuite = follows_crfsuite

    cdef SequenceBuffer new_buffer(self, int64_t n_tokens):
        cdef ItemBuffer buffer = ItemBuffer()
        buffer.in_float64 = self.in_float64
        buffer.names.expect(32 * n_tokens)
        buffer.values.room(4 * 32 * n_tokens)
        buffer.offsets.room(9 * n_tokens)
        buffer.clear()
        return buffer

    cdef int add_tokens(self, SequenceBuffer given, tokens) except -1:
        cdef ItemBuffer buffer = <ItemBuffer>given
        cdef PyObject *listed = <PyObject *>tokens
        # Reading a token may run the user's code, which may change the list.
        while buffer.position < PySequence_Fast_GET_SIZE(listed):
            token = <object>PySequence_Fast_ITEMS(listed)[buffer.position]
            prefetch_ahead(listed, buffer.position)
            if not self.add_group(buffer, token, 0):
                names = inputs.other_item(token, self.follows_crfsuite, buffer.number, buffer.position)
                self.add_group(buffer, names, 0)
            buffer.offsets.push(buffer.names.count())
            buffer.position += 1
        return 0

    cdef inline int close_name(self, ItemBuffer buffer, int64_t start, double value) except -1:
        if <float>value == 0 and not self.keeps_zeros:
            buffer.names.text.size = start
            return 0
        buffer.all_ones &= value == 1
        if self.in_float64:
            (<double *>buffer.values.extend(8))[0] = value
        else:
            (<float *>buffer.values.extend(4))[0] = <float>value
        return buffer.names.close()

    cdef bint add_group(self, ItemBuffer buffer, group, int depth) except -1:
        """Add a container's attributes, and tell whether it is one."""
        cdef Py_ssize_t at = 0
        cdef Py_ssize_t count, n_short
        if type(group) is dict:
            self.add_dict(buffer, PyDict_Copy(group) if FREE_THREADED else group, depth)
        elif type(group) is list:
            if FREE_THREADED:
                group = PyList_AsTuple(group)
            while at < PySequence_Fast_GET_SIZE(<PyObject *>group):
                count = min(PySequence_Fast_GET_SIZE(<PyObject *>group) - at, LOOKAHEAD)
                n_short = self.add_short(buffer, PySequence_Fast_ITEMS(<PyObject *>group) + at, NULL, count)
                at += n_short
                if n_short < count:
                    self.close_name(buffer, open_name(buffer, PySequence_Fast_ITEMS(<PyObject *>group)[at]), 1)
                    at += 1
        elif isinstance(group, list):
            self.add_group(buffer, list(group), depth)
        elif isinstance(group, Set):  # sorted, because a set's order differs from one process to the next
            self.add_group(buffer, sorted(group, key=repr), depth)
        elif isinstance(group, Mapping):
            for name, inner in group.items():
                self.add_pair(buffer, <PyObject *>name, <PyObject *>inner, depth)
        else:
            return False
        return True

    cdef int add_dict(self, ItemBuffer buffer, group, int depth) except -1:
        """Add a dict's attributes. It lists the pairs first, so that the cache misses of their values overlap."""
        cdef PyObject *keys[LOOKAHEAD]
        cdef PyObject *values[LOOKAHEAD]
        cdef Py_ssize_t[LOOKAHEAD] ends
        cdef Py_ssize_t at = 0
        cdef Py_ssize_t count = LOOKAHEAD
        cdef Py_ssize_t k
        while count == LOOKAHEAD:
            count = 0
            while count < LOOKAHEAD and PyDict_Next(group, &at, keys + count, values + count):
                fcrf_prefetch(values[count])
                fcrf_prefetch(<char *>values[count] + 56)
                ends[count] = at
                # Leaves out False, which is common, with no branch.
                count += (values[count] != Py_False) | self.keeps_zeros | (not PyUnicode_Check(keys[count]))
            k = self.add_short(buffer, keys, values, count)
            while k < count:
                if self.add_pair(buffer, keys[k], values[k], depth):
                    # The rest of the list may be stale, so list it again.
                    at = ends[k]
                    count = LOOKAHEAD
                    break
                k += 1 + self.add_short(buffer, keys + k + 1, values + k + 1, count - k - 1)
        return 0

    cdef inline Py_ssize_t add_short(
        self, ItemBuffer buffer, PyObject **keys, PyObject **values, Py_ssize_t count
    ) except -1:
        """Add the usual attributes, and return how many: short names, alone or with a short str or True."""
        if buffer.prefix.size or self.in_float64:
            return 0
        cdef float *ones = <float *>buffer.values.room(4 * count)
        cdef Pen pen = buffer.names.take_pen(count, 2 * SHORT * count)
        cdef Py_ssize_t k = 0
        while k < count and is_short(keys[k]):
            if values == NULL or values[k] == Py_True:
                write_short(&pen, keys[k])
            elif is_short(values[k]):
                write_short(&pen, keys[k])
                pen.text[pen.size] = c':'
                pen.size += 1
                write_short(&pen, values[k])
            else:
                break
            end_string(&pen)
            ones[k] = 1
            k += 1
        buffer.names.put_back(pen)
        buffer.values.size += 4 * k
        return k

    cdef inline bint add_pair(self, ItemBuffer buffer, PyObject *key, PyObject *value, int depth) except -1:
        """Add a key and its value, and tell whether the user's code may have run."""
        cdef int64_t start = open_name(buffer, key)
        if PyUnicode_Check(value):
            buffer.names.text.extend(1)[0] = c':'
            buffer.names.append(value)
            return self.close_name(buffer, start, 1)
        if value == Py_True or value == Py_False:
            return self.close_name(buffer, start, value == Py_True)
        if PyFloat_CheckExact(value) and fabs(PyFloat_AS_DOUBLE(<object>value)) <= MAX_VALUE:
            return self.close_name(buffer, start, PyFloat_AS_DOUBLE(<object>value))
        held = <object>value
        self.add_other(buffer, start, held, depth)
        return type(held) is not int

    cdef int add_other(self, ItemBuffer buffer, int64_t start, value, int depth) except -1:
        """Add one of the rarer values. Its key is written already, from `start`."""
        if type(value) is int and -MAX_VALUE <= value <= MAX_VALUE:
            return self.close_name(buffer, start, value)
        if isinstance(value, bytes):
            buffer.names.text.extend(1)[0] = c':'
            append_bytes(buffer.names.text, <PyObject *>value)
            return self.close_name(buffer, start, 1)
        if isinstance(value, (list, dict, Set, Mapping)):
            return self.add_nested(buffer, start, value, depth)
        key = buffer.names.text.data[start : buffer.names.text.size]
        numbers = inputs.as_numbers(value, self.follows_crfsuite, buffer.number, buffer.position, key)
        if type(numbers) is float:
            return self.close_name(buffer, start, numbers)
        buffer.names.text.size = start
        token = buffer.n_tokens + buffer.position
        buffer.blocks.append(DenseBlock(buffer.number, buffer.position, token, key, numbers))
        return 0

    cdef int add_nested(self, ItemBuffer buffer, int64_t start, group, int depth) except -1:
        """Add a group under a key. The key, with those that enclose it, becomes the prefix of the group's names."""
        cdef int64_t outer = buffer.prefix.size
        cdef int64_t length = buffer.names.text.size - start
        if depth == MAX_NESTING:
            raise inputs.too_deep(buffer.number, buffer.position)
        buffer.prefix.size = 0
        memcpy(buffer.prefix.extend(length), buffer.names.text.data + start, length)
        buffer.prefix.extend(1)[0] = c':'
        buffer.names.text.size = start
        self.add_group(buffer, group, depth + 1)
        buffer.prefix.size = outer
        return 0
