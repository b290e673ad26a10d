"""Each kind of tokenizer is a small automaton over the classes of characters.

It takes no branch at a token's ends, which no processor could predict. The kind "words" passes blocks of ASCII by
it, and reads their tokens from masks of bits.
"""

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memset

from ..interrupt cimport poll
from .ascii cimport *
from .utf8 cimport LAST_CODE, next_character

from fastcrf._kernels.contract.characters import CharacterClass, class_of
from fastcrf._kernels.contract.text import TOKEN_KINDS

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
    PAGE = 128  # characters that are classified together
    SHORTEST_BLOCK = 16  # bytes. The automaton is quicker on fewer
    POLL_BYTES = 1 << 22

cdef uint8_t[LAST_CODE + 1] CLASSES  # 0 until some text has a character of that page
cdef uint64_t[3][2][16] STEPS  # by the kind, whether it parts numbers, and the class


cdef int WORDS = TOKEN_KINDS.index("words")

# For each state, the classes that go on with its token, and the states that they lead to.
cdef dict ONWARD = {
    OUTSIDE: {},
    IN_WORD: {"MARK": IN_WORD, "JOINER": IN_WORD, "LETTER": IN_WORD},
    IN_CLUSTER: {"MARK": IN_CLUSTER, "JOINER": IN_CLUSTER},
    IN_EMOJI: {"MARK": IN_EMOJI, "JOINER": AFTER_JOINER},
    AFTER_JOINER: {"MARK": IN_EMOJI, "JOINER": AFTER_JOINER, "PICTURE": IN_EMOJI},
    IN_FLAG: {"MARK": IN_CLUSTER, "JOINER": IN_CLUSTER, "HALF_FLAG": IN_CLUSTER},
}


cdef int first_step(str kind, str found) except -1:
    """Find the automaton's step for a character that goes on with no token."""
    if found in ("SPACE", "BREAK", "INVISIBLE", "JOINER"):
        return OUTSIDE
    states = {"LETTER": IN_WORD if kind == "words" else IN_CLUSTER, "PICTURE": IN_EMOJI, "HALF_FLAG": IN_FLAG}
    return STARTS | KEEPS | states.get(found, IN_CLUSTER)


cdef int step_of(str kind, int state, str found) except -1:
    """Find the automaton's step for a character of the class with this name."""
    if kind == "whitespace":
        return OUTSIDE if found == "SPACE" else STARTS * (state == OUTSIDE) | KEEPS | IN_WORD
    if state == IN_WORD and found == "INVISIBLE":
        return IN_WORD
    return KEEPS | ONWARD[state][found] if found in ONWARD[state] else first_step(kind, found)


cdef int classify_page(uint32_t code) except -1 with gil:
    """Classify a page of characters. Threads that do this at once write the same bytes."""
    cdef uint32_t first = code - code % PAGE
    for code in range(first, first + PAGE):
        CLASSES[code] = class_of(chr(code))
    return 0


cdef int fill_tables() except -1:
    cdef int state
    for number, kind in enumerate(TOKEN_KINDS):
        for found, code in CharacterClass.__members__.items():
            as_letter = "LETTER" if found == "NUMBER" else found
            for state in range(OUTSIDE, IN_FLAG + 1, 8):
                STEPS[number][0][code] |= <uint64_t>step_of(kind, state, as_letter) << state
                STEPS[number][1][code] |= <uint64_t>step_of(kind, state, found) << state
    return classify_page(0)


fill_tables()


cdef const uint64_t *steps_of(str kind, bint parts_numbers) except NULL:
    return STEPS[TOKEN_KINDS.index(kind)][1 if parts_numbers else 0]


cdef inline uint64_t next_step(const uint64_t *steps, uint64_t step, Text text, int64_t *at) except 1 nogil:
    cdef uint32_t code = next_character(text, at)
    if code >= PAGE:
        code = min(code, <uint32_t>LAST_CODE)
        if not CLASSES[code]:
            classify_page(code)
    return steps[CLASSES[code]] >> (step & STATE_BITS)


cdef inline bint classify_block(Text text, int64_t at, fcrf_ascii_masks *masks) noexcept nogil:
    """Classify the block from `at`, with spaces past the text's end, unless it is for the automaton."""
    cdef char[FCRF_ASCII_BLOCK] padded
    cdef const char *block = text.data + at
    if text.length - at < SHORTEST_BLOCK:
        return False
    if text.length - at < FCRF_ASCII_BLOCK:
        memset(padded, c" ", FCRF_ASCII_BLOCK)
        block = <char *>memcpy(padded, block, text.length - at)
    return fcrf_classify_ascii(block, masks)


cdef inline int64_t *add_block(fcrf_ascii_masks masks, bint is_in_word, int64_t at, int64_t *place) noexcept nogil:
    """Add the words of a block from `at`. `place` is that of the last token, and so is the result."""
    cdef uint64_t starts = masks.visible & ~(masks.letters & (masks.letters << 1 | <uint64_t>is_in_word))
    cdef uint64_t lasts = masks.visible & ~(masks.letters & masks.letters >> 1)
    if masks.letters & <uint64_t>is_in_word:
        place[1] = at + 1 + fcrf_lowest_bit(lasts)
        lasts &= lasts - 1
    while starts:
        place += 2
        place[0] = at + fcrf_lowest_bit(starts)
        place[1] = at + 1 + fcrf_lowest_bit(lasts)
        starts &= starts - 1
        lasts &= lasts - 1
    return place


cdef int append_tokens(const uint64_t *steps, Text text, int64_t at, Buffer places) except -1 nogil:
    """Append the start and the end of each token from `at` to the text's end."""
    cdef int64_t *first = <int64_t *>places.room(16 * (text.length - at + 1))
    cdef int64_t *place = first
    cdef uint64_t step = OUTSIDE
    cdef bint finds_words = steps == STEPS[WORDS][0] or steps == STEPS[WORDS][1]
    cdef fcrf_ascii_masks masks
    cdef int64_t end, stop
    cdef int64_t next_poll = at + POLL_BYTES
    while at < text.length and not step & STARTS:
        place[0] = at
        step = next_step(steps, step, text, &at)
    if not step & STARTS:
        return 0
    place[1] = at
    while at < text.length:
        if at >= next_poll:
            poll()
            next_poll = at + POLL_BYTES
        stop = min(at + FCRF_ASCII_BLOCK if finds_words else next_poll, text.length)
        if finds_words and classify_block(text, at, &masks):
            place = add_block(masks, step & STATE_BITS == IN_WORD, at, place)
            step = IN_WORD if masks.letters >> 63 else IN_CLUSTER * (masks.visible >> 63)
            at = stop
        end = place[1]
        while at < stop:
            place[2] = at
            step = next_step(steps, step, text, &at)
            place += 2 * ((step & STARTS) // STARTS)
            end += (at - end) & -<int64_t>((step & KEEPS) // KEEPS)
            place[1] = end
    places.size += 8 * (place + 2 - first)
    return 0
