"""The engine for the CPU: fastcrf's kernels, on NumPy views of the tensors."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .. import _kernels
from .._core.arrays import Array, bounds_of, ends_of
from .._core.threads import ThreadTeam
from .._kernels.contract.chain import Answer, Lattice, Likelihood, Query
from .._kernels.likelihood import with_ends
from .._labels.spans import Span, SpanSpelling
from ..chain._lattice import LARGEST_FLOAT32, LARGEST_FLOAT64, MARGINALS, PATH
from ._chains import NO_TAG, Chains, Gradients

# The work that is worth another thread, in tokens x labels squared. It is large because torch's own threads spin while
# they are idle, and so compete for the cores.
THREAD_WORK = 1 << 25


def _zero_bad_scores(scores: Array) -> tuple[Array, Array]:
    """Convert the scores to float64, with 0 for each that is NaN or too large, and mark which those are."""
    scores = scores.astype(np.float64)
    is_bad = ~(scores < LARGEST_FLOAT64)
    return np.where(is_bad, 0, scores), is_bad


class Packed:
    """Packed rows are some of a batch as a lattice, with their tokens end to end. Without padding, that is a view.

    A row that has a NaN or +inf score, or a bad tag, is `broken`. The kernels see a zero in that place, and the row's
    results are then replaced by NaN or NO_TAG.
    """

    def __init__(self, chains: Chains, rows: slice) -> None:
        padded, mask, transitions, start, end = (tensor.detach().numpy() for tensor in chains)
        self.kernels = _kernels.current().chain
        self.rows = rows
        self.mask = mask[rows]
        self.is_full = self.mask.all()  # whether there is no padding
        self.lengths = np.full(len(self.mask), mask.shape[1]) if self.is_full else self.mask.sum(axis=1)
        self.bounds = bounds_of(self.lengths)
        self.broken = np.zeros(len(self.lengths), bool)
        emissions = self.pack(padded)
        shared = np.concatenate([transitions, start[None], end[None]])
        largest = LARGEST_FLOAT32 if padded.dtype == np.float32 else LARGEST_FLOAT64
        if not (emissions.max(initial=0) < largest and shared.max() < largest):
            # Scores that are only too large for float32 are fine in float64.
            emissions, bad_emissions = _zero_bad_scores(emissions)
            shared, bad_shared = _zero_bad_scores(shared)
            self._break_rows(bad_emissions.any(axis=1) | bad_shared.any())
        self.ends = shared[-2:]
        self.lattice = Lattice(emissions, shared[:-2], self.bounds)

    def _break_rows(self, is_bad_token: Any) -> None:
        self.broken |= np.diff(bounds_of(is_bad_token)[self.bounds]) > 0

    def _pack_tags(self, tags: Tensor) -> Array:
        path = self.pack(tags.numpy())
        is_bad = path.view(np.uint64) >= self.ends.shape[1]  # so is a negative one
        if is_bad.any():
            self._break_rows(is_bad)
            return np.where(is_bad, 0, path)
        return path

    def pack(self, padded: Array) -> Array:
        """Take the entries of these rows' N tokens from the whole batch's B x T x ... array."""
        if self.is_full:
            return np.ascontiguousarray(padded[self.rows]).reshape(self.mask.size, *padded.shape[2:])
        return padded[self.rows][self.mask]

    def pad(self, values: Array, padding: int) -> Array:
        """Spread the N tokens' values over these rows, with padding. It is the reverse of `pack`."""
        shape = (*self.mask.shape, *values.shape[1:])
        if self.is_full:
            return values.reshape(shape)
        padded = np.full(shape, padding, values.dtype)
        padded[self.mask] = values
        return padded

    def pad_paths(self, paths: Array) -> Array:
        """Turn the kernels' N or n x N labels into B x T or B x T x n."""
        if self.broken.any() or paths.min(initial=0) < 0:
            paths = np.where((paths < 0) | np.repeat(self.broken, self.lengths), NO_TAG, paths)
        return self.pad(paths.T.astype(np.int64), NO_TAG)

    def nan_where_broken(self, values: Array) -> Array:
        """Set the values of the broken rows to NaN, in place. `values` has one for each row."""
        values[self.broken] = np.nan
        return values

    def infer(self, query: Query) -> Answer:
        return self.kernels.infer(self.lattice, query, self.ends)

    def likelihood(self, tags: Tensor | None, weights: Tensor | None) -> Likelihood:
        path = None if tags is None else self._pack_tags(tags)
        shares = None if weights is None else self.nan_where_broken(weights.detach().numpy()[self.rows].astype(float))
        found = self.kernels.likelihood(self.lattice, self.ends, path, shares)
        self.nan_where_broken(found.values)
        return found

    def whole_lattice(self) -> Lattice:
        return with_ends(self.lattice, self.ends)


