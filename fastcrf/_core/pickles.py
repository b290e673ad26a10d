"""A pickle names each class by its module. This table keeps released pickles loading when a class moves."""

import importlib
import sys
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

# {old module: {old name: where it is now}}, within fastcrf. None is a cache that its owner now drops on loading.
MOVED: dict[str, dict[str, str | None]] = {
    "_crf": {"CRF": "_fitting.estimators.crf.CRF", "_Stream": "_fitting.estimators.crf.StreamState"},
    "_features.macros": {"MacroTemplates": "_features.templates.templates.MacroTemplates"},
    "_features.templates": {
        "MacroTemplates": "_features.templates.templates.MacroTemplates",
        "Templates": "_features.templates.templates.Templates",
    },
    "_fitting.crf": {"CRF": "_fitting.estimators.crf.CRF", "StreamState": "_fitting.estimators.crf.StreamState"},
    "_fitting.examples": {"EntriesBuilder": "_fitting.data.examples.EntriesBuilder"},
    "_fitting.function_crf": {"FunctionCRF": "_fitting.estimators.function_crf.FunctionCRF"},
    "_fitting.text_crf": {"TextCRF": "_fitting.estimators.text_crf.TextCRF"},
    "_function_crf": {
        "FunctionCRF": "_fitting.estimators.function_crf.FunctionCRF",
        "FunctionModel": "_model.functions.FunctionModel",
    },
    "_kernels.arrays": {
        "Constraints": "_kernels.contract.chain.Constraints",
        "Moments": "_kernels.contract.learning.Moments",
    },
    "_kernels.graphs": {"Scopes": "graph._factor_graph.PickledScopes"},
    "_schemes": {"Tag": "_labels.prefixes.Tag"},
    "_spans": {"Span": "_labels.spans.Span", "SpanFinder": None},
}


def _find(names: dict[str, str | None], name: str) -> Any:
    if name not in names:
        raise AttributeError(name)
    path = names[name]
    if path is None:
        return SimpleNamespace
    module, _, new_name = path.rpartition(".")
    return getattr(importlib.import_module(f"fastcrf.{module}"), new_name)


def register_old_modules() -> None:
    """Each stand-in imports nothing until a pickle asks it for a name."""
    for old_name, names in MOVED.items():
        module = sys.modules.setdefault(f"fastcrf.{old_name}", ModuleType(f"fastcrf.{old_name}"))
        vars(module)["__getattr__"] = partial(_find, names)
