"""Items and labels, by python-crfsuite's rules."""

import reprlib
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from ..._features.attribute_encoder import AttributeEncoder
from ..._kernels.arrays import Entries, Texts, decode_text
from ..._kernels.inputs import place
from ..._labels import SHAPE_HINT
from ._errors import InputError


def new_encoder() -> AttributeEncoder:
    encoder = AttributeEncoder(Texts.of([]), {})
    encoder.reader.follows_crfsuite = True
    return encoder


def learn_items(encoder: AttributeEncoder, xseq: Any, number: int) -> Entries:
    try:
        return encoder.encode(encoder.read(iter([xseq]), number, 1, True), True).states
    except ValueError as error:
        raise InputError(error) from None


def read_labels(yseq: Any, number: int) -> list[str]:
    """A bare string is a label for each character."""
    if not isinstance(yseq, Iterable):
        raise InputError(f"{place(number)} of y is {reprlib.repr(yseq)}, but y is {SHAPE_HINT}")
    labels = list(yseq)
    for position, label in enumerate(labels if set(map(type, labels)) != {str} else ()):
        if not isinstance(label, str | bytes):
            raise InputError(f"{place(number, position)}: a label is a str, not {reprlib.repr(label)}")
        labels[position] = label.decode() if isinstance(label, bytes) else str.__str__(label)
    return labels


class ItemSequence:
    """A copy of one sequence's items, flattened to attributes and their values."""

    def __init__(self, pyseq: Any) -> None:
        offsets, ids, values = learn_items(encoder := new_encoder(), pyseq, 0)
        names = list(map(encoder.reader.vocabulary().tolist().__getitem__, ids.tolist()))
        amounts = [1.0] * len(ids) if values is None else values.tolist()
        self._items = [_summed(names[first:last], amounts[first:last]) for first, last in pairwise(offsets.tolist())]

    def items(self) -> list[dict[str, float]]:
        return [{decode_text(name): value for name, value in item.items()} for item in self._items]

    def __iter__(self) -> Iterator[dict[bytes, float]]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return f"<ItemSequence of size {len(self)}>"


def _summed(names: list[bytes], values: list[float]) -> dict[bytes, float]:
    item = dict(zip(names, values, strict=True))
    if len(item) < len(names):
        item = dict.fromkeys(item, 0.0)
        for name, value in zip(names, values, strict=True):
            item[name] += value
    return item
