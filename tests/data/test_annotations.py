"""Each record has the shape that its tool's own documentation or exporter gives."""

import gzip
import json

import pytest

from fastcrf import InputError, read_annotations
from fastcrf._data import text_file
from tests.support.texts import trips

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
    "Rasa": {
        "text": TEXT,
        "intent": "go",
        "entities": [{"start": start, "end": end, "value": "x", "entity": label} for start, end, label in SPANS],
    },
    "Presidio": {
        "full_text": TEXT,
        "masked": "{{name}}",
        "spans": [
            {"entity_type": label, "entity_value": TEXT[start:end], "start_position": start, "end_position": end}
            for start, end, label in SPANS
        ],
    },
    "DataTurks": {
        "content": TEXT,
        "annotation": [
            {"label": [label], "points": [{"start": start, "end": end - 1, "text": TEXT[start:end]}]}
            for start, end, label in SPANS
        ],
        "extras": None,
    },
    "transformers": {
        "text": TEXT,
        "entities": [
            {"entity_group": label, "score": 0.9, "word": "##x", "start": start, "end": end}
            for start, end, label in SPANS
        ],
    },
    "Label Studio, JSON-MIN": {"text": TEXT, "id": 1, "label": [region(TEXT, *span) for span in SPANS], "annotator": 1},
}
LAYOUTS = {
    "lines": lambda records: "".join(json.dumps(record) + "\n" for record in records),
    "Windows": lambda records: "\ufeff" + "\r\n\r\n".join(map(json.dumps, records)),
    "array": json.dumps,
    "inside an object": lambda records: json.dumps({"classes": ["PER"], "annotations": [*records, None]}),
    "inside two": lambda records: json.dumps({"nlu": {"examples": records, "regexes": [{"name": "a"}]}}, indent=1),
    "indented, one after another": lambda records: "\n".join(json.dumps(record, indent=1) for record in records),
    "indented": lambda records: "\n" + json.dumps(records, indent=2),
}


@pytest.fixture
def read(write):
    return lambda *records, **options: read_annotations(write(LAYOUTS["lines"](records), "export.jsonl"), **options)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("tool", RECORDS)
@pytest.mark.parametrize("block_bytes", [7, 1000])
def test_every_export_gives_the_same_spans(tool, layout, block_bytes, write, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", block_bytes)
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


def test_keys_can_be_named(read):
    assert read({"body": TEXT, "ner": SPANS}, text_key="body", label_key="ner") == ([TEXT], [SPANS])
    both = annotation(result=annotation()["result"] + annotation([(0, 10, "S")], name="clause")["result"])
    assert read(task(both, title="a", body=TEXT), text_key="body", label_key="clause") == ([TEXT], [[(0, 10, "S")]])


def test_the_units_that_are_named_win(read):
    record = {"text": "🌱 Zib flurns", "label": [[3, 6, "PER"]]}
    assert read(record)[1] == read(record, units="utf-16")[1] == [[(2, 5, "PER")]]
    assert read(record, units="characters")[1] == [[(3, 6, "PER")]]


@pytest.mark.parametrize(
    ("text", "span"),
    [("🌱東京都に行く", (2, 4)), ("🌱🌱 a b c", (5, 6)), ("🌱 Zib flurns", (4, 9))],
    ids=["no spaces", "both are words", "neither is"],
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
        ({"text": "a\n\nZib", "spans": [{"start": 2, "end": 5, "text": "Zib", "label": "X"}]}, "should be 'Zib'"),
        ({"text": TEXT, "label": SPANS, "entities": SPANS[:1]}, "label_key="),
        ({"content": TEXT, "label": SPANS}, "text_key="),
        (task(annotation(), a=TEXT, b=TEXT), "text_key="),
        ({"text": "Zib", "label": [[0, 3, " "]]}, "is not a span"),
        ({"text": "Zib go", "label": [[3, 4, "X"]]}, "only white space"),
        ({"text": TEXT}, "may never have been annotated"),
        ({"text": TEXT, "label": None}, "may never have been annotated"),
        ({"text": TEXT, "lable": SPANS}, "under 'lable'"),
        ({"text": TEXT, "lable": objects()}, "under 'lable'"),
        (RECORDS["Prodigy"] | {"_view_id": "ner"}, "yes-or-no"),
        (task(annotation([]), text="/data/upload/3/ab-one.txt"), "does not hold the text"),
        (task(annotation(), text="s3://bucket/one.txt"), "does not hold the text"),
        ({"text": "Zib", "entities": [{"entity": "B-X", "index": 1, "start": 0, "end": 3}]}, "aggregation_strategy"),
        ({"tokenized_text": ["Zib"], "ner": [[0, 1, "X"]]}, "does not lie in the 1 tokens"),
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
        ('{"text": "a", "label": []}\nZib\tB-PER\n', "line 2, column 1: not JSON"),
        ("[" * 10**5, "line 1"),
        (b"PK\x03\x04", "unpack the archive"),
    ],
    ids=range(8),
)
def test_a_bad_file(content, message, write):
    with pytest.raises(ValueError, match=message):
        read_annotations(write(content, "export.json"))


