"""The layer on each of its engines, against enumeration and pytorch-crf."""

import math
from collections import Counter

import numpy as np
import pytest
import torch
import torchcrf
from numpy.testing import assert_allclose
from torch.autograd import forward_ad
from torch.testing import assert_close

import fastcrf
from fastcrf.torch import CRF, _cpu
from tests.support import chains
from tests.support.enumeration import Paths
from tests.support.layers import MASKS, Case, gradients, new_layer, zeroed


@pytest.mark.every_backend
def test_the_likelihood_and_its_gradient_on_any_mask(case):
    gold = [paths.ranked[len(paths.ranked) // 2] for paths in case.paths]
    emissions, weights = case.emissions.requires_grad_(), torch.randn(6, dtype=case.emissions.dtype)
    values = case.layer(emissions, case.padded(gold), case.mask, "none")
    assert_allclose(
        values.detach(),
        [paths.log_probs[path] for paths, path in zip(case.paths, gold, strict=True)],
        atol=case.tolerance,
    )
    expected = [np.zeros(shape) for shape in ((6, 5, 3), (3, 3), 3, 3)]
    for row, (paths, path, weight) in enumerate(zip(case.paths, gold, weights.tolist(), strict=True)):
        if path:
            states = weight * (np.eye(3)[list(path)] - paths.marginals())
            expected[0][row, case.mask[row]] = states
            np.add.at(expected[1], (list(path[:-1]), list(path[1:])), weight)
            expected[1] -= weight * paths.pair_marginals().sum(axis=0)
            expected[2] += states[0]
            expected[3] += states[-1]
    for found, wanted in zip(gradients(values @ weights, emissions, case.layer), expected, strict=True):
        assert_allclose(found, wanted, atol=case.tolerance)
    totals = [case.layer(emissions, case.padded(gold), case.mask, each).sum() for each in ("sum", "none")]
    assert_close(*((total, gradients(-3 * total, emissions, case.layer)) for total in totals))


@pytest.mark.every_backend
def test_the_best_paths(case):
    best = [list(paths.ranked[0]) for paths in case.paths]
    assert case.layer.decode(case.emissions, case.mask) == best
    assert torch.equal(case.layer.viterbi(case.emissions, case.mask), case.padded(best))
    tags, log_probs = case.layer.top_k(case.emissions, case.mask, k=5)
    for rank in range(5):
        listed = [paths.ranked[rank] if rank < len(paths.ranked) else [-100] * paths.n_tokens for paths in case.paths]
        assert torch.equal(tags[rank], case.padded(listed))
        expected = [
            paths.log_probs[paths.ranked[rank]] if rank < len(paths.ranked) else -math.inf for paths in case.paths
        ]
        assert_allclose(log_probs[rank].detach(), expected, atol=case.tolerance)


@pytest.mark.parametrize("with_gradient", [False, True])
@pytest.mark.every_backend
def test_marginals_and_entropy(case, with_gradient):
    with torch.set_grad_enabled(with_gradient):
        table, entropy = (query(case.emissions, case.mask) for query in (case.layer.marginals, case.layer.entropy))
    assert table.requires_grad == entropy.requires_grad == with_gradient
    assert not table[~case.mask].any()
    assert_allclose(
        table[case.mask].detach(), np.concatenate([paths.marginals() for paths in case.paths]), atol=case.tolerance
    )
    assert_allclose(entropy.detach(), [paths.entropy() for paths in case.paths], atol=case.tolerance)


@pytest.mark.both_sides
def test_samples_have_their_probabilities(case):
    def draw(n):
        return case.layer.sample(case.emissions, case.mask, n=n, generator=torch.Generator().manual_seed(1))

    assert torch.equal(draw(5), draw(5))
    draws = draw(2000)
    assert (draws[:, ~case.mask] == -100).all()
    for row, paths in enumerate(case.paths):
        counts = Counter(map(tuple, draws[:, row, case.mask[row]].tolist()))
        assert counts.keys() <= paths.log_probs.keys()
        assert max(abs(counts[path] / 2000 - math.exp(value)) for path, value in paths.log_probs.items()) < 0.045


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [each for each in chains.SHAPES if "moving" not in each], ids=str)
def test_the_laws_of_the_chain(shape, dtype, engine, monkeypatch):
    """The chain's own suite, with the layer answering for each query that it has."""
    case = chains.Case(**shape, dtype=dtype)
    flat, transitions, lengths = map(torch.tensor, case.arguments)
    layer, mask = zeroed(len(transitions)).to(flat.dtype), torch.arange(lengths.max()) < lengths[:, None]
    ends = {f"{name}_transitions": torch.tensor(scores) for name, scores in case.options.items()}
    layer.load_state_dict({"transitions": transitions, **ends}, strict=False)
    emissions = torch.nn.utils.rnn.pad_sequence(flat.split(lengths.tolist()), batch_first=True)

    def log_partition():
        return layer._compute_normalizer(emissions.transpose(0, 1), mask.T)

    def log_prob(labels):
        tags = torch.full(mask.shape, -100).masked_scatter(mask, torch.as_tensor(labels))
        return layer(emissions, tags, mask, "none")

    def viterbi():
        labels = layer.viterbi(emissions, mask)[mask]
        return labels, log_prob(labels) + log_partition()

    def top_k(k):
        tags, log_probs = layer.top_k(emissions, mask, k=k)
        return tags[:, mask].clamp(min=-1), log_probs + log_partition()

    def sample(n, random_state):
        return layer.sample(emissions, mask, n=n, generator=torch.Generator().manual_seed(random_state))[:, mask]

    answers = {each.__name__: each for each in (log_partition, log_prob, viterbi, top_k, sample)}
    answers |= {
        "marginals": lambda: layer.marginals(emissions, mask)[mask],
        "entropy": lambda: layer.entropy(emissions, mask),
    }

    @torch.no_grad()
    def ask(query, **options):
        answer = answers[query.__name__](**options)
        return [each.numpy() for each in answer] if isinstance(answer, tuple) else answer.numpy()

    monkeypatch.setattr(case, "ask", ask)
    for law in chains.LAWS:
        law(case)


@pytest.mark.filterwarnings("ignore:where received a uint8")  # from pytorch-crf's own default mask
@pytest.mark.parametrize(("n_tags", "batch_first"), [(1, True), (5, False), (17, True), (40, False)])
@pytest.mark.every_backend
def test_pytorch_crfs_checkpoints_and_results(n_tags, batch_first, engine):
    layer, peer = CRF(n_tags, batch_first), torchcrf.CRF(n_tags, batch_first)
    layer.load_state_dict(peer.state_dict())
    time_first = (
        torch.randn(7, 3, n_tags),
        torch.randint(n_tags, (7, 3)),
        torch.arange(7)[:, None] < torch.tensor([7, 1, 4]),
    )
    emissions, tags, mask = (each.transpose(0, 1) if batch_first else each for each in time_first)
    emissions.requires_grad_()
    for given, reduction in zip([mask, None, mask, mask], ["none", "sum", "mean", "token_mean"], strict=True):
        values = [each(emissions, tags, given, reduction) for each in (layer, peer)]
        assert_close(*values, atol=1e-4, rtol=1e-5)
        assert_close(
            gradients(values[0].sum(), emissions, layer), gradients(values[1].sum(), emissions, peer), atol=1e-4, rtol=0
        )
        assert layer.decode(emissions, given) == peer.decode(emissions, given)
    emissions, tags, mask = time_first[0].detach().requires_grad_(), *time_first[1:]
    assert layer._viterbi_decode(emissions, mask) == peer._viterbi_decode(emissions, mask)
    assert_close(layer._compute_score(*time_first), peer._compute_score(*time_first))
    totals = [each._compute_normalizer(emissions, mask) for each in (layer, peer)]
    assert_close(*totals)
    assert_close(gradients(totals[0].sum(), emissions, layer), gradients(totals[1].sum(), emissions, peer))


def test_time_first_is_the_transpose(engine):
    layer, other, mask = new_layer(3), CRF(3), torch.tensor(MASKS)
    other.load_state_dict(layer.state_dict())
    emissions = torch.randn(6, 5, 3)
    swapped = emissions.transpose(0, 1).contiguous(), mask.T.contiguous()
    assert torch.equal(other.viterbi(*swapped).T, layer.viterbi(emissions, mask))
    assert torch.equal(other.top_k(*swapped, k=2)[0].mT, layer.top_k(emissions, mask, k=2)[0])
    assert other.sample(*swapped, n=2).shape == (2, 5, 6)
    assert_close(other.marginals(*swapped).transpose(0, 1), layer.marginals(emissions, mask))


@pytest.mark.parametrize("query", ["forward", "marginals", "entropy", "top_k"])
def test_gradcheck(query, engine):
    case = Case(torch.float64, True)
    layer, mask = case.layer, case.mask[:3]
    tags = case.padded([paths.ranked[-1] for paths in case.paths])[:3]

    def compute(emissions, *_):
        if query == "top_k":
            return layer.top_k(emissions, mask, k=2)[1]
        return layer(emissions, tags, mask, "none") if query == "forward" else getattr(layer, query)(emissions, mask)

    inputs = case.emissions[:3].nan_to_num().requires_grad_(), *layer.parameters()
    assert torch.autograd.gradcheck(compute, inputs, fast_mode=True)


@pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")  # which forward mode calls
@pytest.mark.parametrize("reduction", ["none", "sum"])
def test_every_kind_of_derivative(reduction, engine):
    """Against finite differences, and against the fused engine's own gradient."""
    layer, tags = new_layer(3, dtype=torch.float64), torch.ones(2, 4, dtype=torch.int64)
    emissions, direction = torch.randn(2, 2, 4, 3, dtype=torch.float64)

    def value(scores, *_):
        return layer(scores, tags, None, reduction).sum()

    assert torch.autograd.gradgradcheck(value, (emissions.requires_grad_(), *layer.parameters()), fast_mode=True)
    (first,) = torch.autograd.grad(value(emissions), emissions)
    with torch.no_grad(), forward_ad.dual_level():
        dual = forward_ad.make_dual(emissions.detach(), direction)
        assert_close(forward_ad.unpack_dual(value(dual)).tangent, (first * direction).sum())
    assert_close(torch.func.grad(value)(emissions.detach()), first)
    layer._checks_values = False  # vmap cannot read a value
    assert_close(torch.func.vmap(torch.func.grad(value))(torch.stack([direction, emissions.detach()]))[1], first)


@pytest.mark.every_backend
def test_a_hole_in_the_mask_and_ties(engine):
    emissions = torch.tensor([[[0.0, 5], [0, 0], [5, 0], [0, 5]]])
    assert zeroed(2).decode(emissions, torch.tensor([[1, 0, 1, 1]])) == [[1, 0, 1]]
    assert zeroed(5).decode(torch.zeros(1, 3, 5)) == [[0, 0, 0]]


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int64, torch.float32])
def test_masks_of_any_type_hide_any_tag(dtype, engine):
    layer, emissions, mask = new_layer(3), torch.randn(6, 5, 3), torch.tensor(MASKS)
    values = layer(emissions, torch.where(mask == 1, 2, 99).int(), mask.to(dtype), "none")
    assert_close(values, layer(emissions, torch.full((6, 5), 2), mask.bool(), "none"))
    assert values[3] == 0 > values[4]
    assert layer(emissions, mask, mask * 0, "token_mean") == 0


