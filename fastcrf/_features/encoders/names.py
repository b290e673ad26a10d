"""Attributes that are known by their names."""

from typing import Self

from ... import _kernels
from ..._core.arrays import Array
from ..._core.strings import NO_STRINGS, Strings, decode_text
from ..._kernels.contract.text import EDGE, STATE, Batch, ChainFactor, Entries, Items
from .encoder import Encoder


class NameEncoder(Encoder):
    def __init__(self, names: Strings = NO_STRINGS) -> None:
        self.index = _kernels.current().text.string_index(names)

    def encode(self, given: Items, learn: bool) -> Batch:
        return Batch(given.bounds, Entries(given.offsets, self.index.find(given.names, learn), given.values))

    def n_attributes(self, factor: ChainFactor) -> int:
        return len(self.index) if factor is STATE else 0

    def select(self, kept: dict[ChainFactor, Array]) -> Self:
        return type(self)(self.index.strings().take(kept[STATE]))

    def names(self, factor: ChainFactor) -> list[str]:
        return list(map(decode_text, self.spell()[factor].tolist()))

    def spell(self) -> dict[ChainFactor, Strings]:
        return {STATE: self.index.strings(), EDGE: NO_STRINGS}

    def from_spelling(self, spelling: dict[ChainFactor, Strings]) -> Self:
        return type(self)(spelling[STATE])
