"""Accelerated dual coordinate ascent.

csrc/learning/dual.h has the step. Its length is limited by 1 / c2, and most of all by frequent attributes. So each
pass adds a pull k * (w - centre)^2, with k growing with the attribute's count, and then moves the centre past the new
weights: Catalyst (Lin, Mairal and Harchaoui, 2015). The pull vanishes at the optimum, so the optimum is unchanged.

The step is a heuristic. So each iteration computes the true objective, and the dual's value, which the optimum is not
below.
"""

import math
from collections.abc import Generator

import numpy as np

from .._core.arrays import Array
from .._kernels.group_descent import shrink
from ._convergence import Progress
from ._frequency_buckets import COUNTS, FrequencyBuckets
from ._objective import ChainSteps, Penalty
from ._optimiser import Goal, Iteration, Task
from ._shards import MIN_BLOCKS, Shards

PASSES = 2  # in an iteration
LOWEST_C2 = 1e-4
GAP_SHARE = 0.95  # of the steps go to blocks by their gaps, and the rest to all alike
PULL = 0.08  # k for an attribute that occurs once, when c2 is 0.1 or more
FREQUENT_PULL = 0.06  # k is at least this times the geometric mean of c2 and the count
USUAL_SQUARED_NORM = 30  # where tokens' attributes have a larger sum of squares, k grows in proportion
SQUARED_NORM_COUNT = 1000  # for attributes this frequent, and by less for rarer ones
MAX_MOMENTUM = 0.7
RARE_COUNT = 1
SLOPE_AT_REST = 0.05  # of the objective, by a weight of a rare attribute
CALM_GAP_SHARE = 0.5
PATIENCE = 4  # iterations in which the gap must halve, or the ascent calms down
CALM_PATIENCE = 30  # the same from then on, or it ends


def likely_c2(penalty: Penalty) -> float:
    """Estimate how firmly the penalty holds the weights. Under L1 alone, the pull is what makes the dual smooth."""
    return penalty.c2 if penalty.c2 >= LOWEST_C2 else penalty.c1


def pulls_by_bucket(c2: float, mean_squared_norm: float) -> Array:
    pulls = np.maximum(PULL * min(math.sqrt(c2 / 0.1), 1) * np.cbrt(COUNTS), FREQUENT_PULL * np.sqrt(c2 * COUNTS))
    return pulls * (1 + max(mean_squared_norm / USUAL_SQUARED_NORM - 1, 0) * np.minimum(COUNTS / SQUARED_NORM_COUNT, 1))


def explained_blocks(task: Task[ChainSteps], gradient: Array) -> Array:
    """Mark the blocks that the start seems to have been fitted to: it is about optimal for all their rare attributes.

    Those begin at the start's marginals. For any other block these would ask for huge weights.
    `gradient` is the loss's."""
    objective = task.objective
    slope = task.penalty.smallest_slope(task.start, gradient + 2 * task.penalty.c2 * task.start)
    groups = np.searchsorted(objective.group_starts, np.flatnonzero(np.abs(slope) > SLOPE_AT_REST), "right") - 1
    return ~objective.blocks_with(groups[objective.group_masses[groups] <= RARE_COUNT])


class Ascent:
    """An ascent's vectors are in the order of `buckets`. Its momentum, stiffness and gains are by bucket."""

    def __init__(self, task: Task[ChainSteps]) -> None:
        objective = task.objective
        self.c1, self.c2 = task.penalty
        self.likely_c2 = likely_c2(task.penalty)
        self.gap_share = GAP_SHARE
        self.buckets = FrequencyBuckets(objective.group_masses, objective.group_starts)
        pulls = pulls_by_bucket(self.likely_c2, objective.mean_squared_norm())
        ease = np.sqrt(self.likely_c2 / (self.likely_c2 + pulls))
        self.momentum = np.minimum((1 - ease) / (1 + ease), MAX_MOMENTUM)
        self.stiffness = 2 * pulls
        self.gains = 1 / (2 * (self.c2 + pulls))
        self.shards = Shards(task, self.buckets, self.gains)
        self.weights = self.before = self.centre = task.start[self.buckets.order]

    def begin_warm(self, is_explained: Array) -> None:
        surplus = self.buckets.times(1 / self.gains, self.weights) + np.float32(self.c1) * np.sign(self.weights)
        self.shards.adopt(surplus, is_explained)

    def calm_down(self) -> None:
        """Drop the momentum. Under a weak penalty it carries the weights past blocks that are seldom drawn."""
        self.momentum.fill(0)
        self.gap_share = CALM_GAP_SHARE

    def _excess(self, surplus: Array) -> Array:
        return shrink(surplus, self.c1) if self.c1 else surplus

    def _pulled_surplus(self) -> Array:
        pulled = self.buckets.times(self.stiffness, self.centre)
        pulled += self.shards.surplus
        return pulled

    def run_pass(self) -> None:
        self.centre = self.weights + self.buckets.times(self.momentum, self.weights - self.before)
        self.before = self.weights
        self.shards.run_pass(self._pulled_surplus(), self.gap_share)
        self.weights = self.buckets.times(self.gains, self._excess(self._pulled_surplus()))

    def dual_value(self) -> float:
        """Compute the entropy of the held marginals, less the conjugate of the penalty at their surplus."""
        excess = self._excess(self.shards.surplus)
        return self.shards.entropy() - float(np.einsum("i,i", excess, excess, dtype=np.float64)) / (4 * self.c2)

    def likely_gap(self) -> float:
        """Add up the blocks' own gaps, and the most that letting go of the pull could gain."""
        force = self.buckets.times(self.stiffness, self.weights - self.centre)
        return self.shards.gap() + float(np.einsum("i,i", force, force)) / (4 * self.likely_c2)


def applies_to(task: Task[ChainSteps], is_brief: bool) -> bool:
    if (blocks := task.objective.dual_blocks) is None:
        return False
    if is_brief and task.start.any():  # the first iterations may be no better than the start
        return False
    return likely_c2(task.penalty) >= LOWEST_C2 and len(blocks) >= MIN_BLOCKS


def iterate(task: Task[ChainSteps], goal: Goal) -> Generator[Iteration, None, Array]:
    """Take steps until the gap stops shrinking, and return the best weights."""
    ascent = Ascent(task)
    best = task.start
    lowest = math.inf
    if best.any():
        gradient = np.empty_like(best)
        lowest = task.objective.evaluate(best, gradient) + task.penalty.at(best)
        ascent.begin_warm(explained_blocks(task, gradient))
    for patience in (PATIENCE, CALM_PATIENCE):
        progress = Progress(patience)
        likely_gap = math.inf
        while progress.goes_on(likely_gap):
            for _ in range(PASSES):
                ascent.run_pass()
            weights = ascent.buckets.unsorted(ascent.weights)
            value = task.objective.evaluate(weights) + task.penalty.at(weights)
            likely_gap = ascent.likely_gap()
            if not math.isfinite(value + likely_gap):
                return best
            if value < lowest:
                best = weights
                lowest = value
            gap = lowest - ascent.dual_value() if goal.has_gap else None
            yield Iteration("dual", lowest, best.copy, gap=gap, likely_gap=likely_gap)
        ascent.calm_down()
    return best
