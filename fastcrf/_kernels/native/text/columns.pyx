"""Column files. docs/column-files.md gives the rules."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memchr, memcmp, memcpy

from ..interrupt cimport poll
from ..memory cimport Buffer, Memory, address, require

import numpy as np

from fastcrf._core.strings import Strings
from fastcrf._kernels.contract.text import Rows

cdef enum:
    SHORT_CELL = 32  # a cell up to this long is copied as that many bytes, with no branch on its length
    POLL_CELLS = 1 << 20


cdef inline void copy_cell(char *to, const char *source, int64_t length, int64_t room) noexcept nogil:
    """Copy one cell. Both sides have `room` bytes left."""
    if length <= SHORT_CELL <= room:
        memcpy(to, source, SHORT_CELL)
    else:
        memcpy(to, source, length)


cdef inline bint is_blank(char byte) noexcept nogil:
    return (byte == c' ') | (byte == c'\t')


cdef inline bint begins(const char *line, const char *end, const char *word, int64_t length) noexcept nogil:
    """Tell whether the line's first word is this one."""
    if end - line < length or memcmp(line, word, length) != 0:
        return False
    return line + length == end or is_blank(line[length])


cdef bint is_comment(const char *line, const char *end, bint tabs) noexcept nogil:
    """Tell whether a line above a sentence is a comment."""
    if line[0] != c'#' or line[1] != c' ':
        return False
    if tabs and (c'a' <= (line[2] | 0x20) <= c'z' or memchr(line, c'\t', end - line) == NULL):
        return True
    if begins(line, end, b"# newdoc", 8) or begins(line, end, b"# newpar", 8):
        return True
    # Otherwise it must be "# key = value".
    cdef const char *at = line + 2
    while not is_blank(at[0]) and at[0] != c'=' and at < end:
        at += 1
    return at > line + 2 and (at[0] == c'=' or (at[0] == c' ' and at[1] == c'='))


cdef inline bint is_conllu_word(const char *line) noexcept nogil:
    """Tell whether a line is a word, and no comment, range or empty node."""
    cdef const char *at = line
    while c'0' <= at[0] <= c'9':
        at += 1
    return line[0] != c'#' and (at == line or (at[0] != c'-' and at[0] != c'.'))


cdef inline bint split_row(const char *data, const char *at, const char *end, char separator, int64_t n_columns,
                           int64_t *cells) noexcept nogil:
    """Write where each cell starts and ends in `data`, and tell whether the line has that many."""
    cdef const char *cell_end
    cdef int64_t count = 0
    while at < end and count < n_columns:
        cells[2 * count] = at - data
        while (at[0] != separator) & (at[0] != c'\t') & (at[0] != c'\n'):
            at += 1
        cell_end = at
        while (cell_end - 1)[0] == c' ':
            cell_end -= 1
        cells[2 * count + 1] = cell_end - data
        while is_blank(at[0]):
            at += 1
        count += 1
    return at == end and count == n_columns


cdef bint split_at_each_tab(const char *data, const char *at, const char *end, int64_t n_columns,
                            int64_t *cells) noexcept nogil:
    """Do what `split_row` does, for a row in which a cell is empty or has only spaces."""
    cdef const char *first
    cdef const char *last
    cdef const char *cell_end
    cdef int64_t column
    for column in range(n_columns):
        cell_end = at
        while cell_end < end and cell_end[0] != c'\t':
            cell_end += 1
        if (cell_end == end) != (column == n_columns - 1):
            return False
        first = at
        last = cell_end
        while first < last and first[0] == c' ':
            first += 1
        while first < last and (last - 1)[0] == c' ':
            last -= 1
        cells[2 * column] = (first if first < last else at) - data
        cells[2 * column + 1] = last - data
        at = cell_end + 1
    return True


cdef void list_breaks(const char *data, int64_t size, int64_t *breaks) noexcept nogil:
    """List where the spaces and control characters are. Finding them a cell at a time would mispredict at each."""
    cdef int64_t at
    for at in range(size):
        breaks[0] = at
        breaks += <uint8_t>data[at] <= c' '


cdef inline bint split_plain_row(const char *data, int64_t start, const int64_t *breaks, char separator,
                                 int64_t n_columns, int64_t *cells) noexcept nogil:
    """Do what `split_row` does for the usual row, with one separator between its cells and no other break."""
    cdef int64_t column
    cdef char byte
    for column in range(n_columns):
        byte = data[breaks[column]]
        if breaks[column] == start:
            return False
        cells[2 * column] = start
        cells[2 * column + 1] = breaks[column]
        if byte != separator and byte != c'\t':
            return byte == c'\n' and column == n_columns - 1
        start = breaks[column] + 1
    return False


