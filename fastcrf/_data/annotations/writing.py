"""Texts and their spans, as doccano and Label Studio import them."""

import gzip
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ..._core.checks import as_list, iterate
from ..._core.files import FilePath, write_atomically
from ..._core.in_step import in_step
from ..._labels.entities import Entity, LabelledSpan, spans_in_text, text_error
from ..file_kinds import is_gzipped
from ..texts import iterate_texts
from .label_studio import OUR_PREDICTION
from .offset_units import UNITS_KEY, UTF_16, to_utf_16

# A cell of a table may hold a set, as Python prints one.
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=list)


def json_line(record: dict[str, Any]) -> bytes:
    """Write one line of JSON. A lone surrogate becomes JSON's own escape for it."""
    return (_ENCODER.encode(record) + "\n").encode("utf-8", "backslashreplace")


class Prediction(NamedTuple):
    """A prediction is a text with the spans that a person is to correct."""

    text: str
    spans: list[LabelledSpan]
    probabilities: dict[Any, float]  # of the spans that have one
    fields: dict[str, Any]  # of its record, beside the text
    confidence: float | None = None


def _beside(fields: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Keep a record's fields beside those of the format. One that has the name of such a field gets another."""
    return own | {f"source_{key}" if key in own else key: value for key, value in fields.items()}


def _for_doccano(given: Prediction) -> dict[str, Any]:
    """Make a record whose offsets count as a browser does. doccano keeps any further field, and exports it again."""
    convert = to_utf_16(given.text)
    spans = [[convert(start), convert(end), label] for start, end, label in given.spans]
    own = {"text": given.text, "label": spans, UNITS_KEY: UTF_16}
    return _beside(given.fields, own if given.confidence is None else own | {"score": given.confidence})


def _for_label_studio(given: Prediction) -> dict[str, Any]:
    """Make a task for the tags of its template for named entities. Its offsets count characters."""
    regions = []
    for number, span in enumerate(given.spans):
        value = {
            "start": span.start,
            "end": span.end,
            "text": given.text[span.start : span.end],
            "labels": [span.label],
        }
        region = {"id": f"span{number}", "from_name": "label", "to_name": "text", "type": "labels", "value": value}
        regions.append(region | {"score": given.probabilities[span]} if span in given.probabilities else region)
    prediction: dict[str, Any] = OUR_PREDICTION | {"result": regions}
    if given.confidence is not None:
        prediction["score"] = given.confidence
    return {"data": _beside(given.fields, {"text": given.text}), "predictions": [prediction]}


class ImportFormat(NamedTuple):
    """An import format has a record on each line. Label Studio wants them in one array."""

    record: Callable[[Prediction], dict[str, Any]]
    start: bytes = b""
    separator: bytes = b""
    end: bytes = b""

    def lines(self, predictions: Iterable[Prediction]) -> bytes:
        return self.separator.join(json_line(self.record(each)) for each in predictions)


IMPORT_FORMATS = {
    "doccano": ImportFormat(_for_doccano),
    "label-studio": ImportFormat(_for_label_studio, b"[", b",", b"]\n"),
}


def prediction_of(text: str, row: Any, number: int) -> Prediction:
    """Check one text's spans. Labels become strings, as both tools need."""
    listed = as_list(row, number) if isinstance(row, Iterator) else row
    spans = [
        span if span.label is None else span._replace(label=str(span.label))
        for span in spans_in_text(text, listed, number)
    ]
    entities = (each for each in listed if isinstance(each, Entity))
    return Prediction(text, spans, {(*each[:2], str(each.label)): each.probability for each in entities}, {})


def write_annotations(path: FilePath, texts: Iterable[str], spans: Iterable[Any], *, format: str = "doccano") -> None:
    """Write texts and their entities to a file that an annotation tool imports, so that a person can correct them.

    `read_annotations` reads the file too. If the writing fails, any file already there is left as it was.

    Parameters
    ----------
    path : path
        The file to create or replace. Name it .jsonl for doccano, and .json for Label Studio.
    texts, spans
        As in `TextCRF.fit`. The entities that a model finds will do as spans.
    format : {"doccano", "label-studio"}, default="doccano"
        Label Studio gets the spans as predictions, for a Labels tag named "label" on a Text tag named "text".

    Raises
    ------
    InputError
        For a span that does not lie in its text, or an unknown stretch in Label Studio's format.

    Examples
    --------
    >>> import fastcrf
    >>> fastcrf.write_annotations("to-correct.jsonl", ["Ana sings."], [[(0, 3, "PER")]])
    >>> fastcrf.read_annotations("to-correct.jsonl")
    (['Ana sings.'], [[(0, 3, 'PER')]])
    """
    if not isinstance(format, str) or format not in IMPORT_FORMATS:
        raise ValueError(f'format must be "doccano" or "label-studio", not {format!r}')
    predictions = []
    for number, (text, row) in enumerate(in_step(iterate_texts(texts), iterate(spans, "spans"), ("texts", "spans"))):
        predictions.append(prediction_of(text, row, number))
        if format == "label-studio" and any(span.label is None for span in predictions[-1].spans):
            raise text_error("Label Studio has no way to mark a stretch as unknown: leave those out", number)
    chosen = IMPORT_FORMATS[format]
    data = chosen.start + chosen.lines(predictions) + chosen.end
    write_atomically(path, gzip.compress(data) if is_gzipped(path) else data)
