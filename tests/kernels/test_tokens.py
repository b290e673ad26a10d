"""`Tokens`, the one input of the template encoders, from each of its sources and from hand-made arrays."""

import ctypes
import gc
import io
import mmap
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastcrf import CRF, Templates, _kernels
from fastcrf._core.strings import Strings
from fastcrf._data.columns.chunks import list_sentences
from fastcrf._data.columns.conll import open_tokens
from fastcrf._data.columns.options import TableOptions
from fastcrf._data.columns.table_layout import Field, Purpose
from fastcrf._data.text_file import TextFile
from fastcrf._features.encoders.templates import TemplateEncoder
from fastcrf._features.templates.templates import MacroTemplates
from fastcrf._kernels.contract.chain import Query
from fastcrf._kernels.contract.text import STATE, Tokens

pytestmark = pytest.mark.both_sides
TEMPLATES = Templates(["word[0]", "suffix(word[-1], 2) & tag[1]", "edge(lower(tag[0]))"], ["word", "tag"])
MACROS = MacroTemplates._from_texts(["U0:%x[0,0]", "U1:%x[-1,0]/%x[1,1]", "B2:%x[0,1]"], "crf++")


def sentences(seed=0):
    random = np.random.default_rng(seed)
    words = ["a", "É", "字字", "😀", *(letter * size for letter in "xy" for size in (7, 8, 24, 27, 28, 32, 33, 70))]
    sizes = random.integers(1, 7, 12)
    return [[(str(random.choice(words)), str(random.choice(["N", "n", "Vé"]))) for _ in range(size)] for size in sizes]


def by_hand(X):
    columns = [Strings.of([token[column].encode() for x in X for token in x]) for column in range(2)]
    return Tokens(tuple(columns), np.cumsum([0, *map(len, X)]))


def from_lists(X):
    return _kernels.current().text.token_reader(2, False).read(iter(X), 0, 10**6)


def as_text(X):
    return "".join("".join(f"{tag} unused {word}\n" for word, tag in x) + "\n" for x in X).encode()


def from_a_file(X):
    file = open_tokens(TextFile(io.BytesIO(as_text(X)), "data", "utf-8"), TableOptions(), Purpose())
    (block,) = file.blocks
    return file.parse(block).tokens([Field(2), Field(0)])


def from_among_others(X):
    return from_a_file([*sentences(1)[:3], *X, *sentences(2)]).between(3, 3 + len(X))


SOURCES = [from_lists, from_a_file, from_among_others]


def model_of(features):
    X = sentences()
    objective = CRF(features).objective(X, [[len(word) % 3 for word, _ in x] for x in X])
    return objective.to_model(np.random.default_rng(0).normal(size=objective.size))


def ids_of(batch):
    return batch.bounds.tolist(), {factor: entries.ids.tolist() for factor, entries in batch.by_factor().items()}


@pytest.mark.parametrize("source", SOURCES)
def test_each_source_gives_arrows_arrays(source):
    X = sentences()
    tokens, expected = source(X), by_hand(X)
    assert_array_equal(tokens.bounds, expected.bounds, strict=True)
    for found, wanted in zip(tokens.columns, expected.columns, strict=True):
        assert_array_equal(found.data, wanted.data, strict=True)
        assert_array_equal(found.offsets, wanted.offsets, strict=True)
    assert list_sentences(tokens) == X


@pytest.mark.parametrize("features", [TEMPLATES, MACROS], ids=["templates", "macros"])
@pytest.mark.parametrize("source", SOURCES)
def test_each_source_gives_the_same_ids_and_labels(source, features):
    model, X = model_of(features), sentences(3)
    encoder = model._pipeline.scorer.features.encoder
    expected = ids_of(encoder.encode(by_hand(X), False))
    assert min(expected[1][STATE]) == -1 < max(expected[1][STATE])
    assert ids_of(encoder.encode(source(X), False)) == expected
    assert model._chain.scorer.infer(source(X), Query(path=True)).path.tolist() == [
        label for x in X for label in model.tag(x)
    ]


@pytest.mark.parametrize("source", SOURCES)
def test_learnt_ids_name_the_cells(source):
    X, encoder = sentences(), TemplateEncoder(Templates(["tag[-1] & word[0]"], ["word", "tag"]), 2)
    ids = encoder.encode(source(X), True).states.ids
    cells = [f"{x[t - 1][1] if t else '<start>'}|{x[t][0]}" for x in X for t in range(len(x))]
    assert [encoder.names(STATE)[each] for each in ids] == [f"tag[-1] & word[0]={each}" for each in cells]


def test_between_keeps_each_tokens_place_in_the_text():
    X = sentences()
    text, tokens = as_text(X), from_a_file(X)
    for first, last in [(0, 12), (0, 1), (4, 9), (5, 5), (12, 12)]:
        part = tokens.between(first, last)
        assert list_sentences(part) == X[first:last]
        assert [text[start:end].decode() for start, end in part.places] == [w for x in X[first:last] for w, _ in x]


def test_empty_cells_and_sequences():
    X = [[], [("", "N"), ("a", "")], [], [("", "")], []]
    assert list_sentences(from_lists(X)) == list_sentences(by_hand(X)) == X
    assert list_sentences(from_lists(X).between(2, 5)) == X[2:]


