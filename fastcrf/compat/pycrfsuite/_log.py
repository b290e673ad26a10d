"""The lines of a training log, in CRFsuite's words, since programs print and parse them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ... import _kernels
from ..._kernels.arrays import Array, owners_of
from ..._parameters import Parameters
from ._data import Labelled

TITLES = {
    "lbfgs": "L-BFGS optimization",
    "l2sgd": "Stochastic Gradient Descent (SGD)",
    "ap": "Averaged perceptron",
    "pa": "Passive Aggressive",
    "arow": "Adaptive Regularization of Weights (AROW)",
}


def listed(values: dict[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        yield (
            f"{name}: {value:f}"
            if isinstance(value, float)
            else f"{name}: {int(value) if type(value) is bool else value}"
        )


def _share(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, 1)


def holdout_scores(model: Parameters, held: Labelled) -> Iterator[str]:
    """As in CRFsuite, the macro-average is over all labels, and one that the group lacks counts as 0."""
    (batch, gold), n = held, len(model.labels)
    path = _kernels.current().tagger(None, model.structure, model.weights, model.labels).decode(batch)
    matches, predicted, wanted = (np.bincount(each, minlength=n) for each in (gold[path == gold], path, gold))
    precision, recall = _share(matches, predicted), _share(matches, wanted)
    scores = np.stack([precision, recall, _share(2 * precision * recall, precision + recall)], axis=1)
    yield "Performance by label (#match, #model, #ref) (precision, recall, F1):"
    for k, label in enumerate(model.labels):
        shown = ", ".join(f"{score:.4f}" if wanted[k] else "******" for score in scores[k])
        yield f"    {label}: ({matches[k]}, {predicted[k]}, {wanted[k]}) ({shown})"
    yield f"Macro-average precision, recall, F1: ({', '.join(f'{mean:f}' for mean in scores.mean(axis=0))})"
    n_sequences, n_wrong = len(batch.bounds) - 1, len(np.unique(owners_of(batch.bounds)[path != gold]))
    for name, right, total in (("Item", matches.sum(), len(gold)), ("Instance", n_sequences - n_wrong, n_sequences)):
        yield f"{name} accuracy: {right} / {total} ({right / total:.4f})"
