"""Users' regular expressions. They have the syntax and the meaning of `re`, and run in `regex` under a time limit.

`regex` has its own classes of words and spaces, and more syntax. So `re` parses a pattern, and it is written out again
in a form that leaves `regex` no choice.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import groupby
from re import _constants as codes  # type: ignore[attr-defined]
from re import _parser  # type: ignore[attr-defined]
from typing import Any

SECONDS = 2.0  # that a pattern may take on one text or cell, and further:
SECONDS_A_CHARACTER = 5e-6
MAX_PARTS = 100_000  # of a pattern, once each repeat is written out as often as it must match. `regex` does that

# For each class of `re`: its members in ASCII, and in the Unicode tables of `regex`.
_CLASSES = {
    "d": ("0-9", r"\p{Nd}"),
    "s": (r"\t-\r\x20", r"\p{White_Space}\x1c-\x1f"),
    "w": ("0-9A-Z_a-z", r"\p{L}\p{N}_"),
}
_CATEGORIES = {
    codes.CATEGORY_DIGIT: "d",
    codes.CATEGORY_NOT_DIGIT: "D",
    codes.CATEGORY_SPACE: "s",
    codes.CATEGORY_NOT_SPACE: "S",
    codes.CATEGORY_WORD: "w",
    codes.CATEGORY_NOT_WORD: "W",
}
_REPEATS = {codes.MAX_REPEAT: "", codes.MIN_REPEAT: "?", codes.POSSESSIVE_REPEAT: "+"}

Disputed = tuple[tuple[str, str], ...]  # for some classes, those of their members on which the libraries differ


def _range(low: int, high: int) -> str:
    return f"\\U{low:08x}" if low == high else f"\\U{low:08x}-\\U{high:08x}"


def _disputed(text: str) -> Disputed:
    """Find the characters that a class has in only one of the two libraries, whose Unicode tables differ in age."""
    import regex

    characters = "".join(set(text))
    found = []
    for name, (_, members) in _CLASSES.items():
        disputed = set(re.findall(rf"\{name}", characters)) ^ set(regex.findall(f"[{members}]", characters))
        runs = groupby(enumerate(sorted(map(ord, disputed))), lambda pair: pair[1] - pair[0])
        ranges = [[code for _, code in run] for _, run in runs]
        if ranges:
            found.append((name, "".join(_range(run[0], run[-1]) for run in ranges)))
    return tuple(found)


@cache
def _cased_characters() -> str:
    """List all characters that have another case. There are none beyond Unicode's first two planes."""
    return "".join(each for each in map(chr, range(0x20000)) if each != each.lower() or each != each.upper())


@lru_cache(1024)
def _other_cases(ranges: tuple[tuple[int, int], ...], flags: int) -> list[int]:
    """Ask `re` which characters match some ranges only when case is ignored."""
    if not ranges:
        return []
    members = f"[{''.join(_range(*each) for each in ranges)}]"
    found = set(re.findall(members, _cased_characters(), re.IGNORECASE | flags))
    return sorted(map(ord, found.difference(re.findall(members, _cased_characters()))))


