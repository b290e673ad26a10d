/* The loss, -log p(y | x), and its gradient: expected minus observed counts. */

#define PAIR_FLUSH_TOKENS 2048 /* float32 holds this many tokens' pair counts; float64 holds the total */

#define MOST_STEP_SCORES (1 << 23) /* a sequence with more makes each position's matrix only while it needs it */

/* For sequences in random order, whose lists are too short for the processor to see them coming. */
INLINE void prefetch_sequence(const fcrf_corpus *corpus, int64_t sequence) {
    const int64_t *offsets = corpus->states.offsets;
    const int64_t first = corpus->bounds[sequence];
    const int64_t end = corpus->bounds[sequence + 1];
    prefetch_range(offsets + first, offsets + end);
    prefetch_range(corpus->gold + first, corpus->gold + end);
    prefetch_range(corpus->states.ids + offsets[first], corpus->states.ids + offsets[end]);
}

/* Fills the workspace's emissions for the `length` tokens from `first`. */
static void score_states(const fcrf_weights *weights, const fcrf_corpus *corpus, int64_t first, int64_t length,
                         fcrf_workspace *workspace) {
    memset(workspace->emissions, 0, (size_t)(length * weights->states.stride) * sizeof(float));
    add_scores(&weights->states, &corpus->states, first, length, workspace->emissions);
    add_vector_scores(&weights->states, &corpus->vectors, first, length, workspace->emissions);
}

/* The same, and returns their transitions. */
static const fcrf_transitions *score_sequence(const fcrf_weights *weights, const fcrf_corpus *corpus, int64_t first,
                                              int64_t length, int forms, fcrf_workspace *workspace) {
    score_states(weights, corpus, first, length, workspace);
    return finish_lattice(weights, &corpus->edges, first, length, forms, workspace);
}

/* Subtracts the gold path from the marginals and pair counts. */
INLINE void subtract_path(const fcrf_transitions *transitions, const int32_t *gold, int64_t length, float weight,
                          fcrf_workspace *workspace) {
    const int64_t stride = transitions->stride;
    workspace->marginals[gold[0]] -= 1.0f;
    for (int64_t t = 1; t < length; t++) {
        workspace->marginals[t * stride + gold[t]] -= 1.0f;
        workspace->pairs[t * transitions->step + gold[t - 1] * stride + gold[t]] -= weight;
    }
}

/* Forbids the labels that each token is known not to have. */
static void clamp_emissions(const fcrf_transitions *transitions, const fcrf_corpus *corpus, int64_t first,
                            int64_t length, fcrf_workspace *workspace) {
    const int64_t stride = transitions->stride;
    for (int64_t t = 0; t < length; t++) {
        const int32_t *end;
        const int32_t *allowed = fcrf_allowed_labels(corpus, first + t, &end);
        for (int32_t j = 0; j < transitions->n_labels; j++) {
            if (allowed < end && *allowed == j) {
                allowed++;
            } else {
                workspace->emissions[t * stride + j] = -INFINITY;
            }
        }
    }
}

/* As `subtract_path`, for all the paths that clamped emissions allow. Returns the log of their total. */
static double subtract_paths(const fcrf_transitions *transitions, int64_t length, float weight,
                             fcrf_workspace *workspace) {
    double score = posterior(transitions, length, workspace, workspace->clamped, workspace->pairs, -weight);
    for (int64_t k = 0; k < length * transitions->stride; k += WIDTH) {
        v_store(workspace->marginals + k, v_sub(v_load(workspace->marginals + k), v_load(workspace->clamped + k)));
    }
    return score;
}

/* Moves the float32 pair counts (L x stride) to `totals` (L x L), where a transition that is not learnt keeps 0. */
static void flush_pairs(const fcrf_transitions *transitions, const uint8_t *free_steps, float *pairs, double *totals) {
    const int64_t n_labels = transitions->n_labels;
    const int64_t stride = transitions->stride;
    for (int64_t i = 0; i < n_labels; i++) {
        for (int64_t j = 0; j < n_labels; j++) {
            totals[i * n_labels + j] += pairs[i * stride + j];
        }
    }
    for (int64_t m = 0; free_steps && m < n_labels * n_labels; m++) {
        totals[m] *= free_steps[m];
    }
    memset(pairs, 0, (size_t)(n_labels * stride) * sizeof(float));
}

/* Returns one sequence's loss. For a gradient it leaves the residuals, expected minus observed, in
 * workspace->marginals, and adds `weight` times those of the pairs to workspace->pairs. */
static double sequence_loss(const fcrf_transitions *transitions, const fcrf_corpus *corpus, int64_t first,
                            int64_t length, float weight, int for_gradient, fcrf_workspace *workspace) {
    const int64_t matrix = transitions->n_labels * transitions->stride;
    const int32_t *gold = corpus->gold + first;
    if (for_gradient && transitions->step) {
        memset(workspace->pairs + matrix, 0, (size_t)((length - 1) * matrix) * sizeof(float));
    }
    const double log_z = for_gradient
                             ? posterior(transitions, length, workspace, workspace->marginals, workspace->pairs, weight)
                             : posterior(transitions, length, workspace, NULL, NULL, 0);
    if (fcrf_has_partial_labels(gold, length)) {
        clamp_emissions(transitions, corpus, first, length, workspace);
        return log_z - (for_gradient ? subtract_paths(transitions, length, weight, workspace)
                                     : posterior(transitions, length, workspace, NULL, NULL, 0));
    }
    if (for_gradient) {
        subtract_path(transitions, gold, length, weight, workspace);
    }
    return log_z - path_score(transitions, gold, length, workspace->emissions);
}

