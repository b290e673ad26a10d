"""The factor graphs that cross into the kernels. F counts a group's factors, and S all the variables' states."""

import math
from enum import Enum
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._core.arrays import Array
from ..._core.pickling import STORED, pickled_in

MAX_ARITY = 30
MAX_ENTRIES = 1 << 28  # of one table, and of a whole junction tree


@pickled_in(STORED)
class FactorKind(Enum):
    """A kind says what a factor's table holds. csrc/graph/graph.h has the same kinds."""

    TABLE = "table"  # a score for each assignment of its variables, in row-major order
    POTTS = "potts"  # for a pair: a score for states that agree, and one for states that differ

    def table_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Give the shape of a factor's table, for variables with these numbers of states."""
        return (2,) if self is FactorKind.POTTS else shape


@pickled_in(STORED)
class FactorGroup(NamedTuple):
    """A group holds factors of one kind and shape, without their scores."""

    kind: FactorKind
    shape: tuple[int, ...]  # the number of states of each of a factor's variables
    variables: Array  # F x arity, int32; no variable is twice in a row
    is_shared: bool  # whether all have the same table

    @property
    def n_factors(self) -> int:
        return len(self.variables)

    @property
    def n_tables(self) -> int:
        return 1 if self.is_shared else self.n_factors

    @property
    def table_size(self) -> int:
        return math.prod(self.kind.table_shape(self.shape))

    def chosen_entries(self, states: Array) -> Array:
        """Find each factor's place in the group's flattened tables, given every variable's state."""
        chosen = states[self.variables]
        if self.kind is FactorKind.POTTS:
            entries = (chosen[:, 0] != chosen[:, 1]).astype(np.intp)
        else:
            entries = np.asarray(np.ravel_multi_index(tuple(chosen.T), self.shape))
        return entries if self.is_shared else entries + np.arange(self.n_factors) * self.table_size


class GraphScores(NamedTuple):
    """A graph's scores are log-potentials in float64. The class also holds anything else of their shapes."""

    unary: Array  # S
    tables: list[Array]  # for each group, n_tables x table_size


class Beliefs(NamedTuple):
    log_z: float
    expected: GraphScores  # its gradient: the marginals, and if asked the factors', summed where they share a table


class Contradiction(Exception):
    """No assignment is allowed."""

    def __init__(self, variable: int) -> None:
        self.variable = variable  # where that came to light


class JunctionTree(Protocol):
    """A junction tree does exact inference, by the min-fill order: see csrc/graph.

    Both queries raise `Contradiction` if no assignment is allowed.
    """

    is_whole: bool  # or else it cannot be used, and the two figures are of the part that was made
    width: int
    entries: float  # in all its cliques

    def beliefs(self, scores: GraphScores, of_factors: bool) -> Beliefs: ...

    def decode(self, scores: GraphScores) -> Array: ...


class Propagation(Protocol):
    """A propagation is one run of loopy belief propagation: see csrc/graph/belief.h. `beliefs` or `decode` ends it."""

    def sweep(self, n_sweeps: int, damping: float, tol: float) -> tuple[int, bool]:
        """Pass messages. Return the sweeps made, and whether the messages have settled or found a contradiction."""

    def beliefs(self, of_factors: bool) -> Beliefs:
        """Compute the beliefs from the messages, or raise `Contradiction`."""

    def decode(self) -> Array: ...


class Topology(Protocol):
    """A topology says which variables each factor joins. Threads may share it."""

    def pseudo_likelihood(self, scores: GraphScores, states: Array) -> tuple[float, GraphScores]:
        """Compute the pseudo-likelihood's loss and its gradient.

        The scores are finite, and `states` has a state or -1 for each variable.
        """


class Edges(NamedTuple):
    """The edges are E pairs of variables, each with equally many states, and their scores in float64."""

    ends: Array  # E x 2, int32
    weights: Array  # E: what an edge without a table scores where its states agree
    table_starts: Array | None = None  # E, int64: an edge's square table in `tables`, or -1. None if no edge has one
    tables: Any = None


class Expansion(Protocol):
    """An expansion makes the moves of alpha-expansion, each by a minimum cut. See csrc/graph/cut.h."""

    def expand(self, alpha: int, states: Array) -> int:
        """Move the best set of variables to the state alpha, in place, if that raises the score.

        Of sets that tie it takes the smallest. It returns the set's size, or -1 if every such move is forbidden.
        """


class GraphKernels(Protocol):
    def expansion(self, starts: Array, unary: Array, edges: Edges) -> Expansion: ...

    def topology(self, starts: Array, groups: list[FactorGroup]) -> Topology:
        """Make the topology of these factors. `starts` says where each variable's states begin."""

    def junction_tree(self, topology: Any, fixed: Array, max_entries: float, max_fill: int) -> JunctionTree:
        """Build a junction tree. `fixed` has a state or -1 for each variable.

        Past either limit it gives up: see `is_whole`.
        """

    def propagation(
        self, topology: Any, scores: GraphScores, maximise: bool, precise: bool, floor: float
    ) -> Propagation:
        """Begin a run of belief propagation.

        It may work in float32 unless `precise`. No finite message falls below `floor`.
        """
