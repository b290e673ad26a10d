"""Exact inference: the search of csrc/graph/elimination.c, and the passes of csrc/graph/junction.c."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from ..interrupt cimport new_watch, raise_if_stopped
from ..memory cimport Memory, address, require
from .declarations cimport *
from .topology cimport ScoredGraph, Topology

import numpy as np

from fastcrf._kernels.contract.graph import MAX_ENTRIES, Beliefs, Contradiction

cdef int64_t MAX_EDGES = (1 << 30) - 2  # their halves are numbered in 32 bits


cdef int64_t count_pairs(const fcrf_graph *graph) noexcept:
    """Count the pairs of variables within each factor: the most edges that the search can start with."""
    cdef int64_t n_pairs = 0
    cdef int64_t g
    for g in range(graph.n_groups):
        n_pairs += graph.groups[g].count * graph.groups[g].arity * (graph.groups[g].arity - 1) // 2
    return n_pairs


@cython.final
cdef class JunctionTree:
    cdef fcrf_junction_tree c
    cdef Topology topology
    cdef Memory memory
    cdef object separators
    cdef readonly bint is_whole
    cdef readonly int32_t width
    cdef readonly double entries

    def __init__(self, Topology topology not None, fixed, double max_entries, int64_t max_fill):
        cdef int64_t n_variables = topology.c.n_variables
        self.topology = topology
        self.memory = Memory()
        self.c.fixed = topology.hold_states(self.memory, fixed)
        self.c.order = <int32_t *>self.memory.zeros(4 * n_variables)
        self.c.separator_starts = <int64_t *>self.memory.zeros(8 * n_variables + 8)

        # Only the search can tell how many edges it adds, so it starts again whenever it runs out of room.
        cdef int64_t n_pairs = count_pairs(&topology.c)
        cdef int64_t capacity = min(n_pairs + n_pairs // 4 + 256, MAX_EDGES)
        cdef int outcome = self.eliminate(max_entries, max_fill, capacity)
        while outcome == FCRF_NEEDS_ROOM and capacity < MAX_EDGES:
            capacity = min(3 * capacity, MAX_EDGES)
            outcome = self.eliminate(max_entries, max_fill, capacity)
        self.is_whole = outcome == FCRF_PLANNED
        self.width = self.c.width
        self.entries = self.c.entries

    cdef int eliminate(self, double max_entries, int64_t max_fill, int64_t capacity) except -1:
        cdef const fcrf_graph *graph = &self.topology.c
        self.separators = np.empty(capacity, np.int32)
        self.c.separators = <int32_t *>address(self.separators)
        cdef Memory memory = Memory()
        cdef char *scratch = <char *>memory.zeros(fcrf_elimination_bytes(graph.n_variables, capacity))
        cdef int outcome
        with nogil:
            outcome = fcrf_eliminate(graph, &self.c, max_entries, max_fill, capacity, scratch)
        return outcome

    cdef int pass_up(self, ScoredGraph graph, fcrf_junction *run, bint maximise) except -1:
        """Set `run` up, in the graph's memory, and eliminate every variable."""
        require(self.is_whole and self.entries <= MAX_ENTRIES, "the tree is unfinished or too large")
        run.graph = &graph.c
        run.tree = &self.c
        run.maximise = maximise
        run.watch = new_watch()
        cdef char *memory = <char *>graph.memory.zeros(fcrf_junction_place(run, NULL))
        cdef int32_t place = 0
        with nogil:
            fcrf_junction_place(run, memory)
            while place < graph.c.n_variables and fcrf_junction_up(run, place):
                raise_if_stopped(&run.watch)
                place += 1
            raise_if_stopped(&run.watch)
        if place < graph.c.n_variables:
            raise Contradiction(self.c.order[place])
        return 0

    def beliefs(self, scores, bint of_factors):
        cdef ScoredGraph graph = ScoredGraph(self.topology, scores)
        cdef fcrf_junction run
        self.pass_up(graph, &run, False)
        expected = graph.new_expected(of_factors)
        cdef double *marginals = <double *>address(expected.unary)
        cdef int32_t place
        with nogil:
            for place in range(graph.c.n_variables - 1, -1, -1):
                fcrf_junction_down(&run, place, marginals)
                raise_if_stopped(&run.watch)
        return Beliefs(run.log_total, expected)

    def decode(self, scores):
        cdef ScoredGraph graph = ScoredGraph(self.topology, scores)
        cdef fcrf_junction run
        self.pass_up(graph, &run, True)
        states = np.empty(graph.c.n_variables, np.int32)
        fcrf_junction_backtrack(&run, <int32_t *>address(states))
        return states
