"""What every reader of users' sequences agrees on: the unusual containers, and the words of each error."""

import numbers
import reprlib
import warnings
from collections.abc import Collection, Mapping, Set
from typing import Any

import numpy as np

from ..._core.arrays import Array
from ..._core.checks import MASKED, as_list, check_sequence_length, is_iterable, is_masked, is_matrix
from ..._core.errors import X_SHAPE, InputError, sequence_error
from ..._core.limits import MAX_NESTING, MAX_VALUE


def as_token_list(sequence: Any, number: int) -> list[Any]:
    """List the tokens of a sequence that need not be a list."""
    if isinstance(sequence, str | bytes):
        advice = "use text.split() for words or list(text) for characters, or give whole texts to predict_entities"
        raise sequence_error(
            number, f"is the string {reprlib.repr(sequence)}, not a list of tokens: {advice}. {X_SHAPE}"
        )
    if isinstance(sequence, Mapping | Set) or not is_iterable(sequence):
        raise sequence_error(number, f"is a {type(sequence).__name__}, not a list of tokens. {X_SHAPE}")
    if is_masked(sequence):
        raise sequence_error(number, MASKED)
    if is_matrix(sequence):
        raise sequence_error(number, "is a numeric matrix, but this model takes raw tokens or attributes")
    if getattr(sequence, "ndim", None) == 2:  # iterating a data frame would give its column names
        check_sequence_length(sequence.shape[0], number)
        return [tuple(row) for row in np.asarray(sequence).tolist()]
    return as_list(sequence, number)


def wrong_token(token: Any, n_columns: int, sequence: int, position: int) -> InputError:
    wanted = "1 column (a str)" if n_columns == 1 else f"{n_columns} columns (a tuple of str)"
    problem = f"this model takes raw tokens of {wanted}, but got {reprlib.repr(token)}. {X_SHAPE}"
    return InputError(problem, sequence, position)


def other_item(token: Any, follows_crfsuite: bool, sequence: int, position: int) -> list[Any]:
    """List the attributes of a token that is no mapping, list or set, where CRFsuite's rules allow such a token."""
    if follows_crfsuite and isinstance(token, Collection) and getattr(token, "ndim", 1) == 1:
        if isinstance(token, str) and len(token) > 1:
            warnings.warn(f"an item is a str, so each of its characters is an attribute. {X_SHAPE}", stacklevel=2)
        return list(token)
    problem = f"this model takes attributes (a dict, or a list or set of str), but got {reprlib.repr(token)}"
    raise InputError(f"{problem}. {X_SHAPE}", sequence, position)


def wrong_name(name: Any, sequence: int, position: int) -> InputError:
    advice = ". For a vector, pass an array, as in np.array([0.1, 0.2])" if isinstance(name, numbers.Real) else ""
    return InputError(f"an attribute's name is a str, not {reprlib.repr(name)}{advice}", sequence, position)


def too_deep(sequence: int, position: int) -> InputError:
    return InputError(f"attributes nest more than {MAX_NESTING} deep", sequence, position)


def _is_block(value: Any) -> bool:
    if not isinstance(value, np.ndarray) or value.ndim != 1 or value.dtype.kind not in "biuf":
        return False
    return not value.size or -MAX_VALUE <= float(value.min()) <= float(value.max()) <= MAX_VALUE


def _is_finite_decimal(value: Any) -> bool:
    from decimal import Decimal

    return isinstance(value, Decimal) and value.is_finite()


def as_numbers(value: Any, follows_crfsuite: bool, sequence: int, position: int, key: bytes) -> float | Array:
    """Check a feature's value, and return it as a float, or as a float32 copy of a dense block."""
    advice = (
        f"Use a str, a finite number within ±{MAX_VALUE:g}, a dict, a list or set of str, "
        "or a 1-D NumPy array of such numbers"
    )
    if is_masked(value):
        raise InputError(f"the array {MASKED}", sequence, position, key)
    if follows_crfsuite and not isinstance(value, np.generic) and _is_finite_decimal(value):
        value = float(value)
    if isinstance(value, numbers.Real | np.bool_):
        number: Any = value.item() if isinstance(value, np.generic) else value
        if -MAX_VALUE <= number <= MAX_VALUE:
            return float(number)
    elif follows_crfsuite:
        advice = "Use a str, a number, a dict, or a list or set of str. fastcrf.CRF takes arrays too"
    elif _is_block(value):
        return np.array(value, np.float32)
    raise InputError(f"{reprlib.repr(value)} is not a feature value. {advice}", sequence, position, key)
