"""A tiny random transformer as the teacher."""

import json
import subprocess
import sys

import pytest
import torch
from transformers import pipeline

import fastcrf
from fastcrf._cli import main
from fastcrf.torch import TransformerCRF
from tests.support.documents import places
from tests.support.encoders import save_tiny_encoder
from tests.support.teachers import TEXTS

QUICK = {"estimator": fastcrf.TextCRF(plain=True), "verbose": False}
SOME = TEXTS[:30]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    words = [word for text in SOME for word in text.replace(".", " .").split()]
    path = tmp_path_factory.mktemp("teacher")
    TransformerCRF.from_pretrained(
        save_tiny_encoder(tmp_path_factory.mktemp("encoder"), words), ["O", "B-X", "I-X"]
    ).save_pretrained(path)
    return path


def test_a_folder_and_a_tagger_are_one_teacher_until_it_learns(folder, tmp_path):
    path, tagger = tmp_path / "answers", TransformerCRF.from_pretrained(folder)
    fastcrf.distill(folder, SOME, cache=path, **QUICK)
    texts, spans = fastcrf.read_annotations(path)
    assert sorted(texts) == sorted(SOME) and spans == places(tagger.predict_entities(texts)) and any(spans)
    before = path.read_bytes()
    fastcrf.distill(tagger, SOME, cache=path, **QUICK)
    assert path.read_bytes() == before
    with torch.no_grad():
        tagger.network.classifier.bias[0] += 1
    with pytest.raises(fastcrf.InputError, match="it has the answers of"):
        fastcrf.distill(tagger, SOME, cache=path, **QUICK)


def test_a_pipeline_of_transformers_in_a_cascade(folder):
    tagger = TransformerCRF.from_pretrained(folder)
    teacher = pipeline("ner", tagger.network, tokenizer=tagger.tokenizer, aggregation_strategy="first", device="cpu")
    student, texts = fastcrf.distill(tagger, SOME, **QUICK), ["Prices rose again.", "Was that wise?"]
    expected = [[(each["start"], each["end"], each["entity_group"]) for each in row] for row in teacher(texts)]
    assert places(fastcrf.Cascade(student, teacher, share=1).predict_entities(texts)) == expected and any(expected)


def test_the_commands_student_tags_without_torch(folder, tmp_path, capsys):
    (tmp_path / "texts.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in SOME))
    main(["distill", str(folder), str(tmp_path / "texts.jsonl"), "-o", str(tmp_path / "student.crf"), "-q"])
    assert "Agreement" in capsys.readouterr().out
    program = "import sys, fastcrf; print(bool(fastcrf.load(sys.argv[1]).extract(sys.argv[2])), 'torch' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "student.crf", SOME[0]], text=True)
    assert printed.split() == ["True", "False"]
