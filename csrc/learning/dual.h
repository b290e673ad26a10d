/* Stochastic dual coordinate ascent (Le Priol, Piche and Lacoste-Julien, arXiv 1712.08577).
 *
 * Each block of sequences holds marginals of its own, at first its gold labels. With surplus = observed counts minus
 * the counts that those marginals expect, the weights are shrink(surplus, c1) / (2 c2). A step moves one block's
 * marginals a share g of the way to the model's, q, where the dual objective stops rising:
 *
 *   damping * sum of d * log(q / (held + g d))  =  g * |change in expected counts|^2 / (2 c2),     d = q - held
 *
 * The left side stands in for the slope of the chain's entropy, which would need every position's pair marginals.
 * It counts tokens that move together more than once, so the damping shrinks with their likeness. A step is thus a
 * heuristic, and the caller checks the true objective. Each attribute may have a c2 of its own: gain = 1 / (2 c2).
 *
 * The held marginals are those of a mixture of the models met so far. Entropy is concave, so the same mixture of those
 * models' entropies is a lower bound on its own, and gives a value of the dual that the optimum is not below.
 *
 * What is stored is a residual: the held marginals less the observed ones. Under partial labels, the observed ones are
 * the marginals of the paths that fit. Each step finds them anew, so it is also a step of EM for its block.
 *
 * A long sequence would take tiny steps, so its parts take their own. A part's marginals come from its tokens and a
 * margin, whose outer token is fixed at its gold label. A chain soon forgets, so they are nearly those of the whole.
 * But neighbours then hold different mixtures, which are no chain's marginals, so parts give no value of the dual. */

#define DUAL_TINY 1e-9f /* keeps the logarithms finite */

/* The left side above without the damping, and minus its derivative by g. */
static float entropy_slope(const float *model, const float *moves, int64_t size, float g, float *curvature) {
    vec slope = v_set(0);
    vec bend = v_set(0);
    for (int64_t k = 0; k < size; k += WIDTH) {
        vec q = v_add(v_load(model + k), v_set(DUAL_TINY));
        vec d = v_load(moves + k);
        vec inverse = v_div(v_set(1), v_max(v_fma(d, v_set(g - 1), q), v_set(DUAL_TINY)));
        slope = v_fma(d, v_rough_log(v_mul(q, inverse)), slope);
        bend = v_fma(v_mul(d, d), inverse, bend);
    }
    *curvature = v_sum(bend);
    return v_sum(slope);
}

/* About 1 / k where k neighbours make the same move, and so have the entropy of one token. */
INLINE float independence(const float *moves, int64_t stride, int64_t length) {
    vec own = v_set(0);
    vec shared = v_set(0);
    for (int64_t k = 0; k < length * stride; k += WIDTH) {
        own = v_fma(v_load(moves + k), v_load(moves + k), own);
        if (k >= stride) {
            shared = v_fma(v_load(moves + k), v_load(moves + k - stride), shared);
        }
    }
    return v_sum(shared) > 0 ? 1 - v_sum(shared) / v_sum(own) : 1;
}

/* Solves entropy_slope(g) = g * stiffness, by Newton's method on log g from the root for a quadratic entropy.
 * `gap` is the slope at 0. */
static float step_share(const float *model, const float *moves, int64_t size, float gap, float stiffness) {
    float g = gap / (gap + stiffness);
    for (int round = 0; round < 4; round++) {
        float curvature;
        float excess = entropy_slope(model, moves, size, g, &curvature) - g * stiffness;
        float ratio = excess / (g * (curvature + stiffness));
        g = ratio > 0 ? g * (1 + ratio) : g / (1 - ratio);
        if (!(g < 1)) {
            return 1;
        }
        if (fabsf(ratio) < 0.2f) {
            break;
        }
    }
    return g;
}

/* One block, and the parts of the workspace that its step uses. Pairs are summed over the block, unless edge attributes
 * make them differ by position. */
typedef struct {
    int64_t block, following;
    int64_t first, length;       /* of its own tokens */
    int64_t n_leading, n_scored; /* the tokens of the margin before those, and of all that are scored */
    float *residuals, *model, *moves;
    float *scored_moves; /* they begin with the margin's, which are 0 */
    float *pair_residuals, *pair_moves;
    held_rows held, held_pairs;
    int64_t n_pair_rows;
} block_step;

