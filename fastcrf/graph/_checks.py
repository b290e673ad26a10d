"""Checks of the arrays that describe a graph."""

from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.checks import as_array
from .._kernels.contract.graph import MAX_ARITY


def first_true(flags: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(flags.argmax(), flags.shape)))


def as_variables(given: Any, n_variables: int) -> Array:
    """Check the variables of F factors, and return a copy of them, F x arity."""
    variables = as_array(given, "variables", "iu")
    if variables.ndim != 2 or not 0 < variables.shape[1] <= MAX_ARITY:
        raise ValueError(
            f"variables has the shape {variables.shape}, but needs a row of 1 to {MAX_ARITY} variables for each "
            "factor, as in [[0, 1]] for one pair, or [[0], [1]] for two unary factors"
        )
    if variables.size and not 0 <= variables.min() <= variables.max() < n_variables:
        at = first_true((variables < 0) | (variables >= n_variables))
        raise ValueError(f"factor {at[0]}: there is no variable {variables[at]}; the graph has {n_variables}, from 0")
    for axis in range(1, variables.shape[1]):
        if (repeats := variables[:, :axis] == variables[:, axis, None]).any():
            at = first_true(repeats)
            raise ValueError(f"factor {at[0]}: it lists variable {variables[at]} twice")
    return variables.astype(np.int32, order="C")
