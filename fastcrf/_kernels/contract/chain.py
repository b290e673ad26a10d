"""Scores of chains, and inference on them. L counts labels, N tokens, B sequences and A attributes.

A sequence with no allowed path has log Z = -inf, marginals of 0, labels of -1 and no spans. Ties go to the lowest
label, from the last position back.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._core.arrays import Array
from ..._core.pickling import STORED, pickled_in
from ..._core.strings import Strings
from .text import EDGE, STATE, ChainFactor, Cutter, PieceScores, Reader, Segmenter, StringIndex, TemplateIndex, Tokens


class Lattice(NamedTuple):
    """A lattice holds the scores of B sequences, laid end to end.

    Both score arrays are contiguous, and both float32 or both float64.
    """

    emissions: Array  # N x L
    transitions: Array  # L x L, or N x L x L
    bounds: Array  # B + 1, int64


class Support(NamedTuple):
    """A support says which weights each attribute has."""

    starts: Array  # A + 1, int64
    columns: Array  # int32, ascending within an attribute: see ChainFactor.n_columns
    n_dense: int  # the first attributes are worth a padded row each; no result depends on how many


@pickled_in(STORED)
class Constraints(NamedTuple):
    """Constraints say which steps, first labels and last labels are allowed."""

    transitions: Array  # L x L, bool
    start: Array  # L, bool
    end: Array  # L, bool


class WeightParts(NamedTuple):
    """The parts are views of one weight vector."""

    states: Array
    edges: Array
    transitions: Array  # L x L

    def of(self, factor: ChainFactor) -> Array:
        return self.states if factor is STATE else self.edges


class Structure(NamedTuple):
    """A structure gives meaning to a weight vector: the states' weights, the edges', then L x L transitions."""

    n_labels: int
    states: Support
    edges: Support | None = None
    constraints: Constraints | None = None
    bias: Array | None = None  # L, float32: added to every token's scores. It is no weight, and training has none

    @property
    def size(self) -> int:
        return sum(len(support.columns) for support in self.by_factor().values()) + self.n_labels**2

    def by_factor(self) -> dict[ChainFactor, Support]:
        return {STATE: self.states} if self.edges is None else {STATE: self.states, EDGE: self.edges}

    def group_starts(self) -> Array:
        """Find where each attribute's weights begin, then the transitions, then the end."""
        edge_starts = self.edges.starts[1:] + len(self.states.columns) if self.edges else self.states.starts[:0]
        return np.concatenate([self.states.starts, edge_starts, [self.size]])

    def split(self, weights: Array) -> WeightParts:
        first_edge = len(self.states.columns)
        first_transition = self.size - self.n_labels**2
        transitions = weights[first_transition : self.size].reshape(self.n_labels, -1)
        return WeightParts(weights[:first_edge], weights[first_edge:first_transition], transitions)


class SpanRules(NamedTuple):
    """Span rules say how labels spell spans.

    Label j continues the span of label i just before it if leaves[i] == needs[j].
    """

    kinds: Array  # L, int32: the kind of span that a label lies in, or -1 for none
    leaves: Array  # L, int32
    needs: Array  # L, int32


class Context(NamedTuple):
    """A context scores the cues of context.py. It needs a program with a folded view, and with no edges."""

    rules: SpanRules
    scores: Array  # cues x L, float32


class Query(NamedTuple):
    """A query says what to work out from one scoring of some sequences."""

    path: bool = False
    log_z: bool = False
    marginals: bool = False
    spans: SpanRules | None = None
    given_path: Array | None = None  # N, int32: the labels whose spans are wanted, in the place of the best

    @property
    def needs_viterbi(self) -> bool:
        return self.path or self.spans is not None

    @property
    def needs_posterior(self) -> bool:
        return self.log_z or self.marginals or self.spans is not None


# A span of the best path, with the probability of all paths that spell it. `start` and `end` count within a sequence.
SPAN = np.dtype([("start", np.int32), ("end", np.int32), ("kind", np.int32), ("probability", np.float64)], align=True)


class Answer(NamedTuple):
    """An answer has an array in each field that the query needed, and None in the others."""

    path: Any = None  # N, int32: the best labels
    log_z: Any = None  # B, float64
    marginals: Any = None  # N x L, of the scores' type
    spans: Any = None  # of SPAN
    span_bounds: Any = None  # B + 1, int64


