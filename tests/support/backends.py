"""The backends that a run of the tests may use."""

import os

from fastcrf import _kernels

FORCED = os.environ.get("FASTCRF_BACKEND")
BREADTHS = ("once", "both_sides", "every_backend")


def backends(config):
    """The fastest first."""
    names = [FORCED] if FORCED else _kernels.available()
    return [name for name in names if name != "reference" or not config.getoption("compiled")]


def backends_of(metafunc):
    """Those that a test's markers ask for, or None if it runs once."""
    marks = [mark.name for mark in metafunc.definition.iter_markers()]  # the test's own come before its file's
    breadth = next((name for name in marks if name in BREADTHS), "once")
    if breadth == "once":
        return None
    fastest, *others = backends(metafunc.config)
    if breadth == "both_sides":
        others = [name for name in others if name == "reference"]
    if "compiled" in marks:
        others = [name for name in others if name != "reference"]
    return [fastest, *others]
