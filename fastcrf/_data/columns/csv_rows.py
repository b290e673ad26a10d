"""Files that spreadsheets save: one character between the cells, and the `csv` module's quoting."""

import csv
import io
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..._core.arrays import bounds_of
from ..._kernels.contract.text import COMMENT, Rows
from .. import suspicions
from ..text_file import Block
from .token_file import Chunk, FileOptions, TokenFile


class Record(NamedTuple):
    """A row, which quotes may spread over several lines."""

    cells: list[str] | None  # None for a comment, and empty for a break
    text: bytes  # as the file has it
    line: int
    ends_block: bool  # whether no more of the file has arrived yet


def check_separator(sep: object) -> str:
    if not isinstance(sep, str) or len(sep) != 1 or sep in '"\r\n':
        raise ValueError(f'sep must be one character, such as ",", ";" or a tab, not {sep!r}')
    return sep


def _split_lines(blocks: Iterator[Block]) -> Iterator[tuple[bytes, int, bool]]:
    """Each line, its number, and whether it is its block's last."""
    for block in blocks:
        lines = block.text.splitlines(keepends=True)
        for offset, line in enumerate(lines):
            yield line, block.first_line + offset, offset == len(lines) - 1


class SheetFile(TokenFile):
    def __init__(self, lines: Iterator[Block], name: str, options: FileOptions) -> None:
        self.name = name
        self.options = options
        self.separator = check_separator(options.sep)
        records = self._records(lines)
        above = []
        for record in records:
            above.append(record)
            if record.cells:
                self.n_columns = len(record.cells)
                self.first_record = record
                break
        if self.n_columns and options.header:
            self._take_header(above)
            above = []
        if self.n_columns == 1 and options.header:  # it may be a title, in which no column can be found
            for record in records:
                above.append(record)
                if record.cells:
                    self._checked(record)
                    break
        if self.n_columns and options.group is not None:
            self.group = self.field(options.group).column
        chunks = self._chunks(chain(above, records))
        seen = []
        for chunk in chunks:
            seen.append(chunk)
            self.sample = chunk.first_rows()
            self.n_first_sequences = len(chunk.rows.bounds) - 1
            if self.sample:
                break
        self.blocks = chain(seen, chunks)

    def _take_header(self, above: list[Record]) -> None:
        self.names = tuple(cell.strip() for cell in self.first_record.cells or ())
        self.head = b"".join(record.text for record in above)
        if suspicions.is_title(self.names):
            raise self._error(
                self.first_record.line, f"{self.names[0][:80]!r} looks like a title, not a header: remove it"
            )

    def _error(self, line: int, problem: str) -> ValueError:
        return ValueError(f"{self.name}, line {line}: {problem}")

    def _records(self, blocks: Iterator[Block]) -> Iterator[Record]:
        lines = _split_lines(blocks)
        is_above = True  # a sequence, where comments may stand
        for text, number, ends_block in lines:
            if is_above and COMMENT.match(text.rstrip(b"\n")):
                yield Record(None, text, number, ends_block)
                continue
            held = [(text, number, ends_block)]  # the lines of the record
            try:
                cells = self._read_record(held, lines)
            except csv.Error as error:
                advice = 'With a separator, a " that is a token is written """". Without sep= or --sep, it is a token'
                raise self._error(
                    number, f"a cell's quotes are not closed, or are misplaced ({error}). {advice}"
                ) from None
            if len(held) > 1 and any("\n" in cell and self.separator in cell for cell in cells):
                self.warn(f'a cell in quotes runs from line {number} to {held[-1][1]}. Is a lone " meant as a token?')
            is_above = not "".join(cells).strip(" \t") and (len(cells) < 2 or not any(cells))
            is_above |= cells[:1] == ["-DOCSTART-"]
            yield Record([] if is_above else cells, b"".join(each[0] for each in held), number, held[-1][2])

    def _read_record(self, held: list[tuple[bytes, int, bool]], lines: Iterator[tuple[bytes, int, bool]]) -> list[str]:
        """From the line that is held, and as many more as its quotes take."""

        def feed() -> Iterator[str]:
            yield held[0][0].decode()
            for more in lines:
                held.append(more)
                yield more[0].decode()

        return next(csv.reader(feed(), delimiter=self.separator, strict=True))

    def _checked(self, record: Record) -> list[str]:
        """Empty cells may follow the last column."""
        cells = record.cells or []
        if len(cells) >= self.n_columns and not any(cells[self.n_columns :]):
            return cells[: self.n_columns]
        first = self.first_record
        shown = record.text.decode().rstrip("\n")[:80]
        if self.n_columns == 1:
            shown_first = first.text.decode().rstrip("\n")[:80]
            hint = suspicions.other_separator([[shown_first], [shown]]) or "If it is a title, remove it"
            raise self._error(
                first.line, f"{shown_first!r} has 1 column, but line {record.line} has {len(cells)}. {hint}"
            )
        problem = f"the first row has {self.n_columns} columns separated by {self.separator!r}, but this row does not"
        problem += f": {shown!r}"
        if shown.startswith("#"):
            problem += ". It looks like a comment"
        elif len(cells) > self.n_columns:
            problem += ". A cell with the separator in it needs quotes"
        raise self._error(record.line, problem)

    def _chunks(self, records: Iterator[Record]) -> Iterator[Chunk]:
        """A chunk ends with the first sequence that ends after a block of the file has."""
        held: list[Record] = []
        starts: list[bool] = []  # for each token held, whether it begins a sequence
        is_open = is_due = False
        group = ""
        for record in records:
            if record.cells:
                record = record._replace(cells=self._checked(record))
                value = "" if self.group is None else (record.cells or [])[self.group].strip()
                is_open &= value in ("", group)
                group = value or group
                if is_due and not is_open and held:
                    yield self._chunk(held, starts)
                    held, starts, is_due = [], [], False
                starts.append(not is_open)
            held.append(record)
            is_open = bool(record.cells) or (is_open and record.cells is None)
            is_due |= record.ends_block
            if is_due and not is_open:
                yield self._chunk(held, starts)
                held, starts, is_due = [], [], False
        if held:
            yield self._chunk(held, starts)

    def _chunk(self, records: list[Record], starts: list[bool]) -> Chunk:
        cells = [cell.encode() for record in records for cell in record.cells or ()]
        ends = bounds_of(list(map(len, cells)))
        places = np.stack([ends[:-1], ends[1:]], axis=1).reshape(len(starts), max(self.n_columns, 1), 2)
        rows = Rows(places, np.flatnonzero([*starts, True]).astype(np.int64), -1)
        offsets = bounds_of([len(record.text) for record in records])
        is_token = np.array([bool(record.cells) for record in records])
        block = Block(b"".join(record.text for record in records), records[0].line)
        return Chunk(block, b"".join(cells), rows, offsets[:-1][is_token], offsets[1:][is_token] - 1)

    def parse(self, block: Chunk) -> Chunk:
        return block

    def quote(self, cell: str) -> str:
        written = io.StringIO()
        csv.writer(written, delimiter=self.separator).writerow([cell])
        return written.getvalue().removesuffix("\r\n")
