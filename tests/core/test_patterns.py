"""Users' patterns mean what they do in `re`, and end."""

import pickle
import random
import re
import warnings

import pytest

from fastcrf import CRF, InputError, Templates, TextCRF, Tokenizer
from fastcrf._core import patterns
from fastcrf._features.templates.templates import MacroTemplates

ATOMS = [*"abI.^$é", *(f"\\{name}" for name in "wWsSdbBZ1"), "[a-c]", "[^a]", r"[\w-]", "(?=a)", "(?<!b)"]
ATOMS += ["[[:alpha:]]", "{e<=1}"]  # which mean something else in `regex`
ENDLESS = "(a|aa)+$"
WORD = "a" * 60 + "b"


def by_re(pattern, text):
    return [found.span() for found in re.finditer(pattern, text) if found[0]]


@pytest.mark.parametrize("pattern", [r"\w+", r"\d+|\s+", r"[^\W\d]+\b", r"(?a)\w+", r"(?i)[a-zσß]+"])
def test_a_class_has_the_characters_that_it_has_in_re(pattern):
    text = "".join(map(chr, range(0x20000)))
    assert Tokenizer(pattern=pattern).offsets(text) == by_re(pattern, text)


def test_random_patterns_match_as_in_re():
    draw = random.Random(0)

    def part(depth):
        kind = draw.random()
        if not depth or kind < 0.3:
            return draw.choice(ATOMS)
        if kind < 0.7:
            return part(depth - 1) + draw.choice(["", "", "|"]) + part(depth - 1)
        return f"({draw.choice(['', '?:', '?>', '?i:'])}{part(depth - 1)}){draw.choice(['', '*', '+?', '{2}', '{,2}'])}"

    n_matches = 0
    with warnings.catch_warnings(action="ignore"):  # that [[ may some day begin a nested set
        for _ in range(500):
            pattern = draw.choice(["", "(?i)", "(?m)", "(?s)", "(?a)"]) + part(3)
            text = "".join(draw.choices("aabbI ıé²\u0301\n_-1:]\x1c", k=12))
            try:
                expected = by_re(pattern, text)
            except re.error:
                continue
            assert Tokenizer(pattern=pattern).offsets(text) == expected, (pattern, text)
            n_matches += len(expected)
    assert n_matches > 500


@pytest.fixture
def short_limit(monkeypatch):
    monkeypatch.setattr(patterns, "SECONDS", 0.05)


@pytest.mark.both_sides
def test_a_pattern_that_would_never_end_is_named(short_limit):
    of_texts = TextCRF(tokenizer=Tokenizer(pattern=ENDLESS + r"|\w")).fit(["b c"], [[(0, 1, "X")]]).model_
    with pytest.raises(InputError, match=r"^text 1: the pattern '\(a\|aa\)\+\$.* takes over"):
        pickle.loads(pickle.dumps(of_texts)).predict_entities(["b", WORD])
    of_tokens = CRF(Templates([f'match(word[0], "{ENDLESS}")'])).fit([["a", "b"]], [["A", "B"]]).model_
    with pytest.raises(ValueError, match=re.escape(ENDLESS)):
        pickle.loads(pickle.dumps(of_tokens)).tag([WORD])
    assert of_tokens.tag(["a", "b"]) == ["A", "B"]


def test_wapitis_patterns_end_too(short_limit):
    features = MacroTemplates._from_texts(['u:%t[0,0,"' + "a*a?" * 25 + r'\d"]'], "wapiti")
    try:
        names = {name for name, _ in CRF(features).fit([["a" * 200, "7"]], [["A", "B"]]).model_.state_weights()}
    except ValueError as error:
        assert "takes over" in str(error)
    else:
        assert names == {"u:false", "u:true"}


def test_the_usual_mistake_gets_its_answer():
    assert Tokenizer(pattern=r"(?:\w+[-.]?)+@\w+|\w+|\S").offsets("a" * 43) == [(0, 43)]


@pytest.mark.parametrize("pattern", ["a{1000000000}", "((a{999}){999}){999}"])
def test_a_pattern_that_would_fill_the_memory_is_refused(pattern):
    with pytest.raises(ValueError, match="over 100,000 parts"):
        Tokenizer(pattern=pattern)
