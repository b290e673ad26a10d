"""Column files as a bag. Each worker finds for itself where its range of a file begins and ends."""

import codecs
import glob
import io
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any, NamedTuple

import dask.bag

from .._core.errors import Place
from .._core.files import FilePath
from .._core.settings import check_count
from .._core.threads import count_threads
from .._data.columns.column_roles import choose_columns, listed_columns
from .._data.columns.conll import open_tokens, purpose_of
from .._data.columns.options import Column, TableOptions
from .._data.columns.table_layout import Purpose
from .._data.columns.token_file import TokenFile
from .._data.file_kinds import is_gzipped
from .._data.text_file import BLOCK_BYTES, TextFile, open_bytes, open_text, with_line_feeds
from .._labels.conversion import in_scheme
from ._workers import current_client, worker_threads

SMALLEST = 1 << 20
LARGEST = 1 << 24
EXPECTED_THREADS = 16  # of a cluster whose workers have not yet arrived
SPLITTABLE = ("utf-8", "ascii", "iso8859", "cp125")  # whose line ends are ASCII's, and whose bytes have no modes


class ReadOptions(NamedTuple):
    columns: Any
    label: Any
    file: TableOptions
    purpose: Purpose
    scheme: str | None = None  # to rewrite the labels in


def _next_break(file: io.BufferedIOBase, offset: int, limit: int) -> int | None:
    """Find where the first blank line after `offset` begins, or return None if that is past `limit`."""
    file.seek(offset)
    line = offset
    is_blank = False  # where the line being read begins, and whether it is blank so far
    while line <= limit and (part := file.readline(BLOCK_BYTES)):
        offset = offset + len(part)
        is_blank = is_blank and not part.strip(b" \t\r\n")
        if part.endswith(b"\n"):
            if is_blank:
                return line
            line = offset
            is_blank = True
        elif offset > limit and not is_blank:
            break
    return None


class FileRange(NamedTuple):
    """A file range has the sentences from the first break after the byte `start` to the first after `end`."""

    path: str
    start: int
    end: int
    size: int  # of the file
    options: ReadOptions
    missing: bytes | None  # the label of a token that lacks its key, which all ranges must agree on

    @contextmanager
    def _open(self, counts_lines: bool) -> Iterator[TokenFile]:
        with open_bytes(self.path) as file:
            if os.path.getsize(self.path) != self.size:
                raise ValueError(f"{self.path} has changed, or the workers and the client see different files")
            options = self.options  # the file's top sets the layout
            table = open_tokens(TextFile(file, self.path, options.file.encoding), options.file, options.purpose)
            if self.end - self.start < self.size:
                start = _next_break(file, self.start, self.end) if self.start else 0
                end = 0 if start is None else _next_break(file, self.end, self.size) or self.size
                yield self._narrowed(table, file, start or 0, end, counts_lines)
            else:
                yield table

    def _narrowed(self, table: TokenFile, file: Any, start: int, end: int, counts_lines: bool) -> TokenFile:
        line = 1
        if counts_lines:
            file.seek(0)
            above = TextFile(io.BytesIO(file.read(start)), self.path, "latin-1")
            line += sum(with_line_feeds(part).count("\n") for part in above.unchecked_parts())
        file.seek(start)
        own = TextFile(io.BytesIO(file.read(end - start)), self.path, self.options.file.encoding, first_line=line)
        table.blocks = table.whole_sequences(own.blocks())
        return table

    def _sentences(self, counts_lines: bool) -> list[Any]:
        options = self.options
        with self._open(counts_lines) as table:
            if not table.has_tokens():
                return []
            pairs = table.sentences(*choose_columns(table.layout, options.columns, options.label), self.missing)
            return [tokens for tokens, _ in pairs] if options.label is None else list(in_scheme(pairs, options.scheme))

    def read(self) -> list[Any]:
        try:
            return self._sentences(False)
        except ValueError:
            pass
        return self._sentences(True)  # fails again, now with the line's number in the whole file

    def find_token(self, sequence: int, token: int) -> Place | None:
        with self._open(True) as table:
            return table.find_token(sequence, token)


