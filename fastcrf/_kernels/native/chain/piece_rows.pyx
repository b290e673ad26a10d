"""The scores of a word's vector, which are the mean of its pieces' rows."""

cimport cython
from libc.stdint cimport int32_t

from ..text.declarations cimport fcrf_prefetch
from ..text.utf8 cimport Text
from ..text.words cimport AT_ONCE

import numpy as np

cdef enum:
    MOST_FETCHED = 128  # floats of one piece


@cython.final
cdef class PieceRows:
    def __init__(self, folded, PieceIndex index not None, rows, int64_t n_labels):
        self.views = ViewChain(folded.views)
        self.index = index
        self.memory = Memory()
        self.rows = IntList(rows)
        self.n_labels = n_labels
        self.scores = <float *>self.memory.hold(folded.scores, np.float32, index.index.count * len(rows) * n_labels)

    cdef int add_to(self, ColumnWords column, int64_t first, int64_t last, Buffer scratch, float *records,
                    int64_t pitch, int64_t size) except -1 nogil:
        """Add the scores of up to AT_ONCE words' pieces.

        All are split, and their rows prefetched, before the first is added.
        """
        cdef const int64_t *offsets = column.words.stored.offsets()
        cdef const char *text = column.words.stored.text.data
        cdef int64_t n_floats = self.rows.count * self.n_labels
        cdef int64_t[AT_ONCE] counts
        cdef const int32_t *ids
        cdef const float *given
        cdef float *row
        cdef float share
        cdef Text word
        cdef int64_t j, k, m, w
        column.piece_ids.size = 0
        for w in range(first, last):
            self.views.apply(Text(text + offsets[w], offsets[w + 1] - offsets[w]), scratch, &word)
            counts[w - first] = self.index.find_pieces(word, column.piece_ids)
            ids = <int32_t *>(column.piece_ids.data + column.piece_ids.size) - counts[w - first]
            for k in range(counts[w - first]):
                for j in range(0, min(n_floats, MOST_FETCHED) + 15, 16):
                    fcrf_prefetch(self.scores + ids[k] * n_floats + j)
        ids = <int32_t *>column.piece_ids.data
        for w in range(last - first):
            share = <float>1 / max(counts[w], 1)
            for k in range(counts[w]):
                given = self.scores + ids[k] * n_floats
                for m in range(self.rows.count):
                    row = records + w * size + self.rows.at[m] * pitch
                    for j in range(self.n_labels):
                        row[j] += share * given[m * self.n_labels + j]
            ids += counts[w]
        return 0
