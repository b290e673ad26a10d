"""Where each tool puts a record's text and spans. docs/annotations.md lists the same shapes."""

import reprlib
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..._labels.entities import LabelledSpan, as_labelled_span
from .records import Record

Quote = tuple[int, int, str]  # two offsets, and what the tool says lies between them


class AnnotationFormat(NamedTuple):
    tool: str
    text_key: str
    span_keys: tuple[str, ...]
    fields: tuple[str, str, str] | None = None  # of a span's start, end and label. None is a list of the three
    quote: str = "text"  # the field that repeats the span's text
    includes_end: bool = False
    counts_characters: bool = False  # as a program in Python does. A browser's offsets may count otherwise


FORMATS = (
    AnnotationFormat("doccano", "text", ("label", "labels", "entities")),
    AnnotationFormat("doccano before 1.6", "data", ("label", "labels", "entities")),
    AnnotationFormat(
        "doccano's relations", "text", ("entities", "annotations"), ("start_offset", "end_offset", "label")
    ),
    AnnotationFormat("Prodigy", "text", ("spans",), ("start", "end", "label")),
    AnnotationFormat("Label Studio", "text", ("label",), ("start", "end", "labels")),
    AnnotationFormat("spaCy", "text", ("ents",), ("start", "end", "label"), counts_characters=True),
    AnnotationFormat("transformers", "text", ("entities",), ("start", "end", "entity_group")),
    AnnotationFormat("Rasa", "text", ("entities",), ("start", "end", "entity")),
    AnnotationFormat("Presidio's analyzer", "text", ("entities",), ("start", "end", "entity_type")),
    AnnotationFormat(
        "Presidio",
        "full_text",
        ("spans",),
        ("start_position", "end_position", "entity_type"),
        "entity_value",
        counts_characters=True,
    ),
    AnnotationFormat("DataTurks", "content", ("annotation",), ("points", "points", "label"), includes_end=True),
    AnnotationFormat("GLiNER", "tokenized_text", ("ner",), includes_end=True, counts_characters=True),
)
TEXT_KEYS = tuple(dict.fromkeys(each.text_key for each in FORMATS))
SPAN_KEYS = tuple(dict.fromkeys(key for each in FORMATS for key in each.span_keys))
TAGGED = "entities"  # where `fastcrf tag` puts its spans, whatever the tool


class Annotation(NamedTuple):
    """An annotation is one person's or one pass's spans of a text. Its offsets are as the tool wrote them."""

    text: str
    spans: list[LabelledSpan]
    quotes: list[Quote]
    record: Record
    units: str | None = None  # of the offsets, where the tool or the record says
    task: Any = None  # the same for all annotations of one text, where the tool says which those are
    is_pass: bool = False  # then it adds to the others, and does not vote against them
    is_ground_truth: bool = False


def formats_for(text_key: str) -> list[AnnotationFormat]:
    """List the formats that keep their text under this key. Under a key of the user's own, it may be any."""
    return [each for each in FORMATS if each.text_key == text_key] or list(FORMATS)


def _format_of(span: dict[str, Any]) -> AnnotationFormat | None:
    return next((each for each in FORMATS if each.fields and all(field in span for field in each.fields)), None)


def begins_with_span(value: Any) -> bool:
    """Tell whether a value is a list whose first item has the shape of a span."""
    match value:
        case [[int(), int(), str() | None], *_]:
            return True
        case [dict(first), *_]:
            return _format_of(first) is not None
    return False


def _int_if_whole(number: Any) -> Any:
    """Turn a float such as 22.0 into an int, and leave all else. pandas writes such floats in a column with gaps."""
    return int(number) if type(number) is float and number.is_integer() else number


def quote_of(item: Any, start: str = "start", end: str = "end", text: str = "text", added: int = 0) -> list[Quote]:
    """Give the quote that a span or a token has, or none."""
    found = [item.get(key) for key in (start, end, text)] if isinstance(item, dict) else []
    match found:
        case [int(first), int(last), str(quoted)]:
            return [(first, last + added, quoted)]
    return []


def _as_triples(item: dict[str, Any], record: Record) -> tuple[list[Any], list[Quote]]:
    """Turn a span that is an object into a list of three for each of its labels, and any quotes."""
    shape = _format_of(item)
    if shape is None or shape.fields is None:
        return [None], []
    start, end, label = shape.fields
    if label == "entity" and "index" in item:
        raise record.error(
            'its entities are single pieces of words. Run the pipeline with aggregation_strategy="first"'
        )
    parts: list[Any] = [item]
    if start == "points":
        parts = item[start] if isinstance(item[start], list) else [None]
        start, end = "start", "end"
    if not all(isinstance(part, dict) and type(_int_if_whole(part.get(end))) is int for part in parts):
        return [None], []
    labels = item[label] if isinstance(item[label], list) else [item[label]]
    spans = [[part.get(start), part[end] + shape.includes_end, each] for part in parts for each in labels]
    quotes = [quote for part in parts for quote in quote_of(part, start, end, shape.quote, shape.includes_end)]
    return spans, quotes if spans else []


def in_order(spans: Iterable[LabelledSpan]) -> list[LabelledSpan]:
    return sorted(spans, key=lambda span: (span.start, span.end, span.label or ""))


def read_spans(items: list[Any], record: Record) -> tuple[list[LabelledSpan], list[Quote]]:
    """Read a list of spans of any shape. One that was rejected, or has been given no label, is left out.

    [start, end, null] is an unknown stretch.
    """
    spans = []
    quotes = []
    for item in items:
        listed = [item]
        if isinstance(item, dict):
            if item.get("answer", "accept") != "accept":
                continue
            listed, own_quotes = _as_triples(item, record)
            quotes += own_quotes
        for each in listed:
            fields = list(map(_int_if_whole, each)) if isinstance(each, list | tuple) else None
            span = as_labelled_span(fields, may_be_unknown=each is item)
            if span is None or not str(span.label).strip():
                raise record.error(f"{reprlib.repr(item)} is not a span, which has a start, an end and a label")
            spans.append(span if span.label is None else span._replace(label=str(span.label).strip()))
    return in_order(spans), quotes


def is_quoted(text: str, quote: Quote) -> bool:
    """Tell whether a text has a quote at its offsets. Label Studio writes a line break as a backslash and an n."""
    start, end, quoted = quote
    return text[start:end].replace("\\n", " ").split() == quoted.replace("\\n", " ").split()
