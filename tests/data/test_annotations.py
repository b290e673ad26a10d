"""Each record has the shape that its tool's own documentation or exporter gives."""

import gzip
import json

import pytest

from fastcrf import read_annotations

TEXT = "Zib flurns in\nOld Quor"
SPANS = [(0, 3, "PER"), (11, 22, "LOC")]


def objects(start="start", end="end"):
    return [{"id": 7, start: first, end: last, "label": label} for first, last, label in SPANS]


def region(text, start, end, label):
    return {"start": start, "end": end, "text": text[start:end].replace("\n", "\\n"), "labels": [label]}


def annotation(spans=SPANS, text=TEXT, name="label", **fields):
    results = [{"from_name": name, "to_name": "text", "type": "labels", "value": region(text, *span)} for span in spans]
    others = [{"type": "relation", "labels": ["of"]}, {"type": "choices", "value": {"choices": ["odd"]}}]
    return {"id": 1, "result": results + others, "was_cancelled": False, "ground_truth": False} | fields


def task(*annotations, **data):
    return {
        "id": 1,
        "annotations": annotations,
        "predictions": [annotation([(4, 10, "X")])],
        "data": data or {"text": TEXT},
    }


RECORDS = {
    "doccano": {"id": 1, "text": TEXT, "label": SPANS[::-1], "Comments": []},
    "doccano, older": {"id": 1, "data": TEXT, "label": SPANS},
    "doccano, relations": {
        "text": TEXT,
        "label": [],
        "entities": objects("start_offset", "end_offset"),
        "relations": [],
    },
    "doccano, intents": {"text": TEXT, "entities": SPANS, "cats": ["odd"]},
    "Prodigy": {
        "text": TEXT,
        "label": "odd",
        "tokens": [{"text": "Zib", "start": 0, "end": 3, "id": 0}],
        "spans": [*objects(), {"start": 4, "end": 10, "label": "X", "answer": "reject"}],
        "answer": "accept",
    },
    "spaCy, pairs": [TEXT, {"entities": SPANS}],
    "spaCy, bare pairs": [TEXT, SPANS],
    "spaCy, Doc.to_json": {"text": TEXT, "ents": objects(), "spans": {}, "tokens": [{"id": 0, "start": 0, "end": 3}]},
    "Label Studio": task(annotation([], was_cancelled=True), annotation(), annotation()),
    "Label Studio, own field": task(annotation([]), annotation(ground_truth=True), review=TEXT, stars=5),
    "Label Studio, JSON-MIN": {"text": TEXT, "id": 1, "label": [region(TEXT, *span) for span in SPANS], "annotator": 1},
}
LAYOUTS = {
    "lines": lambda records: "".join(json.dumps(record) + "\n" for record in records),
    "Windows": lambda records: "\ufeff" + "\r\n\r\n".join(map(json.dumps, records)),
    "array": json.dumps,
    "indented": lambda records: "\n" + json.dumps(records, indent=2),
}


@pytest.fixture
def read(write):
    return lambda *records, **options: read_annotations(write(LAYOUTS["lines"](records), "export.jsonl"), **options)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("tool", RECORDS)
def test_every_export_gives_the_same_spans(tool, layout, write):
    assert read_annotations(write(LAYOUTS[layout]([RECORDS[tool]] * 2))) == ([TEXT] * 2, [SPANS] * 2)


def test_gzip_another_encoding_and_a_line_separator_in_a_text(write):
    line = '{"text": "é\u2028Zib", "label": [[2, 5, "PER"]]}'
    expected = ["é\u2028Zib"], [[(2, 5, "PER")]]
    assert read_annotations(write(gzip.compress(line.encode("utf-16")), "a.jsonl.gz"), encoding="utf-16") == expected


def test_what_was_not_accepted_is_left_out(read):
    accepted = RECORDS["Prodigy"]
    others = [
        accepted | {"answer": "reject"},
        accepted | {"answer": "ignore"},
        task(),
        task(annotation(was_cancelled=True)),
    ]
    empty = {"text": "none", "answer": "accept"}
    assert read(*others, accepted, empty, task(annotation([]))) == ([TEXT, "none", TEXT], [SPANS, [], []])
    with pytest.raises(ValueError, match="no annotated text"):
        read(*others)


def test_doubts_get_one_warning_each(read):
    rivals = task(annotation(), annotation(SPANS[:1]))
    with pytest.warns(UserWarning, match=r"line 2: 2 text\(s\) have annotations that disagree") as caught:
        assert read(RECORDS["doccano"], rivals, rivals)[1] == [SPANS] * 3
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="yes-or-no"):
        read(RECORDS["Prodigy"] | {"_view_id": "ner"})


def test_keys_can_be_named(read):
    assert read({"body": TEXT, "ner": SPANS}, text_key="body", label_key="ner") == ([TEXT], [SPANS])
    both = annotation(result=annotation()["result"] + annotation([(0, 10, "S")], name="clause")["result"])
    assert read(task(both, title="a", body=TEXT), text_key="body", label_key="clause") == ([TEXT], [[(0, 10, "S")]])


def test_utf_16_offsets_are_never_read_as_characters(read):
    record = {"text": "🌱 Zib flurns", "label": [[3, 6, "PER"]]}
    with pytest.raises(ValueError, match=r"line 1: .*'ib ' .*'Zib' if they count UTF-16.*units="):
        read(record)
    assert read(record, units="utf-16")[1] == [[(2, 5, "PER")]]
    assert read(record, units="characters")[1] == [[(3, 6, "PER")]]


