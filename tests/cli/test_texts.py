"""The commands on texts, and on JSON."""

import json
import sys
from pathlib import Path

import pytest

import fastcrf
from fastcrf import metrics
from fastcrf._cli import main
from tests.support.paths import EXAMPLES
from tests.support.pipes import answers_of_a_pipe
from tests.support.texts import trips, trips_model

TRAIN, TEST = (EXAMPLES / f"trips-{part}.jsonl" for part in ("train", "test"))
TOKENS = '{"id": "0", "tokens": ["Zib", "flurns"], "ner_tags": ["B-PER", "O"], "pos": ["N", "V"]}\n' * 2


@pytest.fixture
def model(run):
    trips_model().save("m.crf")
    return fastcrf.load("m.crf")


def records(output):
    return list(map(json.loads, output.split("\n")[:-1]))


def entities_of(model, text):
    return [each._asdict() for each in model.extract(text)]


def expected_records(model, texts, **options):
    return [{"text": text, "entities": [each._asdict() for each in model.extract(text, **options)]} for text in texts]


@pytest.mark.filterwarnings("default")
def test_train_is_text_crf(run):
    run(
        f"train - --format annotations -o m.crf -q --tokenizer whitespace --scheme BIOES --dev {TEST}",
        stdin=TRAIN.read_text(),
    )
    assert run.messages.count("cut a token") == 1
    with pytest.warns(UserWarning, match="cut a token"):
        assert Path("m.crf").read_bytes() == trips_model(tokenizer="whitespace", scheme="BIOES")._pipeline.to_bytes()
    assert "tokenizer   whitespace" in run("inspect m.crf")


def test_a_model_of_columns_can_have_a_tokenizer(run):
    run("train data -o m.crf -q --tokenizer characters", data="a\tB-X\nb\tO\n")
    assert [each["text"] for each in records(run("tag m.crf --raw", stdin="ab"))[0]["entities"]] == ["a"]
    assert "2 columns" in run("train data -o m.crf --tokenizer words", data="a\tx\tB-X\n", fails=True)


def test_raw_lines_give_what_train_and_eval_read(run, model):
    texts = ["To Graz 🌱 on Friday", "", "  from\u2028Lyon "]
    assert records(run("tag m.crf --raw", stdin="\r\n".join(texts))) == expected_records(model, texts)
    output = run("tag m.crf data --raw --min-probability 0.7 --tokenizer whitespace", data="\n".join(texts))
    assert records(output) == expected_records(model, texts, min_probability=0.7, tokenizer="whitespace")
    assert (
        json.loads(run("eval m.crf out.jsonl --json --tokenizer whitespace", **{"out.jsonl": output}))["span_recall"]
        == 1
    )


def test_a_model_of_texts_reads_texts(run, model):
    assert records(run("tag m.crf", stdin="From Graz to Linz.")) == expected_records(model, ["From Graz to Linz."])
    assert run("tag m.crf --columns 0", stdin="To\nGraz\n") == run("tag m.crf a.conll", **{"a.conll": "To\nGraz\n"})


def test_tag_reads_the_texts_of_json(run, model):
    assert records(run(f"tag m.crf {TEST}")) == records(run(f"tag m.crf {TEST} --raw"))
    assert records(run(f"tag m.crf {TEST}")) == expected_records(model, trips("test")[0])
    output = run("tag m.crf --format annotations --columns body", stdin='{"body": "to Graz \\ud800"}')
    assert records(output) == [{"body": "to Graz \ud800", "entities": entities_of(model, "to Graz \ud800")}]


def test_a_page(run, model):
    page = run("tag m.crf --html", stdin="<script>alert(1)</script> to Graz\nfrom Lyon\n")
    assert page.startswith("<!DOCTYPE html>") and page.endswith("</html>\n") and "<script" not in page
    assert ">Graz<" in page and ">Lyon<" in page


