"""JSON records that have a list of tokens and a label for each, as those of Hugging Face's datasets do."""

import reprlib
from typing import Any

from .annotation_formats import SPAN_KEYS
from .json_records import Record

LABEL_KEYS = ("ner_tags", "tags", "labels", "label", "ner")


def _is_list_of(value: Any, *kinds: type) -> bool:
    return isinstance(value, list) and all(type(item) in kinds for item in value)


def has_tokens(record: Record, token_key: str | None) -> bool:
    """And no spans, which would go with its text."""
    fields = record.value
    if not isinstance(fields, dict) or not _is_list_of(fields.get(token_key or "tokens"), str):
        return False
    is_labelled = any(fields.get(key) and _is_list_of(fields[key], str, int) for key in LABEL_KEYS)
    return is_labelled or "text" not in fields or not any(isinstance(fields.get(key), list) for key in SPAN_KEYS)


def tokens_of(record: Record, token_key: str | None) -> list[str]:
    key = token_key or "tokens"
    if not isinstance(record.value, dict) or not _is_list_of(record.value.get(key), str):
        raise record.error(f"it has no list of strings under {key!r}, though the first record has")
    return record.value[key]


def labels_of(record: Record, n_tokens: int, label_key: str | None) -> list[Any]:
    fields = record.value
    keys = [
        key for key in ([label_key] if label_key else LABEL_KEYS) if _is_list_of(fields.get(key), str, int, type(None))
    ]
    if not keys:
        raise record.error(f"it has no labels. Of its keys, {reprlib.repr(list(fields))}, name theirs with --label")
    labels = fields[keys[0]]
    if len(labels) != n_tokens:
        raise record.error(f"it has {n_tokens} tokens, but {len(labels)} labels under {keys[0]!r}")
    return labels
