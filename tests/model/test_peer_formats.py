"""The models and templates of CRFsuite, CRF++ and Wapiti."""

import pickle
import re

import numpy as np
import pycrfsuite
import pytest
from numpy.testing import assert_allclose

import fastcrf
from fastcrf import CRF, Templates
from fastcrf._core.strings import Strings
from fastcrf._model.formats import cqdb
from tests.support.enumeration import Paths
from tests.support.fuzz.files import TEXT_MODELS, samples
from tests.support.synthetic import as_dicts, entities, tagged_words


def test_the_string_tables_hash():
    known = {b"": 0x8BA9414B, b"O": 0xC87780E6, b"w[0]=Hello.": 0xB2D74104, b"w[-1]|w[0]=of|the": 0xD8579FAA}
    assert cqdb.hash_all(Strings.of(list(known))).tolist() == list(known.values())


def assert_crfsuite_agrees(path, model, X):
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    assert tagger.labels() == list(model.labels)
    for x, labels, table in zip(X, model.predict(X), model.predict_marginals(X), strict=True):
        assert tagger.tag(x) == labels
        assert_allclose(table, [[tagger.marginal(y, t) for y in model.labels] for t in range(len(x))], atol=1e-5)


@pytest.mark.parametrize("c1", [0, 0.5, 1000])
def test_crfsuite_reads_our_exports(c1, tmp_path):
    words, y = tagged_words(40, 5)
    X = [
        [item | {"é" * (n % 40) + str(n): 1} for n, item in enumerate(x, 7 * k)] for k, x in enumerate(as_dicts(words))
    ]
    model = CRF(c1=c1).fit(X, y).model_
    model.save(path := tmp_path / "model", format="crfsuite")
    assert_crfsuite_agrees(path, model, X)
    assert fastcrf.load(path).state_weights() == model.state_weights()


def test_we_read_crfsuites_models(tmp_path):
    (words, y), trainer = tagged_words(40, 18), pycrfsuite.Trainer(params={"c2": 0.1}, verbose=False)
    for pair in zip(X := as_dicts(words), y, strict=True):
        trainer.append(*pair)
    trainer.train(str(path := tmp_path / "model"))
    assert_crfsuite_agrees(path, pickle.loads(pickle.dumps(fastcrf.load(path))), X)


@pytest.mark.parametrize(
    ("X", "y", "settings", "reason"),
    [
        ([["a"]], [["A"]], {}, "templates input"),
        ([[{"v": np.ones(2)}]], [["A"]], {}, "dense blocks"),
        ([[{"a": 1}]], [[1]], {}, "integers"),
        ([[{"a": 1}]], [["B-X"]], {"scheme": "BIO"}, "BIO scheme"),
        ([[{"a\0": 1}, {}]], [["A", "B"]], {}, "NUL"),
    ],
)
def test_an_export_that_would_lose_something_is_refused(X, y, settings, reason, tmp_path):
    with pytest.raises(ValueError, match=reason):
        CRF(**settings).fit(X, y).model_.save(tmp_path / "model", format="crfsuite")
    assert not list(tmp_path.iterdir())


def templates(tmp_path, text):
    (path := tmp_path / "templates").write_bytes(text.encode())
    return Templates.from_file(path)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("U1:%x[-2,0]/%x[1,1]", ["U1:_B-2/y", "U1:_B-1/_B+1"]),
        ("u:%X[-5,0]/%x[+1,0]  # a comment", ["u:_x-#/Ab-9", "u:_x-4/_x+1"]),
        ("u:%x[ 0,0]/%x[-1, 1]", ["u:Hé/_x-1", "u:Ab-9/x"]),
        ("U:%x[@1,0]%x[@-1,1]", ["u:Héy", "u:Héy"]),
        (r'u:%t[0,0,"\d$"]', ["u:false", "u:true"]),
        (r'u:%M[0,0,"^\u.?.?"]', ["u:hé", "u:ab-"]),
        (r'u:%m[0,0,"^.*"]%m[0,0,"\a*\p"]', ["u:", "u:Ab-"]),
    ],
)
@pytest.mark.both_sides
def test_macros_expand_as_in_their_tools(template, expected, tmp_path):
    X = [[("Hé", "x"), ("Ab-9", "y")]]
    objective = CRF(templates(tmp_path, template)).objective(X, [["A", "B"]])
    assert {name[1:] for name in objective.names if name[0] == "state"} == set(zip(expected, "AB", strict=True))


def test_macro_templates_are_the_same_model_as_ours(tmp_path):
    X, y = entities(15)
    theirs = templates(tmp_path, "\ufeff# words\r\nU0:%x[0,0]\r\nU1:%x[-1,0]/%x[0,0]\r\n\r\nB\r\nB2:%x[0,0]")
    crf, same = (
        CRF(each).fit(X, y) for each in (theirs, Templates(["word[0]", "word[-1] & word[0]", "edge(word[0])"]))
    )
    crf.model_.save(tmp_path / "model")
    unseen = [*entities(15, seed=1)[0], [], ["new"]]
    found, expected = (each.predict_marginals(unseen) for each in (fastcrf.load(tmp_path / "model"), same))
    assert_allclose(np.concatenate(found), np.concatenate(expected), atol=5e-3)
    assert pickle.loads(pickle.dumps(theirs)) == theirs


