"""Every kind of token, and the input that breaks other CRF tools."""

import warnings
from collections import Counter, OrderedDict, UserDict
from types import MappingProxyType

import numpy as np
import pycrfsuite
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import fastcrf
from fastcrf import CRF, Templates
from tests.support.synthetic import as_dicts, entities, tagged_words

ALGORITHMS = ["auto", "lbfgs", "sgd", "adam"]


def attributes_of(token):
    """{name: value}, read from the gradient at 0 of a token whose label is one of two."""
    objective = CRF("attributes", all_states=True).objective([[token], [{}]], [["A"], ["B"]])
    gradient = objective(np.zeros(objective.size))[1]
    listed = zip(objective.names, gradient, strict=True)
    return {name[1]: 2 * slope for name, slope in listed if name[0] == "state" and name[2] == "B" and slope}


@pytest.mark.parametrize(
    "token",
    [
        {"k": "v", "b": b"v", "n": np.str_("v"), "e": "", "f": "1.5", "é": "字😀"},
        {"yes": True, "no": False, "int": -3, "float": 0.25, "np": np.float32(2), "b": np.bool_(True), "i": np.int8(2)},
        {"k": {"a": "b", "c": 2, "d": {"e": True}}, "l": ["x", "y"], "s": {"x", "y"}, "none": [], "empty": {}},
        {b"bytes": 2, "long" * 100: "value" * 100},
        ["a:2", "b", "ü"],
        {"a", "b"},
        OrderedDict(a=2),
        Counter("aab"),
    ],
    ids=range(8),
)
@pytest.mark.both_sides
def test_attributes_follow_python_crfsuite(token):
    (expected,) = pycrfsuite.ItemSequence([token]).items()
    assert attributes_of(token) == pytest.approx({name: value for name, value in expected.items() if value})


@pytest.mark.both_sides
def test_an_attribute_that_is_listed_twice_counts_twice():
    assert attributes_of(["a", "a"]) == pytest.approx({"a": 2})
    assert attributes_of({"a": "b", "a:b": 5}) == pytest.approx({"a:b": 6})


@pytest.mark.parametrize("kind", [UserDict, MappingProxyType])
@pytest.mark.both_sides
def test_any_mapping_is_read_like_a_dict(kind):
    assert attributes_of(kind({"a": 2, "b": kind({"c": "d"})})) == pytest.approx({"a": 2, "b:c:d": 1})


def test_dense_blocks_matrices_and_named_values_agree():
    random = np.random.default_rng(0)
    X, y = [random.normal(size=(3, 4)) for _ in range(10)], random.integers(3, size=(10, 3))
    forms = [
        X,
        [scipy.sparse.csc_matrix(x) for x in X],
        [[{"v": row} for row in x] for x in X],
        [[{"u": {"v": row[:1]}, "w": row[:0:-1]} for row in x] for x in X],
        [[dict(zip("abcd", row, strict=True)) for row in x] for x in X],
    ]
    tables = [CRF(tol=1e-8).fit(form, y).predict_marginals(form) for form in forms]
    for other in tables[1:]:
        assert_allclose(other, tables[0], atol=2e-3)


@pytest.mark.parametrize("X", [[], [[]], [[], []]])
def test_nothing_to_train_on(X):
    with pytest.raises(ValueError, match="nothing to train on"):
        CRF().fit(X, X)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("tokens", [["a", "b"], [{"a": 1}, {"b": 1}], np.eye(2)], ids=type)
