"""The state of csrc/learning/margin.h."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from ..chain.weights cimport Weights
from ..chain.workspace cimport Workspace
from ..memory cimport require, writable
from .declarations cimport *
from .losses cimport CorpusPass

import numpy as np


@cython.final
cdef class Margin(CorpusPass):
    cdef fcrf_margin c
    cdef Workspace workspace

    def __init__(self, target, structure, corpus, start, rule):
        cdef Weights weights = Weights(target, structure, start, False)
        CorpusPass.__init__(self, weights, corpus)
        require(corpus.gold.min() >= 0, "these trainers need full labels")
        self.workspace = self.new_workspace()
        self.c.is_perceptron = rule.is_perceptron
        self.c.power = rule.power
        self.c.cap = rule.cap
        self.c.slack = rule.slack
        self.c.first_edge = weights.n_states
        self.c.first_transition = weights.n_states + weights.n_edges
        if rule.variance:
            variances = np.full(weights.size, rule.variance)
            self.c.variances = <double *>self.memory.hold(variances, np.float64, weights.size)
        if rule.averaging:
            self.c.lags = <double *>self.memory.zeros(8 * weights.size)
        # A step changes a weight for each attribute and each transition, of the gold path and of the best one.
        # It may change every weight of the vectors' elements.
        bounds = corpus.batch.bounds
        n_entries = sum([np.diff(entries.offsets[bounds]).max() for entries in corpus.batch.by_factor().values()])
        n_element_weights = self.corpus.vectors.n_elements * weights.n_labels
        n_changes = min(2 * (n_entries + self.longest) + n_element_weights, weights.size)
        self.c.changes = <fcrf_change *>self.memory.zeros(n_changes * sizeof(fcrf_change))
        self.c.place_of = <uint32_t *>self.memory.zeros(4 * weights.size)
        self.c.path = <int32_t *>self.memory.zeros(4 * self.longest)

    def steps(self, sequences):
        cdef const int64_t *listed = self.checked(sequences)
        cdef int64_t count = len(sequences)
        cdef double loss
        with nogil:
            loss = self.kernels.margin_steps(&self.weights.c, &self.corpus, listed, count, &self.c, &self.workspace.c)
        return loss

    def store(self, weights):
        cdef float *out = <float *>writable(weights, np.float32, self.weights.size)
        cdef double share = 1 / (self.c.n_seen + 1)
        cdef int64_t m
        self.weights.store(weights)
        if self.c.lags != NULL:
            for m in range(self.weights.size):
                out[m] -= <float>(share * self.c.lags[m])
