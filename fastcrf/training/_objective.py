"""All that the optimisers see of a model and its data."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from .._core.arrays import Array
from .._core.threads import ThreadTeam
from .._kernels.contract.learning import Descent, DescentRule, Margin, MarginRule, Moments
from .._kernels.group_descent import shrink
from ._conditioning import Preconditioner
from ._frequency_buckets import FrequencyBuckets

EXACT_RESOLUTION = 1e-12
LARGE_VALUE = 16  # of a feature
TOKEN_NOISE = 1e-7  # what float32 may add to one token's loss, or take from it, on average


class Objective(Protocol):
    """An objective is a loss, as a function of a float32 vector."""

    size: int
    weight_scale: Array | None  # for each weight, a size that moves the scores by about 1; None is 1 for all
    resolution: float  # a line search gives up when it expects to gain less than this share of the objective

    def evaluate(self, weights: Array, gradient: Array | None = None) -> float:
        """Return the loss, and if asked write its gradient. Both vectors may be longer than `size`."""


class ConvexObjective(Objective, Protocol):
    """A convex objective has what L-BFGS takes to prove an optimum, and to reach one that is badly conditioned."""

    noise: float  # how far `evaluate` may be off, unless there is a `weight_scale`
    has_extreme_sample_weights: bool  # whether the rounding of one sequence's loss may hide all the others

    def is_convex(self) -> bool:
        """Tell whether all labels are known, and inference is exact."""

    def add_exact_gradient(self, weights: Array, gradient: Array) -> float:
        """Add the gradient and return the loss, with all in float64."""

    def frequencies(self) -> Array | None:
        """Estimate how many tokens each weight applies to, or give None if that is much the same for all."""

    def preconditioner(self, c2: float) -> Preconditioner: ...


@runtime_checkable
class SeparableObjective(Objective, Protocol):
    """A separable objective is a sum over sequences, each of which touches only some weights, as SGD and Adam need."""

    costs: Array  # for each sequence, its work in multiplications
    group_counts: Array  # how often each group occurs

    @property
    def group_starts(self) -> Array:
        """The groups are runs of weights that occur together, such as an attribute's."""

    def descent(self, weights: Array, rule: DescentRule, shares: Array, moments: Moments | None) -> Descent: ...


class MarginalsLost(Exception):
    """Dual shards have lost what they held, as with a worker of a cluster."""


class DualShards(Protocol):
    """Dual shards hold a corpus's marginals, and take the steps of dual ascent. Vectors are in the buckets' order."""

    surplus: Array

    def run_pass(self, start: Array, gap_share: float) -> None:
        """Make a pass whose steps begin from `start`, which is the surplus with the pull added.

        It may raise MarginalsLost. The shards are then as they were made.
        """

    def loss(self, weights: Array) -> float:
        """Compute the loss under these weights, which are those that the last pass has led to."""

    def entropy(self) -> float | None:
        """Give at most the entropy of the held marginals, or None if they are not those of whole sequences."""

    def gap(self) -> float:
        """Sum how far each block's marginals were from the model's."""


@runtime_checkable
class DualObjective(Objective, Protocol):
    """A dual objective is a chain's loss, which dual ascent may be able to minimise."""

    group_masses: Array  # how often each group occurs, but less for the small elements of vectors
    n_partitions: int  # whose steps are merged only after a whole pass
    team: ThreadTeam

    @property
    def group_starts(self) -> Array: ...

    def suits_dual_ascent(self, is_warm: bool) -> bool: ...

    def mean_squared_norm(self) -> float:
        """Give the mean over the tokens of their attributes' summed squares."""

    def dual_shards(self, setup: "DualSetup") -> DualShards: ...


@runtime_checkable
class ChainSteps(SeparableObjective, Protocol):
    """A chain's objective also has the steps that need a weight for each attribute and label."""

    def has_full_labels(self) -> bool: ...

    def margin(self, weights: Array, rule: MarginRule) -> Margin: ...


class Penalty(NamedTuple):
    """The penalty is c1 * sum(|w|) + c2 * sum(w ** 2)."""

    c1: float
    c2: float

    def at(self, weights: Array) -> float:
        total = self.c2 * np.einsum("i,i", weights, weights, dtype=np.float64)
        if self.c1:
            total += self.c1 * np.abs(weights).sum(dtype=np.float64)
        return float(total)

    def smallest_slope(self, weights: Array, gradient: Array) -> Array:
        """Find the objective's smallest subgradient, from a gradient that has all but the L1 term."""
        if not self.c1:
            return gradient
        return np.where(weights == 0, shrink(gradient, self.c1), gradient + self.c1 * np.sign(weights))


class WarmStart(NamedTuple):
    """A warm start is a model whose marginals the blocks begin at, unless they have an unfitted group."""

    surplus: Array
    unfitted_groups: Array


class DualSetup(NamedTuple):
    """A setup is what the shards of one ascent need. A weight is its bucket's gain times its shrunk surplus."""

    buckets: FrequencyBuckets
    gains: Array
    c1: float
    random: np.random.Generator
    warm_start: WarmStart | None


def weight_scale_of(largest: Array, sizes: Array | int) -> Array | None:
    """Make `Objective.weight_scale` for groups of weights, from the largest value that multiplies each."""
    is_large = largest > LARGE_VALUE
    return np.repeat(1 / np.where(is_large, largest, 1), sizes).astype(np.float32) if is_large.any() else None


def exact_value(objective: ConvexObjective, penalty: Penalty, weights: Array) -> float:
    """Compute the penalised objective, in float64."""
    return objective.add_exact_gradient(weights.astype(np.float64), np.zeros(objective.size)) + penalty.at(weights)