@pytest.mark.every_backend
def test_empty_sequences_among_others(tokens, algorithm):
    X, y = [[], tokens, []], [[], ["A", "B"], []]
    model = CRF(algorithm=algorithm).fit(X, y).model_
    assert model.predict(X) == y
    assert model.tag([]) == model.predict([]) == model.explain([]) == []
    assert [table.shape for table in model.predict_marginals(X)] == [(0, 2), (2, 2), (0, 2)]
    assert model.log_prob(X, y)[0] == 0


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([["a"]] * 4, [["A"]], "sequence 1 is in X but not in y"),
        ([["a"]], [["A"]] * 2, "sequence 1 is in y but not in X"),
        ([["a"], ["a", "b"]], [["A"], ["A"]], "sequence 1 has 2 tokens in X but 1 labels in y"),
        ([[], ["a"]], [["A"], ["A"]], "sequence 0 has 0 tokens"),
        ([{"w": "a"}, {"w": "b"}], ["N", "V"], r"\[\[token, token\], \[token\]\]"),
        (["a b"], [["A", "B"]], r"text\.split\(\).*list\(text\)"),
        ([["a", "b"]], ["AB"], "one list of labels for each sequence"),
        ([["a", "b"]], None, "one list of labels for each sequence"),
        ([[["a", "b"]]], [["A"]], 'features="attributes".*Templates'),
        ([[("a", "b"), ("a",)]], [["A", "B"]], "sequence 0, token 1: .* 2 columns"),
        ([["a", None]], [["A", "B"]], "sequence 0, token 1"),
        ([[{1: "a"}]], [["A"]], "sequence 0, token 0: an attribute's name is a str"),
        ([["a", "b"]], [["A", 1]], "sequence 0, token 1: labels must be all str or all int"),
        ([["a", "b"]], [["A", 1.5]], "sequence 0, token 1: a label is a str or an int"),
        ([["a", "b"]], [["A", set()]], "sequence 0, token 1: an empty set"),
        ([["a"]], [[None]], "every label is None"),
        ([np.eye(2), np.eye(3)], [["A"] * 2, ["A"] * 3], r"sequence 1: .*\(tokens, 2\)"),
        ([[{"v": np.ones(2)}, {"v": np.ones(3)}]], [["A", "B"]], "token 1, key 'v': an array of 3"),
        ([["a"] * 9000], [list(range(9000))], "more than 8192 different labels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.both_sides
def test_bad_training_data_is_located(X, y, message):
    with pytest.raises(ValueError, match=message):
        CRF().fit(X, y)


@pytest.mark.both_sides
def test_a_token_that_holds_itself():
    token = {}
    token["again"] = token
    with pytest.raises(ValueError, match="sequence 0, token 0: attributes nest"):
        CRF().fit([[token]], [["A"]])


@pytest.mark.both_sides
def test_a_model_refuses_other_kinds_of_input():
    forms = {"raw tokens of 1": ["a"], "raw tokens of 2": [("a", "b")], "attributes": [{"a": 1}], "numeric": np.eye(1)}
    for kind, sequence in forms.items():
        model = CRF().fit([sequence], [["A"]]).model_
        for other in (each for each in forms.values() if each is not sequence):
            with pytest.raises(ValueError, match=f"sequence 0.* takes .*({kind}|raw tokens or attributes)"):
                model.tag(other)


@pytest.mark.parametrize("sentence", [["He", "runs"], [("He", "PRP"), ("runs", "VBZ")], [("He",)], [{"w": "He"}]])
@pytest.mark.both_sides
def test_predict_on_one_sentence_shows_the_shape(sentence):
    model = CRF().fit([sentence], [["A"] * len(sentence)]).model_
    with pytest.raises(ValueError, match=r"\[\[token, token\], \[token\]\]"):
        model.predict(sentence)
    with pytest.raises(ValueError, match=r"text\.split\(\)"):
        model.tag("He runs")


def test_generators_with_progress(capsys):
    X, y = tagged_words()
    crf = CRF(verbose=True).fit((iter(x) for x in X), (iter(row) for row in y))
    assert crf.model_.state_weights() == CRF().fit(X, y).model_.state_weights()
    assert crf.model_.predict(iter(x) for x in X) == crf.model_.predict(X)
    printed = capsys.readouterr()
    assert ("objective=" in printed.err, printed.out) == (True, "")


@pytest.mark.parametrize("labels", [[0, 22], [-5, 2**70], ["名詞", "é"], ["only", "only"], ["", "a\0b"], [True, False]])
def test_labels_come_back_as_given(labels, tmp_path):
    CRF().fit([["a", "b"]], [labels]).model_.save(tmp_path / "model")
    tagged = fastcrf.load(tmp_path / "model").tag(["a", "b"])
    assert (tagged, list(map(type, tagged))) == (labels, list(map(type, labels)))


@pytest.mark.both_sides
def test_negative_values_are_kept():
    crf = CRF().fit([[{}]] * 3 + [[{"f": -1.0}]] * 3, [["Z"]] * 3 + [["N"]] * 3)
    assert crf.model_.tag([{"f": -1.0}]) == ["N"]
    assert crf.model_.state_weights()["f", "N"] < 0


@pytest.mark.parametrize(
    "value", [np.nan, np.inf, -np.inf, None, 1e300, 10**400, np.float32("nan"), np.array([np.nan])]
)
@pytest.mark.both_sides
def test_values_that_are_not_numbers(value):
    X, model = [[{"f": 1}], [{"f": 1}, {"g": value}]], CRF().fit([[{"f": 1}]], [["A"]]).model_
    for attempt in (lambda: CRF().fit(X, [["A"], ["A", "B"]]), lambda: model.predict(X)):
        with pytest.raises(ValueError, match="sequence 1, token 1, key 'g'"):
            attempt()


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_matrix])
def test_nan_in_a_matrix(container):
    with pytest.raises(ValueError, match="sequence 0, token 1, column 0: nan"):
        CRF().fit([container([[1, 0], [np.nan, 1]])], [["A", "B"]])


