"""What a corpus shows of its attributes: how often each occurs, and with which labels."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..._core.arrays import NO_IDS, Array, bounds_of, distinct, gather_runs, group_runs
from ..._kernels.contract.learning import Corpus
from ..._kernels.contract.text import STATE, ChainFactor, Entries, TokenVectors
from ...training._objective import LARGE_VALUE

SLICE_ENTRIES = 1 << 17  # that are worked on at once


class AttributeCounts(NamedTuple):
    """Attribute counts say how often each of one factor's attributes occurs, and with which labels."""

    counts: Array  # each one's occurrences
    pairs: Array  # attribute * n_columns + column, sorted, for all that were seen together
    largest: Array | None = None  # each one's largest |value|; None if none is large

    @classmethod
    def unseen(cls, n_attributes: int, pairs: Array = NO_IDS) -> "AttributeCounts":
        return cls(np.zeros(n_attributes, np.int64), pairs)


def slices_of(entries: Entries) -> Iterator[tuple[int, int, slice]]:
    """Yield runs of tokens (first, last), each with the slice of its entries."""
    for first, last in group_runs(entries.offsets, SLICE_ENTRIES):
        yield first, last, slice(entries.offsets[first], entries.offsets[last])


def _seen_labels(corpus: Corpus, tokens: Array, n_labels: int) -> tuple[Array, Array]:
    """Count the labels that each token was seen with, and list those labels.

    An unknown label shows nothing, and a set shows each of its members.
    """
    gold = corpus.gold[tokens]
    if not len(corpus.choices):
        return np.ones(len(gold), np.int64), gold
    # Each label counts as a set of one, before the real sets.
    starts = np.concatenate([np.arange(n_labels), n_labels + corpus.choice_starts])
    members = np.concatenate([np.arange(n_labels), corpus.choices])
    codes = np.where(gold >= 0, gold, n_labels + ~gold)
    is_shown = (np.diff(starts)[codes] < n_labels) | (n_labels == 1)
    listed, counts = gather_runs(starts, codes[is_shown])
    all_counts = np.zeros(len(gold), np.int64)
    all_counts[is_shown] = counts
    return all_counts, members[listed]


def seen_columns(corpus: Corpus, factor: ChainFactor, tokens: Array, n_labels: int) -> tuple[Array, Array]:
    """Count the factor's columns that each token was seen with, and list those columns."""
    n_now, now = _seen_labels(corpus, tokens, n_labels)
    if factor is STATE:
        return n_now, now
    n_before, before = _seen_labels(corpus, tokens - 1, n_labels)
    listed, counts = gather_runs(bounds_of(n_now), np.repeat(np.arange(len(tokens)), n_before))
    return n_before * n_now, np.repeat(before, counts) * n_labels + now[listed]


def _list_pairs(corpus: Corpus, factor: ChainFactor, n_labels: int) -> Iterator[Array]:
    """Yield the pairs of an attribute and a column that occur, with repeats, a slice of the corpus at a time."""
    entries = corpus.batch.by_factor()[factor]
    for first, last, listed in slices_of(entries):
        n_seen, columns = seen_columns(corpus, factor, np.arange(first, last), n_labels)
        n_entries = np.diff(entries.offsets[first : last + 1])
        pairs = entries.ids[listed] * np.int64(factor.n_columns(n_labels))
        if (n_seen == 1).all():
            pairs += np.repeat(columns, n_entries)
        else:
            places, counts = gather_runs(bounds_of(n_seen), np.repeat(np.arange(last - first), n_entries))
            pairs = np.repeat(pairs, counts) + columns[places]
        yield pairs


