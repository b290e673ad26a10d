"""Mini-batch SGD and Adam. csrc/learning/descent.h has the update, and how the penalty is shared out."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, bounds_of, gather_runs
from .._core.pickling import Versioned, pickled_in
from .._core.settings import check_count, check_number
from .._kernels.contract.learning import DescentRule, Moments
from .._kernels.group_descent import shrink
from ._objective import SeparableObjective
from ._optimiser import Iteration, Iterations, Task, in_slices

SETTLED_GRADIENT = 1.0  # the size that Adam expects of a trained weight's gradient: that of one wrong token


@pickled_in("fastcrf.training")
@dataclass(frozen=True)
class SGD(Versioned):
    """Settings for stochastic gradient descent, which steps along the mean gradient of a small batch of sequences.

    The rate of its steps is `learning_rate / (1 + decay * epochs so far)`, where an epoch is a pass over the data.

    Parameters
    ----------
    learning_rate : float, default=0.5
        The rate at the start, above 0.
    decay : float, default=0.5
        How fast the rate falls. With 0 it stays constant.
    batch_size : int, default=4
        The number of sequences in a step.

    Examples
    --------
    >>> from fastcrf import CRF
    >>> from fastcrf.training import SGD
    >>> crf = CRF(algorithm=SGD(learning_rate=0.1)).fit([["Ana", "sings"]], [["NAME", "VERB"]])
    >>> crf.history_[-1]["algorithm"]
    'sgd'
    """

    learning_rate: float = 0.5
    decay: float = 0.5
    batch_size: int = 4

    def __post_init__(self) -> None:
        _check_schedule(self)


@pickled_in("fastcrf.training")
@dataclass(frozen=True)
class Adam(Versioned):
    """Settings for Adam (Kingma and Ba, 2015), a stochastic descent that scales each weight's steps for itself.

    It keeps two moments for each weight: running means of its gradient, and of that gradient's square. They move only
    in batches that hold the weight's attribute.

    Parameters
    ----------
    learning_rate : float, default=0.2
        The rate at the start, above 0.
    beta1 : float, default=0.9
        The share of the first moment that a step keeps, from 0 to below 1.
    beta2 : float, default=0.999
        The same for the second moment.
    epsilon : float, default=1e-8
        A small number above 0, which keeps a step's divisor from being 0.
    batch_size : int, default=16
        The number of sequences in a step.
    decay : float, default=1.0
        How fast the rate falls, as in `SGD`.
    """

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


class StreamPosition(NamedTuple):
    """A position says where a task's sequences stand in a stream. By default they are the whole of a new one."""

    epochs_done: float = 0
    portion: float = 1  # their share of the stream
    moments: Moments | None = None  # updated in place


def new_moments(objective: SeparableObjective, settings: SGD | Adam) -> Moments | None:
    if isinstance(settings, SGD):
        return None
    return Moments.zeros(objective.size, len(objective.group_counts))


def _settle(moments: Moments, objective: SeparableObjective, start: Array) -> None:
    """Give moments to the groups that have been trained, but not by Adam.

    With none, Adam's first step moves every weight by the whole rate, however small its gradient. That undoes a fit,
    and a stream has no later epochs in which to mend it.
    """
    starts = objective.group_starts
    is_trained = np.diff(bounds_of(start != 0)[starts]) > 0
    groups = np.flatnonzero(is_trained & (moments.filled[:, 1] == 0))
    moments.filled[groups] = 1
    moments.second[gather_runs(starts, groups)[0]] = SETTLED_GRADIENT**2


def _rates(settings: SGD | Adam, n_sequences: int, n_steps: int, position: StreamPosition) -> Array:
    """Give a rate to each batch among the next `n_steps` of a task's sequences."""
    size = min(settings.batch_size, n_sequences)
    epochs = position.epochs_done + position.portion * np.arange(0, n_steps, size) / n_sequences
    rates = settings.learning_rate / (1 + settings.decay * epochs)
    return rates / size if isinstance(settings, SGD) else rates  # the kernel sums a batch's gradient


def penalty_step(settings: SGD | Adam, n_sequences: int, position: StreamPosition) -> float:
    """Work out how far one pass moves an absent attribute's weights down the penalty's slope."""
    return float(_rates(settings, n_sequences, n_sequences, position).mean()) * position.portion


class Epochs:
    """Epochs are passes over a task's sequences, which carry their portion of the penalty."""

    def __init__(self, task: Task[SeparableObjective], settings: SGD | Adam, position: StreamPosition) -> None:
        objective = task.objective
        self.task = task
        self.position = position
        self.settings = settings
        self.batch_size = min(settings.batch_size, len(objective.costs))
        adam = (settings.beta1, settings.beta2, settings.epsilon) if isinstance(settings, Adam) else None
        shares = position.portion / np.maximum(objective.group_counts, 1)
        moments = position.moments or new_moments(objective, settings)
        if position.moments and adam:
            _settle(position.moments, objective, task.start)
        self.kernel = objective.descent(task.start, DescentRule(*task.penalty, adam), shares, moments)
        # Weights from an earlier fit whose attributes do not occur here meet their penalty once a pass.
        self.absent = gather_runs(objective.group_starts, np.flatnonzero(objective.group_counts == 0))[0]
        self.absent_weights = task.start[self.absent]

    def visit(self, order: Array, epochs_done: float) -> tuple[float, Array]:
        """Take steps on these sequences, and return the loss met on the way, and the weights."""
        costs = self.task.objective.costs
        size = self.batch_size
        firsts = np.arange(0, len(order), size)
        rates = _rates(self.settings, len(costs), len(order), self.position._replace(epochs_done=epochs_done))
        loss = 0.0
        for batches in in_slices(np.add.reduceat(costs[order], firsts)):
            loss += self.kernel.steps(order[batches.start * size : batches.stop * size], size, rates[batches])

        c1, c2 = self.task.penalty
        step = float(rates.mean()) * self.position.portion
        self.absent_weights = shrink(self.absent_weights, step * c1) / (1 + 2 * step * c2)
        weights = np.empty(self.task.objective.size, np.float32)
        self.kernel.store(weights)
        weights[self.absent] = self.absent_weights
        if not np.abs(weights).max() < 1e9:
            raise ValueError("training diverged: lower the learning_rate, scale the features, or use another algorithm")
        return loss, weights


def iterate(
    task: Task[SeparableObjective], settings: SGD | Adam, position: StreamPosition, running_loss: bool = False
) -> Iterations:
    """Yield an iteration after each epoch. With `running_loss`, its loss is the one met on the way."""
    objective = task.objective
    epochs = Epochs(task, settings, position)
    lowest = math.inf

    def is_credible() -> bool:
        """Tell a stall near the optimum from one of steps that are too long for the features."""
        if running_loss or objective.weight_scale is not None:
            return running_loss
        return position.epochs_done > 0 or lowest <= objective.evaluate(task.start) + task.penalty.at(task.start)

    for epoch in itertools.count():
        loss, weights = epochs.visit(task.random.permutation(len(objective.costs)), position.epochs_done + epoch)
        value = (loss if running_loss else objective.evaluate(weights)) + position.portion * task.penalty.at(weights)
        is_best = value < lowest
        lowest = min(lowest, value)
        yield Iteration(type(settings).__name__.lower(), value, weights.copy, is_best, is_credible=is_credible)
