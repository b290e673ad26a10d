"""The client's side of dual ascent. See _ascent.py for the workers'."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from distributed import Client, Future

from .._core.arrays import Array
from ..training._dual import pace_for
from ..training._objective import DualSetup, MarginalsLost
from ._ascent import AscentRule, run_pass, sums_of
from ._shards import PartialSums, add_up
from ._tasks import ATTEMPTS, LOSSES, reduce_in_order


class ClusterShards:
    """These are the `DualShards` of a cluster's partitions."""

    def __init__(
        self, client: Client, shards: list[Future], setup: DualSetup, evaluate: Callable[[Array], float]
    ) -> None:
        self.client = client
        self.shards = shards
        self.buckets = setup.buckets
        self.evaluate = evaluate
        self.rule = AscentRule(setup.gains, setup.c1, int(setup.random.integers(1 << 62)))
        self.surplus = np.zeros(len(setup.buckets.of_weights), np.float32)
        self.totals = np.zeros(2)  # of the blocks' entropies and gaps
        self.done: list[Future | None] = [None] * len(shards)  # each partition's last pass
        self.n_passes = self.most_passes = self.n_losses = 0

    def _sum_changes(self, start: Array, gap_share: float, recounts: bool) -> PartialSums:
        client = self.client
        sent = client.scatter(self.buckets.unsorted(start), broadcast=True, hash=False)
        work = partial(run_pass, rule=self.rule, gap_share=gap_share, recounts=recounts)
        self.done = [
            client.submit(work, shard, before, sent, turn=(self.n_passes, number), pure=False)
            for number, (shard, before) in enumerate(zip(self.shards, self.done, strict=True))
        ]
        return reduce_in_order(client, add_up, client.map(sums_of, self.done, pure=False), len(start)).result()

    def run_pass(self, start: Array, gap_share: float) -> None:
        """Make a pass. Beside a strong pull, float32 loses enough of the small changes to spoil the dual's value.

        So the last pass of each iteration counts the surplus afresh.
        """
        recounts = (self.n_passes + 1) % pace_for(len(self.shards)).n_passes == 0
        try:
            self.totals, change, _ = self._sum_changes(start, gap_share, recounts)
        except LOSSES as error:  # the earlier passes' weights are gone, so Dask cannot recompute a worker's marginals
            self.n_losses += 1
            if self.n_losses == ATTEMPTS:
                raise OSError('workers keep dying. With algorithm="lbfgs", each loss costs only one pass') from error
            time.sleep(self.n_losses)
            self.done = [None] * len(self.shards)
            self.surplus[:] = self.n_passes = 0
            raise MarginalsLost from error
        self.surplus[:] = self.buckets.sorted(change) + (0 if recounts else self.surplus)
        self.n_passes += 1
        if self.n_passes > self.most_passes:
            self.most_passes, self.n_losses = self.n_passes, 0

    def loss(self, weights: Array) -> float:
        return self.evaluate(self.buckets.unsorted(weights))

    def entropy(self) -> float:
        return float(self.totals[0])

    def gap(self) -> float:
        return float(self.totals[1])