def test_other_shapes_that_tools_write(read):
    pieces = [{"text": "[CLS]", "start": 0, "end": 0}, {"text": "##ib", "start": 1, "end": 3}]
    assert read(RECORDS["Prodigy"] | {"tokens": pieces}, {"text": TEXT, "label": [[0.0, 3.0, "PER"]]})[1] == [
        SPANS,
        SPANS[:1],
    ]
    assert read({"text": TEXT, "ents": [], "spans": {"sc": objects()}}, label_key="sc")[1] == [SPANS]
    emoji = {"text": "🌱東京都", "spans": [[1, 3, "X"]], "tokens": [{"text": "🌱", "start": 0, "end": 1}]}
    assert read(emoji)[1] == [[(1, 3, "X")]]


def flat(number, spans=SPANS, text=TEXT, **fields):
    """A record of JSON-MIN. Its exporter leaves out a tag that has no results."""
    tag = {"label": [region(text, *span) for span in spans]} if spans else {}
    return {"text": text, "id": number, **tag, "annotator": 1, "annotation_id": 1, "lead_time": 2.5} | fields


def test_what_label_studio_has_not_annotated_is_left_out(read):
    undone = flat(2, [], "undone", annotator=None, annotation_id=None, lead_time=None)
    assert read(undone, flat(1), flat(3, [], "none")) == ([TEXT, "none"], [SPANS, []])
    old = {"data": {"text": "passed over"}, "completions": [{"result": [], "skipped": True}]}
    assert read(old, task(annotation())) == ([TEXT], [SPANS])


def test_a_record_may_show_that_it_has_no_entities(read):
    done = {"content": "c", "annotation": None, "metadata": {"status": "done"}}
    others = [{"text": "a", "answer": "accept"}, {"text": "b", "intent": "greet"}, done, done | {"metadata": {}}]
    assert read(RECORDS["doccano"], *others) == ([TEXT, "a", "b", "c"], [SPANS, [], [], []])


def test_prodigys_passes_are_united(read):
    first, second = ({"text": TEXT, "_input_hash": 5, "spans": [span], "answer": "accept"} for span in objects())
    other = {"text": "other", "_input_hash": 6, "answer": "accept"}
    assert read(first, other, second, first, first | {"spans": []}) == ([TEXT, "other"], [SPANS, []])


@pytest.mark.parametrize("shape", ["task", "flat"])
def test_annotators_vote(shape, read):
    def voted(*ballots, **options):
        if shape == "task":
            return read(task(annotation([], "none"), text="none"), task(*map(annotation, ballots)), **options)[1][1:]
        return read(flat(0, [], "none"), *(flat(1, spans) for spans in ballots), **options)[1][1:]

    assert voted([], SPANS, SPANS) == [SPANS]
    assert voted(SPANS[:1], SPANS, [*SPANS[1:], (4, 10, "X")]) == [SPANS]
    assert voted([(0, 3, "PER")], [(0, 4, "PER")]) == [[(0, 3, "PER")]]
    with pytest.raises(InputError, match=r"line 2: its 2 annotators are tied on the span \(11, 22"):
        voted(SPANS, SPANS[:1])
    with pytest.warns(UserWarning, match="skipped 1 bad record"):
        assert voted(SPANS, SPANS[:1], errors="skip") == []


def test_every_labels_tag_counts_and_only_for_its_own_text(read):
    two_tags = flat(1, SPANS[:1], places=[region(TEXT, *SPANS[1])], title="Mok", names=[region("Mok", 0, 3, "X")])
    assert read(two_tags)[1] == [SPANS]
    assert read(two_tags, label_key="places")[1] == [SPANS[1:]]
    bare = {"from_name": "label", "to_name": "text", "value": {"start": 4, "end": 10, "text": "flurns", "labels": []}}
    of_title = {"from_name": "other", "to_name": "title", "value": region(TEXT, 0, 3, "X")}
    both = task(annotation(result=[*annotation()["result"], bare, of_title]), text=TEXT, title="Zib")
    assert read(both)[1] == [SPANS]


