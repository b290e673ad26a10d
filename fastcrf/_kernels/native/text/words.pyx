"""From `Tokens` to the attributes of templates. Each distinct word's views are worked out once."""

cimport cython
from cpython.object cimport PyObject
from libc.string cimport memcpy, memset

from ..memory cimport address
from .declarations cimport *
from .functions cimport CELL, PREFIX, SUFFIX, view_room
from .sentences cimport N_SPACES
from .tables cimport FIND, INSERT, MAX_CELLS, PREFETCH, check_count
from .templates cimport ViewPlan, count_patterns
from .tokens cimport borrow_tokens
from .traits cimport HAS_LOWER, HAS_UPPER, traits_of
from .utf8 cimport Text, next_character
from .views cimport CompiledView

from bisect import bisect_left

import numpy as np

from fastcrf._core.strings import Strings, encode_text
from fastcrf._kernels.contract.sentences import FACTS
from fastcrf._kernels.contract.text import EDGE, STATE, UNKNOWN_WORD, Batch, Entries, Hiding

cdef uint8_t HIDES_DIGITS = Hiding.DIGITS


cdef bint has_digit(StringBuffer strings, int64_t number) noexcept nogil:
    cdef Text text = Text(strings.text.data, strings.offsets()[number + 1])
    cdef int64_t at = strings.offsets()[number]
    while at < text.length:
        if Py_UNICODE_ISDIGIT(next_character(text, &at)):
            return True
    return False


cdef tuple first_columns(TemplateTables templates):
    """Make the columns with the words that they all begin with: the padding, and then a fact's values."""
    listed = [[]] * templates.n_given + [list(map(encode_text, FACTS[fact])) for fact in templates.facts]
    return tuple([ColumnWords(Strings.of([*templates.padding, *values])) for values in listed])


@cython.final
cdef class ColumnWords:
    """It has the distinct words met in one column, after the padding.

    Threads share the words that are `known`, which never change. Each has its own for the rest, whose ids follow on.
    """

    def __init__(self, first_words, ColumnWords known=None):
        self.known = known
        self.n_known = 0 if known is None else known.words.count
        self.words = StringIndex(first_words)
        self.values = Buffer()
        self.wanted_values = Buffer()
        self.traits = Buffer()
        self.rows = Buffer()
        self.piece_ids = Buffer()

    cdef int fix(self, words) except -1:
        """Add those of some `Strings` that the table takes. From then on, only the table finds words."""
        cdef StringBuffer given = StringBuffer()
        cdef StringBuffer stored = self.words.stored
        cdef char *out
        cdef int64_t k, length
        self.memory = Memory()
        self.table.n_buckets = 3 * words.n_strings // 2 + 1024
        self.table.slots = <fcrf_short_word *>self.memory.table(2 * self.table.n_buckets * sizeof(fcrf_short_word))
        given.borrow(words, Memory())
        cdef const int64_t *offsets = given.offsets()
        for k in range(given.count()):
            length = offsets[k + 1] - offsets[k]
            out = stored.text.room(length)
            memcpy(out, given.text.data + offsets[k], length)
            if fcrf_add_word(self.table, out, length, self.words.count):
                stored.text.size += length
                stored.close()
                self.words.count += 1
        return 0

    cdef int find(self, StringBuffer cells, int64_t first, int64_t count, Buffer scratch, int32_t *ids) except -1 nogil:
        """Find the ids of so many cells, with new ones for words that are new."""
        if not self.n_known:
            return self.words.find_run(cells, first, count, True, ids)
        cdef int64_t *spans = <int64_t *>scratch.room(24 * count)
        cdef int32_t *missed = <int32_t *>(spans + 2 * count)
        cdef int32_t *late_ids = missed + count
        cdef const int64_t *offsets = cells.offsets() + first
        cdef int64_t n_missed = 0
        cdef int32_t signs = 0
        cdef int64_t k
        fcrf_find_words(self.known.table, cells.text.data, cells.text.size + cells.text.slack, offsets, count, ids)
        for k in range(count):
            signs |= ids[k]
        if signs >= 0:
            return 0
        for k in range(count):
            missed[n_missed] = <int32_t>k
            n_missed += ids[k] < 0
        for k in range(n_missed):
            spans[2 * k] = offsets[missed[k]]
            spans[2 * k + 1] = offsets[missed[k] + 1]
        self.words.find_spans(cells.text, spans, 2, n_missed, True, late_ids)
        for k in range(n_missed):
            ids[missed[k]] = <int32_t>self.n_known + late_ids[k]
        return 0


