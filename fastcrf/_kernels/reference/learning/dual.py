"""The steps of dual ascent, which csrc/learning/dual.h explains."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...._core.arrays import Array, gather_runs
from ...contract.chain import Structure
from ...contract.learning import Corpus
from ...group_descent import shrink
from ..chain.lattice import posterior
from ..chain.scoring import score

TINY = 1e-9  # keeps the logarithms finite


class Comparison(NamedTuple):
    """It compares one block's marginals with the model's. The moves lead from the first to the second."""

    moves: Array
    pair_moves: Array
    end: Array  # the model's marginals, or what stands in for them where a label is unknown
    entropy: float  # of the model, times the sample weight


def _entropy_slope(end: Array, moves: Array, share: float) -> tuple[float, float]:
    """Give the entropy's slope, a share of the way along the moves, and minus its derivative."""
    reached = np.maximum(end + TINY + (share - 1) * moves, TINY)
    return float((moves * np.log((end + TINY) / reached)).sum()), float((moves**2 / reached).sum())


def _step_share(end: Array, moves: Array, gap: float, stiffness: float) -> float:
    """Find roughly where the entropy's slope is share * stiffness, by Newton's method on the share's logarithm."""
    share = gap / (gap + stiffness)
    for _ in range(4):
        slope, curvature = _entropy_slope(end, moves, share)
        ratio = (slope - share * stiffness) / (share * (curvature + stiffness))
        share = share * (1 + ratio) if ratio > 0 else share / (1 - ratio)
        if share >= 1 or abs(ratio) < 0.2:
            break
    return min(share, 1)


class DualAscent:
    def __init__(self, structure: Structure, corpus: Corpus, blocks: Array, buckets: Array, responses: Array) -> None:
        self.structure = structure
        self.corpus = corpus
        self.blocks = blocks
        self.sample_weight = corpus.sample_weight[blocks[:, 0]]
        weight_buckets = np.repeat(buckets.astype(int), np.diff(structure.group_starts()))
        self.thresholds, self.gains = responses[weight_buckets].T
        self.order = np.argsort(-weight_buckets, kind="stable")
        self.held: dict[int, tuple[Array, Array]] = {}  # residuals of the tokens, and of the pairs
        self.surplus = np.zeros(structure.size)
        self.gaps = np.zeros(len(blocks), np.float32)
        self.entropies = np.zeros(len(blocks))

    def _live(self, blocks: Array) -> Iterator[int]:
        lengths = np.diff(self.corpus.batch.bounds[self.blocks[blocks]]).ravel()
        return iter(blocks[lengths * self.sample_weight[blocks] > 0].tolist())

    def _compare(self, block: int) -> Comparison:
        corpus = self.corpus
        sequences = np.arange(*self.blocks[block])
        tokens = gather_runs(corpus.batch.bounds, sequences)[0]
        weights = shrink(self.surplus, self.thresholds) * self.gains
        free, _, edges = score(self.structure, weights, corpus.batch, sequences)
        clamped = free._replace(emissions=free.emissions + corpus.log_mask(tokens, self.structure.n_labels))
        by = "token" if edges else "sequence"
        log_z, model, pairs = posterior(free, by)
        _, observed, observed_pairs = posterior(clamped, by)
        held, held_pairs = self.held.setdefault(block, (np.zeros_like(model), np.zeros_like(pairs)))
        moves = model - observed - held
        end = np.where(corpus.gold[tokens, None] < 0, np.max([model, observed, 2 * moves], axis=0), model)
        counted = ((model, free.emissions), (pairs, np.broadcast_to(free.transitions, pairs.shape)))
        entropy = log_z.sum() - sum(counts[counts > 0] @ scores[counts > 0] for counts, scores in counted)
        return Comparison(moves, pairs - observed_pairs - held_pairs, end, self.sample_weight[block] * entropy)

    def _counts(self, block: int, of_tokens: Array, of_pairs: Array) -> Array:
        """Compute how much these marginals add to each weight's expected count."""
        counts = np.zeros(self.structure.size)
        _, states, edges = score(self.structure, counts, self.corpus.batch, np.arange(*self.blocks[block]))
        parts = self.structure.split(counts)
        states.add_gradient(of_tokens, parts.states)
        if edges:
            edges.add_gradient(of_pairs, parts.edges)
        parts.transitions[:] = of_pairs.sum(axis=0) * (1 if self.corpus.free_steps is None else self.corpus.free_steps)
        return counts

    def _move(self, block: int, found: Comparison, share: float) -> None:
        held, held_pairs = self.held[block]
        held += share * found.moves
        held_pairs += share * found.pair_moves
        self.entropies[block] += share * (found.entropy - self.entropies[block])

    def _step(self, block: int, damping: float) -> None:
        moves, pair_moves, end, _ = found = self._compare(block)
        sample_weight = self.sample_weight[block]
        change = self._counts(block, moves, pair_moves)

        self.gaps[block] = sample_weight * max(gap := _entropy_slope(end, moves, 0)[0], 0)
        if not gap > 0:
            return
        if (shared := (moves[1:] * moves[:-1]).sum()) > 0:
            damping *= 1 - shared / (moves**2).sum()
        share = _step_share(end, moves, gap, sample_weight * (change**2 @ self.gains) / damping)
        self._move(block, found, share)
        self.surplus -= share * sample_weight * change

    def steps(self, blocks: Array, damping: float) -> None:
        for block in self._live(blocks):
            self._step(block, damping)

    def adopt(self, blocks: Array) -> None:
        for block in self._live(blocks):
            self._move(block, self._compare(block), 1)

    def recount(self, blocks: Array) -> None:
        for block in self._live(blocks):
            if block in self.held:
                self.surplus -= self.sample_weight[block] * self._counts(block, *self.held[block])

    def load(self, surplus: Array) -> None:
        self.surplus[self.order[: len(surplus)]] = surplus

    def store(self, surplus: Array) -> None:
        surplus[:] = self.surplus[self.order[: len(surplus)]]
