/* Finds the tokens that must be decoded, where one label, the pivot O, may follow every label.
 *
 * An excursion is a run of other labels, between two O's or a sequence's ends. Against O throughout, it gains at most
 * the sum over its tokens of
 *
 *   gain[t] = max over j other than O of e[t][j] - e[t][O] + into[j] + out[j]
 *
 * where into[j] = max over i of M[i][j] - M[i][O], and out[j] = M[j][O] - M[O][O]. A sequence's first token has no
 * `into`, and its last no `out`. Where every run of tokens through t has a negative sum, the best path has O at t,
 * which is then an anchor. A stretch is the tokens up to an anchor or a sequence's end, and is decoded on its own. */

#define ANCHOR_MARGIN 0.01 /* for rounding, which the pivot's rows also allow for at each token */
/* Looking for anchors does not pay where more than this share of the tokens is in doubt. It pays longer for a lone
 * sequence, whose steps would each wait for the last. */
#define MOST_DOUBTFUL(n_sequences) ((n_sequences) < TOGETHER ? 0.95 : 0.6)
#define FEWEST_JUDGED 16 /* tokens */
#define CALLS_WITHOUT_ANCHORS 31

/* An item is a token to decode: 16 times its number, 4 times the border after it, and the border before it. */
enum {
    NO_BORDER = 0,
    ANCHOR = 1, /* the token before; or for the border after, this very token */
    SEQUENCE_END = 2
};

INLINE int32_t item_of(int64_t t, int32_t before, int32_t after) { return (int32_t)(16 * t) + 4 * after + before; }
INLINE int64_t token_of(int32_t item) { return item >> 4; }
INLINE int32_t border_before(int32_t item) { return item & 3; }
INLINE int32_t border_after(int32_t item) { return item >> 2 & 3; }

INLINE float gain_at(const float *emissions, int32_t pivot, const float *of_steps, int64_t stride) {
    const vec own = v_set(emissions[pivot]);
    vec top = v_set(-INFINITY);
    for (int64_t j = 0; j < stride; j += WIDTH) {
        top = v_max(v_add(v_sub(v_load(emissions + j), own), v_load(of_steps + j)), top);
    }
    return emissions[pivot] > -INFINITY ? v_largest(top) : INFINITY;
}

/* The largest sum of a run that goes on from an earlier one, or begins here. */
INLINE double extended(double sum, double gain) {
    sum += gain;
    return sum > gain ? sum : gain;
}

/* Gives the tokens from `first` to `end` the pivot. Appends an item for each that is no anchor, or that ends a stretch.
 * Returns the new end of the items. */
INLINE int32_t *list_doubtful(fcrf_workspace *workspace, int64_t stride, int64_t first, int64_t end, int32_t *path,
                              int32_t *items) {
    const int32_t pivot = workspace->pivot->label;
    const float *of_steps = workspace->pivot->gains;
    const float *emissions = workspace->emissions;
    float *gains = workspace->scales;
    double *onward = workspace->exact_states; /* the largest sum of a run that begins after each token */
    double sum = -INFINITY;
    for (int64_t t = end - 1; t >= first; t--) {
        if (must_stop(workspace, WIDTH, t)) {
            return items;
        }
        gains[t] =
            gain_at(emissions + t * stride, pivot, of_steps + ((t == first) + 2 * (t == end - 1)) * stride, stride);
        onward[t] = sum;
        sum = extended(sum, gains[t]);
    }
    int32_t before = SEQUENCE_END;
    sum = -INFINITY;
    for (int64_t t = first; t < end && !must_stop(workspace, WIDTH, t); t++) {
        sum = extended(sum, gains[t]);
        const int32_t is_anchor = extended(onward[t], sum) < -ANCHOR_MARGIN;
        path[t] = pivot;
        *items = item_of(t, before, is_anchor);
        items += (is_anchor ^ 1) | (before == NO_BORDER);
        before = is_anchor;
    }
    if (before == NO_BORDER) {
        items[-1] += item_of(0, NO_BORDER, SEQUENCE_END);
    }
    return items;
}

/* Lists the items of some sequences in the workspace, and returns their count. */
INLINE int64_t list_items(fcrf_workspace *workspace, int64_t stride, const int64_t *bounds, int64_t count,
                          int32_t *path) {
    fcrf_pivot *pivot = workspace->pivot;
    const int64_t n_tokens = bounds[count] - bounds[0];
    const int looks = pivot->n_rests == 0;
    int32_t *items = workspace->items;
    for (int64_t s = 0; s < count; s++) {
        const int64_t first = bounds[s] - bounds[0];
        const int64_t end = bounds[s + 1] - bounds[0];
        if (looks) {
            items = list_doubtful(workspace, stride, first, end, path, items);
        } else if (first < end) {
            for (int64_t t = first; t < end; t++) {
                items[t - first] = item_of(t, NO_BORDER, NO_BORDER);
            }
            items[0] += item_of(0, SEQUENCE_END, NO_BORDER);
            items += end - first;
            items[-1] += item_of(0, NO_BORDER, SEQUENCE_END);
        }
    }
    const int64_t n_items = items - workspace->items;
    if (!looks) {
        pivot->n_rests--;
    } else if (n_tokens >= FEWEST_JUDGED && (double)n_items > MOST_DOUBTFUL(count) * (double)n_tokens) {
        pivot->n_rests = CALLS_WITHOUT_ANCHORS;
    }
    return n_items;
}
