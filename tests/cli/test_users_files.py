"""The commands on files as people have them."""

import csv
import errno
import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

import fastcrf
from fastcrf._cli import main
from tests.support.column_files import NAMED_CONLLU, SHEET, SHEET_X, SHEET_Y
from tests.support.fuzz.files import TEXT_MODELS
from tests.support.pipes import answers_of_a_pipe

pytestmark = pytest.mark.filterwarnings("default::UserWarning")  # the commands print them
AS_SHEET = "--sep , --header --group 0"


def test_a_sheet(run):
    run(f"train data -o model -q {AS_SHEET}", data=SHEET)
    assert (
        run.messages
        == "tokens from column(s) 1 (Word), 2 (POS); labels from column 3 (Tag)\n3 label(s): B-geo B-per O\n"
    )
    assert fastcrf.load("model").state_weights() == fastcrf.CRF().fit(SHEET_X, SHEET_Y).model_.state_weights()
    assert json.loads(run(f"eval model data --json {AS_SHEET}"))["sequences"] == 2
    added = ["predicted", *SHEET_Y[0], *SHEET_Y[1]]
    expected = [f"{row},{label}" for row, label in zip(SHEET.splitlines(), added, strict=True)]
    assert run(f"tag model data {AS_SHEET}").splitlines() == expected
    assert run("tag model -", stdin="Mok NNP\n") == "Mok NNP B-geo\n"
    run("train data -o plain -q")
    assert fastcrf.load("plain").state_weights() == fastcrf.load("model").state_weights()
    assert run("tag plain data").splitlines() == run("tag model data").splitlines() == expected


def test_a_label_is_quoted_as_its_sheet_needs(run):
    run("train data -o model -q --sep ,", data='a,DT\n;,","\n')
    assert run("tag model - --sep ,", stdin="a\n;\n") == 'a,DT\n;,","\n'


def test_train_says_what_it_took(run):
    run("train data -o model -q", data="1\tZib\tB-PER\t-\tann1\n2\tflurns\tO\t-\t-\n")
    assert run.messages == "tokens from column(s) 1; labels from column 2\n2 label(s): B-PER O\n"
    run("train data -o model -q", data="a X\nb X\n")
    assert "every token has the same label" in run.messages


def test_a_key_of_misc(run):
    run("train data -o model -q --label misc.name", data=NAMED_CONLLU)
    assert fastcrf.load("model").labels == ("B-PER", "I-PER", "O")
    assert json.loads(run("eval model data --json"))["span_f1"] == 1
    unnamed = NAMED_CONLLU.replace("name=B-PER", "_").replace("|name=I-PER", "")
    assert run("tag model", stdin=unnamed) == run("tag model data") == NAMED_CONLLU


def test_labels_in_misc_leave_its_other_keys(run):
    run("train data -o model -q", data="Hi O\nZib B-PER\nMok I-PER\n! O\n")
    tagged = run("tag model --label misc", stdin=NAMED_CONLLU)
    cells = [row.split("\t")[-1] for row in tagged.strip().split("\n")]
    assert cells == ["O", "name=B-PER|B-PER", "SpaceAfter=No|name=I-PER|I-PER", "Gloss=a=b|O"]
    assert run("tag model --label misc", stdin=tagged) == tagged


def test_unknown_labels_are_neither_learnt_nor_scored(run):
    run("train data -o model -q --unknown _", data="a A\nb B\nc _\n")
    assert fastcrf.load("model").labels == ("A", "B")
    assert json.loads(run("eval model data --json --unknown _"))["tokens"] == 2


@pytest.mark.parametrize("name", TEXT_MODELS)
def test_the_models_of_other_tools_split_on_spaces_and_tabs_alike(name, run):
    run("inspect model", model=TEXT_MODELS[name])
    mixed, plain = (run("tag model --jsonl", stdin=f"a NN{gap}N\nb NN{gap}V\n") for gap in "\t ")
    assert mixed == plain
    assert json.loads(mixed)["tokens"] == ["a", "b"]


