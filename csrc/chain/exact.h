/* Inference on one sequence in float64 log space: for float64 input, and for what float32 cannot settle. */
#ifndef FASTCRF_EXACT_H
#define FASTCRF_EXACT_H

#include <stdint.h>

#include "../interrupt.h"

#define FCRF_EXACT_WORK 4 /* rows of scratch */
#define FCRF_FAINT 1e-100 /* a product of two probabilities above this is far from underflow */

typedef struct {
    int64_t length; /* at least 1 */
    int32_t n_labels;
    int64_t step;              /* L * L where transitions vary by position, and 0 otherwise */
    const double *emissions;   /* T x L */
    const double *transitions; /* L x L, or T x L x L */
    const double *factors;     /* exp(transitions - shift) for shared ones, or NULL */
    double shift;
    int has_faint_factors; /* whether an allowed transition's is below FCRF_FAINT */
    double *work;          /* FCRF_EXACT_WORK x L */
    fcrf_watch *watch;
} fcrf_exact_lattice;

/* Before the work of one position. A kernel that stops returns as if no path were allowed. */
static inline int fcrf_exact_must_stop(const fcrf_exact_lattice *lattice) {
    return fcrf_must_stop(lattice->watch, ((int64_t)lattice->n_labels + 32) * lattice->n_labels);
}

/* Sets `factors` (L x L) and `shift`, which take exp out of the inner loop. */
void fcrf_exact_prepare(fcrf_exact_lattice *, double *factors);

/* prefixes[t][j] + offsets[t] = the log total of all paths into label j at t, before its emission.
 * `offsets` may be NULL. Returns log Z. */
double fcrf_exact_forward(const fcrf_exact_lattice *, double *prefixes, double *offsets);

/* Writes marginals (T x L) and returns log Z: zeros and -inf if no path is allowed. Unless they are NULL, adds the
 * marginals of the step into t to pairs + t * pair_step, and writes the entropy. */
double fcrf_exact_posterior(const fcrf_exact_lattice *, double *marginals, double *pairs, int64_t pair_step,
                            double *entropy);

/* The same for shared transitions, a few times as fast. `scratch` is T x L. Where it could lose a path to underflow,
 * it adds nothing to `pairs` and returns NaN. */
double fcrf_scaled_posterior(const fcrf_exact_lattice *, double *marginals, double *pairs, double *scratch);

/* Draws a path from fcrf_exact_forward's prefixes, given T numbers in [0, 1). log Z must be finite. */
void fcrf_exact_sample(const fcrf_exact_lattice *, const double *prefixes, const double *uniforms, int32_t *path);

/* `best` is T x L scratch. Returns 0 if no path is allowed. */
int fcrf_exact_viterbi(const fcrf_exact_lattice *, double *best, int32_t *path);

/* Writes up to k paths, best first, at paths + rank * path_stride, and returns their count.
 * Scratch: `best` 2 x L x k, `links` T x L x k + k, `heads` L. */
int32_t fcrf_exact_top_k(const fcrf_exact_lattice *, int32_t k, double *best, int32_t *links, int32_t *heads,
                         int32_t *paths, int64_t path_stride);

/* out = prefix + emissions, shifted so that the largest is 0. Returns the shift: -inf if all are forbidden. */
double fcrf_exact_absorb(const double *prefix, const double *emissions, int32_t n_labels, double *out);

#endif
