/* The float32 vector kernels: their data and their table.
 *
 * Kernels work on arrays that the caller owns and has checked. L is the number of labels and T a sequence's
 * length. A row of L scores is padded to `stride`, the next multiple of the backend's vector width. */
#ifndef FASTCRF_H
#define FASTCRF_H

#include <stddef.h>
#include <stdint.h>

#include "graph/graph.h"

/* The attributes of each token, in compressed sparse rows. */
typedef struct {
    const int64_t *offsets; /* tokens + 1 */
    const int32_t *ids;     /* -1 is an attribute that has no weights */
    const float *values;    /* NULL when all are 1 */
} fcrf_entries;

/* A number for each (attribute, column): weights, or their gradient. */
typedef struct {
    int64_t stride;
    int32_t n_dense;        /* attributes below this id use `dense`, and the rest `sparse` */
    float *dense;           /* (n_dense + 1) x stride; the spare last row saves a branch for each entry */
    const int64_t *starts;  /* attributes + 1 */
    const int32_t *columns; /* starts[attributes] */
    float *sparse;          /* starts[attributes] */
} fcrf_rows;

/* Transition scores in the forms that the recursions read. Each is L x stride, or T x L x stride. */
typedef struct {
    int32_t n_labels;
    int64_t stride;
    int64_t step;            /* floats from one position's matrix to the next; 0 when all share one */
    float *scores;           /* [from, to], padded with -inf */
    float *scores_reversed;  /* [to, from] */
    float *factors;          /* exp(scores - shift), padded with 0; NULL when only decoding */
    float *factors_reversed;
    float *padding;          /* stride: 0 for a label, -inf beyond */
    double shift;            /* with a matrix for each position, the sum of their shifts */
} fcrf_transitions;

/* All that scores a label sequence. */
typedef struct {
    fcrf_rows states;
    fcrf_rows edges;          /* column = from * stride + to; stride 0 when there are none */
    fcrf_transitions transitions;
    const float *start, *end; /* stride each, or NULL */
} fcrf_weights;

/* Labelled sequences, end to end. */
typedef struct {
    const int64_t *bounds; /* sequences + 1 */
    fcrf_entries states, edges;
    const int32_t *gold;          /* tokens: a label, or ~k for the set of labels k */
    const int64_t *choice_starts; /* sets + 1 */
    const int32_t *choices;       /* each set's labels, ascending */
    const double *importance;     /* sequences */
    const uint8_t *free_steps;    /* L x L: whether a transition is learnt. NULL when all are */
} fcrf_corpus;

typedef struct {
    fcrf_rows states, edges;
    double *transitions; /* L x L */
} fcrf_gradient;

/* One thread's scratch memory. `positions` is T where transitions vary by position, and 1 otherwise. */
typedef struct {
    float *emissions, *factors, *alpha, *marginals, *clamped; /* T x stride */
    float *scales;                                            /* T */
    float *beta;                                              /* stride */
    float *pairs;                                             /* positions x L x stride */
    fcrf_transitions varying;
    float *gaps;         /* L x stride, filled a row at a time for one transition matrix: see viterbi.h */
    uint8_t *has_gaps;   /* L */
    int32_t *contenders; /* stride */
    float noise;         /* the last marginals are indistinguishable from 0 up to this value */
    /* For sequences that are redone in float64. */
    double *exact_emissions, *exact_states;                    /* T x L */
    double *exact_transitions, *exact_factors, *exact_pairs;   /* positions x L x L; factors L x L */
    double *exact_work;                                        /* FCRF_EXACT_WORK x L */
} fcrf_workspace;

/* The state of dual coordinate ascent: see kernels/dual.h. */
typedef struct {
    float c1, damping, pair_gain;
    const float *gains;     /* attributes: 1 / (2 c2), for each one's own c2. The transitions have pair_gain */
    float *marginals;       /* tokens x L, and a vector of slack */
    float *pairs;           /* sequences x L x stride */
    float *gaps;            /* sequences */
    fcrf_rows surplus;      /* observed minus expected counts, shaped like the state weights */
    float *pair_surplus;    /* L x stride */
    const uint8_t *present; /* a bit for each cell of the dense rows: whether it is a weight */
    int32_t *local_of;      /* attributes; -1 between steps */
    /* Scratch for the longest sequence. */
    int32_t *local_ids, *distinct; /* entries */
    int64_t *local_offsets;        /* T + 1 */
    float *change;                 /* (entries + 1) x stride */
} fcrf_dual;

