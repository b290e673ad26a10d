"""Column files and CoNLL-U, whose columns are separated by tabs or spaces. docs/column-files.md gives the rules."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

import numpy as np

from ... import _kernels
from ..._kernels.contract.text import COMMENT, TABBED_COMMENT, ColumnLayout, Rows
from .. import suspicions
from ..text_file import Block
from . import conllu
from .token_file import SAMPLE_ROWS, Chunk, FileOptions, TokenFile

CONLLU = ColumnLayout(len(conllu.FIELDS), tabs=True, conllu=True)

_LAST_BREAK = re.compile(rb".*\n[ \t]*\n", re.DOTALL)
_ROW = re.compile(rb"^[ \t]*(?!-DOCSTART-\s)([^ \t\n].*)", re.MULTILINE)
_SPACE_TOKEN = re.compile(rb"(.*\t)? +\t")


def after_last_break(text: bytes) -> int:
    found = _LAST_BREAK.match(b"\n" + text)
    return found.end() - 1 if found else 0


def whole_sentences(
    blocks: Iterable[Block], first_line: int = 1, find_cut: Callable[[bytes], int] = after_last_break
) -> Iterator[Block]:
    """Moves each block's unfinished sentence into the next. `find_cut` says where that begins, or is 0."""
    held: list[bytes] = []
    for block in blocks:
        cut = find_cut(block.text)
        if cut:
            yield Block(b"".join([*held, block.text[:cut]]), first_line)
            held = []
            first_line = block.line_at(cut)
        held.append(block.text[cut:])
    if any(held):
        yield Block(b"".join(held), first_line)


def _split(row: bytes, tabs: bool) -> list[bytes]:
    return re.split(rb" *\t[ \t]*" if tabs else rb"[ \t]+", row.strip(b" \t"))


def _layout_of(row: bytes) -> ColumnLayout:
    tabs = b"\t" in row.strip(b" \t")
    return ColumnLayout(len(_split(row, tabs)), tabs, False)


def _first_rows(text: bytes) -> list[re.Match[bytes]]:
    """Those that cannot be comments, or else those that may be tokens."""
    rows = list(islice((row for row in _ROW.finditer(text) if not row[1].startswith(b"#")), SAMPLE_ROWS))
    return rows or [row for row in _ROW.finditer(text) if not (COMMENT.match(row[1]) or _is_tabbed_comment(row[1]))]


def _is_tabbed_comment(row: bytes) -> bool:
    return b"\t" in row and bool(TABBED_COMMENT.match(row))


