"""Users' word lists and mappings, and the tables that the kernels read in their place."""

import reprlib
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from ..._core.arrays import split_runs
from ..._core.checks import as_strings
from ..._core.strings import decode_text
from ..._data.texts import end_to_end, in_batches
from ..._data.tokenizer import Tokenizer
from ..._kernels.contract.characters import normal_cell
from ..._kernels.contract.text import Lexicon

MAX_VALUE_LENGTH = 10_000

LexiconEntries = frozenset[str] | dict[str, str]


def _is_value(value: Any) -> bool:
    return len(value) <= MAX_VALUE_LENGTH if isinstance(value, str) else isinstance(value, Integral)


def read_entries(title: str, given: Iterable[str]) -> LexiconEntries:
    """Copy a lexicon. An integer value, such as a cluster's, becomes its digits. With only None, it is a list."""
    keys = as_strings(f"the lexicon {title!r}", given)
    if not isinstance(given, Mapping) or (given and all(value is None for value in given.values())):
        return frozenset(keys)
    for key, value in given.items():
        if not _is_value(value):
            rule = f"a value is an integer, or a str of up to {MAX_VALUE_LENGTH:,} characters"
            problem = f"the lexicon {title!r} maps {key[:80]!r} to {reprlib.repr(value)}, but {rule}"
            raise ValueError(f"{problem}. Give it one, or for the entries alone pass list(lexicon)")
    return dict(zip(keys, map(str, given.values()), strict=True))


def in_order(entries: LexiconEntries) -> list[str] | dict[str, str]:
    """Sort the entries, as a model file has them."""
    return dict(sorted(entries.items())) if isinstance(entries, dict) else sorted(entries)


def as_table(entries: LexiconEntries, function: Callable[[str], str], otherwise: str) -> Lexicon:
    """Tabulate a function that gives `otherwise` for all but these entries."""
    numbers = {otherwise: 0}
    choices = np.array([numbers.setdefault(value, len(numbers)) for value in map(function, entries)], np.int32)
    return Lexicon(end_to_end(entries), choices, end_to_end(numbers))


def cut_by(entries: LexiconEntries, tokenizer: Tokenizer) -> LexiconEntries:
    """Cut each entry into tokens, and put a space between them."""
    listed = sorted(entries)
    spaced = []
    for first, batch in in_batches(listed):
        (cells,), bounds, *_ = tokenizer._split(end_to_end(batch), first)
        spaced += [decode_text(b" ".join(words)) for words in split_runs(cells.tolist(), bounds)]
    return _respelled(entries, listed, spaced)


def normalised(entries: LexiconEntries) -> LexiconEntries:
    """Put each word of each entry in the normal form."""
    listed = sorted(entries)
    normal = [entry if entry.isascii() else " ".join(map(normal_cell, entry.split(" "))) for entry in listed]
    return _respelled(entries, listed, normal)


def _unspaced(entries: LexiconEntries) -> set[tuple[str, str | None]]:
    values = entries if isinstance(entries, dict) else {}
    return {("".join(normal_cell("".join(entry.split())).split()), values.get(entry)) for entry in entries}


def is_respelling(entries: LexiconEntries, source: LexiconEntries) -> bool:
    """Tell whether these are the source's entries, but for spaces and the normal form, which may merge some."""
    ours, theirs = _unspaced(entries), _unspaced(source)
    return ours <= theirs and dict(ours).keys() == dict(theirs).keys()


def _respelled(entries: LexiconEntries, old: list[str], new: list[str]) -> LexiconEntries:
    return dict(zip(new, map(entries.__getitem__, old), strict=True)) if isinstance(entries, dict) else frozenset(new)
