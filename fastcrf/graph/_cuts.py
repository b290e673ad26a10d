"""Decoding by minimum cuts: exact for two states, and alpha-expansion for more."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import Array, bounds_of, owners_of
from .._kernels.contract.graph import MAX_ENTRIES, Edges, FactorGroup, FactorKind, GraphScores

MAX_ROUNDS = 200  # of expansion, where the user sets none. A few are usual
ROUNDING = 1e-13  # of a table's largest score
ADVICE = 'Use method="bp"'


class CutResult(NamedTuple):
    states: Array | None  # None if no assignment is allowed
    is_exact: bool
    converged: bool
    n_rounds: int


class EdgeGroup(NamedTuple):
    """An edge group holds edges between variables of `size` states, and their scores."""

    size: int
    ends: Array  # E x 2
    scores: Array  # for each edge or once for all: a Potts weight, or a table of size x size

    @property
    def is_potts(self) -> bool:
        return self.scores.ndim == 1

    def faults(self) -> Array:
        """Mark the scores that are no metric: where some a, b and c have s(a, b) + s(c, c) < s(a, c) + s(c, b)."""
        if self.is_potts:
            return self.scores < 0
        is_finite = np.isfinite(self.scores)
        is_bad: Array = np.asarray(~(is_finite.diagonal(0, 1, 2).all(1) if self.size == 2 else is_finite.all((1, 2))))
        slack = ROUNDING * np.abs(self.scores).max((1, 2), where=is_finite, initial=0)[:, None, None]
        with np.errstate(invalid="ignore"):  # -inf on both sides is no fault
            for c in range(self.size):
                detours = self.scores[:, :, c, None] + self.scores[:, None, c] - self.scores[:, c, c, None, None]
                is_bad |= (self.scores + slack < detours).any((1, 2))
        return is_bad

    def scores_by_edge(self, as_tables: bool) -> Array:
        """Give each edge its own scores. With `as_tables`, a Potts weight becomes a table."""
        scores = self.scores[:, None, None] * np.eye(self.size) if self.is_potts and as_tables else self.scores
        return np.broadcast_to(scores, (len(self.ends), *scores.shape[1:]))


def _as_edge_group(group: FactorGroup, tables: Array) -> EdgeGroup:
    size = group.shape[0]
    if group.shape != (size, size):
        where = f"the factor on {group.variables[0].tolist()} has the shape {group.shape}"
        raise ValueError(f"a cut needs pairs of variables with equally many states, but {where}. {ADVICE}")
    if group.kind is FactorKind.TABLE:
        return EdgeGroup(size, group.variables, tables.reshape(-1, size, size))
    if np.isfinite(tables).all():
        return EdgeGroup(size, group.variables, tables[:, 0] - tables[:, 1])
    return EdgeGroup(size, group.variables, tables[:, 1 - np.eye(size, dtype=int)])


def _summed(parts: list[EdgeGroup]) -> EdgeGroup:
    """Merge groups of edges into one that has each pair of variables once, with the sum of its scores."""
    size = parts[0].size
    as_tables = not all(part.is_potts for part in parts)
    ends = np.concatenate([part.ends for part in parts])
    if as_tables and len(ends) * size**2 > MAX_ENTRIES:
        raise ValueError(f"a cut needs edges that prefer their states to agree, and some of these do not. {ADVICE}")
    scores = np.concatenate([part.scores_by_edge(as_tables) for part in parts])
    if as_tables:
        is_turned = ends[:, 0] > ends[:, 1]
        scores[is_turned] = scores[is_turned].swapaxes(1, 2)
    distinct, places = np.unique(np.sort(ends, axis=1), axis=0, return_inverse=True)
    totals = np.zeros((len(distinct), *scores.shape[1:]))
    np.add.at(totals, places.ravel(), scores)
    return EdgeGroup(size, distinct, totals)


def _checked(parts: list[EdgeGroup]) -> list[EdgeGroup]:
    """Return edges that suit a cut, or raise an error that names one that does not.

    A cut adds up repeated edges by itself, but one of them may be unfit alone and fit in the sum.
    """
    if not any(part.faults().any() for part in parts):
        return parts
    whole = _summed(parts)
    faults = whole.faults()
    if faults.any():
        need = "prefers its states to agree" if whole.size == 2 or whole.is_potts else "has a metric as its cost"
        edge = whole.ends[faults.argmax()].tolist()
        raise ValueError(f"a cut needs each edge to be one that {need}, and the edge {edge} is not. {ADVICE}")
    return [whole]


def _edges(parts: list[EdgeGroup]) -> Edges:
    ends = np.concatenate([np.zeros((0, 2), np.int32), *(part.ends for part in parts)])
    weights = np.zeros(len(ends))
    table_starts = None if all(part.is_potts for part in parts) else np.full(len(ends), -1)
    tables = np.zeros(0)
    for part, first in zip(parts, bounds_of([len(part.ends) for part in parts]), strict=False):
        own = slice(first, first + len(part.ends))
        if table_starts is None or part.is_potts:
            weights[own] = part.scores
        else:
            table_starts[own] = len(tables) + np.arange(len(part.scores)) * part.size**2
            tables = np.append(tables, part.scores)
    return Edges(ends, weights, table_starts, tables)


def _best_unary_states(starts: Array, unary: Array, size: int) -> Array:
    """Find each variable's best state by its own scores. `size` is the most states of any."""
    if starts[-1] == size * (len(starts) - 1):
        return unary.reshape(-1, size).argmax(axis=1).astype(np.int32)
    return (np.lexsort((-unary, owners_of(starts)))[starts[:-1]] - starts[:-1]).astype(np.int32)


def expand(starts: Array, unary: Array, edges: Edges, n_states: int, max_rounds: int) -> CutResult:
    """Decode by one cut for two states, and by alpha-expansion for more. The edges must suit a cut.

    `n_states` is the most that a variable with an edge has.
    """
    sizes = np.diff(starts)
    is_binary = sizes == 2
    if is_binary.all():
        states = np.zeros(len(sizes), np.int32)
    else:
        states = np.where(is_binary, 0, _best_unary_states(starts, unary, int(sizes.max())))
    expansion = _kernels.current().graph.expansion(starts, unary, edges)
    if n_states <= 2:
        return CutResult(states if expansion.expand(1, states) >= 0 else None, True, True, 0)
    n_idle = 0  # moves in a row that have nothing more to gain
    for n_moves in range(max_rounds * n_states):
        n_moved = expansion.expand(n_moves % n_states, states)
        if n_moved < 0:
            return CutResult(None, False, False, 0)
        n_idle = 1 if n_moved else n_idle + 1
        if n_idle == n_states:
            break
    return CutResult(states, False, n_idle == n_states, n_moves // n_states + 1)


def decode(starts: Array, groups: list[FactorGroup], scores: GraphScores, max_rounds: int) -> CutResult:
    unary = scores.unary
    by_size = defaultdict(list)
    for group, tables in zip(groups, scores.tables, strict=True):
        if len(group.shape) == 1:
            cells = starts[group.variables] + np.arange(group.shape[0])
            unary = unary + np.bincount(cells.ravel(), np.broadcast_to(tables, cells.shape).ravel(), len(unary))
        elif group.n_factors and group.shape != (1, 1):
            by_size[group.shape[0]].append(_as_edge_group(group, tables))
    edges = _edges([part for parts in by_size.values() for part in _checked(parts)])
    return expand(starts, unary, edges, max(by_size, default=2), max_rounds)
