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
 * the lowest, and a root that rises too far behind the sweep sits out the rest of it. Before each sweep the trees are
 * taken apart, and a search sets each level to the distance from a deficit. It leaves out the nodes that have none. */
#include "../simd/base.h"
#include "cut.h"

#define NONE (-1)
#define NO_LEVEL INT32_MAX /* of a node that cannot reach a deficit */

#define STEP_WORK 16 /* of looking at one arc, in multiplications */

/* How many levels behind a sweep a root may be. Less takes more sweeps, and more takes more rises in vain. */
#define LEAST_LAG 24

#define MANY_ARCS 32
#define AHEAD 24 /* nodes between two stages of prefetching */

typedef struct {
    fcrf_node *nodes;
    fcrf_link *links;
    fcrf_arc *arcs;
    int32_t n_nodes;
    int32_t *queue;      /* of a search, or the stack of a walk */
    int32_t *first_root; /* for each level */
    int32_t first_late;  /* of the roots that wait for the next sweep */
    int32_t n_reached;   /* by the last search */
    int32_t highest;     /* no root waits above this level */
    int64_t n_walked;    /* nodes without a way down, in the last sweep */
    fcrf_watch *watch;
} forest;

static inline int must_stop(const forest *f, const fcrf_link *link) {
    return fcrf_must_stop(f->watch, (int64_t)(link[1].first_arc - link->first_arc + 1) * STEP_WORK);
}

/* Fills the arcs that leave a node of infinite excess. Where an arc is infinite too, so is the excess at its head.
 * No such node can then reach a deficit, so all later flow is finite. Returns 0 if there is no finite cut. */
