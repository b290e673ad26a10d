"""What only a large corpus gets, on small ones: shared blocks, parts, compact marginals, and lent entries."""

from collections import Counter
from itertools import chain, islice, pairwise

import numpy as np
import pytest

from fastcrf import CRF, TextCRF, _kernels
from fastcrf._core.threads import ThreadTeam
from fastcrf._fitting import chain_objective, dual_blocks
from fastcrf._fitting.chain_objective import ChainObjective
from fastcrf._fitting.data import counting, footprint
from fastcrf._fitting.data.dataset import build_dataset
from fastcrf._fitting.data.examples import ListedExamples
from fastcrf._fitting.estimators import recipe
from fastcrf._fitting.texts import copies
from fastcrf._kernels.contract.learning import N_BUCKETS
from fastcrf._kernels.contract.text import STATE
from fastcrf._model import pipeline_of
from fastcrf.training import _dual
from fastcrf.training._objective import Penalty
from fastcrf.training._optimiser import Task
from tests.support.documents import documents
from tests.support.problems import SMALL
from tests.support.synthetic import as_dicts, entities, tagged_words


def joined(data, size):
    return [[list(chain.from_iterable(rows[k : k + size])) for k in range(0, len(rows), size)] for rows in data]


def dataset_of(X, y, features=SMALL, n_jobs=1, **settings):
    return build_dataset(ListedExamples(X, y, None), CRF(features, **settings)._feature_settings(), None, n_jobs)[1]


def assert_proves_the_optimum(crf, *data):
    optimum = CRF(**crf.get_params() | {"algorithm": "lbfgs", "tol": 1e-8}).fit(*data).history_[-1]["objective"]
    last = crf.fit(*data).history_[-1]
    assert crf.converged_ and crf.history_[0]["algorithm"] == "dual"
    assert last["objective"] - last["gap"] <= optimum <= last["objective"] * (1 + 1e-6) <= optimum * 1.0002


@pytest.fixture
def as_if_large(monkeypatch):
    for name, value in {"MOST_EXACT": 0, "FEWEST_COMPACT_TOKENS": 0, "FEWEST_SHARED_BLOCKS": 450}.items():
        monkeypatch.setattr(dual_blocks, name, value)
    monkeypatch.setattr(chain_objective, "LARGE_CORPUS", 0)
    monkeypatch.setattr(chain_objective, "THREAD_WORK", 1)
    monkeypatch.setattr(counting, "THREAD_ENTRIES", 100)
    monkeypatch.setattr(counting, "SLICE_ENTRIES", 500)
    monkeypatch.setattr("fastcrf.training._shards.ROUND_WORK", 1)


@pytest.mark.every_backend
@pytest.mark.compiled
@pytest.mark.parametrize("settings", [{}, {"c1": 0.3}, {"n_jobs": 2}, {"features": SMALL + ["edge(word[0])"]}], ids=str)
def test_compact_marginals_in_shared_blocks_prove_the_optimum(as_if_large, settings):
    data, crf = tagged_words(2000, 5), CRF(**{"features": SMALL, "n_jobs": 1} | settings)
    assert_proves_the_optimum(crf, *data)
    assert {record["algorithm"] for record in crf.history_} == {"dual"}
    assert CRF(**crf.get_params()).fit(*data).model_.state_weights() == crf.model_.state_weights()


def kernel_of(objective, is_compact=False):
    buckets, responses = np.zeros(len(objective.group_counts), np.uint8), np.tile([0, 0.5], (N_BUCKETS, 1))
    arguments = objective.structure, objective.corpus, objective.dual_blocks, buckets, responses, is_compact
    return _kernels.current().learning.dual_ascent(*arguments)


def surplus_at(kernel, surplus):
    """Let the kernel hold a model's marginals, and give their surplus."""
    every = np.arange(len(kernel.gaps))
    kernel.load(surplus)
    kernel.adopt(every)
    kernel.load(np.zeros_like(surplus))
    kernel.recount(every)
    kernel.store(found := np.empty_like(surplus))
    return found


@pytest.mark.every_backend
@pytest.mark.parametrize("is_compact", [False, True])
@pytest.mark.parametrize("scheme", [None, "BIO"])
def test_the_parts_of_long_sequences_add_up_to_the_gradient(is_compact, scheme):
    X, y = joined(entities(270), 130)
    objective = ChainObjective(dataset_of(X, y, scheme=scheme), ThreadTeam(1))
    assert objective.has_parts() and np.diff(objective.dual_blocks[:, 2:]).sum() == sum(map(len, X))
    surplus = np.random.default_rng(0).normal(0, 0.6, objective.size).astype(np.float32)
    objective.evaluate(surplus / 2, gradient := np.empty_like(surplus))
    assert surplus_at(kernel_of(objective, is_compact), surplus) == pytest.approx(-gradient, abs=0.03)


@pytest.mark.compiled
@pytest.mark.parametrize("settings", [{}, {"c1": 0.2}, {"scheme": "BIO"}], ids=str)
def test_a_few_long_sequences_get_dual_ascent_and_a_proof(settings):
    assert_proves_the_optimum(CRF(SMALL, **settings), *joined(entities(4000), 1000))


