"""Steps of dual ascent on several threads.

Each thread owns a shard of the blocks, and a copy of the surplus. A pass has rounds, after which the copies' changes
are summed: after each round for the most frequent attributes, after every second one for the next, and so on.

Between those merges, all threads would mend the same error in an attribute that they share. So each counts its own
changes up to once for every thread, as in CoCoA+ (Ma and others, 2015). Nothing depends on timing, so a fit repeats
exactly.
"""

from typing import NamedTuple, Protocol

import numpy as np

from .. import _kernels
from .._core.arrays import NO_IDS, Array, bounds_of
from .._core.threads import ThreadTeam
from .._kernels.contract.learning import DualAscent
from ._frequency_buckets import COUNTS, FrequencyBuckets
from ._objective import DualSetup
from ._optimiser import SLICE_WORK, in_slices

MIN_BLOCKS = 200  # for one thread. With fewer, a pass is too few steps to beat L-BFGS
MOST_SHARDS = 4  # more need so many more passes and merges that little is gained
DAMPING = 0.7
ADOPTED_GAP = 0.1  # at first, where a block that a warm start has not been fitted to has 1
DRIFT = 1e-4  # of the entropy. Changes that float32 loses from the surplus raise the dual's value by up to half of that
COMPACT_DRIFT = 3e-4  # the same, where the marginals are rounded too
FEWEST_ROUNDS = 16  # in a pass on several threads
MOST_ROUNDS = 32
ROUND_WORK = 1 << 21  # multiplications in one thread's round, so that a merge pays
FEWEST_MERGES = 2  # of an attribute, in a pass
USES_PER_MERGE = 16
SHARED_COUNT = 16  # of an attribute whose error each thread may mend before a merge
LEAST_SHARING = 0.6  # of the threads, for such an attribute. Below a half, their sum would swing ever wider
FULLY_SHARED_COUNT = 32768


def least_entropy(total: float, is_compact: bool) -> float:
    """Allow for rounding, by which the surplus drifts from that of the held marginals."""
    return float(total) * (1 - (COMPACT_DRIFT if is_compact else DRIFT))


class ThreadShard(NamedTuple):
    kernel: DualAscent
    blocks: Array  # its numbers among all
    costs: Array  # of each

    def draw(self, gap_share: float, n_rounds: int, random: np.random.Generator) -> tuple[Array, Array]:
        """Draw as many steps as there are blocks, and the bounds of rounds of equal work.

        The share `gap_share` of the steps goes to the blocks in proportion to the square roots of their gaps. Each
        block's number of steps is as near to its expectation as can be."""
        needs = np.sqrt(self.kernel.gaps, dtype=np.float64)
        chances = np.cumsum((1 - gap_share) * (needs.mean() or 1) + gap_share * needs)
        marks = (np.arange(len(needs)) + random.random()) * (chances[-1] / len(needs))
        steps = np.searchsorted(chances[:-1], marks)
        # A block's steps are spread evenly over the pass, because one that closely follows another gains little.
        counts = np.bincount(steps, minlength=len(needs))
        n_earlier = np.arange(len(steps)) - bounds_of(counts)[steps]
        order = steps[np.argsort((n_earlier + random.random(len(needs))[steps]) / counts[steps])]
        work = bounds_of(self.costs[order])
        firsts = np.searchsorted(work[:-1], np.arange(n_rounds) * (work[-1] / n_rounds))
        return order, np.append(firsts, len(order))


class BlockedCorpus(Protocol):
    """A blocked corpus is in this process's memory, and has been cut into blocks."""

    size: int
    team: ThreadTeam

    def evaluate(self, weights: Array, gradient: Array | None = None) -> float: ...

    def block_costs(self) -> Array: ...

    def has_parts(self) -> bool:
        """Tell whether any block is a part of a sequence."""

    def blocks_with(self, groups: Array) -> Array:
        """Mark the blocks that have any of these groups of the states' weights."""

    def dual_ascent(self, blocks: Array, buckets: Array, responses: Array) -> DualAscent:
        """Make the kernel for the blocks of these numbers."""

    def plan(self, kernels: list[DualAscent], blocks: list[Array]) -> None:
        """Let these kernels, which have those blocks, read their entries."""

    def is_compact(self) -> bool:
        """Tell whether the kernels round their marginals to 16 bits."""


