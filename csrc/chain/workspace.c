/* One thread's scratch memory. */
#include <string.h>

#include "../carve.h"
#include "chain.h"

size_t fcrf_workspace_place(fcrf_workspace *workspace, char *memory, int32_t n_labels, int64_t stride, int64_t length,
                            int varying) {
    const size_t row = (size_t)stride * sizeof(float);
    const size_t exact_row = (size_t)n_labels * sizeof(double);
    const int64_t matrix_rows = (varying ? length : 1) * n_labels;
    const int64_t varying_rows = varying ? matrix_rows : 0;
    fcrf_arena arena = {memory, 0};

    workspace->has_gaps = fcrf_carve(&arena, n_labels, sizeof(uint8_t));
    if (memory) {
        memset(workspace->has_gaps, 0, (size_t)n_labels);
    }
    workspace->contenders = fcrf_carve(&arena, stride, sizeof(int32_t));
    workspace->beta = fcrf_carve(&arena, 1, row);
    workspace->emissions = fcrf_carve(&arena, length, row);
    workspace->alpha = fcrf_carve(&arena, length, row);
    workspace->factors = fcrf_carve(&arena, length, row);
    workspace->marginals = fcrf_carve(&arena, length, row);
    workspace->clamped = fcrf_carve(&arena, length, row);
    workspace->scales = fcrf_carve(&arena, length, sizeof(float));
    workspace->items = fcrf_carve(&arena, length + 1, sizeof(int32_t));
    workspace->pairs = fcrf_carve(&arena, matrix_rows, row);
    workspace->gaps = fcrf_carve(&arena, n_labels, row);
    workspace->is_tight = fcrf_carve(&arena, n_labels, (size_t)stride);

    fcrf_transitions *transitions = &workspace->varying;
    transitions->n_labels = n_labels;
    transitions->stride = stride;
    transitions->step = n_labels * stride;
    transitions->padding = fcrf_carve(&arena, 1, row);
    transitions->scores = fcrf_carve(&arena, varying_rows, row);
    transitions->scores_reversed = fcrf_carve(&arena, varying_rows, row);
    transitions->factors = fcrf_carve(&arena, varying_rows, row);
    transitions->factors_reversed = fcrf_carve(&arena, varying_rows, row);

    /* Rarely touched, so these seldom cost more than address space. */
    workspace->exact_emissions = fcrf_carve(&arena, length, exact_row);
    workspace->exact_states = fcrf_carve(&arena, length, exact_row);
    workspace->exact_prefixes = fcrf_carve(&arena, length, exact_row);
    workspace->exact_transitions = fcrf_carve(&arena, matrix_rows, exact_row);
    workspace->exact_pairs = fcrf_carve(&arena, matrix_rows, exact_row);
    workspace->exact_factors = fcrf_carve(&arena, n_labels, exact_row);
    workspace->exact_work = fcrf_carve(&arena, FCRF_EXACT_WORK, exact_row);
    return arena.used;
}

fcrf_exact_lattice fcrf_widen(const fcrf_transitions *transitions, int64_t length, fcrf_workspace *workspace) {
    const int64_t n_labels = transitions->n_labels;
    const int64_t stride = transitions->stride;
    const int64_t first_row = transitions->step ? n_labels : 0; /* no step leads into position 0 */
    const int64_t n_rows = (transitions->step ? length : 1) * n_labels;
    for (int64_t t = 0; t < length; t++) {
        for (int64_t j = 0; j < n_labels; j++) {
            workspace->exact_emissions[t * n_labels + j] = workspace->emissions[t * stride + j];
        }
    }
    for (int64_t i = first_row; i < n_rows; i++) {
        for (int64_t j = 0; j < n_labels; j++) {
            workspace->exact_transitions[i * n_labels + j] = transitions->scores[i * stride + j];
        }
    }
    return (fcrf_exact_lattice){
        .length = length,
        .n_labels = transitions->n_labels,
        .step = transitions->step ? n_labels * n_labels : 0,
        .emissions = workspace->exact_emissions,
        .transitions = workspace->exact_transitions,
        .work = workspace->exact_work,
        .watch = &workspace->watch,
    };
}
