/* A minimum cut by pseudoflow (Hochbaum, 2008), with the highest level first.
 *
 * Flow need not be conserved: a push along an arc moves excess from its tail to its head, and changes every cut by the
 * same amount. When no excess can reach a deficit, the nodes that can reach one are the smallest sink side.
 *
 * The nodes form a forest, in which only roots have an excess or a deficit. A tree with excess hangs itself from a node
 * of another tree, and pushes its excess towards that root. It splits wherever an arc is too narrow. So excess gathers
 * and travels in bulk, however long its way is.
 *
 * Levels guide it. A deficit is on level 0, and
 *
 *   level(u) <= level(v) + 1    for each arc (u, v) that has capacity,
 *   level(u) >= level(v)        where v is u's parent.
 *
 * A "way down" is an arc that has capacity and leads one level down. A tree merges only along one, and a node rises
 * when it has none. Levels never fall, and are below N at any node that can reach a deficit, so the work ends.
 *
 * Excess that is shut in would rise for long before that shows. So the work goes in sweeps, from the highest level to
 * the lowest, and a root that rises too far behind the sweep sits out the rest of it. Before each sweep, a search from
 * the deficits sets every level as high as the rules allow, and leaves out the nodes that it does not reach. */
#include "../simd/base.h"
#include "cut.h"

#define NONE (-1)
#define NO_LEVEL INT32_MAX /* of a node that cannot reach a deficit */

#define STEP_WORK 16 /* of looking at one arc, in multiplications */

/* How many levels behind a sweep a root may be. Less takes more sweeps, and more takes more rises in vain. */
#define LEAST_LAG 24
#define LEVELS_PER_LAG 64 /* so many levels add one to that */

typedef struct {
    fcrf_node *nodes;
    fcrf_arc *arcs;
    int32_t n_nodes;
    int32_t *first_root; /* for each level */
    int32_t *reached;    /* by the last search, in order */
    int32_t n_reached;
    int32_t top;     /* the last of the levels that is in use */
    int32_t highest; /* no root waits above this level */
    fcrf_watch *watch;
} forest;

static inline int must_stop(const forest *f, const fcrf_node *node) {
    return fcrf_must_stop(f->watch, (int64_t)(node[1].first_arc - node->first_arc + 1) * STEP_WORK);
}

/* Fills the arcs that leave a node of infinite excess. Where an arc is infinite too, so is the excess at its head.
 * No such node can then reach a deficit, so all later flow is finite. Returns 0 if there is no finite cut. */
static int spread_infinity(const forest *f, int32_t start) {
    int32_t *stack = f->reached;
    int32_t size = 0;
    stack[size++] = start;
    while (size) {
        const fcrf_node *node = f->nodes + stack[--size];
        for (fcrf_arc *arc = f->arcs + node->first_arc; arc < f->arcs + node[1].first_arc; arc++) {
            fcrf_node *other = f->nodes + arc->head;
            if (other->terminal == INFINITY) {
                continue;
            }
            if (arc->capacity < INFINITY) {
                other->terminal += arc->capacity;
                fcrf_push(f->arcs, arc, arc->capacity);
            } else if (other->terminal == -INFINITY) {
                return 0;
            } else {
                other->terminal = INFINITY;
                stack[size++] = arc->head;
            }
        }
    }
    return 1;
}

/* Lets a root that has excess wait for its turn. */
static inline void enlist(forest *f, int32_t root) {
    const int32_t level = f->nodes[root].level;
    f->nodes[root].next_root = f->first_root[level];
    f->first_root[level] = root;
    f->highest = level > f->highest ? level : f->highest;
}

/* ---- The search from the deficits ---- */

/* Gives the top level to a node and its ancestors, where they have none. A parent that has no capacity to its child
 * loses the child instead, so that only nodes which can reach a deficit get a level. */
static inline void reach(forest *f, int32_t n) {
    while (f->nodes[n].level == NO_LEVEL) {
        fcrf_node *node = f->nodes + n;
        node->level = f->top;
        node->current_arc = node->first_arc;
        f->reached[f->n_reached++] = n;
        if (node->parent != NONE && f->arcs[f->arcs[node->parent].reverse].capacity == 0) {
            node->parent = NONE;
        }
        if (node->parent != NONE) {
            n = f->arcs[node->parent].head;
        } else if (node->terminal > 0) {
            enlist(f, n);
        }
    }
}

static inline void reach_neighbours(forest *f, const fcrf_node *node) {
    for (const fcrf_arc *arc = f->arcs + node->first_arc; arc < f->arcs + node[1].first_arc; arc++) {
        if (f->nodes[arc->head].level == NO_LEVEL && f->arcs[arc->reverse].capacity > 0) {
            reach(f, arc->head);
        }
    }
}

/* The nodes of a level lie far apart in memory. */
static inline void prefetch_after(const forest *f, int32_t place) {
    if (place + 16 < f->n_reached) {
        const fcrf_node *soon = f->nodes + f->reached[place + 16];
        PREFETCH(f->arcs + soon->first_arc);
        PREFETCH(f->arcs + soon[1].first_arc);
        soon = f->nodes + f->reached[place + 8];
        for (const fcrf_arc *arc = f->arcs + soon->first_arc; arc < f->arcs + soon[1].first_arc; arc++) {
            PREFETCH(f->nodes + arc->head);
            PREFETCH(f->arcs + arc->reverse);
        }
    }
}

