"""L-BFGS, and under an L1 penalty OWL-QN (Andrew and Gao, 2007).

OWL-QN drops each coordinate of its direction that does not point down the slope, which makes it creep near the optimum.
Where the objective is strongly convex, only weights at 0 are held back so, and curvature is learnt without them.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from .. import _kernels
from .._core.arrays import Array
from .._core.pickling import Versioned, pickled_in
from .._core.settings import check_count
from ._conditioning import step_sizes
from ._lower_bound import LowerBound
from ._objective import ConvexObjective
from ._optimiser import Goal, Iteration, Iterations, LineSearch, Task

SUFFICIENT_DECREASE = 1e-4
MAX_TRIALS = 20
EXTREME_SCALE = 1e-4
FIRM_C2 = 0.1  # from here on, and without c1, steps by frequency cost as much as they save
NEAR = 1e-5  # a step that gains less than this share is near enough to the optimum to raise the lower bound


@pickled_in("fastcrf.training")
@dataclass(frozen=True)
class LBFGS(Versioned):
    """Settings for L-BFGS, which steps on the gradient of all the data, corrected by the curvature of past steps.

    With an L1 penalty it runs as a form of OWL-QN, which gives exact zeros.

    Parameters
    ----------
    memory : int, default=6
        The number of past steps that model the curvature, from 1 to 1,000. Each takes two vectors as long as the
        weights.

    Examples
    --------
    >>> from fastcrf import CRF
    >>> from fastcrf.training import LBFGS
    >>> CRF(algorithm=LBFGS(memory=10)).fit([["Ana", "sings"]], [["NAME", "VERB"]]).history_[-1]["algorithm"]
    'lbfgs'
    """

    memory: int = 6

    def __post_init__(self) -> None:
        check_count("memory", self.memory, highest=1000)


def aligned_zeros(*shape: int) -> Array:
    """Make an array that begins on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(shape)


class Curvature:
    """The curvature is modelled by past steps s, and their changes in gradient y.

    The two-loop recursion runs on their inner products alone, so a new direction reads each vector twice: once for the
    products, and once to mix them.
    """

    def __init__(self, memory: int, size: int) -> None:
        self.rows = aligned_zeros(2 * memory, size)  # slot k is rows 2k (s) and 2k + 1 (y)
        self.with_y = np.zeros((memory, 2 * memory))  # [k, r]: y of slot k times row r, where r is no newer
        self.with_slope = np.zeros(0)
        self.slots: deque[int] = deque()  # the oldest first

    def forget(self) -> None:
        self.slots.clear()
        self.with_slope = np.zeros(0)

    def remember(self, points: tuple[Array, Array], gradients: tuple[Array, Array], slope: Array) -> None:
        free = set(range(len(self.with_y))) - set(self.slots)
        slot = min(free) if free else self.slots.popleft()
        np.subtract(points[1], points[0], out=self.rows[2 * slot])
        np.subtract(gradients[1], gradients[0], out=self.rows[2 * slot + 1])
        in_use = self.rows[: 2 * max([slot, *self.slots]) + 2]
        self.with_y[slot, : len(in_use)], self.with_slope = _kernels.current().learning.dot_rows(
            in_use, in_use[2 * slot + 1], slope
        )
        if (self.with_y[slot, 2 * slot : 2 * slot + 2] > 0).all():  # partial labels may break convexity
            self.slots.append(slot)

    def direction(self, slope: Array, keep_descent: bool, out: Array) -> float:
        """Write -H slope, and return its product with the slope."""
        slots = list(self.slots)
        with_y = self.with_y.tolist()
        with_slope = self.with_slope.tolist()
        # The first guess at H is this multiple of the identity: s.y / y.y of the newest step.
        scale = with_y[slots[-1]][2 * slots[-1]] / with_y[slots[-1]][2 * slots[-1] + 1] if slots else 1.0
        # From new to old: q = slope - sum of alpha * y.
        alphas: dict[int, float] = {}
        for k in reversed(slots):
            alphas[k] = (with_slope[2 * k] - sum(alphas[j] * with_y[j][2 * k] for j in alphas)) / with_y[k][2 * k]
        # From old to new: r = scale * q + sum of (alpha - beta) * s.
        # `shares` has each row's part in -r, and last the slope's.
        shares = [0.0] * len(with_slope) + [-scale]
        for age, k in enumerate(slots):
            y_with_ys = [with_y[k][2 * j + 1] for j in slots[:age]] + [with_y[j][2 * k + 1] for j in slots[age:]]
            y_with_q = with_slope[2 * k + 1] - sum(alphas[j] * y for j, y in zip(slots, y_with_ys, strict=True))
            y_with_r = scale * y_with_q - sum(shares[2 * j] * with_y[k][2 * j] for j in slots[:age])
            shares[2 * k] = y_with_r / with_y[k][2 * k] - alphas[k]
            shares[2 * k + 1] = scale * alphas[k]
        rows = self.rows[: len(with_slope)]
        return _kernels.current().learning.mix_rows(rows, np.array(shares, np.float32), slope, keep_descent, out)


def _scales_of(task: Task[ConvexObjective], goal: Goal) -> Array | None:
    scales = task.objective.weight_scale
    is_slow = goal.has_gap and (task.penalty.c1 > 0 or task.penalty.c2 < FIRM_C2)
    frequencies = task.objective.frequencies() if is_slow else None
    return scales if frequencies is None else step_sizes(frequencies) * (1 if scales is None else scales)


