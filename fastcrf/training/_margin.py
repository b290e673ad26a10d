"""The averaged perceptron, passive-aggressive and AROW. csrc/kernels/margin.h has their one step."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .. import _kernels
from .._kernels.arrays import MAX_VALUE, Array, MarginRule, bounds_of
from .._lattices import cut_runs
from .._settings import check_count, check_flag, check_number
from ._chain import ChainProblem
from ._problem import SLICE_WORK, Observer, Outcome, has_stalled

DEFAULT_EPOCHS = 100
WINDOW = 5


@dataclass(frozen=True)
class Perceptron:
    def _rule(self) -> MarginRule:
        return MarginRule(is_perceptron=True, averaging=True)


@dataclass(frozen=True)
class PassiveAggressive:
    """Crammer and others (2006). `variant` 0 mends each mistake fully, 1 caps a step at `c`, and 2 damps it by
    1 / (2 c). The margin asked for is 1, or if `error_sensitive` the square root of the number of wrong labels."""

    variant: int = 1
    c: float = 1.0
    error_sensitive: bool = True
    averaging: bool = True

    def __post_init__(self) -> None:
        check_count("variant", self.variant, lowest=0, highest=2)
        check_number("c", self.c, positive=True)
        check_flag("error_sensitive", self.error_sensitive)
        check_flag("averaging", self.averaging)

    def _rule(self) -> MarginRule:
        return MarginRule(
            averaging=self.averaging,
            power=0.5 if self.error_sensitive else 0,
            cap=self.c if self.variant == 1 else math.inf,
            slack=0.5 / self.c if self.variant == 2 else 0,
        )


@dataclass(frozen=True)
class AROW:
    """Crammer, Kulesza and Dredze (2009). Each weight starts with this `variance`, and `gamma` damps the steps."""

    variance: float = 1.0
    gamma: float = 1.0

    def __post_init__(self) -> None:
        check_number("variance", self.variance, positive=True)
        check_number("gamma", self.gamma, positive=True)

    def _rule(self) -> MarginRule:
        return MarginRule(slack=self.gamma, variance=self.variance)


Settings = Perceptron | PassiveAggressive | AROW
NAMES = {Perceptron: "ap", PassiveAggressive: "pa", AROW: "arow"}


def epochs(
    problem: ChainProblem, start: Array, settings: Settings, random: np.random.Generator
) -> Iterator[tuple[float, Array]]:
    """After each pass, the loss that it met and the weights."""
    if len(problem.corpus.choices):
        raise ValueError(f"the algorithm {NAMES[type(settings)]!r} needs a label for every token, not None or a set")
    learner = _kernels.current().margin(problem.structure, problem.corpus, start, settings._rule())
    while True:
        order, weights = random.permutation(len(problem.costs)), np.empty(problem.size, np.float32)
        cuts = cut_runs(bounds_of(problem.costs[order]), SLICE_WORK)
        loss = sum(learner.steps(order[first:last]) for first, last in pairwise(cuts))
        learner.store(weights)
        if not (math.isfinite(loss) and weights.min() >= -MAX_VALUE and weights.max() <= MAX_VALUE):
            raise ValueError("training diverged: scale the features and sample weights, or use another algorithm")
        yield loss, weights


def learn(
    problem: ChainProblem,
    start: Array,
    settings: Settings,
    tol: float | None,
    random: np.random.Generator,
    observe: Observer,
) -> Outcome:
    losses: list[float] = []
    for loss, weights in epochs(problem, start, settings, random):
        losses.append(loss)
        must_stop = observe(NAMES[type(settings)], loss, weights.copy)
        # An average goes on moving towards weights that make no mistake, so it needs them for a while.
        converged = not any(losses[-WINDOW:]) or has_stalled(losses, WINDOW, tol or 0)
        if converged or must_stop:
            break
    return Outcome(weights, converged)
