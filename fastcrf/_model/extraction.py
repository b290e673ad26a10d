"""From texts to entities. Lists, tables and the commands all come this way."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import Array, bounds_of
from .._core.errors import InputError, located
from .._core.strings import Strings
from .._data.text_reader import Sentences, TextReader, Window
from .._data.texts import check_text, end_to_end
from .._kernels.contract.chain import Answer, EntityFinder, Query
from .._kernels.contract.text import Entities, Tokens
from .._labels.coding import Label
from .._labels.entities import Entity
from .chain import Chain, SequenceBatch
from .confidence import log_confidences
from .layers import Layers
from .recall import cover


def check_probability(name: str, given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, (float, Real)) or not 0 <= float(given) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, not {given!r}")
    return float(given)


@contextmanager
def naming_texts(tokens: Tokens, first: int) -> Iterator[None]:
    """Make an error at one of these sequences name its text, counted from `first`."""
    try:
        yield
    except InputError as error:
        error.sequence = first + tokens.text_of(error.sequence or 0)
        raise located(error, f"text {error.sequence}") from None


class Extractor(NamedTuple):
    """An extractor is a pipeline with its settings for texts. Errors count texts from `first`."""

    reader: TextReader
    layers: Layers
    min_probability: float
    wanted: frozenset[Label] | None  # kinds. None is all
    threshold: float | None
    finder: EntityFinder | None = None  # which does the same in one call

    @property
    def kinds(self) -> list[Any]:
        """The labels that entities may have."""
        return self.layers.kinds

    def decode(self, chain: Chain, tokens: Tokens) -> tuple[Answer, Array]:
        if self.threshold is not None:
            return cover(chain, tokens, self.wanted, self.threshold)
        answer = chain.answer(SequenceBatch(tokens), Query(spans=chain.spelling.rules))
        return answer, answer.path

    def _find_in(self, window: Window, first: int) -> Entities:
        with naming_texts(window.tokens, first + window.first):
            spans, bounds = self.layers.find_spans(window.tokens, self.decode)
        if self.wanted is not None:
            is_kept = np.array([kind in self.wanted for kind in self.kinds], bool)[spans["kind"]]
            spans, bounds = spans[is_kept], bounds_of(is_kept)[bounds]
        return _kernels.current().text.place_spans(window.texts, window.tokens, spans, bounds, self.min_probability)

    def find(self, first: int, texts: Strings) -> Entities:
        parts = []
        counts = np.zeros(texts.n_strings, np.int64)
        for window in self.reader.windows(texts, first):
            found = self._find_in(window, first)
            if window.texts is texts:
                return found
            parts.append(found._replace(offsets=found.offsets + window.offset))
            counts[window.first : window.first + window.texts.n_strings] += np.diff(found.bounds)
        offsets, kinds, covered, probabilities, _ = zip(*parts, strict=True)
        return Entities(
            np.concatenate(offsets),
            np.concatenate(kinds),
            Strings.joined(covered),
            np.concatenate(probabilities),
            bounds_of(counts),
        )

    def list_entities(self, first: int, texts: list[str]) -> list[list[Entity]]:
        """Find the entities of some texts, which have not been checked."""
        if self.finder and (listed := self.finder.find(texts, self.min_probability)) is not None:
            return listed
        found = self.find(first, end_to_end(map(check_text, texts, count(first))))
        return _kernels.current().text.list_entities(found, tuple(self.kinds), Entity)

    def judge_sentences(self, first: int, texts: list[str]) -> tuple[Sentences, Array]:
        """Place the texts' sentences, and give each one's log-probability of having exactly the entities found."""
        placed, parts = [], []
        for window in self.reader.windows(end_to_end(texts), first):
            totals = np.zeros(len(window.tokens.bounds) - 1)
            with naming_texts(window.tokens, first + window.first):
                for chain, tokens, sentences, answer in self.layers.decode(window.tokens, self.decode):
                    totals[sentences] += log_confidences(chain, tokens, answer.path)
            placed.append(Sentences.of(window, first))
            parts.append(totals[np.diff(window.tokens.bounds) > 0])
        return Sentences.joined(placed), np.concatenate(parts)

    def confidences(self, first: int, texts: list[str]) -> Array:
        """Compute each text's probability of having exactly the entities that are found."""
        sentences, logarithms = self.judge_sentences(first, texts)
        return np.exp(np.bincount(sentences.owners - first, logarithms, len(texts)))
