"""What a backend offers, in five parts. `native` and `reference` each implement all of it, and share no algorithm.

Each part's module has the plain values that cross into its kernels, and a protocol for the kernels themselves.
"""

from typing import TYPE_CHECKING, Protocol

from .chain import ChainKernels
from .text import TextKernels

if TYPE_CHECKING:
    from .graph import GraphKernels
    from .image import ImageKernels
    from .learning import LearningKernels


class Backend(Protocol):
    """Tagging needs only the first two parts, so a backend may import the others on their first use."""

    @property
    def name(self) -> str: ...

    @property
    def text(self) -> TextKernels: ...

    @property
    def chain(self) -> ChainKernels: ...

    @property
    def learning(self) -> "LearningKernels": ...

    @property
    def graph(self) -> "GraphKernels": ...

    @property
    def image(self) -> "ImageKernels": ...
