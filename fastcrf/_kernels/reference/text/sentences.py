"""From the tokens of texts to their sentences and spaces."""

import re
from itertools import pairwise

import numpy as np

from ...._core.arrays import bounds_of, split_runs
from ...._core.strings import Strings, decode_text
from ...contract import sentences
from ...contract.characters import folded, normal_cell
from ...contract.sentences import Segmenting, Space
from ...contract.text import Tokens

_LINE_BREAK = re.compile(f"\r\n|[{sentences.LINE_BREAKS}{sentences.PARAGRAPH_BREAKS}]")
_ALL_STOPS = sentences.STOPS + sentences.UNSPACED_STOPS


def _width(gap: str) -> int:
    return sum(sentences.TAB_WIDTH if each == "\t" else each.isspace() for each in gap)


def space_of(gap: str, is_first: bool) -> int:
    *before, last = _LINE_BREAK.split(gap)
    width = _width(last)
    indent = sum(width > narrower for narrower in (0, *sentences.INDENTS[:-1]))
    if is_first:
        return Space.LINE + indent if width > 1 else Space.SINGLE
    if len(before) > 1 or any(each in gap for each in sentences.PARAGRAPH_BREAKS):
        return Space.PARAGRAPH + indent
    if before:
        return Space.LINE + indent
    return Space.WIDE if width > 1 else Space.SINGLE if gap else Space.NONE


def sentence_case(words: list[str]) -> int:
    """Number a sentence's case, as in FACTS."""
    letters = "".join(map(normal_cell, words))
    has_lower, has_upper = any(map(str.islower, letters)), any(map(str.isupper, letters))
    return 0 if has_lower == has_upper else 1 if has_lower else 2


def _spaced_apart(words: list[str], spaces: list[int]) -> list[int]:
    """Put a space between each word of a sentence and the punctuation at its edges."""
    spaced = list(spaces)
    starts = [t for t, space in enumerate(spaces) if space != Space.NONE or t == 0]
    for first, last in pairwise([*starts, len(words)]):
        inner = [t for t in range(first, last) if words[t][0].isalpha() or words[t][0].isdigit()]
        for t in range(first + 1, last):
            if not inner or not inner[0] < t <= inner[-1]:
                spaced[t] = Space.SINGLE
    return spaced


class Segmenter:
    def __init__(self, segmenting: Segmenting) -> None:
        self.rules = segmenting
        self.abbreviations = frozenset(segmenting.abbreviations)

    def _ends_with_stop(self, words: list[str], spaces: list[int], first: int, t: int, has_capital: bool) -> bool:
        """Tell whether a stop ends the sentence that begins at `first`, just before the token t."""
        after = words[t][0]
        if after in sentences.CONTINUERS + _ALL_STOPS or (after.islower() and has_capital):
            return False
        if spaces[t] == Space.NONE and after in sentences.CLOSERS:
            return False
        stop = t - 1
        while stop > first and words[stop] in list(sentences.CLOSERS) and spaces[stop] == Space.NONE:
            stop -= 1
        stem, mark = words[stop][:-1], words[stop][-1]
        if mark not in (sentences.UNSPACED_STOPS if spaces[t] == Space.NONE else _ALL_STOPS):
            return False
        touches = bool(stem) or spaces[stop] == Space.NONE
        stem = stem or (words[stop - 1] if stop > first else "")
        key = folded(stem)
        if key in self.abbreviations:
            return False
        if (
            mark == "."
            and touches
            and 0 < len(key) <= sentences.SHORT_STEM
            and (key[-1].isalpha() or key[-1].isdigit())
        ):
            return len(key) > 1 and stem[0].islower() and has_capital
        return True

    def _starts(self, words: list[str], spaces: list[int], goes_on: bool) -> list[int]:
        """List each sentence's first token."""
        starts = [0] if words else []
        has_capital = False
        for t in range(1, len(words)):
            first = starts[-1]
            has_capital |= words[t - 1][0].isupper()
            is_cut = t - first >= sentences.LONGEST_SENTENCE
            if spaces[t] >= Space.PARAGRAPH and self.rules.at_paragraphs:
                is_cut = True
            elif spaces[t] >= Space.LINE and self.rules.at_lines and t - first < sentences.SHORT_LINE:
                begins_line = spaces[first] >= Space.LINE or (first == 0 and not goes_on)
                is_one_line = begins_line and max(spaces[first + 1 : t], default=0) < Space.LINE
                is_cut = is_one_line and not words[t][0].islower()
            if is_cut or (self.rules.at_stops and self._ends_with_stop(words, spaces, first, t, has_capital)):
                starts.append(t)
                has_capital = False
        return starts

    def segment(self, texts: Strings, tokens: Tokens, goes_on: bool = False) -> Tokens:
        assert tokens.places is not None
        data = texts.data.tobytes()
        all_spaces: list[int] = []
        starts: list[int] = []
        counts = []
        for begin, places in zip(
            texts.offsets.tolist(), split_runs(tokens.places.tolist(), tokens.bounds), strict=False
        ):
            words = [decode_text(data[start:end]) for start, end in places]
            gaps = zip([begin, *(end for _, end in places)], (start for start, _ in places), strict=False)
            spaces = [space_of(decode_text(data[a:b]), t == 0 and not goes_on) for t, (a, b) in enumerate(gaps)]
            own = self._starts(words, spaces, goes_on)
            starts += [len(all_spaces) + start for start in own]
            counts.append(len(own))
            for a, b in pairwise([*own, len(words)]):
                all_spaces += _spaced_apart(words[a:b], spaces[a:b]) if self.rules.spaces_punctuation else spaces[a:b]
        bounds = np.array([*starts, len(all_spaces)], np.int64)
        return tokens._replace(bounds=bounds, text_bounds=bounds_of(counts), spaces=np.array(all_spaces, np.uint8))
