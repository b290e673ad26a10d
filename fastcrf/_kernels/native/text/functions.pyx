"""The template functions, on UTF-8. They follow Python's str, and call Python where a case is intricate."""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy

from .declarations cimport *
from .normal cimport write_normal
from .utf8 cimport is_continuation, next_character, put_character

cdef dict FUNCTIONS = {
    "cell": CELL,
    "lower": LOWER,
    "ascii_lower": ASCII_LOWER,
    "unaccented": KEEPS_ASCII,
    "nfc": KEEPS_ASCII,
    "nfkc": KEEPS_ASCII,
    "normal": NORMAL,
    "prefix": PREFIX,
    "suffix": SUFFIX,
    "shape": SHAPE,
    "length": LENGTH,
    "is_upper": IS_UPPER,
    "is_title": IS_TITLE,
    "is_digit": IS_DIGIT,
}
cdef uint64_t[4] SIGNS_THEN_ZEROS = [0x8080808080808080ULL, 0x8080808080808080ULL, 0, 0]


cdef Function function_named(name) except *:
    return FUNCTIONS.get(name, IN_PYTHON)


cdef inline char class_of(uint32_t code) noexcept nogil:
    """Give X for upper case, T for title case, x for lower case, d for a digit, a for another letter, or 0."""
    if code < 0x80:
        return c'x' if code - 97 < 26u else c'X' if code - 65 < 26u else c'd' if code - 48 < 10u else 0
    if Py_UNICODE_ISUPPER(code):
        return c'X'
    if Py_UNICODE_ISTITLE(code):
        return c'T'
    if Py_UNICODE_ISLOWER(code):
        return c'x'
    if Py_UNICODE_ISDIGIT(code):
        return c'd'
    return c'a' if Py_UNICODE_ISALPHA(code) else 0


cdef int64_t lower(Text text, char *out) noexcept nogil:
    """Write the text in lower case.

    Return -1 for a dotted capital I, which becomes two characters, and a capital sigma, which has two forms.
    """
    cdef int64_t at = 0
    cdef int64_t size = 0
    cdef uint32_t code
    while at < text.length:
        code = next_character(text, &at)
        if code == 0x130 or code == 0x3a3:
            return -1
        code = code + 32 * (code - 65 < 26u) if code < 0x80 else Py_UNICODE_TOLOWER(code)
        size += put_character(out + size, code)
    return size


cdef int64_t ascii_lower(Text text, char *out) noexcept nogil:
    cdef int64_t at
    for at in range(text.length):
        out[at] = text.data[at] + 32 * (c'A' <= text.data[at] <= c'Z')
    return text.length


cdef inline bint is_short_ascii(Text text) noexcept nogil:
    """Tell whether a text is ASCII of up to 16 bytes, as most words are. It takes no branch on the length."""
    cdef uint64_t[2] words
    cdef uint64_t[2] masks
    memcpy(words, text.data, 16)
    memcpy(masks, <const char *>SIGNS_THEN_ZEROS + 16 - min(text.length, 16), 16)
    return (text.length <= 16) & ((words[0] & masks[0] | words[1] & masks[1]) == 0)


cdef inline int64_t lower_short_ascii(Text text, char *out) noexcept nogil:
    """Write 16 bytes in lower case, eight at a time. Adding to a byte sets its sign from some value up."""
    cdef uint64_t ones = 0x0101010101010101ULL
    cdef uint64_t[2] words
    cdef uint64_t low
    cdef int k
    memcpy(words, text.data, 16)
    for k in range(2):
        low = words[k] & 0x7f * ones
        words[k] |= ((low + (0x80 - 65) * ones) & ~(low + (0x80 - 91) * ones) & 0x80 * ones) >> 2
    memcpy(out, words, 16)
    return text.length


cdef bint is_ascii(Text text) noexcept nogil:
    cdef int64_t at
    for at in range(text.length):
        if text.data[at] & 0x80:
            return False
    return True


