"""From texts to entities. Lists, tables and the commands all come this way."""

from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

from .. import _kernels
from .._core.errors import InputError, located
from .._core.strings import Strings
from .._data.texts import end_to_end
from .._data.tokenizer import Tokenizer
from .._kernels.contract.chain import Answer, Query
from .._kernels.contract.text import Entities
from .._labels.entities import Entity
from .._labels.spans import SpanSpelling
from .predictor import Piece


def check_min_probability(given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, (float, Real)) or not 0 <= float(given) <= 1:
        raise ValueError(f"min_probability must be a number from 0 to 1, not {given!r}")
    return float(given)


class Extractor(NamedTuple):
    """Errors count texts from `first`."""

    answer: Callable[[Piece, Query], Answer]  # a model's
    spelling: SpanSpelling
    tokenizer: Tokenizer
    min_probability: float

    def find(self, first: int, texts: Strings) -> Entities:
        tokens = self.tokenizer._split(texts, first)
        try:
            answer = self.answer(Piece(tokens, first), Query(spans=self.spelling.rules))
        except InputError as error:
            raise located(error, f"text {error.sequence}") from None
        place_spans = _kernels.current().text.place_spans
        return place_spans(texts, tokens, answer.spans, answer.span_bounds, self.min_probability)

    def list_entities(self, first: int, texts: list[str]) -> list[list[Entity]]:
        found = self.find(first, end_to_end(texts))
        return _kernels.current().text.list_entities(found, tuple(self.spelling.kinds), Entity)
