"""A move of alpha-expansion, by a maximum flow along shortest paths."""

from collections import defaultdict, deque
from itertools import pairwise
from math import inf

import numpy as np

from ...._core.arrays import Array
from ...contract.graph import Edges

SOURCE = -1
SINK = -2
Capacities = dict[int, dict[int, float]]  # from, to


def _ways_to_sink(capacities: Capacities) -> dict[int, int]:
    """Map each node that can reach the sink to the next node on a shortest way."""
    following = {SINK: SINK}
    queue = deque([SINK])
    while queue and SOURCE not in following:
        node = queue.popleft()
        for other in capacities[node]:
            if other not in following and capacities[other][node] > 0:
                following[other] = node
                queue.append(other)
    return following


def _sink_side(capacities: Capacities) -> list[int] | None:
    """Find the nodes on the sink's side of a minimum cut, or return None if every cut is infinite."""
    while SOURCE in (following := _ways_to_sink(capacities)):
        path = [SOURCE]
        while path[-1] != SINK:
            path.append(following[path[-1]])
        flow = min(capacities[tail][head] for tail, head in pairwise(path))
        if flow == inf:
            return None
        for tail, head in pairwise(path):
            capacities[tail][head] -= flow
            capacities[head][tail] += flow
    return [node for node in following if node != SINK]


class Expansion:
    def __init__(self, starts: Array, unary: Array, edges: Edges) -> None:
        self.unary = np.split(unary, starts[1:])[:-1]
        self.edges = []  # each with its table
        for number, (u, v) in enumerate(edges.ends.tolist()):
            size = len(self.unary[u])
            start = -1 if edges.table_starts is None else edges.table_starts[number]
            table = edges.weights[number] * np.eye(size) if start < 0 else edges.tables[start : start + size**2]
            self.edges.append((u, v, table.reshape(size, size)))

    def _score(self, states: Array) -> float:
        own = sum(scores[state] for scores, state in zip(self.unary, states, strict=True))
        return own + sum(table[states[u], states[v]] for u, v, table in self.edges)

    def _capacities(self, alpha: int, states: Array) -> Capacities:
        """Build the network in which a cut costs what the score loses if the sink's side moves to alpha."""
        capacities: Capacities = defaultdict(lambda: defaultdict(float))

        def join(tail: int, head: int, capacity: float) -> None:
            capacities[tail][head] += max(capacity, 0)
            capacities[head][tail] += 0

        losses = [
            scores[state] - scores[alpha] if alpha < len(scores) and scores[alpha] > -inf else inf
            for scores, state in zip(self.unary, states, strict=True)
        ]
        for u, v, table in self.edges:
            if alpha < len(table):
                (stay, only_v), (only_u, both) = table[np.ix_([states[u], alpha], [states[v], alpha])]
                # Any part of the loss of moving v alone may go to v's terminal, if neither arc becomes negative.
                part = np.clip(0, only_u - both, max(stay - only_v, only_u - both))
                losses[u] += stay - both - part
                losses[v] += part
                join(u, v, stay - only_v - part)
                join(v, u, both - only_u + part)
        for node, loss in enumerate(losses):
            join(SOURCE, node, loss)
            join(node, SINK, -loss)
        return capacities

    def expand(self, alpha: int, states: Array) -> int:
        moving = _sink_side(self._capacities(alpha, states))
        if moving is None:
            return -1
        moved = states.copy()
        moved[moving] = alpha
        if self._score(moved) <= self._score(states) > -inf:
            return 0
        n_moved = int((moved != states).sum())
        states[:] = moved
        return n_moved