class LineSearcher:
    """A line searcher works on x = weights / scales, so that no feature's scale or frequency swamps the others'."""

    def __init__(self, task: Task[ConvexObjective], goal: Goal, max_trials: int) -> None:
        self.objective = objective = task.objective
        self.penalty = task.penalty
        self.kernels = _kernels.current().learning
        self.max_trials = max_trials
        self.noise = objective.noise if goal.must_prove else 0
        self.holds_only_zeros = goal.has_gap and task.penalty.c1 > 0
        size = -(-objective.size // 16) * 16
        self.point, self.gradient, self.slope, self.direction, self.trial, self.trial_gradient = aligned_zeros(6, size)
        scales = _scales_of(task, goal)
        self.scales = None if scales is None else np.pad(scales, (0, size - objective.size), constant_values=1)
        self.point[: objective.size] = task.start if scales is None else task.start / scales
        self.value, _ = self.try_step(0)
        self.accept()

    def weights(self) -> Array:
        return (self.point.copy() if self.scales is None else self.point * self.scales)[: self.objective.size]

    def aim(self, curvature: Curvature) -> float:
        """Set the direction, and return its product with the slope."""
        is_owl_qn = self.penalty.c1 > 0 and not self.holds_only_zeros
        descent = curvature.direction(self.slope, is_owl_qn, self.direction)
        if not self.holds_only_zeros:
            return descent
        self.direction *= (self.point != 0) | (self.direction * self.slope < 0)
        return float(np.einsum("i,i", self.direction, self.slope))

    def teach(self, curvature: Curvature) -> None:
        """Remember the last step, which began at what is now the trial point."""
        if self.holds_only_zeros:
            self.trial_gradient += (self.gradient - self.trial_gradient) * (self.point == self.trial)
        curvature.remember((self.trial, self.point), (self.trial_gradient, self.gradient), self.slope)

    def try_step(self, step: float) -> tuple[float, float]:
        """Give the objective at the trial point, and the change that the slope foretold."""
        cost, foretold = self.kernels.line_point(
            self.point, self.direction, self.slope, step, *self.penalty, self.scales, self.trial
        )
        if not math.isfinite(cost):
            return math.inf, foretold
        weights = self.trial if self.scales is None else self.trial * self.scales
        return cost + self.objective.evaluate(weights, self.trial_gradient), foretold

    def accept(self) -> None:
        self.point, self.trial = self.trial, self.point
        self.gradient, self.trial_gradient = self.trial_gradient, self.gradient
        self.kernels.penalised_slope(self.point, self.gradient, *self.penalty, self.scales, self.slope)

    def _rise_by_slopes(self, foretold: float) -> float:
        """Estimate the rise to the trial point from gradients, which stay accurate where the loss is all rounding."""
        gradient = self.trial_gradient.copy()
        self.kernels.penalised_slope(self.trial, gradient, *self.penalty, self.scales, np.empty_like(gradient))
        return foretold + float(np.einsum("i,i", gradient - self.gradient, self.trial - self.point)) / 2

    def backtrack(self, step: float) -> tuple[int, float] | None:
        """Move along the direction, and return the trials and the step, or None if no step lowers the objective."""
        for n_trials in range(1, self.max_trials + 1):
            value, foretold = self.try_step(step)
            rise = value - self.value
            enough = SUFFICIENT_DECREASE * min(foretold, 0)
            if enough <= rise < self.noise and self.objective.weight_scale is None:
                rise = self._rise_by_slopes(foretold)
            if rise < enough:
                self.value = value
                self.accept()
                return n_trials, step
            if -foretold < self.objective.resolution * abs(self.value):
                break
            excess = rise - foretold  # over the tangent: it places the lowest point of a parabola
            step *= min(max(-foretold / (2 * excess), 0.1), 0.5) if excess > 0 else 0.1
        return None

    def user_slope(self) -> Array:
        """Give the slope by the weights themselves."""
        return self.slope if self.scales is None else self.slope / self.scales

    def gap(self, lower_bound: LowerBound | None) -> float:
        """Bound how far an objective that curves by at least 2 c2 can still fall."""
        slope = self.user_slope()
        gap = float(np.einsum("i,i", slope, slope)) / (4 * self.penalty.c2)
        if lower_bound is None or self.objective.weight_scale is not None:
            return gap
        scales = 1 if self.scales is None else self.scales
        lower_bound.add(self.point * scales, self.value, self.gradient / scales)
        return min(gap, self.value - lower_bound.value)

    def is_credible(self) -> bool:
        """Tell whether the slope bounds what is left to gain. With huge feature values, a stall alone does not."""
        if self.objective.weight_scale is None or not math.isfinite(self.value):
            return math.isfinite(self.value)
        slope = self.user_slope()[np.flatnonzero(self.objective.weight_scale < EXTREME_SCALE)].astype(np.float64)
        return bool(slope @ slope <= 4 * max(self.penalty.c2, 1e-3) * 1e-3 * max(self.value, 1))


def iterate(task: Task[ConvexObjective], settings: LBFGS, goal: Goal, max_trials: int = MAX_TRIALS) -> Iterations:
    """Take steps until, even straight down the slope, float32 can tell no gain."""
    search = LineSearcher(task, goal, max_trials)
    curvature = Curvature(settings.memory, len(search.point))
    lower_bound = LowerBound(task.penalty)

    def here(before: float) -> Iteration:
        is_near = before - search.value < NEAR * search.value
        gap = search.gap(lower_bound if is_near else None) if goal.has_gap else None
        return Iteration("lbfgs", search.value, search.weights, gap=gap, is_credible=search.is_credible)

    yield here(math.inf)._replace(is_start=True)
    while True:
        before = search.value
        descent = search.aim(curvature)
        found = search.backtrack(1 if curvature.slots else 1 / math.sqrt(-descent)) if descent < 0 else None
        if found:
            yield here(before)._replace(line_search=LineSearch(*found, search.user_slope))
            search.teach(curvature)
        elif curvature.slots:
            curvature.forget()
        else:
            return
