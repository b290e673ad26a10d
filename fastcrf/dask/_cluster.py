"""The client's side of a fit."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any, Protocol

import numpy as np
from distributed import Client, Future

from .._core.arrays import Array
from .._core.threads import ThreadTeam
from .._fitting.data.corpus_statistics import chain_families, chain_frequencies
from .._fitting.data.examples import NoTokens
from .._fitting.settings import FeatureSettings
from .._labels.coding import LabelCoder
from .._model.formats import native
from .._model.scorer import Scorer
from ..training._conditioning import Preconditioner, ValueSums
from ..training._objective import EXACT_RESOLUTION, DualSetup
from ..training._shards import MIN_BLOCKS
from . import _census
from ._census import BlankFeatures, GlobalModel, PartitionSummary
from ._passes import ClusterShards
from ._shards import PartialSums, PartitionShard, add_up
from ._tasks import lasting, reduce_in_order, with_retries
from ._workers import worker_threads


class Partitions(Protocol):
    """Partitions are a corpus on a cluster, before it is encoded."""

    def encode(self, settings: Future, blank: BlankFeatures | None) -> list[Future]:
        """Begin to encode each, as `_census.encode_examples` does."""

    def name(self, number: int) -> str: ...

    def wait(self, number: int, future: Future) -> None:
        """Wait for a task on one partition, and say in its error where the fault lies."""


class ClusterObjective:
    """A cluster's objective sums the loss over a corpus that stays on the workers. The client holds only weights."""

    resolution = EXACT_RESOLUTION
    has_extreme_sample_weights = False

    def __init__(self, client: Client, given: Partitions, settings: FeatureSettings, earlier: Scorer | None) -> None:
        self.client = client
        self.given = given
        sent = lasting(client, settings)  # which may have vectors
        partitions, summary = self._encode(sent, earlier)
        self.whole = self._lay_out(partitions, summary, sent, earlier)
        # Left alone, the scheduler would put every shard beside the model, which is the larger input.
        workers = cycle(worker_threads(client) or [None])
        self.shards = [
            client.submit(
                PartitionShard, partition, self.whole, pure=False, workers=worker, allow_other_workers=bool(worker)
            )
            for partition, worker in zip(partitions.values(), workers, strict=False)
        ]
        del partitions  # so that the workers can free them
        contents, self.weight_scale, self.group_frequencies, n_sequences = client.submit(
            GlobalModel.for_client, self.whole, pure=False
        ).result()
        scorer = native.read_scorer(contents)
        self.features, self.start = _census.with_tables(scorer.features, settings), scorer.parameters
        self.features.observed = summary.observed
        if earlier is None and settings.needs_matches:
            self.features.check_observations()
        self.size = self.start.structure.size
        self.group_starts = self.start.structure.group_starts()
        self.group_masses = np.append(self.group_frequencies[:-1], np.float64(n_sequences))
        self.team = ThreadTeam(1)
        self.n_partitions = len(self.shards)
        for shard in self.shards:
            if error := shard.exception():
                raise error
        self.extents = client.gather(client.map(PartitionShard.extent, self.shards, pure=False))
        self.noise = sum(extent.noise for extent in self.extents)

    def _encode(self, settings: Future, earlier: Scorer | None) -> tuple[dict[int, Future], PartitionSummary]:
        """Encode the partitions, and give those with tokens by number, and what they and an earlier model agree on."""
        summaries = {}
        blank = None
        if earlier:
            summaries["the earlier model"] = PartitionSummary.of(earlier.features, earlier.labels)
            blank = summaries["the earlier model"].blank
        partitions = self.given.encode(settings, blank)
        filled = {}
        for number, future in enumerate(self.client.map(_census.summary_of, partitions)):
            self.given.wait(number, future)
            if summary := future.result():
                summaries[self.given.name(number)] = summary
                filled[number] = partitions[number]
        if not filled:
            raise NoTokens
        return filled, _census.join_summaries(summaries)

    def _lay_out(
        self, partitions: dict[int, Future], summary: PartitionSummary, settings: Future, earlier: Scorer | None
    ) -> Future:
        client = self.client
        labels = LabelCoder(summary.labels).sorted_labels()
        censuses = [
            client.submit(_census.take_census, each, labels, settings, pure=False) for each in partitions.values()
        ]
        for number, future in zip(partitions, censuses, strict=True):
            self.given.wait(number, future)
        census = reduce_in_order(client, _census.merge, censuses, len(labels))
        given = (lasting(client, each) for each in (summary, native.to_contents(earlier) if earlier else None))
        return client.submit(GlobalModel, census, settings, *given, pure=False)

    def _sum_shards(self, task: Callable[[PartitionShard, Array], PartialSums], weights: Array) -> tuple[Any, Array]:
        def add_parts() -> PartialSums:
            sent = self.client.scatter(weights[: self.size].copy(), broadcast=True, hash=False)
            parts = self.client.map(task, self.shards, [sent] * len(self.shards), pure=False)
            return reduce_in_order(self.client, add_up, parts, self.size).result()

        return with_retries(add_parts)[:2]

    def evaluate(self, weights: Array, gradient: Array | None = None) -> float:
        loss, total = self._sum_shards(partial(PartitionShard.evaluate, with_gradient=gradient is not None), weights)
        if gradient is not None:
            gradient[: self.size] = total
        return loss

    def is_convex(self) -> bool:
        return all(extent.has_full_labels for extent in self.extents)

    def suits_dual_ascent(self, is_warm: bool) -> bool:
        n_blocks = [extent.n_blocks for extent in self.extents]
        has_enough = all(n_blocks) and sum(n_blocks) >= MIN_BLOCKS * self.n_partitions
        return has_enough and not is_warm and self.weight_scale is None

    def mean_squared_norm(self) -> float:
        return sum(extent.squared_norm for extent in self.extents) / sum(extent.n_tokens for extent in self.extents)

    def dual_shards(self, setup: DualSetup) -> ClusterShards:
        return ClusterShards(self.client, self.shards, setup, self.evaluate)

    def add_exact_gradient(self, weights: Array, gradient: Array) -> float:
        loss, total = self._sum_shards(PartitionShard.evaluate_exactly, weights)
        gradient += total
        return loss

    def frequencies(self) -> Array:
        return chain_frequencies(self.start.structure, self.group_frequencies)

    def preconditioner(self, c2: float) -> Preconditioner:
        parts = self.client.map(PartitionShard.value_sums, self.shards, pure=False)
        n_tokens, sums, _ = reduce_in_order(self.client, add_up, parts, self.size).result()
        return Preconditioner(
            ValueSums(np.full(self.size, n_tokens), *sums.T), chain_families(self.start.structure), 1, c2
        )
