"""The fields of CoNLL-U, and the entries key=value that its FEATS and MISC hold between bars."""

import re
from collections.abc import Collection, Sequence
from functools import cache

from ..._core.strings import Strings, encode_text
from ..._labels.prefixes import looks_prefixed

FIELDS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
FORM = FIELDS.index("form")
UPOS = FIELDS.index("upos")
FEATS = FIELDS.index("feats")
MISC = FIELDS.index("misc")
FIRST_ROW = re.compile(r"1(-\d+)?(\t[^\t]+){5}\t(\d+|_)(\t[^\t]+){3}")
UNIVERSAL_TAGS = re.compile("ADJ|ADP|ADV|AUX|C?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SCONJ|SYM|VERB|X|_")


def find_field(name: str) -> tuple[int, str | None] | None:
    """Find the column and any key that a name such as "upos" or "misc.name" stands for."""
    field, dot, key = name.partition(".")
    column = FIELDS.index(field.lower()) if field.lower() in FIELDS else None
    if column is None or (dot and (column not in (FEATS, MISC) or not re.fullmatch(r"[^=|\t\n]+", key))):
        return None
    return column, key or None


def field_name(column: int, key: str | None) -> str:
    return FIELDS[column] if key is None else f"{FIELDS[column]}.{key}"


def needs_a_value(column: int) -> bool:
    """Tell whether every token has a value in this field, so that an underscore means that nobody gave one."""
    return FIELDS[column] in ("upos", "xpos", "deprel")


def entries_of(cell: bytes) -> list[bytes]:
    return [entry for entry in cell.split(b"|") if entry != b"_"]


def key_of(entry: bytes) -> bytes:
    """Give an entry's key. An entry with no = has the empty key."""
    return entry.partition(b"=")[0] if b"=" in entry else b""


def values_of(cells: Strings, key: str, missing: bytes) -> Strings:
    start = encode_text(key) + b"="

    @cache
    def value_of(cell: bytes) -> bytes:
        return next((entry[len(start) :] for entry in cell.split(b"|") if entry.startswith(start)), b"") or missing

    return Strings.of(list(map(value_of, cells.tolist())))


def missing_beside(value: bytes) -> bytes:
    """Choose the label of a token that lacks a key, given a value that the key has elsewhere."""
    return b"O" if value == b"O" or looks_prefixed(value.decode()) else b"_"


def with_entries(cell: bytes, entries: Sequence[bytes], replaced: Collection[bytes], column: int) -> bytes:
    """Put these entries in a cell, in the place of all that have one of the keys `replaced`."""
    old = entries_of(cell)
    kept = [entry for entry in old if key_of(entry) not in replaced]
    at = next((k for k, entry in enumerate(old) if key_of(entry) in replaced), len(old))
    merged = [*kept[:at], *entries, *kept[at:]]
    return b"|".join(sorted(merged, key=bytes.lower) if column == FEATS else merged) or b"_"


def key_with_spans(cells: Sequence[str]) -> str | None:
    """Find a key of MISC whose values are the labels of spans."""
    entries = (entry.partition("=") for cell in cells for entry in cell.split("|"))
    return next((key for key, _, value in entries if looks_prefixed(value)), None)
