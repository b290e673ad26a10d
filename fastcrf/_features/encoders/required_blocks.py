"""Refuses a token that lacks a dense block which every training token had."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import locate
from ..._core.errors import InputError, Remedy, advised
from ..._kernels.contract.text import Items, Reader


class BlockCheckingReader(NamedTuple):
    """This reader checks each token alone, so that a refusal never depends on the batch."""

    reader: Reader[Items]
    sizes: dict[bytes, int]  # of the arrays that a token must have

    def read(self, sequences: Iterator[Any], first: int, limit: int) -> Items:
        items = self.reader.read(sequences, first, limit)
        for key, size in self.sizes.items():
            is_missing = np.ones(len(items.offsets) - 1, bool)
            is_missing[[block.token for block in items.blocks if block.key == key]] = False
            if is_missing.any():
                sequence, position = locate(items.bounds, int(is_missing.argmax()))
                problem = "every training token had an array under this key, but this token has none"
                remedy = Remedy("If it should count as zeros", {}, f"give it np.zeros({size})")
                raise advised(InputError(problem, first + sequence, position, key), [remedy])
        return items
