"""The options of train that add to its templates, or tune it."""

import pytest

import fastcrf
from fastcrf import CRF, Templates, Vectors
from tests.support.paths import EXAMPLES
from tests.support.vectors import word_piece_model

FILES = {
    "data": "to x O\nSan y B-T\nMarino y I-T\n\nab x O\n",
    "towns": "San Marino\tA\nLyon\tB\n",
    "words.vec": "to 1 2\nSan 3 4\n",
}


def test_lexicons_and_vectors_extend_the_defaults(run):
    run("train data -o m -q --lexicon towns=towns --vectors words.vec", **FILES)
    features = Templates.default(
        2, lexicons={"towns": {"San Marino": "A", "Lyon": "B"}}, vectors={"vectors": Vectors.load("words.vec")}
    )
    assert fastcrf.load("m").state_weights() == CRF(features).fit(*fastcrf.read_conll("data")).model_.state_weights()
    assert run("tag m data").split()[3::4] == ["O", "B-T", "I-T", "O"]


def test_texts_with_a_pretrained_folder_and_tuning(run, tmp_path):
    word_piece_model(tmp_path / "tiny")
    train, dev = (EXAMPLES / f"trips-{part}.jsonl" for part in ("train", "test"))
    run(f"train {train} -o m --vectors tiny --lexicon towns=towns --dev {dev} --tune", **FILES)
    assert "tuning: 100%" in run.messages and "chose c1" in run.messages
    assert "vector(word[1], 'vectors')" in run("inspect m")
    assert [entity.text for entity in fastcrf.load("m").extract("A train to San Marino.")] == ["San Marino"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vectors words.vec --templates rules", "--vectors is unused"),
        ("--lexicon towns=mixed", "unlike 'Graz'"),
        ("--vectors data", "data, line 1"),
        ("--tune --format crfsuite --vectors words.vec", "--vectors needs"),
    ],
)
def test_mistakes(options, message, run):
    assert message in run(f"train data -o m {options}", fails=True, rules="bias", mixed="a\tb\nGraz\n", **FILES)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"t.csv": "San Marino,A\r\nLyon,B\r\n"}, {"San Marino": "A", "Lyon": "B"}),
        ({"t.txt": "San Marino;A\nLyon;B\n"}, {"San Marino": "A", "Lyon": "B"}),
        ({"t.csv": '"name","type"\n"San Marino","A"\n"Lyon","B"\n'}, {"San Marino": "A", "Lyon": "B"}),
        ({"t.csv": ',town\n0,San Marino\n1,"Paris, Texas"\n'}, ["San Marino", "Paris, Texas"]),
        ({"t.csv": '"San Marino"\n"Paris, Texas"\n'}, ["San Marino", "Paris, Texas"]),
        ({"t.csv": "San Marino,\nLyon,\n"}, ["San Marino", "Lyon"]),
        ({"t.txt": "San Marino\nParis, Texas\n"}, ["San Marino", "Paris, Texas"]),
        ({"t.csv": "Towns,,\ntype,name,size\nA,San Marino,3\nB,Lyon,500\n"}, {"San Marino": "A", "Lyon": "B"}),
        ({"a": "San Marino\n", "b": "Lyon\n"}, ["San Marino", "Lyon"]),
        ({"a": "San Marino\tA\n", "b": "San Marino\tC\nLyon\tB\n"}, {"San Marino": "A", "Lyon": "B"}),
    ],
)
def test_a_lexicon_as_people_save_it(files, expected, run):
    run("train data -o m -q " + " ".join(f"--lexicon t={name}" for name in files), **FILES, **files)
    assert fastcrf.load("m")._pipeline.scorer.features.encoder.templates == Templates.default(
        2, lexicons={"t": expected}
    )