def test_eval_gives_the_scores_and_errors_of_metrics(run, model):
    texts, spans = trips("test")
    spans[0] = [(21, 29, "FROM"), (32, 40, "DATE")]
    data = {"data.json": json.dumps([{"text": text, "label": row} for text, row in zip(texts, spans, strict=True)])}
    spans[0][0] = (22, 28, "FROM")
    scores, errors = (
        metrics.scores(spans, model.predict_entities(texts)),
        metrics.errors(texts, spans, model.predict_entities(texts)),
    )
    result = json.loads(run("eval m.crf data.json --json --errors 2", **data))
    assert result["labels"] == {key: scores[key] for key in scores if key not in ("micro", "macro")}
    assert (result["span_f1"], result["errors"]) == (scores["micro"]["f1"], json.loads(json.dumps(errors[:2])))
    shown = run("eval m.crf data.json --errors 1")
    assert f"1 of {len(errors)} errors\nwrong label  true DATE 'Salzburg', predicted TO 'Salzburg'" in shown


def test_errors_in_columns(run, model):
    shown = run("eval m.crf data --errors 5 --unknown _", data="I _\ngo O\nto O\nTurin B-FROM\n")
    assert "1 of 1 errors" in shown and "I go to [Turin]" in shown


@pytest.mark.filterwarnings("default:.*labels are numbers")
def test_json_of_tokens_and_labels(run):
    run("train a.jsonl -o m.crf -q --plain --dev a.jsonl", **{"a.jsonl": TOKENS})
    assert (
        fastcrf.load("m.crf").state_weights()
        == fastcrf.CRF().fit([["Zib", "flurns"]] * 2, [["B-PER", "O"]] * 2).model_.state_weights()
    )
    assert json.loads(run("eval m.crf a.jsonl --json")).items() >= {"tokens": 4, "span_f1": 1}.items()
    assert (
        records(run("tag m.crf a.jsonl"))
        == [{"id": "0", "tokens": ["Zib", "flurns"], "pos": ["N", "V"], "labels": ["B-PER", "O"]}] * 2
    )
    run("train a.jsonl -o m.crf -q --label pos")
    assert fastcrf.load("m.crf").labels == ("N", "V")
    run("train a.jsonl -o m.crf -q", **{"a.jsonl": TOKENS.replace('"B-PER", "O"', "1, 0")})
    assert "labels are numbers" in run.messages


def test_a_named_format_overrules_the_files_name(run):
    run("train a.jsonl --format columns -o m.crf -q", **{"a.jsonl": "a X\nb Y\n"})
    assert fastcrf.load("m.crf").labels == ("X", "Y")


SHARED = '{"text": "a", "label": []}\n\n{"text": "a-b", "label": [[0, 1, "X"], [2, 3, "Y"]]}'
EMOJI = '{"text": "🌱 Zib flurns", "label": [[3, 6, "PER"]]}'


@pytest.mark.parametrize(
    ("command", "data", "message"),
    [
        ("train a.jsonl -o new.crf --tokenizer whitespace", SHARED, "a.jsonl, line 3: the span"),
        (f"train {TRAIN} -o new.crf --dev a.jsonl --tokenizer whitespace", SHARED, "a.jsonl, line 3: the span"),
        (f"train {TRAIN} -o new.crf --dev a.jsonl", TOKENS, "one has texts"),
        ("train a.jsonl -o new.crf", '{"text": "🌱東京都に", "label": [[2, 4, "X"]]}', "--units utf-16"),
        ("train a.jsonl -o new.crf", TOKENS + TOKENS.replace("PER", "per"), "line 3: the label 'B-per' differs"),
        ("train a.jsonl -o new.crf --tokenizer-pattern '('", TOKENS, "no regular expression"),
        ("tag m.crf a.jsonl absent", TOKENS, "error: absent: " + ("" if sys.platform == "win32" else "No such file")),
        ("train a.jsonl -o new.crf", TOKENS + '{"tokens": ["a"], "ner_tags": []}', "line 3: it has 1 tokens, but 0"),
        ("train a.jsonl -o new.crf --scheme BIO", TOKENS.replace("B-", "I-"), "line 1, token 0: 'I-PER' cannot"),
        ("train a.jsonl -o new.crf --sep ,", TOKENS, "for files with columns"),
        ("eval m.crf a.jsonl --label tags", TOKENS, "line 1: it has no labels"),
        ("eval m.crf a.jsonl --format columns", TOKENS, "--format annotations"),
        ("tag m.crf a.jsonl --html", TOKENS, "--html needs whole texts"),
        ("tag m.crf --raw --confidence", "", "needs tokens"),
        ("tag m.crf --raw --text", "", "plain lines"),
        ("tag m.crf --text --min-probability 0.5", "", "needs whole texts"),
    ],
)
def test_a_mistake_is_named(command, data, message, run, model):
    assert message in run(command, fails=True, **{"a.jsonl": data})


