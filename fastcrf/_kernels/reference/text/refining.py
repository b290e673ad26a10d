"""The `Joins` and `Cuts` of contract/cutting.py. A token is a list of its units."""

import re
from collections.abc import Callable
from itertools import accumulate, pairwise

from ...contract import cutting
from ...contract.cutting import CAPITALS, DIGIT, LETTERS, Cuts, Joins, as_neighbour, ingredients, sort_of

Token = list[str]
Key = tuple[str, ...]


def _key_of(units: Token) -> Key:
    return tuple("".join(sorted("".join(map(ingredients, unit)))) for unit in units)


def _sorts_of(units: Token) -> str:
    return "".join(sort_of(unit[0]) for unit in units)


class Joiner:
    def __init__(self, joins: Joins, units_of: Callable[[str], Token]) -> None:
        self.rules = set(joins.rules)
        self.known = {_key_of(units_of(word)) for word in joins.known}

    def ties(self, tokens: list[Token]) -> set[int]:
        """Find those of some touching tokens that go on with the one before."""
        sorts = list(map(_sorts_of, tokens))
        in_urls = _tie_urls(tokens, sorts) if cutting.URLS in self.rules else set()
        return self._tie_punctuation(sorts) | self._tie_known(tokens, sorts) | in_urls

    def _may_end(self, sorts: list[str], at: int) -> bool:
        return ".." not in self.rules or sorts[at : at + 2] != [".", "."]

    def _ends_abbreviation(self, sorts: list[str], stop: int, ties: set[int]) -> bool:
        letter = stop - 1
        if len(sorts[letter]) != 1 or sorts[letter] not in LETTERS:
            return False
        if letter not in ties:
            return cutting.INITIALS in self.rules and sorts[letter] in CAPITALS
        is_dotted = letter >= 2 and sorts[letter - 1] == "." and sorts[letter - 2][0] in LETTERS
        return cutting.ACRONYMS in self.rules and is_dotted

    def _tie_punctuation(self, sorts: list[str]) -> set[int]:
        ties: set[int] = set()
        for at, sort in enumerate(sorts):
            if len(sort) != 1 or as_neighbour(sort) != " ":
                continue
            before = as_neighbour(sorts[at - 1][-1]) if at else " "
            after = as_neighbour(sorts[at + 1][0]) if at + 1 < len(sorts) else " "
            if before + sort + after in self.rules:
                ties |= {place for place, neighbour in [(at, before), (at + 1, after)] if neighbour != " "}
            if at and sorts[at - 1] == sort and sort * 2 in self.rules:
                ties.add(at)
            if at and sort == "." and self._may_end(sorts, at) and self._ends_abbreviation(sorts, at, ties):
                ties.add(at)
        return ties

    def _tie_known(self, tokens: list[Token], sorts: list[str]) -> set[int]:
        keys = list(map(_key_of, tokens))
        ties: set[int] = set()
        first = 0
        while first < len(tokens):
            joined = enumerate(accumulate(keys[first : first + cutting.LONGEST_KNOWN]), first)
            last = max((at for at, key in joined if key in self.known and self._may_end(sorts, at)), default=first)
            ties.update(range(first + 1, last + 1))
            first = last + 1
        return ties


def _tie_urls(tokens: list[Token], sorts: list[str]) -> set[int]:
    def code_of(token: Token, sort: str) -> str:
        if sort[0] in LETTERS:
            return "w" if _key_of(token) == ("w", "w", "w") else "a"
        if sort[0] in cutting.URL_ENDS:
            return " "
        return sort if sort in (".", ":", "/") else DIGIT if sort[0] in (DIGIT, "/") else "?"

    ties: set[int] = set()
    for url in re.finditer(r"(?:w\.(?=.)|[wa]://)[^ ]*", "".join(map(code_of, tokens, sorts))):
        ties.update(range(url.start() + 1, url.start() + len(url[0].rstrip(".:?"))))
    return ties


class Parter:
    def __init__(self, cuts: Cuts, units_of: Callable[[str], Token]) -> None:
        self.pairs = set(cuts.pairs)
        self.prefixes, self.suffixes, self.name_suffixes = (
            {_key_of(units_of(affix)) for affix in affixes}
            for affixes in (cuts.prefixes, cuts.suffixes, cuts.suffixes + cuts.name_suffixes)
        )
        self.words: dict[Key, set[int]] = {}
        for word in cuts.words:
            pieces = [_key_of(units_of(piece)) for piece in word.split(" ")]
            key = tuple(unit for piece in pieces for unit in piece)
            self.words.setdefault(key, set()).update(accumulate(map(len, pieces)))

    def cuts(self, token: Token) -> list[int]:
        """List the units of a token that a cut comes before."""
        key, sorts = _key_of(token), _sorts_of(token)
        count = len(token)
        lengths = range(1, min(count, cutting.LONGEST_KNOWN + 1))
        suffixes = self.name_suffixes if sorts and sorts[0] in CAPITALS else self.suffixes
        found = {at for at, pair in enumerate(pairwise(sorts), 1) if "".join(pair) in self.pairs}
        found.add(max((length for length in lengths if key[:length] in self.prefixes), default=0))
        found.add(count - max((length for length in lengths if key[-length:] in suffixes), default=0))
        if sorts.count(DIGIT) > cutting.MOST_DIGITS:
            key = tuple(cutting.HIDDEN_DIGIT if sort == DIGIT else unit for unit, sort in zip(key, sorts, strict=True))
        return sorted((found | self.words.get(key, set())) - {0, count})