static int spread_infinity(const forest *f, int32_t start) {
    int32_t *stack = f->queue;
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

static inline void prepend(const forest *f, int32_t *first, int32_t root) {
    f->nodes[root].next_root = *first;
    *first = root;
}

/* Lets a root that has excess wait for its turn. */
static inline void enlist(forest *f, int32_t root) {
    const int32_t level = f->links[root].level;
    prepend(f, f->first_root + level, root);
    f->highest = level > f->highest ? level : f->highest;
}

/* ---- The search from the deficits ---- */

/* The nodes of a level lie far apart in memory. Each stage reads what the one before it has fetched. */
INLINE void prefetch_queue(const fcrf_link *links, const fcrf_arc *arcs, const int32_t *next) {
    const fcrf_link *link = links + next[2 * AHEAD];
    PREFETCH(arcs + link->first_arc);
    PREFETCH(arcs + link[1].first_arc);
    link = links + next[AHEAD];
    for (const fcrf_arc *arc = arcs + link->first_arc; arc < arcs + link[1].first_arc; arc++) {
        PREFETCH(links + arc->head);
        PREFETCH(arcs + arc->reverse);
    }
}

/* Breadth first. No new deficit ever arises, so they are all on level 0 already. */
static void set_levels(forest *f) {
    fcrf_link *links = f->links;
    const fcrf_arc *arcs = f->arcs;
    int32_t *queue = f->queue;
    int32_t size = 0;
    for (int32_t n = 0, n_nodes = f->n_nodes; n < n_nodes; n++) {
        links[n].up = NONE;
        if (links[n].level == 0 && f->nodes[n].terminal < 0) {
            queue[size++] = n;
        } else {
            links[n].level = NO_LEVEL;
        }
    }
    for (int32_t next = 0; next < size && !must_stop(f, links + queue[next]); next++) {
        if (size - next > 2 * AHEAD) {
            prefetch_queue(links, arcs, queue + next);
        }
        const fcrf_link *link = links + queue[next];
        const int32_t above = link->level + 1;
        for (const fcrf_arc *arc = arcs + link->first_arc, *end = arcs + link[1].first_arc; arc < end; arc++) {
            if (links[arc->head].level == NO_LEVEL && arcs[arc->reverse].capacity > 0) {
                links[arc->head].level = above;
                queue[size++] = arc->head;
            }
        }
    }
    f->n_reached = size;
}

/* Enlists the late roots that can still reach a deficit, and returns whether there is one. */
static int enlist_late(forest *f) {
    for (int32_t root = f->first_late, next; root != NONE; root = next) {
        next = f->nodes[root].next_root;
        if (f->links[root].level != NO_LEVEL) {
            enlist(f, root);
        }
    }
    f->first_late = NONE;
    return f->highest != NONE;
}

/* ---- A sweep ---- */

/* Turns a tree so that its node `n` is on top, and hangs it from the arc `up`. The nodes between `n` and the old root
 * go back to `level`. */
static inline void hang(const forest *f, int32_t n, int32_t up, int32_t level) {
    for (int32_t parent = f->arcs[up].head;;) {
        const fcrf_link old = f->links[n];
        f->links[n] = (fcrf_link){level, old.first_arc, up, parent};
        if (old.up == NONE) {
            return;
        }
        up = f->arcs[old.up].reverse;
        parent = n;
        n = old.parent;
    }
}

/* Moves a node's excess to its root. What an arc cannot take stays below it, at a new root. */
static inline void push_to_root(forest *f, int32_t n) {
    double flow = f->nodes[n].terminal;
    f->nodes[n].terminal = 0;
    for (; f->links[n].up != NONE && flow > 0; n = f->links[n].parent) {
        fcrf_arc *arc = f->arcs + f->links[n].up;
        if (flow > arc->capacity) {
            f->nodes[n].terminal = flow - arc->capacity;
            f->links[n].up = NONE;
            enlist(f, n);
            flow = arc->capacity;
        }
        fcrf_push(f->arcs, arc, flow);
        f->watch->work += STEP_WORK;
    }
    fcrf_node *node = f->nodes + n;
    if (node->terminal <= 0 && node->terminal + flow > 0) {
        enlist(f, n);
    }
    node->terminal += flow;
}

static inline int is_way_down(const forest *f, const fcrf_arc *arc, int32_t level) {
    return (f->links[arc->head].level == level - 1) & (arc->capacity > 0);
}

/* Where to begin on the arcs of a node that has many: at its next way down, if it has one. Such a node may merge as
 * often as it has arcs, and must not look at all of them each time. */
static int32_t resume(const forest *f, int32_t n) {
    fcrf_node *node = f->nodes + n;
    for (; node->current_arc < node[1].first_arc; node->current_arc++) {
        if (is_way_down(f, f->arcs + node->current_arc, f->links[n].level)) {
            return node->current_arc;
        }
    }
    return node->current_arc = node->first_arc;
}

/* Walks the part of a tree that is on its root's level, depth first, and merges at the first way down. A node that has
 * none rises. At a merge that is undone for the ancestors, whose children may not all have risen. Returns whether the
 * root rose. */
static inline int merge_or_rise(forest *f, int32_t root) {
    fcrf_link *links = f->links;
    const fcrf_arc *arcs = f->arcs;
    const int32_t level = links[root].level;
    int32_t *stack = f->queue;
    int32_t size = 0;
    stack[size++] = root;
    while (size) {
        const int32_t n = stack[--size];
        const int32_t first = links[n].first_arc, end = links[n + 1].first_arc;
        if (must_stop(f, links + n)) {
            return 0;
        }
        for (int32_t a = end - first > MANY_ARCS ? resume(f, n) : first; a < end; a++) {
            const fcrf_link *other = links + arcs[a].head;
            PREFETCH(arcs + arcs[a].reverse);
            if (is_way_down(f, arcs + a, level)) {
                hang(f, n, a, level);
                push_to_root(f, root);
                return 0;
            }
            if ((other->level == level) & (other->up == arcs[a].reverse)) {
                stack[size++] = arcs[a].head;
            }
        }
        links[n].level++;
        f->n_walked++;
    }
    return 1;
}

static void sweep(forest *f, int32_t lag) {
    int32_t ceiling = f->n_nodes;
    f->n_walked = 0;
    while (f->highest != NONE && !f->watch->has_stopped) {
        const int32_t root = f->first_root[f->highest];
        ceiling = lag < ceiling - f->highest ? f->highest + lag : ceiling;
        if (root == NONE) {
            f->highest--;
            continue;
        }
        f->first_root[f->highest] = f->nodes[root].next_root;
        if (!merge_or_rise(f, root)) {
            continue;
        }
        if (f->links[root].level <= ceiling) {
            enlist(f, root);
        } else {
            prepend(f, &f->first_late, root);
        }
    }
}

/* Keeps the sweeps about as costly as the searches between them. */
static int32_t next_lag(const forest *f, int32_t lag) {
    if (f->n_walked < f->n_reached / 4 && lag < f->n_nodes) {
        return 2 * lag;
    }
    return f->n_walked > f->n_reached && lag > LEAST_LAG ? lag / 2 : lag;
}

fcrf_cut_status fcrf_cut_by_pseudoflow(fcrf_network *network) {
    forest f = {
        .nodes = network->nodes,
        .links = network->links,
        .arcs = network->arcs,
        .n_nodes = network->n_nodes,
        .queue = network->queue,
        .first_root = network->first_root,
        .first_late = NONE,
        .highest = NONE,
        .watch = &network->watch,
    };
    for (int32_t n = 0; n < f.n_nodes; n++) {
        if (f.nodes[n].terminal == INFINITY && !spread_infinity(&f, n)) {
            return FCRF_CUT_FAILED;
        }
    }
    for (int32_t n = f.n_nodes; n >= 0; n--) {
        f.links[n] = (fcrf_link){.first_arc = f.nodes[n].first_arc};
        f.nodes[n].current_arc = f.nodes[n].first_arc;
        f.first_root[n] = NONE; /* as a sweep leaves it */
        if (f.nodes[n].terminal > 0) {
            prepend(&f, &f.first_late, n);
        }
    }
    int32_t lag = LEAST_LAG;
    for (set_levels(&f); !f.watch->has_stopped && enlist_late(&f); set_levels(&f)) {
        sweep(&f, lag);
        lag = next_lag(&f, lag);
    }
    for (int32_t n = 0; n < f.n_nodes; n++) {
        f.nodes[n].side = f.links[n].level == NO_LEVEL ? FCRF_SOURCE : FCRF_SINK;
    }
    return f.watch->has_stopped ? FCRF_CUT_FAILED : FCRF_CUT_FOUND;
}
