/* Viterbi without back-pointers: keep each step's maxima, then find the argmax along the best path alone.
 *
 *   best[t][j] = max over i of (best[t-1][i] + M[i][j]) + (e[t][j] - max e[t]) - max best[t-1]
 *
 * The two subtractions keep the leading scores near 0, where float32 is precise. A sequence whose leaders stray
 * from there all the same is redone in float64.
 *
 * Each step waits for the last, so several sequences take their steps in turn, and the processor overlaps them.
 * No number passes from one to another. */

#define STRAYED 128.0f /* this far from 0 */
#define UNSETTLED (-1) /* in place of a path's first label */
#define CONTESTED (-2) /* in place of a label that has yet to be traced back */
#define TOGETHER 4     /* sequences */

/* The most that i can gain on the leader in one step: max over j of M[i][j] - M[leader][j]. */
INLINE float largest_gain(const fcrf_transitions *transitions, int64_t stride, int32_t leader, int32_t i) {
    const float *leading = transitions->scores + leader * stride;
    vec gain = v_set(-INFINITY); /* where both are forbidden, v_max drops the NaN */
    for (int64_t j = 0; j < stride; j += WIDTH) {
        gain = v_max(v_sub(v_load(transitions->scores + i * stride + j), v_load(leading + j)), gain);
    }
    return v_largest(gain);
}

/* Bounds on those gains, from the highest score out of each label and the lowest out of the leader. */
INLINE void bound_gains(const fcrf_transitions *transitions, int64_t stride, int32_t leader, float *gaps,
                        uint8_t *is_tight) {
    float lowest = INFINITY;
    for (int32_t j = 0; j < transitions->n_labels; j++) {
        const float score = transitions->scores[leader * stride + j];
        lowest = score < lowest ? score : lowest;
    }
    for (int64_t i = 0; i < stride; i++) {
        gaps[i] = transitions->highest[i] > -INFINITY ? transitions->highest[i] - lowest : -INFINITY;
    }
    memset(is_tight, 0, (size_t)stride);
}

/* Lists the predecessors that can win at some label, and returns their count. Against the leader b, i can win only
 * if best[i] + gaps[b][i] >= best[b]. A gap begins as a bound, and becomes the true gain when it first matters. */
INLINE int32_t list_contenders(const fcrf_transitions *transitions, int64_t stride, const float *best, float top,
                               fcrf_workspace *workspace) {
    const int32_t leader = first_reaching(best, transitions->padding, stride, top);
    float *gaps = workspace->gaps + leader * stride;
    uint8_t *is_tight = workspace->is_tight + leader * stride;
    if (!workspace->has_gaps[leader]) {
        bound_gains(transitions, stride, leader, gaps, is_tight);
        workspace->has_gaps[leader] = 1;
    }
    int32_t count = 0;
    const float bar = top - 1e-3f; /* a margin for rounding */
    for (int64_t j = 0; j < stride; j += WIDTH) {
        uint32_t bits = v_at_least(v_add(v_load(best + j), v_load(gaps + j)), v_set(bar));
        for (; bits; bits &= bits - 1) {
            const int32_t i = (int32_t)j + lowest_bit(bits);
            if (!is_tight[i]) {
                gaps[i] = largest_gain(transitions, stride, leader, i);
                is_tight[i] = 1;
            }
            workspace->contenders[count] = i;
            count += best[i] + gaps[i] >= bar;
        }
    }
    return count;
}

/* tops = the block at `at` of max over i of x[i] + M[i], for the `count` rows listed, or the first ones if NULL. */
INLINE void row_plus_matrix(const float *x, const float *matrix, const int32_t *listed, int32_t count, int64_t stride,
                            int64_t at, const int n, vec *tops) {
    vec other[BLOCK]; /* two running maxima hide the latency of each */
    for (int b = 0; b < n; b++) {
        tops[b] = v_set(-INFINITY);
        other[b] = v_set(-INFINITY);
    }
    if (count % 2) {
        int64_t i = listed ? listed[0] : 0;
        for (int b = 0; b < n; b++) {
            tops[b] = v_add(v_set(x[i]), v_load(matrix + i * stride + at + b * WIDTH));
        }
    }
    for (int64_t k = count % 2; k < count; k += 2) {
        int64_t i = listed ? listed[k] : k;
        int64_t i2 = listed ? listed[k + 1] : k + 1;
        for (int b = 0; b < n; b++) {
            tops[b] = v_max(v_add(v_set(x[i]), v_load(matrix + i * stride + at + b * WIDTH)), tops[b]);
            other[b] = v_max(v_add(v_set(x[i2]), v_load(matrix + i2 * stride + at + b * WIDTH)), other[b]);
        }
    }
    for (int b = 0; b < n; b++) {
        tops[b] = v_max(tops[b], other[b]);
    }
}

/* One sequence on its way, forwards or back. */
typedef struct {
    int64_t first, end; /* its tokens */
    int64_t t;          /* forwards, the next token; backwards, the one after that */
    float top;          /* forwards: the largest of the last maxima */
    const float *into;  /* backwards: the transitions into the label just chosen */
} cursor;

/* Writes best[t] to workspace->alpha, and returns its largest. Where it prunes, the label before becomes the only
 * contender, or else CONTESTED. */
