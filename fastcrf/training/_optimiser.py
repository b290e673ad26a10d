"""The one interface of the optimisers: `iterate(task, settings)` yields an `Iteration` after each step.

An optimiser ends only when it can make no further step. It reports evidence, and _convergence.py judges it.
"""

from collections.abc import Callable, Generator, Iterator
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from .._core.arrays import Array, bounds_of, group_runs
from ._objective import Objective, Penalty

SLICE_WORK = 1 << 27  # multiplications in one call to a kernel, so that Ctrl-C is prompt

Objective_co = TypeVar("Objective_co", bound=Objective, covariant=True)


class Task(NamedTuple, Generic[Objective_co]):
    """A task is what every optimiser needs. Each names the protocol that its objective must have."""

    objective: Objective_co
    penalty: Penalty
    start: Array
    random: np.random.Generator


class Goal(NamedTuple):
    """A goal says what is wanted of the distance from the optimum."""

    has_gap: bool = False  # whether the objective is strongly convex, so that its slope bounds that distance
    must_prove: bool = False  # whether training goes on until the bound is small, in float64 if need be


class LineSearch(NamedTuple):
    """A line search's record tells how a step of L-BFGS went."""

    n_trials: int
    step: float
    slope: Callable[[], Array]  # of the penalised objective, where it ended


def _always() -> bool:
    return True


class Iteration(NamedTuple):
    algorithm: str
    objective: float  # with the penalty; for the margin trainers, the loss met in the epoch
    weights: Callable[[], Array]  # a copy. It can be had until a later iteration is the best
    is_best: bool = True  # whether these weights replace those of earlier iterations
    is_start: bool = False  # whether this is only where an algorithm begins, before its first step
    gap: float | None = None  # a bound on how far the objective is above its optimum
    likely_gap: float = 0  # an estimate of that, which may be smaller
    is_credible: Callable[[], bool] = _always  # whether a stall here would mean the optimum
    line_search: LineSearch | None = None
    lacks_only_proof: bool = False  # whether an earlier algorithm has stalled where it could give no bound


Iterations = Generator[Iteration, None, None]


def in_slices(costs: Array) -> Iterator[slice]:
    """Cut steps of these costs into runs that are short enough for one call to a kernel."""
    return (slice(first, last) for first, last in group_runs(bounds_of(costs), SLICE_WORK))
