import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcrf import CRF, Templates, chain
from tests.support.texts import trips_model

X = [["a", "b", "c"], ["c", "a"], ["b"]]
Y = [["B-X", "I-X", "O"], ["O", "B-X"], ["O"]]


@pytest.mark.parametrize("scheme", [None, "BIO"])
@pytest.mark.parametrize(
    "features", [None, Templates(["word[0]", "edge(word[0])"]), "attributes"], ids=["words", "edges", "lists"]
)
@pytest.mark.both_sides
def test_it_is_added_to_every_tokens_score(features, scheme):
    given = [[[word] for word in words] for words in X] if features == "attributes" else X
    model = CRF(features, scheme=scheme).fit(given, Y).model_
    emissions, transitions, bounds = model._chain.scorer.lattice(model._chain.scorer.read(iter(given), 0))
    emissions = emissions + np.array([0.5, 0, -4])
    biased = pickle.loads(pickle.dumps(model.with_bias({"O": -3, "B-X": 0.5}).with_bias({"O": -1})))
    expected = chain.marginals(emissions, transitions, np.diff(bounds))
    assert_allclose(np.concatenate(biased.predict_marginals(given)), expected, atol=1e-5)
    path, scores = chain.viterbi(emissions, transitions, np.diff(bounds))
    assert [label for words in given for label in biased.tag(words)] == [model.labels[k] for k in path]
    explained = biased.explain(given[0])
    assert sum(each.transition + sum(dict(each.attributes).values()) for each in explained) == pytest.approx(
        scores[0], abs=1e-5
    )
    assert model.predict(given) == Y != biased.predict(given)
    assert np.array_equal(biased.transitions, model.transitions)


def test_the_rest_of_the_model_stays():
    model = trips_model(tokenizer="characters")
    assert model.with_bias({"O": 1}).with_bias({"O": -1})._pipeline.to_bytes() == model._pipeline.to_bytes()


def test_mistakes(tmp_path):
    model = CRF("attributes").fit([[["a"], ["b"]]], [["A", "O"]]).model_
    for bias in ({"o": 1}, {"O": np.nan}, {"O": -np.inf}, {"O": 101}, {"O": "1"}, -1):
        with pytest.raises(ValueError, match=r"no label|must"):
            model.with_bias(bias)
    with pytest.raises(ValueError, match="it has a bias"):
        model.with_bias({"O": 1}).save(tmp_path / "model", format="crfsuite")
