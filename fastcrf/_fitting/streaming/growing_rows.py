"""The weights of a stream's attributes, where reading or writing some takes no time for the others."""

import math
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array, bounds_of
from ..._kernels.group_descent import shrink

# For each attribute. `filled`, `first` and `second` are Adam's moments, and `decay` is a Decay.
ROW = np.dtype([("start", "i8"), ("size", "i8"), ("count", "i8"), ("filled", "f4", 2), ("decay", "f8", 2)])
CELL = np.dtype([("column", "i4"), ("weight", "f4"), ("first", "f4"), ("second", "f4")])


class Decay(NamedTuple):
    """A decay sums up all steps of the penalty so far.

    A weight that no batch touched takes the steps that it missed in one go.
    """

    log_scale: float = 0  # of the L2 steps
    threshold: float = 0  # the L1 steps, each scaled by the L2 steps since

    def after(self, step: float, c1: float, c2: float) -> "Decay":
        return Decay(self.log_scale - math.log1p(2 * step * c2), (self.threshold + step * c1) / (1 + 2 * step * c2))

    def applied(self, weights: Array, since: Array) -> Array:
        """Apply the steps that the weights have missed. `since` has the Decay at which each was last written."""
        scales = np.exp(self.log_scale - since[:, 0])
        return shrink(weights * scales, np.maximum(self.threshold - since[:, 1] * scales, 0))


def _with_room(array: Array, size: int) -> Array:
    return array if size <= len(array) else np.concatenate([array, np.zeros(max(size, len(array)), array.dtype)])


def _cells_of(rows: Array) -> Array:
    bounds = bounds_of(rows["size"])
    return np.repeat(rows["start"] - bounds[:-1], rows["size"]) + np.arange(bounds[-1])


class GrowingRows:
    """Growing rows hold each attribute's weights as a run of cells. A row that grows moves to the end of the cells."""

    def __init__(self) -> None:
        self.rows = np.zeros(0, ROW)
        self.cells = np.zeros(0, CELL)
        self.n_used = 0
        self.n_live = 0

    def has(self, ids: Array) -> Array:
        self.rows = _with_room(self.rows, int(ids.max(initial=-1)) + 1)
        return self.rows["size"][ids] > 0

    def count(self, ids: Array, counts: Array) -> None:
        """Add to the counts of these attributes, which need have no weights."""
        self.has(ids)
        self.rows["count"][ids] += counts

    def ids(self) -> Array:
        return np.flatnonzero(self.rows["size"])

    def read(self, ids: Array, now: Decay) -> tuple[Array, Array]:
        rows = self.rows.take(ids)
        cells = self.cells.take(_cells_of(rows))
        cells["weight"] = now.applied(cells["weight"], np.repeat(rows["decay"], rows["size"], axis=0))
        return rows, cells

    def write(self, ids: Array, sizes: Array, cells: Array, filled: Array, counts: Array, now: Decay) -> None:
        """Replace the cells of these attributes, and add to their counts."""
        self.has(ids)
        rows = self.rows.take(ids)
        is_moved = sizes != rows["size"]
        starts = self.n_used + bounds_of(sizes[is_moved])
        self.n_used = int(starts[-1])
        self.n_live += int((sizes - rows["size"]).sum())
        rows["start"][is_moved] = starts[:-1]
        rows["size"] = sizes
        rows["count"] += counts
        rows["filled"] = filled
        rows["decay"] = now
        self.cells = _with_room(self.cells, self.n_used)
        self.cells.put(_cells_of(rows), cells)
        self.rows.put(ids, rows)
        if self.n_used > 2 * self.n_live:
            self.cells = self.cells.take(_cells_of(self.rows))
            self.rows["start"] = bounds_of(self.rows["size"])[:-1]
            self.n_used = self.n_live

    def relabel(self, new_columns: Array) -> None:
        self.cells["column"][: self.n_used] = new_columns[self.cells["column"][: self.n_used]]
