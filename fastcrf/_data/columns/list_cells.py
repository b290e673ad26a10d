"""Cells that hold a list or a dict, as JSON, Python or NumPy prints one."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from typing import Any

from . import cells

_ITEM = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?\d+|None|null""")
_FLAT_LIST = re.compile(rf"\[\s*+((?:{_ITEM.pattern})(?:\s*+,\s*+|\s*+))*+\]")
_SPAN_LIST = re.compile(r"""\[\s*(\{|[\[(]\s*\d)|\{\s*["']\w+["']\s*:\s*\[""")


def is_bracketed(cell: str) -> bool:
    return cell[:1] + cell[-1:] in ("[]", "{}")


def parse_literal(cell: str) -> Any:
    """Read a value of JSON, or a literal of Python. Nothing in it is run."""
    try:
        try:
            return json.loads(cell)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):  # of escapes that Python does not know
                return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError(f"{cell[:60]!r} is neither JSON nor a list as Python prints one") from None


def _item(text: str) -> str:
    if text in ("None", "null"):
        return ""
    if text[0] not in "'\"":
        return text
    return parse_literal(text) if "\\" in text else text[1:-1]


def items_of(cell: str) -> list[str]:
    """Read a cell that holds a whole sequence: a list, whose commas NumPy leaves out, or words between spaces."""
    cell = cell.strip()
    if _FLAT_LIST.fullmatch(cell):
        return [_item(found[0]) for found in _ITEM.finditer(cell)]
    if re.match(r"""\[["']\S*["'][ ,]""", cell):
        raise ValueError(f"the list {cell[:60]!r} is cut short, or has more than strings in it")
    return cell.split()


def holds_spans(column: Sequence[str]) -> bool:
    """Tell whether a column's cells are lists of spans."""
    filled = [cell for cell in column if cell and cell != "[]"]
    return bool(filled) and 2 * sum(map(bool, map(_SPAN_LIST.match, filled))) > len(filled)


def find_list_columns(columns: Sequence[Sequence[str]]) -> dict[int, list[list[str]]]:
    """Find the columns in which each row has a whole sequence, and read their cells."""

    def read(column: Sequence[str]) -> list[list[str]]:
        return [items_of(cell) if _FLAT_LIST.fullmatch(cell) else cell.split() for cell in column]

    def are_lists(column: Sequence[str]) -> bool:
        n_lists = sum(cell.startswith("[") and bool(_FLAT_LIST.fullmatch(cell)) for cell in column)
        return 2 * n_lists > len(column) and any(re.search(r"""["']|\d[ ,]""", cell) for cell in column)

    def are_label_rows(column: Sequence[str]) -> bool:
        return cells.are_mostly_phrases(column) and cells.are_span_labels(" ".join(column).split())

    found = {k: read(column) for k, column in enumerate(columns) if are_lists(column) or are_label_rows(column)}
    if not found:
        return {}
    lengths = list(map(len, found[max(found)]))
    for k, column in enumerate(columns):  # words between spaces, unless a list has the same
        if all(cell[-1:].isdecimal() for cell in column):  # such as "Sentence: 1"
            continue
        words = read(column)
        n_in_step = sum(len(row) == length for row, length in zip(words, lengths, strict=True))
        if n_in_step >= cells.NEARLY_ALL * len(lengths) and max(lengths) > 1 and words not in found.values():
            found[k] = words
    return dict(sorted(found.items()))
