"""Scores and label schemes, against seqeval."""

from itertools import pairwise, product

import numpy as np
import pytest
import seqeval.metrics
import seqeval.scheme

import fastcrf
from fastcrf import metrics

STRICT = {"BIO": seqeval.scheme.IOB2, "BIOES": seqeval.scheme.IOBES, "BILOU": seqeval.scheme.BILOU}


def labels_of(scheme):
    return ["O", *(f"{prefix}-{kind}" for prefix in scheme.replace("O", "") for kind in ("A", "B-C"))]


def random_rows(scheme):
    random, labels = np.random.default_rng(0), labels_of(scheme)
    true = [random.choice(labels, random.integers(1, 9)).tolist() for _ in range(300)]
    return true, [[label if random.random() < 0.8 else str(random.choice(labels)) for label in row] for row in true]


@pytest.mark.parametrize("scheme", ["BIO", "BIOES"])
def test_spans_follow_conlleval(scheme):
    true, predicted = random_rows(scheme)
    assert metrics.span_f1(true, predicted) == pytest.approx(seqeval.metrics.f1_score(true, predicted))
    assert metrics.token_accuracy(true, predicted) == pytest.approx(seqeval.metrics.accuracy_score(true, predicted))
    expected = seqeval.metrics.classification_report(true, predicted, output_dict=True)
    for kind, *numbers in map(str.split, metrics.report(true, predicted).splitlines()[1:]):
        row = expected["micro avg" if kind == "(all)" else kind]
        assert list(map(float, numbers)) == pytest.approx(list(row.values()), abs=1e-4)


@pytest.mark.parametrize("scheme", STRICT)
def test_strict_spans(scheme):
    true, predicted = random_rows(scheme)
    expected = seqeval.metrics.f1_score(true, predicted, mode="strict", scheme=STRICT[scheme])
    n_spans = len(seqeval.metrics.sequence_labeling.get_entities(fastcrf.convert_labels(true, "BIO")))
    n_left_out = n_spans - sum(map(len, seqeval.scheme.Entities(true, STRICT[scheme]).entities))
    with pytest.warns(UserWarning, match=f"^{n_left_out} true span"):
        assert metrics.span_f1(true, predicted, scheme=scheme) == pytest.approx(expected)


@pytest.mark.parametrize("scheme", STRICT)
def test_converting_keeps_the_spans_and_makes_them_valid(scheme):
    true = random_rows("BIO")[0]
    converted = fastcrf.convert_labels(true, scheme)
    for row, spans in zip(true, seqeval.scheme.Entities(converted, STRICT[scheme]).entities, strict=True):
        expected = seqeval.metrics.sequence_labeling.get_entities(row)
        assert [(span.tag, span.start, span.end - 1) for span in spans] == expected


@pytest.mark.parametrize("scheme", [*STRICT, "BMES"])
def test_allowed_paths_are_those_that_converting_leaves_alone(scheme):
    labels = labels_of(scheme)
    transitions, start, end = fastcrf.allowed_transitions(labels, scheme)
    for path in product(range(len(labels)), repeat=3):
        row = [labels[number] for number in path]
        is_allowed = start[path[0]] and end[path[-1]] and all(transitions[step] for step in pairwise(path))
        assert is_allowed == (fastcrf.convert_labels([row], scheme) == [row])


def test_accuracies():
    assert metrics.sequence_accuracy([["A", "B"]], [["A", "B"]]) == 1.0
    assert metrics.sequence_accuracy([["A", "B"], ["A"]], [["A", "A"], ["A"]]) == 0.5
    assert metrics.token_accuracy([["A", None, {"A", "B"}]], [["B", "B", "B"]]) == 0.5


def test_labels_without_prefixes_are_kept_whole_and_scored_by_token():
    lines = metrics.report([["VERB", "NOUN", "NOUN"]], [["VERB", "NOUN", "VERB"]]).splitlines()
    assert [line.split() for line in lines[1:3]] == [
        ["NOUN", "1.0000", "0.5000", "0.6667", "2"],
        ["VERB", "0.5000", "1.0000", "0.6667", "1"],
    ]


@pytest.mark.parametrize(
    ("true", "predicted", "message"),
    [([["A"]], [], "sequence 0 is in y_true"), ([["A"]], [["A", "B"]], "sequence 0 has 1"), (["A"], ["A"], "list")],
)
def test_rows_that_do_not_line_up(true, predicted, message):
    for score in (metrics.token_accuracy, metrics.sequence_accuracy, metrics.span_f1, metrics.report):
        with pytest.raises(ValueError, match=message):
            score(true, predicted)


def test_the_mistakes_under_one_long_span_share_its_text():
    n = 2000
    found = metrics.errors(["ab " * n], [[(0, 3 * n - 1, "X")]], [[(3 * k, 3 * k + 2, "X") for k in range(n)]])
    assert [each["predicted_text"] for each in found] == ["ab"] * n
    assert found[-1]["true_text"] == ("ab " * n)[:-1]
    assert len({id(each[key]) for each in found for key in ("true_text", "context")}) == 2


def test_nested_spans_and_unknown_stretches():
    text = "Velm College, Graz or Linz"
    true = [[(0, 18, "school"), (14, 18, "city"), (22, 26, None)]]
    predicted = [[(0, 18, "firm"), (14, 18, "city"), (22, 26, "city")]]
    assert metrics.span_f1(true, predicted) == 0.5
    assert metrics.report(true, predicted).splitlines()[-1].split() == ["(all)", "0.5000", "0.5000", "0.5000", "2"]
    assert [each["kind"] for each in metrics.errors([text], true, predicted)] == ["wrong label"]
    both = metrics.errors([text], true, [[(0, 18, "firm"), (14, 18, "firm")]])
    assert [(each["kind"], each["true_text"]) for each in both] == [("wrong label", text[:18]), ("wrong label", "Graz")]
