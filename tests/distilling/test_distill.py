"""A student learns from a teacher's answers, none of which is lost or paid for twice."""

import json
import os
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

import fastcrf
from fastcrf import InputError, TextCRF, metrics
from fastcrf._distilling.cache import AnswerCache
from tests.support.documents import places
from tests.support.paths import ROOT
from tests.support.teachers import NEW_SPANS, NEW_TEXTS, TEXTS, Recorder, count_tokens

QUICK = TextCRF(plain=True, n_jobs=1)
distill = partial(fastcrf.distill, estimator=QUICK, verbose=False)


def test_the_student_finds_what_the_teacher_would(capsys):
    teacher = Recorder()
    student = fastcrf.distill(teacher, iter(TEXTS + TEXTS[:20] + ["", " \n"]))
    assert sorted(teacher.asked) == sorted(TEXTS)
    assert student.fidelity_ > 0.9 and student.score(NEW_TEXTS, NEW_SPANS) > 0.9
    printed = capsys.readouterr()
    assert not printed.out and all(part in printed.err for part in ("PER", "LOC", "held out", "tokens a second"))
    assert pickle.loads(pickle.dumps(student)).fidelity_ == student.fidelity_
    assert not hasattr(student.fit(NEW_TEXTS, NEW_SPANS), "fidelity_")


@pytest.mark.parametrize("share", [1, 0.4])
def test_fidelity_is_that_of_texts_which_the_student_never_saw(monkeypatch, share):
    seen, fit = [], TextCRF.fit
    monkeypatch.setattr(TextCRF, "fit", lambda self, texts, spans: seen.extend(texts) or fit(self, texts, spans))
    teacher = Recorder()
    student = distill(teacher, TEXTS, share=share)
    held_out = [text for text in teacher.asked if text in TEXTS and text not in seen]
    true = Recorder()(held_out)
    assert 0.05 < count_tokens(held_out) / count_tokens(teacher.asked) < 0.15
    assert not any(
        text[start:end] in " ".join(seen).split()
        for text, row in zip(held_out, true, strict=True)
        for start, end, _ in row
    )
    assert student.fidelity_ == metrics.span_f1(true, student.predict(held_out)) < 1


@pytest.mark.parametrize("share", [0.05, 0.25, 0.6])
def test_the_teacher_reads_no_more_than_its_share(share):
    teacher = Recorder()
    distill(teacher, TEXTS, share=share)
    assert 0.9 * share < count_tokens(teacher.asked) / count_tokens(TEXTS) <= share
    assert len(set(teacher.asked)) == len(teacher.asked)


def test_the_teacher_gets_the_least_sure_sentences():
    fillers = [f"Nothing else happened on day {day}." for day in range(900)]
    teacher = Recorder()
    distill(teacher, TEXTS[:80] + fillers, share=0.25)
    n_with_names = sum(map(bool, Recorder()(teacher.asked)))
    assert n_with_names / len(teacher.asked) > 0.5  # at random it would be a quarter


def test_one_long_text_is_held_out_in_parts():
    teacher = Recorder()
    student = distill(teacher, ["\n\n".join(TEXTS)])
    assert count_tokens(teacher.asked) == count_tokens(TEXTS) and student.fidelity_ > 0.6


def test_the_estimator_gives_its_settings_and_stays_as_it_is():
    given = TextCRF(fastcrf.Templates(["word[0]"]), c2=3, plain=True)
    student = distill(Recorder(), TEXTS, estimator=given)
    assert student.get_params() == given.get_params()
    assert all(name.startswith("word[0]=") for name, _ in student.model_.state_weights())
    with pytest.raises(NotFittedError):
        given.predict(["a"])


class PresidioResult:
    def __init__(self, start, end, label):
        self.fields = {"entity_type": label, "start": start, "end": end, "score": 0.8, "analysis_explanation": None}

    def to_dict(self):
        return self.fields


