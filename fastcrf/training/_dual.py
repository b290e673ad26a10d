"""algorithm="auto": accelerated dual coordinate ascent while it makes progress, and L-BFGS otherwise.

csrc/kernels/dual.h has the step. Its length is limited by 1 / c2, and most of all by frequent attributes. So each
pass adds a pull k * (w - centre)^2, with k growing with the attribute's count, and then moves the centre past the new
weights: Catalyst (Lin, Mairal and Harchaoui, 2015). The pull vanishes at the optimum, so the optimum is unchanged.

The step is a heuristic. Convergence is reported only when the true objective has stopped falling and an estimate of
the duality gap is small too.
"""

import math
from itertools import pairwise

import numpy as np

from .._kernels.arrays import Array, bounds_of
from .._lattices import cut_runs
from . import _lbfgs
from ._problem import SLICE_WORK, Observer, Outcome, Penalty, Problem, has_stalled

DEFAULT_TOL = 1e-4
WINDOW = 2
PASSES = 2  # in an iteration
MIN_SEQUENCES = 200  # with fewer, a pass is too few steps to beat L-BFGS
LOWEST_C2 = 1e-3
DAMPING = 0.7
GAP_SHARE = 0.7  # of the steps go to sequences in proportion to their gaps
PULL = 0.08  # k for an attribute that occurs once, when c2 is 0.1 or more
MAX_MOMENTUM = 0.6
PATIENCE = 8  # iterations in which the gap must halve


class Ascent:
    def __init__(self, problem: Problem, penalty: Penalty, random: np.random.Generator) -> None:
        self.problem, self.penalty, self.random = problem, penalty, random
        pulls = PULL * min(math.sqrt(penalty.c2 / 0.1), 1) * np.cbrt(problem.group_counts, dtype=np.float32)
        ease = np.sqrt(penalty.c2 / (penalty.c2 + pulls))
        sizes = np.diff(problem.group_starts)
        self.momentum = np.repeat(np.minimum((1 - ease) / (1 + ease), MAX_MOMENTUM), sizes)
        self.stiffness = np.repeat(2 * pulls, sizes)
        self.steps = problem.dual_ascent(penalty.c1, 1 / (2 * (penalty.c2 + pulls)))
        self.weights, self.before, self.centre = np.zeros((3, problem.size), np.float32)

    def draw(self) -> Array:
        """As many steps as there are sequences, each one's number as near to its expectation as can be."""
        gaps = self.steps.gaps.astype(np.float64)
        chances = np.cumsum((1 - GAP_SHARE) * (gaps.mean() or 1) + GAP_SHARE * gaps)
        marks = (np.arange(len(gaps)) + self.random.random()) * (chances[-1] / len(gaps))
        return self.random.permutation(np.searchsorted(chances[:-1], marks))

    def run_pass(self) -> None:
        centre = self.weights + self.momentum * (self.weights - self.before)
        self.steps.shift(self.stiffness * (centre - self.centre))
        self.centre, self.before, self.weights = centre, self.weights, self.before
        order = self.draw()
        for first, last in pairwise(cut_runs(bounds_of(self.problem.costs[order]), SLICE_WORK)):
            self.steps.steps(order[first:last], DAMPING)
        self.steps.store(self.weights)

    def gap(self) -> float:
        """The sequences' own gaps, and the most that letting go of the pull could gain."""
        force = self.stiffness * (self.weights - self.centre)
        return float(self.steps.gaps.sum() + np.einsum("i,i", force, force) / (4 * self.penalty.c2))


def _ascend(
    problem: Problem, penalty: Penalty, tol: float, random: np.random.Generator, observe: Observer
) -> Outcome | Array:
    """Returns the best weights alone when L-BFGS should go on from them."""
    ascent = Ascent(problem, penalty, random)
    best, lowest = ascent.weights.copy(), math.inf
    values: list[float] = []
    gaps: list[float] = []
    while len(gaps) <= PATIENCE or min(gaps) < min(gaps[:-PATIENCE]) / 2:
        for _ in range(PASSES):
            ascent.run_pass()
        values.append(problem.evaluate(ascent.weights) + penalty.at(ascent.weights))
        gaps.append(ascent.gap())
        if not math.isfinite(values[-1] + gaps[-1]):
            break
        if values[-1] < lowest:
            best, lowest = ascent.weights.copy(), values[-1]
        must_stop = observe("dual", lowest, best.copy)
        if has_stalled(values, WINDOW, tol) and gaps[-1] < 3 * tol * max(lowest, 1):
            return Outcome(best, True)
        if must_stop:
            return Outcome(best, False)
    return best


def minimise(
    problem: Problem, penalty: Penalty, start: Array, tol: float | None, random: np.random.Generator, observe: Observer
) -> Outcome:
    # The dual cannot start from given weights.
    if problem.suits_dual and penalty.c2 >= LOWEST_C2 and len(problem.costs) >= MIN_SEQUENCES and not start.any():
        reached = _ascend(problem, penalty, DEFAULT_TOL if tol is None else tol, random, observe)
        if isinstance(reached, Outcome):
            return reached
        start = reached
    return _lbfgs.minimise(problem, penalty, start, _lbfgs.LBFGS(), tol, observe)
