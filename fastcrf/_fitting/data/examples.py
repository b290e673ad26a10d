"""Labelled sequences, which are read once. Only arrays are kept of them."""

from abc import ABC, abstractmethod
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np

from ..._core.arrays import bounds_of, group_runs
from ..._core.checks import check_sample_weight, is_iterable, is_matrix
from ..._core.errors import Y_SHAPE, check_same_length
from ..._core.in_step import in_step
from ..._core.pickling import STORED, Versioned, pickled_in
from ..._data.sequences import LabelledTokens, iterate_sequences
from ..._features.encoders.factory import column_encoder, new_encoder
from ..._features.features import Features
from ..._features.templates.templates import Templates
from ..._kernels.contract.inputs import as_token_list
from ..._kernels.contract.learning import Corpus
from ..._kernels.contract.text import STATE, Batch, ChainFactor, Entries, Tokens
from ..._labels.coding import Label, LabelCoder, as_row
from .footprint import Footprint


class NoTokens(ValueError):
    def __init__(self, *_: object) -> None:
        super().__init__("there is nothing to train on: X has no tokens, or none with a sample_weight above 0")


@pickled_in(STORED)
class EntriesBuilder(Versioned):
    """It collects entries in place, so that the corpus is never held twice. The stand-in's trainer pickles one."""

    def __init__(self) -> None:
        self.offsets = bytearray(8)
        self.ids = bytearray()
        self.values: bytearray | None = None

    def add(self, entries: Entries) -> None:
        if entries.values is not None and self.values is None:
            self.values = bytearray(np.float32(1).tobytes()) * (len(self.ids) // 4)
        if self.values is not None:
            self.values += (np.ones(len(entries.ids), np.float32) if entries.values is None else entries.values).data
        self.offsets += (entries.offsets[1:] + len(self.ids) // 4).data
        self.ids += entries.ids.data

    def entries(self) -> Entries:
        values = None if self.values is None else np.frombuffer(self.values, np.float32)
        return Entries(np.frombuffer(self.offsets, np.int64), np.frombuffer(self.ids, np.int32), values)


def weighted(pairs: Iterable[Any], sample_weight: Any) -> Iterator[tuple[Any, float]]:
    """Give each of some examples its checked weight."""
    if sample_weight is None:
        return zip(pairs, repeat(1.0))
    if not is_iterable(sample_weight):
        raise ValueError("sample_weight must hold a number for each sequence")
    numbered = enumerate(in_step(pairs, sample_weight, ("X", "sample_weight")))
    return ((pair, check_sample_weight(weight, number)) for number, (pair, weight) in numbered)


class Examples(ABC):
    """Examples hand out their inputs a batch at a time, and meanwhile note the labels and the weights.

    A weight of 0 is the same as leaving a sequence out, so such a sequence has no tokens.
    """

    def __init__(self, n_expected: int | None) -> None:
        self.footprint = Footprint(n_expected)
        self.coder = LabelCoder()
        self.sample_weight = array("d")

    def expect_labels(self, labels: Iterable[Label]) -> None:
        """Begin with an earlier model's labels. Nothing may have been read yet."""
        self.coder = LabelCoder(labels)

    def _note(self, labels: list[Any], weight: float) -> None:
        self.coder.add(labels, len(self.sample_weight))
        self.sample_weight.append(weight)

    @abstractmethod
    def new_features(self, setting: Templates | str | None) -> Features:
        """Make empty features that suit these tokens. `setting` is the estimator's `features`."""

    @abstractmethod
    def _inputs(self, features: Features) -> Iterator[Any]:
        """Yield the batches, as the features take them."""

    def encode(self, features: Features) -> Batch:
        """Read all the examples, and let the features learn their attributes."""
        lengths = array("q")
        places = []  # of the tokens' vectors
        vectors = None
        builders: dict[ChainFactor, EntriesBuilder] = {}
        for inputs in self._inputs(features):
            batch = features.learn(inputs)
            for factor, entries in batch.by_factor().items():
                builders.setdefault(factor, EntriesBuilder()).add(entries)
            if vectors := batch.vectors:
                places.append(vectors.places)
            lengths.frombytes(np.diff(inputs.bounds).tobytes())
            n_bytes = sum(each.ids.nbytes * (1 if each.values is None else 2) for each in batch.by_factor().values())
            self.footprint.add(len(inputs.bounds) - 1, int(inputs.bounds[-1]), n_bytes, features.n_attributes(STATE))
        if not any(lengths):
            raise NoTokens
        built = {factor: builder.entries() for factor, builder in builders.items()}
        return Batch.of(bounds_of(lengths), built, vectors._replace(places=np.concatenate(places)) if vectors else None)

    def corpus(self, batch: Batch) -> tuple[tuple[Label, ...], Corpus]:
        """Join the encoded sequences with their labels, and list those, once all are read."""
        labels = self.coder.sorted_labels()
        return labels, Corpus(batch, *self.coder.finish(labels), np.frombuffer(self.sample_weight, np.float64))


class ListedExamples(Examples):
    """These examples are users' X and y."""

    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        super().__init__(len(y) if isinstance(y, list) else None)
        if isinstance(y, str | bytes) or not is_iterable(y):
            raise ValueError(f"y is a {type(y).__name__}, but it must be {Y_SHAPE}")
        self.label_counts: deque[int] = deque()  # of the sequences that are not yet checked
        self.sequences = self._walk(weighted(in_step(iterate_sequences(X), y, ("X", "y")), sample_weight))

    def _walk(self, examples: Iterator[tuple[Any, float]]) -> Iterator[Any]:
        for number, ((sequence, labels), weight) in enumerate(examples):
            if type(sequence) is not list and not is_matrix(sequence):
                sequence = as_token_list(sequence, number)
            row = as_row(labels, "y", number) if weight else []
            self._note(row, weight)
            self.label_counts.append(len(row))
            yield sequence if weight else []

    def new_features(self, setting: Templates | str | None) -> Features:
        """Go by the first sequence that has tokens, and put back what has been read."""
        for number, sequence in enumerate(self.sequences):
            if len(sequence) if type(sequence) is list else sequence.shape[0]:
                self.sequences = chain(([] for _ in range(number)), [sequence], self.sequences)
                return Features(new_encoder(setting, sequence, number))
            check_same_length(0, self.label_counts[number], "y", number)
        raise NoTokens

    def _inputs(self, features: Features) -> Iterator[Any]:
        reader = features.encoder.reader(learn=True)
        first = 0
        while len((inputs := reader.read(self.sequences, first, features.encoder.batch_tokens)).bounds) > 1:
            yield inputs
            for length in np.diff(inputs.bounds).tolist():
                check_same_length(length, self.label_counts.popleft(), "y", first)
                first += 1


class TokenExamples(Examples):
    """These examples come from a tokenizer or a file, as `Tokens`."""

    def __init__(self, batches: Iterable[LabelledTokens], n_columns: int, n_expected: int | None = None) -> None:
        super().__init__(n_expected)
        self.batches = batches
        self.n_columns = n_columns

    def new_features(self, setting: Templates | str | None) -> Features:
        assert not isinstance(setting, str)
        return Features(column_encoder(setting, self.n_columns))

    def _inputs(self, features: Features) -> Iterator[Tokens]:
        features.require_columns(self.n_columns, f"the tokens have {self.n_columns} column(s)")
        for tokens, labels, weights in self.batches:
            for row, weight in zip(labels, weights or repeat(1.0), strict=False):
                self._note(row if weight else [], weight)
            if weights and not all(weights):
                tokens = tokens.emptied(np.equal(weights, 0))
            for first, last in group_runs(tokens.bounds, features.encoder.batch_tokens):
                yield tokens.between(first, last)


def as_examples(X: Any, y: Any, sample_weight: Any) -> Examples:
    """Take the arguments of `fit`. Within the library, X may be examples already."""
    return X if isinstance(X, Examples) else ListedExamples(X, y, sample_weight)
