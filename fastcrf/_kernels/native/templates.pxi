# Raw tokens through templates. Functions run once for each distinct word, and attributes are keyed by integers.

cdef enum:
    MAX_CELLS = 16
    AHEAD = 12  # tokens between the prefetch of a cell and its use

ctypedef struct ViewPlan:
    int32_t column, parent, argument
    Function function
    bint keyed  # whether a pattern reads it, so that it needs a value id

ctypedef struct PatternPlan:
    int32_t arity
    bint is_edge
    int32_t[MAX_CELLS] views, offsets


@cython.final
cdef class TemplateReader(Reader):
    cdef Memory memory
    cdef object program
    cdef tuple python_views, tables  # a Tuples for each pattern
    cdef tuple keys  # a Buffer for the states, and one for the edges
    cdef Strings values
    cdef Words learning
    cdef ViewPlan *views
    cdef PatternPlan *patterns
    cdef int64_t *first_view  # columns + 1
    cdef int64_t n_columns, n_views, n_patterns, key_width
    cdef int64_t margin  # the furthest offset

    def __init__(self, program, values, keys, edge_keys):
        cdef int64_t v, p, j
        self.memory, self.program, self.python_views = Memory(), program, program.views
        self.n_columns, self.n_views, self.n_patterns = program.n_columns, len(program.views), len(program.patterns)
        self.key_width = program.key_width
        require(self.n_columns > 0 and self.key_width <= MAX_CELLS + 1, "the program's size")
        self.views = <ViewPlan *>self.memory.zeros(self.n_views * sizeof(ViewPlan))
        self.patterns = <PatternPlan *>self.memory.zeros(self.n_patterns * sizeof(PatternPlan))
        self.first_view = <int64_t *>self.memory.hold_bounds(
            np.searchsorted([view.column for view in program.views], np.arange(self.n_columns + 1)), self.n_views)
        for v, view in enumerate(program.views):
            self.views[v] = ViewPlan(view.column, view.parent, view.argument, FUNCTIONS.get(view.function, IN_PYTHON), False)
        for p, pattern in enumerate(program.patterns):
            self.patterns[p].arity, self.patterns[p].is_edge = len(pattern.cells), pattern.is_edge
            for j, (v, offset) in enumerate(pattern.cells):
                self.patterns[p].views[j], self.patterns[p].offsets[j] = <int32_t>v, offset
                self.views[v].keyed = True
                self.margin = max(self.margin, abs(offset))
        self.values, self.keys = Strings(values), (Buffer(), Buffer())
        sizes = sum(np.bincount(each[:, 0], minlength=self.n_patterns) for each in (keys, edge_keys))
        require(len(sizes) == self.n_patterns, "a key has no template")
        self.tables = tuple([Tuples(self.patterns[p].arity, sizes[p]) for p in range(self.n_patterns)])
        self.index(keys, False)
        self.index(edge_keys, True)

    cdef int index(self, const int32_t[:, ::1] keys, bint is_edge) except -1:
        cdef int64_t id, count = keys.shape[0]
        cdef uint64_t[LOOKAHEAD] homes
        cdef const int32_t *key
        cdef int32_t *slot
        cdef PyObject *table
        require(keys.shape[1] == self.key_width, "the keys' width")
        check_count(count)
        memcpy((<Buffer>self.keys[is_edge]).extend(4 * count * self.key_width), &keys[0, 0], 4 * count * self.key_width)
        for id in range(count + LOOKAHEAD):  # each slot is prefetched LOOKAHEAD keys before it is filled
            if id >= LOOKAHEAD:
                key = &keys[id - LOOKAHEAD, 0]
                table = PyTuple_GET_ITEM(self.tables, key[0])
                slot = (<Tuples>table).probe(key + 1, homes[id % LOOKAHEAD], (<Tuples>table).arity)
                require(slot[0] == 0 and self.patterns[key[0]].is_edge == is_edge, "a key is repeated or misplaced")
                (<Tuples>table).insert(slot, key + 1, id - LOOKAHEAD)
            if id < count:
                table = PyTuple_GET_ITEM(self.tables, keys[id, 0])
                homes[id % LOOKAHEAD] = (<Tuples>table).home(&keys[id, 0] + 1, (<Tuples>table).arity)
                fcrf_prefetch((<Tuples>table).slots + homes[id % LOOKAHEAD] * ((<Tuples>table).arity + 1))
        return 0

    cdef int32_t learn_key(self, int64_t p, const int32_t *key) except -2 nogil:
        cdef PyObject *table = PyTuple_GET_ITEM(self.tables, p)
        cdef PyObject *keys = PyTuple_GET_ITEM(self.keys, self.patterns[p].is_edge)
        cdef int64_t j, arity = self.patterns[p].arity, id = (<Buffer>keys).size // (4 * self.key_width)
        cdef int32_t *row = <int32_t *>(<Buffer>keys).extend(4 * self.key_width)
        row[0] = <int32_t>p
        for j in range(self.key_width - 1):
            row[1 + j] = key[j] if j < arity else 0
        (<Tuples>table).insert((<Tuples>table).probe(key, (<Tuples>table).home(key, arity), arity), key, id)
        return <int32_t>id

    cdef int add_tokens(self, Parsed parsed, tokens) except -1:
        cdef PyObject *listed = <PyObject *>tokens
        cdef PyObject **cells
        cdef int64_t column, start, n_cells
        for start in range(min(AHEAD, PySequence_Fast_GET_SIZE(listed))):
            prefetch_items(PySequence_Fast_ITEMS(listed)[start])
        while parsed.position < PySequence_Fast_GET_SIZE(listed):
            token = <object>PySequence_Fast_ITEMS(listed)[parsed.position]
            if parsed.position + AHEAD < PySequence_Fast_GET_SIZE(listed):
                prefetch_items(PySequence_Fast_ITEMS(listed)[parsed.position + AHEAD])
            if type(token) is not tuple:
                token = (token,) if not isinstance(token, (tuple, list)) else tuple(token)
            cells, n_cells = PySequence_Fast_ITEMS(<PyObject *>token), PySequence_Fast_GET_SIZE(<PyObject *>token)
            for column in range(self.n_columns):
                if n_cells != self.n_columns or not PyUnicode_Check(cells[column]):
                    raise inputs.wrong_token(token[0] if n_cells == 1 else token, self.n_columns, parsed.number, parsed.position)
                start = parsed.text.size
                append_string(parsed.text, cells[column])
                parsed.close_span(start)
            parsed.position += 1
        return 0

    def cells(self, bytes text not None, spans, bounds):
        cdef Parsed parsed = Parsed(self)
        cdef Memory memory = Memory()
        cdef int64_t n_spans = len(spans) * self.n_columns, size = len(text)
        cdef const int64_t *places = hold_spans(spans, n_spans, size, memory)
        cdef const int64_t *ends = memory.hold_bounds(bounds, len(spans))
        parsed.n_tokens, parsed.n_sequences = len(spans), len(bounds) - 1
        cdef const char *data = text
        with nogil:
            memcpy(parsed.text.extend(size), data, size)
            memcpy(parsed.spans.extend(16 * n_spans), places, 16 * n_spans)
            memcpy(parsed.sequence_bounds.extend(8 * parsed.n_sequences), ends + 1, 8 * parsed.n_sequences)
        return parsed

    def encode(self, Parsed parsed not None, bint learn):
        require(parsed.reader is self, "another reader's sequences")
        if learn and self.learning is None:
            self.learning = Words(self, range(self.n_views))
        cdef Words words = self.learning if learn else Words(self, range(self.n_views))
        cdef Chosen states = Chosen([p for p in range(self.n_patterns) if not self.patterns[p].is_edge])
        cdef Chosen edges = Chosen([p for p in range(self.n_patterns) if self.patterns[p].is_edge])
        ids = [np.empty(parsed.n_tokens * count, np.int32) for count in (states.count, edges.count)]
        cdef int32_t *state_ids = <int32_t *>address(ids[0])
        cdef int32_t *edge_ids = <int32_t *>address(ids[1])
        cdef const int64_t *bounds = <int64_t *>parsed.sequence_bounds.data
        cdef int64_t s, length
        if learn:
            check_count(max([(<Buffer>keys).size for keys in self.keys]) // (4 * self.key_width) + ids[0].size + ids[1].size)
        with nogil:
            for s in range(parsed.n_sequences):
                length = bounds[s + 1] - bounds[s]
                words.load(self, parsed, bounds[s], length, learn)
                words.find_attributes(self, states, length, learn, state_ids + bounds[s] * states.count)
                words.find_attributes(self, edges, length, learn, edge_ids + bounds[s] * edges.count)
        tokens = np.arange(parsed.n_tokens + 1, dtype=np.int64)
        return arrays.Batch(
            parsed.bounds,
            arrays.Entries(tokens * states.count, ids[0], None),
            arrays.Entries(tokens * edges.count, ids[1], None) if edges.count else None,
        )

    def vocabulary(self):
        return self.values.texts(), *[(<Buffer>keys).copy(np.int32).reshape(-1, self.key_width) for keys in self.keys]


cdef const int64_t *hold_spans(spans, int64_t count, int64_t size, Memory memory) except? NULL:
    cdef const int64_t *places = <int64_t *>memory.hold(spans, np.int64, 2 * count)
    cdef bint outside = False
    cdef int64_t k
    with nogil:
        for k in range(count):
            outside |= (places[2 * k] < 0) | (places[2 * k] > places[2 * k + 1]) | (places[2 * k + 1] > size)
    require(not outside, "a span is out of range")
    return places


@cython.final
cdef class Chosen:
    """Some numbers, readable without the GIL."""
    cdef Memory memory
    cdef const int32_t *numbers
    cdef int64_t count

    def __init__(self, numbers):
        self.memory, self.count = Memory(), len(numbers)
        self.numbers = <int32_t *>self.memory.hold(numbers, np.int32, self.count)


@cython.final
cdef class Column:
    """The distinct words met in one column, after the two markers."""
    cdef Strings words
    cdef Buffer values  # words x the column's views: value ids, or -1 for a value that no attribute has
    cdef int64_t n_described
    cdef Buffer rows  # see folding.pxi
    cdef int64_t n_folded

    def __init__(self):
        self.words, self.values, self.rows = Strings(arrays.Texts.of(arrays.MARKERS)), Buffer(), Buffer()


@cython.final
cdef class Words:
    """One thread's memory of words, and the sequence that it is working on, with a margin of markers at each end."""
    cdef tuple columns
    cdef Chosen wanted  # the views that `load` lays out
    cdef Buffer laid_out  # the word ids of each column, then the value ids of each view
    cdef Buffer texts
    cdef int64_t span  # the sequence's length and both margins

    def __init__(self, TemplateReader reader, wanted):
        self.columns = tuple([Column() for _ in range(reader.n_columns)])
        self.wanted = Chosen([v for v in wanted if reader.views[v].keyed])
        self.laid_out, self.texts = Buffer(), Buffer()

    cdef inline int32_t *line(self, TemplateReader reader, int64_t number) noexcept nogil:
        return <int32_t *>self.laid_out.data + number * self.span + reader.margin

    cdef int describe(self, TemplateReader reader, int64_t c, Column column, bint learn) except -1 nogil:
        """Works out the views of the words that are new."""
        cdef int64_t first = reader.first_view[c], n_views = reader.first_view[c + 1] - first, word, v, room
        cdef const int64_t *offsets = <int64_t *>column.words.offsets.data
        cdef const ViewPlan *view
        cdef int32_t *values
        cdef Text *texts
        cdef Text cell
        cdef char *out
        for word in range(column.n_described, column.words.count):
            cell = Text(column.words.text.data + offsets[word], offsets[word + 1] - offsets[word])
            room = view_room(cell.length)
            values = <int32_t *>column.values.room(4 * n_views)
            texts = <Text *>self.texts.room(n_views * (sizeof(Text) + room))
            for v in range(n_views):
                view, out = reader.views + first + v, <char *>(texts + n_views) + v * room
                if word < 2 or view.function == CELL:
                    texts[v] = cell
                elif not apply_function(view.function, view.argument, texts[view.parent - first], out, texts + v):
                    apply_in_python(PyTuple_GET_ITEM(reader.python_views, first + v), texts[view.parent - first], out, room, texts + v)
                values[v] = reader.values.find(texts[v].data, texts[v].length, learn) if view.keyed else -1
            column.values.size += 4 * n_views
            column.n_described += 1
        return 0

    cdef int load(self, TemplateReader reader, Parsed parsed, int64_t first, int64_t length, bint learn) except -1 nogil:
        cdef const int64_t *spans = <int64_t *>parsed.spans.data + 2 * first * reader.n_columns
        cdef int64_t c, k, t, v, n_views, margin = reader.margin
        cdef PyObject *column
        cdef const int32_t *values
        cdef int32_t *words
        cdef int32_t *out
        self.span = length + 2 * margin
        self.laid_out.room(4 * self.span * (reader.n_columns + reader.n_views))
        for c in range(reader.n_columns):
            column, words = PyTuple_GET_ITEM(self.columns, c), self.line(reader, c)
            for t in range(margin):
                words[-1 - t], words[length + t] = 0, 1
            if reader.first_view[c] == reader.first_view[c + 1]:
                memset(words, 0, 4 * length)
            else:
                (<Column>column).words.find_all(parsed.text.data, spans + 2 * c, 2 * reader.n_columns, length, True, words)
            if (<Column>column).n_described < (<Column>column).words.count:
                self.describe(reader, c, <Column>column, learn)
        for k in range(self.wanted.count):
            v = self.wanted.numbers[k]
            c = reader.views[v].column
            n_views = reader.first_view[c + 1] - reader.first_view[c]
            values = <int32_t *>(<Column>PyTuple_GET_ITEM(self.columns, c)).values.data + v - reader.first_view[c]
            words, out = self.line(reader, c), self.line(reader, reader.n_columns + v)
            for t in range(-margin, length + margin):
                out[t] = values[words[t] * n_views]
        return 0

    cdef inline int find_pattern(self, TemplateReader reader, int64_t p, int64_t arity, int64_t length, bint learn,
                                 bint probe, int32_t *ids, int64_t step) except -1 nogil:
        """Without `probe`, only prefetches each key's slot, and leaves its number in `ids`."""
        cdef const PatternPlan *pattern = reader.patterns + p
        cdef PyObject *table = PyTuple_GET_ITEM(reader.tables, p)
        cdef uint64_t capacity = (<Tuples>table).capacity, home
        cdef const int32_t *cells[MAX_CELLS]
        cdef int32_t[MAX_CELLS] key
        cdef int64_t t, j
        for j in range(arity):
            cells[j] = self.line(reader, reader.n_columns + pattern.views[j]) + pattern.offsets[j]
        if pattern.is_edge and length:  # no step leads into the first token
            ids[0] = -1
        for t in range(pattern.is_edge, length):
            for j in range(arity):
                key[j] = cells[j][t]
            if not probe:
                home = (<Tuples>table).home(key, arity)
                fcrf_prefetch((<Tuples>table).slots + home * (arity + 1))
                ids[t * step] = <int32_t>home
                continue
            home = <uint32_t>ids[t * step] if (<Tuples>table).capacity == capacity else (<Tuples>table).home(key, arity)
            ids[t * step] = (<Tuples>table).probe(key, home, arity)[0] - 1
            if learn and ids[t * step] < 0:
                ids[t * step] = reader.learn_key(p, key)
        return 0

    cdef inline int sweep(self, TemplateReader reader, Chosen patterns, int64_t length, bint learn, bint probe,
                          int32_t *ids) except -1 nogil:
        cdef int64_t k, p, arity
        for k in range(patterns.count):
            p = patterns.numbers[k]
            arity = reader.patterns[p].arity
            if arity == 1:
                self.find_pattern(reader, p, 1, length, learn, probe, ids + k, patterns.count)
            elif arity == 2:
                self.find_pattern(reader, p, 2, length, learn, probe, ids + k, patterns.count)
            elif arity == 3:
                self.find_pattern(reader, p, 3, length, learn, probe, ids + k, patterns.count)
            else:
                self.find_pattern(reader, p, arity, length, learn, probe, ids + k, patterns.count)
        return 0

    cdef int find_attributes(self, TemplateReader reader, Chosen patterns, int64_t length, bint learn,
                             int32_t *ids) except -1 nogil:
        """ids (length x patterns) for the loaded sequence."""
        self.sweep(reader, patterns, length, False, False, ids)
        return self.sweep(reader, patterns, length, learn, True, ids)
