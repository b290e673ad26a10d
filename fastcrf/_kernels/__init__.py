"""Chooses the backend. No other package knows which one is in use."""

import importlib
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from . import reference
from .contract import Backend

_chosen: list[Backend] = []


def available() -> dict[str, Backend]:
    """The backends that can run here, fastest first."""
    try:
        compiled = importlib.import_module("fastcrf._kernels._native").backends()
    except ImportError:
        compiled = []
    return {found.name: found for found in [*compiled, reference.ReferenceBackend()]}


def _choose(name: str | None) -> Backend:
    found = available()
    if name:
        if name not in found:
            raise ImportError(f"FASTCRF_BACKEND={name} cannot run here. The choices are: {', '.join(found)}")
        return found[name]
    if len(found) == 1:
        warnings.warn(
            "fastcrf's compiled extension is missing or does not load, so it runs in pure Python, hundreds of times "
            "slower. With a C compiler and Python's headers at hand, reinstall it using pip's --no-cache-dir. Do not "
            "run Python in an unbuilt source tree.",
            RuntimeWarning,
            stacklevel=2,
        )
    return next(iter(found.values()))


def current() -> Backend:
    return _chosen[-1]


def backend() -> str:
    """The kernels in use: "avx512", "avx2", "neon", "portable" or "reference"."""
    return current().name


@contextmanager
def use(name: str) -> Iterator[Backend]:
    """Switches the backend of objects made meanwhile, in every thread. For tests and benchmarks."""
    _chosen.append(_choose(name))
    try:
        yield current()
    finally:
        _chosen.pop()


_chosen.append(_choose(os.environ.get("FASTCRF_BACKEND")))
