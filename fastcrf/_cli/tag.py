"""fastcrf tag. It works a block at a time, so its memory does not grow with the input."""

import sys
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import click
import numpy as np

from .. import _kernels
from .._columns import CONLLU_FIELDS, Block, Column, ColumnFile, read_lines
from .._features.encoders import ColumnEncoder
from .._formats.crfsuite_data import Example, read_examples
from .._kernels.arrays import Array, Table, Texts, bounds_of, encode_text
from .._lattices import MAX_TOP_K
from .._model import Model
from .._threads import map_in_order
from . import answers, data
from .answers import Request


def _line_ends(table: Table) -> Array:
    """An empty span after each row's last cell."""
    return np.stack([table.spans[:, -1, 1]] * 2, axis=1)


class Annotator:
    """Turns whole sentences into output. Labels fill the column `filled`, or else follow the last after `separator`."""

    def __init__(
        self,
        model: Model,
        encoder: ColumnEncoder,
        request: Request,
        columns: list[int],
        filled: int | None,
        separator: str,
    ) -> None:
        self.model, self.encoder, self.request = model, encoder, request
        self.columns, self.filled, self.separator = columns, filled, separator
        names = answers.label_names(model, request, separator)
        self.names = Texts.of([encode_text(name if filled is not None else separator + name) for name in names])

    def __call__(self, text: bytes, table: Table, locate: Callable[[int], str]) -> bytes:
        cells = table.spans.take(self.columns, axis=1)
        path = self.model._decode(self.encoder.cells(text, cells, table.bounds))
        if path.size and path.min() < 0:
            raise ValueError(f"{locate(cells[path.argmin(), 0, 0])}: every label sequence is forbidden")
        kernels, confidences = _kernels.current(), []
        if self.request.jsonl or self.request.confidence:
            tokens = kernels.cut(text, cells)
            X = [tokens[first:last] for first, last in pairwise(table.bounds.tolist())]
            confidences = answers.confidences(self.model, X, path) if self.request.confidence else []
            if self.request.jsonl:
                fields: dict[str, list[Any]] = {"tokens": [[token[0] for token in x] for x in X]}
                fields["labels"] = kernels.name_labels(path, table.bounds, self.model.labels)
                if self.request.confidence:
                    fields["confidence"] = confidences
                return answers.records(self.model, self.request, X, fields)
        places = _line_ends(table) if self.filled is None else table.spans[:, self.filled]
        if not confidences:
            return kernels.splice(text, places, self.names, path)
        note_places, notes = self.notes(text, table, [value for row in confidences for value in row])
        choices = np.stack([path, len(self.model.labels) + np.arange(len(path), dtype=np.int32)], axis=1).ravel()
        pieces = Texts.of(self.names.tolist() + notes)
        return kernels.splice(text, np.stack([places, note_places], axis=1).reshape(-1, 2), pieces, choices)

    def notes(self, text: bytes, table: Table, values: list[float]) -> tuple[Array, list[bytes]]:
        """A further column, or in CoNLL-U an entry of the last field."""
        if self.filled is None:
            return _line_ends(table), [f"{self.separator}{value:.4f}".encode() for value in values]
        notes = []
        for (misc,), value in zip(_kernels.current().cut(text, table.spans[:, -1:]), values, strict=True):
            kept = [entry for entry in misc.split("|") if entry != "_" and not entry.startswith("Confidence=")]
            notes.append("|".join([*kept, f"Confidence={value:.4f}"]).encode())
        return table.spans[:, -1], notes


def _as_one_column(lines: bytes) -> tuple[bytes, Table]:
    """A word on each line, and an empty line after each of the input's lines."""
    sentences = [line.split() for line in lines.decode().split("\n")[:-1]]
    text = "".join(["\n".join([*words, "\n"]) for words in sentences]).encode()
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    spans = np.stack([np.append(0, ends[:-1] + 1), ends], axis=1)
    return text, Table(spans[spans[:, 0] < spans[:, 1], None], bounds_of([len(words) for words in sentences]), -1)


Work = tuple[Callable[[Any], bytes], Iterable[Any]]


