"""Short, seeded runs of the fuzzers. Each must reach both a result and an error."""

import pytest

from fastcrf import CRF, metrics
from tests.support.fuzz import files, objects, pictures
from tests.support.marks import slow

TARGETS = files.targets()
# One kind of model stands for all in a quick run, beside what only a model of texts has.
QUICK_MODELS = ("format-3-templates", "format-3-texts fields", "format-3-texts cue_scores")
OTHER_MODELS = [name for name in TARGETS if name.startswith("format-") and not name.startswith(QUICK_MODELS)]


@pytest.mark.parametrize("name", [name for name in TARGETS if name not in OTHER_MODELS] + slow(*OTHER_MODELS))
def test_a_damaged_file_is_refused_or_works(name):
    outcomes = files.fuzz(*TARGETS[name], 150, seed=0)
    assert outcomes["read"] == 150 if name.endswith("known words") else outcomes["refused"] > 10


@pytest.mark.parametrize(("name", "n_rounds"), [("arguments", 1500), ("changes", 200)])
def test_odd_input_is_refused_or_works(name, n_rounds):
    outcomes = objects.FUZZERS[name](n_rounds, seed=0)
    assert outcomes["read"] and outcomes["refused"]


def test_an_odd_picture_is_refused_or_works():
    outcomes = pictures.fuzz(300, seed=0)
    assert outcomes["read"] and outcomes["refused"]


@pytest.mark.parametrize("fault", [("indices", 2**30), ("indptr", 99)])
def test_a_malformed_sparse_matrix_is_never_iterated(fault):
    broken, X = objects.broken_sparse(*fault), objects.INPUTS["raw"]
    model = CRF().fit(X, objects.Y).model_
    for call in (CRF().fit, model.log_prob, metrics.span_f1):
        with pytest.raises(ValueError, match=r"^y(_pred)? (is|must) "):  # the whole, not a row of it
            call(X, broken)
