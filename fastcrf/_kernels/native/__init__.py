"""The compiled backend: the contract over csrc/. Each wrapper checks every size and index, then works without the GIL.

A module's .pxd file has its classes' fields, and what must be inlined into other modules.
"""

from functools import cache

from ..contract import Backend
from .chain import ChainKernels
from .graph import GraphKernels
from .image import ImageKernels
from .learning import LearningKernels
from .targets import available
from .text import TextKernels


@cache
def backends() -> list[Backend]:
    """Make a backend for each instruction set that this processor can run, fastest first."""
    return [
        Backend(
            target.name,
            TextKernels(),
            ChainKernels(target),
            LearningKernels(target),
            GraphKernels(target),
            ImageKernels(target),
        )
        for target in available()
    ]
