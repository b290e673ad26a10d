/* Maximum flow by two search trees (Boykov and Kolmogorov, 2004).
 *
 * One tree grows from the source and one from the sink, along arcs that have capacity left. Where they touch, flow is
 * pushed along the path. That saturates some arcs, and the orphans below them find new parents or leave their tree.
 * So the trees are repaired and never rebuilt.
 *
 * Each push walks its whole path, and so may each repair. With long paths that is nearly quadratic, so the search has
 * a budget of steps. */
#include "../simd/base.h"
#include "cut.h"

/* In place of an arc to a parent. */
#define TERMINAL (-1)
#define ORPHAN (-2)

#define STEP_WORK 32 /* of following one arc, in multiplications */

/* The budget is a step for each node that begins at a terminal, and this many for each path. Taking a node into a tree
 * is a step too, so the search ends soon where a few terminals lie far apart. */
#define STEPS_PER_PATH 64

typedef struct {
    fcrf_node *nodes;
    fcrf_arc *arcs;
    int32_t first_active, last_active; /* -1 when the queue is empty */
    int32_t *orphans;                  /* a ring */
    int32_t ring_size, first_orphan, n_orphans;
    int32_t time;
    int64_t n_steps;    /* along the trees, since the last look at the watch */
    int64_t steps_left; /* of the budget */
} search;

static inline void activate(search *s, int32_t node) {
    if (s->nodes[node].next_active >= 0) {
        return;
    }
    s->nodes[node].next_active = node;
    *(s->last_active < 0 ? &s->first_active : &s->nodes[s->last_active].next_active) = node;
    s->last_active = node;
}

static inline void drop_first_active(search *s) {
    fcrf_node *first = s->nodes + s->first_active;
    if (first->next_active == s->first_active) {
        s->first_active = s->last_active = -1;
    } else {
        s->first_active = first->next_active;
    }
    first->next_active = -1;
}

static inline void make_orphan(search *s, int32_t node) {
    const int64_t place = (int64_t)s->first_orphan + s->n_orphans++;
    s->orphans[place < s->ring_size ? place : place - s->ring_size] = node;
    s->nodes[node].parent = ORPHAN;
}

/* Of an arc from a child to its parent and the arc back, the one that flow takes in a tree of this side. */
static inline fcrf_arc *flow_arc(const search *s, int32_t to_parent, const int side) {
    return s->arcs + (side == FCRF_SINK ? to_parent : s->arcs[to_parent].reverse);
}

static inline double smaller(double a, double b) { return a < b ? a : b; }

/* Most flow takes a single arc between two terminals, and needs no search. Returns 0 if it is infinite. */
static int push_short_paths(fcrf_network *network) {
    fcrf_node *nodes = network->nodes;
    fcrf_arc *arcs = network->arcs;
    for (fcrf_node *node = nodes; node < nodes + network->n_nodes; node++) {
        double supply = node->terminal;
        if (!(supply > 0)) {
            continue;
        }
        for (int32_t a = node->first_arc; a < node[1].first_arc; a++) {
            fcrf_node *other = nodes + arcs[a].head;
            const double flow = smaller(smaller(supply, arcs[a].capacity), -smaller(other->terminal, 0));
            if (flow == INFINITY) {
                return 0;
            }
            fcrf_push(arcs, arcs + a, flow);
            other->terminal += flow;
            supply -= flow;
        }
        node->terminal = supply;
    }
    return 1;
}

/* A bit for each of the node's arcs from `first` on: whether it leads out of the tree, and has capacity for its flow.
 * That is unpredictable, so there is no branch on it. */
static inline uint32_t ways_out(const search *s, const fcrf_node *node, int32_t first) {
    const int32_t is_sink = -(node->side == FCRF_SINK);
    const int32_t count = node[1].first_arc - first < 32 ? node[1].first_arc - first : 32;
    uint32_t bits = 0;
    for (int32_t k = 0, a = first; k < count; k++, a++) {
        const int32_t along = a ^ ((a ^ s->arcs[a].reverse) & is_sink);
        bits |= (uint32_t)((s->nodes[s->arcs[a].head].side != node->side) & (s->arcs[along].capacity > 0)) << k;
    }
    return bits;
}

/* Takes free neighbours into the node's tree. Returns an arc from the source's tree to the sink's, or -1. */
static inline int32_t grow(search *s, const fcrf_node *node) {
    for (int64_t first = node->first_arc; first < node[1].first_arc; first += 32) {
        for (uint32_t bits = ways_out(s, node, (int32_t)first); bits; bits &= bits - 1) {
            const int32_t a = (int32_t)first + lowest_bit(bits);
            fcrf_node *other = s->nodes + s->arcs[a].head;
            if (other->side == -node->side) {
                return node->side == FCRF_SOURCE ? a : s->arcs[a].reverse;
            }
            if (!other->side) { /* or a repeated edge has just taken it */
                other->side = node->side;
                s->n_steps++;
                other->parent = s->arcs[a].reverse;
                activate(s, s->arcs[a].head);
            }
        }
    }
    return -1;
}

/* The least capacity between a node and its tree's terminal. */
static inline double bottleneck(search *s, int32_t node, const int side) {
    double least = INFINITY;
    for (int32_t a; (a = s->nodes[node].parent) != TERMINAL; node = s->arcs[a].head) {
        least = smaller(least, flow_arc(s, a, side)->capacity);
        s->n_steps++;
    }
    return smaller(least, side * s->nodes[node].terminal);
}

