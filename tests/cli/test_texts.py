"""The commands on texts, and on JSON."""

import json
import warnings
from pathlib import Path

import pytest

import fastcrf
from fastcrf import metrics
from tests.support.paths import EXAMPLES
from tests.support.texts import trips, trips_model

TRAIN, TEST = (EXAMPLES / f"trips-{part}.jsonl" for part in ("train", "test"))
TOKENS = '{"id": "0", "tokens": ["Zib", "flurns"], "ner_tags": ["B-PER", "O"], "pos": ["N", "V"]}\n' * 2


@pytest.fixture
def model(run):
    trips_model().save("m.crf")
    return fastcrf.load("m.crf")


def records(output):
    return list(map(json.loads, output.split("\n")[:-1]))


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
        assert Path("m.crf").read_bytes() == trips_model(tokenizer="whitespace", scheme="BIOES")._to_bytes()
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


def test_a_text_without_raw_is_named(run, model):
    with warnings.catch_warnings(action="always"):
        run("tag m.crf", stdin="From Graz to Linz.")
    assert "Pass --raw" in run.messages
    assert run("tag m.crf --columns 0", stdin="To\nGraz\n") == run("tag m.crf a.conll", **{"a.conll": "To\nGraz\n"})


def test_tag_reads_the_texts_of_json(run, model):
    assert records(run(f"tag m.crf {TEST}")) == records(run(f"tag m.crf {TEST} --raw"))
    assert records(run(f"tag m.crf {TEST}")) == expected_records(model, trips("test")[0])
    output = run("tag m.crf --format annotations --columns body", stdin='{"body": "to Graz \\ud800"}')
    assert records(output) == expected_records(model, ["to Graz \ud800"])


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
    run("train a.jsonl -o m.crf -q --dev a.jsonl", **{"a.jsonl": TOKENS})
    assert (
        fastcrf.load("m.crf").state_weights()
        == fastcrf.CRF().fit([["Zib", "flurns"]] * 2, [["B-PER", "O"]] * 2).model_.state_weights()
    )
    assert json.loads(run("eval m.crf a.jsonl --json")).items() >= {"tokens": 4, "span_f1": 1}.items()
    assert records(run("tag m.crf a.jsonl")) == [{"tokens": ["Zib", "flurns"], "labels": ["B-PER", "O"]}] * 2
    run("train a.jsonl -o m.crf -q --label pos")
    assert fastcrf.load("m.crf").labels == ("N", "V")
    run("train a.jsonl -o m.crf -q", **{"a.jsonl": TOKENS.replace('"B-PER", "O"', "1, 0")})
    assert "labels are numbers" in run.messages


def test_a_named_format_overrules_the_files_name(run):
    run("train a.jsonl --format columns -o m.crf -q", **{"a.jsonl": "a X\nb Y\n"})
    assert fastcrf.load("m.crf").labels == ("X", "Y")


OVERLAP = '{"text": "a", "label": []}\n\n{"text": "a b", "label": [[0, 3, "X"], [2, 3, "Y"]]}'
EMOJI = '{"text": "🌱 Zib flurns", "label": [[3, 6, "PER"]]}'


@pytest.mark.parametrize(
    ("command", "data", "message"),
    [
        ("train a.jsonl -o new.crf", OVERLAP, "a.jsonl, line 3: the spans"),
        (f"train {TRAIN} -o new.crf --dev a.jsonl", OVERLAP, "a.jsonl, line 3: the spans"),
        (f"train {TRAIN} -o new.crf --dev a.jsonl", TOKENS, "one has texts"),
        ("train a.jsonl -o new.crf", EMOJI, "--units"),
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
