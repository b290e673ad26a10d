"""The model of a FunctionCRF."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._core.arrays import Array, bounds_of, ends_of, gather_runs
from .._core.pickling import STORED, Versioned, pickled_in
from .._features.feature_functions import Functions, FunctionValues, call_functions
from .._kernels.contract.chain import Answer, Lattice, Query
from .._kernels.contract.inputs import as_token_list
from .._labels.coding import Label
from ..chain import _lattice
from .chain import Chain
from .predictor import Predictor

BATCH_CALLS = 1 << 16  # tokens x pairs of labels that are read at once


class FunctionScores:
    """Some sequences' scores are linear in the weights: steps.flat[cells] += values * weights[ids].

    The steps are N x L x L. At a first token, their first row stands for the emissions.
    """

    def __init__(self, found: FunctionValues, n_labels: int, sequences: Array) -> None:
        tokens, lengths = gather_runs(found.bounds, sequences)
        listed, counts = gather_runs(found.offsets, tokens)
        self.tokens = tokens
        self.shape = (len(tokens), n_labels, n_labels)
        self.bounds = bounds_of(lengths)
        self.firsts = ends_of(self.bounds)[0]
        self.cells = np.repeat(np.arange(len(tokens)) * n_labels**2, counts) + found.cells[listed]
        self.ids = found.ids[listed]
        self.values = found.values[listed]

    def lattice(self, weights: Array) -> Lattice:
        sums = np.bincount(self.cells, self.values * weights[self.ids], np.prod(self.shape))
        steps = sums.astype(np.float64).reshape(self.shape)
        emissions = np.zeros(self.shape[:2])
        emissions[self.firsts] = steps[self.firsts, 0]
        return Lattice(emissions, steps, self.bounds)

    def add_gradient(self, by_emissions: Array, by_steps: Array, gradient: Array) -> None:
        """Add the gradient by the weights, given that by the lattice's scores. It overwrites `by_steps`."""
        by_steps[self.firsts, 0] = by_emissions[self.firsts]
        np.add.at(gradient, self.ids, self.values * by_steps.ravel()[self.cells])


class FunctionScorer:
    """A function scorer scores sequences by calling users' functions. `numbers` has the id of each one's name."""

    def __init__(self, functions: Functions, names: Iterable[Any], labels: tuple[Label, ...], weights: Array) -> None:
        self.functions = functions
        self.numbers = {name: number for number, name in enumerate(names)}
        self.labels = labels
        self.weights = weights.astype(np.float64)
        self.batch_tokens = BATCH_CALLS // len(labels) ** 2

    def read(self, sequences: Iterator[Any], first: int) -> FunctionValues:
        X = []
        room = self.batch_tokens
        for number, x in enumerate(sequences, first):
            # The functions get the user's own object wherever it can be indexed.
            X.append(x if isinstance(x, list | tuple | np.ndarray) else as_token_list(x, number))
            room -= len(X[-1]) + 1
            if room <= 0:
                break
        return call_functions(self.functions, self.numbers, self.labels, X, first, False)

    def lattice(self, inputs: FunctionValues) -> Lattice:
        return FunctionScores(inputs, len(self.labels), np.arange(len(inputs.bounds) - 1)).lattice(self.weights)

    def infer(self, inputs: FunctionValues, query: Query, log_mask: Array | None = None) -> Answer:
        return _lattice.infer(_lattice.masked(self.lattice(inputs), log_mask), query)


@pickled_in(STORED)
class FunctionModel(Versioned, Predictor):
    """A function model is what a `FunctionCRF` trains."""

    def __init__(self, scorer: FunctionScorer) -> None:
        self._scorer = scorer
        self._chain = Chain(scorer)

    @property
    def weights(self) -> dict[Any, float]:
        return dict(zip(self._scorer.numbers, self._scorer.weights.tolist(), strict=True))

    def _state(self) -> dict[str, Any]:
        scorer = self._scorer
        return {
            "functions": scorer.functions,
            "names": list(scorer.numbers),
            "labels": scorer.labels,
            "weights": scorer.weights,
        }

    def _restore(self, state: dict[str, Any]) -> None:
        FunctionModel.__init__(self, FunctionScorer(**state))
