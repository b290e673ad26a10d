/* One move of alpha-expansion (Boykov, Veksler and Zabih, 2001), as a minimum cut (Kolmogorov and Zabih, 2004).
 *
 * Each variable keeps its state, on the source's side, or takes alpha, on the sink's. A cut costs the score that this
 * loses. With two states, the move from all 0 to alpha = 1 reaches every assignment, and so finds the best. */
#include "../carve.h"
#include "../simd/base.h"
#include "cut.h"

int fcrf_expansion_only_counts_edges(const fcrf_expansion *problem) {
    if (problem->table_starts) {
        return 0;
    }
    for (int32_t n = 0; n < problem->network.n_nodes; n++) {
        double score = -INFINITY;
        for (int64_t k = problem->starts[n]; k < problem->starts[n + 1]; k++) {
            if (score == -INFINITY) {
                score = problem->unary[k];
            } else if (problem->unary[k] != score && problem->unary[k] != -INFINITY) {
                return 0;
            }
        }
    }
    for (int64_t e = 0; e < problem->n_edges; e++) {
        if (!(problem->weights[e] > 0 && problem->weights[e] == problem->weights[0])) {
            return 0;
        }
    }
    return 1;
}

size_t fcrf_expansion_place(fcrf_expansion *problem, char *memory) {
    fcrf_network *network = &problem->network;
    fcrf_arena arena = {memory, 0};
    fcrf_node *nodes = network->nodes = fcrf_carve(&arena, network->n_nodes + 1, sizeof(fcrf_node));
    fcrf_arc *arcs = network->arcs = fcrf_carve(&arena, 2 * problem->n_edges, sizeof(fcrf_arc));
    problem->arc_of = fcrf_carve(&arena, problem->n_edges, sizeof(int32_t));
    network->queue = fcrf_carve(&arena, network->n_nodes, sizeof(int32_t));
    network->first_root = fcrf_carve(&arena, network->n_nodes + 1, sizeof(int32_t));
    network->links = fcrf_carve(&arena, network->n_nodes + 1, sizeof(fcrf_link));
    if (!memory) {
        return arena.used;
    }
    memset(nodes, 0, ((size_t)network->n_nodes + 1) * sizeof(fcrf_node));
    /* `first_arc` begins at the end of a node's arcs, and falls as they are filled in. */
    for (int64_t k = 0; k < 2 * problem->n_edges; k++) {
        nodes[problem->ends[k]].first_arc++;
    }
    for (int32_t n = 0; n < network->n_nodes; n++) {
        nodes[n + 1].first_arc += nodes[n].first_arc;
    }
    for (int64_t e = problem->n_edges - 1; e >= 0 && !fcrf_must_stop(&network->watch, 32); e--) {
        const int32_t u = problem->ends[2 * e];
        const int32_t v = problem->ends[2 * e + 1];
        const int32_t there = --nodes[u].first_arc;
        const int32_t back = --nodes[v].first_arc;
        arcs[there] = (fcrf_arc){0, v, back};
        arcs[back] = (fcrf_arc){0, u, there};
        problem->arc_of[e] = there;
    }
    return arena.used;
}

static inline double edge_score(const fcrf_expansion *problem, int64_t e, int64_t size, int32_t a, int32_t b) {
    if (!problem->table_starts || problem->table_starts[e] < 0) {
        return problem->weights[e] * (a == b);
    }
    return size > a && size > b ? problem->tables[problem->table_starts[e] + a * size + b] : 0;
}

static inline int64_t n_states(const fcrf_expansion *problem, int32_t variable) {
    return problem->starts[variable + 1] - problem->starts[variable];
}

/* What a variable's own score loses by the move. */
static inline double unary_loss(const fcrf_expansion *problem, int32_t variable, int32_t state, int32_t alpha) {
    const double *scores = problem->unary + problem->starts[variable];
    if (alpha >= n_states(problem, variable) || scores[alpha] == -INFINITY) {
        return INFINITY;
    }
    return scores[state] - scores[alpha];
}

static inline double at_most_0(double x) { return x < 0 ? x : 0; }
static inline double at_least_0(double x) { return x > 0 ? x : 0; }

/* With x = 1 for a variable that moves, an edge (u, v) loses
 *
 *   (stay - both) x_u + forward (1 - x_u) x_v + backward x_u (1 - x_v),    where forward + backward >= 0.
 *
 * A capacity cannot be negative, so a negative one of those two goes to the terminals and to the other. */
