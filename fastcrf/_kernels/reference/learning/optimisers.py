"""The steps of each optimiser."""

import numpy as np

from ...._core.arrays import Array, gather_runs
from ...contract.chain import Structure
from ...contract.learning import Corpus, DescentRule, MarginRule, Moments
from ...group_descent import GroupDescent
from ..chain.lattice import top_k
from ..chain.scoring import score
from .losses import ExactLoss


def chain_descent(
    structure: Structure, corpus: Corpus, weights: Array, rule: DescentRule, shares: Array, moments: Moments | None
) -> GroupDescent:
    starts = structure.group_starts()
    elements = np.arange(corpus.batch.vectors.sizes.sum() if corpus.batch.vectors else 0)  # every token has them all

    def occurrences(sequences: Array) -> Array:
        """List the groups that occur: the states' attributes, the edges', and the transitions once a sequence."""
        tokens = gather_runs(corpus.batch.bounds, sequences)[0]
        found = [np.tile(elements, len(tokens))]
        first_group = 0
        for factor, support in structure.by_factor().items():
            entries = corpus.batch.by_factor()[factor]
            found.append(first_group + entries.ids[gather_runs(entries.offsets, tokens)[0]])
            first_group += len(support.starts) - 1
        return np.concatenate([*found, np.full(len(sequences), first_group)])

    add_gradient = ExactLoss(structure, corpus).add_gradient
    if rule.shrinks_all(structure):  # all weights are one group, which occurs once in each sequence
        return GroupDescent(starts[[0, -1]], np.zeros_like, add_gradient, weights, rule, shares[-1:], moments)
    return GroupDescent(starts, occurrences, add_gradient, weights, rule, shares, moments)


class Margin:
    def __init__(self, structure: Structure, corpus: Corpus, weights: Array, rule: MarginRule) -> None:
        self.structure = structure
        self.corpus = corpus
        self.rule = rule
        self.weights = weights[: structure.size].astype(np.float64)
        self.variances = np.full(structure.size, float(rule.variance or 1))
        self.total = self.weights.copy()
        self.n_totalled = 1

    def steps(self, sequences: Array) -> float:
        loss = 0.0
        for sequence in sequences:
            if (sample_weight := self.corpus.sample_weight[sequence]) and np.diff(self.corpus.batch.bounds)[sequence]:
                loss += sample_weight * self.step(sequence, sample_weight)
                self.total = self.total + self.weights
                self.n_totalled = self.n_totalled + 1
        return float(loss)

    def step(self, sequence: int, sample_weight: float) -> float:
        rule = self.rule
        batch = self.corpus.batch
        one_hot = np.eye(self.structure.n_labels)
        lattice, states, edges = score(self.structure, self.weights, batch, np.array([sequence]))
        gold = one_hot[self.corpus.gold[batch.bounds[sequence] : batch.bounds[sequence + 1]]]
        best = one_hot[top_k(lattice, 1)[0]]
        if not (n_wrong := (gold > best).sum()):
            return 0
        pairs = gold[:-1, :, None] * gold[1:, None] - best[:-1, :, None] * best[1:, None]
        state_part, edge_part, transition_part = self.structure.split(change := np.zeros(self.structure.size))
        states.add_gradient(gold - best, state_part)
        if edges:
            edges.add_gradient(np.insert(pairs, 0, 0, axis=0), edge_part)
        transition_part += pairs.sum(axis=0) * (1 if self.corpus.free_steps is None else self.corpus.free_steps)
        if rule.is_perceptron:
            self.weights += sample_weight * change
            return n_wrong / len(gold)
        loss = n_wrong**rule.power - change @ self.weights
        slack = rule.slack / sample_weight
        if norm := change**2 @ self.variances:
            self.weights += min(sample_weight * rule.cap, loss / (norm + slack)) * self.variances * change
        if rule.variance:
            self.variances = 1 / (1 / self.variances + change**2 / slack)
        return loss

    def store(self, weights: Array) -> None:
        weights[: len(self.weights)] = self.total / self.n_totalled if self.rule.averaging else self.weights
