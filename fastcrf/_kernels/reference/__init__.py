"""The backend in Python and NumPy, written to be read. Enumeration checks it, and it checks the compiled ones."""

from ..contract import Backend
from .chain import ChainKernels
from .graph import GraphKernels
from .image import ImageKernels
from .learning import LearningKernels
from .text import TextKernels

BACKEND = Backend("reference", TextKernels(), ChainKernels(), LearningKernels(), GraphKernels(), ImageKernels())
