"""Users' text files. This is the one place where their bytes become text."""

import codecs
import gzip
import io
import os
import re
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import Place, Remedy
from .._core.files import FilePath
from .file_kinds import binary_kind, is_gzipped

BLOCK_BYTES = 1 << 18
MAX_LINE = 1 << 24  # characters
MAX_DOCUMENT = 1 << 30  # of a whole text, or of one value of JSON
BYTE_ORDER_MARK = "\ufeff"


class LineBlock(NamedTuple):
    """A block is a part of a file, as UTF-8."""

    text: bytes
    first_line: int

    def line_at(self, at: int) -> int:
        """Find the line of a byte. bytes.count would hold the GIL ten times as long."""
        return self.first_line + int(np.count_nonzero(np.frombuffer(self.text, np.uint8)[:at] == ord("\n")))

    def after(self, at: int) -> "LineBlock":
        return LineBlock(self.text[at:], self.line_at(at))


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)  # refuses codecs that are not for text
    except (LookupError, TypeError):
        raise ValueError(f"there is no text encoding named {encoding!r}") from None


def with_line_feeds(text: str) -> str:
    """End every line in LF. Python's csv module ends them in CR CR LF on Windows, unless it is told otherwise."""
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


@contextmanager
def open_bytes(path: FilePath) -> Iterator[io.BufferedIOBase]:
    """Open a file, and unpack it if its name ends in .gz."""
    opener: Any = gzip.open if is_gzipped(path) else open
    with opener(path, "rb") as file:
        yield file


@contextmanager
def unpacking(name: str) -> Iterator[None]:
    """Turn the errors of a damaged gzip file into one that names the file."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Place(name).error(f"not a whole gzip file ({error})") from None


class TextFile:
    """An open file is read once, as soon as its text arrives. Its beginning may be looked at first.

    An encoding of None is UTF-8, where the user has no other choice. `is_live` says that a program at the other end of
    a pipe may be waiting for an answer, so that no reader should wait for more than it needs.
    """

    def __init__(
        self, file: io.BufferedIOBase, name: str, encoding: str | None, is_live: bool = False, first_line: int = 1
    ) -> None:
        self.name = name
        self.encoding = encoding
        self.is_live = is_live
        self._first_line = first_line
        check_encoding(encoding or "utf-8")
        self._unseen = self._decode(file)
        self._seen: deque[str] = deque()

    def _decode(self, file: io.BufferedIOBase) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self.encoding or "utf-8")("surrogateescape")
        held = ""  # what may be the first part of a line's end
        try:
            with unpacking(self.name):
                data = file.read1(BLOCK_BYTES)
                if kind := binary_kind(data):
                    raise Place(self.name).denial(f"is not text: it looks like {kind}")
                while data:
                    text = held + decoder.decode(data)
                    cut = len(text) - text.endswith("\r") - text.endswith("\r\r")
                    held = text[cut:]
                    yield text[:cut]
                    data = file.read1(BLOCK_BYTES)
            yield held + decoder.decode(b"", final=True)
        except UnicodeError:  # bytes that the decoder cannot even escape
            yield held + "\udcff"

    def previews(self, most: int) -> Iterator[str]:
        """Yield more and more of the beginning, up to about so many characters, without using it up.

        Lines end in LF. A file that is not live gives only the longest, however its bytes arrive.
        """
        size = sum(map(len, self._seen))
        while size < most:
            if size and self.is_live:
                yield self._beginning(most, is_whole=False)
            text = next(self._unseen, None)
            if text is None:
                break
            self._seen.append(text)
            size += len(text)
        yield self._beginning(most, is_whole=size < most)

    def _beginning(self, most: int, is_whole: bool) -> str:
        text = _without_marks(with_line_feeds("".join(self._seen)[:most]))
        self._encode(text, self._first_line)
        return text + "\n" if is_whole and not text.endswith("\n") else text

    def unchecked_parts(self) -> Iterator[str]:
        """Yield the text as it arrives. Bytes that are not of its encoding are lone surrogates."""
        while self._seen:
            yield self._seen.popleft()
        yield from self._unseen

    def _encode(self, text: str, line: int) -> bytes:
        """Turn text that begins on this line into UTF-8, and refuse what is no text."""
        try:
            data = text.encode()
        except UnicodeEncodeError as error:
            place = Place(self.name, line + text.count("\n", 0, error.start))
            if self.encoding is None:
                raise place.error("not UTF-8 text. Save the file as UTF-8") from None
            remedy = Remedy("To name the file's encoding, such as latin-1, cp1252 or utf-16", {"encoding": ...})
            raise place.error(f"not {self.encoding} text", remedy) from None
        if (at := text.find("\0")) >= 0:
            place = Place(self.name, line + text.count("\n", 0, at))
            if self.encoding is None:
                raise place.error("it has a NUL character, as UTF-16 does. Remove it, or save the file as UTF-8")
            remedy = Remedy("If the file is in UTF-16", {"encoding": "utf-16-le"})
            raise place.error("it has a NUL character, which is no text. Remove it", remedy)
        return data

    def parts(self) -> Iterator[str]:
        """Yield the text as it arrives, with its own line ends and any byte-order marks."""
        line = self._first_line
        for text in self.unchecked_parts():
            self._encode(text, line)  # which refuses what is no text
            line += text.count("\n")
            yield text

    def read(self, most: int = MAX_DOCUMENT) -> str:
        """Read the whole text, with its own line ends."""
        parts = []
        size = 0
        for text in self.parts():
            parts.append(text)
            size += len(text)
            if size > most:
                raise Place(self.name).denial(f"has more than {most:,} characters")
        return "".join(parts).removeprefix(BYTE_ORDER_MARK)

    def blocks(self, longest: int = MAX_LINE, keeps_crlf: bool = False) -> Iterator[LineBlock]:
        """Yield whole lines, of at most so many characters. They end in LF, or CR LF if it is kept."""
        line = self._first_line
        held: list[str] = []  # the line that is not yet finished
        size = 0
        for text in self.unchecked_parts():
            text = re.sub("\r(?!\n)", "\n", text) if keeps_crlf else with_line_feeds(text)
            if cut := text.rfind("\n") + 1:
                block = LineBlock(self._encode(_without_marks("".join([*held, text[:cut]])), line), line)
                yield block
                line = block.line_at(len(block.text))
                held = []
                size = 0
            held.append(text[cut:])
            size += len(held[-1])
            if size > longest:
                raise Place(self.name, line).error(f"longer than {longest:,} characters")
        if size:
            yield LineBlock(self._encode(_without_marks("".join([*held, "\n"])), line), line)

    def lines(self, longest: int = MAX_LINE) -> Iterator[tuple[int, str]]:
        """Yield each line's number and its text."""
        for block in self.blocks(longest):
            yield from enumerate(block.text.decode().split("\n")[:-1], block.first_line)


def _without_marks(lines: str) -> str:
    """Drop byte-order marks. Files that were joined have one for each."""
    return ("\n" + lines).replace("\n" + BYTE_ORDER_MARK, "\n")[1:] if BYTE_ORDER_MARK in lines else lines


@contextmanager
def open_text(path: FilePath, encoding: str | None) -> Iterator[TextFile]:
    with open_bytes(path) as file:
        yield TextFile(file, os.fspath(path), encoding)
