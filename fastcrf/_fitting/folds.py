"""Training data beside held-out data, both encoded, and the score of some weights on the second."""

from collections.abc import Iterator, Set
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import Array, bounds_of, gather_runs
from .._features.features import Features
from .._kernels.contract.chain import Lattice, Tagger
from .._kernels.contract.learning import Corpus
from .._kernels.contract.text import Batch, Entries
from .._labels.coding import as_label
from .._labels.schemes import form_spans, read_tags
from .._labels.scoring import ratio
from .._labels.spans import SpanSpelling, span_codes
from ..chain._lattice import PATH, require_paths
from .data.dataset import Dataset, EncodedExamples
from .data.weight_layout import renumber
from .validation import ValidationSet

N_FOLDS = 3
UNKNOWN = -1


class Fold(NamedTuple):
    dataset: Dataset
    held_out: Batch
    gold: Array  # its labels' numbers, or UNKNOWN

    def _tagger(self, weights: Array) -> Tagger:
        labels, _, structure, _ = self.dataset.start
        return _kernels.current().chain.tagger(structure, weights, labels)

    def lattice(self, weights: Array) -> Lattice:
        """Score the held-out sequences, in float32."""
        emissions, transitions, bounds = self._tagger(weights).lattice(self.held_out)
        return Lattice(np.asarray(emissions, np.float32), np.asarray(transitions, np.float32), bounds)

    def decode(self, weights: Array, label: int, biases: list[float]) -> Iterator[Array]:
        """Find the best labels, with each bias in turn for that label."""
        tagger = self._tagger(weights)
        added = np.zeros((len(self.gold), len(self.dataset.start.labels)), np.float32)
        for bias in biases:
            added[:, label] = bias
            yield require_paths(tagger.infer(self.held_out, PATH, added).path, self.held_out.bounds)


class SpanF1Scorer:
    """A span scorer rates labels' numbers as `metrics.span_f1` does, or by token accuracy where there are no spans."""

    def __init__(self, labels: list[Any], folds: list[Fold]) -> None:
        self.has_spans = form_spans(read_tags(labels))
        self.rules = SpanSpelling(tuple(labels), joins_plain_labels=False).rules
        gold = np.concatenate([fold.gold for fold in folds])
        self.is_known = gold != UNKNOWN
        self.gold = gold[self.is_known]
        lengths = np.concatenate([np.diff(fold.held_out.bounds) for fold in folds])
        self.bounds = bounds_of(self.is_known)[bounds_of(lengths)]
        if not len(self.gold):
            raise ValueError("no held-out token has a known label")
        self.true_spans = span_codes(self.gold, self.bounds, self.rules)

    def score(self, paths: tuple[Array, ...]) -> float:
        """Score a path for each fold, all together."""
        path = np.concatenate(paths)[self.is_known]
        if not self.has_spans:
            return float((path == self.gold).mean())
        spans = span_codes(path, self.bounds, self.rules)
        n_right = np.count_nonzero(spans * (spans == self.true_spans))
        return ratio(2 * int(n_right), int(np.count_nonzero(spans) + np.count_nonzero(self.true_spans)))


def validation_fold(features: Features, dataset: Dataset, validation: ValidationSet) -> tuple[Fold, list[Any]]:
    """Make the fold of a validation set, and list the model's labels and then any others that the set has."""
    numbers: dict[Any, int] = {label: number for number, label in enumerate(dataset.start.labels)}
    gold = [
        UNKNOWN if label is None or isinstance(label, Set) else numbers.setdefault(as_label(label), len(numbers))
        for row in validation.y
        for label in row
    ]
    return Fold(dataset, validation.encode(features), np.array(gold)), list(numbers)


def take_sequences(corpus: Corpus, sequences: Array) -> Corpus:
    """Copy some sequences of a corpus."""
    batch = corpus.batch
    tokens, lengths = gather_runs(batch.bounds, sequences)
    entries = {}
    for factor, (offsets, ids, values) in batch.by_factor().items():
        listed, counts = gather_runs(offsets, tokens)
        entries[factor] = Entries(bounds_of(counts), ids[listed], None if values is None else values[listed])
    vectors = batch.vectors._replace(places=batch.vectors.places[tokens]) if batch.vectors else None
    batch = Batch.of(bounds_of(lengths), entries, vectors)
    return corpus._replace(batch=batch, gold=corpus.gold[tokens], sample_weight=corpus.sample_weight[sequences])


def cross_folds(examples: EncodedExamples) -> list[Fold]:
    """Hold out each run of sequences in turn, since neighbours share their names.

    A fold has no weight that only its held-out sequences show.
    """
    corpus = examples.corpus
    filled = np.flatnonzero(np.diff(corpus.batch.bounds))
    if len(filled) < N_FOLDS:
        raise ValueError(f"without a validation set, tune needs at least {N_FOLDS} sequences")
    folds = []
    for first, last in pairwise(np.linspace(0, len(filled), N_FOLDS + 1).astype(int)):
        dataset = examples.arrange(take_sequences(corpus, np.delete(filled, slice(first, last))))
        batch, gold, *_ = take_sequences(corpus, filled[first:last])
        entries = {}
        for factor, new_ids in dataset.new_ids.items():
            padded = np.pad(new_ids, (0, examples.features.n_attributes(factor) - len(new_ids)), constant_values=-1)
            entries[factor] = renumber(batch.by_factor()[factor], padded)
        folds.append(Fold(dataset, Batch.of(batch.bounds, entries, batch.vectors), np.maximum(gold, UNKNOWN)))
    return folds
