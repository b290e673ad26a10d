"""The workers' tasks in training."""

import copy
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof

from .. import _kernels
from .._core.arrays import NO_IDS, Array, gather_runs
from .._fitting.data.corpus_statistics import chain_value_sums, noise_of
from .._fitting.data.counting import AttributeCounts, count_occurrences
from .._fitting.data.weight_layout import arrange, renumber
from .._kernels.contract.learning import Loss
from .._kernels.contract.text import EDGE, STATE, Batch
from ._census import EncodedPartition, GlobalModel


class PartialSums(NamedTuple):
    """Partial sums are some partitions' total, such as their loss, and one for each weight that `places` lists.

    For the loss, those are its gradient.
    """

    total: float
    by_weight: Array
    places: Array | None  # None is all


class PartitionShard:
    """A shard is a partition with a small model of only its own attributes.

    So its work does not grow with the whole model.
    """

    def __init__(self, partition: list[EncodedPartition], whole: GlobalModel) -> None:
        (encoded,) = partition
        n_labels = len(whole.labels)
        supports = {}
        kept = {}
        places = []
        n_before = 0  # weights of the whole model before the factor's own
        for factor, support in whole.structure.by_factor().items():
            entries = encoded.batch.by_factor()[factor]
            n_columns = factor.n_columns(n_labels)
            numbers = whole.find(factor, encoded.spelling[factor])
            known = np.flatnonzero(numbers >= 0)
            listed, sizes = gather_runs(support.starts, numbers[known])
            pairs = np.repeat(known, sizes) * n_columns + support.columns[listed]
            seen = AttributeCounts(count_occurrences(entries, len(numbers)), pairs)
            ours = arrange(seen, all_full=False, n_columns=n_columns, min_count=0, n_old=0, pinned=NO_IDS)
            if factor is STATE or len(ours.order):
                supports[factor] = ours.support
                kept[factor] = renumber(copy.deepcopy(entries), ours.rank)
                places.append(n_before + gather_runs(support.starts, numbers[ours.order])[0])
            n_before += len(support.columns)
        self.places = np.concatenate([*places, n_before + np.arange(n_labels**2)]).astype(np.int32)
        self.structure = whole.structure._replace(states=supports[STATE], edges=supports.get(EDGE))
        batch = Batch.of(encoded.batch.bounds, kept)
        self.corpus = encoded.corpus(whole.labels)._replace(batch=batch, free_steps=whole.free_steps)
        self._idle: list[Loss] = []  # taken while in use, because Dask may run one task twice at once

    def extent(self) -> tuple[bool, float]:
        """Tell whether all the shard's labels are known, and give its part of the objective's noise."""
        return not len(self.corpus.choices), noise_of(self.corpus)

    def value_sums(self) -> PartialSums:
        """Sum the shard's values as ValueSums does, but without its `places`.

        Those are all shards' tokens, whether or not a weight occurs in them.
        """
        return PartialSums(len(self.corpus.gold), chain_value_sums(self.structure, self.corpus)[1:].T, self.places)

    def evaluate_exactly(self, weights: Array) -> PartialSums:
        loss = _kernels.current().learning.exact_loss(self.structure, self.corpus)
        gradient = np.zeros(len(self.places))
        total = loss.add_gradient(weights.take(self.places), np.arange(len(self.corpus.sample_weight)), gradient)
        return PartialSums(total, gradient, self.places)

    def evaluate(self, weights: Array) -> PartialSums:
        try:
            loss = self._idle.pop()
        except IndexError:
            loss = _kernels.current().learning.loss(self.structure, self.corpus, 1)
        vector = weights.take(self.places)
        loss.load(vector)
        total = loss.add(0, np.arange(len(self.corpus.sample_weight)), True)
        loss.collect(0, vector)
        self._idle.append(loss)
        return PartialSums(total, vector, self.places)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}

    def __sizeof__(self) -> int:
        return sizeof([self.places, self.structure, self.corpus])


def add_up(parts: list[PartialSums], size: int) -> PartialSums:
    first = parts[0].by_weight
    sums = np.zeros((size, *first.shape[1:]), first.dtype)
    for _, by_weight, places in parts:
        sums[... if places is None else places] += by_weight
    return PartialSums(sum(part.total for part in parts), sums, None)
