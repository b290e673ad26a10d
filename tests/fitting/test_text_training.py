"""Every way to train a model of texts: searches, warm starts, checkpoints, streams and algorithms."""

import io
import json
import pickle
import shutil
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import fastcrf
from fastcrf import CRF, Templates, TextCRF, Tokenizer, Vectors, tune
from fastcrf._fitting.estimators import text_fit
from fastcrf._model import pipeline_of
from fastcrf._model.formats import container
from tests.support.documents import document_model, documents, found, lookalike, marked, places
from tests.support.paths import SAMPLES
from tests.support.progress import interrupt
from tests.support.texts import trips

RELEASE = SAMPLES / "releases" / "455e211"
DATA, MORE, TEST = (documents(count, seed, True, new_name=lookalike) for seed, count in enumerate([30, 20, 10]))
TOWNS = {"St. Louis": "town", "Köln": "town", "Ana": "name", "College": "school"}
VECTORS = Vectors(["mister", "doctor", "to", "in"], [[1, 0], [1, 0.2], [0, 1], [0.1, 1]])


def marginals(model):
    return np.concatenate(model.predict_marginals(TEST[0]))


def lookup(lexicon):
    return Templates(["bias", "word[-1]", 'lookup(word[0], "t")', 'phrase(word[0], "t")'], lexicons={"t": lexicon})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "settings",
    [
        *({"algorithm": name} for name in ("lbfgs", "sgd", "adam", "ap", "pa", "arow")),
        {"c1": 0.1},
        {"min_count": 3},
        {"all_states": True},
    ],
    ids=str,
)
def test_every_algorithm_learns_the_context_and_the_layers(settings):
    crf = TextCRF(max_iter=30, **settings).fit(*DATA)
    assert crf.score(*TEST) > 0.9
    assert pickle.loads(pickle.dumps(crf)).predict(TEST[0]) == crf.predict(TEST[0])


def test_a_clone_gives_the_same_file():
    crf = TextCRF(Templates.default(lexicons={"t": list(TOWNS)}), scheme="BIOES", n_jobs=2).fit(*DATA)
    assert pickle.dumps(clone(crf).fit(*DATA).model_) == pickle.dumps(crf.model_)
    assert crf.features == Templates.default(lexicons={"t": list(TOWNS)})


def test_a_grid_search_prefers_the_context():
    search = GridSearchCV(TextCRF(), {"plain": [True, False]}, cv=2).fit(*DATA)
    assert search.best_params_ == {"plain": False} and search.score(*TEST) > 0.9


@pytest.mark.parametrize(
    ("plain", "validation"), [(False, None), (False, MORE), (True, None)], ids=["folds", "validation", "plain"]
)
def test_tune_keeps_the_best_trial_and_the_layers(plain, validation):
    estimator = TextCRF(c2=1e4, plain=plain)
    tuned = tune(estimator, *map(iter, DATA), validation=validation, verbose=False)
    assert not hasattr(estimator, "model_") and tuned.score(*TEST) > (0.75 if plain else 0.9)
    assert len(pipeline_of(tuned.model_).inner) == 1
    assert pickle.loads(pickle.dumps(tuned)).predict(TEST[0]) == tuned.predict(TEST[0])
    best = max(tuned.tuning_, key=lambda trial: trial["score"])
    assert (tuned.c1, tuned.c2) == (best["c1"], best["c2"]) and best["score"] > tuned.tuning_[0]["score"]


def test_tune_raises_the_recall_of_rare_and_unsure_names():
    """Two in five of the words after `met` are names, so the best labels have none, and the best F1 has them all."""
    texts, spans = marked(*(["we met [PER may] there"] * 2 + ["we met may there"] * 3) * 24)
    assert TextCRF().fit(texts, spans).score(texts, spans) == 0
    tuned = pickle.loads(pickle.dumps(tune(TextCRF(), texts, spans, verbose=False)))
    assert tuned.score(texts, spans) == pytest.approx(4 / 7)
    assert tuned.predict(texts[:1], threshold=1) == [[]]


def test_tune_with_no_spans_or_one_sentence():
    with pytest.warns(UserWarning, match="no text has a span"):
        assert tune(TextCRF(), ["a b", "c d", "e"], [[], [], []], verbose=False).predict(["a b"]) == [[]]
    with pytest.raises(ValueError, match=r"needs at least \d sentences"):
        tune(TextCRF(), *marked("[PER Ana] sings"), verbose=False)


@pytest.mark.parametrize(
    "features",
    [None, Templates.default(lexicons={"t": list(TOWNS)}), Templates.default(vectors={"v": VECTORS}), lookup(TOWNS)],
    ids=["default", "lexicon", "vectors", "own"],
)
def test_a_warm_start_reaches_the_model_of_a_cold_one_sooner(features):
    crf = TextCRF(features, warm_start=True, tol=1e-6, n_jobs=1).fit(*DATA)
    cold, n_iterations = crf.model_, len(crf.history_)
    crf = pickle.loads(pickle.dumps(crf)).fit(*DATA)
    assert len(crf.history_) < n_iterations
    assert_allclose(marginals(crf.model_), marginals(cold), atol=0.02)
    assert places(crf.predict(TEST[0])) == places(cold.predict_entities(TEST[0]))
    assert crf.fit(*MORE).score(*TEST) > 0.75


