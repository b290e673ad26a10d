"""The trainers that step through sequences, on a table of vectors, against the same numbers as ordinary entries."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastcrf import _kernels
from fastcrf._core.arrays import bounds_of
from fastcrf._kernels.contract.chain import Structure, Support
from fastcrf._kernels.contract.learning import Corpus, DescentRule, MarginRule, Moments
from fastcrf._kernels.contract.text import Batch, Entries, TokenVectors

pytestmark = pytest.mark.every_backend

ADAM = (0.9, 0.999, 1e-3)
RULES = {
    "sgd-l2": DescentRule(0, 3, None),
    "sgd-l1": DescentRule(1, 3, None),
    "adam": DescentRule(1, 3, ADAM),
    "ap": MarginRule(is_perceptron=True, averaging=True),
    "pa": MarginRule(power=0.5, cap=1, slack=0.1),
    "arow": MarginRule(slack=1, variance=1),
}
LENGTHS = [3, 0, 0, 1, 70, 5, 2, 9, 4, 6]  # two are empty, and one is longer than the kernels' runs of tokens
SAMPLE_WEIGHTS = [1, 1, 1, 2, 0.25, 0, 1, 0.5, 1, 1]
N_NAMED = 6  # the attributes of each factor that are not elements


def support_of(random, n_full, n_columns):
    """Full rows, then some that lack columns. Half of those are dense."""
    rows = [np.arange(n_columns)] * n_full + [np.flatnonzero(random.random(n_columns) < 0.6) for _ in range(N_NAMED)]
    return Support(bounds_of([len(row) for row in rows]), np.concatenate(rows).astype(np.int32), n_full + N_NAMED // 2)


def entries_of(tokens):
    """Each token is a list of (id, value)."""
    pairs = np.array([pair for token in tokens for pair in token]).reshape(-1, 2)
    offsets = bounds_of([len(token) for token in tokens])
    return Entries(offsets, pairs[:, 0].astype(np.int32), pairs[:, 1].astype(np.float32))


def corpus_of(random, batch, n_labels, sample_weights):
    gold = random.integers(n_labels, size=batch.bounds[-1], dtype=np.int32)
    return Corpus(batch, gold, np.zeros(1, np.int64), np.zeros(0, np.int32), np.array(sample_weights, float))


def both_forms(n_labels, sizes, n_named, has_edges):
    """A structure, a corpus with a table, and the same corpus with its elements listed."""
    random = np.random.default_rng(0)
    n_tokens, n_elements = sum(LENGTHS), sum(sizes)
    table = random.normal(0, 0.5, 200).astype(np.float32)
    table[::7] = 0  # an element carries its share of the penalty even where it is 0
    places = random.integers(len(table) - np.array(sizes) + 1, size=(n_tokens, len(sizes)))

    def named(first, count):
        return [(first + k, random.normal()) for k in random.choice(N_NAMED, count, replace=False)]

    def elements(token):
        vectors = [table[place : place + size] for place, size in zip(places[token], sizes, strict=True)]
        return list(enumerate(np.concatenate(vectors)))

    states = [named(n_elements, n_named) for _ in range(n_tokens)]
    bounds = bounds_of(LENGTHS)
    edges = entries_of([named(0, 0 if token in bounds else 1) for token in range(n_tokens)]) if has_edges else None
    edge_support = support_of(random, 0, n_labels**2) if has_edges else None
    structure = Structure(n_labels, support_of(random, n_elements, n_labels), edge_support)
    batch = Batch(bounds, entries_of(states), edges, TokenVectors(np.array(sizes, np.int32), places, table))
    listed = Batch(bounds, entries_of([elements(token) + states[token] for token in range(n_tokens)]), edges)
    corpus = corpus_of(random, batch, n_labels, SAMPLE_WEIGHTS)
    return structure, corpus, corpus._replace(batch=listed)


def train(structure, corpus, rule, order):
    """Returns the weights at the start and after the steps, and the loss."""
    random = np.random.default_rng(1)
    kernels = _kernels.current().learning
    start = random.normal(0, 0.1, structure.size).astype(np.float32)
    if isinstance(rule, MarginRule):
        learner = kernels.margin(structure, corpus, start, rule)
        loss = learner.steps(order)
    else:
        n_groups = len(structure.group_starts()) - 1
        shares = random.uniform(0.002, 0.01, n_groups).astype(np.float32)
        moments = Moments.zeros(structure.size, n_groups) if rule.adam else None
        learner = kernels.descent(structure, corpus, start, rule, shares, moments)
        loss = learner.steps(order, 2, np.linspace(0.05, 0.02, (len(order) + 1) // 2))
    learner.store(weights := np.empty_like(start))
    return start, weights, loss


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize(
    ("n_labels", "sizes", "n_named", "has_edges"),
    [(3, [5, 1, 18], 2, False), (19, [7], 3, False), (4, [3, 6], 1, True), (9, [40], 0, False)],
)
def test_a_table_takes_the_steps_of_listed_elements(name, n_labels, sizes, n_named, has_edges):
    structure, corpus, listed = both_forms(n_labels, sizes, n_named, has_edges)
    order = np.array([0, 3, 1, 2, 4, 5, 6, 7, 8, 9, 7, 7, 4], np.int64)  # the second batch has no token
    start, weights, loss = train(structure, corpus, RULES[name], order)
    _, expected_weights, expected_loss = train(structure, listed, RULES[name], order)
    assert np.abs(weights - start)[: sum(sizes) * n_labels].mean() > 0.01
    assert_allclose(weights, expected_weights, rtol=1e-4, atol=2e-5)
    assert loss == pytest.approx(expected_loss, rel=1e-5)


@pytest.mark.parametrize("name", RULES)
def test_memory_does_not_grow_with_tokens_times_elements(name):
    random = np.random.default_rng(0)
    n_sequences, length, n_elements, n_labels = 2000, 5, 500, 2
    n_tokens = n_sequences * length
    table = random.normal(0, 0.1, 2 * n_elements).astype(np.float32)
    vectors = TokenVectors(np.array([n_elements], np.int32), random.integers(n_elements, size=(n_tokens, 1)), table)
    batch = Batch(bounds_of([length] * n_sequences), entries_of([[]] * n_tokens), None, vectors)
    structure = Structure(n_labels, support_of(random, n_elements, n_labels))
    corpus = corpus_of(random, batch, n_labels, [1] * n_sequences)
    tracemalloc.start()
    try:
        train(structure, corpus, RULES[name], np.arange(10, dtype=np.int64))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < n_tokens * n_elements  # a quarter of what a copy in float32 would take
