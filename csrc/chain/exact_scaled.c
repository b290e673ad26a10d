/* Forward-backward on float64 probabilities, for the usual lattice where nothing comes near underflow.
 *
 *   predicted[t] = alpha[t-1] M        alpha[t] = predicted[t] * exp(emissions[t]), scaled to sum to 1
 *   p(i at t-1, j at t) = alpha[t-1][i] M[i][j] marginals[t][j] / predicted[t][j] */
#include <math.h>

#include "exact.h"

/* Writes alpha and `predicted`, both T x L. Returns log Z, or NaN at the first number that is small and not truly 0. */
static double filter(const fcrf_exact_lattice *lattice, double *restrict alpha, double *restrict predicted) {
    const int64_t n_labels = lattice->n_labels;
    double log_z = lattice->shift * (double)(lattice->length - 1);
    for (int64_t t = 0; t < lattice->length; t++, alpha += n_labels, predicted += n_labels) {
        const double *emissions = lattice->emissions + t * n_labels;
        double top = -INFINITY;
        for (int64_t j = 0; j < n_labels; j++) {
            predicted[j] = t == 0;
            top = emissions[j] > top ? emissions[j] : top;
        }
        for (int64_t i = 0; t > 0 && i < n_labels; i++) {
            for (int64_t j = 0; j < n_labels; j++) {
                predicted[j] += alpha[i - n_labels] * lattice->factors[i * n_labels + j];
            }
        }
        double total = 0;
        int is_faint = 0;
        for (int64_t j = 0; j < n_labels; j++) {
            alpha[j] = predicted[j] * exp(emissions[j] - top);
            total += alpha[j];
            is_faint |= (alpha[j] < FCRF_FAINT) & (predicted[j] > 0) & (emissions[j] > -INFINITY);
        }
        if (is_faint || !(total > 0) || fcrf_exact_must_stop(lattice)) {
            return NAN;
        }
        for (int64_t j = 0; j < n_labels; j++) {
            alpha[j] *= 1 / total;
        }
        log_z += top + log(total);
    }
    return log_z;
}

double fcrf_scaled_posterior(const fcrf_exact_lattice *lattice, double *marginals, double *restrict pairs,
                             double *scratch) {
    const int64_t n_labels = lattice->n_labels;
    const double log_z = lattice->factors && !lattice->has_faint_factors ? filter(lattice, marginals, scratch) : NAN;
    for (int64_t t = lattice->length - 1; t > 0 && !isnan(log_z); t--) {
        double *restrict ratios = scratch + t * n_labels;
        double *alpha = marginals + (t - 1) * n_labels;
        for (int64_t j = 0; j < n_labels; j++) {
            ratios[j] = marginals[t * n_labels + j] / (ratios[j] > 0 ? ratios[j] : 1);
        }
        for (int64_t i = 0; i < n_labels; i++) {
            double marginal = 0;
            for (int64_t j = 0; j < n_labels; j++) {
                const double pair = alpha[i] * lattice->factors[i * n_labels + j] * ratios[j];
                pairs[i * n_labels + j] += pair;
                marginal += pair;
            }
            alpha[i] = marginal;
        }
    }
    return log_z;
}
