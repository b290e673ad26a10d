"""The state of csrc/graph/cut.h."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from ..interrupt cimport fcrf_watch, new_watch, raise_if_stopped
from ..memory cimport Memory, require, writable

import numpy as np


cdef extern from "graph/cut.h" nogil:
    ctypedef struct fcrf_network:
        int32_t n_nodes
        fcrf_watch watch
    ctypedef struct fcrf_expansion:
        int64_t n_edges
        bint is_binary
        const int64_t *starts
        const double *unary
        const int32_t *ends
        const double *weights
        const int64_t *table_starts
        const double *tables
        fcrf_network network
    bint fcrf_expansion_only_counts_edges(const fcrf_expansion *)
    size_t fcrf_expansion_place(fcrf_expansion *, char *)
    int64_t fcrf_expand(fcrf_expansion *, int32_t, int32_t *)


@cython.final
cdef class Expansion:
    cdef fcrf_expansion c
    cdef Memory memory

    def __init__(self, starts, unary, edges):
        cdef int64_t n_variables = len(starts) - 1, n_edges = len(edges.ends)
        require(n_variables < 1 << 30 and n_edges < 1 << 30, "too many variables or edges")
        self.memory = Memory()
        self.c.n_edges = n_edges
        self.c.starts = self.memory.hold_bounds(starts, len(unary))
        self.c.unary = <double *>self.memory.hold(unary, np.float64, len(unary))
        require(edges.ends.size == 2 * n_edges, "two ends for each edge")
        self.c.ends = self.memory.hold_indices(edges.ends, 0, n_variables)
        self.c.weights = <double *>self.memory.hold(edges.weights, np.float64, n_edges)
        if edges.table_starts is not None:
            sizes = np.diff(starts)[edges.ends[:, 0]]
            require(((edges.table_starts < 0) | (edges.table_starts <= len(edges.tables) - sizes**2)).all(), "tables")
            self.c.table_starts = <int64_t *>self.memory.hold(edges.table_starts, np.int64, n_edges)
            self.c.tables = <double *>self.memory.hold(edges.tables, np.float64, len(edges.tables))
        cdef int64_t n
        self.c.is_binary = True
        for n in range(n_variables):
            self.c.is_binary &= self.c.starts[n + 1] - self.c.starts[n] <= 2
        self.c.network.n_nodes = <int32_t>n_variables
        # Many cuts then tie. Whole numbers add up exactly, so rounding does not choose among them.
        if fcrf_expansion_only_counts_edges(&self.c) and n_edges and self.c.weights[0] != 1:
            self.c.weights = <double *>self.memory.hold(np.ones(n_edges), np.float64, n_edges)
        self.c.network.watch = new_watch()
        cdef char *memory = <char *>self.memory.empty(fcrf_expansion_place(&self.c, NULL))
        with nogil:
            fcrf_expansion_place(&self.c, memory)
        raise_if_stopped(&self.c.network.watch)

    def expand(self, int32_t alpha, states):
        cdef int32_t *chosen = <int32_t *>writable(states, np.int32, self.c.network.n_nodes)
        cdef bint is_outside = alpha < 0
        cdef int64_t n
        for n in range(self.c.network.n_nodes):
            is_outside |= (chosen[n] < 0) | (chosen[n] >= self.c.starts[n + 1] - self.c.starts[n])
        require(not is_outside, "no such state")
        with nogil:
            n = fcrf_expand(&self.c, alpha, chosen)
        raise_if_stopped(&self.c.network.watch)
        return n
