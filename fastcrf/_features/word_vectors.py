"""The vectors that a model's templates read. Laid end to end, their elements are the first state attributes."""

import numpy as np

from .. import _kernels
from .._core.arrays import NO_IDS, Array, owners_of
from .._core.strings import NO_STRINGS, Strings
from .._kernels.contract.text import Tokens, TokenVectors
from .templates.program import VectorGroup
from .vectors import Vectors

MAX_SCORES = 1 << 29  # that a model keeps for its vectors


def _extended(array: Array, size: int, more: Array) -> Array:
    """Put `more` after an array's first `size` elements, which never change. It grows by doubling."""
    if size + len(more) > len(array):
        array = np.concatenate([array[:size], np.empty(size + len(more), array.dtype)])
    array[size : size + len(more)] = more
    return array


class WordTable:
    """A word table has the vectors of the words that training has met, each worked out once."""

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
        """Find each token's vectors. The result's table begins with that of every earlier result."""
        columns = []
        for group, views in zip(self.groups, self.views, strict=True):
            places = self._place(group.title, views(tokens.columns[group.column]))
            for offset in group.offsets:
                columns.append(np.append(places, 0)[neighbours(tokens.bounds, offset)])
        return TokenVectors(self.sizes, np.stack(columns, axis=1), self.table[: self.size])


class WordVectors:
    """Word vectors are the vector templates of some features. Most features have none, and so no elements."""

    def __init__(self, groups: tuple[VectorGroup, ...], tables: dict[str, Vectors]) -> None:
        self.groups = groups
        self.tables = tables
        self.sizes = [len(group.offsets) * tables[group.title]._vocabulary.dim for group in groups]  # in elements
        self.n_elements = sum(self.sizes)
        self._met: WordTable | None = None

    def look_up(self, tokens: Tokens) -> TokenVectors | None:
        if not self.groups:
            return None
        self._met = self._met or WordTable(self.groups, self.tables)
        return self._met.look_up(tokens)

    def matched(self) -> frozenset[str]:
        """Name the tables that have had any of the words so far."""
        return frozenset(self._met.matched if self._met else ())

    def check_matches(self, matched: frozenset[str]) -> None:
        for title in sorted(self.tables.keys() - matched):
            problem = f"the vectors {title!r} have none of the training words"
            advice = "Check their language and case, or leave them out"
            raise ValueError(f"{problem}, so the model would learn nothing from them. {advice}")

    def check_labels(self, n_labels: int) -> None:
        """Refuse so many labels, if the model would be too large."""
        n_pieces = {title: table._vocabulary.pieces.strings.n_strings for title, table in self.tables.items()}
        if n_labels * sum(len(group.offsets) * n_pieces[group.title] for group in self.groups) > MAX_SCORES:
            problem = f"the model would keep over {MAX_SCORES:,} scores for its vectors"
            raise ValueError(f"{problem}: use fewer words or offsets")

    def names(self) -> list[str]:
        """Name each element, by its template and its place in the vector."""
        dims = [(text, self.tables[group.title]._vocabulary.dim) for group in self.groups for text in group.texts]
        return [f"{text}:{number}" for text, dim in dims for number in range(dim)]


def neighbours(bounds: Array, offset: int) -> Array:
    """Find the token at that offset from each, or -1 outside its sequence."""
    owners = owners_of(bounds)
    others = np.arange(len(owners)) + offset
    return np.where((bounds[owners] <= others) & (others < bounds[owners + 1]), others, -1)
