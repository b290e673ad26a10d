"""Chooses between the junction tree and belief propagation, and runs the one chosen."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import Array
from .._core.settings import check_count, check_number
from .._kernels.contract.graph import MAX_ENTRIES, Beliefs, FactorGroup, GraphScores, JunctionTree, Propagation

METHODS = ("auto", "exact", "bp")
ANY_FILL = 1 << 62  # the fill is the edges that the search for a junction tree adds
CHEAP_FILL = 1 << 16  # a search that adds more edges is too slow to run on the chance of a small tree
SLICE_WORK = 1 << 25  # in one call to the kernel, so that Ctrl-C is prompt
FLOAT32_TOL = 1e-6  # float32 resolves no finer tolerance
FLOAT32_RANGE = 1000  # and no wider scores


class PropagationSchedule(NamedTuple):
    """A schedule holds belief propagation's settings."""

    max_iter: int
    damping: float
    tol: float

    @classmethod
    def checked(cls, max_iter: Any, damping: Any, tol: Any, prefix: str = "") -> "PropagationSchedule":
        return cls(
            check_count(f"{prefix}max_iter", max_iter),
            check_number(f"{prefix}damping", damping, below=1),
            check_number(f"{prefix}tol", tol),
        )


class ExactBudget(NamedTuple):
    """A budget says when exact inference is cheap.

    That is up to so many entries, or so many times those of the graph's own tables.
    """

    entries: int
    times: int


class Convergence(NamedTuple):
    converged: bool
    n_sweeps: int


def check_method(name: str, method: Any) -> str:
    if isinstance(method, str) and method == "cut":
        raise ValueError(
            f'{name} cannot be "cut" here: a cut gives no probabilities, so only decode and predict take it'
        )
    if not isinstance(method, str) or method not in METHODS:
        raise ValueError(f'{name} must be "auto", "exact" or "bp", not {method!r}')
    return method


def _never() -> bool:
    return False


def _score_range(scores: Array) -> float:
    """Measure the range of the finite scores, together with 0."""
    lowest = scores.min(initial=0)
    return float(scores.max(initial=0) - (lowest if lowest > -np.inf else scores[scores > -np.inf].min(initial=0)))


def score_of(starts: Array, groups: list[FactorGroup], scores: GraphScores, states: Array) -> float:
    """Sum the log-potentials at these states."""
    chosen = (tables.take(group.chosen_entries(states)) for group, tables in zip(groups, scores.tables, strict=True))
    return float(scores.unary[starts[:-1] + states].sum() + sum(each.sum() for each in chosen))


def with_evidence(starts: Array, scores: GraphScores, fixed: Array) -> GraphScores:
    """Forbid the other states of each variable that has one in `fixed`."""
    is_fixed = fixed >= 0
    if not is_fixed.any():
        return scores
    kept = starts[:-1][is_fixed] + fixed[is_fixed]
    unary = np.where(np.repeat(is_fixed, np.diff(starts)), -np.inf, scores.unary)
    unary[kept] = scores.unary[kept]
    return scores._replace(unary=unary)


