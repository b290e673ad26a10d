"""Joins and cuts: what each rule does, the kernel against the reference, and how they are stored."""

import json
import pickle
import random
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest

import fastcrf
from fastcrf import TextCRF, Tokenizer
from fastcrf._core.strings import Strings
from fastcrf._data.texts import end_to_end
from fastcrf._data.tokenizer import FORMAT_2_WORDS
from fastcrf._kernels.contract.characters import normal_form
from tests.support.cutting import PIECES, cut, learnt, random_tokenizer, random_word
from tests.support.synthetic import on_reference
from tests.support.texts import random_texts

pytestmark = pytest.mark.both_sides


@pytest.mark.parametrize(
    ("tokenizer", "text", "tokens"),
    [
        (learnt(("a-a", "0,0")), "anti-war, 1,000 1-2 a\u2014b", "anti-war , 1,000 1 - 2 a \u2014 b"),
        (learnt((" @a", "0% ")), "(@ana) a@b 5%.", "( @ana ) a @ b 5% ."),
        (learnt(("--", "..")), "a--b...!!", "a -- b ... ! !"),
        (learnt(("initials",)), "J.K. Li, a. AB.", "J. K. Li , a . AB ."),
        (learnt(("acronyms", "A.A")), "U.S.A., A.", "U.S.A. , A ."),
        (learnt(("urls",)), '(http://a.b/c?d=1). "www.a.b/"', '( http://a.b/c?d=1 ) . " www.a.b/ "'),
        (learnt(("..",), ("etc.", "EE.", "EE.UU.")), "EE.UU., etc... etc. fetc.", "EE.UU. , etc ... etc. fetc ."),
        (learnt(known=("l'été",)), "l\u2019e\u0301te\u0301 l'ete", "l\u2019e\u0301te\u0301 l ' ete"),
        (learnt(("a'a",), suffixes=("n't",), prefixes=("l'",)), "don\u2019t l'eau n't", "do n\u2019t l' eau n't"),
        (learnt(pairs=("0a", "aA")), "250ml Zoe\u0308Li A4", "250 ml Zoe\u0308 Li A4"),
        (learnt(suffixes=("서", "에서"), name_suffixes=("s",)), "서울에서 Annas das", "서울 에서 Anna s das"),
        (learnt(words=("a b", "### ###")), "ab abc 123456 12345 a\xadb", "a b abc 123 456 12345 a b"),
    ],
)
def test_what_each_rule_does(tokenizer, text, tokens):
    assert cut(tokenizer, text) == tokens.split()


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(40))
def test_random_rules_give_the_references_tokens_in_any_normal_form(seed):
    draw = random.Random(seed)
    tokenizer = random_tokenizer(draw)
    texts = [" ".join(random_word(draw, 7) for _ in range(6)) for _ in range(120)] + random_texts(30, seed)
    found = list(map(tokenizer.offsets, texts))
    assert found == on_reference(lambda: list(map(tokenizer.offsets, texts)))
    for text, offsets in zip(texts, found, strict=True):
        ends = [0, *(end for pair in offsets for end in pair), len(text)]
        assert ends == sorted(ends) and all(start < end for start, end in offsets)
        composed, decomposed = (cut(tokenizer, unicodedata.normalize(form, text)) for form in ("NFC", "NFD"))
        assert composed == [unicodedata.normalize("NFC", token) for token in decomposed]
    assert tokenizer._split(end_to_end(texts), 0).bounds[-1] == sum(map(len, found))


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(40))
def test_long_runs_of_ascii_give_the_references_tokens(seed):
    """ASCII is read in blocks, and most of its tokens pass the rules by."""
    draw = random.Random(seed)
    tokenizer = random_tokenizer(draw) if seed % 4 else Tokenizer()
    entries = [entry.replace(" ", "") for entries in tokenizer._learnt().values() for entry in entries]
    plain = [each for each in [*PIECES, *map(normal_form, entries)] if each.isascii()] + ["123456", "Zz9" * 30]

    def piece():
        chance = draw.random()
        if chance < 0.02:
            return draw.choice(["\xad", "\xa0", "\u0301", "\u200d", random_word(draw, 1)])
        return chr(draw.randrange(128)) if chance < 0.1 else " " if chance < 0.4 else draw.choice(plain)

    texts = ["".join(piece() for _ in range(draw.randrange(150))) for _ in range(40)]
    assert list(map(tokenizer.offsets, texts)) == on_reference(lambda: list(map(tokenizer.offsets, texts)))


