"""From texts to `Tokens`. Each kind of tokenizer is a small automaton over the classes of characters.

It takes no branch at a token's ends, which no processor could predict.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from ..memory cimport Memory, address
from .columns cimport gather_places
from .utf8 cimport Text, next_character

import numpy as np

from fastcrf._kernels.contract.characters import CharacterClass, class_of
from fastcrf._kernels.contract.text import TOKEN_KINDS, Tokens

# A step is a byte: the next state, and whether the character starts a token or is kept in the present one. A class's
# steps from all states fill 64 bits, and a state is the shift that selects its own.
cdef enum:
    OUTSIDE = 0
    IN_WORD = 8
    IN_CLUSTER = 16  # a character and its marks
    IN_EMOJI = 24
    AFTER_JOINER = 32  # in an emoji
    IN_FLAG = 40
    STATE_BITS = 63
    KEEPS = 64
    STARTS = 128

cdef enum:
    LAST_CODE = 0x10ffff
    PAGE = 128  # characters that are classified together

cdef uint8_t[LAST_CODE + 1] CLASSES  # 0 until some text has a character of that page
cdef uint64_t[3][16] STEPS  # kinds x classes


cdef int first_step(str kind, found) except -1:
    """Find the automaton's step for a character that goes on with no token."""
    if found.name in ("SPACE", "BREAK", "INVISIBLE", "JOINER"):
        return OUTSIDE
    states = {"LETTER": IN_WORD if kind == "words" else IN_CLUSTER, "PICTURE": IN_EMOJI, "HALF_FLAG": IN_FLAG}
    return STARTS | KEEPS | states.get(found.name, IN_CLUSTER)


cdef int step_of(str kind, int state, found) except -1:
    if kind == "whitespace":
        return OUTSIDE if found.name == "SPACE" else STARTS * (state == OUTSIDE) | KEEPS | IN_WORD
    if state == IN_WORD and found.name == "INVISIBLE":
        return IN_WORD
    onward = {
        OUTSIDE: {},
        IN_WORD: {"MARK": IN_WORD, "JOINER": IN_WORD, "LETTER": IN_WORD},
        IN_CLUSTER: {"MARK": IN_CLUSTER, "JOINER": IN_CLUSTER},
        IN_EMOJI: {"MARK": IN_EMOJI, "JOINER": AFTER_JOINER},
        AFTER_JOINER: {"MARK": IN_EMOJI, "JOINER": AFTER_JOINER, "PICTURE": IN_EMOJI},
        IN_FLAG: {"MARK": IN_CLUSTER, "JOINER": IN_CLUSTER, "HALF_FLAG": IN_CLUSTER},
    }[state]
    return KEEPS | onward[found.name] if found.name in onward else first_step(kind, found)


cdef int classify_page(uint32_t code) except -1 with gil:
    """Classify a page of characters. Threads that do this at once write the same bytes."""
    cdef uint32_t first = code - code % PAGE
    for code in range(first, first + PAGE):
        CLASSES[code] = class_of(chr(code))
    return 0


cdef int fill_tables() except -1:
    cdef int state
    for number, kind in enumerate(TOKEN_KINDS):
        for found in CharacterClass:
            for state in range(OUTSIDE, IN_FLAG + 1, 8):
                STEPS[number][found.value] |= <uint64_t>step_of(kind, state, found) << state
    return classify_page(0)


fill_tables()


cdef int64_t *split(const uint64_t *steps, Text text, int64_t at, int64_t *place) except NULL nogil:
    """Find the tokens from `at` to the text's end.

    `place` is the last token's, and so is the result. It writes one further.
    """
    cdef uint64_t step = OUTSIDE
    cdef int64_t end = place[1]
    cdef uint32_t code
    while at < text.length:
        place[2] = at
        code = next_character(text, &at)
        if code >= PAGE:
            code = min(code, <uint32_t>LAST_CODE)
            if not CLASSES[code]:
                classify_page(code)
        step = steps[CLASSES[code]] >> (step & STATE_BITS)
        place += 2 * ((step & STARTS) // STARTS)
        end += (at - end) & -<int64_t>((step & KEEPS) // KEEPS)
        place[1] = end
    return place


def find_tokens(texts, kind):
    cdef Memory memory = Memory()
    cdef int64_t size = len(texts.data)
    cdef int64_t n_texts = texts.n_strings
    cdef const char *data = <char *>memory.hold(texts.data, np.uint8, size)
    cdef const int64_t *offsets = memory.hold_bounds(texts.offsets, size)
    cdef const uint64_t *steps = STEPS[TOKEN_KINDS.index(kind)]
    # There is a spare place at each end. Pages that are never written cost nothing.
    places = np.empty((size + 2, 2), np.int64)
    bounds = np.empty(n_texts + 1, np.int64)
    cdef int64_t *spare = <int64_t *>address(places)
    cdef int64_t *last = spare
    cdef int64_t *counts = <int64_t *>address(bounds)
    cdef int64_t s
    with nogil:
        spare[1] = 0
        counts[0] = 0
        for s in range(n_texts):
            last = split(steps, Text(data, offsets[s + 1]), offsets[s], last)
            counts[s + 1] = (last - spare) // 2
    cells = gather_places(data, size, spare + 2, 2, counts[n_texts])
    return Tokens((cells,), bounds, places[1 : counts[n_texts] + 1])
