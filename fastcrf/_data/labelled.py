"""A file of labelled sequences as the commands name it, with its errors in the file's terms."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from .._core.errors import InputError, SchemeError
from .._labels.conversion import SchemeConverter
from .columns.token_file import Field, FileOptions, Labelled, TokenFile
from .crfsuite import Instance, read_instances
from .opening import open_tokens
from .text_file import input_name, open_input


def in_scheme(sentences: Iterator[Labelled], scheme: str | None) -> Iterator[Labelled]:
    """With a scheme, the labels are rewritten in it."""
    converter = scheme and SchemeConverter(scheme)
    for number, (tokens, labels) in enumerate(sentences):
        yield tokens, converter.convert(labels, number) if converter else labels


class LabelledFile(NamedTuple):
    path: str  # "-" is standard input
    options: FileOptions
    has_columns: bool  # or else it is in CRFsuite's text format
    scheme: str | None  # to rewrite the labels in
    may_split: Callable[[int], bool] | None = None  # see ColumnFile

    @contextmanager
    def open_columns(self) -> Iterator[TokenFile]:
        with open_input(self.path) as file:
            table = open_tokens(file, input_name(self.path), self.options, self.may_split)
            table.require_tokens()
            yield table

    def sentences(self, file: TokenFile, fields: list[Field], label: Field) -> Iterator[Labelled]:
        return in_scheme(file.sentences(fields, label), self.scheme)

    def instances(self) -> Iterator[Instance]:
        converter = self.scheme and SchemeConverter(self.scheme)
        instance = None
        with open_input(self.path) as file:
            for number, instance in enumerate(read_instances(file, input_name(self.path), self.options.encoding, True)):
                labels: list[Any] = [None if label == self.options.unknown else label for label in instance.labels]
                yield instance._replace(labels=converter.convert(labels, number) if converter else labels)
        if instance is None:
            raise ValueError(f"{input_name(self.path)} has no tokens")

    def _find_token(self, sequence: int, token: int) -> str | None:
        if self.has_columns:
            with self.open_columns() as file:
                return file.find_token(sequence, token)
        instance = next(islice(self._replace(scheme=None).instances(), sequence, None), None)
        return instance and f"{self.path}, line {instance.lines[token]}"

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """An error at a sequence and token names the file's line instead."""
        try:
            yield
        except InputError as error:
            if isinstance(error, SchemeError):
                error.for_commands = True
            where = error.where
            if where is None and error.sequence is not None and os.path.isfile(self.path):
                where = self._find_token(error.sequence, error.token or 0)
            raise ValueError(str(error.at(where))) from None
