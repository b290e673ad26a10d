"""JSON records that have a list of tokens and a label for each, as those of Hugging Face's datasets do."""

import reprlib
from typing import Any

from ..._core.errors import Remedy
from .annotation_formats import SPAN_KEYS, begins_with_span
from .label_studio import are_regions
from .records import Record

LABEL_KEYS = ("ner_tags", "tags", "labels", "label", "ner")
TOOL_KEYS = ("annotation_id", "_input_hash", "answer", "Comments", "relations")  # that annotation tools add


def _is_list_of(value: Any, *kinds: type) -> bool:
    return isinstance(value, list) and all(type(item) in kinds for item in value)


def has_tokens(record: Record, token_key: str | None = None, label_key: str | None = None) -> bool:
    """Tell whether a record is one of tokens. If it was then annotated as a text, the annotator's spans count."""
    fields = record.value
    if not isinstance(fields, dict) or not _is_list_of(fields.get(token_key or "tokens"), str):
        return False
    if token_key or (label_key and fields.get(label_key) and _is_list_of(fields[label_key], str, int)):
        return True
    has_text = any(isinstance(fields.get(key), str) for key in ("text", "full_text"))
    has_spans = any(fields.get(key) == [] or begins_with_span(fields.get(key)) for key in SPAN_KEYS)
    if "annotation_id" in fields or any(map(are_regions, fields.values())):
        return False
    if has_text and (
        label_key or "answer" in fields or fields.get("label") == [] or begins_with_span(fields.get("label"))
    ):
        return False
    is_labelled = any(fields.get(key) and _is_list_of(fields[key], str, int) for key in LABEL_KEYS)
    return not (has_text and has_spans) or (is_labelled and fields.keys().isdisjoint(TOOL_KEYS))


def tokens_of(record: Record, token_key: str | None) -> list[str]:
    key = token_key or "tokens"
    if not isinstance(record.value, dict) or not _is_list_of(record.value.get(key), str):
        raise record.error(f"it has no list of strings under {key!r}, though the first record has")
    return record.value[key]


def key_of_labels(record: Record, label_key: str | None) -> str | None:
    keys = [label_key] if label_key else LABEL_KEYS
    return next((key for key in keys if _is_list_of(record.value.get(key), str, int, type(None))), None)


def labels_of(record: Record, n_tokens: int, label_key: str | None) -> list[Any]:
    key = key_of_labels(record, label_key)
    if key is None:
        problem = f"it has no labels. Its keys are {reprlib.repr(list(record.value))}"
        raise record.error(problem, Remedy("To name theirs", {"label": ...}))
    labels = record.value[key]
    if len(labels) != n_tokens:
        raise record.error(f"it has {n_tokens} tokens, but {len(labels)} labels under {key!r}")
    return labels
