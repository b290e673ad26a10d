"""A cascade gives a teacher the least sure sentences, and never more than its share."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import fastcrf
from fastcrf import Cascade, InputError, TextCRF
from tests.support.documents import document_model, places
from tests.support.teachers import NEW_SPANS, NEW_TEXTS, Recorder, count_tokens

FILLER = "Nothing else happened."


@pytest.fixture
def model():
    return document_model(plain=True)


def test_the_two_ends_are_the_model_and_the_teacher(model):
    assert Cascade(model, Recorder(0), share=0).predict_entities(NEW_TEXTS) == model.predict_entities(NEW_TEXTS)
    texts = ["", "😀 é " + NEW_TEXTS[0], " \n", *NEW_TEXTS]
    found = Cascade(model, Recorder(), share=1).predict_entities(iter(texts))
    assert places(found) == Recorder()(texts)
    assert all(text[e.start : e.end] == e.text for text, row in zip(texts, found, strict=True) for e in row)
    assert Cascade(model, Recorder(0)).predict_entities([]) == []


@pytest.mark.parametrize("share", [0.05, 0.2, 0.4])
def test_a_batch_spends_its_share_on_the_least_sure(model, share):
    teacher, texts = Recorder(), sorted({each for text in NEW_TEXTS for each in re.split(r"(?<=[.?])\s+", text)})
    found = Cascade(model, teacher, share=share).predict_entities(texts)
    assert 0.9 * share < count_tokens(teacher.asked) / count_tokens(texts) <= share
    per_token = model.predict_confidence(texts) ** [1 / count_tokens([text]) for text in texts]
    ranked = [texts[number] for number in per_token.argsort()]
    assert set(ranked[: len(teacher.asked) - 1]) <= set(teacher.asked)
    expected = [Recorder()([text]) if text in teacher.asked else places([model.extract(text)]) for text in texts]
    assert [[row] for row in places(found)] == expected


def test_the_share_holds_after_every_call_and_is_saved_for_the_hard_texts(model):
    teacher, seen = Recorder(), []
    cascade = Cascade(model, teacher, share=0.1)
    for text in NEW_TEXTS:
        for each in (text, FILLER, FILLER, FILLER):
            cascade.predict_entities([each])
            seen.append(each)
            assert count_tokens(teacher.asked) <= 0.1 * count_tokens(seen)
    assert count_tokens(teacher.asked) > 0.07 * count_tokens(seen) and FILLER not in teacher.asked


def test_threads_share_one_allowance(model):
    teacher = Recorder()
    cascade = Cascade(model, teacher, share=0.2)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda text: cascade.predict_entities([text])[0], NEW_TEXTS))
    assert len(found) == len(NEW_TEXTS) and 0 < count_tokens(teacher.asked) <= 0.2 * count_tokens(NEW_TEXTS)


def test_the_teacher_gets_batches_and_gives_its_scores(model):
    sizes = []

    def teacher(texts):
        sizes.append(len(texts))
        return [[{"start": 0, "end": 2, "label": "X", "score": 0.25}] for _ in texts]

    found = Cascade(model, teacher, share=0.5).predict_entities(NEW_TEXTS)
    assert len(sizes) < sum(sizes) / 20
    assert [e.probability for row in found for e in row if e.label == "X"] == [0.25] * sum(sizes)


def test_offsets_hold_in_a_text_of_several_windows(model, monkeypatch):
    monkeypatch.setattr("fastcrf._data.text_reader.WINDOW_BYTES", 1 << 16)
    text = "\n\n".join(NEW_TEXTS * 15)
    assert places(Cascade(model, Recorder(), share=1).predict_entities(["Hi.", text])) == Recorder()(["Hi.", text])


def test_a_nested_model_and_an_estimator():
    texts = ["She joined Velm College, Graz early.", FILLER]
    nested = document_model(is_nested=True)
    assert places(Cascade(nested, lambda texts: [[]] * len(texts), share=0.7).predict_entities(texts)) == [[], []]
    student = TextCRF(plain=True).fit(NEW_TEXTS, NEW_SPANS)
    assert Cascade(student, Recorder(0), share=0).predict_entities(texts) == student.predict(texts)


def test_a_malformed_answer_names_its_text_and_sentence(model):
    def teacher(texts):
        return [[(0, 99, "X")] if "Bo" in text else [] for text in texts]

    with pytest.raises(InputError, match=r"text 1: .*'Ask Bo\.', at character 23, is malformed"):
        Cascade(model, teacher, share=1).predict_entities([FILLER, f"{FILLER} Ask Bo."])


@pytest.mark.parametrize("options", [{"share": 1.5}, {"share": None}, {"model": TextCRF()}, {"teacher": None}])
def test_bad_arguments(model, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        fastcrf.Cascade(**{"model": model, "teacher": Recorder()} | options)
