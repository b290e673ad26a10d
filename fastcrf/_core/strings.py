"""Many strings in two arrays, as Arrow keeps them."""

import re
from collections.abc import Collection
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .arrays import Array, bounds_of, gather_runs, owners_of, split_runs


class Strings(NamedTuple):
    """An instance holds byte strings, laid end to end."""

    data: Array  # uint8
    offsets: Array  # strings + 1, int64

    @classmethod
    def of(cls, strings: Collection[bytes]) -> "Strings":
        offsets = np.fromiter(accumulate(map(len, strings), initial=0), np.int64, len(strings) + 1)
        return cls(np.frombuffer(b"".join(strings), np.uint8), offsets)

    @classmethod
    def ended_by(cls, data: Array, end: int) -> "Strings":
        """Split bytes in which each string is followed by the byte `end`."""
        is_end = data == end
        ends = np.flatnonzero(is_end)
        offsets = np.append(0, ends - np.arange(len(ends)))
        return cls(data[~is_end][: offsets[-1]], offsets)

    @classmethod
    def joined(cls, parts: Collection["Strings"]) -> "Strings":
        lengths = np.concatenate([np.diff(part.offsets) for part in parts])
        return cls(np.concatenate([part.data for part in parts]), bounds_of(lengths))

    @property
    def n_strings(self) -> int:
        return len(self.offsets) - 1

    def tolist(self) -> list[bytes]:
        return split_runs(self.data.tobytes(), self.offsets)

    def between(self, first: int, last: int) -> "Strings":
        offsets = self.offsets[first : last + 1]
        return Strings(self.data[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, order: Array) -> "Strings":
        parts = np.array_split(order, len(order) // 8192 + 1)  # an index for every byte at once would be large
        data = np.concatenate([self.data[gather_runs(self.offsets, part)[0]] for part in parts])
        return Strings(data, bounds_of(self.offsets[order + 1] - self.offsets[order]))

    def character_starts(self) -> Array:
        """Find where in the data each character of UTF-8 begins, and then the end."""
        return np.append(np.flatnonzero(self.data & 0xC0 != 0x80), len(self.data))

    def in_characters(self, places: Array, bounds: Array) -> Array:
        """Turn N x 2 places in the data into offsets in each string's characters.

        `bounds` says which string each place belongs to.
        """
        starts = self.character_starts()
        return np.searchsorted(starts, places) - np.searchsorted(starts, self.offsets)[owners_of(bounds), None]

    def in_bytes(self, offsets: Array, bounds: Array) -> Array:
        """Turn N x 2 offsets in each string's characters into places in the data. It undoes `in_characters`."""
        starts = self.character_starts()
        return starts[offsets + np.searchsorted(starts, self.offsets)[owners_of(bounds), None]]


NO_STRINGS = Strings.of([])


def encode_text(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def decode_text(data: bytes) -> str:
    try:
        return data.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:  # an attribute that was given as bytes
        return data.decode("utf-8", "surrogateescape")


def is_unicode(text: str) -> bool:
    """Tell whether a text has no lone surrogate, so that other programs can read it as UTF-8."""
    return text.isascii() or not re.search("[\ud800-\udfff]", text)


def shown(name: object) -> str:
    """Quote text that would be invisible, or would act on a terminal."""
    text = str(name)
    return text if text and text.isprintable() and text == text.strip() else repr(text)
