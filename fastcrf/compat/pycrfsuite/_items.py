"""Items and labels, by python-crfsuite's rules."""

import reprlib
from collections.abc import Iterable, Iterator
from typing import Any

from ... import _kernels
from ..._core.arrays import split_runs
from ..._core.errors import Y_SHAPE
from ..._core.strings import decode_text
from ..._kernels.contract.text import Items
from ._errors import ItemError


def read_items(xseq: Any, number: int, in_float64: bool = False) -> Items:
    try:
        return _kernels.current().text.item_reader(True, True, in_float64).read(iter([xseq]), number, 1)
    except ValueError as error:
        raise ItemError(error) from None


def read_labels(yseq: Any, number: int) -> list[str]:
    """List one sequence's labels as str. A bare string is a label for each character."""
    if not isinstance(yseq, Iterable):
        raise ItemError(f"sequence {number} of y is {reprlib.repr(yseq)}, but y is {Y_SHAPE}")
    labels = list(yseq)
    if set(map(type, labels)) == {str}:  # the usual case, which needs no loop
        return labels
    for position, label in enumerate(labels):
        if not isinstance(label, str | bytes):
            raise ItemError(f"sequence {number}, token {position}: a label is a str, not {reprlib.repr(label)}")
        labels[position] = label.decode() if isinstance(label, bytes) else str.__str__(label)
    return labels


class ItemSequence:
    """A copy of one sequence's items, flattened to attributes and their values.

    An item is CRFsuite's word for a token, which is given as its attributes: named facts, each with a number. Trainers
    and taggers take an `ItemSequence`, or anything that one can be made from.

    Parameters
    ----------
    pyseq : iterable of items
        An item is a list of attributes, each with the value 1, or a mapping. There, `"length": 4` is the attribute
        "length" with the value 4, and `"word": "runs"` is "word:runs" with the value 1. The attributes of a nested
        list, set or mapping get its key as their prefix.

    Raises
    ------
    TypeError
        For a bad value, such as None or NaN. The error is a ValueError too, and names the token and the key.

    Examples
    --------
    >>> from fastcrf.compat.pycrfsuite import ItemSequence
    >>> ItemSequence([{"word": "runs", "length": 4}, ["last"]]).items()
    [{'word:runs': 1.0, 'length': 4.0}, {'last': 1.0}]
    """

    def __init__(self, pyseq: Any) -> None:
        self._items = as_dicts(read_items(pyseq, 0, in_float64=True))

    def items(self) -> list[dict[str, float]]:
        """List the flattened items.

        Returns
        -------
        items : list of dict
            For each item, {attribute: value}. An attribute that was given twice has the sum of its values.
        """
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


def as_dicts(items: Items) -> list[dict[bytes, float]]:
    """Make a dict of each token's attributes and their values."""
    names = items.names.tolist()
    values = [1.0] * len(names) if items.values is None else items.values.tolist()
    return list(map(_summed, split_runs(names, items.offsets), split_runs(values, items.offsets)))