@pytest.mark.both_sides
@pytest.mark.parametrize("kind", ["words", "values", "edges"])
def test_the_loss_is_measured_from_the_plans_and_the_entries_come_back(as_if_large, kind):
    X, y = entities(250)
    features = {"words": SMALL, "values": None, "edges": SMALL + ["edge(word[0])"]}[kind]
    objective = ChainObjective(
        dataset_of(as_dicts(X) if kind == "values" else X, y, features), ThreadTeam(1), uses_up=True
    )

    def entries():
        offsets, ids, values = objective.corpus.batch.states
        pairs = list(zip(ids.tolist(), [1] * len(ids) if values is None else values.tolist(), strict=True))
        return [sorted(pairs[first:last]) for first, last in pairwise(offsets)]

    before = entries()
    task = Task(objective, Penalty(0.1, 0.5), np.zeros(objective.size, np.float32), np.random.default_rng(0))
    ascent = _dual.Ascent(task, None)
    ascent.run_passes(1)
    measured, weights = ascent.objective(), ascent.buckets.unsorted(ascent.weights)
    assert not len(objective._corpus.batch.states.ids)
    assert measured == pytest.approx(objective.evaluate(weights) + task.penalty.at(weights), rel=1e-5)
    assert entries() == before


@pytest.mark.compiled
def test_lbfgs_takes_over_after_the_entries_were_let_go(as_if_large, monkeypatch):
    ascend = _dual.iterate
    monkeypatch.setattr(_dual, "iterate", lambda *arguments: islice(ascend(*arguments), 1))
    crf = CRF(SMALL, c2=0.01, n_jobs=2)
    assert_proves_the_optimum(crf, *tagged_words(2000, 5))
    assert crf.history_[-1]["algorithm"] == "lbfgs"


@pytest.mark.both_sides
@pytest.mark.parametrize("min_count", [1, 3])
def test_threads_count_what_python_does(as_if_large, min_count):
    random = np.random.default_rng(0)
    X = [
        [{f"a{k}": float(random.integers(3)) for k in random.zipf(1.5, 6) % 300} for _ in range(5)] for _ in range(200)
    ]
    y = [[random.choice([None, "A", "B", "C", {"A", "C"}]) for _ in row] for row in X]
    features, dataset = build_dataset(ListedExamples(X, y, None), CRF(min_count=min_count)._feature_settings(), None, 3)
    names, (starts, columns, _) = features.names(STATE), dataset.start.structure.states
    tokens = [(token, label) for pair in zip(X, y, strict=True) for token, label in zip(*pair, strict=True)]
    counts = Counter(name for token, _ in tokens for name in token)
    pairs = {
        (name, each) for token, label in tokens for name in token for each in label or () if counts[name] >= min_count
    }
    assert {(name, "ABC"[j]) for k, name in enumerate(names) for j in columns[starts[k] : starts[k + 1]]} == pairs
    offsets, ids, values = dataset.corpus.batch.states
    for t, (token, _) in enumerate(tokens):
        own = slice(*offsets[t : t + 2])
        assert dict(zip(map(names.__getitem__, ids[own]), values[own], strict=True)) == {
            name: value for name, value in token.items() if value and name in names
        }


def test_copies_thin_out_and_a_sample_gives_the_adjustment(monkeypatch):
    train, test = documents(400, 0, noise=0.1), documents(60, 1)
    whole = TextCRF().fit(*train)
    sizes, encode = [], recipe.encode_examples
    monkeypatch.setattr(recipe, "encode_examples", lambda *given: sizes.append(len(given[0].origins)) or encode(*given))
    monkeypatch.setattr(copies, "COPIED_TOKENS", 3000)
    monkeypatch.setattr(recipe, "SAMPLED_TOKENS", 3000)
    thin = TextCRF().fit(*train)
    assert 2000 < sizes[0] < 3000 and sizes[1] < 1500  # of 2,000 sentences, with 4,600 for all their copies
    assert thin.score(*test) > whole.score(*test) - 0.03
    temperatures = [pipeline_of(crf.model_).scorer.adjustment.temperature for crf in (thin, whole)]
    assert temperatures[0] == pytest.approx(temperatures[1], rel=0.3) and pipeline_of(thin.model_).scorer.context


@pytest.mark.parametrize("as_given, message", [(list, "about 4[0-9]{2},[0-9]{3} tokens"), (iter, "the first")])
def test_a_corpus_that_cannot_fit_is_refused_early(monkeypatch, as_given, message):
    monkeypatch.setattr(footprint, "UNCHECKED_BYTES", 0)
    monkeypatch.setattr(footprint, "memory_limit", lambda: 10**7)
    (X, y), read = tagged_words(1000), []
    with pytest.raises(MemoryError, match=f"a fit of {message} .* GB .*fastcrf.dask"):
        CRF().fit((read.append(row) or row for row in X * 110), as_given(y * 110))
    assert len(read) < (5000 if as_given is list else 50000)
    assert CRF().fit(X, y).converged_
