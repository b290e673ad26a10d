"""The ways in which people write a label's prefix, as in B-PER, B_PER and b-per."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

ROLES = {"B": "B", "I": "I", "M": "I", "E": "E", "L": "E", "S": "S", "U": "S"}

_GROBID_LABEL = re.compile(r"(I-)?(<[^<>]+>)")
_ANY_PREFIX = re.compile(r"[BIESLUM][-_]\S|[bi][-_]\S|I-<")


class Tag(NamedTuple):
    role: str  # B, I, E or S; O outside all spans; "" for a label with no prefix
    kind: Any
    letter: str = ""  # of the prefix, in upper case


class Prefixes(NamedTuple):
    """An instance is one way to write prefixes, and reads the labels that are written so."""

    joint: str = "-"
    is_lower: bool = False
    may_be_bare: bool = False  # as B and I are, with no kind
    is_grobid: bool = False  # I-<title> begins a field, and <title> goes on with it

    def read(self, label: Any) -> Tag:
        if not isinstance(label, str):
            return Tag("", label)
        if self.is_grobid:
            found = _GROBID_LABEL.fullmatch(label)
            return Tag("B" if found[1] else "I", found[2]) if found else Tag("", label)
        if label == "O" or (self.is_lower and label == "o"):
            return Tag("O", label)
        letter = label[:1].swapcase() if self.is_lower and label[:1].isascii() else label[:1]
        if letter in ROLES and (label[1:2] == self.joint or (self.may_be_bare and len(label) == 1)):
            return Tag(ROLES[letter], label[2:], letter)
        return Tag("", label)

    def reads_all(self, labels: Collection[Any]) -> bool:
        return all(self.read(label).role for label in labels)


USUAL = Prefixes()
USUAL_OR_BARE = Prefixes(may_be_bare=True)
GROBID = Prefixes(is_grobid=True)
UNUSUAL = (Prefixes("_"), Prefixes("-", is_lower=True), Prefixes("_", is_lower=True))


def _has_long_span(prefixes: Prefixes, labels: Collection[Any]) -> bool:
    tags = {prefixes.read(label)[:2] for label in labels}
    return any(role == "B" and ("I", kind) in tags for role, kind in tags)


def prefixes_of(labels: Collection[Any], has_scheme: bool = False) -> Prefixes:
    """Find the way in which these labels write their prefixes.

    Any but the usual way counts only for labels that are plainly written in it, so that e-mail stays whole.
    """
    if GROBID.reads_all(labels) and any(label.startswith("I-") for label in labels):
        return GROBID
    for prefixes in UNUSUAL:
        if prefixes.reads_all(labels) and _has_long_span(prefixes, labels):
            return prefixes
    return USUAL_OR_BARE if has_scheme or ("B" in labels and USUAL_OR_BARE.reads_all(labels)) else USUAL


def looks_prefixed(cell: str) -> bool:
    """Tell whether a cell begins as a label with a prefix does. It is for a guess at what a file's column holds."""
    return bool(_ANY_PREFIX.match(cell))
