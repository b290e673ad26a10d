# A word's traits are 64 bits: its case, and above that a hash of its folded form.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from .declarations cimport Py_UNICODE_ISLOWER, Py_UNICODE_ISUPPER, fcrf_mix
from .utf8 cimport Text, next_character

cdef enum:
    HAS_LOWER = 1
    HAS_UPPER = 2
    BEGINS_LOWER = 4
    BEGINS_UPPER = 8
    CASE_BITS = 4


cdef inline uint64_t case_of(uint32_t code) noexcept nogil:
    if code < 0x80:
        return HAS_LOWER * (code - 97 < 26u) | HAS_UPPER * (code - 65 < 26u)
    return HAS_LOWER if Py_UNICODE_ISLOWER(code) else HAS_UPPER if Py_UNICODE_ISUPPER(code) else 0


cdef inline uint64_t traits_of(Text normal, Text folded) noexcept nogil:
    cdef uint64_t cases = 0
    cdef uint64_t hash = <uint64_t>folded.length
    cdef uint64_t word
    cdef int64_t at = 0
    if normal.length:
        cases = case_of(next_character(normal, &at)) * (1 + BEGINS_LOWER)
    while at < normal.length:
        cases |= case_of(next_character(normal, &at))
    for at in range(0, folded.length, 8):
        word = 0
        memcpy(&word, folded.data + at, min(folded.length - at, 8))
        hash = fcrf_mix(word ^ 0xa0761d6478bd642fULL, hash ^ 0xe7037ed1a0b428dbULL) + hash
    return fcrf_mix(hash, 0x9e3779b97f4a7c15ULL) << CASE_BITS | cases
