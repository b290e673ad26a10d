"""What all files with a token on each row share: naming their columns, and reading them as sequences."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from numbers import Integral
from typing import Any, NamedTuple

from ... import _kernels
from ..._core.arrays import Array, split_runs
from ..._core.strings import Strings
from ..._kernels.contract.text import Rows, Tokens
from .. import suspicions
from ..text_file import Block
from . import conllu

Column = int | str  # as users name one
Sentence = list[tuple[str, ...]]
Labelled = tuple[Sentence, list[Any]]

SAMPLE_ROWS = 500


class FileOptions(NamedTuple):
    """As in `read_conll`."""

    encoding: str = "utf-8"
    sep: str | None = None
    header: bool | None = None
    group: Column | None = None
    unknown: str | None = None


class Field(NamedTuple):
    """A column, or in CoNLL-U one key of FEATS or MISC."""

    column: int
    key: str | None = None


class Chunk(NamedTuple):
    """Whole sequences of a file."""

    block: Block  # as the file has them
    text: bytes  # that the cells lie in: the block's own, unless quotes had to be taken out
    rows: Rows
    row_starts: Array  # N: where each token's row begins in the block
    row_ends: Array  # N: where its last cell ends

    def cells(self, field: Field, missing: bytes = b"_") -> Strings:
        cells = _kernels.current().text.gather(self.text, self.rows.cells, field.column)
        return cells if field.key is None else conllu.values_of(cells, field.key, missing)

    def tokens(self, fields: Sequence[Field]) -> Tokens:
        return Tokens(tuple(map(self.cells, fields)), self.rows.bounds, self.rows.cells[:, fields[0].column])

    def line_of(self, sequence: int, position: int) -> int:
        return self.block.line_at(self.row_starts[self.rows.bounds[sequence] + position])

    def first_rows(self) -> list[tuple[str, ...]]:
        cells = self.rows.cells[:SAMPLE_ROWS].tolist()
        return [tuple(self.text[start:end].decode() for start, end in row) for row in cells]


def as_cell(label: str, separator: str = "\t") -> str:
    """For a file that has no quoting."""
    if not label or set(label) & {"\n", "\r", "\t", separator}:
        raise ValueError(f"the label {label!r} would break this file's columns: use --jsonl")
    return label


def list_sentences(tokens: Tokens) -> list[Sentence]:
    return split_runs(_kernels.current().text.list_tokens(tokens), tokens.bounds)


def list_cells(cells: Strings, bounds: Array) -> list[list[str]]:
    return split_runs([cell for (cell,) in _kernels.current().text.list_tokens(Tokens((cells,), bounds))], bounds)


class TokenFile(ABC):
    """An open file. Its first rows have been read, and have set all of these."""

    name: str
    options: FileOptions
    n_columns = 0  # where there are no tokens
    is_conllu = False
    separator = "\t"  # before a column that is added
    names: tuple[str, ...] = ()  # from a header
    head = b""  # the header, and all above it
    group: int | None = None
    sample: Sequence[tuple[str, ...]] = ()  # the first rows
    blocks: Iterator[Any]  # after the head. Any thread may `parse` one

    @abstractmethod
    def parse(self, block: Any) -> Chunk: ...

    def quote(self, cell: str) -> str:
        """As the file would have it."""
        return as_cell(cell, self.separator)

    def require_tokens(self) -> None:
        if not self.sample:
            raise ValueError(f"{self.name} has no tokens")

    def warn(self, problem: str | None) -> None:
        if problem:
            warnings.warn(f"{self.name}: {problem}", stacklevel=3)

    def find_token(self, sequence: int, token: int) -> str | None:
        """Reads on to a token, and names its line."""
        for chunk in map(self.parse, self.blocks):
            if sequence < len(chunk.rows.bounds) - 1:
                return f"{self.name}, line {chunk.line_of(sequence, token)}"
            sequence -= len(chunk.rows.bounds) - 1
        return None

    def field(self, column: Any) -> Field:
        if isinstance(column, Field):
            return column
        if isinstance(column, Integral) and -self.n_columns <= int(column) < self.n_columns:
            return Field(int(column) % self.n_columns)
        if isinstance(column, str) and self.names.count(column) == 1:
            return Field(self.names.index(column))
        if isinstance(column, str) and column in self.names:
            raise ValueError(f"{self.name} has several columns named {column!r}: give the number of one")
        found = conllu.find_field(column) if self.is_conllu and isinstance(column, str) else None
        if found:
            return Field(*found)
        if self.is_conllu:
            names = f", or {', '.join(conllu.FIELDS)}, or a key such as misc.name or feats.Case"
        elif self.names:
            names = f", or {', '.join(map(repr, self.names))}"
        else:
            names = ". Names need a header, with header=True or --header" if isinstance(column, str) else ""
        raise ValueError(f"{self.name} has no column {column!r}; it has 0 to {self.n_columns - 1}{names}")

    def describe(self, field: Field) -> str:
        if self.is_conllu:
            return conllu.field_name(*field)
        return f"{field.column} ({self.names[field.column]})" if self.names else str(field.column)

    def content_columns(self) -> list[int]:
        """All but the group's, and those that a spreadsheet has left with neither a name nor a value."""
        rows = [self.names, *self.sample] if self.names else self.sample
        is_used = [not rows or any(row[column] for row in rows) for column in range(self.n_columns)]
        return [column for column in range(self.n_columns) if is_used[column] and column != self.group]

    def choose(self, columns: Iterable[Column] | None, label: Any) -> tuple[list[Field], Field | None]:
        """The tokens' fields and the label's. A label of ... is the default one."""
        content = self.content_columns()
        if label is ...:
            label = "upos" if self.is_conllu else content[-1] if content else -1
        label_field = None if label is None else self.field(label)
        if columns is None and self.is_conllu:
            columns = ["form"]
        elif columns is None:
            columns = [column for column in content if label_field is None or column < label_field.column]
        fields = [self.field(column) for column in ([columns] if isinstance(columns, str | int) else columns)]
        if not fields:
            hint = suspicions.other_separator(self.sample) or (
                "Choose with columns= or --columns, or read it with label=None. Without sep= or --sep, tabs or spaces "
                "separate columns"
            )
            raise ValueError(f"{self.name}: no column is left for the tokens, of the {self.n_columns} it has. {hint}")
        self.check_apart(fields, label_field)
        return fields, label_field

    def check_apart(self, fields: list[Field], label: Field | None) -> None:
        for field in fields if label else ():
            if label and field.column == label.column and (field.key == label.key or not (field.key and label.key)):
                raise ValueError(f"{self.name}: column {label.column} cannot be both the label and part of the tokens")

    def check_choice(self, fields: list[Field], label: Field | None, columns_given: bool, label_given: bool) -> None:
        """Warns where the first rows suggest that other columns were meant."""
        if self.is_conllu:
            self.warn(conllu.whole_cell_problem(self.sample, label.column) if label and not label.key else None)
            return
        doubts = [
            suspicions.other_labels(self.sample, label.column) if label and not label_given else None,
            suspicions.numbers_for_words(self.sample, fields[0].column) if fields[1:] and not columns_given else None,
            suspicions.other_separator(self.sample) if self.n_columns == 1 else None,
        ]
        self.warn(". Also, ".join(filter(None, doubts)))

    def missing_label(self, label: Field) -> bytes:
        """What a token has where its cell lacks the label's key. It looks ahead to the first that has the key."""
        if label.key is None:
            return b""
        seen = []
        for block in self.blocks:
            seen.append(block)
            value = next(filter(None, self.parse(block).cells(label, b"").tolist()), None)
            if value:
                self.blocks = chain(seen, self.blocks)
                return conllu.missing_beside(value)
        raise ValueError(f"{self.name}: no token has the key {label.key!r} in {conllu.FIELDS[label.column].upper()}")

    def sentences(
        self, fields: Sequence[Field], label: Field | None, missing: bytes | None = None
    ) -> Iterator[Labelled]:
        if label is None:
            for chunk in map(self.parse, self.blocks):
                yield from ((sentence, []) for sentence in list_sentences(chunk.tokens(fields)))
            return
        missing = self.missing_label(label) if missing is None else missing
        unknown = self.options.unknown
        blank = conllu.blank_label(*label) if self.is_conllu else "" if self.options.sep else None
        n_blank = 0
        for chunk in map(self.parse, self.blocks):
            y: list[list[Any]] = list_cells(chunk.cells(label, missing), chunk.rows.bounds)
            if self.options.sep:
                y = [[cell.strip(" ") for cell in row] for row in y]
            if unknown is not None:
                y = [[None if cell == unknown else cell for cell in row] for row in y]
            if blank is not None:
                n_blank += sum(row.count(blank) for row in y)
            yield from zip(list_sentences(chunk.tokens(fields)), y, strict=True)
        if n_blank:
            advice = f"If they have none, pass unknown={blank!r} or --unknown {blank!r}"
            self.warn(f"{n_blank:,} token(s) have {blank!r} in column {self.describe(label)}, as a label. {advice}")
