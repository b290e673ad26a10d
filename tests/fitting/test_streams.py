"""`partial_fit` keeps its model open between calls. That gives what reopening the whole model for each would."""

import copy
import pickle
import re

import numpy as np
import pytest

import fastcrf
from fastcrf import CRF, Templates
from fastcrf._fitting.streaming.growing_rows import Decay
from fastcrf._fitting.streaming.incremental_model import IncrementalModel
from tests.support.problems import SMALL
from tests.support.synthetic import tagged_words


def word_batches():
    """Later ones bring new labels."""
    return [tagged_words(6, 2 + number // 2, seed=number) for number in range(8)]


def dict_batches():
    """The later ones also bring a dense block."""
    return [
        ([[{"word": word} | ({"v": np.array([len(word), 1.0])} if number > 3 else {}) for word in s] for s in X], y)
        for number, (X, y) in enumerate(word_batches())
    ]


STREAMS = {
    "words": (word_batches, {"features": SMALL}),
    "edges and L1": (word_batches, {"features": SMALL + ["edge(word[0])"], "c1": 0.05}),
    "all states": (word_batches, {"features": SMALL, "all_states": True, "min_count": 2}),
    "dicts": (dict_batches, {}),
}


def weights_of(crf):
    model = crf.model_
    return model.state_weights() | model.edge_weights() | dict(np.ndenumerate(model.transitions))


@pytest.mark.parametrize("algorithm", ["sgd", "adam"])
@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.both_sides
def test_an_open_model_learns_what_a_pickled_one_does(name, algorithm):
    batches, settings = STREAMS[name]
    kept_open, pickled, watched = (CRF(algorithm=algorithm, **settings) for _ in range(3))
    for X, y in batches():
        kept_open.partial_fit(X, y, n_sequences=48)
        pickled = pickle.loads(pickle.dumps(pickled.partial_fit(X, y, n_sequences=48)))
        watched.partial_fit(X, y, n_sequences=48).predict(X)
    assert weights_of(watched) == weights_of(kept_open)
    assert weights_of(kept_open) == pytest.approx(weights_of(pickled), abs=1e-4)


def test_batches_do_not_build_the_whole_model(monkeypatch):
    crf = CRF(SMALL).fit(*tagged_words(20))
    first = crf.model_
    before = first.state_weights()
    with monkeypatch.context() as patch:
        patch.delattr(IncrementalModel, "snapshot")
        for X, y in word_batches():
            crf.partial_fit(X, y, n_sequences=48)
    assert crf.model_ is crf.model_ is not first
    assert first.state_weights() == before != crf.model_.state_weights()


def test_a_model_that_is_put_in_place_is_the_one_that_learns():
    (X, y), other = tagged_words(20), CRF(SMALL).fit([["x"]], [["OTHER"]])
    crf = CRF(SMALL).partial_fit(X, y, n_sequences=20)
    crf.model_ = other.model_
    assert crf.partial_fit([["y"]], [["NEW"]]).model_.labels == ("NEW", "OTHER")


def test_a_refused_batch_leaves_nothing_behind():
    def stream(with_mistake):
        crf = CRF().partial_fit([[{"a": 1}, {"b": 1}]], [["A", "B"]], n_sequences=9)
        if with_mistake:
            with pytest.raises(ValueError, match="sequence 1"):
                crf.partial_fit([[{"v": np.ones(3), "c": 1}], [{"a": 1}]], [["C"], ["A", "B"]])
        return weights_of(crf.partial_fit([[{"v": np.ones(2)}]], [["B"]]))

    assert stream(True) == stream(False)


def test_missed_steps_of_the_penalty_are_taken_in_one_go():
    random = np.random.default_rng(0)
    steps = random.uniform(0, 0.3, (12, 3))
    weights = expected = random.normal(size=50)
    now = since = Decay().after(0.2, 0.7, 0.4)
    for step, c1, c2 in steps:
        expected = np.sign(expected) * np.maximum(np.abs(expected) - step * c1, 0) / (1 + 2 * step * c2)
        now = now.after(step, c1, c2)
    assert 0 < np.count_nonzero(expected) < len(expected)
    assert now.applied(weights, np.tile(since, (50, 1))) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("is_pickled", [False, True])
@pytest.mark.parametrize("as_token", [str, lambda word: {"word": word, "v": np.ones(2)}], ids=["words", "dicts"])
def test_min_count_counts_across_batches(as_token, is_pickled):
    crf = CRF(Templates(["word[0]"]) if as_token is str else None, min_count=3)
    has_weight = []
    for number in range(4):
        crf.partial_fit([[as_token("often"), as_token(f"once{number}")]], [["A", "B"]], n_sequences=4)
        crf = pickle.loads(pickle.dumps(crf)) if is_pickled else crf
        has_weight.append(
            {re.split("[=:]", name)[1] for name, _ in crf.model_.state_weights() if name.startswith("word")}
        )
    assert has_weight == [set(), set(), {"often"}, {"often"}]


def test_a_batch_larger_than_the_stream_is_refused():
    crf = CRF(SMALL).partial_fit(*tagged_words(4), n_sequences=5)
    before = weights_of(crf)
    for options in ({}, {"n_sequences": 2}):
        with pytest.raises(ValueError, match="this batch has 6 sequences, but n_sequences is"):
            crf.partial_fit(*tagged_words(6, seed=1), **options)
    assert weights_of(crf) == before


@pytest.mark.parametrize("algorithm", ["sgd", "adam"])
@pytest.mark.slow
def test_known_data_does_not_undo_a_fit(algorithm, corpora):
    X, y = fastcrf.read_conll(corpora / "conll2002" / "esp.testa")
    test_X, test_y = fastcrf.read_conll(corpora / "conll2002" / "esp.testb")
    fitted = CRF().fit(X, y)
    before = fastcrf.metrics.span_f1(test_y, fitted.predict(test_X))
    for size, n_sequences in [(10, 10), (10, len(X)), (300, len(X))]:
        crf = pickle.loads(pickle.dumps(fitted)).set_params(algorithm=algorithm)
        crf.partial_fit(X[:size], y[:size], n_sequences=n_sequences)
        assert fastcrf.metrics.span_f1(test_y, crf.predict(test_X)) > before - 0.005


def test_adams_first_steps_from_a_fit_are_as_small_as_its_gradient():
    X, y = tagged_words(60)
    crf = CRF(SMALL).fit(X, y)
    before = weights_of(crf)
    after = weights_of(copy.deepcopy(crf).set_params(algorithm="adam").partial_fit(X[:10], y[:10], n_sequences=60))
    assert max(abs(after[key] - before[key]) for key in before) < 0.01
