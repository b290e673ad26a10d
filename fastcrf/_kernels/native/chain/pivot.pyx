"""Decides whether a model's label O can be the pivot of csrc/chain/anchors.h, and makes its tables."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

cdef enum:
    MOST_LABELS = 48  # with more, skipping predecessors gains more
    # Below the highest transition. Past these, the exponentials of span_posterior.h would lose too much.
    MOST_SPREAD = 50
    MOST_PIVOT_SPREAD = 16

cdef float GAIN_SLACK = 1e-4  # for the rounding of each token's gain


cdef bint suits(const fcrf_transitions *transitions, int64_t pivot) noexcept:
    """Tell whether the pivot may follow every label, and the steps that are allowed have mild scores."""
    cdef float highest = -INFINITY
    cdef float lowest = INFINITY
    cdef const float *row
    cdef int64_t i, j
    for i in range(transitions.n_labels):
        row = transitions.scores + i * transitions.stride
        if row[pivot] == -INFINITY:
            return False
        for j in range(transitions.n_labels):
            if row[j] > -INFINITY:
                highest = max(highest, row[j])
                lowest = min(lowest, row[j])
    cdef float staying = transitions.scores[pivot * transitions.stride + pivot]
    return highest - lowest < MOST_SPREAD and highest - staying < MOST_PIVOT_SPREAD and abs(highest) < MOST_SPREAD


cdef fcrf_pivot *find_pivot(const fcrf_transitions *transitions, tuple labels, Memory memory) except? NULL:
    """Make one thread's pivot for some transitions that do not vary, or give NULL if they have none."""
    cdef int64_t stride = transitions.stride
    cdef int64_t n_labels = transitions.n_labels
    cdef int64_t label = labels.index("O") if n_labels <= MOST_LABELS and "O" in labels else -1
    if label < 0 or not suits(transitions, label):
        return NULL
    cdef const float *scores = transitions.scores
    cdef float *gains = <float *>memory.zeros(4 * (6 + n_labels) * stride)
    cdef float *steps = gains + 6 * stride
    cdef float into, out
    cdef int64_t i, j
    for j in range(stride):
        steps[j - 2 * stride] = transitions.padding[j]
        steps[j - stride] = 0 if j == label else -INFINITY
        if j == label or j >= n_labels:
            gains[j] = gains[stride + j] = gains[2 * stride + j] = gains[3 * stride + j] = -INFINITY
            continue
        into = -INFINITY
        for i in range(n_labels):
            into = max(into, scores[i * stride + j] - scores[i * stride + label])
        into = max(into, <float>-MOST_SPREAD)  # a label that can only begin a sequence
        out = scores[j * stride + label] - scores[label * stride + label]
        gains[j] = into + out + GAIN_SLACK
        gains[stride + j] = out + GAIN_SLACK
        gains[2 * stride + j] = into + GAIN_SLACK
        gains[3 * stride + j] = GAIN_SLACK
    memcpy(steps, transitions.scores_reversed, 4 * n_labels * stride)
    cdef fcrf_pivot *pivot = <fcrf_pivot *>memory.zeros(sizeof(fcrf_pivot))
    pivot.label = <int32_t>label
    pivot.gains = gains
    pivot.steps = steps
    return pivot
