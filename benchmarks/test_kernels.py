"""pytest benchmarks: each kernel on each backend, on 100 sequences of 25 tokens."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcrf import CRF, _kernels, chain
from fastcrf._core.threads import ThreadTeam
from fastcrf._fitting.chain_objective import ChainObjective
from fastcrf._fitting.data.dataset import build_dataset
from fastcrf._fitting.data.examples import ListedExamples

LENGTHS = [25] * 100
pytestmark = pytest.mark.parametrize("n_labels", [9, 22, 128])


@pytest.fixture(autouse=True, params=list(_kernels.available()))
def backend(request):
    with _kernels.use(request.param):
        yield


@pytest.mark.parametrize("query", [chain.marginals, chain.viterbi])
def test_inference(benchmark, query, n_labels):
    random = np.random.default_rng(0)
    scores = [random.normal(size=(rows, n_labels)).astype(np.float32) for rows in (sum(LENGTHS), n_labels)]
    benchmark.group = f"{query.__name__}, {n_labels} labels"
    found, expected = benchmark(query, *scores, LENGTHS), query(*(each.astype(float) for each in scores), LENGTHS)
    assert_allclose(found[-1], expected[-1], atol=1e-4)


def test_loss_and_gradient(benchmark, n_labels):
    random = np.random.default_rng(0)
    X = [list(map(str, random.zipf(1.3, length))) for length in LENGTHS]
    y = [random.integers(n_labels, size=length) for length in LENGTHS]
    dataset = build_dataset(ListedExamples(X, y, None), CRF()._feature_settings())[1]
    weights = random.normal(size=dataset.start.structure.size).astype(np.float32)
    gradient, benchmark.group = np.empty_like(weights), f"loss and gradient, {n_labels} labels"
    with ThreadTeam(1) as team:
        loss = benchmark(partial(ChainObjective(dataset, team).evaluate, weights, gradient))
    expected_loss, expected_gradient = CRF(c2=0).objective(X, y)(weights.astype(float))
    assert loss == pytest.approx(expected_loss, rel=1e-5)
    assert_allclose(gradient, expected_gradient, atol=1e-2)
