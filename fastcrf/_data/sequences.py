"""Sequences as users pass them, and as the readers of texts and files give them."""

from collections.abc import Iterable, Iterator
from itertools import tee
from operator import itemgetter
from typing import Any, NamedTuple

from .._core.checks import is_iterable
from .._core.errors import X_SHAPE
from .._kernels.contract.text import Tokens

Sequences = Iterable[Any]


class LabelledTokens(NamedTuple):
    """Labelled tokens are a batch of sequences to train on."""

    tokens: Tokens
    labels: list[list[Any]]  # for each sequence, as in y
    weights: list[float] | None = None  # for each sequence. None is 1


def iterate_sequences(X: Any) -> Iterator[Any]:
    """Iterate over X, unless it has a shape that people pass by mistake."""
    if isinstance(X, str | bytes) or not is_iterable(X):
        raise ValueError(f"X is a {type(X).__name__}. {X_SHAPE}; text.split() or list(text) makes a sequence")
    if type(X) is list and X and all(type(each) is tuple and len(each) == 1 and type(each[0]) is str for each in X):
        raise ValueError(f"X looks like one sequence of one-column tokens; pass [X]. {X_SHAPE}")
    return iter(X)


def unzip(rows: Iterable[Any], n_fields: int) -> list[Iterator[Any]]:
    """Make a stream of each field. Read in step, they hold only a few rows."""
    return [map(itemgetter(field), copy) for field, copy in enumerate(tee(rows, n_fields))]
