"""Chooses the backend. No other folder knows which one is in use, and none imports either side."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from .contract import Backend

_chosen: list[Backend] = []


def _compiled() -> dict[str, Backend]:
    try:
        from . import native
    except ImportError:
        return {}
    return {found.name: found for found in native.backends()}


def available() -> list[str]:
    """List the backends that can run here, fastest first."""
    return [*_compiled(), "reference"]


def _choose(name: str | None) -> Backend:
    names = available()
    if name and name not in names:
        raise ImportError(f"FASTCRF_BACKEND={name} cannot run here. The choices are: {', '.join(names)}")
    if not name and names == ["reference"]:
        warnings.warn(
            "fastcrf's compiled extension is missing or does not load, so it runs in pure Python, hundreds of times "
            "slower. With a C compiler and Python's headers at hand, reinstall it using pip's --no-cache-dir. Do not "
            "run Python in an unbuilt source tree.",
            RuntimeWarning,
            stacklevel=2,
        )
    name = name or names[0]
    if name == "reference":
        from . import reference

        return reference.BACKEND
    return _compiled()[name]


def current() -> Backend:
    return _chosen[-1]


def backend() -> str:
    """Name the kernels in use, which are the routines that do the arithmetic.

    They are the fastest that this processor can run, unless the environment variable FASTCRF_BACKEND names others when
    fastcrf is imported.

    Returns
    -------
    name : {"avx512", "avx2", "neon", "portable", "reference"}
        The instruction set of the compiled kernels. "portable" is plain C, and "reference" is pure Python, which is
        hundreds of times slower.
    """
    return current().name


@contextmanager
def use(name: str) -> Iterator[Backend]:
    """Switch the backend of objects made meanwhile, in every thread. It is for tests and benchmarks."""
    _chosen.append(_choose(name))
    try:
        yield current()
    finally:
        _chosen.pop()


_chosen.append(_choose(os.environ.get("FASTCRF_BACKEND")))
