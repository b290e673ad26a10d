"""Splits lines such as "c1, c2" in docstrings, or the reference would give all the first one's type and default."""

import re
from typing import Any

import griffe

GROUP = re.compile(r"^(\w+(?:, \w+)+)\n((?:    .*\n?)+)", re.MULTILINE)


def _one_by_one(group: re.Match[str]) -> str:
    return "".join(f"{name}\n{group[2].rstrip()}\n" for name in group[1].split(", "))


class SplitGroups(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring:
            obj.docstring.value = GROUP.sub(_one_by_one, obj.docstring.value)