INLINE block_step place_step(const fcrf_weights *weights, int64_t block, int64_t following, fcrf_dual *dual,
                             fcrf_workspace *workspace) {
    const fcrf_block own = dual->blocks[block];
    const int64_t n_labels = weights->transitions.n_labels;
    const int64_t length = own.end - own.first;
    const int64_t token = own.first_held;
    const int64_t margin = (own.first - own.first_scored) * weights->transitions.stride;
    const int64_t skipped = weights->edges.stride; /* no step leads into position 0 */
    return (block_step){
        .block = block,
        .following = following,
        .first = own.first,
        .length = length,
        .n_leading = own.first - own.first_scored,
        .n_scored = own.end_scored - own.first_scored,
        .residuals = workspace->marginals + margin,
        .model = workspace->clamped + margin,
        .moves = workspace->alpha + margin,
        .scored_moves = workspace->alpha,
        .held = held_at(dual, token * n_labels, 1),
        .pair_residuals = workspace->pairs + skipped,
        .pair_moves = dual->pair_moves + skipped,
        .held_pairs =
            held_at(dual, dual->first_pair + (skipped ? token : block) * n_labels * n_labels, skipped ? 1 : length),
        .n_pair_rows = (skipped ? length - 1 : 1) * n_labels,
    };
}

/* Fills the workspace's emissions, and returns the block's transitions. */
static const fcrf_transitions *score_block(const fcrf_weights *weights, const fcrf_corpus *corpus,
                                           const block_step *step, fcrf_dual *dual, fcrf_workspace *workspace) {
    const int64_t stride = weights->states.stride;
    memset(workspace->emissions, 0, (size_t)(step->n_scored * stride) * sizeof(float));
    add_planned_scores(&weights->states, &dual->states, step->block, dual->responses, workspace->emissions);
    for (int64_t id = 0; id < corpus->vectors.n_elements; id++) {
        const fcrf_response response = dual->responses[dual->buckets[id]];
        for (int64_t k = id * stride; k < (id + 1) * stride; k += WIDTH) {
            v_store(dual->element_weights + k, v_weight(v_load(weights->states.dense + k), response));
        }
    }
    const fcrf_rows elements = {.stride = stride, .dense = dual->element_weights};
    add_vector_scores(&elements, &corpus->vectors, step->first - step->n_leading, step->n_scored, workspace->emissions);
    if (!weights->edges.stride) {
        return &weights->transitions;
    }
    repeat_transitions(&weights->transitions, step->length, workspace);
    add_planned_scores(&weights->edges, &dual->edges, step->block, dual->responses, workspace->varying.scores);
    return prepare_varying(step->length, FCRF_FOR_POSTERIOR, workspace);
}

/* Writes q over workspace->clamped, after sequence_loss. Where a label is unknown, the residual is not q less a point,
 * and the larger of the two marginals stands in for q. */
INLINE void recover_model(const int32_t *gold, int64_t stride, int64_t length, fcrf_workspace *workspace) {
    for (int64_t t = 0; t < length; t++) {
        float *model = workspace->clamped + t * stride;
        for (int64_t j = 0; j < stride; j += WIDTH) {
            const vec residual = v_load(workspace->marginals + t * stride + j);
            v_store(model + j, gold[t] >= 0 ? residual : v_add(v_load(model + j), v_max(residual, v_set(0))));
        }
        if (gold[t] >= 0) {
            model[gold[t]] += 1;
        }
    }
}

INLINE void skip_tokens(fcrf_workspace *workspace, int64_t n_floats) {
    workspace->emissions += n_floats;
    workspace->marginals += n_floats;
    workspace->clamped += n_floats;
}

/* Returns the loss of a block of whole sequences. Unless it is only measured, writes its residuals and its model. */
INLINE double find_residuals(const fcrf_weights *weights, const fcrf_transitions *transitions,
                             const fcrf_corpus *corpus, int64_t stride, const block_step *step, const fcrf_dual *dual,
                             fcrf_workspace *workspace) {
    const int has_residuals = dual->action != FCRF_MEASURE;
    double loss = 0;
    for (int64_t s = dual->blocks[step->block].first_sequence; s < dual->blocks[step->block].end_sequence; s++) {
        const int64_t first = corpus->bounds[s];
        const int64_t length = corpus->bounds[s + 1] - first;
        if (length) {
            add_ends(weights, length, workspace->emissions);
            loss += sequence_loss(transitions, corpus, first, length, 1, has_residuals, workspace);
            recover_model(corpus->gold + first, stride, has_residuals ? length : 0, workspace);
            skip_tokens(workspace, length * stride);
        }
    }
    skip_tokens(workspace, -step->length * stride);
    return loss;
}

