"""Scoring `Tokens` through templates, a block of sequences at a time."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from ..interrupt cimport fcrf_must_stop, raise_if_stopped
from ..memory cimport Buffer, require
from ..text.declarations cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE, fcrf_key
from ..text.pieces cimport PieceIndex
from ..text.reading cimport Reader
from ..text.templates cimport PatternGroup, TemplateTables, count_patterns
from ..text.tokens cimport TokenBuffer, borrow_tokens
from ..text.words cimport ColumnWords, TemplateIndex, WordCache, record_of
from .cues cimport Cue, CueFinder, Passage, end_of_passage
from .declarations cimport *
from .folding cimport ColumnFolder, fold_known_words
from .joins cimport Found, Join, compile_join
from .tagger cimport KEPT_BYTES, Session
from .weights cimport Weights

import numpy as np

from fastcrf._core.strings import NO_STRINGS
from fastcrf._kernels.contract.text import EDGE, STATE

cdef enum:
    PIECE_TOKENS = 1 << 11  # of a long sequence. It is more than any offset
    CACHED_BYTES = 1 << 17  # a table that is no larger needs no prefetching
    JOIN_BYTES = 640 << 10  # of one join's records, so that they stay in the cache
    ALL_JOIN_BYTES = 1 << 23


cdef const int64_t *even_offsets(Buffer offsets, int64_t length, int64_t each) except NULL nogil:
    cdef int64_t *starts = <int64_t *>offsets.room(8 * length + 8)
    cdef int64_t t
    for t in range(length + 1):
        starts[t] = t * each
    return starts


@cython.final
cdef class CompiledTemplates:
    """It has templates and weights as tables that never change, and that all threads share."""
    cdef TemplateTables templates
    cdef tuple folders  # ColumnFolder, for each column
    cdef tuple known  # ColumnWords, for each column
    cdef tuple joins
    cdef tuple hashed, edges  # the groups that are looked up as in training
    cdef int64_t n_terms  # at most
    cdef int64_t n_hashed, n_edges  # patterns
    cdef list joined_views

    def __init__(self, TemplateIndex index not None, Weights weights not None, dict known_words not None,
                 tuple piece_scores not None):
        cdef TemplateTables templates = index.tables
        cdef int64_t room = ALL_JOIN_BYTES
        cdef PatternGroup group
        cdef Join join
        require(weights.c.states.n_dense == 0, "lists of weights")
        require(templates.n_ids[STATE] <= weights.n_state_attributes, "the number of attributes")
        require(templates.n_ids[EDGE] <= weights.n_edge_attributes, "the number of edge attributes")
        by_column = [[] for _ in range(templates.n_columns)]
        joins = []
        hashed = []
        edges = []
        views = set()
        for group in templates.groups:
            cells = [(group.views.at[j], group.offsets.at[j]) for j in range(group.views.count)]
            places = {(templates.views[<int64_t>view].column, offset) for view, offset in cells} or {(0, 0)}
            if len(places) == 1 and not group.is_edge:
                by_column[places.pop()[0]].append(group)
                continue
            views |= {view for view, _ in cells}
            if group.is_edge:
                edges.append(group)
                continue
            join = compile_join(group, templates.values.count, weights.c.states, min(room, JOIN_BYTES))
            if join is None:
                hashed.append(group)
            else:
                joins.append(join)
                room -= join.records.size if join.parts != NULL else 0
        templates.fill_tables(hashed + edges)
        self.templates = templates
        vocabularies = {id(folded.pieces): folded.pieces for folded in piece_scores}
        indexes = {key: PieceIndex(pieces) for key, pieces in vocabularies.items()}
        indexed = [(folded, indexes[id(folded.pieces)]) for folded in piece_scores]
        self.folders = tuple([
            ColumnFolder(templates, c, groups, [pair for pair in indexed if pair[0].column == c], weights)
            for c, groups in enumerate(by_column)
        ])
        self.joined_views = sorted(views)
        self.known = fold_known_words(templates, self.folders, self.joined_views, known_words)
        self.joins = tuple(joins)
        self.hashed = tuple(hashed)
        self.edges = tuple(edges)
        self.n_terms = count_patterns(templates.groups) + sum([len(folded.offsets) for folded in piece_scores])
        self.n_hashed = count_patterns(self.hashed)
        self.n_edges = count_patterns(self.edges)


@cython.final
cdef class TemplateSession(Session):
    """It remembers the words that it had to fold itself, and forgets them at KEPT_BYTES."""
    cdef CompiledTemplates compiled
    cdef WordCache words
    cdef Buffer records  # a line of pointers for each column, and for each join
    cdef Buffer found  # a line of entries for each join, and then how many each has
    cdef Buffer terms, rows, edge_ids, edge_offsets
    cdef CueFinder cue_finder  # None for a model with no context
    cdef const float *cue_scores
    cdef Buffer first_path, margin_rows

    def __init__(self, Weights weights, tuple labels, Reader reader, CompiledTemplates compiled not None, context):
        Session.__init__(self, weights, labels, reader)
        if reader is not None:
            require(len((<TokenBuffer?>self.last_read).columns) == compiled.templates.n_given, "the reader")
        self.compiled = compiled
        self.gap = 2 * compiled.templates.margin + 1
        self.records = Buffer()
        self.found = Buffer()
        self.terms = Buffer()
        self.rows = Buffer()
        self.edge_ids = Buffer()
        self.margin_rows = Buffer()
        self.edge_offsets = Buffer()
        self.forget()
        if context is not None:
            require(compiled.templates.folded_view >= 0 and not self.workspace.varying, "the templates of a context")
            self.cue_finder = CueFinder(context.rules, self.n_labels)
            self.cue_scores = <float *>self.cue_finder.memory.hold(
                context.scores, np.float32, self.cue_finder.n_cues * self.n_labels)
            self.first_path = Buffer()

    cdef int accept(self, given) except -1:
        return self.select(borrow_tokens(given, self.compiled.templates.n_given))

    cdef int forget(self) except -1 with gil:
        columns = tuple([ColumnWords(NO_STRINGS, known) for known in self.compiled.known])
        self.words = WordCache(self.compiled.templates, self.compiled.joined_views, columns)
        return 0

    cdef int64_t remembered_bytes(self) noexcept nogil:
        cdef int64_t total = 0
        cdef PyObject *column
        cdef int64_t c
        for c in range(self.compiled.templates.n_columns):
            column = PyTuple_GET_ITEM(self.words.columns, c)
            total += (<ColumnWords>column).rows.size + (<ColumnWords>column).wanted_values.size
            total += (<ColumnWords>column).words.stored.text.size
            total += (<ColumnWords>column).words.capacity * sizeof(fcrf_key)
        return total

    cdef fcrf_term *column_terms(self, int64_t c, ColumnFolder folder, ColumnWords column, const float **records,
                                 fcrf_term *terms) except NULL nogil:
        """Fill a line of records. Like the next, it appends to `terms` and returns their end."""
        cdef int64_t margin = self.compiled.templates.margin
        cdef const int32_t *words = self.words.line(c) - margin
        cdef int64_t n_known = column.n_known
        cdef int64_t n_bytes = 4 * folder.layout.size
        cdef int64_t n_read = (folder.layout.n_rows - 1) * folder.layout.pitch + self.stride
        cdef int64_t k
        if n_bytes == 0:
            return terms
        if column.n_folded < column.words.count:
            folder.fold(column, self.ids)
        cdef const char *known = column.known.rows.data
        cdef const char *own = column.rows.data
        cdef bint is_large = column.known.rows.size + column.rows.size > CACHED_BYTES
        if column.words.count:
            for k in range(self.words.line_length):
                records[k] = <const float *>record_of(words[k], n_known, known, own, n_bytes)
        else:
            for k in range(self.words.line_length):
                records[k] = <const float *>(known + words[k] * n_bytes)
        for k in range(folder.offsets.count):
            terms[k] = fcrf_term(records + margin + folder.offsets.at[k], k * folder.layout.pitch,
                                 n_read if k == 0 and is_large else 0)
        return terms + folder.offsets.count

    cdef fcrf_term *join_terms(self, Join join, const float **records, fcrf_term *terms) except NULL nogil:
        cdef bint is_large = join.records.size > CACHED_BYTES
        cdef int64_t m
        if join.n_records == 1:
            return terms
        for m in range(join.group.patterns.count):
            terms[m] = fcrf_term(records + (join.group.shifts.at[m] - join.group.lowest), m * self.stride,
                                 join.record_size if m == 0 and is_large else 0)
        return terms + join.group.patterns.count

    cdef float **point_at_rows(self) except NULL nogil:
        """Point at the emissions at each position. A join's entries reach two margins and one beyond the tokens."""
        cdef int64_t reach = 2 * self.compiled.templates.margin + 1
        cdef float **rows = <float **>self.rows.room((self.words.extent + 2 * reach) * sizeof(void *)) + reach
        cdef const int32_t *positions = <int32_t *>self.words.positions.data
        cdef float *emissions = self.workspace.c.emissions
        cdef float *spare = self.workspace.c.alpha
        cdef int64_t stride = self.stride
        cdef int64_t t
        memset(spare, 0, 4 * stride)
        for t in range(-reach, self.words.extent + reach):
            rows[t] = spare
        for t in range(self.words.n_tokens):
            rows[positions[t]] = emissions + t * stride
        return rows

    cdef int sum_compiled(self) except -1 nogil:
        """Sum the emissions of the loaded sequences, from the folded words and the joins."""
        cdef int64_t n_columns = self.compiled.templates.n_columns
        cdef int64_t n_joins = PyTuple_GET_SIZE(self.compiled.joins)
        cdef int64_t length = self.words.line_length
        cdef const float **records = <const float **>self.records.room((n_columns + n_joins) * length * sizeof(void *))
        cdef const float **of_joins = records + n_columns * length
        cdef fcrf_term *terms = <fcrf_term *>self.terms.room(self.compiled.n_terms * sizeof(fcrf_term))
        cdef Found *found = <Found *>self.found.room(n_joins * (length * sizeof(Found) + 8))
        cdef int64_t *n_found = <int64_t *>(found + n_joins * length)
        cdef fcrf_term *end = terms
        cdef float **rows = NULL
        cdef PyObject *join
        cdef int64_t k
        for k in range(n_columns):
            end = self.column_terms(k, <ColumnFolder>PyTuple_GET_ITEM(self.compiled.folders, k),
                                    <ColumnWords>PyTuple_GET_ITEM(self.words.columns, k), records + k * length, end)
        for k in range(n_joins):
            join = PyTuple_GET_ITEM(self.compiled.joins, k)
            n_found[k] = (<Join>join).locate(self.words, of_joins + k * length, found + k * length)
            end = self.join_terms(<Join>join, of_joins + k * length, end)
        self.kernels.sum_terms(terms, end - terms, <int32_t *>self.words.positions.data, self.words.n_tokens,
                               &self.weights.c.transitions, self.workspace.c.emissions)
        for k in range(n_joins):
            if n_found[k]:
                rows = self.point_at_rows() if rows == NULL else rows
                (<Join>PyTuple_GET_ITEM(self.compiled.joins, k)).add_entries(found + k * length, n_found[k], rows)
        return 0

    cdef int score_states(self, int64_t first, int64_t last, fcrf_entries *edges) except -1 nogil:
        cdef bint is_local = self.compiled.templates.case_column < 0 and not self.workspace.varying
        if last == first + 1 and self.bounds[last] - self.bounds[first] > 2 * PIECE_TOKENS:
            if is_local and not self.has_context():
                return self.score_in_pieces(self.bounds[first], self.bounds[last])
        return self.score_sequences(first, last, edges)

    cdef int score_in_pieces(self, int64_t begin, int64_t end) except -1 nogil:
        """Score one long sequence in pieces that stay in the cache, and between which Ctrl-C can stop it.

        Each is scored as a sequence of its own, with a margin on both sides, whose rows are not kept.
        """
        cdef int64_t margin = self.compiled.templates.margin
        cdef int64_t margin_bytes = 4 * margin * self.stride
        cdef char *kept = self.margin_rows.room(margin_bytes + 1)
        cdef float *emissions = self.workspace.c.emissions
        cdef const int64_t *bounds = self.bounds
        cdef int64_t[2] piece
        cdef int64_t start = begin
        self.bounds = piece
        self.sequences.bounds.data = <char *>piece  # if it raises, the session is not used again
        while start < end:
            piece[0] = max(start - margin, begin)
            piece[1] = min(start + PIECE_TOKENS + margin, end)
            self.workspace.c.emissions = emissions + (piece[0] - begin) * self.stride
            memcpy(kept, self.workspace.c.emissions, margin_bytes if start > begin else 0)
            self.score_sequences(0, 1, NULL)
            memcpy(self.workspace.c.emissions, kept, margin_bytes if start > begin else 0)
            fcrf_must_stop(&self.workspace.c.watch, PIECE_TOKENS * self.stride * 16)
            raise_if_stopped(&self.workspace.c.watch)
            start += PIECE_TOKENS
        self.bounds = bounds
        self.sequences.bounds.data = <char *>bounds
        self.workspace.c.emissions = emissions
        return 0

    cdef int score_sequences(self, int64_t first, int64_t last, fcrf_entries *edges) except -1 nogil:
        cdef int64_t length = self.bounds[last] - self.bounds[first]
        cdef int64_t n_hashed = self.compiled.n_hashed
        cdef int64_t n_edges = self.compiled.n_edges
        cdef fcrf_entries entries
        cdef int32_t *ids
        if self.remembered_bytes() > KEPT_BYTES:
            self.forget()
        self.words.load(<TokenBuffer>self.sequences, first, last, False)
        self.sum_compiled()
        if n_hashed:
            ids = <int32_t *>self.ids.room(4 * length * n_hashed)
            self.words.find_attributes(self.compiled.hashed, n_hashed, False, ids)
            entries = fcrf_entries(even_offsets(self.offsets, length, n_hashed), ids, NULL)
            self.kernels.add_scores(&self.weights.c.states, &entries, 0, length, self.workspace.c.emissions)
        if self.weights.c.edges.stride:
            ids = <int32_t *>self.edge_ids.room(4 * length * n_edges)
            self.words.find_attributes(self.compiled.edges, n_edges, False, ids)
            edges[0] = fcrf_entries(even_offsets(self.edge_offsets, length, n_edges), ids, NULL)
        return 0

    # With a context, a block is some whole passages, and is decoded once before its scores are complete.

    cdef inline bint has_context(self) noexcept nogil:
        return self.cue_finder is not None and (<TokenBuffer>self.sequences).text_bounds != NULL

    cdef int64_t end_of_passage(self, int64_t first) noexcept nogil:
        cdef const int64_t *text_bounds = (<TokenBuffer>self.sequences).text_bounds
        cdef int64_t before = 0
        cdef int64_t after = (<TokenBuffer>self.sequences).n_texts
        cdef int64_t middle
        while after - before > 1:
            middle = (before + after) // 2
            if text_bounds[middle] <= first:
                before = middle
            else:
                after = middle
        return end_of_passage(self.bounds, first, max(text_bounds[after], first + 1))

    cdef int64_t end_of_block(self, int64_t first) noexcept nogil:
        cdef int64_t last = Session.end_of_block(self, first)
        while self.has_context() and first < last:
            first = self.end_of_passage(first)
        return max(first, last)

    cdef const fcrf_transitions *score(self, int64_t first, int64_t last, int forms) except NULL nogil:
        cdef const fcrf_transitions *transitions = Session.score(self, first, last, forms)
        cdef int64_t start = first
        cdef int64_t end
        while self.has_context() and start < last:
            end = min(self.end_of_passage(start), last)
            if end - start > 1 and self.bounds[end] > self.bounds[start]:
                self.add_context(start, end, self.bounds[start] - self.bounds[first])
            start = end
        return transitions

    cdef int add_context(self, int64_t first, int64_t last, int64_t n_before) except -1 nogil:
        """Add the scores of a passage's cues. The block has so many tokens before it."""
        cdef int32_t *path = <int32_t *>self.first_path.room(4 * (self.bounds[last] - self.bounds[first]))
        cdef float *of_block = self.workspace.c.emissions
        cdef float *emissions = of_block + n_before * self.stride
        self.workspace.c.emissions = emissions
        self.decode(&self.weights.c.transitions, first, last, path)  # if it raises, the workspace is not used again
        self.workspace.c.emissions = of_block
        cdef Passage passage = Passage(
            self.bounds + first, last - first, <uint64_t *>self.words.traits.data + n_before, path, emissions,
            self.weights.c.transitions.scores, self.stride)
        self.cue_finder.cues.size = 0
        self.cue_finder.find(&passage, 0)
        cdef const Cue *cues = <Cue *>self.cue_finder.cues.data
        cdef int64_t j, k
        for k in range(self.cue_finder.cues.size // <int64_t>sizeof(Cue)):
            for j in range(self.n_labels):
                emissions[cues[k].token * self.stride + j] += self.cue_scores[cues[k].number * self.n_labels + j]
        return 0
