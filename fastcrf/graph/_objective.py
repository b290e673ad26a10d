"""A graph model's loss, on threads. Each thread has fixed batches and the sums a fixed order, so results repeat."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import Array, bounds_of
from .._core.threads import ThreadTeam
from .._kernels.contract.graph import Beliefs, GraphScores
from .._kernels.contract.learning import DescentRule, Moments
from .._kernels.group_descent import GroupDescent
from ..training._conditioning import Preconditioner, ValueSums
from ..training._objective import EXACT_RESOLUTION, TOKEN_NOISE, weight_scale_of
from ._engine import Convergence, InferenceEngine, PropagationSchedule, score_of
from ._examples import LabelledGraph
from ._model import engine_of
from ._scoring import JoinedGraphs
from ._weights import WeightLayout

# Small graphs are joined up to so much work. Joined graphs all sweep until the last has settled, so those are fewer.
EXACT_WORK = 1 << 20
LOOPY_WORK = 1 << 17


class GraphLoss(StrEnum):
    LIKELIHOOD = "likelihood"
    PSEUDO_LIKELIHOOD = "pseudo-likelihood"


class LossSettings(NamedTuple):
    loss: GraphLoss
    inference: str  # only the likelihood needs this and the schedule
    schedule: PropagationSchedule
    precise: bool = False  # whether all is in float64


class GraphBatch(ABC):
    """A batch is some labelled graphs whose loss is worked out together."""

    work: float  # about the multiplications in one pass
    is_approximate = False  # whether it uses belief propagation
    converged = True  # whether that settled, the last time
    may_join = True  # whether its graphs keep their inference when others join them

    def __init__(self, examples: list[LabelledGraph], layout: WeightLayout, settings: LossSettings) -> None:
        self.graphs = JoinedGraphs([example.graph for example in examples], layout)
        self.gold = np.concatenate([example.gold for example in examples])
        self.n_graphs = len(examples)
        self.settings = settings

    @abstractmethod
    def _loss(self, scores: GraphScores, must_stop: Callable[[], bool]) -> tuple[float, GraphScores]:
        """Compute the loss, and its gradient by the scores."""

    def add_gradient(self, weights: Array, gradient: Array, must_stop: Callable[[], bool], precise: bool) -> float:
        """Add the batch's gradient, and return its loss.

        Exact inference is always in float64. `precise` asks that of the products with the features too.
        """
        precise |= self.settings.precise
        loss, slopes = self._loss(self.graphs.scores(weights, precise), must_stop)
        self.graphs.add_gradient(slopes, gradient, precise)
        return loss


class PseudoLikelihoodBatch(GraphBatch):
    def __init__(self, examples: list[LabelledGraph], layout: WeightLayout, settings: LossSettings) -> None:
        super().__init__(examples, layout, settings)
        self.topology = _kernels.current().graph.topology(self.graphs.starts, self.graphs.groups)
        self.work = layout.n_labels * sum(group.variables.size for group in self.graphs.groups) + len(self.gold)

    def _loss(self, scores: GraphScores, must_stop: Callable[[], bool]) -> tuple[float, GraphScores]:
        return self.topology.pseudo_likelihood(scores, self.gold)


class LikelihoodBatch(GraphBatch):
    """The loss is log Z over all assignments, less log Z over those that fit the labels."""

    def __init__(self, examples: list[LabelledGraph], layout: WeightLayout, settings: LossSettings) -> None:
        super().__init__(examples, layout, settings)
        number = examples[0].number
        self.free = engine_of(self.graphs, settings.inference, number)
        self.work = self.free.tree.entries if self.free.tree else self.free.work
        self.is_approximate = not self.free.tree
        self.clamped = None  # with every label known, one assignment fits, and that needs no inference
        if self.gold.min() < 0:
            # Labels cut most loops, and often all.
            self.clamped = engine_of(self.graphs, "auto" if self.is_approximate else "exact", number, self.gold)
            self.may_join = not self.is_approximate

    def _loss(self, scores: GraphScores, must_stop: Callable[[], bool]) -> tuple[float, GraphScores]:
        def infer(engine: InferenceEngine) -> tuple[Beliefs, Convergence]:
            return engine.beliefs(
                scores, self.settings.schedule, of_factors=True, precise=self.settings.precise, must_stop=must_stop
            )

        (log_z, slopes), convergence = infer(self.free)
        self.converged = convergence.converged
        if not self.clamped:
            return log_z - self._subtract_gold(scores, slopes), slopes
        (log_gold, observed), convergence = infer(self.clamped)
        self.converged &= convergence.converged
        for ours, theirs in zip([slopes.unary, *slopes.tables], [observed.unary, *observed.tables], strict=True):
            ours -= theirs
        return log_z - log_gold, slopes

    def _subtract_gold(self, scores: GraphScores, slopes: GraphScores) -> float:
        """Take the labels' counts from `slopes`, and return their score."""
        slopes.unary[self.graphs.starts[:-1] + self.gold] -= 1
        for group, tables in zip(self.graphs.groups, slopes.tables, strict=True):
            np.subtract.at(tables.reshape(-1), group.chosen_entries(self.gold), 1.0)
        return score_of(self.graphs.starts, self.graphs.groups, scores, self.gold)


