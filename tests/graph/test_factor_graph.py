"""Inference on factor graphs, against enumeration and against the reference backend."""

import pickle
import re
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from fastcrf import _kernels, chain
from fastcrf.graph import FactorGraph, _engine
from tests.support import graphs
from tests.support.graphs import Listed, draw_table, grid_edges, marginals_of

pytestmark = pytest.mark.both_sides
KINDS = [(1, 0), (1, 0.15), (300, 0), (1e6, 0.1)]  # the scale of the scores, and the share that is -inf


def assert_answers(listed, evidence, tolerance, **settings):
    """Returns whether the evidence was possible."""
    scores = listed.scores(evidence)
    if scores.max() == -np.inf:
        for query in (listed.graph.infer, listed.graph.decode):
            with pytest.raises(ValueError, match=r"impossible: the factors leave variable \d no state"):
                query(evidence, **settings)
        return False
    result, best = listed.graph.infer(evidence, **settings), listed.graph.decode(evidence, **settings)
    assert result.converged
    assert result.log_partition == pytest.approx(logsumexp(scores), rel=tolerance, abs=tolerance)
    assert_allclose(np.concatenate(result.marginals), np.concatenate(marginals_of(scores)), atol=tolerance)
    assert best.score == pytest.approx(scores.max()) == scores[*best.states]
    return True


def random_evidence(listed, random):
    return {v: random.integers(listed.sizes[v]) for v in random.permutation(7)[: random.integers(5)]}


@pytest.mark.parametrize(("scale", "holes"), KINDS)
def test_the_junction_tree_agrees_with_enumeration(scale, holes):
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(25):
        listed = graphs.loopy(random, scale, holes)
        outcomes.add(assert_answers(listed, random_evidence(listed, random), 1e-8, method="exact"))
    assert outcomes == {True, not holes}


@pytest.mark.parametrize(("scale", "holes"), KINDS)
@pytest.mark.parametrize(("tol", "damping", "tolerance"), [(1e-6, 0, 2e-4), (1e-12, 0.3, 1e-7)])
@pytest.mark.every_backend
def test_flooding_is_exact_on_trees(scale, holes, tol, damping, tolerance, monkeypatch):
    monkeypatch.setattr(_engine.InferenceEngine, "_is_forest", lambda _: False)
    random = np.random.default_rng(1)
    for _ in range(8):
        listed = graphs.tree(random, scale, holes)
        assert_answers(listed, random_evidence(listed, random), tolerance, method="bp", tol=tol, damping=damping)


@pytest.mark.every_backend
def test_results_say_how_they_were_found():
    listed, ring = graphs.tree(np.random.default_rng(2)), FactorGraph([2] * 5)
    assert assert_answers(listed, None, 1e-10, method="bp", max_iter=1)
    assert listed.graph.infer(method="bp")[2:] == listed.graph.decode(method="bp")[2:] == (True, True, 0)
    ring.add_factors([[0, 1], [1, 2], [2, 0]], [[1, 0], [0.5, 2]])  # fewer factors than variables, yet no forest
    assert ring.infer().exact and ring.decode().exact
    assert ring.infer(method="bp")[2:4] == (False, True)
    assert ring.infer(method="bp", max_iter=2)[2:] == ring.decode(method="bp", max_iter=2)[2:] == (False, False, 2)


def busy_graph(random, scale, holes):
    """Groups that fill several vectors and end in a part of one, for every path of the kernel."""
    graph, sizes = FactorGraph([2] * 20 + [5] * 20 + [9] * 20), (2, 5, 9)
    for kinds in ([0, 0], [1, 2], [2, 2], [0, 1, 0], [1], [2]):
        for count in ((), (37,)):
            variables = np.array([random.permutation(20)[: len(kinds)] for _ in range(37)]) + 20 * np.array(kinds)
            tables = draw_table(random, (*count, *(sizes[kind] for kind in kinds)), scale, holes)
            tables[..., *[0] * len(kinds)] = 0  # so that one assignment is allowed
            graph.add_factors(variables, tables)
            graph.add_potts([40 + random.permutation(20)[:2] for _ in range(19)], random.normal(0, scale, 19))
    graph.add_potts(20 + grid_edges(4, 5), -scale)
    return graph


