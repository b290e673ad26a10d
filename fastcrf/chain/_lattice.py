"""Queries that are composed from the kernels, on lattices that are already checked."""

from collections.abc import Iterator

import numpy as np

from .. import _kernels
from .._core.arrays import Array, group_runs, locate
from .._core.errors import InputError
from .._kernels.contract.chain import Answer, Lattice, Query
from .._kernels.likelihood import path_scores

SLICE_WORK = 1 << 25  # tokens x labels squared in one call to a kernel, so that Ctrl-C is prompt
# Sums of scores up to these cannot overflow.
LARGEST_FLOAT32 = 1e30
LARGEST_FLOAT64 = 1e290

PATH = Query(path=True)
LOG_Z = Query(log_z=True)
MARGINALS = Query(marginals=True)


def infer(lattice: Lattice, query: Query) -> Answer:
    return _kernels.current().chain.infer(lattice, query)


def slices(lattice: Lattice) -> Iterator[Lattice]:
    emissions, transitions, bounds = lattice
    for first, last in group_runs(bounds, max(SLICE_WORK // emissions.shape[1] ** 2, 256)):
        tokens = slice(bounds[first], bounds[last])
        steps = transitions[tokens] if transitions.ndim == 3 else transitions
        yield Lattice(emissions[tokens], steps, bounds[first : last + 1] - bounds[first])


def widened(lattice: Lattice) -> Lattice:
    return Lattice(np.asarray(lattice.emissions, float), np.asarray(lattice.transitions, float), lattice.bounds)


def masked(lattice: Lattice, log_mask: Array | None) -> Lattice:
    return lattice if log_mask is None else lattice._replace(emissions=lattice.emissions + log_mask)


def no_path(sequence: int) -> InputError:
    return InputError("every label sequence is forbidden", sequence)


def require_paths(path: Array, bounds: Array, first: int = 0) -> Array:
    """Return decoded labels as they are, or raise if some sequence had no path. Errors count sequences from `first`."""
    if path.size and path[path.argmin()] < 0:  # on a short path, min takes five times as long
        raise no_path(first + locate(bounds, path.argmin())[0])
    return path


def require_finite(log_z: Array, first: int = 0) -> Array:
    if log_z.size and log_z.min() == -np.inf:
        raise no_path(first + int(log_z.argmin()))
    return log_z


def ranked_scores(lattice: Lattice, paths: Array) -> Array:
    """Score the kernels' k x N best paths. The result is k x B, with -inf for the missing ones."""
    scores = np.array([path_scores(lattice, path) for path in paths])
    filled = np.diff(lattice.bounds) > 0
    scores[1:, ~filled] = -np.inf
    scores[:, filled] = np.where(paths[:, lattice.bounds[:-1][filled]] < 0, -np.inf, scores[:, filled])
    return np.minimum.accumulate(scores)  # paths that tie may round either way


def log_alpha(lattice: Lattice) -> Array:
    return _kernels.current().chain.prefixes(lattice) + lattice.emissions


def log_beta(lattice: Lattice) -> Array:
    """Run the backward recursion, as the prefixes of the reversed chain."""
    emissions, transitions, bounds = lattice
    steps = np.roll(transitions[::-1], 1, axis=0) if transitions.ndim == 3 else transitions
    mirrored = (emissions[::-1], steps.swapaxes(-1, -2), bounds[-1] - bounds[::-1])
    return _kernels.current().chain.prefixes(Lattice(*map(np.ascontiguousarray, mirrored)))[::-1]
