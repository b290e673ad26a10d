"""Which optimiser a user's `algorithm` names, and which takes over from it."""

import math
from collections.abc import Callable, Generator
from functools import partial

from .._core.arrays import Array
from . import _dual, _lbfgs, _margin, _stochastic
from . import _lbfgs_float64 as _finishing
from ._convergence import DEFAULT_STALLS, PROVED_GAP, Progress, is_proved
from ._lbfgs import LBFGS
from ._margin import MarginSettings
from ._objective import exact_value
from ._optimiser import Iteration, Iterations, Task
from ._stochastic import SGD, Adam

Settings = LBFGS | SGD | Adam | MarginSettings | None  # None is "auto"

ALGORITHMS: dict[str, Settings] = {"auto": None, "lbfgs": LBFGS(), "sgd": SGD(), "adam": Adam()}
MARGIN_ALGORITHMS: dict[str, Settings] = {name: kind() for kind, name in _margin.NAMES.items()}

PATIENCE = 200  # iterations in which float32 must halve the gap, once the objective has stalled


def _in_float32(task: Task, settings: LBFGS | None) -> Iterations:
    """For "auto", dual ascent while it applies and makes progress, and L-BFGS from there."""
    if settings is None and _dual.applies_to(task):
        task = task._replace(start=(yield from _dual.iterate(task)))
    yield from _lbfgs.iterate(task, settings or LBFGS())


def _judged(task: Task, iteration: Iteration) -> Iteration:
    """Where a proof is due, nothing else makes a stall credible."""
    return iteration._replace(is_credible=partial(is_proved, iteration)) if task.must_prove else iteration


def _with_gaps(task: Task, iterations: Iterations) -> Generator[Iteration, None, tuple[Array, float] | None]:
    """Gives each iteration the best bound so far, widened by float32's rounding.

    Where that cannot prove the optimum, it returns the best weights and a number that the optimum is not below.
    """
    objective = task.objective
    best: Callable[[], Array] = task.start.copy
    floor = 0.0  # no loss is negative
    objectives: list[float] = []
    progress = Progress(PATIENCE)
    last = None
    for iteration in iterations:
        if task.must_prove and not objective.noise < PROVED_GAP / 2 * iteration.objective < math.inf:
            return iteration.weights() if iteration.objective > objective.noise else best(), floor
        # Large features cancel in the scores, which rounds them by more than `noise` allows for.
        if objective.unit is None and iteration.gap is not None:
            floor = max(floor, iteration.objective - iteration.gap - objective.noise)
        last = _judged(task, iteration._replace(gap=max(iteration.objective - floor, 0)))
        best = iteration.weights
        yield last
        objectives.append(iteration.objective)
        is_slow = iteration.algorithm == "lbfgs" and DEFAULT_STALLS["lbfgs"].is_in(objectives)
        is_unproved = task.must_prove and is_slow and not is_proved(last)
        if is_unproved and (objective.unit is not None or not progress.goes_on(iteration.objective - floor)):
            break
    return None if not task.must_prove or (last and is_proved(last)) else (best(), floor)


def _to_the_optimum(task: Task, settings: LBFGS | None) -> Iterations:
    unfinished = yield from _with_gaps(task, _in_float32(task, settings))
    if unfinished:
        weights, floor = unfinished
        for iteration in _finishing.iterate(task._replace(start=weights), floor):
            yield _judged(task, iteration)


def has_gap(task: Task, settings: Settings) -> bool:
    """Whether the distance from the optimum can be bounded."""
    return isinstance(settings, LBFGS | None) and task.penalty.c2 > 0 and task.objective.is_convex()


def _doubted(task: Task, iterations: Iterations) -> Iterations:
    """Beside a huge sample weight, float32 blurs the objective, and a stall says nothing of the other sequences."""
    lowest = math.inf
    for iteration in iterations:
        weights = iteration.weights()
        value = exact_value(task.objective, task.penalty, weights)
        yield iteration._replace(
            objective=value, weights=weights.copy, is_best=value < lowest, is_credible=lambda: False
        )
        lowest = min(lowest, value)


def iterate(task: Task, settings: Settings) -> Iterations:
    if task.has_gap:
        assert isinstance(settings, LBFGS | None)
        return _to_the_optimum(task, settings)
    if isinstance(settings, LBFGS | None):
        iterations = _in_float32(task, settings)
    elif isinstance(settings, SGD | Adam):
        iterations = _stochastic.iterate(task, settings)
    else:
        return _margin.iterate(task, settings)
    return _doubted(task, iterations) if task.objective.is_lopsided else iterations