@pytest.mark.compiled
@pytest.mark.parametrize(("scale", "holes"), [(0.3, 0), (0.3, 0.02), (30, 0), (1e4, 0)])
@pytest.mark.parametrize("tol", [0, 1e-9])
@pytest.mark.every_backend
def test_each_sweep_is_the_reference_s(scale, holes, tol):
    graph = busy_graph(np.random.default_rng(3), scale, holes)
    settings = {"evidence": {3: 0, 47: 0}, "method": "bp", "max_iter": 4, "tol": tol, "damping": 0.25}
    result, best = graph.infer(**settings), graph.decode(**settings)
    with _kernels.use("reference"):
        expected, expected_best = graph.infer(**settings), graph.decode(**settings)
    assert_allclose(np.concatenate(result.marginals), np.concatenate(expected.marginals), atol=1e-8 if tol else 1e-4)
    assert result.log_partition == pytest.approx(expected.log_partition, rel=1e-10 if tol else 1e-5)
    assert_array_equal(best.states, expected_best.states)


@pytest.mark.compiled
def test_the_elimination_order_is_the_reference_s():
    random = np.random.default_rng(4)
    for n_factors in range(10, 100, 8):
        graph, trees = FactorGraph([2] * 40), []
        for arity in (2, 3):
            graph.add_factors([random.permutation(40)[:arity] for _ in range(n_factors // arity)], np.ones([2] * arity))
        for name in (_kernels.backend(), "reference"):
            with _kernels.use(name), graph._engine({5: 1}, "exact") as (engine, _):
                trees.append((engine.tree.width, engine.tree.entries))
        assert trees[0] == trees[1]


@pytest.mark.every_backend
def test_weak_loops_are_nearly_exact():
    random, listed = np.random.default_rng(5), Listed([3] * 9)
    listed.add(np.arange(9)[:, None], random.normal(size=(9, 3)))
    listed.add(grid_edges(3, 3), random.normal(0, 0.3, (12, 3, 3)))
    assert assert_answers(listed, {0: 2}, 2e-3, method="bp")


def test_a_potts_table_is_recognised():
    listed = Listed([4] * 6)
    listed.add(grid_edges(2, 3), np.where(np.eye(4), -np.inf, 0.5))
    listed.add([[0, 5]], np.diag([1.0, 1, 1, 2]))
    assert [group.kind.name for group, _ in listed.graph._groups] == ["POTTS", "TABLE"]
    assert assert_answers(listed, None, 1e-10)


@pytest.mark.compiled
@pytest.mark.every_backend
def test_potts_factors_need_no_table():
    graph = FactorGraph([200_000] * 4)  # a table would take 320 GB
    graph.add_potts(grid_edges(2, 2), 20.0)
    assert graph.infer({0: 77}, max_iter=30).marginals.argmax(axis=1).tolist() == [77] * 4


@pytest.mark.every_backend
def test_max_product_breaks_ties_in_step():
    graph = FactorGraph([2] * 30)
    graph.add_potts(edges := grid_edges(5, 6), -np.inf)
    best = graph.decode(method="bp")
    assert best.score == 0
    assert (np.diff(best.states[edges]) != 0).all()


@pytest.mark.every_backend
def test_max_product_returns_nothing_forbidden():
    graph = FactorGraph([2] * 3)
    graph.add_potts([[0, 1], [1, 2], [2, 0]], -np.inf)
    with pytest.raises(ValueError, match="found no allowed assignment"):
        graph.decode(method="bp")
    with pytest.raises(ValueError, match="every assignment is impossible"):
        graph.decode()


@pytest.mark.every_backend
def test_loops_of_hard_constraints_do_not_overflow():
    graph = FactorGraph([2] * 8)
    graph.add_factors(list(combinations(range(8), 2)), [[0, -np.inf], [-np.inf, 0]])
    graph.add_factors([[0]], [0, 1])
    result = graph.infer(method="bp", max_iter=1000, damping=0)
    assert result.converged
    assert result.log_partition == pytest.approx(1, abs=1e-3)  # the Bethe estimate counts only the best assignment


@pytest.mark.compiled
def test_a_long_chain_and_a_large_star_are_exact():
    random, n = np.random.default_rng(6), 50_000
    emissions, table = random.normal(size=(n, 3)), random.normal(size=(3, 3))
    line, star = FactorGraph([3] * n), FactorGraph([3] * n)
    for graph, firsts in ((line, np.arange(n - 1)), (star, np.zeros(n - 1, int))):
        graph.add_factors(np.arange(n)[:, None], emissions)
        graph.add_factors(np.column_stack([firsts, np.arange(1, n)]), table)
    assert_allclose(line.infer().marginals, chain.marginals(emissions, table), atol=1e-9)
    assert_array_equal(line.decode().states, chain.viterbi(emissions, table)[0])
    hub = emissions[0] + logsumexp(emissions[1:, None] + table, axis=2).sum(axis=0)
    assert star.infer().log_partition == pytest.approx(logsumexp(hub), rel=1e-12)


@pytest.mark.parametrize(
    ("edges", "named"), [(list(combinations(range(40), 2)), "has width 39"), (list(combinations(range(90), 2)), "89")]
)
def test_a_wide_graph_is_refused(edges, named):
    graph = FactorGraph([2] * 90)
    graph.add_potts(edges, 0.01)
    with pytest.raises(ValueError, match=f"too much memory.*{named}.*limit"):
        graph.infer(method="exact")
    assert graph.infer()[2:4] == (False, True)
    assert graph.infer(dict.fromkeys(range(5, 90), 0), "exact").exact  # evidence narrows it


@pytest.mark.every_backend
def test_graphs_with_nothing_in_them():
    assert FactorGraph([]).infer() == ([], 0, True, True, 0)
    assert FactorGraph([]).decode(method="bp").states.tolist() == []
    graph = FactorGraph([2, 1, 4])
    graph.add_factors(np.zeros((0, 2), int), np.zeros((2, 2)))
    assert pickle.loads(pickle.dumps(graph)).infer().log_partition == pytest.approx(np.log(8))


@pytest.mark.once
def test_factors_are_copied():
    graph, variables, table = FactorGraph([2, 2]), np.array([[0, 1]], np.int32), np.array([[0.0, 1], [0, 0]])
    graph.add_factors(variables, table)
    variables[:], table[:] = 10**9, np.nan
    assert graph.decode().states.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("call", "arguments", "message"),
    [
        ("add_factors", ([[0, 1], [0, 4]], np.zeros((2, 2))), "factor 1: there is no variable 4"),
        ("add_factors", ([[-1, 1]], np.zeros((2, 2))), "factor 0: there is no variable -1"),
        ("add_factors", ([[2**32, 1]], np.zeros((2, 2))), "factor 0: there is no variable 4294967296"),
        ("add_factors", ([[0, 1], [1, 1]], np.zeros((2, 2))), "factor 1: it lists variable 1 twice"),
        ("add_factors", ([[0, 1], [1, 2]], np.zeros((2, 2))), "factor 1: its variables have [2, 3] states"),
        ("add_factors", ([[0, 2]], np.zeros((3, 2))), "factor 0, on [0, 2], needs (2, 3), or (1, 2, 3)"),
        ("add_factors", ([[0, 1]] * 2, [np.eye(2), [[0, 0], [np.nan, 0]]]), "log_potentials[1, 1, 0] is nan"),
        ("add_factors", ([[0]], [0, np.inf]), "log_potentials[1] is inf"),
        ("add_factors", ([[0]], ["1", "2"]), "log_potentials must hold real numbers"),
        ("add_factors", ([0, 1], np.zeros((2, 2))), "as in [[0, 1]]"),
        ("add_factors", ([[0.5, 1]], np.zeros((2, 2))), "variables must hold integers"),
        ("add_factors", ([[0], [0, 1]], np.zeros(2)), "variables has rows of unequal lengths"),
        ("add_potts", ([[1, 2]], 1), "Potts needs an equal pair"),
        ("add_potts", ([[0, 1]], [1, 2]), "must be one number or 1"),
        ("add_potts", ([[0, 1]], np.nan), "weights is nan"),
        ("infer", ({4: 0},), "evidence: there is no variable 4"),
        ("infer", ({2: 3},), "evidence: variable 2 has no state 3"),
        ("decode", ({2: -1},), "evidence: variable 2 has no state -1"),
        ("infer", ([1, 0],), "evidence must map"),
        ("infer", ({3: 0},), "the evidence {3: 0} is impossible: the factors leave variable 3 no state"),
        ("infer", (None, "gibbs"), "method must be"),
        ("infer", (None, "bp", 0), "max_iter must be"),
        ("decode", (None, "bp", 5, 1), "damping must be"),
    ],
)
@pytest.mark.once
def test_bad_input_is_located_and_changes_nothing(call, arguments, message):
    graph = FactorGraph([2, 2, 3, 2])
    graph.add_factors([[3]], [-np.inf, 0])
    with pytest.raises(ValueError, match=re.escape(message)):
        getattr(graph, call)(*arguments)
    assert graph.infer().log_partition == pytest.approx(np.log(12))


@pytest.mark.parametrize(
    ("sizes", "message"), [([2, 0], "variable 1 has 0"), (3, "must list"), ([2.5], "integers"), ([2**62] * 4, "in all")]
)
@pytest.mark.once
def test_bad_cardinalities(sizes, message):
    with pytest.raises(ValueError, match=message):
        FactorGraph(sizes)


@pytest.mark.once
def test_a_table_past_the_limit_is_refused_before_any_copy():
    """A copy would take 8 TB."""
    with pytest.raises(ValueError, match="a table has more than"):
        FactorGraph([10**4] * 3).add_factors([[0, 1, 2]], np.broadcast_to(np.float32(0), [10**4] * 3))
