"""Variable elimination, and its reverse."""

import heapq
import math
from collections import defaultdict
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from ...._core.arrays import Array
from ...contract.graph import Beliefs, Contradiction, GraphScores
from .factors import log_sum
from .topology import Topology


class Potential(NamedTuple):
    """A potential is a table with an axis for each variable."""

    variables: list[int]
    values: Array

    def over(self, variables: list[int]) -> Array:
        """View the table with an axis for each of these variables, which include its own."""
        turned = self.values.transpose(np.argsort([variables.index(v) for v in self.variables]).astype(int))
        return np.expand_dims(turned, [axis for axis, v in enumerate(variables) if v not in self.variables])

    def summed_to(self, variables: list[int]) -> Array:
        kept = [v for v in self.variables if v in variables]
        total = self.values.sum(axis=tuple(axis for axis, v in enumerate(self.variables) if v not in variables))
        return Potential(kept, np.asarray(total)).over(variables)


class JunctionTree:
    """A junction tree has a clique for each variable: itself and its separator, or neighbours when it is eliminated."""

    def __init__(self, topology: Topology, fixed: Array, max_entries: float, max_fill: int) -> None:
        self.topology = topology
        self.starts = topology.starts
        self.fixed = np.array(fixed)
        self.sizes = np.where(self.fixed < 0, np.diff(self.starts), 1).tolist()
        self.separators: dict[int, list[int]] = {}  # in the order of elimination
        self.width = 0
        self.entries = 0.0
        self.is_whole = False
        near: list[set[int]] = [set() for _ in fixed]
        for scope in (scope for group in topology.groups for scope in group.variables.tolist()):
            for a, b in combinations(self.free(scope), 2):
                near[a].add(b)
                near[b].add(a)

        def key_of(v: int) -> tuple[int, int, int]:
            return math.comb(len(near[v]), 2) - sum(len(near[v] & near[a]) for a in near[v]) // 2, len(near[v]), v

        keys = list(map(key_of, range(len(near))))
        queue = sorted(keys)
        while queue:
            key = heapq.heappop(queue)
            fill, degree, v = key
            if v in self.separators or key != keys[v]:
                continue
            self.separators[v] = sorted(near[v])
            self.width = max(self.width, degree)
            self.entries += math.prod(float(self.sizes[a]) for a in (v, *near[v]))
            max_fill += 2 - fill
            if self.entries > max_entries or max_fill < 0:
                return
            for a in near[v]:
                near[a] |= near[v] - {a}
                near[a].remove(v)
            for a in near[v].union(*(near[a] for a in near[v] if fill)):
                keys[a] = key_of(a)
                heapq.heappush(queue, keys[a])
        self.is_whole = True

    def free(self, scope: list[int]) -> list[int]:
        return [v for v in scope if self.fixed[v] < 0]

    def cut(self, scope: list[int]) -> tuple[Any, ...]:
        return (*(slice(None) if self.fixed[v] < 0 else self.fixed[v] for v in scope), ...)

    def climb(
        self, scores: GraphScores, maximise: bool
    ) -> tuple[float, dict[int, Potential], dict[int, list[tuple[int, int]]]]:
        """Eliminate the variables in turn, passing messages towards the roots.

        The results are log Z; each clique's scores less the message that it sends; and each one's (group, factor)
        pairs.
        """
        places = {v: place for place, v in enumerate(self.separators)}
        inputs = defaultdict(list)
        owned = defaultdict(list)
        cliques = {}
        log_z = 0.0
        for number, group in enumerate(self.topology.dense_factors(scores)):
            for factor, scope in enumerate(group.variables.tolist()):
                owner = min(self.free(scope) or scope[:1], key=places.__getitem__)
                inputs[owner].append(Potential(self.free(scope), group.tables[factor][self.cut(scope)]))
                owned[owner].append((number, factor))
        for v, separator in self.separators.items():
            variables = [v, *separator]
            unary = Potential(self.free([v]), scores.unary[self.starts[v] : self.starts[v + 1]][self.cut([v])])
            values = np.zeros([self.sizes[a] for a in variables])
            for table in (unary, *inputs.pop(v, ())):
                values += table.over(variables)
            message = np.asarray(values.max(axis=0) if maximise else log_sum(values, (0,)))
            if (peak := message.max()) == -np.inf:
                raise Contradiction(v)
            log_z += peak
            cliques[v] = Potential(variables, values - np.nan_to_num(message, neginf=0))
            if separator:
                inputs[min(separator, key=places.__getitem__)].append(Potential(separator, message - peak))
        return float(log_z), cliques, owned

    def beliefs(self, scores: GraphScores, of_factors: bool) -> Beliefs:
        log_z, cliques, owned = self.climb(scores, False)
        places = {v: place for place, v in enumerate(self.separators)}
        groups = self.topology.dense_factors(scores) if of_factors else []
        marginals = np.zeros(self.starts[-1])
        totals = [np.zeros(group.tables.shape) for group in groups]
        for v, separator in reversed(self.separators.items()):
            given = cliques[min(separator, key=places.__getitem__)].summed_to(separator) if separator else 1
            joint = Potential(cliques[v].variables, np.exp(cliques[v].values) * given)
            cliques[v] = joint
            marginals[self.starts[v] : self.starts[v + 1]][self.cut([v])] = joint.summed_to(self.free([v]))
            if of_factors:
                for number, factor in owned[v]:
                    scope = groups[number].variables[factor].tolist()
                    totals[number][factor][self.cut(scope)] = joint.summed_to(self.free(scope))
        expected = [group.fold(total) for group, total in zip(groups, totals, strict=True)]
        return Beliefs(log_z, GraphScores(marginals, expected))

    def decode(self, scores: GraphScores) -> Array:
        cliques = self.climb(scores, True)[1]
        states = self.fixed.astype(np.int32)
        for v, separator in reversed(self.separators.items()):
            if states[v] < 0:
                states[v] = cliques[v].values[:, *states[separator]].argmax()
        return states
