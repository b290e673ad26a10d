# What csrc/learning provides.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

from ..chain.declarations cimport fcrf_entries, fcrf_rows, fcrf_vectors, fcrf_weights, fcrf_workspace


cdef extern from "learning/learning.h" nogil:
    ctypedef struct fcrf_corpus:
        const int64_t *bounds
        fcrf_entries states, edges
        fcrf_vectors vectors
        const int32_t *gold
        const int64_t *choice_starts
        const int32_t *choices
        const double *sample_weight
        const uint8_t *free_steps
    ctypedef struct fcrf_gradient:
        fcrf_rows states, edges
        double *transitions
    ctypedef struct fcrf_planned_row:
        uint32_t id, repeats, bucket
    ctypedef struct fcrf_planned_cell:
        uint32_t weight, cell, repeats, bucket
    ctypedef struct fcrf_plan_start:
        int64_t row, count, position, cell
    ctypedef struct fcrf_plan:
        fcrf_plan_start *starts
        fcrf_planned_row *rows
        uint32_t *counts
        uint16_t *positions
        fcrf_planned_cell *cells
        float *position_values
        float *cell_values
        const uint8_t *present
        float *change
    ctypedef struct fcrf_response:
        float threshold, gain
    ctypedef struct fcrf_block:
        int64_t first, end, first_scored
    ctypedef enum fcrf_dual_action:
        FCRF_ASCEND, FCRF_ADOPT, FCRF_RECOUNT, FCRF_MEASURE
    ctypedef struct fcrf_dual:
        fcrf_dual_action action
        float damping
        double loss
        const fcrf_block *blocks
        const fcrf_response *responses
        const uint8_t *buckets
        fcrf_response pair_response
        fcrf_plan states, edges
        void *held
        int64_t first_pair
        bint is_compact
        float *gaps
        double *entropies
        float *pair_surplus
        const float *is_learnt
        float *pair_moves
        float *element_weights
    ctypedef struct fcrf_descent_rule:
        float rate, c1, c2, beta1, beta2, epsilon
    ctypedef struct fcrf_moments:
        float *first
        float *second
        float *filled
    ctypedef struct fcrf_descent:
        fcrf_rows weights, gradient
        fcrf_moments moments
        const float *shares
        int32_t *counts
        int32_t *distinct
        int64_t n_attributes, n_elements
    ctypedef struct fcrf_decay:
        double scale
        int64_t n_sparse
        float *residuals
    ctypedef struct fcrf_change:
        pass
    ctypedef struct fcrf_margin:
        int is_perceptron
        double power, cap, slack, n_seen
        int64_t first_edge, first_transition
        double *variances
        double *lags
        uint32_t *place_of
        fcrf_change *changes
        int32_t *path
    ctypedef struct fcrf_penalty:
        float c1, c2
        const float *unit
    ctypedef struct fcrf_exact_vector:
        double *states
        double *edges
        double *transitions
        double *dense
        int32_t n_dense
    double fcrf_exact_gradient(
        const fcrf_weights *, const fcrf_exact_vector *, const fcrf_corpus *, const int64_t *, int64_t,
        const fcrf_exact_vector *, fcrf_workspace *)