SHAPES = {
    "lists": lambda text, start, end, label: [np.int64(start), end, label, 0.5],
    "entities": lambda text, start, end, label: fastcrf.Entity(start, end, label, text[start:end], 0.9),
    "transformers": lambda text, start, end, label: {
        "entity_group": label,
        "score": np.float32(0.9),
        "word": "x",
        "start": np.int64(start),
        "end": np.int64(end),
    },
    "GLiNER": lambda text, start, end, label: {"start": start, "end": end, "text": text[start:end], "label": label},
    "Presidio's dicts": lambda text, *span: PresidioResult(*span).to_dict(),
    "Presidio's objects": lambda text, *span: PresidioResult(*span),
    "with a space before": lambda text, start, end, label: (start - (text[start - 1] == " "), end, label),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_spans_of_every_shape_teach_the_same(shape, tmp_path):
    def teacher(texts):
        return (
            [SHAPES[shape](text, *span) for span in row] for text, row in zip(texts, Recorder()(texts), strict=True)
        )

    expected = distill(Recorder(), TEXTS[:30]).model_.state_weights()
    for _ in ("asked", "cached"):
        assert distill(teacher, TEXTS[:30], cache=tmp_path / "answers").model_.state_weights() == expected


@pytest.mark.parametrize("share", [1, 0.3])
def test_a_second_run_asks_nothing(tmp_path, share):
    first, second, path = Recorder(), Recorder(), tmp_path / "answers.jsonl"
    students = [distill(teacher, TEXTS, share=share, cache=path) for teacher in (first, second)]
    assert first.asked and not second.asked
    assert students[0].model_.state_weights() == students[1].model_.state_weights()
    assert fastcrf.read_annotations(path) == (first.asked, Recorder()(first.asked))
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("share", [1, 0.3])
def test_a_teacher_that_stops_loses_no_answer(tmp_path, error, share):
    whole, stopping, resumed = Recorder(), Recorder(2, error), Recorder()
    distill(whole, TEXTS, share=share)
    with pytest.raises(error, match="has stopped"):
        distill(stopping, TEXTS, share=share, cache=tmp_path / "answers")
    distill(resumed, TEXTS, share=share, cache=tmp_path / "answers")
    assert stopping.asked and sorted(stopping.asked + resumed.asked) == sorted(whole.asked)


def test_a_process_that_is_killed_loses_no_answer(tmp_path):
    program = """
import os, sys, fastcrf
from tests.support.teachers import TEXTS, Recorder
fastcrf.distill(Recorder(2, lambda _: os._exit(9)), TEXTS, cache=sys.argv[1], verbose=False)
"""
    assert subprocess.run([sys.executable, "-c", program, tmp_path / "answers"], cwd=ROOT).returncode == 9
    stopping, resumed = Recorder(2), Recorder()
    with pytest.raises(RuntimeError):
        distill(stopping, TEXTS)
    distill(resumed, TEXTS, cache=tmp_path / "answers")
    assert sorted(stopping.asked + resumed.asked) == sorted(TEXTS)


@pytest.mark.parametrize("n_kept, n_asked", [(3, 1), (90, 1), (-2, 1), (-1, 0)])
def test_only_a_last_line_that_was_cut_short_is_asked_again(tmp_path, n_kept, n_asked):
    path, teacher = tmp_path / "answers", Recorder()
    distill(Recorder(), TEXTS[:20], cache=path)
    *lines, last = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines) + last[:n_kept])
    distill(teacher, TEXTS[:21], cache=path)
    assert len(teacher.asked) == n_asked + 1
    assert sorted(json.loads(line)["text"] for line in path.read_bytes().splitlines()) == sorted(TEXTS[:21])