class Likelihood(NamedTuple):
    """A likelihood has a value for each sequence, and the gradients of their weighted sum, or None without weights."""

    values: Array  # B, float64: the log-probability of each sequence's path, or without paths -log Z
    d_emissions: Any = None  # N x L
    d_transitions: Any = None  # L x L


class Session(Protocol):
    """A session is one thread's use of a tagger, and remembers what it has read."""

    def tag(self, sequence: Any) -> list[Any] | None: ...

    def last_input(self) -> Any:
        """Give what the reader made of the sequence that was last tagged."""


class Tagger(Protocol):
    """A tagger holds fixed weights. Any number of threads may use it at once.

    It takes `Tokens` if it has a TemplateIndex, `Items` if it has a StringIndex, and otherwise a `Batch`.
    """

    def infer(self, given: Any, query: Query, log_mask: Array | None = None) -> Answer:
        """Score some sequences, and answer a query. `log_mask` is N x L in float32, and is added to the emissions."""

    def lattice(self, given: Any) -> Lattice:
        """Compute the scores, with -inf for all that the constraints forbid."""

    # These two need a reader.

    def tag(self, sequence: Any) -> list[Any] | None:
        """Read a sequence, decode it and name its labels, in one call. Return None if no path is allowed."""

    def session(self) -> Session: ...


LONGEST_FOUND = 1 << 18  # characters. A longer text is read in windows


class EntityFinder(Protocol):
    """A finder goes from texts to entities in one call. Any number of threads may use it at once.

    It gives None for what it leaves to the separate steps: anything but a str of up to LONGEST_FOUND characters, and a
    text that has no allowed path.
    """

    def find_one(self, text: Any, min_probability: float) -> list[Any] | None: ...

    def find(self, texts: list[Any], min_probability: float) -> list[list[Any]] | None: ...


class ChainKernels(Protocol):
    def tagger(
        self,
        structure: Structure,
        weights: Array,
        labels: tuple[Any, ...],
        index: StringIndex | TemplateIndex | None = None,
        reader: Reader[Any] | None = None,
        known_words: dict[int, Strings] | None = None,  # for some columns, those that are likely to come
        piece_scores: tuple[PieceScores, ...] = (),  # for a TemplateIndex
        context: Context | None = None,  # likewise. Its scores are added where the tokens have `text_bounds`
    ) -> Tagger: ...

    def entity_finder(
        self,
        tagger: Tagger,
        cutter: Cutter,
        segmenter: Segmenter | None,
        rules: SpanRules,
        kinds: tuple[Any, ...],
        record: type,
    ) -> EntityFinder | None:
        """Join the steps for a tagger that reads words, or give None if this side has only the separate steps.

        `kinds` and `record` are as in `list_entities`. The spans of a kind that is None are left out.
        """

    def infer(self, lattice: Lattice, query: Query, ends: Array | None = None) -> Answer:
        """Answer a query on a lattice.

        `ends` (2 x L) scores the first label and the last. With them, log Z leaves out each token's top emission.
        """

    def find_cues(self, tokens: Tokens, lattice: Lattice, rules: SpanRules) -> Array:
        """List the cues from the best paths of these tokens' lattice, as C x 2 in int64: a token, and its cue.

        They are in order of token. The transitions are L x L.
        """

    def likelihood(self, lattice: Lattice, ends: Array, path: Array | None, weights: Array | None) -> Likelihood:
        """Compute each sequence's log-likelihood, and with `weights` the gradients.

        `path` has N labels, and `weights` B numbers in float64. The transitions are L x L.
        """

    def pair_marginals(self, lattice: Lattice) -> tuple[Array, Array, Array]:
        """Compute log Z, the marginals, and those of the step into each token (N x L x L), all in float64."""

    def prefixes(self, lattice: Lattice) -> Array:
        """Compute the log total of all paths into each label, before its emission, as N x L in float64."""

    def entropy(self, lattice: Lattice) -> Array: ...

    def top_k(self, lattice: Lattice, k: int) -> Array:
        """Find the k best paths, as k x N labels, best first. A sequence that has fewer gets -1."""

    def sample(self, lattice: Lattice, uniforms: Array) -> Array:
        """Draw n x N labels from as many numbers in [0, 1), each given the label after it."""
