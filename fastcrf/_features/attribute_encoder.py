"""Tokens that are dicts, lists or sets of attributes."""

from typing import Self

import numpy as np

from .. import _kernels
from .._kernels import inputs
from .._kernels.arrays import Array, Texts, bounds_of, decode_text
from .._kernels.contract import AttributeReader
from .._storage import Contents
from .encoders import NO_IDS, NO_TEXTS, Encoder, stored_texts, string_table, take_texts


class AttributeEncoder(Encoder):
    kind = "attributes"
    piece_tokens = 1024
    reader: AttributeReader

    def __init__(self, names: Texts, blocks: dict[bytes, tuple[int, int]]) -> None:
        self.reader = _kernels.current().attribute_reader(names, blocks)
        self.sizes = len(names.offsets) - 1, 0

    def block_ids(self) -> Array:
        return np.concatenate(
            [NO_IDS, *(np.arange(first, first + size) for first, size in self.reader.blocks.values())]
        )

    @staticmethod
    def _place_blocks(sizes: dict[bytes, int]) -> dict[bytes, tuple[int, int]]:
        return dict(zip(sizes, zip(bounds_of([*sizes.values()]).tolist(), sizes.values(), strict=False), strict=False))

    def select(self, states: Array, edges: Array) -> Self:
        return type(self)(self.take(states), self._place_blocks(self.block_sizes()))

    def block_sizes(self) -> dict[bytes, int]:
        return {key: size for key, (_, size) in self.reader.blocks.items()}

    def spell(self) -> tuple[Texts, Texts]:
        return self.reader.vocabulary(), NO_TEXTS

    def spelled(self, states: Texts, edges: Texts, block_sizes: dict[bytes, int]) -> Self:
        heads = Texts.of([inputs.block_name(key, 0) for key in block_sizes])
        firsts = string_table(states).find(heads, False).clip(0).tolist() if block_sizes else []
        return type(self)(states, dict(zip(block_sizes, zip(firsts, block_sizes.values(), strict=True), strict=True)))

    def take(self, order: Array) -> Texts:
        return take_texts(self.reader.vocabulary(), order)

    def names(self, edges: bool = False) -> list[str]:
        names, n_dense = self.reader.vocabulary().tolist(), len(self.block_ids())
        return [] if edges else [decode_text(name[number < n_dense :]) for number, name in enumerate(names)]

    def contents(self) -> Contents:
        blocks = [[key.decode("latin-1"), size] for key, (_, size) in self.reader.blocks.items()]
        names = self.reader.vocabulary()
        return Contents({"blocks": blocks}, {"text": names.data, "text_offsets": names.offsets})

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        names = stored_texts(contents)
        sizes = {key.encode("latin-1"): size for key, size in contents.fields["blocks"]}
        if any(type(size) is not int or size < 0 for size in sizes.values()) or sum(sizes.values()) >= len(
            names.offsets
        ):
            raise ValueError("its dense blocks do not fit its attributes")
        return cls(names, cls._place_blocks(sizes))
