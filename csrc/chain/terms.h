/* Scoring by rows that were summed beforehand. */

#define TOKENS_AT_ONCE 4
#define FLOATS_AHEAD 2048 /* that are prefetched and not yet used. More would push each other out of the cache */
#define MOST_FETCHED 256  /* floats of a record. The processor sees the rest coming */

/* The tokens between the prefetch of a record and its use. */
static int64_t tokens_ahead(const fcrf_term *terms, int64_t n_terms) {
    int64_t n_floats = 1;
    for (const fcrf_term *term = terms; term < terms + n_terms; term++) {
        n_floats += term->size;
    }
    const int64_t count = FLOATS_AHEAD / n_floats;
    return count < 8 ? 8 : count < 24 ? count : 24;
}

INLINE void fetch_records(const fcrf_term *terms, int64_t n_terms, const int64_t *positions) {
    for (const fcrf_term *term = terms; term < terms + n_terms; term++) {
        for (int64_t at = 0; at < term->size && at < MOST_FETCHED; at += FLOATS_PER_LINE) {
            for (int k = 0; k < TOKENS_AT_ONCE; k++) {
                PREFETCH(term->records[positions[k]] + at);
            }
        }
    }
}

/* For the block at `at`, of several tokens at once, so that each term is read once for them all. */
INLINE void sum_block(const fcrf_term *terms, int64_t n_terms, const int64_t *positions, float *const *tokens,
                      const float *padding, int64_t at, const int n) {
    const vec zero = v_set(0);
    vec totals[TOKENS_AT_ONCE][BLOCK];
    for (int k = 0; k < TOKENS_AT_ONCE; k++) {
        for (int b = 0; b < n; b++) {
            totals[k][b] = zero;
        }
    }
    for (const fcrf_term *term = terms; term < terms + n_terms; term++) {
        for (int k = 0; k < TOKENS_AT_ONCE; k++) {
            const float *row = term->records[positions[k]] + term->offset + at;
            for (int b = 0; b < n; b++) {
                totals[k][b] = v_add(totals[k][b], v_load(row + b * WIDTH));
            }
        }
    }
    for (int k = 0; k < TOKENS_AT_ONCE; k++) {
        for (int b = 0; b < n; b++) {
            v_store(tokens[k] + at + b * WIDTH, v_if_less(v_load(padding + at + b * WIDTH), zero, zero, totals[k][b]));
        }
    }
}

/* Sets scores (length x stride) to the sum of the terms at each token's position. */
static void sum_terms(const fcrf_term *terms, int64_t n_terms, const int32_t *positions, int64_t length,
                      const fcrf_transitions *transitions, float *scores) {
    const float *padding = transitions->padding;
    const int64_t ahead = tokens_ahead(terms, n_terms);
    WITH_STRIDE(transitions->stride, {
        for (int64_t first = 0; first < length; first += TOKENS_AT_ONCE) {
            int64_t these[TOKENS_AT_ONCE], later[TOKENS_AT_ONCE];
            float *tokens[TOKENS_AT_ONCE];
            for (int k = 0; k < TOKENS_AT_ONCE; k++) {
                const int64_t t = first + k < length ? first + k : length - 1; /* the last may be done again */
                these[k] = positions[t];
                later[k] = positions[t + ahead < length ? t + ahead : t];
                tokens[k] = scores + t * stride;
            }
            fetch_records(terms, n_terms, later);
            FOR_BLOCKS(stride, sum_block(terms, n_terms, these, tokens, padding, at, n))
        }
    })
}
