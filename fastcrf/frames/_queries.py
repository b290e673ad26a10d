"""A column is cut into batches of rows. A thread validates a batch, tags it, and builds its chunk of the result."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .._core.arrays import Array, group_runs
from .._core.errors import InputError, located
from .._core.limits import MAX_TOKENS
from .._core.threads import map_in_order
from .._kernels.contract.text import Tokens
from .._model import Model, Pipeline, pipeline_of
from .._model.chain import SequenceBatch
from ..chain._lattice import PATH
from . import _buffers
from ._buffers import ListChunk, TextChunk
from ._libraries import check_same_rows, like, to_arrow

BATCH_BYTES = 1 << 18
BATCH_TOKENS = 1 << 15


def _pipeline_of(given: Any) -> Pipeline:
    model = getattr(given, "model_", given)
    if not isinstance(model, Model):
        raise ValueError(f"model must be a fastcrf.Model or a fitted estimator, not a {type(given).__name__}")
    return pipeline_of(model)


def _label_array(labels: Any) -> pa.Array:
    return pa.array(labels, pa.int64() if labels and isinstance(labels[0], int) else pa.string())


def _of_type(column: pa.ChunkedArray, is_right: bool, kind: pa.DataType, advice: str) -> pa.ChunkedArray:
    """Refuse a column of the wrong type, unless it has only nulls, whose type a library can only guess."""
    _buffers.check_sizes(column)
    if is_right:
        return column
    if column.null_count < len(column):
        raise ValueError(f"the column has the type {column.type}, but {advice}")
    return pa.chunked_array([pa.nulls(len(column), kind)])


def _batches_of(bounds: Array, size: int) -> Iterator[tuple[int, int]]:
    """Cut rows into batches of about that size. A row counts too, so that empty ones end a batch."""
    return group_runs(bounds + np.arange(len(bounds)), size)


def _text_batches(column: pa.ChunkedArray) -> Iterator[TextChunk]:
    first = 0
    for given in filter(len, column.chunks):
        chunk = TextChunk.of(given, first)
        yield from (chunk.between(*rows) for rows in _batches_of(chunk.byte_bounds(), BATCH_BYTES))
        first += len(given)


def _token_batches(columns: list[pa.ChunkedArray]) -> Iterator[tuple[list[ListChunk], Array]]:
    first = 0
    for batch in filter(len, pa.table(columns, [str(number) for number in range(len(columns))]).to_batches()):
        chunks, is_null = _buffers.list_chunks(batch.columns, first)
        if (lengths := np.diff(chunks[0].bounds)).max() > MAX_TOKENS:
            raise _buffers.row_error(f"it has more than {MAX_TOKENS:,} tokens: split it", first + int(lengths.argmax()))
        for start, end in _batches_of(chunks[0].bounds, BATCH_TOKENS):
            yield [chunk.between(start, end) for chunk in chunks], is_null[start:end]
        first += len(batch)


def extract(
    model: Any,
    column: Any,
    *,
    labels: Iterable[Any] | None = None,
    threshold: float | None = None,
    min_probability: float = 0.0,
    n_jobs: int | None = -1,
) -> Any:
    """Find the entities in each text of a column.

    Parameters
    ----------
    model : Model or fitted estimator
        One that `Model.extract` works on.
    column : pyarrow array, or series of Polars or pandas
        Of strings.
    labels, threshold, min_probability, n_jobs
        As in `Model.predict_entities`.

    Returns
    -------
    entities : column of the same library
        For each row, a list of structs with the fields of `Entity`. Offsets count characters, as Python does. A null
        gives a null, and pandas' index is kept.

    Raises
    ------
    ValueError
        For a column of another type, or one whose offsets or UTF-8 are malformed.

    Examples
    --------
    >>> import pyarrow, fastcrf
    >>> crf = fastcrf.TextCRF().fit(["Ana sings.", "Call Bo."], [[(0, 3, "PER")], [(5, 7, "PER")]])
    >>> first, second = fastcrf.frames.extract(crf, pyarrow.array(["Call Ana.", None])).to_pylist()
    >>> first[0]["text"], second
    ('Ana', None)
    """
    extractor = _pipeline_of(model).extractor(None, min_probability, labels, threshold)
    texts = to_arrow(column)
    advice = "extract takes strings. For lists of tokens, use tag"
    texts = _of_type(texts, _buffers.is_text(texts.type), pa.string(), advice)
    kinds = _label_array(extractor.kinds)
    types = {
        "start": pa.int64(),
        "end": pa.int64(),
        "label": kinds.type,
        "text": pa.string(),
        "probability": pa.float64(),
    }

    def work(batch: TextChunk) -> pa.Array:
        strings = batch.strings()
        try:
            found = extractor.find(batch.first, strings)
        except InputError as error:
            raise located(error, f"row {error.sequence}") from None
        fields = [*found.offsets.T, kinds.take(found.kinds), _buffers.text_array(found.texts), found.probabilities]
        entities = pa.StructArray.from_arrays(fields, list(types))
        return _buffers.list_array(entities, found.bounds, _buffers.nulls_of(batch.texts))

    chunks = list(map_in_order(work, _text_batches(texts), n_jobs))
    return like(column, pa.chunked_array(chunks, pa.list_(pa.struct(types))))


def tag(model: Any, *columns: Any, n_jobs: int | None = -1) -> Any:
    """Find the best labels for each row's tokens.

    Parameters
    ----------
    model : Model or fitted estimator
        One that was trained on raw tokens.
    *columns : pyarrow arrays, or series of Polars or pandas
        One for each of the model's columns, such as the words and their parts of speech. A row is a list of strings.
    n_jobs : int or None, default=-1
        As in `Model.predict`.

    Returns
    -------
    labels : column of the first one's library
        For each row, a list of labels. Strings are stored as a dictionary, which Polars calls a category. A null in any
        column gives a null, and pandas' index is kept.

    Raises
    ------
    ValueError
        For a column of another type or a malformed one, a null token, or a row whose lists differ in length.

    Examples
    --------
    >>> import pyarrow, fastcrf
    >>> crf = fastcrf.CRF().fit([["Ana", "sings"], ["call", "Bo"]], [["NAME", "VERB"], ["VERB", "NAME"]])
    >>> fastcrf.frames.tag(crf, pyarrow.array([["Bo", "sings"], None])).to_pylist()
    [['NAME', 'VERB'], None]
    """
    pipeline = _pipeline_of(model)
    pipeline.scorer.features.require_columns(len(columns), f"tag got {len(columns)} column(s)")
    advice = "tag takes lists of strings. For whole texts, use extract"
    lists = [
        _of_type(each, _buffers.is_text_list(each.type), pa.list_(pa.string()), advice)
        for each in map(to_arrow, columns)
    ]
    check_same_rows(columns)
    labels = _label_array(pipeline.chain.labels)

    def name(path: Array) -> pa.Array:
        if labels.type == pa.string():
            return pa.DictionaryArray.from_arrays(path, labels, safe=False)
        return labels.take(path)

    def work(job: tuple[list[ListChunk], Array]) -> pa.Array:
        chunks, is_null = job
        _, bounds, first = chunks[0]
        tokens = Tokens(tuple(chunk.strings() for chunk in chunks), bounds)
        try:
            path = pipeline.chain.answer(SequenceBatch(tokens, first), PATH).path
        except InputError as error:
            raise located(error, f"row {error.sequence}") from None
        return _buffers.list_array(name(path), bounds, is_null)

    results = list(map_in_order(work, _token_batches(lists), n_jobs))
    return like(columns[0], pa.chunked_array(results, pa.list_(name(np.zeros(0, np.int32)).type)))
