"""An open table with a token on each row, which is read as sequences."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain

import numpy as np

from ..._core.arrays import Array
from ..._core.errors import Place, Remedy
from ..text_file import MAX_DOCUMENT, MAX_LINE, LineBlock, TextFile
from . import conllu
from .cells import number_in
from .chunks import Chunk, Labelled, list_sentences
from .dialects import has_quoting, split_lines
from .label_spelling import LabelReader
from .options import TableOptions
from .scanning import SheetScanner, scan_plain
from .table_layout import READ_AS_ANNOTATIONS, Field, Layout

_LAST_BREAK = re.compile(rb".*\n[ \t]*\n", re.DOTALL)
AROUND_QUOTE = 256  # bytes before the first quotation mark that show how wide the rows are
SHORT_SEQUENCE = 1 << 16  # bytes. A longer one is not scanned again until it has doubled


def _cut_at_breaks(blocks: Iterable[LineBlock]) -> Iterator[LineBlock]:
    """Move each block's unfinished sequence into the next."""
    held: list[bytes] = []
    first_line = 1
    for block in blocks:
        first_line = first_line if any(held) else block.first_line
        if found := _LAST_BREAK.match(b"\n" + block.text):
            cut = found.end() - 1
            yield LineBlock(b"".join([*held, block.text[:cut]]), first_line)
            held = [block.text[cut:]]
            first_line = block.line_at(cut)
        else:
            held.append(block.text)
    if any(held):
        yield LineBlock(b"".join(held), first_line)


def _as_id(cell: bytes) -> str:
    """Spell an id so that 7, 07 and 7.0 are the same."""
    text = cell.decode().strip()
    number = number_in(text)
    return text if number is None else str(number)


def take_head(blocks: Iterator[LineBlock], n_lines: int) -> tuple[bytes, Iterator[LineBlock]]:
    """Take so many lines from the top, and give them and the rest."""
    head = []
    while n_lines and (block := next(blocks, None)):
        *lines, rest = block.text.split(b"\n", n_lines)
        head += [line + b"\n" for line in lines]
        n_lines -= len(lines)
        if rest:
            blocks = chain([block.after(len(block.text) - len(rest))], blocks)
    return b"".join(head), blocks


