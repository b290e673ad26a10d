"""Queries on whole texts, against the enumeration of each sentence's paths on the reference's scores."""

import math
import pickle
import random
from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastcrf import CRF, Templates, TextCRF, Tokenizer
from fastcrf._data import text_reader
from fastcrf._data import texts as text_input
from fastcrf._data.texts import end_to_end
from fastcrf._model import pipeline_of
from tests.support.documents import document_model, documents, found, marked
from tests.support.enumeration import Paths
from tests.support.synthetic import entities, on_reference
from tests.support.texts import random_texts

EDGES = Templates(["bias", "lower(word[-1])", "lower(word[1])", "shape(word[0])", "edge(shape(word[0]))"])
KINDS = {"context": {}, "BIOES": {"scheme": "BIOES"}, "edges": {"features": EDGES}, "nested": {"is_nested": True}}
TEXTS = [
    "Then doctor Zovu spoke.\n\nThey like Zovu Kami\n\nKami rose",
    "to Bodo\n\nBodo Academy",
    "He left Ana Academy later",
]


def model_of(kind):
    if kind == "no scheme":
        return CRF(c2=3).fit(*entities()).model_
    return document_model(**KINDS[kind])


def spans_of(labels):
    """Read labels as (start, end, kind). An I or an E that continues nothing begins a span."""
    spans = []
    for t, label in enumerate(labels):
        if label[0] in "IE" and t and labels[t - 1] in (f"B{label[1:]}", f"I{label[1:]}"):
            spans[-1] = (spans[-1][0], t + 1, label[2:])
        elif label != "O":
            spans.append((t, t + 1, label[2:]))
    return spans


class Sentence:
    """It has the probability of each list of labels, and the offsets of its tokens."""

    def __init__(self, paths, labels, offsets):
        self.paths, self.offsets = paths, offsets
        self.chances = {tuple(labels[k] for k in path): math.exp(paths.log_probs[path]) for path in paths.ranked}
        self.best = next(iter(self.chances))
        self.entities = {path: self.placed(path) for path in self.chances}

    def placed(self, labels):
        return [(self.offsets[start][0], self.offsets[end - 1][1], kind) for start, end, kind in spans_of(labels)]

    def chance_of(self, entity):
        return sum(chance for path, chance in self.chances.items() if entity in self.entities[path])

    def confidence(self):
        return sum(chance for path, chance in self.chances.items() if self.entities[path] == self.entities[self.best])


def sentences_of(scorer, tokens):
    emissions, steps, bounds = scorer.compiled.lattice(tokens)
    return [
        Sentence(
            Paths.of_arrays(emissions[a:b], steps[a:b] if steps.ndim == 3 else steps),
            scorer.labels,
            tokens.places[a:b].tolist(),
        )
        for a, b in pairwise(bounds.tolist())
    ]


@cache
def enumerated(kind, text):
    """List each layer's sentences. The text is ASCII."""
    pickled = pickle.dumps(model_of(kind))

    def layers():
        pipeline = pipeline_of(pickle.loads(pickled))
        tokens = pipeline.reader().read(end_to_end([text]), 0)
        outer = sentences_of(pipeline.scorer, tokens)
        if not pipeline.inner:
            return outer, []
        above = end_to_end(label for sentence in outer for label in sentence.best)
        inner = sentences_of(pipeline.inner[0], tokens._replace(columns=(*tokens.columns, above)))
        return outer, [own for own, its_outer in zip(inner, outer, strict=True) if spans_of(its_outer.best)]

    return on_reference(layers)


each_kind = pytest.mark.parametrize("kind", [*KINDS, "no scheme"])


@pytest.mark.every_backend
@each_kind
def test_the_probabilities_of_entities_and_of_texts(kind):
    model = model_of(kind)
    for text, confidence in zip(TEXTS, model.predict_confidence(TEXTS), strict=True):
        outer, inner = enumerated(kind, text)
        expected = {entity: each.chance_of(entity) for each in inner + outer for entity in each.placed(each.best)}
        assert {entity[:3]: entity.probability for entity in model.extract(text)} == pytest.approx(expected, abs=1e-4)
        assert confidence == pytest.approx(math.prod(each.confidence() for each in outer + inner), abs=1e-4)


