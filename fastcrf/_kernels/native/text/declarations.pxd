# What csrc/text and CPython provide.

from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t


cdef extern from "text/strings.h" nogil:
    enum: FCRF_SLACK
    enum: FCRF_SHORT
    ctypedef struct fcrf_key:
        uint64_t words[3]
        uint32_t tail, number
    void fcrf_prefetch(const void *)
    uint64_t fcrf_high_product(uint64_t, uint64_t)
    uint64_t fcrf_mix(uint64_t, uint64_t)
    void fcrf_copy_aligned(char *, const char *, int64_t)
    void fcrf_make_key(fcrf_key *, const char *, int64_t, const uint64_t *)
    uint64_t fcrf_home(uint32_t, uint64_t)
    fcrf_key *fcrf_probe(fcrf_key *, uint64_t, const char *, const fcrf_key *, const char *)


# These take borrowed references, so that reading a token counts no references.
cdef extern from "Python.h":
    """
    #ifdef Py_GIL_DISABLED
    #define FREE_THREADED 1
    #else
    #define FREE_THREADED 0
    #endif
    """
    const bint FREE_THREADED  # then another thread may change a list or dict at any moment, so we read a copy
    bint PyUnicode_Check(PyObject *)
    bint PyUnicode_IS_COMPACT(PyObject *)
    bint PyUnicode_IS_COMPACT_ASCII(PyObject *)
    int PyUnicode_READY(PyObject *) except -1
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject *)
    void *PyUnicode_DATA(PyObject *)
    ctypedef struct PyASCIIObject:  # the text of a compact ASCII str follows it
        pass
    ctypedef struct PyVarObject
    void Py_SET_SIZE(PyVarObject *, Py_ssize_t)
    bint PyUnicode_CheckExact(PyObject *)
    int PyUnicode_KIND(PyObject *)
    uint32_t PyUnicode_READ(int, void *, Py_ssize_t)
    bint PyFloat_CheckExact(PyObject *)
    ctypedef struct PyDictObject:
        Py_ssize_t ma_used
        void *ma_keys
    bint PyDict_CheckExact(PyObject *)
    bint PyList_CheckExact(PyObject *)
    bint PyTuple_CheckExact(PyObject *)
    Py_ssize_t PySequence_Fast_GET_SIZE(PyObject *)
    PyObject **PySequence_Fast_ITEMS(PyObject *)
    str PyUnicode_DecodeUTF8(const char *, Py_ssize_t, const char *)
    void PyObject_GC_UnTrack(void *)
    PyObject *Py_True
    PyObject *Py_False


# These only read tables and tuples that never change, so they need no GIL.
cdef extern from "Python.h" nogil:
    PyObject *PyTuple_GET_ITEM(tuple, Py_ssize_t)
    Py_ssize_t PyTuple_GET_SIZE(tuple)
    bint Py_UNICODE_ISLOWER(uint32_t)
    bint Py_UNICODE_ISUPPER(uint32_t)
    bint Py_UNICODE_ISTITLE(uint32_t)
    bint Py_UNICODE_ISDIGIT(uint32_t)
    bint Py_UNICODE_ISALPHA(uint32_t)
    bint Py_UNICODE_ISSPACE(uint32_t)
    uint32_t Py_UNICODE_TOLOWER(uint32_t)


cdef extern from "text/short_words.h" nogil:
    ctypedef struct fcrf_short_word:
        pass
    ctypedef struct fcrf_word_table:
        fcrf_short_word *slots
        uint64_t n_buckets
    bint fcrf_add_word(fcrf_word_table, const char *, int64_t, int64_t)
    void fcrf_find_words(fcrf_word_table, const char *, int64_t, const int64_t *, int64_t, int32_t *)
