"""Templates with vectors, whose elements are the first attributes.

Training reads the table of vectors. A model has in its place the table times the weights: a few scores for each piece.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np

from ... import _kernels
from ..._core.arrays import Array, owners_of
from ..._core.contents import Contents, string_arrays
from ..._core.limits import MAX_VALUE
from ..._kernels.contract.text import STATE, Batch, ChainFactor, Pieces, PieceScores, TemplateVocabulary, Tokens
from ..templates.templates import MAX_ELEMENTS, Templates
from ..vectors import FUNCTIONS, Vectors, Vocabulary
from ..word_table import WordTable, neighbours
from .encoder import Observations
from .templates import TemplateEncoder

MAX_SCORES = 1 << 29


class VectorEncoder(TemplateEncoder):
    kind = "templates with vectors"
    word_table: WordTable | None = None  # once training has used it

    def __init__(self, templates: Templates, n_columns: int, vocabulary: TemplateVocabulary | None = None) -> None:
        super().__init__(templates, n_columns, vocabulary)
        self.groups = self.features.vectors
        self.vocabularies = {title: vectors._vocabulary for title, vectors in templates._used_vectors.items()}
        self.n_elements = sum(len(group.offsets) * self.vocabularies[group.title].dim for group in self.groups)

    def encode(self, given: Tokens, learn: bool) -> Batch:
        """A model's encoder gives no vectors."""
        batch = super().encode(given, learn)
        batch.states.ids[batch.states.ids >= 0] += self.n_elements
        if self.piece_scores:
            return batch
        self.word_table = self.word_table or WordTable(self.groups, self.templates._used_vectors)
        vectors = self.word_table.look_up(given)
        if learn:
            self.observed = self.observed.join(Observations(matched_vectors=frozenset(self.word_table.matched)))
        return batch._replace(vectors=vectors)

    def n_attributes(self, factor: ChainFactor) -> int:
        return super().n_attributes(factor) + self.n_elements * (factor is STATE)

    def dense_ids(self) -> Array:
        return np.arange(self.n_elements)

    def select(self, kept: dict[ChainFactor, Array]) -> Self:
        other = super().select(kept | {STATE: kept[STATE][self.n_elements :] - self.n_elements})
        other.word_table = self.word_table
        other.piece_scores = self.piece_scores
        return other

    def names(self, factor: ChainFactor) -> list[str]:
        sizes = [(text, self.vocabularies[group.title].dim) for group in self.groups for text in group.texts]
        elements = [f"{text}:{number}" for text, dim in sizes for number in range(dim)] if factor is STATE else []
        return elements + super().names(factor)

    def check_labels(self, n_labels: int) -> None:
        n_rows = sum(
            len(group.offsets) * self.vocabularies[group.title].pieces.strings.n_strings for group in self.groups
        )
        if n_rows * n_labels > MAX_SCORES:
            raise ValueError(
                f"the model would keep over {MAX_SCORES:,} scores for its vectors: use fewer words or offsets"
            )

    def _set_scores(self, scores: list[Array]) -> Self:
        self.piece_scores = tuple(
            PieceScores(group.column, group.views, self.vocabularies[group.title].pieces, group.offsets, own)
            for group, own in zip(self.groups, scores, strict=True)
        )
        for folded in self.piece_scores:
            if folded.scores.shape[:2] != (folded.pieces.strings.n_strings, len(folded.offsets)):
                raise ValueError("the scores do not fit the vectors' pieces")
            if not -MAX_VALUE <= folded.scores.min(initial=0) <= folded.scores.max(initial=0) <= MAX_VALUE:
                raise ValueError("a vector's score is out of range")
        return self

    def folded(self, weights: Array) -> Self:
        """A model's encoder, which has no vectors. `weights` is elements x labels."""
        scores = []
        for group in self.groups:
            table = self.templates._used_vectors[group.title]._table()
            own, weights = np.split(weights, [len(group.offsets) * table.shape[1]])
            by_offset = np.hstack(np.split(own, len(group.offsets)))
            scores.append((table @ by_offset).reshape(len(table), len(group.offsets), -1))
        bare = {title: Vectors._bare(vocabulary) for title, vocabulary in self.vocabularies.items()}
        templates = Templates(self.templates.templates, self.templates.names, self.templates._lexicons, bare)
        other = type(self)(templates, self.n_columns, self._index.vocabulary())
        other.known_words = self.known_words
        return other._set_scores(scores)

    def learner(self, features: Templates | str | None) -> Self:
        if not isinstance(features, Templates):
            raise ValueError("a model keeps no vectors, so training can go on from it only with the same features=")
        other = type(self)(features, self.n_columns, self._index.vocabulary())
        other.known_words = self.known_words
        return other

    def vector_terms(self, tokens: Tokens, path: Array) -> Iterator[tuple[int, str, float]]:
        """(token, template, score) under these labels."""
        text = _kernels.current().text
        for group, folded in zip(self.groups, self.piece_scores, strict=True):
            words = text.view_chain(group.views)(tokens.columns[group.column])
            bounds, ids, shares = text.piece_index(folded.pieces).split(words)
            assert shares is not None
            by_word = np.zeros((words.n_strings + 1, *folded.scores.shape[1:]))
            np.add.at(by_word, owners_of(bounds), shares[:, None, None] * folded.scores[ids])
            for k, (offset, template) in enumerate(zip(group.offsets, group.texts, strict=True)):
                scores = by_word[neighbours(tokens.bounds, offset), k, path].tolist()
                yield from ((t, template, score) for t, score in enumerate(scores) if score)

    def contents(self) -> Contents:
        fields, arrays = super().contents()
        fields["vectors"] = {}
        for number, (title, (pieces, functions, dim, digest)) in enumerate(self.vocabularies.items()):
            fields["vectors"][title] = {"whole": pieces.are_whole, "functions": functions, "dim": dim, "digest": digest}
            arrays |= string_arrays(f"pieces_{number}", pieces.strings)
        return Contents(fields, arrays | {f"piece_scores_{k}": each.scores for k, each in enumerate(self.piece_scores)})

    @classmethod
    def restore(cls, contents: Contents, vectors: dict[str, Vectors] | None = None) -> Self:
        vectors = {}
        for number, (title, fields) in enumerate(sorted(contents.fields["vectors"].items())):
            if not set(fields["functions"]) <= set(FUNCTIONS) or len(fields["functions"]) > len(FUNCTIONS):
                raise ValueError("its vectors read words in an unknown way")
            pieces = Pieces(contents.strings(f"pieces_{number}"), bool(fields["whole"]))
            dim = Contents(fields, {}).integer("dim", MAX_ELEMENTS)
            vectors[title] = Vectors._bare(Vocabulary(pieces, tuple(fields["functions"]), dim, str(fields["digest"])))
        self = super().restore(contents, vectors)
        scores = [contents.array(f"piece_scores_{number}", np.float32, ndim=3) for number in range(len(self.groups))]
        if not scores or any(each.shape[2] != len(contents.fields["labels"]) for each in scores):
            raise ValueError("the vectors' scores do not fit the labels")
        return self._set_scores(scores)
