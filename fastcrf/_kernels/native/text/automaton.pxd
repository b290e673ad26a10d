from libc.stdint cimport int64_t, uint64_t

from ..memory cimport Buffer
from .utf8 cimport Text


cdef const uint64_t *steps_of(str kind, bint parts_numbers) except NULL
cdef int append_tokens(const uint64_t *steps, Text text, int64_t at, Buffer places) except -1 nogil
