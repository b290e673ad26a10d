#include "descent.h"

#include <math.h>

#include "strings.h"

#define AHEAD 8 /* attributes between a prefetch and its use */

/* What one attribute's weights share in an update. */
typedef struct {
    float c1, c2; /* its share of each */
    float decay;  /* SGD: the L2 term's proximal factor */
    float first_scale, second_scale;
} terms;

static inline terms terms_of(const fcrf_rule *rule, float share, float *filled) {
    terms own = {.c1 = rule->c1 * share, .c2 = rule->c2 * share};
    if (filled) {
        own.first_scale = 1 / (filled[0] += (1 - rule->beta1) * (1 - filled[0]));
        own.second_scale = 1 / (filled[1] += (1 - rule->beta2) * (1 - filled[1]));
    } else {
        own.decay = 1 / (1 + 2 * rule->rate * own.c2);
    }
    return own;
}

static inline float shrink(float x, float amount) {
    float above = x > -amount ? x : -amount;
    return x - (above < amount ? above : amount);
}

/* L1 is a proximal step in both methods, so it gives exact zeros. */
static inline float updated(float weight, float gradient, const fcrf_rule *rule, const terms *own,
                            const fcrf_moments *moments, int64_t m) {
    if (!moments->first) return shrink(weight - rule->rate * gradient, rule->rate * own->c1) * own->decay;
    gradient += 2 * own->c2 * weight;
    float first = moments->first[m] += (1 - rule->beta1) * (gradient - moments->first[m]);
    float second = moments->second[m] += (1 - rule->beta2) * (gradient * gradient - moments->second[m]);
    float step = rule->rate / (sqrtf(second * own->second_scale) + rule->epsilon);
    return shrink(weight - step * first * own->first_scale, step * own->c1);
}

void fcrf_descend_rows(const fcrf_descent *descent, const fcrf_rule *shared_rule, const fcrf_entries *entries,
                       const int64_t *bounds, const int64_t *sequences, int64_t count) {
    const fcrf_rows weights = descent->weights, gradient = descent->gradient;
    const fcrf_moments moments = descent->moments;
    const fcrf_rule rule = *shared_rule;
    int32_t *counts = descent->counts, *distinct = descent->distinct;
    int64_t n_distinct = 0;
    for (int64_t s = 0; s < count; s++) {
        const int64_t end = entries->offsets[bounds[sequences[s] + 1]];
        for (int64_t k = entries->offsets[bounds[sequences[s]]]; k < end; k++) {
            distinct[n_distinct] = entries->ids[k];
            n_distinct += counts[entries->ids[k]]++ == 0;
        }
    }
    for (int64_t u = 0; u < n_distinct; u++) {
        const int32_t id = distinct[u];
        if (u + AHEAD < n_distinct) fcrf_prefetch(descent->shares + distinct[u + AHEAD]);
        const terms own =
            terms_of(&rule, (float)counts[id] * descent->shares[id], moments.first ? moments.filled + 2 * (int64_t)id : NULL);
        counts[id] = 0;
        for (int64_t m = weights.starts[id]; m < weights.starts[id + 1]; m++) {
            const int64_t cell = id * weights.stride + weights.columns[m];
            float *weight = id < weights.n_dense ? weights.dense + cell : weights.sparse + m;
            float *slope = id < weights.n_dense ? gradient.dense + cell : gradient.sparse + m;
            *weight = updated(*weight, *slope, &rule, &own, &moments, m);
            *slope = 0;
        }
    }
}

void fcrf_descend_transitions(fcrf_transitions *transitions, double *gradient, const fcrf_moments *moments,
                              const fcrf_rule *rule, float share) {
    const int64_t n_labels = transitions->n_labels;
    const terms own = terms_of(rule, share, moments->filled);
    for (int64_t i = 0, m = 0; i < n_labels; i++) {
        for (int64_t j = 0; j < n_labels; j++, m++) {
            float *score = transitions->scores + i * transitions->stride + j;
            if (*score > -INFINITY) *score = updated(*score, (float)gradient[m], rule, &own, moments, m);
            gradient[m] = 0;
        }
    }
}
