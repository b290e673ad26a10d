"""Sequences as users pass them, and as the readers of texts and files give them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import bounds_of
from .._core.checks import is_iterable
from .._core.errors import X_SHAPE
from .._core.strings import Strings
from .._kernels.contract.text import Tokens
from .texts import end_to_end

Sequences = Iterable[Any]


class LabelledTokens(NamedTuple):
    """Labelled tokens are a batch of sequences to train on."""

    tokens: Tokens
    labels: list[list[Any]]  # for each sequence, as in y
    weights: list[float] | None = None  # for each sequence. None is 1


def labelled_words(X: list[list[Any]], y: list[list[Any]]) -> LabelledTokens:
    """Make a batch of checked sequences, whose tokens are each a str or a tuple of one."""
    words = end_to_end([token if isinstance(token, str) else token[0] for sequence in X for token in sequence])
    return LabelledTokens(Tokens((words,), bounds_of(list(map(len, X)))), y)


def join_tokens(parts: Sequence[Tokens]) -> Tokens:
    """Lay the columns, the sequences and the texts of some batches end to end."""
    if len(parts) == 1:
        return parts[0]
    columns = tuple(map(Strings.joined, zip(*(part.columns for part in parts), strict=True)))
    texts = [np.arange(len(part.bounds)) if part.text_bounds is None else part.text_bounds for part in parts]
    bounds, text_bounds = (
        bounds_of(np.concatenate(list(map(np.diff, each)))) for each in ([part.bounds for part in parts], texts)
    )
    return Tokens(columns, bounds, text_bounds=text_bounds)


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
