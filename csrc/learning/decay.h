/* SGD under an L2 penalty alone, which shrinks all weights by one factor at each step.
 *
 * That factor is kept apart from the rows (Bottou, 2012). A batch's residuals then go straight to the weights, with no
 * table for the gradient and no list of the batch's attributes. */

#define LOWEST_SCALE 1e-3

INLINE void scale_floats(float *out, const float *floats, int64_t count, float factor) {
    for (int64_t k = 0; k < count; k += WIDTH) {
        v_store(out + k, v_mul(v_load(floats + k), v_set(factor)));
    }
}

/* Makes the rows hold the weights themselves. */
static void fold_scale(const fcrf_rows *rows, fcrf_decay *decay) {
    scale_floats(rows->dense, rows->dense, rows->n_dense * rows->stride, (float)decay->scale);
    for (int64_t m = 0; m < decay->n_sparse; m++) {
        rows->sparse[m] *= (float)decay->scale;
    }
    decay->scale = 1;
}

/* Returns the batch's loss. Writes its residuals times `factor`, and adds the transitions' gradient to `pair_totals`.
 */
INLINE double batch_residuals(const fcrf_weights *weights, const fcrf_corpus *corpus, const int64_t *sequences,
                              int64_t count, float factor, const fcrf_decay *decay, double *pair_totals,
                              fcrf_workspace *workspace) {
    const fcrf_transitions *transitions = &weights->transitions;
    float *residuals = decay->residuals;
    double loss = 0;
    int64_t unflushed = 0;
    for (int64_t s = 0; s < count && s < 8; s++) {
        prefetch_sequence(corpus, sequences[s]);
    }
    for (int64_t s = 0; s < count; s++) {
        const int64_t first = corpus->bounds[sequences[s]];
        const int64_t length = corpus->bounds[sequences[s] + 1] - first;
        const int64_t size = length * transitions->stride;
        const float weight = (float)corpus->sample_weight[sequences[s]];
        if (length && weight) {
            score_states(weights, corpus, first, length, workspace);
            scale_floats(workspace->emissions, workspace->emissions, size, (float)decay->scale);
            add_ends(weights, length, workspace->emissions);
            loss += weight * sequence_loss(transitions, corpus, first, length, weight, 1, workspace);
            scale_floats(residuals, workspace->marginals, size, factor * weight);
            residuals += size;
            unflushed += length;
        }
        if (unflushed >= PAIR_FLUSH_TOKENS || s == count - 1) {
            flush_pairs(transitions, corpus->free_steps, workspace->pairs, pair_totals);
            unflushed = 0;
        }
    }
    return loss;
}

/* One step of the states' weights, for a model without edge attributes. The batch carries the share `share` of the
 * penalty. Returns its loss, and adds the transitions' gradient to `pair_totals`. */
static double decay_step(const fcrf_weights *weights, const fcrf_corpus *corpus, const int64_t *sequences,
                         int64_t count, const fcrf_descent_rule *rule, float share, fcrf_decay *decay,
                         double *pair_totals, fcrf_workspace *workspace) {
    const int64_t stride = weights->states.stride;
    unsigned mode = flush_denormals();
    memset(workspace->pairs, 0, (size_t)(weights->transitions.n_labels * stride) * sizeof(float));
    const float factor = (float)(-rule->rate / decay->scale);
    const double loss = batch_residuals(weights, corpus, sequences, count, factor, decay, pair_totals, workspace);
    float *residuals = decay->residuals;
    for (int64_t s = 0; s < count; s++) {
        const int64_t first = corpus->bounds[sequences[s]];
        const int64_t length = corpus->bounds[sequences[s] + 1] - first;
        if ((float)corpus->sample_weight[sequences[s]]) {
            multiply(&weights->states, &corpus->states, first, length, residuals, TO_WEIGHTS);
            add_vector_residuals(&weights->states, &corpus->vectors, first, length, residuals);
            residuals += length * stride;
        }
    }
    decay->scale /= 1 + 2.0 * rule->rate * rule->c2 * share;
    if (decay->scale < LOWEST_SCALE) {
        fold_scale(&weights->states, decay);
    }
    restore_denormals(mode);
    return loss;
}
