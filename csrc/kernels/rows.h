/* Sparse scoring, scores += X W, and its transpose for the gradient, G += X' residuals.
 *
 * Whether an attribute is dense or sparse is unpredictable, so neither loop branches on it. The dense loop sends
 * the others to a spare row. The sparse ones are listed first, which also lets their cache misses overlap. */

#define PENDING 256

INLINE float *dense_row(const fcrf_rows *rows, int64_t stride, int32_t id) {
    uint32_t spare = (uint32_t)rows->n_dense;
    return rows->dense + (int64_t)((uint32_t)id < spare ? (uint32_t)id : spare) * stride;
}

INLINE void dense_block(const fcrf_rows *rows, int64_t stride, const int32_t *ids, const float *values, int64_t begin,
                        int64_t end, float *token, int64_t at, const int n, const int transposed) {
    vec held[BLOCK];
    for (int b = 0; b < n; b++) held[b] = v_load(token + at + b * WIDTH);
    for (int64_t k = begin; k < end; k++) {
        float *row = dense_row(rows, stride, ids[k]) + at;
        for (int b = 0; b < n; b++) {
            vec weights = v_load(row + b * WIDTH);
            if (transposed)
                v_store(row + b * WIDTH, values ? v_fma(v_set(values[k]), held[b], weights) : v_add(held[b], weights));
            else
                held[b] = values ? v_fma(v_set(values[k]), weights, held[b]) : v_add(weights, held[b]);
        }
    }
    if (!transposed)
        for (int b = 0; b < n; b++) v_store(token + at + b * WIDTH, held[b]);
}

INLINE void sparse_entries(const fcrf_rows *rows, const fcrf_entries *entries, const int64_t *pending,
                           float *const *tokens, int count, const int transposed) {
    int64_t begins[PENDING], ends[PENDING];
    for (int p = 0; p < count; p++) {
        const int64_t *start = rows->starts + entries->ids[pending[p]];
        begins[p] = start[0];
        ends[p] = start[1];
        PREFETCH(rows->columns + start[0]);
        PREFETCH(rows->sparse + start[0]);
    }
    for (int p = 0; p < count; p++) {
        float value = entries->values ? entries->values[pending[p]] : 1.0f;
        for (int64_t m = begins[p]; m < ends[p]; m++) {
            if (transposed)
                rows->sparse[m] += value * tokens[p][rows->columns[m]];
            else
                tokens[p][rows->columns[m]] += value * rows->sparse[m];
        }
    }
}

INLINE void multiply(const fcrf_rows *shared, const fcrf_entries *entries, int64_t first, int64_t length, float *scores,
                     const int transposed) {
    const fcrf_rows rows = *shared; /* a copy, which the stores below cannot alias */
    const int64_t *offsets = entries->offsets + first;
    const int32_t *ids = entries->ids;
    const float *values = entries->values;

    WITH_STRIDE(rows.stride, for (int64_t t = 0; t < length; t++) {
        float *token = scores + t * stride;
        if (values) {
            FOR_BLOCKS(stride, dense_block(&rows, stride, ids, values, offsets[t], offsets[t + 1], token, at, n, transposed))
        } else {
            FOR_BLOCKS(stride, dense_block(&rows, stride, ids, NULL, offsets[t], offsets[t + 1], token, at, n, transposed))
        }
    })
    if (!rows.starts) return;

    int64_t pending[PENDING];
    float *tokens[PENDING];
    int count = 0;
    for (int64_t t = 0; t < length; t++) {
        for (int64_t k = offsets[t], end = offsets[t + 1]; k < end; k++) {
            pending[count] = k;
            tokens[count] = scores + t * rows.stride;
            count += ids[k] >= rows.n_dense;
            if (count == PENDING) {
                sparse_entries(&rows, entries, pending, tokens, count, transposed);
                count = 0;
            }
        }
    }
    sparse_entries(&rows, entries, pending, tokens, count, transposed);
}

/* Adds the weights of `length` tokens, from token `first`, to scores (length x stride). */
static void add_scores(const fcrf_rows *weights, const fcrf_entries *entries, int64_t first, int64_t length,
                       float *scores) {
    multiply(weights, entries, first, length, scores, 0);
}

/* Adds each token's residuals (length x stride) to the rows of its attributes. */
static void add_residuals(const fcrf_rows *gradient, const fcrf_entries *entries, int64_t first, int64_t length,
                          float *residuals) {
    multiply(gradient, entries, first, length, residuals, 1);
}
