"""From the array-like and list-like things that users pass to ones that can be trusted."""

import operator
import reprlib
from collections.abc import Iterable, Iterator
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np

from .arrays import Array
from .errors import InputError, sequence_error
from .in_step import in_step
from .limits import MAX_TOKENS, MAX_VALUE

MASKED = "has masked entries. Fill them first, as with .filled(0)"


def is_masked(given: Any) -> bool:
    """Tell whether this is one of NumPy's masked arrays, or a list of them, and hides anything.

    np.asarray would drop the mask.
    """
    if type(given) in (list, tuple):
        return bool(given) and type(given[0]) not in (int, float) and any(map(is_masked, given))
    return type(given) is not np.ndarray and isinstance(given, np.ndarray) and np.ma.is_masked(given)


def as_array(given: Any, name: str, kinds: str | None = None) -> Array:
    """Make an array of an argument, and refuse ragged rows and masked entries.

    `kinds` lists the letters of the NumPy types allowed.
    """
    try:
        array = np.asarray(given)
    except ValueError:
        raise ValueError(f"{name} has rows of unequal lengths") from None
    if is_masked(given):
        raise ValueError(f"{name} {MASKED}")
    if kinds and array.dtype.kind not in kinds:
        if array.size:
            raise ValueError(f"{name} must hold {'real numbers' if 'f' in kinds else 'integers'}, not {array.dtype}")
        return np.zeros(array.shape, np.float64 if "f" in kinds else np.int64)
    return array


def is_sparse(given: Any) -> bool:
    """Tell whether this is one of SciPy's sparse matrices. Asking SciPy would mean importing it."""
    return hasattr(given, "tocsr")


def as_csr(matrix: Any, name: str) -> Any:
    """Check a sparse matrix, and convert it to CSR.

    SciPy's constructors take any indices, and its conversions then trust them.
    """
    try:
        if hasattr(matrix, "check_format"):
            matrix.check_format()
        return matrix.tocsr()
    except ValueError as error:
        raise ValueError(f"{name} is a malformed sparse matrix: {error}") from None


def is_matrix(sequence: Any) -> bool:
    """Tell whether this is a 2-D numeric array, data frame or sparse matrix."""
    if getattr(sequence, "ndim", None) != 2:
        return False
    return is_sparse(sequence) or np.asarray(sequence).dtype.kind in "biuf"


def _has_rows(sparse: Any) -> bool:
    """Tell whether it is safe to iterate over a sparse matrix's rows.

    SciPy iterates by indexing, which some formats lack, and trusts the indices.
    """
    try:
        if hasattr(sparse, "check_format"):
            sparse.check_format()
        next(iter(sparse), None)  # older versions cannot index a sparse array's row
    except (NotImplementedError, TypeError, ValueError):
        return False
    return hasattr(sparse, "__getitem__")


def is_iterable(given: Any) -> bool:
    if is_sparse(given) and not _has_rows(given):
        return False
    return isinstance(given, Iterable) and getattr(given, "ndim", 1) != 0


def iterate(given: Any, name: str) -> Iterator[Any]:
    if not is_iterable(given):
        raise ValueError(f"{name} must be a list or another iterable, not {reprlib.repr(given)}")
    return iter(given.to_pylist() if hasattr(given, "to_pylist") else given)  # Arrow's scalars equal no Python object


def as_strings(name: str, given: Iterable[str]) -> tuple[str, ...]:
    listed = tuple(given) if is_iterable(given) and not isinstance(given, str) else None
    if listed is None or not all(isinstance(each, str) for each in listed):
        raise ValueError(f"{name} must be a list of str")
    return listed


def check_sequence_length(n_tokens: int, sequence: int) -> None:
    if n_tokens > MAX_TOKENS:
        raise sequence_error(sequence, f"has more than {MAX_TOKENS:,} tokens: split it")


def as_list(items: Iterable[Any], sequence: int) -> list[Any]:
    """List one sequence's tokens or labels, and refuse an endless iterator."""
    check_sequence_length(operator.length_hint(items), sequence)
    listed = list(islice(items, MAX_TOKENS + 1))
    check_sequence_length(len(listed), sequence)
    return listed


def check_sample_weight(weight: Any, sequence: int) -> float:
    if not (isinstance(weight, Real | np.bool_) and 0 <= float(weight) <= MAX_VALUE):
        raise InputError(f"sample_weight is {weight!r}, not a number from 0 to {MAX_VALUE:g}", sequence)
    return float(weight)


def sample_weights(given: Any, n_sequences: int) -> Array:
    """Check that there is a valid weight for each sequence, and make an array of them. None means 1 for each."""
    if given is None:
        return np.ones(n_sequences)
    weights = in_step(range(n_sequences), iterate(given, "sample_weight"), ("X", "sample_weight"))
    return np.array([check_sample_weight(weight, number) for number, weight in weights])
