"""The documents that a table marks, and batches of its sequences that never part a passage of one."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array, bounds_of
from ..._kernels.contract.text import Tokens
from ..sequences import join_tokens
from .chunks import Chunk, list_cells
from .column_names import Role
from .table_layout import Field
from .token_file import TokenFile

_DOCUMENT_MARK = re.compile(rb'\n[ \t]*("?-DOCSTART-|# ?newdoc\b)')


class DocumentMarks:
    """It is shown each chunk of a table in turn, and finds the sequences that begin a document."""

    def __init__(self, table: TokenFile) -> None:
        layout = table.layout
        self.ids = [Field(column) for column in layout.grouping.ids if layout.role(column) is Role.DOCUMENT]
        self.is_pending = bool(self.ids or _DOCUMENT_MARK.search(b"\n" + table.head))  # a mark with no sequence yet
        self.name: str | None = None  # of the document, where a column has that

    def begin_in(self, chunk: Chunk) -> Array:
        bounds = chunk.rows.bounds
        marks = np.array([found.start() for found in _DOCUMENT_MARK.finditer(b"\n" + chunk.block.text)], np.int64)
        following = np.searchsorted(chunk.row_ends[bounds[1:] - 1], marks)
        starts = np.append(chunk.row_starts[bounds[:-1]], len(chunk.block.text))
        lengths = np.array([chunk.block.text.index(b"\n", mark) - mark for mark in marks.tolist()], np.int64)
        begins = np.zeros(len(bounds), bool)
        begins[following[marks + lengths < starts[following]]] = True  # any other is a token, such as #newdoc
        begins[0] |= self.is_pending
        self.is_pending = bool(begins[-1])
        for number, (cell, *_) in enumerate(list_cells(chunk.cells(self.ids[0]), bounds) if self.ids else ()):
            begins[number] |= bool(cell) and cell != self.name
            self.name = cell or self.name
        return begins[:-1]


class Passages(NamedTuple):
    """Passages are some consecutive chunks, whose sequences are scored together."""

    chunks: list[Chunk]
    text_bounds: Array | None = None  # as in `Tokens`

    def tokens(self, fields: Sequence[Field]) -> Tokens:
        return join_tokens([chunk.tokens(fields) for chunk in self.chunks])._replace(text_bounds=self.text_bounds)

    def line_of(self, sequence: int) -> int:
        bounds = bounds_of([chunk.n_sequences for chunk in self.chunks])
        own = int(np.searchsorted(bounds, sequence, "right")) - 1
        return self.chunks[own].line_of(sequence - bounds[own], 0)


def in_passages(table: TokenFile) -> Iterator[Passages]:
    """Yield a table in batches of whole passages. Each sequence before the first mark of a document stands alone.

    It holds back only the last passage, which later rows may belong to.
    """
    marks = DocumentMarks(table)
    held: list[Chunk] = []
    lengths = np.zeros(0, np.int64)  # of the sequences that are held
    for chunk in map(table.parse, table.blocks):
        starts = np.flatnonzero(marks.begin_in(chunk))
        if not held:
            if not len(starts):
                yield Passages([chunk])
                continue
            alone, chunk = chunk.split(starts[0])
            yield Passages([alone])
            starts -= starts[0]
        n_held = len(lengths)
        lengths = np.append(lengths, np.diff(chunk.rows.bounds))
        text_bounds = np.union1d([0, len(lengths)], n_held + starts)
        ended = Tokens((), bounds_of(lengths), text_bounds=text_bounds).passage_bounds()[:-1]
        if ended[-1]:
            before, chunk = chunk.split(ended[-1] - n_held)
            yield Passages([*held, before], ended)
            held, lengths = [], lengths[ended[-1] :]
        held.append(chunk)
    if held:
        yield Passages(held, bounds_of([len(lengths)]))
