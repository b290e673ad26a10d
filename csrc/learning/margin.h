/* Trainers that learn from Viterbi's mistakes. With change = the gold path's counts minus the best path's:
 *
 *   perceptron          w += change
 *   passive-aggressive  w += change * min(cap, loss / (|change|^2 + slack))     (Crammer and others, 2006)
 *   AROW                the same, with each change scaled by its weight's variance, which then shrinks
 *
 * loss = the best path's lead + a cost for its wrong labels. Only the tokens where the paths differ are visited. */

/* Adds to a weight's change in this step. Each weight is listed once, so that |change|^2 is right. */
INLINE void note_change(fcrf_margin *margin, int64_t index, float *weight, double amount) {
    if (!margin->place_of[index]) {
        margin->changes[margin->n_changes] = (fcrf_change){index, weight, 0};
        margin->n_changes++;
        margin->place_of[index] = margin->n_changes;
    }
    margin->changes[margin->place_of[index] - 1].amount += amount;
}

/* For each attribute of a token that has a weight in this column. `base` is the index of the rows' first weight. */
static void note_column(fcrf_margin *margin, const fcrf_rows *rows, int64_t base, const fcrf_entries *entries,
                        int64_t token, int64_t column, double sign) {
    for (int64_t k = entries->offsets[token]; k < entries->offsets[token + 1]; k++) {
        const int64_t id = entries->ids[k];
        /* A binary search for the column, with no branch on the comparison. */
        int64_t m = rows->starts[id];
        int64_t left = rows->starts[id + 1] - m;
        for (; left > 1; left -= left / 2) {
            m += rows->columns[m + left / 2] <= column ? left / 2 : 0;
        }
        if (left && rows->columns[m] == column) {
            float *weight = id < rows->n_dense ? rows->dense + id * rows->stride + column : rows->sparse + m;
            note_change(margin, base + m, weight, entries->values ? sign * entries->values[k] : sign);
        }
    }
}

/* The same for the elements of a token's vectors, which have a weight for every label. */
static void note_elements(fcrf_margin *margin, const fcrf_weights *weights, const fcrf_vectors *vectors, int64_t token,
                          int64_t label, double sign) {
    int64_t id = 0;
    for (int64_t k = 0; k < vectors->count; k++) {
        const float *vector = vectors->table + vectors->places[token * vectors->count + k];
        for (int64_t d = 0; d < vectors->sizes[k]; d++, id++) {
            float *weight = weights->states.dense + id * weights->states.stride + label;
            note_change(margin, id * weights->transitions.n_labels + label, weight, sign * vector[d]);
        }
    }
}

/* The counts of `path` wherever it parts from `other`. */
static void note_path(fcrf_margin *margin, const fcrf_weights *weights, const fcrf_corpus *corpus, int64_t first,
                      int64_t length, const int32_t *path, const int32_t *other, double sign) {
    const int64_t n_labels = weights->transitions.n_labels;
    const int64_t stride = weights->transitions.stride;
    for (int64_t t = 0; t < length; t++) {
        if (path[t] != other[t]) {
            note_elements(margin, weights, &corpus->vectors, first + t, path[t], sign);
            note_column(margin, &weights->states, 0, &corpus->states, first + t, path[t], sign);
        }
        if (t == 0 || (path[t] == other[t] && path[t - 1] == other[t - 1])) {
            continue;
        }
        const int64_t step = path[t - 1] * n_labels + path[t];
        const int64_t cell = path[t - 1] * stride + path[t];
        if (!corpus->free_steps || corpus->free_steps[step]) {
            note_change(margin, margin->first_transition + step, weights->transitions.scores + cell, sign);
        }
        if (weights->edges.stride) {
            note_column(margin, &weights->edges, margin->first_edge, &corpus->edges, first + t, cell, sign);
        }
    }
}

/* Applies the noted changes, forgets them, and returns the loss. A cost of 0 is the perceptron. */
static double apply_changes(fcrf_margin *margin, double cost, double sample_weight) {
    const double slack = margin->slack / sample_weight;
    double loss = cost;
    double norm = 0;
    for (const fcrf_change *change = margin->changes; change < margin->changes + margin->n_changes; change++) {
        loss -= change->amount * *change->weight;
        norm += change->amount * change->amount * (margin->variances ? margin->variances[change->index] : 1);
    }
    double step = 0;
    if (cost == 0) {
        step = sample_weight;
    } else if (norm > 0) {
        step = fmin(sample_weight * margin->cap, loss / (norm + slack));
    }
    for (const fcrf_change *change = margin->changes; change < margin->changes + margin->n_changes; change++) {
        double move = step * change->amount;
        if (margin->variances) {
            double *variance = margin->variances + change->index;
            move *= *variance;
            *variance /= 1 + *variance * change->amount * change->amount / slack;
        }
        *change->weight += (float)move;
        if (margin->lags) {
            margin->lags[change->index] += margin->n_seen * move;
        }
        margin->place_of[change->index] = 0;
    }
    margin->n_changes = 0;
    return loss;
}

/* One step on each listed sequence, in turn. The corpus has full labels. Returns the loss met on the way. */
static double margin_steps(fcrf_weights *weights, const fcrf_corpus *corpus, const int64_t *sequences, int64_t count,
                           fcrf_margin *margin, fcrf_workspace *workspace) {
    double total = 0;
    for (int64_t s = 0; s < count; s++) {
        const int64_t first = corpus->bounds[sequences[s]];
        const int64_t length = corpus->bounds[sequences[s] + 1] - first;
        const double sample_weight = corpus->sample_weight[sequences[s]];
        const int32_t *gold = corpus->gold + first;
        if (length == 0 || sample_weight == 0) {
            continue;
        }
        margin->n_seen++;
        const fcrf_transitions *transitions =
            score_sequence(weights, corpus, first, length, FCRF_FOR_VITERBI, workspace);
        if (!viterbi(transitions, (const int64_t[]){0, length}, 1, workspace, margin->path)) {
            return NAN;
        }
        double n_wrong = 0;
        for (int64_t t = 0; t < length; t++) {
            n_wrong += margin->path[t] != gold[t];
        }
        if (n_wrong == 0) {
            continue;
        }
        note_path(margin, weights, corpus, first, length, gold, margin->path, 1);
        note_path(margin, weights, corpus, first, length, margin->path, gold, -1);
        const double cost = margin->is_perceptron ? 0 : pow(n_wrong, margin->power);
        const double loss = apply_changes(margin, cost, sample_weight);
        total += sample_weight * (margin->is_perceptron ? n_wrong / (double)length : loss);
        /* The transitions have changed, so their other forms and the gaps that Viterbi keeps are stale. */
        prepare(&weights->transitions, 0);
        memset(workspace->has_gaps, 0, (size_t)weights->transitions.n_labels);
    }
    return total;
}
