"""The normal form of text, where each character stays, goes, or becomes one other whatever its neighbours are."""

from libc.stdint cimport uint32_t

from .utf8 cimport LAST_CODE, next_character, put_character

import unicodedata
from functools import cache

from fastcrf._kernels.contract.characters import normal_form

# An entry of the table is 0 until some text has that character. Then it is one of the first two of these, or else
# MAPPED, the combining class of what the character becomes, and its code.
cdef enum:
    INTRICATE = 1
    DROPPED = 2
    MAPPED = 1 << 30
    CODE_BITS = 21

cdef uint32_t[LAST_CODE + 1] ENTRIES


cdef inline int utf8_length(uint32_t code) noexcept nogil:
    return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)


@cache
def composing():
    """Collect the characters that may compose with one before them. All are in Unicode's first two planes."""
    pairs = [parts.split() for parts in map(unicodedata.decomposition, map(chr, range(0x20000))) if " " in parts]
    seconds = {chr(int(pair[1], 16)) for pair in pairs if not pair[0].startswith("<")}
    return seconds | set(map(chr, range(0x1161, 0x11c3)))  # the vowels and finals of Hangul


cdef uint32_t entry_of(str character) except 0:
    if normal_form("a" + character) == "a":
        return DROPPED
    normal = normal_form(character)
    if len(normal) > 1 or utf8_length(ord(normal)) > utf8_length(ord(character)):
        return INTRICATE
    if not normal.isascii() and unicodedata.normalize("NFKD", character)[0] in composing():
        return INTRICATE
    return MAPPED | unicodedata.combining(normal) << CODE_BITS | ord(normal)


cdef uint32_t fill_entry(uint32_t code) noexcept with gil:
    """Fill in a character's entry. Threads that do this at once write the same number."""
    try:
        ENTRIES[code] = entry_of(chr(code))
    except MemoryError:
        return INTRICATE
    return ENTRIES[code]


cdef int64_t write_normal(Text text, char *out) noexcept nogil:
    """Write the normal form and count its bytes, or return -1 if Python has to.

    It is no longer than the text, and one more byte may be written.
    """
    cdef int64_t at = 0
    cdef int64_t size = 0
    cdef uint32_t last_order = 0
    cdef uint32_t code, entry, order
    cdef int64_t start
    while at < text.length:
        start = at
        code = next_character(text, &at)
        if code > LAST_CODE or at - start != utf8_length(code) or at - start == 1 and text.data[start] & 0x80:
            return -1  # it is not UTF-8
        entry = MAPPED | code if code < 0x80 else ENTRIES[code] or fill_entry(code)
        if entry == DROPPED:
            continue
        order = entry >> CODE_BITS & 0xff
        if entry == INTRICATE or 0 < order < last_order:
            return -1
        last_order = order
        size += put_character(out + size, entry & (1 << CODE_BITS) - 1)
    return size or -1
