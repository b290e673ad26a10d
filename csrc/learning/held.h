/* The residuals that the blocks of dual.h hold, in rows with no padding.
 *
 * A large corpus keeps each in 16 bits, as the square root of its size. Most are tiny, and their logarithms count, so
 * even steps would be too coarse for those. A token's residual r is then off by at most 3e-5 sqrt(|r|). */

#define LARGEST_CODE 32767.0f

typedef struct {
    char *first;
    float unit; /* a code c stands for unit * c * |c|. It is 0 where the residuals are floats */
} held_rows;

/* Finds the rows that begin `at` so many residuals. None is larger than `largest`. */
INLINE held_rows held_at(const fcrf_dual *dual, int64_t at, int64_t largest) {
    const float unit = dual->is_compact ? (float)largest / (LARGEST_CODE * LARGEST_CODE) : 0;
    return (held_rows){(char *)dual->held + at * (dual->is_compact ? 2 : 4), unit};
}

INLINE char *held_end(held_rows held, int64_t size) { return held.first + size * (held.unit ? 2 : 4); }

INLINE vec load_held(held_rows held, int64_t k) {
    if (!held.unit) {
        return v_load((const float *)held.first + k);
    }
    const vec codes = v_load_shorts((const int16_t *)held.first + k);
    return v_mul(v_mul(codes, v_set(held.unit)), v_max(codes, v_sub(v_set(0), codes)));
}

INLINE void store_held(held_rows held, int64_t k, vec residuals) {
    if (!held.unit) {
        v_store((float *)held.first + k, residuals);
        return;
    }
    const vec roots = v_sqrt(v_mul(v_max(residuals, v_sub(v_set(0), residuals)), v_set(1 / held.unit)));
    v_store_shorts((int16_t *)held.first + k, v_if_less(residuals, v_set(0), v_sub(v_set(0), roots), roots));
}

/* moves = residuals - held, with 0 in the padding. */
INLINE void find_moves(const fcrf_transitions *transitions, int64_t stride, int64_t n_rows, const float *residuals,
                       held_rows held, float *moves) {
    const int64_t n_labels = transitions->n_labels;
    const vec zero = v_set(0);
    for (int64_t i = 0; i < n_rows; i++) {
        for (int64_t j = 0; j < stride; j += WIDTH) {
            vec move = v_sub(v_load(residuals + i * stride + j), load_held(held, i * n_labels + j));
            v_store(moves + i * stride + j, v_if_less(v_load(transitions->padding + j), zero, zero, move));
        }
    }
}

/* held += g * moves. Each row's padding is written over the next row, and so what follows the last is put back. */
INLINE void move_held(int64_t n_labels, int64_t stride, int64_t n_rows, const float *residuals, const float *moves,
                      float g, held_rows held) {
    char beyond[4 * WIDTH];
    memcpy(beyond, held_end(held, n_rows * n_labels), sizeof beyond);
    for (int64_t i = 0; i < n_rows; i++) {
        for (int64_t j = 0; j < stride; j += WIDTH) {
            const int64_t k = i * stride + j;
            store_held(held, i * n_labels + j, v_fma(v_set(g - 1), v_load(moves + k), v_load(residuals + k)));
        }
    }
    memcpy(held_end(held, n_rows * n_labels), beyond, sizeof beyond);
}
