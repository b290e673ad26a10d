"""From texts to their tokens, and from spans of those tokens back to the texts."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from ...._core.arrays import Array, bounds_of, owners_of, split_runs
from ...._core.strings import Strings, decode_text
from ...contract.characters import CharacterClass, class_of
from ...contract.cutting import Cutting, check_cutting
from ...contract.text import Entities, Tokens
from .columns import gather
from .refining import Joiner, Parter

# A rule matches the classes of a text's characters. Each class is spelled as one hexadecimal digit.
_CLUSTER = "(?:{HALF_FLAG}{HALF_FLAG}|[{HALF_FLAG}{SINGLE}{NUMBER}{LETTER}{MARK}])[{MARK}{JOINER}]*"
_EMOJI = "{PICTURE}(?:{JOINER}{PICTURE}|[{MARK}{JOINER}])*+"
_WORD = "{LETTER}(?:{INVISIBLE}*+[{LETTER}{MARK}{JOINER}])*+"
_RULES = {"words": f"{_WORD}|{_EMOJI}|{_CLUSTER}", "characters": f"{_EMOJI}|{_CLUSTER}", "whitespace": "[^{SPACE}]+"}


Place = tuple[int, int]


@cache
def _digit_of(character: str) -> str:
    return f"{class_of(character):x}"


@cache
def _rule_of(kind: str) -> re.Pattern[str]:
    return re.compile(_RULES[kind].format(**{each.name: f"{each:x}" for each in CharacterClass}))


def _offsets(text: str, kind: str, parts_numbers: bool = True) -> list[Place]:
    classes = "".join(map(_digit_of, text))
    if not parts_numbers:
        classes = classes.replace(f"{CharacterClass.NUMBER:x}", f"{CharacterClass.LETTER:x}")
    return [match.span() for match in _rule_of(kind).finditer(classes)]


def _units_of(word: str) -> list[str]:
    return [word[start:end] for start, end in _offsets(word, "characters")]


def _grouped(tokens: list[Place], goes_on: set[int]) -> list[list[Place]]:
    starts = [at for at in range(len(tokens)) if at not in goes_on]
    return [tokens[first:after] for first, after in pairwise([*starts, len(tokens)])]


class Cutter:
    def __init__(self, cutting: Cutting) -> None:
        check_cutting(cutting)
        self.cutting = cutting
        self.joiner = Joiner(cutting.joins, _units_of)
        self.parter = Parter(cutting.cuts, _units_of)

    def _joined(self, text: str, tokens: list[Place]) -> Iterator[list[Place]]:
        touching = {at for at, (before, after) in enumerate(pairwise(tokens), 1) if before[1] == after[0]}
        for run in _grouped(tokens, touching):
            yield from _grouped(run, self.joiner.ties([_units_of(text[start:end]) for start, end in run]))

    def _parted(self, text: str, joined: list[Place]) -> Iterator[Place]:
        units = [(at + start, at + end) for at, stop in joined for start, end in _offsets(text[at:stop], "characters")]
        start = joined[0][0]
        for cut in self.parter.cuts([text[slice(*unit)] for unit in units]):
            yield start, units[cut - 1][1]
            start = units[cut][0]
        yield start, joined[-1][1]

    def _cut(self, text: str) -> list[Place]:
        kind, parts_numbers, joins, cuts = self.cutting
        tokens = _offsets(text, kind, parts_numbers)
        if not any(joins) and not any(cuts):
            return tokens
        groups = self._joined(text, tokens) if any(joins) else ([token] for token in tokens)
        return [part for joined in groups for part in self._parted(text, joined)]

    def split(self, texts: Strings) -> Tokens:
        by_text = [self._cut(decode_text(text)) for text in texts.tolist()]
        bounds = bounds_of(list(map(len, by_text)))
        offsets = np.array([pair for pairs in by_text for pair in pairs], np.int64).reshape(-1, 2)
        places = texts.in_bytes(offsets, bounds)
        return Tokens((gather(texts.data, places[:, None], 0),), bounds, places)


def find_tokens(texts: Strings, kind: str) -> Tokens:
    return Cutter(Cutting(kind)).split(texts)


def place_spans(texts: Strings, tokens: Tokens, spans: Array, span_bounds: Array, min_probability: float) -> Entities:
    assert tokens.places is not None
    is_kept = spans["probability"] >= min_probability
    kept = spans[is_kept]
    bounds = bounds_of(is_kept)[span_bounds]
    firsts = tokens.bounds[owners_of(bounds)]
    bounds = bounds if tokens.text_bounds is None else bounds[tokens.text_bounds]
    places = np.stack([tokens.places[firsts + kept["start"], 0], tokens.places[firsts + kept["end"] - 1, 1]], axis=1)
    covered = gather(texts.data, places[:, None], 0)
    return Entities(texts.in_characters(places, bounds), kept["kind"], covered, kept["probability"], bounds)


def list_entities(entities: Entities, kinds: tuple[Any, ...], record: type) -> list[list[Any]]:
    fields = zip(*(field.tolist() for field in entities[:4]), strict=True)
    listed = [record(*offsets, kinds[kind], decode_text(text), p) for offsets, kind, text, p in fields]
    return split_runs(listed, entities.bounds)
