"""Respells gold tags so that they keep to a scheme, and mark the same spans."""

from collections.abc import Container, Sequence
from functools import lru_cache
from typing import Any

from .._labels.prefixes import Tag
from .._labels.schemes import SCHEMES, check_scheme, find_spans, read_tags
from ._chains import NO_TAG


@lru_cache(maxsize=16)
def _spelling(names: tuple[Any, ...], scheme: str) -> tuple[list[Tag], dict[tuple[str, Any], int]]:
    """Give each tag's meaning, and the tag for each letter and kind."""
    meanings = list(read_tags(names, check_scheme(scheme)).values())
    return meanings, {(meaning.letter, meaning.kind): tag for tag, meaning in enumerate(meanings)}


def mended(tags: Sequence[int], kept: Container[int], names: tuple[Any, ...], scheme: str) -> list[int]:
    """Spell each span anew, over those of its positions that are `kept`. Spans are read as conlleval reads them.

    Each tag is a position in `names`, or NO_TAG. Those that keep to the scheme, and lose no position, do not change.
    """
    meanings, tag_of = _spelling(names, scheme)
    first, inside, last, single = list(SCHEMES[scheme])
    chain = [position for position, tag in enumerate(tags) if tag != NO_TAG]
    result = list(tags)
    for start, end, kind in find_spans([meanings[tags[position]] for position in chain]):
        positions = [position for position in chain[start:end] if position in kept]
        letters = single if len(positions) == 1 else first + inside * (len(positions) - 2) + last
        if len(positions) == 1 and single != first and (single, kind) not in tag_of:
            result[positions[0]] = NO_TAG  # no label can spell what is left of this span
            continue
        for position, letter in zip(positions, letters, strict=False):
            result[position] = tag_of.get((letter, kind), tags[position])
    return result