static inline void push_to_terminal(search *s, int32_t node, double flow, const int side) {
    for (int32_t a; (a = s->nodes[node].parent) != TERMINAL; node = s->arcs[a].head) {
        fcrf_arc *arc = flow_arc(s, a, side);
        fcrf_push(s->arcs, arc, flow);
        if (arc->capacity == 0) {
            make_orphan(s, node);
        }
    }
    s->nodes[node].terminal -= side * flow;
    if (s->nodes[node].terminal == 0) {
        make_orphan(s, node);
    }
}

/* A node's depth, which it then notes along the way to the terminal; or INT32_MAX if that way meets an orphan. */
static inline int32_t find_depth(search *s, fcrf_node *start) {
    int32_t depth = 0;
    fcrf_node *node = start;
    for (; node->checked_at != s->time && node->parent >= 0; depth++) {
        node = s->nodes + s->arcs[node->parent].head;
    }
    s->n_steps += depth;
    if (node->parent == ORPHAN) {
        return INT32_MAX;
    }
    depth += node->depth;
    for (int32_t left = depth; start != node; left--) {
        start->checked_at = s->time;
        start->depth = left;
        start = s->nodes + s->arcs[start->parent].head;
    }
    return depth;
}

/* Gives an orphan the parent that is nearest to the terminal. With none it leaves the tree, and orphans its children.
 */
static inline void adopt(search *s, fcrf_node *node, const int side) {
    int32_t least = INT32_MAX;
    int32_t best = ORPHAN;
    for (int32_t a = node->first_arc; a < node[1].first_arc; a++) {
        fcrf_node *other = s->nodes + s->arcs[a].head;
        if (other->side == side && flow_arc(s, a, side)->capacity > 0) {
            const int32_t depth = find_depth(s, other);
            best = depth < least ? a : best;
            least = depth < least ? depth : least;
        }
    }
    if (best != ORPHAN) {
        node->parent = best;
        node->checked_at = s->time;
        node->depth = least + 1;
        return;
    }
    node->side = 0;
    for (int32_t a = node->first_arc; a < node[1].first_arc; a++) {
        const int32_t other = s->arcs[a].head;
        if (s->nodes[other].side != side) {
            continue;
        }
        if (flow_arc(s, a, side)->capacity > 0) {
            activate(s, other);
        }
        if (s->nodes[other].parent == s->arcs[a].reverse) {
            make_orphan(s, other);
        }
    }
}

static inline int must_stop(search *s, fcrf_watch *watch) {
    const int64_t work = (s->n_steps + 4) * STEP_WORK;
    s->steps_left -= s->n_steps;
    s->n_steps = 0;
    return fcrf_must_stop(watch, work) || s->steps_left < 0;
}

/* Pushes flow along the path through `bridge`, and repairs the trees. Returns 0 if that flow is infinite. */
static int augment(search *s, int32_t bridge, fcrf_watch *watch) {
    fcrf_arc *arc = s->arcs + bridge;
    const int32_t tail = s->arcs[arc->reverse].head;
    const double flow =
        smaller(arc->capacity, smaller(bottleneck(s, tail, FCRF_SOURCE), bottleneck(s, arc->head, FCRF_SINK)));
    if (flow == INFINITY) {
        return 0;
    }
    fcrf_push(s->arcs, arc, flow);
    push_to_terminal(s, tail, flow, FCRF_SOURCE);
    push_to_terminal(s, arc->head, flow, FCRF_SINK);
    s->steps_left += STEPS_PER_PATH;
    if (++s->time == INT32_MAX) {
        for (int32_t node = 0; node < s->ring_size; node++) {
            s->nodes[node].checked_at = 0;
        }
        s->time = 1;
    }
    while (s->n_orphans && !must_stop(s, watch)) {
        fcrf_node *orphan = s->nodes + s->orphans[s->first_orphan];
        s->first_orphan = s->first_orphan + 1 < s->ring_size ? s->first_orphan + 1 : 0;
        s->n_orphans--;
        if (orphan->side == FCRF_SOURCE) {
            adopt(s, orphan, FCRF_SOURCE);
        } else {
            adopt(s, orphan, FCRF_SINK);
        }
    }
    s->first_orphan = 0;
    return 1;
}

fcrf_cut_status fcrf_cut_by_search_trees(fcrf_network *network) {
    search s = {network->nodes, network->arcs, -1, -1, network->queue, network->n_nodes, 0, 0, 0, 0, 0};
    if (!push_short_paths(network)) {
        return FCRF_CUT_FAILED;
    }
    for (int32_t n = 0; n < network->n_nodes; n++) {
        fcrf_node *node = s.nodes + n;
        node->side = (node->terminal > 0) - (node->terminal < 0);
        node->parent = TERMINAL;
        node->next_active = -1;
        node->checked_at = 0;
        node->depth = 1;
        s.steps_left += node->side != 0;
    }
    /* The cut is found once the sink's tree cannot grow, so the source's tree grows only in repairs.
     * The queue is emptied after each node, so the search stays in one part of memory and settles it. */
    for (int32_t first = 0; first < network->n_nodes; first++) {
        if (s.nodes[first].side == FCRF_SINK && grow(&s, s.nodes + first) >= 0) {
            activate(&s, first);
        }
        while (s.first_active >= 0) {
            const fcrf_node *node = s.nodes + s.first_active;
            const int32_t bridge = node->side ? grow(&s, node) : -1;
            if (bridge < 0) {
                drop_first_active(&s);
            } else if (!augment(&s, bridge, &network->watch)) {
                return FCRF_CUT_FAILED;
            }
            if (must_stop(&s, &network->watch)) {
                return network->watch.has_stopped ? FCRF_CUT_FAILED : FCRF_CUT_UNFINISHED;
            }
        }
    }
    return FCRF_CUT_FOUND;
}