def _attribute_work(model: Model, request: Request, examples: Iterable[Example]) -> Work:
    """As CRFsuite does, it writes the labels alone, one a line."""
    answers.label_names(model, request, "\t")

    def work(example: Example) -> bytes:
        X, labels = [example.items], model.tag(example.items)
        fields: dict[str, list[Any]] = {"labels": [labels]}
        if request.confidence:
            fields["confidence"] = answers.confidences(model, X, np.array([model._label_numbers[y] for y in labels]))
            labels = [f"{y}\t{value:.4f}" for y, value in zip(labels, fields["confidence"][0], strict=True)]
        if request.jsonl:
            return answers.records(model, request, X, fields)
        return encode_text("".join(f"{label}\n" for label in labels) + "\n")

    return work, examples


def _plain_text_work(model: Model, encoder: ColumnEncoder, request: Request, lines: Iterable[Block], name: str) -> Work:
    if encoder.n_columns > 1:
        raise ValueError(f"--text gives words alone, but the model reads {encoder.n_columns} columns")
    annotate = Annotator(model, encoder, request, [0], None, "\t")

    def work(block: Block) -> bytes:
        text, table = _as_one_column(block.text)

        def locate(at: int) -> str:
            sequence = np.searchsorted(table.bounds, np.searchsorted(table.spans[:, 0, 0], at), "right") - 1
            return f"{name}, line {block.first_line + sequence}"

        return annotate(text, table, locate)

    return work, lines


def _column_work(
    model: Model,
    encoder: ColumnEncoder,
    request: Request,
    file: ColumnFile,
    columns: list[Column] | None,
    label: Column | None,
) -> Work:
    if not file.layout:
        return lambda block: b"" if request.jsonl else block.text, file.blocks
    chosen, filled = data.model_columns(model, encoder.n_columns, file, columns, label)
    if file.is_conllu and not request.jsonl:
        if filled is None:
            raise ValueError(f"{file.name} is CoNLL-U: name the field to fill with --label, such as xpos or misc")
        if request.confidence and CONLLU_FIELDS[filled] == "misc":
            raise ValueError("the labels and --confidence cannot both go in misc: use --jsonl")
    separator = "\t" if file.layout.tabs or file.n_columns == 1 else " "
    annotate = Annotator(model, encoder, request, chosen, filled if file.is_conllu else None, separator)
    return lambda block: annotate(block.text, file.scan(block), lambda at: file.locate(block, at)), file.blocks


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.argument("path", metavar="[DATA]", default="-")
@click.option("--text", is_flag=True, help="Read one sequence a line, split on white space.")
@click.option("--confidence", is_flag=True, help="Add each label's probability.")
@click.option("--jsonl", is_flag=True, help="Write a JSON object for each sequence.")
@click.option("--spans", is_flag=True, help="Write JSON Lines with spans and their probabilities.")
@click.option("--top-k", type=click.IntRange(1, MAX_TOP_K), metavar="K", help="Write JSON Lines with the K best paths.")
@data.format_option
@data.columns_option
@data.label_option
@data.encoding_option
@data.jobs_option
def tag(
    model_path: str,
    path: str,
    text: bool,
    confidence: bool,
    jsonl: bool,
    spans: bool,
    top_k: int | None,
    format: str,
    columns: list[Column] | None,
    label: Column | None,
    encoding: str,
    n_jobs: int,
) -> None:
    """Label a file, or standard input.

    The output is the input in UTF-8, with a label column added, or for CoNLL-U filled in.
    """
    if text and (columns or label is not None):
        raise click.UsageError("--text has no columns to choose from")
    model, encoder = data.load_for_text(model_path, format, text or bool(columns) or label is not None)
    request, name = Request(confidence, top_k, spans, jsonl or spans or bool(top_k)), data.name_of(path)
    with data.open_input(path) as file:
        if encoder is None:
            work, blocks = _attribute_work(model, request, read_examples(file, name, encoding, labelled=False))
        elif text:
            work, blocks = _plain_text_work(model, encoder, request, read_lines(file, name, encoding), name)
        else:
            work, blocks = _column_work(model, encoder, request, ColumnFile(file, name, encoding), columns, label)
        # Threads read ahead, and a program at the other end of a pipe may be waiting for its answer.
        for output in map_in_order(work, blocks, n_jobs if encoder and file.seekable() else 1):
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
