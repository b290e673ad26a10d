"""The kinds of DATA that come as tokens."""

import os
import warnings
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from ..._core.errors import InputError, Place, Remedy, located
from ..._core.strings import shown
from ..._data.annotations.records import BadRecords, Export, Record
from ..._data.annotations.token_records import key_of_labels, labels_of, tokens_of
from ..._data.columns.column_roles import choose_columns
from ..._data.columns.conll import open_tokens
from ..._data.columns.label_spelling import LabelSpelling
from ..._data.columns.model_columns import trained_columns
from ..._data.columns.passages import in_passages
from ..._data.columns.table_layout import Field, Purpose
from ..._data.columns.token_file import TokenFile
from ..._data.columns.trained_on import TrainedColumns, TrainedKeys
from ..._data.crfsuite import Instance, read_instances
from ..._data.sequences import LabelledTokens, labelled_words, unzip
from ..._data.text_file import TextFile, open_text
from ..._labels.conversion import SchemeConverter, in_scheme
from ..expectation import Expectation
from ..options import DataOptions
from ..tagging import TagCommand, Work
from .source import LabelledData, Source, is_live


class ColumnSource(Source):
    """A column source is a column file, CoNLL-U or a sheet."""

    holds = "tokens and labels"
    fields: list[Field]
    label: Field

    def __init__(
        self, path: str, options: DataOptions, expected: Expectation, table: TokenFile, purpose: Purpose
    ) -> None:
        super().__init__(path, options, expected)
        self.table = table
        self.purpose = purpose

    def choose_columns(self) -> None:
        """Choose `fields` and `label`: as the options say, or as the model was trained, or as the file shows."""
        layout = self.table.layout
        columns, label = self.options.columns, self.options.label
        if not self.table.has_tokens():
            raise layout.error("it has no tokens")
        if usual := self.expected.columns:
            choice = usual.choose(layout, columns, label)
            self.fields = choice.fields
            self.label = usual.gold_label(layout, choice) if label is None else layout.field(label)
        else:
            self.fields, chosen = choose_columns(layout, columns, ... if label is None else label)
            assert chosen is not None
            self.label = chosen
        self.width = len(self.fields)

    def check_like(self, training: "ColumnSource") -> None:
        """Refuse a validation set whose columns have no names, and are not as many as those of the training data."""
        own, theirs = self.table.layout, training.table.layout
        if own.has_rows and not (own.names or theirs.names) and len(own.annotated) != len(theirs.annotated):
            raise own.error(f"it has {own.n_columns} column(s), but the training data has {theirs.n_columns}")

    def examples(self) -> LabelledData:
        self.choose_columns()
        return LabelledData(*unzip(in_scheme(self.table.sentences(self.fields, self.label), self.options.scheme), 2))

    def labelled_tokens(self) -> Iterator[LabelledTokens]:
        self.choose_columns()
        return self._in_scheme(self._labelled_passages())

    def _labelled_passages(self) -> Iterator[LabelledTokens]:
        reader = self.table.label_reader(self.label)
        for passages in in_passages(self.table):
            labels = [row for chunk in passages.chunks for row in reader.read(chunk)]
            if labels:
                yield LabelledTokens(passages.tokens(self.fields), labels)

    def _in_scheme(self, batches: Iterator[LabelledTokens]) -> Iterator[LabelledTokens]:
        converter = SchemeConverter(self.options.scheme) if self.options.scheme else None
        numbers = count()
        for batch in batches:
            yield batch._replace(labels=list(map(converter.convert, batch.labels, numbers))) if converter else batch

    def trained_on(self) -> TrainedColumns:
        return trained_columns(self.table.layout, self.fields, self.label)

    def summary(self) -> str:
        *tokens, label = (shown(self.table.layout.describe(field)) for field in (*self.fields, self.label))
        return f"tokens from column(s) {', '.join(tokens)}; labels from column {label}"

    def place_of(self, sequence: int, token: int | None) -> Place | None:
        if not os.path.isfile(self.path):
            return None
        with open_text(self.path, self.options.table.encoding) as file:
            return open_tokens(file, self.options.table, self.purpose).find_token(sequence, token or 0)

    def _check_for_prose(self) -> None:
        """Refuse a lone sentence, which would be read as one token with many columns."""
        layout, usual = self.table.layout, self.expected.columns
        assert usual is not None
        is_lone_row = layout.dialect.separator == " " and len(layout.sample[0]) == 1 and not layout.names
        most = usual.trained.n_columns if usual.trained else usual.width + 1
        has_labels = any(layout.holds_labels(column, usual.labels) for column in layout.content)
        if is_lone_row and usual.width == 1 and layout.n_columns > most and not has_labels and not self.options.columns:
            raise layout.error(
                f"its one row has {layout.n_columns} columns, and looks like a sentence",
                Remedy("If it is a text", {"raw": True}),
                Remedy("If its tokens have spaces between them", {"text": True}),
                Remedy("If it is one token", {"columns": [0]}),
            )

    def tagging(self, tagger: TagCommand) -> Work:
        if not self.table.has_tokens():
            return tagger.pass_through(self.table)
        assert self.expected.columns is not None
        self._check_for_prose()
        choice = self.expected.columns.choose(self.table.layout, self.options.columns, self.options.label)
        return tagger.tag_table(self.table, *choice, is_live=is_live(self.path))


