"""Texts and their spans, from whatever annotation tools export."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..._core.errors import InputError, Place, Remedy, advised, remedies_of
from ..._core.files import FilePath
from ..columns.options import Column, TableOptions
from ..columns.table_layout import Layout, Purpose, find_layout
from ..columns.token_file import TokenFile
from ..file_kinds import JSON_SUFFIXES, begins_as_json, has_suffix
from ..text_file import TextFile, open_text
from .agreement import merge_annotations
from .annotation_formats import Annotation, begins_with_span
from .brat import read_brat
from .documents import read_documents
from .export_reader import ExportReader
from .json_records import read_records
from .offset_units import UNITS, in_characters
from .records import BadRecords, Export, Record
from .spacy_file import read_spacy_file
from .span_checks import check_shift, check_spans
from .text_table import read_text_table
from .token_records import has_tokens

Spans = list[list[tuple[int, int, str | None]]]
JSON_PREVIEW = 1 << 20


class Annotations(NamedTuple):
    texts: list[str]
    spans: Spans
    places: list[Place]  # of each text in its file


def _no_spans_error(record: Record, label_key: str | None) -> InputError:
    fields = record.value if isinstance(record.value, dict) else {}
    keys = [key for key, value in fields.items() if begins_with_span(value)] or [...]
    remedies = [Remedy("To name their key", {"label_key": key}) for key in keys[:3]]
    return record.error("no record has a list of spans" + (f" under {label_key!r}" if label_key else ""), *remedies)


def collect(export: Export, bad: BadRecords, units: str | None, verbatim: bool) -> Annotations:
    """Read all of an export, and give one list of spans for each text that was annotated."""
    records = list(export.records)
    reader = ExportReader(export.text_key, export.label_key, records)
    annotations: list[Annotation] = []
    for record in records:
        try:
            if not export.text_key and has_tokens(record, None, export.label_key):
                raise record.error(
                    "it has tokens and their labels, not spans. Pass those to CRF.fit, or use fastcrf train"
                )
            annotations += reader.read(record)
        except InputError as error:
            bad.add(error)
    is_unlabelled = not reader.has_seen_spans and (annotations or reader.n_without_spans)
    if is_unlabelled or (export.label_key and annotations and not bad.count and not reader.has_label_key(records)):
        raise _no_spans_error(records[0], export.label_key)

    annotations = in_characters(merge_annotations(annotations, bad), units, bad)
    if not verbatim:
        check_shift(annotations, units is not None)
    kept = []
    for given in annotations:
        try:
            check_spans(given)
            kept.append(given)
        except InputError as error:
            bad.add(error)
    bad.settle(has_others=bool(kept))
    if not kept:
        raise Place(export.name).error(
            "it has no annotated text: it is empty, or all were rejected, skipped or left undone"
        )
    spans: Spans = [[(start, end, label) for start, end, label in given.spans] for given in kept]
    return Annotations([given.text for given in kept], spans, [given.record.place for given in kept])


def is_json(file: TextFile) -> bool:
    """Tell whether a file is named as JSON, or begins as its records do. A live pipe must show it in its first line."""
    if has_suffix(file.name, *JSON_SUFFIXES):
        return True
    for text in file.previews(JSON_PREVIEW if file.is_live else 1 << 14):
        if begins_as_json(text):
            return True
        if text.strip(" \t\n[{") and ("\n" in text.lstrip(" \t\n[{") or text.lstrip()[0] not in "[{"):
            break
    return False


def stored_export(path: str, encoding: str, label_key: Column | None, bad: BadRecords) -> Export | None:
    """Open an export that is not one text file: a folder of brat, or a corpus of spaCy. For any other it gives None."""
    if os.path.isdir(path) or (has_suffix(path, ".ann") and os.path.isfile(path)):
        return Export(path, read_brat(path, encoding, bad))
    if has_suffix(path, ".spacy"):
        group = None if label_key is None else str(label_key)
        return Export(path, read_spacy_file(path, group, bad), None, group)
    return None


def json_export(
    file: TextFile, text_key: Column | None, label_key: Column | None, bad: BadRecords, likely_key: str | None = None
) -> Export:
    """Open a JSON file. `likely_key` is one that may have the text, where `text_key` is not known."""
    text, label = (None if key is None else str(key) for key in (text_key, label_key))
    return Export(file.name, read_records(file, bad, text or likely_key), text, label)


def table_export(
    file: TextFile,
    layout: Layout,
    options: TableOptions,
    text_key: Column | None,
    label_key: Column | None,
    bad: BadRecords,
    needs_labels: bool = True,
) -> Export:
    """Open a table of texts, or a column file as documents."""
    if layout.has_texts:
        return read_text_table(file, layout, text_key, label_key, bad)
    return Export(file.name, read_documents(TokenFile(file, layout, options), text_key, label_key, needs_labels))


@contextmanager
def _rewording_remedies() -> Iterator[None]:
    """Word the remedies for a table as `read_annotations` takes them."""
    try:
        yield
    except InputError as error:
        remedies = []
        for remedy in remedies_of(error):
            options = dict(remedy.options)
            if "columns" in options:
                columns = options.pop("columns")
                options["text_key"] = columns[0] if isinstance(columns, list) else columns
            if "label" in options:
                options["label_key"] = options.pop("label")
            if options.get("label_key", True) is not None:
                remedies.append(remedy._replace(options=options))
        raise advised(error, remedies) from None


def read_annotations(
    path: FilePath,
    *,
    encoding: str = "utf-8",
    units: str | None = None,
    text_key: Column | None = None,
    label_key: Column | None = None,
    errors: str = "raise",
    verbatim: bool = False,
    sep: str | None = None,
    header: bool | None = None,
    group: Column | None = None,
    unknown: str | None = None,
    quoting: bool | None = None,
) -> tuple[list[str], Spans]:
    """Read texts and their entities, as doccano, Prodigy, Label Studio, brat, spaCy and other tools save them.

    Texts that were rejected, skipped or never annotated are left out. Where a text has several annotators, a ground
    truth wins, and otherwise each span that over half of them have marked.

    Parameters
    ----------
    path : path
        JSON or JSON Lines; a table with a text and its spans in each row; a folder of brat; a .spacy file; or a column
        file, whose documents or sentences become texts. A name that ends in .gz is unpacked.
    encoding : str, default="utf-8"
        The file's encoding.
    units : {"characters", "utf-16", "graphemes"}, default=None
        What the file's offsets count. They differ only after an emoji, a combining accent or CR LF. By default the file
        must show which it is.
    text_key, label_key : str or int, default=None
        The keys or columns of a record's text and of its spans, where they are not the usual ones. For Label Studio,
        `label_key` is the name of a Labels tag, and for spaCy that of a group of spans.
    errors : {"raise", "skip"}, default="raise"
        "raise" counts the records that cannot be read, and shows the first few. "skip" leaves them out, and says how
        many they were in a warning.
    verbatim : bool, default=False
        Takes offsets as they are, even if they all seem to be shifted, and a column file's labels as they are spelled.
    sep, header, group, unknown, quoting
        For a table, as in `read_conll`.

    Returns
    -------
    texts : list of str
    spans : list of lists
        For each text, its entities in order, as (start, end, label). An entity is `text[start:end]`. Spans may
        overlap, and the label None marks a stretch whose entities are not known.

    Raises
    ------
    InputError
        For records that cannot be read, or whose offsets do not fit their text.

    Examples
    --------
    >>> import pathlib, fastcrf
    >>> _ = pathlib.Path("export.jsonl").write_text('{"text": "Ana sings.", "label": [[0, 3, "PER"]]}')
    >>> fastcrf.read_annotations("export.jsonl")
    (['Ana sings.'], [[(0, 3, 'PER')]])
    """
    if not isinstance(units, str | None) or units not in (None, *UNITS):
        raise ValueError(f"units must be {', '.join(map(repr, UNITS))} or None, not {units!r}")
    if not isinstance(text_key, str | int | None) or not isinstance(label_key, str | int | None):
        raise ValueError("text_key and label_key must each be a str, a column's number or None")
    options = TableOptions(encoding, sep, header, group, unknown, quoting, verbatim).checked()
    bad = BadRecords(errors)
    with _rewording_remedies():
        if export := stored_export(os.fspath(path), encoding, label_key, bad):
            return collect(export, bad, units, verbatim)[:2]
        with open_text(path, encoding) as file:
            if not options.describes_a_table and is_json(file):
                export = json_export(file, text_key, label_key, bad)
            else:
                layout = find_layout(file, options, Purpose(named=(text_key, label_key)))
                export = table_export(file, layout, options, text_key, label_key, bad)
            return collect(export, bad, units, verbatim)[:2]