def test_the_quotes_show_which_field_is_the_text(read):
    assert read(
        flat(1, [], review="none", source="a b") | {"text": {}}, flat(2, review=TEXT, source="c") | {"text": {}}
    ) == (
        ["none", TEXT],
        [[], SPANS],
    )


@pytest.mark.parametrize(
    "record", [flat(1), RECORDS["doccano"], RECORDS["Prodigy"]], ids=["flat", "doccano", "Prodigy"]
)
def test_the_annotators_spans_win_over_tags_that_were_imported(record, read):
    assert read(record | {"tokens": ["Zib", "flurns"], "ner_tags": ["O", "B-OLD"]})[1] == [SPANS]


def test_gliner_counts_tokens_and_includes_the_last(read):
    record = {"tokenized_text": ["🌱", "Zib", "in", "Old", "Quor"], "ner": [[1, 1, "PER"], [3, 4, "LOC"]]}
    (text,), (spans,) = read(record)
    assert [(text[start:end], label) for start, end, label in spans] == [("Zib", "PER"), ("Old Quor", "LOC")]


@pytest.mark.parametrize(
    ("text", "start", "units"),
    [
        ("Dear all,\r\nAna flew to Graz today.", 22, "graphemes"),
        ("Dear all,\r\nAna flew to Graz today.", 23, "characters"),
        ("Zoe\u0308 and Rene\u0301 flew to Graz today.", 21, "graphemes"),
        ("👩\u200d🚀 flew to Graz today.", 10, "graphemes"),
        ("👩\u200d🚀 flew to Graz today.", 12, "characters"),
        ("👩\u200d🚀 flew to Graz today.", 14, "utf-16"),
        ("🌱 Graz", 3, "utf-16"),
    ],
)
def test_the_one_unit_that_gives_whole_words_is_taken(text, start, units, read):
    record = {"text": text, "label": [[start, start + 4, "LOC"]]}
    at = text.index("Graz")
    assert read(record)[1] == read(record, units=units)[1] == [[(at, at + 4, "LOC")]]


def test_a_slip_does_not_hide_the_units(read):
    good, slip = ({"text": "🌱 Zib flurns", "label": [[3, end, "PER"]]} for end in (6, 5))
    assert read(*[good] * 20, slip)[1][::20] == [[(2, 5, "PER")], [(2, 4, "PER")]]


def test_marks_alone_do_not_make_offsets_graphemes(read):
    thai = "ไปที่กรุงเทพวันนี้"
    assert read({"text": thai, "label": [[5, 12, "LOC"]]})[1] == [[(5, 12, "LOC")]]


def shifted(start, end):
    texts, spans = trips("train")
    rows = ([[first + start, last + end, label] for first, last, label in row] for row in spans)
    return [{"text": text, "label": row} for text, row in zip(texts, rows, strict=True)]


@pytest.mark.parametrize(
    ("shift", "advice"),
    [
        ((3, 3), "offsets seem to be off by 3. Subtract 3"),
        ((-1, -1), "Add 1"),
        ((0, -1), "ends .* Add 1"),
        ((1, 0), "starts"),
    ],
)
def test_shifted_offsets_are_refused(shift, advice, read):
    with pytest.raises(InputError, match=advice):
        read(*shifted(*shift))


def test_spans_that_cut_words_on_purpose_are_not(read):
    records = [{"text": f"{n}{unit} of milk", "label": [[0, len(n), "N"]]} for n in ("250", "5", "12") for unit in "gl"]
    assert len(read(*records, {"text": "GameInformer", "label": [[0, 4, "X"]]})[0]) == 7
    assert len(read(*shifted(0, -1), verbatim=True)[0]) == len(shifted(0, 0))


def test_all_bad_records_are_counted_and_can_be_skipped(write):
    lines = [json.dumps(RECORDS["doccano"])] * 30
    lines[4] = lines[9] = '{"text": "Zib", "label": [[0, 9, "X"]]}'
    lines[2] = '{"text": "a b", "label": [[1, 2, "X"]]}'
    lines[20] = '{"text": "cut short", "label": ['
    path = write("\n".join(lines), "export.jsonl")
    with pytest.raises(InputError, match=r"line 3: .* 4 records cannot be read.* line 5: .* line 10: ") as caught:
        read_annotations(path)
    assert (caught.value.path, caught.value.line) == (str(path), 3)
    with pytest.warns(UserWarning, match="skipped 4 bad"):
        assert read_annotations(path, errors="skip") == ([TEXT] * 26, [SPANS] * 26)
    with pytest.raises(InputError, match="does not lie"):
        read_annotations(write(lines[4]), errors="skip")
