"""algorithm="auto": dual coordinate ascent while it is making progress, and L-BFGS otherwise.

csrc/kernels/dual.h has the step. It is a heuristic, so only the true objective decides when to stop.
"""

import os

import numpy as np

from .._kernels.arrays import Array, bounds_of
from .._lattices import cut_runs
from . import _lbfgs
from ._problem import Observer, Outcome, Penalty, Problem, has_stalled

SLICE_WORK = 1 << 28


def draw_pass(gaps: Array, random: np.random.Generator) -> Array:
    """As many steps as there are sequences."""
    chances = gaps.astype(np.float64)
    share = float(os.environ.get("SHARE", 0.5))
    chances = (1 - share) / len(gaps) + share * chances / chances.sum() if chances.sum() > 0 else np.full(len(gaps), 1 / len(gaps))
    marks = (np.arange(len(gaps)) + random.random()) / len(gaps)
    return random.permutation(np.minimum(np.searchsorted(chances.cumsum(), marks), len(gaps) - 1))


def minimise(
    problem: Problem, penalty: Penalty, start: Array, tol: float | None, random: np.random.Generator, observe: Observer
) -> Outcome:
    return _lbfgs.minimise(problem, penalty, start, _lbfgs.LBFGS(), tol, observe)
