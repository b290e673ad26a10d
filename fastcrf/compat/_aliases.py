"""Answers imports of the original packages with ours."""

import importlib
import importlib.util
import sys
import warnings
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

PACKAGES = ("pycrfsuite", "sklearn_crfsuite")
MOVED = {"pycrfsuite._pycrfsuite": "pycrfsuite", "pycrfsuite._dumpparser": "pycrfsuite._dump"}


def _ours(name: str) -> str:
    return f"{__package__}.{MOVED.get(name, name)}"


class _Aliases(MetaPathFinder, Loader):
    """This finder imports a stand-in on demand, so that a program that only tags never waits for scikit-learn."""

    def __init__(self) -> None:
        self.packages: set[str] = set()

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        is_ours = name.partition(".")[0] in self.packages and importlib.util.find_spec(_ours(name))
        return ModuleSpec(name, self) if is_ours else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_ours(module.__name__))


_ALIASES = _Aliases()


def install(*, pydensecrf: bool = False) -> None:
    """Make `pycrfsuite` and `sklearn_crfsuite` import as fastcrf's stand-ins, from now on in this process.

    It is for packages that you cannot edit, and for pickles of `sklearn_crfsuite.CRF`. Call it before those packages
    are imported. A second call changes only what the first left out.

    Parameters
    ----------
    pydensecrf : bool, default=False
        Whether to stand in for `pydensecrf` too.

    Warns
    -----
    UserWarning
        If an original was imported already. The modules that imported it still run on it.
    """
    added = set(PACKAGES)
    if pydensecrf:
        added.add("pydensecrf")
    if _ALIASES in sys.meta_path:
        added -= _ALIASES.packages
    else:
        _ALIASES.packages.clear()
        sys.meta_path.insert(0, _ALIASES)
    _ALIASES.packages |= added
    loaded = [name for name in sys.modules if name.partition(".")[0] in added]
    for name in loaded:
        del sys.modules[name]
    if loaded:
        problem = f"{min(loaded)} was imported before fastcrf.compat.install()"
        warnings.warn(f"{problem}, and the modules that imported it still run on the original", stacklevel=2)
