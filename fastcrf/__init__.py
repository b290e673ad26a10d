"""Fast, exact conditional random fields."""

import importlib
from typing import TYPE_CHECKING, Any

from ._core import VERSION as _VERSION
from ._core.errors import InputError
from ._data.tokenizer import Tokenizer
from ._features.templates.templates import Templates
from ._features.vectors import Vectors
from ._kernels import backend
from ._labels.entities import Entity
from ._labels.schemes import allowed_transitions
from ._labels.spans import Span
from ._loading import load
from ._model import Model
from ._stored.names import register_moved_names as _register_moved_names

if TYPE_CHECKING:
    from . import chain, graph, metrics, training
    from ._data.annotations.reading import read_annotations
    from ._data.annotations.writing import write_annotations
    from ._data.columns.conll import read_conll, stream_conll
    from ._distilling.cascade import Cascade
    from ._distilling.distill import distill
    from ._fitting.estimators.crf import CRF
    from ._fitting.estimators.function_crf import FunctionCRF
    from ._fitting.estimators.text_crf import TextCRF
    from ._fitting.estimators.tuning import tune
    from ._labels.conversion import convert_labels
    from ._model.hmm import from_hmm
    from .training._public_objective import check_gradient

_register_moved_names()

__version__ = _VERSION
__all__ = [
    "CRF",
    "Cascade",
    "Entity",
    "FunctionCRF",
    "InputError",
    "Model",
    "Span",
    "Templates",
    "TextCRF",
    "Tokenizer",
    "Vectors",
    "allowed_transitions",
    "backend",
    "chain",
    "check_gradient",
    "convert_labels",
    "distill",
    "from_hmm",
    "graph",
    "load",
    "metrics",
    "read_annotations",
    "read_conll",
    "stream_conll",
    "training",
    "tune",
    "write_annotations",
]

# These wait for their first use, so that a program that only tags imports nothing else. test_start.py checks that.
_LAZY_NAMES = {
    "CRF": "._fitting.estimators.crf",
    "Cascade": "._distilling.cascade",
    "FunctionCRF": "._fitting.estimators.function_crf",
    "TextCRF": "._fitting.estimators.text_crf",
    "check_gradient": ".training._public_objective",
    "convert_labels": "._labels.conversion",
    "distill": "._distilling.distill",
    "from_hmm": "._model.hmm",
    "read_annotations": "._data.annotations.reading",
    "read_conll": "._data.columns.conll",
    "stream_conll": "._data.columns.conll",
    "tune": "._fitting.estimators.tuning",
    "write_annotations": "._data.annotations.writing",
}
_LAZY_MODULES = ("chain", "compat", "dask", "frames", "graph", "image", "metrics", "plot", "torch", "training")


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return importlib.import_module(f".{name}", __name__)
    if name in _LAZY_NAMES:
        return getattr(importlib.import_module(_LAZY_NAMES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
