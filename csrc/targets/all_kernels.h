/* Every kernel, compiled against the vector operations that the including file has defined. */
#include "../simd/elementary.h"
#include "../chain/rows.h"
#include "../chain/vectors.h"
#include "../chain/terms.h"
#include "../chain/lattice.h"
#include "../chain/posterior.h"
#include "../chain/viterbi.h"
#include "../chain/anchors.h"
#include "../chain/stretches.h"
#include "../chain/span_posterior.h"
#include "../learning/sparsity.h"
#include "../learning/gradient.h"
#include "../learning/quasi_newton.h"
#include "../learning/plan.h"
#include "../learning/held.h"
#include "../learning/dual.h"
#include "../learning/descent.h"
#include "../learning/decay.h"
#include "../learning/margin.h"
#include "../image/simplices.h"
#include "../image/mean_field.h"

typedef float real; /* graph/precise.c compiles the same kernel with double */
#include "../graph/belief.h"

#define KERNEL_TABLE(title)                         \
    {                                               \
        .name = title,                              \
        .width = WIDTH,                             \
        .add_scores = add_scores,                   \
        .add_vector_scores = add_vector_scores,     \
        .sum_terms = sum_terms,                     \
        .prepare = prepare,                         \
        .centre_rows = centre_rows,                 \
        .path_score = path_score,                   \
        .finish_lattice = finish_lattice,           \
        .viterbi = viterbi,                         \
        .posterior = posterior,                     \
        .decode_stretches = decode_stretches,       \
        .span_posterior = span_posterior,           \
        .gradient = gradient,                       \
        .dual_steps = dual_steps,                   \
        .line_point = line_point,                   \
        .penalised_slope = penalised_slope,         \
        .descend_rows = descend_rows,               \
        .descend_transitions = descend_transitions, \
        .decay_step = decay_step,                   \
        .fold_scale = fold_scale,                   \
        .margin_steps = margin_steps,               \
        .dot_rows = dot_rows,                       \
        .mix_rows = mix_rows,                       \
        .find_simplices = find_simplices,           \
        .visit_band = visit_band,                   \
        .exchange_rows = exchange_rows,             \
        .blur_rows = blur_rows,                     \
        .beliefs = BELIEF_TABLE,                    \
    }
