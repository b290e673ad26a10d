"""Raw tokens: from lists of str or of tuples to `Tokens`, and back."""

cimport cython
from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from ..memory cimport Memory, require
from .declarations cimport *
from .reading cimport SHORT, Pen, Reader, StringBuffer, end_string, is_short, is_short_latin, write_latin, write_short
from .tables cimport StringIndex

import numpy as np

from fastcrf._core.strings import NO_STRINGS
from fastcrf._kernels.contract import inputs
from fastcrf._kernels.contract.text import Tokens

cdef enum:
    AT_ONCE = 64  # tokens whose cells are prefetched, before the first is read


@cython.final
cdef class TokenBuffer(SequenceBuffer):
    def __init__(self, int64_t n_columns):
        self.columns = tuple([StringBuffer() for _ in range(n_columns)])

    cdef int clear(self) except -1:
        for column in self.columns:
            (<StringBuffer>column).clear()
        return SequenceBuffer.clear(self)

    cdef object export(self, bint copy):
        columns = [(<StringBuffer>column).export(copy) for column in self.columns]
        return Tokens(tuple(columns), self.bounds.export(np.int64, copy))

    cdef int64_t n_bytes(self) noexcept:
        cdef int64_t total = 0
        cdef int64_t c
        for c in range(PyTuple_GET_SIZE(self.columns)):
            total += (<StringBuffer>PyTuple_GET_ITEM(self.columns, c)).text.capacity
        return total


cdef TokenBuffer borrow_tokens(tokens, int64_t n_columns):
    cdef TokenBuffer buffer = TokenBuffer(n_columns)
    cdef Memory memory = Memory()
    cdef StringBuffer column
    require(len(tokens.columns) == n_columns > 0, "the number of columns")
    buffer.borrow_bounds(tokens.bounds, tokens.columns[0].n_strings, memory)
    for column, cells in zip(buffer.columns, tokens.columns):
        column.borrow(cells, memory)
        require(column.count() == buffer.n_tokens, "a cell for each token")
    if tokens.spaces is not None:
        buffer.spaces = <uint8_t *>memory.hold(tokens.spaces, np.uint8, buffer.n_tokens)
    if tokens.hidden is not None:
        buffer.hidden = <uint8_t *>memory.hold(tokens.hidden, np.uint8, buffer.n_tokens)
    if tokens.text_bounds is not None:
        buffer.text_bounds = memory.hold_bounds(tokens.text_bounds, buffer.n_sequences)
        buffer.n_texts = len(tokens.text_bounds) - 1
    return buffer


