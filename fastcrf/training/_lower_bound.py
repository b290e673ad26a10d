"""A number that the optimum is not below, for a convex loss and c2 > 0.

Each tangent plane lies below the loss, and so does any average of them. With the plane a + t.w in the loss's place,
the objective's lowest value is a - |shrink(t, c1)|^2 / (4 c2). L-BFGS zigzags, so an average of its planes gives a
far higher bound than any one of them (Drusvyatskiy, Fazel and Roy, 2018).
"""

import numpy as np

from .._core.arrays import Array
from .._kernels.group_descent import shrink
from ._objective import Penalty


def _dot(first: Array, second: Array) -> float:
    return float(np.einsum("i,i", first, second, dtype=np.float64))


class LowerBound:
    def __init__(self, penalty: Penalty) -> None:
        self.penalty = penalty
        self.value = -np.inf
        self.intercept = 0.0
        self.tilt: Array | None = None

    def _excess(self, tilt: Array) -> Array:
        return shrink(tilt, self.penalty.c1) if self.penalty.c1 else tilt

    def _consider(self, intercept: float, tilt: Array) -> None:
        excess = self._excess(tilt)
        value = intercept - _dot(excess, excess) / (4 * self.penalty.c2)
        if value > self.value:
            self.value = value
            self.intercept = intercept
            self.tilt = tilt

    def add(self, weights: Array, objective: float, gradient: Array) -> None:
        """Add a tangent plane. `gradient` is the objective's, without the L1 term."""
        c2 = self.penalty.c2
        tilt = gradient - 2 * c2 * weights
        intercept = objective - self.penalty.at(weights) - _dot(tilt, weights)
        if self.tilt is not None:
            # The best share of the new plane, if the same weights stay 0.
            excess = self._excess(self.tilt)
            change = tilt - self.tilt
            moving = change * ((excess != 0) | (self._excess(tilt) != 0)) if self.penalty.c1 else change
            bend = _dot(moving, moving)
            share = (2 * c2 * (intercept - self.intercept) - _dot(excess, change)) / bend if bend else 0
            if 0 < share < 1:
                self._consider(self.intercept + share * (intercept - self.intercept), self.tilt + share * change)
        self._consider(intercept, tilt)
