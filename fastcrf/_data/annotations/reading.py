"""Texts and their spans, from the JSON that annotation tools export."""

import os
import warnings
from collections.abc import Iterable
from typing import NamedTuple

from ..._core.files import FilePath
from ..text_file import open_bytes
from .annotation_formats import ExportReader, has_spans
from .json_records import Record, read_records
from .offset_units import UNITS, in_characters
from .token_records import has_tokens

Spans = list[list[tuple[int, int, str]]]


class Annotations(NamedTuple):
    texts: list[str]
    spans: Spans
    places: list[str]  # of each text in its file


def collect(records: Iterable[Record], name: str, reader: ExportReader, units: str | None) -> Annotations:
    kept = []
    is_labelled = False
    for record in records:
        if has_tokens(record, None):
            raise record.error("it has tokens and their labels, not spans. Pass those to CRF.fit, or use fastcrf train")
        is_labelled = is_labelled or has_spans(record.value, reader.label_key)
        if given := reader.read(record):
            kept.append(given)
    kept = list(filter(reader.was_done, kept))
    if not kept:
        raise ValueError(f"{name} has no annotated text: it is empty, or all were rejected, skipped or left undone")
    if not is_labelled or (reader.label_key and not any(given.spans for given in kept)):
        raise kept[0].record.error("no record has a list of spans. Name their key with label_key= or --label")
    spans: Spans = [[(start, end, label) for start, end, label in row] for row in in_characters(kept, units)]
    for problem, count in reader.doubts.items():
        warnings.warn(f"{reader.first_doubts[problem]}: {count:,} text(s) {problem}", stacklevel=3)
    return Annotations([given.text for given in kept], spans, [given.record.where for given in kept])


def read_annotations(
    path: FilePath,
    *,
    encoding: str = "utf-8",
    units: str | None = None,
    text_key: str | None = None,
    label_key: str | None = None,
) -> tuple[list[str], Spans]:
    """Read texts and their entities from an export of doccano, Prodigy or Label Studio, or from spaCy's records.

    Texts that were rejected, skipped or never annotated are left out, where the export says so.

    Parameters
    ----------
    path : path
        JSON Lines, or one JSON array. A name that ends in .gz is unpacked.
    encoding : str, default="utf-8"
        The file's encoding.
    units : {"characters", "utf-16"}, default=None
        What the file's offsets count. The two differ only after an emoji or another character beyond U+FFFF. By default
        the file must show which it is, or else that is an error.
    text_key, label_key : str, default=None
        The keys of a record's text and of its spans, where they are not the usual ones. In a task of Label Studio,
        `label_key` is the name of a Labels tag.

    Returns
    -------
    texts : list of str
    spans : list of lists
        For each text, its entities in order, as (start, end, label). An entity is `text[start:end]`.

    Raises
    ------
    ValueError
        For a record that cannot be read, or whose offsets do not fit its text. The message names the record.

    Examples
    --------
    >>> import pathlib, fastcrf
    >>> _ = pathlib.Path("export.jsonl").write_text('{"text": "Ana sings.", "label": [[0, 3, "PER"]]}')
    >>> fastcrf.read_annotations("export.jsonl")
    (['Ana sings.'], [[(0, 3, 'PER')]])
    """
    if not isinstance(units, str | None) or units not in (None, *UNITS):
        raise ValueError(f"units must be {' or '.join(map(repr, UNITS))}, or None, not {units!r}")
    if not isinstance(text_key, str | None) or not isinstance(label_key, str | None):
        raise ValueError("text_key and label_key must each be a str or None")
    name = os.fspath(path)
    with open_bytes(path) as file:
        return collect(read_records(file, name, encoding), name, ExportReader(text_key, label_key), units)[:2]
