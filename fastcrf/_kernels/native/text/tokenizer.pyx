"""From texts to `Tokens`: an automaton finds the tokens, and then any joins and cuts refine them."""

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memset

from ..memory cimport Memory, address
from .automaton cimport append_tokens, steps_of
from .columns cimport gather_places

import numpy as np

from fastcrf._kernels.contract.cutting import Cutting, check_cutting
from fastcrf._kernels.contract.text import Tokens


@cython.final
cdef class CuttingSpace:
    """It is one thread's working memory, for any `Cutter`."""

    def __cinit__(self):
        self.tokens = Buffer()
        self.ties = Buffer()
        self.marks = Buffer()
        self.units = Units()


cdef inline int append_place(Buffer places, int64_t start, int64_t end) except -1 nogil:
    cdef int64_t *place = <int64_t *>places.extend(16)
    place[0] = start
    place[1] = end
    return 0


cdef inline bint may_be_parted(Cutter cutter, const char *data, const int64_t *token) noexcept nogil:
    """Tell whether a token that touches no other is worth a closer look."""
    cdef int64_t at
    if cutter.parter is None:
        return False
    if cutter.parter.parts_plain_words:
        return True
    for at in range(token[0], token[1]):
        if data[at] & 0x80 or data[at] == c"'":
            return True
    return False


cdef int append_parts(
    Cutter cutter, CuttingSpace space, int64_t first, int64_t count, int64_t start, int64_t end, Buffer places
) except -1 nogil:
    """Append the parts of the token from `start` to `end`, which has `count` units from `first`."""
    cdef const int64_t *units = space.units.places + 2 * first
    cdef uint8_t *marks
    cdef int64_t k
    if cutter.parter is not None and count > 1:
        marks = <uint8_t *>space.marks.room(count + 1)
        cutter.parter.mark(space.units, first, count, marks)
        for k in range(1, count):
            if marks[k]:
                append_place(places, start, units[2 * k - 1])
                start = units[2 * k]
    return append_place(places, start, end)


cdef int append_refined(
    Cutter cutter, CuttingSpace space, const char *data, const int64_t *tokens, int64_t n_tokens, Buffer places
) except -1 nogil:
    """Join and part some touching tokens, and append the result."""
    cdef uint8_t *ties = <uint8_t *>space.ties.room(n_tokens + 1)
    cdef int64_t first = 0
    cdef int64_t after, unit
    space.units.read(data, tokens, n_tokens)
    memset(ties, False, n_tokens + 1)
    if n_tokens > 1:
        cutter.joiner.tie(space.units, n_tokens, ties)
    for after in range(1, n_tokens + 1):
        if not ties[after]:
            unit = space.units.firsts[first]
            append_parts(
                cutter, space, unit, space.units.firsts[after] - unit, tokens[2 * first], tokens[2 * after - 1], places
            )
            first = after
    return 0


@cython.final
cdef class Cutter:
    """It cuts texts into tokens. It never changes, so threads may share it."""

    def __cinit__(self, cutting):
        check_cutting(cutting)
        self.steps = steps_of(cutting.kind, cutting.parts_numbers)
        self.joiner = Joiner(cutting.joins) if any(cutting.joins) else None
        self.parter = Parter(cutting.cuts) if any(cutting.cuts) else None

    cdef int cut(self, Text text, int64_t at, Buffer places, CuttingSpace space) except -1 nogil:
        """Append the start and the end in `text.data`, as int64, of each token from `at` to `text.length`."""
        if self.joiner is None and self.parter is None:
            return append_tokens(self.steps, text, at, places)
        space.tokens.size = 0
        append_tokens(self.steps, text, at, space.tokens)
        cdef const int64_t *token = <int64_t *>space.tokens.data
        cdef const int64_t *end = token + space.tokens.size // 8
        cdef int64_t count
        while token < end:
            count = 1
            while self.joiner is not None and token + 2 * count < end and token[2 * count - 1] == token[2 * count]:
                count += 1
            if count > 1 or may_be_parted(self, text.data, token):
                append_refined(self, space, text.data, token, count, places)
            else:
                append_place(places, token[0], token[1])
            token += 2 * count
        return 0

    def split(self, texts):
        cdef Memory memory = Memory()
        cdef int64_t size = len(texts.data)
        cdef int64_t n_texts = texts.n_strings
        cdef const char *data = <char *>memory.hold(texts.data, np.uint8, size)
        cdef const int64_t *offsets = memory.hold_bounds(texts.offsets, size)
        cdef CuttingSpace space = CuttingSpace()
        cdef Buffer places = Buffer()
        places.room(16 * (size + 1))  # pages that are never written cost nothing
        bounds = np.empty(n_texts + 1, np.int64)
        cdef int64_t *counts = <int64_t *>address(bounds)
        cdef int64_t s
        with nogil:
            counts[0] = 0
            for s in range(n_texts):
                self.cut(Text(data, offsets[s + 1]), offsets[s], places, space)
                counts[s + 1] = places.size // 16
        cells = gather_places(data, size, <int64_t *>places.data, 2, counts[n_texts])
        return Tokens((cells,), bounds, places.export(np.int64, False).reshape(-1, 2))


def find_tokens(texts, kind):
    return Cutter(Cutting(kind)).split(texts)
