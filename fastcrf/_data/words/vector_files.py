"""The files of word2vec, GloVe and fastText: perhaps a line with two counts, and then each word and its numbers.

A word that no token can equal is left out: one that is only white space, or that was cut inside a character.
"""

import io
import os
import re
import warnings
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from ..._core.arrays import Array
from ..._core.errors import Place
from ..._core.files import FilePath
from ..._core.strings import decode_text, is_unicode
from ..text_file import BLOCK_BYTES, BYTE_ORDER_MARK, MAX_LINE, TextFile, open_bytes, unpacking, with_line_feeds

LINES_AT_ONCE = 2000
MAX_WORD = 1 << 16  # bytes, in a binary file
_COUNTS = re.compile(r"\s*(\d{1,18})[ \t]+(\d{1,9})\s*", re.ASCII)
_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")

Line = tuple[int, str]  # with its number
VectorRows = tuple[list[str], Array]  # some words and their vectors


def _lines(file: TextFile) -> Iterator[Line]:
    number = 1
    held = ""
    for part in chain(file.unchecked_parts(), ["\n"]):
        *lines, held = (held + with_line_feeds(part)).split("\n")
        if len(held) > MAX_LINE:
            raise Place(file.name, number).error(f"longer than {MAX_LINE:,} characters")
        for line in lines:
            if line.strip(" \t"):
                yield number, line.removeprefix(BYTE_ORDER_MARK) if number == 1 else line
            number += 1


def _fields(text: str) -> list[str]:
    return list(filter(None, text.replace("\t", " ").split(" ")))


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text, re.ASCII))


def _parse_line(line: Line, dim: int, name: str) -> tuple[str, Array]:
    """Read one line. A word may be white space or have spaces in it, but a further number is not part of it."""
    number, text = line
    fields = _fields(text)
    words, numbers = fields[:-dim], fields[-dim:]
    has_word = bool(words) or text[0] in " \t"
    is_too_long = len(words) > 1 and _is_number(words[-1]) and ("." in words[-1] or all(map(str.isdecimal, numbers)))
    if len(numbers) == dim and has_word and not is_too_long and all(map(_is_number, numbers)):
        vector = np.array(numbers, np.float64)
        if np.isfinite(vector).all():
            return " ".join(words), vector
    if "\0" in text:
        raise Place(name, number).error("it has a NUL character, as UTF-16 does. Save the file as UTF-8")
    raise Place(name, number).error(f"{text[:40]!r} is not a word and {dim} numbers")


def _parse_lines(lines: list[Line], dim: int, name: str) -> VectorRows:
    try:
        words, _, numbers = zip(*(text.replace("\t", " ", 1).partition(" ") for _, text in lines), strict=True)
        with warnings.catch_warnings(action="ignore"):
            rows = np.loadtxt(numbers, np.float32, comments=None, ndmin=2)
        if rows.shape == (len(lines), dim) and np.isfinite(rows).all():
            return list(words), rows
    except ValueError:
        pass
    parsed = [_parse_line(line, dim, name) for line in lines]  # which is slower, and names the line
    return [word for word, _ in parsed], np.array([vector for _, vector in parsed])


def _width(lines: list[Line]) -> int:
    """Count the numbers of most lines, since the first word may itself be a space, or have one."""
    widths = [len(_fields(text)) - 1 for _, text in lines]
    return max(widths, key=widths.count, default=0)


def _read_text(file: TextFile, limit: int | None) -> tuple[list[VectorRows], int | None]:
    """Read a text file, and give the count of words that its first line promises."""
    lines = _lines(file)
    first = list(islice(lines, 20))
    counts = _COUNTS.fullmatch(first[0][1]) if first else None
    dim = int(counts[2]) if counts else _width(first)
    if dim < 1:
        raise Place(file.name).error(
            "it has no vectors: each line must have a word and its numbers, with spaces between"
        )
    chosen = islice(chain(first[1:] if counts else first, lines), limit)
    parts = [_parse_lines(some, dim, file.name) for some in iter(lambda: list(islice(chosen, LINES_AT_ONCE)), [])]
    return parts, int(counts[1]) if counts else None


def _binary_counts(start: bytes) -> tuple[int, int] | None:
    """Give the counts of words and numbers, if a file begins as word2vec's binary format does."""
    line, _, rest = start.partition(b"\n")
    counts = _COUNTS.fullmatch(decode_text(line))
    if not counts or not int(counts[2]):
        return None
    numbers = rest.lstrip().partition(b" ")[2][: 4 * int(counts[2])].partition(b"\n")[0]
    first_line = rest.lstrip(b"\r\n").partition(b"\n")[0]
    ends_in_number = re.search(rb"[ \t][-+.\deE \t\r]*\d[\s.]*$", first_line[-40:])
    is_text = ends_in_number and not re.search(rb"[\0-\x08]", first_line)
    if is_text or not re.search(rb"[^ -~\t\r]", numbers + rest[:200].replace(b"\n", b"")):
        return None
    return int(counts[1]), int(counts[2])


def _read_binary(file: io.BufferedIOBase, name: str, n_words: int, dim: int) -> Iterator[VectorRows]:
    """Read so many words, each of which is followed by a space, its numbers in float32, and perhaps a line feed."""
    file.readline()
    data = b""
    while n_words and (more := file.read(max(BLOCK_BYTES, len(data)))):
        data += more
        words: list[str] = []
        vectors = []
        at = 0
        while (
            len(words) < n_words
            and 0 <= (end := data.find(b" ", at + 1 + data.startswith(b"\n ", at))) < len(data) - 4 * dim
        ):
            words.append(decode_text(data[at:end].lstrip(b"\n")))
            at = end + 1 + 4 * dim
            vectors.append(data[end + 1 : at])
        data = data[at:]
        n_words -= len(words)
        if len(data) > MAX_WORD + 4 * dim and n_words:
            raise Place(name).error(f"it is not in word2vec's binary format: a word has over {MAX_WORD:,} bytes")
        yield words, np.frombuffer(b"".join(vectors), "<f4").reshape(len(words), dim)


def read_vector_file(path: FilePath, limit: int | None) -> tuple[list[str], Array]:
    """Read the first `limit` words of a file, and their vectors. A word that comes twice keeps its first."""
    name = os.fspath(path)
    with open_bytes(path) as file, unpacking(name):
        start = file.peek(BLOCK_BYTES)  # type: ignore[attr-defined]
        if start.startswith(_FASTTEXT_MAGIC):
            raise Place(name).error("it is a binary model of fastText. Take the .vec file that comes with it")
        promised: int | None
        if counts := _binary_counts(start):
            promised, dim = counts
            parts = list(_read_binary(file, name, min(promised, limit or promised), dim))
        else:
            parts, promised = _read_text(TextFile(file, name, None), limit)
    words = [word for some, _ in parts for word in some]
    if promised is not None and (not words or len(words) != min(promised, limit or promised)):
        raise Place(name).error(f"it has {len(words):,} vectors, but its first line counts {promised:,}")
    usable = [row for row, word in enumerate(words) if word.strip(" \t") and is_unicode(word)]
    if 100 * (len(words) - len(usable)) > 1000 + len(words) or not usable:
        raise Place(name).error(f"{len(words) - len(usable):,} of its words are not UTF-8. Save the file as UTF-8")
    kept = sorted({words[row]: row for row in reversed(usable)}.values())
    return [words[row] for row in kept], np.concatenate([rows for _, rows in parts])[kept]
