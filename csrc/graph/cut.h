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
    double terminal;     /* the capacity left from the source, or if negative to the sink */
    int32_t first_arc;   /* its arcs end where the next node's begin */
    int32_t parent;      /* the arc to its parent in its tree, or a negative mark: see max_flow.c */
    int32_t next_active; /* itself at the end of the queue, and -1 outside it */
    int32_t checked_at;  /* the augmentation at which `depth` was known to be right */
    int32_t depth;
    int32_t side; /* FCRF_SOURCE, FCRF_SINK, or 0 in neither tree */
} fcrf_node;

enum {
    FCRF_SOURCE = 1,
    FCRF_SINK = -1
};

typedef struct {
    int32_t n_nodes;
    fcrf_node *nodes; /* N + 1 */
    fcrf_arc *arcs;   /* 2 E */
    int32_t *orphans; /* N */
    fcrf_watch watch;
} fcrf_network;

/* Pushes the most flow. The nodes whose side is then FCRF_SINK are the smallest sink side of a minimum cut.
 * Capacities may be infinite. Returns 0 if the flow is too, or if it was stopped. */
int fcrf_max_flow(fcrf_network *);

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

/* Points the arrays into `memory`, and joins the arcs. With NULL memory it only measures. */
size_t fcrf_expansion_place(fcrf_expansion *, char *memory);

/* Moves the best set of variables to the state alpha, if that raises the score. Returns how many moved, or -1 if every
 * such move is forbidden. Each edge must have score(a, b) + score(alpha, alpha) >= score(a, alpha) + score(alpha, b).
 */
int64_t fcrf_expand(fcrf_expansion *, int32_t alpha, int32_t *states);

#endif
