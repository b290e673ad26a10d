"""Templates with vectors, against the same numbers passed as dense blocks."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import fastcrf
from fastcrf import CRF, Templates, Vectors
from fastcrf._features import word_vectors
from fastcrf._features.encoders import encoder
from tests.support.marks import slow
from tests.support.synthetic import on_reference
from tests.support.vectors import sentences, word_piece_model, word_table

TEMPLATES = ['vector(word[0], "v")', "length(word[0])", 'vector(lower(word[1]), "w")', 'vector(word[-2], "v")']


def features(scale=1):
    (_, first), (second, _) = word_table(5), word_table(3, seed=1)
    return Templates(TEMPLATES, vectors={"v": Vectors(first, scale * np.stack([*first.values()])), "w": second})


def as_blocks(X, scale=1):
    (_, first), (_, second) = word_table(5), word_table(3, seed=1)

    def token(words, t):
        after = words[t + 1].lower() if t + 1 < len(words) else None
        own, before = (scale * first.get(words[k] if k >= 0 else None, np.zeros(5)) for k in (t, t - 2))
        return {"own": own, "before": before, "after": second.get(after, np.zeros(3)), "length": str(len(words[t]))}

    return [[token(words, t) for t in range(len(words))] for words in X]


def assert_same_marginals(one, other, atol):
    assert_allclose(np.concatenate(one), np.concatenate(other), atol=atol)


@pytest.mark.every_backend
@pytest.mark.parametrize("n_labels", [3, 11, 37])
def test_loss_gradient_and_folded_scores_are_those_of_dense_blocks(n_labels, monkeypatch):
    monkeypatch.setattr(encoder.Encoder, "batch_tokens", 40)
    X, y = sentences(25, seed=0)
    X.append([word for words in X for word in words])
    y.append([t % n_labels for t in range(len(X[-1]))])
    y[:-1] = [[ord(label) % n_labels for label in labels] for labels in y[:-1]]
    ours, theirs = CRF(features(), all_states=True).objective(X, y), CRF(all_states=True).objective(as_blocks(X), y)
    renamed = {'vector(word[0], "v")': "own", 'vector(word[-2], "v")': "before", 'vector(lower(word[1]), "w")': "after"}
    places = {name: k for k, name in enumerate(theirs.names)}

    def their_name(kind, first, label):
        head, _, tail = str(first).replace("length(word[0])=", "length:").rpartition(":")
        return (kind, f"{renamed.get(head, head)}:{tail}" if kind == "state" else first, label)

    order = np.argsort([places[their_name(*name)] for name in ours.names])
    w = np.random.default_rng(0).normal(0, 0.3, ours.size)
    (loss, gradient), (their_loss, their_gradient) = ours(w), theirs(w[order])
    assert loss == pytest.approx(their_loss, rel=1e-9)
    assert_allclose(gradient[order], their_gradient, atol=1e-8)
    new = sentences(20, seed=1)[0]
    expected = theirs.to_model(w[order]).predict_marginals(as_blocks(new))
    assert_same_marginals(ours.to_model(w).predict_marginals(new), expected, 2e-5)


@pytest.mark.both_sides
def test_the_gradient_against_finite_differences():
    X, y = sentences(6, seed=2)
    y[1] = [None] * len(y[1])
    objective = CRF(features() + ["edge(length(word[0]))"]).objective(X, y, range(1, 7))
    w, direction = np.random.default_rng(1).normal(0, 0.3, (2, objective.size))
    for size in (13 * 3, objective.size):  # the vectors' weights alone, and all
        step = 1e-5 * direction * (np.arange(objective.size) < size)
        assert objective(w + step)[0] - objective(w - step)[0] == pytest.approx(2 * objective(w)[1] @ step, rel=1e-6)


@pytest.mark.every_backend
@pytest.mark.compiled
@pytest.mark.parametrize(
    ("settings", "scale"), [({}, 1), ({"c1": 0.5}, 1), ({"algorithm": "lbfgs"}, 1), ({}, 300)], ids=str
)
@pytest.mark.parametrize("labels", ["XYZ", *slow("ABCDEFGHIJKLMNOPQRSTU")])
def test_a_fit_reaches_the_optimum_of_dense_blocks(settings, scale, labels):
    X, y = sentences(300, seed=3, labels=labels)
    X, y = [*X, ["a"] * len(labels)], [*y, list(labels)]
    ours, theirs = CRF(features(scale), **settings).fit(X, y), CRF(**settings).fit(as_blocks(X, scale), y)
    assert ours.converged_ and ours.history_[0]["algorithm"] == theirs.history_[0]["algorithm"]
    assert ours.history_[-1]["objective"] == pytest.approx(theirs.history_[-1]["objective"], rel=1e-3)
    assert ours.log_prob(X, y).sum() == pytest.approx(theirs.log_prob(as_blocks(X, scale), y).sum(), rel=1e-2)


@pytest.mark.both_sides
@pytest.mark.filterwarnings("ignore:training did not converge")
@pytest.mark.parametrize("algorithm", ["sgd", "adam", "ap", "pa", "arow"])
def test_the_other_trainers_learn_from_vectors_alone(algorithm):
    table, rows = word_table(24)
    X, y = [[word] for word in rows] * 3, [["XY"[ord(word[-1]) % 2]] for word in rows] * 3
    crf = CRF(Templates(['vector(word[0], "v")'], vectors={"v": table}), algorithm=algorithm, max_iter=25).fit(X, y)
    assert crf.score(X, y) == 1


@pytest.fixture
def piece_features(tmp_path):
    word_piece_model(tmp_path / "tiny")
    return Templates.default(vectors={"tiny": Vectors.from_pretrained(tmp_path / "tiny", dim=4)})


@pytest.mark.both_sides
def test_a_saved_model_has_scores_and_no_vectors(piece_features, tmp_path):
    (X, y), new = sentences(30, seed=4), [*sentences(30, seed=5)[0], ["", "abc" * 500, "\ud800", "a b"]]
    crf = CRF(piece_features, c1=0.01).fit(X, y, validation=(X, y))
    assert crf.history_[-1]["validation_token_accuracy"] == pytest.approx(crf.score(X, y))
    crf.model_.save(path := tmp_path / "model.crf")
    table = piece_features._vectors["tiny"]._array
    assert not any(row.tobytes() in data for row in table for data in (path.read_bytes(), pickle.dumps(crf.model_)))
    loaded = fastcrf.load(path)
    assert_same_marginals(loaded.predict_marginals(new), crf.predict_marginals(new), 0)
    assert_same_marginals(
        loaded.predict_marginals(new), on_reference(lambda: fastcrf.load(path).predict_marginals(new)), 1e-4
    )
    assert list(map(loaded.tag, new)) == loaded.predict(new)


@pytest.mark.both_sides
def test_explanations_sum_to_the_score(piece_features):
    model, words = CRF(piece_features).fit(*sentences(30, seed=4)).model_, ["abcdd", "Aé", "!", "b"]
    explained = model.explain(words)
    total = sum(each.transition + sum(score for _, score in each.attributes) for each in explained)
    emissions, transitions, _ = model._chain.scorer.lattice(model._chain.scorer.read(iter([words]), 0))
    assert total == pytest.approx(fastcrf.chain.viterbi(emissions, transitions)[1][0], abs=1e-4)
    assert "vector(word[1], 'tiny')" in dict(explained[0].attributes)
    assert "vector(word[1], 'tiny')" not in dict(explained[-1].attributes)


def test_training_goes_on_only_with_the_same_vectors():
    X, y = sentences(60, seed=6)
    crf = CRF(features(), warm_start=True).fit(X[:40], y[:40])
    cold = clone(crf).fit(X, y).history_
    assert crf.fit(X, y).history_[-1]["objective"] == pytest.approx(cold[-1]["objective"], rel=1e-3)
    copy = pickle.loads(pickle.dumps(crf))
    assert copy.fit(X, y).history_[0]["objective"] == pytest.approx(cold[-1]["objective"], rel=1e-3)
    assert copy.partial_fit([["a"]], [["NEW"]], n_sequences=60).score(X, y) > 0.5
    for other, message in ((features(2), "features has changed"), (None, "keeps no vectors")):
        with pytest.raises(ValueError, match=message):
            crf.set_params(features=other).fit(X, y)


def test_a_checkpoint_is_resumed(tmp_path):
    X, y = sentences(60, seed=6)
    crf = CRF(features(), checkpoint=tmp_path / "progress")
    crf._keeps_checkpoint = True
    objective = crf.fit(X, y).history_[-1]["objective"]
    with pytest.raises(ValueError, match="other features"):
        CRF(features(2), checkpoint=tmp_path / "progress").fit(X, y)
    resumed = clone(crf).fit(X, y).history_
    assert resumed[0] == crf.history_[0] and resumed[-1]["objective"] == pytest.approx(objective, rel=1e-3)


def test_the_defaults_suit_a_table_in_lower_case():
    added = Templates.default(vectors={"v": Vectors(["a"], [[1]])}).templates[21:]
    assert added == tuple(f"vector(lower(word[{offset}]), 'v')" for offset in (-1, 0, 1))


def test_too_many_scores_are_refused(monkeypatch):
    monkeypatch.setattr(word_vectors, "MAX_SCORES", 100)
    with pytest.raises(ValueError, match="use fewer words"):
        CRF(features()).fit(*sentences(9, seed=0))


@pytest.mark.parametrize(
    "template",
    [
        'vector(word[0], "v") & word[0]',
        'edge(vector(word[0], "v"))',
        'lower(vector(word[0], "v"))',
        "vector(word[0])",
        'vector(word[0], "x")',
    ],
)
def test_bad_templates(template):
    with pytest.raises(ValueError, match=r"whole template|a cell and a name|no vectors named"):
        Templates([template], vectors={"v": word_table()[0]})


@pytest.mark.parametrize(
    ("words", "array", "message"),
    [
        (["a", "a"], np.ones((2, 1)), "'a' is listed twice"),
        (["a", "b"], [[1], [np.nan]], "vector of 'b'"),
        (["a", "b"], [[1e300], [1]], "vector of 'a'"),
        (["a"], np.ones((2, 1)), "a row for each"),
        ([], np.ones((0, 1)), "a row for each"),
        ("ab", np.ones((2, 1)), "list of str"),
    ],
)
def test_bad_tables(words, array, message):
    with pytest.raises(ValueError, match=message):
        Vectors(words, array)
