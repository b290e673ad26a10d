"""From texts and their spans of characters to tokens and their labels."""

import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import count, pairwise
from typing import Any

import numpy as np

from ..._core.arrays import split_runs
from ..._core.checks import iterate
from ..._core.in_step import in_step
from ..._data.sequences import LabelledTokens
from ..._data.texts import end_to_end, in_batches, iterate_texts
from ..._data.tokenizer import Tokenizer
from ..._labels.entities import LabelledSpan, spans_in_text, text_error
from ..._labels.schemes import SCHEMES
from .examples import weighted


def texts_with_spans(texts: Iterable[str], spans: Any) -> Iterator[tuple[str, Any]]:
    return in_step(iterate_texts(texts), iterate(spans, "spans"), ("texts", "spans"))


class Aligner:
    """An aligner labels the tokens of texts, and counts the spans that it had to move."""

    def __init__(self, tokenizer: Tokenizer, scheme: str) -> None:
        self.tokenizer = tokenizer
        self.prefixes = [f"{letter}-" for letter in SCHEMES[scheme]]
        self.n_moved = 0
        self.first_move = ""

    def align(self, texts: Iterable[str], spans: Any, sample_weight: Any = None) -> Iterator[LabelledTokens]:
        """Read the texts, their spans and their weights once, and yield them in batches."""
        examples = weighted(texts_with_spans(texts, spans), sample_weight)
        batches = in_batches(examples, lambda example: example[0][0])
        return (self._align_batch(first, batch) for first, batch in batches)

    def align_all(self, texts: Iterable[str], spans: Any) -> LabelledTokens:
        """Make one batch of all the texts."""
        return self._align_batch(0, list(weighted(texts_with_spans(texts, spans), None)))

    def _align_batch(self, first: int, examples: list[tuple[tuple[str, Any], float]]) -> LabelledTokens:
        joined = end_to_end(text for (text, _), _ in examples)
        tokens = self.tokenizer._split(joined, first)
        _, bounds, places, _ = tokens.whole_texts()
        assert places is not None
        offsets = split_runs(joined.in_characters(places, bounds), bounds)
        labels: list[str] = []
        for number, ((text, row), _), own in zip(count(first), examples, offsets, strict=False):
            starts, ends = own.T.tolist()
            labels += self._label(text, starts, ends, spans_in_text(text, row, number), number)
        n_sequences = 1 if tokens.text_bounds is None else np.diff(tokens.text_bounds)
        weights = np.repeat([weight for _, weight in examples], n_sequences)
        return LabelledTokens(tokens, split_runs(labels, tokens.bounds), weights.tolist())

    def _label(
        self, text: str, starts: list[int], ends: list[int], spans: list[LabelledSpan], number: int
    ) -> list[str]:
        """Label a text's tokens, which have these starts and ends."""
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
            whole = LabelledSpan(starts[first], ends[last], span.label)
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
