"""Runs of elements laid end to end, such as sequences of tokens. `bounds` has each run's start, and then the end."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]

NO_IDS = np.zeros(0, np.int64)
HUGE_PAGE = 1 << 21  # bytes


def fresh_array(size: int, dtype: Any) -> Array:
    """Make an empty array that is quick to fill for the first time.

    Where NumPy asks for huge pages, one costs as much as some dozens of the 512 small ones that it replaces. It asks
    only from 4 MiB, and gets only those that lie wholly within the array. So a large array lies in a larger one.
    """
    n_bytes = size * np.dtype(dtype).itemsize
    if n_bytes < HUGE_PAGE // 2:
        return np.empty(size, dtype)
    pages = np.empty(n_bytes + -n_bytes % HUGE_PAGE + HUGE_PAGE, np.uint8)
    first = -pages.ctypes.data % HUGE_PAGE
    return pages[first : first + n_bytes].view(dtype)


def bounds_of(lengths: Any) -> Array:
    bounds = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=bounds[1:], dtype=np.int64)
    return bounds


def owners_of(bounds: Array) -> Array:
    """Give, for each element, the number of the run that it lies in."""
    return np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def locate(bounds: Array, element: Any) -> tuple[int, int]:
    """Find the run that an element lies in, and its position there."""
    run = int(np.searchsorted(bounds, element, "right")) - 1
    return run, int(element - bounds[run])


def ends_of(bounds: Array) -> tuple[Array, Array]:
    """Find the first and the last element of each run that has any."""
    is_filled = np.diff(bounds) > 0
    return bounds[:-1][is_filled], bounds[1:][is_filled] - 1


def gather_runs(bounds: Array, runs: Array) -> tuple[Array, Array]:
    """Give the indices of the listed runs' elements, and each run's length."""
    firsts = bounds[runs]
    lengths = bounds[runs + 1] - firsts
    ends = np.cumsum(lengths)
    total = ends[-1] if len(ends) else 0
    return np.repeat(firsts - ends + lengths, lengths) + np.arange(total), lengths


def split_runs(elements: Any, bounds: Array) -> list[Any]:
    """Cut a list or an array into a slice for each run."""
    return [elements[first:last] for first, last in pairwise(bounds.tolist())]


def group_runs(bounds: Array, size: int) -> Iterator[tuple[int, int]]:
    """Group the runs into ranges (first, last) of about `size` elements. There is always at least one range."""
    cuts = np.flatnonzero(np.diff(bounds[:-1] // max(size, 1))) + 1
    return pairwise([0, *cuts.tolist(), len(bounds) - 1])


def distinct(keys: Array) -> Array:
    """Sort `keys` in place, and return each once."""
    keys.sort()
    is_new = np.append(True, keys[1:] != keys[:-1])
    return keys[is_new[: len(keys)]]
