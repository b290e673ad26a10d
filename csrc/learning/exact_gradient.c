/* The loss and its gradient in float64, for users' own optimisers and for checks.
 *
 *   loss = log Z over all paths - log Z over the paths that fit the labels
 *
 * The gradient by any score is the same difference of marginals. */
#include <math.h>
#include <string.h>

#include "learning.h"

typedef enum {
    ADD_TO_SCORES,
    ADD_TO_GRADIENT
} direction;

static inline void add_multiple(double *weights, double *cells, int64_t count, double factor, direction way) {
    double *restrict to = way == ADD_TO_SCORES ? cells : weights;
    const double *restrict from = way == ADD_TO_SCORES ? weights : cells;
    for (int64_t j = 0; j < count; j++) {
        to[j] += factor * from[j];
    }
}

/* Pairs each of an attribute's weights with its cell, and adds `factor` times one to the other. The rows' columns
 * count padding, which `cells` does not have. */
static inline void visit_row(const fcrf_rows *rows, int64_t id, const fcrf_transitions *shape, double *weights,
                             double *cells, double factor, direction way) {
    const int64_t padding = shape->stride - shape->n_labels;
    for (int64_t m = rows->starts[id]; m < rows->starts[id + 1]; m++) {
        const int64_t column = rows->columns[m];
        double *cell = cells + (column < shape->stride ? column : column - column / shape->stride * padding);
        if (way == ADD_TO_SCORES) {
            *cell += factor * weights[m];
        } else {
            weights[m] += factor * *cell;
        }
    }
}

/* The same for each of a token's edge attributes, times its value. */
static inline void visit_edges(const fcrf_weights *model, const fcrf_entries *entries, int64_t token, double *weights,
                               double *cells, double scale, direction way) {
    for (int64_t k = entries->offsets[token]; k < entries->offsets[token + 1]; k++) {
        const double factor = entries->values ? scale * entries->values[k] : scale;
        visit_row(&model->edges, entries->ids[k], &model->transitions, weights, cells, factor, way);
    }
}

static inline void visit_states(const fcrf_weights *model, const fcrf_entries *entries, int64_t token,
                                const fcrf_exact_vector *vector, double *cells, double scale, direction way) {
    const int64_t n_labels = model->transitions.n_labels;
    for (int64_t k = entries->offsets[token]; k < entries->offsets[token + 1]; k++) {
        const double factor = entries->values ? scale * entries->values[k] : scale;
        if (entries->ids[k] < vector->n_dense) {
            add_multiple(vector->dense + entries->ids[k] * n_labels, cells, n_labels, factor, way);
        } else {
            visit_row(&model->states, entries->ids[k], &model->transitions, vector->states, cells, factor, way);
        }
    }
}

/* Adds the weights to their dense rows, or a gradient's dense rows to its weights. */
static void visit_dense(const fcrf_weights *model, const fcrf_exact_vector *vector, direction way) {
    for (int64_t id = 0; id < vector->n_dense; id++) {
        double *row = vector->dense + id * model->transitions.n_labels;
        visit_row(&model->states, id, &model->transitions, vector->states, row, 1, way);
    }
}

/* The same for the elements of its vectors, which have the first rows of L weights. */
static void visit_vectors(const fcrf_vectors *vectors, int64_t token, int64_t n_labels, double *weights, double *cells,
                          double scale, direction way) {
    for (int64_t k = 0; k < vectors->count; k++) {
        const float *vector = vectors->table + vectors->places[token * vectors->count + k];
        for (int64_t d = 0; d < vectors->sizes[k]; d++, weights += n_labels) {
            add_multiple(weights, cells, n_labels, scale * vector[d], way);
        }
    }
}

/* matrix (L x L) = the weights, and -inf where the model forbids a transition. */
static void fill_transitions(const fcrf_transitions *shape, const double *weights, double *matrix) {
    for (int64_t i = 0; i < shape->n_labels; i++) {
        for (int64_t j = 0; j < shape->n_labels; j++) {
            const int64_t cell = i * shape->n_labels + j;
            matrix[cell] = shape->scores[i * shape->stride + j] > -INFINITY ? weights[cell] : -INFINITY;
        }
    }
}

/* Writes the lattice of the sequence that begins at token `first` to the workspace. */
static void fill_scores(const fcrf_weights *model, const fcrf_exact_vector *weights, const fcrf_corpus *corpus,
                        int64_t first, const fcrf_exact_lattice *lattice, fcrf_workspace *workspace) {
    const fcrf_transitions *shape = &model->transitions;
    const int64_t n_labels = shape->n_labels;
    double *emissions = workspace->exact_emissions;
    memset(emissions, 0, (size_t)(lattice->length * n_labels) * sizeof(double));
    for (int64_t t = 0; t < lattice->length; t++) {
        double *row = emissions + t * n_labels;
        visit_states(model, &corpus->states, first + t, weights, row, 1, ADD_TO_SCORES);
        visit_vectors(&corpus->vectors, first + t, n_labels, weights->states, row, 1, ADD_TO_SCORES);
        if (!lattice->step) {
            continue;
        }
        double *matrix = workspace->exact_transitions + t * lattice->step;
        fill_transitions(shape, weights->transitions, matrix);
        visit_edges(model, &corpus->edges, first + t, weights->edges, matrix, 1, ADD_TO_SCORES);
    }
    for (int64_t j = 0; model->start && j < n_labels; j++) {
        emissions[j] += model->start[j];
        emissions[(lattice->length - 1) * n_labels + j] += model->end[j];
    }
}

