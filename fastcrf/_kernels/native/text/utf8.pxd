# UTF-8, with lone surrogates encoded like any other character.

from libc.stdint cimport int64_t, uint8_t, uint32_t


cdef enum:
    LAST_CODE = 0x10ffff


ctypedef struct Text:
    const char *data
    int64_t length


cdef inline int put_character(char *out, uint32_t code) noexcept nogil:
    """Write a character as UTF-8, and return the bytes written."""
    # Accented letters come at random among plain ones, so those take no branch. It may write a byte too many.
    cdef uint32_t is_long = -<uint32_t>(code >= 0x80)
    if code < 0x800:
        out[0] = <char>(code & ~is_long | (0xc0 | code >> 6) & is_long)
        out[1] = <char>(0x80 | code & 0x3f)
        return 1 + (is_long & 1)
    cdef int length = 3 + (code >= 0x10000)
    cdef int k
    for k in range(length - 1, 0, -1):
        out[k] = <char>(0x80 | code & 0x3f)
        code >>= 6
    out[0] = <char>(0xf00 >> length | code)
    return length


cdef inline bint is_continuation(char byte) noexcept nogil:
    return byte & 0xc0 == 0x80


cdef inline uint32_t next_character(Text text, int64_t *at) noexcept nogil:
    cdef uint32_t code = <uint8_t>text.data[at[0]]
    at[0] += 1
    if code < 0x80:
        return code
    code &= 0x1f if code < 0xe0 else 0x0f if code < 0xf0 else 0x07
    while at[0] < text.length and is_continuation(text.data[at[0]]):
        code = code << 6 | text.data[at[0]] & 0x3f
        at[0] += 1
    return code
