"""Finds the cells in a block of a table: by the compiled scanner where it can, and otherwise by the csv module."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile

import numpy as np

from ... import _kernels
from ..._core.arrays import bounds_of
from ..._core.errors import InputError, Place, Remedy
from ..._core.strings import encode_text
from ..._kernels.contract.text import ColumnLayout, Rows
from ..text_file import MAX_DOCUMENT, LineBlock
from . import conllu
from .chunks import Chunk
from .dialects import UNFINISHED, Dialect, Row, is_comment, split_lines, split_rows, swallows_rows
from .list_cells import items_of
from .table_layout import Layout

_ABOVE_SEQUENCE = re.compile(rb"(\n[ \t]*+\n)((?:#.*\n)+?(?=[^#]|\Z))")
QUOTES_ARE_TEXT = Remedy('If every " is part of a token', {"quoting": False})
QUOTES_ENCLOSE = Remedy("If quotes enclose cells", {"quoting": True})


def _row_width_error(layout: Layout, line: str, number: int, n_cells: int | None = None) -> InputError:
    dialect = layout.dialect
    columns = "1 column" if layout.n_columns == 1 else f"{layout.n_columns} columns"
    if dialect.separator != " ":
        columns += " separated by " + ("tabs" if dialect.separator == "\t" else repr(dialect.separator))
    shown = line.rstrip("\r\n")[:80]
    problem = f"{'CoNLL-U' if layout.is_conllu else 'the first row'} has {columns}, but this row does not: {shown!r}"
    place = Place(layout.name, number)
    if shown.lstrip().startswith("#"):
        rule = 'only a line such as "# key = value" above a sequence is one'
        return place.error(f"{problem}. It looks like a comment, but {rule}")
    if not dialect.quoting and not layout.is_conllu and re.search(rf'(^|{re.escape(dialect.separator)})"\S', line):
        return place.error(problem, QUOTES_ENCLOSE)
    if dialect.quoting and n_cells and n_cells > layout.n_columns:
        return place.error(f"{problem}. A cell with the separator in it needs quotes")
    return place.error(problem)


def _blank_comments(dialect: Dialect, found: re.Match[bytes]) -> bytes:
    """Put spaces in the place of the comments among some lines above a sequence, which makes them breaks."""
    lines = found[2].splitlines(keepends=True)
    n_comments = len(list(takewhile(lambda line: is_comment(line.decode(), dialect), lines)))
    return b"".join([found[1], *(b" " * (len(line) - 1) + b"\n" for line in lines[:n_comments]), *lines[n_comments:]])


def scan_plain(block: LineBlock, layout: Layout, header: bytes) -> Chunk:
    """Scan with the compiled code. The line `header` is a break where it comes again, as in files that were joined."""
    text = block.text or b"\n"
    if header and header in text:
        text = re.sub(b"(?m)^" + re.escape(header), b" " * (len(header) - 1) + b"\n", text)
    if layout.dialect.remarks:
        text = _ABOVE_SEQUENCE.sub(partial(_blank_comments, layout.dialect), b"\n\n" + text)[2:]
    if layout.is_conllu or not layout.n_columns:  # which passes over every comment
        rules = ColumnLayout(len(conllu.FIELDS), tabs=True, conllu=True)
    else:
        rules = ColumnLayout(layout.n_columns, tabs=layout.dialect.separator == "\t", conllu=False)
    rows = _kernels.current().text.scan(text, rules)
    if rows.fault >= 0:
        raise _row_width_error(
            layout, text[rows.fault : text.index(b"\n", rows.fault)].decode(), block.line_at(rows.fault)
        )
    return Chunk(block, text, rows, rows.cells[:, 0, 0], rows.cells[:, -1, 1])


class SheetScanner:
    """A scanner cuts one block into rows. Unless the block is the last, a row whose quotes are open is left over."""

    def __init__(self, block: LineBlock, layout: Layout, trusts_quotes: bool, is_last: bool) -> None:
        self.block = block
        self.layout = layout
        self.trusts_quotes = trusts_quotes
        self.is_last = is_last
        self.lines = split_lines(block.text.decode())
        self.n_lines_read = len(self.lines)

    def place(self, row: Row) -> Place:
        return Place(self.layout.name, self.block.first_line + row.line)

    def _checked(self, row: Row) -> list[str]:
        """Give a row's cells, of which there are as many as the table has columns."""
        layout = self.layout
        width = layout.n_columns
        if row.fault:
            problem = f"a cell's quotes are not closed, or are misplaced ({row.fault})"
            raise self.place(row).error(f'{problem}. In a sheet, a " that is a token is written """"', QUOTES_ARE_TEXT)
        if not self.trusts_quotes and swallows_rows(row, self.lines, layout.dialect, width):
            problem = f"a cell in quotes takes in the next {row.n_lines - 1} line(s), which look like rows"
            raise self.place(row).error(problem, QUOTES_ARE_TEXT, QUOTES_ENCLOSE)
        if len(row.cells) == width:
            return row.cells
        if "".join(row.cells[width:]).strip(" ") or (len(row.cells) < width and not layout.has_short_rows):
            raise _row_width_error(layout, self.lines[row.line], self.block.first_line + row.line, len(row.cells))
        return row.cells[:width] + [""] * (width - len(row.cells))

    def rows(self, pass_over: Callable[[InputError], None] | None = None) -> Iterator[Row]:
        """Yield the rows and the breaks. A header that comes again is a break. `pass_over` takes a row that misfits."""
        names = list(self.layout.names)
        for row in split_rows(self.lines, self.layout.dialect):
            if row.fault == UNFINISHED and not self.is_last and len(self.block.text) < MAX_DOCUMENT:
                self.n_lines_read = row.line
                return
            try:
                cells = self._checked(row) if row.cells else []
            except InputError as error:
                if pass_over is None or row.fault:  # after bad quotes, nothing says where the next row begins
                    raise
                pass_over(error)
                continue
            yield row._replace(cells=[] if cells == names else cells)

    def _tokens_of_lists(self, row: Row) -> list[tuple[str, ...]]:
        layout = self.layout
        try:
            lists = {column: items_of(row.cells[column]) for column in layout.lists}
        except ValueError as error:
            raise self.place(row).error(str(error)) from None
        lengths = list(map(len, lists.values()))
        if len(set(lengths)) > 1:
            raise self.place(row).error(
                f"its lists are not equally long: they have {' and '.join(map(str, lengths))} items"
            )
        return list(zip(*(lists.get(k) or [cell] * lengths[0] for k, cell in enumerate(row.cells)), strict=True))

    def chunk(self) -> Chunk:
        cells: list[str] = []
        rows: list[Row] = []  # of each token
        bounds = {0}
        for row in self.rows():
            if row.cells and self.layout.lists:
                tokens = self._tokens_of_lists(
                    row._replace(cells=[cell if k in self.layout.lists else "" for k, cell in enumerate(row.cells)])
                )
                cells += [cell for token in tokens for cell in token]
                rows += [row] * len(tokens)
                bounds.add(len(rows))
            elif row.cells:
                cells += row.cells
                rows.append(row)
            else:
                bounds.add(len(rows))
        encoded = list(map(encode_text, cells))
        ends = bounds_of(list(map(len, encoded)))
        places = np.stack([ends[:-1], ends[1:]], axis=1).reshape(len(rows), self.layout.n_columns, 2)
        line_starts = np.append(0, np.flatnonzero(np.frombuffer(self.block.text, np.uint8) == ord("\n")) + 1)
        firsts = np.array([row.line for row in rows], np.int64)
        lasts = firsts + np.array([row.n_lines for row in rows], np.int64)
        block = self.block._replace(text=self.block.text[: line_starts[self.n_lines_read]])
        found = Rows(places, np.array(sorted({*bounds, len(rows)}), np.int64), -1)
        return Chunk(block, b"".join(encoded), found, line_starts[firsts], line_starts[lasts] - 1)
