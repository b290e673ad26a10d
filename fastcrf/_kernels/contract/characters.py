"""The classes of characters that tokenizers go by, and the normal form of text. Both sides of the contract ask here."""

import unicodedata
from collections.abc import Callable
from enum import IntEnum
from itertools import groupby

from ..._core.strings import encode_text

MOST_GROWTH = 8  # bytes


class CharacterClass(IntEnum):
    SPACE = 1
    BREAK = 2  # no white space, yet it parts words: a control character or a zero-width space
    INVISIBLE = 3  # such as a soft hyphen. It neither begins nor ends a word, and does not part one
    LETTER = 4  # or a digit
    MARK = 5  # it belongs to the character before
    JOINER = 6  # a mark that also ties two pictures into one emoji
    PICTURE = 7
    HALF_FLAG = 8  # two make a country's flag
    SINGLE = 9  # any other: punctuation, or a letter of a script that has no spaces
    NUMBER = 10  # a superscript, a fraction or a circled number. Formats 1 and 2 took it for a letter


# These two are ranges of characters, each as its first, a hyphen and its last. A pattern would take long to compile.
# The first has the marks that Unicode's categories do not call so.
_OTHER_MARKS = (
    "\u0e33-\u0e33\u0eb3-\u0eb3"  # the vowel am of Thai and Lao
    "\u1160-\u11ff\ud7b0-\ud7ff"  # the vowels and finals of decomposed Hangul
    "\uff9e-\uff9f"  # the voicing of half-width kana
    "\U0001f3fb-\U0001f3ff"  # skin tones
    "\U000e0020-\U000e007f"  # the tags in a region's flag
)
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Myanmar and Khmer
    "\u1950-\u19ff\u1a20-\u1aaf\u1b00-\u1b7f"  # the Tai scripts, and Balinese
    "\u3000-\u312f\u3190-\ua4cf"  # Han, kana, Bopomofo and Yi
    "\ua980-\ua9ff\uaa60-\uaadf"  # Javanese, and more of Myanmar and Tai
    "\uf900-\ufaff\uff66-\uff9f"  # more of Han and kana
    "\U00016fe0-\U0001b2ff\U00020000-\U0003ffff"  # Tangut, Nushu, and rare kana and Han
)


def _is_within(character: str, ranges: str) -> bool:
    """Tell whether a character is in any of some ranges, which are in order."""
    for at in range(0, len(ranges), 3):
        if character <= ranges[at + 2]:
            return character >= ranges[at]
    return False


def class_of(character: str) -> CharacterClass:
    category = unicodedata.category(character)
    if character.isspace():
        return CharacterClass.SPACE
    if category == "Cc" or character == "\u200b":
        return CharacterClass.BREAK
    if character == "\u200d":
        return CharacterClass.JOINER
    if category.startswith("M") or _is_within(character, _OTHER_MARKS):
        return CharacterClass.MARK
    if category == "Cf":
        return CharacterClass.INVISIBLE
    if character.isdecimal():
        return CharacterClass.LETTER
    if _is_within(character, _UNSPACED):
        return CharacterClass.SINGLE
    if character.isalnum():
        return CharacterClass.NUMBER if category == "No" else CharacterClass.LETTER
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return CharacterClass.HALF_FLAG
    # An unassigned character is most likely an emoji that is newer than this Python.
    is_picture = category in ("So", "Sm", "Cn") and not character.isascii()
    return CharacterClass.PICTURE if is_picture else CharacterClass.SINGLE


_INVISIBLE = [
    *(0xAD, 0x34F, 0x61C, 0xFEFF),  # the soft hyphen, the grapheme joiner, a mark of direction and the byte order mark
    *range(0x200B, 0x2010),  # of no width. Writers use the joiner and the non-joiner at will, so those go too
    *range(0x202A, 0x202F),  # of direction
    *range(0x2060, 0x2070),  # the word joiner, invisible operators, and more of direction
    *range(0x180B, 0x1810),  # these three are the variation selectors
    *range(0xFE00, 0xFE10),
    *range(0xE0100, 0xE01F0),
]
_IN_ASCII = {
    "'": "\u2018\u2019\u201a\u201b\u2039\u203a\u2032\u02bc\xb4\u1ffd",  # the last two are the acute accent alone
    '"': "\u201c\u201d\u201e\u201f\xab\xbb\u2033",
    "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
}
_FOLDS = dict.fromkeys(_INVISIBLE, "") | {ord(each): plain for plain, group in _IN_ASCII.items() for each in group}
_SHORT_TEXT = 200  # characters


def _decomposed(text: str) -> str:
    """Give the NFKD. Python's own takes quadratic time to order a long run of marks."""
    if len(text) <= _SHORT_TEXT:
        return unicodedata.normalize("NFKD", text)
    unordered = "".join(unicodedata.normalize("NFKD", each) for each in text)
    runs = groupby(unordered, lambda each: unicodedata.combining(each) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)


def normal_form(text: str) -> str:
    """Give the NFKC, without invisible characters, and with apostrophes, quotation marks and dashes in ASCII.

    A text that is wholly invisible stays as it is.
    """
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _decomposed(text.translate(_FOLDS)).translate(_FOLDS)) or text


def in_normal_form(normalise: Callable[[str], str], cell: str) -> str:
    """Normalise a cell, unless that would take more room than the kernels have for a function's value."""
    normal = normalise(cell)
    return normal if len(encode_text(normal)) <= len(encode_text(cell)) + MOST_GROWTH else cell


def normal_cell(cell: str) -> str:
    return in_normal_form(normal_form, cell)


def folded(cell: str) -> str:
    """Give the form by which two mentions are of the same word."""
    return normal_cell(cell).lower()