def _find_pairs(corpus: Corpus, factor: ChainFactor, n_labels: int, n_attributes: int, known: Array) -> Array:
    """List the distinct pairs that occur or are `known`, in order.

    The id -1 stands for no attribute. Its pairs are negative, and are left out.
    """
    n_columns = factor.n_columns(n_labels)
    if n_attributes * n_columns <= 4 * len(corpus.batch.by_factor()[factor].ids):  # a table is no larger than the ids
        is_seen = np.zeros((n_attributes + 1) * n_columns, bool)
        for pairs in chain([known], _list_pairs(corpus, factor, n_labels)):
            is_seen[pairs] = True
        return np.flatnonzero(is_seen[:-n_columns])
    found = [known]
    for pairs in _list_pairs(corpus, factor, n_labels):
        found.append(distinct(pairs))
        if sum(map(len, found)) > 2 * len(found[0]) + 4 * SLICE_ENTRIES:
            found = [distinct(np.concatenate(found))]
    pairs = distinct(np.concatenate(found))
    return pairs[np.searchsorted(pairs, 0) :]


def count_occurrences(entries: Entries, n_attributes: int) -> Array:
    counts = np.zeros(n_attributes + 1, np.int64)  # the last is for -1
    np.add.at(counts, entries.ids, 1)
    return counts[:-1]


def _largest_values(entries: Entries, n_attributes: int) -> Array | None:
    values = entries.values
    if values is None or max(values.max(initial=0), -values.min(initial=0)) <= LARGE_VALUE:
        return None
    largest = np.zeros(n_attributes + 1, np.float32)
    np.maximum.at(largest, entries.ids, np.abs(values))
    return largest[:-1]


def distinct_vectors(vectors: TokenVectors) -> Iterator[tuple[Array, Array]]:
    """Yield, for each of a token's vectors, the distinct ones that occur there as rows, and how often each does."""
    for places, size in zip(vectors.places.T, vectors.sizes.tolist(), strict=True):
        firsts, counts = np.unique(places, return_counts=True)
        yield np.lib.stride_tricks.sliding_window_view(vectors.table, size)[firsts], counts


def _with_elements(vectors: TokenVectors, entries: Entries, n_attributes: int, pairs: Array) -> AttributeCounts:
    """Count the state attributes of tokens that have vectors, and whose entries all have the value 1.

    An element counts as the sum of its squares, which moves the scores as much.
    """
    sums = [
        (counts.astype(np.float32) @ rows**2, np.abs(rows).max(axis=0)) for rows, counts in distinct_vectors(vectors)
    ]
    squares, highest = map(np.concatenate, zip(*sums, strict=True))
    counts = count_occurrences(entries, max(n_attributes, len(squares)))
    counts[: len(squares)] = np.clip(squares, 1, len(vectors.places))
    largest = np.append(highest, np.ones(len(counts) - len(highest), np.float32))
    return AttributeCounts(counts, pairs, largest if highest.max() > LARGE_VALUE else None)


def count_attributes(
    corpus: Corpus, factor: ChainFactor, n_labels: int, with_pairs: bool, known: AttributeCounts
) -> AttributeCounts:
    """Count one factor's attributes in a corpus. The result also has the attributes and the pairs that are `known`."""
    entries = corpus.batch.by_factor()[factor]
    n_attributes = max(entries.ids.max(initial=-1) + 1, len(known.counts))
    pairs = _find_pairs(corpus, factor, n_labels, int(n_attributes), known.pairs) if with_pairs else known.pairs
    if factor is STATE and corpus.batch.vectors:
        return _with_elements(corpus.batch.vectors, entries, n_attributes, pairs)
    return AttributeCounts(count_occurrences(entries, n_attributes), pairs, _largest_values(entries, n_attributes))


def state_masses(corpus: Corpus, n_labels: int, pairs: Array) -> Array:
    """Sum |value| over the occurrences of each pair, in a corpus that has full labels."""
    entries = corpus.batch.states
    totals = np.zeros(len(pairs))
    for first, last, listed in slices_of(entries):
        labels = np.repeat(corpus.gold[first:last], np.diff(entries.offsets[first : last + 1]))
        places = np.searchsorted(pairs, entries.ids[listed] * np.int64(n_labels) + labels)
        np.add.at(totals, places, 1.0 if entries.values is None else np.abs(entries.values[listed], dtype=float))
    return totals
