"""Input that would give a wrong answer in silence."""

import pickle

import numpy as np
import pytest

import fastcrf
from fastcrf import CRF, Templates, Vectors, chain, tune
from fastcrf.graph import Factors, Graph, GraphCRF

MASKED = np.ma.masked_array([[1.0, 2.0], [3.0, 4.0]], [[0, 1], [0, 0]])
PLAIN = np.eye(2)
TAKERS = {
    "a matrix": lambda: CRF().fit([MASKED], [["A", "B"]]),
    "a matrix to tag": lambda: CRF().fit([PLAIN], [["A", "B"]]).predict([MASKED]),
    "its rows": lambda: CRF().fit([list(MASKED)], [["A", "B"]]),
    "a dense block": lambda: CRF().fit([[{"v": row} for row in MASKED]], [["A", "B"]]),
    "labels": lambda: CRF().fit([PLAIN, PLAIN], MASKED.astype(int)),
    "sample weights": lambda: CRF().fit([PLAIN, PLAIN], [["A", "B"]] * 2, MASKED[0]),
    "emissions": lambda: chain.marginals(MASKED, PLAIN),
    "transitions": lambda: chain.viterbi(PLAIN, MASKED),
    "node features": lambda: Graph(MASKED),
    "factor features": lambda: Graph(PLAIN, {"edge": Factors([[0, 1], [1, 0]], MASKED)}),
    "node labels": lambda: GraphCRF().fit([Graph(PLAIN)], [MASKED[0].astype(int)]),
}


@pytest.mark.both_sides
@pytest.mark.parametrize("name", TAKERS)
def test_masked_entries_are_refused(name):
    with pytest.raises(ValueError, match="masked"):
        TAKERS[name]()


def test_a_masked_array_that_hides_nothing_is_read():
    assert CRF().fit([np.ma.masked_invalid(PLAIN)], [["A", "B"]]).predict([PLAIN])[0] == ["A", "B"]


@pytest.mark.both_sides
def test_a_list_of_numbers_is_no_vector():
    with pytest.raises(ValueError, match=r"token 0.*pass an array"):
        CRF().fit([[{"v": [0.1, 0.2]}]], [["A"]])


@pytest.mark.both_sides
def test_a_dense_block_that_goes_missing(tmp_path):
    x, bare = [{"v": row, "bias": 1} for row in PLAIN], [{"bias": 1}] * 2
    model = CRF().fit([x], [["A", "B"]]).model_
    model.save(tmp_path / "model")
    streamed = CRF().partial_fit([x], [["A", "B"]], n_sequences=1).model_
    copies = fastcrf.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), model.with_bias({"A": 1})
    for each in (model, streamed, *copies):
        for method in (each.tag, each.explain):
            with pytest.raises(fastcrf.InputError, match=r"token 0, key 'v': every training .* np.zeros\(2\)"):
                method(bare)
        with pytest.raises(fastcrf.InputError) as raised:
            each.predict([x] * 900 + [[], [x[0], bare[1]]])  # past the first batch
        assert (raised.value.sequence, raised.value.token, raised.value.key) == (901, 1, "v")
    assert model.predict([[], [{"v": row} for row in PLAIN]]) == [[], ["A", "B"]]  # a sparse attribute may be absent
    with pytest.raises(fastcrf.InputError, match="in the validation set, sequence 1, token 0, key 'v'"):
        CRF().fit([x], [["A", "B"]], validation=([x, bare], [["A", "B"]] * 2))


def test_a_dense_block_that_some_training_token_lacked_counts_as_zeros():
    x, bare = [{"v": row, "bias": 1} for row in PLAIN], [{"bias": 1}] * 2
    y = [["A", "B"]]
    streamed = CRF().partial_fit([x], y, n_sequences=2)
    earlier = streamed.model_
    for crf in (CRF().fit([x, bare], y * 2), streamed.partial_fit([bare], y)):
        missing, zeros = crf.predict_marginals([bare, [{"v": np.zeros(2), "bias": 1}] * 2])
        assert missing == pytest.approx(zeros, abs=1e-6)
    with pytest.raises(fastcrf.InputError, match="every training token"):
        earlier.tag(bare)


def test_entries_of_a_lexicon_that_can_never_match():
    templates = Templates(['member(word[0], "towns")'], lexicons={"towns": ["New York", "Graz"]})
    with pytest.warns(UserWarning, match="such as 'New York' never matched"):
        CRF(templates).fit([["New", "York", "or", "Graz"]], [["B-X", "I-X", "O", "B-X"]])
    assert CRF(templates).fit([["New York", "or"]], [["B-X", "O"]]).predict([["Graz", "or"]])[0] == ["B-X", "O"]


def test_a_lexicon_that_is_a_mapping():
    with pytest.warns(UserWarning, match="values are unused"):
        Templates(['member(word[0], "towns")'], lexicons={"towns": {"Graz": "LOC"}})


def test_two_classes_written_as_minus_and_plus_one():
    with pytest.raises(ValueError, match="-1 means that a label is unknown"):
        GraphCRF().fit([Graph(PLAIN)], [[-1, 1]])


UNMATCHED = {
    "phrase": Templates.default(lexicons={"towns": ["Linz"]}),
    "member": Templates(['member(lower(word[0]), "towns")'], lexicons={"towns": ["Graz"]}),
    "lookup": Templates(['lookup(word[0], "towns")'], lexicons={"towns": {"Linz": "A"}}),
    "vectors": Templates.default(vectors={"towns": Vectors(["Linz"], [[1.0]])}),
}


@pytest.mark.parametrize("kind", UNMATCHED)
def test_what_matches_no_training_word_is_refused_by_fit_but_not_in_a_batch(kind):
    X, y = [["to", "Graz"]], [["O", "B-X"]]
    with pytest.raises(ValueError, match=r"'towns'.* would learn nothing"):
        CRF(UNMATCHED[kind]).fit(X, y)
    assert CRF(UNMATCHED[kind]).partial_fit(X, y, n_sequences=2).classes_.tolist() == ["B-X", "O"]


def test_one_fold_may_lack_a_lexicons_entries():
    X, y = [["to", "Graz"]] * 5 + [["to", "Linz"]], [["O", "B-X"]] * 6
    assert tune(CRF(UNMATCHED["phrase"]), X, y, verbose=False).score(X, y) == 1


def test_a_mapping_with_a_missing_value_is_refused():
    with pytest.raises(ValueError, match="maps 'Linz' to None"):
        Templates.default(lexicons={"towns": {"Graz": "A", "Linz": None}})
    assert Templates.default(lexicons={"t": dict.fromkeys(["Graz"])}) == Templates.default(lexicons={"t": ["Graz"]})


def test_the_templates_of_other_tools_take_no_lexicon(write):
    with pytest.raises(ValueError, match="cannot read lexicons"):
        Templates.from_file(write("U00:%x[0,0]\n"), lexicons={"towns": ["Graz"]})
