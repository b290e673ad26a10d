cimport cython
from libc.stdint cimport int64_t, uint8_t

from ..memory cimport Buffer
from .tables cimport StringIndex
from .utf8 cimport Text
from .views cimport ViewChain

cdef enum:  # as in the contract's `Space`
    SINGLE_SPACE = 0
    NO_SPACE = 1
    WIDE_SPACE = 2
    LINE = 3
    PARAGRAPH = 7
    N_SPACES = 11


ctypedef struct TextTokens:
    const char *data
    int64_t begin  # of the text
    const int64_t *places  # each token's start and end
    int64_t count
    bint goes_on


@cython.final
cdef class Segmenter:
    cdef bint at_paragraphs, at_lines, at_stops, spaces_punctuation
    cdef StringIndex abbreviations
    cdef ViewChain folding

    cdef int ends_with_stop(self, const TextTokens *text, const uint8_t *spaces, int64_t first, int64_t t,
                            bint has_capital, Buffer scratch) except -1 nogil
    cdef int cut(self, const TextTokens *text, uint8_t *spaces, int64_t n_before, Buffer bounds,
                 Buffer scratch) except -1 nogil
