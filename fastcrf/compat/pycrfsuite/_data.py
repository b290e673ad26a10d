"""The sequences that a trainer was given, kept as arrays."""

from array import array
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import Array, Batch, Corpus, Entries, bounds_of
from ..._kernels.inputs import place
from ..._labels import LabelCoder, check_length
from ...training._dataset import Dataset, Recipe, arrange_dataset
from ...training._reading import Pile
from ._errors import InputError
from ._items import learn_items, new_encoder, read_labels


class Labelled(NamedTuple):
    batch: Batch
    gold: Array


class Data:
    """Labels are numbered as they first appear, as in CRFsuite, so that ties go its way."""

    def __init__(self) -> None:
        self.encoder, self.coder, self.pile = new_encoder(), LabelCoder(), Pile()
        self.lengths, self.groups = array("q"), array("q")

    def append(self, xseq: Any, yseq: Any, group: int) -> None:
        """After an error, the data is as it was."""
        number, groups, n_known = len(self.lengths), array("q", [group]), len(self.coder.labels)
        labels, entries = read_labels(yseq, number), learn_items(self.encoder, xseq, number)
        check_length(len(entries.offsets) - 1, len(labels), "y", number)
        if "\0" in "".join(labels):
            raise InputError(f"{place(number)}: a label holds a NUL character, which a .crfsuite file cannot")
        try:
            self.coder.add(labels, number)
        except ValueError:
            stream, self.coder = self.coder.stream, LabelCoder(self.coder.labels[:n_known])
            self.coder.stream = stream
            raise
        self.pile.add(entries)
        self.lengths.append(len(labels))
        self.groups += groups

    def _select(self, is_chosen: Array) -> Labelled:
        """A copy, without the empty sequences."""
        lengths, (offsets, ids, values) = np.array(self.lengths), self.pile.entries()
        has_token = np.repeat(is_chosen, lengths)
        has_entry = np.repeat(has_token, counts := np.diff(offsets))
        entries = Entries(bounds_of(counts[has_token]), ids[has_entry], None if values is None else values[has_entry])
        batch = Batch(bounds_of(lengths[is_chosen & (lengths > 0)]), entries)
        return Labelled(batch, np.array(self.coder.stream, np.int32)[has_token])

    def split(self, holdout: int, settings: dict[str, Any]) -> tuple[Dataset, Labelled | None]:
        """What to train on, and the group that is held out, in the same numbering."""
        is_held = (np.array(self.groups) == holdout) & (holdout >= 0)
        training, held = self._select(~is_held), self._select(is_held) if holdout >= 0 else None
        if not len(training.gold):
            raise ValueError("there is nothing to train on: no items were appended, or all are held out")
        if held and not len(held.gold):
            raise ValueError(f"the holdout group {holdout} is empty")
        if not self.encoder.reader.vocabulary().data.all():
            name = next(name for name in self.encoder.names() if "\0" in name)
            raise ValueError(f"the attribute {name[:80]!r} holds a NUL character, which a .crfsuite file cannot")
        least = max(settings["feature.minfreq"], 0)
        states, steps = (settings[f"feature.possible_{name}"] and not least for name in ("states", "transitions"))
        importance = np.ones(len(training.batch.bounds) - 1)
        corpus = Corpus(*training, bounds_of([]), np.zeros(0, np.int32), importance)
        recipe = Recipe("attributes", 1, states, None, steps, least)
        dataset = arrange_dataset(self.encoder, tuple(self.coder.labels), corpus, recipe)
        if held:
            ids = held.batch.states.ids
            ids[:] = np.append(dataset.new_ids, -1)[np.minimum(ids, len(dataset.new_ids))]
        return dataset, held
