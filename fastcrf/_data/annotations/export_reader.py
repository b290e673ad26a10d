"""Finds the text and the spans in each record of an export."""

import reprlib
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any

from ..._core.errors import InputError, Remedy
from ..._labels.entities import LabelledSpan
from . import label_studio
from .annotation_formats import (
    FORMATS,
    SPAN_KEYS,
    TAGGED,
    TEXT_KEYS,
    Annotation,
    Quote,
    begins_with_span,
    formats_for,
    is_quoted,
    quote_of,
    read_spans,
)
from .label_studio import are_regions, is_task
from .offset_units import CHARACTERS, UNITS, UNITS_KEY
from .records import Record

N_SURVEYED = 200  # records whose quotes choose among the fields that may be the text


def may_be_spans(value: Any) -> bool:
    """Tell whether a value is a list, and not one of names, which would be a text's own classes."""
    return isinstance(value, list) and not (value and all(isinstance(item, str) for item in value))


def _holds_no_spans(key: str, value: Any) -> bool:
    """Tell whether a value is a text's own class or spaCy's empty groups, and so hides no spans in an unread form."""
    if isinstance(value, dict):
        return not any(value.values())
    return key in ("label", "labels") and not str(value).startswith(("[[", "[{", "[("))


def _was_annotated(fields: dict[str, Any]) -> bool:
    """Tell whether a record shows that it was annotated, as some tools leave out a list of spans that is empty."""
    metadata = fields.get("metadata")
    is_done = isinstance(metadata, dict) and metadata.get("status") == "done"
    has_marks = any(fields.get(key) is not None for key in ("annotation_id", "annotator", "intent"))
    return fields.get("answer") == "accept" or has_marks or is_done


def _is_wide(token: Quote) -> bool:
    """Tell whether a token is an emoji or the like, whose length shows the units. Others may be pieces, as ##ing is."""
    start, end, text = token
    return len(text) == 1 and text > "\uffff" and start < end


def _in_characters(spans: list[LabelledSpan], words: list[str], record: Record) -> list[LabelledSpan]:
    """Place spans that count tokens, and include their last, in those tokens joined by spaces."""
    starts = list(accumulate((len(word) + 1 for word in words), initial=0))
    for span in spans:
        if not 0 <= span.start <= span.end < len(words):
            raise record.error(f"the span {tuple(span)} does not lie in the {len(words)} tokens")
    return [LabelledSpan(starts[first], starts[last + 1] - 1, label) for first, last, label in spans]


def _quotes_in(value: Any, depth: int = 6) -> Iterable[Quote]:
    """Find the quotes of the spans, wherever a record has them."""
    if isinstance(value, dict) and ("labels" in value or "label" in value):
        yield from quote_of(value)
    if depth and isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _quotes_in(inner, depth - 1)