class InferenceEngine:
    """An engine does inference on one topology, with the variables that have a state in `fixed` held at it."""

    def __init__(
        self, starts: Array, groups: list[FactorGroup], fixed: Array | None, method: str, budget: ExactBudget
    ) -> None:
        if starts[-1] > MAX_ENTRIES:
            raise ValueError(f"its variables have more than {MAX_ENTRIES:,} states in all")
        self.starts = starts
        self.groups = groups
        self.sizes = np.diff(starts)
        self.fixed = np.where(self.sizes == 1, 0, -1 if fixed is None else fixed)
        self.kernels = _kernels.current().graph
        self.topology = self.kernels.topology(starts, groups)
        # Of one sweep: a factor visits its table, or for Potts its variables' states.
        self.work = int(starts[-1]) + sum(group.n_factors * max(group.table_size, sum(group.shape)) for group in groups)
        self.tree: JunctionTree | None = None  # inference is exact if there is one
        if method == "exact":
            self.tree = self.kernels.junction_tree(self.topology, self.fixed, MAX_ENTRIES, ANY_FILL)
            if not self.tree.is_whole:
                raise self._too_wide(self.tree.width)
        # On a forest, the junction tree is belief propagation in the order that finishes in one pass each way.
        elif method == "auto" or self._is_forest():
            limit = min(max(budget.entries, budget.times * self.work), MAX_ENTRIES)
            tree = self.kernels.junction_tree(self.topology, self.fixed, limit, CHEAP_FILL)
            self.tree = tree if tree.is_whole else None

    def _is_forest(self) -> bool:
        """Tell whether the graph has no loop.

        A factor joins its first variable to each other one. With no loop, each join leaves one component fewer.
        """
        n_joins = sum(group.variables.size - group.n_factors for group in self.groups)
        if n_joins >= len(self.sizes) or not n_joins:
            return not n_joins
        from scipy.sparse import coo_array, csgraph

        firsts = np.concatenate([np.repeat(group.variables[:, 0], len(group.shape) - 1) for group in self.groups])
        others = np.concatenate([group.variables[:, 1:].ravel() for group in self.groups])
        joins = coo_array((np.ones(n_joins), (firsts, others)), (len(self.sizes),) * 2)
        return n_joins + csgraph.connected_components(joins, directed=False)[0] == len(self.sizes)

    def _too_wide(self, width: int) -> ValueError:
        tree = self.kernels.junction_tree(self.topology, self.fixed, math.inf, CHEAP_FILL)
        size = (
            f"has width {tree.width} and {tree.entries:.3g} table entries"
            if tree.is_whole
            else f"is too large already at width {max(width, tree.width)}"
        )
        return ValueError(
            f"exact inference needs too much memory: the junction tree {size}. The limit is "
            f'{MAX_ENTRIES:,} entries (about 4 GiB). Use "bp"'
        )

    def _propagate(
        self,
        scores: GraphScores,
        schedule: PropagationSchedule,
        maximise: bool,
        precise: bool,
        must_stop: Callable[[], bool],
    ) -> tuple[Propagation, Convergence]:
        score_range = max(map(_score_range, (scores.unary, *scores.tables)))
        precise = precise or 0 < schedule.tol < FLOAT32_TOL or score_range > FLOAT32_RANGE
        floor = -1000 * (1 + score_range)
        run = self.kernels.propagation(
            self.topology, with_evidence(self.starts, scores, self.fixed), maximise, precise, floor
        )
        n_sweeps = 0
        is_settled = False
        at_once = SLICE_WORK // self.work + 1
        while n_sweeps < schedule.max_iter and not is_settled and not must_stop():
            n_made, is_settled = run.sweep(min(at_once, schedule.max_iter - n_sweeps), schedule.damping, schedule.tol)
            n_sweeps += n_made
        return run, Convergence(is_settled, n_sweeps)

    def beliefs(
        self,
        scores: GraphScores,
        schedule: PropagationSchedule,
        of_factors: bool = False,
        precise: bool = False,
        must_stop: Callable[[], bool] = _never,
    ) -> tuple[Beliefs, Convergence]:
        if self.tree:
            return self.tree.beliefs(scores, of_factors), Convergence(True, 0)
        run, convergence = self._propagate(scores, schedule, maximise=False, precise=precise, must_stop=must_stop)
        return run.beliefs(of_factors), convergence

    def decode(self, scores: GraphScores, schedule: PropagationSchedule) -> tuple[Array, float, Convergence]:
        """Find the best states and their score, which is -inf if max-product found none that are allowed."""
        if self.tree:
            states = self.tree.decode(scores)
            convergence = Convergence(True, 0)
        else:
            run, convergence = self._propagate(scores, schedule, maximise=True, precise=False, must_stop=_never)
            states = np.where(self.fixed < 0, run.decode(), self.fixed)
        score = score_of(self.starts, self.groups, scores, states)
        if score == -np.inf:
            self.beliefs(scores, schedule)  # raises, where the messages can prove that there are none
        return states.astype(np.intp), score, convergence
