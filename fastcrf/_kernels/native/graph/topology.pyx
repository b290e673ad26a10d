"""A factor graph as the kernels see it, and its pseudo-likelihood."""

cimport cython

from ..memory cimport address, require
from .declarations cimport *

import numpy as np

from fastcrf._kernels.contract.graph import MAX_ENTRIES, FactorKind, GraphScores

cdef dict KINDS = {FactorKind.TABLE: FCRF_TABLE, FactorKind.POTTS: FCRF_POTTS}


cdef inline int64_t n_tables(const fcrf_factor_group *group) noexcept:
    return 1 if group.is_shared else group.count


@cython.final
cdef class Topology:
    def __init__(self, starts, groups):
        self.memory = Memory()
        self.n_states = starts[len(starts) - 1]
        require(self.n_states <= MAX_ENTRIES and 0 < np.diff(starts).min(initial=1), "the variables")
        self.c.starts = self.memory.hold_bounds(starts, self.n_states)
        self.c.n_variables = len(starts) - 1
        self.c.n_groups = len(groups)
        self.c.groups = <fcrf_factor_group *>self.memory.zeros(len(groups) * sizeof(fcrf_factor_group))
        cdef int64_t n_links = 0
        cdef int64_t g
        for g in range(self.c.n_groups):
            self.hold_group(self.c.groups + g, groups[g])
            n_links += self.c.groups[g].count * self.c.groups[g].arity
        self.c.link_starts = <int64_t *>self.memory.zeros(8 * len(starts))
        self.c.links = <fcrf_link *>self.memory.zeros(n_links * sizeof(fcrf_link))
        with nogil:
            fcrf_link_factors(&self.c)

    cdef int hold_group(self, fcrf_factor_group *group, given) except -1:
        group.kind = KINDS[given.kind]
        group.count, group.arity = given.variables.shape
        group.table_size = given.table_size
        # Belief propagation would copy a lone factor's own table into every lane of a vector.
        group.is_shared = given.is_shared or group.count == 1
        require(0 < group.arity <= FCRF_MAX_ARITY and max(group.count, group.table_size) < 1 << 31, "a group's size")
        require(group.kind != FCRF_POTTS or given.shape == (given.shape[0],) * 2, "a Potts factor's shape")
        group.shape = <int32_t *>self.memory.hold(given.shape, np.int32, group.arity)
        group.variables = self.memory.hold_indices(given.variables, 0, self.c.n_variables)
        return require(self.fits(group), "a factor does not fit its variables")

    cdef bint fits(self, const fcrf_factor_group *group) noexcept:
        """Tell whether each factor's variables differ, and have the states of the group's shape."""
        cdef bint all_fit = True
        cdef const int32_t *scope
        cdef int64_t f, a, b
        for f in range(group.count):
            scope = group.variables + f * group.arity
            for a in range(group.arity):
                all_fit &= fcrf_cardinality(&self.c, scope[a]) == group.shape[a]
                for b in range(a):
                    all_fit &= scope[a] != scope[b]
        return all_fit

    cdef const int32_t *hold_states(self, Memory memory, states) except? NULL:
        """Hold a checked copy of a state or -1 for each variable."""
        cdef const int32_t *held = <int32_t *>memory.hold(np.array(states, np.int32), np.int32, self.c.n_variables)
        cdef int32_t v
        for v in range(self.c.n_variables):
            require(-1 <= held[v] < fcrf_cardinality(&self.c, v), "a state is out of range")
        return held

    def pseudo_likelihood(self, scores, states):
        cdef ScoredGraph graph = ScoredGraph(self, scores)
        cdef const int32_t *held = self.hold_states(graph.memory, states)
        gradient = graph.new_expected(True)
        cdef double *slopes = <double *>address(gradient.unary)
        cdef double loss
        with nogil:
            loss = fcrf_pseudo_likelihood(&graph.c, held, slopes)
        return loss, gradient


@cython.final
cdef class ScoredGraph:
    """It is one call's own view of a topology, so that threads may share that."""

    def __cinit__(self, Topology topology not None, scores):
        self.topology = topology
        self.memory = Memory()
        self.c = topology.c
        self.c.unary = <double *>self.memory.hold(scores.unary, np.float64, topology.n_states)
        self.c.groups = <fcrf_factor_group *>self.memory.zeros(self.c.n_groups * sizeof(fcrf_factor_group))
        require(len(scores.tables) == self.c.n_groups, "tables for each group")
        cdef fcrf_factor_group *group
        cdef int64_t g
        for g in range(self.c.n_groups):
            group = self.c.groups + g
            group[0] = topology.c.groups[g]
            group.tables = <double *>self.memory.hold(scores.tables[g], np.float64, n_tables(group) * group.table_size)

    cdef object new_expected(self, bint of_factors):
        """Make zeros for the kernels to add to. The caller keeps them alive meanwhile."""
        cdef fcrf_factor_group *group
        cdef int64_t g
        tables = []
        for g in range(self.c.n_groups):
            group = self.c.groups + g
            group.expected = NULL
            if of_factors:
                tables.append(np.zeros((n_tables(group), group.table_size)))
                group.expected = <double *>address(tables[g])
        return GraphScores(np.zeros(self.topology.n_states), tables)
