"""`fastcrf distill`, and `fastcrf tag --to`."""

import json
from pathlib import Path

import pytest

import fastcrf
from fastcrf._distilling import teachers
from tests.support.documents import document_model, places
from tests.support.teachers import TEXTS, Recorder, count_tokens

SOME = TEXTS[:40]
RECORDS = "".join(json.dumps({"id": number, "text": text}) + "\n" for number, text in enumerate(SOME))


@pytest.fixture
def teach(monkeypatch):
    """Makes every name stand for the given teacher."""

    def use(teacher):
        monkeypatch.setattr(teachers, "_load", lambda name: teacher)
        return teacher

    return use


def test_a_folder_of_whole_files(run, teach):
    teacher = teach(Recorder())
    Path("articles").mkdir()
    files = {f"articles/{number}.txt": text for number, text in enumerate(SOME)}
    for _ in range(2):  # the second run must not take its own files for texts
        output = run("distill bert articles --whole -o articles/m.crf --cache articles/answers --share 0.5", **files)
    assert "PER" in output and "saved articles/m.crf" in run.messages
    assert 0.4 < count_tokens(teacher.asked) / count_tokens(SOME) <= 0.5
    assert fastcrf.load("articles/m.crf").extract("We drove to Bakolu today.")[0].label == "LOC"


@pytest.mark.parametrize(
    "name, text", [("t.jsonl", RECORDS), ("t.csv", "id,text\n" + "".join(f'1,"{each}"\n' for each in SOME))]
)
def test_records_and_tables(run, teach, name, text):
    teacher = teach(Recorder())
    run(f"distill bert {name} -o m.crf -q", **{name: text})
    assert sorted(teacher.asked) == sorted(SOME) and not run.messages
    assert sorted(path.name for path in Path().iterdir()) == ["m.crf", name]


def test_a_run_that_was_stopped_goes_on_without_a_cache(run, teach):
    lines = sorted({" ".join(text.split()) for text in SOME})
    first = teach(Recorder(1, KeyboardInterrupt))
    with pytest.raises(SystemExit, match="130"):
        run("distill bert lines -o m.crf -q", lines="\n".join(lines))
    second = teach(Recorder())
    run("distill bert - -o m.crf -q", stdin="\n".join(lines))
    assert first.asked and sorted(first.asked + second.asked) == lines


def test_a_malformed_answer_names_the_line(run, teach):
    teach(lambda texts: [None if text == SOME[4] else [] for text in texts])
    assert "t.jsonl, line 5: the teacher's answer" in run(
        "distill x t.jsonl -o m.crf -q", fails=True, **{"t.jsonl": RECORDS}
    )


@pytest.mark.parametrize(
    "options, message",
    [
        ("t.jsonl -o t.jsonl", "different files"),
        ("t.jsonl -o m.crf --cache t.jsonl", "different files"),
        ("t.jsonl -o m.crf --cache m.crf", "different files"),
        ("t.jsonl -o notes", "not a model"),
        ("t.jsonl -o m.crf --cache notes", "not an answer in a cache"),
        ("t.jsonl -o m.crf --share 0", "--share"),
        ("t.jsonl missing -o m.crf", "missing"),
        ("t.conll -o m.crf", "--format annotations"),
    ],
)
def test_what_would_fail_or_destroy_is_refused_first(run, teach, options, message):
    teach(Recorder(0))
    files = {"t.jsonl": RECORDS, "notes": "mine\n", "t.conll": "Ana B-PER\nsings O\n"}
    assert message in run(f"distill bert {options} -q", fails=True, **files)
    assert {path.name: path.read_text() for path in Path().iterdir()} == files


@pytest.mark.parametrize("tool", ["doccano", "label-studio"])
def test_tag_writes_a_file_to_correct_and_train_reads_it(run, tool):
    model, texts = document_model(), [f"😀 {text}" for text in TEXTS] * 2  # several batches
    model.save("m.crf")
    records = "".join(
        json.dumps({"id": number, "label": "sport", "body": text}) + "\n" for number, text in enumerate(texts)
    )
    output = run(
        f"tag m.crf empty.jsonl t.jsonl t.jsonl --columns body --to {tool}", **{"t.jsonl": records, "empty.jsonl": ""}
    )
    run("train out.json -o again.crf --plain -q", **{"out.json": output})
    assert fastcrf.read_annotations("out.json") == (texts * 2, places(model.predict_entities(texts)) * 2)
    confidence = pytest.approx(model.predict_confidence(texts[1:2])[0])
    if tool == "doccano":
        second = json.loads(output.splitlines()[1])
        assert (second["id"], second["source_label"], second["score"]) == (1, "sport", confidence)
    else:
        second = json.loads(output)[1]
        assert second["data"] == {"text": texts[1], "id": 1, "label": "sport"}
        assert second["predictions"][0]["score"] == confidence


def test_tag_to_with_no_text_or_with_tokens(run):
    document_model().save("m.crf")
    assert json.loads(run("tag m.crf --to label-studio")) == []
    assert "--to needs" in run("tag m.crf --to doccano --html", fails=True)
    assert "--to needs whole texts" in run("tag m.crf t --to doccano --format columns", fails=True, t="Ana\nsings\n")
