"""The terms whose sum is a token's score. The tagger adds them in one fused loop; here each can say what it added."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import _kernels
from .._core.arrays import Array, gather_runs, owners_of
from .._core.contents import Contents
from .._core.limits import MAX_VALUE
from .._features.encoders.encoder import Encoder
from .._features.word_vectors import WordVectors, neighbours
from .._kernels.contract.chain import Context, Lattice
from .._kernels.contract.context import CUES_PER_KIND, N_CASES, N_VOTES, count_cues
from .._kernels.contract.text import EDGE, STATE, ChainFactor, PieceScores, Tokens
from .._labels.coding import Label
from .._labels.spans import SpanSpelling
from .parameters import Parameters


class Contribution(NamedTuple):
    token: int
    name: str
    score: float


class Term(Protocol):
    def contributions(self, inputs: Any, path: Array) -> Iterator[Contribution]:
        """List all that this term adds to the score of some labels, but for zeros."""


class AttributeTerm:
    """Each of an encoder's attributes scores its weight, times its value. The parameters have no others."""

    def __init__(self, encoder: Encoder, parameters: Parameters) -> None:
        self.encoder = encoder
        self.parameters = parameters

    @cached_property
    def names(self) -> dict[ChainFactor, list[str]]:
        return {factor: self.encoder.names(factor) for factor in ChainFactor}

    def contributions(self, inputs: Any, path: Array) -> Iterator[Contribution]:
        labels, _, structure, weights = self.parameters
        batch = self.encoder.encode(self.encoder.prepare(inputs), False)
        columns = {STATE: path, EDGE: np.roll(path, 1) * len(labels) + path}
        for factor, support in structure.by_factor().items():
            offsets, ids, values = batch.by_factor()[factor]
            known = np.flatnonzero(ids >= 0)
            indices, counts = gather_runs(support.starts, ids[known])
            listed = np.repeat(known, counts)
            tokens = owners_of(offsets)[listed]
            scores = structure.split(weights).of(factor)[indices]
            if values is not None:
                scores *= values[listed]
            chosen = (support.columns[indices] == columns[factor][tokens]) & (scores != 0)
            names = [self.names[factor][attribute] for attribute in ids[listed[chosen]].tolist()]
            yield from map(Contribution, tokens[chosen].tolist(), names, scores[chosen].tolist())


class VectorTerm:
    """Each vector scores its product with the weights, which is worked out in advance for each piece of a word."""

    def __init__(self, vectors: WordVectors, products: list[Array]) -> None:
        """Check and keep the products, which are an array of pieces x offsets x labels for each group of vectors."""
        self.vectors = vectors
        self.piece_scores = tuple(
            PieceScores(group.column, group.views, vectors.tables[group.title]._vocabulary.pieces, group.offsets, own)
            for group, own in zip(vectors.groups, products, strict=True)
        )
        for _, _, pieces, offsets, scores in self.piece_scores:
            if scores.shape[:2] != (pieces.strings.n_strings, len(offsets)):
                raise ValueError("the scores do not fit the vectors' pieces")
            if not -MAX_VALUE <= scores.min(initial=0) <= scores.max(initial=0) <= MAX_VALUE:
                raise ValueError("a vector's score is out of range")

    @staticmethod
    def multiply(vectors: WordVectors, parameters: Parameters) -> list[Array]:
        """Multiply the tables by their elements' weights."""
        starts, columns, _ = parameters.structure.states
        starts = starts[: vectors.n_elements + 1]
        weights = np.zeros((vectors.n_elements, len(parameters.labels)), np.float32)
        weights[owners_of(starts), columns[: starts[-1]]] = parameters.weights[: starts[-1]]
        products = []
        for group, size in zip(vectors.groups, vectors.sizes, strict=True):
            table = vectors.tables[group.title]._table()
            own, weights = np.split(weights, [size])
            by_offset = np.hstack(np.split(own, len(group.offsets)))
            products.append((table @ by_offset).reshape(len(table), len(group.offsets), -1))
        return products

    def arrays(self) -> dict[str, Array]:
        """Give the products as a model file has them."""
        return {f"piece_scores_{number}": each.scores for number, each in enumerate(self.piece_scores)}

    @staticmethod
    def read(contents: Contents, n_groups: int, n_labels: int) -> list[Array]:
        products = [contents.array(f"piece_scores_{number}", np.float32, ndim=3) for number in range(n_groups)]
        if any(each.shape[2] != n_labels for each in products):
            raise ValueError("the vectors' scores do not fit the labels")
        return products

    def contributions(self, inputs: Tokens, path: Array) -> Iterator[Contribution]:
        text = _kernels.current().text
        for group, folded in zip(self.vectors.groups, self.piece_scores, strict=True):
            words = text.view_chain(group.views)(inputs.columns[group.column])
            bounds, ids, shares = text.piece_index(folded.pieces).split(words)
            assert shares is not None
            by_word = np.zeros((words.n_strings + 1, *folded.scores.shape[1:]))
            np.add.at(by_word, owners_of(bounds), shares[:, None, None] * folded.scores[ids])
            for k, (offset, template) in enumerate(zip(group.offsets, group.texts, strict=True)):
                scores = by_word[neighbours(inputs.bounds, offset), k, path].tolist()
                yield from (Contribution(t, template, score) for t, score in enumerate(scores) if score)


class ContextTerm:
    """Each cue that a token gets from the rest of its passage scores a row: see contract/context.py."""

    def __init__(self, labels: tuple[Label, ...], scores: Array) -> None:
        self.spelling = SpanSpelling(labels)
        self.context = Context(self.spelling.rules, scores)
        if scores.shape != (count_cues(len(self.spelling.kinds)), len(labels)) or not (abs(scores) <= MAX_VALUE).all():
            raise ValueError("the scores of its context do not fit the labels, or are out of range")

    def _name(self, cue: int) -> str:
        if cue < N_CASES:
            return f"case elsewhere={('', 'lower', 'capital', 'both')[cue % 4]}"
        kind, own = divmod(cue - N_CASES, CUES_PER_KIND)
        return f"{'word' if own < N_VOTES else 'pair'} elsewhere={self.spelling.kinds[kind]}"

    def contributions(self, inputs: Tokens, first_pass: Lattice, path: Array) -> Iterator[Contribution]:
        """List what the cues add, given the lattice of all the other terms."""
        for t, cue in _kernels.current().chain.find_cues(inputs, first_pass, self.context.rules).tolist():
            if score := float(self.context.scores[cue, path[t]]):
                yield Contribution(t, self._name(cue), score)


class BiasTerm(NamedTuple):
    """Each label scores the same at every token."""

    bias: Array | None

    def contributions(self, inputs: Any, path: Array) -> Iterator[Contribution]:
        if self.bias is not None:
            yield from (Contribution(t, "with_bias", each) for t, each in enumerate(self.bias[path].tolist()) if each)
