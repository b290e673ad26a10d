/* Finds each pixel's simplex, with a pixel in each lane. image.h explains the lattice. */

/* Runs the statement with `n_corners` as a constant for the usual filters, so that loops over it unroll. */
#define WITH_CORNERS(value, ...)           \
    if ((value) == 3) {                    \
        const int64_t n_corners = 3;       \
        __VA_ARGS__;                       \
    } else if ((value) == 6) {             \
        const int64_t n_corners = 6;       \
        __VA_ARGS__;                       \
    } else {                               \
        const int64_t n_corners = (value); \
        __VA_ARGS__;                       \
    }

/* Each is n_corners x WIDTH. */
typedef struct {
    float *nearest; /* a vertex whose coordinates are multiples of D + 1, as those multiples */
    float *offsets; /* from there to the pixel, in the same unit */
    float *ranks;   /* of the offsets, from 0 for the largest */
    float *sorted;  /* the offsets by rank */
} simplex_lanes;

/* Maps the features onto the plane where D + 1 coordinates sum to 0, and rounds them. Returns the sum of `nearest`.
 * The scale makes the filter's variance 1 in each feature. */
INLINE vec elevate(const float *features, int64_t feature_stride, int64_t n_corners, simplex_lanes lanes) {
    vec later = v_set(0); /* the sum of the scaled features from i on */
    vec total = v_set(0);
    for (int64_t i = n_corners - 1; i >= 0; i--) {
        const float scale = i ? sqrtf(2.0f / 3 / (float)(i * (i + 1))) : 0;
        const vec scaled = i ? v_mul(v_load(features + (i - 1) * feature_stride), v_set(scale)) : v_set(0);
        const vec coordinate = v_fma(v_set((float)-i), scaled, later);
        const vec rounded = v_sub(v_add(coordinate, v_set(ROUNDER)), v_set(ROUNDER));
        v_store(lanes.nearest + i * WIDTH, rounded);
        v_store(lanes.offsets + i * WIDTH, v_sub(coordinate, rounded));
        later = v_add(later, scaled);
        total = v_add(total, rounded);
    }
    return total;
}

/* The rounded point is off the plane by `total`. So that many of its coordinates move, those that were rounded
 * furthest, and the ranks turn round by as much. */
INLINE void rank_offsets(int64_t n_corners, vec total, simplex_lanes lanes) {
    const vec zero = v_set(0);
    const vec one = v_set(1);
    for (int64_t i = 0; i < n_corners; i++) {
        const vec own = v_load(lanes.offsets + i * WIDTH);
        vec rank = total;
        for (int64_t j = 0; j < n_corners; j++) {
            const vec other = v_load(lanes.offsets + j * WIDTH);
            rank = v_add(rank, j < i ? v_if_less(other, own, zero, one) : v_if_less(own, other, one, zero));
        }
        v_store(lanes.ranks + i * WIDTH, rank);
    }
    for (int64_t i = 0; i < n_corners * WIDTH; i += WIDTH) {
        const vec rank = v_load(lanes.ranks + i);
        const vec move = v_if_less(rank, zero, one, v_if_less(rank, v_set((float)n_corners), zero, v_set(-1)));
        const vec turned = v_fma(move, v_set((float)n_corners), rank);
        v_store(lanes.ranks + i, v_min(v_max(turned, zero), v_set((float)(n_corners - 1)))); /* they are indices */
        v_store(lanes.nearest + i, v_add(v_load(lanes.nearest + i), move));
        v_store(lanes.offsets + i, v_sub(v_load(lanes.offsets + i), move));
    }
}

/* Corner 0 is the nearest point, and each next one is a step along the axis of the lowest rank that is left. A corner's
 * weight is the difference between two neighbouring offsets. */
INLINE void list_corners(int64_t n_corners, simplex_lanes lanes, int lane, const uint64_t *restrict steps,
                         uint64_t *restrict keys, float *restrict weights) {
    uint64_t key = 0;
    for (int64_t i = 0; i < n_corners; i++) {
        const int64_t corner = n_corners - 1 - (int64_t)lanes.ranks[i * WIDTH + lane];
        key -= (uint64_t)(int64_t)lanes.nearest[i * WIDTH + lane] * steps[i]; /* since the multiples sum to 0 */
        keys[corner] = steps[i];
        lanes.sorted[corner] = lanes.offsets[i * WIDTH + lane];
    }
    for (int64_t corner = 0; corner < n_corners; corner++) {
        const uint64_t step = keys[corner];
        keys[corner] = key;
        key += step;
        weights[corner] = lanes.sorted[corner] - (corner ? lanes.sorted[corner - 1] : lanes.sorted[n_corners - 1] - 1);
    }
}

/* Writes the keys and weights of each pixel's corners, N x (D + 1). `features` is D x feature_stride, finite, and can
 * be read to a whole vector past each of the N. `scratch` has FCRF_SIMPLEX_SCRATCH x (D + 1) vectors. */
static void find_simplices(const float *features, int64_t feature_stride, int64_t n_features, int64_t n_pixels,
                           const uint64_t *steps, float *scratch, uint64_t *keys, float *weights) {
    WITH_CORNERS(n_features + 1, {
        const int64_t size = n_corners * WIDTH;
        const simplex_lanes lanes = {scratch, scratch + size, scratch + 2 * size, scratch + 3 * size};
        for (int64_t first = 0; first < n_pixels; first += WIDTH) {
            rank_offsets(n_corners, elevate(features + first, feature_stride, n_corners, lanes), lanes);
            for (int lane = 0; lane < WIDTH && first + lane < n_pixels; lane++) {
                const int64_t at = (first + lane) * n_corners;
                list_corners(n_corners, lanes, lane, steps, keys + at, weights + at);
            }
        }
    })
}
