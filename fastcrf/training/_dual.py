"""Accelerated dual coordinate ascent.

csrc/learning/dual.h has the step. Its length is limited by 1 / c2, and most of all by frequent attributes. So each
pass adds a pull k * (w - centre)^2, with k growing with the attribute's count, and then moves the centre past the new
weights: Catalyst (Lin, Mairal and Harchaoui, 2015). The pull vanishes at the optimum, so the optimum is unchanged.

The step is a heuristic. So each iteration computes the true objective, and the dual's value, which the optimum is not
below.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array
from .._kernels.group_descent import shrink
from ._convergence import Progress
from ._frequency_buckets import COUNTS, FrequencyBuckets, buckets_of
from ._objective import DualObjective, DualSetup, MarginalsLost, Penalty, WarmStart
from ._optimiser import Goal, Iteration, Iterations, Task

FAR_PASSES = 3  # times as many passes in an iteration, far from the optimum
LOWEST_C2 = 1e-4
PULL = 0.08  # k for an attribute that occurs once, when c2 is 0.1 or more
FREQUENT_PULL = 0.06  # k is at least this times the geometric mean of c2 and the count, for each partition
USUAL_SQUARED_NORM = 30  # where tokens' attributes have a larger sum of squares, k grows in proportion
SQUARED_NORM_COUNT = 1000  # for attributes this frequent, and by less for rarer ones
WARM_PULL = 2  # times as much after a warm start, whose weights have less far to go
RARE_COUNT = 1
SLOPE_AT_REST = 0.05  # of the objective, by a weight of a rare attribute
CALM_GAP_SHARE = 0.5
PATIENCE = 4  # iterations in which the gap must halve, or the ascent calms down


class Pace(NamedTuple):
    """A pace has the settings that depend on whether the corpus is in partitions."""

    n_passes: int  # in an iteration
    gap_share: float  # of the steps go to blocks by their gaps, and the rest to all alike
    most_momentum: float
    calm_patience: int  # iterations in which the gap must halve once the ascent is calm, or it ends


WHOLE = Pace(n_passes=2, gap_share=0.95, most_momentum=0.8, calm_patience=30)
PARTITIONED = Pace(n_passes=4, gap_share=0.7, most_momentum=0.97, calm_patience=PATIENCE)


def likely_c2(penalty: Penalty) -> float:
    """Estimate how firmly the penalty holds the weights. Under L1 alone, the pull is what makes the dual smooth."""
    return penalty.c2 if penalty.c2 >= LOWEST_C2 else penalty.c1


def pace_for(n_partitions: int) -> Pace:
    return WHOLE if n_partitions == 1 else PARTITIONED


def pulls_by_bucket(c2: float, mean_squared_norm: float, n_partitions: int) -> Array:
    of_frequent = FREQUENT_PULL * n_partitions * np.sqrt(c2 * COUNTS)
    pulls = np.maximum(PULL * min(math.sqrt(c2 / 0.1), 1) * np.cbrt(COUNTS), of_frequent)
    return pulls * (1 + max(mean_squared_norm / USUAL_SQUARED_NORM - 1, 0) * np.minimum(COUNTS / SQUARED_NORM_COUNT, 1))


def unfitted_groups(task: Task[DualObjective], gradient: Array) -> Array:
    """List the rare attributes for which the start is not about optimal. `gradient` is the loss's.

    A block that has none begins at the start's marginals. For any other block those would ask for huge weights.
    """
    objective = task.objective
    slope = task.penalty.smallest_slope(task.start, gradient + 2 * task.penalty.c2 * task.start)
    groups = np.searchsorted(objective.group_starts, np.flatnonzero(np.abs(slope) > SLOPE_AT_REST), "right") - 1
    return groups[objective.group_masses[groups] <= RARE_COUNT]


def _squares(vector: Array) -> float:
    return float(np.einsum("i,i", vector, vector, dtype=np.float64))


class Ascent:
    """An ascent's vectors are in the order of `buckets`. Its momentum, stiffness and gains are by bucket."""

    def __init__(self, task: Task[DualObjective], unfitted: Array | None) -> None:
        objective = task.objective
        self.team = objective.team
        self.penalty = task.penalty
        self.likely_c2 = likely_c2(task.penalty)
        self.n_passes = 0
        self.first_calm_pass = math.inf
        self.buckets = FrequencyBuckets(buckets_of(objective.group_masses), objective.group_starts)
        pulls = pulls_by_bucket(self.likely_c2, objective.mean_squared_norm(), objective.n_partitions)
        pulls *= 1 if unfitted is None else WARM_PULL
        ease = np.sqrt(self.likely_c2 / (self.likely_c2 + pulls))
        self.pace = pace_for(objective.n_partitions)
        self.momentum = np.minimum((1 - ease) / (1 + ease), self.pace.most_momentum).astype(np.float32)
        self.stiffness = (2 * pulls).astype(np.float32)
        self.gains = (1 / (2 * (task.penalty.c2 + pulls))).astype(np.float32)
        self.weights, self.before, self.centre = (np.zeros(objective.size, np.float32) for _ in range(3))
        c1, warm_start = np.float32(task.penalty.c1), None
        if unfitted is not None:
            self.weights[:] = self.before[:] = self.buckets.sorted(task.start)
            warm_start = WarmStart(
                self.weights / self.buckets.spread(self.gains) + c1 * np.sign(self.weights), unfitted
            )
        self.shards = objective.dual_shards(DualSetup(self.buckets, self.gains, float(c1), task.random, warm_start))

    def calm_down(self) -> None:
        """Drop the momentum. Under a weak penalty it carries the weights past blocks that are seldom drawn."""
        self.first_calm_pass = self.n_passes

    def _excess(self, surplus: Array) -> Array:
        return shrink(surplus, self.penalty.c1) if self.penalty.c1 else surplus

    def _pulled_surplus(self, run: slice, bucket: Any) -> Array:
        pulled = self.stiffness[bucket] * self.centre[run]
        pulled += self.shards.surplus[run]
        return pulled

    def _run_pass(self, is_calm: bool) -> None:
        """Move the centre, and then the weights. Meanwhile the array of the weights has the pulled surplus."""
        momentum = np.zeros_like(self.momentum) if is_calm else self.momentum

        def pull(run: slice, bucket: Any) -> None:
            weights = self.weights[run]
            np.add(weights, momentum[bucket] * (weights - self.before[run]), out=self.centre[run])
            self.before[run] = weights
            weights[:] = self._pulled_surplus(run, bucket)

        def respond(run: slice, bucket: Any) -> None:
            np.multiply(self.gains[bucket], self._excess(self._pulled_surplus(run, bucket)), out=self.weights[run])

        self.buckets.map(pull, self.team)
        self.shards.run_pass(self.weights, CALM_GAP_SHARE if is_calm else self.pace.gap_share)
        self.buckets.map(respond, self.team)

    def run_passes(self, count: int) -> None:
        """Make so many more passes. If the marginals are lost, all are made again, and give the same bits."""
        wanted = self.n_passes + count
        while self.n_passes < wanted:
            try:
                self._run_pass(is_calm=self.n_passes >= self.first_calm_pass)
                self.n_passes += 1
            except MarginalsLost:
                self.weights[:] = self.before[:] = self.n_passes = 0

    def likely_gap(self) -> float:
        """Add up the blocks' own gaps, and the most that letting go of the pull could gain."""

        def force(run: slice, bucket: Any) -> float:
            return _squares(self.stiffness[bucket] * (self.weights[run] - self.centre[run]))

        return self.shards.gap() + sum(self.buckets.map(force, self.team)) / (4 * self.likely_c2)

    def objective(self) -> float:
        cost = sum(self.buckets.map(lambda run, _: self.penalty.at(self.weights[run]), self.team))
        return self.shards.loss(self.weights) + cost

    def dual_value(self) -> float | None:
        """Compute the entropy of the held marginals, less the conjugate of the penalty at their surplus."""
        if (entropy := self.shards.entropy()) is None:
            return None
        excess = sum(self.buckets.map(lambda run, _: _squares(self._excess(self.shards.surplus[run])), self.team))
        return entropy - excess / (4 * self.penalty.c2)


