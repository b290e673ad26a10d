"""The one judge of whether training has gone far enough. Optimisers only give it evidence."""

import math
from collections.abc import Callable, Generator
from typing import NamedTuple

from .._core.arrays import Array
from ._objective import ConvexObjective, exact_value
from ._optimiser import Goal, Iteration, Iterations, Task

PROVED_GAP = 1e-3  # of the optimum
FLOAT32_PATIENCE = 200  # iterations in which float32 must halve the gap, once the objective has stalled


def is_proved(iteration: Iteration) -> bool:
    return iteration.gap is not None and iteration.gap <= PROVED_GAP * max(iteration.objective - iteration.gap, 0)


def is_exhausted(gap: float, lower_bound: float) -> bool:
    """Tell whether a gap is so far below a proof's that no `tol` could want it smaller."""
    return gap <= 1e-4 * PROVED_GAP * lower_bound


class Progress:
    """Progress lasts while a gap halves in every `patience` iterations."""

    def __init__(self, patience: int) -> None:
        self.patience = patience
        self.to_beat = math.inf
        self.n_waited = 0

    def goes_on(self, gap: float) -> bool:
        self.n_waited += 1
        if gap < self.to_beat:
            self.to_beat = gap / 2
            self.n_waited = 0
        return self.n_waited < self.patience


class Stall(NamedTuple):
    """A stall is `window` iterations that lower the objective by less than the share `tol` of it."""

    window: int
    tol: float

    def is_in(self, objectives: list[float]) -> bool:
        if len(objectives) <= self.window:
            return False
        best = min(objectives)
        # Without a penalty the objective may only approach 0, so below 1 the decrease counts as it is.
        return min(objectives[: -self.window]) - best < self.tol * max(best, 1)


LBFGS_STALL = Stall(10, 1e-5)
MARGIN_STALL = Stall(5, 0)
DEFAULT_STALLS = {
    "dual": Stall(1, 1e-4),
    "lbfgs": LBFGS_STALL,
    "sgd": Stall(5, 1e-3),
    "adam": Stall(5, 1e-3),
    "ap": MARGIN_STALL,
    "pa": MARGIN_STALL,
    "arow": MARGIN_STALL,
}


class Unproved(NamedTuple):
    """An unproved fit is where float32 has stopped without a proof of the optimum."""

    weights: Array
    lower_bound: float


class ConvergenceJudge:
    """The judge says when to stop, and whether that is the optimum. A `tol` of None is each algorithm's own."""

    def __init__(self, tol: float | None = None, goal: Goal | None = None) -> None:
        self.tol = tol
        self.goal = goal or Goal()

    @classmethod
    def of(cls, task: Task[ConvexObjective], tol: float | None, reports_gaps: bool) -> "ConvergenceJudge":
        """Make the judge of a fit. It asks for a proof wherever the optimiser can give one, unless `tol` is loose."""
        has_gap = reports_gaps and task.penalty.c2 > 0 and task.objective.is_convex()
        wants_optimum = tol is None or tol <= LBFGS_STALL.tol or task.objective.has_extreme_sample_weights
        return cls(tol, Goal(has_gap, must_prove=has_gap and wants_optimum))

    def near_share(self) -> float:
        """Give the likely gap, as a share of the objective, from which dual ascent may soon stop."""
        return 15 * (DEFAULT_STALLS["dual"].tol if self.tol is None else self.tol)

    def has_stalled(self, objectives: list[float], iteration: Iteration) -> bool:
        """Tell whether steps have stopped paying, from the objectives since the present algorithm began."""
        stall = DEFAULT_STALLS[iteration.algorithm]
        # An average goes on moving towards weights that make no mistake, so it needs them for a while.
        if stall is MARGIN_STALL and not any(objectives[-stall.window :]):
            return True
        if self.tol is not None:
            stall = stall._replace(tol=self.tol)
        is_near = not iteration.likely_gap or iteration.likely_gap < 3 * stall.tol * max(iteration.objective, 1)
        return iteration.lacks_only_proof or (is_near and stall.is_in(objectives))

    def should_stop(self, objectives: list[float], iteration: Iteration) -> bool:
        return (not self.goal.must_prove or is_proved(iteration)) and self.has_stalled(objectives, iteration)

    def has_converged(self, last: Iteration) -> bool:
        """Tell whether a fit that stops here is at its optimum. Where a proof is due, nothing else will do."""
        return is_proved(last) if self.goal.must_prove else last.is_credible()

    def with_gaps(
        self, task: Task[ConvexObjective], iterations: Iterations
    ) -> Generator[Iteration, None, Unproved | None]:
        """Give each iteration in float32 the best bound so far, widened by rounding, while that may lead to a proof."""
        objective = task.objective
        must_prove = self.goal.must_prove
        is_scaled = objective.weight_scale is not None
        best: Callable[[], Array] = task.start.copy
        lower_bound = 0.0  # no loss is negative
        objectives: list[float] = []
        progress = Progress(FLOAT32_PATIENCE)
        last = None
        for iteration in iterations:
            if must_prove and not objective.noise < PROVED_GAP / 2 * iteration.objective < math.inf:
                return Unproved(iteration.weights() if iteration.objective > objective.noise else best(), lower_bound)
            # Large features cancel in the scores, which rounds them by more than `noise` allows for.
            if not is_scaled and iteration.gap is not None:
                lower_bound = max(lower_bound, iteration.objective - iteration.gap - objective.noise)
            last = iteration._replace(gap=max(iteration.objective - lower_bound, 0))
            best = iteration.weights
            yield last
            objectives.append(iteration.objective)
            is_slow = iteration.line_search is not None and LBFGS_STALL.is_in(objectives)
            is_unproved = must_prove and is_slow and not is_proved(last)
            if is_unproved and (is_scaled or not progress.goes_on(iteration.objective - lower_bound)):
                break
        return None if not must_prove or (last and is_proved(last)) else Unproved(best(), lower_bound)

    @staticmethod
    def doubted(task: Task[ConvexObjective], iterations: Iterations) -> Iterations:
        """Recompute each objective in float64, and trust no stall.

        Beside a huge sample weight, float32 blurs the objective, and a stall says nothing of the other sequences.
        """
        lowest = math.inf
        for iteration in iterations:
            weights = iteration.weights()
            value = exact_value(task.objective, task.penalty, weights)
            yield iteration._replace(
                objective=value, weights=weights.copy, is_best=value < lowest, is_credible=lambda: False
            )
            lowest = min(lowest, value)
