/* Forward filtering, then backward smoothing or sampling through p(label at t-1 | label at t, tokens before t). */
#include <math.h>
#include <string.h>

#include "exact.h"

#define SAFE_SUM 1e-280 /* a sum of probabilities above this has lost nothing to underflow */

static double largest(const double *values, int64_t count) {
    double top = -INFINITY;
    for (int64_t k = 0; k < count; k++) {
        top = values[k] > top ? values[k] : top;
    }
    return top;
}

void fcrf_exact_prepare(fcrf_exact_lattice *lattice, double *factors) {
    const int64_t size = (int64_t)lattice->n_labels * lattice->n_labels;
    lattice->factors = NULL;
    lattice->has_faint_factors = 0;
    if (lattice->step) {
        return;
    }
    double top = largest(lattice->transitions, size);
    lattice->shift = top > -INFINITY ? top : 0;
    for (int64_t k = 0; k < size; k++) {
        factors[k] = exp(lattice->transitions[k] - lattice->shift);
        lattice->has_faint_factors |= factors[k] < FCRF_FAINT && lattice->transitions[k] > -INFINITY;
    }
    lattice->factors = factors;
}

double fcrf_exact_absorb(const double *prefix, const double *emissions, int32_t n_labels, double *out) {
    /* The emissions are shifted first, so that huge ones do not round the prefix away. */
    double emission_top = largest(emissions, n_labels);
    for (int32_t j = 0; j < n_labels; j++) {
        out[j] = emission_top > -INFINITY ? prefix[j] + (emissions[j] - emission_top) : -INFINITY;
    }
    double top = largest(out, n_labels);
    for (int32_t j = 0; top > -INFINITY && j < n_labels; j++) {
        out[j] -= top;
    }
    return emission_top + top;
}

/* The paths that end at position t, in three rows of `work`. */
typedef struct {
    double *logs;    /* their log totals by label, the largest 0 */
    double *weights; /* exp(logs) */
    double *sums;    /* weights times the factors: unreliable below SAFE_SUM */
    double shift;    /* what was taken out of `logs` */
} filtered;

static filtered filter_at(const fcrf_exact_lattice *lattice, const double *prefixes, int64_t t) {
    const int64_t n_labels = lattice->n_labels;
    const double *emissions = lattice->emissions + t * n_labels;
    filtered paths = {.logs = lattice->work, .weights = lattice->work + n_labels, .sums = lattice->work + 2 * n_labels};
    paths.shift = fcrf_exact_absorb(prefixes + t * n_labels, emissions, lattice->n_labels, paths.logs);
    memset(paths.sums, 0, (size_t)n_labels * sizeof(double));
    for (int64_t i = 0; i < n_labels; i++) {
        const double weight = exp(paths.logs[i]);
        paths.weights[i] = weight;
        if (lattice->factors && weight > 0) {
            for (int64_t j = 0; j < n_labels; j++) {
                paths.sums[j] += weight * lattice->factors[i * n_labels + j];
            }
        }
    }
    return paths;
}

/* out[i] = exp(logs[i] + column[i * stride]) / total, or 0 if nothing is allowed. Returns log(total). */
static double normalise(const double *logs, const double *column, int64_t stride, int64_t n_labels, double *out) {
    for (int64_t i = 0; i < n_labels; i++) {
        out[i] = logs[i] + (column ? column[i * stride] : 0);
    }
    const double top = largest(out, n_labels);
    double total = 0;
    for (int64_t i = 0; i < n_labels; i++) {
        out[i] = out[i] > -INFINITY ? exp(out[i] - top) : 0;
        total += out[i];
    }
    for (int64_t i = 0; total > 0 && i < n_labels; i++) {
        out[i] /= total;
    }
    return top + log(total);
}

