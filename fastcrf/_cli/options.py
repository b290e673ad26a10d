"""The options that several commands share."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

import click
from click.core import ParameterSource

from .._data.annotations.offset_units import UNITS
from .._data.columns.options import Column, TableOptions
from .._kernels.contract.text import TOKEN_KINDS


class DataOptions(NamedTuple):
    """Data options are all those that say how DATA is read."""

    format: str | None  # None where the file is to show it
    columns: list[Column] | None
    label: Column | None
    table: TableOptions
    errors: str
    units: str | None = None
    scheme: str | None = None  # to rewrite the labels in

    @property
    def names_parts(self) -> bool:
        """Whether any option says that DATA is more than plain text."""
        return bool(self.columns or self.label is not None or self.table.describes_a_table or self.format)

    @property
    def text_key(self) -> Column | None:
        if self.columns and len(self.columns) > 1:
            raise ValueError("in records, --columns names one key, which has the text or the tokens")
        return self.columns[0] if self.columns else None


def _as_column(text: str) -> Column:
    return int(text) if re.fullmatch(r"-?[0-9]{1,9}", text) else text


def _parse_columns(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[Column] | None:
    """Read lists with commas. A name may have spaces in it, but numbers may stand between them."""
    lists = (each.replace(" ", ",") if re.fullmatch(r"[-\d, ]+", each) else each for each in given)
    return [_as_column(part.strip()) for each in lists for part in each.split(",") if part.strip()] if given else None


def _as_separator(text: str) -> str:
    """Read a separator. Shells make a tab hard to type."""
    return "\t" if text.lower() in ("tab", "\\t") else text


tokenizer = click.option(
    "--tokenizer",
    type=click.Choice(["auto", *TOKEN_KINDS]),
    callback=lambda _, __, kind: None if kind == "auto" else kind,
    help="How texts are cut into tokens. With auto, the default, a model learns that from its data, and remembers it.",
)
units = click.option("--units", type=click.Choice(UNITS), help="What the offsets of annotations count.")
convert_labels = click.option(
    "--convert-labels", "convert", is_flag=True, help="Rewrite the data's labels in the model's scheme."
)
n_jobs = click.option("--n-jobs", "-j", default=-1, help="Threads. By default, one for each core.")

_DATA_OPTIONS = [
    click.option(
        "--format",
        type=click.Choice(["columns", "annotations", "lines", "crfsuite"]),
        default="columns",
        help="A table of tokens, records of texts, a text a line, or CRFsuite's text. By default the file shows it.",
    ),
    click.option(
        "--columns",
        multiple=True,
        callback=_parse_columns,
        metavar="LIST",
        help="The tokens' columns, as in 0,1 or form,lemma. In records, the key of the text or the tokens.",
    ),
    click.option(
        "--label",
        type=_as_column,
        metavar="COLUMN",
        help="The label's column: an index, a name, or a key such as misc.name.",
    ),
    click.option("--encoding", default="utf-8", show_default=True, help="The data's encoding."),
    click.option("--sep", type=_as_separator, metavar="CHAR", help="What separates a sheet's cells: , or ; or tab."),
    click.option("--header/--no-header", default=None, help="Whether a row at the top names the columns."),
    click.option("--group", type=_as_column, metavar="COLUMN", help="A column in which a new value starts a sequence."),
    click.option("--unknown", metavar="LABEL", help="The label that stands for none, such as _."),
    click.option(
        "--quoting/--no-quoting", default=None, help="Whether quotes enclose cells, or are part of the tokens."
    ),
    click.option("--verbatim", is_flag=True, help="Take labels and offsets as they are, even if they look like slips."),
    click.option("--skip-bad", is_flag=True, help="Leave out the records that cannot be read, and say how many."),
]


def data_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how DATA is read. The command gets them together, as `reading`."""

    @wraps(command)
    def gather(format: str, columns: list[Column] | None, label: Column | None, skip_bad: bool, **others: Any) -> None:
        table = TableOptions(*map(others.pop, TableOptions._fields)).checked()
        is_chosen = click.get_current_context().get_parameter_source("format") is not ParameterSource.DEFAULT
        errors = "skip" if skip_bad else "raise"
        reading = DataOptions(format if is_chosen else None, columns, label, table, errors, others.pop("units", None))
        command(reading=reading, **others)

    for option in reversed(_DATA_OPTIONS):
        gather = option(gather)
    return gather


def check_needs(*rules: tuple[str, Any, str, Any]) -> None:
    """Refuse an option that does not apply. A rule is an option, whether it is given, its need, and if that is met."""
    for option, is_given, needed, holds in rules:
        if is_given and not holds:
            raise click.UsageError(f"{option} needs {needed}")
