"""Stand-ins for what only the pickles of earlier releases hold."""

from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array
from .._features.templates import templates
from .._features.vectors import Vectors
from .._kernels.contract.learning import Moments


class Cache:
    """It takes the place of a cache, which its owner's upgrade drops."""


class MacroTemplates:
    """Pickles called its one method."""

    _of = templates.MacroTemplates._from_texts


class Scopes(NamedTuple):
    """This is a group of a factor graph's factors, in the release 0ca8314."""

    variables: Array
    shape: tuple[int, ...]
    is_potts: bool


class StreamState(NamedTuple):
    """This is what an estimator had of its stream, beside its `model_`."""

    n_sequences: int
    epochs_done: float
    moments: Moments | None
    random: np.random.Generator


def vectors(*fields: Any) -> Vectors:
    names = ("data", "offsets", "are_whole", "functions", "dim", "digest", "rows")
    table = Vectors.__new__(Vectors)
    table._restore(dict(zip(names, fields, strict=True)))
    return table
