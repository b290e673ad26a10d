"""Helpers for lists of sequences."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

__all__ = ["flatten"]


def flatten(y: Iterable[Iterable[Any]]) -> list[Any]:
    """All the sequences' elements, in one list."""
    return list(chain.from_iterable(y))
