"""The text files of word2vec, GloVe and fastText: perhaps a line with two counts, and then a word and its numbers."""

import os
import warnings
from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from ..._core.arrays import Array
from ..._core.files import FilePath
from ..text_file import open_bytes, read_lines

LINES_AT_ONCE = 2000

Line = tuple[int, bytes]  # with its number


def _lines(path: FilePath, name: str) -> Iterator[Line]:
    with open_bytes(path) as file:
        try:
            for block in read_lines(file, name, None):
                yield from (line for line in enumerate(block.text.split(b"\n"), block.first_line) if line[1].strip())
        except ValueError as error:
            raise ValueError(f"{error}. Vectors in a binary format, such as .bin, must be saved as text") from None


def _parse_line(line: Line, dim: int, name: str) -> tuple[bytes, Array]:
    """A word may have spaces in it, as a few of GloVe's do, but then does not end in a number."""
    number, text = line
    word, *numbers = text.strip().rsplit(None, dim)
    try:
        vector = np.array(numbers, np.float64)
    except ValueError:
        vector = np.zeros(0)
    *earlier, last = word.split()
    if len(vector) != dim or not np.isfinite(vector).all() or (earlier and _is_decimal(last)):
        raise ValueError(
            f"{name}, line {number}: {text[:40].decode(errors='ignore')!r} is not a word and {dim} numbers"
        )
    return word, vector


def _is_decimal(text: bytes) -> bool:
    return text.lstrip(b"-").replace(b".", b"", 1).isdigit()


def _parse_lines(lines: list[Line], dim: int, name: str) -> tuple[list[bytes], Array]:
    try:
        words, numbers = zip(*(text.split(None, 1) for _, text in lines), strict=True)
        with warnings.catch_warnings(action="ignore"):
            rows = np.loadtxt(numbers, np.float32, comments=None, ndmin=2)
        if rows.shape == (len(lines), dim) and np.isfinite(rows).all():
            return list(words), rows
    except ValueError:
        pass
    parsed = [_parse_line(line, dim, name) for line in lines]  # which is slower, and names the line
    return [word for word, _ in parsed], np.array([vector for _, vector in parsed])


def read_vector_file(path: FilePath, limit: int | None) -> tuple[list[str], Array]:
    name = os.fspath(path)
    lines = _lines(path, name)
    first = next(lines, None)
    fields = first[1].split() if first else []
    has_counts = len(fields) == 2 and all(field.isdigit() and len(field) < 19 for field in fields)
    dim = int(fields[1]) if has_counts else len(fields) - 1
    if first is None or dim < 1:
        raise ValueError(
            f"{name} has no vectors: each line must have a word, and then its numbers, with spaces between"
        )
    lines = islice(lines if has_counts else chain([first], lines), limit)
    parts = [_parse_lines(some, dim, name) for some in iter(lambda: list(islice(lines, LINES_AT_ONCE)), [])]
    words = [word.decode() for some, _ in parts for word in some]
    if not words or (has_counts and len(words) != min(int(fields[0]), limit or int(fields[0]))):
        raise ValueError(f"{name} has {len(words):,} vectors, but its first line counts {int(fields[0]):,}")
    firsts = dict(zip(words[::-1], range(len(words) - 1, -1, -1), strict=True))
    kept = sorted(firsts.values())
    return [words[row] for row in kept], np.concatenate([rows for _, rows in parts])[kept]
