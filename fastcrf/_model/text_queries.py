"""The queries of sequences, put to whole texts. A text's sentences are independent, once their context is scored."""

from collections.abc import Callable
from itertools import chain as chained
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from .._core.arrays import Array, owners_of, split_runs
from .._core.threads import map_in_order
from .._data.sequences import Sequences, iterate_sequences
from .._data.text_reader import TextReader
from .._data.texts import end_to_end, text_batches
from .._kernels.contract.chain import Lattice
from .._kernels.contract.text import Tokens
from ..chain._lattice import MARGINALS
from .chain import Chain, RankedPaths, SequenceBatch, rank_paths
from .extraction import naming_texts

Result = TypeVar("Result")


def holds_texts(X: Sequences) -> tuple[bool, Sequences]:
    """Tell whether X begins with a str, and give it back whole."""
    items = iterate_sequences(X)
    first = list(islice(items, 1))
    return any(isinstance(item, str) for item in first), chained(first, items)


def collect(work: Callable[[Tokens], list[Result]], reader: TextReader, texts: Any, n_jobs: int | None) -> list[Result]:
    """Do some work on each batch of texts, on threads, and join the results in order."""

    def on_batch(batch: tuple[int, list[str]]) -> list[Result]:
        first, listed = batch
        tokens = reader.read(end_to_end(listed), first)
        with naming_texts(tokens, first):
            return work(tokens)

    return [result for part in map_in_order(on_batch, text_batches(texts), n_jobs) for result in part]


def marginals(chain: Chain, tokens: Tokens) -> list[Array]:
    found = chain.answer(SequenceBatch(tokens), MARGINALS).marginals
    return split_runs(found.astype(np.float32, copy=False), tokens.whole_texts().bounds)


def _with_separators(lattice: Lattice, text_bounds: Array) -> Lattice:
    """Make one sequence of each text. After each sentence comes a token that can only have a further label."""
    emissions, transitions, bounds = lattice
    n_sentences, n_labels = len(bounds) - 1, emissions.shape[1]
    places = np.arange(len(emissions)) + owners_of(bounds)
    joined = np.full((len(emissions) + n_sentences, n_labels + 1), -np.inf, emissions.dtype)
    joined[places, :n_labels] = emissions
    joined[bounds[1:] + np.arange(n_sentences), n_labels] = 0
    if transitions.ndim == 2:
        steps = np.pad(transitions, (0, 1))
    else:
        steps = np.zeros((len(joined), n_labels + 1, n_labels + 1), transitions.dtype)
        steps[places, :n_labels, :n_labels] = transitions
    return Lattice(joined, steps, bounds[text_bounds] + text_bounds)


def top_k(chain: Chain, k: int, tokens: Tokens) -> list[RankedPaths]:
    if tokens.text_bounds is None:
        return chain.top_k(SequenceBatch(tokens), k)
    lattice = _with_separators(chain.scorer.lattice(tokens), tokens.text_bounds)
    return [
        [([label for label in path if label is not None], log_prob) for path, log_prob in ranked]
        for ranked in rank_paths(lattice, k, (*chain.labels, None), 0)
    ]
