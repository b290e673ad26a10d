"""The public queries that every model of sequences has."""

from functools import partial
from typing import Any

import numpy as np

from .._core.arrays import Array, split_runs
from .._core.errors import Y_SHAPE
from .._core.limits import MAX_TOP_K
from .._core.settings import check_count
from .._data.sequences import Sequences
from .._data.text_reader import TextReader
from .._kernels.contract.chain import Query
from .._labels.coding import Label
from .._labels.spans import Span
from ..chain._lattice import MARGINALS, PATH
from . import text_queries
from .chain import Chain, RankedPaths, SequenceBatch


def _check_k(k: Any) -> int:
    return check_count("k", k, highest=MAX_TOP_K)


class Predictor:
    """A predictor puts users' queries to a chain."""

    _chain: Chain

    @property
    def labels(self) -> tuple[Label, ...]:
        """The labels as a tuple, in the order that arrays of probabilities and scores use."""
        return self._chain.labels

    def _reader_for(self, X: Sequences, allowed: Sequences | None) -> tuple[TextReader | None, Sequences]:
        """Give the reader of texts if X holds some and this model takes them, and X itself."""
        return None, X

    def tag(self, sequence: Any) -> list[Any]:
        """Find the best labels for one sequence."""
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
        chain = self._chain
        return chain.collect(lambda batch: chain.name(chain.answer(batch, PATH).path, batch), X, n_jobs, allowed)

    def predict_marginals(
        self, X: Sequences, *, n_jobs: int | None = -1, allowed: Sequences | None = None
    ) -> list[Array]:
        """Compute each token's probability of each label.

        Parameters
        ----------
        X, n_jobs, allowed
            As in `predict`. If the model has a `tokenizer`, X may be texts, whose tokens are that one's.

        Returns
        -------
        marginals : list of ndarray of shape (n_tokens, n_labels)
            One for each sequence, in float32. Columns are in the order of `labels`.
        """
        reader, X = self._reader_for(X, allowed)
        if reader:
            return text_queries.collect(partial(text_queries.marginals, self._chain), reader, X, n_jobs)
        return self._marginals_of_sequences(X, n_jobs, allowed)

    def _marginals_of_sequences(self, X: Sequences, n_jobs: int | None, allowed: Sequences | None) -> list[Array]:
        def work(batch: SequenceBatch) -> list[Array]:
            marginals = self._chain.answer(batch, MARGINALS).marginals
            return split_runs(marginals.astype(np.float32, copy=False), batch.bounds)

        return self._chain.collect(work, X, n_jobs, allowed)

    def predict_top_k(
        self, X: Sequences, k: int, *, n_jobs: int | None = -1, allowed: Sequences | None = None
    ) -> list[RankedPaths]:
        """Find the k most probable label lists for each sequence.

        Parameters
        ----------
        X, n_jobs, allowed
            As in `predict_marginals`.
        k : int
            From 1 to 10,000.

        Returns
        -------
        ranked : list of lists
            For each sequence, up to k pairs of labels and their log-probability, best first.
        """
        reader, X = self._reader_for(X, allowed)
        if reader:
            return text_queries.collect(partial(text_queries.top_k, self._chain, _check_k(k)), reader, X, n_jobs)
        return self._top_k_of_sequences(X, k, n_jobs, allowed)

    def _top_k_of_sequences(
        self, X: Sequences, k: int, n_jobs: int | None, allowed: Sequences | None
    ) -> list[RankedPaths]:
        return self._chain.collect(partial(self._chain.top_k, k=_check_k(k)), X, n_jobs, allowed)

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
        chain = self._chain
        query = Query(spans=chain.spelling.rules)
        return chain.collect(lambda batch: chain.spelling.list_spans(chain.answer(batch, query)), X, n_jobs, allowed)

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
        if y is None:
            raise ValueError(f"y is None, but it must be {Y_SHAPE}")
        return np.array(self._chain.collect(self._chain.log_prob, X, n_jobs, y, "y"))