class _RegexWriter:
    """A writer spells out a pattern that `re` has parsed, in the syntax of `regex`."""

    def __init__(self, disputed: Disputed) -> None:
        self.disputed = dict(disputed)

    def class_of(self, letter: str, flags: int) -> str:
        name = letter.lower()
        in_ascii, in_unicode = _CLASSES[name]
        members = f"[{in_ascii if flags & re.ASCII else in_unicode}]"
        if not flags & re.ASCII and name in self.disputed:
            members = f"[{members}~~[{self.disputed[name]}]]"
        return members if letter == name else f"[^{members}]"

    def set_of(self, items: list[Any], flags: int) -> str:
        ranges = [value for code, value in items if code is codes.RANGE]
        ranges += [(value, value) for code, value in items if code is codes.LITERAL]
        classes = "".join(self.class_of(_CATEGORIES[value], flags) for code, value in items if code is codes.CATEGORY)
        if flags & re.IGNORECASE:
            ranges += [(code, code) for code in _other_cases(tuple(ranges), flags & re.ASCII)]
        negation = "^" if items[0][0] is codes.NEGATE else ""
        return f"[{negation}{''.join(_range(*each) for each in ranges)}{classes}]"

    def position(self, code: Any, flags: int) -> str:
        word = self.class_of("w", flags)
        not_empty = "" if re.match(r"\B", "") else r"(?!\A\Z)"
        return {
            codes.AT_BEGINNING_STRING: r"\A",
            codes.AT_END_STRING: r"\Z",
            codes.AT_BEGINNING: r"(?<![^\n])" if flags & re.MULTILINE else r"\A",
            codes.AT_END: r"(?![^\n])" if flags & re.MULTILINE else r"(?=\n?\Z)",
            codes.AT_BOUNDARY: f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))",
            codes.AT_NON_BOUNDARY: f"{not_empty}(?:(?<={word})(?={word})|(?<!{word})(?!{word}))",
        }[code]

    def part(self, code: Any, value: Any, flags: int) -> str:
        if code in (codes.LITERAL, codes.NOT_LITERAL):
            negation = [(codes.NEGATE, None)] if code is codes.NOT_LITERAL else []
            return self.set_of([*negation, (codes.LITERAL, value)], flags)
        if code is codes.IN:
            return self.set_of(value, flags)
        if code is codes.ANY:
            return "(?s:.)" if flags & re.DOTALL else r"[^\n]"
        if code is codes.AT:
            return self.position(value, flags)
        if code is codes.BRANCH:
            return f"(?:{'|'.join(self.sequence(each, flags) for each in value[1])})"
        if code is codes.SUBPATTERN:
            group, added, removed, inner = value
            flags = (flags & ~re.ASCII if added & re.UNICODE else flags) & ~removed | added
            return f"({'' if group else '?:'}{self.sequence(inner, flags)})"
        if code in _REPEATS:
            least, most, inner = value
            counts = f"{least}," if most is codes.MAXREPEAT else f"{least},{most}"
            return f"(?:{self.sequence(inner, flags)}){{{counts}}}{_REPEATS[code]}"
        if code is codes.ATOMIC_GROUP:
            return f"(?>{self.sequence(value, flags)})"
        if code in (codes.ASSERT, codes.ASSERT_NOT):
            kind = ("<" if value[0] < 0 else "") + ("=" if code is codes.ASSERT else "!")
            return f"(?{kind}{self.sequence(value[1], flags)})"
        if code is codes.GROUPREF:
            return f"(?{'i' if flags & re.IGNORECASE else ''}:\\g<{value}>)"
        if code is codes.GROUPREF_EXISTS:
            return f"(?({value[0]}){self.sequence(value[1], flags)}|{self.sequence(value[2] or [], flags)})"
        if code is codes.FAILURE:
            return "(?!)"
        raise ValueError(f"it has a part that cannot run under a time limit, {code}")

    def sequence(self, parts: Any, flags: int) -> str:
        return "".join(self.part(code, value, flags) for code, value in parts)


def _count_parts(part: Any) -> int:
    """Count the parts of a parsed pattern, with each repeat written out."""
    match part:
        case (code, (least, _, inner)) if any(code is repeat for repeat in _REPEATS):
            return (least + 1) * _count_parts(inner)
        case tuple() | list() | _parser.SubPattern():
            return 1 + sum(map(_count_parts, part))
    return 0


@lru_cache(1024)
def _compiled(text: str, disputed: Disputed) -> Any:
    import regex

    parsed = _parser.parse(text)
    return regex.compile("(?-f)" + _RegexWriter(disputed).sequence(parsed, parsed.state.flags), regex.VERSION1)


class TimedRegex:
    """A pattern is a user's regular expression, which runs under a time limit.

    It raises ValueError if its text is no regular expression, or when it has taken too long.
    """

    def __init__(self, text: str, shown: str | None = None) -> None:
        self.text = text
        self.shown = text if shown is None else shown
        if "\b" in text:
            raise ValueError(r'"\b" in a plain string is a backspace; write the pattern as r"..."')
        try:
            re.compile(text)
            size = _count_parts(_parser.parse(text))
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"the pattern is no regular expression: {error}") from None
        if size > MAX_PARTS:
            raise ValueError(f"the pattern has over {MAX_PARTS:,} parts, once its repeats are written out")

    def _run(self, text: str, work: Callable[[Any, float], Any]) -> Any:
        disputed = () if text.isascii() else _disputed(text)
        seconds = SECONDS + SECONDS_A_CHARACTER * len(text)
        try:
            return work(_compiled(self.text, disputed), seconds)
        except (TimeoutError, RecursionError):
            problem = f"the pattern {self.shown[:200]!r} takes over {seconds:.0f} seconds on {text[:60]!r}"
            raise ValueError(f"{problem}. Rewrite it, so that no repeat has a repeat inside or beside it") from None

    def search(self, text: str) -> str | None:
        """Give the first match, if there is one."""
        found = self._run(text, lambda compiled, seconds: compiled.search(text, timeout=seconds))
        return None if found is None else found[0]

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Give the start and the end of each match."""
        return self._run(
            text, lambda compiled, seconds: [each.span() for each in compiled.finditer(text, timeout=seconds)]
        )
