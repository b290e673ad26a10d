"""The sequences that a trainer was given, kept as arrays."""

from array import array
from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import NO_IDS, Array, bounds_of
from ..._core.errors import check_same_length
from ..._core.strings import is_unicode
from ..._features.encoders.attributes import AttributeEncoder
from ..._features.features import Features
from ..._fitting.data.dataset import Dataset, arrange_dataset
from ..._fitting.data.examples import EntriesBuilder
from ..._fitting.settings import FeatureSettings
from ..._kernels.contract.learning import Corpus
from ..._kernels.contract.text import STATE, Batch, Entries
from ..._labels.coding import LabelCoder
from ._errors import ItemError
from ._items import read_items, read_labels


class Labelled(NamedTuple):
    batch: Batch
    gold: Array


class TrainerData:
    """A trainer's data has its labels numbered as they first appear, as in CRFsuite, so that ties go its way."""

    def __init__(self) -> None:
        self.encoder = AttributeEncoder()
        self.coder = LabelCoder()
        self.builder = EntriesBuilder()
        self.lengths = array("q")
        self.groups = array("q")

    def append(self, xseq: Any, yseq: Any, group: int) -> None:
        """Add a sequence. After an error, the data is as it was."""
        number = len(self.lengths)
        checked_group = array("q", [group])
        labels = read_labels(yseq, number)
        items = read_items(xseq, number)
        check_same_length(len(items.offsets) - 1, len(labels), "y", number)
        if "\0" in "".join(labels):
            raise ItemError(f"sequence {number}: a label holds a NUL character, which a .crfsuite file cannot")
        if not is_unicode("".join(labels)):
            raise ItemError(f"sequence {number}: a label holds a lone surrogate, which a .crfsuite file cannot")
        n_known = len(self.coder.labels)
        try:
            self.coder.add(labels, number)
        except ValueError:
            stream = self.coder.stream
            self.coder = LabelCoder(self.coder.labels[:n_known])
            self.coder.stream = stream
            raise
        self.builder.add(self.encoder.encode(items, True).states)
        self.lengths.append(len(labels))
        self.groups += checked_group

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"encoder": self.encoder.name_index.strings()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, encoder=AttributeEncoder(state["encoder"]))

    def _select(self, is_chosen: Array) -> Labelled:
        """Copy the chosen sequences, but for the empty ones."""
        lengths = np.array(self.lengths)
        offsets, ids, values = self.builder.entries()
        counts = np.diff(offsets)
        has_token = np.repeat(is_chosen, lengths)
        has_entry = np.repeat(has_token, counts)
        entries = Entries(bounds_of(counts[has_token]), ids[has_entry], None if values is None else values[has_entry])
        batch = Batch(bounds_of(lengths[is_chosen & (lengths > 0)]), entries)
        return Labelled(batch, np.array(self.coder.stream, np.int32)[has_token])

    def split(self, holdout: int, params: dict[str, Any]) -> tuple[Dataset, Labelled | None]:
        """Make the dataset to train on, and the group that is held out, in the same numbering."""
        is_held = (np.array(self.groups) == holdout) & (holdout >= 0)
        training = self._select(~is_held)
        held = self._select(is_held) if holdout >= 0 else None
        if not len(training.gold):
            raise ValueError("there is nothing to train on: all items are held out")
        if held and not len(held.gold):
            raise ValueError(f"the holdout group {holdout} is empty")
        if not self.encoder.name_index.strings().data.all():
            name = next(name for name in self.encoder.names(STATE) if "\0" in name)
            raise ValueError(f"the attribute {name[:80]!r} holds a NUL character, which a .crfsuite file cannot")
        min_mass = max(params["feature.minfreq"], 0)
        settings = FeatureSettings(
            "attributes",
            min_count=1,
            all_states=params["feature.possible_states"] and not min_mass,
            scheme=None,
            all_transitions=params["feature.possible_transitions"] and not min_mass,
            min_mass=min_mass,
        )
        corpus = Corpus(*training, bounds_of([]), np.zeros(0, np.int32), np.ones(len(training.batch.bounds) - 1))
        dataset = arrange_dataset(tuple(self.coder.labels), corpus, NO_IDS, settings)
        if held:
            ids = held.batch.states.ids
            new_ids = np.append(dataset.new_ids[STATE], np.int32(-1))
            ids[:] = new_ids[np.minimum(ids, len(new_ids) - 1)]
        return dataset, held

    def features_of(self, dataset: Dataset) -> Features:
        return Features(self.encoder.select(dataset.layout.kept))
