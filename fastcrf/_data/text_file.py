"""Text files, a block of whole lines at a time."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from .._core.files import FilePath
from .suspicions import binary_kind

BLOCK_BYTES = 1 << 18
MAX_LINE = 1 << 24  # characters
MAX_DOCUMENT = 1 << 30  # of a line that is a whole text, or a whole export


class Block(NamedTuple):
    """Part of a file as UTF-8, with every line ending in a line feed."""

    text: bytes
    first_line: int

    def line_at(self, at: int) -> int:
        """bytes.count would hold the GIL ten times as long."""
        return self.first_line + int(np.count_nonzero(np.frombuffer(self.text, np.uint8)[:at] == ord("\n")))


def is_gzipped(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(".gz")


@contextmanager
def open_bytes(path: FilePath) -> Iterator[io.BufferedIOBase]:
    opener: Any = gzip.open if is_gzipped(path) else open
    with opener(path, "rb") as file:
        yield file


def open_input(path: str) -> AbstractContextManager[Any]:
    """As the commands name files: "-" is standard input."""
    return nullcontext(sys.stdin.buffer) if path == "-" else open_bytes(path)


def input_name(path: str) -> str:
    return "standard input" if path == "-" else path


def _decode(file: io.BufferedIOBase, name: str, encoding: str) -> Iterator[str]:
    """Text as soon as it arrives, so that a pipe is answered at once. Bad bytes become lone surrogates."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)("surrogateescape"), translate=True)
    data = file.read1(BLOCK_BYTES)
    if kind := binary_kind(data):
        raise ValueError(f"{name} is not text: it looks like {kind}")
    while data:
        yield decoder.decode(data)
        data = file.read1(BLOCK_BYTES)
    yield decoder.decode(b"", final=True)


def _whole_lines(pieces: Iterable[str], longest: int) -> Iterator[str]:
    held: list[str] = []  # the line that is not yet finished
    size = 0
    for piece in pieces:
        cut = piece.rfind("\n") + 1
        if cut:
            yield "".join([*held, piece[:cut]])
            held = []
            size = 0
        held.append(piece[cut:])
        size += len(held[-1])
        if size > longest:
            raise OverflowError
    if size:
        yield "".join([*held, "\n"])


def read_lines(
    file: io.BufferedIOBase, name: str, encoding: str | None, line: int = 1, longest: int = MAX_LINE
) -> Iterator[Block]:
    """An encoding of None is UTF-8, where the user has no other choice."""
    hint = 'Name the file\'s encoding with encoding= or --encoding, such as "latin-1" or "utf-16"'
    if encoding is None:
        encoding = "utf-8"
        hint = "Save the file as UTF-8"
    try:
        "".encode(encoding)  # refuses codecs that are not for text
        for text in _whole_lines(_decode(file, name, encoding), longest):
            if "\ufeff" in text:  # files that were joined have a byte-order mark for each
                text = ("\n" + text).replace("\n\ufeff", "\n")[1:]
            try:
                block = Block(text.encode(), line)
                fault = text.find("\0")
            except UnicodeEncodeError as error:
                fault = error.start
            if fault >= 0:
                line += text.count("\n", 0, fault)
                raise UnicodeError
            yield block
            line = block.line_at(len(block.text))
    except LookupError:
        raise ValueError(f"there is no text encoding named {encoding!r}") from None
    except UnicodeError:
        raise ValueError(f"{name}, line {line}: not {encoding} text. {hint}") from None
    except OverflowError:
        raise ValueError(f"{name}, line {line}: longer than {longest:,} characters") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{name}: not a whole gzip file ({error})") from None


def read_word_list(path: FilePath) -> list[str]:
    """One entry a line."""
    with open_bytes(path) as file:
        blocks = read_lines(file, os.fspath(path), None)
        words = [line.strip() for block in blocks for line in block.text.decode().split("\n")]
    return list(filter(None, words))
