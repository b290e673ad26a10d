"""The steps of dual ascent, which csrc/learning/dual.h explains."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...._core.arrays import Array, bounds_of, gather_runs
from ...contract.chain import Lattice, Structure
from ...contract.learning import PART_MARGIN, Corpus
from ...contract.text import Entries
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
    def __init__(
        self, structure: Structure, corpus: Corpus, blocks: Array, buckets: Array, responses: Array, is_compact: bool
    ) -> None:
        self.structure = structure
        self.corpus = corpus
        self.blocks = blocks
        self.sample_weight = corpus.sample_weight[blocks[:, 0]]
        weight_buckets = np.repeat(buckets.astype(int), np.diff(structure.group_starts()))
        self.thresholds, self.gains = responses[weight_buckets].T
        self.order = np.argsort(-weight_buckets, kind="stable")
        n_labels, lengths = structure.n_labels, np.diff(blocks[:, 2:]).ravel()
        n_matrices = np.diff(blocks[:, :2]).ravel() if structure.edges is None else lengths
        self.held_bounds = bounds_of(np.column_stack([lengths * n_labels, n_matrices * n_labels**2]).ravel())
        self.held = np.zeros(self.held_bounds[-1])
        self.surplus = np.zeros(structure.size)
        self.gaps = np.zeros(len(blocks), np.float32)
        self.entropies = np.zeros(len(blocks))

    def _live(self, blocks: Array) -> Iterator[int]:
        return iter(blocks[np.diff(self.blocks[blocks, 2:]).ravel() * self.sample_weight[blocks] > 0].tolist())

    def _held(self, block: int) -> tuple[Array, Array]:
        """Give a block's residuals of the tokens, and of the pairs."""
        start, middle, end = self.held_bounds[2 * block : 2 * block + 3]
        n_labels = self.structure.n_labels
        return self.held[start:middle].reshape(-1, n_labels), self.held[middle:end].reshape(-1, n_labels, n_labels)

    def _own(self, block: int) -> slice:
        """Place a block's own tokens among those of its sequences."""
        return slice(*self.blocks[block, 2:] - self.corpus.batch.bounds[self.blocks[block, 0]])

    def _lattices(self, block: int) -> tuple[Lattice, Lattice]:
        """Score a block's sequences, freely and under their labels."""
        sequences = np.arange(*self.blocks[block, :2])
        tokens = gather_runs(self.corpus.batch.bounds, sequences)[0]
        weights = shrink(self.surplus, self.thresholds) * self.gains
        free = score(self.structure, weights, self.corpus.batch, sequences)[0]
        return free, free._replace(emissions=free.emissions + self.corpus.log_mask(tokens, self.structure.n_labels))

    def _of_part(self, lattice: Lattice, clamped: Lattice, own: slice) -> tuple[Array, Array]:
        """Find a part's marginals and the sum of its pairs', between the gold labels at the ends of its margins."""
        emissions = lattice.emissions.copy()
        for outer in (own.start - PART_MARGIN, own.stop + PART_MARGIN - 1):
            if 0 < outer < len(emissions) - 1:
                emissions[outer] = clamped.emissions[outer]
        _, marginals, pairs = posterior(lattice._replace(emissions=emissions), "token")
        return marginals[own], pairs[own].sum(axis=0, keepdims=True)

    def _compare(self, block: int) -> Comparison:
        free, clamped = self._lattices(block)
        own, entropy = self._own(block), 0.0
        if own != slice(0, len(free.emissions)):
            (model, pairs), (observed, observed_pairs) = (self._of_part(each, clamped, own) for each in (free, clamped))
        else:
            by = "token" if self.structure.edges else "sequence"
            log_z, model, pairs = posterior(free, by)
            _, observed, observed_pairs = posterior(clamped, by)
            counted = ((model, free.emissions), (pairs, np.broadcast_to(free.transitions, pairs.shape)))
            entropy = log_z.sum() - sum(counts[counts > 0] @ scores[counts > 0] for counts, scores in counted)
        held, held_pairs = self._held(block)
        moves = model - observed - held
        is_unknown = self.corpus.gold[slice(*self.blocks[block, 2:]), None] < 0
        end = np.where(is_unknown, np.max([model, observed, 2 * moves], axis=0), model)
        return Comparison(moves, pairs - observed_pairs - held_pairs, end, self.sample_weight[block] * entropy)

    def _counts(self, block: int, of_tokens: Array, of_pairs: Array) -> Array:
        """Compute how much these marginals add to each weight's expected count."""
        counts = np.zeros(self.structure.size)
        lattice, states, edges = score(self.structure, counts, self.corpus.batch, np.arange(*self.blocks[block, :2]))
        parts = self.structure.split(counts)
        of_all_tokens = np.zeros_like(lattice.emissions)
        of_all_tokens[self._own(block)] = of_tokens
        states.add_gradient(of_all_tokens, parts.states)
        if edges:
            edges.add_gradient(of_pairs, parts.edges)
        parts.transitions[:] = of_pairs.sum(axis=0) * (1 if self.corpus.free_steps is None else self.corpus.free_steps)
        return counts

    def _move(self, block: int, found: Comparison, share: float) -> None:
        held, held_pairs = self._held(block)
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

    def plan(self, count: int) -> None:
        """The reference reads the entries themselves."""

    def steps(self, blocks: Array, damping: float) -> None:
        for block in self._live(blocks):
            self._step(block, damping)

    def adopt(self, blocks: Array) -> None:
        for block in self._live(blocks):
            self._move(block, self._compare(block), 1)

    def recount(self, blocks: Array) -> None:
        for block in self._live(blocks):
            self.surplus -= self.sample_weight[block] * self._counts(block, *self._held(block))

    def measure(self, blocks: Array) -> float:
        total = 0.0
        for block in self._live(blocks):
            free, clamped = (posterior(each, "sequence")[0].sum() for each in self._lattices(block))
            total += self.sample_weight[block] * (free - clamped)
        return total

    def restore_states(self, states: Entries) -> None:
        own = self.corpus.batch.states
        for first, end in own.offsets[self.blocks[:, 2:]].tolist():
            states.ids[first:end] = own.ids[first:end]
            if states.values is not None and own.values is not None:
                states.values[first:end] = own.values[first:end]

    def load(self, surplus: Array) -> None:
        self.surplus[self.order[: len(surplus)]] = surplus

    def store(self, surplus: Array) -> None:
        surplus[:] = self.surplus[self.order[: len(surplus)]]
