"""What a tokenizer may have learnt: which of its tokens to join, and where to cut them further.

The rules speak of *units*, which are the tokens of the kind "characters": a character with its marks, or an emoji.
"""

import unicodedata
from functools import lru_cache
from typing import NamedTuple

from .characters import CharacterClass, class_of, normal_form

# Each unit is of a *sort*, which one of its members names.
DIGIT = "0"
CASED_SCRIPTS = {"LATIN": "Aa", "GREEK": "\u0394\u03b4", "CYRILLIC": "\u0416\u0436"}
UNCASED_SCRIPTS = {"HANGUL": "\uac00", "ARABIC": "\u0628", "HEBREW": "\u05d0", "DEVANAGARI": "\u0915"}
OTHER_LETTER = "\u1200"
CAPITALS = "".join(cases[0] for cases in CASED_SCRIPTS.values())
LETTERS = "".join((CASED_SCRIPTS | UNCASED_SCRIPTS).values()) + OTHER_LETTER
PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\u2013\u2014\xb7"  # each is a sort of its own
OTHER = "\xa4"
SORTS = DIGIT + LETTERS + PUNCTUATION + OTHER

# What stands beside a punctuation mark: no letter or digit, a capital, another letter, or a digit.
NEIGHBOURS = " Aa0"

INITIALS = "initials"  # a lone capital keeps its full stop, as in J.
ACRONYMS = "acronyms"  # so does a lone letter that is joined to a full stop after a letter, as in U.S.
URLS = "urls"  # from "://" or "www.", all is one token up to the last letter, digit or slash
URL_ENDS = '<>"'  # no URL goes past these

MOST_DIGITS = 5  # a word that has more is remembered with HIDDEN_DIGIT for each
HIDDEN_DIGIT = "#"
LONGEST_KNOWN = 32  # the characters of a known token or an affix


class Joins(NamedTuple):
    """Joins tie neighbouring tokens that have nothing between them."""

    # Each is one of INITIALS, ACRONYMS and URLS; or a punctuation mark twice, which keeps its runs whole; or one
    # between two NEIGHBOURS, which ties it to those that are letters or digits, as do "a-a", "0,0" and " @a".
    rules: tuple[str, ...] = ()
    # From left to right, the longest of these is one token. Here and above, a full stop does not end a token if it
    # begins a run that is kept whole.
    known: tuple[str, ...] = ()


class Cuts(NamedTuple):
    """Cuts part the joined tokens between units. Each field adds its own, whatever the others do."""

    pairs: tuple[str, ...] = ()  # two sorts each
    prefixes: tuple[str, ...] = ()  # the longest that is not the whole token
    suffixes: tuple[str, ...] = ()  # likewise
    name_suffixes: tuple[str, ...] = ()  # further suffixes, for a token that begins with a capital
    words: tuple[str, ...] = ()  # whole tokens, with a space at each cut


class Cutting(NamedTuple):
    """A cutting is all that decides a text's tokens."""

    kind: str  # one of TOKEN_KINDS. Only "words" may have joins
    parts_numbers: bool = True  # whether CharacterClass.NUMBER stands apart from a word
    joins: Joins = Joins()
    cuts: Cuts = Cuts()


@lru_cache(1 << 14)
def sort_of(character: str) -> str:
    """Find the sort of a unit that begins with this character."""
    base = unicodedata.normalize("NFD", character)[0]
    if base in PUNCTUATION:
        return base
    plain = normal_form(base)
    if len(plain) == 1 and plain in PUNCTUATION:
        return plain
    if class_of(base) is not CharacterClass.LETTER:
        return OTHER
    if base.isdecimal():
        return DIGIT
    script = unicodedata.name(plain[0], "").partition(" ")[0]
    if script in CASED_SCRIPTS:
        return CASED_SCRIPTS[script][not plain[0].isupper()]
    return UNCASED_SCRIPTS.get(script, OTHER_LETTER)


def as_neighbour(sort: str) -> str:
    return "A" if sort in CAPITALS else "a" if sort in LETTERS else DIGIT if sort == DIGIT else " "


def ingredients(character: str) -> str:
    """Decompose a character's normal form. Two units are alike if they have the same ingredients, in any order."""
    return unicodedata.normalize("NFD", normal_form(" " + character)[1:])


def is_join_rule(rule: str) -> bool:
    if len(rule) == 2:
        return rule[0] == rule[1] and rule[0] in PUNCTUATION
    if len(rule) == 3:
        return rule[0] in NEIGHBOURS and rule[1] in PUNCTUATION and rule[2] in NEIGHBOURS
    return rule in (INITIALS, ACRONYMS, URLS)


def check_cutting(cutting: Cutting) -> None:
    """Raise a ValueError if a rule has no meaning."""
    joins, cuts = cutting.joins, cutting.cuts
    if any(joins) and cutting.kind != "words":
        raise ValueError('only the tokenizer "words" joins tokens')
    if not all(map(is_join_rule, joins.rules)):
        raise ValueError("a tokenizer has an unknown rule for joining")
    if not all(len(pair) == 2 and pair[0] in SORTS and pair[1] in SORTS for pair in cuts.pairs):
        raise ValueError("a tokenizer has an unknown rule for cutting")
    if not all(
        0 < len(each) <= LONGEST_KNOWN for each in joins.known + cuts.prefixes + cuts.suffixes + cuts.name_suffixes
    ):
        raise ValueError(f"a tokenizer's known tokens and affixes must have 1 to {LONGEST_KNOWN} characters")
