"""Works out a table's layout, once, from its first lines. docs/column-files.md gives the rules.

Where there is one sensible reading, it is taken. Where there are several, the table is refused.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import accumulate, pairwise
from numbers import Integral
from operator import xor
from typing import Any, NamedTuple

from ..._core.errors import Place, Remedy
from ..._core.limits import MAX_TABLE_COLUMNS
from ..file_kinds import SHEET_SUFFIXES, has_suffix, text_kind
from ..text_file import MAX_LINE, TextFile
from . import cells, conllu
from .column_names import Role, role_of
from .dialects import Dialect, Row, split_lines
from .headers import find_head
from .list_cells import find_list_columns, holds_spans
from .options import TableOptions
from .separators import Reading, find_reading

SAMPLE_LINES = 1000
FEW_ROWS = 20
SAMPLE_CHARACTERS = 1 << 18
READ_AS_ANNOTATIONS = Remedy("To read its texts and spans", {"format": "annotations"}, "call read_annotations")
BOOKKEEPING = (Role.SENTENCE, Role.DOCUMENT, Role.NUMBER, Role.NOTE)


class Field(NamedTuple):
    """A field is a column, or in CoNLL-U one key of FEATS or MISC."""

    column: int
    key: str | None = None


class Purpose(NamedTuple):
    """A purpose is what the caller needs of a table, and knows of it before it is opened."""

    needs_labels: bool = True
    named: tuple[Any, ...] = ()  # the columns that the user has chosen for the tokens and the label
    labels: Collection[str] = ()  # a model's
    may_split: Callable[[int], bool] | None = None  # see `find_reading`


class Grouping(NamedTuple):
    """A grouping says where sequences begin."""

    ids: tuple[int, ...] = ()  # columns in which a new value begins one
    position: int | None = None  # a column in which a number that does not rise begins one
    at_breaks: bool = True

    @property
    def is_by_breaks_alone(self) -> bool:
        return not self.ids and self.position is None


class Layout(NamedTuple):
    name: str  # of the file
    dialect: Dialect
    n_columns: int  # 0 where there are no rows
    is_conllu: bool = False
    n_head_lines: int = 0  # of the title and the header
    names: tuple[str, ...] = ()
    sample: Sequence[Sequence[str]] = ()  # each column's first cells, trimmed
    has_short_rows: bool = False  # whether a row may lack its last cells
    lists: tuple[int, ...] = ()  # the columns whose cells are whole sequences
    has_texts: bool = False  # whether a row is a text with its spans, and no token
    grouping: Grouping = Grouping()
    content: tuple[int, ...] = ()  # all columns but empty ones, and a group that the user has named
    bookkeeping: frozenset[int] = frozenset()  # those of them that only number the rows, or remark on them

    @property
    def has_rows(self) -> bool:
        return bool(self.sample and self.sample[0])

    @property
    def annotated(self) -> list[int]:
        """List the columns that may be words, features or labels."""
        return [column for column in self.content if column not in self.bookkeeping]

    def role(self, column: int) -> Role | None:
        return role_of(self.names[column]) if self.names else None

    def error(self, problem: str, *remedies: Remedy) -> ValueError:
        return Place(self.name).error(problem, *remedies)

    def find(self, column: Any) -> Field | None:
        """Find the field that a user means by an index or a name."""
        if isinstance(column, Field):
            return column
        if isinstance(column, Integral) and -self.n_columns <= int(column) < self.n_columns:
            return Field(int(column) % self.n_columns)
        if isinstance(column, str) and self.names.count(column) == 1:
            return Field(self.names.index(column))
        found = conllu.find_field(column) if self.is_conllu and isinstance(column, str) else None
        return None if found is None else Field(*found)

    def field(self, column: Any) -> Field:
        """Find the field that a user means, or raise an error that says which there are."""
        if field := self.find(column):
            return field
        if isinstance(column, str) and column in self.names:
            raise self.error(f"it has several columns named {column!r}: give the number of one")
        problem = f"it has no column {column!r}, only 0 to {self.n_columns - 1}"
        if self.is_conllu:
            raise self.error(f"{problem}, or {', '.join(conllu.FIELDS)}, or a key such as misc.name or feats.Case")
        if self.names:
            raise self.error(f"{problem}, or {', '.join(map(repr, self.names))}")
        if isinstance(column, str):
            raise self.error(f"{problem}. Names need a header", Remedy("If the first row is one", {"header": True}))
        raise self.error(problem)

    def describe(self, field: Field) -> str:
        if self.is_conllu:
            return conllu.field_name(*field)
        return f"{field.column} ({self.names[field.column]})" if self.names else str(field.column)

    def holds_labels(self, column: int, known: Collection[str] = ()) -> bool:
        """Tell whether a column has span labels, or mostly labels that a model knows."""
        found = self.sample[column]
        is_known = 2 * sum(cell in known for cell in found) > len(found) and any(map(str.isalpha, "".join(found)))
        return is_known or cells.are_span_labels(found)


def _bookkeeping(layout: Layout, purpose: Purpose, named: set[int]) -> list[int]:
    """Find the columns that number the rows or the sequences, or remark on them."""
    found: list[int] = []
    is_leading = True
    n_needed = 2 if purpose.needs_labels else 1  # the words' column, and any labels'
    for column in layout.content:
        others = [other for other in layout.content if other != column and other not in found]
        has_words = any(not layout.holds_labels(other, purpose.labels) for other in others)
        if column in named or len(others) < n_needed or not has_words:
            is_leading = False
            continue
        role = layout.role(column)
        sample = layout.sample[column]
        if (role in BOOKKEEPING and not cells.are_span_labels(sample)) or (
            role is None and is_leading and cells.counts_rows(sample)
        ):
            found.append(column)
        elif role is None and (is_leading or layout.names) and cells.names_runs(sample):
            is_counted = cells.counts_runs(sample)
            is_last_label = column == layout.content[-1] and not any(map(layout.holds_labels, others))
            if (is_leading and (layout.names or is_counted)) or (is_counted and not is_last_label):
                found.append(column)
            elif is_leading and len(sample) > 4:
                words = [other for other in others if not layout.holds_labels(other, purpose.labels)][:1]
                raise layout.error(
                    f"column {column} has each of its values, such as {sample[0]!r}, on several rows in a row",
                    Remedy("If it tells the sequences apart", {"group": column}),
                    Remedy("If it has the words", {"columns": [column, *words]}),
                )
        elif is_leading and layout.names and not layout.names[column] and all(map(str.isdecimal, sample)):
            found.append(column)  # the index of a data frame that was shuffled or filtered
        is_leading = is_leading and column in found
    return found


def _changes(column: Sequence[str]) -> set[int]:
    """Find the rows at which an id has a new value."""
    filled = [(row, cell) for row, cell in enumerate(column) if cell]
    return {row for (_, before), (row, cell) in pairwise(filled) if cell != before}


def _restarts(column: Sequence[str]) -> set[int]:
    """Find the rows at which a column of positions starts again."""
    return {row for row, cell in enumerate(column) if row and cell == column[0]} if cells.counts_rows(column) else set()


def _grouping(layout: Layout, breaks: set[int], group: int | None) -> Grouping:
    """Decide where sequences begin. `breaks` has the rows of the sample that follow an empty one."""

    def is_id(column: int) -> bool:
        sample = layout.sample[column]
        return layout.role(column) in (Role.SENTENCE, Role.DOCUMENT) or (
            layout.role(column) is not Role.NOTE and not cells.counts_rows(sample) and cells.names_runs(sample)
        )

    bookkeeping = sorted(layout.bookkeeping)
    if group is None:
        ids = tuple(filter(is_id, bookkeeping))
    elif layout.role(group) is Role.DOCUMENT:
        ids = (group,)
    else:
        ids = (group, *(column for column in bookkeeping if layout.role(column) is Role.DOCUMENT))
    changes = set().union(*(_changes(layout.sample[column]) for column in ids))
    if group is None and Role.SENTENCE not in map(layout.role, ids):
        for column in bookkeeping:
            unmarked = _restarts(layout.sample[column]) - breaks - changes
            if unmarked and len(unmarked) >= len(breaks):  # so any breaks are stray
                return Grouping(ids, column, at_breaks=False)
    if not ids:
        return Grouping()
    if any(layout.role(column) is Role.SENTENCE for column in ids):
        at_breaks = False
    else:  # the ids may be those of documents, whose sentences have breaks between them
        at_breaks = changes <= breaks or len(breaks - changes) > len(changes)
    return Grouping(ids, None, at_breaks)


def _has_texts(layout: Layout) -> bool:
    """Tell whether each row has a text, and either a list of spans or the two ends and the label of one."""
    names = [name.lower() for name in layout.names]
    if "annotation_id" in names or any(map(holds_spans, layout.sample)):
        return True
    return {"text", "start", "end", "label"} <= set(names) and cells.are_mostly_phrases(
        layout.sample[names.index("text")]
    )


def _with_sample(layout: Layout, rows: Iterable[Row]) -> tuple[Layout, set[int]]:
    """Give a layout its sample, of the rows that fit, and find which of those follow a break.

    A row that does not fit is reported later, when it is read.
    """
    width = layout.n_columns
    kept: list[list[str]] = []
    breaks = set()
    for row in rows:
        is_wide_enough = len(row.cells) >= width or layout.has_short_rows
        if not row.cells:
            breaks.add(len(kept))
        elif is_wide_enough and not row.fault and not any(row.cells[width:]) and tuple(row.cells) != layout.names:
            kept.append([cell.strip(" ") for cell in row.cells[:width]] + [""] * (width - len(row.cells)))
    return layout._replace(sample=list(zip(*kept, strict=True)) or [()] * width), breaks - {0, len(kept)}


def _conllu_layout(lines: list[str], name: str) -> Layout | None:
    rows = [line.strip(" \t\n") for line in lines]
    words = [row for row in rows if row and not row.startswith("#")]
    if not (has_suffix(name, ".conllu") or (words and conllu.FIRST_ROW.fullmatch(words[0]))):
        return None
    width = len(conllu.FIELDS)
    layout = Layout(name, Dialect("\t", False), width if words else 0, is_conllu=True, content=tuple(range(width)))
    fitting = [row for row in (word.split("\t") for word in words) if len(row) == width]
    return layout._replace(sample=list(zip(*fitting, strict=True)))


def _has_short_rows(reading: Reading, first: int, names: tuple[str, ...]) -> bool:
    """Tell whether rows leave out a last cell that would be empty, as people do who type a column of notes."""
    rows = [row.cells for row in reading.rows[first:] if row.cells]
    n_short = sum(len(row) < len(names) for row in rows)
    return n_short > 0 and (2 * n_short >= len(rows) or role_of(names[-1]) is Role.NOTE)


def layout_of(lines: list[str], name: str, options: TableOptions, purpose: Purpose) -> Layout:
    """Work out the layout that a file's first lines show."""
    if options.sep is None and not options.header and (layout := _conllu_layout(lines, name)):
        if options.group is None:
            return layout
        return layout._replace(grouping=Grouping((layout.field(options.group).column,)))
    reading = find_reading(lines, name, options, purpose.needs_labels, purpose.may_split).with_remarks(lines)
    if reading.width > MAX_TABLE_COLUMNS:
        raise Place(name).error(f"its rows have more than {MAX_TABLE_COLUMNS:,} columns")
    is_sheet = reading.dialect.is_sheet or has_suffix(name, *SHEET_SUFFIXES)
    head = find_head(reading, lines, name, options.header, is_sheet)
    last = reading.rows[head.n_rows - 1] if head.n_rows else Row([], 0, 0)
    layout = Layout(name, reading.dialect, head.n_columns, n_head_lines=last.line + last.n_lines, names=head.names)
    if head.names and _has_short_rows(reading, head.n_rows, head.names):
        layout = layout._replace(has_short_rows=True, dialect=reading.dialect._replace(is_sheet=True, is_padded=True))
    layout, breaks = _with_sample(layout, reading.rows[head.n_rows :])
    if not layout.has_rows:
        return layout._replace(content=tuple(range(layout.n_columns)))
    if _has_texts(layout) and (layout.names or layout.dialect.is_sheet):
        return layout._replace(has_texts=True)

    if layout.dialect.separator != " " and (lists := find_list_columns(layout.sample)):
        sample = [[item for row in lists.get(column, [[""]]) for item in row] for column in range(layout.n_columns)]
        return layout._replace(lists=tuple(lists), content=tuple(lists), sample=[each or [""] for each in sample])
    group = None if options.group is None else layout.field(options.group).column
    used = [
        column for column, sample in enumerate(layout.sample) if any(sample) or any(layout.names[column : column + 1])
    ]
    layout = layout._replace(content=tuple(column for column in used if column != group))
    named = {field.column for field in map(layout.find, purpose.named) if field}
    layout = layout._replace(bookkeeping=frozenset(_bookkeeping(layout, purpose, named)))
    return layout._replace(grouping=_grouping(layout, breaks, group))


