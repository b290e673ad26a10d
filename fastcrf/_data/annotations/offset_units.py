"""What an export's offsets count.

Python counts characters. JavaScript counts UTF-16 units, of which an emoji takes two. doccano can also count graphemes,
which are what a reader takes for one character: a letter with its accents, a whole emoji, or CR LF. Offsets are
converted only where the user or the file proves the need.
"""

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from ..._core.errors import InputError, Remedy
from ..._kernels.contract.characters import CharacterClass, class_of
from ..._labels.entities import LabelledSpan
from .annotation_formats import Annotation, is_quoted
from .records import BadRecords

CHARACTERS = "characters"
UTF_16 = "utf-16"
GRAPHEMES = "graphemes"
UNITS = (CHARACTERS, UTF_16, GRAPHEMES)
UNITS_KEY = "offset_units"  # of a record that says what its offsets count
MAX_MISALIGNED_SHARE = 0.1  # the share of spans that may miss whole words in the right units

_WIDE = re.compile("[\U00010000-\U0010ffff]")
_INSIDE_WORD = (CharacterClass.LETTER, CharacterClass.MARK)
_class_of = lru_cache(1 << 14)(class_of)

Conversion = Callable[[int], int]  # from an offset in the file to one in characters, or to -1


def _conversion(text: str, units: str) -> Conversion:
    if units == UTF_16 and not text.isascii():
        halves = [match.start() + count for count, match in enumerate(_WIDE.finditer(text), 1)]  # the second units

        def from_utf_16(offset: int) -> int:
            n_before = bisect_left(halves, offset)
            return -1 if halves[n_before : n_before + 1] == [offset] else offset - n_before

        return from_utf_16
    if units == GRAPHEMES and (not text.isascii() or "\r\n" in text):
        import regex

        starts = list(accumulate(map(len, regex.findall(r"\X", text)), initial=0))
        return lambda offset: starts[offset] if 0 <= offset < len(starts) else -1
    return int


def to_utf_16(text: str) -> Callable[[int], int]:
    """Make the conversion from an offset in characters to one in UTF-16 units."""
    wide = [match.start() for match in _WIDE.finditer(text)]
    return lambda offset: offset + bisect_left(wide, offset)


def cuts_word(text: str, at: int) -> bool:
    """Tell whether an offset lies inside a word, or between a character and its mark."""
    if not 0 < at < len(text):
        return False
    after = _class_of(text[at])
    return after is CharacterClass.MARK or (after in _INSIDE_WORD and _class_of(text[at - 1]) in _INSIDE_WORD)


def is_whole_words(text: str, start: int, end: int) -> bool:
    if not 0 <= start < end <= len(text):
        return False
    return not (text[start].isspace() or text[end - 1].isspace() or cuts_word(text, start) or cuts_word(text, end))


def _converted(given: Annotation, units: str) -> Annotation:
    convert = _conversion(given.text, units) if given.spans else int
    if convert is int:
        return given
    spans = [LabelledSpan(convert(start), convert(end), label) for start, end, label in given.spans]
    return given._replace(
        spans=spans, quotes=[(convert(start), convert(end), text) for start, end, text in given.quotes]
    )


def _convert_by_quotes(given: Annotation, tried: tuple[str, ...]) -> Annotation:
    """Convert by the first units under which the record's quotes are right."""
    for units in tried:
        converted = _converted(given, units)
        if not given.spans or all(is_quoted(given.text, quote) for quote in converted.quotes):
            return converted
    pairs = zip(given.quotes, _converted(given, tried[0]).quotes, strict=True)
    (start, end, quoted), (first, last, _) = next(pair for pair in pairs if not is_quoted(given.text, pair[1]))
    raise given.record.error(
        f"the text from {start} to {end} should be {quoted[:80]!r}, but is {given.text[first:last][:80]!r}"
    )


class AmbiguousSpan(NamedTuple):
    """An ambiguous span is one whose place in its text depends on what its offsets count."""

    given: Annotation
    span: LabelledSpan
    readings: dict[str, LabelledSpan]

    def is_misaligned(self, units: str) -> bool:
        return not is_whole_words(self.given.text, *self.readings[units][:2])


def _beats(units: str, other: str, ambiguous: list[AmbiguousSpan]) -> bool:
    """Tell whether some units suit the file at least as well as others, where the two differ."""
    differing = [case for case in ambiguous if case.readings[units] != case.readings[other]]
    own, theirs = (sum(case.is_misaligned(each) for case in differing) for each in (units, other))
    if not differing or ((units, other) == (CHARACTERS, GRAPHEMES) and own <= theirs):  # few tools count those
        return True
    return own <= MAX_MISALIGNED_SHARE * len(differing) and theirs > 2 * own


def _unclear_units_error(ambiguous: list[AmbiguousSpan]) -> InputError:
    given, span, readings = next((case for case in ambiguous if case.is_misaligned(CHARACTERS)), ambiguous[0])
    names = {CHARACTERS: "characters", UTF_16: "UTF-16 units", GRAPHEMES: "graphemes"}
    remedies = [
        Remedy(
            f"If they count {names[units]}, which gives {given.text[each.start : each.end][:80]!r}", {"units": units}
        )
        for units, each in readings.items()
        if 0 <= each.start < each.end <= len(given.text) and (units == CHARACTERS or each != readings[CHARACTERS])
    ]
    return given.record.error(
        f"the file does not show what its offsets count, as those of the span {tuple(span)}", *remedies
    )


def _units_of(annotations: list[Annotation]) -> str:
    """Find the one kind of units in which the file's spans are whole words."""
    ambiguous = []
    for given in annotations:
        converted = [_converted(given, units).spans for units in UNITS]
        for span, *readings in zip(given.spans, *converted, strict=True):
            if len(set(readings)) > 1 and any(0 <= each.start < each.end <= len(given.text) for each in readings):
                ambiguous.append(AmbiguousSpan(given, span, dict(zip(UNITS, readings, strict=True))))
    for units in UNITS:
        if all(_beats(units, other, ambiguous) for other in UNITS):
            return units
    raise _unclear_units_error(ambiguous)


def in_characters(annotations: list[Annotation], units: str | None, bad: BadRecords) -> list[Annotation]:
    """Convert all offsets. A record's own quotes decide for it, and the whole file for the records that have none."""
    usual = units or _units_of([each for each in annotations if not (each.quotes or each.units)])
    converted = []
    for given in annotations:
        named = units or given.units
        tried = UNITS if given.quotes and not named else (named or usual,)
        try:
            converted.append(_convert_by_quotes(given, tried))
        except InputError as error:
            bad.add(error)
    return converted
