/* Forward-backward on scaled probabilities, with a proof that nothing was lost.
 *
 *   alpha[t] = (alpha[t-1] M) * scale[t] * e[t] + FLOOR      scale[t] = MASS / sum(alpha[t-1])
 *   beta[t-1] = M (beta[t] * e[t] * scale[t])                 marginals[t] = alpha[t] * beta[t]
 *
 * M and e are the exponentials of the shifted scores. FLOOR exceeds all that underflow can take from an entry, so
 * alpha is an upper bound, and a path that is negligible now survives to matter later. beta[t] is the derivative of
 * log Z by alpha[t], so the floors' share of Z is FLOOR * sum(beta). Unless that is negligible, the sequence is
 * redone in float64 log space. */

#define MASS 281474976710656.0f /* 2^48: headroom against underflow inside the matrix product */
#define FLOOR (MASS * 1e-30f)
#define NEGLIGIBLE 1e-8f     /* as a share of Z */
#define RENORMALISE_EVERY 32 /* keeps rounding from drifting along a long sequence */
#define PAIR_TILE 256        /* positions summed in registers before their total is stored */

/* sums = the block at `at` of x M. Several partial sums hide the latency of each addition. */
INLINE void row_times_matrix(const float *x, const float *matrix, int32_t n_labels, int64_t stride, int64_t at,
                             const int n, vec *sums) {
    const int ways = n <= 2 ? 4 : 2;
    vec partial[4][BLOCK];
    for (int w = 0; w < ways; w++) {
        for (int b = 0; b < n; b++) {
            partial[w][b] = v_set(0);
        }
    }
    const float *row = matrix + at;
    int32_t i = 0;
    for (; i + ways <= n_labels; i += ways) {
        for (int w = 0; w < ways; w++, row += stride) {
            for (int b = 0; b < n; b++) {
                partial[w][b] = v_fma(v_set(x[i + w]), v_load(row + b * WIDTH), partial[w][b]);
            }
        }
    }
    for (int w = 0; w < ways - 1; w++, row += stride) {
        if (i + w < n_labels) {
            for (int b = 0; b < n; b++) {
                partial[w][b] = v_fma(v_set(x[i + w]), v_load(row + b * WIDTH), partial[w][b]);
            }
        }
    }
    for (int b = 0; b < n; b++) {
        sums[b] = v_add(partial[0][b], partial[1][b]);
        if (ways == 4) {
            sums[b] = v_add(sums[b], v_add(partial[2][b], partial[3][b]));
        }
    }
}

#define SWEEP_ROWS 4
#define FAR_MATRIX (1 << 16) /* floats: a smaller one stays in the second cache, and needs no prefetching */

/* The vectors that one sweep multiplies by a matrix M: out = x M, and unless y is NULL, back = M y. */
typedef struct {
    const float *x, *y;
    float *out, *back;
} sweep_vectors;

/* Their part from `height` rows at i. It fetches as many rows from `next` meanwhile, unless that is NULL. */
INLINE void sweep_rows(sweep_vectors vectors, const float *matrix, int64_t stride, int32_t i, const int height,
                       const float *next, const int goes_back) {
    vec scales[SWEEP_ROWS];
    vec dots[SWEEP_ROWS];
    for (int h = 0; h < height; h++) {
        scales[h] = v_set(vectors.x[i + h]);
        dots[h] = v_set(0);
    }
    for (int64_t j = 0; j < stride; j += WIDTH) {
        for (int k = 0; next && k < height * WIDTH; k += FLOATS_PER_LINE) {
            PREFETCH(next + j * height + k);
        }
        vec sum = v_load(vectors.out + j);
        for (int h = 0; h < height; h++) {
            vec entries = v_load(matrix + (i + h) * stride + j);
            entries = goes_back ? v_add(entries, v_set(0)) : entries; /* or GCC would load them for each use */
            sum = v_fma(scales[h], entries, sum);
            dots[h] = goes_back ? v_fma(v_load(vectors.y + j), entries, dots[h]) : dots[h];
        }
        v_store(vectors.out + j, sum);
    }
    for (int h = 0; goes_back && h < height; h++) {
        vectors.back[i + h] = v_sum(dots[h]);
    }
}

