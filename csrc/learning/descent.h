/* Mini-batch updates, which touch only the weights of the batch's attributes.
 *
 * An attribute's penalty is split evenly among its occurrences, so a pass over the data applies it exactly once and
 * no weight has to catch up on steps that it missed. */

/* What one attribute's weights share in an update. */
typedef struct {
    float c1, c2;                    /* its share of each */
    float decay;                     /* SGD: the L2 term's proximal factor */
    float first_scale, second_scale; /* Adam: each moment's bias correction */
} update_terms;

/* With Adam, it also counts this update in `filled`. */
INLINE update_terms terms_of(const fcrf_descent_rule *rule, float share, float *filled) {
    update_terms own = {.c1 = rule->c1 * share, .c2 = rule->c2 * share};
    if (filled) {
        filled[0] += (1 - rule->beta1) * (1 - filled[0]);
        filled[1] += (1 - rule->beta2) * (1 - filled[1]);
        own.first_scale = 1 / filled[0];
        own.second_scale = 1 / filled[1];
    } else {
        own.decay = 1 / (1 + 2 * rule->rate * own.c2);
    }
    return own;
}

/* Weight m after a step of SGD or Adam. L1 is a proximal step in both methods, so it gives exact zeros. */
INLINE float updated(float weight, float gradient, const fcrf_descent_rule *rule, const update_terms *own,
                     const fcrf_moments *moments, int64_t m) {
    if (!moments->first) {
        return shrink(weight - rule->rate * gradient, rule->rate * own->c1) * own->decay;
    }
    gradient += 2 * own->c2 * weight;
    const float first = moments->first[m] + (1 - rule->beta1) * (gradient - moments->first[m]);
    moments->first[m] = first;
    const float second = moments->second[m] + (1 - rule->beta2) * (gradient * gradient - moments->second[m]);
    moments->second[m] = second;
    float step = rule->rate / (sqrtf(second * own->second_scale) + rule->epsilon);
    return shrink(weight - step * first * own->first_scale, step * own->c1);
}

INLINE void update(float *weight, float *slope, const fcrf_descent_rule *rule, const update_terms *own,
                   const fcrf_moments *moments, int64_t m) {
    *weight = updated(*weight, *slope, rule, own, moments, m);
    *slope = 0;
}

/* An attribute's terms for this batch. Its count goes back to 0. */
INLINE update_terms take_terms(const fcrf_descent *descent, const fcrf_descent_rule *rule, int64_t id) {
    const float share = (float)descent->counts[id] * descent->shares[id];
    descent->counts[id] = 0;
    return terms_of(rule, share, descent->moments.first ? descent->moments.filled + 2 * id : NULL);
}

/* Counts each attribute's occurrences in the listed sequences, and lists each once in descent->distinct: the dense ones
 * before `*n_dense`, and the others from `*first_sparse` on. Each id is written at both ends, to save a branch. */
INLINE void count_attributes(const fcrf_descent *descent, const fcrf_entries *entries, const int64_t *bounds,
                             const int64_t *sequences, int64_t count, int64_t *n_dense, int64_t *first_sparse) {
    const int32_t dense_below = descent->weights.n_dense;
    int32_t *counts = descent->counts;
    int32_t *distinct = descent->distinct;
    int64_t n_tokens = 0;
    for (int64_t s = 0; s < count; s++) {
        n_tokens += bounds[sequences[s] + 1] - bounds[sequences[s]];
    }
    int64_t front = n_tokens ? descent->n_elements : 0;
    int64_t back = descent->n_attributes;
    for (int32_t id = 0; id < front; id++) {
        counts[id] = (int32_t)n_tokens;
        distinct[id] = id;
    }
    for (int64_t s = 0; s < count; s++) {
        const int64_t end = entries->offsets[bounds[sequences[s] + 1]];
        for (int64_t k = entries->offsets[bounds[sequences[s]]]; k < end; k++) {
            const int32_t id = entries->ids[k];
            const int32_t is_new = counts[id] == 0;
            const int32_t is_dense = id < dense_below;
            counts[id]++;
            distinct[back] = id;
            distinct[front] = id;
            front += is_new & is_dense;
            back -= is_new & !is_dense;
        }
    }
    *n_dense = front;
    *first_sparse = back + 1;
}

/* Updates the weights of the listed sequences' attributes, and clears their gradient. */
static void descend_rows(const fcrf_descent *descent, const fcrf_descent_rule *shared_rule, const fcrf_entries *entries,
                         const int64_t *bounds, const int64_t *sequences, int64_t count) {
    /* Copies, which the stores below cannot alias. */
    const fcrf_rows weights = descent->weights;
    const fcrf_rows gradient = descent->gradient;
    const fcrf_moments moments = descent->moments;
    const fcrf_descent_rule rule = *shared_rule;
    const int32_t *distinct = descent->distinct;
    int64_t n_dense, first_sparse;
    count_attributes(descent, entries, bounds, sequences, count, &n_dense, &first_sparse);
    for (int64_t u = first_sparse; u <= descent->n_attributes; u++) {
        PREFETCH(descent->shares + distinct[u]);
    }
    for (int64_t u = 0; u < n_dense; u++) {
        const int64_t id = distinct[u];
        const int64_t row = id * weights.stride;
        const update_terms own = take_terms(descent, &rule, id);
        if (moments.first) {
            for (int64_t m = weights.starts[id]; m < weights.starts[id + 1]; m++) {
                update(weights.dense + row + weights.columns[m], gradient.dense + row + weights.columns[m], &rule, &own,
                       &moments, m);
            }
            continue;
        }
        /* SGD keeps nothing for each weight, so it takes the whole row in vectors. */
        for (int64_t k = row; k < row + weights.stride; k += WIDTH) {
            vec slope = v_keep(present_bits(weights.present, (uint64_t)k), v_load(gradient.dense + k));
            vec moved = v_fma(v_set(-rule.rate), slope, v_load(weights.dense + k));
            v_store(weights.dense + k, v_mul(v_shrink(moved, v_set(rule.rate * own.c1)), v_set(own.decay)));
            v_store(gradient.dense + k, v_set(0));
        }
    }
    for (int64_t u = first_sparse; u <= descent->n_attributes; u++) {
        const update_terms own = take_terms(descent, &rule, distinct[u]);
        for (int64_t m = weights.starts[distinct[u]]; m < weights.starts[distinct[u] + 1]; m++) {
            update(weights.sparse + m, gradient.sparse + m, &rule, &own, &moments, m);
        }
    }
}

/* The same for the transition scores that are allowed. `gradient` is L x L. */
static void descend_transitions(fcrf_transitions *transitions, double *gradient, const fcrf_moments *moments,
                                const fcrf_descent_rule *rule, float share) {
    const int64_t n_labels = transitions->n_labels;
    const update_terms own = terms_of(rule, share, moments->filled);
    for (int64_t i = 0; i < n_labels; i++) {
        for (int64_t j = 0; j < n_labels; j++) {
            const int64_t m = i * n_labels + j;
            float *score = transitions->scores + i * transitions->stride + j;
            if (*score > -INFINITY) {
                *score = updated(*score, (float)gradient[m], rule, &own, moments, m);
            }
            gradient[m] = 0;
        }
    }
}
