"""The commands' data files, and which of their columns a model reads."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import click

from .._columns import CONLLU_FIELDS, Column, ColumnFile, Tokens, open_bytes
from .._features.encoders import ColumnEncoder
from .._model import Model, load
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


def labelled_sentences(
    file: ColumnFile, columns: list[int], label: int, scheme: str | None
) -> Iterator[tuple[Tokens, list[str]]]:
    """With a scheme, the labels are rewritten in it."""
    for number, (tokens, labels) in enumerate(file.sentences(columns, label)):
        try:
            yield tokens, convert_labels([labels], scheme)[0] if scheme else labels
        except ValueError as error:
            raise ValueError(str(error).replace("sequence 0", f"sequence {number}", 1)) from None


@contextmanager
def in_file_terms(path: str, encoding: str) -> Iterator[None]:
    """Rewords an error that names a sequence and token, so that it names the file's line."""
    try:
        yield
    except ValueError as error:
        message = re.sub(r"fastcrf\.convert_labels\(.*\)", "--convert-labels", str(error))
        if (found := re.match(r"sequence (\d+)(?:, token (\d+))?", message)) and os.path.isfile(path):
            with open_columns(path, encoding) as file:
                message = (file.find_token(int(found[1]), int(found[2] or 0)) or found[0]) + message[found.end() :]
        raise ValueError(message) from None


def load_for_text(path: str) -> tuple[Model, ColumnEncoder]:
    model = load(path)
    encoder = model._parameters.encoder
    if not isinstance(encoder, ColumnEncoder):
        raise ValueError(f"{path} was trained on {encoder.kind} input, which only Python can give it, not on columns")
    return model, encoder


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