class ColumnFile(TokenFile):
    """`layout` is None when there are no rows.

    `may_split` is for the files of CRF++ and Wapiti, which split at spaces and tabs alike. Where that gives the first
    rows one number of columns, it says whether to read them so.
    """

    def __init__(
        self, lines: Iterator[Block], name: str, options: FileOptions, may_split: Callable[[int], bool] | None = None
    ) -> None:
        self.name = name
        self.options = options
        self.layout: ColumnLayout | None = None
        self.first_rows: list[re.Match[bytes]] = []
        seen = []
        # With groups there may be no blank line, and without them a pipe's first line may come alone.
        blocks = lines if options.group is not None else whole_sentences(lines)
        for block in blocks:
            seen.append(block)
            self._find_layout(block, may_split)
            if self.layout:
                break
        self._check_first_row()
        if self.layout and options.header:
            seen = [self._take_header(seen)]
        self.blocks = chain(seen, blocks)
        if not self.layout:
            return
        self.n_columns = self.layout.n_columns
        if options.group is not None:
            self.group = self.field(options.group).column
            self.blocks = whole_sentences(self.blocks, seen[0].first_line, self._before_last_group)
        self._take_sample()

    def _find_layout(self, block: Block, may_split: Callable[[int], bool] | None) -> None:
        """Goes by the first row."""
        is_conllu = self.name.lower().removesuffix(".gz").endswith(".conllu")
        self.first_block = block
        self.first_rows = [row for row in _first_rows(block.text) if not (is_conllu and row[1].startswith(b"#"))]
        if not self.first_rows:
            return
        rows = [row[0] for row in self.first_rows]
        first = rows[0]
        if _SPACE_TOKEN.match(first):  # its blank cell is a token if that makes it as wide as the next rows
            others = (row for row in rows if not _SPACE_TOKEN.match(row))
            first = next((row for row in others if _layout_of(row).n_columns == first.count(b"\t") + 1), first)
        self.is_conllu = is_conllu or bool(conllu.FIRST_ROW.fullmatch(first.strip(b" \t")))
        self.layout = CONLLU if self.is_conllu else _layout_of(first)
        self.separator = "\t" if self.layout.tabs or self.layout.n_columns == 1 else " "
        counts = {len(_split(row, False)) for row in rows} if may_split and not self.is_conllu else set()
        if may_split and len(counts) == 1 and min(counts) != self.layout.n_columns and may_split(min(counts)):
            self.layout = ColumnLayout(min(counts), False, False)

    def _take_header(self, seen: list[Block]) -> Block:
        """Returns what follows it in the last block."""
        assert self.layout
        block = seen[-1]
        header = self.first_rows[0]
        self.names = tuple(cell.decode() for cell in _split(header[0], self.layout.tabs))
        self.head = b"".join(each.text for each in seen[:-1]) + block.text[: header.end() + 1]
        return Block(block.text[header.end() + 1 :], block.line_at(header.end() + 1))

    def _take_sample(self) -> None:
        """Of the rows before any fault, which `parse` reports in its turn."""
        seen = []
        self.has_early_fault = False
        for block in self.blocks:
            seen.append(block)
            rows = self._scan(block.text)
            self.sample = self._chunk(block, rows).first_rows()
            self.has_early_fault = rows.fault >= 0
            if self.has_early_fault and not self.sample:
                self.parse(block)
            if self.sample:
                break
        self.blocks = chain(seen, self.blocks)

    def _scan(self, text: bytes) -> Rows:
        layout = self.layout or CONLLU  # which passes over every comment
        return _kernels.current().text.scan(text or b"\n", layout)

    def _group_starts(self, text: bytes, rows: Rows) -> list[int]:
        assert self.group is not None
        values = _kernels.current().text.gather(text, rows.cells, self.group).tolist()
        return [token for token in range(1, len(values)) if values[token] != values[token - 1]]

    def _before_last_group(self, text: bytes) -> int:
        rows = self._scan(text)
        starts = self._group_starts(text, rows)
        line_start = text.rfind(b"\n", 0, rows.cells[starts[-1], 0, 0]) + 1 if starts else 0
        return max(line_start, after_last_break(text))

    def _chunk(self, block: Block, rows: Rows) -> Chunk:
        return Chunk(block, block.text, rows, rows.cells[:, 0, 0], rows.cells[:, -1, 1])

    def parse(self, block: Block) -> Chunk:
        rows = self._scan(block.text)
        if rows.fault >= 0:
            raise self._odd_row(block, rows.fault)
        if self.group is not None:
            starts = np.array(self._group_starts(block.text, rows), np.int64)
            rows = rows._replace(bounds=np.union1d(rows.bounds, starts))
        return self._chunk(block, rows)

    def _misfit(self, row: bytes, line: int, rule: str, layout: ColumnLayout, hint: str | None) -> ValueError:
        columns = f"{layout.n_columns} column" + ("s" if layout.n_columns > 1 else "")
        columns += " separated by tabs" if layout.tabs else ""
        problem = f"{self.name}, line {line}: {rule} {columns}, but this row does not: {row.decode()[:80]!r}"
        return ValueError(f"{problem}. {hint}" if hint else problem)

    def _other_separator(self) -> str | None:
        return suspicions.other_separator([[each[0].decode().replace("\t", " ")] for each in self.first_rows])

    def _check_first_row(self) -> None:
        """It sets the layout, so if it is the odd one, the rows after it must not get the blame."""
        layouts = Counter(_layout_of(each[0]) for each in self.first_rows)
        if not self.layout or self.is_conllu or len(layouts) < 2:
            return
        first = self.first_rows[0]
        usual, count = layouts.most_common(1)[0]
        is_odd = count > layouts[_layout_of(first[0])] and usual.n_columns != self.layout.n_columns
        have_empty_cells = all(0 < row[0].count(b"\t") == self.layout.n_columns - 1 for row in self.first_rows)
        if is_odd and not have_empty_cells and not self._other_separator():
            line = self.first_block.line_at(first.start())
            raise self._misfit(first[0], line, "most rows have", usual, "If it is a title, remove it")

    def _odd_row(self, block: Block, at: int) -> ValueError:
        layout = self.layout or CONLLU
        row = block.text[at : block.text.index(b"\n", at)]
        if row.lstrip().startswith(b"#"):
            hint: str | None = (
                'It looks like a comment, but only a line such as "# key = value" above a sequence is one'
            )
        elif layout.tabs and not layout.conllu and len(row.split(b"\t")) == layout.n_columns:
            hint = 'For empty cells, pass sep="\\t" or --sep tab'
        elif layout.tabs and re.search(rb'(^|\t)"[^"\t]', row):
            hint = 'For cells in quotes, pass sep="\\t" or --sep tab'
        else:
            hint = self._other_separator()
        return self._misfit(
            row, block.line_at(at), "CoNLL-U has" if layout.conllu else "the first row has", layout, hint
        )
