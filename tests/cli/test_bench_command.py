"""`fastcrf bench` reports what its tools really did. No test here depends on how long they take."""

import json
import sys
from importlib.util import find_spec

import pytest

import fastcrf
from fastcrf._benchmarking import comparison, samples
from fastcrf._benchmarking.tools import Trained
from tests.support.paths import ROOT

TRAIN, TEST = (ROOT / "examples" / f"trips-{part}.conll" for part in ("train", "test"))
OTHERS = ["python-crfsuite"] * bool(find_spec("pycrfsuite")) + ["reference"]

pytestmark = pytest.mark.compiled


def results_of(run, arguments, **files):
    return json.loads(run(f"bench {arguments} --json --seconds 100000", **files))


def test_the_scores_are_those_of_a_fit_and_all_tools_agree(run):
    report = results_of(
        run, "train.conll --test test.conll", **{"train.conll": TRAIN.read_bytes(), "test.conll": TEST.read_bytes()}
    )
    (X, y), (test_X, test_y) = fastcrf.read_conll(TRAIN), fastcrf.read_conll(TEST)
    expected = fastcrf.metrics.span_f1(test_y, fastcrf.CRF().fit(X, y).predict(test_X))
    own, *pairs = rows = report["results"]
    assert [row["tool"] for row in rows] == ["fastcrf", *(name for other in OTHERS for name in (other, "fastcrf"))]
    assert {(row["train_tokens"], row["test_tokens"]) for row in rows} == {(sum(map(len, X)), sum(map(len, test_X)))}
    assert {(row["measure"], row["score"]) for row in rows} == {("span_f1", expected)} and own["agreement"] is None
    for theirs, ours in zip(pairs[::2], pairs[1::2], strict=True):
        assert ours["agreement"] == 1
        assert ours["train_ratio"] == theirs["train_seconds"] / ours["train_seconds"]
        assert ours["tag_ratio"] == ours["tokens_per_second"] / theirs["tokens_per_second"]


def test_texts_get_the_recipe_too_and_the_table_says_what_was_sampled(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycrfsuite", None)
    table = run("bench t.jsonl --seconds 0", **{"t.jsonl": TRAIN.with_suffix(".jsonl").read_bytes()})
    rows = [line.split()[:2] for line in table.split("\n\n")[0].splitlines()[1:]]
    assert [name for name, _ in rows] == ["TextCRF", "fastcrf", "reference", "fastcrf"]
    assert all(100 <= int(size) < 130 for _, size in rows)
    assert "The end of the file was held out" in table and "install python-crfsuite" in table


def test_attributes_with_values_and_labels_that_spell_no_spans(run):
    data = "".join(f"A\tx:{k % 3 + 1}\tx\nB\tx:-{k % 2 + 1}\n\n" for k in range(20))
    rows = results_of(run, "data --format crfsuite", data=data)["results"]
    assert {(row["measure"], row["score"], row["train_tokens"]) for row in rows} == {("token_accuracy", 1, 32)}


def test_unknown_labels_are_left_out_and_long_sequences_cut():
    sample = samples.of_sequences([["a"] * 2500, ["b", "c"], []], [["X"] * 2500, ["X", None], []])
    assert sample.sizes == list(map(len, sample.X)) == list(map(len, sample.y)) == [1000, 1000, 500]


def test_a_sample_grows_until_the_time_is_used(monkeypatch):
    clock = [0.0]

    class Slow:
        def train(self, train, test):
            clock[0] += train.n_tokens / 1000
            return Trained(train.n_tokens / 1000, None)

    monkeypatch.setattr(comparison.time, "perf_counter", lambda: clock[0])
    data = samples.Sample([["a"]] * 10**5, [["X"]] * 10**5, [1] * 10**5)
    sample, test, _ = comparison._train_within(Slow(), data, data, 30)
    assert 15 < clock[0] <= 30 and sample.n_tokens == test.n_tokens > 5000


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("a B-X\nb O\n", "", "data: it has one example, and so none to hold out: pass --test"),
        ("a _\nb O\n\nc _\n", "--unknown _", "data: it has no sequence whose labels are all known"),
        ('{"text": "a b", "label": [[0, 9, "X"]]}\n', "", "line 1"),
    ],
)
def test_data_that_cannot_be_timed(run, data, options, message):
    assert message in run(f"bench data {options}", fails=True, data=data)
