"""From words to their pieces, by the rule in contract/text.py."""

cimport cython

from ..memory cimport longest_run, require
from .declarations cimport fcrf_high_product
from .reading cimport StringBuffer
from .views cimport ViewChain

import numpy as np

from fastcrf._kernels.contract.text import WORD_START, Entries

cdef char START = WORD_START[0]
cdef enum:
    LONGEST_PIECE = 63  # bytes, unless pieces are whole words


cdef inline uint64_t extend_hash(uint64_t hash, char byte) noexcept nogil:
    return (hash + <uint8_t>byte + 1) * 0x9e3779b97f4a7c15ULL


@cython.final
cdef class PieceIndex:
    def __init__(self, pieces):
        self.index = StringIndex(pieces.strings)
        self.are_whole = pieces.are_whole
        self.longest = longest_run(self.index.stored.offsets(), self.index.count)
        if self.are_whole:
            return
        require(self.longest <= LONGEST_PIECE, "a piece is too long")
        cdef const int64_t *offsets = self.index.stored.offsets()
        cdef uint64_t hash, bit
        cdef int64_t at, k
        self.memory = Memory()
        self.n_bits = 16 * self.index.count + 8
        self.is_likely = <uint8_t *>self.memory.zeros(self.n_bits // 8)
        for k in range(self.index.count):
            hash = 0
            for at in range(offsets[k], offsets[k + 1]):
                hash = extend_hash(hash, self.index.stored.text.data[at])
            bit = fcrf_high_product(hash, self.n_bits)
            self.is_likely[bit // 8] |= 1 << bit % 8

    cdef int64_t find_longest(self, const char *text, int64_t length, int32_t *id) noexcept nogil:
        """Measure the longest prefix that is a piece, or give 0.

        The bits fit in the cache, and spare most visits to the index.
        """
        cdef uint8_t[LONGEST_PIECE + 1] lengths
        cdef int64_t count = 0
        cdef uint64_t hash = 0
        cdef uint64_t bit
        cdef int64_t at
        for at in range(length):
            hash = extend_hash(hash, text[at])
            bit = fcrf_high_product(hash, self.n_bits)
            lengths[count] = <uint8_t>(at + 1)
            count += self.is_likely[bit // 8] >> bit % 8 & 1
        for at in range(count - 1, -1, -1):
            id[0] = self.index.find_one(text, lengths[at])
            if id[0] >= 0:
                return lengths[at]
        return 0

    cdef int64_t find_pieces(self, Text word, Buffer ids) except -1 nogil:
        """Append the ids of a word's pieces, and return how many. The word is from `ViewChain.apply`."""
        cdef char *text = <char *>word.data - 1
        cdef int64_t left = word.length + 1
        cdef int32_t *out = <int32_t *>ids.room(4 * left)
        cdef int64_t count = 0
        cdef int64_t length
        text[0] = START
        if self.are_whole:
            out[0] = self.index.find_one(text, left)
            count = out[0] >= 0
        while left and not self.are_whole:
            length = self.find_longest(text, min(left, self.longest), out + count)
            count += length > 0
            text += max(length, 1)
            left -= max(length, 1)
        ids.size += 4 * count
        return count

    def split(self, words):
        cdef StringBuffer given = StringBuffer()
        cdef ViewChain copier = ViewChain(())
        cdef Buffer scratch = Buffer()
        cdef Buffer ids = Buffer()
        cdef Buffer ends = Buffer()
        cdef Text word
        cdef int64_t k
        given.borrow(words, Memory())
        cdef const int64_t *offsets = given.offsets()
        with nogil:
            ends.push(0)
            for k in range(given.count()):
                copier.apply(Text(given.text.data + offsets[k], offsets[k + 1] - offsets[k]), scratch, &word)
                self.find_pieces(word, ids)
                ends.push(ids.size // 4)
        bounds = ends.export(np.int64, False)
        counts = np.diff(bounds)
        return Entries(bounds, ids.export(np.int32, False), 1 / np.repeat(counts.astype(np.float32), counts))
