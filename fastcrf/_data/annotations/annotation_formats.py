"""Where each annotation tool puts a record's text and spans. docs/text.md lists the shapes."""

import reprlib
from collections import Counter
from typing import Any, NamedTuple

from ..._labels.entities import Stretch, as_stretch
from .json_records import Record

TEXT_KEYS = ("text", "data")  # doccano has used both
SPAN_KEYS = ("label", "labels", "entities", "spans", "ents", "annotations")

# What a reader warns of, once for a file.
RIVALS = "have annotations that disagree, and none is the ground truth. The first is taken"
BINARY = "are from Prodigy's yes-or-no interface. Any entity that it did not ask about is taken for no entity"
STRAY = "have spans under a key that is not read, and count as having none. Is that key misspelt?"

Quote = tuple[int, int, str]  # two offsets, and what the tool says lies between them


class Annotated(NamedTuple):
    """A text and its spans, whose offsets are as the tool wrote them."""

    text: str
    spans: list[Stretch]
    quotes: list[Quote]
    record: Record
    is_from_python: bool = False  # then its offsets count characters


def _is_offset(value: Any) -> bool:
    return type(value) is int


def _quotes(items: Any) -> list[Quote]:
    listed = (item for item in items if isinstance(item, dict)) if isinstance(items, list) else ()
    found: Any = ((item.get("start"), item.get("end"), item.get("text")) for item in listed)
    return [quote for quote in found if _is_offset(quote[0]) and _is_offset(quote[1]) and isinstance(quote[2], str)]


def _with_whole_numbers(span: Any) -> Any:
    """pandas writes 22.0 for 22, in a column that has gaps."""
    is_listed = isinstance(span, list)
    return [int(each) if type(each) is float and each.is_integer() else each for each in span] if is_listed else span


def _is_wide(token: Quote) -> bool:
    """Whether it is an emoji or the like, whose length shows the units. Other tokens may be pieces, such as ##ing."""
    start, end, text = token
    return len(text) == 1 and text > "\uffff" and start < end


def _read_spans(items: list[Any], record: Record) -> list[Stretch]:
    spans = []
    for item in items:
        shapes = [item]
        if isinstance(item, dict):
            if item.get("answer", "accept") != "accept":
                continue
            ends = [item.get(end, item.get(f"{end}_offset")) for end in ("start", "end")]
            labels = item.get("labels")
            shapes = [[*ends, label] for label in (labels if labels and type(labels) is list else [item.get("label")])]
        for span in map(as_stretch, map(_with_whole_numbers, shapes)):
            if span is None or span.label == "":
                raise record.error(f"{reprlib.repr(item)} is not a span, which has a start, an end and a label")
            spans.append(span._replace(label=str(span.label)))
    return sorted(spans)


def _may_be_spans(value: Any) -> bool:
    """A text's own classes are a list of names."""
    return isinstance(value, list) and not (value and all(isinstance(item, str) for item in value))


def _begins_with_span(value: Any) -> bool:
    match value:
        case [[int(), int(), str()] | {"start": int(), "end": int(), "label": _}, *_]:
            return True
    return False


def _has_no_spans(key: str, value: Any) -> bool:
    """Whether this is a text's own class, or spaCy's empty groups, and so no spans in a form that we do not read."""
    if isinstance(value, dict):
        return not any(value.values())
    return key in ("label", "labels") and not str(value).startswith(("[[", "[{", "[("))


def _is_task(fields: dict[str, Any]) -> bool:
    return isinstance(fields.get("data"), dict)


def has_spans(value: Any, label_key: str | None) -> bool:
    """Whether a record has a place for them."""
    if not isinstance(value, dict):
        return True
    keys = [label_key] if label_key else SPAN_KEYS
    groups = value["spans"] if isinstance(value.get("spans"), dict) else {}
    return _is_task(value) or label_key in groups or any(_may_be_spans(value.get(key)) for key in keys)