@pytest.mark.parametrize("container", [scipy.sparse.csr_array, scipy.sparse.csc_array])
@pytest.mark.parametrize("index", [-1, 2**30])
def test_a_sparse_matrix_with_an_index_out_of_range(container, index):
    with pytest.raises(ValueError, match="sequence 0 is a malformed sparse matrix"):
        CRF().fit([container(([1.0, 1.0], [0, index], [0, 1, 2]), (2, 2))], [["A", "B"]])


@pytest.mark.parametrize("value", [1e4, -1e4, 1e15])
@pytest.mark.every_backend
@pytest.mark.compiled
def test_huge_values_at_tagging_time(value):
    X, y = tagged_words()
    model, (sentence,) = CRF().fit(as_dicts(X), y).model_, as_dicts([["ba000", "ba001", "ba002"]])
    sentence[1]["size"] = value
    (table,) = model.predict_marginals([sentence])
    assert_allclose(table.sum(axis=1), 1, atol=1e-5)
    assert model.labels[table[1].argmax()] == model.tag(sentence)[1]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.every_backend
@pytest.mark.compiled
def test_a_huge_value_in_training_is_never_silent(algorithm):
    X, y = [[{"big": 1e9, "a": 1}, {"b": 1}], [{"b": 1}, {"a": 1}]] * 5, [["A", "B"], ["B", "A"]] * 5
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
        crf = CRF(algorithm=algorithm).fit(X, y)
    assert crf.converged_ != bool(caught)
    if algorithm in ("auto", "lbfgs") or crf.converged_:
        assert crf.model_.predict(X) == y


@pytest.mark.both_sides
def test_odd_attributes_stay_distinct(tmp_path):
    names = ["", "a\nb", "a\0x", "a\0y", "a", "a\0", "\ud800", "é", "Ã©"]
    X, y = [[[name]] for name in names], [[number] for number in range(len(names))]
    CRF("attributes").fit(X, y).model_.save(tmp_path / "model")
    model = fastcrf.load(tmp_path / "model")
    assert model.predict(X) == y
    assert set(model.state_weights()) == {(name, number) for number, name in enumerate(names)}


