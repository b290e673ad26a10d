"""L-BFGS in float64, for an optimum that float32 cannot reach or cannot prove.

It is slower by the step, but has a preconditioner, a long memory, and a line search that can do without the
objective's last digits (Hager and Zhang, 2005). Under an L1 penalty it moves only the weights that are free to: those
that are not 0, and those that the slope pulls away from 0.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array
from ._conditioning import Preconditioner
from ._convergence import Progress, is_exhausted
from ._lower_bound import LowerBound
from ._objective import ConvexObjective
from ._optimiser import Iteration, Iterations, Task

MEMORY_BYTES = 1 << 25
FEWEST_STEPS = 6
MOST_STEPS = 200
MAX_TRIALS = 80
TRIALS_ACROSS_ZERO = 2  # that may take many weights to 0 at once, before a step goes only to the first
MAX_WEIGHT = 1e14
PATIENCE = 300  # iterations in which the gap must halve


class Point(NamedTuple):
    weights: Array
    value: float  # of the objective
    gradient: Array  # without the L1 term


class Float64Search:
    def __init__(self, task: Task[ConvexObjective]) -> None:
        self.objective = objective = task.objective
        self.penalty = task.penalty
        self.point = self.evaluate(task.start.astype(np.float64))
        n_steps = min(max(MEMORY_BYTES // (16 * objective.size), FEWEST_STEPS), MOST_STEPS)
        self.steps: deque[tuple[Array, Array]] = deque(maxlen=n_steps)  # each with its change in gradient
        self.scale = 1.0  # of the preconditioner
        self.preconditioner: Preconditioner | None = None  # not needed where the start is proved

    def evaluate(self, weights: Array) -> Point:
        gradient = 2 * self.penalty.c2 * weights
        if not np.abs(weights).max() < MAX_WEIGHT:
            return Point(weights, math.inf, gradient)
        loss = self.objective.add_exact_gradient(weights, gradient)
        return Point(weights, loss + self.penalty.at(weights), gradient)

    def slope(self) -> Array:
        """Give the smallest subgradient."""
        return self.penalty.smallest_slope(self.point.weights, self.point.gradient)

    def _precondition(self, vector: Array, is_free: Array) -> Array:
        self.preconditioner = self.preconditioner or self.objective.preconditioner(self.penalty.c2)
        return self.preconditioner.solve(vector, is_free)

    def _two_loops(self, slope: Array, is_free: Array) -> Array:
        """Compute -H slope, within the free weights."""
        free = slice(None) if is_free.all() else np.flatnonzero(is_free)
        within = [(step[free], change[free]) for step, change in self.steps]
        pairs = [(step, change, product) for step, change in within if (product := step @ change) > 0]
        rest = np.where(is_free, slope, 0)
        part = rest[free]
        shares = []
        for step, change, product in reversed(pairs):
            shares.append(step @ part / product)
            part -= shares[-1] * change
        rest[free] = part
        direction = self.scale * self._precondition(rest, is_free)
        part = direction[free]
        for (step, change, product), share in zip(pairs, reversed(shares), strict=True):
            part += (share - change @ part / product) * step
        direction[free] = part
        return -direction

    def direction(self, slope: Array) -> tuple[Array, Array]:
        """Find the direction, and which weights are free. One at 0 that would move against its slope is not."""
        is_zero = (self.point.weights == 0) & (self.penalty.c1 > 0)
        is_free = ~is_zero | (slope != 0)
        while True:
            direction = self._two_loops(slope, is_free)
            is_wrong = is_zero & (direction * slope > 0)
            if not is_wrong.any():
                return direction, is_free
            is_free &= ~is_wrong

    def search(self, slope: Array, direction: Array) -> Point | None:
        """Find a point that meets Wolfe's conditions. Under an L1 penalty, a weight that would pass 0 stays there."""
        start = self.point
        descent = slope @ direction
        is_crossing = (start.weights * direction < 0) & (self.penalty.c1 > 0)
        crossings = np.divide(-start.weights, direction, out=np.full(len(slope), np.inf), where=is_crossing)
        first_crossing = crossings.min()
        l1_slope = self.penalty.c1 * np.sign(np.where(start.weights == 0, direction, start.weights))
        found = None
        low = 0.0
        high = math.inf
        length = 1.0
        if not descent < 0:
            return None
        for n_trials in range(MAX_TRIALS):
            trial = self.evaluate(np.where(crossings <= length, 0, start.weights + length * direction))
            rise = trial.value - start.value
            end_slope = (trial.gradient + l1_slope) @ direction
            is_lower = rise < 1e-4 * min(slope @ (trial.weights - start.weights), 0)
            is_level = length <= first_crossing and rise <= 1e-10 * abs(start.value) and end_slope <= -descent / 2
            if is_lower or is_level:
                found = trial
                if end_slope >= 0.9 * descent or length >= first_crossing:
                    break
                low = length
                length = (low + high) / 2 if high < math.inf else 4 * length
            else:
                high = length
                length = (low + high) / 2 if low else length / 5
                if low < first_crossing < high and (length < first_crossing or n_trials >= TRIALS_ACROSS_ZERO):
                    length = first_crossing
            if high - low < 1e-15 * low:
                break
        return found

    def advance(self) -> bool:
        """Take a step, and tell whether there was one."""
        slope = self.slope()
        direction, is_free = self.direction(slope)
        found = self.search(slope, direction)
        if found is None or np.array_equal(found.gradient, self.point.gradient):
            had_steps = bool(self.steps)
            self.steps.clear()
            return had_steps and self.advance()
        step = found.weights - self.point.weights
        change = found.gradient - self.point.gradient
        length = change @ self._precondition(change, is_free)
        if step @ change > 0 and length > 0:
            self.steps.append((step, change))
            self.scale = step @ change / length
        self.point = found
        return True

    def rounded(self) -> tuple[Array, float]:
        """Give the weights as a model keeps them, and their objective. Only beside huge features does that differ."""
        weights = self.point.weights.astype(np.float32)
        is_same = self.objective.weight_scale is None or np.array_equal(weights, self.point.weights)
        return weights, self.point.value if is_same else self.evaluate(weights.astype(np.float64)).value


def iterate(task: Task[ConvexObjective], lower_bound: float) -> Iterations:
    """Take steps until the gap stops shrinking. The optimum is known to be at least `lower_bound`."""
    search = Float64Search(task)
    planes = LowerBound(task.penalty)
    progress = Progress(PATIENCE)
    lowest = math.inf
    while True:
        planes.add(*search.point)
        lower_bound = max(lower_bound, planes.value)
        weights, value = search.rounded()
        if value < lowest or lowest == math.inf:
            best = weights
            lowest = value
        # A loss is a difference of scores, whose rounding in float64 may exceed an optimum of about 0.
        gap = max(lowest - lower_bound, 0) if lowest > 1e-6 * task.objective.noise else 0
        yield Iteration("lbfgs", lowest, best.copy, gap=gap)
        own_gap = search.point.value - lower_bound
        if is_exhausted(own_gap, lower_bound) or not progress.goes_on(own_gap) or not search.advance():
            return
