/* Given the tokens, the labels form a Markov chain with the steps p(j at t | i at t-1) = pair(t, i, j) / single(t-1,
 * i).
 *
 * A span is there if its first token does not continue the one before, each further token continues, and the token
 * after it does not. Only labels of the span's kind can continue each other, so a token costs a few products, however
 * many labels there are. */
#include <math.h>

#include "spans.h"

/* What forward-backward left behind. */
typedef struct {
    const fcrf_exact_lattice *lattice; /* NULL if it ran in float32, and left the last two fields */
    const double *marginals;
    const double *prefixes;
    const fcrf_transitions *transitions;
    const fcrf_workspace *workspace;
} posterior_view;

/* p(label j at t) */
static double single(const posterior_view *view, int64_t t, int32_t j) {
    if (view->lattice) {
        return view->marginals[t * view->lattice->n_labels + j];
    }
    return view->workspace->marginals[t * view->transitions->stride + j];
}

/* p(label i at t-1, and j at t) */
static double pair(const posterior_view *view, int64_t t, int32_t i, int32_t j) {
    const fcrf_exact_lattice *lattice = view->lattice;
    if (!lattice) {
        const int64_t stride = view->transitions->stride;
        const double step = view->transitions->factors[t * view->transitions->step + i * stride + j];
        return view->workspace->alpha[(t - 1) * stride + i] * step * view->workspace->factors[t * stride + j];
    }
    const int64_t n_labels = lattice->n_labels;
    const int64_t before = (t - 1) * n_labels;
    const double mass = single(view, t, j);
    if (mass == 0) {
        return 0;
    }
    fcrf_exact_absorb(view->prefixes + before, lattice->emissions + before, lattice->n_labels, lattice->work);
    const double step = lattice->transitions[t * lattice->step + i * n_labels + j];
    return mass * exp(lattice->work[i] + step - view->prefixes[t * n_labels + j]);
}

static double span_probability(const fcrf_span_rules *rules, const posterior_view *view, int64_t length,
                               const fcrf_span *span) {
    const int32_t *members = rules->members + rules->member_starts[span->kind];
    const int64_t n_members = rules->member_starts[span->kind + 1] - rules->member_starts[span->kind];
    /* open[a] = p(a span began at `start`, and runs unbroken to members[a] at the present token) */
    double open[FCRF_MAX_MEMBERS];
    double next[FCRF_MAX_MEMBERS];

    for (int64_t b = 0; b < n_members; b++) {
        open[b] = single(view, span->start, members[b]);
        for (int64_t a = 0; span->start > 0 && a < n_members; a++) {
            if (rules->leaves[members[a]] == rules->needs[members[b]]) {
                open[b] -= pair(view, span->start, members[a], members[b]);
            }
        }
    }
    for (int64_t t = span->start + 1;; t++) {
        for (int64_t b = 0; b < n_members; b++) {
            next[b] = 0;
        }
        for (int64_t a = 0; t < length && a < n_members; a++) {
            if (!(open[a] > 0)) {
                continue;
            }
            const double share = open[a] / single(view, t - 1, members[a]);
            for (int64_t b = 0; b < n_members; b++) {
                if (rules->leaves[members[a]] == rules->needs[members[b]]) {
                    next[b] += share * pair(view, t, members[a], members[b]);
                }
            }
        }
        if (t == span->end) {
            break;
        }
        /* Rounding must not lift a part above its whole, or the next share would divide by 0. */
        for (int64_t b = 0; b < n_members; b++) {
            const double whole = single(view, t, members[b]);
            open[b] = next[b] < whole ? next[b] : whole;
        }
    }
    /* What goes on past the end is a longer span. */
    double total = 0;
    for (int64_t b = 0; b < n_members; b++) {
        total += open[b] - next[b];
    }
    return total < 0 ? 0 : total > 1 ? 1 : total;
}

static int64_t find_spans(const fcrf_span_rules *rules, const int32_t *path, const posterior_view *view, int64_t length,
                          fcrf_span *spans) {
    int64_t count = 0;
    int32_t start = 0;
    for (int32_t end = 1; end <= length; end++) {
        if (end < length && rules->leaves[path[end - 1]] == rules->needs[path[end]]) {
            continue;
        }
        if (rules->kinds[path[start]] >= 0) {
            spans[count] = (fcrf_span){start, end, rules->kinds[path[start]], 0};
            spans[count].probability = span_probability(rules, view, length, spans + count);
            count++;
        }
        start = end;
    }
    return count;
}

int64_t fcrf_exact_find_spans(const fcrf_span_rules *rules, const int32_t *path, const fcrf_exact_lattice *lattice,
                              const double *marginals, double *prefixes, fcrf_span *spans) {
    const posterior_view view = {.lattice = lattice, .marginals = marginals, .prefixes = prefixes};
    fcrf_exact_forward(lattice, prefixes, NULL);
    return find_spans(rules, path, &view, lattice->length, spans);
}

int64_t fcrf_find_spans(const fcrf_span_rules *rules, const int32_t *path, const fcrf_transitions *transitions,
                        int64_t length, fcrf_workspace *workspace, fcrf_span *spans) {
    if (workspace->was_redone) {
        fcrf_exact_lattice lattice = fcrf_widen(transitions, length, workspace);
        fcrf_exact_prepare(&lattice, workspace->exact_factors);
        return fcrf_exact_find_spans(rules, path, &lattice, workspace->exact_states, workspace->exact_prefixes, spans);
    }
    const posterior_view view = {.transitions = transitions, .workspace = workspace};
    return find_spans(rules, path, &view, length, spans);
}
