"""Labelled sentences that know which text they are of."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import Array, bounds_of, gather_runs, owners_of, split_runs
from ..._data.sequences import LabelledTokens
from ..._kernels.contract.text import Tokens


class LabelledSentences(NamedTuple):
    """Labelled sentences are one layer's training data, all at once. No sentence is empty."""

    tokens: Tokens  # with `text_bounds`
    labels: Array  # N objects, each as in y
    weights: Array  # for each sentence, above 0
    numbers: Array  # for each sentence, the number by which an error names it: its text's, or its own in a file

    @property
    def n_sentences(self) -> int:
        return len(self.weights)

    def rows(self) -> list[list[Any]]:
        return split_runs(self.labels.tolist(), self.tokens.bounds)

    def as_batch(self) -> LabelledTokens:
        return LabelledTokens(self.tokens, self.rows(), self.weights.tolist())

    def take(self, sentences: Array) -> "LabelledSentences":
        """Copy some sentences, which are in order. Those that were of one passage become a text."""
        passages = owners_of(self.tokens.passage_bounds())[sentences]
        tokens = self.tokens.take(sentences)._replace(text_bounds=bounds_of(np.unique(passages, return_counts=True)[1]))
        labels = self.labels[gather_runs(self.tokens.bounds, sentences)[0]]
        return LabelledSentences(tokens, labels, self.weights[sentences], self.numbers[sentences])


def as_objects(items: Iterable[Any]) -> Array:
    return np.fromiter(items, object)