@pytest.mark.compiled
@pytest.mark.parametrize(("piece", "count"), [(".", 1), ("a.", 1), ("www.", 2), ("?", 10**6), ("\u0301", 1), ("1", 1)])
def test_huge_runs(piece, count):
    tokenizer = learnt(("..", "a.a", "acronyms", "urls"), ("?" * 31 + "!",), suffixes=("'s",), words=("1 2",))
    assert tokenizer._split(end_to_end([piece * 10**6]), 0).bounds[-1] == count


@pytest.mark.compiled
def test_bytes_that_are_not_utf8_give_ordered_places():
    draw = random.Random(0)
    for _ in range(20):
        places = random_tokenizer(draw)._split(Strings.of([draw.randbytes(500), b"\xf7\xbf\xbf\xbf"]), 0).places.ravel()
        assert places.tolist() == sorted(places) and places[-1] <= 504


@pytest.mark.both_sides
def test_a_remembered_word_with_hidden_digits():
    tokenizer = learnt(words=("###### km", "A ######"))
    assert cut(tokenizer, "123456km A654321 12345km") == ["123456", "km", "A", "654321", "12345km"]


def test_threads_share_a_tokenizer():
    tokenizer = learnt(("a-a",), pairs=("0a",))
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(lambda count: cut(tokenizer, "2a-é " * count), range(50)))
    assert found == [["2", "a-é"] * count for count in range(50)]


def test_format_2_keeps_a_superscript_in_its_word():
    assert cut(FORMAT_2_WORDS, "Graz¹ ①Apple") == ["Graz¹", "①Apple"]
    assert FORMAT_2_WORDS._fields() == {"kind": "words", "pattern": None}
    assert Tokenizer._from_fields({"kind": "words", "pattern": None}) == FORMAT_2_WORDS != Tokenizer()
    old = Tokenizer.__new__(Tokenizer)
    old.__setstate__({"kind": "words", "pattern": None, "_state_version": 1})
    assert old == FORMAT_2_WORDS


def test_all_that_is_learnt_is_stored_and_compared():
    tokenizers = [Tokenizer(), FORMAT_2_WORDS, Tokenizer("characters"), Tokenizer(pattern="."), learnt(("a-a",))]
    tokenizers += [learnt(known=("U.S.",)), learnt(words=("a b",)), learnt(prefixes=("a",)), learnt(suffixes=("a",))]
    assert len(set(tokenizers)) == len(tokenizers)
    for tokenizer in tokenizers:
        tokenizer.offsets("a")
        assert Tokenizer._from_fields(json.loads(json.dumps(tokenizer._fields()))) == tokenizer
        assert pickle.loads(pickle.dumps(tokenizer)) == tokenizer
    assert repr(Tokenizer()) == "Tokenizer(kind='words', pattern=None)"
    assert repr(learnt(known=("a.", "b."))) == "<Tokenizer(kind='words', pattern=None), known: 2>"


def test_a_model_file_keeps_it(tmp_path):
    tokenizer = learnt(known=("é.", "\ud800."), pairs=("0a",))
    TextCRF(tokenizer=tokenizer).fit(["250ml oat milk"], [[(0, 3, "N")]]).model_.save(tmp_path / "model")
    loaded = fastcrf.load(tmp_path / "model")
    assert loaded._pipeline.tokenizer == tokenizer
    assert [entity.text for entity in loaded.extract("250ml oat milk")] == ["250"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ([], "does not know"),
        ({"more": 1}, "does not know"),
        ({"kind": ["words"]}, "a tokenizer is"),
        ({"kind": "characters", "known": []}, "only the tokenizer"),
        ({"pattern": ".", "parts_numbers": True}, "only the tokenizer"),
        ({"parts_numbers": 1}, "neither true nor false"),
        ({"known": "U.S."}, "not a list of strings"),
        ({"words": [1]}, "not a list of strings"),
        ({"rules": ["a"]}, "rule for joining"),
        ({"rules": ["x-x"]}, "rule for joining"),
        ({"pairs": ["xy"]}, "rule for cutting"),
        ({"suffixes": [""]}, "1 to 32"),
        ({"known": ["." * 33]}, "1 to 32"),
        ({"words": ["a" * 10**6] * 5}, "learnt over"),
    ],
)
def test_bad_fields(fields, message):
    with pytest.raises(ValueError, match=message):
        Tokenizer._from_fields(fields)
