"""Reads X and y once, in step, and keeps only arrays."""

from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, repeat, zip_longest
from typing import Any

import numpy as np

from ..._core.arrays import bounds_of
from ..._core.checks import check_sample_weight, is_iterable, is_matrix
from ..._core.errors import Y_SHAPE, check_same_length, unequal_counts
from ..._data.sequences import iterate_sequences
from ..._features.encoders.encoder import ModelEncoder
from ..._features.encoders.factory import new_encoder
from ..._features.templates.templates import Templates
from ..._kernels.contract.inputs import as_token_list
from ..._kernels.contract.learning import Corpus
from ..._kernels.contract.text import Batch, ChainFactor, Entries
from ..._labels.coding import Label, LabelCoder, as_row

MISSING = object()


class NoTokens(ValueError):
    def __init__(self, *_: object) -> None:
        super().__init__("there is nothing to train on: X has no tokens, or none with a sample_weight above 0")


class EntriesBuilder:
    """Entries that grow in place, so that the corpus is never held twice."""

    def __init__(self) -> None:
        self.counts = bytearray()
        self.ids = bytearray()
        self.values: bytearray | None = None

    def add(self, entries: Entries) -> None:
        if entries.values is not None and self.values is None:
            self.values = bytearray(np.float32(1).tobytes()) * (len(self.ids) // 4)
        if self.values is not None:
            self.values += (np.ones(len(entries.ids), np.float32) if entries.values is None else entries.values).data
        self.counts += np.diff(entries.offsets).data
        self.ids += entries.ids.data

    def entries(self) -> Entries:
        values = None if self.values is None else np.frombuffer(self.values, np.float32)
        return Entries(bounds_of(np.frombuffer(self.counts, np.int64)), np.frombuffer(self.ids, np.int32), values)


class Examples:
    """Hands out X's sequences, and meanwhile notes their labels and weights."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, coder: LabelCoder) -> None:
        if isinstance(y, str | bytes) or not is_iterable(y):
            raise ValueError(f"y is a {type(y).__name__}, but it must be {Y_SHAPE}")
        if sample_weight is not None and not is_iterable(sample_weight):
            raise ValueError("sample_weight must hold a number for each sequence")
        self.coder = coder
        self.sample_weight = array("d")
        self.label_counts: deque[int] = deque()  # of the sequences that are not yet checked
        self.sequences = self._walk(iterate_sequences(X), y, sample_weight)

    def _walk(self, X: Iterator[Any], y: Iterable[Any], sample_weight: Iterable[Any] | None) -> Iterator[Any]:
        weights = repeat(1.0) if sample_weight is None else iter(sample_weight)
        for number, (sequence, labels) in enumerate(zip_longest(X, y, fillvalue=MISSING)):
            if sequence is MISSING:
                raise unequal_counts("y", "X", number)
            if labels is MISSING:
                raise unequal_counts("X", "y", number)
            weight: Any = next(weights, MISSING)
            if weight is MISSING:
                raise unequal_counts("X", "sample_weight", number)
            if sample_weight is not None:
                weight = check_sample_weight(weight, number)
            if type(sequence) is not list and not is_matrix(sequence):
                sequence = as_token_list(sequence, number)
            row = as_row(labels, "y", number) if weight else []
            self.coder.add(row, number)
            self.sample_weight.append(weight)
            self.label_counts.append(len(row))
            yield sequence if weight else []  # a weight of 0 is the same as leaving the sequence out
        if sample_weight is not None and next(weights, MISSING) is not MISSING:
            raise unequal_counts("sample_weight", "X", len(self.sample_weight))

    def choose_encoder(self, features: Templates | str | None) -> ModelEncoder:
        """Goes by the first sequence that has tokens, and puts back what it has read."""
        for number, sequence in enumerate(self.sequences):
            if len(sequence) if type(sequence) is list else sequence.shape[0]:
                self.sequences = chain(([] for _ in range(number)), [sequence], self.sequences)
                return new_encoder(features, sequence, number)
            check_same_length(0, self.label_counts[number], "y", number)
        raise NoTokens

    def encode(self, encoder: ModelEncoder) -> Batch:
        reader = encoder.reader(learn=True)
        lengths = array("q")
        places = []  # of the tokens' vectors
        vectors = None
        builders: dict[ChainFactor, EntriesBuilder] = {}
        while True:
            given = reader.read(self.sequences, len(lengths), encoder.piece_tokens)
            if len(given.bounds) == 1:
                break
            batch = encoder.encode(given, True)
            for factor, entries in batch.by_factor().items():
                builders.setdefault(factor, EntriesBuilder()).add(entries)
            if vectors := batch.vectors:
                places.append(vectors.places)
            for length in np.diff(given.bounds).tolist():
                check_same_length(length, self.label_counts.popleft(), "y", len(lengths))
                lengths.append(length)
        if not any(lengths):
            raise NoTokens
        built = {factor: builder.entries() for factor, builder in builders.items()}
        return Batch.of(bounds_of(lengths), built, vectors._replace(places=np.concatenate(places)) if vectors else None)

    def corpus(self, batch: Batch) -> tuple[tuple[Label, ...], Corpus]:
        """Once all sequences are read."""
        labels = self.coder.sorted_labels()
        return labels, Corpus(batch, *self.coder.finish(labels), np.frombuffer(self.sample_weight, np.float64))
