"""A JSON file as the commands name it. Its records are texts with spans, or tokens with labels."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

from .._core.errors import InputError, SchemeError
from .annotations.annotation_formats import ExportReader
from .annotations.json_records import Record, read_records
from .annotations.reading import Annotations, collect
from .annotations.token_records import has_tokens, labels_of, tokens_of
from .columns.token_file import Column, FileOptions
from .labelled import in_scheme
from .text_file import input_name, open_input


class LabelledTokens(NamedTuple):
    X: list[Any]
    y: list[list[Any]]
    places: list[str]  # of each sequence in its file


class JsonKeys(NamedTuple):
    """From --columns and --label."""

    text: str | None  # or the tokens'
    label: str | None

    @classmethod
    def of(cls, columns: list[Column] | None, label: Column | None) -> "JsonKeys":
        if columns and len(columns) > 1:
            raise ValueError("in JSON, --columns names one key, which has the text or the tokens")
        return cls(str(columns[0]) if columns else None, None if label is None else str(label))


@contextmanager
def locating_errors(places: list[str]) -> Iterator[None]:
    """An error at a sequence names its record instead."""
    try:
        yield
    except InputError as error:
        if isinstance(error, SchemeError):
            error.for_commands = True
        token = "" if error.token is None else f", token {error.token}"
        raise ValueError(str(error.at(None if error.sequence is None else places[error.sequence] + token))) from None


class JsonFile(NamedTuple):
    path: str  # "-" is standard input
    options: FileOptions
    keys: JsonKeys
    units: str | None = None
    scheme: str | None = None  # to rewrite the tokens' labels in

    @contextmanager
    def open(self) -> Iterator[tuple[Iterator[Record], bool]]:
        """The records, and whether the first has tokens."""
        with open_input(self.path) as file:
            records = read_records(file, input_name(self.path), self.options.encoding)
            first = next(records, None)
            yield (records, False) if first is None else (chain([first], records), has_tokens(first, self.keys.text))

    def read(self) -> Annotations | LabelledTokens:
        with self.open() as (records, are_tokens):
            if are_tokens:
                return self._labelled_tokens(records)
            return collect(records, input_name(self.path), ExportReader(*self.keys), self.units)

    def _labelled_tokens(self, records: Iterator[Record]) -> LabelledTokens:
        X, y, places = found = LabelledTokens([], [], [])
        has_numbers = False
        for record in records:
            X.append(tokens_of(record, self.keys.text))
            labels = labels_of(record, len(X[-1]), self.keys.label)
            has_numbers = has_numbers or int in map(type, labels)
            y.append([None if label is None or str(label) == self.options.unknown else str(label) for label in labels])
            places.append(record.where)
        if has_numbers:
            problem = "its labels are numbers, which spell no spans. If they stand for names such as B-PER, write those"
            warnings.warn(f"{input_name(self.path)}: {problem}", stacklevel=2)
        with locating_errors(places):
            return found._replace(y=[labels for _, labels in in_scheme(zip(X, y, strict=True), self.scheme)])
