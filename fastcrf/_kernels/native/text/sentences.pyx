"""From the tokens of texts to their sentences and spaces. contract/sentences.py has the rules."""

cimport cython
from libc.stdint cimport uint32_t

from ..memory cimport Memory, address, require
from .declarations cimport Py_UNICODE_ISALPHA, Py_UNICODE_ISDIGIT, Py_UNICODE_ISLOWER, Py_UNICODE_ISSPACE
from .declarations cimport Py_UNICODE_ISUPPER
from .utf8 cimport is_continuation, next_character

import numpy as np

from fastcrf._core.strings import Strings, encode_text
from fastcrf._kernels.contract import sentences
from fastcrf._kernels.contract.text import FOLDING_VIEWS

cdef enum:  # the roles of a character
    LINE_BREAK = 1
    PARAGRAPH_BREAK = 2
    STOP = 4
    UNSPACED_STOP = 8
    CLOSER = 16
    CONTINUER = 32
    ANY_STOP = STOP | UNSPACED_STOP

cdef uint8_t[0x10000] ROLES
cdef int64_t TAB_WIDTH = sentences.TAB_WIDTH
cdef int64_t NARROW_INDENT = sentences.INDENTS[0]
cdef int64_t MIDDLE_INDENT = sentences.INDENTS[1]
cdef int64_t SHORT_STEM = sentences.SHORT_STEM
cdef int64_t SHORT_LINE = sentences.SHORT_LINE
cdef int64_t LONGEST_SENTENCE = sentences.LONGEST_SENTENCE


cdef int give_role(str characters, uint8_t role) except -1:
    for character in characters:
        ROLES[<uint32_t>ord(character)] |= role
    return 0


give_role(sentences.LINE_BREAKS, LINE_BREAK)
give_role(sentences.PARAGRAPH_BREAKS, PARAGRAPH_BREAK)
give_role(sentences.STOPS, STOP)
give_role(sentences.UNSPACED_STOPS, UNSPACED_STOP)
give_role(sentences.CLOSERS, CLOSER)
give_role(sentences.CONTINUERS, CONTINUER)


cdef inline uint8_t role_of(uint32_t code) noexcept nogil:
    return ROLES[code] if code < 0x10000 else 0


cdef inline bint is_capital(uint32_t code) noexcept nogil:
    return code - 65 < 26u if code < 0x80 else Py_UNICODE_ISUPPER(code)


cdef inline bint is_letter_or_digit(uint32_t code) noexcept nogil:
    if code < 0x80:
        return ((code | 32) - 97 < 26u) | (code - 48 < 10u)
    return Py_UNICODE_ISALPHA(code) or Py_UNICODE_ISDIGIT(code)


cdef inline Text token_at(const TextTokens *text, int64_t t) noexcept nogil:
    return Text(text.data + text.places[2 * t], text.places[2 * t + 1] - text.places[2 * t])


cdef inline uint32_t first_character(Text token) noexcept nogil:
    cdef int64_t at = 0
    return next_character(token, &at)


cdef inline uint32_t cut_last_character(Text *token) noexcept nogil:
    """Take a token's last character off, and return it."""
    cdef Text whole = token[0]
    token.length -= 1
    while token.length and is_continuation(token.data[token.length]):
        token.length -= 1
    cdef int64_t at = token.length
    return next_character(whole, &at)


cdef inline bint is_closer(Text token) noexcept nogil:
    return role_of(cut_last_character(&token)) & CLOSER and not token.length


