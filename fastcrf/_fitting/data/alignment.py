"""From texts and their spans of characters to tokens and their labels."""

import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

from ..._core.arrays import split_runs
from ..._core.checks import iterate
from ..._core.errors import unequal_counts
from ..._data.columns.chunks import Labelled, list_sentences
from ..._data.texts import end_to_end, in_pieces, iterate_texts
from ..._data.tokenizer import Tokenizer
from ..._labels.entities import Stretch, spans_in_text, text_error
from ..._labels.schemes import SCHEMES

MISSING = object()


class Aligner:
    """It counts the spans that it had to move."""

    def __init__(self, tokenizer: Tokenizer, scheme: str) -> None:
        self.tokenizer = tokenizer
        self.prefixes = [f"{letter}-" for letter in SCHEMES[scheme]]
        self.n_moved = 0
        self.first_move = ""

    def align(self, texts: Iterable[str], spans: Any) -> Iterator[Labelled]:
        """Reads both once, in step."""
        return self._walk(iterate_texts(texts), iterate(spans, "spans"))

    def _walk(self, texts: Iterator[str], rows: Iterator[Any]) -> Iterator[Labelled]:
        number = 0
        for first, piece in in_pieces(texts):
            joined = end_to_end(piece)
            tokens = self.tokenizer._split(joined, first)
            assert tokens.places is not None
            offsets = split_runs(joined.in_characters(tokens.places, tokens.bounds), tokens.bounds)
            for text, sentence, own in zip(piece, list_sentences(tokens), offsets, strict=True):
                if (row := next(rows, MISSING)) is MISSING:
                    raise unequal_counts("texts", "spans", number)
                starts, ends = own.T.tolist()
                yield sentence, self._label(text, starts, ends, spans_in_text(text, row, number), number)
                number += 1
        for _ in rows:
            raise unequal_counts("spans", "texts", number)

    def _label(self, text: str, starts: list[int], ends: list[int], spans: list[Stretch], number: int) -> list[str]:
        """`starts` and `ends` are the tokens'."""
        for before, span in pairwise(spans):
            if span.start < before.end:
                problem = f"the spans {before.quoted(text)} and {span.quoted(text)} overlap"
                raise text_error(f"{problem}. A token has one label, so keep one, or train a model for each", number)
        begin, inside, end, single = self.prefixes
        labels = ["O"] * len(starts)
        for span in spans:
            if not isinstance(span.label, str) or not span.label:
                raise text_error(f"the label of {span.quoted(text)} must be a str that is not empty", number)
            first = bisect_right(ends, span.start)
            last = bisect_left(starts, span.end) - 1
            if first > last:
                raise text_error(f"the span {span.quoted(text)} has no token in it", number)
            if labels[first] != "O":
                problem = f"the span {span.quoted(text)} shares the token {text[starts[first] : ends[first]]!r}"
                raise text_error(f"{problem} with the span before. Use a tokenizer that cuts between them", number)
            whole = Stretch(starts[first], ends[last], span.label)
            if whole != span:
                self.n_moved += 1
                self.first_move = self.first_move or f"{span.quoted(text)} in text {number}, now {whole.quoted(text)}"
            prefixes = [single] if first == last else [begin, *[inside] * (last - first - 1), end]
            labels[first : last + 1] = [prefix + span.label for prefix in prefixes]
        return labels

    def warn_of_moves(self) -> None:
        if self.n_moved:
            problem = (
                f"{self.n_moved:,} span(s) cut a token or pass its end, and were widened or trimmed to whole tokens"
            )
            advice = "If there are many, check the offsets, or choose another tokenizer"
            warnings.warn(f"{problem}. The first is {self.first_move}. {advice}", stacklevel=4)