def test_those_texts_reach_the_context_and_the_inner_layer():
    model, parts = document_model(), TEXTS[0].split("\n\n")
    assert any(name.startswith("word elsewhere=") for each in model.explain(TEXTS[0]) for name, _ in each.attributes)
    assert not any("elsewhere" in name for part in parts for each in model.explain(part) for name, _ in each.attributes)
    assert found(model_of("nested"), TEXTS[2]) == [("Ana Academy", "ORG"), ("Ana", "LOC")]


@pytest.mark.both_sides
@each_kind
def test_marginals_and_the_best_paths_of_texts(kind):
    model, texts = model_of(kind), ["", *TEXTS, " \n"]
    for text, marginals, ranked in zip(
        texts, model.predict_marginals(iter(texts)), model.predict_top_k(iter(texts), 6), strict=True
    ):
        outer, _ = enumerated(kind, text)
        assert marginals.shape == (len(model.tokenizer.offsets(text)), len(model.labels))
        assert_allclose(
            marginals, np.concatenate([marginals[:0], *(each.paths.marginals() for each in outer)]), atol=1e-4
        )
        joined = product(*(list(each.chances.items())[:6] for each in outer))
        chances = {sum((path for path, _ in parts), ()): math.prod(p for _, p in parts) for parts in joined}
        assert [math.exp(value) for _, value in ranked] == pytest.approx(sorted(chances.values())[::-1][:6], abs=1e-4)
        assert [math.exp(value) for _, value in ranked] == pytest.approx(
            [chances[tuple(path)] for path, _ in ranked], abs=1e-4
        )


@pytest.mark.both_sides
@each_kind
def test_the_explanation_of_a_text_sums_to_its_best_score(kind):
    model = model_of(kind)
    for text in ["", " ", *TEXTS]:
        outer, explained = enumerated(kind, text)[0], model.explain(text)
        assert [each.label for each in explained] == [label for each in outer for label in each.best]
        total = sum(each.transition + sum(score for _, score in each.attributes) for each in explained)
        assert total == pytest.approx(sum(max(each.paths.scores.values()) for each in outer), abs=1e-3)


@pytest.mark.both_sides
@pytest.mark.parametrize("kind", ["context", "BIOES", "edges", "no scheme"])
def test_an_entity_from_a_threshold_has_its_own_probability(kind):
    model, n_further = model_of(kind), 0
    for text, threshold in product(TEXTS, [0.002, 0.1, 0.9]):
        outer, _ = enumerated(kind, text)
        for entity in model.extract(text, threshold=threshold):
            assert entity.probability == pytest.approx(sum(each.chance_of(entity[:3]) for each in outer), abs=1e-4)
            n_further += not any(entity[:3] in each.placed(each.best) for each in outer)
    assert n_further


def shuffled(texts, seed):
    """Texts of the same words, about which a model is unsure."""
    draw = random.Random(seed)
    return [" ".join(draw.sample(words, len(words))) for words in map(str.split, texts)]


@each_kind
@pytest.mark.parametrize("labels", [None, ["PER"], ["LOC", "PER"]])
def test_a_threshold_covers_every_likely_token_and_a_lower_one_covers_more(kind, labels):
    model, texts = model_of(kind), shuffled(documents(15, 2, is_nested=True)[0], 0)
    is_wanted = [label != "O" and (labels is None or label[2:] in labels) for label in model.labels]
    chances = np.concatenate(model.predict_marginals(texts)) @ is_wanted
    before, counts = np.zeros(len(chances), bool), []
    for threshold in (1, 0.9, 0.6, 0.5, 0.3, 0.1, 0.01, 0.001, 0):
        rows = model.predict_entities(texts, labels=labels, threshold=threshold)
        assert labels is None or {entity.label for row in rows for entity in row} <= set(labels)
        is_covered = np.array(
            [
                any(e.start <= a < e.end for e in row)
                for text, row in zip(texts, rows, strict=True)
                for a, _ in model.tokenizer.offsets(text)
            ]
        )
        assert is_covered[chances >= threshold].all() and is_covered[before].all()
        before = is_covered
        counts.append(is_covered.sum())
    assert len(set(counts)) > 3 and counts[-1] == len(chances)


