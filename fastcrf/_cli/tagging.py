"""How `fastcrf tag` answers each kind of data: a batch at a time, so that its memory does not grow with the input."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from .._core.errors import InputError, Place, Remedy, located
from .._core.strings import encode_text
from .._data.annotations.records import Record
from .._data.annotations.writing import json_line
from .._data.columns import conllu
from .._data.columns.chunks import Chunk, list_cells
from .._data.columns.column_writer import ColumnAppender, FieldFiller, ListAppender
from .._data.columns.passages import DocumentMarks, Passages, in_passages
from .._data.columns.plain_text import as_one_column
from .._data.columns.table_layout import Field
from .._data.columns.token_file import TokenFile
from .._data.crfsuite import Instance
from .._data.text_file import LineBlock, TextFile
from .._model import Model, pipeline_of
from .._model.chain import SequenceBatch
from . import answers
from .answers import Request
from .entity_writer import EntityOptions, EntityWriter, Text

Writer = ColumnAppender | FieldFiller


class Work(NamedTuple):
    make_output: Callable[[Any], bytes]  # of a batch
    batches: Iterable[Any]
    head: bytes = b""  # comes before all that
    suits_threads: bool = True  # or else a batch is too little work for one
    needs_break: bool = False  # whether the output of a next file must come after an empty line


def _without_documents(table: TokenFile) -> Iterator[Chunk]:
    """Yield a pipe's sequences as they come, since its writer may wait for their labels before a document ends."""
    marks: DocumentMarks | None = DocumentMarks(table)
    for chunk in map(table.parse, table.blocks):
        if marks and marks.begin_in(chunk).any():
            problem = "a pipe is answered a sentence at a time, with no help from the rest of its document"
            warnings.warn(f"{problem}. For the best labels, name a file", stacklevel=1)
            marks = None
        yield chunk


class TagCommand:
    """The tag command plans the work of tagging, from a model and what the options ask of it."""

    def __init__(self, model: Model, request: Request, entities: EntityOptions) -> None:
        self.model = model
        self.pipeline = pipeline_of(model)
        self.chain = self.pipeline.chain
        self.request = request
        self.entities = entities

    @cached_property
    def _entity_writer(self) -> EntityWriter:
        return self.entities.writer(self.pipeline)

    def tag_texts(self, batches: Iterable[list[Text]]) -> Work:
        return Work(self._entity_writer.write, batches)

    def _tag(self, passages: Passages, fields: list[Field], writer: Writer, locate: Callable[[int], Place]) -> bytes:
        batch = SequenceBatch(passages.tokens(fields))
        try:
            answer = self.request.ask(self.chain, batch)
        except InputError as error:
            raise located(error, locate(error.sequence or 0)) from None
        if not self.request.jsonl:
            confidences = answers.confidences(answer)
            bounds = pairwise(accumulate((len(chunk.row_starts) for chunk in passages.chunks), initial=0))
            return b"".join(
                writer.write(chunk, answer.path[start:end], confidences and confidences[start:end])
                for chunk, (start, end) in zip(passages.chunks, bounds, strict=True)
            )
        words = list_cells(batch.inputs.columns[0], batch.bounds)
        records = answers.records(self.chain, self.request, batch, answer, words)
        return b"".join(json_line({"tokens": own} | record) for own, record in zip(words, records, strict=True))

    def _writer(self, table: TokenFile, label: Field | None) -> Writer:
        layout = table.layout
        if layout.lists:
            return ListAppender(list(map(str, self.model.labels)), layout.dialect, bool(layout.names))
        labels = answers.label_names(self.chain, self.request, table.quote)
        if self.request.jsonl or not layout.is_conllu:
            is_one_column = layout.n_columns == 1 and not layout.dialect.is_sheet
            return ColumnAppender(labels, "\t" if is_one_column else layout.dialect.separator, bool(layout.names))
        if label is None:
            raise layout.error(
                "it is CoNLL-U", Remedy("To name the field to fill, such as xpos or misc.name", {"label": ...})
            )
        if self.request.confidence and label == Field(conllu.MISC):
            raise ValueError("the labels and --confidence cannot both go in misc: name a key, as in --label misc.name")
        return FieldFiller(labels, label)

    def tag_table(self, table: TokenFile, fields: list[Field], label: Field | None, is_live: bool) -> Work:
        """Add a column of labels to a table, or fill in the field `label` of CoNLL-U."""
        writer = self._writer(table, label)
        batches: Iterable[LineBlock | Chunk | Passages] = table.blocks
        if self.pipeline.scorer.context:
            batches = _without_documents(table) if is_live else in_passages(table)

        def work(batch: LineBlock | Chunk | Passages) -> bytes:
            passages = batch if isinstance(batch, Passages) else Passages([table.parse(batch)])
            return self._tag(passages, fields, writer, lambda sequence: Place(table.name, passages.line_of(sequence)))

        if self.request.jsonl:
            return Work(work, batches)
        return Work(work, batches, writer.write_head(table.head, self.request.confidence), needs_break=True)

    def pass_through(self, table: TokenFile) -> Work:
        """Answer a table that has no tokens."""
        if self.request.jsonl:
            return Work(bytes, ())
        return Work(lambda block: table.parse(block).block.text, table.blocks, table.head)

    def tag_word_lines(self, file: TextFile) -> Work:
        writer = ColumnAppender(answers.label_names(self.chain, self.request), "\t")

        def work(block: LineBlock) -> bytes:
            lines = Passages([as_one_column(block)])
            return self._tag(lines, [Field(0)], writer, lambda sequence: Place(file.name, block.first_line + sequence))

        return Work(work, file.blocks())

    def tag_token_records(self, records: Iterator[tuple[Record, list[str] | None]]) -> Work:
        def work(pair: tuple[Record, list[str] | None]) -> bytes:
            record, words = pair
            if words is None:
                return json_line(record.value | {"labels": None})
            batch = self.chain.read_one(words)
            try:
                answer = self.request.ask(self.chain, batch)
            except InputError as error:
                raise located(error, record.place) from None
            return json_line(record.value | answers.records(self.chain, self.request, batch, answer, [words])[0])

        return Work(work, records, suits_threads=False)

    def tag_attributes(self, instances: Iterable[Instance]) -> Work:
        """Write the labels alone, one on each line, as CRFsuite does."""
        model, chain, request = self.model, self.chain, self.request
        answers.label_names(chain, request)  # refuses those that would break a line

        def work(instance: Instance) -> bytes:
            if not (request.jsonl or request.confidence):
                return encode_text("".join(f"{label}\n" for label in model.tag(instance.items)) + "\n")
            batch = chain.read_one(instance.items)
            answer = request.ask(chain, batch)
            if request.jsonl:
                return json_line(answers.records(chain, request, batch, answer, None)[0])
            pairs = zip(chain.name(answer.path, batch)[0], answers.confidences(answer) or (), strict=True)
            return encode_text("".join(f"{label}\t{confidence:.4f}\n" for label, confidence in pairs) + "\n")

        return Work(work, instances, suits_threads=False)
