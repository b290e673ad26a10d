/* An open-addressed table from byte strings to ids. A match is always confirmed by its bytes.
 *
 * A short string lies in its slot, so finding it costs one cache miss and no branch on its length.
 * Every string passed in must be followed by FCRF_SLACK readable bytes. */
#ifndef FASTCRF_STRINGS_H
#define FASTCRF_STRINGS_H

#include <stdint.h>
#include <string.h>

#include "../prefetch.h"

#define FCRF_SLACK 32
#define FCRF_SHORT 27 /* the most bytes that a slot holds itself */

#ifdef _MSC_VER
#include <intrin.h>
#define fcrf_prefetch PREFETCH
static inline uint64_t fcrf_high_product(uint64_t a, uint64_t b) { return __umulh(a, b); }
#else
/* Without the empty statement, GCC drops the calls to any function that does nothing but prefetch. */
static inline void fcrf_prefetch(const void *address) {
    PREFETCH(address);
    __asm__ volatile("");
}
static inline uint64_t fcrf_high_product(uint64_t a, uint64_t b) { return (uint64_t)((__uint128_t)a * b >> 64); }
#endif

typedef struct {
    uint64_t words[3]; /* short: the first 24 bytes. Long: the hash, the length, and the place in the table's text */
    uint32_t tail;     /* short: three more bytes and the length. Long: all ones */
    uint32_t number;   /* in a slot, id + 1, or 0 when it is free. In a key, the hash */
} fcrf_key;

/* Hashes two words into one, by folding their 128-bit product. */
static inline uint64_t fcrf_mix(uint64_t a, uint64_t b) { return a * b ^ fcrf_high_product(a, b); }

static inline uint64_t fcrf_word(const void *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint32_t fcrf_half_word(const void *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* Copies a string that is aligned to 8 bytes and followed by a NUL, as Python's are. A short one takes no branch on its
 * length. It reads only aligned words that hold one of those bytes, and may write 8 bytes too many. */
static inline void fcrf_copy_aligned(char *to, const char *from, int64_t length) {
    if (length >= 24) {
        memcpy(to, from, (size_t)length);
        return;
    }
#ifdef __SANITIZE_ADDRESS__
    /* Allocators give out whole words, but ASan counts bytes. So it checks the alignment and the NUL instead. */
    char words[24] = {0};
    if ((uintptr_t)from % 8) {
        __builtin_trap();
    }
    from = memcpy(words, from, (size_t)length + 1);
#endif
    const int64_t last = length & 24;
    const int64_t middle = last >> 1 & 8;
    memcpy(to, from, 8);
    memcpy(to + middle, from + middle, 8);
    memcpy(to + last, from + last, 8);
}

/* `seeds` are four random words, so that no text is slow by design. */
static inline void fcrf_make_key(fcrf_key *key, const char *bytes, int64_t length, const uint64_t *seeds) {
    static const uint64_t ones_then_zeros[8] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    static const uint8_t last_byte[4] = {0, 0, 0, 1};
    uint64_t first, second, third;
    uint32_t tail;
    if (length <= FCRF_SHORT) {
        /* Reads past the end and masks the excess off, which takes no branch. */
        const char *mask = (const char *)ones_then_zeros + 32 - length;
        first = fcrf_word(bytes) & fcrf_word(mask);
        second = fcrf_word(bytes + 8) & fcrf_word(mask + 8);
        third = fcrf_word(bytes + 16) & fcrf_word(mask + 16);
        tail = (fcrf_half_word(bytes + 24) & fcrf_half_word(mask + 24)) | (uint32_t)length * fcrf_half_word(last_byte);
    } else {
        first = fcrf_mix(fcrf_word(bytes + length - 16) ^ seeds[0], fcrf_word(bytes + length - 8) ^ seeds[1]);
        for (int64_t at = 0; at + 16 < length; at += 16) {
            first = fcrf_mix(fcrf_word(bytes + at) ^ seeds[2], fcrf_word(bytes + at + 8) ^ first);
        }
        second = (uint64_t)length;
        third = 0;
        tail = UINT32_MAX;
    }
    uint64_t hash = fcrf_mix(first ^ seeds[0], second ^ seeds[1]) ^ fcrf_mix(third ^ seeds[2], tail ^ seeds[3]);
    *key = (fcrf_key){{first, second, third}, tail, (uint32_t)(hash * 0x9e3779b97f4a7c15u >> 32)};
}

/* The first slot to try. A product spreads the hashes over any capacity, with no division. */
static inline uint64_t fcrf_home(uint32_t hash, uint64_t capacity) { return hash * capacity >> 32; }

/* The slot that holds the string, or the free one where it belongs. The table is never full. */
static inline fcrf_key *fcrf_probe(fcrf_key *slots, uint64_t capacity, const char *text, const fcrf_key *key,
                                   const char *bytes) {
    for (uint64_t at = fcrf_home(key->number, capacity);; at = at + 1 == capacity ? 0 : at + 1) {
        fcrf_key *slot = slots + at;
        uint64_t differs =
            (slot->words[0] ^ key->words[0]) | (slot->words[1] ^ key->words[1]) | (slot->tail ^ key->tail);
        if (key->tail != UINT32_MAX) {
            differs |= slot->words[2] ^ key->words[2];
        } else if (!differs) {
            differs = memcmp(text + slot->words[2], bytes, (size_t)key->words[1]) != 0;
        }
        if (!(differs & -(uint64_t)(slot->number != 0))) { /* one branch, since a match or none is unpredictable */
            return slot;
        }
    }
}

#endif
