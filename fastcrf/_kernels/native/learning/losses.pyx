"""A labelled corpus as the kernels see it, and its loss."""

cimport cython
from libc.stdint cimport int32_t

from ..chain.weights cimport HeldBatch, gather_rows, zero_rows
from ..memory cimport address, longest_run, require, writable
from .declarations cimport fcrf_exact_gradient, fcrf_exact_vector

import numpy as np

cdef enum:
    ENTRIES_PER_DENSE_ROW = 128


cdef class CorpusPass:
    """It holds what every pass over a corpus needs."""

    def __init__(self, Weights weights not None, corpus):
        self.kernels = weights.kernels
        self.memory = Memory()
        self.weights = weights
        cdef HeldBatch batch = weights.hold_batch(corpus.batch, 0, self.memory)
        self.n_sequences = batch.n_sequences
        self.n_tokens = batch.n_tokens
        self.longest = longest_run(batch.bounds, batch.n_sequences)
        require(len(corpus.gold) == self.n_tokens, "a label for each token")
        self.corpus.bounds = batch.bounds
        self.corpus.states = batch.states
        self.corpus.edges = batch.edges
        self.corpus.vectors = batch.vectors
        self.corpus.gold = self.memory.hold_indices(corpus.gold, 1 - len(corpus.choice_starts), weights.n_labels)
        self.corpus.choice_starts = self.memory.hold_bounds(corpus.choice_starts, len(corpus.choices))
        self.corpus.choices = self.memory.hold_indices(corpus.choices, 0, weights.n_labels)
        self.corpus.sample_weight = <double *>self.memory.hold(corpus.sample_weight, np.float64, self.n_sequences)
        if corpus.free_steps is not None:
            n_steps = weights.n_labels * weights.n_labels
            self.corpus.free_steps = <uint8_t *>self.memory.hold(corpus.free_steps, np.bool_, n_steps)

    cdef const int64_t *checked(self, sequences) except? NULL:
        require(sequences.dtype == np.int64 and sequences.ndim == 1, "the sequences' numbers")
        cdef const int64_t *listed = <int64_t *>address(sequences)
        cdef bint outside = False
        cdef int64_t s
        for s in range(len(sequences)):
            outside |= not 0 <= listed[s] < self.n_sequences
        require(not outside, "no such sequence")
        return listed

    cdef Workspace new_workspace(self):
        cdef Workspace workspace = self.weights.workspace()
        workspace.fit(max(self.longest, 1))
        return workspace

    cdef const uint8_t *mark_weights(self, const fcrf_rows *rows) except NULL:
        """Make a bit for each cell of the dense rows: whether it is a weight."""
        cdef uint8_t *present = <uint8_t *>self.memory.zeros((rows.n_dense + 1) * rows.stride // 8 + 2)
        cdef int64_t id, m, cell
        for id in range(rows.n_dense):
            for m in range(rows.starts[id], rows.starts[id + 1]):
                cell = id * rows.stride + rows.columns[m]
                present[cell // 8] |= 1 << cell % 8
        return present

    def store(self, weights):
        self.weights.store(weights)


@cython.final
cdef class RunningGradient:
    """It holds one thread's sum of gradients so far."""

    def __init__(self, CorpusPass owner not None):
        cdef Weights weights = owner.weights
        self.memory = Memory()
        self.workspace = owner.new_workspace()
        self.c.states = zero_rows(weights.c.states, weights.n_states, self.memory)
        self.c.edges = zero_rows(weights.c.edges, weights.n_edges, self.memory)
        self.c.transitions = <double *>self.memory.zeros(8 * weights.n_labels * weights.n_labels)


@cython.final
cdef class Loss(CorpusPass):
    cdef list parts

    def __init__(self, target, structure, corpus, int n_parts):
        CorpusPass.__init__(self, Weights(target, structure, None, True), corpus)
        self.parts = [RunningGradient(self) for _ in range(n_parts)]

    def load(self, weights):
        self.weights.load(weights)

    @cython.boundscheck(True)
    def add(self, Py_ssize_t number, sequences, bint with_gradient):
        cdef RunningGradient part = self.parts[number]
        cdef const int64_t *listed = self.checked(sequences)
        cdef int64_t count = len(sequences)
        cdef fcrf_gradient *out = &part.c if with_gradient else NULL
        cdef double loss
        with nogil:
            loss = self.kernels.gradient(&self.weights.c, &self.corpus, listed, count, out, &part.workspace.c)
        return loss

    @cython.boundscheck(True)
    def collect(self, Py_ssize_t number, gradient):
        cdef RunningGradient part = self.parts[number]
        cdef Weights weights = self.weights
        cdef float *out = <float *>writable(gradient, np.float32, weights.size)
        cdef int64_t m
        with nogil:
            gather_rows(&part.c.states, weights.n_states, out, True)
            if part.c.edges.stride:
                gather_rows(&part.c.edges, weights.n_edges, out + weights.n_states, True)
            for m in range(weights.n_labels * weights.n_labels):
                out[weights.n_states + weights.n_edges + m] = <float>part.c.transitions[m]
                part.c.transitions[m] = 0


@cython.final
cdef class ExactLoss(CorpusPass):
    """It computes the loss in float64. Any number of threads may use it at once."""

    def __init__(self, target, structure, corpus):
        CorpusPass.__init__(self, Weights(target, structure, None, False), corpus)

    cdef fcrf_exact_vector split(self, void *vector, int32_t n_dense, Memory memory) except *:
        cdef double *edges = <double *>vector + self.weights.n_states
        cdef double *dense = <double *>memory.zeros(8 * self.weights.n_labels * n_dense)
        return fcrf_exact_vector(<double *>vector, edges, edges + self.weights.n_edges, dense, n_dense)

    def add_gradient(self, weights, sequences, gradient):
        cdef Memory memory = Memory()
        cdef int64_t size = self.weights.size
        cdef const int64_t *listed = self.checked(sequences)
        cdef int64_t s, count = len(sequences), n_entries = 0
        for s in range(count):
            n_entries += self.corpus.states.offsets[self.corpus.bounds[listed[s] + 1]]
            n_entries -= self.corpus.states.offsets[self.corpus.bounds[listed[s]]]
        # Dense rows are made for each call, so there are only as many as its work repays.
        cdef int32_t n_dense = min(self.weights.c.states.n_dense, n_entries // ENTRIES_PER_DENSE_ROW)
        cdef fcrf_exact_vector point = self.split(memory.hold(weights[:size], np.float64, size), n_dense, memory)
        cdef fcrf_exact_vector out = self.split(writable(gradient, np.float64, size), n_dense, memory)
        cdef Workspace workspace = self.new_workspace()
        cdef double loss
        with nogil:
            loss = fcrf_exact_gradient(&self.weights.c, &point, &self.corpus, listed, count, &out, &workspace.c)
        return loss
