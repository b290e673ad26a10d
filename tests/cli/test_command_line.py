"""The commands, checked against the Python interface."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastcrf
from fastcrf._data import text_file as data_lines
from tests.support.column_files import CLEAN, CONLLU, VARIANTS, X, Y
from tests.support.fuzz.files import TEXT_MODELS
from tests.support.synthetic import entities

WORDS, LABELS = entities(15)


def as_file(X, y):
    return "".join(
        "".join(f"{word}\t{label}\n" for word, label in zip(*pair, strict=True)) + "\n"
        for pair in zip(X, y, strict=True)
    )


@pytest.fixture
def model(run):
    assert run("train names -o names.crf --scheme BIO --c2 1", names=as_file(WORDS, LABELS)) == ""
    return fastcrf.load("names.crf")


def test_a_plain_train_is_fit(model, run):
    run("train names -o plain.crf --scheme BIO --c2 1 --plain")
    expected = fastcrf.CRF(scheme="BIO", c2=1).fit(WORDS, LABELS).model_
    assert fastcrf.load("plain.crf").state_weights() == expected.state_weights() != model.state_weights()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.both_sides
def test_tag_adds_a_column_in_order(model, run, threads, monkeypatch):
    monkeypatch.setattr(data_lines, "BLOCK_BYTES", 20)
    predicted = model.predict(WORDS)
    both = [list(map("\t".join, zip(*pair, strict=True))) for pair in zip(LABELS, predicted, strict=True)]
    assert run(f"tag names.crf names -j {threads}") == as_file(WORDS, both)
    assert run(f"tag names.crf -j {threads}", "".join("\n".join(x) + "\n\n" for x in WORDS)) == as_file(
        WORDS, predicted
    )


@pytest.mark.both_sides
def test_tag_text(model, run):
    sentences = [["Ana", "met"], [], ["New", "York", "#", "-DOCSTART-"]]
    assert run("tag names.crf --text", " Ana\t met\n\nNew York # -DOCSTART-") == as_file(
        sentences, model.predict(sentences)
    )
    assert run("tag names.crf --text") == run("tag names.crf") == ""


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.both_sides
def test_tag_passes_all_else_through(variant, run):
    run("train clean -o m -q", clean=CLEAN)
    output = run("tag m variant", variant=VARIANTS[variant])
    Path("output").write_text(output, encoding="utf-8")
    assert fastcrf.read_conll("output", columns=[0, 1]) == (X, Y)
    given = VARIANTS[variant].replace("\ufeff", "").replace("\r\r\n", "\n").splitlines()
    assert all(after.startswith(before.rstrip()) for before, after in zip(given, output.splitlines(), strict=True))
    others = [line for line in given if line.startswith(("#", "-DOC"))]
    assert [line for line in output.splitlines() if line.startswith(("#", "-DOC"))] == others


@pytest.mark.both_sides
def test_tag_fills_conllu(run):
    run("train gold -o m -q --label xpos --columns form,lemma", gold=CONLLU)
    blank = CONLLU.replace("\tVB\t", "\t_\t").replace("\tRB\t", "\t_\t")
    assert run("tag m blank", blank=blank) == CONLLU
    noted = [line.split("\t")[-1] for line in run("tag m blank --confidence").splitlines() if "Confidence" in line]
    assert [note.split("Confidence=")[0] for note in noted] == ["", "", "SpaceAfter=No|", ""]


def test_the_model_remembers_its_columns(run):
    run("train data -o m -q --label 0 --columns 2", data="A 1 a\nB 2 b\n")
    assert run("tag m", "A 1 b\n") == "A 1 b B\n"
    assert run("tag m", "1 b\n") == "1 b B\n"
    assert run("tag m", "b\n") == "b\tB\n"
    assert json.loads(run("eval m data --json")) == {
        "labels": {label: {"precision": 1, "recall": 1, "f1": 1, "support": 1} for label in "AB"},
        "sequences": 1,
        "tokens": 2,
        "token_accuracy": 1,
        "sequence_accuracy": 1,
    }


def test_confidence_spans_and_top_k(model, run):
    tables, labels = model.predict_marginals(WORDS), model.predict(WORDS)
    chosen = [
        table[t, model.labels.index(label)]
        for table, row in zip(tables, labels, strict=True)
        for t, label in enumerate(row)
    ]
    lines = run("tag names.crf names --confidence").splitlines()
    assert [float(line.split("\t")[3]) for line in lines if line] == pytest.approx(chosen, abs=1e-4)
    records = [json.loads(line) for line in run("tag names.crf names --confidence --spans --top-k 2").splitlines()]
    assert [(record["tokens"], record["labels"]) for record in records] == list(zip(WORDS, labels, strict=True))
    assert np.concatenate([record["confidence"] for record in records]) == pytest.approx(chosen, abs=1e-5)
    for record, spans, ranked in zip(records, model.predict_spans(WORDS), model.predict_top_k(WORDS, 2), strict=True):
        assert [tuple(span[field] for field in fastcrf.Span._fields) for span in record["spans"]] == spans
        assert [(each["labels"], each["log_prob"]) for each in record["top_k"]] == ranked


def test_eval(model, run):
    scores, predicted = json.loads(run("eval names.crf names --json")), model.predict(WORDS)
    assert scores["token_accuracy"] == fastcrf.metrics.token_accuracy(LABELS, predicted)
    assert scores["span_f1"] == fastcrf.metrics.span_f1(LABELS, predicted)
    assert fastcrf.metrics.report(LABELS, predicted) in run("eval names.crf names")


def test_inspect_lists_the_strongest_weights_safely(model, run):
    (attribute, _), weight = max(model.state_weights().items(), key=lambda item: item[1])
    assert f"{weight:+10.4f}  {attribute}" in run("inspect names.crf --top 30")
    odd = ["", "a\nb", "a\0x", "\x1b[2J"]
    fastcrf.CRF("attributes").fit([[[name] for name in odd]], [list("ABCD")]).model_.save("odd")
    assert all(repr(name) in run("inspect odd") for name in odd)


def test_templates_lexicons_and_a_dev_set(model, run):
    files = {"rules": 'bias\nmember(word[0], "towns")\n', "towns": "\ufeffYork\r\nNew\r\n"}
    run("train names -o m --templates rules --lexicon towns=towns --dev names --patience 2", **files)
    assert {name.rpartition("=")[2] for name, _ in fastcrf.load("m").state_weights()} == {"bias", "True", "False"}
    error = run("train names -o m --templates rules --lexicon towns=towns --lexicon rivers=towns", fails=True)
    assert "--lexicon rivers is unused" in error


def test_labels_that_break_the_scheme_name_their_line_and_the_cure(run):
    error = run("train iob1 -o m -q --scheme BIO", iob1="a O\n\n\nb O\nc I-X\n", fails=True)
    assert "iob1, line 5" in error
    assert "--convert-labels" in error
    run("train iob1 -o m --scheme BIOES --convert-labels")
    assert json.loads(run("eval m iob1 --json --convert-labels"))["token_accuracy"] == 1


@pytest.mark.parametrize(
    ("command", "row", "message"),
    [
        ("train {} -o m -q --scheme BIO", "c I-X", "'I-X' cannot follow 'O'"),
        ("train {} -o m -q", "c", "the first row has 2 columns"),
        ("train {} -o m -q --scheme BIO --format crfsuite", "I-X\tc", "'I-X' cannot follow 'O'"),
        ("train {} -o m -q --scheme BIO --convert-labels", "c noun", "'noun' is neither O nor"),
        ("train names -o m -q --scheme BIO --convert-labels --dev {}", "c noun", "'noun' is neither O nor"),
        ("eval names.crf {} --convert-labels", "c noun", "'noun' is neither O nor"),
        ("eval names.crf {}", "c", "the first row has 2 columns"),
    ],
)
def test_a_file_named_like_a_place_gets_its_own_line(command, row, message, model, run, monkeypatch):
    monkeypatch.setattr(data_lines, "BLOCK_BYTES", 16)
    name, good = "sequence 1.txt", "O\ta" if "crfsuite" in command else "a O"
    text = f"{good}\n\n" * 9 + f"{good}\n{row}\n\n{good}\n"
    assert f": {name}, line 20: {message}" in run(command.format(shlex.quote(name)), fails=True, **{name: text})


@pytest.mark.parametrize(
    ("flags", "text", "line"), [("", "a\n\n\na\na\n\na\nb\n\n", 7), ("--text", "a\n\na a\na b\n", 4)]
)
def test_tag_names_the_line_of_a_sentence_with_no_path(flags, text, line, run):
    fastcrf.from_hmm([1], [[1]], [[1, 0]], labels="A", symbols="ab").save("hmm")
    error = run(f"tag hmm 'sequence 1.txt' {flags}", fails=True, **{"sequence 1.txt": text})
    assert f": sequence 1.txt, line {line}: every label sequence is forbidden" in error


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train absent -o m", "absent: No such file"),
        ("train ragged -o missing/m", "missing/m: No such file"),  # before the data's own fault
        ("train names -o names", "would overwrite"),
        ("train ragged -o m", "ragged, line 2"),
        ("train empty -o m", "no tokens"),
        ("train latin -o m", "--encoding"),
        ("train names -o m --c2 -1", "c2 must be"),
        ("train names -o m --algorithm magic", "algorithm must be"),
        ("train names -o m --patience 2", "needs --dev"),
        ("train names", "--output"),
        ("tag names names", "not a fastcrf model"),
        ("tag names.crf ragged", "ragged, line 2"),
        ("tag names.crf names --columns 0,1", "the model reads 1"),
        ("eval names.crf words", "no gold labels"),
        ("inspect .", "Permission denied" if sys.platform == "win32" else "Is a directory"),
    ],
)
def test_an_error_is_one_line(command, message, model, run):
    files = {"ragged": "a A\nb\n", "empty": "", "latin": "é A\n".encode("latin-1"), "words": "a\nb\n"}
    assert message in run(command, fails=True, **files)
    assert not Path("m").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
def test_tag_answers_a_pipe_at_once_and_ends_quietly_when_it_closes(model):
    command, pipe = [sys.executable, "-m", "fastcrf", "tag", "names.crf", "--text"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as child:
        child.stdin.write(b"Ana\n")
        assert child.stdout.readline() == f"Ana\t{model.tag(['Ana'])[0]}\n".encode()
        child.stdout.close()
        child.stdin.write(b"Ana\n")
        child.stdin.close()
        assert child.stderr.read() == b""


ATTRIBUTES = "@weight:2\nB-X\tw=a\\:b\tsize:0.5\nI-X\t\tw=\\\\\tw=\\\\\n\nO\tw=c d\tsize:-1\tbias:\nB-X\n"
ITEMS = [[{"w=a:b": 1, "size": 0.5}, {"w=\\": 2}], [{"w=c d": 1, "size": -1, "bias": 1}, {}]]
ITEM_LABELS = [["B-X", "I-X"], ["O", "B-X"]]


@pytest.mark.parametrize("text", [ATTRIBUTES, "\ufeff" + ATTRIBUTES.replace("\n", "\r\n").rstrip()])
def test_crfsuites_text_format(text, run):
    run("train data -o model --format crfsuite --dev data", data=text)
    model, expected = fastcrf.load("model"), fastcrf.CRF().fit(ITEMS, ITEM_LABELS, [2, 1]).model_
    assert model.state_weights() == pytest.approx(expected.state_weights(), abs=1e-4)
    run("convert model model.crfsuite --to crfsuite")
    assert run("tag model.crfsuite --format crfsuite", stdin=text) == "B-X\nI-X\n\nO\nB-X\n\n"
    assert json.loads(run("eval model.crfsuite data --format crfsuite --json"))["span_f1"] == 1
    first = float(run("tag model data --format crfsuite --confidence").split()[1])
    assert first == pytest.approx(model.predict_marginals(ITEMS)[0][0, 0], abs=1e-4)
    record = json.loads(run("tag model data --format crfsuite --spans --top-k 2").splitlines()[0])
    assert (record["spans"][0]["end"], record["top_k"][0]["labels"]) == (2, record["labels"])
    assert "--format crfsuite" in run("tag model data", fails=True)


@pytest.mark.parametrize(
    "line", ["O\turl=http://x", "O\ta:1:2", "O\ta:nan", "O:1\ta", "@w\ta", "O a b", "O,a", "I-Y\ta"]
)
def test_a_bad_line_of_attributes_is_located(line, run):
    error = run("train data -o model -q --format crfsuite --scheme BIO", fails=True, data=f"O\ta\n\nO\ta\n{line}\n")
    assert "data, line 4" in error


@pytest.mark.parametrize("name", ["crf++", "wapiti"])
def test_other_tools_models_tag_and_convert(name, run):
    assert run("convert theirs ours", theirs=TEXT_MODELS[name]) == ""
    assert run("tag theirs data", data="a N\nb N\n") == run("tag ours data") == "a N N\nb N V\n"
    assert json.loads(run("eval ours data --json"))["token_accuracy"] == 0.5
    assert "%" in run("inspect ours")
    assert "macros input" in run("convert theirs out --to crfsuite", fails=True)
    assert "is the input" in run("convert theirs ./theirs", fails=True)
