"""What inference reads and writes, in either precision."""

cimport cython

from ..memory cimport address, longest_run, require
from .declarations cimport FCRF_MAX_MEMBERS

import numpy as np

from fastcrf._core.limits import MAX_LABELS
from fastcrf._kernels.contract.chain import SPAN, Answer


@cython.final
cdef class HeldLattice:
    """It holds a checked `Lattice`."""

    def __init__(self, lattice, dtype):
        self.memory = Memory()
        self.n_tokens, self.n_labels = lattice.emissions.shape
        require(0 < self.n_labels <= MAX_LABELS, "the number of labels")
        self.n_sequences = len(lattice.bounds) - 1
        self.varying = lattice.transitions.ndim == 3
        self.bounds = self.memory.hold_bounds(lattice.bounds, self.n_tokens)
        self.longest = longest_run(self.bounds, self.n_sequences)
        self.emissions = self.memory.hold(lattice.emissions, dtype, self.n_tokens * self.n_labels)
        n_matrices = self.n_tokens if self.varying else 1
        self.transitions = self.memory.hold(lattice.transitions, dtype, n_matrices * self.n_labels * self.n_labels)


@cython.final
cdef class AnswerBuffer:
    """It holds the arrays of an `Answer`, while the kernels fill them."""

    def __init__(self, query, int64_t n_sequences, int64_t n_tokens, int64_t n_labels, dtype):
        fields = {}
        if query.needs_viterbi:
            fields["path"] = np.empty(n_tokens, np.int32)
            self.path = <int32_t *>address(fields["path"])
            self.must_decode = query.given_path is None
            if not self.must_decode:
                require(len(query.given_path) == n_tokens, "a label for each token")
                Memory().hold_indices(query.given_path, 0, n_labels)
                fields["path"][:] = query.given_path
        if query.needs_posterior:
            fields["log_z"] = np.zeros(n_sequences)
            self.log_z = <double *>address(fields["log_z"])
        if query.marginals:
            fields["marginals"] = np.empty((n_tokens, n_labels), dtype)
            self.marginals = address(fields["marginals"])
        if query.spans is not None:
            fields["span_bounds"] = np.zeros(n_sequences + 1, np.int64)  # counts, until they are summed
            self.span_bounds = <int64_t *>address(fields["span_bounds"])
            self.spans = Buffer()
            self.only_for_spans = not (query.log_z or query.marginals)
            self.hold_rules(query.spans, n_labels)
        self.answer = Answer(**fields)

    cdef int hold_rules(self, rules, int64_t n_labels) except -1:
        require(len(rules.kinds) == n_labels and SPAN.itemsize == sizeof(fcrf_span), "the rules of spans")
        self.memory = Memory()
        self.rules.kinds = self.memory.hold_indices(rules.kinds, -1, n_labels)
        self.rules.leaves = <int32_t *>self.memory.hold(rules.leaves, np.int32, n_labels)
        self.rules.needs = <int32_t *>self.memory.hold(rules.needs, np.int32, n_labels)
        cdef int64_t *starts = <int64_t *>self.memory.zeros(8 * n_labels + 16)
        cdef int32_t *members = <int32_t *>self.memory.zeros(4 * n_labels)
        cdef int32_t j
        # A counting sort of the labels by kind.
        for j in range(n_labels):
            if self.rules.kinds[j] >= 0:
                starts[self.rules.kinds[j] + 2] += 1
        for j in range(n_labels):
            require(starts[j + 2] <= FCRF_MAX_MEMBERS, "the labels of one kind of span")
            starts[j + 2] += starts[j + 1]
        for j in range(n_labels):
            if self.rules.kinds[j] >= 0:
                members[starts[self.rules.kinds[j] + 1]] = j
                starts[self.rules.kinds[j] + 1] += 1
        self.rules.member_starts = starts
        self.rules.members = members
        return 0

    cdef object export(self):
        if self.span_bounds == NULL:
            return self.answer
        span_bounds = self.answer.span_bounds
        cdef int64_t s
        for s in range(1, len(span_bounds)):
            self.span_bounds[s] += self.span_bounds[s - 1]
        log_z = None if self.only_for_spans else self.answer.log_z
        return Answer(self.answer.path, log_z, self.answer.marginals, self.spans.export(SPAN, False), span_bounds)
