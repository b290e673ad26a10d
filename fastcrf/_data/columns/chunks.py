"""Some whole sequences of a table, as places in its bytes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ... import _kernels
from ..._core.arrays import Array, split_runs
from ..._core.strings import Strings
from ..._kernels.contract.text import Rows, Tokens
from ..text_file import LineBlock
from . import conllu
from .table_layout import Field

Sentence = list[tuple[str, ...]]
Labelled = tuple[Sentence, list[Any]]


class Chunk(NamedTuple):
    block: LineBlock  # as the file has it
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

    @property
    def n_sequences(self) -> int:
        return len(self.rows.bounds) - 1

    def split(self, sequence: int) -> tuple["Chunk", "Chunk"]:
        """Cut the chunk before the line of this sequence's first token."""
        cells, bounds, _ = self.rows
        t = bounds[sequence]
        cut = self.block.text.rfind(b"\n", 0, self.row_starts[t]) + 1
        text_cut = cells[t, 0, 0] - (self.row_starts[t] - cut)
        before = self.block._replace(text=self.block.text[:cut]), self.text[:text_cut]
        after = self.block.after(cut), self.text[text_cut:]
        later_rows = Rows(cells[t:] - text_cut, bounds[sequence:] - t, -1)
        return (
            Chunk(*before, Rows(cells[:t], bounds[: sequence + 1], -1), self.row_starts[:t], self.row_ends[:t]),
            Chunk(*after, later_rows, self.row_starts[t:] - cut, self.row_ends[t:] - cut),
        )


def list_sentences(tokens: Tokens) -> list[Sentence]:
    return split_runs(_kernels.current().text.list_tokens(tokens), tokens.bounds)


def list_cells(cells: Strings, bounds: Array) -> list[list[str]]:
    return split_runs([cell for (cell,) in _kernels.current().text.list_tokens(Tokens((cells,), bounds))], bounds)
