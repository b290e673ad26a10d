/* The data of the training kernels. chain/chain.h explains L, T and `stride`. */
#ifndef FASTCRF_LEARNING_H
#define FASTCRF_LEARNING_H

#include "../chain/chain.h"

/* Labelled sequences, end to end. */
typedef struct {
    const int64_t *bounds; /* sequences + 1 */
    fcrf_entries states, edges;
    fcrf_vectors vectors;
    const int32_t *gold;          /* tokens: a label, or ~k for the set of labels k */
    const int64_t *choice_starts; /* sets + 1 */
    const int32_t *choices;       /* each set's labels, ascending */
    const double *sample_weight;  /* sequences */
    const uint8_t *free_steps;    /* L x L: whether a transition is learnt. NULL when all are */
} fcrf_corpus;

/* The labels that a token may have, ascending, from the result up to `*end`. */
static inline const int32_t *fcrf_allowed_labels(const fcrf_corpus *corpus, int64_t token, const int32_t **end) {
    const int32_t *gold = corpus->gold + token;
    *end = *gold >= 0 ? gold + 1 : corpus->choices + corpus->choice_starts[~*gold + 1];
    return *gold >= 0 ? gold : corpus->choices + corpus->choice_starts[~*gold];
}

static inline int fcrf_has_partial_labels(const int32_t *gold, int64_t length) {
    int32_t lowest = 0;
    for (int64_t t = 0; t < length; t++) {
        lowest = gold[t] < lowest ? gold[t] : lowest;
    }
    return lowest < 0;
}

/* A running sum, shaped like the weights. */
typedef struct {
    fcrf_rows states, edges;
    double *transitions; /* L x L */
} fcrf_gradient;

/* A block is a run of sequences that takes one step together. Its plan lists each of its attributes once: see plan.h.
 * A bucket is a class of attributes that occur about equally often. */
typedef struct {
    uint32_t id : 23, repeats : 1, bucket : 8; /* it has the next position, or if it repeats the next count of them */
} fcrf_planned_row;

typedef struct {
    uint32_t weight;
    uint32_t cell : 23, repeats : 1, bucket : 8; /* the score that it adds to; whether the weight is the last one's */
} fcrf_planned_cell;

/* Where a block begins in each of the plan's lists. */
typedef struct {
    int64_t row, count, position, cell;
} fcrf_plan_start;

typedef struct {
    fcrf_plan_start *starts;              /* blocks + 1 */
    fcrf_planned_row *rows;               /* the dense attributes */
    uint32_t *counts;                     /* of those that occur more than once */
    uint16_t *positions;                  /* their tokens, counted from the block's first */
    fcrf_planned_cell *cells;             /* each use of each sparse weight */
    float *position_values, *cell_values; /* NULL when all are 1 */
    const uint8_t *present;               /* as in fcrf_rows */
    float *change;                        /* scratch: a row for each element of the vectors, then each that repeats */
} fcrf_plan;

/* A weight is gain * shrink(its surplus, threshold). */
typedef struct {
    float threshold, gain;
} fcrf_response;

/* A block is some whole sequences, or a part of a long one. A part is scored with some tokens on either side. */
typedef struct {
    int64_t first_sequence, end_sequence;
    int64_t first, end;               /* of its own tokens */
    int64_t first_scored, end_scored; /* with those margins */
    int64_t first_held;               /* the tokens of the blocks before it */
} fcrf_block;

/* What a step does to a block. */
typedef enum {
    FCRF_ASCEND,
    FCRF_ADOPT,   /* it holds the model's marginals from now on, and the surplus stays as it is */
    FCRF_RECOUNT, /* it adds the surplus of the marginals that it holds */
    FCRF_MEASURE  /* it adds its loss to `loss`, and changes nothing. It must be whole sequences */
} fcrf_dual_action;

/* The state of dual coordinate ascent on some blocks of a corpus: see dual.h. */
typedef struct {
    fcrf_dual_action action;
    float damping;
    double loss;
    const fcrf_block *blocks;
    const fcrf_response *responses; /* 256 buckets */
    const uint8_t *buckets;         /* of the attributes, which begin with the elements of the vectors */
    fcrf_response pair_response;
    fcrf_plan states, edges;
    void *held; /* tokens x L; then blocks x L x L, or with edge attributes tokens x L x L; then 64 bytes of slack */
    int64_t first_pair;     /* in that */
    int is_compact;         /* whether those take 16 bits: see held.h */
    float *gaps;            /* blocks */
    double *entropies;      /* blocks: at most that of the held marginals, times the sample weight */
    float *pair_surplus;    /* L x stride */
    const float *is_learnt; /* L x stride: 1 for a transition that is allowed and learnt, or else 0 */
    float *pair_moves;      /* scratch, shaped like the workspace's pairs */
    float *element_weights; /* scratch: a row for each element of the vectors */
} fcrf_dual;

/* Mini-batch descent: see descent.h. */
typedef struct {
    float rate, c1, c2;
    float beta1, beta2, epsilon; /* Adam's */
} fcrf_descent_rule;

/* Adam's memory of some weights. All are NULL for plain SGD. */
typedef struct {
    float *first, *second; /* one each for every weight */
    float *filled;         /* attributes x 2: 1 - beta^updates, which corrects each moment's bias */
} fcrf_moments;

/* The state of descent on the states' weights, or on the edges'. */
typedef struct {
    fcrf_rows weights, gradient;
    fcrf_moments moments;
    const float *shares; /* attributes: the part of its penalty that one occurrence carries */
    int32_t *counts;     /* attributes; 0 between updates */
    int32_t *distinct;   /* attributes + 1 */
    int64_t n_attributes;
    int64_t n_elements; /* of the vectors: the first attributes, which every token has */
} fcrf_descent;

/* The state of SGD under an L2 penalty alone. A state's weight is `scale` times what its row holds. */
typedef struct {
    double scale;
    int64_t n_sparse; /* the length of the rows' `sparse` */
    float *residuals; /* a batch's tokens x stride */
} fcrf_decay;

/* One weight's part in a step of margin.h. An index counts the states' weights, the edges', then L x L. */
typedef struct {
    int64_t index;
    float *weight;
    double amount;
} fcrf_change;

/* The state of the trainers in margin.h. */
typedef struct {
    int is_perceptron;
    double power; /* the cost of n wrong labels is n^power */
    double cap, slack;
    int64_t first_edge, first_transition; /* as indices */
    double *variances;                    /* weights, or NULL */
    double *lags;       /* weights, or NULL: the mean of all the weights so far is w - lags / (n_seen + 1) */
    double n_seen;      /* sequences */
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

/* A model's weights in float64, or their gradient. `states` and `edges` follow the `starts` of their rows. */
typedef struct {
    double *states;
    double *edges;
    double *transitions; /* L x L */
    double *dense;       /* n_dense x L zeros, for the first attributes' rows in full, which are quicker to add */
    int32_t n_dense;
} fcrf_exact_vector;

/* exact_gradient.c: returns the listed sequences' loss at `weights`, and adds its gradient to `out`, all in float64.
 * `model` says which weights exist and which labels are forbidden. Its own weights are not read. */
double fcrf_exact_gradient(const fcrf_weights *model, const fcrf_exact_vector *weights, const fcrf_corpus *,
                           const int64_t *sequences, int64_t count, const fcrf_exact_vector *out, fcrf_workspace *);

#endif
