"""Dual ascent on a cluster. Each partition makes a pass over its own blocks, and then their changes are summed.

All partitions would mend the same error in an attribute that they share. So each counts its own changes several times,
as in CoCoA+ (Ma and others, 2015): by how much of the attribute's count lies in the others.

A pass is a function from the marginals that a partition holds to new ones, so it may run anywhere, and again.
"""

from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import Array
from .._fitting.chain_objective import costs_of
from .._fitting.dual_blocks import is_compact
from .._kernels.contract.learning import N_BUCKETS
from ..training._frequency_buckets import FrequencyBuckets, buckets_of
from ..training._shards import DAMPING, ThreadShard, least_entropy
from ._shards import PartialSums, PartitionShard

SHARING = 0.75  # times the partitions that share an attribute. Below a half, their sum would swing ever wider
SHARERS_PER_DOUBLING = 4  # at most, of the numbers of sharers that are told apart


class AscentRule(NamedTuple):
    """A rule is the same for all passes of one ascent. A weight is its bucket's gain times its shrunk surplus."""

    gains: Array
    c1: float
    seed: int


class HeldMarginals(NamedTuple):
    """Held marginals are all that a partition keeps from one pass to the next."""

    held: Array
    gaps: Array
    entropies: Array


def _classes(buckets: Array, sharers: Array) -> tuple[Array, Array, Array]:
    """Give each group one of 256 classes, and each class its bucket and its sharers, which are rounded up."""
    per_doubling = float(SHARERS_PER_DOUBLING)
    while True:
        steps = np.ceil(np.log2(sharers) * per_doubling).astype(np.int64)
        codes, of_groups = np.unique(steps * N_BUCKETS + buckets, return_inverse=True)
        if len(codes) <= N_BUCKETS:
            rounded = np.minimum(np.exp2(codes // N_BUCKETS / per_doubling), sharers.max())
            return of_groups.astype(np.uint8), codes % N_BUCKETS, rounded
        if steps.max() == 1:
            sharers = np.full_like(sharers, sharers.max())
        per_doubling /= 2


class PartitionAscent:
    """A partition's ascent has the kernel for its blocks. It is made where it is needed, and is never sent."""

    def __init__(self, shard: PartitionShard, rule: AscentRule) -> None:
        assert shard.blocks is not None
        sharers = np.maximum(SHARING * shard.whole_masses / np.maximum(shard.own_masses, 1), 1)
        of_groups, buckets, sharers = _classes(buckets_of(shard.whole_masses), sharers)
        responses = np.zeros((N_BUCKETS, 2))
        responses[: len(buckets)] = np.column_stack([rule.c1 / sharers, rule.gains[buckets] * sharers])
        classes = FrequencyBuckets(of_groups, shard.structure.group_starts())
        self.places = classes.sorted(shard.places)
        self.shares = classes.spread(np.pad(1 / sharers, (0, N_BUCKETS - len(sharers))))
        kernels = _kernels.current().learning
        self.is_compact = is_compact(shard.blocks, shard.structure)
        self.kernel = kernels.dual_ascent(
            shard.structure, shard.corpus, shard.blocks, of_groups, responses, self.is_compact
        )
        self.costs = costs_of(shard.corpus, shard.structure.n_labels, shard.blocks[:, 2:])

    def run_pass(
        self, before: HeldMarginals | None, start: Array, gap_share: float, random: np.random.Generator
    ) -> tuple[HeldMarginals, Array]:
        """Make a pass from the surplus `start`, and give the change of this partition's part of that."""
        kernel = self.kernel
        own = HeldMarginals(kernel.held, kernel.gaps, kernel.entropies)
        for array, given in zip(own, before or (0, 0, 0), strict=True):
            array[:] = given
        first = start.take(self.places) * self.shares
        kernel.load(first)
        kernel.steps(ThreadShard(kernel, np.arange(len(self.costs)), self.costs).draw(gap_share, 1, random)[0], DAMPING)
        kernel.store(change := np.empty_like(first))
        change -= first
        return HeldMarginals(*(array.copy() for array in own)), change

    def recount(self) -> Array:
        """Find this partition's part of the surplus afresh, from the marginals of its last pass."""
        self.kernel.load(surplus := np.zeros(len(self.places), np.float32))
        self.kernel.recount(np.arange(len(self.costs)))
        self.kernel.store(surplus)
        return surplus


class PartitionPass(NamedTuple):
    marginals: HeldMarginals
    sums: PartialSums  # the blocks' entropies and gaps, and the change of the surplus, or all of it after a recount


def run_pass(
    shard: PartitionShard,
    before: PartitionPass | None,
    start: Array,
    rule: AscentRule,
    gap_share: float,
    recounts: bool,
    turn: tuple[int, int],
) -> PartitionPass:
    """Make one partition's pass. `turn` is the number of the pass, and that of the partition."""
    with shard.borrowed(rule.seed, lambda: PartitionAscent(shard, rule)) as ascent:
        random = np.random.default_rng([rule.seed, *turn])
        marginals, change = ascent.run_pass(before and before.marginals, start, gap_share, random)
        change = ascent.recount() if recounts else change
    totals = np.array(
        [least_entropy(marginals.entropies.sum(), ascent.is_compact), marginals.gaps.sum(dtype=np.float64)]
    )
    return PartitionPass(marginals, PartialSums(totals, change, ascent.places))


def sums_of(done: PartitionPass) -> PartialSums:
    return done.sums