/* For a large matrix, read row by row. Neighbouring positions go in opposite directions, so that each begins with the
 * rows that are still in a cache. */
static void sweep_matrix(sweep_vectors vectors, const float *matrix, int32_t n_labels, int64_t stride, int64_t t) {
    const int32_t n_swept = n_labels - n_labels % SWEEP_ROWS;
    const int32_t advance = t % 2 ? SWEEP_ROWS : -SWEEP_ROWS;
    memset(vectors.out, 0, (size_t)stride * sizeof(float));
    for (int32_t n_done = 0; n_done < n_swept; n_done += SWEEP_ROWS) {
        const int32_t i = t % 2 ? n_done : n_swept - SWEEP_ROWS - n_done;
        const float *next = matrix + (n_done + SWEEP_ROWS < n_swept ? i + advance : i) * stride;
        if (vectors.y && stride * stride < FAR_MATRIX) {
            sweep_rows(vectors, matrix, stride, i, SWEEP_ROWS, NULL, 1);
        } else if (vectors.y) {
            sweep_rows(vectors, matrix, stride, i, SWEEP_ROWS, next, 1);
        } else {
            sweep_rows(vectors, matrix, stride, i, SWEEP_ROWS, next, 0);
        }
    }
    for (int32_t i = n_swept; i < n_labels; i++) {
        sweep_rows(vectors, matrix, stride, i, 1, matrix, vectors.y != NULL);
    }
}

/* Takes step t of the forward pass, and step t from the end of the backward pass. `betas` (T x stride) lack a factor
 * for each position. Theirs is chosen to keep them between exp(-spread) and 1, so underflow takes nothing that counts.
 */
static void sweep_both_ways(const fcrf_transitions *transitions, int64_t length, int64_t t, fcrf_workspace *workspace,
                            float *betas) {
    const int64_t stride = transitions->stride;
    float *later = betas + (length - t) * stride;
    vec sum = v_set(0);
    for (int64_t j = 0; j < stride; j += WIDTH) {
        const vec factors = v_load(workspace->factors + (length - t) * stride + j);
        const vec arriving = t == 1 ? factors : v_mul(v_load(later + j), factors);
        v_store(workspace->beta + j, arriving);
        sum = v_add(sum, arriving);
    }
    const vec inverse = v_set(1 / v_sum(sum));
    for (int64_t j = 0; j < stride; j += WIDTH) {
        v_store(workspace->beta + j, v_mul(v_load(workspace->beta + j), inverse));
    }
    v_store(later - WIDTH, v_set(0)); /* the padding of the row that is written next */
    float *alpha = workspace->alpha + t * stride;
    const sweep_vectors vectors = {alpha - stride, workspace->beta, alpha, later - stride};
    sweep_matrix(vectors, transitions->factors, transitions->n_labels, stride, t);
}

/* out = x M, at position t. */
INLINE void times_matrix(const float *x, const float *matrix, int32_t n_labels, int64_t stride, int64_t t, float *out) {
    if (stride * stride > LARGE_MATRIX) {
        sweep_matrix((sweep_vectors){.x = x, .out = out}, matrix, n_labels, stride, t);
        return;
    }
    FOR_BLOCKS(stride, {
        vec sums[BLOCK];
        row_times_matrix(x, matrix, n_labels, stride, at, n, sums);
        for (int b = 0; b < n; b++) {
            v_store(out + at + b * WIDTH, sums[b]);
        }
    })
}

