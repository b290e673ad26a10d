cimport cython
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int32_t, int64_t, uint8_t

from .declarations cimport PyTuple_GET_ITEM
from .reading cimport SequenceBuffer


@cython.final
cdef class TokenBuffer(SequenceBuffer):
    cdef tuple columns  # a StringBuffer each
    # Each is NULL where the `Tokens` have none.
    cdef const uint8_t *spaces
    cdef const uint8_t *hidden
    cdef const int64_t *text_bounds
    cdef int64_t n_texts


cdef TokenBuffer borrow_tokens(tokens, int64_t n_columns)


cdef inline list name_path(const int32_t *path, int64_t length, tuple labels):
    cdef list names = PyList_New(length)
    cdef int64_t t
    for t in range(length):
        label = <object>PyTuple_GET_ITEM(labels, path[t])
        Py_INCREF(label)
        PyList_SET_ITEM(names, t, label)
    return names
