"""Chains whose float32 scores are given as arrays."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..interrupt cimport new_watch, raise_if_stopped
from ..memory cimport address, require
from ..targets cimport Target, padded
from .answers cimport HeldLattice
from .declarations cimport FCRF_FOR_POSTERIOR, fcrf_transitions, fcrf_workspace
from .lattice cimport Chains
from .workspace cimport Workspace, copy_rows, place_transitions

import numpy as np


@cython.final
cdef class LatticeChains(Chains):
    cdef HeldLattice lattice
    cdef fcrf_transitions transitions
    cdef const float *ends  # 2 x L, or NULL
    cdef double taken_out  # of the last block's emissions: their tops, where there are ends

    def __init__(self, Target target not None, given, bint with_factors, ends):
        cdef HeldLattice lattice = HeldLattice(given, np.float32)
        cdef int64_t n_labels = lattice.n_labels
        self.lattice = lattice
        self.kernels = target.kernels
        self.bounds = lattice.bounds
        self.n_sequences = lattice.n_sequences
        self.n_labels = n_labels
        self.stride = padded(self.kernels, n_labels)
        self.workspace = Workspace(n_labels, self.stride, lattice.varying)
        self.workspace.c.watch = new_watch()
        self.workspace.fit(lattice.longest)
        if ends is not None:
            require(not lattice.varying, "ends beside transitions that vary")
            self.ends = <float *>lattice.memory.hold(ends, np.float32, 2 * n_labels)
        if lattice.varying:
            self.transitions = self.workspace.c.varying
            if not with_factors:
                self.transitions.factors = NULL
        else:
            place_transitions(&self.transitions, lattice.memory, <int32_t>n_labels, self.stride, with_factors)
            copy_rows(self.transitions.scores, self.stride, <float *>lattice.transitions, n_labels, n_labels, n_labels)
            self.kernels.prepare(&self.transitions, 0)

    cdef void add_ends(self, int64_t first, int64_t last) noexcept nogil:
        cdef float *emissions = self.workspace.c.emissions
        cdef int64_t s, j, length
        for s in range(first, last):
            length = self.bounds[s + 1] - self.bounds[s]
            for j in range(self.n_labels if length else 0):
                emissions[j] += self.ends[j]
                emissions[(length - 1) * self.stride + j] += self.ends[self.n_labels + j]
            emissions += length * self.stride

    cdef const fcrf_transitions *score(self, int64_t first, int64_t last, int forms) except NULL nogil:
        cdef int64_t n_labels = self.n_labels
        cdef int64_t start = self.bounds[first]
        cdef int64_t length = self.bounds[last] - start
        cdef const float *given = <float *>self.lattice.emissions + start * n_labels
        self.workspace.fit(length)
        if self.ends != NULL:
            self.taken_out = self.kernels.centre_rows(&self.transitions, given, length, self.workspace.c.emissions)
            self.add_ends(first, last)
            return &self.transitions
        memset(self.workspace.c.emissions, 0, 4 * length * self.stride)
        copy_rows(self.workspace.c.emissions, self.stride, given, n_labels, length, n_labels)
        if self.lattice.varying:
            given = <float *>self.lattice.transitions + start * n_labels * n_labels
            memset(self.transitions.scores, 0, 4 * length * n_labels * self.stride)
            copy_rows(self.transitions.scores, self.stride, given, n_labels, length * n_labels, n_labels)
            self.kernels.prepare(&self.transitions, length)
        return &self.transitions

    def answer(self, query):
        return self.answer_all(query, NULL)

    cdef double log_probability(self, const int32_t *path, int64_t length, double log_z) noexcept nogil:
        """Compute a path's log-probability, in the sequence that was last scored."""
        cdef double score = self.kernels.path_score(&self.transitions, path, length, self.workspace.c.emissions)
        return min(score - log_z, 0) if score > -INFINITY else -INFINITY

    cdef void write_gradient(self, const int32_t *path, int64_t length, float weight, float *states,
                             float *pairs) noexcept nogil:
        """Write the path's counts less the marginals, times the weight. `pairs` already has the marginals' part."""
        cdef const float *marginals = self.workspace.c.marginals
        cdef int64_t t, j, n_labels = self.n_labels, stride = self.stride
        for t in range(length):
            for j in range(n_labels):
                states[t * n_labels + j] = -weight * marginals[t * stride + j]
        for t in range(length if path != NULL else 0):
            states[t * n_labels + path[t]] += weight
            if t:
                pairs[path[t - 1] * stride + path[t]] += weight

    def likelihood(self, path, weights):
        cdef int64_t n_labels = self.n_labels
        require(self.ends != NULL and (path is None or len(path) == self.lattice.n_tokens), "the ends, or the path")
        cdef const int32_t *labels = NULL
        if path is not None:
            labels = self.lattice.memory.hold_indices(path, 0, n_labels)
        totals = np.zeros(self.n_sequences)
        cdef double *values = <double *>address(totals)
        cdef const double *shares = NULL
        cdef float *states = NULL
        cdef float *pairs = NULL
        if weights is not None:
            d_emissions = np.empty((self.lattice.n_tokens, n_labels), np.float32)
            shares = <double *>self.lattice.memory.hold(weights, np.float64, self.n_sequences)
            states = <float *>address(d_emissions)
            pairs = <float *>self.lattice.memory.zeros(4 * n_labels * self.stride)
        cdef fcrf_workspace *workspace = &self.workspace.c
        cdef const int32_t *own
        cdef int64_t s, length
        cdef double log_z
        with nogil:
            for s in range(self.n_sequences):
                length = self.bounds[s + 1] - self.bounds[s]
                if length == 0:
                    continue
                own = labels if labels == NULL else labels + self.bounds[s]
                self.score(s, s + 1, FCRF_FOR_POSTERIOR)
                if pairs == NULL:
                    log_z = self.kernels.posterior(&self.transitions, length, workspace, NULL, NULL, 0)
                else:
                    log_z = self.kernels.posterior(
                        &self.transitions, length, workspace, workspace.marginals, pairs, <float>-shares[s])
                    self.write_gradient(own, length, <float>shares[s], states + self.bounds[s] * n_labels, pairs)
                raise_if_stopped(&workspace.watch)
                values[s] = -log_z - self.taken_out if own == NULL else self.log_probability(own, length, log_z)
        if weights is None:
            return (totals,)
        d_transitions = np.empty((n_labels, n_labels), np.float32)
        copy_rows(<float *>address(d_transitions), n_labels, pairs, self.stride, n_labels, n_labels)
        return totals, d_emissions, d_transitions