/* factors[t] = e[t]: exp(emissions[t] less their largest). Returns `log_z` plus all that was taken out. */
INLINE double exponentiate_emissions(const float *padding, int64_t stride, int64_t length, fcrf_workspace *workspace,
                                     double log_z) {
    for (int64_t t = 0; t < length && !must_stop(workspace, WIDTH, t); t++) {
        const float *emissions = workspace->emissions + t * stride;
        float top = largest_sum(emissions, padding, stride);
        log_z += top;
        for (int64_t j = 0; j < stride; j += WIDTH) {
            v_store(workspace->factors + t * stride + j,
                    v_exp(v_sub(v_add(v_load(emissions + j), v_load(padding + j)), v_set(top))));
        }
    }
    return log_z;
}

/* Fills the workspace's factors, alpha and scales. Returns log Z, and sum(alpha[T-1]) in `total`.
 * Here and in `backward`, the matrices come from `source` unless that is NULL. `betas` are for `sweep_both_ways`. */
INLINE double forward(const fcrf_transitions *transitions, const step_source *source, int64_t stride, int64_t length,
                      fcrf_workspace *workspace, float *total, float *betas) {
    const double shifts = source ? 0 : transitions->shift * (double)(transitions->step ? 1 : length - 1);
    double log_z = exponentiate_emissions(transitions->padding, stride, length, workspace, shifts);

    vec sum = v_set(0);
    for (int64_t j = 0; j < stride; j += WIDTH) {
        vec first = v_fma(v_load(workspace->factors + j), v_set(MASS), v_set(FLOOR));
        v_store(workspace->alpha + j, first);
        sum = v_add(sum, first);
    }
    double scaled_by = MASS; /* the product of the scales, emptied into log_z before it overflows */
    for (int64_t t = 1; t < length && !workspace->watch.has_stopped && !must_stop(workspace, stride, t); t++) {
        float *alpha = workspace->alpha + t * stride;
        const float *factors = workspace->factors + t * stride;
        const float *matrix = transitions->factors + t * transitions->step;
        if (source) {
            const fcrf_transitions step = load_step(source, t, 0, workspace);
            matrix = step.factors + step.step;
            log_z += step.shift;
        }
        const float scale = MASS / v_sum(sum);
        workspace->scales[t] = scale;
        sum = v_set(0);
        if (betas && sweeps_both_ways(transitions, stride)) {
            sweep_both_ways(transitions, length, t, workspace, betas);
        } else {
            times_matrix(alpha - stride, matrix, transitions->n_labels, stride, t, alpha);
        }
        for (int64_t j = 0; j < stride; j += WIDTH) {
            vec next = v_fma(v_mul(v_load(alpha + j), v_set(scale)), v_load(factors + j), v_set(FLOOR));
            v_store(alpha + j, next);
            sum = v_add(sum, next);
        }
        scaled_by *= scale;
        if (scaled_by > 1e250 || scaled_by < 1e-250) {
            log_z -= log(scaled_by);
            scaled_by = 1;
        }
    }
    *total = v_sum(sum);
    return log_z + log(*total / scaled_by);
}

/* A bound on the floors' share of Z that needs no backward pass. The entries of beta[t] are within a factor
 * exp(spread) of each other, and alpha[t] . beta[t] <= 1. So sum(beta[t]) <= L exp(spread) / sum(alpha[t]). */
INLINE double most_lost(const fcrf_transitions *transitions, int64_t length, const fcrf_workspace *workspace,
                        float total) {
    double inverse_sums = 1.0 / total;
    for (int64_t t = 1; t < length; t++) {
        inverse_sums += workspace->scales[t] * (1.0 / MASS);
    }
    return FLOOR * transitions->n_labels * exp(transitions->spread) * inverse_sums;
}

/* Scales beta so that one position's marginals, alpha * beta, sum to 1 again. */
INLINE void renormalise(float *beta, const float *alpha, int64_t stride) {
    vec mass = v_set(0);
    for (int64_t j = 0; j < stride; j += WIDTH) {
        mass = v_fma(v_load(beta + j), v_load(alpha + j), mass);
    }
    vec correction = v_set(1.0f / v_sum(mass));
    for (int64_t j = 0; j < stride; j += WIDTH) {
        v_store(beta + j, v_mul(v_load(beta + j), correction));
    }
}

