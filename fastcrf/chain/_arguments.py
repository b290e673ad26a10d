"""From users' score arrays to a checked lattice."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array, bounds_of, ends_of
from .._core.checks import as_array
from .._core.limits import MAX_LABELS
from .._kernels.contract.chain import Lattice
from ._lattice import LARGEST_FLOAT32, LARGEST_FLOAT64


def _as_scores(name: str, given: ArrayLike, *shapes: tuple[int, ...]) -> tuple[Array, float]:
    """Check an array of scores, and return it with its largest score."""
    scores = as_array(given, name, "iuf")
    if shapes and scores.shape not in shapes:
        raise ValueError(f"{name} has shape {scores.shape}; expected {' or '.join(map(str, shapes))}")
    top = float(scores.max()) if scores.size else 0.0
    if not top <= LARGEST_FLOAT64:
        where = np.argwhere(~(scores.astype(float) <= LARGEST_FLOAT64))[0].tolist()
        raise ValueError(f"{name}{where} is {scores[tuple(where)]}; a score is -inf or at most {LARGEST_FLOAT64}")
    return scores, top


def _as_bounds(lengths: ArrayLike | None, n_tokens: int) -> Array:
    listed = as_array([n_tokens] if lengths is None else lengths, "lengths")
    is_valid = listed.ndim == 1 and (listed.dtype.kind in "iu" or not listed.size)
    if not is_valid or ((listed < 0) | (listed > n_tokens)).any() or listed.sum() != n_tokens:
        raise ValueError(f"lengths must be a list of integers, none negative, that sum to the {n_tokens} tokens")
    return bounds_of(listed.astype(np.int64))


def as_lattice(emissions: Any, transitions: Any, lengths: Any, start: Any, end: Any) -> Lattice:
    """Check users' score arrays, and make a lattice of them. The start and end scores become part of the emissions."""
    emissions, top = _as_scores("emissions", emissions)
    if emissions.ndim != 2 or not 0 < emissions.shape[1] <= MAX_LABELS:
        raise ValueError(f"emissions has shape {emissions.shape}; expected (tokens, 1 to {MAX_LABELS} labels)")
    n_tokens, n_labels = emissions.shape
    transitions, top_step = _as_scores("transitions", transitions, (n_labels,) * 2, (n_tokens, n_labels, n_labels))
    bounds = _as_bounds(lengths, n_tokens)
    tops = [top, top_step]
    additions = []
    for name, given, tokens in zip(("start", "end"), (start, end), ends_of(bounds), strict=True):
        if given is not None:
            scores, top = _as_scores(name, given, (n_labels,))
            additions.append((tokens, scores))
            tops.append(top)
    dtype = np.float32 if emissions.dtype == np.float32 and max(tops) < LARGEST_FLOAT32 else np.float64
    with np.errstate(over="ignore"):  # the most negative float, used as a mask, becomes -inf
        emissions = np.array(emissions, dtype, order="C") if additions else np.ascontiguousarray(emissions, dtype)
        for tokens, scores in additions:
            emissions[tokens] += scores
        return Lattice(emissions, np.ascontiguousarray(transitions, dtype), bounds)
