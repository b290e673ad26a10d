"""Mini-batch descent in NumPy, for objectives whose gradient no kernel computes. See csrc/learning/descent.h."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.arrays import Array, gather_runs
from .contract.learning import DescentRule, Moments


def shrink(x: Array, amount: Any) -> Array:
    """Move towards 0 by an amount, and stop there. That is the proximal step of an L1 penalty."""
    return np.sign(x) * np.maximum(np.abs(x) - amount, 0)


class GroupDescent:
    """This descent implements the contract's Descent for weights that come in groups, such as an attribute's.

    Each group is a run of `starts`.

    `occurrences(sequences)` lists a group once for each time that it occurs. `add_gradient(weights, sequences, out)`
    returns the loss, and touches only those groups' weights.
    """

    def __init__(
        self,
        starts: Array,
        occurrences: Callable[[Array], Array],
        add_gradient: Callable[[Array, Array, Array], float],
        weights: Array,
        rule: DescentRule,
        shares: Array,
        moments: Moments | None,
    ) -> None:
        self.starts = starts
        self.occurrences = occurrences
        self.add_gradient = add_gradient
        self.rule = rule
        self.shares = shares
        self.moments = moments
        self.weights = weights[: starts[-1]].astype(np.float64)
        self.gradient = np.zeros_like(self.weights)

    def steps(self, sequences: Array, batch_size: int, rates: Array) -> float:
        loss = 0.0
        for step, rate in enumerate(rates):
            batch = sequences[step * batch_size : (step + 1) * batch_size]
            loss += self.add_gradient(self.weights, batch, self.gradient)
            groups, counts = np.unique(self.occurrences(batch), return_counts=True)
            self.update(groups, counts, rate)
        return loss

    def update(self, groups: Array, counts: Array, rate: float) -> None:
        touched, sizes = gather_runs(self.starts, groups)
        share = np.repeat(counts * self.shares[groups], sizes)
        c1 = self.rule.c1 * share
        c2 = self.rule.c2 * share
        weights = self.weights[touched]
        gradient = self.gradient[touched]
        self.gradient[touched] = 0
        if not (self.rule.adam and self.moments):
            self.weights[touched] = shrink(weights - rate * gradient, rate * c1) / (1 + 2 * rate * c2)
            return
        beta1, beta2, epsilon = self.rule.adam
        first, second, filled = self.moments
        gradient += 2 * c2 * weights
        first[touched] = beta1 * first[touched] + (1 - beta1) * gradient
        second[touched] = beta2 * second[touched] + (1 - beta2) * gradient**2
        filled[groups] = 1 - (1 - filled[groups]) * [beta1, beta2]
        first_filled, second_filled = np.repeat(filled[groups], sizes, axis=0).T
        step = rate / (np.sqrt(second[touched] / second_filled) + epsilon)
        self.weights[touched] = shrink(weights - step * first[touched] / first_filled, step * c1)

    def store(self, weights: Array) -> None:
        weights[: len(self.weights)] = self.weights
