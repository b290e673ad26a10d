/* The table of vector kernels. targets/ fills one for each instruction set, and chooses among them. */
#ifndef FASTCRF_H
#define FASTCRF_H

#include "chain/chain.h"
#include "graph/graph.h"
#include "image/image.h"
#include "learning/learning.h"

/* Each kernel is described where it is defined, in chain/, learning/, graph/ or image/. */
typedef struct {
    const char *name;
    int width;
    void (*add_scores)(const fcrf_rows *, const fcrf_entries *, int64_t first, int64_t length, float *scores);
    void (*add_vector_scores)(const fcrf_rows *, const fcrf_vectors *, int64_t first, int64_t length, float *scores);
    void (*sum_terms)(const fcrf_term *, int64_t n_terms, const int32_t *positions, int64_t length,
                      const fcrf_transitions *, float *scores);
    void (*prepare)(fcrf_transitions *, int64_t length);
    double (*centre_rows)(const fcrf_transitions *, const float *given, int64_t length, float *out);
    double (*path_score)(const fcrf_transitions *, const int32_t *path, int64_t length, const float *emissions);
    const fcrf_transitions *(*finish_lattice)(const fcrf_weights *, const fcrf_entries *edges, int64_t first,
                                              int64_t length, int forms, fcrf_workspace *);
    int (*viterbi)(const fcrf_transitions *, const int64_t *bounds, int64_t count, fcrf_workspace *, int32_t *path);
    double (*posterior)(const fcrf_transitions *, int64_t length, fcrf_workspace *, float *marginals, float *pairs,
                        float pair_weight);
    int (*decode_stretches)(const fcrf_transitions *, const int64_t *bounds, int64_t count, fcrf_workspace *,
                            int32_t *path);
    int (*span_posterior)(const fcrf_transitions *, int64_t length, const int32_t *path, const int32_t *kinds,
                          fcrf_workspace *);
    double (*gradient)(const fcrf_weights *, const fcrf_corpus *, const int64_t *sequences, int64_t count,
                       fcrf_gradient *, fcrf_workspace *);
    void (*dual_steps)(fcrf_weights *, const fcrf_corpus *, const int64_t *blocks, int64_t count, fcrf_dual *,
                       fcrf_workspace *);
    void (*descend_rows)(const fcrf_descent *, const fcrf_descent_rule *, const fcrf_entries *, const int64_t *bounds,
                         const int64_t *sequences, int64_t count);
    void (*descend_transitions)(fcrf_transitions *, double *gradient, const fcrf_moments *, const fcrf_descent_rule *,
                                float share);
    double (*decay_step)(const fcrf_weights *, const fcrf_corpus *, const int64_t *sequences, int64_t count,
                         const fcrf_descent_rule *, float share, fcrf_decay *, double *pair_totals, fcrf_workspace *);
    void (*fold_scale)(const fcrf_rows *, fcrf_decay *);
    double (*margin_steps)(fcrf_weights *, const fcrf_corpus *, const int64_t *sequences, int64_t count, fcrf_margin *,
                           fcrf_workspace *);
    void (*line_point)(const float *origin, const float *direction, const float *slope, float step,
                       const fcrf_penalty *, int64_t size, float *point, double *sums);
    void (*penalised_slope)(const float *point, float *gradient, const fcrf_penalty *, int64_t size, float *slope);
    void (*dot_rows)(const float *rows, int64_t row_stride, int32_t n_rows, const float *first, const float *second,
                     int64_t size, double *dots);
    double (*mix_rows)(const float *rows, int64_t row_stride, int32_t n_rows, const float *shares, const float *slope,
                       int keep_descent, int64_t size, float *direction);
    void (*find_simplices)(const float *features, int64_t feature_stride, int64_t n_features, int64_t n_pixels,
                           const uint64_t *steps, float *scratch, uint64_t *keys, float *weights);
    void (*visit_band)(const fcrf_band_visit *);
    void (*exchange_rows)(float *whole, const int32_t *places, int64_t count, int64_t stride, float *band,
                          int is_fetch);
    void (*blur_rows)(const float *rows, const int32_t *neighbours, int64_t first, int64_t end, int64_t stride,
                      float *out);
    fcrf_belief_kernels beliefs;
} fcrf_kernels;

/* The kernels that this processor can run, fastest first; NULL past the last. */
const fcrf_kernels *fcrf_available(int index);

#endif
