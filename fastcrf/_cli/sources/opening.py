"""Tells the kind of DATA, from the options, the model, and the file's name and beginning."""

import glob
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

import click

from ..._data.annotations.annotation_formats import TEXT_KEYS
from ..._data.annotations.label_studio import data_of
from ..._data.annotations.reading import is_json, json_export, stored_export, table_export
from ..._data.annotations.records import BadRecords, Export
from ..._data.annotations.text_table import read_text_table, text_columns
from ..._data.annotations.token_records import has_tokens
from ..._data.columns import cells
from ..._data.columns.column_names import Role
from ..._data.columns.table_layout import Layout, Purpose, find_layout
from ..._data.columns.token_file import TokenFile
from ..._data.file_kinds import COLUMN_SUFFIXES, JSON_SUFFIXES, files_in, has_suffix
from ..._data.text_file import TextFile
from ..expectation import Expectation
from ..options import DataOptions, check_needs
from .source import Source, open_data
from .texts import LineSource, RecordSource, WholeFileSource
from .tokens import AttributeSource, ColumnSource, TokenRecordSource, WordLineSource

BESIDE_TEXTS = (".ann", ".conf")  # the files that brat keeps in a folder of texts


class TaggingOptions(NamedTuple):
    """Tagging options are those of `tag` that bear on the kind of its data."""

    wants_lines: bool  # as with --raw
    writes_texts: bool  # as with --html
    wants_words: bool  # as with --text


class _Opener:
    def __init__(self, path: str, options: DataOptions, expected: Expectation, tagging: TaggingOptions | None) -> None:
        self.common = path, options, expected
        self.options = options
        self.expected = expected
        self.tagging = tagging
        self.bad = BadRecords(options.errors, stops=tagging is not None)
        self.wants_lines = bool(tagging and tagging.wants_lines)
        self.writes_texts = bool(tagging and tagging.writes_texts)
        self.wants_texts = self.wants_lines or self.writes_texts

    def _of_json(self, file: TextFile) -> Source:
        options = self.options
        export = json_export(file, options.text_key, options.label, self.bad, self.expected.keys.text)
        first = next(export.records, None)
        if first is None:
            return RecordSource(*self.common, export, self.bad, file.is_live)
        export = export._replace(records=chain([first], export.records))
        fields = first.value if isinstance(first.value, dict) else {}
        data = data_of(fields)
        if export.text_key is None and self.expected.keys.text in data:
            export = export._replace(text_key=self.expected.keys.text)
        has_own_text = bool(self.tagging) and self.expected.is_of_texts and isinstance(fields.get("text"), str)
        if has_tokens(first, export.text_key, export.label_key) and (export.text_key or not has_own_text):
            return TokenRecordSource(*self.common, export, self.bad)
        return RecordSource(*self.common, export, self.bad, file.is_live)

    def _is_table_of_texts(self, layout: Layout) -> bool:
        """Tell whether a table that is to be tagged has a text in each row, though it has no spans."""
        if not (self.tagging and layout.has_rows and not layout.lists and not layout.is_conllu):
            return False
        if self.wants_texts or self.options.format == "annotations":
            return bool(layout.names) and Role.WORD not in map(layout.role, layout.content)
        key = self.options.text_key if len(self.options.columns or ()) == 1 else self.expected.keys.text
        named = None if key is None else layout.find(key)
        columns = [named.column] if named else text_columns(layout)
        has_words = not named and (Role.WORD in map(layout.role, layout.content) or not layout.names)
        is_prose = any(cells.are_mostly_phrases(layout.sample[column]) for column in columns)
        return self.expected.is_of_texts and is_prose and not has_words and self.options.format is None

    def _of_table(self, file: TextFile) -> Source:
        options, expected = self.options, self.expected
        named = (*(options.columns or ()), options.label)
        if expected.columns:
            purpose = expected.columns.purpose(self.tagging is None, named)
        else:
            may_split = bool if expected.has_macros else None  # into any number of columns
            purpose = Purpose(named=named, may_split=may_split)
        layout = find_layout(file, options.table, purpose)
        export: Export
        if (layout.has_texts and options.format != "columns") or self._is_table_of_texts(layout):
            text, label = (key if key in layout.names else None for key in expected.keys)
            text_key = text if options.text_key is None else options.text_key
            export = read_text_table(
                file, layout, text_key, label if options.label is None else options.label, self.bad
            )
        elif options.format == "annotations" or (options.format is None and self.writes_texts):
            keys = options.text_key, options.label
            export = table_export(file, layout, options.table, *keys, self.bad, needs_labels=self.tagging is None)
        else:
            return ColumnSource(*self.common, TokenFile(file, layout, options.table), purpose)
        return RecordSource(*self.common, export, self.bad, file.is_live)

    def _has_records(self, file: TextFile) -> bool:
        """Tell whether a file is JSON. Under --raw, lines of JSON that have no text are themselves the texts."""
        if self.options.table.describes_a_table and not has_suffix(file.name, *JSON_SUFFIXES):
            return False
        if not is_json(file):
            return False
        if not self.wants_texts or self.options.format or self.options.columns or has_suffix(file.name, *JSON_SUFFIXES):
            return True
        start = next(
            text for text in file.previews(1 << 20) if "\n" in text or not file.is_live or len(text) >= 1 << 20
        )
        return not start.lstrip().startswith("{") or any(
            f'"{key}"' in start for key in (*TEXT_KEYS, self.expected.keys.text)
        )

    def _has_lines(self, file: TextFile) -> bool:
        """Tell whether each line is a text to tag."""
        options = self.options
        names_columns = bool(options.columns) or options.label is not None or options.table.describes_a_table
        if self.tagging is None or options.format or names_columns:
            return False
        needs_texts = self.writes_texts or self.expected.is_of_texts
        return self.wants_lines or (needs_texts and not has_suffix(file.name, *COLUMN_SUFFIXES))

    def of_text_file(self, file: TextFile) -> Source:
        format = self.options.format
        if self.tagging and self.tagging.wants_words:
            return WordLineSource(*self.common, file)
        if format == "crfsuite":
            return AttributeSource(*self.common, file)
        if format in (None, "annotations") and self._has_records(file):
            return self._of_json(file)
        if format == "lines" or self._has_lines(file):
            return LineSource(*self.common, file)
        return self._of_table(file)

    def check(self, source: Source) -> Source:
        """Refuse the options that do not apply to the kind of source that this is."""
        options = self.options
        is_json = source.has_records and has_suffix(source.name, *JSON_SUFFIXES)
        is_plain = isinstance(source, LineSource | WordLineSource | AttributeSource)
        if options.table.describes_a_table and (is_json or is_plain):
            raise click.UsageError("--sep, --header, --group and --quoting are for files with columns")
        check_needs(
            (
                "each of --columns and --label",
                options.columns or options.label is not None,
                "columns or keys, and not plain lines",
                not is_plain,
            ),
            ("--units", options.units, "annotated texts", source.has_texts),
            ("--skip-bad", options.errors == "skip", "records, as in JSON or a table of texts", source.has_records),
        )
        return source


