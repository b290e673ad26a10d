"""Puts excerpts of texts to a teacher, and checks what it answers."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping, Set
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._core.checks import is_iterable
from .._core.errors import InputError, Place, located
from .._data.annotations.annotation_formats import is_quoted, read_spans
from .._data.annotations.records import Record
from .._labels.entities import Entity, spans_in_text
from .teachers import Teacher

BATCH_TEXTS = 64
BATCH_CHARACTERS = 1 << 15


class Excerpt(NamedTuple):
    """An excerpt is what a teacher reads as one text: a whole one, or some of its sentences."""

    text: str
    number: int  # of the whole text
    offset: int  # the characters of that before it

    def error(self, problem: str) -> InputError:
        """Make the error for a fault in the teacher's answer."""
        part = reprlib.repr(self.text) + (f", at character {self.offset}," if self.offset else "")
        return located(InputError(f"the teacher's answer for {part} is malformed: {problem}", self.number), self.place)

    @property
    def place(self) -> str:
        return f"text {self.number}"


def in_batches(excerpts: Iterable[Excerpt]) -> Iterator[list[Excerpt]]:
    """Gather excerpts of like length, which a network pads least."""
    batch: list[Excerpt] = []
    for excerpt in sorted(excerpts, key=lambda each: len(each.text)):
        if batch and (len(batch) == BATCH_TEXTS or (len(batch) + 1) * len(excerpt.text) > BATCH_CHARACTERS):
            yield batch
            batch = []
        batch.append(excerpt)
    if batch:
        yield batch


def _as_plain(span: Any) -> Any:
    """Turn a span into a list or a dict of Python's own numbers. Presidio's results are objects."""
    if isinstance(span, Entity):
        span = span._asdict()
    elif hasattr(span, "start_char"):  # spaCy's, whose `start` counts tokens
        span = [span.start_char, span.end_char, span.label_]
    elif hasattr(span, "to_dict"):
        span = span.to_dict()
    if isinstance(span, Mapping):
        return {key: value.item() if isinstance(value, np.generic) else value for key, value in span.items()}
    return span.tolist() if isinstance(span, np.ndarray) else span


def _probability_of(span: Any) -> float:
    given = span.get("score", span.get("probability")) if isinstance(span, dict) else None
    return float(given) if isinstance(given, Real) and 0 <= float(given) <= 1 else 1.0


def _is_list(value: Any) -> bool:
    return is_iterable(value) and not isinstance(value, str | bytes | Mapping)


def read_answer(excerpt: Excerpt, answer: Any) -> list[Entity]:
    """Check the spans of one excerpt, and list them in order, each once. A label of None marks an unknown stretch."""
    text = excerpt.text
    if not _is_list(answer):
        raise excerpt.error(f"{reprlib.repr(answer)} is not a list of spans. For no entities, give []")
    entities = {}
    try:
        for given in map(_as_plain, answer):
            spans, quotes = read_spans([given], Record(given, Place("")))
            for start, end, label in spans_in_text(text, spans, 0):
                entities[start, end, label] = Entity(start, end, label, text[start:end], _probability_of(given))
            for start, end, quoted in quotes:
                if not is_quoted(text, (start, end, quoted)):
                    raise InputError(f"from {start} to {end} it quotes {quoted[:80]!r}, not {text[start:end][:80]!r}")
    except InputError as error:
        raise excerpt.error(error.problem) from None
    return sorted(entities.values(), key=lambda each: (each.start, -each.end))


def ask(teacher: Teacher, batch: list[Excerpt]) -> list[Any]:
    """Get one answer for each excerpt. None has been checked yet."""
    try:
        given = teacher.ask([excerpt.text for excerpt in batch])
        answers = list(given) if _is_list(given) and not isinstance(given, Set) else None
    except InputError as error:  # one of our own models counts the texts of this batch
        if error.path is not None or error.sequence is None or error.sequence >= len(batch):
            raise
        excerpt = batch[error.sequence]
        raise located(InputError(f"the teacher refused it: {error.problem}", excerpt.number), excerpt.place) from None
    if answers is None or len(answers) != len(batch):
        found = reprlib.repr(given) if answers is None else f"{len(answers)} answer(s)"
        problem = f"the teacher gave {found} for a batch of {len(batch)} text(s) that begins here"
        fault = InputError(f"{problem}, but it must give a list with a list of spans for each", batch[0].number)
        raise located(fault, batch[0].place)
    return answers
