"""The templates of CRF++ and Wapiti on our kernels, against their expansion as text."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcrf import CRF
from fastcrf._features.macros.program import MacroProgram
from fastcrf._features.templates.templates import MacroTemplates
from fastcrf._loading import from_bytes

pytestmark = pytest.mark.both_sides

# Words that hold the templates' own text, or look like padding, so that different cells give one expansion.
WORDS = ["a", "b", "a/b", "b/a", "/", "", "ab", "A", "Éa", "_B-1", "_B+2", "_x-1", "_x+#", ":", "1:a"]
CASES = {
    "separators in words": ("crf++", ["U:%x[-1,0]/%x[0,0]", "U:%x[0,0]/%x[1,0]/%x[0,1]", "U:%x[0,0]", "B"]),
    "no separators": ("crf++", ["U%x[0,0]%x[1,0]", "U%x[-8,0]", "U", "U1:%x[2,0]b", "U%x[0,0]", "U%x[0,0]"]),
    "bigrams": ("crf++", ["B%x[0,0]/%x[-2,1]", "B%x[0,0]"]),
    "functions": ("wapiti", ["u:%X[-7,0]", 'u:%m[0,0,"^."]', 'u:%m[5,0,"^."]', '*:%t[0,1,"/"]%X[1,0]', "*"]),
}


def sequences(random, count):
    return [[tuple(cells) for cells in random.choice(WORDS, (random.integers(6), 2)).tolist()] for _ in range(count)]


@pytest.mark.parametrize("name", CASES)
def test_training_and_tagging_are_those_of_the_text(name, monkeypatch):
    random = np.random.default_rng(0)
    X, unseen = sequences(random, 40), sequences(random, 60)
    y = [random.integers(3, size=len(x)) for x in X]
    templates = MacroTemplates._from_texts(*CASES[name][::-1])
    objective = CRF(templates).objective(X, y)
    weights = dict(zip(objective.names, random.normal(size=objective.size), strict=True))
    model = objective.to_model(list(weights.values()))
    assert model._chain.scorer.tagger_encodes

    monkeypatch.setattr(MacroProgram, "of", lambda *_: None)
    of_text = CRF(templates).objective(X, y)
    assert sorted(of_text.names) == sorted(weights)
    assert of_text([weights[name] for name in of_text.names])[0] == pytest.approx(objective(list(weights.values()))[0])
    expected = from_bytes(model._pipeline.to_bytes(), name).predict_marginals(unseen)
    assert_allclose(np.concatenate(model.predict_marginals(unseen)), np.concatenate(expected), atol=1e-5)


def test_expansions_with_countless_readings_are_not_cut():
    templates = MacroTemplates._from_texts(["U" + "%x[0,0]" * 12], "crf++")
    model = CRF(templates).fit([["a" * 30, "b" * 30]], [["A", "B"]]).model_
    assert not model._chain.scorer.tagger_encodes
    assert model.tag(["b" * 30]) == ["B"]