def test_a_cache_that_was_saved_on_windows(tmp_path):
    path, teacher = tmp_path / "answers", Recorder()
    distill(Recorder(), TEXTS[:20], cache=path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    distill(teacher, TEXTS[:20], cache=path)
    assert not teacher.asked


def _with_label(texts, label):
    return [[(0, 2, label)] for _ in texts]


def _model(label):
    return TextCRF(plain=True).fit(TEXTS[:5], _with_label(TEXTS[:5], label))


@pytest.mark.parametrize(
    "teachers",
    [
        lambda: (Recorder(), partial(_with_label, label="A")),
        lambda: (partial(_with_label, label="A"), partial(_with_label, label="B")),
        lambda: (lambda texts: _with_label(texts, "A"), lambda texts: _with_label(texts, "B")),
        lambda: (_model("A").model_, _model("B").model_),
        lambda: (_model("A").predict, _model("B").predict),
    ],
    ids=["names", "partials", "lambdas", "models", "methods"],
)
def test_the_cache_of_another_teacher_is_refused(tmp_path, teachers):
    path, (first, second) = tmp_path / "answers", teachers()
    distill(first, TEXTS[:20], cache=path)
    before = path.read_bytes()
    with pytest.raises(InputError, match="line 1: it has the answers of") as caught:
        distill(second, TEXTS[:30], cache=path)
    distill(teachers()[0], TEXTS[:20], cache=path)
    assert caught.value.path == str(path) and path.read_bytes() == before


@pytest.mark.parametrize(
    "data", [b"my notes", b'{"text": "Ana", "label": []}\n', b"\xff\xfe\n", b"[]\n", b'{"teacher": "x"']
)
def test_a_file_that_is_no_cache_is_refused_and_kept(write, data):
    path = write(data)
    with pytest.raises(InputError, match=r"line 1: .*name another file"):
        distill(Recorder(0), TEXTS, cache=path)
    assert path.read_bytes() == data


@pytest.mark.parametrize(
    "answer, message",
    [
        (None, "None is not a list of spans"),
        ("PER", "is not a list of spans"),
        ({"start": 0, "end": 2, "label": "A"}, "is not a list of spans"),
        ([(0, 9999, "A")], "passes the end"),
        ([(3, 3, "A")], "0 <= start < end"),
        ([(-1, 3, "A")], "0 <= start < end"),
        ([(0.5, 3, "A")], "is not a span"),
        ([(0, 3, "")], "is not a span"),
        ([("Ana", "A")], "is not a span"),
        ([{"start": 0, "end": 2, "label": "A", "text": "zz"}], "quotes 'zz'"),
        ([{"start": 0, "end": 2, "entity": "B-A", "index": 1}], "aggregation_strategy"),
    ],
)
def test_a_malformed_answer_names_its_text_and_the_others_are_kept(tmp_path, answer, message):
    asked = []

    def teacher(texts):
        asked.extend(texts)
        return [answer if text == TEXTS[7] else [] for text in texts]

    with pytest.raises(InputError, match=f"text 9: the teacher's answer .*{message}") as caught:
        distill(teacher, [TEXTS[0], TEXTS[0], *TEXTS[:20]], cache=tmp_path / "answers")
    kept = [json.loads(line)["text"] for line in (tmp_path / "answers").read_bytes().splitlines()]
    assert caught.value.sequence == 9 and sorted(kept + [TEXTS[7]]) == sorted(asked)


@pytest.mark.parametrize("teacher", [lambda texts: None, lambda texts: [[]] * (len(texts) + 1), lambda texts: "no"])
def test_answers_that_are_out_of_step_are_refused(tmp_path, teacher):
    with pytest.raises(InputError, match=r"text \d+: .* a list of spans for each"):
        distill(teacher, TEXTS, cache=tmp_path / "answers")
    assert not (tmp_path / "answers").read_bytes()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"share": 0}, "share"),
        ({"share": 25}, "share"),
        ({"share": 0.001}, "too few"),
        ({"estimator": fastcrf.CRF()}, "must be a TextCRF"),
        ({"estimator": TextCRF(c2=-1)}, "c2"),
        ({"estimator": TextCRF(scheme="XYZ")}, "scheme"),
        ({"estimator": TextCRF(patience=3)}, "patience"),
        ({"cache": 3}, "cache"),
        ({"texts": "one text"}, "list"),
        ({"texts": ["", " "]}, "no tokens"),
        ({"texts": ["Hello there."]}, "too few"),
        ({"texts": ["a", None]}, "text 1"),
        ({"teacher": 3}, "teacher must be"),
    ],
)
def test_bad_arguments_are_refused_before_the_teacher_is_asked(options, message):
    with pytest.raises(ValueError, match=message):
        distill(**{"teacher": Recorder(0), "texts": TEXTS} | options)


def test_a_teacher_that_finds_nothing():
    with pytest.warns(UserWarning) as caught:
        student = distill(lambda texts: [[] for _ in texts], TEXTS[:20], share=0.5)
    assert "agreement is unknown" in str(caught[-1].message) and places(student.predict(["Ana"])) == [[]]


def test_a_pipeline_of_spacy_teaches_and_is_known_by_its_rules(tmp_path):
    spacy = pytest.importorskip("spacy")

    def pipeline(word):
        nlp = spacy.blank("en")
        nlp.add_pipe("entity_ruler").add_patterns([{"label": "JOB", "pattern": word}])
        return nlp

    pipeline("doctor").to_disk(tmp_path / "rules")
    for teacher in (pipeline("doctor"), tmp_path / "rules"):
        student = distill(teacher, TEXTS[:60], cache=tmp_path / "answers")
        assert places(student.predict(["Then doctor Bo spoke."])) == [[(5, 11, "JOB")]]
    with pytest.raises(InputError, match="answers of 'en_pipeline"):
        distill(pipeline("mister"), TEXTS[:60], cache=tmp_path / "answers")


def test_a_cache_whose_lines_end_in_cr_is_not_taken_for_one_cut_line(write):
    data = b'{"teacher": "t", "text": "a", "spans": []}\r{"teacher": "t", "text": "b", "spans": []}\r'
    with open(path := write(data), "a+b") as file, pytest.raises(fastcrf.InputError, match="line 1"):
        AnswerCache(file, "t").read(str(path))
    assert path.read_bytes() == data
