"""Several encoders of the same input, as one."""

import copy
from array import array
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..._core.arrays import NO_IDS, Array
from ..._core.strings import NO_STRINGS, Strings
from ..._kernels.contract.text import STATE, Batch, ChainFactor, Entries
from .encoder import Encoder


def _int32s(ids: Array) -> "array[int]":
    return array("i", ids.astype(np.int32).tobytes())


def _merge(pieces: list[Entries]) -> Entries:
    """Each token gets its entries from the first piece, then those from the second, and so on."""
    pieces = [piece for piece in pieces if len(piece.ids)] or pieces[:1]
    if len(pieces) == 1:
        return pieces[0]
    counts = np.stack([np.diff(piece.offsets) for piece in pieces], axis=1)  # tokens x pieces
    sources = np.repeat(np.tile(np.arange(len(pieces), dtype=np.uint8), len(counts)), counts.ravel())
    ids = np.empty(len(sources), np.int32)
    values = np.empty(len(sources), np.float32)
    for number, piece in enumerate(pieces):
        is_here = sources == number
        ids[is_here] = piece.ids
        values[is_here] = 1 if piece.values is None else piece.values
    return Entries(np.sum([piece.offsets for piece in pieces], axis=0), ids, values)


class CombinedEncoder(Encoder):
    """A token has the attributes of every part. At first, the parts' attributes follow one another."""

    def __init__(self, parts: Sequence[Encoder]) -> None:
        self.parts = tuple(parts)
        # ids[factor][p][k] is the id here of attribute k of part p. It rises with k.
        self.ids: dict[ChainFactor, list[array[int]]] = {factor: [array("i") for _ in parts] for factor in ChainFactor}
        self._number_new_attributes()

    def _number_new_attributes(self) -> None:
        for factor, ids_by_part in self.ids.items():
            for part, ids in zip(self.parts, ids_by_part, strict=True):
                n_new = part.n_attributes(factor) - len(ids)
                if n_new:
                    ids += _int32s(self.n_attributes(factor) + np.arange(n_new))

    def _with(self, parts: list[Encoder], owners: dict[ChainFactor, Array]) -> Self:
        """`owners` has the number of each attribute's part."""
        other = copy.copy(self)
        other.parts = tuple(parts)
        other.ids = {
            factor: [_int32s(np.flatnonzero(owners[factor] == number)) for number in range(len(parts))]
            for factor in ChainFactor
        }
        return other

    def _places(self, factor: ChainFactor) -> tuple[Array, Array]:
        """Each attribute's part, and its id there."""
        owners, own_ids = np.empty((2, self.n_attributes(factor)), np.int32)
        for number, ids in enumerate(self.ids[factor]):
            owners[ids] = number
            own_ids[ids] = np.arange(len(ids))
        return owners, own_ids

    def _order(self, factor: ChainFactor) -> Array:
        """Each attribute's place among those of all parts, laid end to end."""
        return np.argsort(np.concatenate(self.ids[factor]), kind="stable")

    def _renumber(self, entries: Entries, ids: "array[int]") -> Entries:
        if not ids or ids[-1] == len(ids) - 1:  # the part's ids are ours
            return entries
        return entries._replace(ids=np.where(entries.ids < 0, -1, np.frombuffer(ids, np.int32).take(entries.ids)))

    def encode(self, given: Any, learn: bool) -> Batch:
        try:
            batches = [part.encode(given, learn) for part in self.parts]
        finally:  # a part may have learnt some before an error
            if learn:
                self._number_new_attributes()
        pieces: dict[ChainFactor, list[Entries]] = {}
        for number, batch in enumerate(batches):
            for factor, entries in batch.by_factor().items():
                pieces.setdefault(factor, []).append(self._renumber(entries, self.ids[factor][number]))
        return Batch.of(given.bounds, {factor: _merge(listed) for factor, listed in pieces.items()})

    def n_attributes(self, factor: ChainFactor) -> int:
        return sum(map(len, self.ids[factor]))

    def dense_ids(self) -> Array:
        found = (np.asarray(ids)[part.dense_ids()] for part, ids in zip(self.parts, self.ids[STATE], strict=True))
        return np.concatenate([NO_IDS, *found])

    def select(self, kept: dict[ChainFactor, Array]) -> Self:
        owners = {}
        own_ids = {}
        for factor in ChainFactor:
            owners[factor], own_ids[factor] = (each[kept[factor]] for each in self._places(factor))
        parts = [
            part.select({factor: own_ids[factor][owners[factor] == number] for factor in ChainFactor})
            for number, part in enumerate(self.parts)
        ]
        return self._with(parts, owners)

    def names(self, factor: ChainFactor) -> list[str]:
        names = [name for part in self.parts for name in part.names(factor)]
        return [names[place] for place in self._order(factor).tolist()]

    def spell(self) -> dict[ChainFactor, Strings]:
        """A byte for the part's number, and then the part's own spelling."""
        joined = dict.fromkeys(ChainFactor, NO_STRINGS)
        for number, part in enumerate(self.parts):
            for factor, (data, offsets) in part.spell().items():
                marked = Strings(np.insert(data, offsets[:-1], number), offsets + np.arange(len(offsets)))
                joined[factor] = joined[factor].followed_by(marked)
        return {factor: strings.take(self._order(factor)) for factor, strings in joined.items()}

    def from_spelling(self, spelling: dict[ChainFactor, Strings]) -> Self:
        owners = {}
        unmarked = {}
        for factor, (data, offsets) in spelling.items():
            owners[factor] = data[offsets[:-1]]
            unmarked[factor] = Strings(np.delete(data, offsets[:-1]), offsets - np.arange(len(offsets)))
        parts = [
            part.from_spelling(
                {factor: unmarked[factor].take(np.flatnonzero(owners[factor] == number)) for factor in ChainFactor}
            )
            for number, part in enumerate(self.parts)
        ]
        return self._with(parts, owners)
