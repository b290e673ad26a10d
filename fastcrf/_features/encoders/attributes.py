"""Tokens that are dicts, lists or sets of attributes. An array under a key is a dense block, of an attribute each."""

from collections import Counter
from typing import Self

import numpy as np

from ... import _kernels
from ..._core.arrays import NO_IDS, Array, bounds_of
from ..._core.contents import Contents, string_arrays
from ..._core.errors import InputError
from ..._core.strings import NO_STRINGS, Strings, decode_text
from ..._kernels.contract.text import EDGE, STATE, Batch, ChainFactor, Entries, Items, Reader, StringIndex
from .encoder import Encoder, Ids, Observations, Spelling
from .required_blocks import BlockCheckingReader

# Among the attributes' names, that of a block's element begins so. No UTF-8 has these bytes.
ELEMENT_MARK = b"\xff\xfe\xfd\xfc"


def _element_names(sizes: dict[bytes, int], mark: bytes = ELEMENT_MARK) -> Strings:
    return Strings.of([b"%s%s:%d" % (mark, key, k) for key, size in sizes.items() for k in range(size)])


def _block_sizes(names: Strings) -> dict[bytes, int]:
    """Find the size of each dense block whose elements are among some names."""
    long = np.flatnonzero(np.diff(names.offsets) > len(ELEMENT_MARK))
    marked = names.take(long[names.data[names.offsets[long]] == ELEMENT_MARK[0]]).tolist()
    elements = (name.removeprefix(ELEMENT_MARK) for name in marked if name.startswith(ELEMENT_MARK))
    return dict(Counter(element.rpartition(b":")[0] for element in elements))


def _joined(elements: Entries, named: Entries) -> Entries:
    """Give each token its elements, and then its named attributes."""
    before = np.repeat(named.offsets[:-1], np.diff(elements.offsets))
    values = np.ones(len(named.ids), np.float32) if named.values is None else named.values
    assert elements.values is not None
    return Entries(
        elements.offsets + named.offsets,
        np.insert(named.ids, before, elements.ids),
        np.insert(values, before, elements.values),
    )


class AttributeEncoder(Encoder):
    """An attribute encoder knows each attribute by its name.

    In a finished model, the elements of dense blocks come first.
    """

    kind = "attributes"
    batch_tokens = 1024

    def __init__(
        self, names: Strings = NO_STRINGS, block_sizes: dict[bytes, int] | None = None, follows_crfsuite: bool = False
    ) -> None:
        self.follows_crfsuite = follows_crfsuite  # see the contract's item_reader
        self.name_index = _kernels.current().text.string_index(names)
        self.block_ids: dict[bytes, Array] = {}
        for key, size in (block_sizes or {}).items():
            self._add_block(key, size)

    def _add_block(self, key: bytes, size: int) -> None:
        self.block_ids[key] = self.name_index.find(_element_names({key: size}), True)

    def reader(self, learn: bool) -> Reader[Items]:
        # In training, a zero still shows which labels go with its attribute.
        reader = _kernels.current().text.item_reader(learn, self.follows_crfsuite)
        sizes = {key: size for key, size in self.block_sizes().items() if size and key in self.required_blocks}
        return BlockCheckingReader(reader, sizes) if sizes and not learn else reader

    def _encode_blocks(self, items: Items, learn: bool) -> Entries:
        counts = np.zeros(len(items.offsets) - 1, np.int64)
        ids = [np.zeros(0, np.int32)]
        values = [np.zeros(0, np.float32)]
        for block in items.blocks:
            if block.key not in self.block_ids:
                if not learn:
                    continue
                self._add_block(block.key, len(block.values))
            ids.append(self.block_ids[block.key])
            values.append(block.values)
            if len(block.values) != len(ids[-1]):
                problem = f"an array of {len(block.values)} numbers, where others had {len(ids[-1])}"
                raise InputError(problem, block.sequence, block.position, block.key)
            counts[block.token] += len(block.values)
        return Entries(bounds_of(counts), np.concatenate(ids), np.concatenate(values))

    def encode(self, inputs: Items, learn: bool) -> Batch:
        elements = self._encode_blocks(inputs, learn) if inputs.blocks else None
        named = Entries(inputs.offsets, self.name_index.find(inputs.names, learn), inputs.values)
        return Batch(inputs.bounds, _joined(elements, named) if elements else named)

    def index(self) -> StringIndex | None:
        return None if self.block_ids else self.name_index

    def observe(self, inputs: Items, so_far: Observations) -> Observations:
        n_tokens = len(inputs.offsets) - 1
        if not n_tokens:
            return so_far
        counts = Counter(block.key for block in inputs.blocks)
        return so_far.join(Observations(frozenset(key for key, count in counts.items() if count >= n_tokens)))

    def n_attributes(self, factor: ChainFactor) -> int:
        return len(self.name_index) if factor is STATE else 0

    def block_sizes(self) -> dict[bytes, int]:
        return {key: len(ids) for key, ids in self.block_ids.items()}

    def dense_ids(self) -> Array:
        return np.concatenate([NO_IDS, *self.block_ids.values()])

    def select(self, kept: Ids) -> Self:
        return type(self)(self.name_index.strings().take(kept[STATE]), self.block_sizes(), self.follows_crfsuite)

    def names(self, factor: ChainFactor) -> list[str]:
        return [decode_text(name.removeprefix(ELEMENT_MARK)) for name in self.spell()[factor].tolist()]

    def spell(self) -> Spelling:
        return {STATE: self.name_index.strings(), EDGE: NO_STRINGS}

    def from_spelling(self, spelling: Spelling) -> Self:
        return type(self)(spelling[STATE], _block_sizes(spelling[STATE]), self.follows_crfsuite)

    def contents(self) -> Contents:
        sizes = self.block_sizes()
        names = self.name_index.strings()
        names = Strings.joined([_element_names(sizes, b"\xff"), names.between(sum(sizes.values()), names.n_strings)])
        blocks = [[key.decode("latin-1"), size] for key, size in sizes.items()]
        return Contents({"blocks": blocks}, string_arrays("text", names))

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        names = contents.strings("text")
        sizes = {key.encode("latin-1"): size for key, size in contents.fields["blocks"]}
        if any(type(size) is not int or size < 0 for size in sizes.values()) or sum(sizes.values()) > names.n_strings:
            raise ValueError("its dense blocks do not fit its attributes")
        if sizes:
            names = Strings.joined([_element_names(sizes), names.between(sum(sizes.values()), names.n_strings)])
        return cls(names, sizes)
