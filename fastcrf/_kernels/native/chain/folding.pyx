"""The templates that read one cell alone, summed or folded into a row for each offset.

So a word costs one look-up and a few row additions. The words that a model knows are folded when it opens, into a table
that all threads share, and any other when a thread first meets it.
"""

cimport cython
from cpython.object cimport PyObject
from libc.string cimport memcpy, memset

from ..memory cimport require
from ..text.declarations cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from ..text.functions cimport IN_PYTHON
from ..text.tables cimport FIND, MAX_CELLS, PREFETCH
from ..text.templates cimport PatternGroup
from ..text.words cimport AT_ONCE, WordCache
from .declarations cimport fcrf_entries
from .piece_rows cimport PieceRows

import numpy as np

from fastcrf._core.arrays import bounds_of
from fastcrf._core.strings import NO_STRINGS
from fastcrf._kernels.contract.text import MOST_KNOWN_WORDS

cdef enum:
    KNOWN_BYTES = 1 << 22  # of the known words' rows, in all columns
    KNOWN_WORDS_IN_PYTHON = 1 << 10  # in a column that has a view that calls Python
    PADDED_BYTES = 1 << 20  # of one table


cdef Layout layout_of(int64_t n_records, int64_t n_rows, Weights weights):
    """Lay out a table of rows.

    A small table pads its rows, so that no load straddles two cache lines. A large one is better off smaller.
    """
    if 4 * n_records * n_rows * weights.stride <= PADDED_BYTES:
        return Layout(n_rows, weights.stride, n_rows * weights.stride)
    cdef int64_t size = n_rows * weights.n_labels
    return Layout(n_rows, weights.n_labels, (size + 15) // 16 * 16 if size > 8 else 8)


cdef void write_records(Weights weights, const int64_t *offsets, const int32_t *ids, int64_t count, Layout layout,
                        float *padded, float *records) noexcept nogil:
    """Write rows that are each the sum of some attributes' weights. `padded` is scratch for all rows.

    The kernel that reads a row may run past its end, so the records need a padded row's room after them."""
    cdef fcrf_entries entries = fcrf_entries(offsets, ids, NULL)
    cdef int64_t k, row
    memset(padded, 0, 4 * count * layout.n_rows * weights.stride)
    weights.kernels.add_scores(&weights.c.states, &entries, 0, count * layout.n_rows, padded)
    memset(records, 0, 4 * (count * layout.size + weights.stride))
    for k in range(count):
        for row in range(layout.n_rows):
            memcpy(records + k * layout.size + row * layout.pitch, padded, 4 * weights.n_labels)
            padded += weights.stride


@cython.final
cdef class ColumnFolder:
    """A folder has the groups that read only one cell of a column, and their members by the offset of that cell."""

    def __init__(self, TemplateTables templates, int64_t c, groups, list piece_scores, Weights weights):
        """Gather the column's groups. `piece_scores` has pairs of `PieceScores` and their index."""
        cdef PatternGroup group
        by_offset = {offset: [] for folded, _ in piece_scores for offset in folded.offsets}
        require(max(map(abs, by_offset), default=0) <= templates.margin, "the offsets of vectors")
        rows = list(by_offset)
        self.piece_rows = tuple([
            PieceRows(folded, index, list(map(rows.index, folded.offsets)), weights.n_labels)
            for folded, index in piece_scores
        ])
        self.n_markers = len(templates.padding)
        for g, group in enumerate(groups):
            for m in range(group.shifts.count):
                by_offset.setdefault(group.shifts.at[m], []).append((g, m))
        templates.fill_tables(groups)
        self.weights = weights
        self.first_view = templates.first_view[c]
        self.n_views = templates.first_view[c + 1] - self.first_view
        self.groups = tuple(groups)
        self.offsets = IntList(list(by_offset))
        self.starts = IntList(bounds_of([len(members) for members in by_offset.values()]))
        self.group_numbers = IntList([g for members in by_offset.values() for g, _ in members])
        self.member_numbers = IntList([m for members in by_offset.values() for _, m in members])

    cdef int fold(self, ColumnWords column, Buffer scratch) except -1 nogil:
        """Append the rows of the words that are new."""
        column.rows.room((column.words.count - column.n_folded) * 4 * self.layout.size + 4 * self.weights.stride)
        while column.n_folded < column.words.count:
            self.fold_some(column, min(column.words.count - column.n_folded, AT_ONCE), scratch)
        return 0

    cdef int fold_some(self, ColumnWords column, int64_t count, Buffer scratch) except -1 nogil:
        cdef int64_t n_rows = count * self.offsets.count
        cdef int64_t n_groups = PyTuple_GET_SIZE(self.groups)
        cdef int64_t n_members = self.member_numbers.count
        cdef int64_t n_padded = n_rows * self.weights.stride
        cdef float *padded = <float *>scratch.room(4 * n_padded + 8 * n_rows + 8 + 4 * count * (n_groups + n_members))
        cdef int64_t *offsets = <int64_t *>(padded + n_padded)
        cdef int32_t *places = <int32_t *>(offsets + n_rows + 1)  # groups x words
        cdef int32_t *ids = places + n_groups * count  # words x members
        cdef const int32_t *values = <int32_t *>column.values.data + column.n_folded * self.n_views
        cdef const int32_t *cells[MAX_CELLS]
        cdef const int32_t *found
        cdef PyObject *group
        cdef int64_t turn, word, g, j, m, width
        for turn in range(2):
            for g in range(n_groups):
                group = PyTuple_GET_ITEM(self.groups, g)
                for j in range((<PatternGroup>group).views.count):
                    cells[j] = values + ((<PatternGroup>group).views.at[j] - self.first_view)
                (<PatternGroup>group).table.look_up(
                    cells, self.n_views, count, FIND if turn else PREFETCH, places + g * count)
        for m in range(n_members):
            g = self.group_numbers.at[m]
            group = PyTuple_GET_ITEM(self.groups, g)
            found = (<PatternGroup>group).table.ids_at(0) + self.member_numbers.at[m]
            width = (<PatternGroup>group).table.width
            for word in range(count):
                ids[word * n_members + m] = found[places[g * count + word] * width] - 1
        for word in range(count):
            for j in range(self.offsets.count):
                offsets[word * self.offsets.count + j] = word * n_members + self.starts.at[j]
        offsets[n_rows] = count * n_members
        cdef float *records = <float *>column.rows.extend(count * 4 * self.layout.size)
        write_records(self.weights, offsets, ids, count, self.layout, padded, records)
        cdef int64_t n_skipped = max(self.n_markers - column.n_known - column.n_folded, 0)
        for g in range(PyTuple_GET_SIZE(self.piece_rows)):
            (<PieceRows>PyTuple_GET_ITEM(self.piece_rows, g)).add_to(
                column, column.n_folded + n_skipped, column.n_folded + count, scratch,
                records + n_skipped * self.layout.size, self.layout.pitch, self.layout.size)
        column.n_folded += count
        return 0


cdef object attribute_words(TemplateTables templates, ColumnFolder folder, int64_t most):
    """List the cells that are attributes, for a model that lists no words. Their order is roughly by frequency."""
    cdef PatternGroup group
    cdef int64_t k
    for group in folder.groups:
        if group.views.count == 1 and group.views.at[0] == folder.first_view:
            n_taken = min(group.n_keys, most * group.patterns.count)
            ids = np.fromiter(dict.fromkeys([group.key(k)[1] for k in range(n_taken)]), np.int64)
            return templates.values.stored.export(False).take(ids)
    return NO_STRINGS


cdef tuple fold_known_words(TemplateTables templates, tuple folders, dict known_words):
    """Fold the known words into a `ColumnWords` for each column."""
    cdef WordCache cache = WordCache(templates, ())
    cdef ColumnWords column
    cdef ColumnFolder folder
    cdef int64_t c, v
    cdef int64_t room = KNOWN_BYTES
    for c in range(templates.n_columns):
        column = cache.columns[c]
        folder = folders[c]
        share = room - room // 16  # the rest is for later columns, which mostly have few words
        most = min(share // (4 * max(folder.offsets.count * folder.weights.n_labels, 1)), MOST_KNOWN_WORDS)
        for v in range(folder.first_view, folder.first_view + folder.n_views):
            if templates.views[v].function == IN_PYTHON:
                most = min(most, KNOWN_WORDS_IN_PYTHON)
        words = NO_STRINGS if c >= templates.n_given else known_words.get(c) or attribute_words(templates, folder, most)
        folder.layout = layout_of(words.n_strings, folder.offsets.count, folder.weights)
        column.fix(words.between(0, min(most, words.n_strings)))
        cache.describe(c, column, False)
        folder.fold(column, cache.ids)
        room = max(room - column.rows.size, 0)
    return cache.columns
