"""The attributes of templates, which are keyed by integers: a pattern's number, and the ids of its cells' values."""

cimport cython
from libc.stdint cimport uint32_t

from ..memory cimport require
from .tables cimport MAX_CELLS, MAX_IDS, check_count
from .views cimport CompiledView

import threading

import numpy as np

from fastcrf._core.strings import Strings
from fastcrf._kernels.contract.text import EDGE, MARKERS, STATE, UNKNOWN_WORD, TemplateVocabulary

cdef enum:
    LOOKAHEAD = 32  # keys between the prefetch of a slot and its use


@cython.final
cdef class PatternGroup:
    """A group has patterns that differ only by a shift, such as w[-1] & w[0] and w[0] & w[1].

    One look-up serves them all.
    """

    def __init__(self, bint is_edge, cells, dict shifts, Buffer keys, int64_t key_width):
        self.views = IntList([view for view, _ in cells])
        self.offsets = IntList([offset for _, offset in cells])
        self.patterns = IntList(list(shifts))
        self.shifts = IntList(list(shifts.values()))
        self.lowest = min(shifts.values())
        self.highest = max(shifts.values())
        self.is_edge = is_edge
        self.keys = keys
        self.key_width = key_width

    cdef TupleTable new_table(self, int32_t first_id):
        """Make a table in which attribute 0 has this id."""
        cdef TupleTable table = TupleTable(self.views.count, self.patterns.count, self.most_keys)
        cdef uint32_t[LOOKAHEAD] hashes
        cdef int32_t *entry
        cdef int64_t k
        for k in range(min(LOOKAHEAD, self.n_keys)):
            hashes[k] = table.prefetch(self.key(k) + 1)
        for k in range(self.n_keys):
            table.reserve(1)
            entry = table.insert(self.key(k) + 1, hashes[k % LOOKAHEAD]) + self.members[self.key(k)[0]]
            if entry[0]:
                require(False, "a key is repeated")
            entry[0] = first_id + self.attribute(k) + 1
            if k + LOOKAHEAD < self.n_keys:
                hashes[k % LOOKAHEAD] = table.prefetch(self.key(k + LOOKAHEAD) + 1)
        return table


cdef bint are_below(const uint32_t *numbers, int64_t count, uint32_t limit) noexcept nogil:
    """Tell whether all numbers are below a limit of at most 2**31. It uses only sign bits, so SSE2 can do the loop."""
    cdef uint32_t signs = 0
    cdef int64_t k
    for k in range(count):
        signs |= numbers[k] | (limit - 1 - numbers[k])
    return signs >> 31 == 0


cdef int64_t count_patterns(tuple groups) except -1:
    return sum([(<PatternGroup>group).patterns.count for group in groups])


cdef dict group_patterns(program):
    """Group patterns, as {(is_edge, the cells when the first has the offset 0): {pattern: its shift}}."""
    grouped = {}
    for number, (is_edge, cells) in enumerate(program.patterns):
        shift = cells[0][1] if cells else 0
        unshifted = tuple([(view, offset - shift) for view, offset in cells])
        grouped.setdefault((is_edge, unshifted), {})[number] = shift
    return grouped


