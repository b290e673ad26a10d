"""The options that several commands share."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import click
from click.core import ParameterSource

from .._data.annotations.json_records import is_named_json
from .._data.annotations.offset_units import UNITS
from .._data.columns.model_columns import ModelColumns
from .._data.columns.token_file import Column, FileOptions
from .._features.attribute_encoder import AttributeEncoder
from .._features.encoder import ColumnEncoder
from .._features.macro_encoder import MacroEncoder
from .._kernels.contract.text import TOKEN_KINDS
from .._loading import load_chain
from .._model import Model


def _as_column(text: str) -> Column:
    return int(text) if re.fullmatch(r"-?[0-9]{1,9}", text) else text


def _parse_columns(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[Column] | None:
    return [_as_column(part) for each in given for part in each.replace(",", " ").split()] if given else None


columns = click.option(
    "--columns",
    multiple=True,
    callback=_parse_columns,
    metavar="LIST",
    help="The tokens' columns, as in 0,1 or form,lemma. In JSON, the key of the text or the tokens.",
)
label = click.option(
    "--label",
    type=_as_column,
    metavar="COLUMN",
    help="The label's column: an index, a name, or a key such as misc.name.",
)
data_format = click.option(
    "--format",
    type=click.Choice(["columns", "annotations", "crfsuite"]),
    default="columns",
    show_default=True,
    help="The data's format: a column file or CoNLL-U; JSON, as a name like data.jsonl implies; or CRFsuite's text.",
)
tokenizer = click.option(
    "--tokenizer", type=click.Choice(TOKEN_KINDS), help="How texts are cut into tokens. A model remembers its own."
)
units = click.option("--units", type=click.Choice(UNITS), help="What the offsets of annotations count.")
convert_labels = click.option(
    "--convert-labels", "convert", is_flag=True, help="Rewrite the data's labels in the model's scheme."
)
n_jobs = click.option("--n-jobs", "-j", default=-1, help="Threads. By default, one for each core.")


def _as_separator(text: str) -> str:
    """Shells make a tab hard to type."""
    return "\t" if text.lower() in ("tab", "\\t") else text


_FILE_OPTIONS = [
    click.option("--encoding", default="utf-8", show_default=True, help="The data's encoding."),
    click.option("--sep", type=_as_separator, metavar="CHAR", help="What separates a sheet's cells: , or ; or tab."),
    click.option("--header/--no-header", default=None, help="Whether the first row names the columns."),
    click.option("--group", type=_as_column, metavar="COLUMN", help="A column in which a new value starts a sequence."),
    click.option("--unknown", metavar="LABEL", help="The label that stands for none, such as _."),
]


def file_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them together, as `reading`."""

    @wraps(command)
    def gather(**arguments: Any) -> None:
        reading = FileOptions(*map(arguments.pop, FileOptions._fields))
        is_plain = bool(arguments.get("text"))
        is_chosen = click.get_current_context().get_parameter_source("format") is not ParameterSource.DEFAULT
        if is_named_json(arguments["path"]) and not (is_chosen or is_plain):
            arguments["format"] = "annotations"
        has_columns = arguments["format"] == "columns" and not (is_plain or arguments.get("raw"))
        if not has_columns and (reading.sep, reading.header, reading.group) != (None, None, None):
            raise click.UsageError("--sep, --header and --group are for files with columns")
        command(reading=reading, **arguments)

    for option in reversed(_FILE_OPTIONS):
        gather = option(gather)
    return gather


def check_needs(*rules: tuple[str, Any, str, Any]) -> None:
    """Each is an option and whether it is given, and then what it needs and whether that holds."""
    for option, is_given, needed, holds in rules:
        if is_given and not holds:
            raise click.UsageError(f"{option} needs {needed}")


class FileModel(NamedTuple):
    model: Model
    columns: ModelColumns | None  # None for a model of attributes, whose data is in CRFsuite's text format


def load_for_files(path: str, format: str, has_column_options: bool) -> FileModel:
    """Refuses a model that cannot read what the options describe."""
    model = load_chain(path)
    encoder = model._parameters.encoder
    if isinstance(encoder, ColumnEncoder):
        if format == "crfsuite":
            raise ValueError(f"{path} reads columns, not the attributes of --format crfsuite")
        if format == "annotations":
            model._require_columns(1, "JSON gives words alone")
        has_macros = isinstance(encoder, MacroEncoder)
        return FileModel(model, ModelColumns(encoder.n_columns, model.labels, model._source, has_macros))
    if not isinstance(encoder, AttributeEncoder) or encoder.block_sizes():
        raise ValueError(f"{path} was trained on arrays, which only Python can give it")
    if format != "crfsuite" or has_column_options:
        raise ValueError(
            f"{path} was trained on attributes, not on columns or text. Give it attributes in CRFsuite's text format, "
            "with --format crfsuite"
        )
    return FileModel(model, None)
