"""Tokens that are dicts, lists or sets of attributes."""

from collections import Counter
from typing import Any, Self

from ... import _kernels
from ..._core.contents import Contents, string_arrays
from ..._kernels.contract.text import STATE, Batch, Items, Reader, StringIndex
from .blocks import BlockEncoder
from .combined import CombinedEncoder
from .encoder import ModelEncoder, Observations
from .names import NameEncoder


class AttributeEncoder(CombinedEncoder, ModelEncoder):
    """Dense blocks beside named attributes. In a finished model, the blocks' elements come first."""

    kind = "attributes"
    piece_tokens = 1024
    follows_crfsuite = False  # see the contract's item_reader
    parts: tuple[BlockEncoder, NameEncoder]

    def __init__(self, named: NameEncoder | None = None, block_sizes: dict[bytes, int] | None = None) -> None:
        super().__init__([BlockEncoder(block_sizes or {}), named or NameEncoder()])

    @property
    def blocks(self) -> BlockEncoder:
        return self.parts[0]

    @property
    def named(self) -> NameEncoder:
        return self.parts[1]

    def reader(self, learn: bool) -> Reader[Items]:
        # In training, a zero still shows which labels go with its attribute.
        return _kernels.current().text.item_reader(learn, self.follows_crfsuite)

    def encode(self, given: Items, learn: bool) -> Batch:
        n_tokens = len(given.offsets) - 1
        if learn and n_tokens:
            counts = Counter(block.key for block in given.blocks)
            usual = frozenset(key for key, count in counts.items() if count >= n_tokens)
            self.observed = self.observed.join(Observations(usual))
        return super().encode(given, learn)

    def index(self) -> StringIndex | None:
        return None if self.block_sizes() else self.named.index

    def block_sizes(self) -> dict[bytes, int]:
        return self.blocks.sizes()

    def contents(self) -> Contents:
        blocks = [[key.decode("latin-1"), size] for key, size in self.block_sizes().items()]
        names = self.blocks.spell()[STATE].followed_by(self.named.spell()[STATE])
        fields: dict[str, Any] = {"blocks": blocks}
        if blocks and self.observed.usual_blocks is not None:
            fields["usual_blocks"] = sorted(key.decode("latin-1") for key in self.observed.usual_blocks)
        return Contents(fields, string_arrays("text", names))

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        names = contents.strings("text")
        sizes = {key.encode("latin-1"): size for key, size in contents.fields["blocks"]}
        if any(type(size) is not int or size < 0 for size in sizes.values()) or sum(sizes.values()) > names.n_strings:
            raise ValueError("its dense blocks do not fit its attributes")
        encoder = cls(NameEncoder(names.between(sum(sizes.values()), names.n_strings)), sizes)
        if names.n_strings:
            usual = frozenset(key.encode("latin-1") for key in contents.fields.get("usual_blocks", ()))
            encoder.observed = Observations(usual.intersection(sizes))
        return encoder
