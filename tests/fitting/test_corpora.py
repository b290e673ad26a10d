"""Accuracy on public corpora. With --all -s, the tests print their scores."""

import pickle
from collections import Counter
from functools import partial

import conllu
import numpy as np
import pytest

import fastcrf
from benchmarks.peer import Trainer, objective_reached, open_tagger
from benchmarks.workloads import TUTORIAL, WORKLOADS, chunk_template_file, read_letters, read_texts
from fastcrf import CRF
from fastcrf.compat import sklearn_crfsuite
from fastcrf.metrics import span_f1, token_accuracy
from tests.support.synthetic import on_reference

pytestmark = pytest.mark.compiled


def read(corpora, name):
    return WORKLOADS[name].read(corpora, "train"), WORKLOADS[name].read(corpora, "test")


def scored(title, metric, model, X, y):
    score = 100 * metric(y, model.predict(X))
    print(f"\n{title}: {score:.2f}")
    return score


@pytest.fixture(scope="module")
def pos(corpora):
    train, test = read(corpora, "pos")
    return train, test, scored("pos", token_accuracy, CRF().fit(*train), *test)


def test_parts_of_speech_with_no_options(pos):
    assert pos[2] >= 94.8


@pytest.mark.slow
def test_half_of_the_labels_hidden(pos):
    (X, y), test, full = pos
    random = np.random.default_rng(0)
    hidden = [[None if random.random() < 0.5 else label for label in row] for row in y]
    assert scored("pos, half hidden", token_accuracy, CRF().fit(X, hidden), *test) >= full - 1.5


def test_a_counted_hmm_is_good_and_the_crf_better(pos):
    (X, y), (test_X, test_y), crf_score = pos
    seen = Counter(word for x in X for (word,) in x)
    labels = {label: n for n, label in enumerate(sorted({label for row in y for label in row}))}
    symbols = {word: n for n, word in enumerate(["", *(word for word in seen if seen[word] > 1)])}  # "" is a rare word
    start, steps, emissions = (np.full(shape, 0.001) for shape in (17, (17, 17), (17, len(symbols))))
    for x, row in zip(X, y, strict=True):
        path = [labels[label] for label in row]
        start[path[0]] += 1
        np.add.at(steps, (path[:-1], path[1:]), 1)
        np.add.at(emissions, (path, [symbols.get(word, 0) for (word,) in x]), 1)
    tables = (table / table.sum(axis=-1, keepdims=True) for table in (start, steps, emissions))
    hmm = fastcrf.from_hmm(*tables, labels=labels, symbols=symbols)
    known = [[word if word in symbols else "" for (word,) in x] for x in test_X]
    assert 85 < scored("pos, HMM", token_accuracy, hmm, known, test_y) < crf_score - 3


@pytest.mark.slow
def test_spanish_names_from_words_alone(corpora):
    train, test = (fastcrf.read_conll(corpora / f"conll2002/esp.{part}", columns=[0]) for part in ("train", "testb"))
    assert scored("ner, words alone", span_f1, CRF().fit(*train), *test) >= 80
    with pytest.raises(ValueError, match=r"sequence \d+, token \d+: 'I-LOC' cannot .*convert_labels"):
        CRF(scheme="BIO").fit(*train)


def test_handwritten_letters(corpora):
    crf = CRF(c2=1).fit(*read_letters(corpora, "train"))
    assert scored("letters", token_accuracy, crf, *read_letters(corpora, "test")) >= 80


@pytest.mark.slow
def test_hundreds_of_labels(corpora):
    train, (X, y) = read(corpora, "morph")
    model = CRF(tol=1e-2).fit(*train).model_
    assert scored("morph", token_accuracy, model, X, y) >= 87.5
    assert model.predict(X[:30]) == on_reference(lambda: pickle.loads(pickle.dumps(model)).predict(X[:30]))


