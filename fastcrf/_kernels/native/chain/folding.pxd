cimport cython
from libc.stdint cimport int32_t, int64_t

from ..memory cimport Buffer, IntList, Memory
from ..text.tables cimport TupleTable
from ..text.templates cimport PatternGroup, TemplateTables
from ..text.words cimport ColumnWords
from .declarations cimport fcrf_rows
from .weights cimport Weights


ctypedef struct Layout:  # of a record, which is some rows of scores
    int64_t n_rows
    int64_t pitch, size  # floats from one row to the next, and from one record to the next


@cython.final
cdef class FoldedGroup:
    cdef PatternGroup group
    cdef Memory memory
    cdef int32_t *chosen  # the keys that have dense rows
    cdef int64_t first_dense, n_dense
    # One of these gives each member's id + 1, or 0.
    cdef int32_t *by_value  # (values + 2) x members, or NULL. The first and last rows are for no value and a later one
    cdef int32_t n_values
    cdef TupleTable table

    cdef int64_t choose_rows(self, fcrf_rows weights, int64_t first, int64_t most) except -1
    cdef int fill(self, fcrf_rows weights, fcrf_rows rows, int64_t n_values) except -1
    cdef inline int32_t *entry_of(self, int64_t k) noexcept
    cdef void find(self, const int32_t *values, int64_t first_view, int64_t n_views, int64_t count, bint is_first,
                   int32_t *places) noexcept nogil


@cython.final
cdef class ColumnFolder:
    cdef Weights weights
    cdef Memory memory
    cdef fcrf_rows rows  # the dense rows that the groups chose, and after them the lists of all attributes
    cdef int64_t first_view, n_views
    cdef int64_t n_markers
    cdef tuple groups  # FoldedGroup
    cdef tuple piece_rows
    cdef IntList offsets
    cdef IntList starts  # offsets + 1, into the next two
    cdef IntList group_numbers, member_numbers
    cdef Layout layout  # of a word's record, with a row for each offset

    cdef int fold(self, ColumnWords column, Buffer scratch) except -1 nogil
    cdef int fold_some(self, ColumnWords column, int64_t count, Buffer scratch) except -1 nogil


cdef tuple fold_known_words(TemplateTables templates, tuple folders, list wanted, dict known_words)
