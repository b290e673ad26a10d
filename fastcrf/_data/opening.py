"""Chooses the reader for a file of tokens, and refuses a file of another kind."""

import io
from collections.abc import Callable, Iterator
from itertools import chain

from .._core.settings import check_flag
from . import suspicions
from .columns.column_file import ColumnFile
from .columns.csv_rows import SheetFile, check_separator
from .columns.token_file import FileOptions, TokenFile
from .text_file import Block, read_lines


def check_options(options: FileOptions) -> FileOptions:
    if options.sep is not None:
        check_separator(options.sep)
    if options.header is not None:
        check_flag("header", options.header)
    if not isinstance(options.unknown, str | None):
        raise ValueError(f"unknown must be a str or None, not {options.unknown!r}")
    return options


def _recorded(lines: Iterator[Block], record: list[Block]) -> Iterator[Block]:
    for block in lines:
        record.append(block)
        yield block


def _open_csv(lines: Iterator[Block], name: str, options: FileOptions) -> TokenFile:
    """A name that ends in .csv means commas, unless tabs or spaces already give its first rows several columns."""
    seen: list[Block] = []
    try:
        plain = ColumnFile(_recorded(lines, seen), name, FileOptions(options.encoding))
        has_columns = plain.n_columns > 1 and not plain.has_early_fault
        has_commas = plain.n_columns == 1 or any(b"," in row[0] for row in plain.first_rows[:3])
    except ValueError:
        if not seen:
            raise
        has_columns, has_commas = False, True
    lines = chain(seen, lines)
    if has_columns or not has_commas:
        return ColumnFile(lines, name, options)
    sheet = SheetFile(lines, name, options._replace(sep=","))
    if sheet.sample and options.header is None and options.group is None:
        problem = suspicions.header_or_title(sheet.sample) and suspicions.ungrouped(
            sheet.sample[1:], sheet.n_first_sequences
        )
        if problem:
            raise ValueError(f"{name}: its first row looks like a header, and {problem}")
    return sheet


def open_tokens(
    file: io.BufferedIOBase, name: str, options: FileOptions, may_split: Callable[[int], bool] | None = None
) -> TokenFile:
    """See ColumnFile for `may_split`."""
    check_options(options)
    lines = read_lines(file, name, options.encoding)
    first = next(lines, None)
    if first:
        if kind := suspicions.text_kind(first.text[:8192].decode(errors="ignore")):
            raise ValueError(f"{name} is not a column file: it looks like {kind}")
        lines = chain([first], lines)
    if options.sep is not None:
        return SheetFile(lines, name, options)
    if name.lower().removesuffix(".gz").endswith(".csv"):
        return _open_csv(lines, name, options)
    return ColumnFile(lines, name, options, may_split)


def warn_of_first_rows(table: TokenFile) -> None:
    if table.is_conllu or not table.sample or getattr(table, "has_early_fault", False):
        return
    header = suspicions.header_or_title(table.sample) if table.options.header is None else None
    table.warn(header)
    if not isinstance(table, SheetFile):
        table.warn(suspicions.quoted_cells(table.sample))
        return
    table.warn(suspicions.padded_cells(table.sample))
    if table.group is None and not header:
        table.warn(suspicions.ungrouped(table.sample, table.n_first_sequences))
