"""Counts what is right in predictions, which are a label for each token or a list of spans."""

import warnings
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, islice, repeat
from numbers import Real
from typing import Any, NamedTuple

from .._core.checks import as_list, is_iterable, iterate, sample_weights
from .._core.errors import sequence_error
from .._core.in_step import in_step
from . import schemes
from .coding import as_row
from .entities import Entity, LabelledSpan, as_labelled_span, read_labelled_spans
from .prefixes import Tag
from .spans import Span

Rows = Iterable[Iterable[Any]]
Pairs = list[tuple[list[Any], list[Any]]]  # for each sequence, the truth and the prediction


class SpanCounts(NamedTuple):
    """The counts are numbers of spans, or their total weights. A right span is both predicted and true."""

    right: float
    predicted: float
    true: float

    def scores(self) -> dict[str, float]:
        return {
            "precision": ratio(self.right, self.predicted),
            "recall": ratio(self.right, self.true),
            "f1": ratio(2 * self.right, self.predicted + self.true),
            "support": self.true,
        }


class SpanComparison(NamedTuple):
    spans: Pairs  # of (start, end, kind), in order
    lengths: list[int] | None  # of the sequences, if the spans were read from labels
    unit: str | None  # "tokens" or "characters", if the arguments tell


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _is_lone_span(row: Any) -> bool:
    """Tell whether a row is itself a span. No row of labels has both integers and strings."""
    span = as_labelled_span(row, True) if isinstance(row, tuple | list) else None
    return isinstance(row, Entity | Span) or (span is not None and isinstance(span.label, str))


def _zip_rows(y_true: Rows, y_pred: Rows) -> Iterator[tuple[Any, Any]]:
    rows = in_step(iterate(y_true, "y_true"), iterate(y_pred, "y_pred"), ("y_true", "y_pred"))
    for sequence, (true, predicted) in enumerate(rows):
        if _is_lone_span(true) or _is_lone_span(predicted):
            raise sequence_error(sequence, "is a span, but each must be a list of spans: for one text, pass [spans]")
        yield true, predicted


def _labels_of(given: Any, name: str, sequence: int) -> list[Any]:
    """Check one sequence's labels, and return them as a list. An error calls the argument `name`."""
    row = as_row(given, name, sequence)
    if set(map(type, row)) <= {str, int}:  # the usual case, which needs no loop
        return row
    for position, label in enumerate(row):
        is_label = not is_iterable(label) or isinstance(label, str | bytes | tuple | set | frozenset)
        if not is_label or isinstance(label, Entity | Span):
            raise sequence_error(sequence, f"of {name} is a {type(label).__name__}, not a label", position)
    return row


def pair_up(y_true: Rows, y_pred: Rows) -> Pairs:
    """Read both sides' labels once, and check that they have the same shape."""
    pairs = []
    for sequence, (true, predicted) in enumerate(_zip_rows(y_true, y_pred)):
        true = _labels_of(true, "y_true", sequence)
        predicted = _labels_of(predicted, "y_pred", sequence)
        if len(true) != len(predicted):
            raise sequence_error(sequence, f"has {len(true)} true labels but {len(predicted)} predicted ones")
        pairs.append((true, predicted))
    return pairs


def _where_known(true: list[LabelledSpan], predicted: list[LabelledSpan]) -> tuple[list[Any], list[Any]]:
    """Leave out the stretches that are marked unknown, and any prediction that touches one and is not true."""
    unknown = [span for span in true if span.label is None]
    if not unknown:
        return true, predicted
    starts = [span.start for span in unknown]
    furthest = [0, *accumulate((span.end for span in unknown), max)]
    known = set(true)
    judged = [span for span in predicted if span in known or furthest[bisect_left(starts, span.end)] <= span.start]
    return [span for span in true if span.label is not None], judged


def span_pairs(y_true: Rows, y_pred: Rows) -> Pairs:
    """Read both sides' lists of spans once, and pair them by sequence."""
    rows = enumerate(_zip_rows(y_true, y_pred))
    return [
        _where_known(read_labelled_spans(true, number, may_be_unknown=True), read_labelled_spans(predicted, number))
        for number, (true, predicted) in rows
    ]


def mark_correct(true: list[Any], predicted: list[Any]) -> list[bool]:
    """Tell, for each token with a known label, whether its prediction is right."""
    return [
        guess in label if isinstance(label, set | frozenset) else bool(guess == label)
        for label, guess in zip(true, predicted, strict=True)
        if label is not None
    ]


def token_accuracy(pairs: Pairs, sample_weight: Any = None) -> float:
    """Compute the share of tokens that are right. Each counts as much as its sequence's weight."""
    judged = [mark_correct(*pair) for pair in pairs]
    weights = sample_weights(sample_weight, len(judged))
    return ratio(float(weights @ list(map(sum, judged))), float(weights @ list(map(len, judged))))


def sequence_accuracy(pairs: Pairs) -> float:
    return ratio(sum(all(mark_correct(*pair)) for pair in pairs), len(pairs))


def _is_partial(pairs: Pairs) -> bool:
    """Tell whether any true label is unknown, or a set of choices."""
    return any(label is None or isinstance(label, set | frozenset) for true, _ in pairs for label in true)