cdef uint8_t space_of(Text gap, bint is_first) noexcept nogil:
    cdef int64_t at = 0
    cdef int64_t n_breaks = 0
    cdef int64_t width = 0
    cdef uint32_t code = 0
    cdef bint after_return
    while at < gap.length:
        after_return = code == c'\r'
        code = next_character(gap, &at)
        if role_of(code) & (LINE_BREAK | PARAGRAPH_BREAK):
            n_breaks += 2 if role_of(code) & PARAGRAPH_BREAK else 0 if after_return and code == c'\n' else 1
            width = 0
        else:
            width += TAB_WIDTH if code == c'\t' else 1 if Py_UNICODE_ISSPACE(code) else 0
    cdef int indent = (width > 0) + (width > NARROW_INDENT) + (width > MIDDLE_INDENT)
    if is_first:
        return LINE + indent if width > 1 else SINGLE_SPACE
    if n_breaks:
        return (PARAGRAPH if n_breaks > 1 else LINE) + indent
    return WIDE_SPACE if width > 1 else SINGLE_SPACE if gap.length else NO_SPACE


cdef void find_spaces(const TextTokens *text, uint8_t *spaces) noexcept nogil:
    cdef const char *data = text.data
    cdef const int64_t *places = text.places
    cdef int64_t t, end, length
    spaces[0] = space_of(Text(data + text.begin, places[0] - text.begin), not text.goes_on)
    for t in range(1, text.count):
        end = places[2 * t - 1]
        length = places[2 * t] - end
        if length > (data[end] == c' '):
            spaces[t] = space_of(Text(data + end, length), False)
        else:
            spaces[t] = NO_SPACE * (length == 0)


cdef void space_apart(const TextTokens *text, uint8_t *spaces, int64_t start, int64_t end) noexcept nogil:
    """Put a space between each word of a sentence and the punctuation at its edges."""
    cdef int64_t first, last
    cdef int64_t t = start + 1
    while t < end:
        if spaces[t] == NO_SPACE:
            first = t - 1
            while t < end and spaces[t] == NO_SPACE:
                t += 1
            last = t - 1
            while first < last and not is_letter_or_digit(first_character(token_at(text, first))):
                first += 1
                spaces[first] = SINGLE_SPACE
            while first < last and not is_letter_or_digit(first_character(token_at(text, last))):
                spaces[last] = SINGLE_SPACE
                last -= 1
        t += 1


cdef bint may_be_abbreviated(Text key) noexcept nogil:
    cdef int64_t n_characters = 1
    if not key.length or not is_letter_or_digit(cut_last_character(&key)):
        return False
    while key.length and n_characters <= SHORT_STEM:
        cut_last_character(&key)
        n_characters += 1
    return n_characters <= SHORT_STEM


