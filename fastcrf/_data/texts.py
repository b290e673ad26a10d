"""Users' texts, checked and laid end to end."""

import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import Any, TypeVar

import numpy as np

from .._core.arrays import bounds_of, group_runs
from .._core.checks import is_iterable, iterate
from .._core.errors import located, sequence_error
from .._core.strings import Strings, encode_text

BATCH_CHARACTERS = 1 << 16

Item = TypeVar("Item")


def check_text(text: Any, number: int) -> str:
    if isinstance(text, str):
        return text
    advice = ". Of the ways to find entities, only fastcrf.frames.extract takes nulls"
    if isinstance(text, bytes):
        advice = ". Decode it first"
    elif isinstance(text, list | tuple):
        advice = ". For lists of tokens, use CRF and predict_spans"
    raise located(sequence_error(number, f"is {reprlib.repr(text)}, not a str{advice}"), f"text {number}")


def iterate_texts(texts: Any) -> Iterator[str]:
    """Check and yield each text. It refuses a data frame or a dict, which would give names, and a set."""
    if isinstance(texts, str):
        raise ValueError("texts is one str, but it must be a list of them: pass [text]")
    if isinstance(texts, bytes | Mapping | Set) or not is_iterable(texts) or len(getattr(texts, "shape", ())) > 1:
        raise ValueError(f"texts is a {type(texts).__name__}, but it must be a list or a single column of str")
    return (
        text if type(text) is str else check_text(text, number) for number, text in enumerate(iterate(texts, "texts"))
    )


def in_batches(items: Iterable[Item], text_of: Callable[[Item], str] | None = None) -> Iterator[tuple[int, list[Item]]]:
    """Yield some consecutive texts at a time, or items that each have one, with the number of the first."""
    batch: list[Any] = []
    first = size = 0
    for item in items:
        batch.append(item)
        size += len(text_of(item) if text_of else batch[-1]) + 1
        if size >= BATCH_CHARACTERS:
            yield first, batch
            first += len(batch)
            batch = []
            size = 0
    if batch:
        yield first, batch


def text_batches(texts: Any) -> Iterator[tuple[int, list[str]]]:
    """Check users' texts, and yield them as `in_batches` does. A list of str is cut with no step for each text."""
    if type(texts) is not list or set(map(type, texts := texts.copy())) != {str}:
        yield from in_batches(iterate_texts(texts))
        return
    for first, last in group_runs(bounds_of(np.fromiter(map(len, texts), np.int64, len(texts)) + 1), BATCH_CHARACTERS):
        yield first, texts[first:last]


def end_to_end(texts: Iterable[str]) -> Strings:
    return Strings.of(list(map(encode_text, texts)))