def test_the_checkpoint_stays_until_the_model_is_saved(run, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    command = "train data -o model -q --checkpoint progress"
    Path("data").write_text("a A\nb B\n")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(fastcrf.Model, "save", fill_the_disk)
        main(command.split())
    assert fastcrf.load("progress").labels == ("A", "B")
    run(command)
    assert sorted(path.name for path in Path().iterdir()) == ["data", "model"]


@pytest.mark.parametrize("command", ["inspect model", "eval model data"])
def test_a_console_that_lacks_a_character(command, run, monkeypatch):
    run("train data -o model -q", data="é 字\nb B\n")
    monkeypatch.setattr(
        sys,
        "stdout",
        console := io.TextIOWrapper(type("Console", (io.BytesIO,), {"isatty": lambda _: True})(), "cp1252"),
    )
    main(command.split())
    assert b"\\u5b57" in console.buffer.getvalue()


PANDAS = ",sentence,word,tag\n0,0,Zib,B-PER\n1,0,went,O\n2,1,Mok,B-LOC\n"
LAID_OUT = {
    "the same": PANDAS,
    "plain": "Zib B-PER\nwent O\n\nMok B-LOC\n",
    "numbered": "1\tZib\tB-PER\n2\twent\tO\n\n1\tMok\tB-LOC\n",
    "another order": "tag;sentence;word\nB-PER;0;Zib\nO;0;went\nB-LOC;1;Mok\n",
    "another language": "Satz,Wort,Etikett\n1,Zib,B-PER\n1,went,O\n2,Mok,B-LOC\n",
    "lists": """tokens,tags\n"['Zib', 'went']","['B-PER', 'O']"\n['Mok'],['B-LOC']\n""",
}


@pytest.mark.parametrize("trained", LAID_OUT)
@pytest.mark.parametrize("given", LAID_OUT)
def test_a_model_finds_its_columns_in_any_layout(trained, given, run):
    run("train one -o model -q --dev other", one=LAID_OUT[trained], other=LAID_OUT[given])
    assert json.loads(run("eval model other --json")).items() >= {"sequences": 2, "tokens": 3, "span_f1": 1}.items()
    answers = list(map(json.loads, run("tag model other --jsonl").splitlines()))
    assert answers == [{"tokens": ["Zib", "went"], "labels": ["B-PER", "O"]}, {"tokens": ["Mok"], "labels": ["B-LOC"]}]


def test_a_table_of_lists_gets_a_column_of_lists(run):
    run("train data -o model -q", data=LAID_OUT["lists"])
    rows = list(csv.DictReader(io.StringIO(run("tag model data"))))
    assert [json.loads(row["predicted"]) for row in rows] == [["B-PER", "O"], ["B-LOC"]]


def test_eval_scores_against_the_column_that_has_the_models_labels(run):
    run("train data -o model -q", data=LAID_OUT["plain"])
    assert json.loads(run("eval model wide --json", wide="Zib NNP B-PER\nwent VBD O\n"))["token_accuracy"] == 1
    assert "lacks most gold labels" in run("eval model tags", fails=True, tags="Zib NNP\nwent VBD\n")
    assert json.loads(run("eval model tags --json --verbatim"))["token_accuracy"] == 0


def test_a_sentence_is_not_taken_for_a_row(run):
    run("train data -o model -q", data=LAID_OUT["plain"])
    assert "--raw" in run("tag model", stdin="Zib went to Mok\n", fails=True)


def test_several_column_files_keep_their_sequences_apart(run):
    run("train data -o model -q", data=LAID_OUT["plain"])
    assert run("tag model a b", a="Zib\nwent", b="Mok\n") == "Zib\tB-PER\nwent\tO\n\nMok\tB-LOC\n"


@pytest.mark.parametrize("command", ["train data -o gold", "convert model gold", "train - -o gold"])
def test_only_a_model_or_an_empty_file_is_replaced(command, run):
    run("train data -o model -q", data=PANDAS)
    assert "is not a model" in run(command, stdin=PANDAS, fails=True, gold=PANDAS)
    assert Path("gold").read_text() == PANDAS
    for old in (b"", Path("model").read_bytes()[:-9], TEXT_MODELS["wapiti"]):
        run(command, stdin=PANDAS, gold=old)
        assert fastcrf.load("gold").labels == ("B-LOC", "B-PER", "O")


def in_a_shell(command):
    program = f'fastcrf() {{ "{sys.executable}" -m fastcrf "$@"; }}; {command}'
    return subprocess.run(["bash", "-c", program], capture_output=True, text=True, timeout=60)


@pytest.mark.skipif(sys.platform != "linux", reason="needs bash and /dev/full")
@pytest.mark.slow
def test_streams_that_are_closed_full_or_the_input(run):
    Path("data").write_text(PANDAS)
    for name, redirection in {"closed": "2>&-", "full": "2>/dev/full"}.items():
        assert in_a_shell(f"fastcrf train data -o {name} {redirection}").returncode == 0
        assert fastcrf.load(name).labels == ("B-LOC", "B-PER", "O")
    for command, message in {
        "<&-": "input is closed",
        "data --raw >> data": "also the output",
        "< data >> data": "also",
    }.items():
        done = in_a_shell(f"fastcrf tag full {command}")
        assert (done.returncode, done.stderr.count("\n"), message in done.stderr) == (1, 1, True)
    assert Path("data").read_text() == PANDAS


@pytest.mark.parametrize(
    ("first", "n_lines"),
    [("Zib\nwent\n\n", 3), ("word,tag\nZib,O\n\n", 3), (",sentence,word\n0,0,Zib\n1,0,went\n2,1,Mok\n", 3)],
)
def test_a_pipe_is_answered_once_its_first_sequence_has_ended(first, n_lines, run):
    run("train data -o model -q", data=PANDAS)
    (answer,) = answers_of_a_pipe(["tag", "model"], [first], n_lines)
    assert any(line.startswith(("Zib", "0,0,Zib")) and line.endswith("B-PER\n") for line in answer)


def test_a_label_cannot_act_on_the_terminal(run):
    run("train data -o model -q", data="a \x1b[2J\nb B\n")
    shown = run.messages + run("eval model data --errors 1") + run("eval model bad", fails=True, bad="a \x1b]0\n")
    assert "\x1b" not in shown + fastcrf.metrics.report([["\x1b[2J"]], [["B"]])
    assert "\\x1b[2J" in shown
