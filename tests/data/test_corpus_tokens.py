import random
from collections import Counter

import numpy as np
import pytest

from fastcrf import Tokenizer
from fastcrf._core.strings import Strings
from fastcrf._data.corpus_tokens import tokenizer_for_words
from fastcrf._data.texts import end_to_end
from tests.support.cutting import cut, random_word
from tests.support.texts import random_texts

pytestmark = pytest.mark.both_sides


def learn(tokens):
    counts = Counter(tokens.split() if isinstance(tokens, str) else tokens)
    return tokenizer_for_words(end_to_end(counts), np.array(list(counts.values()), np.int64))


@pytest.mark.parametrize(
    ("corpus", "text", "tokens"),
    [
        ("He flew to the U.S. on Monday .", "The U.S. and U.K., on Monday.", "The U.S. and U.K. , on Monday ."),
        ("Mr. J. Li left .", "Mr. K. Wu left.", "Mr. K. Wu left ."),
        ("Ana 's dog does n't bark", "Bo\u2019s cat isn't O'Neil's", "Bo \u2019s cat is n't O'Neil 's"),
        ("l' eau", "l'air", "l' air"),
        ("1,000 or 2.5 , anti-war", "12,345.6, pro-Europe, 7.", "12,345.6 , pro-Europe , 7 ."),
        ("los EE.UU. ganan", "(EE.UU.)", "( EE.UU. )"),
        ("so -- well ...", "a--b.... c", "a -- b .... c"),
        ("@ana #tag http://a.b/c :)", "@bo: #new (https://x.y/z?q=1).:)", "@bo : #new ( https://x.y/z?q=1 ) . :)"),
        ("e-mail " + "well - known " * 50, "e-mail is ill-fated", "e-mail is ill - fated"),
        ("said. Mr. " + "he said . " * 50, "Mr. Li said.", "Mr. Li said ."),
        ("auto's " * 3 + "'s morgens", "foto's", "foto's"),
        ("北京 很 大", "北京很大", "北京 很 大"),
    ],
)
def test_text_is_cut_as_the_corpus_was(corpus, text, tokens):
    assert cut(learn(corpus), text) == tokens.split()


def test_a_corpus_that_shows_nothing_else_gives_a_plain_tokenizer():
    assert learn("Ana sings , too .") == learn("") == learn(["New York", "", "."]) == Tokenizer()
    assert learn("A C G T é .") == Tokenizer("characters")


def test_only_what_no_rule_explains_is_stored():
    assert learn("anti-war pro-war Mr. 1,000 U.S.")._learnt()["known"] == ["Mr."]


def test_long_numbers_are_not_stored():
    assert learn(["(41-11-11)", "No.123456;", "(12)", *["-"] * 99])._learnt()["known"] == ["(12)"]


@pytest.mark.parametrize("seed", range(5))
def test_any_words_give_a_tokenizer_that_can_be_stored(seed):
    draw = random.Random(seed)
    tokenizer = learn([random_word(draw, 5) for _ in range(300)] + random_texts(200, seed) + ["a-" * 10**4])
    assert tokenizer._joins.known
    assert Tokenizer._from_fields(tokenizer._fields()) == tokenizer


def test_words_may_be_any_bytes():
    tokenizer = tokenizer_for_words(Strings.of([b"\xff.", b"Mr.", b"\xc3"]), np.ones(3, np.int64))
    assert cut(tokenizer, "Mr. Li.") == ["Mr.", "Li", "."]
