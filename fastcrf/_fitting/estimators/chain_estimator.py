"""What the estimators of sequences share: validation, and prediction."""

from typing import Any

import numpy as np

from ..._core.arrays import Array
from ..._data.sequences import Sequences
from ..._labels.scoring import pair_up, token_accuracy
from ..._labels.spans import Span
from ..validation import ValidationSet
from .estimator import Estimator


class ChainEstimator(Estimator):
    def _validation_set(self, validation: Any) -> ValidationSet | None:
        if validation is None and self.patience is not None:
            raise ValueError("patience needs fit(..., validation=(X, y))")
        return None if validation is None else ValidationSet.read(validation)

    def predict(self, X: Sequences, *, n_jobs: Any = ..., allowed: Sequences | None = None) -> Array:
        """Find the best labels for each sequence.

        Parameters
        ----------
        X : iterable of sequences
            With the same kind of tokens as in `fit`.
        n_jobs : int or None, optional
            The number of threads. By default it is the estimator's.
        allowed : iterable of lists, default=None
            Shaped like y. A label fixes its token, a set narrows it to those labels, and None leaves it free.
            Probabilities are then conditional on `allowed`.

        Returns
        -------
        labels : ndarray of shape (n_sequences,)
            An object array of label lists.

        Raises
        ------
        NotFittedError
            Before `fit`.
        ValueError
            For bad input, or if every path of labels through some sequence is forbidden.
        """
        return np.fromiter(self._ask("predict", X, n_jobs=n_jobs, allowed=allowed), object)

    def predict_marginals(self, X: Sequences, *, n_jobs: Any = ..., allowed: Sequences | None = None) -> list[Array]:
        """Compute each token's probability of each label.

        Parameters
        ----------
        X, n_jobs, allowed
            As in `predict`.

        Returns
        -------
        marginals : list of ndarray of shape (n_tokens, n_labels)
            One for each sequence. Columns are in the order of `classes_`.
        """
        return self._ask("_marginals_of_sequences", X, n_jobs=n_jobs, allowed=allowed)

    def predict_top_k(
        self, X: Sequences, k: int, *, n_jobs: Any = ..., allowed: Sequences | None = None
    ) -> list[list[tuple[list[Any], float]]]:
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
        return self._ask("_top_k_of_sequences", X, k, n_jobs=n_jobs, allowed=allowed)

    def predict_spans(self, X: Sequences, *, n_jobs: Any = ..., allowed: Sequences | None = None) -> list[list[Span]]:
        """Find the spans that each sequence's best labels spell, with their probabilities.

        Parameters
        ----------
        X, n_jobs, allowed
            As in `predict`.

        Returns
        -------
        spans : list of lists of Span
            For each sequence, its spans in order. `Span` says how labels spell them.
        """
        return self._ask("predict_spans", X, n_jobs=n_jobs, allowed=allowed)

    def log_prob(self, X: Sequences, y: Sequences, *, n_jobs: Any = ...) -> Array:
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
        return self._ask("log_prob", X, y, n_jobs=n_jobs)

    def score(self, X: Sequences, y: Sequences, sample_weight: Any = None) -> float:
        """Compute the token accuracy of the predictions.

        Parameters
        ----------
        X, y
            Sequences and their true labels, as in `fit`.
        sample_weight : iterable of float, default=None
            For each sequence, how much each of its tokens counts.

        Returns
        -------
        accuracy : float
            The share of tokens with the right label, as `fastcrf.metrics.token_accuracy` counts it.
        """
        return token_accuracy(pair_up(y, self.predict(X)), sample_weight)
