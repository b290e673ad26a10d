"""What a corpus shows of its attributes: how often each occurs, and with which labels."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ... import _kernels
from ..._core.arrays import NO_IDS, Array, bounds_of, distinct, gather_runs, group_runs, owners_of
from ..._core.threads import ThreadTeam, count_threads
from ..._kernels.contract.learning import Corpus
from ..._kernels.contract.text import STATE, ChainFactor, Entries, TokenVectors
from ...training._objective import LARGE_VALUE

SLICE_ENTRIES = 1 << 19  # that are worked on at once
THREAD_ENTRIES = 1 << 20  # fewer are not worth waking a thread for
MOST_THREADS = 4  # since each has its own tables
BITS_PER_ENTRY = 16  # the most in a table of all pairs

Shown = Callable[[Array], tuple[Array, Array]]  # as `seen_columns` gives for some tokens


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


def _sorted_pairs(corpus: Corpus, factor: ChainFactor, n_labels: int) -> Array:
    """List the distinct pairs of an attribute and a column, where a table of them all would be too large."""
    entries = corpus.batch.by_factor()[factor]
    found = [NO_IDS]
    for first, last, listed in slices_of(entries):
        n_seen, columns = seen_columns(corpus, factor, np.arange(first, last), n_labels)
        places, counts = gather_runs(bounds_of(n_seen), owners_of(entries.offsets[first : last + 1]))
        found.append(
            distinct(np.repeat(entries.ids[listed] * np.int64(factor.n_columns(n_labels)), counts) + columns[places])
        )
        if sum(map(len, found)) > 2 * len(found[0]) + 4 * SLICE_ENTRIES:
            found = [distinct(np.concatenate(found))]
    pairs = distinct(np.concatenate(found))
    return pairs[np.searchsorted(pairs, 0) :]  # without those of the id -1


def team_for(entries: Entries, n_jobs: int | None) -> ThreadTeam:
    """Make a team of as many threads as a pass over these entries is worth."""
    worth_it = min(len(entries.ids) // THREAD_ENTRIES, MOST_THREADS)
    return ThreadTeam(min(count_threads(n_jobs), worth_it) if worth_it > 1 else 1)


def _tally(
    entries: Entries, n_attributes: int, shown: Shown | None, n_columns: int, n_jobs: int | None
) -> tuple[Array, Array]:
    """Count each attribute, and list its pairs with the columns that are `shown`. Each thread has tables of its own."""
    kernels = _kernels.current().learning
    slices = list(slices_of(entries))

    def tally(part: int) -> tuple[Array, Array]:
        counts = np.zeros(n_attributes + 1, np.int64)
        seen = np.zeros((n_attributes + 1) * n_columns // 8 + 1, np.uint8)
        for first, last, _ in slices[part * len(slices) // team.size : (part + 1) * len(slices) // team.size]:
            if not team.stopping:
                n_seen, columns = shown(np.arange(first, last)) if shown else (NO_IDS, NO_IDS)
                offsets = entries.offsets[first : last + 1]
                kernels.tally(
                    offsets, entries.ids, bounds_of(n_seen), columns, n_columns, counts, seen if shown else None
                )
        return counts, seen

    with team_for(entries, n_jobs) as team:
        (counts, seen), *others = team.run(tally)
    for other_counts, other_seen in others:
        counts += other_counts
        seen |= other_seen
    pairs = kernels.list_bits(seen)
    pairs -= n_columns
    return counts[1:], pairs[np.searchsorted(pairs, 0) :]


def count_occurrences(entries: Entries, n_attributes: int) -> Array:
    return _tally(entries, n_attributes, None, 0, 1)[0]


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


def _with_elements(vectors: TokenVectors, counts: Array, pairs: Array) -> AttributeCounts:
    """Complete the counts of the states, for tokens that have vectors, and whose entries all have the value 1.

    An element counts as the sum of its squares, which moves the scores as much.
    """
    sums = [
        (counts.astype(np.float32) @ rows**2, np.abs(rows).max(axis=0)) for rows, counts in distinct_vectors(vectors)
    ]
    squares, highest = map(np.concatenate, zip(*sums, strict=True))
    counts = np.pad(counts, (0, max(len(squares) - len(counts), 0)))
    counts[: len(squares)] = np.clip(squares, 1, len(vectors.places))
    largest = np.append(highest, np.ones(len(counts) - len(highest), np.float32))
    return AttributeCounts(counts, pairs, largest if highest.max() > LARGE_VALUE else None)


def count_attributes(
    corpus: Corpus, factor: ChainFactor, n_labels: int, with_pairs: bool, known: AttributeCounts, n_jobs: int | None = 1
) -> AttributeCounts:
    """Count one factor's attributes in a corpus. The result also has the attributes and the pairs that are `known`."""
    entries = corpus.batch.by_factor()[factor]
    n_attributes = int(max(entries.ids.max(initial=-1) + 1, len(known.counts)))
    n_columns = factor.n_columns(n_labels)
    if with_pairs and n_attributes * n_columns <= BITS_PER_ENTRY * len(entries.ids):
        shown = partial(seen_columns, corpus, factor, n_labels=n_labels)
        counts, pairs = _tally(entries, n_attributes, shown, n_columns, n_jobs)
    else:
        counts = _tally(entries, n_attributes, None, 0, n_jobs)[0]
        pairs = _sorted_pairs(corpus, factor, n_labels) if with_pairs else NO_IDS
    if len(known.pairs):
        pairs = distinct(np.concatenate([known.pairs, pairs]))
    if factor is STATE and corpus.batch.vectors:
        return _with_elements(corpus.batch.vectors, counts, pairs)
    return AttributeCounts(counts, pairs, _largest_values(entries, n_attributes))


def state_masses(corpus: Corpus, n_labels: int, pairs: Array) -> Array:
    """Sum |value| over the occurrences of each pair, in a corpus that has full labels."""
    entries = corpus.batch.states
    totals = np.zeros(len(pairs))
    for first, last, listed in slices_of(entries):
        labels = np.repeat(corpus.gold[first:last], np.diff(entries.offsets[first : last + 1]))
        places = np.searchsorted(pairs, entries.ids[listed] * np.int64(n_labels) + labels)
        np.add.at(totals, places, 1.0 if entries.values is None else np.abs(entries.values[listed], dtype=float))
    return totals
