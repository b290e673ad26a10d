/* From weights to the scores that the recursions read. */

/* Whether Viterbi skips the predecessors that cannot win. Shorter rows try them all. */
INLINE int prunes(const fcrf_transitions *transitions, int64_t stride) {
    return stride >= 5 * WIDTH && !transitions->step;
}

#define LARGE_MATRIX (1 << 13) /* floats: it overflows the fastest cache */
#define MILD_SPREAD 18

/* Whether forward-backward reads the matrix once for both its passes, and so needs no reversed one. */
INLINE int sweeps_both_ways(const fcrf_transitions *transitions, int64_t stride) {
    return stride * stride > LARGE_MATRIX && !transitions->step && transitions->spread < MILD_SPREAD;
}

/* Both matrices are L x stride. The padding of `out` is filled with `pad`. */
INLINE void transpose(const float *matrix, int32_t n_labels, int64_t stride, float pad, float *out) {
    const int32_t n_tiled = n_labels - n_labels % WIDTH;
    int32_t places[WIDTH]; /* a vector takes a quad from every fourth row */
    for (int32_t k = 0; k < WIDTH; k++) {
        places[k] = k * (int32_t)stride;
    }
    for (int32_t i = 0; i < n_tiled; i += WIDTH) {
        for (int32_t j = 0; j < n_tiled; j += 4) {
            vec four[4];
            for (int h = 0; h < 4; h++) {
                four[h] = v_load_quads(matrix + (i + h) * stride + j, places);
            }
            v_transpose_quads(four);
            for (int h = 0; h < 4; h++) {
                v_store(out + (j + h) * stride + i, four[h]);
            }
        }
    }
    for (int32_t j = 0; n_tiled < n_labels && j < n_labels; j++) {
        v_store(out + j * stride + n_tiled, v_set(pad));
        for (int32_t i = j < n_tiled ? n_tiled : 0; i < n_labels; i++) {
            out[j * stride + i] = matrix[i * stride + j];
        }
    }
}

/* Sets the padding of a matrix (L x stride) to -inf. Returns the largest score, and writes the lowest. */
INLINE float pad_scores(const fcrf_transitions *transitions, int64_t stride, int64_t size, float *scores,
                        float *lowest) {
    vec top = v_set(-INFINITY);
    vec bottom = v_set(INFINITY);
    for (int64_t i = 0; i < size; i += stride) {
        for (int64_t j = 0; j < stride; j += WIDTH) {
            const vec padding = v_load(transitions->padding + j);
            const vec padded = v_add(v_load(scores + i + j), padding);
            v_store(scores + i + j, padded);
            top = v_max(padded, top);
            bottom = v_min(v_if_less(padding, v_set(0), v_set(INFINITY), padded), bottom);
        }
    }
    *lowest = -v_largest(v_sub(v_set(0), bottom));
    return v_largest(top);
}

/* Fills in the other forms from `scores`, whose padding may hold any finite number or -inf.
 * Where transitions vary, position 0 has no step into it and is skipped. */
static void prepare(fcrf_transitions *transitions, int64_t length) {
    const int32_t n_labels = transitions->n_labels;
    const int64_t stride = transitions->stride;
    const int64_t size = n_labels * stride;
    for (int64_t j = 0; j < stride; j++) {
        transitions->padding[j] = j < n_labels ? 0.0f : -INFINITY;
    }
    transitions->shift = 0;
    transitions->spread = 0;
    for (int64_t t = 1; t < (transitions->step ? length : 2); t++) {
        const int64_t at = t * transitions->step;
        float *scores = transitions->scores + at;
        float lowest;
        const float top = pad_scores(transitions, stride, size, scores, &lowest);
        for (int64_t i = 0; prunes(transitions, stride) && i < stride; i++) {
            transitions->highest[i] =
                i < n_labels ? largest_sum(scores + i * stride, transitions->padding, stride) : -INFINITY;
        }
        if (transitions->scores_reversed) {
            transpose(scores, n_labels, stride, -INFINITY, transitions->scores_reversed + at);
        }
        if (!transitions->factors) {
            continue;
        }
        const float shift = top > -INFINITY ? top : 0.0f;
        for (int64_t k = 0; k < size; k += WIDTH) {
            v_store(transitions->factors + at + k, v_exp(v_sub(v_load(scores + k), v_set(shift))));
        }
        transitions->spread = shift - lowest > transitions->spread ? shift - lowest : transitions->spread;
        if (transitions->factors_reversed && !sweeps_both_ways(transitions, stride)) {
            transpose(transitions->factors + at, n_labels, stride, 0.0f, transitions->factors_reversed + at);
        }
        transitions->shift += shift;
    }
}

