"""The template language, against Python's own `str`; and folded tagging, against the reference."""

import pickle
import re
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcrf import CRF, Templates, Tokenizer
from tests.support.synthetic import on_reference

pytestmark = pytest.mark.both_sides
ALPHABET = "aAbZ09-. |\\\0ßÉéªµÿİıΣσςǅǆⅧ²٣字😀\ud800\u0345"
FUNCTIONS = {
    "lower(word[0])": str.lower,
    "prefix(word[0], 2)": lambda word: word[:2],
    "suffix(word[0], 3)": lambda word: word[-3:],
    "length(word[0])": len,
    "is_upper(word[0])": str.isupper,
    "is_title(word[0])": str.istitle,
    "is_digit(word[0])": str.isdigit,
    r'match(word[0], "\d[a-z]")': lambda word: bool(re.search(r"\d[a-z]", word)),
    'member(lower(word[0]), "few")': lambda word: word.lower() in ("a", "é"),
    "length(lower(suffix(word[0], 2)))": lambda word: len(word[-2:].lower()),
}


def random_words(count, seed=0):
    random = np.random.default_rng(seed)
    sizes = zip(
        random.choice([0, 1, 2, 3, 4, 9, 40], count), random.choice([4, 9, 18, len(ALPHABET)], count), strict=True
    )
    return ["".join(ALPHABET[at] for at in random.integers(reach, size=size)) for size, reach in sizes]


def attributes(templates, sentence):
    """Each token's attributes, found by giving each token a label of its own."""
    objective = CRF(templates).objective([sentence], [range(len(sentence))])
    found = [set() for _ in sentence]
    for kind, name, *_, label in objective.names:
        if kind != "transition":
            found[label].add(name)
    return found


def test_functions_follow_python():
    words = random_words(300)
    found = attributes(Templates(FUNCTIONS, lexicons={"few": ["a", "é"]}), words)
    for word, names in zip(words, found, strict=True):
        unescaped = {name.split("=")[0] + "=" + re.sub(r"\\(.)", r"\1", name.split("=")[1]) for name in names}
        assert unescaped == {f"{text}={function(word)}" for text, function in FUNCTIONS.items()}


def test_lengths_around_each_power_of_ten():
    sizes = [power + step for power in (1, 10, 100, 1000) for step in (-1, 0, 1)]
    found = attributes(Templates(["length(word[0])"]), ["é" * size for size in sizes])
    assert found == [{f"length(word[0])={size}"} for size in sizes]


def test_shape():
    shapes = {"McDonald's-2024": "XxXxx'x-dd", "ÉTÉ": "XX", "字字字٣": "aad", "": "", "....": ".."}
    found = attributes(Templates(["shape(word[0])"]), list(shapes))
    assert found == [{f"shape(word[0])={shape}"} for shape in shapes.values()]


def test_offsets_conjunctions_and_edges():
    templates = Templates(["bias", "word[-1] & pos[1]", "edge(pos[0])"], ["word", "pos"])
    assert attributes(templates, [("a", "X"), ["b", "Y"]]) == [
        {"bias", "word[-1] & pos[1]=<start>|Y"},
        {"bias", "word[-1] & pos[1]=a|<end>", "edge(pos[0])=Y"},
    ]


def test_no_token_equals_a_marker_or_a_pair():
    sentence = ["<start>", "\xff<start>", "", "a|b", "c", "a", "b|c", "<end>"]
    for template in ("word[-1]", "word[1]", "word[0] & word[1]"):
        assert len(set.union(*attributes(Templates([template]), sentence))) == len(sentence)


def test_default_templates_use_further_columns():
    X, y = [[("same", "P")], [("same", "Q")]], [["A"], ["B"]]
    assert CRF().fit(X, y).model_.predict(X) == y


