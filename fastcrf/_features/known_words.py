"""The words that a tagger folds before it meets them. They change its speed, and never a result."""

from collections.abc import Iterable

import numpy as np

from .. import _kernels
from .._core.arrays import NO_IDS, Array
from .._core.contents import Contents
from .._core.strings import NO_STRINGS, Strings, decode_text, encode_text
from .._kernels.contract.text import KNOWN_WORD_BYTES, MOST_KNOWN_WORDS, Program, Tokens, View

COUNTED_TOKENS = 1 << 21  # from the start of a corpus. They tell its common words well enough
WORD_END = 0xFE  # in no UTF-8 text
ARRAY_NAME = "known_words_{}"  # in a model file, for each column
KEEPS_WORD = ("normal", "lower", "ascii_lower")  # the functions after which a word can still be read

KnownWords = dict[int, Strings]  # for some columns, the commonest first


def word_columns(program: Program) -> set[int]:
    """Find the columns whose whole cells are attributes, as they are or in lower case.

    No other column's text may go into a model.
    """

    def is_whole(view: View) -> bool:
        return view.parent < 0 or (view.function in KEEPS_WORD and is_whole(program.views[view.parent]))

    views = (program.views[view] for pattern in program.patterns for view, _ in pattern.cells)
    return {view.column for view in views if view.column < program.n_columns - len(program.facts) and is_whole(view)}


class WordCounts:
    """Word counts say how often each word occurs in some columns of the training tokens."""

    def __init__(self, columns: Iterable[int], earlier: KnownWords) -> None:
        self.indexes = {column: _kernels.current().text.string_index(NO_STRINGS) for column in sorted(columns)}
        self.counts = dict.fromkeys(self.indexes, NO_IDS)  # with room to grow
        self.n_earlier = {}
        for column, index in self.indexes.items():
            index.find(earlier.get(column, NO_STRINGS), True)
            self.n_earlier[column] = len(index)
        self.n_tokens = 0

    def add(self, tokens: Tokens) -> None:
        if self.n_tokens < COUNTED_TOKENS:
            for column, index in self.indexes.items():
                ids = index.find(tokens.columns[column], True)
                if len(index) > len(self.counts[column]):
                    self.counts[column] = np.pad(self.counts[column], (0, len(index)))
                np.add.at(self.counts[column], ids if tokens.hidden is None else ids[tokens.hidden == 0], 1)
            self.n_tokens += int(tokens.bounds[-1])

    def _count(self, column: int) -> tuple[Strings, Array]:
        words = self.indexes[column].strings()
        return words, self.counts[column][: words.n_strings].copy()

    def of_column(self, column: int) -> tuple[Strings, Array] | None:
        """List a column's distinct words and their counts, if they were counted. An earlier word counts too."""
        if column not in self.indexes:
            return None
        words, counts = self._count(column)
        return words, np.maximum(counts, 1)

    def commonest(self, min_count: int) -> KnownWords:
        known = {}
        for column in self.indexes:
            words, counts = self._count(column)
            counts[: self.n_earlier[column]] += min_count
            ids = np.flatnonzero((counts >= max(min_count, 1)) & (np.diff(words.offsets) <= KNOWN_WORD_BYTES))
            known[column] = words.take(ids[np.argsort(-counts[ids], kind="stable")[:MOST_KNOWN_WORDS]])
        return known


def among_values(known: KnownWords, values: Strings) -> KnownWords:
    """Keep the words that are among some values, as they are or in lower case."""
    index = _kernels.current().text.string_index(values)
    kept = {}
    for column, words in known.items():
        is_kept = index.find(words, False) >= 0
        others = np.flatnonzero(~is_kept)
        lowered = [encode_text(decode_text(word).lower()) for word in words.take(others).tolist()]
        is_kept[others] = index.find(Strings.of(lowered), False) >= 0
        kept[column] = words.take(np.flatnonzero(is_kept))
    return kept


def known_word_arrays(known: KnownWords) -> dict[str, Array]:
    return {
        ARRAY_NAME.format(column): np.insert(words.data, words.offsets[1:], WORD_END) for column, words in known.items()
    }


def read_known_words(contents: Contents, n_columns: int) -> KnownWords:
    names = {column: ARRAY_NAME.format(column) for column in range(n_columns)}
    present = {column: name for column, name in names.items() if name in contents.arrays}
    return {column: Strings.ended_by(contents.array(name, np.uint8), WORD_END) for column, name in present.items()}