cdef class TemplateTables:
    def __init__(self, program, vocabulary, dict ids):
        self.memory = Memory()
        self.n_columns = program.n_columns
        self.key_width = program.key_width
        require(self.n_columns > 0 and self.key_width <= MAX_CELLS + 1, "the program's size")
        self.padding = program.padding
        self.reach = len(self.padding) // 2
        self.n_markers = len(MARKERS) if self.padding == MARKERS else 0
        require(self.reach > 0, "the padding")
        self.lock = threading.Lock()
        self.plan_views(program)
        self.plan_facts(program)
        self.values = StringIndex(vocabulary.values)
        self.keys = {STATE: Buffer(), EDGE: Buffer()}

        self.n_ids = {}

        groups = []
        group_numbers, members = np.empty((2, len(program.patterns)), np.int32)
        cdef const int32_t *held_members = <int32_t *>self.memory.hold(members, np.int32, len(members))
        cdef PatternGroup group
        for (is_edge, cells), shifts in group_patterns(program).items():
            group_numbers[list(shifts)] = len(groups)
            members[list(shifts)] = range(len(shifts))
            group = PatternGroup(is_edge, cells, shifts, self.keys[EDGE if is_edge else STATE], self.key_width)
            group.members = held_members
            group.memory = self.memory
            groups.append(group)
        self.groups = tuple(groups)
        for factor in (STATE, EDGE):
            self.share_keys(vocabulary.keys[factor], ids[factor] if ids else None, factor is EDGE, group_numbers)
        if self.has_whole_views:
            self.mark_words()

    cdef int plan_views(self, program) except -1:
        cdef int64_t v
        cdef CompiledView compiled
        self.compiled_views = tuple([CompiledView(view) for view in program.views])
        self.margin = program.margin
        self.n_views = len(program.views)
        self.views = <ViewPlan *>self.memory.zeros(self.n_views * sizeof(ViewPlan))
        firsts = np.searchsorted([view.column for view in program.views], np.arange(self.n_columns + 1))
        self.first_view = <int64_t *>self.memory.hold_bounds(firsts, self.n_views)
        for v, view in enumerate(program.views):
            compiled = self.compiled_views[v]
            self.views[v] = ViewPlan(view.column, view.parent, compiled.function, False, v in program.whole_views)
            self.longest_value = max(self.longest_value, compiled.longest_value)
        for pattern in program.patterns:
            for v, offset in pattern.cells:
                self.views[v].keyed = True
                self.margin = max(self.margin, abs(offset))
        return 0

    cdef int plan_facts(self, program) except -1:
        self.facts = program.facts
        self.n_given = self.n_columns - len(self.facts)
        columns = {fact: column for column, fact in enumerate(self.facts, self.n_given)}
        self.space_column = columns.pop("space", -1)
        self.case_column = columns.pop("sentence_case", -1)
        require(self.n_given > 0 and not columns and len(set(self.facts)) == len(self.facts), "the facts")
        self.folded_view = program.folded_view
        self.has_whole_views = bool(program.whole_views)
        if self.folded_view != -1 or self.has_whole_views or self.case_column >= 0:
            require(0 < self.folded_view < self.first_view[1] and self.n_markers, "the folded view")
            require(max(program.whole_views, default=0) < self.first_view[1], "the whole views")
            self.views[self.folded_view].keyed |= self.has_whole_views
        return 0

    cdef int mark_words(self) except -1:
        cdef PatternGroup group
        cdef int64_t j, k
        self.n_given_values = self.values.count
        self.is_word = <uint8_t *>self.memory.zeros(self.values.count)
        self.unknown_word = self.values.find(Strings.of([UNKNOWN_WORD]), False)[0]
        for group in self.groups:
            for j in range(group.views.count):
                if group.views.at[j] == self.folded_view:
                    for k in range(group.n_keys):
                        self.is_word[group.key(k)[1 + j]] = True
        return 0

    cdef int share_keys(self, keys, ids, bint is_edge, group_numbers) except -1:
        """Check a factor's keys, and tell each group which are its own."""
        cdef int64_t count = len(keys)
        cdef int64_t width = self.key_width
        cdef uint32_t n_patterns = <uint32_t>len(group_numbers)
        cdef const uint32_t *all_keys = <uint32_t *>self.memory.hold(keys, np.int32, count * width)
        cdef const int32_t *group_of = <int32_t *>self.memory.hold(group_numbers, np.int32, n_patterns)
        cdef int64_t *sizes = <int64_t *>self.memory.zeros(8 * n_patterns)
        cdef int32_t **ends = <int32_t **>self.memory.zeros(len(self.groups) * sizeof(void *))
        cdef int32_t *numbers = <int32_t *>self.memory.table(4 * count)
        cdef const int32_t *attributes = NULL
        cdef uint32_t n_values = <uint32_t>max(self.values.count, 1)
        cdef PatternGroup group
        cdef int64_t g, j, k
        check_count(count)
        factor = EDGE if is_edge else STATE
        (<Buffer>self.keys[factor]).borrow(self.memory, all_keys, 4 * count * width)
        self.n_ids[factor] = count if ids is None else ids.max(initial=-1) + 1
        if ids is not None:
            require(len(ids) == count, "an id for each key")
            attributes = self.memory.hold_indices(ids, 0, MAX_IDS)
        for k in range(count):
            if all_keys[k * width] >= n_patterns:
                require(False, "a key has no template")
            sizes[all_keys[k * width]] += 1
        if not are_below(all_keys, count * width, n_values):  # it may be a pattern's number. This test is the slower
            require(((keys[:, 1:] >= 0) & (keys[:, 1:] < n_values)).all(), "a key's value is out of range")
        for g, group in enumerate(self.groups):
            of_members = [sizes[group.patterns.at[j]] for j in range(group.patterns.count)]
            if group.is_edge != is_edge:
                require(not any(of_members), "a key is misplaced")
                continue
            group.n_keys = sum(of_members)
            group.most_keys = max(of_members)
            group.attributes = attributes
            group.numbers = ends[g] = numbers
            numbers += group.n_keys
        for k in range(count):
            g = group_of[all_keys[k * width]]
            ends[g][0] = <int32_t>k
            ends[g] += 1
        return 0

    cdef int fill_tables(self, groups) except -1:
        """Give these groups their tables.

        A group has no table until it needs one, because a tagger does without most of them.
        """
        cdef PatternGroup group
        with self.lock:
            for group in groups:
                if group.table is None:
                    group.table = group.new_table(0)
        return 0

    cdef int learn_key(self, PatternGroup group, int64_t member, int32_t *ids) except -1 nogil:
        """Number a new attribute, given the ids in its slot. The slot's key lies just before them.

        A key that has a cell with no value makes no attribute.
        """
        cdef int64_t arity = group.table.arity
        cdef int64_t j
        for j in range(arity):
            if ids[j - arity] < 0:
                return 0
        cdef int32_t *key = <int32_t *>group.keys.extend(4 * self.key_width)
        key[0] = group.patterns.at[member]
        for j in range(self.key_width - 1):
            key[1 + j] = ids[j - arity] if j < arity else 0
        ids[member] = <int32_t>(group.keys.size // (4 * self.key_width))
        return 0

    def n_attributes(self, factor):
        return (<Buffer>self.keys[factor]).size // (4 * self.key_width)

    def vocabulary(self):
        keys = {
            factor: (<Buffer>buffer).export(np.int32, True).reshape(-1, self.key_width)
            for factor, buffer in self.keys.items()
        }
        return TemplateVocabulary(self.values.strings(), keys)
