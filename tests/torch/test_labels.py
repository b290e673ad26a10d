"""A layer's labels, constraints, partial labels and spans."""

import copy
import io
import itertools
import math

import numpy as np
import pytest
import torch
import torchcrf
from numpy.testing import assert_allclose
from seqeval.metrics.sequence_labeling import get_entities
from torch.testing import assert_close

import fastcrf
from fastcrf.torch import CRF, align_labels
from tests.support.enumeration import Paths
from tests.support.layers import MASKS, gradients, new_layer

LABELS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


def saved(module):
    file = io.BytesIO()
    torch.save(module.state_dict(), file)
    return torch.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("make", [lambda: CRF.from_labels(LABELS), lambda: CRF(5, True)], ids=["labelled", "plain"])
def test_constraints_travel_in_the_checkpoint(make):
    torch.manual_seed(0)
    first, second = torch.nn.Sequential(CRF.from_labels(LABELS)), torch.nn.Sequential(make())
    emissions = torch.randn(20, 6, 5)
    assert first[0].decode(emissions) != CRF(5, True).decode(emissions)
    checkpoint = saved(first)
    second.load_state_dict(checkpoint)
    assert second[0].decode(emissions) == first[0].decode(emissions)
    assert_close(saved(second), checkpoint)
    assert copy.deepcopy(second).half().float()[0].decode(torch.tensor([[[0.0, 1, 9, 0, 0]]])) == [[1]]


def test_older_checkpoints_load_and_keep_their_keys():
    peer = torchcrf.CRF(5)
    constrained = CRF(5, True, constraints=fastcrf.allowed_transitions(LABELS, "BIO"))
    for layer in (CRF.from_labels(LABELS), constrained):
        layer.load_state_dict(peer.state_dict())
        assert torch.equal(layer.transitions, peer.transitions)
        assert layer.decode(torch.tensor([[[0.0, 1, 9, 0, 0]]])) == [[1]]
    peer.load_state_dict(constrained.state_dict())
    peer.load_state_dict(CRF.from_labels(LABELS, None).state_dict())


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (LABELS[::-1], "another order"),
        (["O", *LABELS[3:], *LABELS[1:3]], "another order"),
        (LABELS[:3], "not of 3 tags"),
    ],
)
def test_a_checkpoint_of_other_labels_is_refused(labels, message):
    with pytest.raises(RuntimeError, match=message):
        CRF.from_labels(labels).load_state_dict(CRF.from_labels(LABELS).state_dict())


@pytest.mark.parametrize("reduction", ["none", "token_mean"])
@pytest.mark.parametrize(
    ("scheme", "tags", "message"),
    [
        ("BIO", [0, -100, 2, 2], "sequence 1, token 2 has 'I-X' after 'O': the constraints forbid"),
        ("BIO", [-100, 2, 0, 2], "sequence 1, token 1 has 'I-X' at the start"),
        ("BIOES", [0, 0, 1, -100], "sequence 1, token 2 has 'B-X' at the end"),
    ],
)
def test_tags_that_break_the_constraints_are_refused(scheme, tags, message, reduction):
    tags = torch.tensor([[0] * 4, tags])
    layer = CRF.from_labels(["O", "B-X", "I-X", "E-X" if scheme == "BIOES" else "B-Y"], scheme)
    with pytest.raises(ValueError, match=message):
        layer(torch.zeros(2, 4, 4), tags, tags != -100, reduction)
    with pytest.raises(ValueError, match="sequence 1: the constraints forbid all"):
        layer(torch.zeros(2, 4, 4), tags, tags != -100, reduction, allowed=torch.ones(2, 4, 4).bool())


def test_forbidden_tags_can_be_scored():
    emissions, tags = torch.zeros(2, 2, 5), torch.tensor([[1, 2], [0, 2]])
    with torch.no_grad():
        assert CRF.from_labels(LABELS)(emissions, tags, reduction="none").isneginf().tolist() == [False, True]
    assert CRF.from_labels(LABELS, validate=False)(emissions, tags) == -math.inf


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("score", "token"), [("lowest", 0), (-1e20, 1), (1e20, 2)])
@pytest.mark.every_backend
def test_a_token_whose_scores_are_all_huge_has_equal_ones(score, token, dtype, engine):
    layer, tags = new_layer(3, dtype=dtype), torch.tensor([[1, 0, 2]])
    equal = torch.randn(1, 3, 3, dtype=dtype).index_fill(1, torch.tensor(token), 0)
    huge = equal.index_fill(1, torch.tensor(token), torch.finfo(dtype).min if score == "lowest" else score)

    def results(emissions):
        with torch.no_grad():
            queries = [query(emissions) for query in (layer.marginals, layer.entropy, layer.viterbi)]
            queries += [layer(emissions, tags), layer.top_k(emissions, k=3), layer(emissions, allowed=equal > -0.5)]
        value = layer(emissions.requires_grad_(), tags)
        return value, gradients(value, emissions, layer), queries

    assert_close(results(huge), results(equal))


