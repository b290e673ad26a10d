/* Gaussian filtering on the permutohedral lattice (Adams, Baek and Davis, 2010), and mean field over it (Krahenbuhl and
 * Koltun, 2011). A pixel has D features, and lies in a simplex of the lattice, which has D + 1 vertices.
 *
 * A filter splats each pixel's values onto its vertices, blurs the lattice along each axis, and slices the result back.
 * The pixels come in bands of N. Each band numbers the vertices that it touches, and has rows of its own for them. */
#ifndef FASTCRF_IMAGE_H
#define FASTCRF_IMAGE_H

#include <stdint.h>

/* A vertex is known by its key: the sum of its coordinates times fixed random numbers, modulo 2^64. That is linear, so
 * a step along an axis adds a constant. Two of M vertices share a key with a chance of about M^2 / 2^65, and then act
 * as one. This is the random number of a coordinate, from 0 to D. */
static inline uint64_t fcrf_coordinate_key(int64_t coordinate) {
    uint64_t key = ((uint64_t)coordinate + 1) * 0x9e3779b97f4a7c15u;
    key = (key ^ key >> 32) * 0xd6e8feb86659fd93u;
    key = (key ^ key >> 32) * 0xd6e8feb86659fd93u;
    return (key ^ key >> 32) | 1;
}

/* steps[i] is what a step along axis i adds to a key. It adds 1 to every coordinate but i, and takes D from that. */
void fcrf_axis_steps(int64_t n_features, uint64_t *steps);

typedef struct {
    uint64_t key;
    int64_t number; /* of its vertex, from 1. 0 in an empty slot */
} fcrf_vertex_slot;

/* Row 0 of a lattice's values stays 0, and stands for any vertex that no pixel touches. */
typedef struct {
    fcrf_vertex_slot *slots;
    int n_bits;     /* there are 2^n_bits slots, which the caller keeps at most half full */
    uint64_t *keys; /* of the vertices in order */
    int64_t n_vertices;
} fcrf_vertex_table;

/* Writes each key's number, and gives the next one to each that is new. */
void fcrf_number_vertices(fcrf_vertex_table *, const uint64_t *keys, int64_t count, int32_t *numbers);

/* For the vertices from `first` up to `end`, links each with the next along an axis. `neighbours` has the one before
 * and the one after for each row, and begins as zeros. */
void fcrf_link_vertices(const fcrf_vertex_table *, uint64_t step, int64_t first, int64_t end, int32_t *neighbours);

#define FCRF_SIMPLEX_SCRATCH 4 /* vectors for each coordinate */

/* One filter, as a band of pixels sees it. */
typedef struct {
    int64_t n_corners;       /* D + 1 */
    const int32_t *vertices; /* N x n_corners: rows of the next two */
    const float *weights;    /* N x n_corners: barycentric */
    const float *blurred;    /* rows x stride, to slice; or NULL */
    float *sums;             /* rows x stride, to splat onto; or NULL */
    const float *before;     /* N: multiplies what a pixel splats. NULL for 1 */
    const float *after;      /* N: multiplies what it slices, as `gain` does. NULL for 1 */
    float gain;
} fcrf_band_filter;

/* What to do with each pixel of a band: add the slices to its given values, perhaps take the softmax, and splat that.
 */
typedef struct {
    int64_t n_pixels, n_labels, stride;
    const float *given; /* N x L, or NULL for zeros */
    const fcrf_band_filter *filters;
    int64_t n_filters;
    int takes_softmax;
    float *values;        /* N x L: the results; or NULL */
    int32_t *labels;      /* N: where each result is largest; or NULL */
    const float *padding; /* stride: 0 for a label, -inf beyond */
    float *scratch;       /* FCRF_RUN_PIXELS x stride */
} fcrf_band_visit;

#define FCRF_RUN_PIXELS 64

#endif
