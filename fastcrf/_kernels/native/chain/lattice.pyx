"""Inference in float32, on the vector kernels. A sequence is scored once, and then gives all that was asked."""

from libc.math cimport INFINITY

from ..interrupt cimport fcrf_must_stop, raise_if_stopped
from .declarations cimport *

import numpy as np

# A block is as long as gives look-ups and Viterbi enough to overlap, while its scores stay in the cache.
cdef enum:
    BLOCK_TOKENS = 1024
    BLOCK_SCORES = 1 << 14


cdef void write_marginals(const fcrf_workspace *workspace, int64_t length, int64_t n_labels, int64_t stride,
                          float *out) noexcept nogil:
    """Copy the marginals without padding. Rounding's traces are taken out, so that a forbidden label has exactly 0."""
    cdef float noise = workspace.noise
    cdef float marginal
    cdef int64_t t, j
    for t in range(length):
        for j in range(n_labels):
            marginal = workspace.marginals[t * stride + j]
            out[t * n_labels + j] = min(marginal, <float>1) if marginal > noise else 0


cdef class Chains:
    """It answers queries on some sequences. A subclass says where their scores come from.

    A block is the sequences from `first` up to `last`, which are scored and decoded together.
    """

    cdef const fcrf_transitions *score(self, int64_t first, int64_t last, int forms) except NULL nogil:
        """Fill the workspace's emissions for a block that has tokens, and return its transitions."""
        with gil:
            raise NotImplementedError

    cdef int64_t end_of_block(self, int64_t first) noexcept nogil:
        cdef int64_t room = 0 if self.workspace.varying else min(BLOCK_SCORES // self.stride, BLOCK_TOKENS)
        cdef int64_t last = first + 1
        while last < self.n_sequences and self.bounds[last + 1] - self.bounds[first] + (last - first) * self.gap < room:
            last += 1
        return last

    cdef bint decode(self, const fcrf_transitions *transitions, int64_t first, int64_t last,
                     int32_t *path) except -1 nogil:
        """Find the best paths, and tell whether every sequence has an allowed one."""
        cdef fcrf_workspace *workspace = &self.workspace.c
        cdef bint have_paths
        if workspace.pivot == NULL:
            have_paths = self.kernels.viterbi(transitions, self.bounds + first, last - first, workspace, path)
        else:
            have_paths = self.kernels.decode_stretches(transitions, self.bounds + first, last - first, workspace, path)
        raise_if_stopped(&workspace.watch)
        return have_paths

    cdef int answer_sequence(self, int64_t s, const fcrf_transitions *transitions, AnswerBuffer out) except -1 nogil:
        """Work out all that needs forward-backward. The workspace's emissions are this sequence's."""
        cdef int64_t start = self.bounds[s]
        cdef int64_t length = self.bounds[s + 1] - start
        cdef fcrf_workspace *workspace = &self.workspace.c
        cdef bint has_span = out.span_bounds != NULL and out.has_span(start, start + length)
        cdef float *marginals = workspace.marginals if has_span or out.marginals != NULL else NULL
        cdef bint is_ready = not out.only_for_spans
        out.log_z[s] = 0
        if is_ready:
            out.log_z[s] = self.kernels.posterior(transitions, length, workspace, marginals, NULL, 0)
            raise_if_stopped(&workspace.watch)
        if out.marginals != NULL:
            write_marginals(
                workspace, length, self.n_labels, self.stride, <float *>out.marginals + start * self.n_labels)
        if not has_span:
            return 0
        if workspace.pivot != NULL:  # even after the passes above, so that no span depends on what else is asked
            is_ready = self.kernels.span_posterior(transitions, length, out.path + start, out.rules.kinds, workspace)
            raise_if_stopped(&workspace.watch)
        if not is_ready:
            out.log_z[s] = self.kernels.posterior(transitions, length, workspace, marginals, NULL, 0)
            raise_if_stopped(&workspace.watch)
        if out.log_z[s] > -INFINITY and out.path[start] >= 0:
            out.count_spans(
                s, fcrf_find_spans(&out.rules, out.path + start, transitions, length, workspace, out.span_room(length)))
        return raise_if_stopped(&workspace.watch)

    cdef int answer_block(self, int64_t first, int64_t last, AnswerBuffer out, const float *log_mask) except -1 nogil:
        cdef int64_t start = self.bounds[first]
        cdef int64_t length = self.bounds[last] - start
        cdef int forms = FCRF_FOR_VITERBI * (out.path != NULL) | FCRF_FOR_POSTERIOR * (out.log_z != NULL)
        cdef const fcrf_transitions *transitions = self.score(first, last, forms)
        cdef fcrf_workspace *workspace = &self.workspace.c
        cdef float *emissions = workspace.emissions
        cdef int64_t s, t, j
        fcrf_must_stop(&workspace.watch, length * self.stride * 16)
        raise_if_stopped(&workspace.watch)
        if log_mask != NULL:
            for t in range(length):
                for j in range(self.n_labels):
                    emissions[t * self.stride + j] += log_mask[(start + t) * self.n_labels + j]
        if out.must_decode:
            self.decode(transitions, first, last, out.path + start)
        if out.log_z == NULL:
            return 0
        for s in range(first, last):
            if self.bounds[s + 1] > self.bounds[s]:
                workspace.emissions = emissions + (self.bounds[s] - start) * self.stride
                self.answer_sequence(s, transitions, out)  # if it raises, the workspace is not used again
        workspace.emissions = emissions
        return 0

    cdef int answer_blocks(self, AnswerBuffer out, const float *log_mask) except -1 nogil:
        cdef int64_t first = 0
        cdef int64_t last
        while first < self.n_sequences:
            last = self.end_of_block(first)
            if self.bounds[last] > self.bounds[first]:
                self.answer_block(first, last, out, log_mask)
            first = last
        return 0

    cdef object answer_all(self, query, const float *log_mask):
        cdef int64_t n_tokens = self.bounds[self.n_sequences]
        cdef AnswerBuffer out = AnswerBuffer(query, self.n_sequences, n_tokens, self.n_labels, np.float32)
        with nogil:
            self.answer_blocks(out, log_mask)
        return out.export()
