"""From texts to entities. Lists, tables and the commands all come this way."""

from numbers import Real
from typing import Any, NamedTuple

from .. import _kernels
from .._core.arrays import Array, owners_of
from .._core.errors import InputError, located
from .._core.strings import Strings
from .._data.texts import end_to_end
from .._data.tokenizer import Tokenizer
from .._kernels.contract.chain import Query
from .._kernels.contract.text import Entities, Tokens
from .._labels.entities import Entity
from .chain import Chain, SequenceBatch


def check_min_probability(given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, (float, Real)) or not 0 <= float(given) <= 1:
        raise ValueError(f"min_probability must be a number from 0 to 1, not {given!r}")
    return float(given)


class Extractor(NamedTuple):
    """An extractor is a pipeline with its settings for texts. Errors count texts from `first`."""

    tokenizer: Tokenizer
    chain: Chain
    min_probability: float

    @property
    def kinds(self) -> list[Any]:
        """The labels that entities may have."""
        return self.chain.spelling.kinds

    def find(self, first: int, texts: Strings) -> Entities:
        tokens = self.tokenizer._split(texts, first)
        try:
            answer = self.chain.answer(SequenceBatch(tokens), Query(spans=self.chain.spelling.rules))
        except InputError as error:
            error.sequence = first + tokens.text_of(error.sequence or 0)
            raise located(error, f"text {error.sequence}") from None
        spans, span_bounds = answer.spans, answer.span_bounds
        if tokens.text_bounds is not None:
            tokens, spans, span_bounds = _by_text(tokens, spans, span_bounds)
        return _kernels.current().text.place_spans(texts, tokens, spans, span_bounds, self.min_probability)

    def list_entities(self, first: int, texts: list[str]) -> list[list[Entity]]:
        found = self.find(first, end_to_end(texts))
        return _kernels.current().text.list_entities(found, tuple(self.kinds), Entity)


def _by_text(tokens: Tokens, spans: Array, span_bounds: Array) -> tuple[Tokens, Array, Array]:
    """Join each text's sequences, and count its spans from its own first token."""
    whole = tokens.whole_texts()
    assert tokens.text_bounds is not None
    shifts = (tokens.bounds[:-1] - whole.bounds[owners_of(tokens.text_bounds)])[owners_of(span_bounds)]
    spans["start"] += shifts
    spans["end"] += shifts
    return whole, spans, span_bounds[tokens.text_bounds]