def test_a_warm_start_adds_layers_labels_and_cuts():
    crf = TextCRF(warm_start=True).fit(*marked("add [N 30][UNIT g] salt"))
    texts, spans = marked("at [ORG [LOC Graz] Academy] now", "pay USD[N 100] now")
    assert places(crf.fit(texts, spans).predict(texts)) == spans and "B-UNIT" in crf.classes_
    assert len(crf.model_.tokenizer.offsets("30g USD100")) == 4
    texts, spans = marked("at [A [ORG [LOC Graz] Academy] hall] now")
    assert places(crf.fit(texts, spans).predict(texts)) == spans


@pytest.mark.parametrize("tokenizer", ["auto", Tokenizer(pattern=r"\w+")], ids=["auto", "pattern"])
def test_a_warm_start_needs_the_same_lexicon(tokenizer):
    data = marked("see [LOC St. Louis] now", "see [PER Ana] now")
    crf = TextCRF(lookup(TOWNS), tokenizer=tokenizer, warm_start=True).fit(*data)
    assert places(crf.set_params(features=lookup(dict(TOWNS))).fit(*data).predict(data[0])) == data[1]
    for other in (
        TOWNS | {"Ana": "town"},
        TOWNS | {"Bo": "name"},
        {key.lower(): each for key, each in TOWNS.items()},
        {"Ana": "name"},
    ):
        with pytest.raises(ValueError, match="features has changed"):
            crf.set_params(features=lookup(other)).fit(*data)


def test_a_lexicon_need_not_match_in_the_sentences_of_an_inner_layer():
    texts, spans = marked("at [ORG [LOC Graz] Academy] now", "Ana sings")
    assert places(TextCRF(Templates.default(lexicons={"t": ["Ana"]})).fit(texts, spans).predict(texts)) == spans
    with pytest.raises(ValueError, match="no entry of the lexicon 't'"):
        TextCRF(Templates.default(lexicons={"t": ["Bo"]})).fit(texts, spans)


def test_a_warm_start_needs_its_vectors_again():
    crf = TextCRF(Templates.default(vectors={"v": VECTORS}), warm_start=True, plain=True).fit(*MORE)
    with pytest.raises(ValueError, match="keeps no vectors"):
        crf.set_params(features=None).fit(*MORE)


@pytest.mark.parametrize("name", ["words", "lexicon", "vectors"])
def test_a_warm_start_from_the_estimator_of_a_release(name):
    crf = pickle.loads((RELEASE / "text-estimators.pickle").read_bytes())[name]
    labels = set(crf.classes_)
    crf.set_params(warm_start=True).fit(*DATA)
    assert labels < set(crf.classes_) and crf.score(*TEST) > 0.75
    assert pickle.loads(pickle.dumps(crf)).predict(TEST[0]) == crf.predict(TEST[0])


@pytest.mark.parametrize("name", ["format-1-templates", "format-2-macros"])
def test_a_warm_start_from_an_old_model_of_tokens(name):
    crf, (texts, spans) = TextCRF(warm_start=True), marked("ask [PER Bo] now", "to [LOC Graz] now")
    crf.model_ = fastcrf.load(SAMPLES / f"{name}.crf")
    assert places(crf.fit(texts * 20, spans * 20).predict(texts)) == spans


@pytest.mark.parametrize(
    "settings",
    [{}, {"plain": True}, {"features": Templates.default(vectors={"v": VECTORS})}],
    ids=["default", "plain", "vectors"],
)
def test_an_interrupted_fit_resumes_and_gives_the_same_model(settings, tmp_path):
    crf = TextCRF(checkpoint=(path := tmp_path / "checkpoint"), tol=1e-6, n_jobs=1, **settings)
    interrupt(crf, *DATA, after=3)
    saved = container.unpack(path.read_bytes()).fields["checkpoint"]["history"]
    with pytest.raises(ValueError, match="from a fit with other data"):
        clone(crf).fit(*MORE)
    resumed, whole = clone(crf).fit(*DATA), TextCRF(tol=1e-6, n_jobs=1, **settings).fit(*DATA)
    assert resumed.history_[:3] == saved and not path.exists()
    assert_allclose(marginals(resumed.model_), marginals(whole.model_), atol=0.02)
    assert places(resumed.predict(TEST[0])) == places(whole.predict(TEST[0]))