class Shards:
    """The shards run each pass together. They are `DualShards`."""

    def __init__(self, objective: BlockedCorpus, setup: DualSetup) -> None:
        buckets, gains, c1, self.random, warm_start = setup
        self.objective = objective
        self.buckets = buckets
        self.team = objective.team
        costs = objective.block_costs()
        worth_it = max(int(costs.sum()) // (FEWEST_ROUNDS * ROUND_WORK), 1)
        n_shards = min(self.team.size, MOST_SHARDS, worth_it, len(costs) // MIN_BLOCKS)
        # A shard holds the surplus divided by its sharers, so that its own changes weigh that much more.
        least = max(LEAST_SHARING * n_shards, 1)
        sharers = np.interp(COUNTS, [1, SHARED_COUNT, FULLY_SHARED_COUNT], [1, least, n_shards])
        responses = np.column_stack([c1 / sharers, gains * sharers])
        self.shares = buckets.spread(1 / sharers)
        self.surplus = np.zeros(objective.size, np.float32)
        self.n_merged = self._schedule(buckets, n_shards, costs.sum() / n_shards)
        # Shards that are alike agree sooner, so the blocks are dealt at random, and by size for equal work.
        ranked = np.argsort(costs + self.random.random(len(costs)))

        def make(number: int) -> ThreadShard:
            own = np.sort(ranked[number::n_shards])
            kernel = objective.dual_ascent(own, buckets.of_groups, responses)
            return ThreadShard(kernel, own, costs[own])

        is_adopting = ~objective.blocks_with(warm_start.unfitted_groups) if warm_start else NO_IDS
        self.shards: list[ThreadShard] = self.team.run(make, n_shards)
        ascents = [shard.kernel for shard in self.shards]
        objective.plan(ascents, [shard.blocks for shard in self.shards])
        self.rounds = _kernels.current().learning.dual_rounds(ascents, self.shares, self.n_merged, DAMPING)
        if warm_start:
            self._adopt(warm_start.surplus, is_adopting)

    @staticmethod
    def _schedule(buckets: FrequencyBuckets, n_shards: int, work: float) -> list[int]:
        """Plan how many weights are merged after each round of a pass. After the last, all are."""
        n_rounds = work / SLICE_WORK
        if n_shards > 1:
            n_rounds = max(n_rounds, min(work / ROUND_WORK, MOST_ROUNDS))
        n_rounds = 1 << int(np.ceil(np.log2(max(n_rounds, 1))))
        merges = (
            np.maximum(COUNTS / USES_PER_MERGE, np.clip(COUNTS, 1, FEWEST_MERGES))
            if n_shards > 1
            else np.ones(len(COUNTS))
        )
        # `done & -done` is the largest power of two that divides it.
        return [int(buckets.sizes[merges >= n_rounds / (done & -done)].sum()) for done in range(1, n_rounds + 1)]

    def _adopt(self, surplus: Array, is_adopting: Array) -> None:
        """Give the marked blocks the marginals of the model that has this surplus, before any pass."""

        def visit(number: int) -> Array:
            kernel, blocks, costs = self.shards[number]
            marked = np.flatnonzero(is_adopting[blocks])
            kernel.gaps[:] = np.where(is_adopting[blocks], ADOPTED_GAP, 1)
            for action, start in ((kernel.adopt, surplus * self.shares), (kernel.recount, self.surplus)):
                kernel.load(start)
                for run in in_slices(costs[marked]):
                    if not self.team.stopping:
                        action(marked[run])
            kernel.store(change := np.empty_like(surplus))
            return change

        self.surplus = sum(self.team.run(visit, len(self.shards)), self.surplus)

    def run_pass(self, start: Array, gap_share: float) -> None:
        drawn = [shard.draw(gap_share, len(self.n_merged), self.random) for shard in self.shards]
        self.team.run_together(
            lambda number: self.rounds.run(number, *drawn[number], start, self.surplus), len(drawn), self.rounds.abort
        )

    def loss(self, weights: Array) -> float:
        """Use the kernels' own tables, which have the surplus of those weights."""
        if self.objective.has_parts():
            return self.objective.evaluate(self.buckets.unsorted(weights))

        def measure(number: int) -> float:
            kernel, blocks, costs = self.shards[number]
            every = np.arange(len(blocks))
            return sum(kernel.measure(every[run]) for run in in_slices(costs) if not self.team.stopping)

        return sum(self.team.run(measure, len(self.shards)))

    def entropy(self) -> float | None:
        if self.objective.has_parts():
            return None
        return least_entropy(sum(each.kernel.entropies.sum() for each in self.shards), self.objective.is_compact())

    def gap(self) -> float:
        return float(sum(shard.kernel.gaps.sum() for shard in self.shards))