cdef int64_t shape(Text text, char *out) noexcept nogil:
    cdef int64_t at = 0
    cdef int64_t size = 0
    cdef int64_t run = 0
    cdef uint32_t previous = 0
    cdef uint32_t code
    cdef char kind
    while at < text.length:
        code = next_character(text, &at)
        kind = class_of(code)
        code = c'X' if kind == c'T' else kind if kind else code
        run = run + 1 if code == previous else 1
        previous = code
        if run <= 2:
            size += put_character(out + size, code)
    return size


cdef int64_t count_characters(Text text, char *out) noexcept nogil:
    """Write the number of characters in decimal."""
    cdef int64_t count = 0
    cdef int64_t size = 1
    cdef int64_t power = 10
    cdef int64_t at
    for at in range(text.length):
        count += not is_continuation(text.data[at])
    while count >= power:
        size += 1
        power *= 10
    for at in range(size - 1, -1, -1):
        out[at] = <char>(48 + count % 10)
        count //= 10
    return size


cdef bint holds(Function test, Text text) noexcept nogil:
    """Apply str.isdigit, str.isupper or str.istitle."""
    cdef int64_t at = 0
    cdef bint after_cased = False
    cdef bint any_cased = False
    cdef bint capital, cased, fails
    cdef char kind
    while at < text.length:
        kind = class_of(next_character(text, &at))
        capital = kind == c'X' or kind == c'T'
        cased = capital or kind == c'x'
        if test == IS_DIGIT:
            fails = kind != c'd'
        elif test == IS_UPPER:
            fails = cased and kind != c'X'
        else:  # in a title, each run of cased letters begins with its only capital
            fails = cased and capital == after_cased
        if fails:
            return False
        after_cased = cased
        any_cased |= cased
    return text.length > 0 if test == IS_DIGIT else any_cased


cdef inline Text prefix(Text text, int64_t n_characters) noexcept nogil:
    cdef int64_t at = 0
    while at < text.length and (n_characters > 0 or is_continuation(text.data[at])):
        n_characters -= not is_continuation(text.data[at])
        at += 1
    return Text(text.data, at)


cdef inline Text suffix(Text text, int64_t n_characters) noexcept nogil:
    cdef int64_t at = text.length
    while at > 0 and n_characters > 0:
        at -= 1
        n_characters -= not is_continuation(text.data[at])
    return Text(text.data + at, text.length - at)


cdef bint apply_function(Function function, int64_t argument, Text text, char *out, Text *result) noexcept nogil:
    """Apply a function to a cell, or return False if Python has to. The result lies in `text` or at `out`.

    FCRF_SLACK readable bytes follow `text`.
    """
    cdef bint is_plain = is_short_ascii(text)
    cdef int64_t n_bytes = min(max(argument, 0), text.length)
    result[0] = Text(out, -1)
    if is_plain and function == PREFIX:
        result[0] = Text(text.data, n_bytes)
    elif is_plain and function == SUFFIX:
        result[0] = Text(text.data + text.length - n_bytes, n_bytes)
    elif is_plain and function in (LOWER, ASCII_LOWER):
        result.length = lower_short_ascii(text, out)
    elif is_plain and function in (KEEPS_ASCII, NORMAL):
        result[0] = text
    elif function == PREFIX:
        result[0] = prefix(text, argument)
    elif function == SUFFIX:
        result[0] = suffix(text, argument)
    elif function == LOWER:
        result.length = lower(text, out)
    elif function == ASCII_LOWER:
        result.length = ascii_lower(text, out)
    elif function == KEEPS_ASCII:
        result[0] = text if is_ascii(text) else result[0]
    elif function == NORMAL:
        result[0] = text if is_ascii(text) else Text(out, write_normal(text, out))
    elif function == SHAPE:
        result.length = shape(text, out)
    elif function == LENGTH:
        result.length = count_characters(text, out)
    elif function != IN_PYTHON:
        result.length = 4 if holds(function, text) else 5
        memcpy(out, b"True " if result.length == 4 else b"False", 5)
    return result.length >= 0
