"""A chain's labels and weights, apart from the features that the weights are for."""

from typing import NamedTuple

import numpy as np

from .._core.arrays import NO_IDS, Array, bounds_of
from .._features.encoders.encoder import Ids
from .._kernels.contract.chain import Structure, Support
from .._kernels.contract.text import EDGE, STATE, ChainFactor
from .._labels.coding import Label


class Parameters(NamedTuple):
    """Parameters know attributes only by their ids, so they are all that training needs."""

    labels: tuple[Label, ...]
    scheme: str | None
    structure: Structure
    weights: Array  # float32

    def with_weights(self, weights: Array) -> "Parameters":
        return self._replace(weights=weights.astype(np.float32, copy=False))

    def without_zeros(self, n_dense: int) -> tuple["Parameters", Ids]:
        """Drop the weights of 0, and list the attributes that are left. The first `n_dense` states always stay."""
        parts = self.structure.split(self.weights)
        kept = dict.fromkeys(ChainFactor, NO_IDS)
        supports = {}
        for factor, support in self.structure.by_factor().items():
            kept[factor], supports[factor] = _prune(support, parts.of(factor) != 0, n_dense if factor is STATE else 0)
        structure = self.structure._replace(states=supports[STATE], edges=supports[EDGE] if len(kept[EDGE]) else None)
        left = [parts.states[parts.states != 0], parts.edges[parts.edges != 0], parts.transitions.ravel()]
        return self._replace(structure=structure, weights=np.concatenate(left, dtype=np.float32)), kept

    def after(self, n_attributes: int) -> "Parameters":
        """Leave out the first so many state attributes, without a copy of the weights."""
        if not n_attributes:
            return self
        starts, columns, n_dense = self.structure.states
        first = starts[n_attributes]
        states = Support(starts[n_attributes:] - first, columns[first:], max(n_dense - n_attributes, 0))
        return self._replace(structure=self.structure._replace(states=states), weights=self.weights[first:])


def _prune(support: Support, is_kept: Array, n_kept_anyway: int) -> tuple[Array, Support]:
    """Find the attributes that still have a weight, and their support."""
    counts = np.diff(bounds_of(is_kept)[support.starts])
    attributes = np.flatnonzero((counts > 0) | (np.arange(len(counts)) < n_kept_anyway))
    n_dense = int(np.searchsorted(attributes, support.n_dense))
    return attributes, Support(bounds_of(counts[attributes]), support.columns[is_kept], n_dense)


def most_dense_rows(n_weights: int, n_columns: int) -> int:
    """Limit the padded rows to a few times the memory of the weights themselves."""
    return max(8 * n_weights, 1 << 21) // (n_columns + 15)
