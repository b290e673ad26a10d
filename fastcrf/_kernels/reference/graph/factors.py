"""A group of factors, with a whole table for each."""

import numpy as np

from ...._core.arrays import Array
from ...contract.graph import FactorGroup, FactorKind


def log_sum(scores: Array, axes: tuple[int, ...]) -> Array:
    top = np.nan_to_num(scores.max(axis=axes, keepdims=True), neginf=0)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(scores - top).sum(axis=axes)) + top.squeeze(axes)


class DenseFactors:
    def __init__(self, group: FactorGroup, tables: Array) -> None:
        self.kind = group.kind
        self.shape = group.shape
        self.variables = group.variables
        self.is_shared = group.is_shared
        if group.kind is FactorKind.POTTS:
            whole = tables[:, 1 - np.eye(group.shape[0], dtype=int)]
        else:
            whole = tables.reshape(-1, *group.shape)
        self.tables = np.broadcast_to(whole, (group.n_factors, *group.shape))

    def cells(self, starts: Array, axis: int) -> Array:
        """Find where each factor's variable on this axis has its states, among those of all variables (F x states)."""
        return starts[self.variables[:, axis], None] + np.arange(self.shape[axis])

    def fold(self, amounts: Array) -> Array:
        """Sum amounts for the whole tables' entries into the shape that the tables were given in."""
        flat = amounts.reshape(len(amounts), np.prod(self.shape))
        if self.kind is FactorKind.POTTS:
            agrees = np.eye(self.shape[0], dtype=bool).ravel()
            flat = np.stack([flat[:, agrees].sum(axis=1), flat[:, ~agrees].sum(axis=1)], axis=1)
        return flat.sum(axis=0, keepdims=True) if self.is_shared else flat
