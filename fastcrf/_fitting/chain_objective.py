"""A chain model's loss, on threads. Each thread has fixed sequences and the sums a fixed order, so results repeat."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import NO_IDS, Array, bounds_of
from .._core.threads import ThreadTeam, count_threads
from .._kernels.contract.learning import (
    Corpus,
    Descent,
    DescentRule,
    DualAscent,
    ExactLoss,
    Loss,
    Margin,
    MarginRule,
    Moments,
)
from .._kernels.contract.text import Entries
from ..training._conditioning import Preconditioner, ValueSums
from ..training._objective import EXACT_RESOLUTION, DualSetup
from ..training._optimiser import in_slices
from ..training._shards import MIN_BLOCKS, Shards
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
from .dual_blocks import cut_blocks, has_parts, is_compact

LARGE_CORPUS = 1 << 19  # tokens
PLANNING_STEPS = 16
THREAD_WORK = 1 << 22  # less than this is not worth waking a thread for


def costs_of(corpus: Corpus, n_labels: int, runs: Array) -> Array:
    """Estimate the multiplications in a pass over each run of tokens, which has a start and an end."""
    batch, lengths = corpus.batch, np.diff(runs).ravel()
    n_entries = np.diff(batch.states.offsets[runs]).ravel()
    if batch.vectors:  # an element takes about a quarter of an entry's time
        n_entries += lengths * (batch.vectors.sizes.sum() // 4)
    return (lengths * n_labels * (8 if batch.edges else 1) + n_entries) * (n_labels + 32)


def sequence_costs(dataset: Dataset) -> Array:
    bounds = dataset.corpus.batch.bounds
    return costs_of(dataset.corpus, dataset.start.structure.n_labels, np.column_stack([bounds[:-1], bounds[1:]]))


class LentStates(NamedTuple):
    """Lent states are a corpus's entries, while only the plans of dual ascent have them."""

    planned_by: list[DualAscent]
    sizes: Array  # for each token
    has_values: bool


