"""The public readers of column files."""

from collections.abc import Iterable, Iterator
from typing import Any, overload

from ..._core.files import FilePath
from ..sequences import unzip
from ..text_file import TextFile, open_text
from .chunks import Labelled, Sentence
from .column_roles import choose_columns, listed_columns
from .options import Column, TableOptions
from .table_layout import Purpose, find_layout
from .token_file import TokenFile


def purpose_of(columns: list[Any] | None, label: Any) -> Purpose:
    """Say what a table is opened for, given the columns that the user has named."""
    return Purpose(label is not None, (*(columns or ()), label))


def open_tokens(file: TextFile, options: TableOptions, purpose: Purpose) -> TokenFile:
    """Work out a table's layout, and open it for reading."""
    return TokenFile(file, find_layout(file, options, purpose), options)


def _read_sentences(
    path: FilePath, columns: Iterable[Column] | None, label: Any, options: TableOptions
) -> Iterator[Labelled]:
    listed = listed_columns(columns)
    with open_text(path, options.encoding) as file:
        table = open_tokens(file, options, purpose_of(listed, label))
        if table.has_tokens():
            yield from table.sentences(*choose_columns(table.layout, listed, label))


def stream_conll(
    path: FilePath,
    *,
    columns: Iterable[Column] | None = None,
    label: Any = ...,
    encoding: str = "utf-8",
    sep: str | None = None,
    header: bool | None = None,
    group: Column | None = None,
    unknown: str | None = None,
    quoting: bool | None = None,
    verbatim: bool = False,
) -> tuple[Iterator[Sentence], Any]:
    r"""Read a column file or CoNLL-U a little at a time, for a corpus that is too large to hold.

    Parameters
    ----------
    path, columns, label, encoding, sep, header, group, unknown, quoting, verbatim
        As in `read_conll`.

    Returns
    -------
    X, y : iterators
        As from `read_conll`, but they read the file, and raise its errors, as `fit` consumes them. Read in step, they
        hold only a few sequences. With `label=None`, y is None.

    Examples
    --------
    >>> from pathlib import Path
    >>> import fastcrf
    >>> _ = Path("train.txt").write_text("Ana NAME\nsings VERB\n")
    >>> fastcrf.CRF().fit(*fastcrf.stream_conll("train.txt")).classes_.tolist()
    ['NAME', 'VERB']
    """
    options = TableOptions(encoding, sep, header, group, unknown, quoting, verbatim).checked()
    X, *y = unzip(_read_sentences(path, columns, label, options), 1 if label is None else 2)
    return X, y[0] if y else None


@overload
def read_conll(
    path: FilePath,
    *,
    columns: Iterable[Column] | None = None,
    label: None,
    encoding: str = "utf-8",
    sep: str | None = None,
    header: bool | None = None,
    group: Column | None = None,
    unknown: str | None = None,
    quoting: bool | None = None,
    verbatim: bool = False,
) -> tuple[list[Sentence], None]: ...
@overload
def read_conll(
    path: FilePath,
    *,
    columns: Iterable[Column] | None = None,
    label: Column = ...,
    encoding: str = "utf-8",
    sep: str | None = None,
    header: bool | None = None,
    group: Column | None = None,
    unknown: str | None = None,
    quoting: bool | None = None,
    verbatim: bool = False,
) -> tuple[list[Sentence], list[list[str]]]: ...
def read_conll(
    path: FilePath,
    *,
    columns: Iterable[Column] | None = None,
    label: Any = ...,
    encoding: str = "utf-8",
    sep: str | None = None,
    header: bool | None = None,
    group: Column | None = None,
    unknown: str | None = None,
    quoting: bool | None = None,
    verbatim: bool = False,
) -> tuple[list[Sentence], list[list[str]] | None]:
    r"""Read a column file, CoNLL-U or a spreadsheet's CSV, as (X, y).

    A column file has a token on each line, with tabs or spaces between its columns, and a blank line after each
    sequence. CoNLL-U is the variant of Universal Dependencies, whose ten columns have names.

    Whatever is not given here is worked out from the file's first lines. A file that could be read in several ways is
    refused, with the options that would settle it.

    Parameters
    ----------
    path : path
        The file, gzipped if its name ends in .gz.
    columns : iterable of int or str, default=None
        The columns that make up a token: indices from 0, or names from a header or of CoNLL-U's fields, where
        "misc.name" is one key of MISC. By default they are the word's and the others before the label, less any that
        only number the rows. For CoNLL-U they are ["form"].
    label : int, str or None, optional
        The label's column. By default it is the last, unless a header or the cells show another, and for CoNLL-U
        "upos". None reads no labels.
    encoding : str, default="utf-8"
        It is never guessed.
    sep : str, default=None
        The one character between cells. By default it is whichever of tabs, spaces, commas, semicolons and bars the
        rows have.
    header : bool, default=None
        Whether a row at the top names the columns.
    group : int or str, default=None
        A column that numbers the sequences. A new value in it starts one, and an empty cell goes on with the last.
    unknown : str, default=None
        A label that stands for none, such as "-". It is read as None.
    quoting : bool, default=None
        Whether quotation marks enclose cells, as the `csv` module has them, or are part of the tokens.
    verbatim : bool, default=False
        Takes labels as they are spelled, even those that look like slips, such as B-per beside B-PER.

    Returns
    -------
    X : list of lists of tuples
        Each sequence's tokens. A token has a string for each of `columns`.
    y : list of lists of str, or None
        Each sequence's labels. It is None with `label=None`.

    Raises
    ------
    InputError
        If a column does not exist, a line is malformed, or the file has several readings.

    Examples
    --------
    >>> from pathlib import Path
    >>> import fastcrf
    >>> _ = Path("train.txt").write_text("Ana NNP B-PER\nsings VBZ O\n\nHello UH O\n")
    >>> X, y = fastcrf.read_conll("train.txt")
    >>> X
    [[('Ana', 'NNP'), ('sings', 'VBZ')], [('Hello', 'UH')]]
    >>> y
    [['B-PER', 'O'], ['O']]
    """
    options = TableOptions(encoding, sep, header, group, unknown, quoting, verbatim).checked()
    sentences = list(_read_sentences(path, columns, label, options))
    return [tokens for tokens, _ in sentences], None if label is None else [labels for _, labels in sentences]
