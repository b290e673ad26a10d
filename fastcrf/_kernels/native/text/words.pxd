cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t, uintptr_t

from ..memory cimport Buffer, IntList, Memory
from .declarations cimport fcrf_word_table
from .reading cimport StringBuffer
from .tables cimport Stage, StringIndex
from .templates cimport PatternGroup, TemplateTables
from .tokens cimport TokenBuffer

cdef enum:
    AT_ONCE = 128  # new words that are worked on together, so that their cache misses overlap


@cython.final
cdef class ColumnWords:
    cdef ColumnWords known  # or None
    cdef int64_t n_known
    cdef StringIndex words
    cdef Memory memory
    cdef fcrf_word_table table  # finds the words in place of their index, once they are known
    cdef Buffer values  # the newest words x the column's views: value ids, or -1 for a value that no attribute has
    cdef int64_t first_new  # the first word that has those
    cdef Buffer wanted_values  # all words x the column's views that are wanted
    cdef Buffer traits  # of each word, in the first column of a program that has a folded view
    cdef int64_t n_described
    cdef Buffer rows  # see chain/folding.pyx
    cdef int64_t n_folded
    cdef Buffer piece_ids  # scratch

    cdef int fix(self, words) except -1
    cdef int find(self, StringBuffer cells, int64_t first, int64_t count, Buffer scratch, int32_t *ids) except -1 nogil


@cython.final
cdef class WordCache:
    cdef TemplateTables templates
    cdef tuple columns  # ColumnWords
    cdef IntList wanted  # the views that `load` lays out
    cdef IntList first_wanted  # columns + 1
    # Of the loaded sequences.
    cdef Buffer lines  # the word ids of each column, then the value ids of each view
    cdef int64_t line_length  # with all margins
    cdef int64_t extent  # positions from the first token to the last, with the margins between
    cdef Buffer positions  # of each token
    cdef int64_t n_tokens
    cdef Buffer traits  # of each token, where the program has a folded view
    cdef Buffer texts, spans, places, ids  # scratch

    cdef int describe(self, int64_t c, ColumnWords column, bint learn) except -1 nogil
    cdef int describe_some(self, int64_t c, ColumnWords column, int64_t last, bint learn) except -1 nogil
    cdef void mark_unknown(self, int32_t *ids) noexcept nogil
    cdef int find_traits(self, const int32_t *ids) except -1 nogil
    cdef void find_facts(self, int64_t c, TokenBuffer tokens, int64_t first, int64_t last, int32_t *ids) noexcept nogil
    cdef void hide(self, const uint8_t *hidden) noexcept nogil
    cdef void lay_out(self, const int32_t *ids, const int64_t *bounds, int64_t count, int32_t *words) noexcept nogil
    cdef int load(self, TokenBuffer tokens, int64_t first, int64_t last, bint learn) except -1 nogil
    cdef void look_up(self, PatternGroup group, Stage stage, int32_t *places) noexcept nogil
    cdef int write_ids(
        self, PatternGroup group, const int32_t *places, bint learn, int32_t *ids, int64_t step) except -1 nogil
    cdef int find_attributes(self, tuple groups, int64_t n_patterns, bint learn, int32_t *ids) except -1 nogil

    cdef inline int32_t *line(self, int64_t number) noexcept nogil:
        return <int32_t *>self.lines.data + number * self.line_length + self.templates.margin


@cython.final
cdef class TemplateIndex:
    cdef TemplateTables tables
    cdef WordCache learning  # kept from one batch to the next


cdef inline const char *record_of(int64_t word, int64_t n_known, const void *known, const void *own,
                                  int64_t n_bytes) noexcept nogil:
    # Of so many bytes, in one of two arrays. Which one is unpredictable, so it takes no branch.
    cdef uintptr_t is_own = -<uintptr_t>(word >= n_known)
    cdef uintptr_t leap = <uintptr_t>own - <uintptr_t>known - <uintptr_t>(n_known * n_bytes)
    return <const char *>(<uintptr_t>known + <uintptr_t>(word * n_bytes) + (is_own & leap))
