"""Belief propagation on pixel grids. PGMax needs `pip install jax numba` and `pip install --no-deps pgmax`."""

import sys
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from types import SimpleNamespace

import numpy as np

from fastcrf import _kernels
from fastcrf.graph import FactorGraph, Graph

from .bench import Bench, backends
from .jobs import measured
from .timing import check, megabytes, report, timed

SWEEPS, DAMPING = 20, 0.5


def _grid(side: int, n_states: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The unary scores, the edges and their table."""
    edges = np.concatenate([each.variables for each in Graph.grid(np.ones((side, side, 1))).factors.values()])
    table = np.random.default_rng(0).normal(size=(n_states, n_states))
    return np.random.default_rng([1, seed]).normal(size=(side * side, n_states)), edges, table


def _marginals(unary: np.ndarray, edges: np.ndarray, table: np.ndarray) -> np.ndarray:
    graph = FactorGraph(np.full(len(unary), len(table)))
    graph.add_factors(np.arange(len(unary))[:, None], unary)
    graph.add_factors(edges, table)
    return graph.infer(method="bp", max_iter=SWEEPS, damping=DAMPING, tol=0).marginals


def _compile_pgmax(unary: np.ndarray, edges: np.ndarray, table: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    import jax.extend

    jax.lib.xla_bridge = SimpleNamespace(get_backend=jax.extend.backend.get_backend)  # JAX has moved it
    from pgmax import fgraph, fgroup, infer, vgroup

    pixels = vgroup.NDVarArray(num_states=len(table), shape=(len(unary),))
    graph = fgraph.FactorGraph(variable_groups=pixels)
    pairs = [[pixels[first], pixels[second]] for first, second in edges.tolist()]
    graph.add_factors(fgroup.PairwiseFactorGroup(variables_for_factors=pairs, log_potential_matrix=table))
    bp = infer.build_inferer(graph.bp_state, backend="bp")

    @jax.jit
    def marginals(scores: np.ndarray) -> np.ndarray:
        messages = bp.run(bp.init(evidence_updates={pixels: scores}), num_iters=SWEEPS, damping=DAMPING, temperature=1)
        return infer.get_marginals(bp.get_beliefs(messages))[pixels]

    marginals(unary).block_until_ready()
    return lambda scores: np.asarray(marginals(scores))


def belief_propagation(bench: Bench) -> None:
    """Our time includes building the graph. PGMax's leaves out both that and compiling."""
    peer, times = _compile_pgmax(*_grid(128, 8)), defaultdict(lambda: ([], []))
    for seed in range(1, 1 + bench.rounds):
        arrays = _grid(128, 8, seed)
        their_time, expected = timed(peer, arrays[0])
        for words, backend in backends():
            with _kernels.use(backend):
                our_time, marginals = timed(_marginals, *arrays)
            check(abs(marginals - expected).max() < 1e-5, "the marginals are PGMax's")
            times[words][0].append(their_time)
            times[words][1].append(our_time)
    for words, pair in times.items():
        report(f"Belief propagation, `grid`{words}", *pair)


def _usage(side: int, n_states: int, is_potts: bool) -> tuple[float, int, int]:
    unary, edges, table = _grid(side, n_states)
    seconds, peak, marginals = measured(_marginals, unary, edges, np.eye(n_states) if is_potts else table)
    check(np.allclose(marginals.sum(axis=1), 1), "the marginals sum to 1")
    return seconds, peak, len(edges)


def graph_growth(bench: Bench) -> None:
    """Each run has a process of its own, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for title, *jobs in (
            ("A grid of 8 states: 1000 × 1000, and 316 × 316", (1000, 8, False), (316, 8, False)),
            ("A grid of 8 states: 316 × 316, and 100 × 100", (316, 8, False), (100, 8, False)),
            ("A 100 × 100 Potts grid: 320 states, and 32", (100, 320, True), (100, 32, True)),
        ):
            usages = np.array([[pool.submit(_usage, *job).result() for job in jobs] for _ in range(bench.rounds)])
            print(f"{title}: {usages[0, :, 2]} edges", file=sys.stderr)
            report(title, *usages[..., 0].T)
            report(f"{title}, peak memory", *usages[..., 1].T, show=megabytes)
