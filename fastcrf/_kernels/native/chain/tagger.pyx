"""From a model's input to its answers. Each kind of input differs only in how it is checked and scored."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int32_t
from libc.string cimport memset

from ..interrupt cimport new_watch
from ..memory cimport Memory, address, require
from ..text.items cimport ItemBuffer, borrow_items
from ..text.reading cimport prefetch_items
from ..text.tables cimport StringIndex
from ..text.tokens cimport name_path
from .declarations cimport *
from .pivot cimport find_pivot
from .weights cimport HeldBatch
from .workspace cimport copy_rows

import numpy as np

from fastcrf._kernels.contract.chain import Lattice

cdef enum:
    BRIEF = 1 << 14  # tokens x labels that take less time than handing the GIL over and getting it back


cdef class Session(Chains):
    """A session has a model's weights, with what one thread needs beside them."""

    def __init__(self, Weights weights not None, tuple labels not None, Reader reader):
        require(len(labels) == weights.n_labels, "a name for each label")
        self.kernels = weights.kernels
        self.n_labels = weights.n_labels
        self.stride = weights.stride
        self.workspace = weights.workspace()
        self.workspace.c.watch = new_watch()
        self.pivot_memory = Memory()
        if not self.workspace.varying:
            self.workspace.c.pivot = self.pivot = find_pivot(&weights.c.transitions, labels, self.pivot_memory)
        self.weights = weights
        self.labels = labels
        self.reader = reader
        self.last_read = None if reader is None else reader.new_buffer(0)
        self.ids = Buffer()
        self.offsets = Buffer()
        self.path = Buffer()

    cdef int accept(self, given) except -1:
        """Check the input, and make it the one being scored."""
        raise NotImplementedError

    cdef int score_states(self, int64_t first, int64_t last, fcrf_entries *edges) except -1 nogil:
        """Write a block's state scores to the workspace's emissions, and point `edges` at its edge attributes."""
        with gil:
            raise NotImplementedError

    cdef int select(self, SequenceBuffer sequences) except -1:
        self.sequences = sequences
        self.bounds = <int64_t *>sequences.bounds.data
        self.n_sequences = sequences.n_sequences
        return 0

    cdef const fcrf_transitions *score(self, int64_t first, int64_t last, int forms) except NULL nogil:
        cdef fcrf_entries edges
        cdef fcrf_workspace *workspace = &self.workspace.c
        self.workspace.fit(self.bounds[last] - self.bounds[first])
        self.score_states(first, last, &edges)
        cdef float *emissions = workspace.emissions
        cdef const fcrf_transitions *transitions = NULL
        cdef int64_t s
        for s in range(first, last):
            if self.bounds[s + 1] > self.bounds[s]:
                workspace.emissions = emissions + (self.bounds[s] - self.bounds[first]) * self.stride
                transitions = self.kernels.finish_lattice(
                    &self.weights.c, &edges, 0, self.bounds[s + 1] - self.bounds[s], forms, workspace)
        workspace.emissions = emissions
        return self.factored if forms & FCRF_FOR_POSTERIOR and not transitions.step else transitions

    cdef bint release(self) except -1:
        """Let go of the input, and tell whether the session is small enough to keep."""
        self.sequences = None
        cdef int64_t n_bytes = max(self.workspace.n_bytes, self.ids.capacity)
        if self.last_read is not None:
            n_bytes = max(n_bytes, self.last_read.n_bytes())
        return n_bytes <= KEPT_BYTES + 32 * self.stride * self.stride

    def infer(self, given, query, log_mask):
        cdef Memory memory = Memory()
        cdef const float *mask = NULL
        self.accept(given)
        if log_mask is not None:
            mask = <float *>memory.hold(log_mask, np.float32, self.bounds[self.n_sequences] * self.n_labels)
        if query.needs_posterior:
            self.factored = self.weights.with_factors()
        self.workspace.c.pivot = self.pivot if mask == NULL else NULL  # a mask often forbids it
        answer = self.answer_all(query, mask)
        self.workspace.c.pivot = self.pivot
        return answer

    def lattice(self, given):
        self.accept(given)
        cdef int64_t n_labels = self.n_labels
        cdef int64_t n_tokens = self.bounds[self.n_sequences]
        cdef bint varying = self.workspace.varying
        steps_shape = [n_tokens, n_labels, n_labels] if varying else [n_labels, n_labels]
        result = Lattice(np.empty((n_tokens, n_labels), np.float32), np.zeros(steps_shape, np.float32), given.bounds)
        cdef float *emissions = <float *>address(result.emissions)
        cdef float *steps = <float *>address(result.transitions)
        cdef const fcrf_transitions *transitions
        cdef int64_t s, first, length
        cdef int64_t last = 0
        with nogil:
            if not varying:
                copy_rows(steps, n_labels, self.weights.c.transitions.scores, self.stride, n_labels, n_labels)
            while last < self.n_sequences:
                s = last
                last = self.end_of_block(s)  # which is one sequence, if the transitions vary
                first = self.bounds[s]
                length = self.bounds[last] - first
                if length == 0:
                    continue
                transitions = self.score(s, last, 0)
                copy_rows(
                    emissions + first * n_labels, n_labels, self.workspace.c.emissions, self.stride, length, n_labels)
                if varying:  # no step leads into the first token
                    copy_rows(steps + (first + 1) * n_labels * n_labels, n_labels,
                              transitions.scores + transitions.step, self.stride, (length - 1) * n_labels, n_labels)
        return result

    cdef bint decode_one(self) except -1 nogil:
        cdef int64_t length = self.bounds[1]
        cdef int32_t *path = <int32_t *>self.path.room(4 * length)
        return length == 0 or self.decode(self.score(0, 1, FCRF_FOR_VITERBI), 0, 1, path)

    cpdef list tag(self, sequence):
        """Tag one sequence with no array, which would take as long to make as a few words take to tag."""
        require(self.reader is not None, "nothing to read with")
        self.last_read.clear()
        prefetch_items(<PyObject *>sequence)
        self.reader.add_sequence(self.last_read, sequence)
        self.select(self.last_read)
        cdef int64_t length = self.last_read.n_tokens
        cdef bint has_path
        if length * self.stride < BRIEF:
            has_path = self.decode_one()
        else:
            with nogil:
                has_path = self.decode_one()
        return name_path(<int32_t *>self.path.data, length, self.labels) if has_path else None

    def last_input(self):
        return self.last_read.export(True)