@pytest.mark.parametrize("algorithm", ["auto", "lbfgs", "sgd", "adam", "ap"])
@pytest.mark.both_sides
def test_without_a_bigram_template_there_are_no_transitions(algorithm, backend, tmp_path):
    X, y = entities(20 if backend == "reference" else 200)
    model = CRF(templates(tmp_path, "U:%x[0,0]"), algorithm=algorithm, tol=0.01).fit(X, y).model_
    assert model.state_weights()
    assert not model.transitions.any()


@pytest.mark.parametrize("line", ["X:%x[0,0]", "U:%x[0]", "U:100%", 'u:%t[0,0,"*"]', "u:%t[0,0]", "U:%x[0,99999]"])
def test_a_bad_macro_names_its_line(line, tmp_path):
    with pytest.raises(ValueError, match="templates, line 2"):
        templates(tmp_path, f"U:%x[0,0]\n{line}\n")


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("name", ["crf++", "wapiti"])
@pytest.mark.both_sides
def test_text_models_score_as_their_formats_say(name, ending, tmp_path):
    (path := tmp_path / "model").write_bytes(TEXT_MODELS[name].replace(b"\n", ending))
    # The tokens a, b, c. The bigram on b acts at the second alone.
    emissions, plain, on_b = np.array([[1, 0], [0, 0.5], [0, 0]]), np.array([[0, -2], [0.25, 0]]), [[0, 4], [0, 0]]
    expected = Paths.of_arrays(emissions, np.array([plain, plain + on_b, plain]))
    model = fastcrf.load(path)
    assert model.labels == ("N", "V")
    assert_allclose(model.predict_marginals([["a", "b", ("c", "a further column")]])[0], expected.marginals(), 1e-5)


def test_wapitis_weights_may_be_decimal(write):
    decimal = re.sub(rb"=(\S+)", lambda found: b"=%e" % float.fromhex(found[1].decode()), TEXT_MODELS["wapiti"])
    assert b"7=-2.000000e+00" in decimal
    assert (
        fastcrf.load(write(decimal))._pipeline.to_bytes()
        == fastcrf.load(write(TEXT_MODELS["wapiti"]))._pipeline.to_bytes()
    )


@pytest.mark.parametrize("name", ["crf++", "wapiti", "crfsuite"])
def test_a_model_that_is_cut_short_is_refused(name, tmp_path):
    data = samples()[name]
    for size in range(0, len(data), 1 + len(data) // 400):
        (path := tmp_path / "model").write_bytes(data[:size])
        with pytest.raises(ValueError, match="cannot load"):
            fastcrf.load(path)


def test_crfpps_own_output(corpora):
    X, _ = fastcrf.read_conll(corpora / "peer_models/test.txt")
    model = fastcrf.load(corpora / "peer_models/crfpp.model.txt")
    blocks = (corpora / "peer_models/crfpp.expected.txt").read_text("utf-8").strip().split("\n\n")
    for x, block in zip(X, blocks, strict=True):
        heading, *rows = block.split("\n")
        labels, chances = zip(*(row.split("\t")[-1].split("/") for row in rows), strict=True)
        assert model.tag(x) == list(labels)
        found = model.predict_marginals([x])[0][range(len(x)), list(map(model.labels.index, labels))]
        assert_allclose(found, list(map(float, chances)), atol=1e-5)
        assert np.exp(model.log_prob([x], [labels])[0]) == pytest.approx(float(heading[2:]), abs=1e-5)


def test_wapitis_own_output(corpora):
    X, _ = fastcrf.read_conll(corpora / "peer_models/test.txt")
    blocks = (corpora / "peer_models/wapiti.expected.txt").read_text("utf-8").strip().split("\n\n")
    expected = [[row.split("\t")[-1] for row in block.split("\n")] for block in blocks]
    assert fastcrf.load(corpora / "peer_models/wapiti.model").predict(X) == expected


@pytest.mark.compiled
def test_training_from_crfpps_template_finds_its_model(corpora):
    folder = corpora / "peer_models"
    crf = CRF(Templates.from_file(folder / "crfpp.template"), c2=0.5, all_states=True)
    crf.fit(*fastcrf.read_conll(folder / "train.txt"))
    X, theirs = fastcrf.read_conll(folder / "test.txt")[0], fastcrf.load(folder / "crfpp.model.txt")
    assert_allclose(*(np.concatenate(each.predict_marginals(X)) for each in (crf, theirs)), atol=0.02)
