"""The client's side of a fit. Every task can be recomputed from the bag, so Dask makes up for a lost worker."""

import time
import uuid
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from itertools import cycle
from typing import Any

import dask.bag
import numpy as np
from distributed import Client, Future

from .._core.arrays import Array
from .._core.errors import InputError, located, place_of
from .._fitting.data.corpus_statistics import chain_families, chain_frequencies
from .._fitting.data.examples import NoTokens
from .._fitting.settings import FeatureSettings
from .._labels.coding import LabelCoder
from .._model.formats import native
from .._model.scorer import Scorer
from ..training._conditioning import Preconditioner, ValueSums
from ..training._objective import EXACT_RESOLUTION
from . import _census
from ._census import GlobalModel, PartitionSummary
from ._files import file_ranges_of
from ._shards import PartialSums, PartitionShard, add_up
from ._workers import worker_threads

FAN_IN = 16
ATTEMPTS = 5


def _reduce(client: Client, combine: Callable[..., Any], futures: list[Future], argument: int) -> Future:
    """Combine up a tree that depends on the number of partitions alone, so that no sum depends on who computes it."""
    while True:
        groups = [futures[first : first + FAN_IN] for first in range(0, len(futures), FAN_IN)]
        futures = [client.submit(combine, group, argument, pure=False) for group in groups]
        if len(futures) == 1:
            return futures[0]


class ClusterObjective:
    """A cluster's objective sums the loss over a corpus that stays on the workers. The client holds only weights."""

    resolution = EXACT_RESOLUTION
    has_extreme_sample_weights = False

    def __init__(self, client: Client, bag: dask.bag.Bag, settings: FeatureSettings, earlier: Scorer | None) -> None:
        self.client = client
        self.file_ranges = file_ranges_of(bag)
        partitions, summary = self._encode(bag, settings, earlier)
        self.whole = self._lay_out(partitions, summary, settings, earlier)
        # Left alone, the scheduler would put every shard beside the model, which is the larger input.
        workers = cycle(worker_threads(client) or [None])
        self.shards = [
            client.submit(
                PartitionShard, partition, self.whole, pure=False, workers=worker, allow_other_workers=bool(worker)
            )
            for partition, worker in zip(partitions.values(), workers, strict=False)
        ]
        del partitions  # so that the workers can free them
        contents, self.weight_scale, self.group_frequencies = client.submit(
            GlobalModel.for_client, self.whole, pure=False
        ).result()
        scorer = native.read_scorer(contents)
        self.features, self.start = scorer.features, scorer.parameters
        self.features.observed = summary.observed
        if earlier is None:
            self.features.check_observations()
        self.size = self.start.structure.size
        for shard in self.shards:
            if error := shard.exception():
                raise error
        extents = client.gather(client.map(PartitionShard.extent, self.shards, pure=False))
        self.has_full_labels = all(is_full for is_full, _ in extents)
        self.noise = sum(noise for _, noise in extents)

    def _wait(self, number: int, future: Future) -> None:
        """Wait for a task on one partition. Its error gets the file and line, or else the partition's number."""
        error = future.exception()
        if isinstance(error, InputError) and error.sequence is not None:
            line = None
            if self.file_ranges:
                find_token = self.file_ranges[number].find_token
                line = self.client.submit(find_token, error.sequence, error.token or 0).result()
            raise located(error, line or f"partition {number}, {place_of(error)}") from None
        if error is not None:
            raise error

    def _encode(
        self, bag: dask.bag.Bag, settings: FeatureSettings, earlier: Scorer | None
    ) -> tuple[dict[int, Future], PartitionSummary]:
        """Encode the partitions, and give those with tokens by number, and what they and an earlier model agree on."""
        summaries = {}
        blank = None
        if earlier:
            summaries["the earlier model"] = PartitionSummary.of(earlier.features, earlier.labels)
            blank = summaries["the earlier model"].blank
        encoded = bag.map_partitions(partial(_census.encode, settings=settings, blank=blank))
        partitions = self.client.compute(encoded.to_delayed())
        filled = {}
        for number, future in enumerate(self.client.map(_census.summary_of, partitions)):
            self._wait(number, future)
            if summary := future.result():
                in_file = f" ({self.file_ranges[number].path})" if self.file_ranges else ""
                summaries[f"partition {number}{in_file}"] = summary
                filled[number] = partitions[number]
        if not filled:
            raise NoTokens
        return filled, _census.join_summaries(summaries)

    def _lay_out(
        self,
        partitions: dict[int, Future],
        summary: PartitionSummary,
        settings: FeatureSettings,
        earlier: Scorer | None,
    ) -> Future:
        labels = LabelCoder(summary.labels).sorted_labels()
        take_census = partial(_census.take_census, labels=labels, settings=settings)
        censuses = self.client.map(take_census, list(partitions.values()), pure=False)
        for number, future in zip(partitions, censuses, strict=True):
            self._wait(number, future)
        census = _reduce(self.client, _census.merge, censuses, len(labels))
        # An earlier model travels inside the task, which the scheduler keeps, so that no worker's death can lose it.
        lay_out = partial(
            GlobalModel, summary=summary, settings=settings, earlier=native.to_contents(earlier) if earlier else None
        )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(lay_out, census, key=f"design-{uuid.uuid4().hex}")

    def _sum_shards(self, task: Callable[[PartitionShard, Array], PartialSums], weights: Array) -> tuple[float, Array]:
        attempt = 1
        while True:
            try:
                sent = self.client.scatter(weights[: self.size].copy(), broadcast=True, hash=False)
                parts = self.client.map(task, self.shards, [sent] * len(self.shards), pure=False)
                return _reduce(self.client, add_up, parts, self.size).result()[:2]
            except (CancelledError, OSError):  # the weights alone cannot be recomputed, so they are sent again
                if attempt == ATTEMPTS:
                    raise
                time.sleep(attempt)
                attempt += 1

    def evaluate(self, weights: Array, gradient: Array | None = None) -> float:
        loss, total = self._sum_shards(PartitionShard.evaluate, weights)
        if gradient is not None:
            gradient[: self.size] = total
        return loss

    def is_convex(self) -> bool:
        return self.has_full_labels

    def add_exact_gradient(self, weights: Array, gradient: Array) -> float:
        loss, total = self._sum_shards(PartitionShard.evaluate_exactly, weights)
        gradient += total
        return loss

    def frequencies(self) -> Array:
        return chain_frequencies(self.start.structure, self.group_frequencies)

    def preconditioner(self, c2: float) -> Preconditioner:
        parts = self.client.map(PartitionShard.value_sums, self.shards, pure=False)
        n_tokens, sums, _ = _reduce(self.client, add_up, parts, self.size).result()
        return Preconditioner(
            ValueSums(np.full(self.size, n_tokens), *sums.T), chain_families(self.start.structure), 1, c2
        )