/* Mini-batch descent: see kernels/descent.h. */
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
    const uint8_t *present; /* as in fcrf_dual */
    const float *shares; /* attributes: the part of its penalty that one occurrence carries */
    int32_t *counts;     /* attributes; 0 between updates */
    int32_t *distinct;   /* attributes + 1 */
    int64_t n_attributes;
} fcrf_descent;

/* The state of the trainers in kernels/margin.h. An index counts the states' weights, the edges', then L x L. */
typedef struct {
    int64_t index;
    float *weight;
    double amount;
} fcrf_change;

typedef struct {
    int is_perceptron;
    double power; /* the cost of n wrong labels is n^power */
    double cap, slack;
    int64_t first_edge, first_transition;
    double *variances; /* weights, or NULL */
    double *lags;      /* weights, or NULL: the mean of all the weights so far is w - lags / (n_seen + 1) */
    double n_seen;
    uint32_t *place_of; /* weights: 1 + its place in `changes`; 0 between steps */
    uint32_t n_changes;
    fcrf_change *changes;
    int32_t *path; /* T */
} fcrf_margin;

/* c1 |w| + c2 w^2 at w = x * unit. */
typedef struct {
    float c1, c2;
    const float *unit; /* NULL when all are 1 */
} fcrf_penalty;

/* Each kernel is described where it is defined, in kernels/. */
typedef struct {
    const char *name;
    int width;
    void (*add_scores)(const fcrf_rows *, const fcrf_entries *, int64_t first, int64_t length, float *scores);
    void (*prepare)(fcrf_transitions *, int64_t length);
    const fcrf_transitions *(*finish_lattice)(const fcrf_weights *, const fcrf_entries *edges, int64_t first,
                                              int64_t length, int with_factors, fcrf_workspace *);
    int (*viterbi)(const fcrf_transitions *, int64_t length, fcrf_workspace *, int32_t *path);
    double (*posterior)(const fcrf_transitions *, int64_t length, fcrf_workspace *, float *marginals, float *pairs,
                        float pair_weight);
    double (*gradient)(const fcrf_weights *, const fcrf_corpus *, const int64_t *sequences, int64_t count,
                       fcrf_gradient *, fcrf_workspace *);
    void (*dual_steps)(fcrf_weights *, const fcrf_corpus *, const int64_t *sequences, int64_t count, fcrf_dual *,
                       fcrf_workspace *);
    void (*descend_rows)(const fcrf_descent *, const fcrf_rule *, const fcrf_entries *, const int64_t *bounds,
                         const int64_t *sequences, int64_t count);
    void (*descend_transitions)(fcrf_transitions *, double *gradient, const fcrf_moments *, const fcrf_rule *,
                                float share);
    double (*margin_steps)(fcrf_weights *, const fcrf_corpus *, const int64_t *sequences, int64_t count, fcrf_margin *,
                           fcrf_workspace *);
    void (*line_point)(const float *origin, const float *direction, const float *slope, float step,
                       const fcrf_penalty *, int64_t size, float *point, double *sums);
    void (*penalised_slope)(const float *point, float *gradient, const fcrf_penalty *, int64_t size, float *slope);
    void (*dot_rows)(const float *rows, int64_t row_stride, int32_t n_rows, const float *first, const float *second,
                     int64_t size, double *dots);
    double (*mix_rows)(const float *rows, int64_t row_stride, int32_t n_rows, const float *shares, const float *slope,
                       int keep_descent, int64_t size, float *direction);
    fcrf_belief_kernels beliefs;
} fcrf_kernels;

/* The kernels that this processor can run, fastest first; NULL past the last. */
const fcrf_kernels *fcrf_available(int index);

/* Points `workspace` into `memory`, which is aligned to 64 bytes, and returns the bytes used.
 * With NULL memory it only measures. */
size_t fcrf_workspace_place(fcrf_workspace *workspace, char *memory, int32_t n_labels, int64_t stride, int64_t length,
                            int varying);

#endif
