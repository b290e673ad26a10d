/* Mini-batch updates, which touch only the weights of the batch's attributes.
 *
 * An attribute's penalty is split evenly among its occurrences, so a pass over the data applies it exactly once and
 * no weight has to catch up on steps that it missed. */
#ifndef FASTCRF_DESCENT_H
#define FASTCRF_DESCENT_H

#include "fastcrf.h"

typedef struct {
    float rate, c1, c2;
    float beta1, beta2, epsilon; /* Adam's */
} fcrf_rule;

/* Adam's memory of some weights. All are NULL for plain SGD. */
typedef struct {
    float *first, *second; /* one each for every weight */
    float *filled;         /* attributes x 2: 1 - beta^updates, which corrects each moment's bias */
} fcrf_moments;

typedef struct {
    fcrf_rows weights, gradient;
    fcrf_moments moments;
    const float *shares; /* attributes: the part of its penalty that one occurrence carries */
    int32_t *counts;     /* attributes; 0 between updates */
    int32_t *distinct;   /* attributes + 1 */
} fcrf_descent;

/* Updates the weights of the listed sequences' attributes, and clears their gradient. */
void fcrf_descend_rows(const fcrf_descent *, const fcrf_rule *, const fcrf_entries *, const int64_t *bounds,
                       const int64_t *sequences, int64_t count);

/* The same for the transition scores that are allowed. `gradient` is L x L. */
void fcrf_descend_transitions(fcrf_transitions *, double *gradient, const fcrf_moments *, const fcrf_rule *,
                              float share);

#endif
