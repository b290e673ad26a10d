"""Inference in float64 log space, a sequence at a time."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..interrupt cimport fcrf_must_stop, fcrf_watch, new_watch, raise_if_stopped
from ..memory cimport Memory, address, require
from .answers cimport AnswerBuffer, HeldLattice
from .declarations cimport *

import numpy as np


@cython.final
cdef class ExactChains:
    cdef HeldLattice lattice
    cdef Memory memory
    cdef const int64_t *bounds
    cdef int64_t n_sequences, n_tokens, n_labels
    cdef fcrf_exact_lattice c  # the selected sequence
    cdef fcrf_watch watch
    cdef double *scratch  # the longest sequence x L

    def __init__(self, given):
        self.lattice = HeldLattice(given, np.float64)
        self.memory = Memory()
        self.bounds = self.lattice.bounds
        self.n_sequences = self.lattice.n_sequences
        self.n_tokens = self.lattice.n_tokens
        self.n_labels = self.lattice.n_labels
        self.scratch = self.new_scratch()
        cdef int64_t matrix = self.n_labels * self.n_labels
        self.c.n_labels = <int32_t>self.n_labels
        self.c.step = matrix if self.lattice.varying else 0
        self.c.transitions = <double *>self.lattice.transitions
        self.c.work = <double *>self.memory.zeros(8 * FCRF_EXACT_WORK * self.n_labels)
        self.watch = new_watch()
        self.c.watch = &self.watch
        fcrf_exact_prepare(&self.c, <double *>self.memory.zeros(8 * matrix))

    cdef double *new_scratch(self) except NULL:
        return <double *>self.memory.zeros(8 * self.lattice.longest * self.n_labels)

    cdef bint select(self, int64_t s) except -1 nogil:
        """Point at one sequence, and tell whether it has tokens."""
        raise_if_stopped(&self.watch)
        self.c.length = self.bounds[s + 1] - self.bounds[s]
        self.c.emissions = <double *>self.lattice.emissions + self.bounds[s] * self.n_labels
        self.c.transitions = <double *>self.lattice.transitions + self.bounds[s] * self.c.step
        return self.c.length > 0

    def answer(self, query):
        cdef AnswerBuffer out = AnswerBuffer(query, self.n_sequences, self.n_tokens, self.n_labels, np.float64)
        cdef double *marginals = self.new_scratch()
        cdef int64_t s, first, n_spans
        with nogil:
            for s in range(self.n_sequences):
                if not self.select(s):
                    continue
                first = self.bounds[s]
                if out.must_decode and not fcrf_exact_viterbi(&self.c, self.scratch, out.path + first):
                    memset(out.path + first, 0xff, 4 * self.c.length)
                if out.marginals != NULL:
                    marginals = <double *>out.marginals + first * self.n_labels
                if out.log_z != NULL:
                    out.log_z[s] = fcrf_exact_posterior(&self.c, marginals, NULL, 0, NULL)
                raise_if_stopped(&self.watch)
                if out.span_bounds != NULL and out.log_z[s] > -INFINITY and out.path[first] >= 0:
                    n_spans = fcrf_exact_find_spans(
                        &out.rules, out.path + first, &self.c, marginals, self.scratch, out.span_room(self.c.length))
                    out.count_spans(s, n_spans)
        raise_if_stopped(&self.watch)
        return out.export()

    def pair_marginals(self):
        totals = np.zeros(self.n_sequences)
        states = np.empty((self.n_tokens, self.n_labels))
        steps = np.zeros((self.n_tokens, self.n_labels, self.n_labels))
        cdef double *log_z = <double *>address(totals)
        cdef double *marginals = <double *>address(states)
        cdef double *pairs = <double *>address(steps)
        cdef int64_t matrix = self.n_labels * self.n_labels
        cdef int64_t s, first
        with nogil:
            for s in range(self.n_sequences):
                first = self.bounds[s]
                if self.select(s):
                    log_z[s] = fcrf_exact_posterior(
                        &self.c, marginals + first * self.n_labels, pairs + first * matrix, matrix, NULL)
        raise_if_stopped(&self.watch)
        return totals, states, steps

    def expectations(self, weights):
        require(not self.lattice.varying, "transitions that vary")
        totals = np.zeros(self.n_sequences)
        states = np.empty((self.n_tokens, self.n_labels))
        steps = np.zeros((self.n_labels, self.n_labels))
        cdef double *log_z = <double *>address(totals)
        cdef double *marginals = <double *>address(states)
        cdef double *all_pairs = <double *>address(steps)
        cdef const double *shares = <double *>self.memory.hold(weights, np.float64, self.n_sequences)
        cdef int64_t matrix = self.n_labels * self.n_labels
        cdef double *pairs = <double *>self.memory.zeros(8 * matrix)
        cdef int64_t s, k
        with nogil:
            for s in range(self.n_sequences):
                if not self.select(s):
                    continue
                log_z[s] = fcrf_exact_posterior(&self.c, marginals + self.bounds[s] * self.n_labels, pairs, 0, NULL)
                for k in range(self.bounds[s] * self.n_labels, self.bounds[s + 1] * self.n_labels):
                    marginals[k] *= shares[s]
                for k in range(matrix):
                    all_pairs[k] += shares[s] * pairs[k]
                    pairs[k] = 0
        raise_if_stopped(&self.watch)
        return totals, states, steps

    def prefixes(self):
        result = np.empty((self.n_tokens, self.n_labels))
        offsets = np.empty((self.n_tokens, 1))
        cdef double *out = <double *>address(result)
        cdef double *shifts = <double *>address(offsets)
        cdef int64_t s
        with nogil:
            for s in range(self.n_sequences):
                if self.select(s):
                    fcrf_exact_forward(&self.c, out + self.bounds[s] * self.n_labels, shifts + self.bounds[s])
        raise_if_stopped(&self.watch)
        result += offsets
        return result

    def entropy(self):
        result = np.zeros(self.n_sequences)
        cdef double *out = <double *>address(result)
        cdef int64_t s
        with nogil:
            for s in range(self.n_sequences):
                if self.select(s):
                    fcrf_exact_posterior(&self.c, self.scratch, NULL, 0, out + s)
        raise_if_stopped(&self.watch)
        return result

    def top_k(self, int32_t k):
        require(0 < k and k * self.n_labels < 2**31, "k")
        result = np.full((k, self.n_tokens), -1, np.int32)
        cdef int32_t *paths = <int32_t *>address(result)
        cdef double *best = <double *>self.memory.zeros(16 * self.n_labels * k)
        cdef int32_t *links = <int32_t *>self.memory.zeros(4 * (self.lattice.longest * self.n_labels + 1) * k)
        cdef int32_t *heads = <int32_t *>self.memory.zeros(4 * self.n_labels)
        cdef int64_t s
        with nogil:
            for s in range(self.n_sequences):
                if self.select(s):
                    fcrf_exact_top_k(&self.c, k, best, links, heads, paths + self.bounds[s], self.n_tokens)
        raise_if_stopped(&self.watch)
        return result

    def sample(self, uniforms):
        cdef int64_t n_draws = len(uniforms)
        cdef const double *numbers = <double *>self.memory.hold(uniforms, np.float64, n_draws * self.n_tokens)
        result = np.full((n_draws, self.n_tokens), -1, np.int32)
        cdef int32_t *paths = <int32_t *>address(result)
        cdef int64_t s, draw, at
        with nogil:
            for s in range(self.n_sequences):
                if self.select(s) and fcrf_exact_forward(&self.c, self.scratch, NULL) > -INFINITY:
                    for draw in range(n_draws):
                        fcrf_must_stop(&self.watch, 16 * self.c.length * self.n_labels)
                        raise_if_stopped(&self.watch)
                        at = draw * self.n_tokens + self.bounds[s]
                        fcrf_exact_sample(&self.c, self.scratch, numbers + at, paths + at)
        raise_if_stopped(&self.watch)
        return result
