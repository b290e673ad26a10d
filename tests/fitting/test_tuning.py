import random
from itertools import pairwise

import numpy as np
import pytest

import fastcrf
from fastcrf import CRF, FunctionCRF, Templates, TextCRF, metrics, tune
from fastcrf._fitting.data import examples
from fastcrf._fitting.estimators import crf as crf_module
from tests.support.texts import trips
from tests.support.vectors import sentences, word_table


def noisy(count, seed):
    """Names are rare and unsure, so a bias against O pays."""
    draw = random.Random(seed)
    X = [
        [draw.choice("aabbccddeN") + draw.choice("0123456789") for _ in range(draw.randrange(8))] for _ in range(count)
    ]
    return X, [
        [draw.choice(["B-X", "I-X"]) if word[0] == "N" and draw.random() < 0.6 else "O" for word in words]
        for words in X
    ]


def best_of(crf):
    return max(crf.tuning_, key=lambda trial: trial["score"])


@pytest.fixture
def exact_trials(monkeypatch):
    monkeypatch.setattr(crf_module, "ROUGH_TOL", 1e-9)


def test_each_trials_score_is_that_of_a_plain_fit(exact_trials, monkeypatch, capsys):
    (X, y), held_out = noisy(150, 0), noisy(150, 1)
    held_out[1][3:5] = [[None] * len(held_out[1][3]), ["B-NEW"] * len(held_out[1][4])]
    encodings, encode = [], examples.Examples.encode
    monkeypatch.setattr(examples.Examples, "encode", lambda *given: encodings.append(1) or encode(*given))
    estimator = CRF(c2=0.3, tol=1e-9)
    tuned = tune(estimator, iter(X), iter(y), validation=held_out)
    assert len(encodings) == 1 and "tuning: 100%" in capsys.readouterr().err
    assert not hasattr(estimator, "model_") and estimator.c2 == tuned.tuning_[0]["c2"] == 0.3
    assert all(len({trial[name] for trial in tuned.tuning_}) > 2 for name in ("c1", "c2"))
    for trial in tuned.tuning_[::3]:
        model = CRF(c1=trial["c1"], c2=trial["c2"], tol=1e-9).fit(X, y).model_
        scores = [
            metrics.span_f1(held_out[1], model.with_bias({"O": bias}).predict(held_out[0]))
            for bias in (trial["bias"], 0, -3)
        ]
        assert trial["score"] == pytest.approx(scores[0]) == max(scores)
    best = best_of(tuned)
    assert (tuned.c1, tuned.c2) == (best["c1"], best["c2"]) and best["bias"] < 0
    assert (
        tuned.model_._pipeline.to_bytes()
        == CRF(**tuned.get_params()).fit(X, y).model_.with_bias({"O": best["bias"]})._pipeline.to_bytes()
    )


@pytest.mark.parametrize("templates", [["word[0]", 'vector(word[0], "v")'], ["word[0]", "edge(length(word[0]))"]])
def test_cross_validation_holds_out_each_third(templates, exact_trials):
    X, y = zip(*(pair for pair in zip(*sentences(60, seed=0), strict=True) if pair[0]), strict=True)
    crf = CRF(Templates(templates, vectors={"v": word_table()[0]}), tol=1e-9)
    trial = tune(crf, X, y, verbose=False).tuning_[0]
    cuts = np.linspace(0, len(X), 4).astype(int)
    thirds = [
        crf.fit(X[:first] + X[last:], y[:first] + y[last:]).predict(X[first:last]) for first, last in pairwise(cuts)
    ]
    assert (trial["score"], trial["bias"]) == (pytest.approx(metrics.token_accuracy(y, np.concatenate(thirds))), 0)


def test_texts():
    texts, spans = trips("test")
    tuned = tune(
        TextCRF(tokenizer="characters", max_iter=500),
        texts[:5],
        spans[:5],
        validation=(texts[5:], spans[5:]),
        verbose=False,
    )
    assert tuned.model_._pipeline.tokenizer == fastcrf.Tokenizer("characters") and tuned.c2 == best_of(tuned)["c2"]
    assert tuned.score(texts[5:], spans[5:]) == pytest.approx(best_of(tuned)["score"], abs=0.1)


def test_a_trainer_with_no_penalty_gets_only_a_bias():
    tuned = tune(CRF(algorithm="ap", max_iter=3), *noisy(60, 0), verbose=False)
    assert [(trial["c1"], trial["c2"]) for trial in tuned.tuning_] == [(None, None)]


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (FunctionCRF(print), "takes a CRF"),
        (CRF, "takes a CRF"),
        (CRF(checkpoint="c"), "no checkpoint"),
        (CRF(), "at least 3"),
    ],
)
def test_what_cannot_be_tuned(estimator, message):
    with pytest.raises(ValueError, match=message):
        tune(estimator, [["a"]], [["A"]])
