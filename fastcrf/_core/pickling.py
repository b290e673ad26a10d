"""How classes pickle: by a name that never moves, and with a state that has a version.

`fastcrf._stored` has all that is particular to earlier releases.
"""

import importlib
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

Class = TypeVar("Class", bound=type)

STORED = "fastcrf._stored"  # the module of a pickled class that has no public name
VERSION_KEY = "_state_version"


def pickled_in(module: str) -> Callable[[Class], Class]:
    """Make pickles find a class in a public module, or in STORED, wherever its code may move."""

    def rename(kind: Class) -> Class:
        kind.__module__ = module
        return kind

    return rename


class Versioned:
    """Its state has a version. One that is older goes through `fastcrf._stored.upgrades` first."""

    _STATE_VERSION: ClassVar[int] = 1  # a state without a version has 0

    def _state(self) -> dict[str, Any]:
        return dict(vars(self))

    def _restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __getstate__(self) -> dict[str, Any]:
        return self._state() | {VERSION_KEY: self._STATE_VERSION}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        state = dict(stored)
        version = state.pop(VERSION_KEY, 0)
        if version > self._STATE_VERSION:
            raise ValueError(f"this {type(self).__name__} was pickled by a newer fastcrf: upgrade fastcrf")
        if version < self._STATE_VERSION:
            state = importlib.import_module(f"{STORED}.upgrades").upgraded(type(self), version, state)
        self._restore(state)