static void set_edges(const fcrf_expansion *problem, int32_t alpha, const int32_t *states) {
    fcrf_node *nodes = problem->network.nodes;
    fcrf_arc *arcs = problem->network.arcs;
    for (int64_t e = 0; e < problem->n_edges; e++) {
        const int32_t u = problem->ends[2 * e];
        const int32_t v = problem->ends[2 * e + 1];
        const int64_t size = n_states(problem, u);
        const double stay = edge_score(problem, e, size, states[u], states[v]);
        const double both = edge_score(problem, e, size, alpha, alpha);
        const double forward = stay - edge_score(problem, e, size, states[u], alpha);
        const double backward = both - edge_score(problem, e, size, alpha, states[v]);
        const double shift = at_most_0(forward) - at_most_0(backward);
        nodes[u].terminal += stay - both - shift;
        nodes[v].terminal += shift;
        fcrf_arc *arc = arcs + problem->arc_of[e];
        arc->capacity = alpha < size ? at_least_0(forward - shift) : 0;
        arcs[arc->reverse].capacity = alpha < size ? at_least_0(backward + shift) : 0;
    }
}

/* The same where no edge has a table. Each term is then 0 or the weight, and takes no branch on the states. */
static void set_potts_edges(const fcrf_expansion *problem, int32_t alpha, const int32_t *states) {
    static const double factors[2] = {0, 1};
    fcrf_node *nodes = problem->network.nodes;
    fcrf_arc *arcs = problem->network.arcs;
    for (int64_t e = 0; e < problem->n_edges; e++) {
        const int32_t u = problem->ends[2 * e];
        const int32_t v = problem->ends[2 * e + 1];
        const double weight = problem->weights[e];
        const int u_can_move = states[u] != alpha, v_can_move = states[v] != alpha, differ = states[u] != states[v];
        nodes[u].terminal -= weight * factors[u_can_move & differ];
        nodes[v].terminal -= weight * factors[v_can_move & !u_can_move];
        fcrf_arc *arc = arcs + problem->arc_of[e];
        arc->capacity = weight * factors[u_can_move & !differ];
        arcs[arc->reverse].capacity = weight * factors[u_can_move & v_can_move];
    }
}

/* Worked out from the scores, so that rounding in the flow cannot make the moves go round in circles. */
static double loss_of_move(const fcrf_expansion *problem, int32_t alpha, const int32_t *states) {
    const fcrf_node *nodes = problem->network.nodes;
    double loss = 0;
    for (int32_t n = 0; n < problem->network.n_nodes; n++) {
        if (nodes[n].side == FCRF_SINK) {
            loss += unary_loss(problem, n, states[n], alpha);
        }
    }
    for (int64_t e = 0; e < problem->n_edges; e++) {
        const int32_t u = problem->ends[2 * e];
        const int32_t v = problem->ends[2 * e + 1];
        if (nodes[u].side != FCRF_SINK && nodes[v].side != FCRF_SINK) {
            continue;
        }
        const int32_t a = nodes[u].side == FCRF_SINK ? alpha : states[u];
        const int32_t b = nodes[v].side == FCRF_SINK ? alpha : states[v];
        const int64_t size = n_states(problem, u);
        loss += edge_score(problem, e, size, states[u], states[v]) - edge_score(problem, e, size, a, b);
    }
    return loss;
}

static fcrf_cut_status find_cut(fcrf_network *network) {
    const fcrf_cut_status status = fcrf_cut_by_search_trees(network);
    return status == FCRF_CUT_UNFINISHED ? fcrf_cut_by_pseudoflow(network) : status;
}

int64_t fcrf_expand(fcrf_expansion *problem, int32_t alpha, int32_t *states) {
    fcrf_network *network = &problem->network;
    for (int32_t n = 0; n < network->n_nodes; n++) {
        network->nodes[n].terminal = unary_loss(problem, n, states[n], alpha);
    }
    (problem->table_starts ? set_edges : set_potts_edges)(problem, alpha, states);
    if (fcrf_must_stop(&network->watch, 32 * problem->n_edges) || find_cut(network) == FCRF_CUT_FAILED) {
        return -1;
    }
    int64_t n_moved = 0;
    for (int32_t n = 0; n < network->n_nodes; n++) {
        n_moved += (network->nodes[n].side == FCRF_SINK) & (states[n] != alpha);
    }
    if (!n_moved || !(problem->is_binary || loss_of_move(problem, alpha, states) < 0)) {
        return 0;
    }
    for (int32_t n = 0; n < network->n_nodes; n++) {
        states[n] = network->nodes[n].side == FCRF_SINK ? alpha : states[n];
    }
    return n_moved;
}
