"""The commands on whole documents: the recipe for column files, context, recall and nested spans."""

import json
import random
import subprocess
import sys
from itertools import chain
from pathlib import Path

import numpy as np
import pytest

import fastcrf
from fastcrf._cli import main
from fastcrf._data import text_file
from fastcrf._data.columns.conll import open_tokens
from fastcrf._data.columns.options import TableOptions
from fastcrf._data.columns.passages import in_passages
from fastcrf._data.columns.table_layout import Field, Purpose
from fastcrf._model import pipeline_of
from tests.support.paths import EXAMPLES
from tests.support.texts import NESTED, trips_model

TRIPS = EXAMPLES / "trips-train.conll"


def documents(count, seed):
    """Each name is clear in one sentence of its document. In another, which may come first, nothing shows its kind."""
    draw = random.Random(seed)
    made = []
    for _ in range(count):
        sentences = []
        for kind, cue in (("PER", "mister"), ("LOC", "near")):
            name = f"Zibo{''.join(draw.choices('bdfgklmnprst', k=6))}lana", f"B-{kind}"
            sentences += [[(cue, "O"), name, (".", "O")], [("about", "O"), name, (".", "O")]]
        made.append(draw.sample(sentences, 4))
    return made


def marked(docs, mark="-DOCSTART- O\n\n", row="{word} {label}\n", head="", end="\n"):
    lines = [head]
    for doc, sentences in enumerate(docs):
        lines.append(mark)
        for number, sentence in enumerate(sentences):
            cells = {"doc": doc + 1, "sentence": 4 * doc + number + 1}
            lines += [row.format(k=k, word=w, label=label, **cells) for k, (w, label) in enumerate(sentence, 1)]
            lines.append(end)
    return "".join(lines)


CONLLU_ROW = "{k}\t{word}\t_\t_\t{label}\t_\t0\troot\t_\t_\n"
SHEET = {"mark": "", "row": "{doc},{sentence},{word},{label}\n", "head": "doc_id,sentence_id,word,label\n", "end": ""}
FORMS = {
    "DOCSTART": ({}, ""),
    "newdoc": ({"mark": "# newdoc id = a\n", "row": CONLLU_ROW}, "--columns form --label xpos"),
    "column": (SHEET, ""),
}
TEST = documents(25, 1)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documents")
    (folder / "train").write_text(marked(documents(150, 0)))
    main(["train", str(folder / "train"), "-o", str(folder / "m.crf"), "-q"])
    return folder / "m.crf"


def labels_in(output):
    return [json.loads(line)["labels"] for line in output.splitlines()]


def gold(docs):
    return [[label for _, label in sentence] for sentence in chain(*docs)]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("block_bytes", [23, 300, 1 << 18])
def test_other_mentions_help_wherever_blocks_fall(form, block_bytes, model, run, monkeypatch):
    shape, flags = FORMS[form]
    data = marked(TEST, **shape)
    expected = run(f"tag {model} data {flags} --confidence -j 1", data=data)
    monkeypatch.setattr(text_file, "BLOCK_BYTES", block_bytes)
    assert run(f"tag {model} data {flags} --confidence -j 2") == expected
    assert len(expected.splitlines()) == len(data.splitlines())
    assert labels_in(run(f"tag {model} data {flags} --jsonl")) == gold(TEST)
    assert json.loads(run(f"eval {model} data {flags} --json"))["span_f1"] == 1


def test_without_marks_each_sentence_stands_alone(model, run):
    found = labels_in(run(f"tag {model} data --jsonl", data=marked(TEST, mark="")))
    assert found == fastcrf.load(model).predict(fastcrf.read_conll("data")[0])
    assert json.loads(run(f"eval {model} data --json"))["span_f1"] == fastcrf.metrics.span_f1(gold(TEST), found) < 0.9
    late = labels_in(run(f"tag {model} data --jsonl", data=marked(TEST, mark="") + marked(TEST)))
    assert late == found + gold(TEST)


