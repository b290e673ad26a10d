"""The workers' tasks in training."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
from dask.sizeof import sizeof

from .. import _kernels
from .._core.arrays import Array, gather_runs
from .._fitting.data.corpus_statistics import chain_value_sums, mean_squared_norm_of, noise_of
from .._fitting.data.counting import AttributeCounts, count_attributes
from .._fitting.data.weight_layout import arrange, renumber
from .._fitting.dual_blocks import cut_blocks
from .._kernels.contract.text import EDGE, STATE, Batch
from ._census import EncodedPartition, GlobalModel

Kept = TypeVar("Kept")


class PartialSums(NamedTuple):
    """Partial sums are some partitions' total, such as their loss, and one for each weight that `places` lists.

    For the loss, those are its gradient.
    """

    total: Any
    by_weight: Array
    places: Array | None  # None is all


class Extent(NamedTuple):
    """An extent is what the client needs to know of a shard's corpus."""

    has_full_labels: bool
    noise: float  # its part of the objective's
    n_tokens: int
    squared_norm: float  # of all its tokens' attributes
    n_blocks: int  # 0 if dual ascent has no room for it


class PartitionShard:
    """A shard is a partition with a small model of only its own attributes.

    So its work does not grow with the whole model.
    """

    def __init__(self, partition: list[EncodedPartition], whole: GlobalModel) -> None:
        (encoded,) = partition
        n_labels = len(whole.labels)
        corpus = encoded.corpus(whole.labels)
        supports = {}
        kept = {}
        places = []
        own_masses, whole_masses = [], []
        n_weights = n_groups = 0  # of the whole model, before the factor's own
        for factor, support in whole.structure.by_factor().items():
            entries = encoded.batch.by_factor()[factor]
            n_columns = factor.n_columns(n_labels)
            elements = np.arange(whole.n_elements if factor is STATE else 0)
            numbers = whole.find(factor, encoded.spelling[factor])
            known = np.flatnonzero(numbers >= 0)
            listed, sizes = gather_runs(support.starts, numbers[known])
            pairs = np.repeat(known, sizes) * n_columns + support.columns[listed]
            seen = count_attributes(corpus, factor, n_labels, False, AttributeCounts.unseen(len(numbers), pairs))
            ours = arrange(seen, all_full=False, n_columns=n_columns, min_count=0, n_old=0, pinned=elements)
            if factor is STATE or len(ours.order):
                supports[factor] = ours.support
                kept[factor] = renumber(copy.deepcopy(entries), ours.rank)
                places.append(n_weights + gather_runs(support.starts, numbers[ours.order])[0])
                own_masses.append(seen.counts[ours.order])
                whole_masses.append(whole.frequencies[n_groups + numbers[ours.order]])
            n_weights += len(support.columns)
            n_groups += len(support.starts) - 1
        self.places = np.concatenate([*places, n_weights + np.arange(n_labels**2)]).astype(np.int32)
        self.structure = whole.structure._replace(states=supports[STATE], edges=supports.get(EDGE))
        batch = Batch.of(encoded.batch.bounds, kept, encoded.batch.vectors)
        self.corpus = corpus._replace(batch=batch, free_steps=whole.free_steps)
        self.own_masses = np.concatenate([*own_masses, [len(corpus.sample_weight)]], dtype=np.float32)
        self.whole_masses = np.concatenate([*whole_masses, [whole.n_sequences]], dtype=np.float32)
        self.blocks = cut_blocks(self.structure, self.corpus, may_have_parts=False)
        self._idle: dict[Any, Any] = {}

    @contextmanager
    def borrowed(self, key: Any, make: Callable[[], Kept]) -> Iterator[Kept]:
        """Lend a kernel that is costly to make. It is taken while in use, as Dask may run a task twice at once."""
        kept = self._idle.pop(key, None) or make()
        yield kept
        self._idle[key] = kept

    def extent(self) -> Extent:
        n_tokens = len(self.corpus.gold)
        n_blocks = 0 if self.blocks is None else len(self.blocks)
        squares = mean_squared_norm_of(self.corpus) * n_tokens
        return Extent(not len(self.corpus.choices), noise_of(self.corpus), n_tokens, squares, n_blocks)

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

    def evaluate(self, weights: Array, with_gradient: bool) -> PartialSums:
        with self.borrowed("loss", lambda: _kernels.current().learning.loss(self.structure, self.corpus, 1)) as loss:
            vector = weights.take(self.places)
            loss.load(vector)
            total = loss.add(0, np.arange(len(self.corpus.sample_weight)), with_gradient)
            if not with_gradient:
                return PartialSums(total, vector[:0], self.places[:0])
            loss.collect(0, vector)
        return PartialSums(total, vector, self.places)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": {}}

    def __sizeof__(self) -> int:
        return sizeof([self.places, self.structure, self.corpus])


def add_up(parts: list[PartialSums], size: int) -> PartialSums:
    first = parts[0].by_weight
    if not len(first):  # only the total was asked for
        return PartialSums(sum(part.total for part in parts), first, None)
    sums = np.zeros((size, *first.shape[1:]), first.dtype)
    for _, by_weight, places in parts:
        sums[... if places is None else places] += by_weight
    return PartialSums(sum(part.total for part in parts), sums, None)
