/* Viterbi on the stretches of anchors.h, for few labels. Its scores are measured from the pivot's:
 *
 *   reached[t][j] = max over i of best[t-1][i] + M[i][j]
 *   best[t][j] = (reached[t][j] - reached[t][O]) + (e[t][j] - e[t][O])
 *
 * So best[t][O] is 0, and no step needs the largest of a row. The best path to any O passes through the anchors before
 * it, so the numbers along the best path are the very same whether or not anchors were looked for. A sequence whose
 * path strays far from O's scores goes to viterbi.h.
 *
 * Several stretches take their steps in turn, each by rows. One in each lane of a vector is no quicker: stretches
 * differ in length, so a third of the lanes idle, and their emissions must be transposed. */

/* Cuts the items into TOGETHER parts of whole stretches, and returns the length of the longest. */
INLINE int64_t cut_items(const int32_t *items, int64_t n_items, int64_t starts[TOGETHER + 1]) {
    int64_t longest = 0;
    starts[0] = 0;
    for (int part = 0; part < TOGETHER; part++) {
        int64_t k = starts[part] + (n_items - starts[part]) / (TOGETHER - part);
        while (k < n_items && border_before(items[k]) == NO_BORDER) {
            k++;
        }
        starts[part + 1] = k;
        longest = k - starts[part] > longest ? k - starts[part] : longest;
    }
    return longest;
}

/* The row of the pivot's `steps` that leads from an item to what follows it, which has this label if it is an item. */
INLINE int32_t row_after(int32_t item, int32_t label) {
    const int32_t border = border_after(item);
    return (label & -(int32_t)(border == NO_BORDER)) - border;
}

/* Writes an item's `best` to workspace->alpha, and its `reached` to workspace->factors. */
INLINE void reach_row(const fcrf_transitions *transitions, const int64_t stride, int32_t item, const fcrf_pivot *pivot,
                      const fcrf_workspace *workspace) {
    const int64_t row = token_of(item) * stride;
    const float *emissions = workspace->emissions + row;
    float *best = workspace->alpha + row;
    float *reached = workspace->factors + row;
    if (border_before(item) == SEQUENCE_END) {
        memcpy(reached, transitions->padding, (size_t)stride * sizeof(float));
    } else {
        const float *before = border_before(item) ? pivot->steps - ANCHOR * stride : best - stride;
        FOR_BLOCKS(stride, {
            vec tops[BLOCK];
            row_plus_matrix(before, transitions->scores, NULL, transitions->n_labels, stride, at, n, tops);
            for (int b = 0; b < n; b++) {
                v_store(reached + at + b * WIDTH, tops[b]);
            }
        })
    }
    const vec reached_pivot = v_set(reached[pivot->label]);
    const vec own = v_set(emissions[pivot->label]);
    for (int64_t j = 0; j < stride; j += WIDTH) {
        v_store(best + j, v_add(v_sub(v_load(reached + j), reached_pivot), v_sub(v_load(emissions + j), own)));
    }
}

/* Finds an item's label from that of the item after it, and leaves its `best` in workspace->scales. */
INLINE int32_t trace_row(int32_t n_labels, const int64_t stride, int32_t item, int32_t after, const fcrf_pivot *pivot,
                         const fcrf_workspace *workspace) {
    const int64_t t = token_of(item);
    const float *best = workspace->alpha + t * stride;
    const float *into = pivot->steps + row_after(item, after) * stride;
    const float top =
        border_after(item) ? largest_sum(best, into, stride) : workspace->factors[(t + 1) * stride + after];
    int32_t label = first_reaching(best, into, stride, top);
    label = label < n_labels ? label : 0;
    workspace->scales[t] = best[label];
    return label;
}

INLINE void decode_items(const fcrf_transitions *transitions, const int64_t stride, int64_t n_items,
                         fcrf_workspace *shared, int32_t *path) {
    const fcrf_workspace own = {
        .emissions = shared->emissions, .alpha = shared->alpha, .factors = shared->factors, .scales = shared->scales};
    const fcrf_pivot pivot = *shared->pivot;
    const int32_t *items = shared->items;
    int64_t starts[TOGETHER + 1];
    const int64_t longest = cut_items(items, n_items, starts);
    for (int64_t step = 0; step < longest; step++) {
        if (shared->watch.has_stopped || must_stop(shared, stride, step)) {
            return;
        }
        for (int part = 0; part < TOGETHER; part++) {
            if (starts[part] + step < starts[part + 1]) {
                reach_row(transitions, stride, items[starts[part] + step], &pivot, &own);
            }
        }
    }
    int32_t labels[TOGETHER] = {0};
    for (int64_t step = 1; step <= longest && !must_stop(shared, WIDTH, step); step++) {
        for (int part = 0; part < TOGETHER; part++) {
            if (starts[part + 1] - step >= starts[part]) {
                const int32_t item = items[starts[part + 1] - step];
                labels[part] = trace_row(transitions->n_labels, stride, item, labels[part], &pivot, &own);
                path[token_of(item)] = labels[part];
            }
        }
    }
}

/* Does what `viterbi` does, for the transitions that workspace->pivot is of. */
static int decode_stretches(const fcrf_transitions *shared, const int64_t *bounds, int64_t count,
                            fcrf_workspace *workspace, int32_t *path) {
    const fcrf_transitions copy = *shared; /* which the stores below cannot alias */
    int64_t n_items;
    WITH_STRIDE(copy.stride, {
        n_items = list_items(workspace, stride, bounds, count, path);
        decode_items(&copy, stride, n_items, workspace, path);
    })
    float *const emissions = workspace->emissions;
    int all_have_paths = 1;
    for (int64_t s = 0, k = 0; k < n_items && !workspace->watch.has_stopped; k++) {
        const int64_t t = token_of(workspace->items[k]);
        if (fabsf(workspace->scales[t]) < STRAYED || t < bounds[s] - bounds[0]) {
            continue;
        }
        while (bounds[s + 1] - bounds[0] <= t) {
            s++;
        }
        workspace->emissions = emissions + (bounds[s] - bounds[0]) * copy.stride;
        all_have_paths &= viterbi(shared, bounds + s, 1, workspace, path + bounds[s] - bounds[0]);
        workspace->emissions = emissions;
        s++;
    }
    return all_have_paths;
}