def _map_rows(chains: Chains, work: Callable[[Packed], Any]) -> list[Any]:
    """Share the rows out among threads, and return each thread's result in order."""
    n_rows, n_tokens, n_labels = chains.emissions.shape
    n_worthwhile = n_rows * n_tokens * n_labels**2 // THREAD_WORK
    n_threads = min(torch.get_num_threads(), n_rows, n_worthwhile)
    if n_threads <= 1:
        return [work(Packed(chains, slice(None)))]
    cuts = [n_rows * number // n_threads for number in range(n_threads + 1)]
    parts = [slice(first, last) for first, last in pairwise(cuts)]
    with ThreadTeam(n_threads) as team:
        return team.run(lambda number: work(Packed(chains, parts[number])))


def _concatenated(parts: Sequence[Array], dtype: torch.dtype) -> Tensor:
    """Join the threads' rows into one tensor."""
    whole = np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.concatenate(parts)
    tensor = torch.from_numpy(whole)
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


def _summed(parts: Sequence[Array], dtype: torch.dtype) -> Tensor:
    """Sum the threads' gradients for a parameter that all rows share."""
    return _concatenated([sum(parts[1:], parts[0])], dtype)


def log_likelihood(chains: Chains, tags: Tensor | None) -> Tensor:
    return _concatenated(_map_rows(chains, lambda packed: packed.likelihood(tags, None).values), chains.emissions.dtype)


def gradients(chains: Chains, tags: Tensor | None, weights: Tensor) -> Gradients:
    def work(packed: Packed) -> tuple[Array, ...]:
        values, d_emissions, d_transitions = packed.likelihood(tags, weights)
        with np.errstate(invalid="ignore"):  # an infinite weight, as from a loss scale that overflowed
            d_start, d_end = (d_emissions[tokens].sum(axis=0) for tokens in ends_of(packed.bounds))
        return values, packed.pad(d_emissions, 0), d_transitions, d_start, d_end

    values, d_emissions, d_transitions, d_start, d_end = zip(*_map_rows(chains, work), strict=True)
    dtype = chains.emissions.dtype
    return (
        _concatenated(values, dtype),
        _concatenated(d_emissions, dtype),
        _summed(d_transitions, dtype),
        _summed(d_start, dtype),
        _summed(d_end, dtype),
    )


def viterbi(chains: Chains) -> Tensor:
    def work(packed: Packed) -> Array:
        return packed.pad_paths(packed.infer(PATH).path)

    return _concatenated(_map_rows(chains, work), torch.int64)


def marginals(chains: Chains) -> Tensor:
    def work(packed: Packed) -> Array:
        table = packed.infer(MARGINALS).marginals
        table[np.repeat(packed.broken, packed.lengths)] = np.nan
        return packed.pad(table, 0)

    return _concatenated(_map_rows(chains, work), chains.emissions.dtype)


def entropy(chains: Chains) -> Tensor:
    def work(packed: Packed) -> Array:
        return packed.nan_where_broken(packed.kernels.entropy(packed.whole_lattice()))

    return _concatenated(_map_rows(chains, work), chains.emissions.dtype)


def top_k(chains: Chains, k: int) -> Tensor:
    """Find the k best paths, as B x T x k."""

    def work(packed: Packed) -> Array:
        return packed.pad_paths(packed.kernels.top_k(packed.whole_lattice(), k))

    return _concatenated(_map_rows(chains, work), torch.int64)


def sample(chains: Chains, uniforms: Tensor) -> Tensor:
    """Draw n paths, as B x T x n, from as many random numbers between 0 and 1."""

    def work(packed: Packed) -> Array:
        draws = np.ascontiguousarray(packed.pack(uniforms.numpy()).T)
        return packed.pad_paths(packed.kernels.sample(packed.whole_lattice(), draws))

    return _concatenated(_map_rows(chains, work), torch.int64)


def spans(chains: Chains, spelling: SpanSpelling) -> tuple[Tensor, list[list[Span]]]:
    """Find the best tags, and their spans."""

    def work(packed: Packed) -> tuple[Array, list[list[Span]]]:
        answer = packed.infer(Query(path=True, spans=spelling.rules))
        return packed.pad_paths(answer.path), spelling.list_spans(answer)

    paths, parts = zip(*_map_rows(chains, work), strict=True)
    return _concatenated(paths, torch.int64), [row for part in parts for row in part]