/* Writes the marginals, and turns factors[t] into beta[t] * e[t] * scale[t]. Returns the floors' share of Z. */
INLINE float backward(const fcrf_transitions *transitions, const step_source *source, int64_t stride, int64_t length,
                      fcrf_workspace *workspace, float total, float *marginals) {
    float *beta = workspace->beta;
    vec beta_sum = v_set(0);
    for (int64_t j = 0; j < stride; j += WIDTH) {
        v_store(beta + j, v_if_less(v_load(transitions->padding + j), v_set(0), v_set(0), v_set(1.0f / total)));
    }
    for (int64_t t = length - 1;; t--) {
        if (workspace->watch.has_stopped || must_stop(workspace, stride, t)) {
            return 0;
        }
        float *factors = workspace->factors + t * stride;
        float scale = t ? workspace->scales[t] : 1.0f;
        for (int64_t j = 0; j < stride; j += WIDTH) {
            vec here = v_load(beta + j);
            beta_sum = v_add(beta_sum, here);
            v_store(marginals + t * stride + j, v_mul(here, v_load(workspace->alpha + t * stride + j)));
            v_store(factors + j, v_mul(here, v_mul(v_load(factors + j), v_set(scale))));
        }
        if (t == 0) {
            return FLOOR * v_sum(beta_sum);
        }
        if (!source && sweeps_both_ways(transitions, stride)) { /* the forward pass left beta in the marginals */
            memcpy(beta, marginals + (t - 1) * stride, (size_t)stride * sizeof(float));
            renormalise(beta, workspace->alpha + (t - 1) * stride, stride);
            continue;
        }
        const float *matrix = transitions->factors_reversed + t * transitions->step;
        if (source) {
            const fcrf_transitions step = load_step(source, t, 1, workspace);
            matrix = step.factors_reversed + step.step;
        }
        times_matrix(factors, matrix, transitions->n_labels, stride, t, beta);
        if ((length - t) % RENORMALISE_EVERY == 0) {
            renormalise(beta, workspace->alpha + (t - 1) * stride, stride);
        }
    }
}

/* pairs[i] += weight * M[i] * (sum over t in [begin, end) of alpha[t-1][i] * factors[t]), for `height` rows from i. */
INLINE void pair_tile(const float *matrix, const fcrf_workspace *workspace, int64_t stride, int64_t begin, int64_t end,
                      int32_t i, const int height, int64_t at, const int n, float weight, float *pairs) {
    vec sums[4][BLOCK];
    for (int h = 0; h < height; h++) {
        for (int b = 0; b < n; b++) {
            sums[h][b] = v_set(0);
        }
    }
    const float *from = workspace->alpha + (begin - 1) * stride + i;
    const float *to = workspace->factors + begin * stride + at;
    for (int64_t t = begin; t < end; t++, from += stride, to += stride) {
        for (int h = 0; h < height; h++) {
            for (int b = 0; b < n; b++) {
                sums[h][b] = v_fma(v_set(from[h]), v_load(to + b * WIDTH), sums[h][b]);
            }
        }
    }
    for (int h = 0; h < height; h++) {
        for (int b = 0; b < n; b++) {
            int64_t k = (i + h) * stride + at + b * WIDTH;
            v_store(pairs + k, v_fma(v_mul(sums[h][b], v_load(matrix + k)), v_set(weight), v_load(pairs + k)));
        }
    }
}