def allowed_for(case):
    """Each token allows the tag of one possible path, and others at random."""
    gold = case.padded([paths.ranked[-1] for paths in case.paths])
    return (torch.rand(*gold.shape, 3) < 0.4) | (gold[..., None] == torch.arange(3)), gold


@pytest.mark.both_sides
def test_partial_labels(case):
    allowed, gold = allowed_for(case)
    tags = gold.index_fill(1, torch.arange(1, 5), -100)
    for given in (None, tags):
        fits = allowed if given is None else allowed & ((tags[..., None] == torch.arange(3)) | (tags[..., None] < 0))
        expected = [
            math.log(paths.probability(lambda path, ok=ok[on]: all(ok[t, tag] for t, tag in enumerate(path))))
            for paths, ok, on in zip(case.paths, fits, case.mask, strict=True)
        ]
        found = case.layer(case.emissions, given, case.mask, "none", allowed=allowed)
        assert_allclose(found.detach(), expected, atol=case.tolerance)
    emissions = case.emissions.requires_grad_()
    one_hot = case.layer(emissions, None, case.mask, "token_mean", allowed=gold[..., None] == torch.arange(3))
    full = case.layer(emissions, gold, case.mask, "token_mean")
    assert_close(*((value, gradients(value, emissions, case.layer)) for value in (one_hot, full)))
    assert case.layer(emissions, None, case.mask, allowed=torch.zeros_like(allowed)) == -math.inf


def test_queries_keep_to_what_is_allowed(case):
    allowed, layer = allowed_for(case)[0], case.layer
    by_hand = case.emissions.masked_fill(~allowed, -math.inf)
    for query in (layer.decode, layer.viterbi, layer.marginals, layer.entropy):
        assert_close(query(case.emissions, case.mask, allowed=allowed), query(by_hand, case.mask))
    assert_close(layer.top_k(case.emissions, case.mask, k=2, allowed=allowed), layer.top_k(by_hand, case.mask, k=2))
    drawn = layer.sample(case.emissions, case.mask, n=20, allowed=allowed).permute(1, 2, 0)
    assert allowed.gather(2, drawn.clamp(min=0))[case.mask].all()


def test_bad_partial_labels():
    layer, emissions = CRF(3), torch.zeros(4, 2, 3)
    with pytest.raises(TypeError, match="unless `allowed`"):
        layer(emissions)
    with pytest.raises(TypeError, match="booleans"):
        layer.decode(emissions, allowed=emissions)
    with pytest.raises(ValueError, match="allowed has shape"):
        layer(emissions, allowed=emissions[..., 0] == 0)
    with pytest.raises(ValueError, match="token 0 has the tag 3"):
        layer(emissions, torch.full((4, 2), 3), allowed=emissions == 0)


@pytest.mark.parametrize(("bad", "is_partial"), [(-1, False), (2**40, False), (3, True)])
@pytest.mark.both_sides
def test_without_validation_a_bad_tag_gives_nan(bad, is_partial, engine):
    layer, emissions = new_layer(3, validate=False), torch.randn(2, 3, 3, requires_grad=True)
    tags, options = torch.tensor([[0, 1, 2], [0, bad, 1]]), {"allowed": emissions < 99} if is_partial else {}
    assert layer(emissions, tags, reduction="none", **options).isnan().tolist() == [False, True]
    total = layer(emissions, tags, **options)
    assert total.isnan()
    assert gradients(total, emissions, layer)[0].isnan().flatten(1).any(1).tolist() == [False, True]
    with pytest.raises(ValueError, match="forbidden"):
        layer.decode(emissions - math.inf)
    assert layer.top_k(emissions - math.inf, k=2)[1].isneginf().all()


