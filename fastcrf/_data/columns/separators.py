"""Finds what separates the cells of a table, from its first lines."""

import re
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from ..._core.errors import Place, Remedy
from ..file_kinds import has_suffix
from . import cells
from .column_names import role_of
from .dialects import UNFINISHED, Dialect, RemarkRule, Row, has_quoting, split_rows, usual_width
from .options import TableOptions

SHEET_SEPARATORS = ",;|"


class Reading(NamedTuple):
    """A reading is the first lines of a file, cut in one dialect."""

    dialect: Dialect
    rows: list[Row]
    width: int

    @classmethod
    def of(cls, lines: list[str], dialect: Dialect) -> "Reading":
        rows = list(split_rows(lines, dialect))
        cut = next((k for k, row in enumerate(rows) if row.fault == UNFINISHED), len(rows))
        return cls(dialect, rows[: cut + 1], usual_width(rows[:cut]) or usual_width(rows))

    def filled(self) -> list[list[str]]:
        return [row.cells for row in self.rows if row.cells and not row.cells[0].startswith("#")]

    def fit(self) -> float:
        """Measure the share of rows that have the usual width."""
        filled = self.filled()
        return sum(len(row) == self.width for row in filled) / max(len(filled), 1)

    def with_remarks(self, lines: list[str]) -> "Reading":
        """Read again without the remarks that begin with #, if several sequences have them above."""
        firsts = [row.cells for above, row in pairwise([Row([], 0), *self.rows]) if row.cells and not above.cells]
        if not any(row[0].startswith("#") for row in firsts):
            return self
        fitting = [row for row in self.filled() if len(row) == self.width]
        remarks = RemarkRule(self.width, any(map(cells.are_span_labels, list(zip(*fitting, strict=True))[1:])))
        if sum(map(remarks.include, firsts)) < 2:
            return self
        return Reading.of(lines, self.dialect._replace(remarks=remarks))

    def has_header_or_labels(self) -> bool:
        """Tell whether the reading shows the usual names of a header, or a column of span labels."""
        fitting = [row for row in self.filled() if len(row) == self.width][:100]
        if any(sum(role_of(cell) is not None for cell in row if len(cell) < 40) > 1 for row in fitting[:2]):
            return True
        return any(map(cells.are_span_labels, zip(*(fitting[1:] or fitting), strict=True)))


def _read_sheet(lines: list[str], separator: str, options: TableOptions) -> Reading:
    """Read with one separator between cells. Where the user has named it, a stray space belongs to its cell."""
    quoting = options.quoting
    if quoting is None and separator not in " \t":
        quoting = True
    elif quoting is None and any('"' in line for line in lines):
        quoting = has_quoting(lines, separator, options.sep is not None)
    padding = re.compile(f" {re.escape(separator)}|{re.escape(separator)} ")
    outside_quotes = [re.sub(r'"[^"]*"', '""', line) for line in lines[:200] if line.strip()]
    is_padded = options.sep is None or 0.6 * len(outside_quotes) < sum(map(bool, map(padding.search, outside_quotes)))
    return Reading.of(lines, Dialect(separator, True, quoting, is_padded and separator != " "))


def _read_with_tabs(lines: list[str], options: TableOptions) -> Reading:
    """Read with tabs. A run of them counts as one, unless the rows show that some cells are empty."""
    sheet = _read_sheet(lines, "\t", options)
    if sheet.dialect.quoting:
        return sheet
    runs = Reading.of(lines, Dialect("\t", False, sheet.dialect.quoting))
    gaps = {tuple(not cell.strip(" ") for cell in row) for row in sheet.filled() if len(row) == sheet.width}
    return sheet if len(gaps) > 1 and sheet.fit() >= runs.fit() else runs


