/* The data of the chain kernels.
 *
 * Kernels work on arrays that the caller owns and has checked. L is the number of labels and T a sequence's
 * length. A row of L scores is padded to `stride`, the next multiple of the backend's vector width. */
#ifndef FASTCRF_CHAIN_H
#define FASTCRF_CHAIN_H

#include <stddef.h>
#include <stdint.h>

#include "exact.h"

/* The attributes of each token, in compressed sparse rows. */
typedef struct {
    const int64_t *offsets; /* tokens + 1 */
    const int32_t *ids;     /* -1 is an attribute that has no weights */
    const float *values;    /* NULL when all are 1 */
} fcrf_entries;

/* Each token's vectors. End to end, their elements are the values of the first attributes, whose rows are dense. */
typedef struct {
    int64_t count;         /* for one token; 0 when there are none */
    int64_t n_elements;    /* of them all */
    const int32_t *sizes;  /* count */
    const int64_t *places; /* tokens x count: where each begins in the table */
    const float *table;
} fcrf_vectors;

/* A number for each (attribute, column): weights, or their gradient. */
typedef struct {
    int64_t stride;
    int32_t n_dense;        /* attributes below this id use `dense`, and the rest `sparse` */
    float *dense;           /* (n_dense + 1) x stride; the spare last row saves a branch for each entry */
    const int64_t *starts;  /* attributes + 1 */
    const int32_t *columns; /* starts[attributes] */
    float *sparse;          /* starts[attributes]; NULL says that all rows are dense, and need no prefetching */
    const uint8_t *present; /* a bit for each cell of `dense`: whether it is a weight. Only where steps change them */
} fcrf_rows;

/* One row of each token's scores: the L floats at records[the token's position] + offset. A whole padded row may be
 * read there. */
typedef struct {
    const float *const *records;
    int64_t offset;
    int64_t size; /* of a record, in floats, or 0 if it need not be prefetched */
} fcrf_term;

/* Transition scores in the forms that the recursions read. Each is L x stride, or T x L x stride. */
typedef struct {
    int32_t n_labels;
    int64_t stride;
    int64_t step;           /* floats from one position's matrix to the next; 0 when all share one */
    float *scores;          /* [from, to], padded with -inf */
    float *scores_reversed; /* [to, from] */
    float *factors;         /* exp(scores - shift), padded with 0; NULL when only decoding */
    float *factors_reversed;
    float *highest; /* stride: the largest score out of each label, or -inf. Only where Viterbi prunes */
    float *padding; /* stride: 0 for a label, -inf beyond */
    double shift;   /* with a matrix for each position, the sum of their shifts */
    float spread;   /* the largest difference between two scores of a matrix. Only with `factors` */
} fcrf_transitions;

/* All that scores a label sequence. */
typedef struct {
    fcrf_rows states;
    fcrf_rows edges; /* column = from * stride + to; stride 0 when there are none */
    fcrf_transitions transitions;
    const float *start, *end; /* stride each, or NULL */
} fcrf_weights;

/* What a caller will do with a sequence's transitions, and so which of their forms it needs. */
enum {
    FCRF_FOR_VITERBI = 1,
    FCRF_FOR_POSTERIOR = 2
};

/* A label that may follow every label, such as O, against which the others are measured: see anchors.h. */
typedef struct {
    int32_t label;
    /* 4 x stride. Row is_first + 2 * is_last has the most that each label gains by its steps, or -inf for the pivot. */
    const float *gains;
    /* L x stride: the transitions, as [to, from]. Row -1 has 0 for the pivot alone, and row -2 for every label.
     * All else in those rows, and all padding, is -inf. */
    const float *steps;
    int32_t n_rests; /* calls before anchors are looked for again. It changes no result */
} fcrf_pivot;

/* One thread's scratch memory. `positions` is T where transitions vary by position, and 1 otherwise. */
typedef struct {
    fcrf_watch watch;
    float *emissions;         /* T x stride */
    float *factors;           /* T x stride: exp(emissions), which the backward pass then scales: see posterior.h */
    float *alpha;             /* T x stride: the forward pass's totals, or Viterbi's maxima */
    float *marginals;         /* T x stride */
    float *clamped;           /* T x stride: the marginals of the paths that fit partial labels */
    float *scales;            /* T */
    float *beta;              /* stride */
    float *pairs;             /* positions x L x stride */
    fcrf_transitions varying; /* a matrix for each position, where there are edge attributes */
    float *gaps;              /* L x stride, filled a row at a time for one transition matrix: see viterbi.h */
    uint8_t *is_tight;        /* L x stride */
    uint8_t *has_gaps;        /* L */
    int32_t *contenders;      /* stride */
    int32_t *items;           /* T + 1 */
    fcrf_pivot *pivot;        /* or NULL. It is the caller's to set */
    float noise;              /* the last marginals are indistinguishable from 0 up to this value */
    /* For sequences that are redone in float64. */
    int was_redone;            /* whether the last forward-backward was */
    double *exact_emissions;   /* T x L */
    double *exact_states;      /* T x L: the marginals, or Viterbi's maxima */
    double *exact_prefixes;    /* T x L */
    double *exact_transitions; /* positions x L x L */
    double *exact_factors;     /* L x L */
    double *exact_pairs;       /* positions x L x L */
    double *exact_work;        /* FCRF_EXACT_WORK x L */
} fcrf_workspace;

/* Points `workspace` into `memory`, which is aligned to 64 bytes, and returns the bytes used.
 * With NULL memory it only measures. */
size_t fcrf_workspace_place(fcrf_workspace *workspace, char *memory, int32_t n_labels, int64_t stride, int64_t length,
                            int varying);

/* The workspace's lattice in float64, for a sequence that float32 cannot settle. */
fcrf_exact_lattice fcrf_widen(const fcrf_transitions *, int64_t length, fcrf_workspace *);

#endif