def test_the_best_of_the_top_paths_has_the_context_too(model, run):
    lines = run(f"tag {model} data --top-k 2", data=marked(TEST)).splitlines()
    assert [json.loads(line)["top_k"][0]["labels"] for line in lines] == gold(TEST)


def test_a_huge_document_is_held_a_passage_at_a_time(model, run, monkeypatch):
    whole = run(f"tag {model} data --confidence", data=marked([list(chain(*documents(2500, 2)))]))
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 5000)
    assert run(f"tag {model} data --confidence") == whole
    with text_file.open_text("data", "utf-8") as file:
        batches = [each.tokens([Field(0)]) for each in in_passages(open_tokens(file, TableOptions(), Purpose()))]
    assert [int(tokens.bounds[-1]) for tokens in batches] == [0, 8193, 8193, 8193, 5421]


def test_a_pipe_is_answered_before_its_document_ends(model):
    command, pipe = [sys.executable, "-m", "fastcrf", "tag", str(model)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as child:
        child.stdin.write(b"-DOCSTART- O\n\nnear O\nZib B-LOC\n\n")
        assert [child.stdout.readline() for _ in range(4)][2:] == [b"near O O\n", b"Zib B-LOC B-LOC\n"]
        assert b"a sentence at a time" in child.communicate()[1]


def test_a_model_of_columns_serves_raw_text(model, run):
    found = json.loads(run(f"tag {model} --whole", stdin="about Zibolana.\nmister Zibolana."))["entities"]
    assert [(each["start"], each["label"]) for each in found] == [(6, "PER"), (23, "PER")]


@pytest.mark.parametrize("form", ["newdoc", "column"])
def test_train_finds_the_documents_of_each_form(form, model, run):
    shape, flags = FORMS[form]
    run(f"train data -o m {flags}", data=marked(documents(150, 0), **shape))
    assert "training" in run.messages
    assert fastcrf.load("m").state_weights() == pytest.approx(fastcrf.load(model).state_weights(), abs=1e-4)


@pytest.mark.parametrize(
    ("data", "flags", "has_recipe"),
    [
        ("Ana N S-PER\nsings V O\n", "--columns 0 --scheme BIOES", True),
        ("Ana N S-PER\nsings V -\nwell A O\n", "--columns 0 --unknown -", True),
        ('{"tokens": [], "tags": []}\n{"tokens": ["Ana", "sings"], "tags": ["S-PER", "O"]}\n', "", True),
        ("Ana N S-PER\nsings V O\n", "--columns 0 --plain", False),
        ("Ana N S-PER\nsings V O\n", "--columns 0 --templates words", False),
        ("Ana N S-PER\nsings V O\n", "", False),
        ("Ana N S-PER\nsings V O\n", "--columns 0 --label 1", False),
    ],
)
def test_which_tokens_get_the_recipe(data, flags, has_recipe, run):
    run(f"train data -o m -q {flags}", data=data, words="word[0]\n")
    assert "training" not in run.messages
    model = fastcrf.load("m")
    assert pipeline_of(model).scorer.features.templates._reading.marks_unknown == has_recipe
    assert model.labels == (("N", "V") if "--label" in flags else ("O", "S-PER"))


def test_models_of_tokens_still_read_columns(run):
    run("train data.jsonl -o json.crf", **{"data.jsonl": '{"tokens": ["Ana", "sings"], "tags": ["B-PER", "O"]}'})
    fastcrf.CRF().fit([["Ana", "sings"]], [["B-PER", "O"]]).model_.save("python.crf")
    assert run("tag json.crf words", words="Ana\nsings\n") == run("tag python.crf words") == "Ana\tB-PER\nsings\tO\n"


def test_the_recipe_takes_the_other_options(run):
    flags = "--dev data --patience 3 --tune --lexicon towns=towns --tokenizer whitespace"
    data = TRIPS.read_text().rstrip() + "\n\nto\tO\nSt.\tB-TO\nLouis\tI-TO\n"
    run(f"train data -o m {flags}", data=data.replace("\t", " "), towns="San Marino\nSt. Louis\n")
    assert "chose c1" in run.messages
    model = fastcrf.load("m")
    assert (model.tokenizer.kind, pipeline_of(model).threshold) == ("whitespace", None)
    assert any("towns" in name and label == "I-TO" and w > 0 for (name, label), w in model.state_weights().items())
    assert "takes no checkpoint" in run(f"train {TRIPS} -o m --tune --checkpoint c", fails=True)


def test_a_fault_in_a_later_document_is_located(run):
    data = marked(TEST) + "-DOCSTART- O\n\na O\nb I-PER\n"
    assert f"line {data.count(chr(10))}: 'I-PER' cannot" in run("train data -o m --scheme BIO", data=data, fails=True)


@pytest.mark.filterwarnings("ignore:training did not converge")
@pytest.mark.parametrize("flags", ["", "--plain"])
def test_a_checkpoint_resumes_as_it_began(flags, run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["fastcrf._cli.train"], "remove_checkpoint", lambda path: None)
        if flags:  # the release made such a fit with no flag
            patch.setattr("fastcrf._model.formats.container.FORMAT_VERSION", 2)
        run(f"train {TRIPS} -o first --checkpoint c --max-iter 2 {flags}")
    assert Path("c").exists()
    run(f"train {TRIPS} -o resumed --checkpoint c")
    run(f"train {TRIPS} -o whole {flags}")
    resumed, whole = fastcrf.load("resumed"), fastcrf.load("whole")
    assert resumed.state_weights().keys() == whole.state_weights().keys()
    np.testing.assert_allclose(resumed.transitions, whole.transitions, atol=0.2)
    assert not Path("c").exists()


def test_plain_texts(run):
    run(f"train {EXAMPLES / 'trips-train.jsonl'} -o m --plain --tokenizer auto")
    assert fastcrf.load("m").state_weights() == pytest.approx(trips_model(plain=True).state_weights(), abs=1e-4)


def test_labels_and_threshold(run):
    (model := trips_model()).save("m")
    text = "Maybe Zib, from Graz to Linz on Friday"

    def found(flags):
        return [tuple(each.values()) for each in json.loads(run(f"tag m {flags}", stdin=text))["entities"]]

    assert [each[3] for each in found("--labels FROM,DATE")] == ["Graz", "Friday"]
    low = found("--labels FROM --labels TO --threshold 0.0001")
    assert low == model.extract(text, labels=["FROM", "TO"], threshold=0.0001)
    assert "Zib" in " ".join(each[3] for each in low)
    assert "no entities of the label 'PER'" in run("tag m --labels PER", fails=True)
    assert "--threshold needs whole texts" in run("tag m --text --threshold 0.5", fails=True)


def test_nested_spans_and_an_unknown_stretch(run):
    records = [json.dumps({"text": text, "label": spans}) + "\n" for text, spans in zip(*NESTED, strict=True)]
    unknown = json.dumps({"text": NESTED[0][0], "label": [[0, len(NESTED[0][0]), None]]})
    run("train a.jsonl -o m", **{"a.jsonl": "".join(records), "b.jsonl": records[0] + unknown})
    scores = json.loads(run("eval m b.jsonl --json --errors 5"))
    assert (scores["span_f1"], scores["spans"], scores["errors"], run.messages) == (1, 2, [], "")
    assert list(scores["labels"]) == ["city", "school"]
    assert run("tag m --html", stdin=NESTED[0][0]).count("<mark") == 2
    assert "\nlayers      2: school > city\n" in run("inspect m")


def test_inspect_names_the_parts(model, run):
    shown = run(f"inspect {model}")
    assert "\nsentences   end at blank lines, line breaks, full stops\ncontext     other mentions" in shown
    assert f"\ntemperature {pipeline_of(fastcrf.load(model)).scorer.adjustment.temperature:.3g}\n" in shown