@cython.final
cdef class TokenReader(Reader):
    cdef int64_t n_columns
    cdef bint takes_more

    def __init__(self, int64_t n_columns, bint takes_more):
        require(n_columns > 0, "the number of columns")
        self.n_columns = n_columns
        self.takes_more = takes_more

    cdef SequenceBuffer new_buffer(self, int64_t n_tokens):
        cdef TokenBuffer buffer = TokenBuffer(self.n_columns)
        for column in buffer.columns:
            (<StringBuffer>column).expect(n_tokens + n_tokens // 8)
        buffer.clear()
        return buffer

    cdef int add_tokens(self, SequenceBuffer buffer, tokens) except -1:
        cdef PyObject *listed = <PyObject *>tokens
        cdef PyObject **rows[AT_ONCE]
        cdef PyObject **items
        cdef int64_t count, n_right
        # Reading a token may run the user's code, which may change the list.
        while buffer.position < PySequence_Fast_GET_SIZE(listed):
            items = PySequence_Fast_ITEMS(listed) + buffer.position
            count = self.list_plain(items, min(PySequence_Fast_GET_SIZE(listed) - buffer.position, AT_ONCE), rows)
            if count:
                n_right = self.add_rows(<TokenBuffer>buffer, rows, count)
                if n_right < count:
                    token = <object>items[n_right]
                    self.refuse(token, buffer.number, buffer.position + n_right)
                continue
            token = <object>items[0]
            token = tuple(token) if isinstance(token, (tuple, list)) else (token,)
            if not self.fits(token):
                self.refuse(token, buffer.number, buffer.position)
            rows[0] = PySequence_Fast_ITEMS(<PyObject *>token)
            self.add_rows(<TokenBuffer>buffer, rows, 1)
        return 0

    cdef int refuse(self, tuple token, int64_t sequence, int64_t position) except -1:
        raise inputs.wrong_token(token[0] if len(token) == 1 else token, self.n_columns, sequence, position)

    cdef bint fits(self, tuple token) except -1:
        if len(token) != self.n_columns and not (self.takes_more and len(token) > self.n_columns):
            return False
        for cell in token:
            if not PyUnicode_Check(<PyObject *>cell):
                return False
        return True

    cdef inline int64_t list_plain(self, PyObject **tokens, int64_t count, PyObject ***rows) noexcept:
        """Point `rows` at the cells of the first tokens that are a str or a tuple of the right size, and count them."""
        cdef int64_t n_columns = self.n_columns
        cdef int64_t n_listed = 0
        cdef int64_t c
        while n_listed < count:
            if PyTuple_CheckExact(tokens[n_listed]) and PySequence_Fast_GET_SIZE(tokens[n_listed]) == n_columns:
                rows[n_listed] = PySequence_Fast_ITEMS(tokens[n_listed])
            elif n_columns == 1 and PyUnicode_Check(tokens[n_listed]):
                rows[n_listed] = tokens + n_listed
            else:
                break
            for c in range(n_columns):
                fcrf_prefetch(<char *>rows[n_listed][c] + 8)
                fcrf_prefetch(<char *>rows[n_listed][c] + 56)
            n_listed += 1
        return n_listed

    cdef int64_t first_wrong(self, PyObject ***rows) noexcept:
        """Find the first row that has a cell which is no str. There must be one."""
        cdef int64_t cell = 0
        while PyUnicode_Check(rows[cell // self.n_columns][cell % self.n_columns]):
            cell += 1
        return cell // self.n_columns

    cdef inline int64_t add_rows(self, TokenBuffer buffer, PyObject ***rows, int64_t count) except -1:
        """Add all the rows and return `count`, or else leave the buffer unusable and find the first wrong one."""
        cdef PyObject *column
        cdef PyObject *cell
        cdef Pen pen
        cdef int64_t c, k
        for c in range(self.n_columns):
            column = PyTuple_GET_ITEM(buffer.columns, c)
            pen = (<StringBuffer>column).take_pen(count, SHORT * count)
            for k in range(count):
                cell = rows[k][c]
                if is_short(cell):
                    write_short(&pen, cell)
                elif is_short_latin(cell):
                    write_latin(&pen, cell)
                elif not PyUnicode_Check(cell):
                    return self.first_wrong(rows)
                else:
                    (<StringBuffer>column).put_back(pen)
                    (<StringBuffer>column).append(cell)
                    pen = (<StringBuffer>column).take_pen(count - k, SHORT * (count - k))
                end_string(&pen)
            (<StringBuffer>column).put_back(pen)
        buffer.position += count
        return count


def list_tokens(tokens):
    """Make a tuple of each token. Equal cells share one str, which saves most of a corpus's memory."""
    cdef TokenBuffer buffer = borrow_tokens(tokens, len(tokens.columns))
    cdef Memory memory = Memory()
    cdef int64_t n_columns = len(buffer.columns)
    cdef int32_t *ids = <int32_t *>memory.zeros(4 * n_columns * buffer.n_tokens)  # columns x tokens
    cdef StringIndex index = StringIndex(NO_STRINGS)
    cdef int64_t t, c
    for c in range(n_columns):
        index.find_run(<StringBuffer>buffer.columns[c], 0, buffer.n_tokens, True, ids + c * buffer.n_tokens)

    cdef const int64_t *offsets = index.stored.offsets()
    cdef list distinct = [
        PyUnicode_DecodeUTF8(index.stored.text.data + offsets[t], offsets[t + 1] - offsets[t], "surrogatepass")
        for t in range(index.count)
    ]
    cdef list rows = []
    for t in range(buffer.n_tokens):
        row = PyTuple_New(n_columns)
        for c in range(n_columns):
            cell = distinct[ids[c * buffer.n_tokens + t]]
            Py_INCREF(cell)
            PyTuple_SET_ITEM(row, c, cell)
        rows.append(row)
    return rows


cdef inline list empty_list(int64_t room):
    cdef list names = PyList_New(room)
    Py_SET_SIZE(<PyVarObject *>names, 0)
    return names


cdef inline void fill_list(list names, const int32_t *path, int64_t length, tuple labels) noexcept:
    cdef PyObject **items = PySequence_Fast_ITEMS(<PyObject *>names)
    cdef PyObject **named = PySequence_Fast_ITEMS(<PyObject *>labels)
    cdef int64_t t
    for t in range(length):
        items[t] = named[path[t]]
        Py_INCREF(<object>items[t])
    Py_SET_SIZE(<PyVarObject *>names, length)


def name_labels(path, bounds, tuple labels not None):
    cdef Memory memory = Memory()
    cdef const int32_t *numbers = memory.hold_indices(path, 0, len(labels))
    cdef const int64_t *ends = memory.hold_bounds(bounds, len(path))
    cdef int64_t s
    # Making a list may start the collector, which then has no labels to visit.
    cdef list named = [empty_list(ends[s + 1] - ends[s]) for s in range(len(bounds) - 1)]
    for s in range(len(named)):
        fill_list(<list>named[s], numbers + ends[s], ends[s + 1] - ends[s], labels)
    return named
