"""From texts to their entities in one call, which makes no array. It runs the same kernels as the steps would."""

cimport cython
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_Substring
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

from ..memory cimport Buffer, require
from ..text.declarations cimport FCRF_SLACK, PyUnicode_CheckExact, PyUnicode_GET_LENGTH, PyUnicode_READY
from ..text.entities cimport new_entity, to_characters
from ..text.reading cimport StringBuffer
from ..text.sentences cimport Segmenter, TextTokens
from ..text.tokenizer cimport Cutter, CuttingSpace
from ..text.tokens cimport TokenBuffer
from ..text.utf8 cimport Text
from .answers cimport AnswerBuffer
from .declarations cimport fcrf_span
from .tagger cimport Session, Tagger

import numpy as np

from fastcrf._kernels.contract.chain import LONGEST_FOUND, Query

cdef enum:
    GROUP_BYTES = 1 << 15  # of the texts that go through each step together, while their tokens stay in the cache
    BRIEF_BYTES = 1 << 11  # which take less time than handing the GIL over and getting it back
    KEPT_BYTES = 1 << 22  # of a thread's places: with more, its memory is freed after use

cdef int64_t LONGEST_TEXT = LONGEST_FOUND


@cython.final
cdef class FindingSpace:
    """It is one thread's working memory, and holds one group of texts."""
    cdef StringBuffer texts, cells
    cdef TokenBuffer tokens
    cdef CuttingSpace cutting
    cdef AnswerBuffer answer
    cdef Buffer places, spaces, text_bounds, path, log_z, span_counts, span_places, scratch

    def __init__(self, rules, int64_t n_labels):
        self.texts = StringBuffer()
        self.tokens = TokenBuffer(1)
        self.cells = self.tokens.columns[0]
        self.cutting = CuttingSpace()
        self.answer = AnswerBuffer(Query(spans=rules), 0, 0, n_labels, np.float32)
        self.places, self.spaces, self.text_bounds, self.path = Buffer(), Buffer(), Buffer(), Buffer()
        self.log_z, self.span_counts, self.span_places, self.scratch = Buffer(), Buffer(), Buffer(), Buffer()

    cdef int cut(self, Cutter cutter, Segmenter segmenter) except -1 nogil:
        """Cut the texts into the tokens' places, and those into sentences."""
        cdef const int64_t *offsets = self.texts.offsets()
        cdef const char *data = self.texts.text.data
        cdef TextTokens text
        cdef int64_t k, first
        self.places.size = self.spaces.size = self.text_bounds.size = 0
        self.text_bounds.push(0)
        for k in range(self.texts.count()):
            first = self.places.size // 16
            cutter.cut(Text(data, offsets[k + 1]), offsets[k], self.places, self.cutting)
            text = TextTokens(
                data, offsets[k], <int64_t *>self.places.data + 2 * first, self.places.size // 16 - first, False)
            if segmenter is None:
                self.tokens.bounds.push(first + text.count)
            else:
                self.spaces.room(text.count + 1)
                segmenter.cut(&text, <uint8_t *>self.spaces.extend(text.count), first, self.tokens.bounds, self.scratch)
            self.text_bounds.push(self.tokens.bounds.size // 8 - 1)
        self.tokens.n_tokens = self.places.size // 16
        self.tokens.n_sequences = self.tokens.bounds.size // 8 - 1
        if segmenter is not None:
            self.tokens.spaces = <uint8_t *>self.spaces.data
            self.tokens.text_bounds = <int64_t *>self.text_bounds.data
            self.tokens.n_texts = self.texts.count()
        return 0

    cdef int copy_cells(self) except -1 nogil:
        """Copy each token's text. Both buffers have slack after them, so a short one takes no branch on its length."""
        cdef const int64_t *places = <int64_t *>self.places.data
        cdef const char *data = self.texts.text.data
        cdef char *out = self.cells.text.room(self.texts.text.size + 1)
        cdef int64_t *ends = <int64_t *>self.cells.ends.extend(8 * self.tokens.n_tokens)
        cdef int64_t end = 0
        cdef int64_t t, length
        for t in range(self.tokens.n_tokens):
            length = places[2 * t + 1] - places[2 * t]
            if length <= FCRF_SLACK:
                memcpy(out + end, data + places[2 * t], FCRF_SLACK)
            else:
                memcpy(out + end, data + places[2 * t], length)
            end += length
            ends[t] = end
        self.cells.text.size = end
        return 0

    cdef bint find_spans(self, Cutter cutter, Segmenter segmenter, Session session) except -1 nogil:
        """Fill the answer, and tell whether every sentence has an allowed path."""
        self.cut(cutter, segmenter)
        self.copy_cells()
        cdef int64_t s
        cdef int64_t n_sequences = self.tokens.n_sequences
        cdef const int64_t *bounds = <int64_t *>self.tokens.bounds.data
        self.answer.path = <int32_t *>self.path.room(4 * self.tokens.n_tokens + 4)
        self.answer.log_z = <double *>self.log_z.room(8 * n_sequences + 8)
        self.answer.span_bounds = <int64_t *>self.span_counts.room(8 * n_sequences + 8)
        self.answer.spans.size = 0
        memset(self.answer.span_bounds, 0, 8 * n_sequences + 8)
        session.bounds = bounds
        session.n_sequences = n_sequences
        session.answer_blocks(self.answer, NULL)
        for s in range(n_sequences):
            if bounds[s + 1] > bounds[s] and self.answer.path[bounds[s]] < 0:
                return False
        return True

    cdef list list_entities(self, int64_t number, str text, const fcrf_span **next_span, tuple kinds, type record,
                            double min_probability):
        """Make the entities of the group's text of that number, whose spans come next."""
        cdef const int64_t *text_bounds = <int64_t *>self.text_bounds.data
        cdef const int64_t *bounds = <int64_t *>self.tokens.bounds.data
        cdef const int64_t *places = <int64_t *>self.places.data
        cdef const fcrf_span *spans = next_span[0]
        cdef int64_t count = 0
        cdef int64_t k, s
        self.span_places.size = 0
        for s in range(text_bounds[number], text_bounds[number + 1]):
            for k in range(count, count + self.answer.span_bounds[s + 1]):
                self.span_places.push(places[2 * (bounds[s] + spans[k].start)])
                self.span_places.push(places[2 * (bounds[s] + spans[k].end) - 1])
            count += self.answer.span_bounds[s + 1]
        next_span[0] += count
        cdef list entities = []
        if not count:
            return entities
        cdef int64_t *offsets = <int64_t *>self.span_places.room(16 * count)
        cdef int64_t begin = self.texts.offsets()[number]
        places = <int64_t *>self.span_places.data
        if self.texts.offsets()[number + 1] - begin == len(text):
            for k in range(2 * count):
                offsets[k] = places[k] - begin
        else:
            to_characters(self.texts.text.data, begin, places, count, offsets)
        for k in range(count):
            kind = kinds[spans[k].kind]
            if kind is not None and spans[k].probability >= min_probability:
                covered = PyUnicode_Substring(text, offsets[2 * k], offsets[2 * k + 1])
                entities.append(
                    new_entity(record, offsets[2 * k], offsets[2 * k + 1], kind, covered, spans[k].probability))
        return entities


cdef inline bint is_found(text) except -1:
    if not PyUnicode_CheckExact(<PyObject *>text):
        return False
    PyUnicode_READY(<PyObject *>text)
    return PyUnicode_GET_LENGTH(<PyObject *>text) <= LONGEST_TEXT


@cython.final
cdef class EntityFinder:
    """It lends each calling thread a working memory, beside a session of its tagger's."""
    cdef Tagger tagger
    cdef Cutter cutter
    cdef Segmenter segmenter
    cdef object rules
    cdef tuple kinds
    cdef type record
    cdef list idle

    def __init__(self, Tagger tagger not None, Cutter cutter not None, Segmenter segmenter, rules,
                 tuple kinds not None, type record not None):
        cdef Session session = tagger.borrow()
        require(isinstance(session.last_read, TokenBuffer), "a tagger that reads tokens")
        require(len((<TokenBuffer>session.last_read).columns) == 1, "tokens of one column")
        require(rules.kinds.max(initial=-1) < len(kinds), "a name for each kind")
        tagger.give_back(session, None)
        self.tagger = tagger
        self.cutter = cutter
        self.segmenter = segmenter
        self.rules = rules
        self.kinds = kinds
        self.record = record
        self.idle = []

    cdef FindingSpace borrow(self, Session session):
        if session.factored == NULL:
            session.factored = session.weights.with_factors()
        with cython.critical_section(self):
            if self.idle:
                return self.idle.pop()
        return FindingSpace(self.rules, session.n_labels)

    cdef object give_back(self, FindingSpace space, Session session, result):
        if space.places.capacity <= KEPT_BYTES:
            with cython.critical_section(self):
                self.idle.append(space)
        return self.tagger.give_back(session, result)

    cdef bint find_spans(self, FindingSpace space, Session session) except -1:
        space.texts.text.room(1)
        space.tokens.clear()
        session.select(space.tokens)
        if space.texts.text.size < BRIEF_BYTES:
            return space.find_spans(self.cutter, self.segmenter, session)
        with nogil:
            return space.find_spans(self.cutter, self.segmenter, session)

    def find_one(self, text, double min_probability):
        if not is_found(text):
            return None
        cdef Session session = self.tagger.borrow()
        cdef FindingSpace space = self.borrow(session)
        space.texts.clear()
        space.texts.append(<PyObject *>text)
        space.texts.close()
        if not self.find_spans(space, session):
            return None
        cdef const fcrf_span *spans = <fcrf_span *>space.answer.spans.data
        entities = space.list_entities(0, text, &spans, self.kinds, self.record, min_probability)
        return self.give_back(space, session, entities)

    def find(self, given, double min_probability):
        cdef tuple texts = tuple(given)
        for text in texts:
            if not is_found(text):
                return None
        cdef Session session = self.tagger.borrow()
        cdef FindingSpace space = self.borrow(session)
        cdef const fcrf_span *spans
        cdef list found = []
        cdef int64_t first = 0
        cdef int64_t last = 0
        cdef int64_t k
        while first < len(texts):
            space.texts.clear()
            while last < len(texts) and space.texts.text.size + last - first < GROUP_BYTES:
                space.texts.append(<PyObject *>texts[last])
                space.texts.close()
                last += 1
            if not self.find_spans(space, session):
                return None
            spans = <fcrf_span *>space.answer.spans.data
            for k in range(first, last):
                found.append(space.list_entities(k - first, texts[k], &spans, self.kinds, self.record, min_probability))
            first = last
        return self.give_back(space, session, found)
