"""The ways in which a line is cut into cells."""

import csv
import io
import re
import threading
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..._kernels.contract.text import COMMENT, TABBED_COMMENT
from ..text_file import MAX_DOCUMENT
from .cells import is_span_label

DOCUMENT_START = "-DOCSTART-"
UNFINISHED = "unexpected end of data"  # as the csv module says it
_FIELD_LIMIT_LOCK = threading.Lock()  # the csv module has one limit for the whole process


class RemarkRule(NamedTuple):
    """A rule for remarks tells a line of comment that begins with # from a row whose token does."""

    n_columns: int
    has_span_labels: bool

    def include(self, cells: list[str]) -> bool:
        lacks_label = self.has_span_labels and not any(map(is_span_label, cells[1:]))
        return cells[0].startswith("#") and (len(cells) != self.n_columns or lacks_label)


class Dialect(NamedTuple):
    separator: str
    is_sheet: bool  # then each separator counts. Otherwise a run of spaces or of tabs counts as one
    quoting: bool | None = False  # None until the file has shown a quotation mark
    is_padded: bool = False  # whether spaces around a cell are dropped
    remarks: RemarkRule | None = None  # where the file has lines with # above its sequences, which are no tokens

    def quote(self, cell: str) -> str:
        """Write a cell as a sheet of this dialect has it."""
        written = io.StringIO()
        csv.writer(written, delimiter=self.separator).writerow([cell])
        return written.getvalue().removesuffix("\r\n")


class Row(NamedTuple):
    cells: list[str]  # none for a break between sequences
    line: int  # among those given, from 0
    n_lines: int = 1  # quotes may spread a row over several
    fault: str = ""  # in its quotes


def split_lines(text: str) -> list[str]:
    """Cut a text into its whole lines, which keep their ends. Only LF ends one."""
    return [line + "\n" for line in text.split("\n")[:-1]]


def is_comment(line: str, dialect: Dialect) -> bool:
    """Tell whether a line above a sequence is a comment."""
    encoded = line.rstrip("\r\n").encode()
    if re.match(COMMENT, encoded) or (dialect.separator == "\t" and re.match(TABBED_COMMENT, encoded)):
        return True
    return bool(dialect.remarks and line.startswith("#") and dialect.remarks.include(_split(line, dialect)))


def _quoted_row(lines: list[str], at: int, dialect: Dialect) -> Row:
    feed: Iterator[str] = (lines[k] for k in range(at, len(lines)))
    if dialect.is_padded:  # the csv module takes no spaces after a closing quote
        padding = re.compile(rf'(?<=") +(?={re.escape(dialect.separator)}|$)')
        feed = (padding.sub("", line) for line in feed)
    reader = csv.reader(feed, delimiter=dialect.separator, skipinitialspace=dialect.is_padded, strict=True)
    with _FIELD_LIMIT_LOCK:
        usual_limit = csv.field_size_limit(MAX_DOCUMENT)
        try:
            return Row(next(reader), at, reader.line_num)
        except csv.Error as error:
            return Row(lines[at].rstrip("\r\n").split(dialect.separator), at, 1, str(error))
        finally:
            csv.field_size_limit(usual_limit)


def _split(line: str, dialect: Dialect) -> list[str]:
    if dialect.is_sheet:
        return line.rstrip("\r\n").split(dialect.separator)
    if dialect.separator == "\t":
        return list(filter(None, (cell.strip(" ") for cell in line[:-1].split("\t"))))
    return list(filter(None, line[:-1].replace("\t", " ").split(" ")))


def split_rows(lines: list[str], dialect: Dialect) -> Iterator[Row]:
    """Cut lines into rows. The comments above a sequence are passed over."""
    is_above = True
    at = 0
    while at < len(lines):
        line = lines[at]
        if is_above and "#" in line and is_comment(line, dialect):
            at += 1
            continue
        row = _quoted_row(lines, at, dialect) if dialect.quoting and '"' in line else Row(_split(line, dialect), at)
        cells = row.cells
        if dialect.is_padded:  # a cell of nothing but spaces stays, as it may be a token
            cells[:] = [cell.strip(" ") or cell for cell in cells]
        is_above = not "".join(cells).strip(" \t") or cells[0] == DOCUMENT_START
        yield row._replace(cells=[]) if is_above else row
        at += row.n_lines


def swallows_rows(row: Row, lines: list[str], dialect: Dialect, n_columns: int) -> bool:
    """Tell whether a cell in quotes spreads over lines that are each a row, as it does between two stray quotes."""
    if row.n_lines == 1:
        return False
    spread = [line for line in lines[row.line : row.line + row.n_lines] if line.strip()]
    has_separators = any("\n" in cell and dialect.separator in cell for cell in row.cells)
    return has_separators and 2 * sum(line.count(dialect.separator) + 1 >= n_columns for line in spread) > len(spread)


def usual_width(rows: list[Row]) -> int:
    """Find how many cells most rows have. Rows that begin with # count only if there are no others."""
    filled = [row.cells for row in rows if row.cells]
    widths = Counter(map(len, [cells for cells in filled if not cells[0].startswith("#")] or filled))
    return widths.most_common(1)[0][0] if widths else 0


def has_quoting(lines: list[str], separator: str, is_named: bool) -> bool:
    """Tell whether the quotation marks between tabs or spaces enclose cells, or are part of the tokens.

    `is_named` says that the user has named the separator, and so expects a sheet.
    """
    as_sheet = Dialect(separator, True, True)
    literal = [row for row in split_rows(lines, Dialect(separator, True)) if row.cells]
    quoted = [row for row in split_rows(lines, as_sheet) if row.cells]
    columns = list(zip(*(row.cells for row in literal if len(row.cells) == len(literal[-1].cells)), strict=True))
    is_all_quoted = any(all(re.fullmatch(r'".+"', cell) for cell in column) for column in columns)
    if not literal or (separator == " " and not (is_all_quoted or is_named)):
        return False

    def count_misfits(rows: list[Row]) -> int:
        width = usual_width(rows)
        return sum(
            len(row.cells) != width or bool(row.fault) or swallows_rows(row, lines, as_sheet, width) for row in rows
        )

    if (gain := count_misfits(literal) - count_misfits(quoted)) or usual_width(quoted) < min(usual_width(literal), 2):
        return gain > 0 and not any(row.fault for row in quoted[:-1])
    marked = [cell for row in literal for cell in row.cells if '"' in cell]
    if any(row.n_lines > 1 for row in quoted) or not all(re.fullmatch(r'"([^"]|"")*"', cell) for cell in marked):
        return False
    return is_named or is_all_quoted or any(re.search(r'[" ,;]', cell[1:-1]) for cell in marked)
