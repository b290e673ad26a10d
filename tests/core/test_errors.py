"""An error in users' sequences carries its place as data."""

import copy
import pickle

import numpy as np
import pytest

from fastcrf import CRF, InputError
from fastcrf._core.errors import Place, Remedy, advised, located, sequence_error

pytestmark = pytest.mark.both_sides
A, B = ["A"], ["A", "B"]
# A call, and the sequence, token and key of its fault.
FAULTS = {
    "lengths": (lambda: CRF().fit([["a"], ["b"]], [A, B]), (1, None, None)),
    "token": (lambda: CRF().fit([["a"], [], ["b", 3]], [A, [], B]), (2, 1, None)),
    "label": (lambda: CRF().fit([["a"], ["b", "c"]], [A, [0.5, "A"]]), (1, 0, None)),
    "value": (lambda: CRF().fit([[{"a": 1}, {"é": {"k": None}}]], [B]), (0, 1, "é:k")),
    "block": (lambda: CRF().fit([[{"v": np.ones(2)}], [{}, {"v": np.ones(3)}]], [A, B]), (1, 1, "v")),
    "scheme": (lambda: CRF(scheme="BIO").fit([["a"], ["a", "b"]], [["O"], ["O", "I-X"]]), (1, 1, None)),
    "late token": (lambda: CRF().fit([["a"]], [A]).predict([[]] * 9000 + [["a", None]]), (9000, 1, None)),
    "late path": (
        lambda: CRF().fit([["a"]], [A]).predict([[]] * 9000 + [["a"]], allowed=[[]] * 9000 + [[set()]]),
        (9000, None, None),
    ),
}


def error_of(name):
    with pytest.raises(InputError) as caught:
        FAULTS[name][0]()
    return caught.value


@pytest.mark.parametrize("name", FAULTS)
def test_the_fields_say_where_the_fault_is(name):
    error = error_of(name)
    assert isinstance(error, ValueError)
    assert (error.sequence, error.token, error.key) == FAULTS[name][1]
    assert str(error).startswith(f"sequence {error.sequence}")
    assert error.args == (str(error),)


@pytest.mark.once
@pytest.mark.parametrize("name", ["lengths", "value", "scheme"])
def test_it_survives_a_pickle_and_a_copy(name):
    for error in (error_of(name), located(error_of(name), Place("data.txt", 7))):
        for other in (pickle.loads(pickle.dumps(error)), copy.copy(error)):
            assert (type(other), vars(other), other.args) == (type(error), vars(error), error.args)


@pytest.mark.once
@pytest.mark.parametrize(
    ("error", "message", "elsewhere"),
    [
        (InputError("bad"), "bad", "f, line 7: bad"),
        (InputError("bad", 0, 0, b""), "sequence 0, token 0, key '': bad", "f, line 7, key '': bad"),
        (sequence_error(3, "is sequence 2"), "sequence 3 is sequence 2", "f, line 7 is sequence 2"),
        (
            advised(InputError("bad", 1), [Remedy("If so", {"a": 1})]),
            "sequence 1: bad. If so, pass a=1",
            "f, line 7: bad. If so, pass a=1",
        ),
    ],
)
def test_a_known_place_replaces_the_numbers_and_nothing_else(error, message, elsewhere):
    placed = located(error, Place("f", 7))
    assert (str(placed), str(error)) == (elsewhere, message)
    assert (placed.path, placed.line, placed.sequence, placed.token) == ("f", 7, error.sequence, error.token)


@pytest.mark.once
def test_an_error_in_the_validation_set_keeps_its_place():
    with pytest.raises(InputError, match=r"^in the validation set, sequence 1 has 1 tokens") as caught:
        CRF().fit([["a"]], [A], validation=([["a"], ["b"]], [A, B]))
    assert caught.value.sequence == 1
