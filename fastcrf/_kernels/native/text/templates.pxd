cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..memory cimport Buffer, IntList, Memory
from .functions cimport Function
from .tables cimport StringIndex, TupleTable


ctypedef struct ViewPlan:
    int32_t column, parent
    Function function
    bint keyed  # whether a pattern reads it, so that it needs a value id
    bint is_whole  # whether it is one of the program's `whole_views`


@cython.final
cdef class PatternGroup:
    cdef TupleTable table  # from the cells' values to an attribute's id for each member. See `fill_tables`
    cdef IntList views, offsets  # of the cells, when the shift is 0
    cdef IntList patterns, shifts  # of the members
    cdef int64_t lowest, highest  # shifts
    cdef bint is_edge
    cdef Buffer keys  # of all attributes of its factor, by id
    # Of the vocabulary that it was made from.
    cdef Memory memory
    cdef const int32_t *numbers  # of its own keys
    cdef int64_t n_keys, most_keys  # of all members, and of one
    cdef const int32_t *attributes  # for each key of the factor, or NULL if that is its number
    cdef const int32_t *members  # for each pattern, its number in its group
    cdef int64_t key_width

    cdef TupleTable new_table(self, int32_t first_id)

    cdef inline const int32_t *key(self, int64_t k) noexcept nogil:
        return <const int32_t *>self.keys.data + self.numbers[k] * self.key_width

    cdef inline int32_t attribute(self, int64_t k) noexcept nogil:
        return self.numbers[k] if self.attributes == NULL else self.attributes[self.numbers[k]]


cdef class TemplateTables:
    cdef Memory memory
    cdef tuple compiled_views
    cdef int64_t longest_value  # of their lexicons
    cdef ViewPlan *views
    cdef int64_t *first_view  # columns + 1
    cdef int64_t n_columns, n_views, key_width
    cdef int64_t n_given  # columns. The others are facts
    cdef tuple facts
    cdef int64_t space_column, case_column  # or -1
    cdef int64_t folded_view  # or -1
    cdef bint has_whole_views
    cdef uint8_t *is_word  # for each value of the vocabulary, whether a key has it in the folded view
    cdef int64_t n_given_values
    cdef int32_t unknown_word  # its value's id, or -1
    cdef int64_t margin  # the furthest offset
    cdef tuple padding
    cdef int64_t reach  # the cells of padding on each side
    cdef int64_t n_markers  # among them
    cdef StringIndex values
    cdef tuple groups
    cdef dict keys  # a Buffer for each factor
    cdef dict n_ids  # for each factor, a number above all its attributes'
    cdef object lock

    cdef int plan_views(self, program) except -1
    cdef int plan_facts(self, program) except -1
    cdef int mark_words(self) except -1
    cdef int share_keys(self, keys, ids, bint is_edge, group_numbers) except -1
    cdef int fill_tables(self, groups) except -1
    cdef int learn_key(self, PatternGroup group, int64_t member, int32_t *ids) except -1 nogil


cdef int64_t count_patterns(tuple groups) except -1