@pytest.mark.compiled
@pytest.mark.parametrize(
    "templates",
    [
        None,
        Templates(["bias"]),
        Templates([*FUNCTIONS, "shape(word[1])"], lexicons={"few": ["a"]}),
        Templates(
            ["word[-9] & b[9]", "lower(word[2]) & shape(word[2])", "b[0] & b[0] & word[1] & b[-1]"], ["word", "b"]
        ),
        Templates(["edge(bias)", "edge(length(word[-1]) & b[0])", "edge(shape(b[1]))", "b[3]"], ["word", "b"]),
    ],
    ids=range(5),
)
@pytest.mark.every_backend
def test_tagging_agrees_with_the_reference_on_seen_and_unseen_words(templates):
    random, words = np.random.default_rng(0), random_words(150)

    def sentences(n_words):
        cells = (random.integers([n_words, n_words // 10], size=(random.integers(15), 2)) for _ in range(40))
        return [[(words[first], words[second]) for first, second in each] for each in cells]

    X, unseen = sentences(100), sentences(150)
    objective = CRF(templates).objective(X, [random.integers(5, size=len(x)) for x in X])
    model = objective.to_model(random.normal(size=objective.size))
    oracle = on_reference(lambda: pickle.loads(pickle.dumps(model)))
    for batch in (unseen, X, unseen):
        expected = on_reference(lambda: oracle.predict(batch))  # noqa: B023
        assert model.predict(batch) == [model.tag(x) for x in batch] == expected
    tables = on_reference(lambda: oracle.predict_marginals(unseen))
    assert_allclose(np.concatenate(model.predict_marginals(unseen)), np.concatenate(tables), atol=1e-5)


@pytest.mark.compiled
def test_a_long_stream_of_new_words_does_not_change_answers():
    X = [[f"w{number}"] for number in range(10)]
    model = CRF(Templates(["suffix(word[0], 1)"])).fit(X, [[number] for number in range(10)]).model_
    stream = ([f"new{number}" for number in range(first, first + 10)] for first in range(0, 600_000, 10))
    assert Counter(map(tuple, model.predict(stream))) == {tuple(range(10)): 60_000}


@pytest.mark.once
@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("pos[0]", "no column 'pos'"),
        ("word", "expected bias, a cell"),
        ("word[0", "never closed"),
        ("word[1000]", "an offset is an integer"),
        ("word[1:2]", "an offset is an integer"),
        ("upper(word[0])", "no function 'upper'"),
        ("suffix(word[0])", "suffix takes a cell and a length"),
        ("suffix(word[0], 0)", "suffix takes a cell and a length"),
        ("match(word[0], '(')", "unterminated"),
        ("member(word[0], 'cities')", "no lexicon named 'cities'"),
        ("word[0] & edge(word[1])", "encloses a whole template"),
        ("__import__('os').system('true')", "expected bias"),
        ("lower(" * 50 + "word[0]" + ")" * 50, "nest more than"),
        ("-" * 9000 + "1", "template 1"),
        ("bias ", "repeats"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_templates(template, message):
    with pytest.raises(ValueError, match=message):
        Templates(["bias", template])


@pytest.mark.once
def test_template_files(tmp_path):
    path = tmp_path / "templates.txt"
    path.write_bytes(b"\xef\xbb\xbf# comment\r\nnames: word pos\r\n\r\n  pos[0]  \r\nmatch(word[0], '#')")
    assert Templates.from_file(path) == Templates(["pos[0]", "match(word[0], '#')"], ["word", "pos"])
    path.write_text("bias\n\npos[0]\n")
    with pytest.raises(ValueError, match=r"templates\.txt, line 3, 'pos\[0\]'"):
        Templates.from_file(path)
    for encoding in ("utf-16", "utf-16-le"):
        path.write_text("bias", encoding)
        with pytest.raises(ValueError, match="UTF-8"):
            Templates.from_file(path)


def test_the_templates_of_a_model_of_texts_read_words_alike_after_pickling():
    templates = Templates.default()._for_texts(Tokenizer())
    X, y = [["\ufb01x", "it"]], [["A", "B"]]
    names = CRF(pickle.loads(pickle.dumps(templates))).objective(X, y).names
    assert names == CRF(templates).objective(X, y).names and ("state", "word[0]=fix", "A") in names