/* Adds `weight` times the pair marginals to `pairs`, after both passes. */
INLINE void add_pairs(const fcrf_transitions *transitions, int64_t stride, int64_t length,
                      const fcrf_workspace *workspace, float weight, float *pairs) {
    const int64_t tile = transitions->step ? 1 : PAIR_TILE;
    for (int64_t begin = 1; begin < length; begin += tile) {
        const int64_t end = begin + tile < length ? begin + tile : length;
        const float *matrix = transitions->factors + begin * transitions->step;
        float *out = pairs + begin * transitions->step;
        FOR_BLOCKS(stride, {
            const int height = n <= 2 || WIDTH == 16 ? 4 : 3; /* what the registers hold */
            int32_t i = 0;
            for (; i + height <= transitions->n_labels; i += height) {
                pair_tile(matrix, workspace, stride, begin, end, i, height, at, n, weight, out);
            }
            for (; i < transitions->n_labels; i++) {
                pair_tile(matrix, workspace, stride, begin, end, i, 1, at, n, weight, out);
            }
        })
    }
}

/* `posterior` for a sequence on which the floors were not negligible. */
static double posterior_in_float64(const fcrf_transitions *transitions, int64_t length, fcrf_workspace *workspace,
                                   float *marginals, float *pairs, float pair_weight) {
    const int64_t n_labels = transitions->n_labels;
    const int64_t stride = transitions->stride;
    const int64_t n_rows = (transitions->step ? length : 1) * n_labels;
    fcrf_exact_lattice lattice = fcrf_widen(transitions, length, workspace);
    fcrf_exact_prepare(&lattice, workspace->exact_factors);
    if (pairs) {
        memset(workspace->exact_pairs, 0, (size_t)(n_rows * n_labels) * sizeof(double));
    }
    double log_z = fcrf_exact_posterior(&lattice, workspace->exact_states, pairs ? workspace->exact_pairs : NULL,
                                        lattice.step, NULL);
    for (int64_t t = 0; t < length; t++) {
        for (int64_t j = 0; j < stride; j++) {
            marginals[t * stride + j] = j < n_labels ? (float)workspace->exact_states[t * n_labels + j] : 0.0f;
        }
    }
    for (int64_t i = 0; pairs && i < n_rows; i++) {
        for (int64_t j = 0; j < n_labels; j++) {
            pairs[i * stride + j] += pair_weight * (float)workspace->exact_pairs[i * n_labels + j];
        }
    }
    workspace->noise = 0;
    return log_z;
}

/* Returns log Z for workspace->emissions, and writes the marginals (T x stride): -inf and zeros if no path is
 * allowed. Unless `pairs` is NULL, adds pair_weight times the pair marginals to it, shaped like the transitions.
 * With both NULL it gives only log Z, and may use workspace->marginals as scratch. */
static double posterior(const fcrf_transitions *transitions, int64_t length, fcrf_workspace *workspace,
                        float *marginals, float *pairs, float pair_weight) {
    float *rows = marginals ? marginals : workspace->marginals;
    unsigned mode = flush_denormals();
    double log_z;
    WITH_STRIDE(transitions->stride, {
        float total;
        log_z = forward(transitions, NULL, stride, length, workspace, &total, marginals);
        if (!marginals) {
            const double lost = workspace->watch.has_stopped ? 0 : most_lost(transitions, length, workspace, total);
            workspace->noise = lost < 1 ? 2 * (float)lost : 1;
        }
        if (marginals || !(workspace->noise < NEGLIGIBLE || sweeps_both_ways(transitions, stride))) {
            workspace->noise = 2 * backward(transitions, NULL, stride, length, workspace, total, rows);
        }
        if (pairs && workspace->noise < NEGLIGIBLE && !workspace->watch.has_stopped) {
            add_pairs(transitions, stride, length, workspace, pair_weight, pairs);
        }
    })
    restore_denormals(mode);
    workspace->was_redone = !(workspace->noise < NEGLIGIBLE) && !workspace->watch.has_stopped;
    if (!workspace->was_redone) {
        return log_z;
    }
    return posterior_in_float64(transitions, length, workspace, rows, pairs, pair_weight);
}
