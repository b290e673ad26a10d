"""Label Studio's tasks, and the flat records of its JSON-MIN and CSV."""

import re
from typing import Any

from .annotation_formats import Annotation, is_quoted, quote_of, read_spans
from .records import Record

_STORED_ELSEWHERE = re.compile(
    r"/data/(upload/|local-files/?\?)\S.*|(s3|gs|azure-blob)://\S+|https?://\S+\.(txt|html?)(\?\S*)?"
)
OUR_PREDICTION = {"model_version": "fastcrf"}
BOOKKEEPING = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")


def is_task(fields: dict[str, Any]) -> bool:
    return isinstance(fields.get("data"), dict)


def data_of(fields: dict[str, Any]) -> dict[str, Any]:
    """Give the fields that hold a record's text, which for a task are those of its data."""
    return fields["data"] if is_task(fields) else fields


def are_regions(value: Any) -> bool:
    """Tell whether a field of a flat record has the results of a Labels tag."""
    match value:
        case [
            {"start": _, "end": _, "labels": list()} | {"start": _, "hypertextlabels": _} | {"paragraphlabels": _},
            *_,
        ]:
            return True
    return False


def _is_for_another_field(region: dict[str, Any], to_name: Any, data: dict[str, Any], text_key: str) -> bool:
    """Tell whether a region marks another text of its task. A tag need not be named as its field, so quotes count."""
    if to_name == text_key:
        return False
    others = {key: text for key, text in data.items() if key != text_key and isinstance(text, str)}
    quotes = quote_of(region)
    fits_here = bool(quotes) and is_quoted(data[text_key], quotes[0])
    if isinstance(to_name, str) and to_name in others:
        return not fits_here or is_quoted(others[to_name], quotes[0])
    return bool(quotes) and not fits_here and any(is_quoted(text, quotes[0]) for text in others.values())


def annotation_of(results: list[tuple[Any, Any]], data: dict[str, Any], text_key: str, record: Record) -> Annotation:
    """Read one annotation. Each result is its value, and the name of the tag that it marks if that is known."""
    text = data[text_key]
    values = [(value, to_name) for value, to_name in results if isinstance(value, dict)]
    if any(kind in value for value, _ in values for kind in ("hypertextlabels", "paragraphlabels")):
        raise record.error("its spans lie in HTML or in paragraphs, and only those of the Text tag can be read")
    regions = [
        (value, to_name) for value, to_name in values if "labels" in value or value.keys() >= {"taxonomy", "start"}
    ]
    spans, quotes = read_spans(
        [each for each, name in regions if not _is_for_another_field(each, name, data, text_key)], record
    )
    if _STORED_ELSEWHERE.fullmatch(text) and not (quotes and all(is_quoted(text, quote) for quote in quotes)):
        problem = f"the export does not hold the text, but only its address, {text[:80]!r}"
        raise record.error(f"{problem}. Put each file's text in the place of its address")
    return Annotation(text, spans, quotes, record)


def _objects(value: Any, what: str, record: Record) -> list[dict[str, Any]]:
    if not isinstance(value or [], list) or not all(isinstance(each, dict) for each in value or []):
        raise record.error(f"{what} not a list of objects")
    return value or []


def _annotations_of(task: dict[str, Any], record: Record) -> list[dict[str, Any]]:
    """List a task's annotations. Only in a file that we wrote, and that nobody has exported, do predictions count."""
    if task.keys().isdisjoint(["annotations", "completions"]) and isinstance(task.get("predictions"), list):
        listed = (each for each in task["predictions"] if isinstance(each, dict))
        return [each for each in listed if each.get("model_version") == OUR_PREDICTION["model_version"]]
    return _objects(task.get("annotations", task.get("completions")), "its annotations are", record)


def finished_annotations(task: dict[str, Any], record: Record) -> list[tuple[list[dict[str, Any]], bool]]:
    """List the results of each annotation that was not skipped, and whether it is the ground truth."""
    return [
        (
            _objects(each.get("result"), "an annotation's result is", record),
            bool(each.get("ground_truth") or each.get("honeypot")),
        )
        for each in _annotations_of(task, record)
        if not (each.get("was_cancelled") or each.get("skipped"))
    ]


def read_task(task: dict[str, Any], text_key: str, tag: str | None, record: Record) -> list[Annotation]:
    """Read a task's annotations. `tag` is the name of one Labels tag, or None for all."""
    annotations = []
    for results, is_ground_truth in finished_annotations(task, record):
        chosen = [(each.get("value"), each.get("to_name")) for each in results if tag in (None, each.get("from_name"))]
        found = annotation_of(chosen, task["data"], text_key, record)
        annotations.append(found._replace(task=record.place, is_ground_truth=is_ground_truth))
    return annotations


def read_flat_record(fields: dict[str, Any], text_key: str, tag: str | None, record: Record) -> Annotation:
    """Read a record of JSON-MIN or a row of CSV, which has a field for each tag that was used."""
    regions = [each for key, value in fields.items() if tag in (None, key) and are_regions(value) for each in value]
    return annotation_of([(region, None) for region in regions], fields, text_key, record)
