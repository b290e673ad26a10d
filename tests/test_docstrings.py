"""Every example in a docstring runs, and every public name has a docstring that lists its parameters."""

import ast
import doctest
import inspect
import pkgutil
import re
import sys
from pathlib import Path

import pytest

import fastcrf
from tools.record_release import describe_api

PACKAGE = Path(fastcrf.__file__).parent
# Public too, though their modules are not among those that a release records.
OTHER_NAMES = [
    *(f"fastcrf.torch.TransformerCRF{name}" for name in ("", ".from_pretrained", ".forward", ".predict_entities")),
    "fastcrf.compat.sklearn_crfsuite.trainer.LinePerIterationTrainer",
    "fastcrf.compat.sklearn_crfsuite.trainer.LinePerIterationTrainer.on_iteration",
    "fastcrf.compat.sklearn_crfsuite.trainer.LinePerIterationTrainer.on_optimization_end",
    "fastcrf.compat.sklearn_crfsuite.utils.flatten",
]
HEADING = re.compile(r"^(\w[\w ]*)\n-{3,}$", re.MULTILINE)


def docstrings(node, name):
    """Those of a module, class or function, and of all within it: each one's name, text and line."""
    if ast.get_docstring(node):
        yield name, ast.get_docstring(node, clean=False), node.body[0].lineno
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            yield from docstrings(child, f"{name}.{child.name}")


def find_doctests():
    """From the sources, so that nothing is imported. An example starts with no names, and makes its own imports."""
    for path in sorted(PACKAGE.rglob("*.py")):
        source = path.read_text(encoding="utf-8")
        if ">>>" not in source:
            continue
        module = ".".join(path.relative_to(PACKAGE).with_suffix("").parts)
        for name, text, line in docstrings(ast.parse(source), module):
            test = doctest.DocTestParser().get_doctest(text, {"__name__": "__main__"}, name, str(path), line - 1)
            if test.examples:
                yield test


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty folder to run in. Figures open no window, and are closed afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    yield tmp_path
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.mark.parametrize("example", list(find_doctests()), ids=lambda test: test.name)
def test_the_example_runs(example, folder):
    report = []
    result = doctest.DocTestRunner(verbose=False).run(example, out=report.append)
    assert not result.failed, "".join(report)


def public_objects():
    """The public modules, classes, functions, methods and properties, by name. Plain values have no docstring."""
    names = [name for name in describe_api() if " " not in name]  # the rest are the commands' options
    for name in names + OTHER_NAMES:
        found = pkgutil.resolve_name(name)
        is_ours = callable(found) and getattr(found, "__module__", "").startswith("fastcrf")  # not scikit-learn's
        if is_ours or inspect.ismodule(found) or isinstance(found, property):
            yield name, found


def parameters_of(found):
    """Those that users pass."""
    if not callable(found):
        return []
    has_init = inspect.isclass(found) and inspect.isfunction(found.__init__)
    names = inspect.signature(found.__init__ if has_init else found).parameters
    return [name for name in names if name != "self" and not name.startswith("_")]


def entries_of(docstring, heading):
    """The names in a section. An entry is a line that is not indented, as "a : int" or "a, b"."""
    _, *parts = HEADING.split(inspect.cleandoc(docstring))
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    lines = [line for line in sections.get(heading, "").splitlines() if line and not line.startswith(" ")]
    return [name.strip(" *") for line in lines for name in line.partition(":")[0].split(",")]


def fault_of(found):
    """What is wrong with an object's docstring, if anything."""
    docstring = found.__doc__
    # A dataclass or a named tuple that has no docstring is given its signature as one.
    if not docstring or (inspect.isclass(found) and docstring.startswith(f"{found.__name__}(")):
        return "it has no docstring"
    listed = entries_of(docstring, "Parameters")
    if not listed and hasattr(found, "_fields"):  # a named tuple may list its fields as attributes
        listed = entries_of(docstring, "Attributes")
    expected = parameters_of(found)
    if sorted(listed) != sorted(expected):
        return f"its docstring lists {listed}, but it takes {expected}"
    return None


def test_every_public_name_has_a_docstring_with_its_parameters():
    faults = {name: fault_of(found) for name, found in public_objects()}
    assert "fastcrf.CRF.fit" in faults
    report = [f"{name}: {fault}" for name, fault in sorted(faults.items()) if fault]
    assert not report, "\n".join(report)
