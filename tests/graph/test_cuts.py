"""Minimum cuts against enumeration, PyMaxflow and SciPy."""

from itertools import combinations, product

import maxflow
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from fastcrf.graph import FactorGraph, Factors, Graph, GraphCRF
from tests.support.graphs import Listed, draw_table, grid_edges, noisy_grids

pytestmark = pytest.mark.both_sides


def attractive(random, holes):
    """A 2 x 2 table, with any slopes along its rows and columns."""
    costs = np.where(random.random((2, 2)) < holes, np.inf, random.exponential(1, (2, 2)))
    return np.where(np.eye(2), 0, -costs) + random.normal(0, 2, 2) + random.normal(0, 2, (2, 1))


def metric(random, size):
    """Distances between points, with slopes too."""
    points = random.normal(size=(size, 2))
    return random.normal(size=size) + random.normal(size=(size, 1)) - np.linalg.norm(points - points[:, None], axis=2)


@pytest.mark.parametrize("holes", [0, 0.15])
def test_two_states_are_exact_on_any_graph(holes):
    n_impossible = 0
    for seed in range(150):
        random, listed = np.random.default_rng(seed), Listed([2] * 8 + [3, 1])
        for variable, size in enumerate(listed.sizes):
            listed.add([[variable]], draw_table(random, size, 2, holes / 3))
        for _ in range(random.integers(20)):
            listed.add([random.permutation(8)[:2]], attractive(random, holes))
        listed.add_potts([random.permutation(8)[:2] for _ in range(5)], random.integers(0, 3, 5))
        evidence = {int(variable): int(random.integers(2)) for variable in random.integers(9, size=seed % 3)}
        scores = listed.scores(evidence)
        if scores.max() == -np.inf:
            n_impossible += 1
            with pytest.raises(ValueError, match="impossible"):
                listed.graph.decode(evidence, "cut")
            continue
        best = listed.graph.decode(evidence, "cut")
        assert best.exact and best.converged
        assert best.score == pytest.approx(scores.max(), abs=1e-10) == scores[*best.states]
    assert (n_impossible > 5) == (holes > 0)


def test_no_expansion_move_improves_on_the_result():
    for seed in range(40):
        random, listed = np.random.default_rng(seed), Listed([4] * 5 + [2] * 2)
        for variable, size in enumerate(listed.sizes):
            listed.add([[variable]], np.append(0, draw_table(random, size - 1, 1.5, 0.1)))
        for pair in combinations(range(5), 2):
            listed.add([pair], metric(random, 4)) if random.random() < 0.5 else listed.add_potts([pair], 0.7)
        listed.add([[6, 5]], attractive(random, 0))
        best, scores = listed.graph.decode(method="cut"), listed.scores()
        assert best.converged and not best.exact
        assert best.score == pytest.approx(scores[*best.states])
        for alpha in range(4):
            choices = [{state, min(alpha, size - 1)} for state, size in zip(best.states, listed.sizes, strict=True)]
            assert max(scores[states] for states in product(*choices)) <= best.score + 1e-10


@pytest.mark.compiled
@pytest.mark.parametrize("smoothness", [0.3, 3, 30])
@pytest.mark.parametrize("shape", ["grid", "random", "whole numbers"])
def test_large_graphs_have_pymaxflows_energy(shape, smoothness):
    random, n = np.random.default_rng(0), 100 * 100
    edges = random.integers(n, size=(3 * n, 2)) if shape == "random" else grid_edges(100, 100)
    edges = edges[edges[:, 0] != edges[:, 1]]
    unary, costs = random.exponential(2, (n, 2)), random.exponential(smoothness, (len(edges), 2))
    if shape == "whole numbers":  # with many ties
        unary, costs = unary.round(), costs.round()
    peer = maxflow.Graph[float]()
    peer.add_grid_tedges(peer.add_nodes(n), unary[:, 1], unary[:, 0])
    peer.add_edges(*edges.T, *costs.T)
    graph = FactorGraph([2] * n)
    graph.add_factors(np.arange(n)[:, None], -unary)
    graph.add_factors(edges, -np.insert(costs, [0, 2], 0, axis=1).reshape(-1, 2, 2))
    assert -graph.decode(method="cut").score == pytest.approx(peer.maxflow(), rel=1e-11)