class WordLineSource(Source):
    """A word-line source has a sequence on each line, with white space between its words."""

    holds = "lines of words"

    def __init__(self, path: str, options: DataOptions, expected: Expectation, file: TextFile) -> None:
        super().__init__(path, options, expected)
        expected.require_words("--text")
        self.file = file

    def tagging(self, tagger: TagCommand) -> Work:
        return tagger.tag_word_lines(self.file)


class AttributeSource(Source):
    """An attribute source is CRFsuite's text data."""

    holds = "attributes and labels"
    features = "attributes"

    def __init__(self, path: str, options: DataOptions, expected: Expectation, file: TextFile) -> None:
        super().__init__(path, options, expected)
        self.file = file

    def _labelled(self) -> Iterator[tuple[Instance, list[Any]]]:
        instance = None
        for instance in read_instances(self.file, labelled=True):
            yield instance, [None if label == self.options.table.unknown else label for label in instance.labels]
        if instance is None:
            raise Place(self.name).error("it has no tokens")

    def examples(self) -> LabelledData:
        pairs = in_scheme(self._labelled(), self.options.scheme)
        return LabelledData(*unzip(((instance.items, labels, instance.weight) for instance, labels in pairs), 3))

    def place_of(self, sequence: int, token: int | None) -> Place | None:
        if not os.path.isfile(self.path):
            return None
        with open_text(self.path, self.options.table.encoding) as file:
            instance = next(islice(read_instances(file, labelled=True), sequence, None), None)
        return Place(self.name, instance.lines[token or 0]) if instance else None

    def tagging(self, tagger: TagCommand) -> Work:
        return tagger.tag_attributes(read_instances(self.file, labelled=False))


class TokenRecordSource(Source):
    """A token-record source is JSON whose records each have a list of tokens."""

    holds = "tokens and labels"
    has_records = True

    def __init__(self, path: str, options: DataOptions, expected: Expectation, export: Export, bad: BadRecords) -> None:
        super().__init__(path, options, expected)
        expected.require_words("JSON")
        self.export = export
        self.bad = bad
        self.places: list[Place] = []
        self.has_numbers = False  # as labels

    def _labels(self, record: Record, n_tokens: int, spelling: LabelSpelling) -> list[Any]:
        remembered = self.expected.keys.label
        key = self.export.label_key or (remembered if remembered in record.value else None)
        labels = labels_of(record, n_tokens, key)
        self.has_numbers = self.has_numbers or int in map(type, labels)
        try:
            return [None if label is None else spelling.read(str(label)) for label in labels]
        except InputError as error:
            raise located(error, record.place) from None

    def examples(self) -> LabelledData:
        pairs = []
        spelling = LabelSpelling(self.options.table.unknown, self.options.table.verbatim)
        for record in self.export.records:
            try:
                tokens = tokens_of(record, self.export.text_key)
                pairs.append((tokens, self._labels(record, len(tokens), spelling)))
                self.places.append(record.place)
            except InputError as error:
                if spelling.has_clashed:  # it is the file's fault, and not one record's
                    raise
                self.bad.add(error)
        self.bad.settle(has_others=bool(pairs))
        if self.has_numbers:
            problem = "its labels are numbers, which spell no spans. If they stand for names such as B-PER, write those"
            warnings.warn(f"{self.name}: {problem}", stacklevel=2)
        return LabelledData(*unzip(in_scheme(pairs, self.options.scheme), 2))

    def labelled_tokens(self) -> Iterator[LabelledTokens]:
        return iter([labelled_words(*self.examples().listed())])

    def trained_on(self) -> TrainedKeys | None:
        keys = TrainedKeys(self.export.text_key, self.export.label_key)
        return keys if any(keys) else None

    def place_of(self, sequence: int, token: int | None) -> Place:
        return self.places[sequence]._replace(detail="" if token is None else f"token {token}")

    def _to_tag(self) -> Iterator[tuple[Record, list[str] | None]]:
        """Yield each record without its own labels, and its tokens or None."""
        key = self.export.text_key or "tokens"
        for record in self.export.records:
            try:
                is_null = isinstance(record.value, dict) and record.value.get(key, []) is None
                tokens = None if is_null else tokens_of(record, key)
            except InputError as error:
                self.bad.add(error)
                continue
            own = key_of_labels(record, self.export.label_key or self.expected.keys.label) or key_of_labels(
                record, None
            )
            yield record._replace(value={name: each for name, each in record.value.items() if name != own}), tokens

    def tagging(self, tagger: TagCommand) -> Work:
        return tagger.tag_token_records(self._to_tag())

    def finish(self) -> None:
        self.bad.settle()
