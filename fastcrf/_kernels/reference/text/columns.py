"""Column files, with regular expressions. docs/column-files.md gives the rules."""

import re

import numpy as np

from ...._core.arrays import Array
from ...._core.strings import Strings
from ...contract.text import COMMENT, TABBED_COMMENT, ColumnLayout, Rows

BREAK = re.compile(rb"[ \t]*(-DOCSTART-([ \t].*)?)?")
NOT_A_WORD = re.compile(rb"[ \t]*(#|[0-9]+[-.])")
TAB_CELL = re.compile(rb"[^ \t]([^\t]*[^ \t])?")
TAB_CELL_OR_BLANK = re.compile(TAB_CELL.pattern + rb"|(?<![^\t\n]) *(?![^\t])")
SPACE_CELL = re.compile(rb"[^ \t]+")


def scan(text: bytes, layout: ColumnLayout) -> Rows:
    rows: list[list[tuple[int, int]]] = []
    bounds = [0]
    end = fault = -1
    for line in text.split(b"\n"):
        start = end + 1
        end = start + len(line)
        is_first = len(rows) == bounds[-1]
        if BREAK.fullmatch(line):
            if not is_first:
                bounds.append(len(rows))
            continue
        is_comment = is_first and (re.match(COMMENT, line) or (layout.tabs and re.match(TABBED_COMMENT, line)))
        if NOT_A_WORD.match(line) if layout.conllu else is_comment:
            continue
        cells = [cell.span() for cell in (TAB_CELL if layout.tabs else SPACE_CELL).finditer(text, start, end)]
        if len(cells) != layout.n_columns == line.count(b"\t") + 1 and layout.tabs:
            cells = [cell.span() for cell in TAB_CELL_OR_BLANK.finditer(text, start, end)]
        if len(cells) != layout.n_columns:
            if not is_first:
                bounds.append(len(rows))
            fault = start
            break
        rows.append(cells)
    return Rows(np.array(rows, np.int64).reshape(-1, layout.n_columns, 2), np.array(bounds, np.int64), fault)


def gather(text: bytes | Array, cells: Array, column: int) -> Strings:
    return Strings.of([bytes(text[start:end]) for start, end in cells[:, column].tolist()])


def splice(text: bytes, places: Array, replacements: Strings, choices: Array) -> bytes:
    listed = replacements.tolist()
    parts = []
    copied = 0
    for (start, end), choice in zip(places.tolist(), choices.tolist(), strict=True):
        parts += [text[copied:start], listed[choice]]
        copied = end
    return b"".join([*parts, text[copied:]])