class TokenFile:
    """A token file is read as `blocks` of lines that hold whole sequences. Any thread may `parse` one."""

    def __init__(self, file: TextFile, layout: Layout, options: TableOptions) -> None:
        if layout.has_texts:
            raise layout.error("its rows are texts with spans, and not tokens", READ_AS_ANNOTATIONS)
        self.name = file.name
        self.layout = layout
        self.options = options
        self.head, lines = take_head(file.blocks(MAX_DOCUMENT if layout.lists else MAX_LINE), layout.n_head_lines)
        self._header = self.head[self.head.rfind(b"\n", 0, -1) + 1 :] if layout.names else b""
        self.blocks = self.whole_sequences(lines)

    @property
    def is_plain(self) -> bool:
        """Tell whether the compiled scanner reads the rows."""
        dialect = self.layout.dialect
        has_tabs = dialect.separator == "\t" and self.options.sep is None and not self.layout.has_short_rows
        return not dialect.quoting and not self.layout.lists and (has_tabs or not dialect.is_sheet)

    def _settle_quoting(self, block: LineBlock) -> None:
        """Let the first quotation marks decide, if the first lines had none."""
        dialect = self.layout.dialect
        if dialect.quoting is None and (at := block.text.find(b'"')) >= 0:
            start = block.text.rfind(b"\n", 0, max(at - AROUND_QUOTE, 0)) + 1
            end = block.text.find(b"\n", at + 8 * AROUND_QUOTE) + 1 or len(block.text)
            lines = split_lines(block.text[start:end].decode())
            quoting = has_quoting(lines, dialect.separator, self.options.sep is not None)
            is_padded = dialect.is_padded or self.options.sep is None
            settled = dialect._replace(is_sheet=True, quoting=True, is_padded=is_padded)
            self.layout = self.layout._replace(dialect=settled if quoting else dialect._replace(quoting=False))

    def whole_sequences(self, lines: Iterator[LineBlock]) -> Iterator[LineBlock | Chunk]:
        """Cut lines where sequences end. Where that takes a scan, it yields the chunk that the scan has made."""
        if self.is_plain and self.layout.grouping.is_by_breaks_alone:
            lines = _cut_at_breaks(lines)
            for block in lines:
                self._settle_quoting(block)
                if not self.is_plain:
                    yield from self._scanned(chain([block], lines))
                    return
                yield block
        else:
            yield from self._scanned(lines)

    def _scan(self, block: LineBlock, is_last: bool) -> Chunk:
        self._settle_quoting(block)
        if self.is_plain or not self.layout.n_columns:
            return scan_plain(block, self.layout, self._header)
        trusts_quotes = bool(self.options.quoting or self.layout.lists)
        return SheetScanner(block, self.layout, trusts_quotes, is_last).chunk()

    def _grouped(self, chunk: Chunk) -> Chunk:
        """Give a chunk the bounds that its ids or positions set."""
        grouping = self.layout.grouping
        n_tokens = len(chunk.rows.cells)
        starts: list[Array] = [chunk.rows.bounds if grouping.at_breaks else np.array([0, n_tokens])]
        for column in grouping.ids:
            values = np.array(list(map(cache(_as_id), chunk.cells(Field(column)).tolist())), object)
            filled = np.flatnonzero(values != "")
            starts += [filled[1:][values[filled[1:]] != values[filled[:-1]]], filled[:1]]
        if grouping.position is not None:
            numbers = [number_in(cell.decode().strip()) for cell in chunk.cells(Field(grouping.position)).tolist()]
            starts.append(np.flatnonzero(np.diff(np.array(numbers, float)) <= 0) + 1)
        return chunk._replace(rows=chunk.rows._replace(bounds=np.unique(np.concatenate(starts)).astype(np.int64)))

    def _has_ended(self, chunk: Chunk) -> bool:
        """Tell whether no later row can belong to a chunk's last sequence."""
        if self.layout.lists or not len(chunk.row_ends):
            return True
        blank = rb"\n[ \t%s]*\n" % re.escape(self.layout.dialect.separator.encode())
        return self.layout.grouping.at_breaks and bool(re.search(blank, chunk.block.text[chunk.row_ends[-1] :]))

    def _scanned(self, lines: Iterable[LineBlock]) -> Iterator[Chunk]:
        held: list[LineBlock] = []
        size = scanned_size = 0
        for block in lines:
            held.append(block)
            size += len(block.text)
            if scanned_size > SHORT_SEQUENCE and size < 2 * scanned_size:
                continue
            joined = LineBlock(b"".join(each.text for each in held), held[0].first_line)
            chunk = self._grouped(self._scan(joined, is_last=False))
            if not self._has_ended(chunk):
                chunk, _ = chunk.split(chunk.n_sequences - 1)
            if chunk.block.text:
                yield chunk
            held = [joined.after(len(chunk.block.text))]
            size = scanned_size = len(held[0].text)
        if size:
            joined = LineBlock(b"".join(each.text for each in held), held[0].first_line)
            yield self._grouped(self._scan(joined, is_last=True))

    def parse(self, block: LineBlock | Chunk) -> Chunk:
        return block if isinstance(block, Chunk) else scan_plain(block, self.layout, self._header)

    def quote(self, cell: str) -> str:
        """Write a label as this file would have it."""
        dialect = self.layout.dialect
        return dialect.quote(cell) if dialect.quoting else as_cell(cell, dialect.separator)

    def has_tokens(self) -> bool:
        """Tell whether there are any. If the first rows are all faulty, this reports the first."""
        if not self.layout.has_rows:
            seen = list(self.blocks)
            self.blocks = iter(seen)
            for block in seen:
                self.parse(block)
        return self.layout.has_rows

    def find_token(self, sequence: int, token: int) -> Place | None:
        """Read on to a token, and give its line."""
        for chunk in map(self.parse, self.blocks):
            if sequence < len(chunk.rows.bounds) - 1:
                return Place(self.name, chunk.line_of(sequence, token))
            sequence -= len(chunk.rows.bounds) - 1
        return None

    def missing_label(self, label: Field) -> bytes:
        """Find what a token has where its cell lacks the label's key, by looking ahead to the first that has it."""
        if label.key is None:
            return b""
        seen = []
        for block in self.blocks:
            seen.append(block)
            value = next(filter(None, self.parse(block).cells(label, b"").tolist()), None)
            if value:
                self.blocks = chain(seen, self.blocks)
                return conllu.missing_beside(value)
        raise self.layout.error(f"no token has the key {label.key!r} in {conllu.FIELDS[label.column].upper()}")

    def label_reader(self, label: Field, missing: bytes | None = None) -> LabelReader:
        layout = self.layout
        is_whole_cell = layout.is_conllu and label == Field(conllu.MISC) and not self.options.verbatim
        if is_whole_cell and (key := conllu.key_with_spans(layout.sample[conllu.MISC])):
            raise layout.error(
                "each whole cell of MISC would be a label, and none would form a span",
                Remedy(f"For the key {key}", {"label": f"misc.{key}"}),
                Remedy("For whole cells", {"verbatim": True}),
            )
        return LabelReader(layout, label, self.missing_label(label) if missing is None else missing, self.options)

    def sentences(
        self, fields: Sequence[Field], label: Field | None, missing: bytes | None = None
    ) -> Iterator[Labelled]:
        """Yield each sequence's tokens and labels. Without a label's field, the labels are an empty list."""
        reader = self.label_reader(label, missing) if label else None
        for chunk in map(self.parse, self.blocks):
            X = list_sentences(chunk.tokens(fields))
            yield from zip(X, reader.read(chunk) if reader else ([] for _ in X), strict=True)


def as_cell(label: str, separator: str = "\t") -> str:
    """Check that a label can stand in a file that has no quoting."""
    if not label or set(label) & {"\n", "\r", "\t", separator}:
        problem = f"the label {label!r} would break this file's columns"
        raise Place("the model").error(problem, Remedy("To write JSON", {"jsonl": True}))
    return label
