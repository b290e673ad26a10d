"""The units of tokens, and sets of words that are spelled in them. See contract/cutting.py.

A unit is known by its *signature*: the sum of a hash of each of its ingredients. So it needs no normalising, and two
units that differ are taken for each other with a chance of one in 2 ** 56.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdint cimport uint32_t
from libc.string cimport memcpy

from ..memory cimport require
from .automaton cimport append_tokens, steps_of
from .utf8 cimport LAST_CODE, Text, next_character

from fastcrf._core.strings import Strings, encode_text
from fastcrf._kernels.contract.characters import class_of
from fastcrf._kernels.contract.cutting import SORTS, ingredients, sort_of

cdef enum:
    SORT_BITS = 0x7f
    STANDS_ALONE = 0x80  # it begins a unit, whatever comes before
    MOST_IN_ONE_PASS = 256  # bytes, for which room is made before they are looked at

# A character's signature, with its sort + 1 and STANDS_ALONE in the lowest byte. It is 0 until some text has it.
cdef uint64_t[LAST_CODE + 1] ENTRIES
cdef const uint64_t *UNIT_STEPS = steps_of("characters", True)

require(len(SORTS) <= MOST_SORTS, "too many sorts")


cdef inline uint64_t without_sort(uint64_t entry) noexcept nogil:
    return entry >> 8 << 8


cdef uint64_t signature_of(str character) except? 0:
    cdef uint64_t total = 0
    cdef uint64_t mixed
    for each in ingredients(character):
        mixed = (<uint64_t>ord(each) + 1) * 0x9e3779b97f4a7c15ULL
        mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ULL
        mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebULL
        total += without_sort(mixed ^ mixed >> 31)
    return total


cdef uint64_t fill_entry(uint32_t code) except 0 with gil:
    """Fill in a character's entry. Threads that do this at once write the same number."""
    cdef uint64_t low = SORTS.index(sort_of(chr(code))) + 1
    if class_of(chr(code)).name in ("LETTER", "NUMBER", "SINGLE"):
        low |= STANDS_ALONE
    ENTRIES[code] = signature_of(chr(code)) | low
    return ENTRIES[code]


cdef inline uint64_t next_entry(Text text, int64_t *at) except 0 nogil:
    cdef uint32_t code = min(next_character(text, at), <uint32_t>LAST_CODE)
    return ENTRIES[code] if ENTRIES[code] else fill_entry(code)


cdef int read_characters(Units units, const char *data, const int64_t *tokens, int64_t n_tokens) except -1 nogil:
    """Read some touching tokens in one pass if each character is a unit, and tell whether that is so."""
    cdef int64_t at = tokens[0]
    cdef int64_t n_bytes = tokens[2 * n_tokens - 1] - at
    if n_bytes > MOST_IN_ONE_PASS:
        return False
    cdef int64_t *places = <int64_t *>units.place_buffer.room(16 * n_bytes)
    cdef uint64_t *signatures = <uint64_t *>units.signature_buffer.room(8 * n_bytes)
    cdef uint8_t *sorts = <uint8_t *>units.sort_buffer.room(n_bytes)
    cdef int64_t count = 0
    cdef uint64_t entry
    cdef Text token
    cdef int64_t k
    for k in range(n_tokens):
        token = Text(data, tokens[2 * k + 1])
        while at < token.length:
            places[2 * count] = at
            entry = next_entry(token, &at)
            if not entry & STANDS_ALONE:
                return False
            places[2 * count + 1] = at
            signatures[count] = without_sort(entry)
            sorts[count] = (entry & SORT_BITS) - 1
            count += 1
        units.firsts[k + 1] = count
    units.count = count
    units.places = places
    units.signatures = signatures
    units.sorts = sorts
    return True


@cython.final
cdef class Units:
    """It holds the units of the tokens that it last read."""

    def __cinit__(self):
        self.place_buffer = Buffer()
        self.signature_buffer = Buffer()
        self.sort_buffer = Buffer()
        self.first_buffer = Buffer()

    cdef int read(self, const char *data, const int64_t *tokens, int64_t n_tokens) except -1 nogil:
        """Read one or more touching tokens, at these n_tokens x 2 places."""
        cdef int64_t k, at
        cdef uint64_t entry, signature
        cdef Text unit
        self.place_buffer.size = 0
        self.firsts = <int64_t *>self.first_buffer.room(8 * (n_tokens + 1))
        self.firsts[0] = 0
        if read_characters(self, data, tokens, n_tokens):
            return 0
        for k in range(n_tokens):
            append_tokens(UNIT_STEPS, Text(data, tokens[2 * k + 1]), tokens[2 * k], self.place_buffer)
            self.firsts[k + 1] = self.place_buffer.size // 16
        self.count = self.firsts[n_tokens]
        self.places = <int64_t *>self.place_buffer.data
        self.signatures = <uint64_t *>self.signature_buffer.room(8 * self.count)
        self.sorts = <uint8_t *>self.sort_buffer.room(self.count)
        for k in range(self.count):
            at = self.places[2 * k]
            unit = Text(data, self.places[2 * k + 1])
            entry = next_entry(unit, &at)
            self.sorts[k] = (entry & SORT_BITS) - 1
            signature = without_sort(entry)
            while at < unit.length:
                signature += without_sort(next_entry(unit, &at))
            self.signatures[k] = signature
        return 0

    cdef bytes key_of(self, str word):
        """Read a word, and give its signatures for a `WordSet`."""
        cdef bytes data = encode_text(word)
        cdef int64_t[2] place = [0, len(data)]
        self.read(PyBytes_AS_STRING(data), place, 1)
        return (<char *>self.signatures)[: 8 * self.count]


@cython.final
cdef class WordSet:
    """It numbers some distinct keys. A sieve turns away most other words before they are hashed."""

    def __init__(self, keys):
        cdef Buffer aligned = Buffer()
        cdef bytes key
        self.index = StringIndex(Strings.of(keys))
        for key in keys:
            if len(key) >= 8:
                memcpy(aligned.room(len(key)), PyBytes_AS_STRING(key), len(key))
                self.sieve[sieve_place(<uint64_t *>aligned.data, len(key) // 8)] = True
                self.longest = max(self.longest, len(key) // 8)
