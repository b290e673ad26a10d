"""From a model's input to its answers."""

from itertools import pairwise, product
from typing import Any

import numpy as np

from ...._core.arrays import Array
from ...contract.chain import Answer, Context, Lattice, Query, Structure
from ...contract.text import Batch, Entries, Items, PieceScores, Tokens
from ..text.pieces import PieceIndex, ViewChain
from .cues import find_cues
from .lattice import infer
from .scoring import score


def add_piece_scores(index: PieceIndex, folded: PieceScores, tokens: Tokens, emissions: Array) -> None:
    words = ViewChain(folded.views)(tokens.columns[folded.column]).tolist()
    for first, last in pairwise(tokens.bounds.tolist()):
        for t, (k, offset) in product(range(first, last), enumerate(folded.offsets)):
            if first <= t + offset < last and (pieces := index.pieces_of(words[t + offset])):
                emissions[t] += folded.scores[pieces, k].mean(axis=0, dtype=np.float64)


class Tagger:
    def __init__(
        self,
        structure: Structure,
        weights: Array,
        labels: tuple[Any, ...],
        index: Any = None,
        reader: Any = None,
        known_words: Any = None,
        piece_scores: tuple[PieceScores, ...] = (),
        context: Context | None = None,
    ) -> None:
        self.context = context
        self.structure = structure
        self.weights = weights.astype(np.float64)
        self.labels = labels
        self.index = index
        self.reader = reader
        self.piece_scores = [(PieceIndex(each.pieces), each) for each in piece_scores]

    def encode(self, given: Tokens | Items | Batch) -> Batch:
        if isinstance(given, Items):
            return Batch(given.bounds, Entries(given.offsets, self.index.find(given.names, False), given.values))
        return self.index.encode(given, False) if isinstance(given, Tokens) else given

    def lattice(self, given: Any) -> Lattice:
        lattice = score(self.structure, self.weights, self.encode(given), np.arange(len(given.bounds) - 1))[0]
        for index, folded in self.piece_scores:
            add_piece_scores(index, folded, given, lattice.emissions)
        if self.context and given.text_bounds is not None:
            tokens, cues = find_cues(given, lattice, self.context.rules).T
            np.add.at(lattice.emissions, tokens, self.context.scores[cues])
        return lattice

    def infer(self, given: Any, query: Query, log_mask: Array | None = None) -> Answer:
        lattice = self.lattice(given)
        return infer(lattice if log_mask is None else lattice._replace(emissions=lattice.emissions + log_mask), query)

    def tag(self, sequence: Any) -> list[Any] | None:
        return self.session().tag(sequence)

    def session(self) -> "Session":
        return Session(self)


class Session:
    def __init__(self, tagger: Tagger) -> None:
        self.tagger = tagger
        self.given = None

    def tag(self, sequence: Any) -> list[Any] | None:
        self.given = self.tagger.reader.read(iter([sequence]), 0, 1)
        path = self.tagger.infer(self.given, Query(path=True)).path.tolist()
        return None if -1 in path else [self.tagger.labels[label] for label in path]

    def last_input(self) -> Any:
        return self.given
