"""The altered copies of the data from which a model learns to do without known words, and without case.

Each choice is a hash of its sentence. So it does not depend on the order of the data, nor on how that is cut up.
"""

import zlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ... import _kernels
from ..._core.arrays import Array, gather_runs, group_runs, owners_of, split_runs
from ..._core.strings import NO_STRINGS, Strings, decode_text
from ..._data.texts import end_to_end
from ..._kernels.contract.sentences import Space
from ..._kernels.contract.text import FOLDING_VIEWS, Batch, ChainFactor, Hiding, Tokens
from .sentences import LabelledSentences

DROPOUT = 2.0  # a word that occurs n times is unknown with the chance DROPOUT / (1 + n)
CASES: tuple[tuple[Callable[[str], str], float], ...] = ((str.lower, 0.2), (str.upper, 0.1))  # and their shares
CASE_WEIGHT = 0.2
SLICE_TOKENS = 1 << 15
COPIED_TOKENS = 1 << 20  # of a larger corpus, only about so many are copied. More would gain nothing


class FoldedCounts(NamedTuple):
    """Folded counts say how often each word occurs in a corpus, in its folded form."""

    words: Strings
    counts: Array

    @classmethod
    def of(cls, cells: Strings, counts: Array | None = None) -> "FoldedCounts":
        """Count folded words, each of which may stand for several."""
        index = _kernels.current().text.string_index(NO_STRINGS)
        totals = np.bincount(index.find(cells, True), counts)
        return cls(index.strings(), totals)

    def of_cells(self, cells: Strings) -> Array:
        return self.counts[_kernels.current().text.string_index(self.words).find(cells, False)]


def folded_words(tokens: Tokens) -> Strings:
    return _kernels.current().text.view_chain(FOLDING_VIEWS)(tokens.columns[0])


class DistinctWords:
    """It has each token's word as a number, so that Python looks at each word only once."""

    def __init__(self, cells: Strings) -> None:
        index = _kernels.current().text.string_index(NO_STRINGS)
        self.ids = index.find(cells, True)
        self.words = list(map(decode_text, index.strings().tolist()))

    def mapped(self, function: Callable[[str], str]) -> Strings:
        return end_to_end(map(function, self.words)).take(self.ids)


def _uniform(keys: Array, salt: int) -> Array:
    """Turn integers into numbers from 0 to 1 that look random, by the finaliser of SplitMix64."""
    mixed = (keys.astype(np.uint64) * np.uint64(4) + np.uint64(salt)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return (mixed >> np.uint64(11)) / 2.0**53


def _recased(sentences: LabelledSentences, function: Callable[[str], str]) -> LabelledSentences:
    words, *others = sentences.tokens.columns
    tokens = sentences.tokens._replace(columns=(DistinctWords(words).mapped(function), *others))
    return sentences._replace(tokens=tokens, weights=CASE_WEIGHT * sentences.weights)


def _with_dropout(tokens: Tokens, counts: FoldedCounts, keys: Array) -> Tokens:
    """Hide rare words. Half of the sentences also lose what lies before them, which a text of one sentence lacks."""
    assert tokens.hidden is not None
    owners = owners_of(tokens.bounds)
    chances = _uniform((keys[owners] << 24) + np.arange(len(owners)) - tokens.bounds[owners], 0)
    is_dropped = chances < DROPOUT / (1 + counts.of_cells(folded_words(tokens)))
    tokens = tokens._replace(hidden=np.maximum(tokens.hidden, is_dropped * np.uint8(Hiding.WORD), dtype=np.uint8))
    if tokens.spaces is None:
        return tokens
    spaces = tokens.spaces.copy()
    spaces[tokens.bounds[:-1][_uniform(keys, 1) < 0.5]] = Space.SINGLE
    return tokens._replace(spaces=spaces)


def with_copies(
    sentences: LabelledSentences, of_corpus: FoldedCounts | None = None
) -> Iterator[tuple[LabelledSentences, Array]]:
    """Yield the data and its copies, each with the sentences that it is made from.

    Words are dropped only where the tokens have `hidden`. That copy has half of the weight, which the data gives up.
    `of_corpus` is needed where the sentences are only a part of their corpus.
    """
    tokens = sentences.tokens
    folded = folded_words(tokens)
    counts = of_corpus or FoldedCounts.of(folded)
    keys = np.array(list(map(zlib.crc32, split_runs(folded.data.tobytes(), folded.offsets[tokens.bounds]))), np.int64)
    del folded
    every = np.arange(sentences.n_sentences)
    copied_share = min(COPIED_TOKENS / max(counts.counts.sum(), 1), 1)
    if tokens.hidden is None:
        yield sentences, every
    else:
        yield sentences._replace(weights=sentences.weights * (1 - copied_share / 2)), every
        if len(chosen := np.flatnonzero(_uniform(keys, 3) < copied_share)):
            copy = sentences if copied_share == 1 else sentences.take(chosen)
            yield (
                copy._replace(tokens=_with_dropout(copy.tokens, counts, keys[chosen]), weights=copy.weights / 2),
                chosen,
            )
    chances = _uniform(keys, 2) / copied_share
    for function, share in CASES:
        if len(chosen := np.flatnonzero((chances >= 0) & (chances < share))):
            yield _recased(sentences.take(chosen), function), chosen
        chances -= share


def count_originals(batch: Batch, origins: Array, factor: ChainFactor, n_attributes: int) -> Array:
    """Count each attribute's tokens, where a token and its copies count once.

    The batch has the data and then its copies. `origins` has each sequence's sentence.
    """
    offsets, ids, _ = batch.by_factor()[factor]
    counts = np.zeros(n_attributes + 1, np.int64)  # the last is for -1
    for first, last in group_runs(batch.bounds, SLICE_TOKENS):
        tokens = np.arange(batch.bounds[first], batch.bounds[last])
        originals = gather_runs(batch.bounds, origins[first:last])[0]
        own = ids[offsets[batch.bounds[first]] : offsets[batch.bounds[last]]]
        places, sizes = gather_runs(offsets, originals)  # an original has the same templates as its copy
        np.add.at(counts, own[~(np.repeat(originals != tokens, sizes) & (own == ids[places]))], 1)
    return counts[:-1]


def mark_rare(originals: Array, min_count: int, n_kept: int) -> Array:
    """Mark the attributes of fewer than `min_count` original tokens. The first `n_kept` are an earlier model's."""
    is_rare = originals < min_count
    is_rare[:n_kept] = False
    return is_rare


def drop_rare_attributes(batch: Batch, origins: Array, min_count: int, n_kept: dict[ChainFactor, int]) -> None:
    """Take out the attributes that `mark_rare` marks."""
    for factor, (_, ids, _) in batch.by_factor().items():
        originals = count_originals(batch, origins, factor, ids.max(initial=0) + 1)
        is_rare = mark_rare(originals, min_count, n_kept.get(factor, 0))
        ids[is_rare[ids]] = -1
