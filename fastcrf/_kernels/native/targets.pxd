cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from .chain.declarations cimport *
from .graph.declarations cimport fcrf_belief_kernels
from .image.declarations cimport fcrf_band_visit
from .learning.declarations cimport *


cdef extern from "fastcrf.h" nogil:
    ctypedef struct fcrf_kernels:
        const char *name
        int width
        fcrf_belief_kernels beliefs
        void (*add_scores)(const fcrf_rows *, const fcrf_entries *, int64_t, int64_t, float *) noexcept nogil
        void (*add_vector_scores)(const fcrf_rows *, const fcrf_vectors *, int64_t, int64_t, float *) noexcept nogil
        void (*sum_terms)(
            const fcrf_term *, int64_t, const int32_t *, int64_t, const fcrf_transitions *, float *) noexcept nogil
        void (*prepare)(fcrf_transitions *, int64_t) noexcept nogil
        double (*centre_rows)(const fcrf_transitions *, const float *, int64_t, float *) noexcept nogil
        double (*path_score)(const fcrf_transitions *, const int32_t *, int64_t, const float *) noexcept nogil
        const fcrf_transitions *(*finish_lattice)(
            const fcrf_weights *, const fcrf_entries *, int64_t, int64_t, int, fcrf_workspace *) noexcept nogil
        int (*viterbi)(const fcrf_transitions *, const int64_t *, int64_t, fcrf_workspace *, int32_t *) noexcept nogil
        double (*posterior)(const fcrf_transitions *, int64_t, fcrf_workspace *, float *, float *, float) noexcept nogil
        int (*decode_stretches)(
            const fcrf_transitions *, const int64_t *, int64_t, fcrf_workspace *, int32_t *) noexcept nogil
        int (*span_posterior)(
            const fcrf_transitions *, int64_t, const int32_t *, const int32_t *, fcrf_workspace *) noexcept nogil
        double (*gradient)(
            const fcrf_weights *, const fcrf_corpus *, const int64_t *, int64_t, fcrf_gradient *, fcrf_workspace *
        ) noexcept nogil
        void (*dual_steps)(
            fcrf_weights *, const fcrf_corpus *, const int64_t *, int64_t, fcrf_dual *, fcrf_workspace *) noexcept nogil
        void (*descend_rows)(
            const fcrf_descent *, const fcrf_descent_rule *, const fcrf_entries *, const int64_t *, const int64_t *,
            int64_t) noexcept nogil
        void (*descend_transitions)(
            fcrf_transitions *, double *, const fcrf_moments *, const fcrf_descent_rule *, float) noexcept nogil
        double (*decay_step)(
            const fcrf_weights *, const fcrf_corpus *, const int64_t *, int64_t, const fcrf_descent_rule *, float,
            fcrf_decay *, double *, fcrf_workspace *) noexcept nogil
        void (*fold_scale)(const fcrf_rows *, fcrf_decay *) noexcept nogil
        double (*margin_steps)(
            fcrf_weights *, const fcrf_corpus *, const int64_t *, int64_t, fcrf_margin *, fcrf_workspace *
        ) noexcept nogil
        void (*line_point)(
            const float *, const float *, const float *, float, const fcrf_penalty *, int64_t, float *, double *
        ) noexcept nogil
        void (*penalised_slope)(const float *, float *, const fcrf_penalty *, int64_t, float *) noexcept nogil
        void (*dot_rows)(
            const float *, int64_t, int32_t, const float *, const float *, int64_t, double *) noexcept nogil
        double (*mix_rows)(
            const float *, int64_t, int32_t, const float *, const float *, int, int64_t, float *) noexcept nogil
        void (*find_simplices)(
            const float *, int64_t, int64_t, int64_t, const uint64_t *, float *, uint64_t *, float *) noexcept nogil
        void (*visit_band)(const fcrf_band_visit *) noexcept nogil
        void (*exchange_rows)(float *, const int32_t *, int64_t, int64_t, float *, int) noexcept nogil
        void (*blur_rows)(const float *, const int32_t *, int64_t, int64_t, int64_t, float *) noexcept nogil
    const fcrf_kernels *fcrf_available(int)


@cython.final
cdef class Target:
    cdef const fcrf_kernels *kernels


cdef inline int64_t padded(const fcrf_kernels *kernels, int64_t n_labels) noexcept nogil:
    """Give the stride of a row of scores."""
    return (n_labels + kernels.width - 1) // kernels.width * kernels.width