@cython.final
cdef class WordCache:
    """It is one thread's memory of words, and the sequences that it is working on.

    Those lie end to end in lines, each sequence with a margin of padding on both sides.
    """

    def __init__(self, TemplateTables templates, wanted, tuple columns=None):
        self.templates = templates
        self.columns = columns or first_columns(templates)
        keyed = sorted([v for v in wanted if templates.views[v].keyed])
        self.wanted = IntList(keyed)
        first_views = [templates.first_view[c] for c in range(templates.n_columns + 1)]
        self.first_wanted = IntList([bisect_left(keyed, v) for v in first_views])
        self.lines = Buffer()
        self.positions = Buffer()
        self.traits = Buffer()
        self.texts = Buffer()
        self.spans = Buffer()
        self.places = Buffer()
        self.ids = Buffer()

    cdef int describe(self, int64_t c, ColumnWords column, bint learn) except -1 nogil:
        """Work out the views of the words that are new."""
        cdef int64_t n_views = self.templates.first_view[c + 1] - self.templates.first_view[c]
        cdef int64_t n_new = column.words.count - column.n_described
        column.first_new = column.n_described
        column.values.size = 0
        column.values.room(4 * n_views * n_new)
        column.wanted_values.room(4 * (self.first_wanted.at[c + 1] - self.first_wanted.at[c]) * n_new)
        while column.n_described < column.words.count:
            self.describe_some(c, column, min(column.n_described + AT_ONCE, column.words.count), learn)
        return 0

    cdef int describe_some(self, int64_t c, ColumnWords column, int64_t last, bint learn) except -1 nogil:
        cdef int64_t first = self.templates.first_view[c]
        cdef int64_t n_views = self.templates.first_view[c + 1] - first
        cdef int64_t count = (last - column.n_described) * n_views
        cdef const int64_t *offsets = column.words.stored.offsets()
        cdef int64_t *spans = <int64_t *>self.spans.room(16 * count)  # of each view in self.texts
        cdef Text *texts = <Text *>self.places.room(n_views * sizeof(Text))
        cdef const ViewPlan *view
        cdef PyObject *compiled
        cdef Text cell
        cdef char *out
        cdef int64_t folded = self.templates.folded_view if c == 0 else -1
        cdef int64_t usual = self.templates.n_markers - column.n_known if c >= self.templates.n_given else -1
        cdef int64_t word, v, room
        self.texts.size = 0
        for word in range(column.n_described, last):
            cell.length = offsets[word + 1] - offsets[word]
            room = view_room(max(cell.length, self.templates.longest_value))
            out = self.texts.room((n_views + 1) * room)
            cell.data = out
            memcpy(out, column.words.stored.text.data + offsets[word], cell.length)
            out += cell.length
            for v in range(n_views):
                view = self.templates.views + first + v
                if column.n_known + word < self.templates.n_markers or view.function == CELL:
                    texts[v] = cell
                else:
                    compiled = PyTuple_GET_ITEM(self.templates.compiled_views, first + v)
                    (<CompiledView>compiled).apply(texts[view.parent - first], out, room, texts + v)
                if texts[v].data == out:
                    out += texts[v].length
                spans[0] = texts[v].data - self.texts.data if view.keyed and word != usual else -1
                spans[1] = spans[0] + texts[v].length
                spans += 2
            self.texts.size = out - self.texts.data
            if folded >= 0:
                column.traits.push(<int64_t>traits_of(texts[self.templates.views[folded].parent], texts[folded]))
        cdef int32_t *ids = <int32_t *>column.values.room(4 * count)
        self.templates.values.find_spans(self.texts, spans - 2 * count, 2, count, learn, ids)
        if c == 0 and self.templates.has_whole_views and not learn:
            for word in range(max(column.n_described, self.templates.n_markers - column.n_known), last):
                self.mark_unknown(ids + (word - column.n_described) * n_views)
        cdef const int32_t *wanted = self.wanted.at + self.first_wanted.at[c]
        cdef int64_t n_wanted = self.first_wanted.at[c + 1] - self.first_wanted.at[c]
        cdef int32_t *kept = <int32_t *>column.wanted_values.extend(4 * n_wanted * (last - column.n_described))
        for word in range(last - column.n_described):
            for v in range(n_wanted):
                kept[word * n_wanted + v] = ids[word * n_views + wanted[v] - first]
        column.values.size += 4 * count
        column.n_described = last
        return 0

    cdef void mark_unknown(self, int32_t *ids) noexcept nogil:
        """Change the ids of one word's whole views, if no attribute has that word."""
        cdef int32_t word = ids[self.templates.folded_view]
        cdef int64_t v
        if word < 0 or (word < self.templates.n_given_values and not self.templates.is_word[word]):
            for v in range(self.templates.first_view[1]):
                if self.templates.views[v].is_whole:
                    ids[v] = self.templates.unknown_word

    cdef int find_traits(self, const int32_t *ids) except -1 nogil:
        """List each token's traits, from the id of its word."""
        cdef PyObject *column = PyTuple_GET_ITEM(self.columns, 0)
        cdef int64_t n_known = (<ColumnWords>column).n_known
        cdef char *own = (<ColumnWords>column).traits.data
        cdef char *known = (<ColumnWords>column).known.traits.data if n_known else own
        cdef uint64_t *traits = <uint64_t *>self.traits.room(8 * self.n_tokens)
        cdef int64_t t
        for t in range(self.n_tokens):
            traits[t] = (<const uint64_t *>record_of(ids[t], n_known, known, own, 8))[0]
        return 0

    cdef void find_facts(self, int64_t c, TokenBuffer tokens, int64_t first, int64_t last, int32_t *ids) noexcept nogil:
        """Write the ids of a column that is a fact."""
        cdef const int64_t *bounds = <int64_t *>tokens.bounds.data
        cdef const uint64_t *traits = <uint64_t *>self.traits.data
        cdef int32_t usual = <int32_t>(2 * self.templates.reach)
        cdef const uint8_t *spaces = tokens.spaces
        cdef uint64_t cases
        cdef int64_t s, t
        if c == self.templates.space_column:
            for t in range(self.n_tokens):
                ids[t] = usual if spaces == NULL else usual + min(spaces[bounds[first] + t], <uint8_t>(N_SPACES - 1))
            return
        for s in range(first, last):
            cases = 0
            for t in range(bounds[s] - bounds[first], bounds[s + 1] - bounds[first]):
                cases |= traits[t]
            cases &= HAS_LOWER | HAS_UPPER
            for t in range(bounds[s] - bounds[first], bounds[s + 1] - bounds[first]):
                ids[t] = usual + (cases == HAS_LOWER) + 2 * (cases == HAS_UPPER)

    cdef void hide(self, const uint8_t *hidden) noexcept nogil:
        """Change the lines of the word's views, at the tokens that are hidden."""
        cdef const int32_t *positions = <int32_t *>self.positions.data
        cdef const ViewPlan *view
        cdef int32_t *value
        cdef int64_t k, t
        for t in range(self.n_tokens):
            for k in range(self.wanted.count if hidden[t] else 0):
                view = self.templates.views + self.wanted.at[k]
                value = self.line(self.templates.n_columns + self.wanted.at[k]) + positions[t]
                if view.is_whole:
                    value[0] = self.templates.unknown_word
                elif hidden[t] == HIDES_DIGITS and view.column == 0 and view.function in (PREFIX, SUFFIX):
                    if value[0] >= 0 and has_digit(self.templates.values.stored, value[0]):
                        value[0] = -1

    cdef void lay_out(self, const int32_t *ids, const int64_t *bounds, int64_t count, int32_t *words) noexcept nogil:
        """Fill a line from the ids of so many sequences' tokens."""
        cdef int64_t margin = self.templates.margin
        cdef int64_t reach = self.templates.reach
        cdef int64_t s, t, length
        for s in range(count):
            length = bounds[s + 1] - bounds[s]
            memcpy(words, ids + bounds[s] - bounds[0], 4 * length)
            for t in range(margin):
                words[-1 - t] = <int32_t>max(reach - 1 - t, 0)
                words[length + t] = <int32_t>(reach + min(t, reach - 1))
            words += length + 2 * margin

    cdef int load(self, TokenBuffer tokens, int64_t first, int64_t last, bint learn) except -1 nogil:
        """Fill the lines for the sequences from `first` up to `last`."""
        cdef const int64_t *bounds = <int64_t *>tokens.bounds.data
        cdef const int64_t *first_view = self.templates.first_view
        cdef int64_t n_columns = self.templates.n_columns
        cdef int64_t margin = self.templates.margin
        cdef PyObject *column
        cdef char *own
        cdef char *known
        cdef int32_t *words
        cdef int32_t *out
        cdef int64_t c, k, s, t, v, n_views, n_known
        self.n_tokens = bounds[last] - bounds[first]
        self.line_length = self.n_tokens + 2 * margin * (last - first)
        self.extent = self.line_length - 2 * margin
        self.lines.room(4 * self.line_length * (n_columns + self.templates.n_views))
        out = <int32_t *>self.positions.room(4 * self.n_tokens)
        for s in range(first, last):
            for t in range(bounds[s] - bounds[first], bounds[s + 1] - bounds[first]):
                out[t] = <int32_t>(t + 2 * margin * (s - first))
        out = <int32_t *>self.ids.room(4 * self.n_tokens)
        for c in range(n_columns):
            column = PyTuple_GET_ITEM(self.columns, c)
            if first_view[c] == first_view[c + 1]:  # no template reads this column
                memset(out, 0, 4 * self.n_tokens)
            elif c >= self.templates.n_given:
                self.find_facts(c, tokens, first, last, out)
            else:
                (<ColumnWords>column).find(
                    <StringBuffer>PyTuple_GET_ITEM(tokens.columns, c), bounds[first], self.n_tokens, self.spans, out)
            self.lay_out(out, bounds + first, last - first, self.line(c))
            if (<ColumnWords>column).n_described < (<ColumnWords>column).words.count:
                self.describe(c, <ColumnWords>column, learn)
            if c == 0 and self.templates.folded_view >= 0:
                self.find_traits(out)
        for k in range(self.wanted.count):
            v = self.wanted.at[k]
            c = self.templates.views[v].column
            column = PyTuple_GET_ITEM(self.columns, c)
            n_views = self.first_wanted.at[c + 1] - self.first_wanted.at[c]
            n_known = (<ColumnWords>column).n_known
            own = (<ColumnWords>column).wanted_values.data
            known = (<ColumnWords>column).known.wanted_values.data if n_known else own
            words = self.line(c)
            out = self.line(n_columns + v)
            v = k - self.first_wanted.at[c]
            if own == NULL:  # every word is known, as those of tags and facts mostly are
                for t in range(-margin, self.extent + margin):
                    out[t] = (<const int32_t *>known)[words[t] * n_views + v]
            else:
                for t in range(-margin, self.extent + margin):
                    out[t] = (<const int32_t *>record_of(words[t], n_known, known, own, 4 * n_views))[v]
        if tokens.hidden != NULL and self.templates.has_whole_views:
            self.hide(tokens.hidden + bounds[first])
        return 0

    cdef void look_up(self, PatternGroup group, Stage stage, int32_t *places) noexcept nogil:
        """Find a slot for each position at which some member reads the group's first cell."""
        cdef const int32_t *cells[MAX_CELLS]
        cdef int64_t j
        for j in range(group.views.count):
            cells[j] = self.line(self.templates.n_columns + group.views.at[j]) + group.offsets.at[j] + group.lowest
        group.table.look_up(cells, 1, self.extent + group.highest - group.lowest, stage, places)

    cdef int write_ids(
        self, PatternGroup group, const int32_t *places, bint learn, int32_t *ids, int64_t step
    ) except -1 nogil:
        cdef const int32_t *positions = <int32_t *>self.positions.data
        cdef int32_t *first_ids = group.table.ids_at(0)
        cdef int64_t width = group.table.width
        cdef int32_t *found
        cdef int64_t m, t, shift
        for m in range(group.patterns.count):
            shift = group.shifts.at[m] - group.lowest
            ids[m] = -1  # stays for an edge, because no step leads into the first token
            for t in range(group.is_edge, self.n_tokens):
                found = first_ids + places[positions[t] + shift] * width
                if learn and not found[m]:
                    self.templates.learn_key(group, m, found)
                ids[t * step + m] = found[m] - 1
        return 0

    cdef int find_attributes(self, tuple groups, int64_t n_patterns, bint learn, int32_t *ids) except -1 nogil:
        """Write ids (tokens x patterns) for the loaded sequences. Edges need one sequence at a time."""
        cdef int64_t n_groups = PyTuple_GET_SIZE(groups) if self.n_tokens else 0
        cdef int32_t *places = <int32_t *>self.places.room(4 * n_groups * self.line_length)
        cdef PyObject *group
        cdef int64_t g
        for g in range(n_groups):
            group = PyTuple_GET_ITEM(groups, g)
            if learn:
                (<PatternGroup>group).table.reserve(self.line_length)
            self.look_up(<PatternGroup>group, PREFETCH, places + g * self.line_length)
        for g in range(n_groups):
            group = PyTuple_GET_ITEM(groups, g)
            self.look_up(<PatternGroup>group, INSERT if learn else FIND, places + g * self.line_length)
            self.write_ids(<PatternGroup>group, places + g * self.line_length, learn, ids, n_patterns)
            ids += (<PatternGroup>group).patterns.count
        return 0


