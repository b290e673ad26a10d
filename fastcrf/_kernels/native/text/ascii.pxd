from libc.stdint cimport int64_t, uint64_t


cdef extern from "text/ascii.h" nogil:
    enum: FCRF_ASCII_BLOCK
    ctypedef struct fcrf_ascii_masks:
        uint64_t visible, letters
    int64_t fcrf_lowest_bit(uint64_t)
    int64_t fcrf_end_of_ascii(const char *, int64_t, int64_t)
    bint fcrf_classify_ascii(const char *, fcrf_ascii_masks *)