@contextmanager
def open_source(
    path: str, options: DataOptions, expected: Expectation, tagging: TaggingOptions | None = None
) -> Iterator[Source]:
    """Open DATA. Without `tagging` it is opened for its examples."""
    opener = _Opener(path, options, expected, tagging)
    may_be_stored = path != "-" and options.format in (None, "annotations")
    if may_be_stored and (export := stored_export(path, options.table.encoding, options.label, opener.bad)):
        yield opener.check(RecordSource(path, options, expected, export, opener.bad, is_live=False))
        return
    with open_data(path, options.table.encoding, answers_at_once=tagging is not None) as file:
        yield opener.check(opener.of_text_file(file))


def _matches(path: str) -> list[str]:
    """Expand wildcards where the shell does not. No name on Windows has * or ?, but one may have brackets."""
    if sys.platform == "win32" and not os.path.exists(path):
        return sorted(glob.glob(path.replace("[", "[[]"))) or [path]
    return [path]


def list_files(paths: tuple[str, ...]) -> list[str]:
    """Put each folder's files in its place. A file that is missing is reported before any output."""
    files = []
    for path in chain.from_iterable(map(_matches, paths)):
        if os.path.isdir(path):
            found = [each for each in files_in(path) if not has_suffix(each, *BESIDE_TEXTS)]
            if not found:
                raise ValueError(f"{path} is a folder with no files to tag")
            files += found
        else:
            if path != "-":
                os.stat(path)
            files.append(path)
    return files


def open_each(
    files: list[str], reading: DataOptions, expected: Expectation, tagging: TaggingOptions | None
) -> Iterator[Source]:
    """Open each file in its turn. Without `tagging`, each is one text."""
    if tagging is None:
        yield WholeFileSource(files, reading, expected)
        return
    for path in files:
        with open_source(path, reading, expected, tagging) as source:
            yield source
