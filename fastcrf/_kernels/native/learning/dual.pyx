"""The state of csrc/learning/dual.h."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from ..chain.declarations cimport fcrf_entries, fcrf_rows, fcrf_weights
from ..chain.weights cimport Weights, hold_entries
from ..chain.workspace cimport Workspace
from ..memory cimport Memory, address, require, writable
from .declarations cimport *
from .losses cimport CorpusPass
from .plan cimport PlannedFactor, list_entries

import numpy as np

from fastcrf._kernels.contract.learning import PART_MARGIN


@cython.final
cdef class DualAscent(CorpusPass):
    """It takes steps of dual ascent. The rows of its `weights` hold the surplus."""

    def __init__(self, target, structure, corpus, blocks, buckets, responses, bint is_compact):
        cdef Weights weights = Weights(target, structure, None, True)
        states = corpus.batch.states  # only the plan is kept of these
        blank = states._replace(offsets=np.zeros(len(states.offsets), np.int64), ids=states.ids[:0].copy(), values=None)
        CorpusPass.__init__(self, weights, corpus._replace(batch=corpus.batch._replace(states=blank)))
        weights.c.transitions.scores_reversed = NULL  # only Viterbi reads them
        cdef int64_t n_blocks = len(blocks)
        cdef int64_t n_attributes = weights.n_state_attributes + weights.n_edge_attributes
        cdef bint has_edges = weights.c.edges.stride
        sequences, own = blocks[:, :2], blocks[:, 2:]
        sizes, lengths = np.diff(sequences).ravel(), np.diff(own).ravel()
        require(n_blocks > 0 and sizes.min() > 0 and 0 <= sequences.min() <= sequences.max() <= self.n_sequences,
                "the blocks' sequences")
        whole = corpus.batch.bounds[sequences]
        is_part = (own != whole).any(axis=1)
        self.has_parts = is_part.any()
        is_inside = (whole[:, 0] <= own[:, 0]) & (lengths > 0) & (own[:, 1] <= whole[:, 1])
        require((is_inside & (sizes == 1))[is_part].all(), "a part lies in one sequence")
        require(not self.has_parts or not (has_edges or corpus.gold.min() < 0), "parts have no edges, and full labels")
        require(not has_edges or sizes.max() == 1, "with edges, a block is one sequence")
        token_runs = np.clip(own + [-PART_MARGIN, PART_MARGIN], whole[:, :1], whole[:, 1:])
        described = np.column_stack([blocks, token_runs, lengths.cumsum() - lengths])
        self.c.blocks = <fcrf_block *>self.memory.hold(described, np.int64, 7 * n_blocks)
        self.c.buckets = <uint8_t *>self.memory.hold(buckets, np.uint8, n_attributes + 1)
        self.c.responses = <fcrf_response *>self.memory.hold(responses, np.float32, 2 * 256)
        self.c.pair_response = self.c.responses[self.c.buckets[n_attributes]]
        self.gaps = np.zeros(n_blocks, np.float32)
        self.c.gaps = <float *>address(self.gaps)
        self.entropies = np.zeros(n_blocks)
        self.c.entropies = <double *>address(self.entropies)

        self.make_table()
        self.start_plans(states, token_runs)
        self.longest = np.diff(token_runs).max()
        self.workspace = self.new_workspace()
        cdef int64_t n_tokens = lengths.sum()
        cdef int64_t n_labels = weights.n_labels
        cdef int64_t stride = weights.stride
        cdef int64_t n_pairs = (n_tokens if has_edges else n_blocks) * n_labels * n_labels
        self.held = np.zeros(n_tokens * n_labels + n_pairs + 32, np.int16 if is_compact else np.float32)
        self.c.held = address(self.held)
        self.c.first_pair = n_tokens * n_labels
        self.c.is_compact = is_compact
        self.c.pair_moves = <float *>self.memory.zeros(4 * (1 + has_edges * self.longest) * n_labels * stride)
        self.c.element_weights = <float *>self.memory.zeros(4 * self.corpus.vectors.n_elements * stride)
        is_learnt = np.zeros((n_labels, stride), np.float32)
        is_learnt[:, :n_labels] = 1 if corpus.free_steps is None else corpus.free_steps
        self.c.is_learnt = <float *>self.memory.hold(is_learnt, np.float32, n_labels * stride)
        self.locate()

    cdef int make_table(self) except -1:
        """Put all of the surplus in one table, so that a weight's place takes 32 bits."""
        cdef fcrf_weights *surplus = &self.weights.c
        cdef int64_t n_state_cells = (surplus.states.n_dense + 1) * surplus.states.stride
        cdef int64_t n_edge_cells = (surplus.edges.n_dense + 1) * surplus.edges.stride
        cdef int64_t n_pairs = self.weights.n_labels * self.weights.stride
        cdef int64_t size = n_state_cells + n_edge_cells + n_pairs + self.weights.size
        require(size < 1LL << 32, "the number of weights")
        surplus.states.dense = self.table = <float *>self.memory.zeros(4 * size)
        surplus.edges.dense = surplus.states.dense + n_state_cells
        self.c.pair_surplus = surplus.edges.dense + n_edge_cells
        surplus.states.sparse = self.c.pair_surplus + n_pairs
        surplus.edges.sparse = surplus.states.sparse + self.weights.n_states
        return 0

    cdef int start_plans(self, states, token_runs) except -1:
        """Plan the edges, and make ready to plan the states."""
        cdef Weights weights = self.weights
        cdef Planner planner = Planner()
        cdef PlannedFactor factor
        if weights.c.edges.stride:
            factor = PlannedFactor(
                rows=weights.c.edges, entries=self.corpus.edges, buckets=self.c.buckets + weights.n_state_attributes,
                n_attributes=weights.n_edge_attributes, n_skipped=1, n_elements=0)
            planner.start(factor, token_runs, &self.c.edges, self.memory)
            planner.plan_blocks(len(token_runs))
            self.c.edges.present = self.mark_weights(&weights.c.edges)
        self.planner = Planner()
        cdef fcrf_entries entries = hold_entries(
            states, self.n_tokens, 0, weights.n_state_attributes, self.planner.scratch)
        factor = PlannedFactor(
            rows=weights.c.states, entries=entries, buckets=self.c.buckets, n_attributes=weights.n_state_attributes,
            n_skipped=0, n_elements=self.corpus.vectors.n_elements)
        self.planner.start(factor, token_runs, &self.c.states, self.memory)
        self.c.states.present = self.mark_weights(&weights.c.states)
        return 0

    cpdef plan(self, int64_t count):
        if self.planner is not None and self.planner.plan_blocks(min(count, len(self.gaps))):
            self.planner = None

    def steps(self, blocks, float damping):
        self.c.damping = damping
        self.visit(blocks, FCRF_ASCEND)

    def adopt(self, blocks):
        self.visit(blocks, FCRF_ADOPT)

    def recount(self, blocks):
        self.visit(blocks, FCRF_RECOUNT)

    def measure(self, blocks):
        require(not self.has_parts, "blocks of whole sequences")
        self.c.loss = 0
        self.visit(blocks, FCRF_MEASURE)
        return self.c.loss

    def restore_states(self, states):
        self.plan(len(self.gaps))
        cdef Memory memory = Memory()
        cdef int64_t size = len(states.ids)
        cdef bint has_values = self.c.states.position_values != NULL
        require(len(states.offsets) == self.n_tokens + 1 and not self.has_parts, "offsets for each token")
        require(has_values == (states.values is not None), "the entries' values")
        cdef const int64_t *offsets = memory.hold_bounds(states.offsets, size)
        cdef int32_t *ids = <int32_t *>writable(states.ids, np.int32, size)
        cdef float *values = <float *>writable(states.values, np.float32, size) if has_values else NULL
        cdef int64_t *ends = <int64_t *>memory.empty(8 * self.longest)
        cdef int64_t block
        for block in range(len(self.gaps)):
            list_entries(&self.c.states, &self.weights.c.states, self.weights.n_state_attributes, block,
                         offsets + self.c.blocks[block].first, self.c.blocks[block].end - self.c.blocks[block].first,
                         ends, ids, values)

    cdef const int64_t *checked_blocks(self, blocks, Memory memory) except? NULL:
        self.plan(len(self.gaps))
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
        cdef const float *place
        cdef int64_t id, m
        for id in range(n_attributes):
            for m in range(rows.starts[id], rows.starts[id + 1]):
                place = rows.dense + id * rows.stride + rows.columns[m] if id < rows.n_dense else rows.sparse + m
                self.places[next_place[buckets[id]]] = <uint32_t>(place - self.table)
                next_place[buckets[id]] += 1

    cdef int locate(self) except -1:
        """Find each weight's surplus, in the order of falling bucket."""
        cdef Weights weights = self.weights
        cdef const uint8_t *buckets = self.c.buckets
        cdef const uint8_t *edge_buckets = buckets + weights.n_state_attributes
        cdef int64_t[256] next_place
        cdef int64_t i, j, id, first = 0
        self.places = <uint32_t *>self.memory.empty(4 * weights.size)
        with nogil:
            memset(next_place, 0, sizeof(next_place))
            for id in range(weights.n_state_attributes):
                next_place[buckets[id]] += weights.c.states.starts[id + 1] - weights.c.states.starts[id]
            for id in range(weights.n_edge_attributes):
                next_place[edge_buckets[id]] += weights.c.edges.starts[id + 1] - weights.c.edges.starts[id]
            next_place[edge_buckets[weights.n_edge_attributes]] += weights.n_labels * weights.n_labels
            for i in range(255, -1, -1):
                next_place[i], first = first, first + next_place[i]
            self.locate_rows(&weights.c.states, weights.n_state_attributes, buckets, next_place)
            self.locate_rows(&weights.c.edges, weights.n_edge_attributes, edge_buckets, next_place)
            first = next_place[edge_buckets[weights.n_edge_attributes]]
            for i in range(weights.n_labels):
                for j in range(weights.n_labels):
                    self.places[first + i * weights.n_labels + j] = <uint32_t>(
                        self.c.pair_surplus - self.table + i * weights.stride + j)
        return 0

    def load(self, surplus):
        cdef int64_t m, count = min(len(surplus), self.weights.size)
        cdef const float *given = <float *>writable(surplus, np.float32, count)
        with nogil:
            for m in range(count):
                self.table[self.places[m]] = given[m]

    def store(self, surplus):
        cdef int64_t m, count = min(len(surplus), self.weights.size)
        cdef float *out = <float *>writable(surplus, np.float32, count)
        with nogil:
            for m in range(count):
                out[m] = self.table[self.places[m]]
