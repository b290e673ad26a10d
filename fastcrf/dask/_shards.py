"""The workers' tasks in training."""

import copy
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof

from .. import _kernels
from .._features.encoders import NO_IDS
from .._kernels.arrays import Array, Batch, Support, gather_runs
from .._kernels.contract import Loss
from ..training import _support
from ._census import Encoded, Whole


class Share(NamedTuple):
    """Some partitions' loss, and its gradient at the weights that `places` lists, or at all."""

    loss: float
    gradient: Array
    places: Array | None


class Shard:
    """A partition, with a small model of only its own attributes. So its work does not grow with the whole model."""

    def __init__(self, partition: list[Encoded], whole: Whole) -> None:
        (encoded,), n_labels = partition, len(whole.labels)
        supports: list[Support] = []
        kept, places, n_before = [], [], 0
        for part, support in enumerate(filter(None, (whole.structure.states, whole.structure.edges))):
            entries: Any = encoded.batch[1 + part]
            numbers, n_columns = whole.find(part, encoded.names[part]), n_labels ** (part + 1)
            listed, sizes = gather_runs(support.starts, numbers[known := np.flatnonzero(numbers >= 0)])
            keys = np.repeat(known, sizes) * n_columns + support.columns[listed]
            tally = _support.Tally(_support.count(entries, len(numbers)), keys, None)
            order, rank, ours, _ = _support.arrange(tally, False, n_columns, 0, 0, NO_IDS)
            if part == 0 or len(order):
                supports.append(ours)
                kept.append(_support.renumber(copy.deepcopy(entries), rank))
                places.append(n_before + gather_runs(support.starts, numbers[order])[0])
            n_before += len(support.columns)
        self.places = np.concatenate([*places, n_before + np.arange(n_labels**2)]).astype(np.int32)
        self.structure = whole.structure._replace(states=supports[0], edges=supports[1] if supports[1:] else None)
        batch = Batch(encoded.batch.bounds, *kept)
        self.corpus = encoded.corpus(whole.labels)._replace(batch=batch, free_steps=whole.free_steps)
        self._idle: list[Loss] = []  # taken while in use, because Dask may run one task twice at once

    def evaluate(self, weights: Array) -> Share:
        try:
            loss = self._idle.pop()
        except IndexError:
            loss = _kernels.current().loss(self.structure, self.corpus, 1)
        loss.load(ours := weights.take(self.places))
        total = loss.add(0, np.arange(len(self.corpus.importance)), True)
        loss.collect(0, ours)
        self._idle.append(loss)
        return Share(total, ours, self.places)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}

    def __sizeof__(self) -> int:
        return sizeof([self.places, self.structure, self.corpus])


def add_up(shares: list[Share], size: int) -> Share:
    total = np.zeros(size, np.float32)
    for _, gradient, places in shares:
        total[... if places is None else places] += gradient
    return Share(sum(share.loss for share in shares), total, None)
