"""Between a compact weight vector and the padded rows that the kernels read."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from ..memory cimport require, writable
from ..targets cimport Target, padded
from .workspace cimport copy_rows, place_transitions

import numpy as np

from fastcrf._core.limits import MAX_LABELS

cdef enum:
    ALL_DENSE_BYTES = 1 << 21


cdef void spread_rows(const fcrf_rows *rows, int64_t size, const float *vector) noexcept nogil:
    cdef int64_t first_sparse = rows.starts[rows.n_dense]
    cdef int64_t id, m
    for id in range(rows.n_dense):
        for m in range(rows.starts[id], rows.starts[id + 1]):
            rows.dense[id * rows.stride + rows.columns[m]] = vector[m]
    if rows.sparse != vector:
        memcpy(rows.sparse + first_sparse, vector + first_sparse, 4 * (size - first_sparse))


cdef void gather_rows(const fcrf_rows *rows, int64_t size, float *vector, bint clear) noexcept nogil:
    cdef int64_t first_sparse = rows.starts[rows.n_dense]
    cdef int64_t id, m
    for id in range(rows.n_dense):
        for m in range(rows.starts[id], rows.starts[id + 1]):
            vector[m] = rows.dense[id * rows.stride + rows.columns[m]]
    memcpy(vector + first_sparse, rows.sparse + first_sparse, 4 * (size - first_sparse))
    if clear:
        memset(rows.dense, 0, 4 * (rows.n_dense + 1) * rows.stride)
        memset(rows.sparse + first_sparse, 0, 4 * (size - first_sparse))


cdef fcrf_rows zero_rows(fcrf_rows rows, int64_t size, Memory memory) except *:
    """Make rows of zeros in the same shape."""
    if rows.stride:
        rows.dense = <float *>memory.zeros(4 * (<int64_t>rows.n_dense + 1) * rows.stride)
        rows.sparse = <float *>memory.zeros(4 * size)
    return rows


cdef fcrf_entries hold_entries(entries, int64_t n_tokens, int64_t lowest, int64_t limit, Memory memory) except *:
    cdef fcrf_entries held
    cdef int64_t size = len(entries.ids)
    require(len(entries.offsets) == n_tokens + 1, "offsets for each token")
    held.offsets = memory.hold_bounds(entries.offsets, size)
    held.ids = memory.hold_indices(entries.ids, lowest, limit)
    held.values = NULL if entries.values is None else <float *>memory.hold(entries.values, np.float32, size)
    return held


@cython.final
cdef class Weights:
    """It holds a weight vector as the kernels read it.

    A `vector` of None is all zeros. Forward-backward needs the factors, which are the transitions' exponentials.
    With `shares_states`, the lists of state weights are the vector's own memory, so neither may change.
    """

    def __init__(self, Target target not None, structure, vector, bint with_factors, bint shares_states=False):
        cdef int64_t n_labels = structure.n_labels
        require(0 < n_labels <= MAX_LABELS, "the number of labels")
        cdef int64_t stride = padded(target.kernels, n_labels)
        self.kernels = target.kernels
        self.memory = Memory()
        self.n_labels = n_labels
        self.stride = stride
        self.size = structure.size

        states = structure.states
        self.n_states = len(states.columns)
        self.n_state_attributes = len(states.starts) - 1
        if shares_states:
            vector = np.require(vector, np.float32, ["C", "A"])
        self.c.states = self.place_rows(states, states.columns, stride, n_labels, vector if shares_states else None)
        edges = structure.edges
        if edges is not None:
            self.n_edges = len(edges.columns)
            self.n_edge_attributes = len(edges.starts) - 1
            columns = edges.columns // n_labels * stride + edges.columns % n_labels
            self.c.edges = self.place_rows(edges, columns, n_labels * stride, n_labels * stride, None)
        place_transitions(&self.c.transitions, self.memory, <int32_t>n_labels, stride, with_factors)
        constraints = structure.constraints
        # A bias costs nothing where it is part of each step into its label, and of that label's start.
        bias = np.zeros(n_labels) if structure.bias is None else structure.bias
        self.bias = <float *>self.memory.hold(bias, np.float32, n_labels)
        if constraints is not None:
            self.allowed = <uint8_t *>self.memory.hold(constraints.transitions, np.bool_, n_labels * n_labels)
            self.c.start = self.padded_row(np.where(constraints.start, bias, -np.inf))
            self.c.end = self.padded_row(np.where(constraints.end, 0, -np.inf))
        elif structure.bias is not None:
            self.c.start = self.padded_row(bias)
            self.c.end = self.padded_row(np.zeros(n_labels))
        if vector is None:  # the rows are zeros already, and take no memory until they are written
            self.load_transitions(<float *>self.memory.zeros(4 * n_labels * n_labels))
        else:
            self.load(vector)

    cdef fcrf_rows place_rows(self, support, columns, int64_t stride, int64_t limit, shared) except *:
        cdef fcrf_rows rows
        require(0 <= support.n_dense < len(support.starts), "the number of dense rows")
        rows.stride = stride
        rows.n_dense = support.n_dense
        rows.present = NULL
        rows.starts = self.memory.hold_bounds(support.starts, len(columns))
        rows.columns = self.memory.hold_indices(columns, 0, limit)
        if shared is None:
            return zero_rows(rows, len(columns), self.memory)
        rows = zero_rows(rows, 0, self.memory)
        rows.sparse = <float *>self.memory.hold(shared[: len(columns)], np.float32, len(columns))
        return rows

    cdef const float *padded_row(self, scores) except NULL:
        return <float *>self.memory.hold(np.pad(scores, (0, self.stride - self.n_labels)), np.float32, self.stride)

    cdef int load(self, vector) except -1:
        """Copy the weights from a vector, which may be longer than they are."""
        cdef Memory memory = Memory()
        cdef const float *given = <float *>memory.hold(vector[: self.size], np.float32, self.size)
        with nogil:
            spread_rows(&self.c.states, self.n_states, given)
            if self.c.edges.stride:
                spread_rows(&self.c.edges, self.n_edges, given + self.n_states)
            self.load_transitions(given + self.n_states + self.n_edges)
        return 0

    cdef void load_transitions(self, const float *steps) noexcept nogil:
        cdef bint is_allowed
        cdef int64_t i, j
        for i in range(self.n_labels):
            for j in range(self.n_labels):
                is_allowed = self.allowed == NULL or self.allowed[i * self.n_labels + j]
                self.c.transitions.scores[i * self.stride + j] = (
                    steps[i * self.n_labels + j] + self.bias[j] if is_allowed else -INFINITY)
        self.kernels.prepare(&self.c.transitions, 0)

    cdef int store(self, vector) except -1:
        cdef float *out = <float *>writable(vector, np.float32, self.size)
        cdef float *steps = out + self.n_states + self.n_edges
        cdef int64_t m
        with nogil:
            gather_rows(&self.c.states, self.n_states, out, False)
            if self.c.edges.stride:
                gather_rows(&self.c.edges, self.n_edges, out + self.n_states, False)
            copy_rows(steps, self.n_labels, self.c.transitions.scores, self.stride, self.n_labels, self.n_labels)
            if self.allowed != NULL:
                for m in range(self.n_labels * self.n_labels):
                    steps[m] = steps[m] if self.allowed[m] else 0
        return 0

    cdef const fcrf_transitions *with_factors(self) except NULL:
        """Give a copy of the fixed transitions with their factors.

        It is made on first use, so a model that only tags never pays for it.
        """
        cdef fcrf_transitions *made
        with cython.critical_section(self):
            if self.factored == NULL:
                made = <fcrf_transitions *>self.memory.zeros(sizeof(fcrf_transitions))
                place_transitions(made, self.memory, <int32_t>self.n_labels, self.stride, True)
                memcpy(made.scores, self.c.transitions.scores, 4 * self.n_labels * self.stride)
                self.kernels.prepare(made, 0)
                self.factored = made
            return self.factored

    cdef Workspace workspace(self):
        return Workspace(self.n_labels, self.stride, self.c.edges.stride != 0)

    cdef fcrf_vectors hold_vectors(self, vectors, int64_t n_tokens, Memory memory) except *:
        cdef fcrf_vectors held
        sizes, places, table = vectors
        held.count = len(sizes)
        held.sizes = memory.hold_indices(sizes, 1, self.c.states.n_dense + 1)
        held.n_elements = sizes.sum(dtype=np.int64)
        require(held.n_elements <= self.c.states.n_dense, "dense rows for the vectors")
        require(self.c.states.starts[held.n_elements] == held.n_elements * self.n_labels, "full rows for the vectors")
        require(places.shape == (n_tokens, held.count), "vectors for each token")
        require(not ((places < 0) | (places > len(table) - sizes.astype(np.int64))).any(), "a vector's place")
        held.places = <int64_t *>memory.hold(places, np.int64, n_tokens * held.count)
        held.table = <float *>memory.hold(table, np.float32, len(table))
        return held

    cdef HeldBatch hold_batch(self, batch, int64_t lowest_id, Memory memory) except *:
        cdef HeldBatch held
        memset(&held, 0, sizeof(held))
        held.n_sequences = len(batch.bounds) - 1
        held.n_tokens = len(batch.states.offsets) - 1
        held.bounds = memory.hold_bounds(batch.bounds, held.n_tokens)
        held.states = hold_entries(batch.states, held.n_tokens, lowest_id, self.n_state_attributes, memory)
        if self.c.edges.stride:
            held.edges = hold_entries(batch.edges, held.n_tokens, lowest_id, self.n_edge_attributes, memory)
        if batch.vectors is not None:
            held.vectors = self.hold_vectors(batch.vectors, held.n_tokens, memory)
        return held


def tagging_weights(Target target not None, structure, vector, bint as_lists):
    """Load weights for tagging. A small model has dense rows for all attributes, which are quicker to add.

    Templates make rows of their own, so they take the state weights `as_lists`, which need no copy.
    """
    if as_lists:
        return Weights(target, structure._replace(states=structure.states._replace(n_dense=0)), vector, False, True)
    n_attributes = len(structure.states.starts) - 1
    cdef bint is_small = 4 * n_attributes * padded(target.kernels, structure.n_labels) <= ALL_DENSE_BYTES
    if is_small:
        structure = structure._replace(states=structure.states._replace(n_dense=n_attributes))
    cdef Weights weights = Weights(target, structure, vector, False)
    if is_small:
        weights.c.states.sparse = NULL
    return weights