/* Pads `length` rows of L scores, and takes each one's largest from it. Returns the sum of those that are finite. */
static double centre_rows(const fcrf_transitions *transitions, const float *given, int64_t length, float *out) {
    const int64_t n_labels = transitions->n_labels;
    const float *padding = transitions->padding;
    double total = 0;
    WITH_STRIDE(transitions->stride, {
        for (int64_t t = 0; t < length; t++, given += n_labels, out += stride) {
            const float *row = given; /* its padding is the start of the next rows */
            if ((length - t) * n_labels < stride) {
                memset(out, 0, (size_t)stride * sizeof(float));
                row = memcpy(out, given, (size_t)n_labels * sizeof(float));
            }
            const float largest = largest_sum(row, padding, stride);
            const float top = largest > -INFINITY ? largest : 0;
            for (int64_t j = 0; j < stride; j += WIDTH) {
                v_store(out + j, v_add(v_sub(v_load(row + j), v_set(top)), v_load(padding + j)));
            }
            total += top;
        }
    })
    return total;
}

static double path_score(const fcrf_transitions *transitions, const int32_t *path, int64_t length,
                         const float *emissions) {
    const int64_t stride = transitions->stride;
    double score = emissions[path[0]];
    for (int64_t t = 1; t < length; t++) {
        score += emissions[t * stride + path[t]];
        score += transitions->scores[t * transitions->step + path[t - 1] * stride + path[t]];
    }
    return score;
}

INLINE void add_row(float *row, const float *other, int64_t size) {
    for (int64_t j = 0; j < size; j += WIDTH) {
        v_store(row + j, v_add(v_load(row + j), v_load(other + j)));
    }
}

INLINE void add_ends(const fcrf_weights *weights, int64_t length, float *emissions) {
    const int64_t stride = weights->transitions.stride;
    if (weights->start) {
        add_row(emissions, weights->start, stride);
        add_row(emissions + (length - 1) * stride, weights->end, stride);
    }
}

/* Starts each position's matrix in workspace->varying from the shared one. */
INLINE void repeat_transitions(const fcrf_transitions *shared, int64_t length, fcrf_workspace *workspace) {
    fcrf_transitions *varying = &workspace->varying;
    for (int64_t t = 1; t < length; t++) {
        memcpy(varying->scores + t * varying->step, shared->scores, (size_t)varying->step * sizeof(float));
    }
}

/* Prepares only the `forms` of workspace->varying, since `prepare` skips those that are NULL. */
INLINE const fcrf_transitions *prepare_varying(int64_t length, int forms, fcrf_workspace *workspace) {
    fcrf_transitions wanted = workspace->varying;
    if (!(forms & FCRF_FOR_VITERBI)) {
        wanted.scores_reversed = NULL;
    }
    if (!(forms & FCRF_FOR_POSTERIOR)) {
        wanted.factors = NULL;
    }
    prepare(&wanted, length);
    workspace->varying.shift = wanted.shift;
    workspace->varying.spread = wanted.spread;
    return &workspace->varying;
}

/* Given a sequence's state scores in workspace->emissions, adds its start and end scores, and returns its
 * transitions: the shared ones, or with edge attributes a matrix for each position. */
static const fcrf_transitions *finish_lattice(const fcrf_weights *weights, const fcrf_entries *edges, int64_t first,
                                              int64_t length, int forms, fcrf_workspace *workspace) {
    add_ends(weights, length, workspace->emissions);
    if (!weights->edges.stride) {
        return &weights->transitions;
    }
    repeat_transitions(&weights->transitions, length, workspace);
    add_scores(&weights->edges, edges, first + 1, length - 1, workspace->varying.scores + workspace->varying.step);
    return prepare_varying(length, forms, workspace);
}

/* Makes a sequence's matrices one at a time, where all of them together would take too much memory. */
typedef struct {
    const fcrf_weights *weights;
    const fcrf_entries *edges;
    int64_t first; /* token */
} step_source;

/* Returns the transitions of a sequence of two tokens, whose one step is the source's step into position t. */
static fcrf_transitions load_step(const step_source *source, int64_t t, int is_reversed, fcrf_workspace *workspace) {
    fcrf_transitions step = workspace->varying;
    step.scores_reversed = NULL;
    if (!is_reversed) {
        step.factors_reversed = NULL;
    }
    repeat_transitions(&source->weights->transitions, 2, workspace);
    add_scores(&source->weights->edges, source->edges, source->first + t, 1, step.scores + step.step);
    prepare(&step, 2);
    return step;
}