/* Breadth first. */
static void set_levels(forest *f) {
    f->n_reached = 0;
    f->top = 0;
    f->highest = NONE;
    for (int32_t n = 0; n < f->n_nodes; n++) {
        f->nodes[n].level = NO_LEVEL;
        if (f->nodes[n].terminal < 0) {
            reach(f, n);
        }
    }
    f->first_root[0] = NONE;
    for (int32_t next = 0; next < f->n_reached;) {
        const int32_t end = f->n_reached;
        f->first_root[++f->top] = NONE;
        for (; next < end; next++) {
            const fcrf_node *node = f->nodes + f->reached[next];
            if (must_stop(f, node)) {
                return;
            }
            prefetch_after(f, next);
            reach_neighbours(f, node);
        }
    }
}

/* ---- A sweep ---- */

/* Turns a tree so that its node `n` is on top, and hangs it from the arc `up`. */
static inline void hang(const forest *f, int32_t n, int32_t up) {
    for (int32_t old; (old = f->nodes[n].parent) != NONE; n = f->arcs[old].head) {
        f->nodes[n].parent = up;
        up = f->arcs[old].reverse;
    }
    f->nodes[n].parent = up;
}

/* Moves a node's excess to its root. What an arc cannot take stays below it, at a new root. */
static inline void push_to_root(forest *f, int32_t n) {
    fcrf_node *node = f->nodes + n;
    double flow = node->terminal;
    node->terminal = 0;
    while (node->parent != NONE && flow > 0) {
        fcrf_arc *arc = f->arcs + node->parent;
        if (flow > arc->capacity) {
            node->terminal = flow - arc->capacity;
            node->parent = NONE;
            enlist(f, n);
            flow = arc->capacity;
        }
        fcrf_push(f->arcs, arc, flow);
        n = arc->head;
        node = f->nodes + n;
        f->watch->work += STEP_WORK;
    }
    if (node->terminal <= 0 && node->terminal + flow > 0) {
        enlist(f, n);
    }
    node->terminal += flow;
}

static inline int32_t find_way_down(const forest *f, fcrf_node *node) {
    int32_t a = node->current_arc;
    for (; a < node[1].first_arc; a++) {
        if (f->nodes[f->arcs[a].head].level == node->level - 1 && f->arcs[a].capacity > 0) {
            return node->current_arc = a;
        }
    }
    node->current_arc = a;
    return NONE;
}

/* The first child on the node's own level, from the arc `first` on; or NONE. */
static inline int32_t find_child(const forest *f, const fcrf_node *node, int32_t first) {
    for (const fcrf_arc *arc = f->arcs + first; arc < f->arcs + node[1].first_arc; arc++) {
        const fcrf_node *other = f->nodes + arc->head;
        if ((other->level == node->level) & (other->parent == arc->reverse)) {
            return arc->head;
        }
    }
    return NONE;
}

/* Walks the part of a tree that is on its root's level, and merges at the first way down. A node that has none rises,
 * after its children. Returns whether the root rose. */
static inline int merge_or_rise(forest *f, int32_t root) {
    int32_t n = root;
    int32_t first = f->nodes[n].first_arc; /* of the arcs that may still lead to a child */
    for (;;) {
        fcrf_node *node = f->nodes + n;
        const int32_t down = find_way_down(f, node);
        if (down != NONE) {
            hang(f, n, down);
            push_to_root(f, root);
            return 0;
        }
        const int32_t child = find_child(f, node, first);
        if (child != NONE) {
            n = child;
            first = f->nodes[n].first_arc;
            continue;
        }
        node->level++;
        node->current_arc = node->first_arc;
        if (n == root || must_stop(f, node)) {
            return n == root;
        }
        const fcrf_arc *up = f->arcs + node->parent;
        n = up->head;
        first = up->reverse + 1;
    }
}

static void sweep(forest *f) {
    const int32_t lag = LEAST_LAG + f->top / LEVELS_PER_LAG;
    int32_t ceiling = f->highest + lag < f->n_nodes ? f->highest + lag : f->n_nodes;
    while (f->top < ceiling) {
        f->first_root[++f->top] = NONE;
    }
    while (f->highest != NONE) {
        const int32_t root = f->first_root[f->highest];
        if (root == NONE) {
            f->highest--;
            ceiling = f->highest + lag < ceiling ? f->highest + lag : ceiling;
            continue;
        }
        const fcrf_node *node = f->nodes + root;
        if (must_stop(f, node)) {
            return;
        }
        f->first_root[f->highest] = node->next_root;
        if (merge_or_rise(f, root) && node->level <= ceiling) {
            enlist(f, root);
        }
    }
}

fcrf_cut_status fcrf_cut_by_pseudoflow(fcrf_network *network) {
    forest f = {
        .nodes = network->nodes,
        .arcs = network->arcs,
        .n_nodes = network->n_nodes,
        .first_root = network->first_root,
        .reached = network->queue,
        .watch = &network->watch,
    };
    for (int32_t n = 0; n < f.n_nodes; n++) {
        f.nodes[n].parent = NONE;
        if (f.nodes[n].terminal == INFINITY && !spread_infinity(&f, n)) {
            return FCRF_CUT_FAILED;
        }
    }
    for (set_levels(&f); f.highest != NONE && !f.watch->has_stopped; set_levels(&f)) {
        sweep(&f);
    }
    for (int32_t n = 0; n < f.n_nodes; n++) {
        f.nodes[n].side = f.nodes[n].level == NO_LEVEL ? FCRF_SOURCE : FCRF_SINK;
    }
    return f.watch->has_stopped ? FCRF_CUT_FAILED : FCRF_CUT_FOUND;
}
