"""The textbook's features: functions f(y_prev, y, x, i), with one weight each."""

import reprlib
from array import array
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, bounds_of
from .._core.errors import InputError, located, place_of
from .._core.limits import MAX_VALUE

Functions = Mapping[Any, Callable[..., float]] | Callable[..., Iterable[tuple[Any, float]]]


class FunctionValues(NamedTuple):
    """A record of values lists, by token, the functions' values that are not 0."""

    bounds: Array  # sequences + 1
    offsets: Array  # tokens + 1, into the next three
    ids: Array  # of the functions
    cells: Array  # y_prev * L + y, with y_prev = 0 at a first token
    values: Array


def call_functions(
    functions: Functions, numbers: dict[Any, int], labels: tuple[Any, ...], X: list[Any], first: int, learn: bool
) -> FunctionValues:
    """Call every function once at each token and pair of labels. `numbers` has the id of each function's name."""
    openings = [(None, label) for label in labels]
    steps = list(product(labels, labels))
    offsets = array("q", [0])
    ids = array("i")
    cells = array("i")
    values = array("d")
    for sequence, x in enumerate(X, first):
        for i in range(len(x)):
            for cell, step in enumerate(steps if i else openings):
                if isinstance(functions, Mapping):
                    found: Any = [(name, function(*step, x, i)) for name, function in functions.items()]
                else:
                    found = functions(*step, x, i)
                for name, value in found:
                    is_real = isinstance(value, (float, int, Real, np.bool_))
                    if not is_real or not -MAX_VALUE <= value <= MAX_VALUE:
                        problem = f"{reprlib.repr(value)} for the labels {step} is not a finite number"
                        error = InputError(f"{problem} within ±{MAX_VALUE:g}", sequence, i)
                        raise located(error, f"{place_of(error)}, function {name!r}")
                    number = numbers.setdefault(name, len(numbers)) if learn else numbers.get(name)
                    if value and number is not None:
                        ids.append(number)
                        cells.append(cell)
                        values.append(value)
            offsets.append(len(ids))
    return FunctionValues(bounds_of([len(x) for x in X]), *map(np.asarray, (offsets, ids, cells, values)))
