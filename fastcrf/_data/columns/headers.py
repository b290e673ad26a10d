"""Finds the header of a table, and any title above it."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..._core.errors import Place, Remedy
from . import cells
from .column_names import Role, role_of
from .dialects import Row
from .list_cells import is_bracketed
from .separators import Reading

MAX_TITLE_ROWS = 30


class Head(NamedTuple):
    """The head is all that stands above the first token."""

    n_rows: int  # of the reading's
    names: tuple[str, ...]
    n_columns: int


def _trimmed(row: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in row]


def _cannot_be_among(name: str, column: Sequence[str]) -> bool:
    """Tell whether a column is of a kind that the cell above it is not."""
    filled = list(filter(None, column))
    if not filled or name in column:
        return False
    if cells.are_span_labels(column) and (kinds := cells.span_kinds(column)):
        return not (cells.is_span_label(name) or name in cells.PLACEHOLDERS or name in kinds or name[1:] in kinds)
    if all(map(is_bracketed, filled)) and any(len(cell) > 3 for cell in filled):
        return not is_bracketed(name)
    is_numbering = cells.counts_rows(column) or (cells.names_runs(column) and cells.counts_runs(column))
    return is_numbering and (not name or not any(map(str.isdecimal, name)) or name.startswith("Unnamed: "))


def _is_written_otherwise(name: str, labels: Sequence[str]) -> bool:
    """Tell whether a word is in another case or script than all the labels below it."""
    if len(set(labels)) < 2 or not any(map(str.isalpha, name)) or cells.is_span_label(name):
        return False
    letters = "".join(set(labels))
    if letters.isascii() and not name.isascii():
        return True
    if len(name) < 3:
        return False
    return (letters.isupper() and not name.isupper()) or (letters.islower() and name.istitle() and len(labels) > 4)


def _is_no_label(row: Sequence[str], columns: list[tuple[str, ...]], names_words: bool) -> bool:
    """Tell whether a row of plain words ends in one that is too long or too rare to be among the labels below."""
    if not all(
        name.isalpha() and len(name) > 3 and name not in column for name, column in zip(row, columns, strict=True)
    ):
        return False
    counts = Counter(columns[-1])
    if len(counts) < 2 or row[-1].isupper():
        return False
    is_closed_set = len(columns[-1]) >= 20 and min(counts.values()) > 1
    return names_words or is_closed_set or len(row[-1]) > 3 + max(map(len, counts))


def _is_header(row: Sequence[str], below: list[list[str]], is_sheet: bool) -> bool | None:
    """Tell whether a row names the columns of those below it. None is for a row that may be either."""
    columns = list(zip(*below, strict=True)) or [()] * len(row)
    roles = [None if name in column else role_of(name) for name, column in zip(row, columns, strict=True)]
    if len(row) == 1:
        if is_sheet:
            return bool(roles[0])
        return None if row[0].lower() in ("token", "tokens") and below else False
    has_label = any(cells.is_span_label(name) and name != "0" for name in row[1:])
    if cells.are_span_labels(row[-1:]) or (has_label and not any(roles)):
        return False
    if sum(map(bool, roles)) >= max(2, len(row) / 2) and not row[-1].isupper():
        return True
    if all(role or not name for role, name in zip(roles, row, strict=True)) and sum(map(bool, roles)) > 1:
        return True
    # Words may be numbers or brackets, so the first of two columns shows nothing.
    first = 1 if len(row) == 2 else 0
    if any(map(_cannot_be_among, row[first:], columns[first:])):
        return True
    if row[-1] not in columns[-1] and _is_written_otherwise(row[-1], columns[-1]):
        return True
    if below and _is_no_label(row, columns, Role.WORD in roles[:-1]):
        return True
    if roles[-1] is Role.LABEL and set(columns[-1]) == {"O"} and not row[-1].isupper():
        return True
    phrases = [name for name, column in zip(row, columns, strict=True) if cells.are_mostly_phrases(column)]
    has_prose = is_sheet and any(" " not in name for name in phrases)
    has_ids = bool(below) and not row[0].isdecimal() and all(map(str.isdecimal, columns[0]))
    if has_prose and (has_ids or any(role in (Role.TEXT, Role.SENTENCE, Role.NUMBER) for role in roles)):
        return True
    return None if below and row[-1].lower() in ("tag", "tags", "label", "labels") and roles[-1] else False


def _is_sparse(row: Sequence[str]) -> bool:
    """Tell whether a row is as a spreadsheet saves a title: one cell, and then only empty ones."""
    return len(row) > 1 and not any(_trimmed(row[1:]))


class _TopRows:
    def __init__(self, reading: Reading, lines: list[str], name: str, is_sheet: bool) -> None:
        self.rows = reading.rows
        self.width = reading.width
        self.separator = reading.dialect.separator
        self.lines = lines
        self.name = name
        self.is_sheet = is_sheet

    def below(self, at: int, width: int) -> list[list[str]]:
        """List the rows after one that are as wide, less that row itself, if it comes again as a header does."""
        own = self.rows[at].cells
        may_repeat = all(role_of(cell) or not cell for cell in own)
        rows = (row.cells for row in self.rows[at + 1 : at + 300] if self.width <= len(row.cells) <= width)
        return [_trimmed(row) + [""] * (width - len(row)) for row in rows if not (may_repeat and row == own)]

    def names_at(self, at: int) -> list[str] | None:
        """Give a row's cells as names, if it is wide enough to be a header."""
        names = _trimmed(self.rows[at].cells)
        has_roles = sum(role_of(name) is not None for name in names) > 1
        if (
            len(names) == self.width - 1
            and has_roles
            and cells.counts_rows([row[0] for row in self.below(at, self.width)])
        ):
            return ["", *names]  # R leaves out the name of its row numbers
        may_be_wider = self.is_sheet and has_roles  # rows may lack their last cells
        return names if len(names) == self.width or (len(names) > self.width and may_be_wider) else None

    def stands_apart(self, at: int) -> bool:
        return at + 1 < len(self.rows) and not self.rows[at + 1].cells

    def may_be_title(self, at: int) -> bool:
        row = _trimmed(self.rows[at].cells)
        if len(row) != self.width or row[0].startswith("#"):
            return True
        return not cells.is_span_label(row[-1]) and (2 * row.count("") >= len(row) or self.stands_apart(at))

    def is_title(self, at: int) -> bool:
        """Tell whether a row that does not fit is plainly no token, though there is no header below it."""
        row = self.rows[at].cells
        if row[0].startswith("#") or row[0].startswith("sep="):
            return True
        words = " ".join(row).split()
        if any(words[-1] == other[-1] for other in self.below(at, self.width)) or cells.is_span_label(words[-1]):
            return False
        has_no_cells = self.separator != " " and (len(row) == 1 or _is_sparse(row))
        return len(words) > 1 and (self.stands_apart(at) or (has_no_cells and len(words) > 2))

    def place(self, row: Row) -> Place:
        return Place(self.name, row.line + 1)

    def find_header(self, filled: list[int], is_promised: bool) -> Head | None:
        first_fit = None
        for at in filled:
            names = self.names_at(at)
            if names and not _is_sparse(names):
                verdict = _is_header(names, self.below(at, len(names)), self.is_sheet)
                is_remark = names[0].startswith("#") and names[0] != "#" and " " in names[0]
                head = Head(at + 1, tuple(names), len(names))
                if verdict and self.may_be_title(at):
                    later = self.find_header(filled[filled.index(at) + 1 :], False)
                    if later:
                        return later
                if verdict and not is_remark:
                    return head
                if verdict is None and not is_promised:
                    remedies = Remedy("If it names the columns", {"header": True}), Remedy("If not", {"header": False})
                    raise self.place(self.rows[at]).error(f"the row {names[:8]} may be a header or a token", *remedies)
                if first_fit is None and not is_remark:
                    first_fit = head
            if not self.may_be_title(at):
                break
        return first_fit if is_promised else None

    def skip_title(self, filled: list[int]) -> Head:
        n_rows = 0
        for at in filled:
            row = self.rows[at]
            is_lone_cell = _is_sparse(row.cells) and not all(map(_is_sparse, self.below(at, self.width)[:20]))
            if row.fault or (len(row.cells) == self.width and not (is_lone_cell and self.is_title(at))):
                break
            if not self.is_title(at):
                shown = self.lines[row.line].rstrip("\n")[:80]
                noun = "columns" if self.width > 1 else "column"
                problem = f"most rows have {self.width} {noun}, but this row does not: {shown!r}"
                raise self.place(row).error(f"{problem}. If it is a title, remove it")
            n_rows = at + 1
        return Head(n_rows, (), self.width)


def find_head(reading: Reading, lines: list[str], name: str, header: bool | None, is_sheet: bool) -> Head:
    """Find the rows that are no tokens, at the top of a table. `header` is the user's word on the matter."""
    top = _TopRows(reading, lines, name, is_sheet)
    filled = [at for at, row in enumerate(reading.rows) if row.cells][:MAX_TITLE_ROWS]
    found = None if header is False else top.find_header(filled, bool(header))
    if found is None and header and filled:
        names = tuple(_trimmed(reading.rows[filled[0]].cells))
        return Head(filled[0] + 1, names, len(names))
    return found or top.skip_title(filled)
