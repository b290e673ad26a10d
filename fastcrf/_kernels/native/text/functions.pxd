from libc.stdint cimport int64_t

from .declarations cimport FCRF_SLACK
from .utf8 cimport Text

cdef enum Function:
    IN_PYTHON, LOOK_UP, CELL, KEEPS_ASCII, NORMAL, LOWER, ASCII_LOWER
    PREFIX, SUFFIX, SHAPE, LENGTH, IS_UPPER, IS_TITLE, IS_DIGIT


cdef Function function_named(name) except *
cdef bint apply_function(Function function, int64_t argument, Text text, char *out, Text *result) noexcept nogil


cdef inline int64_t view_room(int64_t length) noexcept nogil:
    """Count bytes enough for any view of a cell, however nested, if no lexicon has a longer value."""
    return 3 * length + 24 + FCRF_SLACK