@cython.final
cdef class TemplateIndex:
    def __init__(self, program, vocabulary, ids=None):
        self.tables = TemplateTables(program, vocabulary, ids)

    def n_attributes(self, factor):
        return self.tables.n_attributes(factor)

    def vocabulary(self):
        return self.tables.vocabulary()

    def encode(self, tokens, bint learn):
        cdef TokenBuffer buffer = borrow_tokens(tokens, self.tables.n_given)
        cdef tuple states = tuple([group for group in self.tables.groups if not (<PatternGroup>group).is_edge])
        cdef tuple edges = tuple([group for group in self.tables.groups if (<PatternGroup>group).is_edge])
        cdef int64_t n_states = count_patterns(states)
        cdef int64_t n_edges = count_patterns(edges)
        state_table = np.empty((buffer.n_tokens, n_states), np.int32)
        edge_table = np.empty((buffer.n_tokens, n_edges), np.int32)
        cdef int32_t *state_ids = <int32_t *>address(state_table)
        cdef int32_t *edge_ids = <int32_t *>address(edge_table)

        self.tables.fill_tables(self.tables.groups)
        cdef WordCache words = self.learning if learn else None
        if words is None:
            words = WordCache(self.tables, range(self.tables.n_views))
        if learn:
            self.learning = words
            if self.tables.has_whole_views:
                self.tables.unknown_word = self.tables.values.find(Strings.of([UNKNOWN_WORD]), True)[0]
            check_count(max(self.n_attributes(STATE), self.n_attributes(EDGE)) + state_table.size + edge_table.size)

        cdef const int64_t *bounds = <int64_t *>buffer.bounds.data
        cdef int64_t s
        with nogil:
            for s in range(buffer.n_sequences):
                words.load(buffer, s, s + 1, learn)
                words.find_attributes(states, n_states, learn, state_ids + bounds[s] * n_states)
                words.find_attributes(edges, n_edges, learn, edge_ids + bounds[s] * n_edges)
        return Batch(tokens.bounds, Entries.even(state_table), Entries.even(edge_table) if n_edges else None)
