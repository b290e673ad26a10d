"""From texts and their spans of characters to tokens, and to a label for each token in each layer."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array, bounds_of, gather_runs, owners_of
from ..._core.checks import iterate
from ..._core.errors import InputError
from ..._core.in_step import in_step
from ..._core.limits import MAX_LAYERS
from ..._core.strings import Strings
from ..._data.text_reader import segment
from ..._data.texts import end_to_end, in_batches, iterate_texts
from ..._data.tokenizer import Tokenizer
from ..._kernels.contract.sentences import Segmenting
from ..._kernels.contract.text import Tokens
from ..._labels.entities import LabelledSpan, spans_in_text, text_error
from ..._labels.schemes import SCHEMES
from ..data.examples import weighted
from .sentences import LabelledSentences, as_objects


def texts_with_spans(texts: Iterable[str], spans: Any) -> Iterator[tuple[str, Any]]:
    return in_step(iterate_texts(texts), iterate(spans, "spans"), ("texts", "spans"))


class AnnotatedTexts(NamedTuple):
    """Annotated texts have been read and checked. A text of weight 0 is empty."""

    texts: list[str]
    spans: list[list[LabelledSpan]]
    weights: Array

    @classmethod
    def read(cls, texts: Iterable[str], spans: Any, sample_weight: Any = None) -> "AnnotatedTexts":
        kept, rows, weights = [], [], []
        for number, ((text, row), weight) in enumerate(weighted(texts_with_spans(texts, spans), sample_weight)):
            checked = spans_in_text(text, row, number)
            for span in checked:
                if span.label is not None and not (isinstance(span.label, str) and span.label):
                    raise text_error(f"the label of {span.quoted(text)} must be a str that is not empty", number)
            kept.append(text if weight else "")
            rows.append(checked if weight else [])
            weights.append(weight)
        return cls(kept, rows, np.array(weights))

    def known_spans(self) -> list[list[LabelledSpan]]:
        return [[span for span in row if span.label is not None] for row in self.spans]


def covered(starts: Array, ends: Array, size: int) -> Array:
    """Mark the places that lie in any of these ranges."""
    steps = np.bincount(starts, minlength=size + 1) - np.bincount(np.maximum(ends, starts), minlength=size + 1)
    return np.cumsum(steps[:size]) > 0


def _places_of(annotated: AnnotatedTexts, joined: Strings) -> Array:
    """Find where each span starts and ends among the texts' bytes."""
    parts = [np.zeros((0, 2), np.int64)]
    for first, batch in in_batches(annotated.texts):
        rows = annotated.spans[first : first + len(batch)]
        offsets = np.array([span[:2] for row in rows for span in row], np.int64).reshape(-1, 2)
        own = joined.between(first, first + len(batch)).in_bytes(offsets, bounds_of(list(map(len, rows))))
        parts.append(own + joined.offsets[first])
    return np.concatenate(parts)


