"""The `Joins` and `Cuts` of contract/cutting.py, applied to `Units`."""

cimport cython
from libc.string cimport memset

from .units cimport signature_of

import numpy as np

from fastcrf._core.strings import Strings
from fastcrf._kernels.contract import cutting
from fastcrf._kernels.contract.cutting import NEIGHBOURS, SORTS

cdef enum:  # positions in NEIGHBOURS
    NOTHING, CAPITAL, SMALL, DIGIT

cdef uint8_t[MOST_SORTS] NEIGHBOUR  # by sort
cdef uint8_t[MOST_SORTS] ENDS_URL
for number, each in enumerate(SORTS):
    NEIGHBOUR[number] = NEIGHBOURS.index(cutting.as_neighbour(each))
    ENDS_URL[number] = each in cutting.URL_ENDS

cdef int STOP = SORTS.index(".")
cdef int COLON = SORTS.index(":")
cdef int SLASH = SORTS.index("/")
cdef uint64_t W = signature_of("w")
cdef uint64_t HIDDEN_DIGIT = signature_of(cutting.HIDDEN_DIGIT)
cdef int64_t MOST_DIGITS = cutting.MOST_DIGITS


cdef WordSet word_set(words):
    cdef Units units = Units()
    return WordSet(list({units.key_of(word) for word in words}))


cdef inline int first_sort(Units units, int64_t token) noexcept nogil:
    return units.sorts[units.firsts[token]]


cdef inline int64_t length_of(Units units, int64_t token) noexcept nogil:
    return units.firsts[token + 1] - units.firsts[token]


cdef inline bint is_lone(Units units, int64_t token, int sort) noexcept nogil:
    return length_of(units, token) == 1 and first_sort(units, token) == sort


cdef inline bint begins_with_letter(Units units, int64_t token) noexcept nogil:
    return CAPITAL <= NEIGHBOUR[first_sort(units, token)] <= SMALL


cdef bint begins_url(Units units, int64_t token, int64_t n_tokens) noexcept nogil:
    cdef const uint64_t *spelled = units.signatures + units.firsts[token]
    if token + 2 >= n_tokens or not begins_with_letter(units, token):
        return False
    if is_lone(units, token + 1, STOP):
        return length_of(units, token) == 3 and spelled[0] == W and spelled[1] == W and spelled[2] == W
    return (
        token + 3 < n_tokens
        and is_lone(units, token + 1, COLON)
        and is_lone(units, token + 2, SLASH)
        and is_lone(units, token + 3, SLASH)
    )


cdef void tie_urls(Units units, int64_t n_tokens, uint8_t *ties) noexcept nogil:
    cdef int64_t token = 0
    cdef int64_t first, last
    while token < n_tokens:
        if not begins_url(units, token, n_tokens):
            token += 1
            continue
        first = last = token
        while token < n_tokens and not ENDS_URL[first_sort(units, token)]:
            if NEIGHBOUR[first_sort(units, token)] or first_sort(units, token) == SLASH:
                last = token
            token += 1
        memset(ties + first + 1, True, last - first)


cdef inline bint may_end(Joiner joiner, Units units, int64_t token, int64_t n_tokens) noexcept nogil:
    """Tell whether a token is anything but a full stop whose run goes on."""
    if not joiner.keeps_runs[STOP] or token + 1 == n_tokens:
        return True
    return not (is_lone(units, token, STOP) and is_lone(units, token + 1, STOP))


cdef bint ends_abbreviation(Joiner joiner, Units units, int64_t stop, const uint8_t *ties) noexcept nogil:
    cdef int64_t letter = stop - 1
    if length_of(units, letter) != 1 or not begins_with_letter(units, letter):
        return False
    if not ties[letter]:
        return joiner.has_initials and NEIGHBOUR[first_sort(units, letter)] == CAPITAL
    if not joiner.has_acronyms or letter < 2:
        return False
    return is_lone(units, letter - 1, STOP) and begins_with_letter(units, letter - 2)


cdef void tie_punctuation(Joiner joiner, Units units, int64_t n_tokens, uint8_t *ties) noexcept nogil:
    cdef int64_t token, unit
    cdef int sort, before, after
    for token in range(n_tokens):
        unit = units.firsts[token]
        sort = units.sorts[unit]
        if NEIGHBOUR[sort] or length_of(units, token) != 1:
            continue
        before = NEIGHBOUR[units.sorts[unit - 1]] if token else NOTHING
        after = NEIGHBOUR[units.sorts[unit + 1]] if token + 1 < n_tokens else NOTHING
        if joiner.between[before][sort][after]:
            ties[token] |= before != NOTHING
            ties[token + 1] |= after != NOTHING
        if token and joiner.keeps_runs[sort] and is_lone(units, token - 1, sort):
            ties[token] = True
        if token and sort == STOP and may_end(joiner, units, token, n_tokens):
            ties[token] |= ends_abbreviation(joiner, units, token, ties)