@pytest.mark.parametrize("shape", [(0, 4), (2, 0)])
@pytest.mark.both_sides
def test_nothing_to_tag(shape, engine):
    layer, emissions = new_layer(3), torch.zeros(*shape, 3, requires_grad=True)
    value = layer(emissions, torch.zeros(shape, dtype=torch.int64))
    assert value == 0
    assert not gradients(value, emissions, layer)[1].any()
    assert layer.decode(emissions) == [[]] * shape[0]
    assert layer.marginals(emissions).shape == emissions.shape
    assert layer.entropy(emissions).tolist() == [0] * shape[0]
    assert layer.top_k(emissions, k=2)[1].tolist() == [[0] * shape[0], [-math.inf] * shape[0]]
    assert layer.sample(emissions).shape == (1, *shape)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_summed_in_float32(dtype, engine):
    length = 64 if engine == "triton" else 512  # the interpreter is slow
    tags = torch.randint(5, (1, length))
    emissions = (8 * torch.nn.functional.one_hot(tags, 5)).to(dtype).requires_grad_()
    with torch.autocast("cpu", dtype):
        loss = -zeroed(5).to(dtype)(emissions, tags)
    loss.backward()
    assert (loss.dtype, emissions.grad.dtype) == (torch.float32, dtype)
    assert loss.item() == pytest.approx(length * math.log1p(4 * math.exp(-8)), rel=3e-3)
    assert emissions.grad.max().item() == pytest.approx(1 / (4 + math.exp(8)), rel=0.01)


