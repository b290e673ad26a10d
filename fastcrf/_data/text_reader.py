"""From texts to sentences of tokens. A long text is read a window at a time."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import NO_IDS, Array, bounds_of, owners_of
from .._core.strings import Strings
from .._kernels.contract.sentences import Segmenting
from .._kernels.contract.text import Cutter, Segmenter, Tokens
from .tokenizer import Tokenizer

WINDOW_BYTES = 1 << 20
MARGIN_BYTES = 1 << 12  # at a window's end, where the tokens may not be those of the whole text


class Window(NamedTuple):
    """A window has some whole texts, or some whole passages of one."""

    first: int  # the number of its first text, among those that were given
    offset: int  # the characters of that text before the window
    texts: Strings
    tokens: Tokens


class Sentences(NamedTuple):
    """Sentences say where S sentences lie in some texts. None is empty."""

    offsets: Array  # S x 2: where each starts and ends, in characters of its own text
    lengths: Array  # S, in tokens
    owners: Array  # S: the number of its text

    @classmethod
    def of(cls, window: Window, first: int) -> "Sentences":
        """Place a window's sentences. Its texts are among some that are counted from `first`."""
        tokens = window.tokens
        assert tokens.places is not None
        filled = np.flatnonzero(np.diff(tokens.bounds))
        starts, ends = tokens.bounds[filled], tokens.bounds[filled + 1]
        owners = filled if tokens.text_bounds is None else owners_of(tokens.text_bounds)[filled]
        places = np.column_stack([tokens.places[starts, 0], tokens.places[ends - 1, 1]])
        offsets = window.texts.in_characters(places, bounds_of(np.bincount(owners, minlength=window.texts.n_strings)))
        return cls(offsets + window.offset, ends - starts, owners + first + window.first)

    @classmethod
    def joined(cls, parts: Iterable["Sentences"]) -> "Sentences":
        none = cls(np.zeros((0, 2), np.int64), NO_IDS, NO_IDS)
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))


@lru_cache(64)
def _segmenter(segmenting: Segmenting, backend: str) -> Segmenter:
    return _kernels.current().text.segmenter(segmenting)


def segment(segmenting: Segmenting, texts: Strings, tokens: Tokens, goes_on: bool = False) -> Tokens:
    return _segmenter(segmenting, _kernels.backend()).segment(texts, tokens, goes_on)


def read_segmenting(fields: Any) -> Segmenting:
    """Read a segmenting from a model file, which is not trusted."""
    flags = dict(fields)
    abbreviations = flags.pop("abbreviations")
    are_words = isinstance(abbreviations, list) and all(isinstance(each, str) for each in abbreviations)
    if not are_words or not all(isinstance(flag, bool) for flag in flags.values()):
        raise ValueError("its rules for sentences are malformed")
    return Segmenting(**flags, abbreviations=tuple(abbreviations))


def _as_text(data: Array) -> Strings:
    return Strings(data, np.array([0, len(data)], np.int64))


def _is_continuation(data: Array) -> Any:
    return data & 0xC0 == 0x80


class TextReader(NamedTuple):
    """A reader cuts texts into tokens and sentences. Errors count texts from `first`."""

    tokenizer: Tokenizer
    segmenting: Segmenting | None

    def compiled(self) -> tuple[Cutter, Segmenter | None] | None:
        """Give the kernels that do all of its work, unless its tokenizer has a pattern."""
        if self.tokenizer.pattern is not None:
            return None
        return self.tokenizer._cutter(), self.segmenting and _segmenter(self.segmenting, _kernels.backend())

    def read(self, texts: Strings, first: int, goes_on: bool = False) -> Tokens:
        tokens = self.tokenizer._split(texts, first)
        return tokens if self.segmenting is None else segment(self.segmenting, texts, tokens, goes_on)

    def windows(self, texts: Strings, first: int) -> Iterator[Window]:
        """Read some texts in windows, which give the same passages as one `read` would. There is at least one."""
        if self.segmenting is None or len(texts.data) <= WINDOW_BYTES:
            yield Window(0, 0, texts, self.read(texts, first))
            return
        start = 0
        for long in [*np.flatnonzero(np.diff(texts.offsets) > WINDOW_BYTES).tolist(), texts.n_strings]:
            if start < long:
                short = texts.between(start, long)
                yield Window(start, 0, short, self.read(short, first + start))
            if long < texts.n_strings:
                yield from self._windows_of(texts.between(long, long + 1).data, long, first)
            start = long + 1

    def _windows_of(self, data: Array, number: int, first: int) -> Iterator[Window]:
        offset, size = 0, WINDOW_BYTES
        while size < len(data):
            while _is_continuation(data[size]):
                size -= 1
            tokens = self.read(_as_text(data[:size]), first + number, offset > 0)
            assert tokens.places is not None
            starts = tokens.passage_bounds()[1:-1]
            starts = starts[tokens.places[tokens.bounds[starts], 1] < size - MARGIN_BYTES]
            if not len(starts):
                size *= 2
                continue
            end = tokens.places[tokens.bounds[starts[-1]] - 1, 1]
            yield Window(number, offset, _as_text(data[:end]), tokens.within_texts(0, starts[-1]))
            offset += int(end - np.count_nonzero(_is_continuation(data[:end])))
            data, size = data[end:], WINDOW_BYTES
        yield Window(number, offset, _as_text(data), self.read(_as_text(data), first + number, offset > 0))
