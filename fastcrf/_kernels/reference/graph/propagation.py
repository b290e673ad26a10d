"""Loopy belief propagation, in logs and always in float64."""

from itertools import pairwise
from typing import Any

import numpy as np

from ...._core.arrays import Array
from ...contract.graph import Beliefs, Contradiction, GraphScores
from .factors import DenseFactors, log_sum
from .topology import Topology

POLISH_PASSES = 10


def minus(a: Array, b: Any) -> Array:
    """Subtract b from a, so that -inf stays -inf."""
    return a - np.where(a > -np.inf, b, 0)


class Propagation:
    def __init__(self, topology: Topology, scores: GraphScores, maximise: bool, precise: bool, floor: float) -> None:
        self.starts = topology.starts
        self.unary = scores.unary
        self.maximise = maximise
        self.floor = floor
        self.groups = topology.dense_factors(scores)
        self.messages = [[np.zeros((len(group.variables), n)) for n in group.shape] for group in self.groups]

    def totals(self) -> Array:
        totals = self.unary.copy()
        for group, messages in zip(self.groups, self.messages, strict=True):
            for axis, message in enumerate(messages):
                np.add.at(totals, group.cells(self.starts, axis), message)
        return totals

    def cavities(self, totals: Array, group: DenseFactors, messages: list[Array]) -> list[Array]:
        """Compute each variable's total without the factor's own message, shaped to line up with the tables."""
        axes = range(1, len(messages) + 1)
        return [
            np.expand_dims(minus(totals[group.cells(self.starts, axis - 1)], message), [a for a in axes if a != axis])
            for axis, message in zip(axes, messages, strict=True)
        ]

    def sweep(self, n_sweeps: int, damping: float, tol: float) -> tuple[int, bool]:
        for n_made in range(1, n_sweeps + 1):
            totals = self.totals()
            is_settled = True
            if len(totals) and np.maximum.reduceat(totals, self.starts[:-1]).min() == -np.inf:
                return n_made, True
            for group, messages in zip(self.groups, self.messages, strict=True):
                cavities = self.cavities(totals, group, messages)
                for axis, old in enumerate(messages):
                    joint = group.tables + sum(cavities[:axis] + cavities[axis + 1 :])
                    others = tuple(1 + a for a in range(len(messages)) if a != axis)
                    sent = joint.max(axis=others) if self.maximise else log_sum(joint, others)
                    sent = minus(sent, sent.max(axis=1, keepdims=True))
                    sent = np.where(sent > -np.inf, np.maximum(sent, self.floor), sent)
                    is_settled &= np.allclose(old, sent, rtol=tol, atol=tol)
                    messages[axis] = damping * old + (1 - damping) * sent if damping else sent
            if is_settled:
                return n_made, True
        return n_sweeps, False

    def beliefs(self, of_factors: bool) -> Beliefs:
        totals = self.totals()
        expected = []
        sums = np.logaddexp.reduceat(totals, self.starts[:-1]) if len(totals) else totals
        if (sums == -np.inf).any():
            raise Contradiction(int(sums.argmin()))
        totals = totals - np.repeat(sums, np.diff(self.starts))
        log_z = sums.sum()
        for group, messages in zip(self.groups, self.messages, strict=True):
            joint = group.tables + sum(self.cavities(totals, group, messages))
            axes = tuple(range(1, joint.ndim))
            wholes = log_sum(joint, axes)
            if (wholes == -np.inf).any():
                raise Contradiction(int(group.variables[wholes.argmin(), 0]))
            log_z += wholes.sum()
            expected.append(group.fold(np.exp(joint - np.expand_dims(wholes, axes))))
        return Beliefs(float(log_z), GraphScores(np.exp(totals), expected if of_factors else []))

    def decode(self) -> Array:
        states = np.full(len(self.starts) - 1, -1, np.int32)
        links: list[list[tuple[Array, Array, int, Array]]] = [[] for _ in states]
        for group, messages in zip(self.groups, self.messages, strict=True):
            for factor, scope in enumerate(group.variables):
                for axis, v in enumerate(scope):
                    links[v].append((group.tables[factor], scope, axis, messages[axis][factor]))
        for _ in range(1 + POLISH_PASSES):
            before = states.copy()
            for v, (first, last) in enumerate(pairwise(self.starts)):
                scores = self.unary[first:last].copy()
                for table, scope, axis, message in links[v]:
                    others = np.delete(states[scope], axis)
                    scores += np.moveaxis(table, axis, -1)[*others] if (others >= 0).all() else message
                if states[v] < 0 or scores.max() > scores[states[v]]:
                    states[v] = scores.argmax()
            if (states == before).all():
                break
        return states
