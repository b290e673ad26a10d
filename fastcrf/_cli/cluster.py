"""fastcrf train --scheduler"""

import math
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import dask
import dask.bag
from distributed import Client, KilledWorker

from ..dask import DaskCRF, DaskTextCRF, _files
from ..dask._workers import worker_threads
from .expectation import Expectation
from .options import DataOptions
from .sources import Source, open_source
from .sources.tokens import ColumnSource

PARTITION_CHARACTERS = 1 << 24  # the most, about


@contextmanager
def _connected(scheduler: str) -> Iterator[Client]:
    with Client(scheduler) as client:
        try:
            yield client
        except KilledWorker:
            raise OSError("workers keep dying on one task, most likely for want of memory") from None


def fit_columns(crf: DaskCRF, scheduler: str, data: ColumnSource, validation: Any) -> DaskCRF:
    """Train on a column file whose columns are chosen, and which the cluster's workers read for themselves."""
    options = _files.ReadOptions(data.fields, data.label, data.options.table, data.purpose, data.options.scheme)
    with _connected(scheduler) as client:
        return crf.fit(_files.read_files(data.path, options, None), client=client, validation=validation)


def _read_annotations(path: str, options: DataOptions, expected: Expectation) -> tuple[list[Any], list[str]]:
    """Read a whole export on one worker, since its units and its annotators' votes are settled over all its records."""
    with (
        warnings.catch_warnings(record=True, action="always") as caught,
        open_source(path, options, expected) as source,
    ):
        pairs = list(zip(*source.examples().listed(), strict=True))
    return pairs, [str(each.message) for each in caught]


def _describe(read: tuple[list[Any], list[str]]) -> tuple[int, list[str]]:
    return sum(len(text) for text, _ in read[0]), read[1]


def _partition(read: tuple[list[Any], list[str]], number: int, count: int) -> list[Any]:
    pairs = read[0]
    return pairs[number * len(pairs) // count : (number + 1) * len(pairs) // count]


def fit_annotations(crf: DaskTextCRF, scheduler: str, data: Source, validation: Any) -> DaskTextCRF:
    """Train on texts and their spans, which a worker reads and deals out."""
    with _connected(scheduler) as client:
        work = partial(_read_annotations, os.path.abspath(data.path), data.options, data.expected)
        read = client.submit(work, pure=False)
        n_characters, messages = client.submit(_describe, read).result()
        for message in messages:
            warnings.warn(message, stacklevel=1)
        count = max(len(worker_threads(client)), math.ceil(n_characters / PARTITION_CHARACTERS), 1)
        bag = dask.bag.from_delayed([dask.delayed(_partition)(read, number, count) for number in range(count)])
        return crf.fit(bag, client=client, validation=validation)
