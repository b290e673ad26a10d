"""The commands' data files, and which of their columns a model reads."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from typing import Any

import click

from .._columns import CONLLU_FIELDS, Column, ColumnFile, Tokens, open_bytes
from .._features.attribute_encoder import AttributeEncoder
from .._features.encoders import ColumnEncoder
from .._formats.crfsuite_data import Example, read_examples
from .._kernels.inputs import read_place
from .._loading import load_chain
from .._model import Model
from .._schemes import convert_labels

UNIVERSAL_TAGS = re.compile("ADJ|ADP|ADV|AUX|C?CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SCONJ|SYM|VERB|X|_")


def _as_column(text: str) -> Column:
    return int(text) if re.fullmatch(r"-?[0-9]{1,9}", text) else text


def _parse_columns(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[Column] | None:
    return [_as_column(part) for each in given for part in each.replace(",", " ").split()] if given else None


columns_option = click.option(
    "--columns",
    multiple=True,
    callback=_parse_columns,
    metavar="LIST",
    help="The tokens' columns, as in 0,1 or form,lemma.",
)
label_option = click.option(
    "--label", type=_as_column, metavar="COLUMN", help="The label's column: an index, or a CoNLL-U field."
)
format_option = click.option(
    "--format",
    type=click.Choice(["columns", "crfsuite"]),
    default="columns",
    show_default=True,
    help="The data's format: a column file or CoNLL-U, or CRFsuite's labels and attributes.",
)
encoding_option = click.option("--encoding", default="utf-8", show_default=True, help="The data's encoding.")
convert_option = click.option(
    "--convert-labels", "convert", is_flag=True, help="Rewrite the data's labels in the model's scheme."
)
jobs_option = click.option("--n-jobs", "-j", default=-1, help="Threads. By default, one for each core.")


def open_input(path: str) -> Any:
    return nullcontext(sys.stdin.buffer) if path == "-" else open_bytes(path)


def name_of(path: str) -> str:
    return "standard input" if path == "-" else path


@contextmanager
def open_columns(path: str, encoding: str) -> Iterator[ColumnFile]:
    with open_input(path) as file:
        yield ColumnFile(file, name_of(path), encoding)


def require_tokens(file: ColumnFile) -> None:
    if not file.layout:
        raise ValueError(f"{file.name} has no tokens")


def _in_scheme(labels: list[str], scheme: str | None, number: int) -> list[str]:
    try:
        return convert_labels([labels], scheme)[0] if scheme else labels
    except ValueError as error:
        raise ValueError(str(error).replace("sequence 0", f"sequence {number}", 1)) from None


def labelled_sentences(
    file: ColumnFile, columns: list[int], label: int, scheme: str | None
) -> Iterator[tuple[Tokens, list[str]]]:
    """With a scheme, the labels are rewritten in it."""
    for number, (tokens, labels) in enumerate(file.sentences(columns, label)):
        yield tokens, _in_scheme(labels, scheme, number)


def labelled_examples(path: str, encoding: str, scheme: str | None) -> Iterator[Example]:
    """Likewise, from CRFsuite's text format."""
    example = None
    with open_input(path) as file:
        for number, example in enumerate(read_examples(file, name_of(path), encoding, labelled=True)):
            yield example._replace(labels=_in_scheme(example.labels, scheme, number))
    if example is None:
        raise ValueError(f"{name_of(path)} has no tokens")


def _find_token(path: str, encoding: str, has_columns: bool, sequence: int, token: int) -> str | None:
    if has_columns:
        with open_columns(path, encoding) as file:
            return file.find_token(sequence, token)
    example = next(islice(labelled_examples(path, encoding, None), sequence, None), None)
    return example and f"{path}, line {example.lines[token]}"


@contextmanager
def in_file_terms(path: str, encoding: str, has_columns: bool = True) -> Iterator[None]:
    """Rewords an error that names a sequence and token, so that it names the file's line."""
    try:
        yield
    except ValueError as error:
        message = re.sub(r"fastcrf\.convert_labels\(.*\)", "--convert-labels", str(error))
        if (found := read_place(message)) and os.path.isfile(path):
            line = _find_token(path, encoding, has_columns, found[0], found[1])
            message = line + found[2] if line else message
        raise ValueError(message) from None


def load_for_text(path: str, format: str, has_column_options: bool) -> tuple[Model, ColumnEncoder | None]:
    """There is no encoder for a model of attributes, whose data is in CRFsuite's text format."""
    model = load_chain(path)
    encoder = model._parameters.encoder
    if isinstance(encoder, ColumnEncoder):
        if format == "crfsuite":
            raise ValueError(f"{path} reads columns, not the attributes of --format crfsuite")
        return model, encoder
    if not isinstance(encoder, AttributeEncoder) or encoder.reader.blocks:
        raise ValueError(f"{path} was trained on arrays, which only Python can give it")
    if format != "crfsuite" or has_column_options:
        raise ValueError(
            f"{path} was trained on attributes, not on columns or text. Give it attributes in CRFsuite's text format, "
            "with --format crfsuite"
        )
    return model, None


def _remembered_columns(model: Model, width: int, file: ColumnFile) -> tuple[list[int], int | None] | None:
    source, n_columns = model._source, file.n_columns
    if source and source.conllu == file.is_conllu:
        if n_columns >= source.n_columns:
            return list(source.columns), source.label
        if n_columns == source.n_columns - 1:  # all but the label
            return [column - (column > source.label) for column in source.columns], None
        if n_columns == width:  # only those that the model reads
            return [sorted(source.columns).index(column) for column in source.columns], None
        return None
    if file.is_conllu:
        is_universal = all(UNIVERSAL_TAGS.fullmatch(str(label)) for label in model.labels)
        label = CONLLU_FIELDS.index("upos") if is_universal else None
        return ([CONLLU_FIELDS.index("form")], label) if width == 1 else None
    return (list(range(width)), n_columns - 1 if n_columns > width else None) if n_columns >= width else None


def model_columns(
    model: Model, width: int, file: ColumnFile, columns: list[Column] | None, label: Column | None
) -> tuple[list[int], int | None]:
    """The `width` columns that the model reads, and the label's if there is one. The options overrule its memory."""
    remembered = _remembered_columns(model, width, file)
    if columns is None and remembered is None:
        raise ValueError(
            f"{file.name} has {file.n_columns} column(s), and the model reads {width} that it cannot place there. "
            "Name them with --columns"
        )
    chosen, usual_label = remembered or ([], None)
    if columns is not None:
        chosen = [file.index(column) for column in columns]
    if len(chosen) != width:
        raise ValueError(f"--columns names {len(chosen)} column(s), but the model reads {width}")
    if label is None:
        return chosen, None if usual_label in chosen else usual_label
    return file.choose(chosen, label)
