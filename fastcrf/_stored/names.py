"""Where the classes that pickles name are now. All paths are within fastcrf."""

import importlib
import sys
from functools import partial
from types import ModuleType
from typing import Any

# The classes that pickles find in `fastcrf._stored`. A row stays for ever, and follows its class.
UNLISTED = {
    "Constraints": "_kernels.contract.chain.Constraints",
    "EntityLists": "_fitting.estimators.text_crf.EntityLists",
    "EntriesBuilder": "_fitting.data.examples.EntriesBuilder",
    "Explanation": "_model.model.Explanation",
    "FactorGroup": "_kernels.contract.graph.FactorGroup",
    "FactorKind": "_kernels.contract.graph.FactorKind",
    "FunctionModel": "_model.functions.FunctionModel",
    "MacroTemplates": "_features.templates.templates.MacroTemplates",
    "Remedy": "_core.errors.Remedy",
}

_RETIRED = "_stored.retired"

# The releases 0ca8314 and 455e211 named private modules: {module: {name: where it is now}}. This table lists only the
# names that have moved since. A test loads them all.
MOVED = {
    "_crf": {"CRF": "CRF", "_Stream": f"{_RETIRED}.StreamState"},
    "_features.macros": {"MacroTemplates": f"{_RETIRED}.MacroTemplates"},
    "_features.templates": {"MacroTemplates": f"{_RETIRED}.MacroTemplates", "Templates": "Templates"},
    "_features.vectors": {"_unpickle": f"{_RETIRED}.vectors"},
    "_fitting.crf": {"CRF": "CRF", "StreamState": f"{_RETIRED}.StreamState"},
    "_fitting.examples": {"EntriesBuilder": UNLISTED["EntriesBuilder"]},
    "_fitting.function_crf": {"FunctionCRF": "FunctionCRF"},
    "_fitting.text_crf": {"TextCRF": "TextCRF"},
    "_function_crf": {"FunctionCRF": "FunctionCRF", "FunctionModel": UNLISTED["FunctionModel"]},
    "_kernels.arrays": {"Constraints": UNLISTED["Constraints"], "Moments": "_kernels.contract.learning.Moments"},
    "_kernels.graphs": {"Scopes": f"{_RETIRED}.Scopes"},
    "_model": {"Explanation": UNLISTED["Explanation"]},
    "_schemes": {"Tag": "_labels.prefixes.Tag"},
    "_spans": {"Span": "Span", "SpanFinder": f"{_RETIRED}.Cache"},
}

STILL_IN_USE = ("_features.macros", "_features.templates", "_features.vectors", "_model")  # of those modules


def find(names: dict[str, str], name: str) -> Any:
    """Import what a table lists under a name, as a module's `__getattr__` would."""
    if name not in names:
        raise AttributeError(name)
    module, _, new_name = f"fastcrf.{names[name]}".rpartition(".")
    return getattr(importlib.import_module(module), new_name)


def register_moved_names() -> None:
    """Let each old module answer for its old names. Their classes are imported when a pickle asks for them."""
    for name in STILL_IN_USE:
        importlib.import_module(f"fastcrf.{name}")
    for old_name, names in MOVED.items():
        module = sys.modules.setdefault(f"fastcrf.{old_name}", ModuleType(f"fastcrf.{old_name}"))
        vars(module)["__getattr__"] = partial(find, names)
