"""What the encoders share. An encoder owns a vocabulary of attributes, and turns its input into their ids."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, NamedTuple, Self

from ... import _kernels
from ..._core.arrays import NO_IDS, Array
from ..._core.contents import Contents
from ..._core.limits import MAX_COLUMNS
from ..._core.strings import Strings, decode_text
from ..._kernels.contract.text import (
    Batch,
    ChainFactor,
    PieceScores,
    Program,
    Reader,
    StringIndex,
    TemplateIndex,
    Tokens,
)
from ..known_words import KnownWords, WordCounts, among_values, word_columns
from ..templates.templates import Templates


class Encoder(ABC):
    """Each factor's attributes are numbered from 0, in the order in which they were learnt or selected.

    Encoders of the same input make one together, in a `CombinedEncoder`.
    """

    @abstractmethod
    def encode(self, given: Any, learn: bool) -> Batch:
        """An unknown attribute gets the next id if `learn`, and otherwise -1."""

    @abstractmethod
    def n_attributes(self, factor: ChainFactor) -> int: ...

    def dense_ids(self) -> Array:
        """The state attributes that are parts of vectors. They have weights for every label, and stay first."""
        return NO_IDS

    @abstractmethod
    def select(self, kept: dict[ChainFactor, Array]) -> Self:
        """An encoder of only these attributes, numbered in this order. `kept` has both factors."""

    @abstractmethod
    def names(self, factor: ChainFactor) -> list[str]:
        """For people to read."""

    @abstractmethod
    def spell(self) -> dict[ChainFactor, Strings]:
        """The attributes, as strings that mean the same to every encoder of the same features."""

    @abstractmethod
    def from_spelling(self, spelling: dict[ChainFactor, Strings]) -> Self:
        """An encoder of the same features, with these attributes."""


class Observations(NamedTuple):
    """What an encoder has noticed in the training tokens, beside their attributes."""

    usual_blocks: frozenset[bytes] | None = None  # the keys of the arrays that every token had; None before any token
    spaced_columns: frozenset[int] = frozenset()  # those in which a lexicon's entry could match though it has a space
    matched_lexicons: frozenset[str] = frozenset()
    matched_vectors: frozenset[str] = frozenset()

    def join(self, other: "Observations") -> "Observations":
        known = [each.usual_blocks for each in (self, other) if each.usual_blocks is not None]
        usual_blocks = frozenset.intersection(*known) if known else None
        return Observations(
            usual_blocks,
            self.spaced_columns | other.spaced_columns,
            self.matched_lexicons | other.matched_lexicons,
            self.matched_vectors | other.matched_vectors,
        )


class ModelEncoder(Encoder):
    """All of a model's features. It also reads users' sequences, and has a form in a model file."""

    kind: str  # in the file
    piece_tokens = 8192  # how many to read at once
    all_states = False  # whether every attribute has a weight for every label
    has_transitions = True  # whether the plain transitions are learnt
    adds_columns = False  # whether `for_index` does
    observed = Observations()
    known_words: KnownWords | None = None
    piece_scores: tuple[PieceScores, ...] = ()  # of a model's vectors

    @abstractmethod
    def reader(self, learn: bool) -> Reader[Any]:
        """It gives what `encode` takes."""

    def index(self) -> StringIndex | TemplateIndex | None:
        """With an index, a tagger takes that input as it is, and does without `encode`."""
        return None

    def for_index(self, given: Any) -> Any:
        """What `index` takes, if that is more than the reader gives."""
        return given

    def learner(self, features: Templates | str | None) -> Self:
        """A copy that may learn. `features` are the estimator's."""
        return self.restore(self.contents())

    def block_sizes(self) -> dict[bytes, int]:
        """Of the arrays that tokens may have under each key."""
        return {}

    def commonest_words(self, min_count: int) -> KnownWords | None:
        """Of the tokens that it has learnt from."""
        return self.known_words

    def weighted_words(self, words: KnownWords | None) -> KnownWords | None:
        """Keep those of some words that its attributes spell out anyway. A model must give away no others."""
        return words

    def check_labels(self, n_labels: int) -> None:
        """Refuses so many labels, if the model would be too large."""

    def check_training_tokens(self) -> None:
        """Refuse features that have matched nothing, once all the tokens of a fit from scratch have been observed."""

    def warn_of_missing_blocks(self, found: Collection[bytes]) -> None:
        """Warn if no token to tag has an array that every training token had. `found` has their arrays' keys."""
        for key in sorted((self.observed.usual_blocks or frozenset()).difference(found)):
            problem = f"every training token had an array under {decode_text(key)!r}, but none of these tokens has"
            warnings.warn(f"{problem}. It counts as zeros, which may cost much accuracy", stacklevel=2)

    @abstractmethod
    def contents(self) -> Contents: ...

    @classmethod
    @abstractmethod
    def restore(cls, contents: Contents) -> Self: ...


class ColumnEncoder(ModelEncoder):
    """Takes `Tokens`."""

    program: Program | None
    word_counts: WordCounts | None = None
    takes_more = False  # whether tokens may have further columns

    def __init__(self, templates: Templates, n_columns: int) -> None:
        if not len(templates.names) <= n_columns <= MAX_COLUMNS:
            raise ValueError(
                f"the tokens have {n_columns} columns, but the templates need from {len(templates.names)} "
                f"({', '.join(templates.names)}) to {MAX_COLUMNS}"
            )
        self.templates = templates
        self.n_columns = n_columns

    def reader(self, learn: bool) -> Reader[Tokens]:
        return _kernels.current().text.token_reader(self.n_columns, self.takes_more)

    def count_words(self, tokens: Tokens) -> None:
        if self.program:
            self.word_counts = self.word_counts or WordCounts(word_columns(self.program), self.known_words or {})
            self.word_counts.add(tokens)

    def commonest_words(self, min_count: int) -> KnownWords | None:
        return self.word_counts.commonest(min_count) if self.word_counts else self.known_words

    @abstractmethod
    def cell_values(self) -> Strings:
        """List the text of every cell that an attribute has."""

    def weighted_words(self, words: KnownWords | None) -> KnownWords | None:
        return words and among_values(words, self.cell_values())
