"""Users' texts, checked and laid end to end."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

from .._core.checks import is_iterable, iterate
from .._core.errors import located, sequence_error
from .._core.strings import Strings, encode_text

PIECE_CHARACTERS = 1 << 16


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
    """A data frame or a dict would give its names, and a set has no order."""
    if isinstance(texts, str):
        raise ValueError("texts is one str, but it must be a list of them: pass [text]")
    if isinstance(texts, bytes | Mapping | Set) or not is_iterable(texts) or len(getattr(texts, "shape", ())) > 1:
        raise ValueError(f"texts is a {type(texts).__name__}, but it must be a list or a single column of str")
    return (
        text if type(text) is str else check_text(text, number) for number, text in enumerate(iterate(texts, "texts"))
    )


def in_pieces(texts: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Some consecutive texts at a time, each with the number of its first."""
    piece: list[str] = []
    first = size = 0
    for text in texts:
        piece.append(text)
        size += len(text) + 1
        if size >= PIECE_CHARACTERS:
            yield first, piece
            first += len(piece)
            piece = []
            size = 0
    if piece:
        yield first, piece


def end_to_end(texts: Iterable[str]) -> Strings:
    return Strings.of(list(map(encode_text, texts)))
