"""A lexicon's file: an entry on each line, perhaps with a value, as text or as a spreadsheet saves it."""

import os
from collections.abc import Sequence
from itertools import dropwhile

from ..._core.errors import Place
from ..._core.files import FilePath
from ..columns import cells
from ..columns.column_names import Role, role_of
from ..columns.dialects import Dialect, split_rows
from ..columns.headers import MAX_TITLE_ROWS
from ..columns.table_layout import BOOKKEEPING
from ..file_kinds import SHEET_SUFFIXES, has_suffix, text_kind
from ..text_file import open_text

ENTRY_NAMES = ("name", "names", "entry", "term", "phrase", "pattern")  # beside those that tables of tokens have
VALUE_NAMES = ("value", "type", "kind")

Lines = list[tuple[int, str]]  # with their numbers


def _separator(lines: list[str], is_sheet: bool) -> str | None:
    """Find what parts the cells. In a plain list, a comma before a space is an entry's own, as in "Paris, Texas"."""
    for separator in "\t;,":
        rows = [row.cells for row in split_rows(lines[:1000], Dialect(separator, True, separator != "\t")) if row.cells]
        n_split = sum(len(row) > 1 for row in rows)
        if (is_sheet or separator == "\t") and 2 * n_split > len(rows):
            return separator
        if n_split == len(rows) > 1 and not any(cell.startswith(" ") for row in rows for cell in row):
            return separator
    return "\t" if any("\t" in line.strip() for line in lines) else None


def _names_entries(cell: str) -> bool:
    return cell.lower() in ENTRY_NAMES or role_of(cell) in (Role.WORD, Role.TEXT)


def _names_values(cell: str) -> bool:
    return cell.lower() in VALUE_NAMES or role_of(cell) is Role.LABEL


def _table(numbered: Lines, separator: str, name: str) -> tuple[list[str], list[list[str]]]:
    """Read the header, if it has usual names, and the rows below it, which must all have as many cells."""
    quoted = [cell for _, line in numbered for cell in line.rstrip("\n").split(separator) if '"' in cell]
    quoting = separator != "\t" or all(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in quoted)
    rows = [
        row for row in split_rows([line for _, line in numbered], Dialect(separator, True, quoting, True)) if row.cells
    ]
    tops = ([cell.strip() for cell in row.cells] for row in rows[:MAX_TITLE_ROWS])
    at, header = next(((k, top) for k, top in enumerate(tops) if len(top) > 1 and _is_header(top, k == 0)), (-1, []))
    rows = rows[at + 1 :]
    width = len(header or (rows[0].cells if rows else ()))
    for row in rows:
        if row.fault or len(row.cells) != width:
            number, line = numbered[row.line]
            rule = "its quotes must close" if row.fault else f"each line must have {width} cell(s)"
            raise Place(name, number).error(f"it is a table, so {rule}, unlike {line.rstrip()[:80]!r}")
    return header, [[cell.strip() for cell in row.cells] for row in rows]


def _is_header(row: list[str], is_first: bool) -> bool:
    """Tell whether a row names the entries' column and another. The first may name others too, or leave one unnamed."""
    n_known = sum(_names_entries(cell) or _names_values(cell) or role_of(cell) is not None for cell in row)
    return any(map(_names_entries, row)) and n_known >= (min(2, len(row) - row.count("")) if is_first else 2)


def _chosen_columns(header: list[str], rows: list[list[str]], name: str) -> list[Sequence[str]]:
    """Choose the entries' column, and any values'."""
    columns: list[Sequence[str]] = list(zip(*rows, strict=True))
    if header and rows:
        entries = next(k for k, cell in enumerate(header) if _names_entries(cell))
        others = [k for k, cell in enumerate(header) if k != entries and cell and role_of(cell) not in BOOKKEEPING]
        values = [k for k in others if _names_values(header[k])] or (others if len(others) == 1 else [])
        return [columns[k] for k in (entries, *values[:1])]
    columns = [column for column in columns if any(column)]
    if len(columns) > 1 and (cells.counts_rows(columns[0]) or cells.counts_rows(columns[0][1:])):
        first_row = 0 if columns[0][0].isdecimal() else 1  # below any header
        columns = [column[first_row:] for column in columns[1:]]
    if len(columns) > 2:
        raise Place(name).error(f"it has {len(columns)} columns. Keep that of the entries, and at most one of values")
    return columns


def read_lexicon(path: FilePath) -> list[str] | dict[str, str]:
    """Read a list of entries, or a mapping where each line also has a value. Columns that count rows are left out."""
    name = os.fspath(path)
    is_sheet = has_suffix(name, *SHEET_SUFFIXES)
    with open_text(path, None) as file:
        numbered = [(number, line + "\n") for number, line in file.lines() if line.strip()]
    if is_sheet:
        numbered = list(dropwhile(lambda pair: pair[1].startswith(("# ", "sep=")), numbered))
    lines = [line for _, line in numbered]
    if kind := text_kind("".join(lines[:20])):
        raise Place(name).denial(f"is no list of entries: it looks like {kind}")
    separator = _separator(lines, is_sheet)
    if separator is None:
        entries = [line.strip() for line in lines]
        is_quoted = [is_sheet and len(entry) > 1 and entry[0] == entry[-1] == '"' for entry in entries]
        return [
            entry[1:-1].replace('""', '"') if quoted else entry
            for entry, quoted in zip(entries, is_quoted, strict=True)
        ]
    columns = _chosen_columns(*_table(numbered, separator, name), name)
    if len(columns) < 2:
        return list(filter(None, columns[0])) if columns else []
    return dict(reversed([pair for pair in zip(*columns, strict=True) if pair[0]]))  # an entry's first value wins
