# What csrc/image provides.

from libc.stdint cimport int32_t, int64_t, uint64_t


cdef extern from "image/image.h" nogil:
    enum: FCRF_SIMPLEX_SCRATCH, FCRF_RUN_PIXELS
    ctypedef struct fcrf_vertex_slot:
        uint64_t key
        int64_t number
    ctypedef struct fcrf_vertex_table:
        fcrf_vertex_slot *slots
        int n_bits
        uint64_t *keys
        int64_t n_vertices
    ctypedef struct fcrf_band_filter:
        int64_t n_corners
        const int32_t *vertices
        const float *weights
        const float *blurred
        float *sums
        const float *before
        const float *after
        float gain
    ctypedef struct fcrf_band_visit:
        int64_t n_pixels, n_labels, stride
        const float *given
        const fcrf_band_filter *filters
        int64_t n_filters
        bint takes_softmax
        float *values
        int32_t *labels
        const float *padding
        float *scratch
    void fcrf_axis_steps(int64_t, uint64_t *)
    void fcrf_number_vertices(fcrf_vertex_table *, const uint64_t *, int64_t, int32_t *)
    void fcrf_link_vertices(const fcrf_vertex_table *, uint64_t, int64_t, int64_t, int32_t *)
