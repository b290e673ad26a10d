"""Tables against lists."""

import dask.dataframe
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastcrf import CRF, frames, metrics
from fastcrf.frames import _queries
from tests.support.synthetic import fitted_on_the_fastest
from tests.support.texts import random_texts, trips, trips_model

ARROW_TEXTS = [pa.string(), pa.large_string(), pa.string_view()]
ARROW_LISTS = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(_queries, "BATCH_BYTES", 400)
    monkeypatch.setattr(_queries, "BATCH_TOKENS", 60)


def sliced(rows, kind=None):
    return pa.array([*rows[-3:], *rows, *rows[:3]], kind)[3:-3]


def chunked(rows, size=23):
    kind = pa.array(rows).type
    return pa.chunked_array([[], *(rows[first : first + size] for first in range(0, len(rows), size))], kind)


def indexed(rows, dtype=None):
    return pd.Series(rows, range(2 * len(rows), 0, -2), dtype, "mine")


def as_rows(result, column):
    """It also checks that the result is of the column's kind."""
    if isinstance(column, pa.Array):
        assert isinstance(result, pa.ListArray)
    else:
        assert type(result) is type(column)
    if isinstance(column, pl.Series):
        assert result.name == column.name
        return result.to_list()
    if isinstance(column, pd.Series):
        assert result.index.equals(column.index) and result.name == column.name
        result = pa.array(result)
    result.validate(full=True)
    return result.to_pylist()


def entity_rows(model, texts, **options):
    return [None if text is None else [each._asdict() for each in model.extract(text, **options)] for text in texts]


@pytest.mark.both_sides
def test_extract_agrees_with_lists_in_every_library():
    model, texts = fitted_on_the_fastest(lambda: trips_model(tol=0.05)), random_texts(100, seed=6, has_surrogates=False)
    texts[:60:7] = [None] * 9
    columns = [sliced(texts, kind) for kind in ARROW_TEXTS] + [chunked(texts), sliced(texts).dictionary_encode()]
    columns += [indexed(texts, dtype) for dtype in (object, "string[python]", "string[pyarrow]", "category")]
    columns += [pl.Series("mine", ["a", *texts])[1:], pl.Series(texts, dtype=pl.Categorical)]
    expected = entity_rows(model, texts, min_probability=0.2)
    assert sum(map(len, filter(None, expected))) > 15
    for column in columns:
        assert as_rows(frames.extract(model, column, min_probability=0.2, n_jobs=2), column) == expected


@pytest.mark.both_sides
@pytest.mark.parametrize("labels", [["A", "B", "é"], [5, 2, 3]])
def test_tag_agrees_with_lists_in_every_library(labels):
    words = [text.split(" ") if text else [] for text in random_texts(100, seed=7, has_surrogates=False)]
    tags = [[word[:1] for word in row] for row in words]
    X = [list(zip(*pair, strict=True)) for pair in zip(words, tags, strict=True)]
    y = [[labels[len(word) % 3] for word in row] for row in words[:30]]
    model = fitted_on_the_fastest(lambda: CRF().fit(X[:30], y).model_)
    expected = model.predict(X)
    words[4] = tags[50] = expected[4] = expected[50] = None
    columns = [sliced(words, outer(inner)) for outer in ARROW_LISTS for inner in ARROW_TEXTS]
    columns += [
        chunked(words),
        pl.Series("mine", words),
        indexed(words),
        pl.Series(words, dtype=pl.List(pl.Categorical)),
    ]
    for column in columns:
        assert as_rows(frames.tag(model, column, chunked(tags, 37), n_jobs=2), column) == expected


def test_the_types_of_results():
    model = trips_model()
    fields = {
        "start": pa.int64(),
        "end": pa.int64(),
        "label": pa.string(),
        "text": pa.string(),
        "probability": pa.float64(),
    }
    for rows in ([], [None]):
        for column in (pa.array(rows), pa.chunked_array([rows], pa.float64()), pd.Series(rows), pl.Series(rows)):
            assert as_rows(frames.extract(model, column), column) == as_rows(frames.tag(model, column), column) == rows
        assert frames.extract(model, pa.array(rows)).type == pa.list_(pa.struct(fields))
        assert frames.tag(model, pa.array(rows)).type == pa.list_(pa.dictionary(pa.int32(), pa.string()))
    assert (
        frames.tag(model, pa.array([[], []])).to_pylist()
        == frames.extract(model, pa.array(["", " "])).to_pylist()
        == [[], []]
    )


def test_lists_of_a_fixed_size_and_nulls_that_hide_something():
    model, rows = trips_model(), [["to", "Graz"], None, ["from", "Lyon"]]
    expected = [row and model.tag(row) for row in rows]
    assert frames.tag(model, sliced(rows, pa.list_(pa.string(), 2))).to_pylist() == expected
    hidden = pa.StringArray.from_buffers(
        2, pa.py_buffer(np.int32([0, 8, 15])), pa.py_buffer(b"\xffto Lyonto Graz"), pa.py_buffer(b"\2")
    )
    assert frames.extract(model, hidden).to_pylist() == entity_rows(model, [None, "to Graz"])


