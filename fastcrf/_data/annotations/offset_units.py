"""Python counts characters, and JavaScript counts UTF-16 units, of which an emoji takes two. Exports have both.

They differ only after a character beyond U+FFFF. Offsets are converted only where the user or the file proves the need.
"""

import re
from bisect import bisect_left
from collections.abc import Callable

from ..._kernels.contract.characters import CharacterClass, class_of
from ..._labels.entities import Stretch
from .annotation_formats import Annotated

CHARACTERS = "characters"
UTF_16 = "utf-16"
UNITS = (CHARACTERS, UTF_16)

_WIDE = re.compile("[\U00010000-\U0010ffff]")
_INSIDE_WORD = (CharacterClass.LETTER, CharacterClass.MARK)

Reading = Callable[[int], int]  # from an offset in the file to one in characters, or to -1


def _readings(text: str) -> dict[str, Reading]:
    halves = [match.start() + count for count, match in enumerate(_WIDE.finditer(text), 1)]  # the second units

    def from_utf_16(offset: int) -> int:
        n_before = bisect_left(halves, offset)
        return -1 if halves[n_before : n_before + 1] == [offset] else offset - n_before

    return {CHARACTERS: int, UTF_16: from_utf_16}


def _spans(given: Annotated, reading: Reading) -> list[Stretch]:
    return [Stretch(reading(start), reading(end), label) for start, end, label in given.spans]


def _fault(given: Annotated, reading: Reading) -> str | None:
    """What shows that the offsets cannot be read so."""
    text = given.text
    for start, end, label in given.spans:
        if not 0 <= reading(start) < reading(end) <= len(text):
            return f"the span {start, end, label} is empty, or does not lie in the text of {len(text)} characters"
    for start, end, quoted in given.quotes:
        found = text[reading(start) : reading(end)]
        # Label Studio writes a line break in a quote as a backslash and an n.
        if found.replace("\\n", " ").split() != quoted.replace("\\n", " ").split():
            return f"the text from {start} to {end} should be {quoted!r}, but is {found!r}"
    return None


def _are_whole_words(text: str, spans: list[Stretch]) -> bool:
    def cuts(at: int) -> bool:
        return 0 < at < len(text) and all(class_of(character) in _INSIDE_WORD for character in text[at - 1 : at + 1])

    return not any(
        text[start].isspace() or text[end - 1].isspace() or cuts(start) or cuts(end) for start, end, _ in spans
    )


def _unclear(given: Annotated, choices: dict[str, list[Stretch]]) -> ValueError:
    readings = _readings(given.text)
    both = zip(_spans(given, readings[CHARACTERS]), choices[UTF_16], strict=True)
    plain, converted = next(pair for pair in both if pair[0] != pair[1])
    return given.record.error(
        f"the span {tuple(plain)} is {given.text[plain.start : plain.end]!r} if offsets count characters, and "
        f"{given.text[converted.start : converted.end]!r} if they count UTF-16 units, as doccano's do. "
        f'Say which, with units="{CHARACTERS}" or units="{UTF_16}" (--units)'
    )


def _choices(given: Annotated, units: str | None) -> dict[str, list[Stretch]]:
    """The spans under each reading that the record allows."""
    readings = _readings(given.text)
    tried = [units] if units else [CHARACTERS] if given.is_from_python else UNITS
    faults = {name: _fault(given, readings[name]) for name in tried}
    if all(faults.values()):
        raise given.record.error(str(faults[tried[0]]))
    return {name: _spans(given, readings[name]) for name in tried if not faults[name]}


def in_characters(texts: list[Annotated], units: str | None) -> list[list[Stretch]]:
    """Where a record allows both readings, characters stand only if they alone give whole words throughout the file."""
    by_text = []
    doubtful = []
    for given in texts:
        choices = _choices(given, units)
        spans = next(iter(choices.values()))
        if not units and CHARACTERS not in choices and not given.quotes:
            raise _unclear(given, choices)
        if spans != choices.get(UTF_16, spans):
            doubtful.append((given, choices))
        by_text.append(spans)
    misfits = {
        name: [(given, choices) for given, choices in doubtful if not _are_whole_words(given.text, choices[name])]
        for name in UNITS
    }
    if doubtful and (misfits[CHARACTERS] or not misfits[UTF_16]):
        raise _unclear(*(misfits[CHARACTERS] or doubtful)[0])
    return by_text
