"""The templates of CRF++ and Wapiti: literal text with macros, whose whole expansion is an attribute's name."""

import re
import string
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

from ..._core.limits import MAX_COLUMNS, MAX_TEMPLATE_LENGTH
from ..._core.patterns import TimedRegex
from ..._core.strings import decode_text, encode_text

MAX_MACROS = 64  # in one template
CRFPP_REACH = 8

# Wapiti reads the numbers with C's scanf, which skips white space, and reads a row as C writes integers.
_MACRO = re.compile(
    rb'%([xtmXTM])\[(@?)\s*([-+]?(?:0[xX][0-9a-fA-F]{1,7}|\d{1,9})),\s*\+?(\d{1,9})(?:,"((?:[^"\\]|\\.)*)")?\]',
    re.DOTALL,
)
_CRFPP_LINE = re.compile(r"[UB](?:[^%]|%x\[-?0*[0-8],\d+\])*")
_ATOM = re.compile(rb"(\\.|[^\\*?])([*?]?)", re.DOTALL)
_CLASSES = {
    b"d": string.digits,
    b"a": string.ascii_letters,
    b"w": string.ascii_letters + string.digits,
    b"l": string.ascii_lowercase,
    b"u": string.ascii_uppercase,
    b"p": string.punctuation,
    b"s": string.whitespace,
}


class Macro(NamedTuple):
    row: int
    is_absolute: bool  # whether row 1 is the first token, and -1 the last
    column: int
    transform: Callable[[bytes], bytes] | None


class MacroTemplate(NamedTuple):
    """A macro template is one parsed line. Its expansion is `form % the macros' values`."""

    form: bytes
    macros: tuple[Macro, ...]

    @property
    def literals(self) -> list[bytes]:
        """The text before, between and after the macros."""
        return self.form.split(b"%s")

    @property
    def on_states(self) -> bool:
        return self.form[:1] in b"Uu*"

    @property
    def on_steps(self) -> bool:
        return self.form[:1] in b"Bb*"


def _translate_atom(atom: bytes) -> bytes:
    if len(atom) == 2 and (members := _CLASSES.get(atom[1:].lower())):
        negation = b"^" if atom[1:].isupper() else b""
        return b"[%s%s]" % (negation, re.escape(members.encode()))
    return atom if atom == b"." else re.escape(atom[-1:])


def translate_regex(pattern: bytes) -> TimedRegex:
    """Read one of Wapiti's regular expressions. They work on bytes, have no groups, and * takes the shortest run."""
    is_anchored = pattern.startswith(b"^")
    parts = [b"^"] if is_anchored else []
    at = 1 if is_anchored else 0
    while at < len(pattern):
        if not (found := _ATOM.match(pattern, at)):
            raise ValueError("in its regular expression, a * or ? follows nothing")
        is_end = pattern[at:] == b"$"
        at = found.end()
        parts.append(rb"\Z" if is_end else _translate_atom(found[1]) + found[2].replace(b"*", b"*?"))
    return TimedRegex("(?s)" + b"".join(parts).decode("latin-1").replace("\b", r"\x08"), decode_text(pattern))


def _search(letter: bytes, regex: TimedRegex, cell: bytes) -> bytes:
    found = regex.search(cell.decode("latin-1"))
    value = (b"false" if found is None else b"true") if letter in b"tT" else (found or "").encode("latin-1")
    return value.lower() if letter.isupper() else value


@lru_cache(1024)
def _searcher(letter: bytes, pattern: bytes) -> Callable[[bytes], bytes]:
    """Make the function of a %t or %m macro.

    Macros that differ only in their row get one function, which then runs once for each word.
    """
    return partial(_search, letter, translate_regex(pattern))


def _parse_macro(found: re.Match[bytes], dialect: str) -> Macro:
    letter, at_sign, row, column, pattern = found.groups()
    if (pattern is None) != (letter in b"xX"):
        raise ValueError('the macros are %x[row,column], %t[row,column,"regex"] and %m[row,column,"regex"]')
    if int(column) >= MAX_COLUMNS:
        raise ValueError(f"a column is a number below {MAX_COLUMNS}")
    base = 16 if b"x" in row.lower() else 8 if dialect == "wapiti" and row.lstrip(b"+-").startswith(b"0") else 10
    transform = {b"X": bytes.lower}.get(letter) if pattern is None else _searcher(letter, pattern)
    return Macro(int(row, base), bool(at_sign), int(column), transform)


def parse_template(text: str, dialect: str) -> MacroTemplate:
    if len(text) > MAX_TEMPLATE_LENGTH:
        raise ValueError(f"it is longer than {MAX_TEMPLATE_LENGTH} characters")
    if not text or text[0] not in "UuBb*":
        raise ValueError("a CRF++ template begins with U or B, and a Wapiti template with u, b or *")
    if dialect == "crf++" and not _CRFPP_LINE.fullmatch(text):
        raise ValueError(f"CRF++'s only macro is %x[row,column], with a row within ±{CRFPP_REACH}")
    line = encode_text(text if dialect == "crf++" else text[0].lower() + text[1:])
    macros = tuple(_parse_macro(found, dialect) for found in _MACRO.finditer(line))
    if (form := _MACRO.sub(b"%s", line)).count(b"%") != len(macros):
        raise ValueError("a % does not begin a well-formed macro, such as %x[-1,0]")
    if len(macros) > MAX_MACROS:
        raise ValueError(f"it has more than {MAX_MACROS} macros")
    return MacroTemplate(form, macros)


def has_macros(line: str) -> bool:
    return bool(re.match(r"""[UuBb*][^"']*%[xtmXTM]\[""", line))


def suits_crfpp(line: str) -> bool:
    return len(line) <= MAX_TEMPLATE_LENGTH and bool(_CRFPP_LINE.fullmatch(line))


def padding_of(dialect: str) -> list[bytes]:
    """List the cells from the furthest before a sequence to the furthest after it. Beyond, the outermost repeat."""
    head = "_B" if dialect == "crf++" else "_x"
    distances = range(1, CRFPP_REACH + 1) if dialect == "crf++" else "1234#"
    return [f"{head}-{k}".encode() for k in distances[::-1]] + [f"{head}+{k}".encode() for k in distances]