def applies_to(task: Task[DualObjective], is_brief: bool) -> bool:
    is_warm = bool(task.start.any())
    if is_brief and is_warm:  # the first iterations may be no better than the start
        return False
    return likely_c2(task.penalty) >= LOWEST_C2 and task.objective.suits_dual_ascent(is_warm)


def iterate(task: Task[DualObjective], goal: Goal, near: float) -> Iterations:
    """Take steps until the gap stops shrinking. Each iteration has the best weights so far.

    The objective costs half a pass. So an iteration is longer until the likely gap is within the share `near` of that.
    """
    best, lowest, unfitted = task.start.copy, math.inf, None
    if task.start.any():
        gradient = np.empty_like(task.start)
        lowest = task.objective.evaluate(task.start, gradient) + task.penalty.at(task.start)
        unfitted = unfitted_groups(task, gradient)
        del gradient
    ascent = Ascent(task, unfitted)
    kept = np.empty_like(ascent.weights)
    n_passes = ascent.pace.n_passes
    n_measured = 0  # passes, when the objective was last computed
    for patience in (PATIENCE, ascent.pace.calm_patience):
        progress = Progress(patience)
        likely_gap = math.inf
        while progress.goes_on(likely_gap):
            ascent.run_passes(n_passes)
            likely_gap = ascent.likely_gap()
            if near * lowest < likely_gap < math.inf and ascent.n_passes - n_measured < FAR_PASSES * n_passes:
                continue
            value, n_measured = ascent.objective(), ascent.n_passes
            if not math.isfinite(value + likely_gap):
                return
            if value < lowest:
                kept[:] = ascent.weights
                best, lowest = partial(ascent.buckets.unsorted, kept), value
            bound = ascent.dual_value() if goal.has_gap else None
            yield Iteration("dual", lowest, best, gap=None if bound is None else lowest - bound, likely_gap=likely_gap)
        ascent.calm_down()
