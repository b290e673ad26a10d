# Tagging raw tokens. All templates that read one cell are summed into a row for each (word, offset) when the word is
# first met, so a word met before costs one look-up and a few row additions. A thread forgets its words at KEPT_BYTES.

cdef const int64_t *even_offsets(Buffer offsets, int64_t length, int64_t each) except NULL nogil:
    cdef int64_t *starts = <int64_t *>offsets.room(8 * length + 8)
    cdef int64_t t
    for t in range(length + 1):
        starts[t] = t * each
    return starts


@cython.final
cdef class Fold:
    """The offsets at which one column is read, and the patterns summed at each."""
    cdef Chosen offsets, patterns
    cdef Chosen starts  # offsets + 1, into `patterns`

    def __init__(self, dict by_offset):
        self.offsets = Chosen(list(by_offset))
        self.patterns = Chosen([p for patterns in by_offset.values() for p in patterns])
        self.starts = Chosen(arrays.bounds_of([len(patterns) for patterns in by_offset.values()]))


@cython.final
cdef class FoldingTagger(Tagger):
    cdef TemplateReader templates
    cdef tuple folds  # one for each column
    cdef Chosen joined, edges  # the patterns that are looked up at every token
    cdef list joined_views

    def __init__(self, TemplateReader reader, Weights weights, tuple labels):
        Tagger.__init__(self, reader, weights, labels)
        counts = [(<Buffer>keys).size // (4 * reader.key_width) for keys in reader.keys]
        require(counts == [weights.n_state_attributes, weights.n_edge_attributes], "the number of attributes")
        views, patterns = reader.program.views, reader.program.patterns
        by_column, joined, edges = [{} for _ in range(reader.n_columns)], [], []
        for p, pattern in enumerate(patterns):
            places = {(views[view].column, offset) for view, offset in pattern.cells} or {(0, 0)}
            if pattern.is_edge or len(places) > 1:
                (edges if pattern.is_edge else joined).append(p)
            else:
                column, offset = places.pop()
                by_column[column].setdefault(offset, []).append(p)
        self.templates, self.folds = reader, tuple([Fold(by_offset) for by_offset in by_column])
        self.joined, self.edges = Chosen(joined), Chosen(edges)
        self.joined_views = sorted({view for p in joined + edges for view, _ in patterns[p].cells})

    cdef int forget(self, Scratch scratch) except -1 with gil:
        scratch.words = Words(self.templates, self.joined_views)
        return 0

    cdef int64_t remembered_bytes(self, Words words) noexcept nogil:
        cdef int64_t c, total = 0
        cdef PyObject *column
        for c in range(self.templates.n_columns):
            column = PyTuple_GET_ITEM(words.columns, c)
            total += (<Column>column).rows.size + (<Column>column).values.size + (<Column>column).words.text.size
            total += (<Column>column).words.capacity * sizeof(fcrf_key)
        return total

    cdef int fold_words(self, int64_t c, Fold fold, Column column, Scratch scratch) except -1 nogil:
        """Appends the rows of the words that are new."""
        cdef int64_t first_view = self.templates.first_view[c], n_views = self.templates.first_view[c + 1] - first_view
        cdef int64_t n_new = column.words.count - column.n_folded, n_rows = n_new * fold.offsets.count
        cdef int64_t word, k, m, j, p, at = 0, row = 0, n_bytes = 4 * n_rows * self.weights.stride
        cdef int32_t *ids = <int32_t *>scratch.ids.room(4 * n_new * fold.patterns.count)
        cdef int64_t *offsets = <int64_t *>scratch.offsets.room(8 * n_rows + 8)
        cdef const PatternPlan *pattern
        cdef const int32_t *values
        cdef int32_t[MAX_CELLS] key
        offsets[0] = 0
        for word in range(column.n_folded, column.words.count):
            values = <int32_t *>column.values.data + word * n_views
            for k in range(fold.offsets.count):
                for m in range(fold.starts.numbers[k], fold.starts.numbers[k + 1]):
                    p = fold.patterns.numbers[m]
                    pattern = self.templates.patterns + p
                    for j in range(pattern.arity):
                        key[j] = values[pattern.views[j] - first_view]
                        if key[j] < 0:
                            break
                    else:
                        ids[at] = (<Tuples>PyTuple_GET_ITEM(self.templates.tables, p)).find(key, pattern.arity)
                        at += ids[at] >= 0
                row += 1
                offsets[row] = at
        cdef float *rows = <float *>column.rows.extend(n_bytes)
        cdef fcrf_entries entries = fcrf_entries(offsets, ids, NULL)
        memset(rows, 0, n_bytes)
        self.weights.kernels.add_scores(&self.weights.c.states, &entries, 0, n_rows, rows)
        column.n_folded = column.words.count
        return 0

    cdef int add_column(self, int64_t c, Fold fold, Column column, int64_t length, Scratch scratch) except -1 nogil:
        cdef int64_t t, k, each = fold.offsets.count
        if each == 0:
            return 0
        if column.n_folded < column.words.count:
            self.fold_words(c, fold, column, scratch)
        cdef int32_t *ids = <int32_t *>scratch.ids.room(4 * length * each)
        cdef const int32_t *words
        for k in range(each):
            words = scratch.words.line(self.templates, c) + fold.offsets.numbers[k]
            for t in range(length):
                ids[t * each + k] = <int32_t>(words[t] * each + k)
        cdef fcrf_entries entries = fcrf_entries(even_offsets(scratch.offsets, length, each), ids, NULL)
        cdef fcrf_rows rows = fcrf_rows(
            self.weights.stride, <int32_t>(column.n_folded * each), <float *>column.rows.data, NULL, NULL, NULL)
        self.weights.kernels.add_scores(&rows, &entries, 0, length, scratch.workspace.c.emissions)
        return 0

    cdef int score(self, Parsed parsed, int64_t first, int64_t length, Scratch scratch, fcrf_entries *edges) except -1 nogil:
        cdef fcrf_entries entries
        cdef int32_t *ids
        cdef int64_t c
        if scratch.words is None or self.remembered_bytes(scratch.words) > KEPT_BYTES:
            self.forget(scratch)
        scratch.words.load(self.templates, parsed, first, length, False)
        for c in range(self.templates.n_columns):
            self.add_column(c, <Fold>PyTuple_GET_ITEM(self.folds, c), <Column>PyTuple_GET_ITEM(scratch.words.columns, c), length, scratch)
        if self.joined.count:
            ids = <int32_t *>scratch.ids.room(4 * length * self.joined.count)
            scratch.words.find_attributes(self.templates, self.joined, length, False, ids)
            entries = fcrf_entries(even_offsets(scratch.offsets, length, self.joined.count), ids, NULL)
            self.weights.kernels.add_scores(&self.weights.c.states, &entries, 0, length, scratch.workspace.c.emissions)
        if self.weights.c.edges.stride:
            ids = <int32_t *>scratch.edge_ids.room(4 * length * self.edges.count)
            scratch.words.find_attributes(self.templates, self.edges, length, False, ids)
            edges[0] = fcrf_entries(even_offsets(scratch.edge_offsets, length, self.edges.count), ids, NULL)
        return 0
