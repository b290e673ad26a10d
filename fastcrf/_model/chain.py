"""The step from scores to labels and spans, for any scorer. X is read a batch at a time, and each is scored once."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from .. import _kernels
from .._core.arrays import Array
from .._core.checks import iterate
from .._core.errors import unequal_counts
from .._core.threads import map_in_order
from .._data.sequences import Sequences, iterate_sequences
from .._kernels.contract.chain import Answer, Lattice, Query
from .._kernels.contract.text import Tokens
from .._kernels.likelihood import log_ratio
from .._labels.coding import Label, log_mask_of
from .._labels.spans import SpanSpelling
from ..chain import _lattice
from ..chain._lattice import LOG_Z

Result = TypeVar("Result")
RankedPaths = list[tuple[list[Any], float]]


class SequenceScorer(Protocol):
    """A sequence scorer reads users' sequences into inputs of its own, such as `Tokens`, and scores those."""

    labels: tuple[Label, ...]
    batch_tokens: int  # whose lattice is small enough to hold at once

    def read(self, sequences: Iterator[Any], first: int) -> Any:
        """Read the next few sequences, or none at the end. Errors count them from `first`."""

    def lattice(self, inputs: Any) -> Lattice: ...

    def infer(self, inputs: Any, query: Query, log_mask: Array | None = None) -> Answer: ...


class SequenceBatch(NamedTuple):
    """A batch is some consecutive sequences of X."""

    inputs: Any  # as the scorer takes them
    first: int = 0  # the number of the first in X
    log_mask: Array | None = None  # N x L, from an argument that is shaped like y

    @property
    def bounds(self) -> Array:
        return self.inputs.bounds


def rank_paths(lattice: Lattice, k: int, labels: tuple[Any, ...], first: int) -> list[RankedPaths]:
    """List each sequence's k best paths and their log-probabilities. Errors count sequences from `first`."""
    log_z = _lattice.require_finite(_lattice.infer(lattice, LOG_Z).log_z, first)
    paths = _kernels.current().chain.top_k(lattice, k)
    log_probs = log_ratio(_lattice.ranked_scores(lattice, paths), log_z)
    named = [_kernels.current().text.name_labels(np.maximum(path, 0), lattice.bounds, labels) for path in paths]
    return [
        [(ranked[s], log_prob) for ranked, log_prob in zip(named, column, strict=True) if log_prob > -np.inf]
        for s, column in enumerate(log_probs.T.tolist())
    ]


class Chain:
    """A chain answers queries on batches, and knows what its labels are called and how they spell spans."""

    def __init__(self, scorer: SequenceScorer) -> None:
        self.scorer = scorer
        self.labels = scorer.labels

    @cached_property
    def label_numbers(self) -> dict[Label, int]:
        return {label: number for number, label in enumerate(self.labels)}

    @cached_property
    def spelling(self) -> SpanSpelling:
        return SpanSpelling(self.labels)

    def read_one(self, sequence: Any) -> SequenceBatch:
        return SequenceBatch(self.scorer.read(iter([sequence]), 0))

    def _read_all(self, X: Sequences) -> Iterator[Any]:
        sequences = iterate_sequences(X)
        first = 0
        while len((inputs := self.scorer.read(sequences, first)).bounds) > 1:
            yield inputs
            first += len(inputs.bounds) - 1

    def batches(self, X: Sequences, labels: Sequences | None = None, name: str = "allowed") -> Iterator[SequenceBatch]:
        """Read X in batches. `labels` is shaped like y, and errors call it `name`."""
        rows = None if labels is None else iterate(labels, name)
        first = 0
        for inputs in self._read_all(X):
            n_sequences = len(inputs.bounds) - 1
            log_mask = None
            if rows is not None:
                taken = list(islice(rows, n_sequences))
                if len(taken) < n_sequences:
                    raise unequal_counts("X", name, first + len(taken))
                log_mask = log_mask_of(taken, inputs.bounds, self.label_numbers, name, first)
            yield SequenceBatch(inputs, first, log_mask)
            first += n_sequences
        if rows is not None and list(islice(rows, 1)):
            raise unequal_counts(name, "X", first)

    def collect(
        self,
        work: Callable[[SequenceBatch], list[Result]],
        X: Sequences,
        n_jobs: int | None,
        labels: Sequences | None,
        name: str = "allowed",
    ) -> list[Result]:
        """Do some work on each batch of X, on threads, and join the results in order."""
        results = []
        for part in map_in_order(work, self.batches(X, labels, name), n_jobs):
            results += part
        return results

    def answer(self, batch: SequenceBatch, query: Query) -> Answer:
        """Answer a query, or raise where a sequence has no allowed path."""
        answer = self.scorer.infer(batch.inputs, query, batch.log_mask)
        if answer.path is None:
            _lattice.require_finite(answer.log_z, batch.first)
        else:
            _lattice.require_paths(answer.path, batch.bounds, batch.first)
        return answer

    def name(self, path: Array, batch: SequenceBatch) -> list[list[Label]]:
        """Turn labels' numbers into a list of labels for each sequence."""
        return _kernels.current().text.name_labels(path, batch.bounds, self.labels)

    def _top_k(self, batch: SequenceBatch, k: int) -> list[RankedPaths]:
        lattice = _lattice.masked(self.scorer.lattice(batch.inputs), batch.log_mask)
        return rank_paths(lattice, k, self.labels, batch.first)

    def top_k(self, batch: SequenceBatch, k: int) -> list[RankedPaths]:
        """Rank each sequence's k best paths."""
        if not isinstance(batch.inputs, Tokens) or batch.log_mask is not None:
            return self._top_k(batch, k)
        # `Tokens` from a file come in larger batches than `read` gives, whose whole lattice may not fit.
        runs = batch.inputs.in_passages(self.scorer.batch_tokens)
        parts = (SequenceBatch(tokens, batch.first + first) for first, tokens in runs)
        return [ranked for part in parts for ranked in self._top_k(part, k)]

    def log_prob(self, batch: SequenceBatch) -> list[float]:
        """Compute the log-probability that each sequence's labels are among those of the batch's mask."""
        free = self.scorer.lattice(batch.inputs)
        clamped = _lattice.masked(free, batch.log_mask)
        return log_ratio(_lattice.infer(clamped, LOG_Z).log_z, _lattice.infer(free, LOG_Z).log_z).tolist()