def _read_plain(lines: list[str], options: TableOptions, may_split: Callable[[int], bool] | None) -> Reading:
    """Read with tabs if the first row or most rows have them, and otherwise with spaces."""
    spaces = Reading.of(lines, Dialect(" ", False))
    filled = [lines[row.line] for row in spaces.rows if row.cells]
    rows = [line for line in filled if not line.startswith("#")] or filled
    has_tabs = ["\t" in line.rstrip() for line in rows[:1]]
    if any(has_tabs) or (2 * sum("\t" in line for line in rows) > len(rows) and (spaces.fit() < 1 or spaces.width < 2)):
        tabs = _read_with_tabs(lines, options)
        is_split = may_split and spaces.fit() == 1 and spaces.width != tabs.width and may_split(spaces.width)
        return spaces if is_split else tabs
    if options.quoting is not False and any(line.startswith('"') or ' "' in line for line in rows[:3]):
        sheet = _read_sheet(lines, " ", options)
        return sheet if sheet.dialect.quoting else spaces
    return spaces


def _splits_most_rows(sheet: Reading, share: float) -> bool:
    filled = sheet.filled()
    n_split = sum(len(row) > 1 and (bool(row[0].strip()) or sum(map(bool, map(str.strip, row))) > 1) for row in filled)
    return sheet.width > 1 and n_split >= share * len(filled)


def _beats_plain(sheet: Reading, plain: Reading, lines: list[str], wants_columns: bool) -> bool:
    if plain.width == 1:  # it may be a list of words, a few of which have commas
        return (
            wants_columns or sheet.has_header_or_labels() or (len(sheet.filled()) > 2 and _splits_most_rows(sheet, 0.8))
        )
    separator = re.escape(sheet.dialect.separator)
    beside_space = re.compile(rf"\S[ \t]*{separator}[ \t]+\S|\S[ \t]+{separator}")
    rows = [lines[row.line] for row in sheet.rows if row.cells]
    if sheet.fit() >= plain.fit() and sum(map(bool, map(beside_space.search, rows))) >= 0.8 * len(rows):
        return True
    if plain.dialect.separator == "\t":
        return sheet.fit() > plain.fit() and sheet.has_header_or_labels() and not plain.has_header_or_labels()
    if sheet.has_header_or_labels() != plain.has_header_or_labels():
        return sheet.has_header_or_labels()
    return sheet.fit() > plain.fit()


def find_reading(
    lines: list[str], name: str, options: TableOptions, needs_labels: bool, may_split: Callable[[int], bool] | None
) -> Reading:
    """Cut a file's first lines in the dialect that suits them.

    `may_split` is for the files of CRF++ and Wapiti, which split at spaces and tabs alike. Where that gives the rows
    one number of columns, it says whether to read them so.
    """
    if options.sep is not None:
        return _read_sheet(lines, options.sep, options)
    plain = _read_plain(lines, options, may_split)
    is_csv = has_suffix(name, ".csv")
    n_rows = len(plain.filled())
    top = "".join(lines[row.line] for row in [row for row in plain.rows if row.cells][:1])
    separators = [
        each for each in SHEET_SEPARATORS if each in top or 4 * sum(each in line for line in lines) >= n_rows or is_csv
    ]
    sheets = [sheet for each in separators if _splits_most_rows(sheet := _read_sheet(lines, each, options), 0.5)]
    sheets = [sheet for sheet in sheets if _beats_plain(sheet, plain, lines, needs_labels or is_csv)]
    if not sheets:
        is_one_quoted_column = is_csv and plain.width == 1 and any(line.startswith('"') for line in lines)
        return _read_sheet(lines, ",", options) if is_one_quoted_column else plain
    merits = [(sheet.has_header_or_labels(), sheet.fit()) for sheet in sheets]
    best = [sheet for sheet, merit in zip(sheets, merits, strict=True) if merit == max(merits)]
    if len(best) > 1:
        marks = [sheet.dialect.separator for sheet in best]
        remedies = [Remedy(f"If {mark!r} separates the cells", {"sep": mark}) for mark in marks]
        raise Place(name).error(f"its rows split as evenly at {' as at '.join(map(repr, marks))}", *remedies)
    return best[0]