def scan(bytes text not None, layout):
    cdef int64_t n_columns = layout.n_columns
    cdef bint tabs = layout.tabs
    cdef bint conllu = layout.conllu
    require(n_columns > 0 and text.endswith(b"\n"), "lines end in a line feed")
    # A row takes more than one byte a column, and pages that are never written cost nothing.
    cells = np.empty((len(text) // (n_columns + 1) + 1, n_columns, 2), np.int64)
    cdef int64_t *row = <int64_t *>address(cells)
    cdef Memory memory = Memory()
    cdef int64_t *breaks = <int64_t *>memory.empty(8 * len(text) + 8)
    cdef char separator = c'\t' if tabs else c' '
    cdef Buffer bounds = Buffer()
    cdef const char *data = text
    cdef const char *stop = data + len(text)
    cdef const char *line = data
    cdef const char *at
    cdef const char *end
    cdef int64_t n_tokens = 0
    cdef int64_t first = 0  # token of the sequence
    cdef int64_t fault = -1
    bounds.push(0)
    with nogil:
        list_breaks(data, stop - data, breaks)
        while line < stop:
            if not conllu and line[0] != c'#' and line[0] != c'-':
                if split_plain_row(data, line - data, breaks, separator, n_columns, row):
                    breaks += n_columns
                    row += 2 * n_columns
                    n_tokens += 1
                    line = data + (row - 1)[0] + 1
                    continue
            while data[breaks[0]] != c'\n':
                breaks += 1
            end = data + breaks[0]
            breaks += 1
            at = line
            while is_blank(at[0]):
                at += 1
            if at == end or (at[0] == c'-' and begins(at, end, b"-DOCSTART-", 10)):
                if n_tokens > first:
                    bounds.push(n_tokens)
                    first = n_tokens
            elif is_conllu_word(at) if conllu else not (n_tokens == first and is_comment(at, end, tabs)):
                if not split_row(data, at, end, separator, n_columns, row):
                    if not (tabs and split_at_each_tab(data, line, end, n_columns, row)):
                        fault = line - data
                        break
                row += 2 * n_columns
                n_tokens += 1
            line = end + 1
        if n_tokens > first:
            bounds.push(n_tokens)
    return Rows(cells[:n_tokens], bounds.export(np.int64, False), fault)


cdef int64_t total_length(const int64_t *places, int64_t step, int64_t count, int64_t size) except -1:
    """Add up the lengths at places[k * step], which must lie in a text of this size."""
    cdef bint outside = False
    cdef int64_t total = 0
    cdef const int64_t *place
    cdef int64_t k
    with nogil:
        for k in range(count):
            place = places + k * step
            outside = (place[0] < 0) | (place[0] > place[1]) | (place[1] > size)
            if outside:
                break
            total += place[1] - place[0]
    require(not outside, "a place is out of range")
    return total


cdef object gather_places(const char *data, int64_t size, const int64_t *places, int64_t step, int64_t count):
    """Gather the `Strings` at places[k * step]."""
    cdef int64_t total = total_length(places, step, count, size)
    strings = Strings(np.empty(total + SHORT_CELL, np.uint8)[:total], np.empty(count + 1, np.int64))
    cdef char *out = address(strings.data)
    cdef int64_t *offsets = <int64_t *>address(strings.offsets)
    cdef int64_t end = 0
    cdef int64_t t, start, length
    with nogil:
        offsets[0] = 0
        for t in range(count):
            if t & POLL_CELLS - 1 == POLL_CELLS - 1:
                poll()
            start = places[t * step]
            length = places[t * step + 1] - start
            copy_cell(out + end, data + start, length, size - start)
            end += length
            offsets[t + 1] = end
    return strings


def gather(text, cells, int64_t column):
    cdef Memory memory = Memory()
    cdef int64_t count = cells.shape[0]
    cdef int64_t step = 2 * cells.shape[1]
    require(0 <= 2 * column < step, "no such column")
    cdef const int64_t *places = <int64_t *>memory.hold(cells, np.int64, count * step) + 2 * column
    cdef const char *data = <char *>memory.hold(np.frombuffer(text, np.uint8), np.uint8, len(text))
    return gather_places(data, len(text), places, step, count)


def splice(bytes text not None, replaced, replacements, choices):
    cdef Memory memory = Memory()
    cdef int64_t count = len(choices)
    cdef int64_t size = len(text)
    cdef const int64_t *places = <int64_t *>memory.hold(replaced, np.int64, 2 * count)
    cdef char *added = <char *>memory.zeros(len(replacements.data) + SHORT_CELL)
    memcpy(added, memory.hold(replacements.data, np.uint8, len(replacements.data)), len(replacements.data))
    cdef const int64_t *offsets = memory.hold_bounds(replacements.offsets, len(replacements.data))
    cdef const int32_t *chosen = memory.hold_indices(choices, 0, replacements.n_strings)
    cdef int64_t total = size - total_length(places, 2, count, size)
    cdef bint overlap = False
    cdef int64_t t, length
    with nogil:
        for t in range(count):
            overlap |= t > 0 and places[2 * t] < places[2 * t - 1]
            total += offsets[chosen[t] + 1] - offsets[chosen[t]]
    require(not overlap, "places overlap")

    cdef bytes result = PyBytes_FromStringAndSize(NULL, total)
    cdef char *out = PyBytes_AS_STRING(result)
    cdef const char *data = text
    cdef const char *stop = out + total
    cdef int64_t copied = 0
    with nogil:
        for t in range(count):
            length = places[2 * t] - copied
            copy_cell(out, data + copied, length, min(stop - out, size - copied))
            out += length
            length = offsets[chosen[t] + 1] - offsets[chosen[t]]
            copy_cell(out, added + offsets[chosen[t]], length, stop - out)
            out += length
            copied = places[2 * t + 1]
        memcpy(out, data + copied, size - copied)
    return result