/* Ends a part's scores at one side: with `at_end` where its sequence ends too, and otherwise at the gold label. */
INLINE void close_part(float *emissions, int64_t stride, int is_end, const float *at_end, int32_t gold) {
    for (int64_t j = 0; j < stride; j++) {
        emissions[j] = is_end ? emissions[j] + (at_end ? at_end[j] : 0) : j == gold ? 0 : -INFINITY;
    }
}

/* Writes the residuals and the model of a part, which has full labels. Its pairs are those that end in its own tokens.
 * Returns 0 if float32 cannot settle it. */
static int find_part_residuals(const fcrf_weights *weights, const fcrf_corpus *corpus, const block_step *step,
                               const fcrf_dual *dual, fcrf_workspace *workspace) {
    const fcrf_transitions *transitions = &weights->transitions;
    const fcrf_block own = dual->blocks[step->block];
    const int64_t stride = transitions->stride;
    const int32_t *gold = corpus->gold + own.first_scored;
    close_part(workspace->emissions, stride, own.first_scored == corpus->bounds[own.first_sequence], weights->start,
               gold[0]);
    close_part(workspace->emissions + (step->n_scored - 1) * stride, stride,
               own.end_scored == corpus->bounds[own.end_sequence], weights->end, gold[step->n_scored - 1]);
    posterior(transitions, step->n_scored, workspace, workspace->marginals, NULL, 0);
    if (workspace->was_redone) {
        return 0;
    }
    const int64_t first = step->n_leading - (step->n_leading > 0); /* of the first pair */
    const int64_t length = step->n_leading + step->length - first;
    fcrf_workspace shifted = *workspace;
    shifted.alpha += first * stride;
    shifted.factors += first * stride;
    skip_tokens(&shifted, first * stride);
    add_pairs(transitions, stride, length, &shifted, 1, shifted.pairs);
    subtract_path(transitions, gold + first, length, 1, &shifted);
    recover_model(gold + first, stride, length, &shifted);
    return 1;
}

/* At an unknown label, q - d is no probability and may be negative. The stand-in for q grows to prevent that. */
INLINE void cover_moves(const int32_t *gold, int64_t stride, const block_step *step) {
    for (int64_t t = 0; t < step->length; t++) {
        for (int64_t k = t * stride; gold[t] < 0 && k < (t + 1) * stride; k += WIDTH) {
            v_store(step->model + k, v_max(v_load(step->model + k), v_mul(v_set(2), v_load(step->moves + k))));
        }
    }
}

/* The sum of residual * score. What is forbidden has no residual. */
static float mean_excess(const float *residuals, const float *scores, int64_t size) {
    vec total = v_set(0);
    for (int64_t k = 0; k < size; k += WIDTH) {
        const vec score = v_load(scores + k);
        total = v_fma(v_load(residuals + k), v_if_less(v_set(-INFINITY), score, score, v_set(0)), total);
    }
    return v_sum(total);
}

/* Sums the pairs' moves into the first matrix of dual->pair_moves, and returns the squares of those that are learnt. */
static float sum_pair_changes(const fcrf_weights *weights, int64_t matrix, int64_t length, fcrf_dual *dual) {
    float *total = dual->pair_moves;
    if (weights->edges.stride) {
        memset(total, 0, (size_t)matrix * sizeof(float));
        for (int64_t t = 1; t < length; t++) {
            add_row(total, total + t * matrix, matrix);
        }
    }
    vec squares = v_set(0);
    for (int64_t k = 0; k < matrix; k += WIDTH) {
        const vec change = v_mul(v_load(total + k), v_load(dual->is_learnt + k));
        squares = v_fma(change, change, squares);
    }
    return v_sum(squares);
}

