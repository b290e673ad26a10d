"""Spans as offsets: the entities that users get, and the spans that they give."""

import reprlib
from collections.abc import Mapping, Set
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import as_list, is_iterable
from .._core.errors import InputError, located
from .._core.pickling import pickled_in

SPAN_FIELDS = ("start", "end", "label")
SPAN_SHAPE = "A span is (start, end, label), as in (0, 3, 'PER')"


@pickled_in("fastcrf")
class Entity(NamedTuple):
    """A stretch of a text that a model has labelled, such as a name, with its probability.

    Attributes
    ----------
    start : int
        The offset of the first character.
    end : int
        The offset after the last character, so the entity is `source[start:end]`.
    label : str or int
        Without a prefix such as B-.
    text : str
        Those characters.
    probability : float
        That of an entity with exactly these ends and this label.

    Examples
    --------
    >>> import fastcrf
    >>> model = fastcrf.TextCRF().fit(["Ana Li sings."], [[(0, 6, "PER")]]).model_
    >>> (entity,) = model.extract("Ana Li sings.")
    >>> entity.start, entity.end, entity.label, entity.text, entity.probability > 0.5
    (0, 6, 'PER', 'Ana Li', True)
    """

    start: int
    end: int
    label: Any
    text: str
    probability: float


class LabelledSpan(NamedTuple):
    """A labelled span has no probability. It is in tokens or in characters. The label None means unknown."""

    start: int
    end: int
    label: Any

    def quoted(self, text: str) -> str:
        return f"{tuple(self)} {reprlib.repr(text[self.start : self.end])}"


def text_error(problem: str, number: int) -> InputError:
    return located(InputError(problem, number), f"text {number}")


def _is_integer(value: Any) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def as_labelled_span(given: Any, may_be_unknown: bool = False) -> LabelledSpan | None:
    """Read a span, or give None if this has not the shape of one. A table's row gives one as a mapping."""
    if isinstance(given, Mapping):
        given = [given[field] for field in SPAN_FIELDS if field in given]
    elif isinstance(given, np.ndarray):
        given = given.tolist()
    if not (isinstance(given, tuple | list) and len(given) >= 3 and _is_integer(given[0]) and _is_integer(given[1])):
        return None
    label = given[2]
    if label is None and may_be_unknown:
        return LabelledSpan(int(given[0]), int(given[1]), None)
    if not (isinstance(label, str) or _is_integer(label)):
        return None
    return LabelledSpan(int(given[0]), int(given[1]), str(label) if isinstance(label, str) else int(label))


def read_labelled_spans(row: Any, number: int, may_be_unknown: bool = False) -> list[LabelledSpan]:
    """Check one sequence's spans, and list them in order, each once."""
    if isinstance(row, str | bytes | Mapping) or not is_iterable(row):
        raise InputError(f"its spans are {reprlib.repr(row)}, not a list. {SPAN_SHAPE}", number)
    spans = []
    for given in row if isinstance(row, Set) else as_list(row, number):
        span = as_labelled_span(given, may_be_unknown)
        if span is None:
            raise InputError(f"{reprlib.repr(given)} is not a span. {SPAN_SHAPE}, and each text has a list", number)
        if not 0 <= span.start < span.end:
            raise InputError(f"the span {tuple(span)} does not have 0 <= start < end", number)
        spans.append(span)
    return sorted(dict.fromkeys(spans), key=lambda span: span[:2])


def spans_in_text(text: str, row: Any, number: int) -> list[LabelledSpan]:
    """Check one text's spans of characters, and list them in order, each once, without white space at their edges."""
    try:
        spans = read_labelled_spans(row, number, may_be_unknown=True)
    except InputError as error:
        raise text_error(error.problem, number) from None
    trimmed = []
    for start, end, label in spans:
        if end > len(text):
            raise text_error(f"the span {start, end, label} passes the end, at {len(text)} characters", number)
        covered = text[start:end]
        if covered.isspace():
            raise text_error(f"the span {start, end, label} has only white space", number)
        trimmed.append(LabelledSpan(end - len(covered.lstrip()), start + len(covered.rstrip()), label))
    return sorted(dict.fromkeys(trimmed), key=lambda span: span[:2])