double fcrf_exact_forward(const fcrf_exact_lattice *lattice, double *prefixes, double *offsets) {
    const int64_t n_labels = lattice->n_labels;
    double *spare = lattice->work + 3 * n_labels;
    double offset = 0;
    memset(prefixes, 0, (size_t)n_labels * sizeof(double));
    for (int64_t t = 1;; t++) {
        if (fcrf_exact_must_stop(lattice)) {
            return -INFINITY;
        }
        if (offsets) {
            offsets[t - 1] = offset;
        }
        const filtered paths = filter_at(lattice, prefixes, t - 1);
        offset += paths.shift;
        if (t == lattice->length) {
            return offset + normalise(paths.logs, NULL, 0, n_labels, spare);
        }
        const double *matrix = lattice->transitions + t * lattice->step;
        for (int64_t j = 0; j < n_labels; j++) {
            if (paths.sums[j] > SAFE_SUM) {
                prefixes[t * n_labels + j] = log(paths.sums[j]) + lattice->shift;
            } else {
                prefixes[t * n_labels + j] = normalise(paths.logs, matrix + j, n_labels, n_labels, spare);
            }
        }
    }
}

static double entropy_of(const double *probabilities, int64_t count) {
    double total = 0;
    for (int64_t k = 0; k < count; k++) {
        if (probabilities[k] > 0) {
            total -= probabilities[k] * log(probabilities[k]);
        }
    }
    return total;
}

/* given[i] = p(label i at t-1 | label j at t), from the paths that end at t-1. */
static void step_back(const fcrf_exact_lattice *lattice, const filtered *paths, int64_t t, int64_t j, double *given) {
    const int64_t n_labels = lattice->n_labels;
    if (paths->sums[j] > SAFE_SUM) {
        const double inverse = 1 / paths->sums[j];
        for (int64_t i = 0; i < n_labels; i++) {
            given[i] = paths->weights[i] * lattice->factors[i * n_labels + j] * inverse;
        }
    } else {
        normalise(paths->logs, lattice->transitions + t * lattice->step + j, n_labels, n_labels, given);
    }
}

double fcrf_exact_posterior(const fcrf_exact_lattice *lattice, double *marginals, double *pairs, int64_t pair_step,
                            double *entropy) {
    const int64_t n_labels = lattice->n_labels;
    const int64_t last = lattice->length - 1;
    double *given = lattice->work + 3 * n_labels;
    double log_z = fcrf_exact_forward(lattice, marginals, NULL); /* each prefix is read, then overwritten */
    if (entropy) {
        *entropy = 0;
    }
    if (!(log_z > -INFINITY)) {
        memset(marginals, 0, (size_t)(lattice->length * n_labels) * sizeof(double));
        return log_z;
    }
    normalise(filter_at(lattice, marginals, last).logs, NULL, 0, n_labels, marginals + last * n_labels);
    if (entropy) {
        *entropy = entropy_of(marginals + last * n_labels, n_labels);
    }
    for (int64_t t = last; t > 0; t--) {
        if (fcrf_exact_must_stop(lattice)) {
            return -INFINITY;
        }
        const filtered paths = filter_at(lattice, marginals, t - 1);
        double *before = marginals + (t - 1) * n_labels;
        memset(before, 0, (size_t)n_labels * sizeof(double));
        for (int64_t j = 0; j < n_labels; j++) {
            const double mass = marginals[t * n_labels + j];
            if (mass == 0) {
                continue;
            }
            step_back(lattice, &paths, t, j, given);
            for (int64_t i = 0; i < n_labels; i++) {
                before[i] += mass * given[i];
            }
            for (int64_t i = 0; pairs && i < n_labels; i++) {
                pairs[t * pair_step + i * n_labels + j] += mass * given[i];
            }
            if (entropy) {
                *entropy += mass * entropy_of(given, n_labels);
            }
        }
    }
    return log_z;
}

void fcrf_exact_sample(const fcrf_exact_lattice *lattice, const double *prefixes, const double *uniforms,
                       int32_t *path) {
    const int32_t n_labels = lattice->n_labels;
    double *logs = lattice->work;
    double *given = lattice->work + n_labels;
    const double *column = NULL;
    for (int64_t t = lattice->length - 1; t >= 0; t--) {
        fcrf_exact_absorb(prefixes + t * n_labels, lattice->emissions + t * n_labels, n_labels, logs);
        normalise(logs, column, n_labels, n_labels, given);
        double below = 0;
        path[t] = 0;
        for (int32_t i = 0; i < n_labels && below <= uniforms[t]; i++) {
            if (given[i] > 0) {
                path[t] = i;
            }
            below += given[i];
        }
        column = lattice->transitions + t * lattice->step + path[t];
    }
}
