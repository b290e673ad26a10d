/* Sparse scoring, scores += X W, and its transpose for the gradient, G += X' residuals.
 *
 * Whether an attribute is dense or sparse is unpredictable, so neither loop branches on it. The dense loop sends
 * the others to a spare row. The sparse ones are listed first, in a pass that also prefetches every row, because
 * cache misses that overlap cost half as much. */

#define PENDING 1024 /* entries whose memory is fetched together */

typedef enum {
    TO_SCORES,
    TO_ROWS,
    TO_WEIGHTS /* as TO_ROWS, but only in the cells that `present` marks */
} product_target;

/* For v_keep: which of the WIDTH cells from `cell` on are weights. */
INLINE uint32_t present_bits(const uint8_t *present, uint64_t cell) {
    const uint32_t bits = (uint32_t)present[cell / 8] | (WIDTH > 8 ? (uint32_t)present[cell / 8 + 1] << 8 : 0);
    return WIDTH < 8 ? bits >> cell % 8 : bits;
}

/* The spare row for an attribute that is sparse, or -1. */
INLINE float *dense_row(const fcrf_rows *rows, int64_t stride, int32_t id) {
    uint32_t spare = (uint32_t)rows->n_dense;
    return rows->dense + (int64_t)((uint32_t)id < spare ? (uint32_t)id : spare) * stride;
}

/* For one token's entries from `begin` to `end`, and the block at `at`: adds their rows to the token's, or the
 * token's to theirs. */
INLINE void dense_block(const fcrf_rows *rows, int64_t stride, const int32_t *ids, const float *values, int64_t begin,
                        int64_t end, float *token, int64_t at, const int n, const product_target target) {
    vec held[BLOCK];
    for (int b = 0; b < n; b++) {
        held[b] = v_load(token + at + b * WIDTH);
    }
    for (int64_t k = begin; k < end; k++) {
        float *row = dense_row(rows, stride, ids[k]) + at;
        for (int b = 0; b < n; b++) {
            vec weights = v_load(row + b * WIDTH);
            if (target != TO_SCORES) {
                const uint64_t cell = (uint64_t)(row + b * WIDTH - rows->dense);
                const vec move = target == TO_ROWS ? held[b] : v_keep(present_bits(rows->present, cell), held[b]);
                v_store(row + b * WIDTH, values ? v_fma(v_set(values[k]), move, weights) : v_add(move, weights));
            } else {
                held[b] = values ? v_fma(v_set(values[k]), weights, held[b]) : v_add(weights, held[b]);
            }
        }
    }
    if (target == TO_SCORES) {
        for (int b = 0; b < n; b++) {
            v_store(token + at + b * WIDTH, held[b]);
        }
    }
}

/* An entry whose attribute is sparse. */
typedef struct {
    int64_t entry;
    float *token; /* its row of scores */
} pending_entry;

INLINE void prefetch_sparse(const fcrf_rows *rows, const int32_t *ids, const pending_entry *pending, int count) {
    for (int p = 0; p < count; p++) {
        const int64_t start = rows->starts[ids[pending[p].entry]];
        PREFETCH(rows->columns + start);
        PREFETCH(rows->sparse + start);
    }
}

INLINE void sparse_entries(const fcrf_rows *rows, const fcrf_entries *entries, const pending_entry *pending, int count,
                           const product_target target) {
    const int transposed = target != TO_SCORES;
    for (int p = 0; p < count; p++) {
        const int64_t *start = rows->starts + entries->ids[pending[p].entry];
        const float value = entries->values ? entries->values[pending[p].entry] : 1.0f;
        const int64_t first = start[0];
        const int64_t last = start[1] - 1;
        float *token = pending[p].token;
        if (first > last) {
            continue;
        }
        /* Most have one weight or two, unpredictably. Both ends are read before either is written, so that a single
         * weight is merely written twice. */
        float *to_first = transposed ? rows->sparse + first : token + rows->columns[first];
        float *to_last = transposed ? rows->sparse + last : token + rows->columns[last];
        const float new_first = *to_first + value * (transposed ? token[rows->columns[first]] : rows->sparse[first]);
        const float new_last = *to_last + value * (transposed ? token[rows->columns[last]] : rows->sparse[last]);
        *to_first = new_first;
        *to_last = new_last;
        for (int64_t m = first + 1; m < last; m++) {
            if (transposed) {
                rows->sparse[m] += value * token[rows->columns[m]];
            } else {
                token[rows->columns[m]] += value * rows->sparse[m];
            }
        }
    }
}

