"""What a model file holds, apart from how it is laid out on disk."""

from typing import Any, NamedTuple

import numpy as np

from .arrays import Array
from .strings import Strings


class Contents(NamedTuple):
    """A model's contents are JSON fields and named arrays. The methods read them without trusting them."""

    fields: dict[str, Any]
    arrays: dict[str, Array]

    def integer(self, name: str, highest: int) -> int:
        value = self.fields[name]
        if type(value) is not int or not 0 <= value <= highest:
            raise ValueError(f"{name} is out of range")
        return value

    def array(self, name: str, dtype: type, ndim: int = 1) -> Array:
        array = self.arrays[name]
        if array.dtype != dtype or array.ndim != ndim:
            raise ValueError(f"{name} has the wrong type or shape")
        return array

    def offsets(self, name: str, total: int) -> Array:
        offsets = self.array(name, np.int64)
        if not len(offsets) or offsets[0] != 0 or offsets[-1] != total or (offsets[1:] < offsets[:-1]).any():
            raise ValueError(f"{name} does not rise from 0 to {total}")
        return offsets

    def indices(self, name: str, limit: int) -> Array:
        indices = self.array(name, np.int32)
        if len(indices) and indices.view(np.uint32).max() >= limit:
            raise ValueError(f"{name} is out of range")
        return indices

    def strings(self, name: str) -> Strings:
        data = self.array(name, np.uint8)
        return Strings(data, self.offsets(f"{name}_offsets", len(data)))


def string_arrays(name: str, strings: Strings) -> dict[str, Array]:
    """Name the two arrays of some strings, so that `Contents.strings` reads them back."""
    return {name: strings.data, f"{name}_offsets": strings.offsets}
