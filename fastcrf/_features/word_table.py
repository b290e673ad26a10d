"""The vectors of the words that training has met, each worked out once."""

import numpy as np

from .. import _kernels
from .._core.arrays import NO_IDS, Array, owners_of
from .._core.strings import NO_STRINGS, Strings
from .._kernels.contract.text import Tokens, TokenVectors
from .templates.program import VectorGroup
from .vectors import Vectors


def _extended(array: Array, size: int, more: Array) -> Array:
    """With `more` after its first `size` elements. It grows by doubling, and never changes those."""
    if size + len(more) > len(array):
        array = np.concatenate([array[:size], np.empty(size + len(more), array.dtype)])
    array[size : size + len(more)] = more
    return array


class WordTable:
    def __init__(self, groups: tuple[VectorGroup, ...], vectors: dict[str, Vectors]) -> None:
        text = _kernels.current().text
        self.groups = groups
        self.vectors = vectors
        self.views = [text.view_chain(group.views) for group in groups]
        self.words = {title: text.string_index(NO_STRINGS) for title in vectors}
        self.pieces = {title: text.piece_index(each._vocabulary.pieces) for title, each in vectors.items()}
        self.places = dict.fromkeys(vectors, NO_IDS)  # by word
        self.sizes = np.array([vectors[each.title]._vocabulary.dim for each in groups for _ in each.offsets], np.int32)
        self.table = np.zeros(self.sizes.max(), np.float32)  # it begins with the zeros of a cell outside its sequence
        self.size = len(self.table)
        self.matched: set[str] = set()  # the tables that have had any of the words

    def _place(self, title: str, words: Strings) -> Array:
        n_known = len(self.words[title])
        ids = self.words[title].find(words, True)
        new = np.flatnonzero(ids >= n_known)
        new = new[np.unique(ids[new], return_index=True)[1]]
        pieces = self.pieces[title].split(words.take(new))
        if len(pieces.ids):
            self.matched.add(title)
        rows = self.vectors[title]._pool(pieces)
        self.places[title] = _extended(self.places[title], n_known, self.size + rows.shape[1] * np.arange(len(new)))
        self.table = _extended(self.table, self.size, rows.ravel())
        self.size += rows.size
        return self.places[title][ids]

    def look_up(self, tokens: Tokens) -> TokenVectors:
        """Its table begins with that of every earlier result."""
        columns = []
        for group, views in zip(self.groups, self.views, strict=True):
            places = self._place(group.title, views(tokens.columns[group.column]))
            for offset in group.offsets:
                columns.append(np.append(places, 0)[neighbours(tokens.bounds, offset)])
        return TokenVectors(self.sizes, np.stack(columns, axis=1), self.table[: self.size])


def neighbours(bounds: Array, offset: int) -> Array:
    """The token at that offset from each, or -1 outside its sequence."""
    owners = owners_of(bounds)
    others = np.arange(len(owners)) + offset
    return np.where((bounds[owners] <= others) & (others < bounds[owners + 1]), others, -1)
