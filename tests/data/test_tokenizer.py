import pickle
import re
import unicodedata
from itertools import pairwise

import pytest

from fastcrf import Tokenizer
from fastcrf._data import tokenizer as module
from fastcrf._data.texts import end_to_end
from tests.support.synthetic import on_reference
from tests.support.texts import SENTENCE, random_texts

pytestmark = pytest.mark.both_sides
KINDS = ["words", "whitespace", "characters"]


def cut(text, *arguments, **options):
    return [text[start:end] for start, end in Tokenizer(*arguments, **options).offsets(text)]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_letter_keeps_its_accent_and_an_emoji_stays_whole(form):
    expected = ["Zoë", "met", "Dr", ".", "O", "'", "Neil", "👩\u200d⚕\ufe0f", "in", "東", "京", "."]
    text = unicodedata.normalize(form, SENTENCE)
    assert cut(text) == [unicodedata.normalize(form, token) for token in expected]
    assert cut(text, "characters")[:4] == ["Z", "o", unicodedata.normalize(form, "ë"), "m"]


@pytest.mark.parametrize(
    "tokens",
    [
        ["x86", "_", "64", ".", "."],
        ["iPhone", "を", "2024", "年", "に", "買", "う", "ソ", "ニ", "ー"],
        ["か\u3099", "ｶﾞ", "𠀀", "𠀁"],
        ["น้ำ", "ดี", "๒๕๖๗"],
        ["한국어", ",", unicodedata.normalize("NFD", "서울")],
        ["नमस्ते", "।", "می\u200cروم"],
        ["co\xadoperate", "!"],
        ["①", "Apple", "¹", "²", "1", "½"],
        ["🇦🇹", "🇸🇲", "🇦", "👍🏽", "👍", "👨\u200d👩\u200d👧", "#\ufe0f\u20e3"],
        ["🏴\U000e0067\U000e0062\U000e007f", "👍\u200d", "."],
        ["\u0301", "a", "\ud83d", "\ude00"],
    ],
)
def test_words_that_have_no_space_between(tokens):
    assert cut("".join(tokens)) == tokens


def test_what_is_invisible_is_in_no_token():
    assert cut("\ufeffa\u200e \u202ab\u200bc\0d\xa0e\u200f") == list("abcde")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("text", ["", " \t\r\n\u3000"])
def test_no_tokens(kind, text):
    assert cut(text, kind) == []


@pytest.mark.parametrize("kind", KINDS)
def test_any_text_has_ordered_disjoint_tokens_that_are_the_references(kind):
    tokenizer, texts = Tokenizer(kind), random_texts(1500, seed=1)
    found = list(map(tokenizer.offsets, texts))
    assert found == on_reference(lambda: list(map(tokenizer.offsets, texts)))
    for text, offsets in zip(texts, found, strict=True):
        ends = [0, *(end for pair in offsets for end in pair), len(text)]
        assert ends == sorted(ends) and all(start < end for start, end in offsets)
        left_out = "".join(text[start:end] for start, end in list(pairwise(ends))[::2])
        assert all(each.isspace() or unicodedata.category(each) in ("Cc", "Cf") for each in left_out)

    together = tokenizer._split(end_to_end(texts), 0)
    words = [text[start:end] for text, offsets in zip(texts, found, strict=True) for start, end in offsets]
    assert together.columns[0].tolist() == end_to_end(words).tolist()
    assert [last - first for first, last in pairwise(together.bounds)] == list(map(len, found))


def test_whitespace_is_split_and_a_pattern_is_findall():
    for text in random_texts(300, seed=2):
        assert cut(text, "whitespace") == text.split()
        assert cut(text, pattern=r"(\w)*") == re.findall(r"\w+", text)


def test_ascii_words_are_those_of_a_plain_regex():
    text = "".join(chr(one) + chr(other) for one in range(32, 127) for other in range(32, 127))
    assert cut(text) == re.findall(r"[A-Za-z0-9]+|\S", text)


@pytest.mark.compiled
def test_long_runs_are_one_token():
    assert Tokenizer().offsets("é" * 10**6 + "\xad" * 10**6 + " a" + "\u0301" * 10**6) == [
        (0, 10**6),
        (2 * 10**6 + 1, 3 * 10**6 + 2),
    ]


def test_too_many_tokens_are_refused(monkeypatch):
    monkeypatch.setattr(module, "MAX_TOKENS", 3)
    assert Tokenizer()._split(end_to_end(["a b c"] * 2), 0).bounds[-1] == 6
    with pytest.raises(ValueError, match="text 6: it has more than 3 tokens"):
        Tokenizer()._split(end_to_end(["a", "a b c d"]), 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": r"\w+"}, r"Tokenizer\(pattern"),
        ({"kind": str.split}, "a tokenizer is"),
        ({"kind": "characters", "pattern": "."}, "not both"),
        ({"pattern": "("}, "no regular expression"),
        ({"pattern": ""}, "must be a str"),
        ({"pattern": re.compile(".")}, "must be a str"),
        ({"pattern": "\b."}, "backspace"),
    ],
)
def test_bad_settings(arguments, message):
    with pytest.raises(ValueError, match=message):
        Tokenizer(**arguments)


def test_it_is_a_value():
    assert pickle.loads(pickle.dumps(Tokenizer(pattern="."))) == Tokenizer(pattern=".") != Tokenizer()
