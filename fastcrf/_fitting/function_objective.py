"""The loss of a FunctionCRF. Each weight is a group of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _kernels
from .._core.arrays import Array, bounds_of, gather_runs, group_runs, owners_of
from .._core.errors import check_same_length
from .._features.feature_functions import Functions, call_functions
from .._kernels.contract.learning import DescentRule, Moments
from .._kernels.contract.text import Batch, Entries
from .._kernels.group_descent import GroupDescent
from .._model.functions import FunctionModel, FunctionScorer, FunctionScores
from ..chain._lattice import masked
from ..training._conditioning import Preconditioner, ValueSums, sum_values
from ..training._objective import EXACT_RESOLUTION, weight_scale_of
from .data.corpus_statistics import has_extreme_sample_weights, noise_of, typical_weight
from .data.examples import ListedExamples, NoTokens

SLICE_CELLS = 1 << 22  # scores held at once


class FunctionObjective:
    resolution = EXACT_RESOLUTION

    def __init__(self, functions: Functions, X: Any, y: Any, sample_weight: Any) -> None:
        examples = ListedExamples(X, y, sample_weight)
        sequences = list(examples.sequences)
        for number, (x, n_labels) in enumerate(zip(sequences, examples.label_counts, strict=True)):
            check_same_length(len(x), n_labels, "y", number)
        if not any(examples.label_counts):
            raise NoTokens
        self.functions = functions
        self.numbers = {name: n for n, name in enumerate(functions)} if isinstance(functions, Mapping) else {}
        self.found = found = call_functions(functions, self.numbers, examples.coder.sorted_labels(), sequences, 0, True)
        self.labels, self.corpus = examples.corpus(Batch(found.bounds, Entries(found.offsets, found.ids, found.values)))
        if not self.numbers:
            raise ValueError("there are no feature functions, or they yielded nothing")
        self.size = len(self.numbers)
        self.costs = np.diff(found.bounds) * len(self.labels) ** 2
        self.group_starts = np.arange(self.size + 1)
        self.group_counts = np.bincount(found.ids, minlength=self.size)
        largest = np.zeros(self.size)
        np.maximum.at(largest, found.ids, np.abs(found.values))
        self.weight_scale = weight_scale_of(largest, 1)
        self.noise = noise_of(self.corpus)
        self.has_extreme_sample_weights = has_extreme_sample_weights(self.corpus)

    def _add_slice(self, weights: Array, sequences: Array, gradient: Array) -> float:
        """Return some sequences' loss, and add its gradient: log Z of all paths, less that of those that fit."""
        scores = FunctionScores(self.found, len(self.labels), sequences)
        free = scores.lattice(weights)
        clamped = masked(free, self.corpus.log_mask(scores.tokens, len(self.labels)))
        both = zip(*map(_kernels.current().chain.pair_marginals, (free, clamped)), strict=True)
        losses, by_emissions, by_steps = (all_paths - fitting for all_paths, fitting in both)
        sample_weight = self.corpus.sample_weight[sequences]
        by_token = sample_weight[owners_of(free.bounds), None]
        scores.add_gradient(by_emissions * by_token, by_steps * by_token[:, None], gradient)
        return float(sample_weight @ losses)

    def add_gradient(self, weights: Array, sequences: Array, gradient: Array) -> float:
        runs = group_runs(bounds_of(self.costs[sequences]), SLICE_CELLS)
        return sum(self._add_slice(weights, sequences[first:last], gradient) for first, last in runs)

    def add_exact_gradient(self, weights: Array, gradient: Array) -> float:
        return self.add_gradient(weights, np.arange(len(self.costs)), gradient)

    def is_convex(self) -> bool:
        return not len(self.corpus.choices)

    def frequencies(self) -> None:
        return None

    def preconditioner(self, c2: float) -> Preconditioner:
        """Make a preconditioner with no families, since a function may score any labels. Means count as spread."""
        sums = ValueSums(*sum_values(self.found.ids, self.found.values, self.size, len(self.corpus.gold)))
        uncentred = sums._replace(values=np.zeros(self.size))
        return Preconditioner(uncentred, np.zeros(self.size, np.int64), typical_weight(self.corpus), c2)

    def evaluate(self, weights: Array, gradient: Array | None = None) -> float:
        total = np.zeros(self.size)
        loss = self.add_exact_gradient(weights, total)
        if gradient is not None:
            gradient[: self.size] = total
        return loss

    def occurrences(self, sequences: Array) -> Array:
        tokens = gather_runs(self.found.bounds, sequences)[0]
        return self.found.ids[gather_runs(self.found.offsets, tokens)[0]]

    def descent(self, weights: Array, rule: DescentRule, shares: Array, moments: Moments | None) -> GroupDescent:
        return GroupDescent(self.group_starts, self.occurrences, self.add_gradient, weights, rule, shares, moments)

    def scorer(self, weights: Array) -> FunctionScorer:
        return FunctionScorer(self.functions, self.numbers, self.labels, weights)

    def model(self, weights: Array) -> FunctionModel:
        return FunctionModel(self.scorer(weights))
