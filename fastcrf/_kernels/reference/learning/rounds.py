"""Passes of dual ascent on several threads, which merge their changes after each round."""

import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError

import numpy as np

from ...._core.arrays import Array
from ...contract.learning import DualAscent


class DualRounds:
    def __init__(self, ascents: Sequence[DualAscent], shares: Array, n_merged: Sequence[int], damping: float) -> None:
        self.ascents = ascents
        self.shares = shares
        self.n_merged = n_merged
        self.damping = damping
        self.changes = np.zeros((len(ascents), len(shares)), np.float32)
        self.barrier = threading.Barrier(len(ascents))

    def abort(self) -> None:
        self.barrier.abort()

    def _wait(self) -> None:
        try:
            self.barrier.wait()
        except threading.BrokenBarrierError:
            raise CancelledError from None

    def run(self, number: int, blocks: Array, bounds: Array, start: Array, surplus: Array) -> None:
        ascent = self.ascents[number]
        merged = start * self.shares
        ascent.load(merged)
        for listed, count in zip(np.split(blocks, bounds[1:-1]), self.n_merged, strict=True):
            ascent.steps(listed, self.damping)
            ascent.store(self.changes[number, :count])
            self.changes[number, :count] -= merged[:count]
            self._wait()
            total = self.changes[:, :count].sum(axis=0)
            self._wait()
            merged[:count] += total * self.shares[:count]
            ascent.load(merged[:count])
            if number == 0:
                surplus[:count] += total
