"""Keeps the pickles of every release loading. No other folder knows what an earlier release stored.

Pickles name this module for the classes that have no public name, so it never moves.
"""

from typing import Any

from .names import UNLISTED, find


def __getattr__(name: str) -> Any:
    return find(UNLISTED, name)
