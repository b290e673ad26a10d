"""From spans of tokens back to the texts that they lie in."""

from cpython.object cimport PyTypeObject
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_SET_ITEM
from libc.stdint cimport int32_t, int64_t

from ..chain.declarations cimport fcrf_span
from ..memory cimport Memory, address, require
from .columns cimport gather_places
from .declarations cimport PyObject_GC_UnTrack, PyUnicode_DecodeUTF8
from .utf8 cimport is_continuation

import numpy as np

from fastcrf._kernels.contract.chain import SPAN
from fastcrf._kernels.contract.text import Entities


cdef extern from *:
    """
    static PyObject *new_record(PyTypeObject *type, Py_ssize_t size) {
        if (!PyType_IsSubtype(type, &PyTuple_Type)) {
            PyErr_SetString(PyExc_TypeError, "a record is a named tuple");
            return NULL;
        }
        PyObject *record = type->tp_alloc(type, size);
    #if PY_VERSION_HEX >= 0x030E0000 /* a tuple keeps its hash, where -1 is none yet */
        if (record) {
            ((PyTupleObject *)record)->ob_hash = -1;
        }
    #endif
        return record;
    }
    """
    object new_record(PyTypeObject *, Py_ssize_t)


cdef inline void set_field(record, Py_ssize_t number, value) noexcept:
    Py_INCREF(value)
    PyTuple_SET_ITEM(record, number, value)


cdef inline int64_t count_characters(const char *data, int64_t start, int64_t end) noexcept nogil:
    cdef int64_t count = 0
    cdef int64_t at
    for at in range(start, end):
        count += not is_continuation(data[at])
    return count


cdef void to_characters(const char *data, int64_t at, const int64_t *places, int64_t count,
                        int64_t *offsets) noexcept nogil:
    """Count the characters up to so many spans' places, whose starts never fall, in the text that begins at `at`."""
    cdef int64_t offset = 0
    cdef int64_t k
    for k in range(0, 2 * count, 2):
        offset += count_characters(data, at, places[k])
        offsets[k] = offset
        offsets[k + 1] = offset + count_characters(data, places[k], places[k + 1])
        at = places[k]


cdef object new_entity(type record, int64_t start, int64_t end, kind, text, double probability):
    """Make a named tuple of these five, without its constructor, which is a Python function."""
    entity = new_record(<PyTypeObject *>record, 5)
    set_field(entity, 0, start)
    set_field(entity, 1, end)
    set_field(entity, 2, kind)
    set_field(entity, 3, text)
    set_field(entity, 4, probability)
    PyObject_GC_UnTrack(<void *>entity)  # it is in no cycle, and the collector would visit it again and again
    return entity


def place_spans(texts, tokens, spans, span_bounds, double min_probability):
    cdef Memory memory = Memory()
    cdef int64_t size = len(texts.data)
    cdef int64_t n_texts = texts.n_strings
    cdef int64_t n_spans = len(spans)
    cdef int64_t n_sequences = len(tokens.bounds) - 1
    text_bounds = np.arange(n_sequences + 1, dtype=np.int64) if tokens.text_bounds is None else tokens.text_bounds
    require(len(span_bounds) == n_sequences + 1 and len(text_bounds) == n_texts + 1, "the sequences of each text")
    cdef const int64_t *first_sequences = memory.hold_bounds(text_bounds, n_sequences)
    cdef const char *data = <char *>memory.hold(texts.data, np.uint8, size)
    cdef const int64_t *text_starts = memory.hold_bounds(texts.offsets, size)
    cdef const int64_t *token_places = <int64_t *>memory.hold(tokens.places, np.int64, 2 * len(tokens.places))
    cdef const int64_t *first_tokens = memory.hold_bounds(tokens.bounds, len(tokens.places))
    cdef const fcrf_span *given = <fcrf_span *>memory.hold(spans, SPAN, n_spans)
    cdef const int64_t *first_spans = memory.hold_bounds(span_bounds, n_spans)

    offsets = np.empty((n_spans, 2), np.int64)
    kinds = np.empty(n_spans, np.int32)
    probabilities = np.empty(n_spans)
    bounds = np.empty(n_texts + 1, np.int64)
    cdef int64_t *places = <int64_t *>memory.empty(16 * n_spans)
    cdef int64_t *offsets_out = <int64_t *>address(offsets)
    cdef int32_t *kinds_out = <int32_t *>address(kinds)
    cdef double *probabilities_out = <double *>address(probabilities)
    cdef int64_t *counts = <int64_t *>address(bounds)
    cdef int64_t count = 0
    cdef int64_t k, s, text
    counts[0] = 0
    for text in range(n_texts):
        for s in range(first_sequences[text], first_sequences[text + 1]):
            for k in range(first_spans[s], first_spans[s + 1]):
                require(0 <= given[k].start < given[k].end <= first_tokens[s + 1] - first_tokens[s], "a span's tokens")
                places[2 * count] = token_places[2 * (first_tokens[s] + given[k].start)]
                places[2 * count + 1] = token_places[2 * (first_tokens[s] + given[k].end) - 1]
                kinds_out[count] = given[k].kind
                probabilities_out[count] = given[k].probability
                count += given[k].probability >= min_probability
        counts[text + 1] = count
    covered = gather_places(data, size, places, 2, count)  # which checks the places
    with nogil:
        for s in range(n_texts):
            k = 2 * counts[s]
            to_characters(data, text_starts[s], places + k, counts[s + 1] - counts[s], offsets_out + k)
    return Entities(offsets[:count], kinds[:count], covered, probabilities[:count], bounds)


def list_entities(entities, tuple kinds not None, type record not None):
    cdef Memory memory = Memory()
    cdef int64_t count = len(entities.kinds)
    cdef int64_t size = len(entities.texts.data)
    require(entities.texts.n_strings == count, "a text for each entity")
    cdef const int64_t *offsets = <int64_t *>memory.hold(entities.offsets, np.int64, 2 * count)
    cdef const int32_t *numbers = memory.hold_indices(entities.kinds, 0, len(kinds))
    cdef const char *data = <char *>memory.hold(entities.texts.data, np.uint8, size)
    cdef const int64_t *starts = memory.hold_bounds(entities.texts.offsets, size)
    cdef const double *probabilities = <double *>memory.hold(entities.probabilities, np.float64, count)
    cdef const int64_t *bounds = memory.hold_bounds(entities.bounds, count)
    cdef list by_text = []
    cdef list found
    cdef int64_t k, s
    for s in range(len(entities.bounds) - 1):
        found = []
        for k in range(bounds[s], bounds[s + 1]):
            text = PyUnicode_DecodeUTF8(data + starts[k], starts[k + 1] - starts[k], "surrogatepass")
            kind = kinds[numbers[k]]
            found.append(new_entity(record, offsets[2 * k], offsets[2 * k + 1], kind, text, probabilities[k]))
        by_text.append(found)
    return by_text
