"""The public readers of column files."""

import os
from collections.abc import Iterable, Iterator
from typing import Any, overload

from ..._core.files import FilePath
from ..opening import open_tokens, warn_of_first_rows
from ..sequences import unzip
from ..text_file import open_bytes
from .token_file import Column, FileOptions, Labelled, Sentence


def _read_sentences(
    path: FilePath, columns: Iterable[Column] | None, label: Any, options: FileOptions
) -> Iterator[Labelled]:
    with open_bytes(path) as file:
        table = open_tokens(file, os.fspath(path), options)
        if table.sample:
            fields, label_field = table.choose(columns, label)
            warn_of_first_rows(table)
            table.check_choice(fields, label_field, columns is not None, label is not ...)
            yield from table.sentences(fields, label_field)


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
) -> tuple[Iterator[Sentence], Any]:
    r"""Read a column file or CoNLL-U a little at a time, for a corpus that is too large to hold.

    Parameters
    ----------
    path, columns, label, encoding, sep, header, group, unknown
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
    options = FileOptions(encoding, sep, header, group, unknown)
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
) -> tuple[list[Sentence], list[list[str]] | None]:
    r"""Read a column file or CoNLL-U, as (X, y).

    A column file has a token on each line, with tabs or spaces between its columns, and a blank line after each
    sequence. CoNLL-U is the variant of Universal Dependencies, whose ten columns have names.

    Parameters
    ----------
    path : path
        The file, gzipped if its name ends in .gz.
    columns : iterable of int or str, default=None
        The columns that make up a token: indices from 0, or names from a header or of CoNLL-U's fields, where
        "misc.name" is one key of MISC. By default they are those before the label,
        or all if there is no label; for CoNLL-U, ["form"].
    label : int, str or None, optional
        The label's column. By default it is the last, or for CoNLL-U "upos". None reads no labels.
    encoding : str, default="utf-8"
        It is never guessed.
    sep : str, default=None
        The one character between a sheet's cells, which may then be empty, or in quotes as the `csv` module has them.
        By default tabs or spaces separate columns, or in a file named .csv commas.
    header : bool, default=None
        Whether the first row names the columns. None reads it as a token, and warns if it looks like a header.
    group : int or str, default=None
        A column that numbers the sequences. A new value in it starts one, and an empty cell goes on with the last.
    unknown : str, default=None
        A label that stands for none, such as "_". It is read as None.

    Returns
    -------
    X : list of lists of tuples
        Each sequence's tokens. A token has a string for each of `columns`.
    y : list of lists of str, or None
        Each sequence's labels. It is None with `label=None`.

    Raises
    ------
    ValueError
        If a column does not exist, or a line is malformed. The message names the file, and any such line.

    Warns
    -----
    UserWarning
        If the first rows suggest that other options were meant.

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
    sentences = list(_read_sentences(path, columns, label, FileOptions(encoding, sep, header, group, unknown)))
    return [tokens for tokens, _ in sentences], None if label is None else [labels for _, labels in sentences]
