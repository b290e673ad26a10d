r"""CRFsuite's text data: on each line a label and attributes, separated by tabs. `name:value` gives a value, and \: and
\\ are a colon and a backslash."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .._core.errors import Place
from .._core.limits import MAX_VALUE
from .text_file import TextFile

_FIELD = re.compile(r"((?:\\[\\:]|[^:])*+)(?::(.*))?", re.DOTALL)
_ESCAPE = re.compile(r"\\([\\:])")


class Instance(NamedTuple):
    """An instance is one labelled sequence, under CRFsuite's name for it."""

    items: list[list[str] | dict[str, float]]
    labels: list[str]
    weight: float
    lines: list[int]  # of each item


def _split(field: str) -> tuple[str, str | None]:
    found = _FIELD.fullmatch(field)
    assert found
    return _ESCAPE.sub(r"\1", found[1]), found[2]


def _number(text: str, field: str) -> float:
    try:
        if abs(value := float(text)) <= MAX_VALUE:
            return value
    except ValueError:
        pass
    problem = f"what follows the colon is not a number within ±{MAX_VALUE:g}"
    raise ValueError(rf"in {field[:80]!r}, {problem}; a colon in a name is written \:")


def _values(fields: list[str]) -> dict[str, float]:
    values: dict[str, float] = {}
    for field in fields:
        name, value = _split(field) if ":" in field or "\\" in field else (field, None)
        values[name] = values.get(name, 0) + (_number(value, field) if value else 1)
    return values


def _with_line(instance: Instance, line: str, number: int, labelled: bool) -> Instance:
    head, *fields = filter(None, line.split("\t"))
    label, value = _split(head)
    if label == "@weight" and value and not fields:
        if (weight := _number(value, head)) < 0:
            raise ValueError("a sequence's weight cannot be negative")
        return instance._replace(weight=weight)
    if not fields and re.search(r" |\w[,;].", head):
        raise ValueError("the label and the attributes must be separated by tabs, not spaces, commas or semicolons")
    if labelled and (value is not None or label.startswith("@")):
        raise ValueError(rf"the label {head[:80]!r} begins with @, or has a colon that is not written \:")
    instance.items.append(_values(fields) if ":" in line or "\\" in line else fields)
    instance.labels.append(label)
    instance.lines.append(number)
    return instance


def read_instances(file: TextFile, labelled: bool) -> Iterator[Instance]:
    """Yield a file's sequences. Unless `labelled`, the first field may be anything."""
    instance = Instance([], [], 1, [])
    for number, line in file.lines():
        if line.strip(" \t"):
            try:
                instance = _with_line(instance, line, number, labelled)
            except ValueError as error:
                raise Place(file.name, number).error(str(error)) from None
        else:
            if instance.items:
                yield instance
            instance = Instance([], [], 1, [])
    if instance.items:
        yield instance