/* Adds `weight` times the residuals in workspace->marginals to the gradient of the states' weights. */
INLINE void add_state_gradient(const fcrf_corpus *corpus, int64_t first, int64_t length, float weight,
                               fcrf_gradient *out, fcrf_workspace *workspace) {
    for (int64_t k = 0; weight != 1 && k < length * out->states.stride; k += WIDTH) {
        v_store(workspace->marginals + k, v_mul(v_load(workspace->marginals + k), v_set(weight)));
    }
    add_residuals(&out->states, &corpus->states, first, length, workspace->marginals);
    add_vector_residuals(&out->states, &corpus->vectors, first, length, workspace->marginals);
}

/* Adds what `sequence_loss` left to the gradient of the attributes' weights. */
INLINE void add_sequence_gradient(const fcrf_transitions *transitions, const fcrf_corpus *corpus, int64_t first,
                                  int64_t length, float weight, fcrf_gradient *out, fcrf_workspace *workspace) {
    const int64_t matrix = transitions->n_labels * transitions->stride;
    add_state_gradient(corpus, first, length, weight, out, workspace);
    if (transitions->step) {
        add_residuals(&out->edges, &corpus->edges, first + 1, length - 1, workspace->pairs + matrix);
        /* Position 0 has no pairs of its own, and its matrix collects the others'. */
        for (int64_t t = 1; t < length; t++) {
            add_row(workspace->pairs, workspace->pairs + t * matrix, matrix);
        }
    }
}

/* The loss of a sequence with edge attributes and full labels, in the memory of one position's matrices. It adds the
 * gradient to `out` unless that is NULL. If float32 cannot settle the sequence, it adds nothing and returns NaN. */
static double stepwise_loss(const fcrf_weights *weights, const fcrf_corpus *corpus, int64_t first, int64_t length,
                            float weight, fcrf_gradient *out, fcrf_workspace *workspace) {
    const step_source source = {weights, &corpus->edges, first};
    const int64_t stride = weights->transitions.stride;
    const int64_t matrix = weights->edges.stride;
    const int32_t *gold = corpus->gold + first;
    float total;
    score_states(weights, corpus, first, length, workspace);
    add_ends(weights, length, workspace->emissions);
    double loss = forward(&weights->transitions, &source, stride, length, workspace, &total, NULL);
    const float lost = backward(&weights->transitions, &source, stride, length, workspace, total, workspace->marginals);
    if (!(2 * lost < NEGLIGIBLE)) {
        return NAN;
    }
    for (int64_t t = 0; t < length; t++) {
        loss -= workspace->emissions[t * stride + gold[t]];
        workspace->marginals[t * stride + gold[t]] -= 1;
    }
    float *pairs = workspace->pairs + matrix;
    fcrf_workspace two_tokens = *workspace;
    for (int64_t t = 1; t < length; t++, two_tokens.alpha += stride, two_tokens.factors += stride) {
        const fcrf_transitions step = load_step(&source, t, 0, workspace);
        const int64_t cell = gold[t - 1] * stride + gold[t];
        loss -= step.scores[matrix + cell];
        if (out) {
            memset(pairs, 0, (size_t)matrix * sizeof(float));
            add_pairs(&step, stride, 2, &two_tokens, weight, workspace->pairs);
            pairs[cell] -= weight;
            add_residuals(&out->edges, &corpus->edges, first + t, 1, pairs);
            add_row(workspace->pairs, pairs, matrix);
        }
    }
    if (out) {
        add_state_gradient(corpus, first, length, weight, out, workspace);
    }
    return loss;
}

/* Returns one sequence's loss, and adds its gradient to `out` unless that is NULL. The transitions' part of the
 * gradient goes to workspace->pairs. */
INLINE double add_sequence(const fcrf_weights *weights, const fcrf_corpus *corpus, int64_t first, int64_t length,
                           float weight, fcrf_gradient *out, fcrf_workspace *workspace) {
    if (length * weights->edges.stride > MOST_STEP_SCORES && !fcrf_has_partial_labels(corpus->gold + first, length)) {
        const double loss = stepwise_loss(weights, corpus, first, length, weight, out, workspace);
        if (!isnan(loss)) {
            return loss;
        }
    }
    const fcrf_transitions *transitions = score_sequence(weights, corpus, first, length, FCRF_FOR_POSTERIOR, workspace);
    const double loss = sequence_loss(transitions, corpus, first, length, weight, out != NULL, workspace);
    if (out) {
        add_sequence_gradient(transitions, corpus, first, length, weight, out, workspace);
    }
    return loss;
}

/* Returns the listed sequences' loss, and adds its gradient to `out` unless that is NULL. */
static double gradient(const fcrf_weights *weights, const fcrf_corpus *corpus, const int64_t *sequences, int64_t count,
                       fcrf_gradient *out, fcrf_workspace *workspace) {
    const int64_t matrix = weights->transitions.n_labels * weights->transitions.stride;
    unsigned mode = flush_denormals();
    double loss = 0;
    int64_t unflushed = 0;
    memset(workspace->pairs, 0, (size_t)matrix * sizeof(float));
    for (int64_t s = 0; s < count; s++) {
        const int64_t first = corpus->bounds[sequences[s]];
        const int64_t length = corpus->bounds[sequences[s] + 1] - first;
        const float weight = (float)corpus->sample_weight[sequences[s]];
        if (length == 0 || weight == 0) {
            continue;
        }
        loss += weight * add_sequence(weights, corpus, first, length, weight, out, workspace);
        unflushed += length;
        if (out && unflushed >= PAIR_FLUSH_TOKENS) {
            flush_pairs(&weights->transitions, corpus->free_steps, workspace->pairs, out->transitions);
            unflushed = 0;
        }
    }
    if (out) {
        flush_pairs(&weights->transitions, corpus->free_steps, workspace->pairs, out->transitions);
    }
    restore_denormals(mode);
    return loss;
}
