"""Decides which weights exist, and numbers the attributes so that the ones worth a dense row come first."""

from typing import NamedTuple

import numpy as np

from ..._core.arrays import Array, bounds_of, gather_runs, owners_of
from ..._kernels.contract.chain import Support
from ..._kernels.contract.text import Entries
from ..._model.parameters import most_dense_rows
from ...training._objective import weight_scale_of
from .counting import AttributeCounts, slices_of

MAX_WEIGHTS = 2_000_000_000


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
    is_full = np.full(n_attributes, all_full)
    is_full[pinned] = True
    sizes = np.where(is_full, n_columns, np.diff(pair_starts))
    is_kept = ((counts >= min_count) | (np.arange(n_attributes) < n_old)) & (sizes > 0)
    is_kept[pinned] = True
    n_weights = int(sizes[is_kept].sum())
    if n_weights > MAX_WEIGHTS:
        raise ValueError(f"the model would have over {MAX_WEIGHTS:,} weights: raise min_count, or leave all_states off")

    # Roughly the cycles that a dense row saves in a pass. A sparse one costs a mispredicted branch and its weights at
    # each use; a dense one costs its vectors at each use, and is cleared and copied once.
    vectors = -(-n_columns // 16)
    saving = counts * (12 + 2 * sizes - 2 * vectors) - 25 * vectors
    saving[pinned] = np.iinfo(saving.dtype).max
    leading = np.flatnonzero(is_kept & (saving > 0))
    n_dense = min(len(leading), most_dense_rows(n_weights, n_columns))
    leading = leading[np.argsort(-saving[leading], kind="stable")][: max(n_dense, len(pinned))]
    is_kept[leading] = False
    order = np.concatenate([leading, np.flatnonzero(is_kept)])  # the rest stay in the data's order, which caches like
    rank = np.full(n_attributes, -1, np.int32)
    rank[order] = np.arange(len(order))

    starts = bounds_of(sizes[order])
    columns = np.empty(starts[-1], np.int32)
    is_listed = np.repeat(~is_full[order], sizes[order])
    columns[is_listed] = pairs[gather_runs(pair_starts, order[~is_full[order]])[0]] % n_columns
    columns[~is_listed] = np.tile(np.arange(n_columns, dtype=np.int32), is_full[order].sum())
    weight_scale = None if largest is None else weight_scale_of(largest[order], sizes[order])
    return Arrangement(order, rank, Support(starts, columns, n_dense), weight_scale)


def pairs_of(support: Support, n_columns: int) -> Array:
    """List each weight's pair of an attribute and a column, numbered as in AttributeCounts."""
    return owners_of(support.starts) * n_columns + support.columns


def renumber(entries: Entries, rank: Array) -> Entries:
    """Renumber the entries in place, and drop those that have no weights or the value 0."""
    _, ids, values = entries
    rank = np.append(rank, np.int32(-1))
    counts = np.diff(entries.offsets)
    size = 0
    for first, last, listed in slices_of(entries):
        renumbered = rank.take(ids[listed])
        is_kept = (renumbered >= 0) if values is None else (renumbered >= 0) & (values[listed] != 0)
        if not is_kept.all():
            counts[first:last] = np.diff(bounds_of(is_kept)[entries.offsets[first : last + 1] - listed.start])
            renumbered = renumbered[is_kept]
        ids[size : size + len(renumbered)] = renumbered
        if values is not None:
            values[size : size + len(renumbered)] = values[listed][is_kept]
        size += len(renumbered)
    if values is not None:
        values = None if (values[:size] == 1).all() else values[:size]
    return Entries(bounds_of(counts), ids[:size], values)