@pytest.mark.parametrize(
    ("name", "settings", "size"),
    [
        pytest.param("chunk", {}, 600, id="chunk-600"),
        pytest.param("chunk", {}, None, id="chunk"),
        pytest.param("ner", {"max_iterations": 100}, None, id="ner"),
    ],
)
@pytest.mark.slow
def test_crfsuites_objective_and_f1_on_its_attributes(name, settings, size, corpora, tmp_path):
    workload = WORKLOADS[name]
    (X, y), (test_X, test_y) = read(corpora, name)
    X, y, test_X = workload.ready(X[:size]), y[:size], workload.ready(test_X)
    peer = Trainer(workload, X, y, tmp_path / "peer", **settings)
    peer_f1 = 100 * span_f1(test_y, map(open_tagger(tmp_path / "peer").tag, test_X))
    print(f"\n{name}, python-crfsuite: {peer_f1:.2f}")
    crf = CRF("attributes", c1=workload.c1, c2=workload.c2).fit(X, y)
    assert objective_reached(crf, X, y) <= 1.0001 * peer.progress[-1][1]
    assert scored(name, span_f1, crf, test_X, test_y) >= peer_f1 - 0.2


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["sgd", "adam"])
def test_stochastic_defaults_on_chunking(algorithm, corpora):
    train, test = read(corpora, "chunk")
    best, crf = (CRF(WORKLOADS["chunk"].templates, algorithm=each, c2=1).fit(*train) for each in ("auto", algorithm))
    excess = min(record["objective"] for record in crf.history_) / best.history_[-1]["objective"] - 1
    assert excess <= 0.02
    reached = scored(f"chunk, {algorithm}, {excess:.2%} over the optimum", span_f1, crf, *test)
    assert reached >= scored("chunk, templates", span_f1, best, *test) - 0.3


@pytest.mark.parametrize("name", ["pos", "morph"])
@pytest.mark.slow
def test_treebanks_read_as_the_conllu_package_reads_them(name, corpora):
    workload = WORKLOADS[name]
    parsed = conllu.parse((corpora / workload.test).read_text(encoding="utf-8"))
    words = [[token for token in sentence if isinstance(token["id"], int)] for sentence in parsed]
    X, y = workload.read(corpora, "test")
    assert [[(token["form"],) for token in sentence] for sentence in words] == X
    assert y == [[token[workload.label] for token in sentence] for sentence in words]


@pytest.mark.parametrize("name", ["conll2000/train.txt", "conll2002/esp.train", "wnut17/wnut17train.conll"])
@pytest.mark.slow
def test_no_token_of_a_column_file_is_lost(name, corpora):
    rows = [line.split() for line in (corpora / name).read_bytes().split(b"\n")]
    X, _ = fastcrf.read_conll(corpora / name, label=None)
    assert [list(map(str.encode, token)) for x in X for token in x] == [row for row in rows if row]


@pytest.mark.slow
def test_crfpps_chunking_set_up(corpora, tmp_path):
    (path := tmp_path / "template").write_text(chunk_template_file())
    train, test = read(corpora, "chunk")
    crf = CRF(fastcrf.Templates.from_file(path), c2=0.5, min_count=3, all_states=True).fit(*train)
    assert round(scored("chunk, CRF++'s set-up", span_f1, crf, *test), 1) >= 93.7


@pytest.mark.slow
def test_the_tutorial_of_sklearn_crfsuite(corpora):
    (X, y), test = ((WORKLOADS["ner"].ready(X), y) for X, y in read(corpora, "ner"))
    crf = sklearn_crfsuite.CRF(**TUTORIAL).fit(X, y)
    labels = [label for label in crf.classes_ if label != "O"]
    metric = partial(sklearn_crfsuite.metrics.flat_f1_score, average="weighted", labels=labels)
    assert round(scored("ner, the tutorial", metric, crf, *test)) >= 77


@pytest.mark.slow
def test_raw_text_loses_little_against_the_corpuss_own_tokens(corpora):
    texts, spans = read_texts(corpora, "test")
    assert fastcrf.TextCRF().fit(*read_texts(corpora, "train")).score(texts, spans) > 0.783
