"""All that a model reads of its tokens. It has no weights."""

import copy
from typing import Any, Self

import numpy as np

from .._core.arrays import Array
from .._core.contents import Contents
from .._core.strings import Strings
from .._kernels.contract.text import STATE, Batch, ChainFactor
from .encoders.encoder import ColumnEncoder, Encoder, Ids, Observations, Spelling
from .encoders.kinds import encoder_class
from .encoders.templates import TemplateEncoder
from .known_words import KnownWords, WordCounts, among_values, known_word_arrays, read_known_words, word_columns
from .templates.templates import Templates
from .word_vectors import WordVectors


class Features:
    """Features are an encoder's attributes and any word vectors, with what training has noticed of the tokens.

    The state attributes are numbered with the vectors' elements first, and then the encoder's own.
    """

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.vectors = _vectors_of(encoder)
        self.observed = Observations()
        self.known_words: KnownWords = {}
        self.counted_words: tuple[Strings, Array] | None = None  # of a corpus of one column, just after `select`
        self._word_counts: WordCounts | None = None

    def _with(self, encoder: Encoder, known_words: KnownWords) -> Self:
        other = copy.copy(self)
        other.encoder = encoder
        other.observed = self.observed
        other.known_words = known_words
        other.counted_words = other._word_counts = None
        return other

    @property
    def observed(self) -> Observations:
        """This is what training has noticed. The encoder requires the arrays that every training token had."""
        return self._observed

    @observed.setter
    def observed(self, observed: Observations) -> None:
        self._observed = observed
        self.encoder.required_blocks = observed.usual_blocks or frozenset()

    @property
    def n_columns(self) -> int | None:
        """The number of columns of a raw token. It is None where tokens are attributes or arrays."""
        return self.encoder.n_columns if isinstance(self.encoder, ColumnEncoder) else None

    @property
    def templates(self) -> Templates | None:
        return self.encoder.templates if isinstance(self.encoder, ColumnEncoder) else None

    @property
    def folds_words(self) -> bool:
        """Whether a tagger of these features can tell which tokens are mentions of one word."""
        return isinstance(self.encoder, TemplateEncoder) and self.encoder.program.folded_view >= 0

    def require_columns(self, n_columns: int, given: str) -> None:
        """Refuse raw tokens of `n_columns` columns, unless these features read that many.

        `given` is the clause that begins the error, such as "the tokens have 2 column(s)".
        """
        if self.n_columns is None:
            raise ValueError(f"{given}, but this model was trained on attributes or arrays, and not on raw tokens")
        if n_columns != self.n_columns:
            raise ValueError(f"{given}, but this model reads {self.n_columns} column(s) for each token")

    # Encoding.

    def _encode(self, prepared: Any, learn: bool) -> Batch:
        batch = self.encoder.encode(prepared, learn)
        if self.vectors.n_elements:
            batch.states.ids[batch.states.ids >= 0] += self.vectors.n_elements
        return batch._replace(vectors=self.vectors.look_up(prepared))

    def encode(self, inputs: Any) -> Batch:
        """Encode what the encoder's reader has read, with the id -1 for each unknown attribute."""
        return self._encode(self.encoder.prepare(inputs), False)

    def learn(self, inputs: Any) -> Batch:
        """Encode some training tokens, and give each new attribute the next id."""
        encoder = self.encoder
        prepared = encoder.prepare(inputs)
        batch = self._encode(prepared, True)
        matched = Observations(matched_vectors=self.vectors.matched())
        self.observed = encoder.observe(prepared, self.observed).join(matched)
        if isinstance(encoder, ColumnEncoder) and encoder.program:
            self._word_counts = self._word_counts or WordCounts(word_columns(encoder.program), self.known_words)
            self._word_counts.add(prepared)
        return batch

    def check_observations(self) -> None:
        """Refuse features that have matched nothing, once a fit from scratch has read all its tokens."""
        self.encoder.check_observations(self.observed)
        self.vectors.check_matches(self.observed.matched_vectors)

    # The attributes.

    def n_attributes(self, factor: ChainFactor) -> int:
        return self.encoder.n_attributes(factor) + (self.vectors.n_elements if factor is STATE else 0)

    def dense_ids(self) -> Array:
        """List the elements of vectors and of dense blocks, which have weights for every label, and stay first."""
        n_elements = self.vectors.n_elements
        return np.concatenate([np.arange(n_elements), n_elements + self.encoder.dense_ids()])

    def names(self, factor: ChainFactor) -> list[str]:
        return (self.vectors.names() if factor is STATE else []) + self.encoder.names(factor)

    def _in_encoder(self, ids: Ids) -> Ids:
        """Number some attributes as the encoder does, and leave out the vectors' elements."""
        n_elements = self.vectors.n_elements
        return ids | {STATE: ids[STATE][ids[STATE] >= n_elements] - n_elements}

    def _common_words(self, min_count: int) -> KnownWords:
        return self._word_counts.commonest(min_count) if self._word_counts else self.known_words

    def select(self, kept: Ids, min_count: int) -> Self:
        """Keep these attributes, in this order, and the words that have come at least `min_count` times.

        The kept states must begin with `dense_ids`.
        """
        other = self._with(self.encoder.select(self._in_encoder(kept)), self._common_words(min_count))
        other.counted_words = self._word_counts.of_column(0) if self._word_counts and self.n_columns == 1 else None
        return other

    def prune(self, kept: Ids) -> Self:
        """Keep these attributes, and only the known words that they spell out anyway: a model gives away no others."""
        encoder = self.encoder
        if any(len(ids) != self.n_attributes(factor) for factor, ids in kept.items()):
            encoder = encoder.select(self._in_encoder(kept))
        if self.known_words and isinstance(encoder, ColumnEncoder):
            return self._with(encoder, among_values(self.known_words, encoder.cell_values()))
        return self._with(encoder, {})

    def spell(self, ids: Ids) -> Spelling:
        """Spell some attributes that are no elements of vectors."""
        own = self._in_encoder(ids)
        return {factor: spelled.take(own[factor]) for factor, spelled in self.encoder.spell().items()}

    def from_spelling(self, spelling: Spelling, min_count: int = 0) -> Self:
        """Give the encoder these attributes in place of its own, and keep all else."""
        return self._with(self.encoder.from_spelling(spelling), self._common_words(min_count))

    # Between training and a model.

    def _with_templates(self, templates: Templates) -> Self:
        assert isinstance(self.encoder, TemplateEncoder)
        other = self._with(self.encoder.with_templates(templates), self.known_words)
        other.vectors = _vectors_of(other.encoder)
        return other

    def without_tables(self) -> Self:
        """Let go of the vectors' numbers, which a model does not keep."""
        if self.templates and self.vectors.groups:
            return self._with_templates(self.templates._without_tables())
        return self

    def learner(self, setting: Templates | str | None) -> Self:
        """Copy a model's features, so that they may learn. `setting` is the estimator's `features`."""
        if not self.vectors.groups:
            return self.restore(self.contents())
        if not isinstance(setting, Templates):
            raise ValueError("a model keeps no vectors, so training can go on from it only with the same features=")
        return self._with_templates(setting)

    def contents(self) -> Contents:
        fields, arrays = self.encoder.contents()
        fields["input"] = self.encoder.kind
        if self.encoder.block_sizes() and self.observed.usual_blocks is not None:
            fields["usual_blocks"] = sorted(key.decode("latin-1") for key in self.observed.usual_blocks)
        return Contents(fields, arrays | known_word_arrays(self.known_words))

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        kind = contents.fields["input"]
        encoder = encoder_class(kind).restore(contents)
        if encoder.kind != kind:
            raise ValueError("its vectors do not fit its templates")
        self = cls(encoder)
        if isinstance(encoder, ColumnEncoder):
            self.known_words = read_known_words(contents, (encoder.program or encoder).n_columns)
        elif encoder.n_attributes(STATE):
            usual = frozenset(key.encode("latin-1") for key in contents.fields.get("usual_blocks", ()))
            self.observed = Observations(usual.intersection(encoder.block_sizes()))
        return self


def _vectors_of(encoder: Encoder) -> WordVectors:
    if isinstance(encoder, TemplateEncoder):
        return WordVectors(encoder.compiled.vectors, encoder.templates._used_vectors)
    return WordVectors((), {})
