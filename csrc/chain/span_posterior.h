/* Forward-backward for the spans of one path, where there is a pivot O: see anchors.h.
 *
 *   f[t] = exp(e[t] - e[t][O])
 *   alpha[t] = (alpha[t-1] M) * f[t] / (alpha[t-1][O] M[O][O])
 *   beta[t-1] = M (beta[t] * f[t]) / (beta[t][O] M[O][O])
 *
 * Neither pass needs the other, or the sum of a row, so both run in one loop. Only the tokens in and beside a span are
 * then normalised. alpha[t][O] and beta[t][O] are at least 1, and so is alpha[t] . beta[t]. Underflow takes at most
 * 1e-38 / M[O][O] from an entry, and the other pass multiplies that by less than TAME. A pivot has M[O][O] > 1e-7, so
 * that loses under 1e-9 of the probability at each entry. A sequence with larger numbers goes to posterior.h.
 *
 * The passes cover the whole sequence. Windows around the spans that bound the error by 1e-6 would still cover over
 * half of the tokens of news, and finding them costs more than it saves. */

#define TAME 1e22f
#define LOWEST_EXPONENT (-80.0f) /* of f, unless it is -inf. Below that, f would lose digits */
#define HIGHEST_EXPONENT 60.0f   /* whose exponential is past TAME */

/* Writes f to workspace->clamped, and returns whether all of it is exact and tame. */
INLINE int exponentiate_by_pivot(const float *padding, const int64_t stride, int64_t length, int32_t pivot,
                                 fcrf_workspace *workspace) {
    vec lowest = v_set(0);
    vec highest = v_set(0);
    int has_pivots = 1;
    for (int64_t t = 0, row = 0; t < length; t++, row += stride) {
        if (must_stop(workspace, WIDTH, t)) {
            return 0;
        }
        const float *emissions = workspace->emissions + row;
        has_pivots &= emissions[pivot] > -INFINITY;
        for (int64_t j = 0; j < stride; j += WIDTH) {
            const vec lead = v_add(v_sub(v_load(emissions + j), v_set(emissions[pivot])), v_load(padding + j));
            lowest = v_min(v_if_less(v_set(-INFINITY), lead, lead, v_set(0)), lowest);
            const vec factors = v_exp(v_min(lead, v_set(HIGHEST_EXPONENT)));
            highest = v_max(factors, highest);
            v_store(workspace->clamped + row + j, factors);
        }
    }
    return has_pivots && v_largest(highest) < TAME && v_largest(v_sub(v_set(0), lowest)) < -LOWEST_EXPONENT;
}

/* Takes one step of either pass: `plain` = x M, scaled, and `weighted` = that times f. Returns the larger numbers. */
INLINE vec pivot_step(const float *x, const float *matrix, const float *factors, int32_t n_labels, const int64_t stride,
                      float scale, float *plain, float *weighted, vec highest) {
    FOR_BLOCKS(stride, {
        vec sums[BLOCK];
        row_times_matrix(x, matrix, n_labels, stride, at, n, sums);
        for (int b = 0; b < n; b++) {
            const vec scaled = v_mul(sums[b], v_set(scale));
            const vec product = v_mul(scaled, v_load(factors + at + b * WIDTH));
            if (plain) {
                v_store(plain + at + b * WIDTH, scaled);
            }
            v_store(weighted + at + b * WIDTH, product);
            highest = v_max(v_max(product, scaled), highest);
        }
    })
    return highest;
}

/* Leaves alpha in workspace->alpha, beta in its marginals, and beta * f in its factors. Returns whether all is tame. */
INLINE int sweep_by_pivot(const fcrf_transitions *transitions, const int64_t stride, int64_t length, int32_t pivot,
                          fcrf_workspace *workspace) {
    const int32_t n_labels = transitions->n_labels;
    const float *const forwards = transitions->factors, *const backwards = transitions->factors_reversed;
    const float inverse = 1 / forwards[pivot * stride + pivot];
    const float *const factors = workspace->clamped;
    float *const alpha = workspace->alpha, *const beta = workspace->marginals, *const onward = workspace->factors;
    const int64_t last = (length - 1) * stride;
    for (int64_t j = 0; j < stride; j += WIDTH) {
        v_store(alpha + j, v_load(factors + j));
        v_store(beta + last + j, v_set(1));
        v_store(onward + last + j, v_load(factors + last + j));
    }
    vec highest = v_set(0);
    for (int64_t t = 1; t < length; t++) {
        if (must_stop(workspace, stride, t)) {
            return 0;
        }
        const int64_t row = t * stride, back = last - row;
        const float *before = alpha + row - stride, *after = onward + back + stride;
        highest = pivot_step(before, forwards, factors + row, n_labels, stride, inverse / before[pivot], NULL,
                             alpha + row, highest);
        highest = pivot_step(after, backwards, factors + back, n_labels, stride, inverse / after[pivot], beta + back,
                             onward + back, highest);
    }
    return v_largest(highest) < TAME;
}

/* Turns one token's rows into those that `posterior` leaves. Returns whether their sum was within range. */
INLINE int normalise_token(const fcrf_transitions *transitions, const int64_t stride, int64_t t, int32_t pivot,
                           const fcrf_workspace *workspace) {
    const float *alpha = workspace->alpha + t * stride;
    float *marginals = workspace->marginals + t * stride;
    float *factors = workspace->factors + t * stride;
    vec sum = v_set(0);
    for (int64_t j = 0; j < stride; j += WIDTH) {
        sum = v_fma(v_load(alpha + j), v_load(marginals + j), sum);
    }
    const float total = v_sum(sum);
    const vec inverse = v_set(1 / total);
    const vec scale = v_set(t ? 1 / (alpha[pivot - stride] * transitions->factors[pivot * stride + pivot]) : 1);
    for (int64_t j = 0; j < stride; j += WIDTH) {
        v_store(marginals + j, v_mul(v_mul(v_load(alpha + j), v_load(marginals + j)), inverse));
        v_store(factors + j, v_mul(v_mul(v_load(factors + j), inverse), scale));
    }
    return total < 1e30f;
}

/* Prepares the workspace for fcrf_find_spans, as `posterior` does. Returns 0 if only that one can do it. */
static int span_posterior(const fcrf_transitions *transitions, int64_t length, const int32_t *path,
                          const int32_t *kinds, fcrf_workspace *workspace) {
    const int32_t pivot = workspace->pivot->label;
    const unsigned mode = flush_denormals();
    int32_t *tokens = workspace->items;
    int64_t n_tokens = 0;
    for (int64_t t = 0, before = 0, here = kinds[path[0]] >= 0; t < length; t++) {
        const int64_t after = t + 1 < length && kinds[path[t + 1]] >= 0;
        tokens[n_tokens] = (int32_t)t;
        n_tokens += before | here | after;
        before = here;
        here = after;
    }
    int is_tame;
    WITH_STRIDE(transitions->stride, {
        is_tame = exponentiate_by_pivot(transitions->padding, stride, length, pivot, workspace) &&
                  sweep_by_pivot(transitions, stride, length, pivot, workspace);
        for (int64_t k = 0; is_tame && k < n_tokens; k++) {
            is_tame =
                !must_stop(workspace, WIDTH, k) && normalise_token(transitions, stride, tokens[k], pivot, workspace);
        }
    })
    restore_denormals(mode);
    workspace->was_redone = 0;
    return is_tame;
}
