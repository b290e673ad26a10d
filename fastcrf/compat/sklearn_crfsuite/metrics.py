"""scikit-learn's metrics over all tokens. Further keywords go to scikit-learn."""

from typing import Any

import numpy as np
from sklearn import metrics

from ..._core.in_step import in_step
from .utils import flatten

__all__ = [
    "flat_accuracy_score",
    "flat_classification_report",
    "flat_f1_score",
    "flat_fbeta_score",
    "flat_precision_score",
    "flat_recall_score",
    "sequence_accuracy_score",
]


def _aligned(y_true: Any, y_pred: Any) -> tuple[list[list[Any]], list[list[Any]]]:
    """Make a list of lists of each side, and check that they have equally many sequences."""
    pairs = list(in_step(map(list, y_true), map(list, y_pred), ("y_true", "y_pred")))
    return [true for true, _ in pairs], [predicted for _, predicted in pairs]


def _flat(y_true: Any, y_pred: Any) -> list[Any]:
    """Flatten each side to an array with a label for each token, and check that their sequences are equally long."""
    true_rows, predicted_rows = _aligned(y_true, y_pred)
    for number, (true, predicted) in enumerate(zip(true_rows, predicted_rows, strict=True)):
        if len(true) != len(predicted):
            raise ValueError(f"sequence {number} has {len(true)} labels in y_true but {len(predicted)} in y_pred")
    return [np.array(flatten(true_rows)), np.array(flatten(predicted_rows))]


def flat_accuracy_score(y_true: Any, y_pred: Any) -> float:
    """Compute the share of tokens with the right label.

    Parameters
    ----------
    y_true, y_pred : iterable of lists
        Each sequence's true labels, and its predicted ones.

    Returns
    -------
    accuracy : float
        From 0 to 1.

    Raises
    ------
    ValueError
        If the two differ in their number of sequences, or in a sequence's length.

    Examples
    --------
    >>> from fastcrf.compat.sklearn_crfsuite import metrics
    >>> float(metrics.flat_accuracy_score([["N", "V"], ["N", "N"]], [["N", "V"], ["N", "V"]]))
    0.75
    """
    return metrics.accuracy_score(*_flat(y_true, y_pred))


def flat_precision_score(y_true: Any, y_pred: Any, **kwargs: Any) -> Any:
    """Compute precision over all tokens: the share of a label's predictions that are right.

    Parameters
    ----------
    y_true, y_pred : iterable of lists
        As in `flat_accuracy_score`.
    **kwargs
        For `sklearn.metrics.precision_score`. Its `average` says how the labels' scores are combined.

    Returns
    -------
    precision : float or ndarray
        With `average=None`, one for each label.
    """
    return metrics.precision_score(*_flat(y_true, y_pred), **kwargs)


def flat_recall_score(y_true: Any, y_pred: Any, **kwargs: Any) -> Any:
    """Compute recall over all tokens: the share of a label's true tokens that are found.

    Parameters
    ----------
    y_true, y_pred : iterable of lists
        As in `flat_accuracy_score`.
    **kwargs
        For `sklearn.metrics.recall_score`. Its `average` says how the labels' scores are combined.

    Returns
    -------
    recall : float or ndarray
        With `average=None`, one for each label.
    """
    return metrics.recall_score(*_flat(y_true, y_pred), **kwargs)


def flat_f1_score(y_true: Any, y_pred: Any, **kwargs: Any) -> Any:
    """Compute F1 over all tokens: the harmonic mean of a label's precision and recall.

    Parameters
    ----------
    y_true, y_pred : iterable of lists
        As in `flat_accuracy_score`.
    **kwargs
        For `sklearn.metrics.f1_score`. Its `average` says how the labels' scores are combined.

    Returns
    -------
    f1 : float or ndarray
        With `average=None`, one for each label.

    Examples
    --------
    >>> from fastcrf.compat.sklearn_crfsuite import metrics
    >>> metrics.flat_f1_score([["N", "V"], ["N", "N"]], [["N", "V"], ["N", "V"]], average=None).round(2).tolist()
    [0.8, 0.67]
    """
    return metrics.f1_score(*_flat(y_true, y_pred), **kwargs)


def flat_fbeta_score(y_true: Any, y_pred: Any, beta: float, **kwargs: Any) -> Any:
    """Compute F-beta over all tokens: a weighted harmonic mean of a label's precision and recall.

    Parameters
    ----------
    y_true, y_pred : iterable of lists
        As in `flat_accuracy_score`.
    beta : float
        Above 1, recall counts for more than precision, and below 1 for less.
    **kwargs
        For `sklearn.metrics.fbeta_score`. Its `average` says how the labels' scores are combined.

    Returns
    -------
    fbeta : float or ndarray
        With `average=None`, one for each label.
    """
    return metrics.fbeta_score(*_flat(y_true, y_pred), beta=beta, **kwargs)


def flat_classification_report(y_true: Any, y_pred: Any, labels: Any = None, **kwargs: Any) -> Any:
    """Make a table of each label's precision, recall and F1, over all tokens.

    Parameters
    ----------
    y_true, y_pred : iterable of lists
        As in `flat_accuracy_score`.
    labels : list, default=None
        The labels to show, in order. By default it shows all.
    **kwargs
        For `sklearn.metrics.classification_report`.

    Returns
    -------
    report : str or dict
        A dict only with `output_dict=True`.
    """
    return metrics.classification_report(*_flat(y_true, y_pred), labels=labels, **kwargs)


def sequence_accuracy_score(y_true: Any, y_pred: Any) -> float:
    """Compute the share of sequences whose every label is right.

    Parameters
    ----------
    y_true, y_pred : iterable of lists
        As in `flat_accuracy_score`.

    Returns
    -------
    accuracy : float
        From 0 to 1. It is 0 if there are no sequences.
    """
    true_rows, predicted_rows = _aligned(y_true, y_pred)
    n_right = sum(true == predicted for true, predicted in zip(true_rows, predicted_rows, strict=True))
    return n_right / max(len(true_rows), 1)