class ExportReader:
    """`text_key` and `label_key` name a record's fields, where the usual ones will not do."""

    def __init__(self, text_key: str | None = None, label_key: str | None = None) -> None:
        self.text_key = text_key
        self.label_key = label_key
        self.doubts: Counter[str] = Counter()
        self.first_doubts: dict[str, str] = {}
        self.by_task: dict[str, list[Stretch]] = {}  # Label Studio's JSON-MIN has a record for each annotation

    def _doubt(self, problem: str, record: Record) -> None:
        self.doubts[problem] += 1
        self.first_doubts.setdefault(problem, record.where)

    def _fields(self, record: Record) -> dict[str, Any]:
        match record.value:
            case dict(fields):
                return fields
            case [str(text), dict(fields)]:
                return fields | {self.text_key or "text": text}
            case [str(text), list(spans)]:
                return {self.text_key or "text": text, self.label_key or "entities": spans}
        raise record.error(f"{reprlib.repr(record.value)} is not a record with a text and its spans")

    def text_of(self, record: Record) -> str:
        fields = self._fields(record)
        keys: Any = TEXT_KEYS
        if _is_task(fields):  # its project names the field, so a lone string will do
            fields = fields["data"]
            strings = [key for key, value in fields.items() if isinstance(value, str)]
            keys = strings if len(strings) == 1 else keys
        for key in [self.text_key] if self.text_key else keys:
            if isinstance(fields.get(key), str):
                return fields[key]
            if key in fields and not isinstance(fields[key], dict):
                raise record.error(f"its {key!r} is {reprlib.repr(fields[key])}, and not a string")
        found = reprlib.repr(list(fields))
        raise record.error(f"it has no text. Of its keys, {found}, name the text's with text_key= or --columns")

    def _regions(self, annotation: dict[str, Any], record: Record) -> list[Any]:
        """Those of Label Studio's results that are spans."""
        results = annotation.get("result") or []
        if not isinstance(results, list) or not all(isinstance(result, dict) for result in results):
            raise record.error("an annotation's result is not a list of objects")
        chosen = [result for result in results if self.label_key in (None, result.get("from_name"))]
        values = [result["value"] for result in chosen if isinstance(result.get("value"), dict)]
        if any(kind in value for value in values for kind in ("hypertextlabels", "paragraphlabels")):
            raise record.error("its spans lie in HTML or in paragraphs, and only those of the Text tag can be read")
        return [value for value in values if "labels" in value or value.keys() >= {"taxonomy", "start"}]

    def _task_spans(self, task: dict[str, Any], record: Record) -> list[Any] | None:
        """None for a task that nobody has annotated."""
        annotations = task.get("annotations", task.get("completions")) or []
        if not isinstance(annotations, list) or not all(isinstance(each, dict) for each in annotations):
            raise record.error("its annotations are not a list of objects")
        done = [each for each in annotations if not each.get("was_cancelled")]
        rivals = [self._regions(each, record) for each in [each for each in done if each.get("ground_truth")] or done]
        if len({tuple(_read_spans(regions, record)) for regions in rivals}) > 1:
            self._doubt(RIVALS, record)
        return rivals[0] if rivals else None

    def _listed_spans(self, fields: dict[str, Any], record: Record) -> list[Any]:
        if isinstance(fields.get("spans"), dict):  # spaCy's named groups
            fields = fields["spans"] | {
                key: value for key, value in fields.items() if key != "spans" or not self.label_key
            }
        if not self.label_key and fields.keys().isdisjoint(SPAN_KEYS) and any(map(_begins_with_span, fields.values())):
            self._doubt(STRAY, record)
        keys = [key for key in ([self.label_key] if self.label_key else SPAN_KEYS) if fields.get(key)]
        filled = [key for key in keys if _may_be_spans(fields[key])]
        if len(filled) > 1:
            raise record.error(f"it has spans under {filled}. Name one of them with label_key= or --label")
        for key in keys if not filled else ():
            if not _has_no_spans(key, fields[key]):
                problem = f"its {key!r} is {reprlib.repr(fields[key])}, and not a list of spans"
                raise record.error(f"{problem}. label_key= or --label names another key, or a group of spans")
        return fields[filled[0]] if filled else []

    def read(self, record: Record) -> Annotated | None:
        """None for a record that was rejected, skipped or never annotated."""
        fields = self._fields(record)
        if fields.get("answer") in ("reject", "ignore"):
            return None
        items = self._task_spans(fields, record) if _is_task(fields) else self._listed_spans(fields, record)
        if items is None:
            return None
        if fields.get("_view_id") == "ner":
            self._doubt(BINARY, record)
        spans = _read_spans(items, record)
        is_minimal = "annotation_id" in fields and "id" in fields
        if is_minimal and (first := self.by_task.setdefault(repr(fields["id"]), spans)) is not spans:
            if first != spans:
                self._doubt(RIVALS, record)
            return None
        is_from_python = isinstance(record.value, list) or "ents" in fields
        tokens = [quote for quote in _quotes(fields.get("tokens")) if _is_wide(quote)]
        return Annotated(self.text_of(record), spans, _quotes(items) + tokens, record, is_from_python)

    def was_done(self, given: Annotated) -> bool:
        """Once all are read. In JSON-MIN, a task that nobody has annotated has only its data."""
        return not self.by_task or bool(given.spans) or "annotation_id" in given.record.value
