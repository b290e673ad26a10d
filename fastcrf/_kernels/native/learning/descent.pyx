"""The state of csrc/learning/descent.h and decay.h."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from ..chain.declarations cimport fcrf_rows, fcrf_weights
from ..chain.weights cimport Weights
from ..memory cimport Memory, require, writable
from .declarations cimport *
from .losses cimport CorpusPass, RunningGradient

import numpy as np


@cython.final
cdef class Descent(CorpusPass):
    cdef RunningGradient gradient
    cdef fcrf_descent_rule rule
    cdef fcrf_descent states, edges
    cdef object given_moments
    cdef fcrf_moments moments, transition_moments
    cdef const float *shares
    cdef float sequence_share
    cdef bint decays
    cdef fcrf_decay decay

    def __init__(self, target, structure, corpus, start, rule, shares, moments):
        cdef Weights weights = Weights(target, structure, start, True)
        cdef int64_t n_attributes = weights.n_state_attributes + weights.n_edge_attributes
        CorpusPass.__init__(self, weights, corpus)
        self.gradient = RunningGradient(self)
        self.rule.c1 = rule.c1
        self.rule.c2 = rule.c2
        self.shares = <float *>self.memory.hold(shares, np.float32, n_attributes + 1)
        self.sequence_share = self.shares[n_attributes]
        if rule.adam is not None:
            self.rule.beta1, self.rule.beta2, self.rule.epsilon = rule.adam
            self.given_moments = moments
            self.moments.first = <float *>writable(moments.first, np.float32, weights.size)
            self.moments.second = <float *>writable(moments.second, np.float32, weights.size)
            self.moments.filled = <float *>writable(moments.filled, np.float32, 2 * n_attributes + 2)
        weights.c.states.present = self.mark_weights(&weights.c.states)
        weights.c.edges.present = self.mark_weights(&weights.c.edges)
        self.decays = rule.shrinks_all(structure)
        self.decay = fcrf_decay(1, weights.n_states, NULL)
        self.states = self.section(weights.c.states, self.gradient.c.states, 0, 0, weights.n_state_attributes)
        self.states.n_elements = self.corpus.vectors.n_elements
        self.edges = self.section(
            weights.c.edges, self.gradient.c.edges, weights.n_states, weights.n_state_attributes,
            weights.n_edge_attributes)
        self.transition_moments = self.moments_from(weights.n_states + weights.n_edges, n_attributes)

    cdef fcrf_moments moments_from(self, int64_t weight, int64_t attribute) noexcept:
        cdef fcrf_moments whole = self.moments
        if whole.first == NULL:
            return whole
        return fcrf_moments(whole.first + weight, whole.second + weight, whole.filled + 2 * attribute)

    cdef fcrf_descent section(self, fcrf_rows weights, fcrf_rows gradient, int64_t first_weight,
                              int64_t first_attribute, int64_t n_attributes) except *:
        """Set up the descent of the states' weights, or the edges'."""
        cdef fcrf_descent section
        section.weights = weights
        section.gradient = gradient
        section.moments = self.moments_from(first_weight, first_attribute)
        section.shares = self.shares + first_attribute
        section.counts = <int32_t *>self.memory.zeros(4 * n_attributes)
        section.distinct = <int32_t *>self.memory.zeros(4 * n_attributes + 4)
        section.n_attributes = n_attributes
        section.n_elements = 0
        return section

    cdef double step(self, const int64_t *batch, int64_t count) noexcept nogil:
        """Update the weights for one batch, and return its loss before that."""
        cdef fcrf_weights *weights = &self.weights.c
        cdef fcrf_workspace *workspace = &self.gradient.workspace.c
        cdef float share = count * self.sequence_share
        cdef double loss
        if self.decays:
            loss = self.kernels.decay_step(
                weights, &self.corpus, batch, count, &self.rule, share, &self.decay, self.gradient.c.transitions,
                workspace)
        else:
            loss = self.kernels.gradient(weights, &self.corpus, batch, count, &self.gradient.c, workspace)
            self.kernels.descend_rows(&self.states, &self.rule, &self.corpus.states, self.corpus.bounds, batch, count)
        if weights.edges.stride:
            self.kernels.descend_rows(&self.edges, &self.rule, &self.corpus.edges, self.corpus.bounds, batch, count)
        self.kernels.descend_transitions(
            &weights.transitions, self.gradient.c.transitions, &self.transition_moments, &self.rule, share)
        self.kernels.prepare(&weights.transitions, 0)
        return loss

    cdef int64_t most_tokens(self, const int64_t *listed, int64_t count, int64_t batch_size) noexcept:
        """Count the tokens of the largest batch."""
        cdef int64_t s, n_tokens = 0, most = 0
        for s in range(count):
            n_tokens *= s % batch_size != 0
            n_tokens += self.corpus.bounds[listed[s] + 1] - self.corpus.bounds[listed[s]]
            most = max(most, n_tokens)
        return most

    def store(self, weights):
        if self.decays:
            self.kernels.fold_scale(&self.weights.c.states, &self.decay)
        self.weights.store(weights)

    def steps(self, sequences, int64_t batch_size, rates):
        cdef Memory memory = Memory()
        cdef const int64_t *listed = self.checked(sequences)
        cdef int64_t count = len(sequences)
        require(batch_size > 0, "the batch size")
        cdef int64_t n_batches = (count + batch_size - 1) // batch_size
        cdef const double *rate_of = <double *>memory.hold(rates, np.float64, n_batches)
        cdef double loss = 0
        cdef int64_t batch
        if self.decays:
            self.decay.residuals = <float *>memory.empty(
                4 * self.weights.stride * self.most_tokens(listed, count, batch_size))
        with nogil:
            for batch in range(n_batches):
                self.rule.rate = <float>rate_of[batch]
                loss += self.step(listed + batch * batch_size, min(batch_size, count - batch * batch_size))
        return loss