/* Takes one path from the workspace's marginals, and returns its score. */
static double subtract_path(const fcrf_exact_lattice *lattice, const int32_t *path, fcrf_workspace *workspace) {
    const int64_t n_labels = lattice->n_labels;
    double score = 0;
    for (int64_t t = 0; t < lattice->length; t++) {
        score += lattice->emissions[t * n_labels + path[t]];
        workspace->exact_states[t * n_labels + path[t]] -= 1;
        if (t > 0) {
            const int64_t cell = t * lattice->step + path[t - 1] * n_labels + path[t];
            score += lattice->transitions[cell];
            workspace->exact_pairs[cell] -= 1;
        }
    }
    return score;
}

/* Adds `scale` times the counts that the lattice expects to `out`, and returns log Z. Unless `path` is NULL, its own
 * counts and score are taken from those. */
static double add_counts(const fcrf_weights *model, const fcrf_corpus *corpus, int64_t first,
                         const fcrf_exact_lattice *lattice, const int32_t *path, double scale,
                         const fcrf_exact_vector *out, fcrf_workspace *workspace) {
    const fcrf_transitions *shape = &model->transitions;
    const int64_t matrix = (int64_t)shape->n_labels * shape->n_labels;
    const int64_t n_matrices = lattice->step ? lattice->length : 1;
    memset(workspace->exact_pairs, 0, (size_t)(n_matrices * matrix) * sizeof(double));
    double log_z =
        fcrf_scaled_posterior(lattice, workspace->exact_states, workspace->exact_pairs, workspace->exact_prefixes);
    if (isnan(log_z)) {
        log_z = fcrf_exact_posterior(lattice, workspace->exact_states, workspace->exact_pairs, lattice->step, NULL);
    }
    const double path_score = path ? subtract_path(lattice, path, workspace) : 0;
    for (int64_t t = 0; t < lattice->length; t++) {
        double *marginals = workspace->exact_states + t * shape->n_labels;
        visit_states(model, &corpus->states, first + t, out, marginals, scale, ADD_TO_GRADIENT);
        visit_vectors(&corpus->vectors, first + t, shape->n_labels, out->states, marginals, scale, ADD_TO_GRADIENT);
    }
    for (int64_t t = 0; t < n_matrices; t++) {
        double *pairs = workspace->exact_pairs + t * matrix;
        if (lattice->step) {
            visit_edges(model, &corpus->edges, first + t, out->edges, pairs, scale, ADD_TO_GRADIENT);
        }
        for (int64_t cell = 0; cell < matrix; cell++) {
            if (!corpus->free_steps || corpus->free_steps[cell]) {
                out->transitions[cell] += scale * pairs[cell];
            }
        }
    }
    return log_z - path_score;
}

/* Forbids the labels that a token is known not to have. */
static void clamp(const fcrf_corpus *corpus, int64_t token, int32_t n_labels, double *emissions) {
    const int32_t *end;
    const int32_t *allowed = fcrf_allowed_labels(corpus, token, &end);
    for (int32_t j = 0; j < n_labels; j++) {
        if (allowed < end && *allowed == j) {
            allowed++;
        } else {
            emissions[j] = -INFINITY;
        }
    }
}

double fcrf_exact_gradient(const fcrf_weights *model, const fcrf_exact_vector *weights, const fcrf_corpus *corpus,
                           const int64_t *sequences, int64_t count, const fcrf_exact_vector *out,
                           fcrf_workspace *workspace) {
    const int32_t n_labels = model->transitions.n_labels;
    fcrf_exact_lattice lattice = {
        .n_labels = n_labels,
        .step = model->edges.stride ? (int64_t)n_labels * n_labels : 0,
        .emissions = workspace->exact_emissions,
        .transitions = workspace->exact_transitions,
        .work = workspace->exact_work,
        .watch = &workspace->watch,
    };
    fill_transitions(&model->transitions, weights->transitions, workspace->exact_transitions);
    fcrf_exact_prepare(&lattice, workspace->exact_factors);
    visit_dense(model, weights, ADD_TO_SCORES);

    double loss = 0;
    for (int64_t s = 0; s < count; s++) {
        const int64_t first = corpus->bounds[sequences[s]];
        const double sample_weight = corpus->sample_weight[sequences[s]];
        lattice.length = corpus->bounds[sequences[s] + 1] - first;
        if (lattice.length == 0 || sample_weight == 0) {
            continue;
        }
        fill_scores(model, weights, corpus, first, &lattice, workspace);
        const int32_t *gold = corpus->gold + first;
        if (!fcrf_has_partial_labels(gold, lattice.length)) {
            loss += sample_weight * add_counts(model, corpus, first, &lattice, gold, sample_weight, out, workspace);
            continue;
        }
        const double log_z = add_counts(model, corpus, first, &lattice, NULL, sample_weight, out, workspace);
        for (int64_t t = 0; t < lattice.length; t++) {
            clamp(corpus, first + t, n_labels, workspace->exact_emissions + t * n_labels);
        }
        const double fitting = add_counts(model, corpus, first, &lattice, NULL, -sample_weight, out, workspace);
        loss += sample_weight * (log_z - fitting);
    }
    visit_dense(model, out, ADD_TO_GRADIENT);
    return loss;
}