def _read_tags(pairs: Pairs, scheme: str | None = None) -> dict[Any, Tag]:
    """Find each label's role in a span, and its kind: B-PER begins a span of the kind PER."""
    if _is_partial(pairs):
        raise ValueError("spans and reports need one true label for a token, or None, and not a set")
    try:
        labels = {label for pair in pairs for row in pair for label in row}
    except TypeError as error:
        raise ValueError(f"a label is a str or an int ({error})") from None
    return schemes.read_tags(labels, None if scheme is None else schemes.check_scheme(scheme))


def _known_positions(labels: list[Any]) -> list[int]:
    return [position for position, label in enumerate(labels) if label is not None]


def known_only(pairs: Pairs) -> Pairs:
    """Drop the tokens whose true label is None."""
    known = ((_known_positions(true), true, guess) for true, guess in pairs)
    return [([true[t] for t in own], [guess[t] for t in own]) for own, true, guess in known]


def _spelled_spans(pairs: Pairs, scheme: str | None) -> Pairs:
    """Find the spans that both sides' labels spell, as if the tokens whose true label is None were not there."""
    known = [_known_positions(true) for true, _ in pairs]
    kept = known_only(pairs)
    tags = _read_tags(kept, scheme)

    def spans_of(labels: list[Any], positions: list[int]) -> list[Any]:
        found = schemes.find_spans([tags[label] for label in labels], scheme)
        return [(positions[start], positions[end - 1] + 1, kind) for start, end, kind in found]

    return [(spans_of(true, own), spans_of(guess, own)) for own, (true, guess) in zip(known, kept, strict=True)]


def _first_items(rows: Iterable[Any]) -> list[Any]:
    listed = (row for row in rows if is_iterable(row) and not isinstance(row, str | bytes | Mapping))
    return [item for row in listed for item in islice(row, 1)]


def _unit_of(spans: list[Any]) -> str | None:
    units = {"characters" for span in spans if isinstance(span, Entity)}
    units |= {"tokens" for span in spans if isinstance(span, Span)}
    if len(units) > 1:
        raise ValueError("an Entity counts characters and a Span counts tokens, so they cannot be compared")
    return units.pop() if units else None


def compare(y_true: Rows, y_pred: Rows, scheme: str | None) -> SpanComparison:
    """Pair up the true and the predicted spans. Both sides are labels, or both are spans.

    It warns of the true spans that a scheme leaves out.
    """
    rows = [
        [as_list(row, number) if isinstance(row, Iterator) else row for row in pair]
        for number, pair in enumerate(_zip_rows(y_true, y_pred))
    ]
    sides = [pair[0] for pair in rows], [pair[1] for pair in rows]
    firsts = list(map(_first_items, sides))
    have_spans = [any(as_labelled_span(item, True) for item in items) for items in firsts]
    if all(firsts) and have_spans[0] != have_spans[1]:
        spans, labels = ("y_true", "y_pred") if have_spans[0] else ("y_pred", "y_true")
        raise ValueError(f"{spans} has spans, such as (0, 2, 'PER'), but {labels} has none. Give both in the same form")
    if any(have_spans):
        if scheme is not None:
            raise ValueError("scheme is for labels with prefixes, and not for lists of spans")
        return SpanComparison(span_pairs(*sides), None, _unit_of(firsts[0] + firsts[1]))

    pairs = pair_up(*sides)
    found = _spelled_spans(pairs, scheme)
    n_dropped = total(count_spans(_spelled_spans(pairs, None))).true - total(count_spans(found)).true if scheme else 0
    if n_dropped > 0:
        problem = f"{n_dropped:,} true span(s) are not well formed in the {scheme} scheme, and are left out"
        warnings.warn(f"{problem}. To count them, pass no scheme", stacklevel=3)
    return SpanComparison(found, [len(true) for true, _ in pairs] if any(firsts) else None, None)


def _numbers_first(kind: Any) -> tuple[int, Any]:
    """Make a key that sorts kinds of any type."""
    return (0, kind) if isinstance(kind, Real) else (1, str(kind))


def count_spans(spans: Pairs, weights: Iterable[Any] | None = None) -> dict[Any, SpanCounts]:
    """Count the right, the predicted and the true spans of each kind. The kinds are in sorted order."""
    counters: list[Counter[Any]] = [Counter() for _ in SpanCounts._fields]
    for (true, predicted), weight in zip(spans, repeat(1) if weights is None else weights, strict=False):
        for counter, listed in zip(counters, (set(true).intersection(predicted), predicted, true), strict=True):
            for _, _, kind in listed:
                counter[kind] += weight
    kinds = sorted({kind for counter in counters for kind in counter}, key=_numbers_first)
    return {kind: SpanCounts(*(counter[kind] for counter in counters)) for kind in kinds}


def total(by_kind: dict[Any, SpanCounts]) -> SpanCounts:
    return SpanCounts(*map(sum, zip(SpanCounts(0, 0, 0), *by_kind.values(), strict=True)))


def span_summary(spans: Pairs) -> dict[str, float]:
    scores = total(count_spans(spans)).scores()
    return {f"span_{name}": scores[name] for name in ("precision", "recall", "f1")}


def summary(y_true: Rows, y_pred: Rows) -> dict[str, float]:
    """Compute the scores that make sense for these labels."""
    pairs = pair_up(y_true, y_pred)
    scores = {"token_accuracy": token_accuracy(pairs), "sequence_accuracy": sequence_accuracy(pairs)}
    if not _is_partial(pairs) and schemes.form_spans(_read_tags(pairs)):
        scores |= span_summary(_spelled_spans(pairs, None))
    return scores
