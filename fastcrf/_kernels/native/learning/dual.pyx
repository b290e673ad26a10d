"""The state of csrc/learning/dual.h."""

cimport cython
from libc.stdint cimport int64_t, uint8_t

from ..chain.declarations cimport fcrf_rows
from ..chain.weights cimport Weights
from ..chain.workspace cimport Workspace
from ..memory cimport Memory, address, require, writable
from .declarations cimport *
from .losses cimport CorpusPass
from .plan cimport PlannedFactor, make_plan

import numpy as np


@cython.final
cdef class DualAscent(CorpusPass):
    """It takes steps of dual ascent. The rows of its `weights` hold the surplus."""

    def __init__(self, target, structure, corpus, blocks, buckets, responses):
        cdef Weights weights = Weights(target, structure, None, True)
        CorpusPass.__init__(self, weights, corpus)
        weights.c.transitions.scores_reversed = NULL  # only Viterbi reads them
        cdef int64_t n_blocks = len(blocks)
        cdef int64_t n_attributes = weights.n_state_attributes + weights.n_edge_attributes
        cdef bint has_edges = weights.c.edges.stride
        sizes = np.diff(blocks)
        require(n_blocks > 0 and sizes.min() > 0 and 0 <= blocks.min() <= blocks.max() <= self.n_sequences, "blocks")
        require(not has_edges or sizes.max() == 1, "with edges, a block is one sequence")
        token_runs = corpus.batch.bounds[blocks].astype(np.int64)
        lengths = np.diff(token_runs).ravel()
        described = np.column_stack([blocks, lengths.cumsum() - lengths])
        self.c.blocks = <fcrf_block *>self.memory.hold(described, np.int64, 3 * n_blocks)
        self.c.buckets = <uint8_t *>self.memory.hold(buckets, np.uint8, n_attributes + 1)
        self.c.responses = <fcrf_response *>self.memory.hold(responses, np.float32, 2 * 256)
        self.c.pair_response = self.c.responses[self.c.buckets[n_attributes]]
        self.gaps = np.zeros(n_blocks, np.float32)
        self.c.gaps = <float *>address(self.gaps)
        self.entropies = np.zeros(n_blocks)
        self.c.entropies = <double *>address(self.entropies)

        self.plan(token_runs)
        self.longest = lengths.max()
        self.workspace = self.new_workspace()
        cdef int64_t n_tokens = lengths.sum()
        cdef int64_t n_labels = weights.n_labels
        cdef int64_t stride = weights.stride
        cdef int64_t n_pairs = (n_tokens if has_edges else n_blocks) * n_labels * n_labels
        self.c.held = <float *>self.memory.zeros(4 * (n_tokens * n_labels + stride))
        self.c.held_pairs = <float *>self.memory.zeros(4 * (n_pairs + stride))
        self.c.pair_surplus = <float *>self.memory.zeros(4 * n_labels * stride)
        self.c.pair_moves = <float *>self.memory.zeros(4 * (1 + has_edges * self.longest) * n_labels * stride)
        self.c.element_weights = <float *>self.memory.zeros(4 * self.corpus.vectors.n_elements * stride)
        is_learnt = np.zeros((n_labels, stride), np.float32)
        is_learnt[:, :n_labels] = 1 if corpus.free_steps is None else corpus.free_steps
        self.c.is_learnt = <float *>self.memory.hold(is_learnt, np.float32, n_labels * stride)
        self.locate(np.diff(structure.group_starts()), buckets)

    cdef int plan(self, token_runs) except -1:
        cdef Weights weights = self.weights
        cdef Memory scratch = Memory()
        cdef int64_t n_blocks = len(token_runs)
        cdef const int64_t *runs = <int64_t *>scratch.hold(token_runs, np.int64, 2 * n_blocks)
        cdef PlannedFactor factor = PlannedFactor(
            rows=weights.c.states, entries=self.corpus.states, buckets=self.c.buckets,
            n_attributes=weights.n_state_attributes, n_skipped=0, n_elements=self.corpus.vectors.n_elements)
        self.c.states = make_plan(factor, runs, n_blocks, self.memory)
        self.c.states.present = self.mark_weights(&weights.c.states)
        if weights.c.edges.stride:
            factor = PlannedFactor(
                rows=weights.c.edges, entries=self.corpus.edges, buckets=self.c.buckets + weights.n_state_attributes,
                n_attributes=weights.n_edge_attributes, n_skipped=1, n_elements=0)
            self.c.edges = make_plan(factor, runs, n_blocks, self.memory)
            self.c.edges.present = self.mark_weights(&weights.c.edges)
        return 0

    def steps(self, blocks, float damping):
        self.c.damping = damping
        self.visit(blocks, FCRF_ASCEND)

    def adopt(self, blocks):
        self.visit(blocks, FCRF_ADOPT)

    def recount(self, blocks):
        self.visit(blocks, FCRF_RECOUNT)

    cdef const int64_t *checked_blocks(self, blocks, Memory memory) except? NULL:
        require(len(blocks) == 0 or 0 <= blocks.min() <= blocks.max() < len(self.gaps), "no such block")
        return <int64_t *>memory.hold(blocks, np.int64, len(blocks))

    cdef void visit_listed(self, const int64_t *blocks, int64_t count, fcrf_dual_action action) noexcept nogil:
        self.c.action = action
        self.kernels.dual_steps(&self.weights.c, &self.corpus, blocks, count, &self.c, &self.workspace.c)

    cdef visit(self, blocks, fcrf_dual_action action):
        cdef Memory memory = Memory()
        cdef const int64_t *listed = self.checked_blocks(blocks, memory)
        cdef int64_t count = len(blocks)
        with nogil:
            self.visit_listed(listed, count, action)

    cdef void locate_rows(self, const fcrf_rows *rows, int64_t n_attributes, const uint8_t *buckets,
                          int64_t *next_place) noexcept nogil:
        cdef int64_t id, m
        for id in range(n_attributes):
            for m in range(rows.starts[id], rows.starts[id + 1]):
                self.places[next_place[buckets[id]]] = (
                    rows.dense + id * rows.stride + rows.columns[m] if id < rows.n_dense else rows.sparse + m)
                next_place[buckets[id]] += 1

    cdef int locate(self, group_sizes, buckets) except -1:
        """Find each weight's surplus, in the order of falling bucket."""
        cdef Weights weights = self.weights
        cdef Memory memory = Memory()
        sizes = np.bincount(buckets, group_sizes, 256).astype(np.int64)
        require(sizes.sum() == weights.size, "the weights of each attribute")
        cdef int64_t *next_place = <int64_t *>memory.hold(weights.size - sizes.cumsum(), np.int64, 256)
        cdef const uint8_t *edge_buckets = self.c.buckets + weights.n_state_attributes
        cdef int64_t i, j, first
        self.places = <float **>self.memory.empty(sizeof(float *) * weights.size)
        with nogil:
            self.locate_rows(&weights.c.states, weights.n_state_attributes, self.c.buckets, next_place)
            self.locate_rows(&weights.c.edges, weights.n_edge_attributes, edge_buckets, next_place)
            first = next_place[edge_buckets[weights.n_edge_attributes]]
            for i in range(weights.n_labels):
                for j in range(weights.n_labels):
                    self.places[first + i * weights.n_labels + j] = self.c.pair_surplus + i * weights.stride + j
        return 0

    def load(self, surplus):
        cdef int64_t m, count = min(len(surplus), self.weights.size)
        cdef const float *given = <float *>writable(surplus, np.float32, count)
        with nogil:
            for m in range(count):
                self.places[m][0] = given[m]

    def store(self, surplus):
        cdef int64_t m, count = min(len(surplus), self.weights.size)
        cdef float *out = <float *>writable(surplus, np.float32, count)
        with nogil:
            for m in range(count):
                out[m] = self.places[m][0]
