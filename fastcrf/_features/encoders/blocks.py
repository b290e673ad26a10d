"""Dense blocks: arrays that tokens have under a key. Each element is an attribute."""

from collections import Counter
from typing import Self

import numpy as np

from ..._core.arrays import Array, bounds_of
from ..._core.errors import InputError
from ..._core.strings import NO_STRINGS, Strings, decode_text
from ..._kernels.contract.text import EDGE, STATE, Batch, ChainFactor, Entries, Items
from .encoder import Encoder

MARK = b"\xff"  # begins an element's spelling, as no str can


class BlockEncoder(Encoder):
    def __init__(self, sizes: dict[bytes, int]) -> None:
        self.ids: dict[bytes, Array] = {}
        self.size = 0
        for key, size in sizes.items():
            self._add_block(key, size)

    def _add_block(self, key: bytes, size: int) -> None:
        self.ids[key] = np.arange(self.size, self.size + size, dtype=np.int32)
        self.size += size

    def sizes(self) -> dict[bytes, int]:
        return {key: len(ids) for key, ids in self.ids.items()}

    def encode(self, given: Items, learn: bool) -> Batch:
        counts = np.zeros(len(given.offsets) - 1, np.int64)
        ids = [np.zeros(0, np.int32)]
        values = [np.zeros(0, np.float32)]
        for block in given.blocks:
            if block.key not in self.ids:
                if not learn:
                    continue
                self._add_block(block.key, len(block.values))
            ids.append(self.ids[block.key])
            values.append(block.values)
            if len(block.values) != len(ids[-1]):
                problem = f"an array of {len(block.values)} numbers, where others had {len(ids[-1])}"
                raise InputError(problem, block.sequence, block.position, block.key)
            counts[block.token] += len(block.values)
        return Batch(given.bounds, Entries(bounds_of(counts), np.concatenate(ids), np.concatenate(values)))

    def n_attributes(self, factor: ChainFactor) -> int:
        return self.size if factor is STATE else 0

    def dense_ids(self) -> Array:
        return np.arange(self.size)

    def select(self, kept: dict[ChainFactor, Array]) -> Self:
        assert np.array_equal(kept[STATE], self.dense_ids()), "blocks are kept whole, and in order"
        return type(self)(self.sizes())

    def names(self, factor: ChainFactor) -> list[str]:
        return [decode_text(name.removeprefix(MARK)) for name in self.spell()[factor].tolist()]

    def spell(self) -> dict[ChainFactor, Strings]:
        elements = [b"%s%s:%d" % (MARK, key, k) for key, ids in self.ids.items() for k in range(len(ids))]
        return {STATE: Strings.of(elements), EDGE: NO_STRINGS}

    def from_spelling(self, spelling: dict[ChainFactor, Strings]) -> Self:
        keys = (element.removeprefix(MARK).rpartition(b":")[0] for element in spelling[STATE].tolist())
        return type(self)(Counter(keys))
