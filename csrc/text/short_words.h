/* A table of short words that is filled once. A look-up reads half a cache line, and takes no branch.
 *
 * A word lies in its slot with its length, so a match is exact. The table may refuse a word, because it is too long or
 * its bucket is full. Such a word is then simply not known. */
#ifndef FASTCRF_SHORT_WORDS_H
#define FASTCRF_SHORT_WORDS_H

#include "strings.h"

#define FCRF_SHORT_WORD 13      /* the most bytes */
#define FCRF_SHORT_WORDS 0xfffe /* the most words */
#define FCRF_WORDS_AHEAD 128    /* that are hashed, and their buckets prefetched, before the first is probed */
#define FCRF_FEW_BUCKETS 2048   /* need no prefetching */

/* The first five bytes of a word, in its highest bits. */
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define FCRF_IN_HIGH_BITS(word) ((word) >> 24 << 24)
#else
#define FCRF_IN_HIGH_BITS(word) ((word) << 24)
#endif

typedef struct {
    uint64_t head; /* bytes 0 to 7 */
    uint64_t tail; /* from the lowest bits: id + 1 in 16, length + 1 in 8, and bytes 8 to 12. 0 in a free slot */
} fcrf_short_word;

typedef struct {
    fcrf_short_word *slots; /* two for each bucket */
    uint64_t n_buckets;
} fcrf_word_table;

/* Reads 16 bytes. A word that is too long gets a length that no slot has. */
static inline fcrf_short_word fcrf_short_key(const char *bytes, int64_t length) {
    static const uint64_t ones_then_zeros[4] = {UINT64_MAX, UINT64_MAX};
    const int64_t kept = length <= FCRF_SHORT_WORD ? length : FCRF_SHORT_WORD + 1;
    const uint64_t counted = (uint64_t)kept + 1;
    const char *mask = (const char *)ones_then_zeros + 16 - kept;
    const uint64_t rest = fcrf_word(bytes + 8) & fcrf_word(mask + 8);
    return (fcrf_short_word){fcrf_word(bytes) & fcrf_word(mask), FCRF_IN_HIGH_BITS(rest) | counted << 16};
}

/* No text can make a look-up slow, so the hash needs no random seed. */
static inline fcrf_short_word *fcrf_bucket(fcrf_word_table table, fcrf_short_word key) {
    const uint64_t hash = key.head * 0x9e3779b97f4a7c15u + key.tail * 0xd6e8feb86659fd93u;
    return table.slots + 2 * fcrf_high_product(hash, table.n_buckets);
}

/* id + 1 if the slot holds the key, or else 0. */
static inline uint64_t fcrf_slot_number(const fcrf_short_word *slot, fcrf_short_word key) {
    const uint64_t tail = slot->tail ^ key.tail;
    return tail & -(uint64_t)!((slot->head ^ key.head) | tail >> 16);
}

static inline int32_t fcrf_id_in(const fcrf_short_word *bucket, fcrf_short_word key) {
    return (int32_t)(fcrf_slot_number(bucket, key) | fcrf_slot_number(bucket + 1, key)) - 1;
}

/* Returns whether the word was added. It is followed by 16 readable bytes. */
static inline int fcrf_add_word(fcrf_word_table table, const char *bytes, int64_t length, int64_t id) {
    const fcrf_short_word key = fcrf_short_key(bytes, length);
    fcrf_short_word *slot = fcrf_bucket(table, key);
    if (length > FCRF_SHORT_WORD || id >= FCRF_SHORT_WORDS || slot[1].tail || fcrf_slot_number(slot, key)) {
        return 0;
    }
    slot[slot->tail != 0] = (fcrf_short_word){key.head, key.tail | (uint64_t)(id + 1)};
    return 1;
}

/* The ids of the strings between `count` + 1 offsets, or -1. No byte at or after `limit` is read, so the last few
 * strings before it get -1 too. */
static inline void fcrf_find_words(fcrf_word_table table, const char *text, int64_t limit, const int64_t *offsets,
                                   int64_t count, int32_t *ids) {
    for (; count && offsets[count - 1] + 16 > limit; count--) {
        ids[count - 1] = -1;
    }
    if (table.n_buckets <= FCRF_FEW_BUCKETS) {
        for (int64_t k = 0; k < count; k++) {
            const fcrf_short_word key = fcrf_short_key(text + offsets[k], offsets[k + 1] - offsets[k]);
            ids[k] = fcrf_id_in(fcrf_bucket(table, key), key);
        }
        return;
    }
    for (int64_t first = 0; first < count; first += FCRF_WORDS_AHEAD) {
        const int64_t now = count - first < FCRF_WORDS_AHEAD ? count - first : FCRF_WORDS_AHEAD;
        fcrf_short_word keys[FCRF_WORDS_AHEAD];
        const fcrf_short_word *buckets[FCRF_WORDS_AHEAD];
        for (int64_t k = 0; k < now; k++) {
            keys[k] = fcrf_short_key(text + offsets[first + k], offsets[first + k + 1] - offsets[first + k]);
            buckets[k] = fcrf_bucket(table, keys[k]);
            fcrf_prefetch(buckets[k]);
        }
        for (int64_t k = 0; k < now; k++) {
            ids[first + k] = fcrf_id_in(buckets[k], keys[k]);
        }
    }
}

#endif
