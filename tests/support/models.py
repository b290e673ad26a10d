"""Data for each kind of chain model, and ways to spoil a model file."""

import numpy as np

from fastcrf import Templates, Vectors
from fastcrf._features.templates.templates import MacroTemplates

from .synthetic import as_dicts, entities

KINDS = ["templates", "macros", "attributes", "numeric", "vectors"]
TEMPLATES = Templates(
    ["bias", "word[0]", "lower(word[-1]) & shape(word[0])", 'member(word[0], "towns")', "edge(is_title(word[0]))"],
    lexicons={"towns": ["York", "Old", "ba000"]},
)
VECTORS = Templates(
    ['vector(word[0], "v")', 'vector(word[-1], "v")', 'phrase(word[0], "names")', 'lookup(lower(word[1]), "names")'],
    lexicons={"names": {"New York": "town", "met": 1}},
    vectors={"v": Vectors(["Ana", "Li", "York", "the"], [[1, 0], [1, 0.5], [0, 2], [-1, -1]])},
)
MACROS = MacroTemplates._from_texts(["u:%X[0,0]", "u:before=%x[-1,0]", "b", r'*:%t[0,0,"^\u"]'], "wapiti")


def data(kind):
    X, y = entities(12)
    if kind == "attributes":
        X = [[{**token, "vector": np.array([token["size"], 1])} for token in x] for x in as_dicts(X)]
    if kind == "numeric":
        X, y = [[[len(word), word.istitle(), 1] for word in x] for x in X], [list(map(len, row)) for row in y]
    return X, y


def corruptions(contents, random):
    """Files with a right checksum and wrong contents."""
    fields, arrays = contents
    for name in fields:
        yield {key: value for key, value in fields.items() if key != name}, arrays
        for value in (None, -1, 0, 3, 2**28, 2**70, 1.5, "x", [], [[]], ["a", 1], [["a", 2**40]], {"a": 1}):
            yield fields | {name: value}, arrays
    for name, array in arrays.items():
        yield fields, {key: value for key, value in arrays.items() if key != name}
        for value in (array[:0], array[:-1], array[1:], array[::-1], array[None], array.astype(np.float64)):
            yield fields, arrays | {name: value}
        for value in (0, 1, 2, -1, 255, 2**31 - 1) * bool(array.size) * 3:
            changed = array.copy()
            changed.flat[random.integers(array.size)] = np.array(value).astype(array.dtype)
            yield fields, arrays | {name: changed}
