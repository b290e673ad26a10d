cimport cython
from libc.stdint cimport int64_t, uint8_t, uint32_t

cdef enum:  # what two neighbouring bytes may be
    TIE = 1  # the end of one token and the start of the next, which a join ties
    PAIR = 2  # a place to cut
    PREFIX = 4  # the start of a token that has a prefix
    SUFFIX = 8  # the end of one that has a suffix
    WORD_START = 16  # the start of a remembered word
    WORD_END = 2 * WORD_START

cdef enum:
    WORD_BITS = 15


@cython.final
cdef class Screen:
    cdef uint8_t[1 << 14] signs  # by the seven bits of each of two bytes
    cdef uint8_t[128] hidden  # each byte as a remembered word may have it
    cdef uint8_t[1 << WORD_BITS] words
    cdef bint has_pairs
    cdef dict by_signature

    cdef bytes spelling(self, str entry)
    cdef int add_signs(self, bytes firsts, bytes seconds, int sign) except -1
    cdef int add_joins(self, joins) except -1
    cdef int add_cuts(self, cuts) except -1

    cdef inline uint32_t signs_of(self, uint8_t first, uint8_t second) noexcept nogil:
        return self.signs[(<uint32_t>first << 7 ^ second) & 0x3fff]

    cdef inline uint32_t word_place(self, const char *token, int64_t length) noexcept nogil:
        # It goes by the length, the first two bytes and the last two.
        cdef int64_t inward = length > 1
        cdef uint32_t key = self.hidden[token[0] & 127] | self.hidden[token[inward] & 127] << 7
        key |= self.hidden[token[length - 1] & 127] << 14 | self.hidden[token[length - 1 - inward] & 127] << 21
        return <uint32_t>((key ^ <uint32_t>length << 28) * <uint32_t>0x9e3779b1U) >> 32 - WORD_BITS

    cdef inline bint may_change(self, const char *data, int64_t start, int64_t end) noexcept nogil:
        # Whether a token of visible ASCII may be cut, or be tied to the one before.
        cdef int64_t inward = end - start > 1
        cdef uint32_t head = self.signs_of(data[start], data[start + inward]) & -inward
        cdef uint32_t tail = self.signs_of(data[end - 1 - inward], data[end - 1])
        cdef uint32_t found = self.signs_of(data[start - (start > 0)], data[start]) & TIE
        cdef int64_t at
        found |= head & PREFIX | tail & SUFFIX & -inward
        if head & tail >> 1 & WORD_START:
            found |= self.words[self.word_place(data + start, end - start)]
        if self.has_pairs:
            for at in range(start + 1, end):
                found |= self.signs_of(data[at - 1], data[at]) & PAIR
        return found
