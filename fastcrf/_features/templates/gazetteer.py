"""Finds a lexicon's entries of several words among tokens.

The entries form a tree of words. All tokens walk down it together, a word in each round, until none can go on. So the
time is linear in the text, and does not depend on the number of entries.
"""

import numpy as np

from ... import _kernels
from ..._core.arrays import Array, owners_of
from ..._core.strings import NO_STRINGS, Strings
from ..._data.texts import end_to_end
from .lexicons import LexiconEntries

MAX_PHRASE_WORDS = 100
PLACES = ("single", "begin", "end", "inside")  # at 2 * (a word is before it) + (a word is after it)
NO_ENTRY = "none"
ROOT = -1


def _pairs(nodes: Array, words: Array) -> Strings:
    """Pack each pair of ids into a string, so that a string index can number them."""
    pairs = np.stack([nodes, words], axis=1, dtype=np.int32)
    return Strings(pairs.view(np.uint8).ravel(), 8 * np.arange(len(pairs) + 1))


def has_entry(described: Strings) -> bool:
    return described.data.tobytes() != NO_ENTRY.encode() * described.n_strings


class Gazetteer:
    def __init__(self, title: str, entries: LexiconEntries) -> None:
        self.title = title
        self.text = _kernels.current().text
        self.words = self.text.string_index(NO_STRINGS)
        self.branches = self.text.string_index(NO_STRINGS)  # from a node and a word to the node below
        listed = sorted(entries)
        (words,), bounds, *_ = self.text.find_tokens(end_to_end(listed), "whitespace")
        lengths = np.diff(bounds)
        if lengths.max(initial=0) > MAX_PHRASE_WORDS:
            raise ValueError(
                f"an entry of {title!r} has over {MAX_PHRASE_WORDS} words: {listed[lengths.argmax()][:80]!r}"
            )
        word_ids = self.words.find(words, True)
        nodes = np.full(len(listed), ROOT, np.int32)
        for depth in range(lengths.max(initial=0)):
            going = np.flatnonzero(lengths > depth)
            nodes[going] = self.branches.find(_pairs(nodes[going], word_ids[bounds[going] + depth]), True)

        suffixes: dict[str, int] = {}
        named = (f":{entries[entry]}" for entry in listed) if isinstance(entries, dict) else ("" for _ in listed)
        values = np.array([suffixes.setdefault(suffix, len(suffixes)) for suffix in named], np.int32)
        self.values = np.full(len(self.branches), -1, np.int32)  # of the entry that ends at each node
        self.values[nodes[lengths > 0]] = values[lengths > 0]
        self.cells = end_to_end([NO_ENTRY, *(place + suffix for suffix in suffixes for place in PLACES)])
        self.places = np.stack([self.cells.offsets[:-1], self.cells.offsets[1:]], axis=1)[:, None]

    def _longest_entries(self, cells: Strings, bounds: Array) -> tuple[Array, Array]:
        """Find the length and the value of the longest entry that begins at each token. The length is 0 for none."""
        word_ids = self.words.find(cells, False)
        lengths = np.zeros(len(word_ids), np.int32)
        values = np.zeros(len(word_ids), np.int32)
        starts = np.flatnonzero(word_ids >= 0)
        ends = bounds[1:][owners_of(bounds)]
        nodes = np.full(len(starts), ROOT, np.int32)
        depth = 0
        while len(starts):
            nodes = self.branches.find(_pairs(nodes, word_ids[starts + depth]), False)
            depth += 1
            is_entry = (nodes >= 0) & (self.values[nodes] >= 0)
            lengths[starts[is_entry]] = depth
            values[starts[is_entry]] = self.values[nodes[is_entry]]
            goes_on = (nodes >= 0) & (starts + depth < ends[starts])
            starts = starts[goes_on]
            nodes = nodes[goes_on]
        return lengths, values

    def describe(self, cells: Strings, bounds: Array) -> Strings:
        """Name each token's place in the longest entry that covers it. Of two that are as long, the first wins."""
        lengths, values = self._longest_entries(cells, bounds)
        covering = np.zeros(len(lengths), np.int32)  # the length of the winner so far
        choices = np.zeros(len(lengths), np.int64)
        starts = np.flatnonzero(lengths)
        for depth in range(lengths.max(initial=0)):
            starts = starts[lengths[starts] > depth]
            winners = starts[lengths[starts] >= covering[starts + depth]]
            covering[winners + depth] = lengths[winners]
            places = 2 * (depth > 0) + (lengths[winners] > depth + 1)
            choices[winners + depth] = 1 + len(PLACES) * values[winners] + places
        return self.text.gather(self.cells.data, self.places.take(choices, axis=0), 0)
