"""Mini-batch SGD and Adam. csrc/kernels/descent.h has the update, and how the penalty is shared out."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .._kernels.arrays import Array, Moments, Rule, bounds_of, gather_runs
from .._kernels.reference.learners import shrink
from .._lattices import cut_runs
from .._settings import check_count, check_number
from ._problem import SLICE_WORK, Observer, Outcome, Penalty, Problem, has_stalled

DEFAULT_TOL = 1e-3
WINDOW = 5


@dataclass(frozen=True)
class SGD:
    """Steps along a batch's mean gradient, at the rate `learning_rate / (1 + decay * epochs so far)`."""

    learning_rate: float = 0.5
    decay: float = 0.5
    batch_size: int = 4

    def __post_init__(self) -> None:
        _check_schedule(self)


@dataclass(frozen=True)
class Adam:
    """Adam (Kingma and Ba, 2015), with SGD's decay. A weight's moments move only in batches that hold its attribute."""

    learning_rate: float = 0.2
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    batch_size: int = 16
    decay: float = 1.0

    def __post_init__(self) -> None:
        _check_schedule(self)
        check_number("beta1", self.beta1, below=1)
        check_number("beta2", self.beta2, below=1)
        check_number("epsilon", self.epsilon, positive=True)


def _check_schedule(settings: SGD | Adam) -> None:
    check_number("learning_rate", settings.learning_rate, positive=True)
    check_number("decay", settings.decay)
    check_count("batch_size", settings.batch_size)


def new_moments(problem: Problem, settings: SGD | Adam) -> Moments | None:
    if isinstance(settings, SGD):
        return None
    first, second = np.zeros((2, problem.size), np.float32)
    return Moments(first, second, np.zeros((len(problem.group_counts), 2), np.float32))


class Epochs:
    """Passes over a problem whose sequences are the share `portion` of all, and so carry that share of the penalty."""

    def __init__(
        self,
        problem: Problem,
        penalty: Penalty,
        start: Array,
        settings: SGD | Adam,
        moments: Moments | None,
        portion: float = 1,
    ) -> None:
        self.problem, self.penalty, self.settings, self.portion = problem, penalty, settings, portion
        self.batch_size = min(settings.batch_size, len(problem.costs))
        adam = (settings.beta1, settings.beta2, settings.epsilon) if isinstance(settings, Adam) else None
        shares = portion / np.maximum(problem.group_counts, 1)
        self.descent = problem.descent(start, Rule(*penalty, adam), shares, moments)
        # Weights from an earlier fit whose attributes do not occur here meet their penalty once a pass.
        self.absent = gather_runs(problem.group_starts, np.flatnonzero(problem.group_counts == 0))[0]
        self.absent_weights = start[self.absent]

    def run(self, epochs_done: float, random: np.random.Generator) -> Array:
        """Makes one pass, and returns the weights."""
        return self.visit(random.permutation(len(self.problem.costs)), epochs_done)[1]

    def visit(self, order: Array, epochs_done: float) -> tuple[float, Array]:
        """Returns the loss met on the way, and the weights."""
        size, loss = self.batch_size, 0.0
        firsts = np.arange(0, len(order), size)
        rates = self.settings.learning_rate / (
            1 + self.settings.decay * (epochs_done + self.portion * firsts / len(self.problem.costs))
        )
        rates /= size if isinstance(self.settings, SGD) else 1
        work = bounds_of(np.add.reduceat(self.problem.costs[order], firsts))
        for first, last in pairwise(cut_runs(work, SLICE_WORK)):
            loss += self.descent.steps(order[first * size : last * size], size, rates[first:last])
        step = float(rates.mean()) * self.portion
        self.absent_weights = shrink(self.absent_weights, step * self.penalty.c1) / (1 + 2 * step * self.penalty.c2)
        weights = np.empty(self.problem.size, np.float32)
        self.descent.store(weights)
        weights[self.absent] = self.absent_weights
        if not np.abs(weights).max() < 1e9:
            raise ValueError("training diverged: lower the learning_rate, scale the features, or use another algorithm")
        return loss, weights


def minimise(
    problem: Problem,
    penalty: Penalty,
    start: Array,
    settings: SGD | Adam,
    tol: float | None,
    random: np.random.Generator,
    observe: Observer,
    epochs_done: int = 0,
) -> Outcome:
    epochs = Epochs(problem, penalty, start, settings, new_moments(problem, settings))
    values: list[float] = []
    best, lowest = start, math.inf
    while True:
        weights = epochs.run(epochs_done + len(values), random)
        values.append(problem.evaluate(weights) + penalty.at(weights))
        if values[-1] < lowest:
            best, lowest = weights, values[-1]
        must_stop = observe(type(settings).__name__.lower(), values[-1], weights.copy)
        if has_stalled(values, WINDOW, DEFAULT_TOL if tol is None else tol):
            # Steps that are too long for the features stall too, far from the optimum.
            return Outcome(
                best,
                problem.unit is None and (epochs_done > 0 or lowest <= problem.evaluate(start) + penalty.at(start)),
            )
        if must_stop:
            return Outcome(best, False)