def _shows_a_sequence(layout: Layout, lines: list[str]) -> bool:
    """Tell whether these lines hold all of the first sequence."""
    if not layout.has_rows:
        return False
    has_break = not lines[-1].strip(" \t\n" + layout.dialect.separator) or "\n\n" in "".join(lines).lstrip()
    has_new_id = any(_changes(layout.sample[column]) for column in layout.grouping.ids)
    is_prose = bool(layout.names) and any(map(cells.are_mostly_phrases, layout.sample))
    return (
        has_break
        or has_new_id
        or is_prose
        or layout.has_texts
        or bool(layout.lists)
        or layout.grouping.position is not None
    )


def _layout_of_pipe(lines: list[str], name: str, options: TableOptions, purpose: Purpose) -> Layout | None:
    """Work out the layout of what a pipe has given so far, unless its first sequence has yet to end."""
    ends_in_break = bool(lines) and not lines[-1].strip()
    try:
        layout = layout_of(lines, name, options, purpose)
    except ValueError:
        if ends_in_break and len(lines) > 2:
            raise
        return None  # more lines may settle it
    grouping = layout.grouping._replace(at_breaks=layout.grouping.at_breaks or ends_in_break)
    return layout._replace(grouping=grouping) if _shows_a_sequence(layout, lines) else None