def test_units(run):
    run("train a.jsonl -o m.crf -q --units utf-16", **{"a.jsonl": EMOJI})
    assert fastcrf.load("m.crf").extract("🌱 Zib flurns")[0].text == "Zib"
    assert json.loads(run("eval m.crf a.jsonl --json --units utf-16"))["span_f1"] == 1


TEXT = "A train to Linz"
REGION = {"start": 11, "end": 15, "text": "Linz", "labels": ["OLD"]}
KEPT = {
    "doccano": ({"id": 17, "text": TEXT, "meta": {"a": [1]}}, {"label": [[11, 15, "OLD"]]}),
    "a class of its own": ({"text": TEXT, "label": "travel"}, {"entities": []}),
    "Prodigy": (
        {"text": TEXT, "_input_hash": 1, "answer": "accept"},
        {"spans": [{"start": 0, "end": 1, "label": "OLD"}]},
    ),
    "a task": ({"id": 1, "data": {"text": TEXT}}, {"annotations": [{"result": [{"value": REGION}]}]}),
    "JSON-MIN": ({"id": 1, "text": TEXT, "annotation_id": 4}, {"places": [REGION]}),
    "JSON-MIN, not annotated": ({"id": 1, "text": TEXT, "annotation_id": None}, {}),
    "Presidio": ({"full_text": TEXT}, {"spans": []}),
    "GLiNER": ({"tokenized_text": TEXT.split()}, {"ner": [[3, 3, "OLD"]]}),
}


@pytest.mark.parametrize("tool", KEPT)
def test_tag_keeps_all_of_a_record_but_its_spans(tool, run, model):
    kept, spans = KEPT[tool]
    output = run("tag m.crf", stdin=json.dumps(kept | spans))
    assert records(output) == [kept | {"entities": entities_of(model, TEXT)}]
    Path("out.jsonl").write_text(output)
    assert fastcrf.read_annotations("out.jsonl") == ([TEXT], [[(11, 15, "TO")]])


def test_a_null_text_has_null_entities(run, model):
    output = run("tag m.crf --raw", stdin='{"id": 1, "text": null}\n{"id": 2, "text": "to Linz"}\n')
    assert [record["entities"] for record in records(output)] == [None, entities_of(model, "to Linz")]
    assert json.loads(run("eval m.crf out.jsonl --json", **{"out.jsonl": output}))["texts"] == 1


def test_lines_of_json_may_be_the_texts(run, model):
    line = '{"level": "to Linz"}'
    assert records(run("tag m.crf --raw", stdin=line)) == expected_records(model, [line])
    assert records(run("tag m.crf --format lines", stdin='{"text": "a"}')) == expected_records(model, ['{"text": "a"}'])


@pytest.mark.filterwarnings("default:skipped")
def test_bad_records_can_be_skipped(run, model):
    data = {"a.jsonl": '{"id": 1}\n{broken\n' + TEST.read_text()}
    for command in ("tag m.crf a.jsonl", "eval m.crf a.jsonl --json", "train a.jsonl -o new.crf -q"):
        assert "--skip-bad" in run(command, fails=True, **data)
        assert run(f"{command} --skip-bad") == run(command.replace("a.jsonl", str(TEST)))
        run(f"{command} --skip-bad")
        assert "skipped 2 bad" in run.messages


