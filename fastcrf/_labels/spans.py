"""Spans of labels: the rules that the kernels find them by, and the objects that users get."""

from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array, split_runs
from .._core.pickling import pickled_in
from .._kernels.contract.chain import Answer, SpanRules
from .schemes import CONTINUING_ROLES, OPEN_ROLES, read_tags


@pickled_in("fastcrf")
class Span(NamedTuple):
    """A run of tokens that form one unit, such as a name, with its probability.

    Prefixes spell spans: the labels B-PER, I-PER are one span with the label PER, and O is outside all spans. Without
    prefixes, a span is a run of one label other than O.

    Attributes
    ----------
    start : int
        The position of the first token.
    end : int
        The position after the last token, so the span is `tokens[start:end]`.
    label : str or int
        Without its prefix.
    probability : float
        That of a span with exactly these ends and this label.

    Examples
    --------
    >>> import fastcrf
    >>> X = [["Ana", "Li", "sings"]]
    >>> (span,) = fastcrf.CRF().fit(X, [["B-PER", "I-PER", "O"]]).predict_spans(X)[0]
    >>> span.start, span.end, span.label, span.probability > 0.5
    (0, 2, 'PER', True)
    """

    start: int
    end: int
    label: Any
    probability: float


def span_codes(path: Array, bounds: Array, rules: SpanRules) -> Array:
    """Give each token 0, or if a span begins there a number for its end and its kind."""
    kinds, leaves, needs = (each[path] for each in rules)
    begins = np.append(np.roll(leaves, 1) != needs, True)
    begins[bounds] = True
    starts = np.flatnonzero(begins)
    codes = np.zeros(len(path), np.int64)
    codes[starts[:-1]] = starts[1:] * len(rules.kinds) + kinds[starts[:-1]]
    return codes * (kinds >= 0)


class SpanSpelling:
    """A spelling says how a model's labels make spans.

    That is conlleval's way, and a label with no prefix continues itself.
    """

    def __init__(self, labels: tuple[Any, ...], joins_plain_labels: bool = True) -> None:
        tags = read_tags(labels).values()
        self.kinds = list(dict.fromkeys(tag.kind for tag in tags if tag.role != "O"))
        numbers = {kind: number for number, kind in enumerate(self.kinds)}
        kinds = np.array([-1 if tag.role == "O" else numbers[tag.kind] for tag in tags], np.int32)
        roles = np.array([tag.role for tag in tags])
        # A kind has two ways to go on: 2k for labels with prefixes, and 2k + 1 for the one without.
        ways = 2 * kinds + (roles == "")
        is_joined = (roles == "") & joins_plain_labels
        leaves = np.where(np.isin(roles, OPEN_ROLES) | is_joined, ways, -1)
        needs = np.where(np.isin(roles, CONTINUING_ROLES) | is_joined, ways, -2)
        self.rules = SpanRules(kinds, leaves.astype(np.int32), needs.astype(np.int32))

    def list_spans(self, answer: Answer) -> list[list[Span]]:
        spans = [Span(start, end, self.kinds[kind], p) for start, end, kind, p in answer.spans.tolist()]
        return split_runs(spans, answer.span_bounds)
