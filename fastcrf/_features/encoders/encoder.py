"""What the encoders share. An encoder owns a vocabulary of attributes, and turns its input into their ids."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

from ... import _kernels
from ..._core.arrays import NO_IDS, Array
from ..._core.contents import Contents
from ..._core.limits import MAX_COLUMNS
from ..._core.strings import Strings
from ..._kernels.contract.text import Batch, ChainFactor, Program, Reader, StringIndex, TemplateIndex, Tokens
from ..templates.templates import Templates

Ids = dict[ChainFactor, Array]  # some attributes of each factor
Spelling = dict[ChainFactor, Strings]  # the same, as strings that all encoders of the same features read alike


class Observations(NamedTuple):
    """Observations are what training has noticed in its tokens, beside their attributes."""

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


class Encoder(ABC):
    """An encoder numbers each factor's attributes from 0, in the order in which it learnt or selected them."""

    kind: str  # in a model file
    batch_tokens = 8192  # how many to read at once
    all_states = False  # whether every attribute has a weight for every label
    has_transitions = True  # whether the plain transitions are learnt
    adds_columns = False  # whether `prepare` does
    required_blocks: frozenset[bytes] = frozenset()  # the keys of the arrays that each token to tag must have

    @abstractmethod
    def reader(self, learn: bool) -> Reader[Any]:
        """Make the reader that turns users' sequences into this encoder's input."""

    def prepare(self, inputs: Any) -> Any:
        """Add what Python works out from a reader's result, before `encode` or an index can take it."""
        return inputs

    @abstractmethod
    def encode(self, inputs: Any, learn: bool) -> Batch:
        """Find each token's attributes. An unknown one gets the next id if `learn`, and otherwise -1."""

    def index(self) -> StringIndex | TemplateIndex | None:
        """Give the table with which a tagger can encode for itself, if there is one."""
        return None

    def observe(self, inputs: Any, so_far: Observations) -> Observations:
        """Add what some training tokens show to what earlier ones have."""
        return so_far

    def check_observations(self, observed: Observations) -> None:
        """Refuse features that have matched none of the training tokens."""
        return

    @abstractmethod
    def n_attributes(self, factor: ChainFactor) -> int: ...

    def block_sizes(self) -> dict[bytes, int]:
        """Give the size of the array that tokens may have under each key."""
        return {}

    def dense_ids(self) -> Array:
        """List the state attributes that are elements of arrays. They have weights for every label, and stay first."""
        return NO_IDS

    @abstractmethod
    def select(self, kept: Ids) -> Self:
        """Make an encoder of only these attributes, numbered in this order. `kept` has both factors."""

    @abstractmethod
    def names(self, factor: ChainFactor) -> list[str]:
        """Name each attribute, for people to read."""

    @abstractmethod
    def spell(self) -> Spelling:
        """Spell each attribute, for another encoder to read."""

    @abstractmethod
    def from_spelling(self, spelling: Spelling) -> Self:
        """Make an encoder of the same features, with these attributes."""

    @abstractmethod
    def contents(self) -> Contents:
        """Give what a model file keeps of this encoder."""

    @classmethod
    @abstractmethod
    def restore(cls, contents: Contents) -> Self:
        """Make an encoder from a model file's contents, which it does not trust."""


class ColumnEncoder(Encoder):
    """A column encoder takes `Tokens`, and applies templates to them."""

    program: Program | None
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

    @abstractmethod
    def cell_values(self) -> Strings:
        """List the text of every cell that an attribute has."""