@pytest.mark.both_sides
def test_a_threshold_covers_a_run_that_the_scheme_has_no_labels_for():
    model = TextCRF(scheme="BIOES", c2=1).fit(*marked("[A x y] z", "z [A y z]", "x")).model_
    assert model.labels == ("B-A", "E-A", "O")
    chances = model.predict_marginals(["x y z"])[0][:, :2].sum(axis=1)
    for threshold in chances.tolist():
        entities = model.extract("x y z", threshold=threshold)
        covered = " ".join(entity.text for entity in entities).split()
        assert set(covered) >= {word for word, chance in zip("xyz", chances, strict=True) if chance >= threshold}
        assert all((entity.probability > 1e-9) == (len(entity.text) == 3) for entity in entities)
    assert [entity[3:] for entity in model.extract("x", threshold=0)] == [("x", pytest.approx(0, abs=1e-9))]


def test_a_threshold_covers_the_likely_tokens_of_an_inner_layer():
    model, text = model_of("nested"), TEXTS[2]
    (inner,) = enumerated("nested", text)[1]
    for t, (start, _) in enumerate(inner.offsets):
        chance = sum(each for path, each in inner.chances.items() if path[t].endswith("LOC"))
        for threshold in (0.999 * chance, 0.1 * chance):
            assert any(
                each.start <= start < each.end for each in model.extract(text, labels="LOC", threshold=threshold)
            )