@pytest.mark.every_backend
def test_forbidden_steps_and_extreme_scores(engine):
    layer, tags = new_layer(3), torch.tensor([[1, 0, 2, 0]])
    with torch.no_grad():
        layer.transitions[:, 1], layer.transitions[0, 0] = -math.inf, -10000
    emissions = torch.tensor([[[0.0, 1, 2], [300, 0, 0], [200, 0, 0], [1e4, 0, torch.finfo().min]]], requires_grad=True)
    value = layer(emissions, tags)
    shared = (each.detach().numpy() for each in (layer.transitions, layer.start_transitions, layer.end_transitions))
    paths = Paths.of_arrays(emissions[0].detach().numpy(), *shared)
    assert value.item() == pytest.approx(paths.log_probs[1, 0, 2, 0], abs=2e-3)
    assert all(each.isfinite().all() for each in gradients(value, emissions, layer))
    assert layer(emissions, torch.ones_like(tags)) == -math.inf


@pytest.mark.every_backend
def test_no_allowed_path(engine):
    layer, emissions = new_layer(3), torch.randn(2, 3, 3)
    emissions[1, 1] = -math.inf
    assert layer(emissions, torch.zeros(2, 3).long(), reduction="none").isneginf().tolist() == [False, True]
    for query in (layer.decode, layer.marginals, layer.entropy, layer.sample, lambda given: layer.top_k(given, k=2)):
        with pytest.raises(ValueError, match="sequence 1: every tag sequence is forbidden"):
            query(emissions)


