"""Which optimiser a user's `algorithm` names, and which takes over from it."""

import math
from collections.abc import Callable

from .._core.arrays import Array
from . import _dual, _lbfgs, _lbfgs_float64, _margin, _stochastic
from ._convergence import ConvergenceJudge
from ._lbfgs import LBFGS
from ._margin import MarginSettings
from ._objective import ChainSteps, ConvexObjective, DualObjective, SeparableObjective
from ._optimiser import Iterations, Task
from ._stochastic import SGD, Adam, StreamPosition

Settings = LBFGS | SGD | Adam | MarginSettings | None  # None is "auto"

ALGORITHMS: dict[str, Settings] = {"auto": None, "lbfgs": LBFGS(), "sgd": SGD(), "adam": Adam()}
MARGIN_ALGORITHMS: dict[str, Settings] = {name: kind() for kind, name in _margin.NAMES.items()}


def _in_float32(
    task: Task[ConvexObjective], settings: LBFGS | None, judge: ConvergenceJudge, is_brief: bool
) -> Iterations:
    """Run L-BFGS, and for "auto" first dual ascent, while that applies and makes progress."""
    objective, penalty, start, random = task
    lacks_only_proof = False
    if settings is None and isinstance(objective, DualObjective):
        of_chain = Task(objective, penalty, start, random)
        best: Callable[[], Array] = start.copy
        objectives = []
        if _dual.applies_to(of_chain, is_brief):
            for iteration in _dual.iterate(of_chain, judge.goal, math.inf if is_brief else judge.near_share()):
                yield iteration
                best = iteration.weights
                objectives.append(iteration.objective)
                if lacks_only_proof := iteration.gap is None and judge.has_stalled(objectives, iteration):
                    break
            task = task._replace(start=best())
    for iteration in _lbfgs.iterate(task, settings or LBFGS(), judge.goal):
        yield iteration._replace(lacks_only_proof=lacks_only_proof)


def _to_the_optimum(task: Task[ConvexObjective], iterations: Iterations, judge: ConvergenceJudge) -> Iterations:
    unproved = yield from judge.with_gaps(task, iterations)
    if unproved:
        yield from _lbfgs_float64.iterate(task._replace(start=unproved.weights), unproved.lower_bound)


def reports_gaps(settings: Settings) -> bool:
    return isinstance(settings, LBFGS | None)


def iterate(
    task: Task[ConvexObjective], settings: Settings, judge: ConvergenceJudge, epochs_done: int, is_brief: bool
) -> Iterations:
    """Run the optimisers that the settings name. `is_brief` says whether the loop may end after a few iterations."""
    objective, penalty, start, random = task
    if isinstance(settings, LBFGS | None):
        iterations = _in_float32(task, settings, judge, is_brief)
        if judge.goal.has_gap:
            return _to_the_optimum(task, iterations, judge)
    elif isinstance(settings, SGD | Adam):
        assert isinstance(objective, SeparableObjective)
        iterations = _stochastic.iterate(Task(objective, penalty, start, random), settings, StreamPosition(epochs_done))
    else:
        assert isinstance(objective, ChainSteps)
        return _margin.iterate(Task(objective, penalty, start, random), settings)
    return judge.doubted(task, iterations) if task.objective.has_extreme_sample_weights else iterations
