"""From texts to `Tokens`: an automaton finds the tokens, and then any joins and cuts refine them."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint8_t
from libc.string cimport memcpy, memset

from ..memory cimport Memory, address
from .ascii cimport fcrf_end_of_ascii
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


cdef inline int append_places(Buffer places, const int64_t *tokens, const int64_t *end) except -1 nogil:
    memcpy(places.extend(8 * (end - tokens)), tokens, 8 * (end - tokens))
    return 0


cdef inline const int64_t *next_to_refine(
    Screen screen, const char *data, const int64_t *token, const int64_t *end, int64_t end_of_ascii
) noexcept nogil:
    """Find the first token that is worth a closer look, or `end`."""
    while token < end and token[1] <= end_of_ascii and not screen.may_change(data, token[0], token[1]):
        token += 2
    return token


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
    if n_tokens == 1 and cutter.parter is None:
        return append_place(places, tokens[0], tokens[1])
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
        if (self.joiner is not None or self.parter is not None) and cutting.kind != "whitespace":
            self.screen = Screen(cutting.joins, cutting.cuts)

    cdef int cut(self, Text text, int64_t at, Buffer places, CuttingSpace space) except -1 nogil:
        """Append the start and the end in `text.data`, as int64, of each token from `at` to `text.length`."""
        if self.joiner is None and self.parter is None:
            return append_tokens(self.steps, text, at, places)
        space.tokens.size = 0
        append_tokens(self.steps, text, at, space.tokens)
        cdef const int64_t *done = <int64_t *>space.tokens.data  # the first token that is not yet appended
        cdef const int64_t *end = done + space.tokens.size // 8
        cdef const int64_t *first
        cdef const int64_t *after
        cdef int64_t end_of_ascii = -1
        while done < end:
            first = done
            if self.screen is not None:
                if end_of_ascii < done[0]:
                    end_of_ascii = fcrf_end_of_ascii(text.data, done[0], text.length)
                first = next_to_refine(self.screen, text.data, done, end, end_of_ascii)
            if first == end or first[0] > end_of_ascii >= 0:  # what is not ASCII may lie between tokens
                append_places(places, done, first)
                done = first
                continue
            after = first + 2
            if self.joiner is not None:
                while first > done and (first - 1)[0] == first[0]:
                    first -= 2
                while after < end and (after - 1)[0] == after[0]:
                    after += 2
            if first > done:
                append_places(places, done, first)
            append_refined(self, space, text.data, first, (after - first) // 2, places)
            done = after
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
        PyErr_CheckSignals()
        cells = gather_places(data, size, <int64_t *>places.data, 2, counts[n_texts])
        return Tokens((cells,), bounds, places.export(np.int64, False).reshape(-1, 2))


def find_tokens(texts, kind):
    return Cutter(Cutting(kind)).split(texts)
