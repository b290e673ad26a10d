/* Many bytes of ASCII at once, in plain C that compilers turn into vector operations. */
#ifndef FASTCRF_ASCII_H
#define FASTCRF_ASCII_H

#include <stdint.h>
#include <string.h>

#ifdef _MSC_VER
#include <intrin.h>
#endif

#define FCRF_ASCII_BLOCK 64

/* Each mask has a bit for each byte of a block, from the lowest. */
typedef struct {
    uint64_t visible; /* neither white space nor a control character */
    uint64_t letters; /* and digits */
} fcrf_ascii_masks;

/* `bits` is not 0. */
static inline int64_t fcrf_lowest_bit(uint64_t bits) {
#ifdef _MSC_VER
    unsigned long place;
    _BitScanForward64(&place, bits);
    return place;
#else
    return __builtin_ctzll(bits);
#endif
}

/* Finds the first byte from `at` that is not ASCII, or else `end`. */
static inline int64_t fcrf_end_of_ascii(const char *data, int64_t at, int64_t end) {
    for (uint64_t words[2]; at + 16 <= end; at += 16) {
        memcpy(words, data + at, 16);
        if ((words[0] | words[1]) & UINT64_C(0x8080808080808080)) {
            break;
        }
    }
    while (at < end && (uint8_t)data[at] < 0x80) {
        at++;
    }
    return at;
}

/* Packs a block of bytes that are 0 or 1 into bits. */
static inline uint64_t fcrf_pack_bits(const uint8_t *flags) {
    uint64_t bits = 0;
    for (int k = 0; k < FCRF_ASCII_BLOCK; k += 8) {
        uint64_t word;
        memcpy(&word, flags + k, 8);
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
        word = __builtin_bswap64(word);
#endif
        bits |= word * UINT64_C(0x0102040810204080) >> 56 << k;
    }
    return bits;
}

/* Classifies a whole block, and tells whether all of it is ASCII. If it is not, the masks are left as they were. */
static inline int fcrf_classify_ascii(const char *block, fcrf_ascii_masks *masks) {
    uint8_t visible[FCRF_ASCII_BLOCK], letters[FCRF_ASCII_BLOCK];
    if (fcrf_end_of_ascii(block, 0, FCRF_ASCII_BLOCK) < FCRF_ASCII_BLOCK) {
        return 0;
    }
    for (int k = 0; k < FCRF_ASCII_BLOCK; k++) {
        const uint8_t byte = (uint8_t)block[k];
        visible[k] = (uint8_t)(byte - '!') <= '~' - '!';
        letters[k] = ((uint8_t)((byte | 0x20) - 'a') < 26) | ((uint8_t)(byte - '0') < 10);
    }
    masks->visible = fcrf_pack_bits(visible);
    masks->letters = fcrf_pack_bits(letters);
    return 1;
}

#endif