def test_files_and_folders_whole(run, model):
    Path("in/more/.git").mkdir(parents=True)
    texts = {"in/a.txt": "Dear all,\r\nto Linz\r\n", "in/more/b": "", "c.json": "from Graz"}
    output = run("tag m.crf in c.json --whole", **texts, **{"in/more/.git/x": "x", "in/a.ann": ""})
    assert records(output) == [
        {"file": str(Path(name)), "text": text, "entities": entities_of(model, text)} for name, text in texts.items()
    ]
    assert records(run("tag m.crf in in/a.txt")) == expected_records(model, ["Dear all,", "to Linz"] * 2)
    assert run("tag m.crf in in --html").count("<!DOCTYPE") == 1


def test_a_table_of_texts_keeps_its_cells(run, model):
    output = run("tag m.crf a.csv", **{"a.csv": 'id,review\n17,"Well,\nto Linz"\n'})
    assert records(output) == [
        {"id": "17", "review": "Well,\nto Linz", "entities": entities_of(model, "Well,\nto Linz")}
    ]


@pytest.mark.parametrize(
    ("first", "keys"),
    [('{"id": 1, "text": "to Linz"}\n', {"id", "text", "entities"}), ("to Linz\n", {"text", "entities"})],
)
def test_each_text_of_a_pipe_is_answered_at_once(first, keys, run, model):
    answers = answers_of_a_pipe(["tag", "m.crf"], [first, first], 1)
    assert [json.loads(line).keys() for (line,) in answers] == [keys] * 2


def test_a_model_remembers_its_keys(run):
    pairs = zip(*trips("train"), strict=True)
    data = "\n".join(json.dumps({"text": "a title", "the body": text, "gold": row, "label": []}) for text, row in pairs)
    run("train a.jsonl -o m.crf -q --columns 'the body' --label gold", **{"a.jsonl": data})
    assert json.loads(run("eval m.crf a.jsonl --json"))["span_f1"] > 0.95
    assert all("gold" not in record for record in records(run("tag m.crf a.jsonl")))
    assert any(record["entities"] for record in records(run("tag m.crf a.jsonl")))
    assert json.loads(run(f"eval m.crf {TRAIN} --json"))["span_f1"] > 0.95
    assert "columns     the body" in run("inspect m.crf")


def test_a_pattern_as_the_tokenizer(run):
    run(r"train a.jsonl -o m.crf -q --tokenizer-pattern '[\w:]+'", **{"a.jsonl": '["at 9:30", [[3, 7, "TIME"]]]'})
    assert [entity.text for entity in fastcrf.load("m.crf").extract("at 9:30")] == ["9:30"]
    assert r"tokenizer   [\w:]+" in run("inspect m.crf")


def test_train_and_eval_take_a_folder_of_brat_and_a_column_file_as_documents(run):
    Path("brat").mkdir()
    run("train brat -o m.crf -q", **{"brat/a.txt": "to Linz", "brat/a.ann": "T1\tTO 3 7\tLinz\n"})
    scores = json.loads(run("eval m.crf data --format annotations --json", data="to O\nLinz B-TO\n"))
    assert scores.items() >= {"texts": 1, "span_f1": 1}.items()


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("labelled.conll", "From O\nGraz B-FROM\nto O\nLinz B-TO\n"),
        ("words.conll", "From\nGraz\nto\nLinz\n"),
        ("texts.csv", "id,text\n1,From Graz to Linz\n"),
        ("lines.txt", "From Graz to Linz\n"),
    ],
)
def test_a_file_to_correct_has_the_texts_of_any_table(run, model, name, contents):
    (found,) = records(run(f"tag m.crf {name} --to doccano", **{name: contents}))
    assert (found["text"], found["label"]) == ("From Graz to Linz", [[5, 9, "FROM"], [13, 17, "TO"]])


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("n_good", [1, 1000])
def test_the_records_before_a_bad_one_are_answered(model, n_good, n_jobs, capsys):
    Path("data.jsonl").write_text('{"text": "to Linz"}\n' * n_good + '{"x": 1}\n')
    with pytest.raises(SystemExit):
        main(["tag", "m.crf", "data.jsonl", "-j", str(n_jobs)])
    output, error = capsys.readouterr()
    assert records(output) == expected_records(model, ["to Linz"]) * n_good
    assert f"line {n_good + 1}" in error
