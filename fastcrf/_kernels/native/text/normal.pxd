from libc.stdint cimport int64_t

from .utf8 cimport Text


cdef int64_t write_normal(Text text, char *out) noexcept nogil