cdef void tie_known(Joiner joiner, Units units, int64_t n_tokens, uint8_t *ties) noexcept nogil:
    cdef int64_t first = 0
    cdef int64_t last, token, count
    while first < n_tokens:
        last = first
        for token in range(first + 1, n_tokens):
            count = units.firsts[token + 1] - units.firsts[first]
            if count > joiner.known.longest:
                break
            if joiner.known.find(units.signatures + units.firsts[first], count) >= 0:
                last = token if may_end(joiner, units, token, n_tokens) else last
        for token in range(first + 1, last + 1):
            ties[token] = True
        first = last + 1


@cython.final
cdef class Joiner:
    """It applies `Joins` that have been checked."""

    def __init__(self, joins):
        for rule in joins.rules:
            if len(rule) == 2:
                self.keeps_runs[SORTS.index(rule[0])] = True
            elif len(rule) == 3:
                self.between[NEIGHBOURS.index(rule[0])][SORTS.index(rule[1])][NEIGHBOURS.index(rule[2])] = True
        self.has_initials = cutting.INITIALS in joins.rules
        self.has_acronyms = cutting.ACRONYMS in joins.rules
        self.has_urls = cutting.URLS in joins.rules
        self.known = word_set(joins.known)

    cdef void tie(self, Units units, int64_t n_tokens, uint8_t *ties) noexcept nogil:
        """Mark each of some touching tokens that goes on with the one before. `ties` has n_tokens + 1 zeros."""
        tie_punctuation(self, units, n_tokens, ties)
        tie_known(self, units, n_tokens, ties)
        if self.has_urls:
            tie_urls(units, n_tokens, ties)


cdef int64_t longest_affix(WordSet affixes, const uint64_t *signatures, int64_t count, bint at_end) noexcept nogil:
    cdef int64_t length
    for length in range(min(affixes.longest, count - 1), 0, -1):
        if affixes.find(signatures + (count - length if at_end else 0), length) >= 0:
            return length
    return 0


cdef void hide_digits(uint64_t *signatures, const uint8_t *sorts, int64_t count) noexcept nogil:
    cdef int64_t n_digits = 0
    cdef int64_t k
    for k in range(count):
        n_digits += NEIGHBOUR[sorts[k]] == DIGIT
    if n_digits > MOST_DIGITS:
        for k in range(count):
            signatures[k] = HIDDEN_DIGIT if NEIGHBOUR[sorts[k]] == DIGIT else signatures[k]


cdef dict marks_by_key(words):
    """Find where each remembered word is cut. Words that are spelled alike pool their cuts."""
    cdef Units units = Units()
    marks = {}
    for word in words:
        pieces = list(filter(None, [units.key_of(piece) for piece in word.split(" ")]))
        key = b"".join(pieces)
        found = marks.setdefault(key, bytearray(len(key) // 8))
        start = 0
        for piece in pieces:
            found[start] = True
            start += len(piece) // 8
    return marks


@cython.final
cdef class Parter:
    """It applies `Cuts` that have been checked."""

    def __init__(self, cuts):
        for before, after in cuts.pairs:
            self.pairs[SORTS.index(before)][SORTS.index(after)] = True
        self.prefixes = word_set(cuts.prefixes)
        self.suffixes = word_set(cuts.suffixes)
        self.name_suffixes = word_set(cuts.suffixes + cuts.name_suffixes)
        marks = marks_by_key(cuts.words)
        self.words = WordSet(list(marks))
        data, bounds = Strings.of(list(marks.values()))
        self.memory = Memory()
        self.word_marks = <uint8_t *>self.memory.hold(data, np.uint8, len(data))
        self.word_bounds = self.memory.hold_bounds(bounds, len(data))

    cdef void mark(self, Units units, int64_t first, int64_t count, uint8_t *marks) noexcept nogil:
        """Mark the units of one token that a cut comes before. It may overwrite their signatures.

        `marks` has room for count + 1. The first and the last of those mean nothing.
        """
        cdef uint64_t *signatures = units.signatures + first
        cdef const uint8_t *sorts = units.sorts + first
        cdef int64_t k, word
        for k in range(1, count):
            marks[k] = self.pairs[sorts[k - 1]][sorts[k]]
        marks[longest_affix(self.prefixes, signatures, count, False)] = True
        if NEIGHBOUR[sorts[0]] == CAPITAL:
            marks[count - longest_affix(self.name_suffixes, signatures, count, True)] = True
        else:
            marks[count - longest_affix(self.suffixes, signatures, count, True)] = True
        if count > self.words.longest:
            return
        hide_digits(signatures, sorts, count)
        word = self.words.find(signatures, count)
        if word >= 0:
            for k in range(1, count):
                marks[k] |= self.word_marks[self.word_bounds[word] + k]
