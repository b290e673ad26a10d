"""When training has gone far enough."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ._optimiser import Iteration

# From the objectives since the present algorithm began, and the last iteration, to whether to stop.
StoppingRule = Callable[[list[float], Iteration], bool]


PROVED_GAP = 1e-3  # of the optimum


def is_proved(iteration: Iteration) -> bool:
    return iteration.gap is not None and iteration.gap <= PROVED_GAP * max(iteration.objective - iteration.gap, 0)


class Progress:
    """Watches a gap, which must halve in every so many iterations."""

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
    """`window` iterations that lower the objective by less than the share `tol` of it."""

    window: int
    tol: float

    def is_in(self, objectives: list[float]) -> bool:
        if len(objectives) <= self.window:
            return False
        best = min(objectives)
        # Without a penalty the objective may only approach 0, so below 1 the decrease counts as it is.
        return min(objectives[: -self.window]) - best < self.tol * max(best, 1)


MARGIN_STALL = Stall(5, 0)
DEFAULT_STALLS = {
    "dual": Stall(1, 1e-4),
    "lbfgs": Stall(10, 1e-5),
    "sgd": Stall(5, 1e-3),
    "adam": Stall(5, 1e-3),
    "ap": MARGIN_STALL,
    "pa": MARGIN_STALL,
    "arow": MARGIN_STALL,
}


def is_strict(tol: float | None) -> bool:
    """Whether `tol` asks for the optimum itself."""
    return tol is None or tol <= DEFAULT_STALLS["lbfgs"].tol


def default_rule(tol: float | None, must_prove: bool = False) -> StoppingRule:
    """A `tol` of None is each algorithm's own."""

    def has_converged(objectives: list[float], iteration: Iteration) -> bool:
        stall = DEFAULT_STALLS[iteration.algorithm]
        # An average goes on moving towards weights that make no mistake, so it needs them for a while.
        if stall is MARGIN_STALL and not any(objectives[-stall.window :]):
            return True
        if tol is not None:
            stall = stall._replace(tol=tol)
        is_near = not iteration.likely_gap or iteration.likely_gap < 3 * stall.tol * max(iteration.objective, 1)
        return is_near and (not must_prove or is_proved(iteration)) and stall.is_in(objectives)

    return has_converged