def _look_at_top(path: str, options: ReadOptions) -> tuple[bool, bytes | None]:
    """Tell whether blank lines alone mark the file's sequences, and give `FileRange.missing`."""
    with suppress(ValueError), open_text(path, options.file.encoding) as file:  # a worker reports any error, later
        table = open_tokens(file, options.file, options.purpose)
        _, label = choose_columns(table.layout, options.columns, options.label)
        is_plain = table.is_plain and not table.head and table.layout.grouping.is_by_breaks_alone
        return is_plain, table.missing_label(label) if label else None
    return False, None


def _cut_into_ranges(path: str, size: int, blocksize: int, options: ReadOptions) -> Iterator[FileRange]:
    is_plain, missing = _look_at_top(path, options)
    is_split = is_plain and not is_gzipped(path) and codecs.lookup(options.file.encoding).name.startswith(SPLITTABLE)
    n_ranges = max(-(-size // blocksize), 1) if is_split else 1
    for start, end in pairwise(size * k // n_ranges for k in range(n_ranges + 1)):
        yield FileRange(path, start, end, size, options, missing)


def _matches(pattern: FilePath) -> list[str]:
    path = os.path.abspath(pattern)
    found = [path] if os.path.isfile(path) else sorted(filter(os.path.isfile, glob.glob(path, recursive=True)))
    if not found:
        raise FileNotFoundError(f"no file matches {os.fspath(pattern)}")
    return found


def _even_blocksize(total: int) -> int:
    """Choose the bytes in a partition, so that every thread gets equally many partitions, and as few as can be.

    Each partition pays for its own copy of the common weights.
    """
    client = current_client()
    n_threads = (len(worker_threads(client)) or EXPECTED_THREADS) if client else count_threads(-1)
    n_ranges = n_threads * (total // (n_threads * LARGEST) + 1)
    return max(total // n_ranges + 1, SMALLEST)


def read_files(paths: FilePath | Iterable[FilePath], options: ReadOptions, blocksize: int | None) -> dask.bag.Bag:
    patterns = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not patterns:
        raise ValueError("the list of paths is empty")
    files = [(path, os.path.getsize(path)) for pattern in patterns for path in _matches(pattern)]
    total = sum(size for _, size in files)
    blocksize = _even_blocksize(total) if blocksize is None else check_count("blocksize", blocksize)
    ranges = [each for path, size in files for each in _cut_into_ranges(path, size, blocksize, options)]
    name = f"read-conll-{uuid.uuid4().hex}"
    bag = dask.bag.Bag({(name, k): (each.read,) for k, each in enumerate(ranges)}, name, len(ranges))
    bag._fastcrf_file_ranges = ranges  # type: ignore[attr-defined]
    return bag


def file_ranges_of(bag: dask.bag.Bag) -> list[FileRange] | None:
    """Give each partition's range of its file, if the bag is straight from `read_conll`."""
    return getattr(bag, "_fastcrf_file_ranges", None)


def read_conll(
    paths: FilePath | Iterable[FilePath],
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
    blocksize: int | None = None,
) -> dask.bag.Bag:
    r"""Read column files or CoNLL-U as a Dask bag, whose partitions the workers read for themselves.

    Every worker must see the files under the same paths.

    Parameters
    ----------
    paths : path or iterable of paths
        Each may be a glob, such as "corpus/*.conll".
    columns, label, encoding, sep, header, group, unknown, quoting, verbatim
        As in `fastcrf.read_conll`.
    blocksize : int, default=None
        Files are split at sentence breaks into partitions of about so many bytes. By default that is 1 to 16 MiB, and
        gives the current client's threads equal shares. Files in gzip or UTF-16 stay whole, and so do sheets and files
        with a header or groups.

    Returns
    -------
    bag : dask.bag.Bag
        Pairs (sequence, labels), or with `label=None` only sequences.

    Raises
    ------
    FileNotFoundError
        If a path matches no file.

    Examples
    --------
    >>> from pathlib import Path
    >>> import fastcrf.dask
    >>> _ = Path("part-1.conll").write_text("Ana NAME\nsings VERB\n")
    >>> fastcrf.dask.read_conll("part-*.conll").compute(scheduler="synchronous")
    [([('Ana',), ('sings',)], ['NAME', 'VERB'])]
    """
    listed = listed_columns(columns)
    options = TableOptions(encoding, sep, header, group, unknown, quoting, verbatim).checked()
    return read_files(paths, ReadOptions(listed, label, options, purpose_of(listed, label)), blocksize)
