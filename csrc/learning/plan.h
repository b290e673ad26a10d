/* Sparse scoring and its transpose, for a block of sequences whose attributes were sorted out beforehand.
 *
 * The rows hold each weight's surplus, and the weight is worked out where it is read, so there is one table to fetch.
 * A dense attribute is visited once for all its positions. Those with equally many follow each other, so that the
 * branch is predicted. A sparse weight is listed at each use, so its loops have no branch at all. */

#define ROWS_AHEAD 24 /* are being fetched. The list has that much slack at its end */

INLINE vec v_weight(vec surplus, fcrf_response response) {
    return v_mul(v_shrink(surplus, v_set(response.threshold)), v_set(response.gain));
}

/* Blocks come in random order, and their lists are too short for the processor to see them coming. */
INLINE void prefetch_plan(const fcrf_plan *plan, int64_t block) {
    const fcrf_plan_start first = plan->starts[block];
    const fcrf_plan_start end = plan->starts[block + 1];
    prefetch_range(plan->cells + first.cell, plan->cells + end.cell);
    prefetch_range(plan->rows + first.row, plan->rows + end.row);
    prefetch_range(plan->counts + first.count, plan->counts + end.count);
    prefetch_range(plan->positions + first.position, plan->positions + end.position);
}

/* Adds the columns from `at` of one attribute's weights to the scores of its `count` positions. */
INLINE void score_positions(const float *surplus, fcrf_response response, const uint16_t *positions,
                            const float *values, uint32_t count, int64_t stride, int64_t at, const int n,
                            float *scores) {
    vec weights[BLOCK];
    for (int b = 0; b < n; b++) {
        weights[b] = v_weight(v_load(surplus + at + b * WIDTH), response);
    }
    uint32_t k = 0;
    do {
        for (int b = 0; b < n; b++) {
            float *score = scores + positions[k] * stride + at + b * WIDTH;
            v_store(score, v_fma(v_set(values ? values[k] : 1), weights[b], v_load(score)));
        }
    } while (++k < count);
}

INLINE void score_rows(const float *surplus, const fcrf_plan *plan, int64_t block, const fcrf_response *responses,
                       const float *values, int64_t stride, float *scores) {
    const fcrf_planned_row *end = plan->rows + plan->starts[block + 1].row;
    const uint32_t *counts = plan->counts + plan->starts[block].count;
    const uint16_t *positions = plan->positions;
    int64_t k = plan->starts[block].position;
    for (const fcrf_planned_row *next = plan->rows + plan->starts[block].row; next < end; next++) {
        const fcrf_planned_row row = *next;
        const uint32_t count = row.repeats ? *counts++ : 1;
        PREFETCH(plan->present + next[ROWS_AHEAD].id * stride / 8);
        PREFETCH(surplus + next[ROWS_AHEAD].id * stride);
        PREFETCH(surplus + next[ROWS_AHEAD].id * stride + stride - 1);
        FOR_BLOCKS(stride, score_positions(surplus + row.id * stride, responses[row.bucket], positions + k,
                                           values ? values + k : NULL, count, stride, at, n, scores))
        k += count;
    }
}

/* Adds a block's weights to its scores (tokens x surplus->stride). */
static void add_planned_scores(const fcrf_rows *surplus, const fcrf_plan *plan, int64_t block,
                               const fcrf_response *responses, float *scores) {
    const fcrf_planned_cell *cells = plan->cells;
    const float *sparse = surplus->sparse;
    const float *values = plan->cell_values;
    const int64_t first = plan->starts[block].cell;
    const int64_t end = plan->starts[block + 1].cell;
    for (int64_t k = first; k < end; k++) {
        PREFETCH(sparse + cells[k].weight);
    }
    WITH_STRIDE(surplus->stride, {
        if (values) { /* tested here, so that each inner loop is compiled for one case */
            score_rows(surplus->dense, plan, block, responses, plan->position_values, stride, scores);
        } else {
            score_rows(surplus->dense, plan, block, responses, NULL, stride, scores);
        }
    })
    for (int64_t k = first; k < end; k++) {
        const fcrf_response response = responses[cells[k].bucket];
        const float weight = shrink(sparse[cells[k].weight], response.threshold) * response.gain;
        scores[cells[k].cell] += values ? values[k] * weight : weight;
    }
}

/* Sums the moves at one attribute's positions, in the columns from `at` that have weights. `row` is where the
 * attribute's bits begin in `present`. */
INLINE void sum_positions(const float *moves, const uint16_t *positions, const float *values, uint32_t count,
                          const uint8_t *present, int64_t row, int64_t stride, int64_t at, const int n, vec *sums) {
    for (int b = 0; b < n; b++) {
        sums[b] = v_mul(v_set(values ? values[0] : 1), v_load(moves + positions[0] * stride + at + b * WIDTH));
    }
    for (uint32_t k = 1; k < count; k++) {
        for (int b = 0; b < n; b++) {
            const vec move = v_load(moves + positions[k] * stride + at + b * WIDTH);
            sums[b] = v_fma(v_set(values ? values[k] : 1), move, sums[b]);
        }
    }
    for (int b = 0; b < n; b++) {
        sums[b] = v_keep(present_bits(present, (uint64_t)(row + at + b * WIDTH)), sums[b]);
    }
}

