"""The templates that read one cell alone, summed or folded into a row for each offset.

So a word costs one look-up and a few row additions. The words that a model knows are folded when it opens, into a table
that all threads share, and any other when a thread first meets it.
"""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport uintptr_t
from libc.string cimport memcpy, memset

from ..memory cimport require
from ..text.declarations cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE, fcrf_prefetch
from ..text.functions cimport ASCII_LOWER, CELL, IN_PYTHON, KEEPS_ASCII, LOWER, NORMAL
from ..text.tables cimport FIND, MAX_CELLS, MAX_IDS, PREFETCH, check_count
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
    DENSE_BYTES = 1 << 20  # of one group's dense rows
    FLOATS_PER_WEIGHT = 16  # the most in a dense row, for each weight of its attribute
    IDS_PER_KEY = 16  # the most in a table by value, for each key that it has


cdef Layout layout_of(int64_t n_records, int64_t n_rows, Weights weights):
    """Lay out a table of rows.

    A small table pads its rows, so that no load straddles two cache lines. A large one is better off smaller.
    """
    if 4 * n_records * n_rows * weights.stride <= PADDED_BYTES:
        return Layout(n_rows, weights.stride, n_rows * weights.stride)
    cdef int64_t size = n_rows * weights.n_labels
    return Layout(n_rows, weights.n_labels, (size + 15) // 16 * 16 if size > 8 else 8)


cdef void write_records(Weights weights, const fcrf_rows *rows, const int64_t *offsets, const int32_t *ids,
                        int64_t count, Layout layout, float *padded, float *records) noexcept nogil:
    """Write rows that are each the sum of some attributes' weights. `padded` is scratch for all rows.

    The kernel that reads a row may run past its end, so the records need a padded row's room after them."""
    cdef fcrf_entries entries = fcrf_entries(offsets, ids, NULL)
    cdef int64_t j, k, row
    memset(padded, 0, 4 * count * layout.n_rows * weights.stride)
    weights.kernels.add_scores(rows, &entries, 0, count * layout.n_rows, padded)
    cdef int64_t stride = weights.stride
    cdef int64_t n_labels = weights.n_labels
    memset(records, 0, 4 * (count * layout.size + stride))
    for k in range(count):
        for row in range(layout.n_rows):
            for j in range(0, n_labels, 4):  # the padding is zeros, and the next row overwrites it
                memcpy(records + k * layout.size + row * layout.pitch + j, padded + j, 16)
            padded += stride


cdef bint reads_whole_word(TemplateTables templates, PatternGroup group) noexcept:
    cdef int64_t view = group.views.at[0] if group.views.count else -1
    while view >= 0 and templates.views[view].function in (KEEPS_ASCII, NORMAL, LOWER, ASCII_LOWER):
        view = templates.views[view].parent
    return view >= 0 and templates.views[view].function == CELL


@cython.final
cdef class FoldedGroup:
    """It finds a group's attributes for one word, by the ids that they have in a folder's rows."""

    def __init__(self, PatternGroup group):
        self.group = group
        self.memory = Memory()

    cdef int64_t choose_rows(self, fcrf_rows weights, int64_t first, int64_t most) except -1:
        """Choose the keys that get the dense rows from `first` on, and count them. The frequent come first."""
        cdef int64_t k, attribute, n_weights
        self.first_dense = first
        self.chosen = <int32_t *>self.memory.empty(4 * min(most, self.group.n_keys))
        for k in range(self.group.n_keys):
            attribute = self.group.attribute(k)
            n_weights = weights.starts[attribute + 1] - weights.starts[attribute]
            if self.n_dense < most and FLOATS_PER_WEIGHT * n_weights >= weights.stride:
                self.chosen[self.n_dense] = <int32_t>k
                self.n_dense += 1
        return self.n_dense

    cdef int fill(self, fcrf_rows weights, fcrf_rows rows, int64_t n_values) except -1:
        """Write the dense rows, and make the table."""
        cdef PatternGroup group = self.group
        cdef int64_t n_members = group.patterns.count
        cdef int32_t *entry
        cdef int64_t k, m, attribute
        for k in range(self.n_dense):
            attribute = group.attribute(self.chosen[k])
            for m in range(weights.starts[attribute], weights.starts[attribute + 1]):
                rows.dense[(self.first_dense + k) * rows.stride + weights.columns[m]] += weights.sparse[m]
        if group.views.count != 1 or (n_values + 1) * n_members > min(IDS_PER_KEY * group.n_keys + (1 << 16), MAX_IDS):
            self.table = group.new_table(rows.n_dense)
        else:
            self.n_values = <int32_t>n_values
            self.by_value = <int32_t *>self.memory.table(4 * (n_values + 2) * n_members)
            for k in range(group.n_keys):
                entry = self.entry_of(k)
                if entry[0]:
                    require(False, "a key is repeated")
                entry[0] = rows.n_dense + group.attribute(k) + 1
        for k in range(self.n_dense):
            self.entry_of(self.chosen[k])[0] = <int32_t>(self.first_dense + k + 1)
        return 0

    cdef inline int32_t *entry_of(self, int64_t k) noexcept:
        """Find where the table has the id of one of the group's keys."""
        cdef const int32_t *key = self.group.key(k)
        if self.by_value == NULL:
            return self.table.insert(key + 1, self.table.prefetch(key + 1)) + self.group.members[key[0]]
        return self.by_value + (key[1] + 1) * self.group.patterns.count + self.group.members[key[0]]

    cdef void find(self, const int32_t *values, int64_t first_view, int64_t n_views, int64_t count, bint is_first,
                   int32_t *places) noexcept nogil:
        """Take one of two turns to find so many words' places in the table. The first turn prefetches them."""
        cdef const int32_t *cells[MAX_CELLS]
        cdef int64_t j
        for j in range(self.group.views.count):
            cells[j] = values + (self.group.views.at[j] - first_view)
        if self.by_value == NULL:
            self.table.look_up(cells, n_views, count, PREFETCH if is_first else FIND, places)
        elif is_first:
            for j in range(count):
                places[j] = min(cells[0][j * n_views], self.n_values) + 1
                fcrf_prefetch(self.by_value + places[j] * self.group.patterns.count)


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
        self.weights = weights
        self.first_view = templates.first_view[c]
        self.n_views = templates.first_view[c + 1] - self.first_view
        self.groups = tuple([FoldedGroup(group) for group in groups])

        # A whole word's attributes are read about once, when that word is folded, so they need no dense rows.
        cdef FoldedGroup each
        cdef int64_t most = DENSE_BYTES // (4 * weights.stride)
        cdef int64_t n_dense = 0
        for each in self.groups:
            if not reads_whole_word(templates, each.group):
                n_dense += each.choose_rows(weights.c.states, n_dense, most)
        check_count(n_dense)
        self.memory = Memory()
        self.rows = weights.c.states
        self.rows.n_dense = <int32_t>n_dense
        self.rows.dense = <float *>self.memory.table(4 * (n_dense + 1) * weights.stride)
        self.rows.starts = <int64_t *>(<uintptr_t>self.rows.starts - 8 * n_dense)  # a dense row has no list
        for each in self.groups:
            each.fill(weights.c.states, self.rows, templates.values.count)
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
        cdef const int32_t *values = <int32_t *>column.values.data + (column.n_folded - column.first_new) * self.n_views
        cdef const int32_t *found
        cdef PyObject *group
        cdef int64_t turn, word, g, j, m, width
        for turn in range(2):
            for g in range(n_groups):
                group = PyTuple_GET_ITEM(self.groups, g)
                (<FoldedGroup>group).find(values, self.first_view, self.n_views, count, turn == 0, places + g * count)
        for m in range(n_members):
            g = self.group_numbers.at[m]
            group = PyTuple_GET_ITEM(self.groups, g)
            found = (<FoldedGroup>group).by_value
            width = (<FoldedGroup>group).group.patterns.count
            if found == NULL:
                found = (<FoldedGroup>group).table.ids_at(0)
                width = (<FoldedGroup>group).table.width
            found += self.member_numbers.at[m]
            for word in range(count):
                ids[word * n_members + m] = found[places[g * count + word] * width] - 1
        for word in range(count):
            for j in range(self.offsets.count):
                offsets[word * self.offsets.count + j] = word * n_members + self.starts.at[j]
        offsets[n_rows] = count * n_members
        cdef float *records = <float *>column.rows.extend(count * 4 * self.layout.size)
        write_records(self.weights, &self.rows, offsets, ids, count, self.layout, padded, records)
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
    for folded in folder.groups:
        group = (<FoldedGroup>folded).group
        if group.views.count == 1 and group.views.at[0] == folder.first_view:
            n_taken = min(group.n_keys, most * group.patterns.count)
            ids = np.fromiter(dict.fromkeys([group.key(k)[1] for k in range(n_taken)]), np.int64)
            return templates.values.stored.export(False).take(ids)
    return NO_STRINGS


cdef tuple fold_known_words(TemplateTables templates, tuple folders, list wanted, dict known_words):
    """Fold the known words into a `ColumnWords` for each column, which keeps the values of the `wanted` views."""
    cdef WordCache cache = WordCache(templates, wanted)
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
        column.rows.start_table(4 * (column.words.count * folder.layout.size + folder.weights.stride))
        folder.fold(column, cache.ids)
        column.values = Buffer()
        room = max(room - column.rows.size, 0)
    return cache.columns