def _batches(
    examples: list[LabelledGraph], layout: WeightLayout, settings: LossSettings, may_join: bool
) -> Iterator[GraphBatch]:
    """Join small graphs into batches, if they may be. Each graph keeps the inference that it would have alone."""
    make_batch = LikelihoodBatch if settings.loss is GraphLoss.LIKELIHOOD else PseudoLikelihoodBatch
    waiting: dict[str, tuple[list[LabelledGraph], float]] = {}  # for each inference, graphs and their work
    for example in examples:
        alone = make_batch([example], layout, settings)
        inference, limit = ("bp", LOOPY_WORK) if alone.is_approximate else ("exact", EXACT_WORK)
        if not (may_join and alone.may_join) or alone.work > limit / 4:
            yield alone
            continue
        joined, work = waiting.pop(inference, ([], 0))
        joined.append(example)
        if work + alone.work < limit:
            waiting[inference] = joined, work + alone.work
        else:
            yield make_batch(joined, layout, settings._replace(inference=inference))
    for inference, (joined, _) in waiting.items():
        yield make_batch(joined, layout, settings._replace(inference=inference))


class GraphObjective:
    """A graph objective is a SeparableObjective: its sequences are batches, and its groups the rows of the weights."""

    has_extreme_sample_weights = False

    def __init__(
        self,
        examples: list[LabelledGraph],
        layout: WeightLayout,
        settings: LossSettings,
        team: ThreadTeam,
        *,
        may_join: bool,
    ) -> None:
        self.batches = list(_batches(examples, layout, settings, may_join))
        self.size = layout.size
        self.team = team
        self.costs = np.array([batch.work for batch in self.batches], np.int64)
        self.is_approximate = any(batch.is_approximate for batch in self.batches)
        # Messages stop short of their fixed point, which blurs the loss.
        blur = settings.schedule.tol / 100 if self.is_approximate else 0
        self.resolution = max(blur, EXACT_RESOLUTION)
        self.noise = TOKEN_NOISE * sum(len(batch.gold) for batch in self.batches)

        self.matrices = matrices = layout.matrices
        row_sizes = np.repeat([matrix.table_size for matrix in matrices], [matrix.n_rows for matrix in matrices])
        self.group_starts = bounds_of(row_sizes)
        self.group_counts = np.bincount(self.occurrences(np.arange(len(self.batches))), minlength=len(row_sizes))
        self.weight_scale = weight_scale_of(self._largest_values(len(row_sizes)), row_sizes)

    def _largest_values(self, n_rows: int) -> Array:
        """Find the largest magnitude that multiplies each row of weights."""
        largest = np.zeros(n_rows)
        for batch in self.batches:
            for features in batch.graphs.learnt_features():
                rows = features.row_numbers()
                largest[rows] = np.maximum(largest[rows], features.largest_values())
        return largest

    def occurrences(self, batches: Array) -> Array:
        """List each row of weights, once for each of these batches that uses it."""
        listed = (self.batches[number].graphs for number in batches)
        rows = [features.row_numbers() for graphs in listed for features in graphs.learnt_features()]
        return np.concatenate([np.empty(0, np.int64), *rows])

    def add_gradient(self, weights: Array, batches: Array, gradient: Array, precise: bool = False) -> float:
        listed = (self.batches[number] for number in batches if not self.team.stopping)
        return sum(batch.add_gradient(weights, gradient, lambda: self.team.stopping, precise) for batch in listed)

    def is_convex(self) -> bool:
        return not self.is_approximate and all(batch.gold.min() >= 0 for batch in self.batches)

    def _sum_on_threads(self, weights: Array, precise: bool) -> tuple[float, Array]:
        by_cost = np.argsort(-self.costs, kind="stable")

        def sum_part(part: int) -> tuple[float, Array]:
            total = np.zeros(self.size)
            return self.add_gradient(weights, by_cost[part :: self.team.size], total, precise), total

        losses, totals = zip(*self.team.run(sum_part), strict=True)
        return sum(losses), sum(totals[1:], totals[0])

    def evaluate(self, weights: Array, gradient: Array | None = None) -> float:
        loss, total = self._sum_on_threads(weights, precise=False)
        if gradient is not None:
            gradient[: self.size] = total
        return loss

    def add_exact_gradient(self, weights: Array, gradient: Array) -> float:
        loss, total = self._sum_on_threads(weights, precise=True)
        gradient += total
        return loss

    def frequencies(self) -> None:
        return None

    def preconditioner(self, c2: float) -> Preconditioner:
        """Make a preconditioner in which a family is one cell of a weight matrix's tables."""
        sums = np.zeros((len(ValueSums._fields), len(self.group_starts) - 1))
        for batch in self.batches:
            batch.graphs.add_value_sums(sums)
        row_sizes = np.diff(self.group_starts)
        firsts = np.repeat([matrix.first_weight for matrix in self.matrices], [matrix.size for matrix in self.matrices])
        families = firsts + np.arange(self.size) - np.repeat(self.group_starts[:-1], row_sizes)
        return Preconditioner(ValueSums(*np.repeat(sums, row_sizes, axis=1)), families, 1, c2)

    def descent(self, weights: Array, rule: DescentRule, shares: Array, moments: Moments | None) -> GroupDescent:
        return GroupDescent(self.group_starts, self.occurrences, self.add_gradient, weights, rule, shares, moments)
