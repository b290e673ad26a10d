# What csrc/chain provides.

from libc.stdint cimport int32_t, int64_t, uint8_t

from ..interrupt cimport fcrf_watch


cdef extern from "chain/exact.h" nogil:
    enum: FCRF_EXACT_WORK
    ctypedef struct fcrf_exact_lattice:
        int64_t length
        int32_t n_labels
        int64_t step
        const double *emissions
        const double *transitions
        const double *factors
        double *work
        fcrf_watch *watch
    void fcrf_exact_prepare(fcrf_exact_lattice *, double *)
    double fcrf_exact_forward(const fcrf_exact_lattice *, double *, double *)
    double fcrf_exact_posterior(const fcrf_exact_lattice *, double *, double *, int64_t, double *)
    void fcrf_exact_sample(const fcrf_exact_lattice *, const double *, const double *, int32_t *)
    int fcrf_exact_viterbi(const fcrf_exact_lattice *, double *, int32_t *)
    int32_t fcrf_exact_top_k(const fcrf_exact_lattice *, int32_t, double *, int32_t *, int32_t *, int32_t *, int64_t)


cdef extern from "chain/chain.h" nogil:
    enum: FCRF_FOR_VITERBI, FCRF_FOR_POSTERIOR
    ctypedef struct fcrf_entries:
        const int64_t *offsets
        const int32_t *ids
        const float *values
    ctypedef struct fcrf_vectors:
        int64_t count, n_elements
        const int32_t *sizes
        const int64_t *places
        const float *table
    ctypedef struct fcrf_rows:
        int64_t stride
        int32_t n_dense
        float *dense
        const int64_t *starts
        const int32_t *columns
        float *sparse
        const uint8_t *present
    ctypedef struct fcrf_term:
        const float **records
        int64_t offset, size
    ctypedef struct fcrf_transitions:
        int32_t n_labels
        int64_t stride, step
        float *scores
        float *scores_reversed
        float *factors
        float *factors_reversed
        float *highest
        float *padding
    ctypedef struct fcrf_weights:
        fcrf_rows states, edges
        fcrf_transitions transitions
        const float *start
        const float *end
    ctypedef struct fcrf_pivot:
        int32_t label
        const float *gains
        const float *steps
        int32_t n_rests
    ctypedef struct fcrf_workspace:
        fcrf_pivot *pivot
        fcrf_watch watch
        float *emissions
        float *alpha
        float *marginals
        fcrf_transitions varying
        float noise
    size_t fcrf_workspace_place(fcrf_workspace *, char *, int32_t, int64_t, int64_t, int)


cdef extern from "chain/spans.h" nogil:
    enum: FCRF_MAX_MEMBERS
    ctypedef struct fcrf_span_rules:
        const int32_t *kinds
        const int32_t *leaves
        const int32_t *needs
        const int64_t *member_starts
        const int32_t *members
    ctypedef struct fcrf_span:
        int32_t start, end, kind
        double probability
    int64_t fcrf_find_spans(
        const fcrf_span_rules *, const int32_t *, const fcrf_transitions *, int64_t, fcrf_workspace *, fcrf_span *)
    int64_t fcrf_exact_find_spans(
        const fcrf_span_rules *, const int32_t *, const fcrf_exact_lattice *, const double *, double *, fcrf_span *)
