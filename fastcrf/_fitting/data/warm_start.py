"""Carries an earlier model's weights into a model with more attributes and labels."""

from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array
from ..._kernels.contract.text import EDGE, STATE, ChainFactor
from ..._labels.coding import Label
from ..._model.parameters import Parameters
from .counting import AttributeCounts
from .weight_layout import Arrangement, pairs_of


class Moves(NamedTuple):
    """Moves say where the earlier model's weights, and its groups of weights, are now."""

    weights: Array
    groups: Array


class EarlierModel:
    """An earlier model's attributes are the first of the new one's. `parameters` is None for a fit that starts cold."""

    def __init__(self, parameters: Parameters | None, labels: tuple[Label, ...]) -> None:
        self.n_labels = len(labels)
        self.weights = parameters.weights if parameters else np.zeros(0, np.float32)
        moved = np.array([labels.index(label) for label in parameters.labels] if parameters else [], np.int64)
        self.columns = {STATE: moved, EDGE: (moved[:, None] * len(labels) + moved).ravel()}  # under the new labels
        self.known = dict.fromkeys(ChainFactor, AttributeCounts.unseen(0))
        supports = parameters.structure.by_factor() if parameters else {}
        for factor, support in supports.items():
            relabelled = support._replace(columns=self.columns[factor][support.columns])
            pairs = pairs_of(relabelled, factor.n_columns(len(labels)))
            self.known[factor] = AttributeCounts.unseen(len(support.starts) - 1, pairs)

    def n_attributes(self, factor: ChainFactor) -> int:
        return len(self.known[factor].counts)

    def locate(self, arrangements: dict[ChainFactor, Arrangement]) -> Moves:
        weights = []
        groups = []
        n_weights = n_groups = 0  # before the factor's own
        for factor, (order, rank, support, _) in arrangements.items():
            if self.n_attributes(factor):
                n_columns = factor.n_columns(self.n_labels)
                attributes, columns = np.divmod(self.known[factor].pairs, n_columns)
                renumbered = rank[attributes] * np.int64(n_columns) + columns
                weights.append(n_weights + np.searchsorted(pairs_of(support, n_columns), renumbered))
                groups.append(n_groups + rank[: self.n_attributes(factor)])
            n_weights += len(support.columns)
            n_groups += len(order)
        return Moves(np.concatenate([*weights, n_weights + self.columns[EDGE]]), np.concatenate([*groups, [n_groups]]))