@pytest.mark.parametrize(
    ("text", "span"),
    [("🌱東京都に行く", (2, 4)), ("🌱🌱 a b c", (5, 6)), ("🌱 Zib", (3, 6)), ("Zib🌱 flurns", (0, 5))],
    ids=["no spaces", "both are words", "past the end", "emoji inside"],
)
def test_offsets_that_may_be_utf_16_are_refused(text, span, read):
    with pytest.raises(ValueError, match="UTF-16"):
        read({"text": text, "label": [[*span, "X"]]})


def test_offsets_that_the_file_proves_need_no_option(read):
    text, expected = "🌱 Zib flurns 🌱", [[(2, 5, "PER")]]
    assert read({"text": text, "label": [[2, 5, "PER"]]})[1] == expected
    assert read({"text": "Zib 🌱", "label": [[0, 3, "PER"]]})[1] == [[(0, 3, "PER")]]
    assert read(["🌱東京都", {"entities": [[2, 3, "X"]]}])[1] == [[(2, 3, "X")]]
    for start in (2, 3):
        assert (
            read({"text": text, "label": [{"start": start, "end": start + 3, "text": "Zib", "labels": ["PER"]}]})[1]
            == expected
        )


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"text": "Zib", "label": [[0, 4, "X"]]}, "does not lie in the text of 3"),
        ({"text": "Zib", "label": [[-1, 2, "X"]]}, "does not lie"),
        ({"text": "Zib", "label": [[1, 1, "X"]]}, "is empty"),
        ({"text": "Zib", "label": [["0", "3", "X"]]}, "is not a span"),
        ({"text": "Zib", "label": [0, 3, "X"]}, "is not a span"),
        ({"text": "Zib", "spans": [{"start": 0, "end": 3}]}, "is not a span"),
        ({"text": "Zib", "entities": "[[0, 3, 'X']]"}, "not a list of spans"),
        ({"text": "Zib", "entities": ["U-X"]}, "not a list of spans"),
        ({"text": "Zib", "label": "[[0, 3, 'X']]"}, "not a list of spans"),
        ({"text": "Zib", "spans": {"sc": objects()}}, "not a list of spans"),
        ({"text": "a\r\nZib", "spans": [{"start": 2, "end": 5, "text": "Zib", "label": "X"}]}, "should be 'Zib'"),
        ({"text": TEXT, "label": SPANS, "entities": SPANS[:1]}, "label_key="),
        ({"content": TEXT, "label": SPANS}, "text_key="),
        (task(annotation(), a=TEXT, b=TEXT), "text_key="),
        (task(annotation(result=[{"value": {"hypertextlabels": ["X"]}}])), "HTML"),
        ({"tokens": ["Zib"], "ner_tags": ["B-X"]}, "CRF.fit"),
        ("Zib", "is not a record"),
        ({"text": None, "label": []}, "is None, and not a string"),
        (task(annotation(result=[{"value": {"start": 0, "end": 3, "taxonomy": [["X"]]}}])), "is not a span"),
    ],
)
def test_a_bad_record_is_located(record, message, read):
    with pytest.raises(ValueError, match=rf"export.jsonl, line 2: .*{message}"):
        read(RECORDS["doccano"], record)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no annotated text"),
        ('{"text": "Zib", "label": ["positive"]}', "no record has a list of spans"),
        ('{"text": "a", "label": []}\n\n{"text": "a", "label": [}\n', "line 3, column 25: not JSON"),
        ('[\n{"text": "a"},\n{text}\n]', "line 3, column 2: not JSON"),
        ('[{"text": "a", "label": []}, {"label": []}]', "record 2: it has no text"),
        ("Zib\tB-PER\n", "line 1, column 1: not JSON"),
        ("[" * 10**5, "line 1"),
        (b"PK\x03\x04", "unpack the archive"),
    ],
    ids=range(8),
)
def test_a_bad_file(content, message, write):
    with pytest.raises(ValueError, match=message):
        read_annotations(write(content))


def test_json_min_has_a_record_for_each_annotation(read):
    done = {"id": 1, "text": TEXT, "label": [region(TEXT, *span) for span in SPANS], "annotation_id": 1}
    others = [done | {"annotation_id": 2, "label": []}, {"id": 3, "text": "none", "annotation_id": 3}]
    with pytest.warns(UserWarning, match="line 3: 1 text.* disagree"):
        assert read({"id": 2, "text": "undone"}, done, *others) == ([TEXT, "none"], [SPANS, []])


def test_other_shapes_that_tools_write(read):
    pieces = [{"text": "[CLS]", "start": 0, "end": 0}, {"text": "##ib", "start": 1, "end": 3}]
    assert read(RECORDS["Prodigy"] | {"tokens": pieces}, {"text": TEXT, "label": [[0.0, 3.0, "PER"]]})[1] == [
        SPANS,
        SPANS[:1],
    ]
    assert read({"text": TEXT, "ents": [], "spans": {"sc": objects()}}, label_key="sc")[1] == [SPANS]
    emoji = {"text": "🌱東京都", "spans": [[1, 3, "X"]], "tokens": [{"text": "🌱", "start": 0, "end": 1}]}
    assert read(emoji)[1] == [[(1, 3, "X")]]


@pytest.mark.parametrize("spans", [SPANS, objects()])
def test_a_misspelt_key_is_named(spans, tmp_path):
    tokens = [{"text": "Zib", "start": 0, "end": 3}]
    records = [{"text": TEXT, "label": SPANS}, {"text": TEXT, "tokens": tokens}, {"text": TEXT, "lable": spans}]
    (path := tmp_path / "export.jsonl").write_text("\n".join(map(json.dumps, records)))
    with pytest.warns(UserWarning, match="line 3: 1 text.* misspelt"):
        assert read_annotations(path)[1] == [SPANS, [], []]
