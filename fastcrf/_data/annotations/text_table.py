"""Tables with a text in each row, and its spans as JSON or as Python prints them."""

from collections.abc import Iterator
from typing import Any

from ..._core.errors import InputError, Remedy
from ..columns import cells
from ..columns.column_names import Role
from ..columns.list_cells import holds_spans, parse_literal
from ..columns.scanning import SheetScanner
from ..columns.table_layout import Layout
from ..columns.token_file import take_head
from ..text_file import MAX_DOCUMENT, LineBlock, TextFile
from .annotation_formats import SPAN_KEYS, TAGGED, TEXT_KEYS
from .records import BadRecords, Export, Record

SPAN_COLUMNS = ("start", "end", "label")  # the columns of a table that has a row for each span


def text_columns(layout: Layout) -> list[int]:
    """List the columns that may have the texts: those that are named so, or else those with several words in a cell."""
    columns = [column for column, sample in enumerate(layout.sample) if not holds_spans(sample)]
    named = [column for column in columns if layout.names and layout.names[column] in TEXT_KEYS]
    prose = [column for column in columns if cells.are_mostly_phrases(layout.sample[column])]
    prose = [
        column
        for column in prose
        if not all(cell[:1] in "[{" or cell[:4].isdecimal() for cell in layout.sample[column])
    ]
    return named[:1] or [column for column in columns if layout.role(column) is Role.TEXT] or prose


def _distinct_names(layout: Layout) -> list[str]:
    """Name each column. One with no name has its number, and a repeated name is followed by it, as in "text.3"."""
    names: dict[str, None] = {}
    for column, given in enumerate(layout.names or [""] * layout.n_columns):
        name = given or str(column)
        while name in names:
            name = f"{name}.{column}"
        names[name] = None
    return list(names)


def _rows(file: TextFile, layout: Layout, bad: BadRecords) -> Iterator[Record]:
    """Yield each row's cells. Offsets count a text's spaces and line ends, so those stay."""
    head, blocks = take_head(file.blocks(MAX_DOCUMENT, keeps_crlf=True), layout.n_head_lines)
    is_padded = f"{layout.dialect.separator} ".encode() in head
    layout = layout._replace(
        dialect=layout.dialect._replace(is_sheet=True, quoting=layout.dialect.quoting is not False, is_padded=is_padded)
    )
    held: list[LineBlock] = []
    size = left_over = 0

    def scan(is_last: bool) -> Iterator[Record]:
        scanner = SheetScanner(
            LineBlock(b"".join(each.text for each in held), held[0].first_line), layout, True, is_last
        )
        for row in scanner.rows(bad.add):
            if row.cells:
                yield Record(row.cells, scanner.place(row))
        rest = "".join(scanner.lines[scanner.n_lines_read :]).encode()
        held[:] = [LineBlock(rest, scanner.block.first_line + scanner.n_lines_read)]

    for block in blocks:
        held.append(block)
        size += len(block.text)
        if size >= 2 * left_over or (file.is_live and size < 1 << 16):
            yield from scan(is_last=False)
            size = left_over = len(held[0].text)
    if size:
        yield from scan(is_last=True)


def _parse_row(row: Record, names: list[str], text_key: str, label_key: str | None) -> Record:
    """Make an object of a row. A list of spans is parsed, and an empty cell is null."""
    fields: dict[str, Any] = dict(zip(names, row.value, strict=True))
    for key, cell in fields.items():
        if key == text_key:
            continue
        cell = cell.strip()
        if not cell:
            fields[key] = None
        elif holds_spans([cell]) or cell == "[]" or (key in (*SPAN_KEYS, label_key) and cell[0] in "[{"):
            try:
                value = parse_literal(cell)
            except ValueError as error:
                raise row.error(str(error)) from None
            fields[key] = value.get(TAGGED, value) if isinstance(value, dict) else value
    return Record(fields, row.place)


def _gather_by_text(records: Iterator[Record], text_key: str, span_keys: list[str]) -> Iterator[Record]:
    """Make one record of the rows of one text, wherever they stand. Each row has one span, under the `span_keys`."""
    gathered: dict[str, Record] = {}
    for row in records:
        text = row.value[text_key]
        spans = gathered.setdefault(text, Record({text_key: text, TAGGED: []}, row.place)).value[TAGGED]
        start, end, label = (row.value[key] for key in span_keys)
        if start or end or label:
            spans.append([cells.number_in(start or ""), cells.number_in(end or ""), label])
    yield from gathered.values()


def read_text_table(file: TextFile, layout: Layout, text_key: Any, label_key: Any, bad: BadRecords) -> Export:
    """Open a table as records. The two keys are columns, and None where the table must show them."""
    names = _distinct_names(layout)
    texts = text_columns(layout) if text_key is None else [layout.field(text_key).column]
    if len(texts) != 1:
        others = texts or [column for column, sample in enumerate(layout.sample) if not holds_spans(sample)]
        remedies = [Remedy(f"If it is {names[column]!r}", {"text_key": column}) for column in others[:4]]
        raise layout.error("it does not show which column has the texts", *remedies)
    if label_key is None:
        spans = [column for column, sample in enumerate(layout.sample) if holds_spans(sample)]
    else:
        spans = [layout.field(label_key).column]
    is_named = len(spans) == 1 and (label_key is not None or "annotation_id" not in names)
    text_name, label_name = names[texts[0]], names[spans[0]] if is_named else None

    def records() -> Iterator[Record]:
        for row in _rows(file, layout, bad):
            try:
                yield _parse_row(row, names, text_name, label_name)
            except InputError as error:
                bad.add(error)

    in_lower_case = {name.lower(): name for name in names}
    span_keys = [in_lower_case[key] for key in SPAN_COLUMNS if key in in_lower_case]
    has_span_rows = len(span_keys) == len(SPAN_COLUMNS) and not any(map(holds_spans, layout.sample))
    if has_span_rows and label_name in (None, span_keys[-1]):
        return Export(file.name, _gather_by_text(records(), text_name, span_keys), text_name)
    return Export(file.name, records(), text_name, label_name)