def _first_lines(text: str) -> tuple[list[str], bool]:
    """Take the lines of the sample, and tell whether they suffice. They do not if they end inside an early cell."""
    n_blank = text.count("\n", 0, len(text) - len(text.lstrip()))
    *lines, rest = text.split("\n", n_blank + SAMPLE_LINES)
    sample = [line + "\n" for line in lines]
    is_open = list(accumulate((line.count('"') % 2 for line in sample), xor))
    if not is_open or not is_open[-1] or is_open.count(0) > FEW_ROWS:
        return sample, n_blank < len(sample)
    more = split_lines(rest)
    closing = next((number for number, line in enumerate(more) if line.count('"') % 2), None)
    return (sample, False) if closing is None else (sample + more[: closing + 1], True)


def find_layout(file: TextFile, options: TableOptions, purpose: Purpose) -> Layout:
    """Work out a file's layout without using the file up. A live pipe is not read beyond its first sequence."""
    lines: list[str] = []
    for most in (SAMPLE_CHARACTERS, MAX_LINE + 1):
        for text in file.previews(most):
            if kind := text_kind(text):
                remedies = [READ_AS_ANNOTATIONS] if kind == "JSON" else []
                raise Place(file.name).denial(f"is not a column file: it looks like {kind}", *remedies)
            lines, suffices = _first_lines(text)
            if suffices and len(lines) >= SAMPLE_LINES:
                break
            if file.is_live and (layout := _layout_of_pipe(lines, file.name, options, purpose)):
                return layout
        if len(text) < most // 4 or (suffices and len(lines) > FEW_ROWS):
            break
    return layout_of(lines, file.name, options, purpose)
