"""The backend in Python and NumPy, written to be read. Enumeration checks it, and it checks the compiled ones."""

from ..contract import Backend
from .chain import ChainKernels
from .graph import GraphKernels
from .image import ImageKernels
from .learning import LearningKernels
from .text import TextKernels


class ReferenceBackend:
    name = "reference"
    text = TextKernels()
    chain = ChainKernels()
    learning = LearningKernels()
    graph = GraphKernels()
    image = ImageKernels()


BACKEND: Backend = ReferenceBackend()
