"""Sequences that are dense or sparse matrices."""

import reprlib
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from .._arrays import as_array, as_csr
from .._kernels import inputs
from .._kernels.arrays import MAX_VALUE, Array, Batch, Entries, Texts, bounds_of
from .._storage import Contents
from .encoders import NO_IDS, NO_TEXTS, Encoder

MAX_WIDTH = 1 << 28


class MatrixEncoder(Encoder):
    """A sequence is a matrix, and its columns are the attributes."""

    kind = "numeric"
    reader = None
    piece_tokens = 1024
    all_states = True

    def __init__(self, width: int, columns: Array) -> None:
        if width > MAX_WIDTH:
            raise ValueError(f"a matrix may have at most {MAX_WIDTH:,} columns, not {width:,}")
        self.width, self.columns, self.sizes = width, [columns.astype(np.int32)], (len(columns), 0)
        self.numbers = np.zeros(width, np.int32)  # a column's id + 1
        self.numbers[columns] = np.arange(1, len(columns) + 1)

    def _rows(self, sequence: Any, number: int) -> tuple[Array, Array, Array]:
        """The count of non-zero values in each row, their columns, and the values."""
        is_sparse = hasattr(sequence, "tocsr")
        inputs.check_length(max(getattr(sequence, "shape", ())[:1], default=0), number)
        matrix: Any = (as_csr if is_sparse else as_array)(sequence, inputs.place(number))
        if matrix.shape == (0,):
            matrix = np.zeros((0, self.width))
        if matrix.shape[1:] != (self.width,) or matrix.dtype.kind not in "biuf":
            found = f"shape {matrix.shape}" if matrix.dtype.kind in "biuf" else reprlib.repr(sequence)
            raise ValueError(
                f"{inputs.place(number)}: this model takes a numeric matrix of shape (tokens, {self.width}) "
                f"for each sequence, but got {found}"
            )
        if is_sparse:
            counts, columns, values = np.diff(matrix.indptr), matrix.indices, matrix.data
        else:
            rows, columns = np.nonzero(matrix)
            counts, values = np.bincount(rows, minlength=len(matrix)), matrix[rows, columns]
        if not (is_valid := np.abs(values.astype(np.float64)) <= MAX_VALUE).all():
            at = is_valid.argmin()
            where = inputs.place(number, int(np.searchsorted(counts.cumsum(), at, "right")))
            raise ValueError(f"{where}, column {columns[at]}: {values[at]} is not a number within ±{MAX_VALUE:g}")
        return counts, columns, values

    def read(self, sequences: Iterator[Any], first: int, n_tokens: int, learn: bool) -> Batch:
        parts = []
        for number, sequence in enumerate(sequences, first):
            parts.append(self._rows(sequence, number))
            if (n_tokens := n_tokens - len(parts[-1][0]) - 1) <= 0:
                break
        counts, columns, values = (np.concatenate([NO_IDS, *(part[field] for part in parts)]) for field in range(3))
        if learn and (new := np.unique(columns[self.numbers[columns] == 0])).size:
            self.numbers[new] = np.arange(len(new)) + sum(map(len, self.columns)) + 1
            self.columns.append(new.astype(np.int32))
        entries = Entries(bounds_of(counts), self.numbers[columns] - 1, values.astype(np.float32))
        return Batch(bounds_of([len(part[0]) for part in parts]), entries)

    def encode(self, parsed: Any, learn: bool) -> Batch:
        return parsed

    def select(self, states: Array, edges: Array) -> Self:
        return type(self)(self.width, np.concatenate(self.columns)[states])

    def spell(self) -> tuple[Texts, Texts]:
        columns = np.concatenate(self.columns)
        return Texts(columns.view(np.uint8), 4 * np.arange(len(columns) + 1)), NO_TEXTS

    def spelled(self, states: Texts, edges: Texts, block_sizes: dict[bytes, int]) -> Self:
        return type(self)(self.width, states.data.view(np.int32))

    def names(self, edges: bool = False) -> list[str]:
        return [] if edges else [f"x{column}" for column in np.concatenate(self.columns).tolist()]

    def contents(self) -> Contents:
        return Contents({"width": self.width}, {"matrix_columns": np.concatenate(self.columns)})

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        width = contents.count("width", MAX_WIDTH)
        return cls(width, contents.indices("matrix_columns", width))