/* Finds how the moves change each weight's expected count, and returns the sum of gain * change^2. */
INLINE float sum_changes(const fcrf_weights *weights, const fcrf_corpus *corpus, int64_t stride, const block_step *step,
                         fcrf_dual *dual) {
    const int64_t matrix = weights->transitions.n_labels * stride;
    const int64_t n_elements = corpus->vectors.n_elements;
    const fcrf_rows elements = {.stride = stride, .dense = dual->states.change};
    memset(elements.dense, 0, (size_t)(n_elements * stride) * sizeof(float));
    add_vector_residuals(&elements, &corpus->vectors, step->first, step->length, step->moves);
    vec squares = v_set(0);
    for (int64_t id = 0; id < n_elements; id++) {
        const vec gain = v_set(dual->responses[dual->buckets[id]].gain);
        for (int64_t k = id * stride; k < (id + 1) * stride; k += WIDTH) {
            squares = v_fma(v_mul(v_load(elements.dense + k), gain), v_load(elements.dense + k), squares);
        }
    }
    float norm = v_sum(squares) + dual->pair_response.gain * sum_pair_changes(weights, matrix, step->length, dual);
    float *change = elements.dense + n_elements * stride;
    norm += sum_planned_changes(&dual->states, step->block, dual->responses, stride, step->scored_moves, change);
    if (weights->edges.stride) {
        norm += sum_planned_changes(&dual->edges, step->block, dual->responses, matrix, dual->pair_moves,
                                    dual->edges.change);
    }
    return norm;
}

/* Adds `factor` times the first matrix of dual->pair_moves to the transitions' surplus, and renews their scores. */
static void move_transitions(fcrf_transitions *transitions, float factor, fcrf_dual *dual) {
    const fcrf_response response = dual->pair_response;
    for (int64_t k = 0; k < transitions->n_labels * transitions->stride; k += WIDTH) {
        const vec change = v_mul(v_load(dual->pair_moves + k), v_load(dual->is_learnt + k));
        const vec surplus = v_fma(v_set(factor), change, v_load(dual->pair_surplus + k));
        const vec before = v_load(transitions->scores + k);
        v_store(dual->pair_surplus + k, surplus);
        v_store(transitions->scores + k, v_if_less(v_set(-INFINITY), before, v_weight(surplus, response), before));
    }
    prepare(transitions, 0);
}

static void move_surplus(fcrf_weights *weights, int64_t n_element_cells, const block_step *step, float factor,
                         fcrf_dual *dual) {
    const float *change = dual->states.change;
    add_multiple(weights->states.dense, factor, change, n_element_cells);
    add_planned_changes(&weights->states, &dual->states, step->block, step->following, factor, step->scored_moves,
                        change + n_element_cells);
    if (weights->edges.stride) {
        add_planned_changes(&weights->edges, &dual->edges, step->block, step->following, factor, dual->pair_moves,
                            dual->edges.change);
    }
    move_transitions(&weights->transitions, factor, dual);
}

INLINE void find_all_moves(const fcrf_transitions *transitions, int64_t stride, const block_step *step) {
    if (step->n_scored > step->length) {
        memset(step->scored_moves, 0, (size_t)(step->n_scored * stride) * sizeof(float));
    }
    find_moves(transitions, stride, step->length, step->residuals, step->held, step->moves);
    find_moves(transitions, stride, step->n_pair_rows, step->pair_residuals, step->held_pairs, step->pair_moves);
}

/* The held marginals' surplus is that of a move from them to the observed ones, whose residuals are 0. */
static void recount(fcrf_weights *weights, const fcrf_corpus *corpus, const block_step *step, float sample_weight,
                    fcrf_dual *dual) {
    const int64_t stride = weights->transitions.stride;
    memset(step->residuals, 0, (size_t)(step->length * stride) * sizeof(float));
    memset(step->pair_residuals, 0, (size_t)(step->n_pair_rows * stride) * sizeof(float));
    find_all_moves(&weights->transitions, stride, step);
    sum_changes(weights, corpus, stride, step, dual);
    move_surplus(weights, corpus->vectors.n_elements * stride, step, sample_weight, dual);
}

