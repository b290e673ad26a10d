"""The contract's `ends` and `likelihood` in NumPy, for kernels that take only a plain lattice."""

from collections.abc import Callable

import numpy as np

from .._core.arrays import Array, ends_of, owners_of
from .contract.chain import Lattice, Likelihood

# From a lattice and a weight for each sequence: log Z, the weighted marginals, and the weighted sum of pair marginals.
Expectations = Callable[[Lattice, Array], tuple[Array, Array, Array]]


def _top_emissions(emissions: Array) -> Array:
    tops = emissions.max(axis=1, keepdims=True)
    return np.where(tops > -np.inf, tops, 0)


def with_ends(lattice: Lattice, ends: Array | None) -> Lattice:
    """Add the start and end scores, if there are any, to the emissions of each sequence's first and last token.

    Each token's top emission becomes 0 first, so that a huge one cannot round the other scores away.
    """
    if ends is None:
        return lattice
    with np.errstate(over="ignore"):  # the most negative float, used as a mask, becomes -inf
        emissions = lattice.emissions - _top_emissions(lattice.emissions)
        for tokens, scores in zip(ends_of(lattice.bounds), ends, strict=True):
            emissions[tokens] += scores
    return lattice._replace(emissions=emissions)


def path_scores(lattice: Lattice, path: Array) -> Array:
    """Score each sequence's path, in float64."""
    tokens = np.arange(len(path))
    before = np.roll(path, 1)
    where = (tokens, before, path) if lattice.transitions.ndim == 3 else (before, path)
    steps = lattice.transitions[where].astype(np.float64)
    steps[ends_of(lattice.bounds)[0]] = 0
    scores = steps + lattice.emissions[tokens, path]
    return np.bincount(owners_of(lattice.bounds), scores, len(lattice.bounds) - 1).astype(np.float64)


def log_ratio(part: Array, whole: Array) -> Array:
    """Compute log(part / whole) from their logs. It is never above 0, and is -inf where the part is empty."""
    return np.minimum(part - np.where(whole > -np.inf, whole, 0), 0)


def likelihood(
    expectations: Expectations, given: Lattice, ends: Array, path: Array | None, weights: Array | None
) -> Likelihood:
    """Compute each path's log-probability, or -log Z without a path, and with `weights` the weighted sum's gradients.

    A score's gradient is how often the path uses it, less how often the model expects to.
    """
    lattice = with_ends(given, ends)
    owners = owners_of(lattice.bounds)
    n_sequences = len(lattice.bounds) - 1
    log_z, d_emissions, d_transitions = expectations(lattice, np.zeros(n_sequences) if weights is None else -weights)
    if path is None:
        values = -log_z - np.bincount(owners, _top_emissions(given.emissions).ravel(), n_sequences)
    else:
        values = log_ratio(path_scores(lattice, path), log_z)
    if weights is None:
        return Likelihood(values)
    if path is not None:
        followers = np.flatnonzero(np.diff(owners) == 0) + 1
        with np.errstate(invalid="ignore"):  # an infinite weight, as from a loss scale that overflowed
            d_emissions[np.arange(len(path)), path] += weights[owners]
            np.add.at(d_transitions, (path[followers - 1], path[followers]), weights[owners[followers]])
    return Likelihood(values, d_emissions, d_transitions)