def marks(kind, side):
    """For each pixel of a square: its state, or -1 if it is free."""
    fixed = np.full((side, side), -1)
    if kind == "edges":
        fixed[:, 0], fixed[:, -1] = 0, 1
    elif kind == "patches":
        fixed[side // 3 : side // 2, 3:6], fixed[side // 3 : side // 2, -6:-3] = 0, 1
    else:
        inner = int(kind == "stroke")
        fixed[[0, -1]] = fixed[:, [0, -1]] = 1 - inner
        fixed[side // 2, side // 4 : -side // 4] = inner
    return fixed.ravel()


def marked_graph(fixed, unary):
    graph = FactorGraph([2] * len(fixed))
    graph.add_factors(np.arange(len(fixed))[:, None], np.where(fixed[:, None] == [1, 0], -np.inf, -unary))
    return graph


def cut_states(fixed, unary, edges, costs):
    """`costs` has, for each edge, those of the states (0, 1) and (1, 0)."""
    graph = marked_graph(fixed, unary)
    graph.add_factors(edges, -np.insert(costs, [0, 2], 0, axis=1).reshape(-1, 2, 2))
    return graph.decode(method="cut").states


def smallest_sink_side(fixed, unary, edges, costs):
    """By SciPy, for whole numbers."""
    n, infinite = len(fixed), 10**6
    source, sink, pixels = n, n + 1, np.arange(n)
    unary = np.where(fixed[:, None] == [1, 0], infinite, unary)
    tails = np.concatenate([np.full(n, source), pixels, *edges.T])
    heads = np.concatenate([pixels, np.full(n, sink), *edges.T[::-1]])
    sizes = np.concatenate([*unary.T[::-1], *costs.T]).clip(max=infinite).astype(np.int32)
    capacities = csr_array((sizes, (tails.astype(np.int32), heads.astype(np.int32))), shape=(n + 2, n + 2))
    left = capacities - maximum_flow(capacities, source, sink).flow
    return np.isin(pixels, breadth_first_order((left > 0).T, sink, return_predecessors=False))


@pytest.mark.compiled
@pytest.mark.parametrize("kind", ["edges", "patches", "stroke", "frame"])
@pytest.mark.parametrize("costs_are", ["equal", "noisy", "one-way", "partly infinite", "beside scores"])
def test_long_paths_give_the_smallest_sink_side(kind, costs_are):
    random, fixed, edges = np.random.default_rng(0), marks(kind, 120), grid_edges(120, 120)
    unary, costs = np.zeros((len(fixed), 2)), random.integers(1, 30, (len(edges), 2)).astype(float)
    if costs_are == "equal":
        costs[:] = 3
    elif costs_are == "one-way":
        costs[random.random(costs.shape) < 0.25] = 0
    elif costs_are == "partly infinite":
        costs[random.random(costs.shape) < 0.1] = np.inf
    elif costs_are == "beside scores":
        unary[random.random(unary.shape) < 0.01] = 2
    problem = fixed, unary, edges, costs
    assert np.array_equal(cut_states(*problem), smallest_sink_side(*problem))


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(4))
def test_long_paths_pass_variables_with_many_edges(seed):
    """Three variables are each joined to a whole column."""
    random, fixed = np.random.default_rng(seed), np.append(marks("edges", 120), [-1] * 3)
    spokes = [(120**2 + hub, 120 * row + 30 * (hub + 1)) for hub in range(3) for row in range(120)]
    edges = np.concatenate([grid_edges(120, 120), spokes])
    problem = fixed, np.zeros((len(fixed), 2)), edges, random.integers(0, 30, (len(edges), 2)).astype(float)
    assert np.array_equal(cut_states(*problem), smallest_sink_side(*problem))


@pytest.mark.compiled
@pytest.mark.parametrize("kind", ["edges", "patches", "stroke", "frame"])
@pytest.mark.parametrize("spread", [0.5, 3])
def test_long_paths_have_pymaxflows_energy(kind, spread):
    fixed, edges = marks(kind, 120), grid_edges(120, 120)
    costs = np.random.default_rng(0).lognormal(0, spread, (len(edges), 2))
    peer = maxflow.Graph[float]()
    peer.add_grid_tedges(peer.add_nodes(len(fixed)), 1e9 * (fixed == 0), 1e9 * (fixed == 1))
    peer.add_edges(*edges.T, *costs.T)
    first, second = cut_states(fixed, np.zeros((len(fixed), 2)), edges, costs)[edges.T]
    assert costs[first < second, 0].sum() + costs[first > second, 1].sum() == pytest.approx(peer.maxflow(), rel=1e-11)


@pytest.mark.parametrize("kind", ["edges", "patches", "stroke", "frame"])
@pytest.mark.parametrize("weight", [0.3, 0.7])
def test_rounding_does_not_choose_among_cuts_of_equally_many_edges(kind, weight):
    fixed, edges = marks(kind, 40), grid_edges(40, 40)
    unary = np.ones((len(fixed), 2))
    graph = marked_graph(fixed, unary)
    graph.add_potts(edges, weight)
    expected = smallest_sink_side(fixed, unary, edges, np.ones((len(edges), 2)))
    assert np.array_equal(graph.decode(method="cut").states, expected)


@pytest.mark.compiled
def test_a_long_infinite_path_is_impossible():
    """The last row ties its two marks together, and the rows before it have long finite paths."""
    fixed, edges = marks("edges", 120), grid_edges(120, 120)
    costs = np.ones((len(edges), 2))
    costs[(edges >= 119 * 120).all(axis=1)] = np.inf
    with pytest.raises(ValueError, match="impossible"):
        cut_states(fixed, np.zeros((len(fixed), 2)), edges, costs)


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("as_table", [False, True])
def test_repeated_edges_are_summed_and_a_repulsive_one_is_refused(size, as_table):
    listed = Listed([size] * 3)
    listed.add([[0], [1], [2]], np.eye(size)[[0, 1, 1]] * [[1], [0.5], [2]])
    listed.add_potts([[0, 1], [1, 2]], [-1, 0.1])
    with pytest.raises(ValueError, match=r'edge \[0, 1\].*"bp"'):
        listed.graph.decode(method="cut")
    listed.add([[1, 0]], 3 * np.eye(size) + np.arange(size) / 9) if as_table else listed.add_potts([[1, 0]], 3)
    assert listed.graph.decode(method="cut").score == pytest.approx(listed.scores().max())


@pytest.mark.parametrize(
    ("variables", "table"),
    [
        ([0, 1], -(np.subtract.outer(range(3), range(3)) ** 2)),
        ([0, 1], np.where(np.eye(3), 0, -np.inf)),
        ([3, 4], [[0, 0], [0, -np.inf]]),
        ([0, 3], np.zeros((3, 2))),
        ([0, 1, 2], np.zeros((3, 3, 3))),
    ],
)
def test_factors_that_suit_no_cut(variables, table):
    graph = FactorGraph([3, 3, 3, 2, 2])
    graph.add_factors([variables], table)
    with pytest.raises(ValueError, match='"bp"'):
        graph.decode(method="cut")
    with pytest.raises(ValueError, match="no probabilities"):
        graph.infer(method="cut")


@pytest.mark.parametrize("sizes", [[], [1], [2], [5, 2, 1]])
def test_no_edges(sizes):
    graph = FactorGraph(sizes)
    for variable, size in enumerate(sizes):
        graph.add_factors([[variable]], np.arange(size))
    best = graph.decode(method="cut")
    assert (best.states.tolist(), best.exact) == ([size - 1 for size in sizes], True)


@pytest.mark.once
def test_a_graph_crf_predicts_by_cuts():
    X, y = noisy_grids(6)
    X = [Graph(x.node_features, {**x.factors, "corner": Factors([[0]])}) for x in X]
    crf = GraphCRF(c2=1, loss="pseudo-likelihood").fit(X, map(np.ravel, y))
    for found, exact in zip(crf.predict(X, method="cut"), crf.model_.predict(X, method="exact"), strict=True):
        assert np.array_equal(found, exact)
    stripes = [np.indices(labels.shape)[0].ravel() % 2 for labels in y]
    with pytest.raises(ValueError, match=r'graph 0: .*"bp"'):
        crf.fit(X, stripes).predict(X, method="cut")
