"""The kinds of DATA that come as whole texts."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator

from ..._core.errors import InputError, Place
from ..._data.annotations.export_reader import ExportReader
from ..._data.annotations.reading import collect
from ..._data.annotations.records import BadRecords, Export
from ..._data.columns.trained_on import TrainedKeys
from ..._data.text_file import MAX_DOCUMENT, TextFile
from ..._data.texts import BATCH_CHARACTERS
from ..entity_writer import Text
from ..expectation import Expectation
from ..options import DataOptions
from ..tagging import TagCommand, Work
from .source import LabelledData, Source, open_data

MOST_RECORDS = 256  # of a batch, since their other fields may be far larger than their texts


def _in_batches(texts: Iterable[Text], most: int) -> Iterator[list[Text]]:
    """Gather some texts at a time. Those before an error are still answered."""
    batch: list[Text] = []
    size = 0
    try:
        for each in texts:
            batch.append(each)
            size += len(each.text or "")
            if size >= BATCH_CHARACTERS or len(batch) >= most:
                yield batch
                batch = []
                size = 0
    except InputError:
        yield batch
        raise
    yield batch


class TextSource(Source):
    """A text source has whole texts. Each kind that does inherits from it."""

    holds = "texts and spans"
    has_texts = True

    def __init__(self, path: str, options: DataOptions, expected: Expectation) -> None:
        super().__init__(path, options, expected)
        expected.require_words("a text")

    @abstractmethod
    def batches(self) -> Iterator[list[Text]]:
        """Read the texts without their spans, some at a time."""

    def tagging(self, tagger: TagCommand) -> Work:
        return tagger.tag_texts(self.batches())


class RecordSource(TextSource):
    """A record source is an export, whose records each have a text and perhaps its spans."""

    has_records = True

    def __init__(
        self, path: str, options: DataOptions, expected: Expectation, export: Export, bad: BadRecords, is_live: bool
    ) -> None:
        super().__init__(path, options, expected)
        self.export = export
        self.bad = bad
        self.is_live = is_live
        self.places: list[Place] = []

    def examples(self) -> LabelledData:
        export = self.export._replace(records=iter(records := list(self.export.records)))
        remembered = self.expected.keys.label
        if remembered and not export.label_key and ExportReader(None, remembered).has_label_key(records):
            export = export._replace(label_key=remembered)
        texts, spans, self.places = collect(export, self.bad, self.options.units, self.options.table.verbatim)
        return LabelledData(texts, spans)

    def trained_on(self) -> TrainedKeys | None:
        text = self.export.text_key if self.options.columns else None
        label = self.export.label_key if self.options.label is not None else None
        return TrainedKeys(text, label) if text or label else None

    def place_of(self, sequence: int, token: int | None) -> Place:
        return self.places[sequence]

    def _texts(self) -> Iterator[Text]:
        reader = ExportReader(self.export.text_key, self.export.label_key or self.expected.keys.label)
        for record in self.export.records:
            try:
                yield Text(reader.text_of(record), reader.without_spans(record), record.place)
            except InputError as error:
                self.bad.add(error)

    def batches(self) -> Iterator[list[Text]]:
        return _in_batches(self._texts(), 1 if self.is_live else MOST_RECORDS)

    def finish(self) -> None:
        self.bad.settle()


class LineSource(TextSource):
    """A line source has a text on each line."""

    holds = "lines of text"

    def __init__(self, path: str, options: DataOptions, expected: Expectation, file: TextFile) -> None:
        super().__init__(path, options, expected)
        self.file = file

    def batches(self) -> Iterator[list[Text]]:
        for block in self.file.blocks(MAX_DOCUMENT):
            lines = enumerate(block.text.decode().split("\n")[:-1], block.first_line)
            yield [Text(line, {"text": line}, Place(self.name, number)) for number, line in lines]


class WholeFileSource(TextSource):
    """A whole-file source is some files, of which each is one text. Offsets count its line ends as it has them."""

    holds = "whole files"
    has_records = True

    def __init__(self, paths: list[str], options: DataOptions, expected: Expectation) -> None:
        super().__init__("-" if "-" in paths else paths[0], options, expected)
        self.paths = paths
        self.bad = BadRecords(options.errors, stops=True)

    def _texts(self) -> Iterator[Text]:
        for path in self.paths:
            try:
                with open_data(path, self.options.table.encoding) as file:
                    text = file.read()
            except InputError as error:
                self.bad.add(error)
            else:
                yield Text(text, {"file": path, "text": text}, Place(path))

    def batches(self) -> Iterator[list[Text]]:
        return _in_batches(self._texts(), MOST_RECORDS)

    def finish(self) -> None:
        self.bad.settle()
