"""Decides which weights exist, and numbers the attributes so that the ones worth a dense row come first."""

from typing import NamedTuple

import numpy as np

from ... import _kernels
from ..._core.arrays import Array, bounds_of, owners_of
from ..._kernels.contract.chain import Support
from ..._kernels.contract.text import Entries
from ..._model.parameters import most_dense_rows
from ...training._objective import weight_scale_of
from .counting import AttributeCounts, slices_of, team_for

MAX_WEIGHTS = 2_000_000_000
ROW_CYCLES = 50  # that a vector of a dense row costs in a pass, beside its uses


class Arrangement(NamedTuple):
    """An arrangement says which weights one factor has, and in what order its attributes come."""

    order: Array  # the ids that are kept, in their new order
    rank: Array  # each id's new number, or -1
    support: Support
    weight_scale: Array | None  # see Objective.weight_scale


def arrange(
    seen: AttributeCounts, all_full: bool | Array, n_columns: int, min_count: int, n_old: int, pinned: Array
) -> Arrangement:
    """Choose one factor's attributes, their order, and the columns in which each has weights.

    An attribute has weights at its pairs, or in every column where `all_full` says so. The `pinned` ones always have
    them in every column, and stay first. The first `n_old` attributes are an earlier model's, and stay however rare.
    """
    counts, pairs, largest = seen
    n_attributes = len(counts)
    pair_starts = bounds_of(np.bincount(pairs // n_columns, minlength=n_attributes))
    sizes = np.diff(pair_starts).astype(np.int32)
    sizes[np.broadcast_to(all_full, n_attributes)] = sizes[pinned] = n_columns
    is_kept = counts >= min_count
    is_kept[:n_old] = True
    is_kept &= sizes > 0
    is_kept[pinned] = True
    n_weights = int(sizes.sum(where=is_kept, dtype=np.int64))
    if n_weights > MAX_WEIGHTS:
        raise ValueError(f"the model would have over {MAX_WEIGHTS:,} weights: raise min_count, or leave all_states off")

    # Roughly the cycles that a dense row saves in a pass. A sparse one costs a mispredicted branch and its weights at
    # each use; a dense one costs its vectors at each use, and is cleared and copied once.
    vectors = -(-n_columns // 16)
    saving = counts.astype(np.float32)
    saving *= 2 * sizes + (12 - 2 * vectors)
    saving[pinned] = np.inf
    leading = np.flatnonzero(is_kept & (saving > ROW_CYCLES * vectors))
    n_dense = min(len(leading), most_dense_rows(n_weights, n_columns))
    leading = leading[np.argsort(-saving[leading], kind="stable")][: max(n_dense, len(pinned))]
    del saving
    is_kept[leading] = False
    # The rest stay in the data's order, which caches like.
    order = np.concatenate([leading, np.flatnonzero(is_kept)], dtype=np.int32)
    rank = np.full(n_attributes, -1, np.int32)
    rank[order] = np.arange(len(order), dtype=np.int32)

    starts = bounds_of(sizes[order])
    columns = _kernels.current().learning.list_columns(pairs, pair_starts, order, starts, n_columns)
    weight_scale = None if largest is None else weight_scale_of(largest[order], sizes[order])
    return Arrangement(order, rank, Support(starts, columns, n_dense), weight_scale)


def pairs_of(support: Support, n_columns: int) -> Array:
    """List each weight's pair of an attribute and a column, numbered as in AttributeCounts."""
    return owners_of(support.starts) * n_columns + support.columns


def renumber(entries: Entries, rank: Array, n_jobs: int | None = 1) -> Entries:
    """Renumber the entries in place, and drop those that have no weights or the value 0."""
    offsets, ids, values = entries
    rank = np.concatenate([[-1], rank], dtype=np.int32)
    kernels = _kernels.current().learning
    slices = list(slices_of(entries))

    def renumber_slice(run: tuple[int, int, slice]) -> Array:
        n_kept = kernels.renumber(offsets[run[0] : run[1] + 1], ids, values, rank)
        return n_kept.astype(np.min_scalar_type(n_kept.max(initial=0)))

    with team_for(entries, n_jobs) as team:
        counts = team.map(renumber_slice, slices)
    size = 0
    for (_, _, listed), n_kept in zip(slices, (int(each.sum()) for each in counts), strict=True):
        for array in (ids, values):
            if array is not None and size < listed.start:
                array[size : size + n_kept] = array[listed][:n_kept]
        size += n_kept
    if values is not None:
        values = None if (values[:size] == 1).all() else values[:size]
    return Entries(offsets if size == len(ids) else bounds_of(np.concatenate(counts)), ids[:size], values)
