"""Files for doccano and Label Studio have those tools' offsets, and are read back whole."""

import json
import random

import pytest

import fastcrf
from fastcrf import InputError, read_annotations, write_annotations

TEXT = "😀👍🏽 Zoe\u0301 flew\r\nto 𝔊raz"
SPANS = [(4, 8, "PER"), (18, 22, "LOC")]
FORMATS = ["doccano", "label-studio"]


def test_doccano_counts_as_a_browser_does(tmp_path):
    write_annotations(tmp_path / "out.jsonl", [TEXT], [SPANS])
    record = json.loads((tmp_path / "out.jsonl").read_bytes())
    units = record["text"].encode("utf-16-le")
    assert [(units[2 * start : 2 * end].decode("utf-16-le"), label) for start, end, label in record["label"]] == [
        ("Zoe\u0301", "PER"),
        ("𝔊raz", "LOC"),
    ]


def test_label_studio_counts_characters_and_gets_predictions(tmp_path):
    entities = [fastcrf.Entity(*span, TEXT[span[0] : span[1]], 0.5) for span in SPANS]
    write_annotations(tmp_path / "out.json", [TEXT], [entities], format="label-studio")
    (task,) = json.loads((tmp_path / "out.json").read_bytes())
    first, second = task["predictions"][0]["result"]
    assert task["data"] == {"text": TEXT} and "annotations" not in task and first["id"] != second["id"]
    assert (second["from_name"], second["to_name"], second["type"], second["score"]) == ("label", "text", "labels", 0.5)
    assert second["value"] == {"start": 18, "end": 22, "text": "𝔊raz", "labels": ["LOC"]}


def test_in_an_export_only_what_a_person_has_finished_counts(tmp_path):
    path = tmp_path / "out.json"
    write_annotations(path, ["Ana", "Bo"], [[(0, 3, "PER")], [(0, 2, "PER")]], format="label-studio")
    done, undone = json.loads(path.read_bytes())
    path.write_text(json.dumps([done | {"annotations": [{"result": []}]}, undone | {"annotations": []}]))
    assert read_annotations(path) == (["Ana"], [[]])


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", ["out.json", "out.jsonl.gz"])
def test_any_texts_and_spans_come_back(tmp_path, format, name):
    draw = random.Random(0)
    for _ in range(40):
        texts = [
            "".join(
                draw.choices(["a", "😀", "東", " ", "\r\n", "e\u0301", "\u2028", '"', "\ud83d "], k=draw.randrange(12))
            )
            for _ in range(3)
        ]
        rows = []
        for text in texts:
            solid = [at for at, character in enumerate(text) if not character.isspace()]
            pairs = {tuple(sorted(draw.choices(solid, k=2))) for _ in range(draw.randrange(3) if solid else 0)}
            rows.append([(first, last + 1, "Ü x") for first, last in sorted(pairs)])
        write_annotations(tmp_path / name, iter(texts), map(iter, rows), format=format)
        assert read_annotations(tmp_path / name) == (texts, rows)


def test_only_doccanos_file_keeps_an_unknown_stretch(tmp_path):
    write_annotations(tmp_path / "out.jsonl", ["Ana"], [[(0, 3, None)]])
    assert read_annotations(tmp_path / "out.jsonl") == (["Ana"], [[(0, 3, None)]])
    with pytest.raises(InputError, match=r"text 0: .*unknown"):
        write_annotations(tmp_path / "out.json", ["Ana"], [[(0, 3, None)]], format="label-studio")


@pytest.mark.parametrize(
    "texts, spans, format, message",
    [
        (["Ana", "Bo"], [[], [(0, 3, "PER")]], "doccano", "text 1: .*passes the end"),
        (["Ana", "Bo"], [[]], "doccano", "not in spans"),
        ("Ana", [[]], "doccano", "one str"),
        (["Ana"], [None], "label-studio", "text 0"),
        (["Ana"], [[]], "brat", "format must be"),
    ],
)
def test_bad_input_leaves_the_old_file(write, texts, spans, format, message):
    path = write("mine")
    with pytest.raises(ValueError, match=message):
        write_annotations(path, texts, spans, format=format)
    assert path.read_text() == "mine"
