"""How texts are cut into sentences, and the facts about a token that its own cell does not show."""

from enum import IntEnum
from typing import NamedTuple


class Space(IntEnum):
    """A space is what lies between a token and the one before."""

    SINGLE = 0
    NONE = 1
    WIDE = 2  # a tab, or several spaces
    LINE = 3  # one line break. The next three have indentation after it
    PARAGRAPH = 7  # a blank line. So do the next three


INDENTS = (2, 4, 8)  # the widths of indentation that count as different. A tab is 4, and the last stands for any more
TAB_WIDTH = 4

# The template functions that give a fact, each with its values. The first is the usual one, and makes no attribute.
FACTS = {
    "space": (
        *("single", "none", "wide"),
        *(f"{name}{indent}" for name in ("line", "paragraph") for indent in ("", *(f"+{each}" for each in INDENTS))),
    ),
    "sentence_case": ("mixed", "lower", "upper"),
}

LINE_BREAKS = "\n\r\v\x85\u2028"  # a carriage return and a line feed together are one
PARAGRAPH_BREAKS = "\f\u2029"
STOPS = ".!?\u2026\u061f\u06d4\u0964\u0965\u0589\u1362"
UNSPACED_STOPS = "\u3002\uff01\uff1f\uff61"  # a sentence may follow these with no space
CLOSERS = "\"')]\u2019\u201d\xbb\xab\u201c\u300d\u300f\uff09"  # they stay with a stop that they touch
CONTINUERS = ",;:)]"  # no sentence begins with one of these, or with a stop

SHORT_STEM = 3  # the characters of a word that a full stop may well abbreviate
SHORT_LINE = 10  # tokens. A line with as many may be wrapped prose
LONGEST_SENTENCE = 50_000  # tokens, after which there is a cut whatever the rules
PASSAGE_TOKENS = 1 << 13  # a text's passages each end with the sentence that reaches so many


class Segmenting(NamedTuple):
    """A segmenting is all that decides a text's sentences and spaces, beside its tokens.

    A stop is a token that ends with one of STOPS or UNSPACED_STOPS. Its stem is the rest of it, or if there is no
    rest, the token before it in its sentence. A sentence ends after a stop and its closers, except
    - where no space follows, unless the stop is one of UNSPACED_STOPS;
    - before one of CONTINUERS or a stop, or before lower case in a sentence that has a token with a capital first;
    - after one of the abbreviations, which are folded stems;
    - after a full stop that touches a stem of up to SHORT_STEM characters that ends with a letter or a digit, unless
      that has several characters and begins in lower case, in a sentence that has such a capital.
    """

    at_paragraphs: bool = True
    at_lines: bool = True  # after a short line that is a sentence of its own, unless lower case follows
    at_stops: bool = True
    abbreviations: tuple[str, ...] = ()
    # For a corpus of tokens with spaces between them. Punctuation at the edge of a word counts as if it stood apart.
    spaces_punctuation: bool = False
