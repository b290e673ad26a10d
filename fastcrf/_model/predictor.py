"""The predictions of any chain model. X is read a piece at a time, and each piece is scored once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .. import _kernels
from .._core.arrays import Array, split_runs
from .._core.checks import iterate
from .._core.errors import Y_SHAPE, unequal_counts
from .._core.limits import MAX_TOP_K
from .._core.settings import check_count
from .._core.threads import map_in_order
from .._data.sequences import Sequences, iterate_sequences
from .._kernels.contract.chain import Answer, Lattice, Query
from .._kernels.likelihood import log_ratio
from .._labels.coding import Label, log_mask_of
from .._labels.spans import Span, SpanSpelling
from ..chain import _lattice
from ..chain._lattice import LOG_Z, MARGINALS, PATH

Result = TypeVar("Result")
RankedPaths = list[tuple[list[Any], float]]


class Piece(NamedTuple):
    """Some consecutive sequences of X."""

    given: Any  # as the model's reader made them: Tokens, say
    first: int = 0  # the number of the first in X
    log_mask: Array | None = None  # N x L, from an argument that is shaped like y

    @property
    def bounds(self) -> Array:
        return self.given.bounds


class Predictor(ABC):
    """The queries of a model of sequences. A subclass says how sequences are read and scored."""

    _labels: tuple[Label, ...]

    @abstractmethod
    def _read(self, sequences: Iterator[Any], first: int) -> Any:
        """The next few sequences; none at the end."""

    @abstractmethod
    def _score(self, given: Any) -> Lattice: ...

    def _infer(self, given: Any, query: Query, log_mask: Array | None = None) -> Answer:
        return _lattice.infer(_lattice.masked(self._score(given), log_mask), query)

    @property
    def labels(self) -> tuple[Label, ...]:
        """The labels as a tuple, in the order that arrays of probabilities and scores use."""
        return self._labels

    @cached_property
    def _label_numbers(self) -> dict[Label, int]:
        return {label: number for number, label in enumerate(self._labels)}

    @cached_property
    def _spelling(self) -> SpanSpelling:
        return SpanSpelling(self._labels)

    def _pieces(self, X: Sequences, labels: Sequences | None, name: str) -> Iterator[Piece]:
        """`labels` is shaped like y, and errors call it `name`."""
        sequences = iterate_sequences(X)
        rows = None if labels is None else iterate(labels, name)
        first = 0
        while True:
            given = self._read(sequences, first)
            n_sequences = len(given.bounds) - 1
            if not n_sequences:
                break
            log_mask = None
            if rows is not None:
                taken = list(islice(rows, n_sequences))
                if len(taken) < n_sequences:
                    raise unequal_counts("X", name, first + len(taken))
                log_mask = log_mask_of(taken, given.bounds, self._label_numbers, name, first)
            yield Piece(given, first, log_mask)
            first += n_sequences
        for _ in rows or ():
            raise unequal_counts(name, "X", first)

    def _collect(
        self,
        work: Callable[[Piece], list[Result]],
        X: Sequences,
        n_jobs: int | None,
        labels: Sequences | None,
        name: str = "allowed",
    ) -> list[Result]:
        results = []
        for part in map_in_order(work, self._pieces(X, labels, name), n_jobs):
            results += part
        return results

    def _answer(self, piece: Piece, query: Query) -> Answer:
        """Raises where a sequence has no allowed path."""
        answer = self._infer(piece.given, query, piece.log_mask)
        if answer.path is None:
            _lattice.require_finite(answer.log_z, piece.first)
        else:
            _lattice.require_paths(answer.path, piece.bounds, piece.first)
        return answer

    def _name(self, path: Array, piece: Piece) -> list[list[Label]]:
        return _kernels.current().text.name_labels(path, piece.bounds, self._labels)

    def _top_k(self, piece: Piece, k: int) -> list[RankedPaths]:
        lattice = _lattice.masked(self._score(piece.given), piece.log_mask)
        log_z = _lattice.require_finite(_lattice.infer(lattice, LOG_Z).log_z, piece.first)
        paths = _kernels.current().chain.top_k(lattice, k)
        log_probs = log_ratio(_lattice.ranked_scores(lattice, paths), log_z)
        named = [self._name(np.maximum(path, 0), piece) for path in paths]
        return [
            [(ranked[s], log_prob) for ranked, log_prob in zip(named, column, strict=True) if log_prob > -np.inf]
            for s, column in enumerate(log_probs.T.tolist())
        ]

    def tag(self, sequence: Any) -> list[Any]:
        """The best labels for one sequence."""
        return self.predict([sequence], n_jobs=1)[0]

    def predict(self, X: Sequences, *, n_jobs: int | None = -1, allowed: Sequences | None = None) -> list[list[Any]]:
        """Find the best labels for each sequence.

        Parameters
        ----------
        X : iterable of sequences
            With the kind of tokens that the model was trained on; see `CRF.fit`.
        n_jobs : int or None, default=-1
            The number of threads. -1 is all the cores that the process may use, and None follows joblib's setting.
        allowed : iterable of lists, default=None
            For each sequence, an entry for each token. A label fixes its token, a set narrows it to those labels, and
            None leaves it free. Probabilities are then conditional on `allowed`.

        Returns
        -------
        labels : list of lists
            For each sequence, a label for each token.

        Raises
        ------
        ValueError
            For bad input, or if every path of labels through some sequence is forbidden.
        """
        return self._collect(lambda piece: self._name(self._answer(piece, PATH).path, piece), X, n_jobs, allowed)

    def predict_marginals(
        self, X: Sequences, *, n_jobs: int | None = -1, allowed: Sequences | None = None
    ) -> list[Array]:
        """Compute each token's probability of each label.

        Parameters
        ----------
        X, n_jobs, allowed
            As in `predict`.

        Returns
        -------
        marginals : list of ndarray of shape (n_tokens, n_labels)
            One for each sequence, in float32. Columns are in the order of `labels`.
        """

        def work(piece: Piece) -> list[Array]:
            return split_runs(self._answer(piece, MARGINALS).marginals.astype(np.float32, copy=False), piece.bounds)

        return self._collect(work, X, n_jobs, allowed)

    def predict_top_k(
        self, X: Sequences, k: int, *, n_jobs: int | None = -1, allowed: Sequences | None = None
    ) -> list[RankedPaths]:
        """Find the k most probable label lists for each sequence.

        Parameters
        ----------
        X, n_jobs, allowed
            As in `predict`.
        k : int
            From 1 to 10,000.

        Returns
        -------
        ranked : list of lists
            For each sequence, up to k pairs of labels and their log-probability, best first.
        """
        k = check_count("k", k, highest=MAX_TOP_K)
        return self._collect(lambda piece: self._top_k(piece, k), X, n_jobs, allowed)

    def predict_spans(
        self, X: Sequences, *, n_jobs: int | None = -1, allowed: Sequences | None = None
    ) -> list[list[Span]]:
        """Find the spans that each sequence's best labels spell, with their probabilities.

        Parameters
        ----------
        X, n_jobs, allowed
            As in `predict`.

        Returns
        -------
        spans : list of lists of Span
            For each sequence, its spans in order. Without prefixes such as B-, a span is a run of one label other than
            O.
        """
        query = Query(spans=self._spelling.rules)
        return self._collect(lambda piece: self._spelling.list_spans(self._answer(piece, query)), X, n_jobs, allowed)

    def log_prob(self, X: Sequences, y: Sequences, *, n_jobs: int | None = -1) -> Array:
        """Compute log p(y | x) for each sequence.

        Parameters
        ----------
        X, n_jobs
            As in `predict`.
        y : iterable of lists
            A label for each token. With None or a set for a token, all the labels that fit count together.

        Returns
        -------
        log_prob : ndarray of shape (n_sequences,)
            It is -inf for a sequence with a label that is forbidden, or that the model does not know.
        """

        def work(piece: Piece) -> list[float]:
            free = self._score(piece.given)
            clamped = _lattice.masked(free, piece.log_mask)
            return log_ratio(_lattice.infer(clamped, LOG_Z).log_z, _lattice.infer(free, LOG_Z).log_z).tolist()

        if y is None:
            raise ValueError(f"y is None, but it must be {Y_SHAPE}")
        return np.array(self._collect(work, X, n_jobs, y, "y"))
