"""Makes one annotation of the several that a text may have."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from ..._core.errors import InputError
from ..._labels.entities import LabelledSpan
from .annotation_formats import Annotation, in_order
from .records import BadRecords


def _by_trimmed_span(given: Annotation) -> dict[LabelledSpan, LabelledSpan]:
    """Key each span by itself without the white space at its edges, which annotators mark or not by chance."""
    quoted = {(start, end): text for start, end, text in given.quotes}
    spans = {}
    for span in given.spans:
        covered = quoted.get(span[:2], given.text[span.start : span.end])
        start = span.start + len(covered) - len(covered.lstrip())
        spans[LabelledSpan(start, span.end - len(covered) + len(covered.rstrip()), span.label)] = span
    return spans


def _consensus(annotations: list[Annotation]) -> Annotation:
    """Unite Prodigy's passes. Of annotators, a ground truth wins, and otherwise each span that over half marked."""
    voters = [each for each in annotations if each.is_ground_truth] or annotations
    first = voters[0]
    if len(voters) == 1:
        return first
    ballots = list(map(_by_trimmed_span, voters))
    votes = Counter(span for ballot in ballots for span in ballot)
    as_marked = {key: span for ballot in reversed(ballots) for key, span in ballot.items()}
    tie = next((span for span, count in votes.items() if 2 * count == len(voters)), None)
    if tie and not first.is_pass:
        problem = f"its {len(voters)} annotators are tied on the span {tie.quoted(first.text)}"
        raise first.record.error(f"{problem}. Settle that, or make one annotation the ground truth")
    spans = in_order(as_marked[span] for span, count in votes.items() if first.is_pass or 2 * count > len(voters))
    return first._replace(spans=spans, quotes=list(dict.fromkeys(quote for each in voters for quote in each.quotes)))


def merge_annotations(annotations: Iterable[Annotation], bad: BadRecords) -> list[Annotation]:
    """Give one annotation for each text, in the order in which the texts first come."""
    by_task: dict[Any, list[Annotation]] = {}
    for number, each in enumerate(annotations):
        by_task.setdefault(number if each.task is None else each.task, []).append(each)
    merged = []
    for rivals in by_task.values():
        try:
            merged.append(_consensus(rivals))
        except InputError as error:
            bad.add(error)
    return merged
