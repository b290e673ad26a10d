"""The laws of `fastcrf.chain`, against enumeration; and each compiled backend against the reference."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastcrf import _kernels, chain
from tests.support.chains import LAWS, SHAPES, Case
from tests.support.enumeration import Paths
from tests.support.synthetic import WIDTHS, on_reference

pytestmark = pytest.mark.every_backend
QUERIES = [chain.viterbi, chain.marginals, chain.forward_backward, chain.entropy, chain.sample]


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture(params=SHAPES, ids=str)
def case(request, dtype):
    return Case(**request.param, dtype=dtype)


@pytest.mark.parametrize("law", LAWS)
def test_a_law(law, case):
    law(case)


@pytest.mark.both_sides
def test_forward_backward(case):
    result = case.ask(chain.forward_backward)
    for number, run, paths in case.enumerate():
        from_recursions = np.exp(result.log_alpha[run] + result.log_beta[run] - result.log_z[number])
        assert_allclose(from_recursions, paths.marginals(), atol=1e-11)
        assert_allclose(result.marginals[run], paths.marginals(), atol=1e-11)
        assert_allclose(result.pair_marginals[run], paths.pair_marginals(), atol=1e-11)


@cache
def answers(backend, queries, n_labels, lengths, **options):
    """The best path, then each query's answer. All compiled backends share one run of the reference."""
    case = Case(n_labels, lengths, np.float32, **options)
    with _kernels.use(backend):
        return case.ask(chain.viterbi)[0], *map(case.ask, queries)


@pytest.mark.compiled
@pytest.mark.parametrize("n_labels", WIDTHS)
@pytest.mark.parametrize("style", [{}, {"forbidden": 0.4, "ends": True}, {"moving": True}, {"scale": 30}], ids=str)
def test_compiled_agrees_with_reference(n_labels, style, backend):
    queries, lengths = (chain.log_partition, chain.marginals, chain.entropy), (1, 9, 0, 2, 17 if n_labels < 100 else 3)
    ours, theirs = (
        answers(each, queries, n_labels, lengths, seed=n_labels, **style) for each in (backend, "reference")
    )
    assert_array_equal(ours[0], theirs[0])
    for found, expected in zip(ours[1:], theirs[1:], strict=True):
        assert_allclose(found, expected, rtol=1e-6, atol=3e-5)


@pytest.mark.compiled
def test_thousands_of_labels(backend):
    ours, theirs = (answers(each, (chain.marginals,), 2100, (3, 1)) for each in (backend, "reference"))
    assert_array_equal(ours[0], theirs[0])
    assert_allclose(ours[1], theirs[1], atol=1e-5)


@pytest.mark.parametrize("gap", [30, 60, 80, 87, 90, 104, 110, 200, 800, 1e4])
@pytest.mark.parametrize("n_labels", [2, 5])
def test_a_negligible_path_can_become_the_only_one(gap, n_labels, dtype):
    emissions = np.zeros((4, n_labels), dtype)
    emissions[0, 0], emissions[2, 0] = gap, -2 * gap
    transitions = np.where(np.eye(n_labels), 0, -1e5).astype(dtype)
    for scores in (emissions, emissions[::-1], np.repeat(emissions / 2, [2, 0, 2, 0], axis=0)):
        paths = Paths.of_arrays(scores, transitions)
        assert chain.log_partition(scores, transitions)[0] == pytest.approx(paths.log_z, abs=1e-5)
        assert_allclose(chain.marginals(scores, transitions), paths.marginals(), atol=1e-5)


def test_a_path_can_fade_slowly_and_come_back():
    emissions = np.zeros((400, 2), np.float32)
    emissions[:200, 0] = emissions[200:, 1] = 3
    transitions = np.array([[0, -np.inf], [-np.inf, 0]], np.float32)
    assert_allclose(chain.marginals(emissions, transitions), 0.5, atol=1e-5)
    assert chain.log_partition(emissions, transitions)[0] == pytest.approx(600 + np.log(2))


@pytest.mark.parametrize("scale", [10, 40, 100, 1000])
def test_wide_ranges_of_scores(scale):
    case = Case(3, [6] * 25, np.float32, scale=scale, forbidden=0.1, seed=scale)
    log_z, marginals = case.ask(chain.log_partition), case.ask(chain.marginals)
    for number, run, paths in case.enumerate():
        assert log_z[number] == pytest.approx(paths.log_z, rel=1e-6, abs=1e-4)
        assert_allclose(marginals[run], paths.marginals(), atol=1e-4)


def test_small_differences_survive_a_long_sequence():
    emissions = np.full((20_000, 3), 1000, np.float32)
    expected = np.random.default_rng(0).integers(3, size=len(emissions))
    emissions[range(len(emissions)), expected] += 1 / 128
    transitions = np.zeros((3, 3), np.float32)
    assert_array_equal(chain.viterbi(emissions, transitions)[0], expected)
    log_z = len(emissions) * (1000 + np.log(2 + np.exp(1 / 128)))
    assert chain.log_partition(emissions, transitions)[0] == pytest.approx(log_z, abs=0.01)