@cython.final
cdef class Segmenter:
    """It cuts texts into sentences. It never changes, so threads may share it."""

    def __cinit__(self, segmenting):
        self.at_paragraphs = segmenting.at_paragraphs
        self.at_lines = segmenting.at_lines
        self.at_stops = segmenting.at_stops
        self.spaces_punctuation = segmenting.spaces_punctuation
        self.abbreviations = StringIndex(Strings.of([encode_text(each) for each in set(segmenting.abbreviations)]))
        self.folding = ViewChain(FOLDING_VIEWS)

    cdef int ends_with_stop(self, const TextTokens *text, const uint8_t *spaces, int64_t first, int64_t t,
                            bint has_capital, Buffer scratch) except -1 nogil:
        """Tell whether a stop ends the sentence that begins at `first`, just before the token t."""
        cdef uint32_t after = first_character(token_at(text, t))
        if role_of(after) & (CONTINUER | ANY_STOP) or (has_capital and Py_UNICODE_ISLOWER(after)):
            return False
        if spaces[t] == NO_SPACE and role_of(after) & CLOSER:
            return False
        cdef int64_t stop = t - 1
        while stop > first and spaces[stop] == NO_SPACE and is_closer(token_at(text, stop)):
            stop -= 1
        cdef Text stem = token_at(text, stop)
        cdef uint32_t mark = cut_last_character(&stem)
        if not role_of(mark) & (UNSPACED_STOP if spaces[t] == NO_SPACE else ANY_STOP):
            return False
        cdef bint touches = stem.length > 0 or spaces[stop] == NO_SPACE
        if not stem.length and stop > first:
            stem = token_at(text, stop - 1)
        cdef Text key
        self.folding.apply(stem, scratch, &key)
        if self.abbreviations.find_one(key.data, key.length) >= 0:
            return False
        if mark == c'.' and touches and may_be_abbreviated(key):
            cut_last_character(&key)
            return key.length > 0 and has_capital and Py_UNICODE_ISLOWER(first_character(stem))
        return True

    cdef int cut(self, const TextTokens *text, uint8_t *spaces, int64_t n_before, Buffer bounds,
                 Buffer scratch) except -1 nogil:
        """Write each token's space, and append each sentence's end, counted from `n_before` tokens before the text."""
        if not text.count:
            return 0
        find_spaces(text, spaces)
        cdef int64_t first = 0
        cdef bint is_one_line = spaces[0] >= LINE or not text.goes_on
        cdef bint has_capital = False
        cdef bint is_cut
        cdef uint8_t last_byte
        cdef int64_t t
        for t in range(1, text.count):
            has_capital |= is_capital(first_character(token_at(text, t - 1)))
            is_cut = t - first >= LONGEST_SENTENCE
            if spaces[t] >= LINE:
                if spaces[t] >= PARAGRAPH and self.at_paragraphs:
                    is_cut = True
                elif self.at_lines and is_one_line and t - first < SHORT_LINE:
                    is_cut = not Py_UNICODE_ISLOWER(first_character(token_at(text, t)))
                is_one_line = False
            last_byte = text.data[text.places[2 * t - 1] - 1]
            if (last_byte >= 0x80 or ROLES[last_byte] & (ANY_STOP | CLOSER)) and self.at_stops and not is_cut:
                is_cut = self.ends_with_stop(text, spaces, first, t, has_capital, scratch)
            if is_cut:
                if self.spaces_punctuation:
                    space_apart(text, spaces, first, t)
                bounds.push(n_before + t)
                first = t
                is_one_line = spaces[t] >= LINE
                has_capital = False
        if self.spaces_punctuation:
            space_apart(text, spaces, first, text.count)
        return bounds.push(n_before + text.count)

    def segment(self, texts, tokens, bint goes_on=False):
        cdef Memory memory = Memory()
        cdef int64_t size = len(texts.data)
        cdef int64_t n_texts = texts.n_strings
        cdef int64_t n_tokens = len(tokens.places)
        require(len(tokens.bounds) == n_texts + 1, "a sequence for each text")
        cdef const char *data = <char *>memory.hold(texts.data, np.uint8, size)
        cdef const int64_t *offsets = memory.hold_bounds(texts.offsets, size)
        cdef const int64_t *places = <int64_t *>memory.hold(tokens.places, np.int64, 2 * n_tokens)
        cdef const int64_t *firsts = memory.hold_bounds(tokens.bounds, n_tokens)
        spaces = np.zeros(n_tokens, np.uint8)
        text_bounds = np.zeros(n_texts + 1, np.int64)
        cdef uint8_t *spaces_out = <uint8_t *>address(spaces)
        cdef int64_t *counts = <int64_t *>address(text_bounds)
        cdef Buffer bounds = Buffer()
        cdef Buffer scratch = Buffer()
        cdef TextTokens text
        cdef bint is_in_order = True
        cdef int64_t s, t, end
        for s in range(n_texts):
            end = offsets[s]
            for t in range(firsts[s], firsts[s + 1]):
                is_in_order &= (end <= places[2 * t]) & (places[2 * t] < places[2 * t + 1])
                end = places[2 * t + 1]
            is_in_order &= end <= offsets[s + 1]
        require(is_in_order, "the tokens' places")
        with nogil:
            bounds.push(0)
            for s in range(n_texts):
                text = TextTokens(data, offsets[s], places + 2 * firsts[s], firsts[s + 1] - firsts[s], goes_on)
                self.cut(&text, spaces_out + firsts[s], firsts[s], bounds, scratch)
                counts[s + 1] = bounds.size // 8 - 1
        return tokens._replace(bounds=bounds.export(np.int64, False), text_bounds=text_bounds, spaces=spaces)
