"""phrase and lookup against plain Python, and the ways to put templates together."""

import pickle
import random

import pytest

from fastcrf import CRF, Templates, TextCRF
from fastcrf._features.encoders import encoder
from tests.support.vectors import word_table

pytestmark = pytest.mark.both_sides


def values_of(templates, X):
    """For each token, each template's value."""
    model = CRF(templates).objective(X, [["A"] * len(words) for words in X])
    model = model.to_model([1] * model.size)
    loaded = pickle.loads(pickle.dumps(model))
    assert (
        loaded._chain.scorer.lattice(loaded._chain.scorer.reader.read(iter(X), 0, 10**6)).emissions
        == len(templates.templates)
    ).all()
    by_token = [
        dict(name.split("=", 1) for name, _ in each.attributes) for words in X for each in loaded.explain(words)
    ]
    return [[found[text] for text in templates.templates] for found in by_token]


def place_in_longest(words, t, entries):
    covering = [
        (start, end)
        for start in range(t + 1)
        for end in range(t + 1, len(words) + 1)
        if " ".join(words[start:end]) in entries
    ]
    if not covering:
        return "none"
    start, end = max(covering, key=lambda span: span[1] - span[0])
    place = "single" if end - start == 1 else "begin" if t == start else "end" if t == end - 1 else "inside"
    return f"{place}:{entries[' '.join(words[start:end])]}" if isinstance(entries, dict) else place


@pytest.mark.parametrize("seed", range(6))
def test_phrase_is_the_place_in_the_longest_entry(seed, monkeypatch):
    monkeypatch.setattr(encoder.Encoder, "batch_tokens", 50)
    draw = random.Random(seed)
    entries = {" ".join(draw.choices("abé", k=draw.randint(1, 5))): draw.randrange(3) for _ in range(12)}
    entries = entries if seed % 2 else set(entries)
    X = [draw.choices("aAbéx", k=draw.choice([0, 1, 4, 20])) for _ in range(25)]
    texts = ['phrase(word[0], "e")', 'prefix(phrase(lower(word[1]), "e"), 1)']
    expected = [
        [
            place_in_longest(words, t, entries),
            place_in_longest(list(map(str.lower, words)), t + 1, entries)[0] if t + 1 < len(words) else "<end>",
        ]
        for words in X
        for t in range(len(words))
    ]
    assert values_of(Templates(texts, lexicons={"e": entries}), X) == expected


def test_odd_entries():
    assert values_of(Templates(['phrase(word[0], "e")'], lexicons={"e": ["", " a \t b "]}), [["a", "b", ""]]) == [
        ["begin"],
        ["end"],
        ["none"],
    ]
    for entries in ([], ["a,town"]):
        with pytest.raises(ValueError, match=r"no entry of the lexicon 'e'.* matches any"):
            values_of(Templates(['phrase(word[0], "e")'], lexicons={"e": entries}), [["a"]])
    with pytest.raises(ValueError, match="over 100 words"):
        CRF(Templates.default(lexicons={"e": ["a " * 101]})).fit([["a"]], [["A"]])


def test_lookup_gives_the_mappings_value_and_nests():
    long = "Ж" * 9000
    clusters = {"ana": "01101", "é": 7, "x" * 40: long, "": "empty"}
    texts = [
        'lookup(word[0], "c")',
        'prefix(lookup(lower(word[0]), "c"), 2)',
        'member(lower(lookup(word[0], "c")), "m")',
    ]
    found = values_of(
        Templates(texts, lexicons={"c": clusters, "m": [long.lower()]}), [["Ana", "é", "x" * 40, "", "x" * 41]]
    )
    assert found == [
        ["", "01", "False"],
        ["7", "7", "False"],
        [long, "ЖЖ", "True"],
        ["empty", "em", "False"],
        ["", "", "False"],
    ]


@pytest.mark.once
def test_a_gazetteer_finds_names_that_training_never_saw():
    towns = ["San Marino", "St. Louis", "New York", "Graz", "Frankfurt am Main", "東京都"]
    texts = [f"see {name} now" for name in [*towns[:1], *towns[2:5], "San Fran", "New Cars", "Main"]]
    spans = [[(4, len(text) - 4, "TOWN")] * (text[4:-4] in towns) for text in texts]
    features = Templates(['phrase(word[0], "towns")'], lexicons={"towns": towns})
    model = TextCRF(features, c2=0.01).fit(texts, spans).model_
    assert [entity.text for entity in model.extract("From St.Louis to 東京都へ, not New Graz")] == [
        "St.Louis",
        "東京都",
        "Graz",
    ]
    assert model.tag(["in", "New", "York"]) == ["O", "B-TOWN", "I-TOWN"]


@pytest.mark.once
def test_the_defaults_and_sums():
    fitted = CRF().fit([[("a", "b")]], [["A"]]).model_._pipeline.scorer.features.encoder.templates
    assert Templates.default(2) == fitted
    own = Templates(
        ["bias", 'vector(word[0], "v")', 'lookup(word[0], "c")'],
        lexicons={"c": {"a": "b"}},
        vectors={"v": word_table()[0]},
    )
    assert (fitted + own).templates == fitted.templates + own.templates[1:]
    assert (own + fitted).names == fitted.names
    assert pickle.loads(pickle.dumps(own)) + ["word[1]"] == own + Templates(["word[1]"]) != own
    for more, message in [
        (["bias"], "repeats"),
        ("word[1]", "list of str"),
        (Templates(["bias"], ["form"]), "columns differently"),
        (Templates(["bias"], lexicons={"c": ["a"]}), "the two differ"),
        (['lookup(word[0], "d")'], "no lexicon named"),
        (['phrase(phrase(word[0], "c"), "c")'], "enclose"),
    ]:
        with pytest.raises(ValueError, match=message):
            own + more
    with pytest.raises(ValueError, match="only a list"):
        Templates(['lookup(word[0], "c")'], lexicons={"c": ["a"]})