class ExportReader:
    """A reader finds the text and the annotations in each record of one export.

    `text_key` and `label_key` name a record's fields, where the usual ones will not do.

    `records` are all those of the file, where it is read whole. Some choices hold for a whole file.
    """

    def __init__(
        self, text_key: str | None = None, label_key: str | None = None, records: Sequence[Record] = ()
    ) -> None:
        self.text_key = text_key
        self.label_key = label_key
        objects = [record.value for record in records if isinstance(record.value, dict)]
        self.has_regions = any(are_regions(value) for fields in objects for value in fields.values())
        self.quoted_key = None if text_key else self._quoted_key(objects[:N_SURVEYED])
        self.has_seen_spans = False  # or a place for them
        self.n_without_spans = 0  # of the records that were refused for that

    def _quoted_key(self, objects: list[dict[str, Any]]) -> str | None:
        """Find the one field that the spans' quotes are from."""
        keys = set()
        for fields in objects:
            texts = {key: text for key, text in label_studio.data_of(fields).items() if isinstance(text, str)}
            if texts.keys().isdisjoint(TEXT_KEYS):
                quotes = list(_quotes_in(fields))
                keys |= {key for key, text in texts.items() if any(is_quoted(text, quote) for quote in quotes)}
        return keys.pop() if len(keys) == 1 else None

    def has_label_key(self, records: Sequence[Record]) -> bool:
        """Tell whether `label_key` names a field, a group or a tag of any record."""

        def has_it(value: Any, depth: int = 5) -> bool:
            if isinstance(value, dict) and (self.label_key in value or value.get("from_name") == self.label_key):
                return True
            if depth <= 0 or not isinstance(value, dict | list):
                return False
            inner = value.values() if isinstance(value, dict) else value
            return any(has_it(each, depth - 1) for each in inner)

        return any(isinstance(record.value, list) or has_it(record.value) for record in records)

    def fields_of(self, record: Record) -> dict[str, Any]:
        """Give a record as an object. spaCy's are pairs."""
        match record.value:
            case dict(fields):
                return fields
            case [str(text), dict(fields)]:
                return {self.text_key or "text": text} | fields
            case [str(text), list(spans)]:
                return {self.text_key or "text": text, self.label_key or TAGGED: spans}
        raise record.error(f"{reprlib.repr(record.value)} is not a record with a text and its spans")

    def _key_of_text(self, fields: dict[str, Any], record: Record) -> str:
        data = label_studio.data_of(fields)
        strings = [key for key, value in data.items() if isinstance(value, str) and key not in label_studio.BOOKKEEPING]
        keys = [self.text_key] if self.text_key else [*TEXT_KEYS, self.quoted_key]
        if not self.text_key and len(strings) == 1 and (is_task(fields) or "annotation_id" in fields):
            keys = strings  # its project names the field
        present = [key for key in keys if key in data and not isinstance(data[key], dict)]
        if key := next((key for key in present if isinstance(data[key], str)), present[0] if present else None):
            return key
        remedies = [Remedy(f"If that is {key!r}", {"text_key": key}) for key in strings[:3]]
        raise record.error(f"it has no text under {keys[0]!r}. Its keys are {reprlib.repr(list(data))}", *remedies)

    def text_of(self, record: Record) -> str | None:
        """Give a record's text, or None where that is null. A list of tokens is joined by spaces."""
        fields = self.fields_of(record)
        key = self._key_of_text(fields, record)
        text = label_studio.data_of(fields)[key]
        if key == "tokenized_text" and isinstance(text, list) and all(isinstance(word, str) for word in text):
            return " ".join(text)
        if isinstance(text, str | None):
            return text
        raise record.error(f"its {key!r} is {reprlib.repr(text)}, and not a string")

    def without_spans(self, record: Record) -> dict[str, Any]:
        """Give all the fields of a record but its own spans."""

        def has_spans(key: str, value: Any) -> bool:
            if key in (self.label_key, TAGGED, UNITS_KEY) or are_regions(value):
                return True
            if is_task(fields):
                return key in ("annotations", "completions")
            is_grouped = key == "spans" and isinstance(value, dict)
            return key in SPAN_KEYS and (is_grouped or value == [] or begins_with_span(value))

        fields = self.fields_of(record)
        return {key: value for key, value in fields.items() if not has_spans(key, value)}

    def _key_of_spans(self, fields: dict[str, Any], text_key: str, record: Record) -> str | None:
        """Find the key of a record's list of spans, if it has one."""
        formats = FORMATS if self.text_key else formats_for(text_key)
        usual = dict.fromkeys([*(key for each in formats for key in each.span_keys), TAGGED])
        if text_key != "tokenized_text":
            usual.pop("ner", None)  # its offsets count tokens
        keys = [key for key in ([self.label_key] if self.label_key else usual) if fields.get(key) is not None]
        filled = [key for key in keys if fields[key] and may_be_spans(fields[key])]
        if len(filled) > 1:
            remedies = [Remedy(f"To read {key!r}", {"label_key": key}) for key in filled]
            raise record.error(f"it has spans under {filled}", *remedies)
        if filled:
            return filled[0]
        for key in keys:
            if fields[key] and not _holds_no_spans(key, fields[key]):
                groups = list(fields[key])[:3] if isinstance(fields[key], dict) and key == "spans" else []
                remedies = [Remedy(f"To read the group {group!r}", {"label_key": group}) for group in groups]
                raise record.error(f"its {key!r} is {reprlib.repr(fields[key])}, and not a list of spans", *remedies)
        return next((key for key in keys if fields[key] == []), None)

    def _no_spans_error(self, fields: dict[str, Any], text_key: str, record: Record) -> InputError:
        self.n_without_spans += 1
        if stray := next((key for key, value in fields.items() if begins_with_span(value)), None):
            if stray in SPAN_KEYS and stray != "ner" and not self.label_key:
                problem = f"no tool has its text under {text_key!r} and its spans under {stray!r}"
                return record.error(problem, Remedy("If all records do", {"text_key": text_key}))
            return record.error(f"its spans are under {stray!r}, unlike those of other records. Rename that key")
        problem = "it has no list of spans, so it may never have been annotated"
        return record.error(f'{problem}. If it has no entities, give it "{self.label_key or "label"}": []')

    def _read_span_list(self, fields: dict[str, Any], text: str, text_key: str, record: Record) -> list[Annotation]:
        if self.label_key and isinstance(fields.get("spans"), dict):  # spaCy's named groups
            fields = fields["spans"] | {key: value for key, value in fields.items() if key != "spans"}
        key = self._key_of_spans(fields, text_key, record)
        self.has_seen_spans = self.has_seen_spans or key is not None
        if key is None and not _was_annotated(fields):
            if text_key == "content" and "annotation" in fields:  # as DataTurks writes a text that was not done
                return []
            raise self._no_spans_error(fields, text_key, record)
        if fields.get("_view_id") == "ner" and fields.get(TAGGED) is None:
            problem = "it is from Prodigy's yes-or-no interface, which does not ask about all of a text's entities"
            raise record.error(f"{problem}. Complete such records with the recipe ner.silver-to-gold")
        spans, quotes = read_spans(fields[key] if key else [], record)
        if text_key == "tokenized_text" and key != TAGGED:
            spans = _in_characters(spans, fields[text_key], record)
        tokens = fields["tokens"] if isinstance(fields.get("tokens"), list) else []
        quotes += [quote for token in tokens for quote in quote_of(token) if _is_wide(quote)]
        is_from_python = isinstance(record.value, list) or any(
            each.counts_characters and each.text_key == text_key and fields.keys() & each.span_keys
            for each in formats_for(text_key)
        )
        stated = fields[UNITS_KEY] if fields.get(UNITS_KEY) in UNITS else None
        return [Annotation(text, spans, quotes, record, CHARACTERS if is_from_python else stated)]

    def read(self, record: Record) -> list[Annotation]:
        """Read a record's annotations. It has none if it was rejected, skipped or never annotated."""
        fields = self.fields_of(record)
        is_tagged = (
            TAGGED in fields and not self.has_regions and fields.keys().isdisjoint(["annotations", "completions"])
        )
        is_undone = fields.get("annotation_id", True) is None and not is_tagged
        if fields.get("answer") in ("reject", "ignore") or fields.get("was_cancelled") is True or is_undone:
            return []
        if is_task(fields) and not is_tagged and not label_studio.finished_annotations(fields, record):
            return []
        text_key = self._key_of_text(fields, record)
        text = self.text_of(record)
        if text is None and fields.get(TAGGED, []) is None:
            return []
        if text is None:
            raise record.error(f"its {text_key!r} is None, and not a string")
        if is_task(fields) and not is_tagged:
            self.has_seen_spans = True
            return label_studio.read_task(fields, text_key, self.label_key, record)
        has_regions = any(map(are_regions, fields.values())) or (self.has_regions and "annotation_id" in fields)
        if has_regions and isinstance(fields.get(text_key), str):
            self.has_seen_spans = True
            found = [label_studio.read_flat_record(fields, text_key, self.label_key, record)]
        else:
            found = self._read_span_list(fields, text, text_key, record)
        if "_input_hash" in fields:
            return [each._replace(task=(repr(fields["_input_hash"]), text), is_pass=True) for each in found]
        if "annotation_id" in fields and "id" in fields:
            return [each._replace(task=(repr(fields["id"]), text)) for each in found]
        return found