def test_an_interrupted_warm_start_resumes(tmp_path):
    crf = TextCRF(warm_start=True).fit(*MORE).set_params(checkpoint=tmp_path / "checkpoint")
    interrupt(crf, *DATA, after=2)
    assert crf.fit(*DATA).score(*TEST) > 0.9 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("tokenizer", ["auto", "words"])
def test_the_checkpoint_of_a_release_resumes_to_the_model_of_that_release(tokenizer, tmp_path):
    record = json.loads((RELEASE / "texts.json").read_text(encoding="utf-8"))
    crf = TextCRF(tokenizer=tokenizer, tol=1e-6, checkpoint=shutil.copy(RELEASE / "text-checkpoint.crf", tmp_path))
    (saved,) = container.unpack((RELEASE / "text-checkpoint.crf").read_bytes()).fields["checkpoint"]["history"]
    interrupt(crf, *record["training"], after=3)
    assert crf.fit(*record["training"]).history_[0] == saved and not list(tmp_path.iterdir())
    expected = [[(*each[:4], pytest.approx(each[4], abs=0.005)) for each in row] for row in record["entities"]["words"]]
    assert crf.predict(record["texts"]) == expected


def test_the_checkpoint_of_a_releases_warm_start_resumes(tmp_path):
    record = json.loads((RELEASE / "texts.json").read_text(encoding="utf-8"))
    crf = pickle.loads((RELEASE / "text-estimators.pickle").read_bytes())["whitespace"]
    crf.set_params(warm_start=True, c2=1, checkpoint=shutil.copy(RELEASE / "warm-text-checkpoint.crf", tmp_path))
    (saved,) = container.unpack((RELEASE / "warm-text-checkpoint.crf").read_bytes()).fields["checkpoint"]["history"]
    with pytest.warns(UserWarning, match="widened"):
        assert crf.fit(*record["training"]).history_[0] == saved


@pytest.mark.both_sides
@pytest.mark.parametrize("name", ["words", "lexicon", "vectors", "whitespace", "pattern", "tokens"])
def test_the_models_of_a_release_find_what_they_found(name, tmp_path):
    """The release wrote the record, and it is never regenerated."""
    record = json.loads((RELEASE / "texts.json").read_text(encoding="utf-8"))
    crf = pickle.loads((RELEASE / "text-estimators.pickle").read_bytes())[name]
    crf.model_.save(tmp_path / "model")
    expected = [[(*each[:4], pytest.approx(each[4], abs=1e-5)) for each in row] for row in record["entities"][name]]
    assert sum(map(len, expected)) > 5
    for model in (crf.model_, fastcrf.load(tmp_path / "model"), pickle.loads(pickle.dumps(crf)).model_):
        assert model.predict_entities(record["texts"]) == expected


def test_partial_fit_goes_on_from_a_model_of_texts():
    crf, model = CRF(scheme="BIO"), document_model(is_nested=True)
    crf.model_ = model
    X, y = [["Pay", "Ann", "ten", "coins", "."]] * 4, [["O", "B-PER", "B-SUM", "I-SUM", "O"]] * 4
    for _ in range(10):
        crf = pickle.loads(pickle.dumps(crf.partial_fit(X, y, n_sequences=200)))
    assert crf.predict(X).tolist() == y and crf.model_.tokenizer == model.tokenizer
    text = "He left Graz Academy later.\n\nPay Ann ten coins."
    assert found(crf.model_, text) == [("Graz Academy", "ORG"), ("Graz", "LOC"), ("Ann", "PER"), ("ten coins", "SUM")]


def test_a_crf_refuses_the_texts_that_its_model_takes():
    crf = CRF().fit([["Ana", "sings"]], [["B-PER", "O"]])
    assert_allclose(crf.model_.predict_marginals(["Ana sings"]), crf.predict_marginals([["Ana", "sings"]]))
    for call in (crf.predict, crf.predict_marginals, lambda X: crf.predict_top_k(X, 2), crf.predict_spans):
        with pytest.raises(ValueError, match=r"sequence 0.* str"):
            call(["Ana sings"])


@pytest.mark.parametrize(
    ("verbose", "is_terminal", "quiet_seconds", "is_shown"),
    [
        (None, True, 0, True),
        (None, True, 1e6, False),
        (None, False, 0, False),
        (False, True, 0, False),
        (True, False, 1e6, True),
    ],
)
def test_progress_shows_on_a_terminal_once_a_fit_lasts(
    verbose, is_terminal, quiet_seconds, is_shown, monkeypatch, capsys
):
    class Stream(io.StringIO):
        def isatty(self):
            return is_terminal

    monkeypatch.setattr(text_fit, "QUIET_SECONDS", quiet_seconds)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stream := Stream())
        TextCRF(verbose=verbose).fit(*trips())
    assert ("training" in stream.getvalue()) if is_shown else stream.getvalue() == ""
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("settings", [{"plain": "yes"}, {"plain": None}], ids=str)
def test_bad_flags(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        TextCRF(**settings).fit(*marked("[PER Ana] sings"))
