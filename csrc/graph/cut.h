/* Minimum cuts, and the moves of alpha-expansion that they find. N counts variables, and E edges. */
#ifndef FASTCRF_CUT_H
#define FASTCRF_CUT_H

#include <stddef.h>
#include <stdint.h>

#include "../interrupt.h"

typedef struct {
    double capacity; /* that is left */
    int32_t head;    /* the node that it leads to */
    int32_t reverse; /* the arc back */
} fcrf_arc;

typedef struct {
    double terminal; /* the capacity left from the source, which is an excess; or if negative to the sink, a deficit */
    int32_t first_arc; /* its arcs end where the next node's begin */
    int32_t parent;    /* the arc to its parent in its search tree, or a negative mark */
    int32_t side;      /* FCRF_SOURCE, FCRF_SINK, or 0 in neither tree */
    union {
        struct {                 /* in search_trees.c */
            int32_t next_active; /* itself at the end of the queue, and -1 outside it */
            int32_t checked_at;  /* the augmentation at which `depth` was known to be right */
            int32_t depth;
        };
        struct {                 /* in pseudoflow.c */
            int32_t next_root;   /* of those that wait on its level */
            int32_t current_arc; /* where a node with many arcs last found a way down */
        };
    };
} fcrf_node;

/* All that pseudoflow reads of a node that it only passes. It is small, so that more of them stay in the cache. */
typedef struct {
    int32_t level;
    int32_t first_arc; /* as in the node */
    int32_t up;        /* the arc to its parent, or -1 at a root */
    int32_t parent;
} fcrf_link;

enum {
    FCRF_SOURCE = 1,
    FCRF_SINK = -1
};

typedef struct {
    int32_t n_nodes;
    fcrf_node *nodes;    /* N + 1 */
    fcrf_link *links;    /* N + 1 */
    fcrf_arc *arcs;      /* 2 E */
    int32_t *queue;      /* N */
    int32_t *first_root; /* N + 1: for each level, of the roots that wait there */
    fcrf_watch watch;
} fcrf_network;

static inline void fcrf_push(fcrf_arc *arcs, fcrf_arc *arc, double flow) {
    arc->capacity -= flow;
    arcs[arc->reverse].capacity += flow;
}

typedef enum {
    FCRF_CUT_FAILED,    /* every cut is infinite, or the search was stopped */
    FCRF_CUT_FOUND,     /* the nodes whose side is FCRF_SINK are the smallest sink side of a minimum cut */
    FCRF_CUT_UNFINISHED /* the capacities that are left have the same minimum cuts */
} fcrf_cut_status;

/* Two ways to a minimum cut. Capacities may be infinite. The first is the faster where flow takes short paths, and
 * gives up where it does not. The second always finishes. */
fcrf_cut_status fcrf_cut_by_search_trees(fcrf_network *);
fcrf_cut_status fcrf_cut_by_pseudoflow(fcrf_network *);

/* Scores of variables and of their pairs. -inf is allowed in `unary`, and off the diagonal of a 2 x 2 table. */
typedef struct {
    int64_t n_edges;
    int is_binary;               /* whether no variable has over two states, so that one move is the last */
    const int64_t *starts;       /* N + 1: where each variable's states begin */
    const double *unary;         /* for each state */
    const int32_t *ends;         /* E x 2: two variables with equally many states */
    const double *weights;       /* E: what an edge without a table scores where its states agree */
    const int64_t *table_starts; /* E: an edge's square table in `tables`, or -1. NULL where no edge has one */
    const double *tables;
    int32_t *arc_of; /* E: from an edge's first end to its second */
    fcrf_network network;
} fcrf_expansion;

/* Whether all edges have one positive weight, and each variable's allowed states one score. Then only the number of
 * edges that are cut counts. */
int fcrf_expansion_only_counts_edges(const fcrf_expansion *);

/* Points the arrays into `memory`, and joins the arcs. With NULL memory it only measures. */
size_t fcrf_expansion_place(fcrf_expansion *, char *memory);

/* Moves the best set of variables to the state alpha, if that raises the score. Returns how many moved, or -1 if every
 * such move is forbidden. Each edge must have score(a, b) + score(alpha, alpha) >= score(a, alpha) + score(alpha, b).
 */
int64_t fcrf_expand(fcrf_expansion *, int32_t alpha, int32_t *states);

#endif