INLINE void dense_entries(const fcrf_rows *rows, const fcrf_entries *entries, const int64_t *offsets, int64_t length,
                          float *scores, const product_target target) {
    const int32_t *ids = entries->ids;
    const float *values = entries->values;
    WITH_STRIDE(rows->stride, {
        for (int64_t t = 0; t < length; t++) {
            float *token = scores + t * stride;
            if (values) { /* tested here, so that each inner loop is compiled for one case */
                FOR_BLOCKS(stride,
                           dense_block(rows, stride, ids, values, offsets[t], offsets[t + 1], token, at, n, target))
            } else {
                FOR_BLOCKS(stride,
                           dense_block(rows, stride, ids, NULL, offsets[t], offsets[t + 1], token, at, n, target))
            }
        }
    })
}

/* Takes the tokens in runs of about PENDING entries: lists and prefetches a run, then adds it. */
INLINE void multiply(const fcrf_rows *shared, const fcrf_entries *entries, int64_t first, int64_t length, float *scores,
                     const product_target target) {
    const fcrf_rows rows = *shared; /* a copy, which the stores below cannot alias */
    const int64_t *offsets = entries->offsets + first;
    const int32_t *ids = entries->ids;
    if (!rows.sparse) {
        dense_entries(&rows, entries, offsets, length, scores, target);
        return;
    }
    pending_entry pending[PENDING];
    for (int64_t t = 0; t < length;) {
        const int64_t begin = t;
        int count = 0;
        for (; t < length && (t == begin || offsets[t + 1] - offsets[begin] <= PENDING); t++) {
            const int64_t end = offsets[t + 1];
            for (int64_t k = offsets[t]; k < end; k++) {
                const int is_sparse = ids[k] >= rows.n_dense;
                const float *row = dense_row(&rows, rows.stride, ids[k]);
                if (target != TO_WEIGHTS) { /* those were just read */
                    PREFETCH(row);
                    PREFETCH(is_sparse ? (const void *)(rows.starts + ids[k]) : (const void *)(row + rows.stride - 1));
                }
                pending[count] = (pending_entry){k, scores + t * rows.stride};
                count += is_sparse;
                if (count == PENDING) {
                    prefetch_sparse(&rows, ids, pending, count);
                    sparse_entries(&rows, entries, pending, count, target);
                    count = 0;
                }
            }
        }
        prefetch_sparse(&rows, ids, pending, count);
        dense_entries(&rows, entries, offsets + begin, t - begin, scores + begin * rows.stride, target);
        sparse_entries(&rows, entries, pending, count, target);
    }
}

/* Adds the weights of `length` tokens, from token `first`, to scores (length x stride). */
static void add_scores(const fcrf_rows *weights, const fcrf_entries *entries, int64_t first, int64_t length,
                       float *scores) {
    multiply(weights, entries, first, length, scores, TO_SCORES);
}

/* Adds each token's residuals (length x stride) to the rows of its attributes. */
static void add_residuals(const fcrf_rows *gradient, const fcrf_entries *entries, int64_t first, int64_t length,
                          float *residuals) {
    multiply(gradient, entries, first, length, residuals, TO_ROWS);
}

#define POLL_STEPS 4096

/* Before the work of position t. Narrow rows are so quick that it counts only long sequences, many positions at once.
 */
INLINE int must_stop(fcrf_workspace *workspace, int64_t stride, int64_t t) {
    if (stride > 32) {
        return fcrf_must_stop(&workspace->watch, stride * stride / WIDTH);
    }
    return t % POLL_STEPS == POLL_STEPS - 1 && fcrf_must_stop(&workspace->watch, POLL_STEPS * 256);
}