class ChainObjective:
    """It has all the protocols of training/_objective.py.

    With `uses_up`, it takes the corpus from its dataset. It can then do without the entries, which are most of the
    corpus's memory, while the plans of dual ascent have them too.
    """

    resolution = EXACT_RESOLUTION
    n_partitions = 1

    def __init__(self, dataset: Dataset, team: ThreadTeam, uses_up: bool = False) -> None:
        self.structure = dataset.start.structure
        self._corpus = dataset.corpus
        self._lent: LentStates | None = None
        self.uses_up = uses_up
        self.team = team
        self.kernels = _kernels.current().learning
        self.size = self.structure.size
        self.weight_scale = dataset.layout.weight_scale
        self.noise = noise_of(self.corpus)
        self.has_extreme_sample_weights = has_extreme_sample_weights(self.corpus)
        self.group_frequencies = dataset.layout.frequencies
        self.costs = sequence_costs(dataset)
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
        if uses_up:
            del dataset.corpus

    @property
    def group_starts(self) -> Array:
        return self.structure.group_starts()

    def _return_memory(self) -> None:
        if len(self._corpus.gold) > LARGE_CORPUS:
            self.kernels.return_memory()

    def _with_states(self, states: Entries) -> Corpus:
        return self._corpus._replace(batch=self._corpus.batch._replace(states=states))

    @property
    def corpus(self) -> Corpus:
        if self._lent:
            offsets = bounds_of(self._lent.sizes)
            values = np.empty(offsets[-1], np.float32) if self._lent.has_values else None
            states = Entries(offsets, np.empty(offsets[-1], np.int32), values)
            for kernel in self._lent.planned_by:
                kernel.restore_states(states)
            self._corpus, self._lent = self._with_states(states), None
        return self._corpus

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
        return not len(self._corpus.choices)

    is_convex = has_full_labels

    @cached_property
    def dual_blocks(self) -> Array | None:
        return None if self.weight_scale is not None else cut_blocks(self.structure, self.corpus)

    def suits_dual_ascent(self, is_warm: bool) -> bool:
        return self.dual_blocks is not None and len(self.dual_blocks) >= MIN_BLOCKS

    @property
    def _blocks(self) -> Array:
        assert self.dual_blocks is not None
        return self.dual_blocks

    def block_costs(self) -> Array:
        return costs_of(self.corpus, self.structure.n_labels, self._blocks[:, 2:])

    def has_parts(self) -> bool:
        return has_parts(self._blocks)

    def is_compact(self) -> bool:
        return is_compact(self._blocks, self.structure)

    def dual_shards(self, setup: DualSetup) -> Shards:
        if not self.has_parts():  # the shards then measure the loss themselves
            for name in ("loss", "exact_loss"):
                vars(self).pop(name, None)
        self._return_memory()
        return Shards(self, setup)

    def plan(self, kernels: list[DualAscent], blocks: list[Array]) -> None:
        """Let the kernels plan their blocks, some at a time, and let go of the entries that those had."""
        offsets, ids, values = self._corpus.batch.states
        lets_go = self.uses_up and not self.has_parts()
        is_large = lets_go and len(offsets) > LARGE_CORPUS
        for end in np.linspace(0, len(self._blocks), PLANNING_STEPS + 1 if is_large else 2, dtype=int)[1:].tolist():
            counts = [int(np.searchsorted(own, end)) for own in blocks]
            self.team.map(lambda job: job[0].plan(job[1]), list(zip(kernels, counts, strict=True)))
            if is_large:
                self.kernels.return_memory(ids[: offsets[self._blocks[end - 1, 3]]])
        if lets_go:
            sizes = np.diff(offsets)
            self._lent = LentStates(kernels, sizes.astype(np.min_scalar_type(sizes.max())), values is not None)
            self._corpus = self._with_states(Entries(NO_IDS, NO_IDS, None))
            del offsets, ids, values, sizes
            self._return_memory()

    def mean_squared_norm(self) -> float:
        return mean_squared_norm_of(self.corpus)

    def blocks_with(self, groups: Array) -> Array:
        offsets, ids, _ = self.corpus.batch.states
        is_listed = np.zeros(len(self.group_counts), bool)
        is_listed[groups] = True
        found = np.flatnonzero(is_listed[ids])
        return np.diff(np.searchsorted(found, offsets[self._blocks[:, 2:]])).ravel() > 0

    def dual_ascent(self, blocks: Array, buckets: Array, responses: Array) -> DualAscent:
        return self.kernels.dual_ascent(
            self.structure, self.corpus, self._blocks[blocks], buckets, responses, self.is_compact()
        )

    def margin(self, weights: Array, rule: MarginRule) -> Margin:
        return self.kernels.margin(self.structure, self.corpus, weights, rule)


def _team_size(dataset: Dataset, n_jobs: int | None) -> int:
    """Count as many threads as are worth it."""
    costs = sequence_costs(dataset)
    return max(min(count_threads(n_jobs), len(costs), int(costs.sum()) // THREAD_WORK), 1)


@contextmanager
def threaded_objective(dataset: Dataset, n_jobs: int | None, uses_up: bool = False) -> Iterator[ChainObjective]:
    with ThreadTeam(_team_size(dataset, n_jobs)) as team:
        yield ChainObjective(dataset, team, uses_up)


def exact_gradient(dataset: Dataset, n_jobs: int | None) -> Callable[[Array, Array], float]:
    """Make an `add_exact_gradient` for a caller who keeps it. Each call has threads of its own."""
    objective = ChainObjective(dataset, ThreadTeam(_team_size(dataset, n_jobs)))

    def add_gradient(weights: Array, gradient: Array) -> float:
        with ThreadTeam(objective.team.size) as team:
            return objective.add_exact_gradient(weights, gradient, team)

    return add_gradient
