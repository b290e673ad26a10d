"""fastcrf tag. It works a block at a time, so its memory does not grow with the input."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import click

from .._core.errors import InputError
from .._core.limits import MAX_TOP_K
from .._core.strings import encode_text
from .._core.threads import map_in_order
from .._data.annotations.annotation_formats import ExportReader
from .._data.annotations.json_records import Record
from .._data.annotations.token_records import tokens_of
from .._data.columns import conllu
from .._data.columns.column_writer import ColumnAppender, FieldFiller
from .._data.columns.model_columns import ModelColumns
from .._data.columns.plain_text import as_one_column
from .._data.columns.token_file import Chunk, Column, Field, FileOptions, TokenFile, list_cells
from .._data.crfsuite import Instance, read_instances
from .._data.json_file import JsonFile, JsonKeys
from .._data.opening import open_tokens, warn_of_first_rows
from .._data.text_file import MAX_DOCUMENT, Block, input_name, open_input, read_lines
from .._data.texts import in_pieces
from .._model import Model
from .._model.predictor import Piece
from . import answers, options
from .answers import Request
from .texts import EntityWriter, texts_of_lines

COLUMN_SUFFIXES = (".conll", ".conllu", ".csv", ".tsv")


class Work(NamedTuple):
    make_output: Callable[[Any], bytes]  # of a block
    blocks: Iterable[Any]
    head: bytes = b""  # comes before all that
    tail: bytes = b""


class Annotator(NamedTuple):
    """Turns whole sentences into output."""

    model: Model
    request: Request
    fields: list[Field]
    writer: ColumnAppender | FieldFiller

    def __call__(self, chunk: Chunk, locate: Callable[[int], str]) -> bytes:
        """`locate` names the line of a sequence."""
        model = self.model
        request = self.request
        piece = Piece(chunk.tokens(self.fields))
        try:
            answer = request.ask(model, piece)
        except InputError as error:
            raise error.at(locate(error.sequence or 0)) from None
        if request.jsonl:
            return answers.json_lines(model, request, piece, answer, list_cells(piece.given.columns[0], piece.bounds))
        return self.writer.write(chunk, answer.path, answers.confidences(answer))


def _attribute_work(model: Model, request: Request, instances: Iterable[Instance]) -> Work:
    """As CRFsuite does, it writes the labels alone, one a line."""
    answers.label_names(model, request)

    def work(instance: Instance) -> bytes:
        if not (request.jsonl or request.confidence):
            return encode_text("".join(f"{label}\n" for label in model.tag(instance.items)) + "\n")
        piece = Piece(model._read(iter([instance.items]), 0))
        answer = request.ask(model, piece)
        if request.jsonl:
            return answers.json_lines(model, request, piece, answer, None)
        pairs = zip(model._name(answer.path, piece)[0], answers.confidences(answer) or (), strict=True)
        return encode_text("".join(f"{label}\t{confidence:.4f}\n" for label, confidence in pairs) + "\n")

    return Work(work, instances)


def _plain_text_work(model: Model, request: Request, usual: ModelColumns, lines: Iterable[Block], name: str) -> Work:
    if usual.width > 1:
        raise ValueError(f"--text gives words alone, but the model reads {usual.width} columns")
    annotate = Annotator(model, request, [Field(0)], ColumnAppender(answers.label_names(model, request), "\t"))

    def work(block: Block) -> bytes:
        return annotate(as_one_column(block), lambda sequence: f"{name}, line {block.first_line + sequence}")

    return Work(work, lines)


def _token_record_work(model: Model, request: Request, records: Iterator[Record], key: str | None) -> Work:
    def work(record: Record) -> bytes:
        words = tokens_of(record, key)
        piece = Piece(model._read(iter([words]), 0))
        try:
            return answers.json_lines(model, request, piece, request.ask(model, piece), [words])
        except InputError as error:
            raise error.at(record.where) from None

    return Work(work, records)


def _writer(model: Model, request: Request, file: TokenFile, label: Field | None) -> ColumnAppender | FieldFiller:
    labels = answers.label_names(model, request, file.quote)
    if request.jsonl or not file.is_conllu:
        return ColumnAppender(labels, file.separator)
    if label is None:
        raise ValueError(f"{file.name} is CoNLL-U: name the field to fill with --label, such as xpos or misc.name")
    if request.confidence and label == Field(conllu.MISC):
        raise ValueError("the labels and --confidence cannot both go in misc: name a key, as in --label misc.name")
    return FieldFiller(labels, label)


def _column_work(
    model: Model,
    request: Request,
    usual: ModelColumns,
    file: TokenFile,
    columns: list[Column] | None,
    label: Column | None,
) -> Work:
    if not file.sample:
        return (
            Work(lambda block: file.parse(block).block.text, file.blocks, file.head)
            if not request.jsonl
            else Work(bytes, ())
        )
    fields, label_field = usual.choose(file, columns, label)
    warn_of_first_rows(file)
    file.check_choice(fields, None, columns_given=True, label_given=True)
    writer = _writer(model, request, file, label_field)
    annotate = Annotator(model, request, fields, writer)

    def work(block: Any) -> bytes:
        chunk = file.parse(block)
        return annotate(chunk, lambda sequence: f"{file.name}, line {chunk.line_of(sequence, 0)}")

    return Work(work, file.blocks, b"" if request.jsonl else writer.write_head(file.head, request.confidence))


def _warn_of_missing_raw(name: str) -> None:
    if not name.lower().removesuffix(".gz").endswith(COLUMN_SUFFIXES):
        problem = f"the model learnt from whole texts, but {name} is read as a column file, with a token on each line"
        warnings.warn(f"{problem}. Pass --raw for texts, or --columns 0 for such a file", stacklevel=2)


def _write(work: Work, n_jobs: int) -> None:
    sys.stdout.buffer.write(work.head)
    for output in map_in_order(work.make_output, work.blocks, n_jobs):
        sys.stdout.buffer.write(output)
        sys.stdout.buffer.flush()
    sys.stdout.buffer.write(work.tail)


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("path", metavar="[DATA]", default="-")
@click.option("--text", is_flag=True, help="Read one sequence a line, split on white space.")
@click.option("--raw", is_flag=True, help="Read one text a line, and write JSON Lines with its entities.")
@click.option("--html", is_flag=True, help="Write a page with the texts' entities highlighted.")
@click.option("--min-probability", type=click.FloatRange(0, 1), help="Leave out the entities that are less probable.")
@options.tokenizer
@click.option("--confidence", is_flag=True, help="Add each label's probability.")
@click.option("--jsonl", is_flag=True, help="Write a JSON object for each sequence.")
@click.option("--spans", is_flag=True, help="Write JSON Lines with spans and their probabilities.")
@click.option("--top-k", type=click.IntRange(1, MAX_TOP_K), metavar="K", help="Write JSON Lines with the K best paths.")
@options.data_format
@options.columns
@options.label
@options.file_options
@options.n_jobs
def tag(
    model_path: str,
    path: str,
    text: bool,
    raw: bool,
    html: bool,
    min_probability: float | None,
    tokenizer: str | None,
    confidence: bool,
    jsonl: bool,
    spans: bool,
    top_k: int | None,
    format: str,
    columns: list[Column] | None,
    label: Column | None,
    reading: FileOptions,
    n_jobs: int,
) -> None:
    """Label a file, or standard input.

    A column file comes back in UTF-8 with a label column added, and CoNLL-U filled in. Texts give JSON Lines.
    """
    is_json = format == "annotations"
    raw = (raw or html) and not is_json
    if (text or raw) and (columns or label is not None or is_json or (text and raw)):
        raise click.UsageError("--text and --raw each read plain lines, with no columns or keys to choose from")
    model, usual = options.load_for_files(model_path, format, text or raw or bool(columns) or label is not None)
    request = Request(confidence, top_k, spans, jsonl or spans or bool(top_k))
    name = input_name(path)
    is_file = sys.stdin.buffer.seekable() if path == "-" else os.path.isfile(path)
    with ExitStack() as stack:
        if is_json:
            keys = JsonKeys.of(columns, label)
            records, are_tokens = stack.enter_context(JsonFile(path, reading, keys).open())
        else:
            file = stack.enter_context(open_input(path))
        has_texts = raw or (is_json and not are_tokens)
        options.check_needs(
            ("each of --confidence and --top-k", confidence or top_k, "tokens, and not whole texts", not has_texts),
            ("--html", html, "whole texts", has_texts),
            ("--min-probability", min_probability is not None, "whole texts, as with --raw", has_texts),
            ("--tokenizer", tokenizer, "whole texts, as with --raw", has_texts),
        )
        if has_texts:
            writer = EntityWriter(model._extractor(tokenizer, min_probability or 0), html)
            if raw:
                pieces = texts_of_lines(read_lines(file, name, reading.encoding, longest=MAX_DOCUMENT))
            else:
                texts = map(ExportReader(keys.text).text_of, records)
                pieces = in_pieces(texts) if is_file else enumerate([each] for each in texts)
            work = Work(writer.write, pieces, *writer.ends)
        elif is_json:
            work = _token_record_work(model, request, records, keys.text)
            n_jobs = 1  # a record is too little work for a thread
        elif usual is None:
            work = _attribute_work(model, request, read_instances(file, name, reading.encoding, labelled=False))
            n_jobs = 1
        elif text:
            work = _plain_text_work(model, request, usual, read_lines(file, name, reading.encoding), name)
        else:
            if model._tokenizer and not columns and label is None:
                _warn_of_missing_raw(name)
            table = open_tokens(file, name, reading, usual.may_split)
            work = _column_work(model, request, usual, table, columns, label)
        # Threads read ahead, and a program at the other end of a pipe may be waiting for its answer.
        _write(work, n_jobs if is_file else 1)