@pytest.mark.filterwarnings("ignore:All-NaN slice")  # from Triton's interpreter
@pytest.mark.parametrize("score", [math.nan, math.inf])
@pytest.mark.every_backend
def test_an_overflow_spreads_as_a_gradient_scaler_expects(score, engine):
    layer, emissions = new_layer(3), torch.randn(2, 3, 3)
    emissions[1, 1, 2] = score
    values = layer(emissions.requires_grad_(), torch.zeros(2, 3).long(), reduction="none")
    assert values.isnan().tolist() == [False, True]
    assert gradients(values.sum(), emissions, layer)[0].isnan().flatten(1).any(1).tolist() == [False, True]
    total = layer(emissions, torch.zeros(2, 3).long())
    assert total.isnan()
    assert gradients(total, emissions, layer)[0].isnan().any()
    with pytest.raises(ValueError, match=r"sequence 1: .*NaN"):
        layer.decode(emissions)
    with torch.no_grad():
        layer.transitions[0, 1] = score
        assert layer(emissions[:1], torch.zeros(1, 3).long()).isnan()


@pytest.mark.compiled
@pytest.mark.every_backend
def test_threads_change_nothing(monkeypatch):
    layer, emissions, mask = new_layer(3), torch.randn(6, 5, 3, requires_grad=True), torch.tensor(MASKS)

    def results():
        value = layer(emissions, mask, mask)
        return value, gradients(value, emissions, layer), layer.viterbi(emissions, mask)

    expected = results()
    monkeypatch.setattr(_cpu, "THREAD_WORK", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 4)
    assert_close(results(), expected)


E, T = torch.zeros(2, 3, 4), torch.zeros(2, 3, dtype=torch.int64)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((E.long(), T), TypeError, "floating-point"),
        ((E, T.float()), TypeError, "integers"),
        ((E, T.tolist()), TypeError, "a tensor"),
        ((E[0], T), ValueError, "emissions has shape"),
        ((E[..., :3], T), ValueError, "emissions has shape"),
        ((E, T.T), ValueError, "tags has shape"),
        ((E, T, T.T), ValueError, "mask has shape"),
        ((E, T, T + 2), ValueError, "only 0 and 1"),
        ((E, T, None, "max"), ValueError, "reduction"),
        ((E, T + 4), ValueError, "sequence 0, token 0 has the tag 4"),
        ((E, torch.tensor([[0, 0, 0], [0, 0, -100]])), ValueError, "sequence 1, token 2.*mask=tags != -100"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        CRF(4, batch_first=True)(*arguments)


def test_constraints_are_checked_and_outlive_the_meta_device():
    constraints = fastcrf.allowed_transitions(["I-X", "B-X"], "BIO")
    with pytest.raises(ValueError, match="for 3 tags"):
        CRF(3, constraints=constraints)
    with torch.device("meta"):
        layer = CRF(2, constraints=constraints)
        assert layer(torch.zeros(4, 3, 2), torch.zeros(4, 3).long(), reduction="none").shape == (3,)
    layer.to_empty(device="cpu").load_state_dict(torchcrf.CRF(2).state_dict())
    assert layer.decode(torch.tensor([[[9.0, 0]]])) == [[1]]