/* Returns the share g for the step's moves, after it has moved the surplus that far. */
INLINE float ascend(fcrf_weights *weights, const fcrf_corpus *corpus, int64_t stride, const block_step *step,
                    float sample_weight, fcrf_dual *dual) {
    const int64_t size = step->length * stride;
    cover_moves(corpus->gold + step->first, stride, step);
    float curvature;
    const float gap = entropy_slope(step->model, step->moves, size, 0, &curvature);
    dual->gaps[step->block] = gap > 0 ? sample_weight * gap : 0;
    if (!(gap > 0)) {
        return 0;
    }
    const float norm = sum_changes(weights, corpus, stride, step, dual);
    const float damping = dual->damping * independence(step->moves, stride, step->length);
    const float g = step_share(step->model, step->moves, size, gap, sample_weight * norm / damping);
    move_surplus(weights, corpus->vectors.n_elements * stride, step, -g * sample_weight, dual);
    return g;
}

INLINE void dual_step(fcrf_weights *weights, const fcrf_corpus *corpus, int64_t stride, int64_t block, int64_t next,
                      fcrf_dual *dual, fcrf_workspace *workspace) {
    const block_step step = place_step(weights, block, next, dual, workspace);
    const int64_t n_labels = weights->transitions.n_labels;
    const float sample_weight = (float)corpus->sample_weight[dual->blocks[block].first_sequence];
    if (step.length == 0 || sample_weight == 0) {
        return;
    }
    if (dual->action == FCRF_RECOUNT) {
        recount(weights, corpus, &step, sample_weight, dual);
        return;
    }
    PREFETCH(dual->states.starts + next);
    PREFETCH(dual->states.starts + next + 1);
    PREFETCH(dual->blocks + next);
    PREFETCH(corpus->gold + step.first);
    PREFETCH(corpus->gold + step.first + step.length - 1);
    const fcrf_transitions *transitions = score_block(weights, corpus, &step, dual, workspace);
    if (dual->action == FCRF_MEASURE) {
        dual->loss += corpus->sample_weight[dual->blocks[block].first_sequence] *
                      find_residuals(weights, transitions, corpus, stride, &step, dual, workspace);
        return;
    }
    prefetch_range(step.held.first, held_end(step.held, step.length * n_labels));
    prefetch_range(step.held_pairs.first, held_end(step.held_pairs, step.n_pair_rows * n_labels));
    memset(workspace->pairs, 0, (size_t)(n_labels * stride) * sizeof(float));
    double entropy = 0;
    if (step.n_scored == step.length) {
        /* The model's entropy is log Z less its mean score. The loss and the residuals both leave out the gold path's.
         */
        entropy = find_residuals(weights, transitions, corpus, stride, &step, dual, workspace);
        entropy -= mean_excess(step.residuals, workspace->emissions, step.length * stride);
        entropy -= mean_excess(step.pair_residuals, transitions->scores + transitions->step, step.n_pair_rows * stride);
    } else if (!find_part_residuals(weights, corpus, &step, dual, workspace)) {
        return;
    }
    prefetch_plan(&dual->states, next);
    PREFETCH(corpus->bounds + dual->blocks[next].first_sequence);
    PREFETCH(corpus->sample_weight + dual->blocks[next].first_sequence);
    find_all_moves(transitions, stride, &step);
    const float g = dual->action == FCRF_ADOPT ? 1 : ascend(weights, corpus, stride, &step, sample_weight, dual);
    if (g > 0) {
        dual->entropies[block] += g * (sample_weight * entropy - dual->entropies[block]);
        move_held(n_labels, stride, step.length, step.residuals, step.moves, g, step.held);
        move_held(n_labels, stride, step.n_pair_rows, step.pair_residuals, step.pair_moves, g, step.held_pairs);
    }
}

/* One step on each listed block, in turn. The rows of `surplus` hold each weight's surplus, and its transitions their
 * scores. With edge attributes, each block is one sequence. */
static void dual_steps(fcrf_weights *surplus, const fcrf_corpus *corpus, const int64_t *blocks, int64_t count,
                       fcrf_dual *dual, fcrf_workspace *workspace) {
    unsigned mode = flush_denormals();
    move_transitions(&surplus->transitions, 0, dual);
    WITH_STRIDE(surplus->transitions.stride, {
        for (int64_t k = 0; k < count; k++) {
            dual_step(surplus, corpus, stride, blocks[k], blocks[k + (k + 1 < count)], dual, workspace);
        }
    })
    restore_denormals(mode);
}
