"""What a backend offers, in five parts. `native` and `reference` each implement all of it, and share no algorithm.

Each part's module has the plain values that cross into its kernels, and a protocol for the kernels themselves.
"""

from typing import NamedTuple

from .chain import ChainKernels
from .graph import GraphKernels
from .image import ImageKernels
from .learning import LearningKernels
from .text import TextKernels


class Backend(NamedTuple):
    name: str
    text: TextKernels
    chain: ChainKernels
    learning: LearningKernels
    graph: GraphKernels
    image: ImageKernels
