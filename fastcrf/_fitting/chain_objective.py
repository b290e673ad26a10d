"""A chain model's loss, on threads. Each thread has fixed sequences and the sums a fixed order, so results repeat."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise

import numpy as np

from .. import _kernels
from .._core.arrays import Array, bounds_of
from .._core.threads import ThreadTeam, count_threads
from .._kernels.contract.learning import (
    Descent,
    DescentRule,
    DualAscent,
    ExactLoss,
    Loss,
    Margin,
    MarginRule,
    Moments,
)
from ..training._conditioning import Preconditioner, ValueSums
from ..training._objective import EXACT_RESOLUTION
from ..training._optimiser import in_slices
from .data.corpus_statistics import (
    chain_families,
    chain_frequencies,
    chain_value_sums,
    has_extreme_sample_weights,
    mean_squared_norm_of,
    noise_of,
    typical_weight,
)
from .data.dataset import Dataset
from .dual_blocks import cut_blocks

THREAD_WORK = 1 << 22  # less than this is not worth waking a thread for


def sequence_costs(dataset: Dataset) -> Array:
    batch = dataset.corpus.batch
    n_labels = dataset.start.structure.n_labels
    n_entries = np.diff(batch.states.offsets[batch.bounds])
    if batch.vectors:  # an element takes about a quarter of an entry's time
        n_entries += np.diff(batch.bounds) * (batch.vectors.sizes.sum() // 4)
    return (np.diff(batch.bounds) * n_labels * (8 if batch.edges else 1) + n_entries) * (n_labels + 32)


class ChainObjective:
    """It has all the protocols of training/_objective.py."""

    resolution = EXACT_RESOLUTION

    def __init__(self, dataset: Dataset, team: ThreadTeam) -> None:
        self.structure = dataset.start.structure
        self.corpus = dataset.corpus
        self.team = team
        self.kernels = _kernels.current().learning
        self.size = self.structure.size
        self.weight_scale = dataset.layout.weight_scale
        self.noise = noise_of(self.corpus)
        self.has_extreme_sample_weights = has_extreme_sample_weights(self.corpus)
        self.group_frequencies = dataset.layout.frequencies
        self.costs = sequence_costs(dataset)
        self.group_starts = self.structure.group_starts()
        self.group_masses = dataset.group_counts
        self.group_counts = dataset.group_counts
        if vectors := self.corpus.batch.vectors:
            self.group_counts = self.group_counts.copy()
            self.group_counts[: vectors.sizes.sum()] = len(vectors.places)
        work = bounds_of(self.costs)
        cuts = np.searchsorted(work[:-1], np.linspace(0, work[-1], team.size + 1)[:-1]).tolist()
        shares = [np.arange(first, last) for first, last in pairwise([*cuts, len(self.costs)])]
        self.calls = [[share[run] for run in in_slices(self.costs[share])] for share in shares]  # of each thread
        self.other_gradients = np.zeros((team.size - 1, self.size), np.float32)

    @cached_property
    def loss(self) -> Loss:
        return self.kernels.loss(self.structure, self.corpus, self.team.size)

    @cached_property
    def exact_loss(self) -> ExactLoss:
        return self.kernels.exact_loss(self.structure, self.corpus)

    def evaluate(self, weights: Array, gradient: Array | None = None) -> float:
        def sum_part(part: int) -> float:
            calls = (listed for listed in self.calls[part] if not self.team.stopping)
            total = sum(self.loss.add(part, listed, gradient is not None) for listed in calls)
            if gradient is not None:
                self.loss.collect(part, self.other_gradients[part - 1] if part else gradient)
            return total

        self.loss.load(weights)
        total = sum(self.team.run(sum_part))
        if gradient is not None:
            for other in self.other_gradients:
                gradient[: self.size] += other
        return total

    def add_exact_gradient(self, weights: Array, gradient: Array, team: ThreadTeam | None = None) -> float:
        threads = team or self.team
        loss = self.exact_loss
        totals = [gradient, *np.zeros((threads.size - 1, self.size))]

        def sum_part(part: int) -> float:
            calls = (listed for listed in self.calls[part] if not threads.stopping)
            return sum(loss.add_gradient(weights, listed, totals[part]) for listed in calls)

        total = sum(threads.run(sum_part))
        for other in totals[1:]:
            gradient += other
        return total

    def frequencies(self) -> Array:
        return chain_frequencies(self.structure, self.group_frequencies)

    def preconditioner(self, c2: float) -> Preconditioner:
        sums = ValueSums(*chain_value_sums(self.structure, self.corpus))
        return Preconditioner(sums, chain_families(self.structure), typical_weight(self.corpus), c2)

    def descent(self, weights: Array, rule: DescentRule, shares: Array, moments: Moments | None) -> Descent:
        return self.kernels.descent(self.structure, self.corpus, weights, rule, shares, moments)

    def has_full_labels(self) -> bool:
        return not len(self.corpus.choices)

    is_convex = has_full_labels

    @cached_property
    def dual_blocks(self) -> Array | None:
        return None if self.weight_scale is not None else cut_blocks(self.structure, self.corpus)

    def mean_squared_norm(self) -> float:
        return mean_squared_norm_of(self.corpus)

    def blocks_with(self, groups: Array) -> Array:
        offsets, ids, _ = self.corpus.batch.states
        is_listed = np.zeros(len(self.group_counts), bool)
        is_listed[groups] = True
        found = np.flatnonzero(is_listed[ids])
        return np.diff(np.searchsorted(found, offsets[self.corpus.batch.bounds[self.dual_blocks]])).ravel() > 0

    def dual_ascent(self, blocks: Array, buckets: Array, responses: Array) -> DualAscent:
        return self.kernels.dual_ascent(self.structure, self.corpus, blocks, buckets, responses)

    def margin(self, weights: Array, rule: MarginRule) -> Margin:
        return self.kernels.margin(self.structure, self.corpus, weights, rule)


def _team_size(dataset: Dataset, n_jobs: int | None) -> int:
    """Count as many threads as are worth it."""
    costs = sequence_costs(dataset)
    return max(min(count_threads(n_jobs), len(costs), int(costs.sum()) // THREAD_WORK), 1)


@contextmanager
def threaded_objective(dataset: Dataset, n_jobs: int | None) -> Iterator[ChainObjective]:
    with ThreadTeam(_team_size(dataset, n_jobs)) as team:
        yield ChainObjective(dataset, team)


def exact_gradient(dataset: Dataset, n_jobs: int | None) -> Callable[[Array, Array], float]:
    """Make an `add_exact_gradient` for a caller who keeps it. Each call has threads of its own."""
    objective = ChainObjective(dataset, ThreadTeam(_team_size(dataset, n_jobs)))

    def add_gradient(weights: Array, gradient: Array) -> float:
        with ThreadTeam(objective.team.size) as team:
            return objective.add_exact_gradient(weights, gradient, team)

    return add_gradient