@pytest.mark.parametrize(
    "settings",
    [
        {"c2": -1},
        {"c2": "abc"},
        {"c1": np.nan},
        {"algorithm": "newton"},
        {"algorithm": None},
        {"max_iter": 0},
        {"tol": 0},
        {"min_count": 1.5},
        {"scheme": "IOB9"},
        {"n_jobs": 0},
        {"features": ["word[0]"]},
        {"all_states": "no"},
        {"patience": 2},
        {"random_state": "x"},
    ],
    ids=str,
)
def test_bad_settings_are_refused_before_any_work(settings):
    X = iter([["a"]])
    with pytest.raises(ValueError, match=next(iter(settings))):
        CRF(**settings).fit(X, [["A"]])
    assert next(X) == ["a"]


def test_an_empty_validation_set_is_refused_before_any_work():
    X = iter([["a"]])
    with pytest.raises(ValueError, match="validation set is empty"):
        CRF().fit(X, [["A"]], validation=([], []))
    assert next(X) == ["a"]


@pytest.mark.parametrize(("weights", "message"), [([1], "sequence 1 is in X"), ([1, -1], "sequence 1: sample_weight")])
def test_bad_sample_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        CRF().fit([["a"], ["b"]], [["A"], ["B"]], weights)


@pytest.mark.both_sides
def test_a_scheme_holds_against_the_evidence():
    X, y, features = [["a", "b"], ["c", "d"]] * 20, [["B-X", "I-X"], ["O", "O"]] * 20, Templates(["word[0]"])
    assert CRF(features, scheme="BIO").fit(X, y).model_.tag(["c", "b"]) in (["B-X", "I-X"], ["O", "O"], ["O", "B-X"])
    assert CRF(features, scheme="BIO").fit(X, y).model_.log_prob([["c", "b"]], [["O", "I-X"]]) == -np.inf


@pytest.mark.parametrize("scheme", ["BIO", "BIOES", "BILOU", "BMES"])
def test_every_prediction_is_valid_in_its_scheme(scheme):
    X, y = entities()
    model = CRF(scheme=scheme).fit(X, fastcrf.convert_labels(y, scheme)).model_
    paths = [labels for ranked in model.predict_top_k(X[:5], 30) for labels, _ in ranked]
    assert fastcrf.convert_labels(paths, scheme) == paths


@pytest.mark.parametrize(
    ("scheme", "labels", "message"),
    [
        ("BIO", ["O", "I-LOC"], "sequence 1, token 1: 'I-LOC' cannot follow 'O'"),
        ("BIO", ["I-LOC", "O"], "sequence 1, token 0: 'I-LOC' cannot come first"),
        ("BIOES", ["O", "B-LOC"], "sequence 1, token 1: 'B-LOC' cannot come last"),
        ("BIO", ["O", "S-LOC"], "'S-LOC' is not of the BIO scheme"),
    ],
)
def test_gold_labels_that_break_the_scheme(scheme, labels, message):
    with pytest.raises(ValueError, match=f"{message}.*convert_labels"):
        CRF(scheme=scheme).fit([["a"], ["a", "b"]], [["O"], labels])


def test_partial_labels_that_no_path_fits():
    with pytest.raises(
        ValueError, match=r"sequence 1: no label sequence fits these partial labels under the BIO scheme$"
    ):
        CRF(scheme="BIO").fit([["a"], ["a", "b"]], [["O"], [None, "I-LOC"]])


@pytest.mark.compiled
@pytest.mark.every_backend
@pytest.mark.slow
def test_a_million_tokens():
    X, y = tagged_words(1000)
    words, labels = ([each for row in part for each in row] * 250 for part in (X, y))
    with pytest.warns(ConvergenceWarning, match="max_iter=5"):
        model = CRF(Templates(["word[0]"]), max_iter=5).fit([words], [labels]).model_
    (table,) = model.predict_marginals([words])
    assert len(table) > 1e6 * 0.95
    assert_allclose(table.sum(axis=1), 1, atol=1e-4)
    period = len(words) // 250
    assert_allclose(table[period : 2 * period], table[-2 * period : -period], atol=1e-4)
    assert fastcrf.metrics.token_accuracy([labels], [model.tag(words)]) > 0.8
