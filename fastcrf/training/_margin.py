"""The averaged perceptron, passive-aggressive and AROW. csrc/learning/margin.h has their one step."""

import math
from dataclasses import dataclass

import numpy as np

from .._core.limits import MAX_VALUE
from .._core.pickling import Versioned, pickled_in
from .._core.settings import check_count, check_flag, check_number
from .._kernels.contract.learning import MarginRule
from ._objective import ChainSteps
from ._optimiser import Iteration, Iterations, Task, in_slices

DEFAULT_EPOCHS = 100


@dataclass(frozen=True)
class Perceptron:
    def _rule(self) -> MarginRule:
        return MarginRule(is_perceptron=True, averaging=True)


@pickled_in("fastcrf.training")
@dataclass(frozen=True)
class PassiveAggressive(Versioned):
    """Settings for passive-aggressive training (Crammer and others, 2006), which learns from its mistakes.

    Where it labels a sequence wrongly, it moves the weights just far enough for the right labels to outscore the wrong
    ones by a margin. It takes no penalty and no partial labels, and its model's probabilities are not calibrated.

    Parameters
    ----------
    variant : {0, 1, 2}, default=1
        0 mends each mistake fully, 1 caps a step at `c`, and 2 damps it by 1 / (2 c).
    c : float, default=1.0
        Above 0. Larger values allow larger steps in variants 1 and 2.
    error_sensitive : bool, default=True
        The margin asked for is the square root of the number of wrong labels, and not 1.
    averaging : bool, default=True
        The model has the mean of the weights over all steps, and not the last ones.

    Examples
    --------
    >>> from fastcrf import CRF
    >>> from fastcrf.training import PassiveAggressive
    >>> X = [["Ana", "sings"]]
    >>> CRF(algorithm=PassiveAggressive(c=0.5)).fit(X, [["NAME", "VERB"]]).predict(X).tolist()
    [['NAME', 'VERB']]
    """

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


@pickled_in("fastcrf.training")
@dataclass(frozen=True)
class AROW(Versioned):
    """Settings for the adaptive regularisation of weights (Crammer, Kulesza and Dredze, 2009).

    It learns from its mistakes as `PassiveAggressive` does, and within the same limits. Each weight also has a
    variance, which scales its steps, and shrinks whenever the weight moves.

    Parameters
    ----------
    variance : float, default=1.0
        Each weight's variance at the start, above 0.
    gamma : float, default=1.0
        Above 0. Larger values damp the steps more.
    """

    variance: float = 1.0
    gamma: float = 1.0

    def __post_init__(self) -> None:
        check_number("variance", self.variance, positive=True)
        check_number("gamma", self.gamma, positive=True)

    def _rule(self) -> MarginRule:
        return MarginRule(slack=self.gamma, variance=self.variance)


MarginSettings = Perceptron | PassiveAggressive | AROW
NAMES = {Perceptron: "ap", PassiveAggressive: "pa", AROW: "arow"}


def iterate(task: Task[ChainSteps], settings: MarginSettings) -> Iterations:
    """Yield an iteration after each pass over the sequences."""
    objective = task.objective
    name = NAMES[type(settings)]
    if not objective.has_full_labels():
        raise ValueError(f"the algorithm {name!r} needs a label for every token, not None or a set")
    kernel = objective.margin(task.start, settings._rule())
    while True:
        order = task.random.permutation(len(objective.costs))
        loss = sum(kernel.steps(order[steps]) for steps in in_slices(objective.costs[order]))
        weights = np.empty(objective.size, np.float32)
        kernel.store(weights)
        if not (math.isfinite(loss) and weights.min() >= -MAX_VALUE and weights.max() <= MAX_VALUE):
            raise ValueError("training diverged: scale the features and sample weights, or use another algorithm")
        yield Iteration(name, loss, weights.copy)