def at_the_end_of_memory(array):
    """A copy whose last byte is followed by a page that cannot be read."""
    size = -(-(array.nbytes + 1) // mmap.PAGESIZE) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    protect = ctypes.CDLL(None).mprotect
    assert protect(ctypes.c_void_p(pages.ctypes.data + size), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    copy = pages[size - array.nbytes : size].view(array.dtype)
    copy[:] = array
    return copy


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.once
def test_a_buffer_needs_no_slack_after_it():
    """Arrow's buffers have none. A read past the end crashes this test."""
    model = model_of(TEMPLATES)
    encoder = model._pipeline.scorer.features.encoder
    for size in [*range(36), 70]:
        X = [*sentences()[: size % 3], [("a", "N"), ("x" * size, "N" * (size % 2))]]
        columns = tuple(Strings(*map(at_the_end_of_memory, column)) for column in by_hand(X).columns)
        tokens = Tokens(columns, at_the_end_of_memory(by_hand(X).bounds))
        assert list_sentences(tokens) == X
        assert ids_of(encoder.encode(tokens, False)) == ids_of(encoder.encode(from_lists(X), False))
        assert model._chain.scorer.infer(tokens, Query(path=True)).path.tolist() == [
            label for x in X for label in model.tag(x)
        ]
        words = at_the_end_of_memory(np.frombuffer(b"x" * size, np.uint8))
        index = _kernels.current().text.string_index(Strings(words, np.array([0, size])))
        assert index.find(Strings.of([b"y", b"x" * size]), False).tolist() == [-1, 0]


def test_strings_that_differ_in_one_byte_or_in_length_get_their_own_ids():
    strings = [b"\0" * size for size in range(70)]
    strings += [b"\0" * at + b"\1" + b"\0" * (size - at - 1) for size in range(70) for at in range(size)]
    index = _kernels.current().text.string_index(Strings.of(strings[:40]))
    assert index.find(Strings.of(strings), False).tolist() == [*range(40), *[-1] * (len(strings) - 40)]
    for learn in (True, False):
        assert index.find(Strings.of(strings), learn).tolist() == list(range(len(strings)))
    assert index.strings().tolist() == strings


GOOD = by_hand([[("ab", "N"), ("c", "V")], [("de", "N")]])


def with_offsets(*offsets):
    return GOOD._replace(columns=(GOOD.columns[0], GOOD.columns[1]._replace(offsets=np.array(offsets, np.int64))))


def with_bounds(*bounds):
    return GOOD._replace(bounds=np.array(bounds, np.int64))


MALFORMED = {
    "offsets past the text": with_offsets(0, 1, 2, 4),
    "offsets that stop short": with_offsets(0, 1, 2, 2),
    "offsets that start late": with_offsets(1, 1, 2, 3),
    "offsets that fall": with_offsets(0, 2, 1, 3),
    "offsets that fall at the end": with_offsets(0, 1, 4, 3),
    "a negative offset": with_offsets(0, -1, 2, 3),
    "offsets whose differences wrap round": with_offsets(0, 2**63 - 1, -2, 3),
    "no offsets": with_offsets(),
    "a column with fewer cells": with_offsets(0, 1, 3),
    "a column with more cells": with_offsets(0, 1, 2, 3, 3),
    "bounds past the tokens": with_bounds(0, 2, 4),
    "bounds that stop short": with_bounds(0, 2),
    "bounds that fall": with_bounds(0, 5, 3),
    "no bounds": with_bounds(),
    "no columns": GOOD._replace(columns=()),
}


@pytest.mark.once
@pytest.mark.compiled
@pytest.mark.parametrize("name", MALFORMED)
def test_malformed_arrays_are_refused(name):
    model, encoder = model_of(TEMPLATES), TemplateEncoder(TEMPLATES, 2)
    for use in (
        list_sentences,
        lambda given: encoder.encode(given, True),
        lambda given: model._chain.scorer.lattice(given),
    ):
        use(GOOD)
        with pytest.raises(ValueError, match="malformed arrays"):
            use(MALFORMED[name])


@pytest.mark.once
@pytest.mark.compiled
@pytest.mark.parametrize("n_columns", [1, 3])
def test_another_number_of_columns_is_refused(n_columns):
    with pytest.raises(ValueError, match="the number of columns"):
        model_of(TEMPLATES)._chain.scorer.lattice(GOOD._replace(columns=GOOD.columns[:1] * n_columns))


@pytest.mark.both_sides
def test_an_error_names_the_first_wrong_token_in_any_column():
    tokens = [("a", "b")] * 70 + [("é", None), (5, "b")]
    with pytest.raises(ValueError, match=r"token 70.*None"):
        _kernels.current().text.token_reader(2, False).read(iter([tokens]), 0, 1000)


@pytest.mark.both_sides
def test_accented_cells_of_every_length():
    cells = [pattern[:length] for pattern in ("ÿ" * 30, "añ" * 15, "é" + "a" * 29) for length in range(30)] * 40
    (column,) = _kernels.current().text.token_reader(1, False).read(iter([cells]), 0, 10_000).columns
    assert column.tolist() == [cell.encode() for cell in cells]


@pytest.mark.both_sides
def test_named_labels_are_ordinary_lists():
    named = _kernels.current().text.name_labels(
        np.int32([1, 0] * 1000), np.append(0, np.arange(0, 2001, 2)), ("A", "B")
    )
    named[0].append("C")
    assert named == [["C"], *[["B", "A"]] * 1000] and all(map(gc.is_tracked, named))
