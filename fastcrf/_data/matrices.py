"""Sequences that are dense or sparse matrices, with a row for each token."""

import reprlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import NO_IDS, Array, bounds_of, locate
from .._core.checks import as_array, as_csr, check_sequence_length, is_sparse
from .._core.errors import InputError, located, place_of
from .._core.limits import MAX_VALUE


class MatrixRows(NamedTuple):
    """An instance holds the values of some sequences' matrices that are not 0, in compressed sparse rows."""

    offsets: Array  # tokens + 1
    columns: Array
    values: Array  # float32
    bounds: Array  # sequences + 1


class MatrixReader:
    def __init__(self, width: int) -> None:
        self.width = width

    def _as_matrix(self, sequence: Any, number: int) -> Any:
        check_sequence_length(max(getattr(sequence, "shape", ())[:1], default=0), number)
        matrix: Any = (as_csr if is_sparse(sequence) else as_array)(sequence, f"sequence {number}")
        if matrix.shape == (0,):
            return np.zeros((0, self.width))
        if matrix.shape[1:] != (self.width,) or matrix.dtype.kind not in "biuf":
            found = f"shape {matrix.shape}" if matrix.dtype.kind in "biuf" else reprlib.repr(sequence)
            wanted = f"a numeric matrix of shape (tokens, {self.width}) for each sequence"
            raise InputError(f"this model takes {wanted}, but got {found}", number)
        return matrix

    def _non_zeros(self, sequence: Any, number: int) -> tuple[Array, Array, Array]:
        """Find a sequence's values that are not 0. Give their count in each row, their columns, and the values."""
        matrix = self._as_matrix(sequence, number)
        if is_sparse(matrix):
            counts = np.diff(matrix.indptr)
            columns = matrix.indices
            values = matrix.data
        else:
            rows, columns = np.nonzero(matrix)
            counts = np.bincount(rows, minlength=len(matrix))
            values = matrix[rows, columns]
        is_valid = np.abs(values.astype(np.float64)) <= MAX_VALUE
        if not is_valid.all():
            at = is_valid.argmin()
            token = locate(bounds_of(counts), at)[0]
            error = InputError(f"{values[at]} is not a number within ±{MAX_VALUE:g}", number, token)
            raise located(error, f"{place_of(error)}, column {columns[at]}")
        return counts, columns, values

    def read(self, sequences: Iterator[Any], first: int, limit: int) -> MatrixRows:
        parts = []
        lengths = []
        for number, sequence in enumerate(sequences, first):
            parts.append(self._non_zeros(sequence, number))
            lengths.append(len(parts[-1][0]))
            limit -= lengths[-1] + 1
            if limit <= 0:
                break
        counts, columns, values = (np.concatenate([NO_IDS, *(part[field] for part in parts)]) for field in range(3))
        return MatrixRows(bounds_of(counts), columns, values.astype(np.float32), bounds_of(lengths))