@pytest.mark.both_sides
def test_spans_and_their_probabilities():
    torch.manual_seed(0)
    layer, emissions, mask = CRF.from_labels(LABELS), 2 * torch.randn(6, 5, 5), torch.tensor(MASKS).bool()
    shared = [layer.transitions, layer.start_transitions, layer.end_transitions]
    allowed = fastcrf.allowed_transitions(LABELS, "BIO")
    shared = [np.where(ok, scores.detach(), -np.inf) for ok, scores in zip(allowed, shared, strict=True)]

    def spans_of(path):
        return [(start, last + 1, kind) for kind, start, last in get_entities([LABELS[tag] for tag in path])]

    found = layer.spans(emissions, mask)
    assert sum(map(len, found)) > 5
    for spans, row, is_on in zip(found, emissions, mask, strict=True):
        paths = Paths.of_arrays(row[is_on].numpy(), *shared)
        assert [span[:3] for span in spans] == spans_of(paths.ranked[0])
        expected = [paths.probability(lambda path, span=span: span[:3] in spans_of(path)) for span in spans]
        assert [span.probability for span in spans] == pytest.approx(expected, abs=1e-5)
    with pytest.raises(ValueError, match="from_labels"):
        CRF(5).spans(emissions)
    with pytest.raises(ValueError, match="NaN"):
        layer.spans(emissions * math.nan)


def test_aligned_labels():
    assert align_labels([None, 0, 0, 2, 3, 3, None], np.array([5, 6, 7, 8, 9])) == [-100, 5, -100, 7, 8, -100, -100]
    for word_ids, message in [([0, 2], "2 labels"), ([0, 1, None, 0], "a pair"), ([[0]], "one sequence")]:
        with pytest.raises(ValueError, match=message):
            align_labels(word_ids, [1, 2])


@pytest.mark.parametrize("scheme", ["BIO", "BIOES", "BILOU", "BMES"])
def test_aligned_labels_mark_the_same_spans_in_the_scheme(scheme):
    """Every row of four labels, well formed or not, loses some of its words."""
    (names,) = fastcrf.convert_labels([["O", "B-X", "B-X", "I-X", "I-X", "B-Y", "B-Y", "I-Y", "I-Y"]], scheme)
    names = list(dict.fromkeys(names))
    steps, starts, ends = fastcrf.allowed_transitions(names, scheme)
    letters = {"L": "E", "U": "S", "M": "I"}  # as seqeval knows them

    def spans_of(tags):
        return get_entities([letters.get(names[tag][0], names[tag][0]) + names[tag][1:] for tag in tags])

    for tags in itertools.product(range(min(len(names), 6)), repeat=4):
        for words in ([0, 1, 2, 3], [0, 1], [1, 2, 3], [0, 1, 3]):
            found = align_labels(words, tags, names=names, scheme=scheme)
            inside = [(kind, [w for w in words if first <= w <= last]) for kind, first, last in spans_of(tags)]
            expected = [(kind, each) for kind, each in inside if each]
            assert [(kind, words[first : last + 1]) for kind, first, last in spans_of(found)] == expected
            assert all([starts[found[0]], ends[found[-1]], *steps[found[:-1], found[1:]]])


def test_aligned_labels_that_cannot_be_mended():
    names = ["O", "B-X", "E-X"]
    assert align_labels([0, 1], [0, 1, 2], names=names, scheme="BIOES") == [0, -100]
    with pytest.raises(ValueError, match="word 1 has the label 3"):
        align_labels([0, 1], [0, 3], names=names, scheme="BIOES")


def test_labels_that_are_unordered_or_can_never_occur():
    for labels in (set(LABELS), {"B-X": 1, "O": 0}):
        with pytest.raises(ValueError, match="in the order of their tags"):
            CRF.from_labels(labels)
    for labels, scheme, lost in [(LABELS[:3], "BIOES", "'B-PER', 'I-PER'"), (["O", "I-X"], "BIO", "'I-X'")]:
        with pytest.raises(ValueError, match=rf"can have \[{lost}\]"):
            CRF.from_labels(labels, scheme)


def test_a_subclass_keeps_its_own_names():
    class Own(CRF):
        def __init__(self):
            super().__init__(3)
            self.register_buffer("forbidden", torch.eye(3))
            self.labels = torch.nn.Embedding(3, 2)

        def validate(self):
            return self.labels.num_embeddings

    layer = Own()
    layer.load_state_dict(layer.state_dict())
    assert layer.validate() == 3
