"""The altered copies of the data from which a model learns to do without known words, and without case.

Each choice is a hash of its sentence. So it does not depend on the order of the data, nor on what else is in it.
"""

import zlib
from collections.abc import Callable, Iterator

import numpy as np

from ... import _kernels
from ..._core.arrays import Array, gather_runs, owners_of, split_runs
from ..._core.strings import NO_STRINGS, Strings, decode_text
from ..._data.texts import end_to_end
from ..._kernels.contract.sentences import Space
from ..._kernels.contract.text import FOLDING_VIEWS, Batch, ChainFactor, Hiding, Tokens
from .sentences import LabelledSentences

DROPOUT = 2.0  # a word that occurs n times is unknown with the chance DROPOUT / (1 + n)
CASES: tuple[tuple[Callable[[str], str], float], ...] = ((str.lower, 0.2), (str.upper, 0.1))  # and their shares
CASE_WEIGHT = 0.2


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


def _with_dropout(tokens: Tokens, folded: Strings, keys: Array) -> Tokens:
    """Hide rare words. Half of the sentences also lose what lies before them, which a text of one sentence lacks."""
    assert tokens.hidden is not None
    ids = _kernels.current().text.string_index(NO_STRINGS).find(folded, True)
    owners = owners_of(tokens.bounds)
    chances = _uniform((keys[owners] << 24) + np.arange(len(ids)) - tokens.bounds[owners], 0)
    is_dropped = chances < DROPOUT / (1 + np.bincount(ids)[ids])
    tokens = tokens._replace(hidden=np.maximum(tokens.hidden, is_dropped * np.uint8(Hiding.WORD), dtype=np.uint8))
    if tokens.spaces is None:
        return tokens
    spaces = tokens.spaces.copy()
    spaces[tokens.bounds[:-1][_uniform(keys, 1) < 0.5]] = Space.SINGLE
    return tokens._replace(spaces=spaces)


def with_copies(sentences: LabelledSentences) -> Iterator[tuple[LabelledSentences, Array]]:
    """Yield the data and its copies, each with the sentences that it is made from.

    Words are dropped only where the tokens have `hidden`. The data and that copy then have half of the weight each.
    """
    tokens = sentences.tokens
    folded = _kernels.current().text.view_chain(FOLDING_VIEWS)(tokens.columns[0])
    keys = np.array(list(map(zlib.crc32, split_runs(folded.data.tobytes(), folded.offsets[tokens.bounds]))), np.int64)
    every = np.arange(sentences.n_sentences)
    if tokens.hidden is None:
        yield sentences, every
    else:
        half = sentences._replace(weights=sentences.weights / 2)
        yield half, every
        yield half._replace(tokens=_with_dropout(tokens, folded, keys)), every
    chances = _uniform(keys, 2)
    for function, share in CASES:
        if len(chosen := np.flatnonzero((chances >= 0) & (chances < share))):
            yield _recased(sentences.take(chosen), function), chosen
        chances -= share


def drop_rare_attributes(batch: Batch, origins: Array, min_count: int, n_kept: dict[ChainFactor, int]) -> None:
    """Take out the attributes of fewer than `min_count` tokens, where a token and its copies count once.

    The batch has the data and then its copies. `origins` has each sequence's sentence. The first attributes of each
    factor are an earlier model's, and stay.
    """
    originals = gather_runs(batch.bounds, origins)[0]
    is_copy = originals != np.arange(len(originals))
    for factor, (offsets, ids, _) in batch.by_factor().items():
        own = gather_runs(offsets, originals)[0]  # each entry's place in the original, which has the same templates
        is_counted = (ids >= 0) & ~(np.repeat(is_copy, np.diff(offsets)) & (ids == ids[own]))
        counts = np.bincount(ids[is_counted], minlength=ids.max(initial=0) + 1)
        ids[(ids >= n_kept.get(factor, 0)) & (counts[ids] < min_count)] = -1
