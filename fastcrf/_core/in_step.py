"""Arguments that have an entry for each sequence, such as X and y."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import TypeVar

from .errors import unequal_counts

First = TypeVar("First")
Second = TypeVar("Second")

_ENDED = object()


def in_step(first: Iterable[First], second: Iterable[Second], names: tuple[str, str]) -> Iterator[tuple[First, Second]]:
    """Pair the entries of two arguments, and raise where one ends before the other."""
    for number, (one, other) in enumerate(zip_longest(first, second, fillvalue=_ENDED)):
        if one is _ENDED:
            raise unequal_counts(names[1], names[0], number)
        if other is _ENDED:
            raise unequal_counts(names[0], names[1], number)
        yield one, other  # type: ignore[misc]
