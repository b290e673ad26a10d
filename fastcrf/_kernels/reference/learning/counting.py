"""The passes over a corpus's entries that come before training."""

import numpy as np

from ...._core.arrays import Array, bounds_of, gather_runs, owners_of


def tally(
    offsets: Array, ids: Array, column_bounds: Array, columns: Array, n_columns: int, counts: Array, seen: Array | None
) -> None:
    rows = ids[offsets[0] : offsets[-1]] + np.int64(1)
    np.add.at(counts, rows, 1)
    if seen is not None:
        places, n_shown = gather_runs(column_bounds, owners_of(offsets))
        bits = np.repeat(rows, n_shown) * n_columns + columns[places]
        np.bitwise_or.at(seen, bits // 8, (1 << bits % 8).astype(np.uint8))


def list_bits(seen: Array) -> Array:
    return np.flatnonzero(np.unpackbits(seen, bitorder="little"))


def list_columns(pairs: Array, pair_starts: Array, order: Array, starts: Array, n_columns: int) -> Array:
    is_full = np.diff(starts) == n_columns
    is_listed = np.repeat(~is_full, np.diff(starts))
    columns = np.empty(starts[-1], np.int32)
    columns[is_listed] = pairs[gather_runs(pair_starts, order[~is_full])[0]] % n_columns
    columns[~is_listed] = np.tile(np.arange(n_columns), is_full.sum())
    return columns


def renumber(offsets: Array, ids: Array, values: Array | None, rank: Array) -> Array:
    listed = slice(offsets[0], offsets[-1])
    renumbered = rank[ids[listed] + 1]
    is_kept = (renumbered >= 0) if values is None else (renumbered >= 0) & (values[listed] != 0)
    ids[listed][: is_kept.sum()] = renumbered[is_kept]
    if values is not None:
        values[listed][: is_kept.sum()] = values[listed][is_kept]
    return np.diff(bounds_of(is_kept)[offsets - offsets[0]])
