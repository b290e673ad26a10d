"""Fast, exact conditional random fields."""

import importlib
from typing import TYPE_CHECKING, Any

from . import chain, metrics
from ._columns import read_conll, stream_conll
from ._features.templates import Templates
from ._hmm import from_hmm
from ._kernels import backend
from ._loading import load
from ._model import Model
from ._schemes import allowed_transitions, convert_labels
from ._spans import Span

if TYPE_CHECKING:
    from . import graph, training
    from ._crf import CRF
    from ._function_crf import FunctionCRF
    from .training._objective import check_gradient

__version__ = "0.1.0"
__all__ = [
    "CRF",
    "FunctionCRF",
    "Model",
    "Span",
    "Templates",
    "allowed_transitions",
    "backend",
    "chain",
    "check_gradient",
    "convert_labels",
    "from_hmm",
    "graph",
    "load",
    "metrics",
    "read_conll",
    "stream_conll",
    "training",
]

# These wait for their first use, so that a program that only tags never imports scikit-learn, matplotlib or torch.
_LAZY_NAMES = {"CRF": "._crf", "FunctionCRF": "._function_crf", "check_gradient": ".training._objective"}
_LAZY_MODULES = ("compat", "dask", "graph", "plot", "torch", "training")


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return importlib.import_module(f".{name}", __name__)
    if name in _LAZY_NAMES:
        return getattr(importlib.import_module(_LAZY_NAMES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
