"""The compiled backend: the contract over csrc/. Each wrapper checks every size and index, then works without the GIL.

A module's .pxd file has its classes' fields, and what must be inlined into other modules.
"""

from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from ..contract import Backend
from .chain import ChainKernels
from .targets import available
from .text import TextKernels

if TYPE_CHECKING:
    from .graph import GraphKernels
    from .image import ImageKernels
    from .learning import LearningKernels


class CompiledBackend:
    """It has the kernels of one instruction set. Those that tagging does not need are imported on their first use."""

    def __init__(self, target: Any) -> None:
        self._target = target
        self.name: str = target.name
        self.text = TextKernels()
        self.chain = ChainKernels(target)

    @cached_property
    def learning(self) -> "LearningKernels":
        from .learning import LearningKernels

        return LearningKernels(self._target)

    @cached_property
    def graph(self) -> "GraphKernels":
        from .graph import GraphKernels

        return GraphKernels(self._target)

    @cached_property
    def image(self) -> "ImageKernels":
        from .image import ImageKernels

        return ImageKernels(self._target)


@cache
def backends() -> list[Backend]:
    """Make a backend for each instruction set that this processor can run, fastest first."""
    return [CompiledBackend(target) for target in available()]