/* Only the rows that repeat leave their sums in `change`. Any other's is as quick to read from the moves again. */
INLINE float sum_rows(const fcrf_plan *plan, int64_t block, const fcrf_response *responses, const float *values,
                      int64_t stride, const float *moves, float *change) {
    const fcrf_planned_row *next = plan->rows + plan->starts[block].row;
    const fcrf_planned_row *end = plan->rows + plan->starts[block + 1].row;
    const uint32_t *counts = plan->counts + plan->starts[block].count;
    const uint16_t *positions = plan->positions;
    const uint8_t *present = plan->present;
    int64_t k = plan->starts[block].position;
    vec norm = v_set(0);
    for (; next < end && !next->repeats; next++, k++) {
        const fcrf_planned_row row = *next;
        FOR_BLOCKS(stride, {
            vec sums[BLOCK];
            sum_positions(moves, positions + k, values ? values + k : NULL, 1, present, row.id * stride, stride, at, n,
                          sums);
            vec squares = v_mul(sums[0], sums[0]);
            for (int b = 1; b < n; b++) {
                squares = v_fma(sums[b], sums[b], squares);
            }
            norm = v_fma(squares, v_set(responses[row.bucket].gain), norm);
        })
    }
    for (; next < end; next++, change += stride, k += *counts++) {
        const fcrf_planned_row row = *next;
        FOR_BLOCKS(stride, {
            vec sums[BLOCK];
            sum_positions(moves, positions + k, values ? values + k : NULL, *counts, present, row.id * stride, stride,
                          at, n, sums);
            vec squares = v_set(0);
            for (int b = 0; b < n; b++) {
                v_store(change + at + b * WIDTH, sums[b]);
                squares = v_fma(sums[b], sums[b], squares);
            }
            norm = v_fma(squares, v_set(responses[row.bucket].gain), norm);
        })
    }
    return v_sum(norm);
}

/* The moves (tokens x row_size) change the expected count of each weight. Writes a row of that to `change` for each
 * dense attribute that repeats, and returns the sum of gain * change^2 over all weights. */
static float sum_planned_changes(const fcrf_plan *plan, int64_t block, const fcrf_response *responses, int64_t row_size,
                                 const float *moves, float *change) {
    const fcrf_planned_cell *cells = plan->cells;
    const float *values = plan->cell_values;
    float norm;
    WITH_STRIDE(row_size, {
        norm = values ? sum_rows(plan, block, responses, plan->position_values, stride, moves, change)
                      : sum_rows(plan, block, responses, NULL, stride, moves, change);
    })
    float total = 0; /* of the present weight's moves so far */
    for (int64_t k = plan->starts[block].cell; k < plan->starts[block + 1].cell; k++) {
        const float move = values ? values[k] * moves[cells[k].cell] : moves[cells[k].cell];
        const float before = total * (float)cells[k].repeats;
        total = before + move;
        norm += responses[cells[k].bucket].gain * move * (before + total);
    }
    return norm;
}

INLINE void add_multiple(float *row, float factor, const float *other, int64_t size) {
    for (int64_t j = 0; j < size; j += WIDTH) {
        v_store(row + j, v_fma(v_set(factor), v_load(other + j), v_load(row + j)));
    }
}

INLINE void add_to_rows(float *surplus, const fcrf_plan *plan, int64_t block, int64_t following, float factor,
                        const float *values, int64_t stride, const float *moves, const float *change) {
    const fcrf_planned_row *next = plan->rows + plan->starts[block].row;
    const fcrf_planned_row *end = plan->rows + plan->starts[block + 1].row;
    const fcrf_planned_row *coming = plan->rows + plan->starts[following].row;
    const fcrf_planned_row *last_coming = plan->rows + plan->starts[following + 1].row;
    const uint16_t *positions = plan->positions;
    const uint8_t *present = plan->present;
    for (int64_t k = plan->starts[block].position; next < end && !next->repeats; next++, k++) {
        const int64_t row = next->id * stride;
        PREFETCH_FAR(surplus + coming->id * stride);
        PREFETCH_FAR(surplus + coming->id * stride + stride - 1);
        coming += coming < last_coming;
        FOR_BLOCKS(stride, {
            vec sums[BLOCK];
            sum_positions(moves, positions + k, values ? values + k : NULL, 1, present, row, stride, at, n, sums);
            for (int b = 0; b < n; b++) {
                float *cells = surplus + row + at + b * WIDTH;
                v_store(cells, v_fma(v_set(factor), sums[b], v_load(cells)));
            }
        })
    }
    for (; next < end; next++, change += stride) {
        add_multiple(surplus + next->id * stride, factor, change, stride);
    }
}

/* Adds `factor` times those changes to the surplus. Meanwhile it fetches the rows of the block that follows. */
static void add_planned_changes(const fcrf_rows *surplus, const fcrf_plan *plan, int64_t block, int64_t following,
                                float factor, const float *moves, const float *change) {
    const fcrf_planned_cell *cells = plan->cells;
    const float *values = plan->cell_values;
    const fcrf_plan_start first = plan->starts[block];
    const fcrf_plan_start end = plan->starts[block + 1];
    float *sparse = surplus->sparse;
    WITH_STRIDE(surplus->stride, {
        if (values) {
            add_to_rows(surplus->dense, plan, block, following, factor, plan->position_values, stride, moves, change);
        } else {
            add_to_rows(surplus->dense, plan, block, following, factor, NULL, stride, moves, change);
        }
    })
    for (int64_t k = first.cell; k < end.cell; k++) {
        sparse[cells[k].weight] += (values ? factor * values[k] : factor) * moves[cells[k].cell];
    }
}
