"""Says of each wrong span how it is wrong, and shows it in its sequence."""

from collections.abc import Iterator, Mapping, Set
from functools import cache
from typing import Any

from .._core.checks import as_list, is_iterable, iterate
from .._core.errors import InputError, sequence_error
from .._core.in_step import in_step
from .scoring import SpanComparison

SpanTuple = tuple[int, int, Any]  # start, end and label
Mistake = tuple[SpanTuple | None, SpanTuple | None]  # the true span, and the predicted one

CONTEXT_CHARACTERS = 40  # on each side
CONTEXT_TOKENS = 6


def pair_wrong_spans(true: list[SpanTuple], predicted: list[SpanTuple]) -> list[Mistake]:
    """Pair each wrong span with each wrong one of the other side that it overlaps, or else with None, in order.

    Spans that have the same ends pair only with each other, and not with those that they are nested in.
    """
    sides = set(true).difference(predicted), set(predicted).difference(true)
    wrong = [(span, side) for side, spans in enumerate((true, predicted)) for span in spans if span in sides[side]]
    shared = {span[:2] for span in sides[0]} & {span[:2] for span in sides[1]}
    unended: tuple[list[SpanTuple], list[SpanTuple]] = [], []
    mistakes: list[Any] = []
    for span, side in sorted(wrong, key=lambda each: each[0][:2]):
        others = unended[1 - side]
        others[:] = [other for other in others if other[1] > span[0]]
        partners = (other for other in others if other[:2] == span[:2] or shared.isdisjoint([other[:2], span[:2]]))
        mistakes += [(other, span) if side else (span, other) for other in partners]
        unended[side].append(span)
    missed, spurious = (spans.difference(pair[side] for pair in mistakes) for side, spans in enumerate(sides))
    mistakes += [(span, None) for span in true if span in missed]
    mistakes += [(None, span) for span in predicted if span in spurious]
    return sorted(mistakes, key=lambda pair: min(span[:2] for span in pair if span))


def _kind_of(true: SpanTuple | None, predicted: SpanTuple | None) -> str:
    if true and predicted:
        return "wrong label" if true[:2] == predicted[:2] else "wrong ends"
    return "missed" if true else "spurious"


def word_of(token: Any, position: int) -> str:
    """Name a token by its first column if that is text, and otherwise by its position."""
    first = token[0] if isinstance(token, tuple | list) and token else token
    return first if isinstance(first, str) else str(position)


def _as_shown(sequence: Any, number: int, comparison: SpanComparison) -> str | list[str]:
    """Check that a sequence fits its spans, and give what to quote from: the text, or its words."""
    unit = "characters" if isinstance(sequence, str) else "tokens"
    if not is_iterable(sequence) or isinstance(sequence, Mapping | Set):
        raise sequence_error(number, f"of X is a {type(sequence).__name__}, not a text or a list of tokens")
    if comparison.unit not in (None, unit):
        raise InputError(f"X has {unit}, but the spans count {comparison.unit}", number)
    shown: Any = sequence
    if unit == "tokens":
        shown = [word_of(token, position) for position, token in enumerate(as_list(sequence, number))]
    if comparison.lengths and comparison.lengths[number] != len(shown):
        raise sequence_error(number, f"has {len(shown)} {unit} in X but {comparison.lengths[number]} labels")
    for span in (span for spans in comparison.spans[number] for span in spans):
        if span[1] > len(shown):
            raise InputError(f"the span {tuple(span)} passes the end, at {len(shown)} {unit}", number)
    return shown


class _Quoter:
    """A quoter quotes each stretch of one sequence once, since a long span may be part of very many mistakes."""

    def __init__(self, shown: str | list[str]) -> None:
        self.shown = shown
        self.joint, self.reach = ("", CONTEXT_CHARACTERS) if isinstance(shown, str) else (" ", CONTEXT_TOKENS)
        self.text = cache(self._text)
        self.context = cache(self._context)

    def _text(self, start: int, end: int) -> str:
        part = self.shown[start:end]
        return part if isinstance(part, str) else self.joint.join(part)

    def _context(self, start: int, end: int) -> str:
        shown, reach = self.shown, self.reach
        context = [*shown[max(start - reach, 0) : start], f"[{self._text(start, end)}]", *shown[end : end + reach]]
        opening = "…" if start > reach else ""
        closing = "…" if end + reach < len(shown) else ""
        return opening + self.joint.join(context) + closing


def _describe(quoter: _Quoter, number: int, true: SpanTuple | None, predicted: SpanTuple | None) -> dict[str, Any]:
    start = min(span[0] for span in (true, predicted) if span)
    end = max(span[1] for span in (true, predicted) if span)
    return {
        "sequence": number,
        "kind": _kind_of(true, predicted),
        "true": tuple(true) if true else None,
        "predicted": tuple(predicted) if predicted else None,
        "true_text": quoter.text(*true[:2]) if true else None,
        "predicted_text": quoter.text(*predicted[:2]) if predicted else None,
        "context": quoter.context(start, end),
    }


def list_mistakes(X: Any, comparison: SpanComparison) -> Iterator[dict[str, Any]]:
    if isinstance(X, str):
        raise ValueError("X is one str, but it must be a list of texts, or of lists of tokens")
    for number, (sequence, spans) in enumerate(in_step(iterate(X, "X"), comparison.spans, ("X", "y_true"))):
        quoter = _Quoter(_as_shown(sequence, number, comparison))
        yield from (_describe(quoter, number, *mistake) for mistake in pair_wrong_spans(*spans))