@cython.final
cdef class BatchSession(Session):
    """It takes a `Batch`."""
    cdef Memory memory
    cdef HeldBatch batch

    cdef int accept(self, given) except -1:
        self.memory = Memory()
        self.batch = self.weights.hold_batch(given, -1, self.memory)
        self.bounds = self.batch.bounds
        self.n_sequences = self.batch.n_sequences
        return 0

    cdef int score_states(self, int64_t first, int64_t last, fcrf_entries *edges) except -1 nogil:
        cdef int64_t start = self.bounds[first]
        cdef int64_t length = self.bounds[last] - start
        memset(self.workspace.c.emissions, 0, 4 * length * self.stride)
        self.kernels.add_scores(&self.weights.c.states, &self.batch.states, start, length, self.workspace.c.emissions)
        self.kernels.add_vector_scores(
            &self.weights.c.states, &self.batch.vectors, start, length, self.workspace.c.emissions)
        if self.weights.c.edges.stride:
            edges[0] = fcrf_entries(self.batch.edges.offsets + start, self.batch.edges.ids, self.batch.edges.values)
        return 0

    cdef bint release(self) except -1:
        self.memory = None
        return Session.release(self)


@cython.final
cdef class NameSession(Session):
    """It takes `Items`, and looks their names up a block at a time."""
    cdef StringIndex index

    def __init__(self, Weights weights, tuple labels, Reader reader, StringIndex index not None):
        Session.__init__(self, weights, labels, reader)
        require(index.count == weights.n_state_attributes and not weights.c.edges.stride, "the number of attributes")
        require(reader is None or isinstance(self.last_read, ItemBuffer), "the reader")
        self.index = index

    cdef int accept(self, given) except -1:
        return self.select(borrow_items(given))

    cdef int score_states(self, int64_t first, int64_t last, fcrf_entries *edges) except -1 nogil:
        cdef PyObject *items = <PyObject *>self.sequences
        cdef int64_t length = self.bounds[last] - self.bounds[first]
        cdef const int64_t *given = <int64_t *>(<ItemBuffer>items).offsets.data + self.bounds[first]
        cdef int64_t count = given[length] - given[0]
        cdef int64_t *offsets = <int64_t *>self.offsets.room(8 * length + 8)
        cdef int32_t *ids = <int32_t *>self.ids.room(4 * count)
        cdef fcrf_entries entries = fcrf_entries(offsets, ids, NULL)
        cdef int64_t t
        for t in range(length + 1):
            offsets[t] = given[t] - given[0]
        self.index.find_run((<ItemBuffer>items).names, given[0], count, False, ids)
        if not (<ItemBuffer>items).all_ones:
            entries.values = <float *>(<ItemBuffer>items).values.data + given[0]
        memset(self.workspace.c.emissions, 0, 4 * length * self.stride)
        self.kernels.add_scores(&self.weights.c.states, &entries, 0, length, self.workspace.c.emissions)
        return 0


@cython.final
cdef class Tagger:
    """It lends each calling thread a session. One that raised is not taken back."""

    def __init__(self, new_session):
        self.session = new_session
        self.idle = [new_session()]

    cdef Session borrow(self):
        with cython.critical_section(self):
            if self.idle:
                return self.idle.pop()
        return self.session()

    cdef object give_back(self, Session session, result):
        if session.release():
            with cython.critical_section(self):
                self.idle.append(session)
        return result

    def infer(self, given, query, log_mask=None):
        cdef Session session = self.borrow()
        return self.give_back(session, session.infer(given, query, log_mask))

    def lattice(self, given):
        cdef Session session = self.borrow()
        return self.give_back(session, session.lattice(given))

    def tag(self, sequence):
        cdef Session session = self.borrow()
        return self.give_back(session, session.tag(sequence))
