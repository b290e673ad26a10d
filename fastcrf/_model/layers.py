"""The chains of a model of texts. Where spans overlap, each layer has a chain that also sees the labels above it."""

import reprlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._core.arrays import Array, bounds_of, gather_runs, owners_of
from .._core.checks import iterate
from .._core.errors import InputError
from .._data.texts import end_to_end
from .._kernels.contract.chain import Answer
from .._kernels.contract.text import Tokens
from .._labels.coding import Label
from .chain import Chain

# It gives a path with its spans, and the best path. The next layer sees the best, so no threshold changes its scores.
Decoder = Callable[[Chain, Tokens], tuple[Answer, Array]]


def below(tokens: Tokens, labels: tuple[Label, ...], path: Array, has_span: Array) -> Tokens:
    """Make the tokens of the next layer: the marked sentences, with these labels as their second column."""
    sentences = np.flatnonzero(has_span)
    chosen = tokens.take(sentences)
    column = end_to_end(map(str, labels)).take(path[gather_runs(tokens.bounds, sentences)[0]])
    return chosen._replace(columns=(chosen.columns[0], column))


class Layers:
    def __init__(self, chains: tuple[Chain, ...]) -> None:
        self.chains = chains
        self.kinds = list(dict.fromkeys(kind for chain in chains for kind in chain.spelling.kinds))

    def check_kinds(self, given: Any) -> frozenset[Label]:
        listed = [given] if isinstance(given, str) else list(iterate(given, "labels"))
        for kind in listed:
            if not any(kind == each for each in self.kinds if isinstance(kind, str) == isinstance(each, str)):
                raise ValueError(f"the model finds no entities of the label {kind!r}, only {reprlib.repr(self.kinds)}")
        return frozenset(listed)

    def decode(self, tokens: Tokens, decoder: Decoder) -> Iterator[tuple[Chain, Tokens, Array, Answer]]:
        """Yield each layer's chain, its tokens, the numbers of their sentences, and its answer."""
        sentences = np.arange(len(tokens.bounds) - 1)
        for chain in self.chains:
            try:
                answer, best = decoder(chain, tokens)
            except InputError as error:
                error.sequence = int(sentences[error.sequence or 0])
                raise
            yield chain, tokens, sentences, answer
            if chain is self.chains[-1]:
                return
            has_span = np.diff(bounds_of(chain.spelling.rules.kinds[best] >= 0)[tokens.bounds]) > 0
            if not has_span.any():
                return
            tokens, sentences = below(tokens, chain.labels, best, has_span), sentences[has_span]

    def find_spans(self, tokens: Tokens, decoder: Decoder) -> tuple[Array, Array]:
        """Find all layers' spans and their bounds. They are in order of start, then the longer first, each once."""
        if len(self.chains) == 1:
            answer, _ = decoder(self.chains[0], tokens)
            return answer.spans, answer.span_bounds
        found, all_owners = [], []
        for chain, _, sentences, answer in self.decode(tokens, decoder):
            numbers = np.array(list(map(self.kinds.index, chain.spelling.kinds)), np.int32)
            answer.spans["kind"] = numbers[answer.spans["kind"]]
            found.append(answer.spans)
            all_owners.append(sentences[owners_of(answer.span_bounds)])
        spans, owners = np.concatenate(found, dtype=found[0].dtype), np.concatenate(all_owners)
        starts = tokens.bounds[owners] + spans["start"]
        firsts = np.sort(np.unique(np.stack([starts, spans["end"], spans["kind"]]), axis=1, return_index=True)[1])
        order = firsts[np.lexsort((-spans["end"][firsts], starts[firsts]))]
        return spans[order], bounds_of(np.bincount(owners[order], minlength=len(tokens.bounds) - 1))