INLINE float find_maxima(const fcrf_transitions *transitions, int64_t stride, const cursor *place,
                         fcrf_workspace *workspace, int32_t *path) {
    const float *padding = transitions->padding;
    const int prune = prunes(transitions, stride);
    const int is_first = place->t == place->first;
    const float top = place->top;
    const float *emissions = workspace->emissions + place->t * stride;
    const float *matrix = transitions->scores + place->t * transitions->step;
    float *best = workspace->alpha + place->t * stride;
    const vec emission_top = v_set(largest_sum(emissions, padding, stride));
    const int32_t count = !is_first && prune ? list_contenders(transitions, stride, best - stride, top, workspace) : 0;
    if (!is_first && prune) {
        path[place->t - 1] = count == 1 ? workspace->contenders[0] : CONTESTED;
    }
    vec leaders = v_set(-INFINITY);
    FOR_BLOCKS(stride, {
        vec reached[BLOCK];
        if (is_first) {
            for (int b = 0; b < n; b++) {
                reached[b] = v_load(padding + at + b * WIDTH);
            }
        } else if (prune) {
            row_plus_matrix(best - stride, matrix, workspace->contenders, count, stride, at, n, reached);
        } else {
            row_plus_matrix(best - stride, matrix, NULL, transitions->n_labels, stride, at, n, reached);
        }
        for (int b = 0; b < n; b++) {
            vec own = v_sub(v_sub(v_load(emissions + at + b * WIDTH), emission_top), v_set(top));
            vec next = v_add(reached[b], own);
            v_store(best + at + b * WIDTH, next);
            leaders = v_max(next, leaders);
        }
    })
    return v_largest(leaders);
}

/* The maxima of all sequences. A sequence's first label becomes UNSETTLED if, and only if, its scores strayed. */
INLINE void sweep_forwards(const fcrf_transitions *transitions, int64_t stride, const int64_t *bounds, int64_t count,
                           fcrf_workspace *workspace, int32_t *path) {
    cursor places[TOGETHER] = {{0}};
    int64_t next = 0;
    for (int64_t is_busy = 1, step = 0; is_busy && !must_stop(workspace, stride, step); step++) {
        is_busy = 0;
        for (cursor *place = places; place < places + (count < TOGETHER ? count : TOGETHER); place++) {
            for (; place->t == place->end && next < count; next++) {
                const int64_t first = bounds[next] - bounds[0];
                *place = (cursor){.first = first, .end = bounds[next + 1] - bounds[0], .t = first};
                if (place->first < place->end) {
                    path[first] = 0;
                }
            }
            if (place->t < place->end) {
                is_busy = 1;
                place->top = find_maxima(transitions, stride, place, workspace, path);
                place->t++;
                if (!(fabsf(place->top) < STRAYED)) {
                    path[place->first] = UNSETTLED;
                    place->t = place->end;
                }
            }
        }
    }
}

/* Follows each best path back from its end. One that passes a score that strayed becomes UNSETTLED. */
INLINE void trace_back(const fcrf_transitions *transitions, int64_t stride, const int64_t *bounds, int64_t count,
                       const fcrf_workspace *workspace, int32_t *path) {
    cursor places[TOGETHER] = {{0}};
    int64_t next = 0;
    for (int is_busy = 1; is_busy;) {
        is_busy = 0;
        for (cursor *place = places; place < places + (count < TOGETHER ? count : TOGETHER); place++) {
            for (; place->t == place->first && next < count; next++) {
                const int64_t first = bounds[next] - bounds[0];
                const int64_t end = bounds[next + 1] - bounds[0];
                if (first < end && path[first] != UNSETTLED) {
                    *place = (cursor){.first = first, .end = end, .t = end, .into = transitions->padding};
                }
            }
            if (place->t > place->first) {
                is_busy = 1;
                const int64_t t = --place->t;
                const float *best = workspace->alpha + t * stride;
                int32_t label = prunes(transitions, stride) && t + 1 < place->end ? path[t] : CONTESTED;
                if (label == CONTESTED) {
                    label = first_reaching(best, place->into, stride, largest_sum(best, place->into, stride));
                }
                if (label < transitions->n_labels && best[label] > -STRAYED) {
                    path[t] = label;
                    place->into = transitions->scores_reversed + t * transitions->step + label * stride;
                } else {
                    path[place->first] = UNSETTLED;
                    place->t = place->first;
                }
            }
        }
    }
}

/* Writes the best paths of `count` sequences, whose tokens lie between `bounds`, and whose emissions fill the
 * workspace's from the start. Transitions that vary are those of one sequence. Ties go to the lowest label.
 * A sequence with no allowed path gets labels of -1. Returns whether there is no such sequence. */
ONE_COPY static int viterbi(const fcrf_transitions *shared, const int64_t *bounds, int64_t count,
                            fcrf_workspace *workspace, int32_t *path) {
    const fcrf_transitions copy = *shared; /* which the stores below cannot alias */
    const fcrf_transitions *transitions = &copy;
    WITH_STRIDE(transitions->stride, {
        sweep_forwards(transitions, stride, bounds, count, workspace, path);
        if (workspace->watch.has_stopped) {
            return 0;
        }
        trace_back(transitions, stride, bounds, count, workspace, path);
    })
    float *const emissions = workspace->emissions;
    int all_have_paths = 1;
    for (int64_t s = 0; s < count && !workspace->watch.has_stopped; s++) {
        const int64_t first = bounds[s] - bounds[0];
        const int64_t length = bounds[s + 1] - bounds[s];
        if (length == 0 || path[first] != UNSETTLED) {
            continue;
        }
        workspace->emissions = emissions + first * transitions->stride;
        fcrf_exact_lattice lattice = fcrf_widen(shared, length, workspace);
        workspace->emissions = emissions;
        if (!fcrf_exact_viterbi(&lattice, workspace->exact_states, path + first)) {
            memset(path + first, 0xff, (size_t)length * sizeof *path);
            all_have_paths = 0;
        }
    }
    return all_have_paths;
}
