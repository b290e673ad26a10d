"""A model's predictions, against the enumeration of paths that are scored from its listed weights."""

import math
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from seqeval.metrics.sequence_labeling import get_entities

import fastcrf
from tests.support.enumeration import Paths
from tests.support.synthetic import entities, tagged_words

pytestmark = pytest.mark.both_sides
TEMPLATES = ["bias", "word[0]", "lower(word[-1])", "word[0] & word[1]"]
SENTENCES = [["New", "York", "May"], [], ["Li"], ["the", "Zed", "Li", "Ana"]]


def names_at(words, t):
    before = words[t - 1].lower() if t else "<start>"
    after = words[t + 1] if t + 1 < len(words) else "<end>"
    return ["bias", f"word[0]={words[t]}", f"lower(word[-1])={before}", f"word[0] & word[1]={words[t]}|{after}"]


def is_valid_bio(path):
    return all(label[0] != "I" or before[2:] == label[2:] for before, label in pairwise(["O", *path]))


class Subject:
    def __init__(self, edges, scheme):
        templates = fastcrf.Templates(TEMPLATES + ["edge(word[0])"] * edges)
        objective = fastcrf.CRF(templates, scheme=scheme).objective(*entities())
        weights = np.random.default_rng(0).normal(size=objective.size).astype(np.float32)
        self.weights = dict(zip(objective.names, weights.tolist(), strict=True))
        self.model, self.scheme = objective.to_model(weights), scheme

    def score(self, words, path):
        keys = [("state", name, label) for t, label in enumerate(path) for name in names_at(words, t)]
        for t, step in enumerate(pairwise(path), 1):
            keys += [("transition", *step), ("edge", f"edge(word[0])={words[t]}", *step)]
        return sum(self.weights.get(key, 0) for key in keys) if not self.scheme or is_valid_bio(path) else -math.inf

    def paths(self, words, allowed=None):
        def score(path):
            pairs = zip(path, allowed or [None] * len(path), strict=True)
            fits = all(
                rule is None or label == rule or (isinstance(rule, set) and label in rule) for label, rule in pairs
            )
            return self.score(words, path) if fits else -math.inf

        return Paths(len(words), self.model.labels, score)


@pytest.fixture(params=[(False, None), (True, None), (False, "BIO"), (True, "BIO")], ids=str)
def subject(request):
    return Subject(*request.param)


@pytest.fixture(params=[None, [[None, "I-LOC", None], [], [{"O", "B-PER"}], [None, {"O", "I-PER"}, None, "O"]]])
def allowed(request):
    return request.param


@pytest.fixture
def expected(subject, allowed):
    return [subject.paths(words, allowed and allowed[s]) for s, words in enumerate(SENTENCES)]


@pytest.mark.every_backend
def test_predict(subject, allowed, expected):
    assert subject.model.predict(SENTENCES, allowed=allowed) == [list(paths.ranked[0]) for paths in expected]


@pytest.mark.every_backend
def test_tag(subject):
    for words in SENTENCES:
        assert subject.model.tag(words) == list(subject.paths(words).ranked[0])


@pytest.mark.every_backend
def test_marginals(subject, allowed, expected):
    for table, paths in zip(subject.model.predict_marginals(SENTENCES, allowed=allowed), expected, strict=True):
        assert_allclose(table, paths.marginals(), atol=1e-5)


def test_top_k(subject, allowed, expected):
    for ranked, paths in zip(subject.model.predict_top_k(SENTENCES, 7, allowed=allowed), expected, strict=True):
        assert [tuple(labels) for labels, _ in ranked] == paths.ranked[:7]
        assert_allclose([value for _, value in ranked], [paths.log_probs[p] for p in paths.ranked[:7]], atol=1e-5)


@pytest.mark.every_backend
def test_span_probabilities(subject, allowed, expected):
    found = subject.model.predict_spans(SENTENCES, allowed=allowed)
    assert any(found)
    for spans, paths in zip(found, expected, strict=True):
        listed = [(span.label, span.start, span.end - 1) for span in spans]
        assert listed == get_entities(list(paths.ranked[0]))
        for span, entity in zip(spans, listed, strict=True):
            probability = paths.probability(lambda path, entity=entity: entity in get_entities(list(path)))
            assert span.probability == pytest.approx(probability, abs=1e-5)


@pytest.mark.every_backend
def test_log_prob_of_every_path(subject):
    words = SENTENCES[0]
    paths, every = subject.paths(words), Paths(3, subject.model.labels, lambda path: 0).ranked
    found = subject.model.log_prob([words] * len(every), every)
    assert_allclose(found, [paths.log_probs.get(path, -np.inf) for path in every], atol=1e-5)
    assert np.exp(found).sum() == pytest.approx(1, abs=1e-5)
    partial, unknown = subject.model.log_prob([words] * 2, [[None, {"O", "B-LOC"}, None], ["O", "O", "B-NEW"]])
    assert math.exp(partial) == pytest.approx(paths.probability(lambda path: path[1] in ("O", "B-LOC")), abs=1e-5)
    assert unknown == -np.inf


def test_explanations_add_up(subject):
    for words in SENTENCES:
        explained = subject.model.explain(words)
        path = [each.label for each in explained]
        assert path == subject.model.tag(words)
        total = sum(each.transition + sum(score for _, score in each.attributes) for each in explained)
        assert total == pytest.approx(subject.score(words, path), abs=1e-5)


@pytest.mark.once
def test_listed_weights(subject):
    model, labels = subject.model, subject.model.labels
    listed = {("state", *key): weight for key, weight in model.state_weights().items()}
    listed |= {("edge", *key): weight for key, weight in model.edge_weights().items()}
    assert listed == {key: weight for key, weight in subject.weights.items() if key[0] != "transition"}
    for (i, j), weight in np.ndenumerate(model.transitions):
        is_forbidden = subject.scheme and not is_valid_bio([labels[i].replace("I-", "B-"), labels[j]])
        assert weight == (-np.inf if is_forbidden else subject.weights["transition", labels[i], labels[j]])


@pytest.mark.once
def test_spans_without_prefixes_are_runs():
    X, y = tagged_words()
    model, words = fastcrf.CRF(c2=3).fit(X, y).model_, ["ba001", "Ko001", "ba002", "x"]
    every = Paths(4, model.labels, lambda path: 0).ranked
    probabilities = np.exp(model.log_prob([words] * len(every), every))
    (spans,) = model.predict_spans([words])
    assert [span.label for span in spans for _ in range(span.start, span.end)] == model.tag(words)
    for start, end, label, probability in spans:
        pattern = [False, *[True] * (end - start), False]
        is_run = [[each == label for each in (None, *path, None)[start : end + 2]] == pattern for path in every]
        assert probability == pytest.approx(probabilities[is_run].sum(), abs=1e-5)


@pytest.mark.parametrize(
    ("allowed", "message"),
    [
        ([["O", "I-LOC"]], "sequence 0: every label sequence is forbidden"),
        ([[set(), None]], "sequence 0: every label sequence is forbidden"),
        ([[None, "B-DOG"]], "sequence 0, token 1: the model has no label 'B-DOG'"),
        ([[None]], "sequence 0 has 2 tokens in X but 1 labels in allowed"),
        ([], "sequence 0 is in X but not in allowed"),
        ([None, None], "sequence 1 is in allowed but not in X"),
    ],
)
@pytest.mark.once
def test_bad_allowed(allowed, message):
    model = Subject(False, "BIO").model
    for query in (model.predict, model.predict_marginals, model.predict_spans):
        with pytest.raises(ValueError, match=message):
            query([["a", "b"]], allowed=allowed)
