"""Sequences that are matrices, whose columns are the attributes."""

from typing import Self

import numpy as np

from ..._core.arrays import Array
from ..._core.contents import Contents
from ..._core.strings import NO_STRINGS, Strings
from ..._data.matrices import MatrixReader, MatrixRows
from ..._kernels.contract.text import EDGE, STATE, Batch, ChainFactor, Entries
from .encoder import Encoder, Ids, Spelling

MAX_WIDTH = 1 << 28


class MatrixEncoder(Encoder):
    """A matrix encoder numbers only the columns that were ever not 0, so a wide sparse matrix makes a small model."""

    kind = "numeric"
    batch_tokens = 1024
    all_states = True

    def __init__(self, width: int, columns: Array) -> None:
        if width > MAX_WIDTH:
            raise ValueError(f"a matrix may have at most {MAX_WIDTH:,} columns, not {width:,}")
        self.width = width
        self.column_runs = [columns.astype(np.int32)]
        self.size = len(columns)
        self.numbers = np.zeros(width, np.int32)  # a column's id + 1
        self.numbers[columns] = np.arange(1, len(columns) + 1)

    def _columns(self) -> Array:
        """List each attribute's column."""
        return np.concatenate(self.column_runs)

    def reader(self, learn: bool) -> MatrixReader:
        return MatrixReader(self.width)

    def encode(self, inputs: MatrixRows, learn: bool) -> Batch:
        if learn:
            new = np.unique(inputs.columns[self.numbers[inputs.columns] == 0])
            self.numbers[new] = np.arange(len(new)) + self.size + 1
            self.column_runs.append(new.astype(np.int32))
            self.size += len(new)
        return Batch(inputs.bounds, Entries(inputs.offsets, self.numbers[inputs.columns] - 1, inputs.values))

    def n_attributes(self, factor: ChainFactor) -> int:
        return self.size if factor is STATE else 0

    def select(self, kept: Ids) -> Self:
        return type(self)(self.width, self._columns()[kept[STATE]])

    def names(self, factor: ChainFactor) -> list[str]:
        return [f"x{column}" for column in self._columns().tolist()] if factor is STATE else []

    def spell(self) -> Spelling:
        """Spell each attribute as the four bytes of its column's number."""
        return {STATE: Strings(self._columns().view(np.uint8), 4 * np.arange(self.size + 1)), EDGE: NO_STRINGS}

    def from_spelling(self, spelling: Spelling) -> Self:
        return type(self)(self.width, spelling[STATE].data.view(np.int32))

    def contents(self) -> Contents:
        return Contents({"width": self.width}, {"matrix_columns": self._columns()})

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        width = contents.integer("width", MAX_WIDTH)
        return cls(width, contents.indices("matrix_columns", width))