class Alignment:
    """An alignment has some texts' tokens, with one sequence for each text, and their spans as ranges of those.

    If `may_share`, two spans in one token count as overlapping. Otherwise they are refused.
    """

    def __init__(self, annotated: AnnotatedTexts, tokenizer: Tokenizer, may_share: bool = False) -> None:
        self.annotated = annotated
        self.texts = end_to_end(annotated.texts)
        self.tokens = tokens = tokenizer._split(self.texts, 0)
        assert tokens.places is not None
        spans = list(chain.from_iterable(annotated.spans))
        places = _places_of(annotated, self.texts)
        starts = np.searchsorted(np.ascontiguousarray(tokens.places[:, 1]), places[:, 0], "right")
        ends = np.searchsorted(np.ascontiguousarray(tokens.places[:, 0]), places[:, 1])
        is_known = np.array([span.label is not None for span in spans], bool)
        self.is_unknown = covered(starts[~is_known], ends[~is_known], len(tokens.places))

        # From here on, these are of the known spans alone. They are in order of start.
        self.spans = [span for span in spans if span.label is not None]
        self.owners = owners_of(bounds_of(list(map(len, annotated.spans))))[is_known]
        self.places, self.starts, self.ends = places[is_known], starts[is_known], ends[is_known]
        if len(empty := np.flatnonzero(self.starts >= self.ends)):
            raise self._error(empty[0], "has no token in it")
        self.layers = self._find_layers(may_share)

    def _error(self, span: int, problem: str) -> InputError:
        number = int(self.owners[span])
        return text_error(f"the span {self.spans[span].quoted(self.annotated.texts[number])} {problem}", number)

    def _find_layers(self, may_share: bool) -> Array:
        """Give each span the first layer that has room for it. The longest go first."""
        layers = np.zeros(len(self.spans), np.int64)
        touches = self.starts[1:] < np.maximum.accumulate(self.ends)[:-1]  # the tokens of any span before
        is_apart = self.places[1:, 0] >= np.maximum.accumulate(self.places[:, 1])[:-1]
        if not may_share and len(sharing := np.flatnonzero(touches & is_apart)):
            problem = 'shares a token with the span before. Use a tokenizer that cuts between them, such as "auto"'
            raise self._error(sharing[0] + 1, problem)
        crowded = np.flatnonzero(np.append(touches, False) | np.append(False, touches)).tolist()
        starts, ends = self.starts.tolist(), self.ends.tolist()
        is_taken: list[bytearray] = []
        for span in sorted(crowded, key=lambda span: (starts[span] - ends[span], self.spans[span].label)):
            start, end = starts[span], ends[span]
            layer = next((k for k, taken in enumerate(is_taken) if taken.find(1, start, end) < 0), len(is_taken))
            if layer == MAX_LAYERS:
                raise self._error(span, f"overlaps so many others that they need over {MAX_LAYERS} layers")
            if layer == len(is_taken):
                is_taken.append(bytearray(len(self.is_unknown)))
            is_taken[layer][start:end] = b"\1" * (end - start)
            layers[span] = layer
        return layers

    @property
    def n_layers(self) -> int:
        return int(self.layers.max(initial=0)) + 1

    def is_in_span(self, layer: int | None = None) -> Array:
        chosen = slice(None) if layer is None else self.layers == layer
        return covered(self.starts[chosen], self.ends[chosen], len(self.is_unknown))

    def is_inside_span(self) -> Array:
        """Mark the tokens that go on with a span, so that no sentence may begin with them."""
        return covered(self.starts + 1, self.ends, len(self.is_unknown))

    def labels(self, layer: int, scheme: str) -> Array:
        labels = as_objects(["O", None])[self.is_unknown.astype(np.intp)]
        chosen = np.flatnonzero(self.layers == layer)
        numbers: dict[str, int] = {}
        kinds = np.array([numbers.setdefault(self.spans[span].label, len(numbers)) for span in chosen], np.int64)
        names = as_objects(f"{prefix}-{kind}" for kind in numbers for prefix in SCHEMES[scheme]).reshape(-1, 4)
        starts, ends = self.starts[chosen], self.ends[chosen]
        tokens, lengths = gather_runs(np.stack([starts, ends], axis=1).ravel(), 2 * np.arange(len(chosen)))
        labels[tokens] = np.repeat(names[kinds, 1], lengths)
        labels[ends - 1] = names[kinds, 2]
        labels[starts] = names[kinds, np.where(lengths == 1, 3, 0)]
        return labels

    def in_sentences(self, segmenting: Segmenting | None) -> Tokens:
        """Cut the texts into sentences, but never inside a span. An empty text has none."""
        if segmenting is None:
            tokens = self.tokens
            bounds = np.unique(tokens.bounds)
        else:
            tokens = segment(segmenting, self.texts, self.tokens)
            bounds = tokens.bounds[~np.append(self.is_inside_span(), False)[tokens.bounds]]
        return tokens._replace(bounds=bounds, text_bounds=np.searchsorted(bounds, self.tokens.bounds).astype(np.int64))

    def layer_sentences(
        self, segmenting: Segmenting | None, scheme: str, n_layers: int | None = None
    ) -> Iterator[LabelledSentences]:
        """Yield each layer's data. An inner layer has the sentences with a span above it, and the labels there."""
        tokens = self.in_sentences(segmenting)
        assert tokens.text_bounds is not None
        numbers = owners_of(tokens.text_bounds)
        above = LabelledSentences(tokens, self.labels(0, scheme), self.annotated.weights[numbers], numbers)
        yield above
        for layer in range(1, n_layers or self.n_layers):
            column = end_to_end(label or "O" for label in above.labels.tolist())
            own = tokens._replace(columns=(*tokens.columns, column))
            above = above._replace(tokens=own, labels=self.labels(layer, scheme))
            yield above.take(np.unique(owners_of(tokens.bounds)[self.is_in_span(layer - 1)]))

    def describe_moves(self) -> str | None:
        """Say which spans have not been learnt as they were given, if any."""
        assert self.tokens.places is not None
        whole = np.stack([self.tokens.places[self.starts, 0], self.tokens.places[self.ends - 1, 1]], axis=1)
        if not len(moved := np.flatnonzero((whole != self.places).any(axis=1))):
            return None
        span, number = self.spans[moved[0]], int(self.owners[moved[0]])
        own = self.texts.between(number, number + 1)
        ((start, end),) = own.in_characters(whole[moved[:1]] - self.texts.offsets[number], bounds_of([1])).tolist()
        text = self.annotated.texts[number]
        first = f"{span.quoted(text)} in text {number}, now {LabelledSpan(start, end, span.label).quoted(text)}"
        problem = f"{len(moved):,} span(s) cut a token or pass its end, and were widened or trimmed to whole tokens"
        advice = 'If there are many, check the offsets, or use the tokenizer "auto"'
        return f"{problem}. The first is {first}. {advice}"
