"""sklearn-crfsuite returns an array of lists, but a 2-D array where all sequences have one length.

That shape breaks `cross_val_predict`, and `prediction[0] == labels`. These classes keep the one shape, and also
answer what programs ask of the other.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._core.arrays import Array


class ResultRow(list[Any]):
    def tolist(self) -> list[Any]:
        return list(self)

    def __eq__(self, other: Any) -> Any:
        """Compare as a list does, with an answer that has `all` and `any` too. An array is compared by element."""
        return other == self if isinstance(other, np.ndarray) else np.bool_(list(self) == other)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class EvenRows(np.ndarray):
    def tolist(self) -> Any:
        listed: Any = super().tolist()
        return [list(row) if type(row) is ResultRow else row for row in listed] if self.ndim == 1 else listed

    def _comparable_to(self, other: Any) -> Array:
        """Give the rows as a plain array, which has two dimensions if `other` is a list of lists or another table."""
        is_table = isinstance(other, list | tuple) or getattr(other, "ndim", 0) == 2
        return np.array(self.tolist(), object) if is_table else np.asarray(self)

    def __eq__(self, other: Any) -> Any:
        return self._comparable_to(other) == other

    def __ne__(self, other: Any) -> Any:
        return self._comparable_to(other) != other

    def __array_wrap__(self, array: Array, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar or not array.ndim else np.asarray(array)

    def __reduce__(self) -> Any:
        return np.asarray(self).__reduce__()

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def as_result(rows: Iterable[list[Any]]) -> Array:
    listed = list(rows)
    if len(set(map(len, listed))) != 1:
        return np.fromiter(listed, object)
    return np.fromiter(map(ResultRow, listed), object).view(EvenRows)
