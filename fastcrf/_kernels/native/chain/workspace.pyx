"""The padded memory that the vector kernels work in."""

cimport cython

from ..memory cimport address, aligned
from .declarations cimport fcrf_workspace_place

import numpy as np


@cython.final
cdef class Workspace:
    """A workspace is one thread's scratch memory for one set of transitions."""

    def __cinit__(self, int32_t n_labels, int64_t stride, bint varying):
        self.n_labels = n_labels
        self.stride = stride
        self.varying = varying

    cdef int grow(self, int64_t length) except -1 with gil:
        cdef fcrf_workspace measured
        # Growing forgets the gaps that Viterbi has worked out, and pages that are never written cost nothing.
        length = max(length, min(2 * self.length, length + 256), 0 if self.varying else 256)
        n_bytes = fcrf_workspace_place(&measured, NULL, self.n_labels, self.stride, length, self.varying)
        self.array = np.empty(n_bytes + 64, np.uint8)
        fcrf_workspace_place(&self.c, aligned(address(self.array)), self.n_labels, self.stride, length, self.varying)
        self.length = length
        self.n_bytes = n_bytes
        return 0


cdef int place_transitions(
    fcrf_transitions *transitions, Memory memory, int32_t n_labels, int64_t stride, bint with_factors
) except -1:
    """Allocate one matrix that all positions share."""
    cdef int64_t n_bytes = 4 * n_labels * stride
    transitions.n_labels = n_labels
    transitions.stride = stride
    transitions.step = 0
    transitions.highest = <float *>memory.zeros(4 * stride)
    transitions.padding = <float *>memory.zeros(4 * stride)
    transitions.scores = <float *>memory.zeros(n_bytes)
    transitions.scores_reversed = <float *>memory.zeros(n_bytes)
    if with_factors:
        transitions.factors = <float *>memory.zeros(n_bytes)
        transitions.factors_reversed = <float *>memory.zeros(n_bytes)
    return 0
