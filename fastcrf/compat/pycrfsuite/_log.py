"""The lines of a training log, in CRFsuite's words, since programs print and parse them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._core.arrays import Array, owners_of
from ..._fitting.validation import decode
from ..._model.parameters import Parameters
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
        if isinstance(value, float):
            yield f"{name}: {value:f}"
        else:
            yield f"{name}: {int(value) if type(value) is bool else value}"


def _share(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, 1)


def holdout_scores(model: Parameters, held: Labelled) -> Iterator[str]:
    """Report on the held-out group. As in CRFsuite, a label that it lacks counts as 0 in the macro-average."""
    batch, gold = held
    n = len(model.labels)
    path = decode(model, batch)
    matches, predicted, wanted = (np.bincount(each, minlength=n) for each in (gold[path == gold], path, gold))
    precision = _share(matches, predicted)
    recall = _share(matches, wanted)
    scores = np.stack([precision, recall, _share(2 * precision * recall, precision + recall)], axis=1)
    yield "Performance by label (#match, #model, #ref) (precision, recall, F1):"
    for k, label in enumerate(model.labels):
        shown = ", ".join(f"{score:.4f}" if wanted[k] else "******" for score in scores[k])
        yield f"    {label}: ({matches[k]}, {predicted[k]}, {wanted[k]}) ({shown})"
    yield f"Macro-average precision, recall, F1: ({', '.join(f'{mean:f}' for mean in scores.mean(axis=0))})"
    n_sequences = len(batch.bounds) - 1
    n_wrong = len(np.unique(owners_of(batch.bounds)[path != gold]))
    for name, right, total in (("Item", matches.sum(), len(gold)), ("Instance", n_sequences - n_wrong, n_sequences)):
        yield f"{name} accuracy: {right} / {total} ({right / total:.4f})"