def test_buffers_are_read_in_place():
    column = pa.array(["to Graz", "from Lyon"])[1:]
    strings = next(_queries._text_batches(pa.chunked_array([column]))).strings()
    assert strings.data.ctypes.data == column.buffers()[2].address + len("to Graz")


def raw_strings(offsets, data):
    """Changed after pyarrow has made it, as the bytes of a damaged file might be."""
    held = np.zeros(len(offsets), np.int32)
    array = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(held), pa.py_buffer(data))
    held[:] = offsets
    return array


@pytest.mark.parametrize(
    ("offsets", "data"),
    [
        ([0, 1, 2, 3], b"a\xffb"),
        ([0, 1, 2, 3], "aé".encode()),
        ([0, 1, 4, 5], b"a\xed\xa0\x80b"),
        ([0, 2, 1, 3], b"abc"),
        ([0, 1, -(2**31), 3], b"abc"),
        ([0, 1, 2**31 - 1, 3], b"abc"),
        ([0, 1, 2, 99], b"abc"),
        ([-9, 1, 2, 3], b"abc"),
    ],
)
def test_malformed_strings_are_refused(offsets, data, monkeypatch):
    model, cells = trips_model(), raw_strings(offsets, data)
    held = raw_strings([0] * 4, data)
    lists = pa.ListArray.from_arrays([0, 1, 2, 3], held)
    np.frombuffer(held.buffers()[1], np.int32)[:] = offsets
    for size in (1, 100):
        monkeypatch.setattr(_queries, "BATCH_TOKENS", size)
        for query, column in ((frames.extract, cells), (frames.tag, lists)):
            with pytest.raises(ValueError, match=r"row [0-2]"):
                query(model, column)


@pytest.mark.parametrize("offsets", [[0, 2, 1], [0, 9, 2], [0, 1, 9], [-1, 0, 1]])
def test_malformed_lists_are_refused(offsets):
    held = np.zeros(3, np.int32)
    lists = pa.Array.from_buffers(pa.list_(pa.string()), 2, [None, pa.py_buffer(held)], children=[pa.array(["a", "b"])])
    held[:] = offsets
    with pytest.raises(ValueError, match="malformed"):
        frames.tag(trips_model(), lists)


def test_mistakes_are_named():
    model, pairs = trips_model(), CRF().fit([[("a", "b")]], [["A"]])
    one, late = pa.array([["a"]] * 200), [["a"]] * 199
    bad_text = pa.chunked_array([["a"] * 500, raw_strings([0, 1, 2], b"a\xff")])
    for call, message in [
        (lambda: frames.extract(model, bad_text), "row 501: it is not valid UTF-8"),
        (lambda: frames.tag(model, pa.array([*late, ["a", None]])), "row 199: token 1 is null"),
        (lambda: frames.tag(pairs, one, chunked([*late, []])), "row 199: its columns have different numbers"),
        (lambda: frames.tag(pairs, one, one[1:]), "200, 199 rows"),
        (lambda: frames.tag(pairs, indexed(late), pd.Series(late)), "different indexes"),
        (lambda: frames.tag(pairs, one), "reads 2 column"),
        (lambda: frames.tag(model, pa.array(["a"])), "use extract"),
        (lambda: frames.extract(model, one), "use tag"),
        (lambda: frames.extract(model, pa.array([b"a"])), "type binary"),
        (lambda: frames.extract(model, pd.Series(["a", 1])), "not text"),
        (lambda: frames.extract(model, ["a"]), "predict_entities"),
        (lambda: frames.extract("model.crf", one), "must be a fastcrf.Model"),
        (lambda: model.predict_entities(pd.DataFrame({"text": ["a"]})), "is a DataFrame"),
        (lambda: model.predict_entities(pl.DataFrame({"text": ["a"]})), "is a DataFrame"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_dask_dataframes_partitions():
    model, texts = trips_model(), random_texts(60, seed=8, has_surrogates=False)
    column = dask.dataframe.from_pandas(pd.DataFrame({"text": texts}), npartitions=4)["text"]
    result = column.map_partitions(lambda part: frames.extract(model, part)).compute(scheduler="threads")
    assert pa.array(result).to_pylist() == entity_rows(model, texts)


def test_arrows_arrays_serve_as_lists_do():
    model, (texts, spans) = trips_model(), trips("test")
    found = model.predict_entities(pa.array(texts))
    assert metrics.span_f1(spans, frames.extract(model, pa.array(texts))) == metrics.span_f1(spans, found) > 0.8
    X = [text.split() for text in texts]
    assert metrics.token_accuracy(model.predict(X), frames.tag(model, pa.array(X))) == 1


def test_extract_takes_labels_and_a_threshold():
    model, text = trips_model(), "Maybe Zib, from Graz to Linz on Friday"
    (kept,) = frames.extract(model, pa.array([text]), labels=["TO"]).to_pylist()
    assert [each["text"] for each in kept] == ["Linz"]
    (low,) = frames.extract(model, pa.array([text]), labels=["TO"], threshold=1e-4).to_pylist()
    assert [tuple(each.values()) for each in low] == model.extract(text, labels=["TO"], threshold=1e-4)
    assert low != kept
