"""Decoding that skips what is certain gives the labels of full Viterbi, and spans get the reference's probabilities."""

import numpy as np
import pytest

from fastcrf import _kernels
from fastcrf._core.arrays import bounds_of
from fastcrf._kernels.contract.chain import Query, Structure, Support
from fastcrf._kernels.contract.text import Batch, Entries
from fastcrf._labels.schemes import constraints_of
from fastcrf._labels.spans import SpanSpelling

pytestmark = [pytest.mark.every_backend, pytest.mark.compiled]


class Problem:
    """Its scores are multiples of `grain`, a power of two, so every sum is exact, and a tie is one in any precision."""

    def __init__(self, seed, grain, spread=3.0, n_kinds=None):
        random = self.random = np.random.default_rng(seed)
        scheme = [None, "BIO", "BIO", "BIOES"][seed % 4]
        kinds = range(n_kinds or random.choice([1, 2, 4, 9]))
        names = ["O", *(f"{prefix}-{kind}" for kind in kinds for prefix in (scheme or "BIO").replace("O", ""))]
        self.labels = tuple(random.permutation(names).tolist())
        n_labels, outside = len(names), self.labels.index("O")
        self.bounds = bounds_of(random.choice([0, 1, 2, 5, 20, 70], random.integers(1, 12)))

        def scores(*shape, scale):
            return (np.round(random.normal(0, scale, shape) / grain) * grain).astype(np.float32)

        self.emissions = scores(self.bounds[-1], n_labels, scale=spread)
        self.emissions[:, outside] += spread * random.choice([0, 2, 4, 8], self.bounds[-1], p=[0.2, 0.2, 0.3, 0.3])
        self.steps = scores(n_labels, n_labels, scale=random.choice([0.5, 2]))
        self.bias = scores(n_labels, scale=1) if seed % 3 == 0 else None
        self.constraints = constraints_of(self.labels, scheme)
        self.has_edges = seed % 7 == 6
        self.edge_scores = scores(2 * n_labels**2, scale=1)
        self.query = Query(spans=SpanSpelling(self.labels).rules)

    def tagger(self):
        """Each label has an attribute, whose value at a token is its emission."""
        n = len(self.labels)
        states = Support(np.arange(n + 1), np.arange(n, dtype=np.int32), n)
        edges = Support(n * n * np.arange(3), np.tile(np.arange(n * n, dtype=np.int32), 2), 0)
        structure = Structure(n, states, edges if self.has_edges else None, self.constraints, self.bias)
        weights = [np.ones(n), self.edge_scores if self.has_edges else [], self.steps.ravel()]
        return _kernels.current().chain.tagger(structure, np.concatenate(weights, dtype=np.float32), self.labels)

    def batch(self, first=0, last=None):
        bounds = self.bounds[first : None if last is None else last + 1]
        emissions, n = self.emissions[bounds[0] : bounds[-1]], len(self.labels)
        ids = np.tile(np.arange(n, dtype=np.int32), (len(emissions), 1))
        edges = Entries.even((emissions[:, :1] > 0).astype(np.int32)) if self.has_edges else None
        return Batch(bounds - bounds[0], Entries.even(ids)._replace(values=emissions.ravel()), edges)

    def check(self, log_mask=None):
        found = self.tagger().infer(self.batch(), self.query, log_mask)
        with _kernels.use("reference"):
            expected = self.tagger().infer(self.batch(), self.query, log_mask)
        assert found.path.tolist() == expected.path.tolist()
        assert found.spans[["start", "end", "kind"]].tolist() == expected.spans[["start", "end", "kind"]].tolist()
        np.testing.assert_allclose(found.spans["probability"], expected.spans["probability"], rtol=0, atol=1e-5)


@pytest.mark.parametrize("grain", [2, 1, 2**-2, 2**-9], ids=["ties", "some ties", "few ties", "near ties"])
def test_labels_and_probabilities_are_the_references(grain):
    for seed in range(28):
        Problem(seed, grain, spread=2).check()


def test_an_excursion_that_just_wins_ties_or_loses():
    """Each token alone favours O, and only a step between two other labels pays for them."""
    for seed in range(0, 20, 4):
        for margin in (-(2**-10), 0, 2**-10):
            problem = Problem(seed, 1, n_kinds=2)
            outside, begin, inside = map(problem.labels.index, ("O", "B-0", "I-0"))
            problem.bias, problem.bounds = None, bounds_of([9, 2, 3])
            problem.steps[:] = -4
            problem.steps[:, outside] = problem.steps[outside, begin] = 0
            problem.steps[begin, inside] = 6 + margin
            problem.emissions = np.full((14, 5), -12, np.float32)
            problem.emissions[:, outside] = 0
            problem.emissions[[4, 9, 12], begin] = problem.emissions[[5, 10, 13], inside] = -3
            problem.check()
            if margin:
                path = problem.tagger().infer(problem.batch(), problem.query).path
                assert np.count_nonzero(path != outside) == (6 if margin > 0 else 0)


@pytest.mark.parametrize("size", [40, 100, 4096, 2**20])
def test_scores_far_from_those_of_o(size):
    for seed in range(12):
        problem = Problem(seed, 2**-2)
        is_far = problem.random.random(problem.emissions.shape) < 0.03
        problem.emissions += is_far * problem.random.choice([-size, size], is_far.shape).astype(np.float32)
        problem.check()


def test_a_long_entity_among_certain_tokens():
    problem = Problem(1, 2**-4, n_kinds=1)
    problem.bounds, problem.emissions = bounds_of([400]), np.zeros((400, 3), np.float32)
    problem.emissions[:, problem.labels.index("O")] = np.where(abs(np.arange(400) - 200) < 60, -9, 14)
    problem.check()


def test_labels_that_are_not_allowed():
    for seed in range(12):
        problem = Problem(seed, 1)
        is_forbidden = problem.random.random(problem.emissions.shape) < 0.05
        problem.check(np.where(is_forbidden, np.float32(-np.inf), np.float32(0)))


def test_an_answer_depends_neither_on_its_batch_nor_on_earlier_calls():
    """The scores are not round here. A tagger stops looking for anchors after text in which it found few."""
    for seed in range(12):
        problem = Problem(seed, 2**-30)
        tagger = problem.tagger()
        whole = tagger.infer(problem.batch(), problem.query)
        doubtful = Problem(seed, 1, spread=0.01)
        doubtful.bounds, doubtful.emissions = bounds_of([50]), np.zeros((50, len(problem.labels)), np.float32)
        doubtful.emissions[:, problem.labels.index("O")] = -5
        for _ in range(2):
            parts = [tagger.infer(problem.batch(s, s + 1), problem.query) for s in range(len(problem.bounds) - 1)]
            assert np.concatenate([part.path for part in parts]).tolist() == whole.path.tolist()
            assert [span for part in parts for span in part.spans.tolist()] == whole.spans.tolist()
            tagger.infer(doubtful.batch(), problem.query)