@pytest.mark.parametrize("n_labels", [2, 7, 17, 33, 130])
def test_ties_go_to_the_lowest_label_and_padding_never_wins(n_labels, dtype):
    emissions, transitions = np.full((4, n_labels), -50, dtype), np.full((n_labels, n_labels), -50, dtype)
    assert chain.viterbi(emissions, transitions)[0].tolist() == [0] * 4
    assert_allclose(chain.marginals(emissions, transitions), 1 / n_labels, rtol=1e-5)
    random = np.random.default_rng(n_labels)
    tied = [random.integers(3, size=shape).astype(dtype) for shape in ((30, n_labels), (n_labels, n_labels))]
    assert_array_equal(chain.viterbi(*tied)[0], on_reference(lambda: chain.viterbi(*tied)[0]))
    assert tuple(chain.viterbi(tied[0][:2], tied[1])[0]) == Paths.of_arrays(tied[0][:2], tied[1]).ranked[0]


@pytest.mark.parametrize("blocked", ["emissions", "transitions"])
def test_a_sequence_with_no_path(blocked, dtype):
    emissions, transitions, lengths = np.zeros((4, 2), dtype), np.zeros((2, 2), dtype), [1, 3]
    (emissions[2] if blocked == "emissions" else transitions)[:] = -np.inf
    assert_allclose(chain.log_partition(emissions, transitions, lengths), [np.log(2), -np.inf], rtol=1e-6)
    assert chain.log_prob(emissions, transitions, lengths, labels=[0] * 4)[1] == -np.inf
    for query in [*QUERIES, lambda *arguments: chain.top_k(*arguments, k=2)]:
        with pytest.raises(ValueError, match="sequence 1: every label sequence is forbidden"):
            query(emissions, transitions, lengths)


def test_the_most_negative_float_masks(dtype):
    emissions, transitions = np.zeros((3, 2), dtype), np.zeros((2, 2), dtype)
    emissions[:, 0] = transitions[0] = np.finfo(dtype).min
    assert chain.viterbi(emissions, transitions)[0].tolist() == [1, 1, 1]
    assert_allclose(chain.marginals(emissions, transitions), [[0, 1]] * 3)


def test_the_floating_point_state_is_restored():
    case = Case(20, [30], np.float32, scale=20)
    for query in QUERIES:
        case.ask(query)
        assert np.float32(1e-38) * np.float32(0.01) > 0


def test_no_tokens():
    emissions, transitions = np.zeros((0, 3), np.float32), np.zeros((3, 3))
    assert chain.log_partition(emissions, transitions).tolist() == [0]
    assert chain.log_partition(emissions, transitions, []).shape == (0,)
    assert chain.marginals(emissions, transitions, [0, 0]).shape == (0, 3)
    assert chain.viterbi(emissions, transitions)[0].shape == (0,)


@pytest.mark.both_sides
def test_layout_and_type_do_not_matter():
    emissions, transitions = (np.random.default_rng(0).integers(9, size=shape) for shape in ((6, 4), (4, 4)))
    expected = Paths.of_arrays(emissions, transitions).log_z
    for change in (np.ndarray.tolist, np.asfortranarray, np.float16, lambda a: a.astype(">f4"), np.uint8):
        assert chain.log_partition(change(emissions), change(transitions))[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"emissions": [[0, np.nan]] * 3}, r"emissions\[0, 1\] is nan"),
        ({"transitions": [[0, 0], [np.inf, 0]]}, r"transitions\[1, 0\] is inf"),
        ({"emissions": np.zeros(3)}, "emissions has shape"),
        ({"emissions": np.zeros((3, 0))}, "emissions has shape"),
        ({"emissions": [["a", "b"]]}, "real numbers"),
        ({"transitions": np.zeros((2, 2, 2))}, "transitions has shape"),
        ({"start": np.zeros(3)}, "start has shape"),
        ({"lengths": [2, 2]}, "sum to the 3 tokens"),
        ({"lengths": [4, -1]}, "none negative"),
        ({"lengths": [1.5, 1.5]}, "integers"),
    ],
)
@pytest.mark.once
def test_bad_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        chain.viterbi(**{"emissions": np.zeros((3, 2)), "transitions": np.zeros((2, 2)), **change})


@pytest.mark.once
def test_bad_labels_and_counts():
    scores = np.zeros((2, 2)), np.zeros((2, 2))
    with pytest.raises(ValueError, match=r"labels\[1\] is 2"):
        chain.log_prob(*scores, labels=[0, 2])
    with pytest.raises(ValueError, match="k must be"):
        chain.top_k(*scores, k=0)
