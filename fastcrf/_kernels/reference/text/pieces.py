"""From cells to their views, and from words to their pieces."""

from functools import reduce

import numpy as np

from ...._core.arrays import bounds_of
from ...._core.strings import Strings
from ...contract.text import WORD_START, Entries, Pieces, View
from .indexes import Ids


class ViewChain:
    def __init__(self, views: tuple[View, ...]) -> None:
        self.views = views

    def __call__(self, cells: Strings) -> Strings:
        return Strings.of([reduce(lambda text, view: view.call(text), self.views, cell) for cell in cells.tolist()])


class PieceIndex:
    def __init__(self, pieces: Pieces) -> None:
        self.ids = Ids(pieces.strings.tolist())
        self.are_whole = pieces.are_whole
        self.longest = max(map(len, self.ids), default=0)

    def pieces_of(self, word: bytes) -> list[int]:
        text = WORD_START + word
        if self.are_whole:
            return [self.ids[text]] if text in self.ids else []
        found = []
        at = 0
        while at < len(text):
            ends = [end for end in range(at + 1, min(at + self.longest, len(text)) + 1) if text[at:end] in self.ids]
            if ends:
                found.append(self.ids[text[at : ends[-1]]])
                at = ends[-1]
            else:
                at += 1
        return found

    def split(self, words: Strings) -> Entries:
        by_word = list(map(self.pieces_of, words.tolist()))
        ids = np.array([piece for pieces in by_word for piece in pieces], np.int32)
        shares = np.array([1 / len(pieces) for pieces in by_word for _ in pieces], np.float32)
        return Entries(bounds_of(list(map(len, by_word))), ids, shares)
