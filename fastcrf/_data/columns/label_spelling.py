"""Reads a table's labels, and refuses those that look like slips of the hand."""

import re

import numpy as np

from ... import _kernels
from ..._core.arrays import locate, split_runs
from ..._core.errors import InputError, Place, Remedy, advised, located
from ..._core.strings import NO_STRINGS, decode_text
from ..._labels.prefixes import looks_prefixed
from . import cells, conllu
from .chunks import Chunk
from .options import TableOptions
from .table_layout import Field, Layout

AS_WRITTEN = Remedy("If that is meant", {"verbatim": True})


class LabelSpelling:
    """A spelling check is shown each new label of a file, and notices when two spellings must mean the same."""

    def __init__(self, unknown: str | None, verbatim: bool) -> None:
        self.unknown = unknown
        self.verbatim = verbatim
        self.are_spans = True  # until a label of another kind comes
        self.has_prefixes = False
        self.spellings: dict[tuple[str, str], str] = {}  # the first of each label, and of each kind
        self.clash = ""
        self.known: dict[str, str] = {}  # the label of each cell that has passed

    @property
    def has_clashed(self) -> bool:
        return bool(self.clash) and self.are_spans and self.has_prefixes

    def _note(self, what: str, spelling: str, label: str) -> None:
        plain = re.sub(r"^(.)_", r"\1-", spelling.casefold().replace(" ", ""))
        first = self.spellings.setdefault((what, "o" if plain == "0" else plain), spelling)
        if first != spelling and not self.clash:
            self.clash = f"the label {label!r} differs from the {what} {first!r} only in its spelling"

    def read(self, cell: str) -> str | None:
        """Give the label that a cell stands for. Its error has no place."""
        if cell in self.known:
            return self.known[cell]
        label = cell.strip()
        if self.unknown in (cell, label):
            return None
        if self.verbatim:
            return label
        if not label:
            remedy = Remedy("If such tokens have no known label", {"unknown": ""})
            raise advised(InputError("a token has an empty label. If it is outside all spans, write O"), [remedy])
        spaceless = label.replace(" ", "")
        self.has_prefixes = self.has_prefixes or looks_prefixed(spaceless)
        self.are_spans = self.are_spans and (cells.is_span_label(spaceless) or label in cells.PLACEHOLDERS)
        self._note("label", label, label)
        if looks_prefixed(spaceless):
            self._note("kind", label[2:], label)
        if label == "0":
            self.clash = self.clash or "the label '0' is a zero, and not the letter O"
        if self.has_clashed:
            raise advised(InputError(f"{self.clash}. Correct the file"), [AS_WRITTEN])
        self.known[cell] = label
        return label


class LabelReader:
    """A reader takes the labels from one field of a table's chunks.

    Each label is looked at once, and is then always the same object.
    """

    def __init__(self, layout: Layout, field: Field, missing: bytes, options: TableOptions) -> None:
        self.name = layout.name
        self.field = field
        self.missing = missing
        self.spelling = LabelSpelling(options.unknown, options.verbatim)
        self.has_blanks = layout.is_conllu and conllu.needs_a_value(field.column) and not options.verbatim
        self.index = _kernels.current().text.string_index(NO_STRINGS)
        self.labels: list[str | None] = []
        sample = layout.sample[field.column] if field.key is None else ()
        self.spelling.are_spans = all(
            cells.is_span_label(cell.replace(" ", "")) or cell in (*cells.PLACEHOLDERS, options.unknown)
            for cell in set(sample)
        )

    def read(self, chunk: Chunk) -> list[list[str | None]]:
        found = chunk.cells(self.field, self.missing)
        ids = self.index.find(found, True)
        if len(self.index) > len(self.labels):
            new = np.flatnonzero(ids >= len(self.labels))
            for token in new[np.unique(ids[new], return_index=True)[1]].tolist():
                cell = decode_text(found.between(token, token + 1).data.tobytes())
                try:
                    self.labels.append(None if self.has_blanks and cell == "_" else self.spelling.read(cell))
                except InputError as error:
                    raise located(error, Place(self.name, chunk.line_of(*locate(chunk.rows.bounds, token)))) from None
        return split_runs(list(map(self.labels.__getitem__, ids.tolist())), chunk.rows.bounds)