@each_kind
def test_labels_only_filter(kind):
    model, texts = model_of(kind), documents(5, 2, is_nested=True)[0]
    expected = [[entity for entity in row if entity.label == "LOC"] for row in model.predict_entities(texts)]
    assert (
        model.predict_entities(texts, labels=iter(["LOC"])) == model.predict_entities(texts, labels="LOC") == expected
    )
    assert any(expected) and not any(model.predict_entities(texts, labels=[], threshold=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": ["B-PER"]}, "no entities of the label 'B-PER', only .*PER"),
        ({"labels": [["PER"]]}, "no entities of the label"),
        ({"labels": 3}, "labels"),
        *(
            ({"threshold": each}, "threshold must be a number from 0 to 1")
            for each in (-0.1, 50, math.nan, True, "0.5")
        ),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        document_model().extract("Ana", **options)


def test_texts_and_tokens_do_not_mix():
    model = document_model()
    for call, message in [
        (lambda: model.predict_marginals(["a b"], allowed=[[None, None]]), "allowed needs lists of tokens"),
        (lambda: model.predict_marginals(["a b", ["a"]]), "text 1"),
        (lambda: model.predict_top_k([["a"], "a b"], 2), "sequence 1"),
        (lambda: model.predict_marginals("a b"), "str"),
        (lambda: model.predict_confidence("a b"), "one str"),
        (lambda: model.predict(["a b"]), "str"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.both_sides
@each_kind
def test_empty_and_blank_texts(kind):
    model, blank = model_of(kind), ["", " \n\n\t", "\u200b"]
    assert model.predict_entities(blank) == model.predict_entities(blank, threshold=0) == [[], [], []]
    assert model.predict_confidence(blank).tolist() == [1, 1, 1]
    assert model.predict_top_k(blank, 2) == [[([], 0)]] * 3
    assert model.predict_confidence([]).shape == (0,)
    assert model.predict_entities([], threshold=0.1) == model.predict_marginals([]) == []


def answers(model, texts, n_jobs=1):
    queries = [
        model.predict_entities(texts, n_jobs=n_jobs),
        model.predict_entities(texts, threshold=0.05, n_jobs=n_jobs),
        model.predict_confidence(texts, n_jobs=n_jobs).tolist(),
        [each.tolist() for each in model.predict_marginals(texts, n_jobs=n_jobs)],
        model.predict_top_k(texts, 2, n_jobs=n_jobs),
    ]
    return list(zip(*queries, strict=True))


@pytest.mark.every_backend
@pytest.mark.compiled
def test_texts_never_affect_each_other(monkeypatch):
    model, texts = document_model(is_nested=True), documents(20, 3, is_nested=True)[0]
    texts += [*shuffled(texts, 0), *texts[0].split("."), *random_texts(15, seed=1), " ".join(texts * 2)]
    random.Random(0).shuffle(texts)
    alone = [answers(model, [text])[0] for text in texts]
    assert answers(model, texts) == alone
    monkeypatch.setattr(text_input, "BATCH_CHARACTERS", 700)
    assert answers(model, texts[::-1], n_jobs=3) == alone[::-1]


@pytest.mark.every_backend
@pytest.mark.compiled
def test_every_backend_agrees_with_the_reference_on_a_model_with_context():
    texts = documents(3, 4, is_nested=True)[0]
    texts += [
        *shuffled(texts, 1),
        texts[0].upper(),
        texts[1].lower(),
        *(f"{each}. {each}" for each in random_texts(12, seed=2)),
    ]

    def run():
        model = document_model(is_nested=True)
        return model.predict_entities(texts), np.concatenate(model.predict_marginals(texts))

    (rows, marginals), (expected_rows, expected) = run(), on_reference(run)
    assert_allclose(marginals, expected, atol=1e-4)
    assert rows == [[(*each[:4], pytest.approx(each.probability, abs=1e-4)) for each in row] for row in expected_rows]


@cache
def long_text(style):
    """It has several passages, and each name is in many of them."""
    draw, texts = random.Random(0), documents(25, 5, is_nested=True)[0]
    if style == "unspaced":
        return "".join(draw.choice(["東京へ行く。", "「Zoë」と言う！", "𠮷野。", "雨\n"]) for _ in range(7000))
    if style == "awkward":
        texts += random_texts(60, seed=6)
    return "".join(
        draw.choice(texts) + draw.choice([" ", "\n", "\r\n\r\n  "]) for _ in range(1800 if style == "awkward" else 700)
    )


@pytest.mark.parametrize(
    ("style", "tokenizer"),
    [
        ("awkward", None),
        ("unspaced", None),
        pytest.param("prose", "whitespace", marks=pytest.mark.slow),
        ("awkward", Tokenizer(pattern=r"\w+|[^\w\s]")),
    ],
    ids=str,
)
@pytest.mark.compiled
def test_windows_give_what_one_read_gives(style, tokenizer, monkeypatch):
    model, texts = (
        document_model(is_nested=True),
        ["Then doctor Bo spoke.", long_text(style), "", " " * 9000, "to Graz"],
    )

    def run():
        return [model.predict_entities(texts, tokenizer=tokenizer, threshold=each) for each in (None, 0.05)]

    expected = run()
    assert len(expected[1][1]) > 100
    for size in (5001, 70_000):
        monkeypatch.setattr(text_reader, "WINDOW_BYTES", size)
        assert len(list(pipeline_of(model).reader(tokenizer).windows(end_to_end(texts[1:2]), 0))) > 1
        assert run() == expected


@pytest.mark.compiled
def test_windows_have_the_tokens_and_spaces_of_one_read(monkeypatch):
    monkeypatch.setattr(text_reader, "WINDOW_BYTES", 5001)
    pipeline = pipeline_of(model_of("no scheme"))
    for style in ("prose", "awkward", "unspaced"):
        texts = end_to_end([long_text(style)])
        whole, parts = pipeline.reader().read(texts, 0), [each.tokens for each in pipeline.reader().windows(texts, 0)]
        assert [word for part in parts for word in part.columns[0].tolist()] == whole.columns[0].tolist()
        assert_array_equal(np.concatenate([np.diff(part.bounds) for part in parts]), np.diff(whole.bounds))
        assert_array_equal(np.concatenate([part.spaces for part in parts]), whole.spaces)


@pytest.mark.compiled
def test_the_confidence_of_a_text_in_windows(monkeypatch):
    model = document_model().with_bias({"O": 12})
    texts = ["Then doctor Bo spoke.", "Nothing else happened. " * 5000 + "Then doctor Bo spoke.", "to Graz"]
    expected = model.predict_confidence(texts)
    assert 0.01 < expected[1] < 1
    monkeypatch.setattr(text_reader, "WINDOW_BYTES", 5001)
    assert_allclose(model.predict_confidence(texts), expected, rtol=1e-6)


def test_a_bias_keeps_the_context_and_the_layers():
    model, texts = document_model(is_nested=True), documents(5, 1, is_nested=True)[0]
    biased = pickle.loads(pickle.dumps(model.with_bias({"O": -0.5})))
    assert answers(biased.with_bias({"O": 0.5}), texts) == answers(model, texts) != answers(biased, texts)
    assert biased.tokenizer == model.tokenizer
