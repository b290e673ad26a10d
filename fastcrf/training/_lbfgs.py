"""L-BFGS, and under an L1 penalty OWL-QN (Andrew and Gao, 2007)."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .. import _kernels
from .._kernels.arrays import Array
from .._settings import check_count
from ._problem import Observer, Outcome, Penalty, Problem, has_stalled

DEFAULT_TOL = 1e-5
WINDOW = 10
SUFFICIENT_DECREASE = 1e-4
MAX_TRIALS = 20
EXTREME_UNIT = 1e-4


@dataclass(frozen=True)
class LBFGS:
    """`memory` is the number of past steps that model the curvature."""

    memory: int = 6

    def __post_init__(self) -> None:
        check_count("memory", self.memory, highest=1000)


def aligned_zeros(*shape: int) -> Array:
    """On a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(shape)


class Curvature:
    """Past steps s and their changes in gradient y. The two-loop recursion runs on their inner products alone, so a
    new direction reads each vector twice: once for the products, and once to mix them."""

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
        self.with_y[slot, : len(in_use)], self.with_slope = _kernels.current().dot_rows(
            in_use, in_use[2 * slot + 1], slope
        )
        if (self.with_y[slot, 2 * slot : 2 * slot + 2] > 0).all():  # partial labels may break convexity
            self.slots.append(slot)

    def direction(self, slope: Array, keep_descent: bool, out: Array) -> float:
        """Writes -H slope, and returns its product with the slope."""
        slots, with_y, with_slope = list(self.slots), self.with_y.tolist(), self.with_slope.tolist()
        scale = with_y[slots[-1]][2 * slots[-1]] / with_y[slots[-1]][2 * slots[-1] + 1] if slots else 1.0
        alphas: dict[int, float] = {}
        for k in reversed(slots):
            alphas[k] = (with_slope[2 * k] - sum(alphas[j] * with_y[j][2 * k] for j in alphas)) / with_y[k][2 * k]
        shares = [0.0] * len(with_slope) + [-scale]
        for age, k in enumerate(slots):
            y_products = [with_y[k][2 * j + 1] for j in slots[:age]] + [with_y[j][2 * k + 1] for j in slots[age:]]
            reached = scale * (
                with_slope[2 * k + 1] - sum(alphas[j] * y for j, y in zip(slots, y_products, strict=True))
            )
            reached -= sum(shares[2 * j] * with_y[k][2 * j] for j in slots[:age])
            shares[2 * k], shares[2 * k + 1] = reached / with_y[k][2 * k] - alphas[k], scale * alphas[k]
        rows = self.rows[: len(with_slope)]
        return _kernels.current().mix_rows(rows, np.array(shares, np.float32), slope, keep_descent, out)


class Search:
    """Works on x = weights / unit, so that no feature's scale swamps the others'."""

    def __init__(self, problem: Problem, penalty: Penalty, start: Array, max_trials: int = MAX_TRIALS) -> None:
        self.problem, self.penalty, self.kernels = problem, penalty, _kernels.current()
        self.max_trials = max_trials
        size = -(-problem.size // 16) * 16
        self.point, self.gradient, self.slope, self.direction, self.trial, self.trial_gradient = aligned_zeros(6, size)
        self.unit = None if problem.unit is None else np.pad(problem.unit, (0, size - problem.size), constant_values=1)
        self.point[: problem.size] = start if problem.unit is None else start / problem.unit
        self.value, _ = self.try_step(0)
        self.accept()

    def weights(self) -> Array:
        return (self.point.copy() if self.unit is None else self.point * self.unit)[: self.problem.size]

    def try_step(self, step: float) -> tuple[float, float]:
        """The objective at the trial point, and the change that the slope foretold."""
        cost, foretold = self.kernels.line_point(
            self.point, self.direction, self.slope, step, *self.penalty, self.unit, self.trial
        )
        if not math.isfinite(cost):
            return math.inf, foretold
        weights = self.trial if self.unit is None else self.trial * self.unit
        return cost + self.problem.evaluate(weights, self.trial_gradient), foretold

    def accept(self) -> None:
        self.point, self.trial = self.trial, self.point
        self.gradient, self.trial_gradient = self.trial_gradient, self.gradient
        self.kernels.penalised_slope(self.point, self.gradient, *self.penalty, self.unit, self.slope)

    def backtrack(self, step: float) -> tuple[int, float] | None:
        """Moves along the direction, and returns the trials and the step. None if no step lowers the objective."""
        for n_trials in range(1, self.max_trials + 1):
            value, foretold = self.try_step(step)
            if value < self.value + SUFFICIENT_DECREASE * min(foretold, 0):
                self.value = value
                self.accept()
                return n_trials, step
            if -foretold < self.problem.resolution * abs(self.value):
                break
            excess = value - self.value - foretold  # over the tangent: it places the lowest point of a parabola
            step *= min(max(-foretold / (2 * excess), 0.1), 0.5) if excess > 0 else 0.1
        return None

    def iterate(self, memory: int) -> Iterator[tuple[int, float]]:
        """Yields each line search's result. Ends when, even straight down the slope, float32 can tell no gain."""
        curvature = Curvature(memory, len(self.point))
        while True:
            descent = curvature.direction(self.slope, self.penalty.c1 > 0, self.direction)
            if descent < 0 and (found := self.backtrack(1 if curvature.slots else 1 / math.sqrt(-descent))):
                yield found
                curvature.remember((self.trial, self.point), (self.trial_gradient, self.gradient), self.slope)
            elif curvature.slots:
                curvature.forget()
            else:
                return

    def is_credible(self) -> bool:
        """With huge feature values, a stall proves nothing. The slope must also bound what is left to gain."""
        if self.unit is None:
            return True
        extreme = self.unit < EXTREME_UNIT
        slope = self.slope[extreme].astype(np.float64) / self.unit[extreme]
        return bool(slope @ slope <= 4 * max(self.penalty.c2, 1e-3) * 1e-3 * max(self.value, 1))


def minimise(
    problem: Problem, penalty: Penalty, start: Array, settings: LBFGS, tol: float | None, observe: Observer
) -> Outcome:
    search = Search(problem, penalty, start)
    values = [search.value]
    for _ in search.iterate(settings.memory):
        values.append(search.value)
        if observe("lbfgs", search.value, search.weights):
            return Outcome(search.weights(), False)
        if has_stalled(values, WINDOW, DEFAULT_TOL if tol is None else tol):
            break
    if len(values) == 1:
        observe("lbfgs", search.value, search.weights)
    return Outcome(search.weights(), math.isfinite(search.value) and search.is_credible())
