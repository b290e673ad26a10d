"""Labels as people spell them, and labels that are missing."""

import pytest

from fastcrf import CRF, convert_labels, metrics

SPELLINGS = [("B_ORG", "I_ORG", "O"), ("b-org", "i-org", "O"), ("b-org", "i-org", "o"), ("B-ORG", "I-ORG", "O")]


@pytest.mark.parametrize(("begin", "inside", "outside"), SPELLINGS)
def test_another_spelling_forms_spans(begin, inside, outside):
    true, words = [begin, inside, outside, begin], list("abcd")
    assert metrics.span_f1([true], [[begin, outside, outside, begin]]) == 0.5
    kind = begin[2:]
    assert convert_labels([true], "BIOES") == [[f"B-{kind}", f"E-{kind}", "O", f"S-{kind}"]]
    model = CRF(scheme="BIO").fit([words], [true]).model_
    assert [span[:3] for span in model.predict_spans([words])[0]] == [(0, 2, kind), (3, 4, kind)]
    assert model.log_prob([words], [[outside, inside, outside, begin]])[0] == -float("inf")


@pytest.mark.parametrize("labels", [["e-mail", "O", "i-phone"], ["S_x", "O", "B_y"], ["b-x", "i-x", "NOUN"]])
def test_labels_that_only_resemble_prefixed_ones_stay_whole(labels):
    kinds = {line.split()[0] for line in metrics.report([labels], [labels]).splitlines()[1:-1]}
    assert kinds >= set(labels) - {"O"}


def test_grobid_begins_a_field_with_i():
    labels, words = ["I-<author>", "<author>", "I-<title>", "<title>", "<title>"], list("abcde")
    assert [span[:2] for span in CRF().fit([words], [labels]).predict_spans([words])[0]] == [(0, 2), (2, 5)]
    assert metrics.span_f1([labels], [[*labels[:4], "I-<title>"]]) == pytest.approx(2 * 1 / (2 + 3))


def test_integers_spell_no_spans():
    with pytest.raises(ValueError, match=r"integer labels carry no prefixes.*Name them"):
        metrics.span_f1([[1, 2, 0, 1]], [[1, 0, 0, 1]])
    assert metrics.scores([[1, 2, 0, 1]], [[1, 0, 0, 1]])["micro"]["f1"] == 0.75


def test_true_spans_that_the_scheme_leaves_out_are_counted():
    with pytest.warns(UserWarning, match="1 true span"):
        assert metrics.span_f1([["B-X"]], [["B-X"]], scheme="BILOU") == 0


def test_a_true_label_of_none_is_left_out():
    assert metrics.span_f1([["B-X", "O", None, "B-Y"]], [["B-X", "O", "B-X", "O"]]) == pytest.approx(2 / 3)


def test_the_advice_for_a_misaligned_token_works():
    X, y = [list("abc"), list("ab")], [["U-X", "-", "O"], ["B-X", "L-X"]]
    for call in (lambda: CRF(scheme="BILOU").fit(X, y), lambda: convert_labels(y, "BIO")):
        with pytest.raises(ValueError, match="write None for it") as error:
            call()
        assert "convert_labels" not in str(error.value)
    y[0][1] = None
    assert CRF(scheme="BILOU").fit(X, y).predict(X)[1] == y[1]
    assert convert_labels(y, "BIO") == [["B-X", None, "O"], ["B-X", "I-X"]]


def test_an_unknown_neighbour_leaves_a_choice():
    assert convert_labels([["B-X", None]], "BIOES") == [[{"B-X", "S-X"}, None]]


def test_no_conversion_is_advised_for_labels_without_prefixes():
    with pytest.raises(ValueError, match="'NOUN' is not of the BIO scheme") as error:
        CRF(scheme="BIO").fit([["a", "b"]], [["S-X", "NOUN"]])
    assert "convert_labels" not in str(error.value)
