"""A model that goes on learning from batches, each in a time that the batch sets.

Its features only ever add attributes. A batch is trained as a small model of its own attributes, with a warm start.
The whole model is laid out only when it is asked for.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ..._core.arrays import NO_IDS, Array, bounds_of
from ..._core.strings import Strings
from ..._features.encoders.encoder import Ids
from ..._features.features import Features
from ..._kernels.contract.chain import Structure, Support
from ..._kernels.contract.learning import Corpus, Moments
from ..._kernels.contract.text import EDGE, STATE, Batch, ChainFactor
from ..._labels.coding import Label
from ..._model.parameters import Parameters
from ..._model.scorer import Scorer
from ..data.dataset import Dataset, arrange_dataset, lay_out_model
from ..data.warm_start import EarlierModel, Moves
from ..settings import FeatureSettings
from .growing_rows import CELL, Decay, GrowingRows


class TrainedWeights(NamedTuple):
    parameters: Parameters
    moments: Moments


class RareAttributes(NamedTuple):
    """Rare attributes have come fewer than `min_count` times so far, and so have no weights yet."""

    spelled: Strings
    counts: Array


class Snapshot(NamedTuple):
    """A snapshot is all that an incremental model knows. It keeps its weights of 0, which the moments line up with."""

    scorer: Scorer
    moments: Moments
    rare: dict[ChainFactor, RareAttributes]


class TakenBatch(NamedTuple):
    dataset: Dataset
    ids: Ids  # of the dataset's attributes, in the whole model
    moments: Moments
    rare: dict[ChainFactor, tuple[Array, Array]]  # the ids that are still too rare, and how often the batch has each


def zero_moments(structure: Structure) -> Moments:
    return Moments.zeros(structure.size, len(structure.group_starts()) - 1)


def _moved(earlier: TrainedWeights | None, moves: Moves, structure: Structure) -> Moments:
    moments = zero_moments(structure)
    if earlier:
        moments.first[moves.weights] = earlier.moments.first
        moments.second[moves.weights] = earlier.moments.second
        moments.filled[moves.groups] = earlier.moments.filled
    return moments


def _taken(ids: Ids, places: Ids) -> Ids:
    return {factor: own[places[factor]] for factor, own in ids.items()}


class IncrementalModel:
    def __init__(self, features: Features, settings: FeatureSettings) -> None:
        self.features = features
        self.settings = settings
        self.labels: tuple[Label, ...] = ()
        self.decay = Decay()
        self.rows = {factor: GrowingRows() for factor in ChainFactor}
        self.transitions = np.zeros(0, CELL)
        self.transitions_filled = np.zeros((1, 2), np.float32)

    @classmethod
    def reopened(cls, snapshot: Snapshot, settings: FeatureSettings) -> "IncrementalModel":
        scorer, moments, rare = snapshot
        self = cls(scorer.features.learner(settings.features), settings)
        ids = {factor: np.arange(self.features.n_attributes(factor)) for factor in ChainFactor}
        self._write(ids, TrainedWeights(scorer.parameters, moments), np.zeros(len(moments.filled), np.int64))
        if any(len(each.counts) for each in rare.values()):
            spelling = self.features.spell(ids)
            self.features = self.features.from_spelling(
                {factor: Strings.joined([own, rare[factor].spelled]) for factor, own in spelling.items()}
            )
            for factor, (_, counts) in rare.items():
                self.rows[factor].count(len(ids[factor]) + np.arange(len(counts)), counts)
        return self

    def _read(self, ids: Ids) -> TrainedWeights | None:
        """Gather the weights of these attributes, which all have some."""
        if not self.labels:
            return None
        found = {factor: self.rows[factor].read(ids[factor], self.decay) for factor in ChainFactor}
        supports = {factor: Support(bounds_of(rows["size"]), own["column"], 0) for factor, (rows, own) in found.items()}
        structure = Structure(len(self.labels), supports[STATE], supports[EDGE] if len(ids[EDGE]) else None, None)
        cells = np.concatenate([found[STATE][1], found[EDGE][1], self.transitions])
        filled = np.concatenate([found[STATE][0]["filled"], found[EDGE][0]["filled"], self.transitions_filled])
        parameters = Parameters(self.labels, None, structure, cells["weight"])
        return TrainedWeights(parameters, Moments(cells["first"], cells["second"], filled))

    def _write(self, ids: Ids, trained: TrainedWeights, counts: Array) -> None:
        (labels, _, structure, weights), moments = trained
        if self.labels and labels != self.labels:
            places = np.array([labels.index(label) for label in self.labels])
            self.rows[STATE].relabel(places)
            self.rows[EDGE].relabel((places[:, None] * len(labels) + places).ravel())
        self.labels = labels
        cells = np.zeros(structure.size, CELL)
        cells["weight"], cells["first"], cells["second"] = weights, moments.first, moments.second
        filled = moments.filled
        for factor, (starts, columns, _) in structure.by_factor().items():
            n_rows = len(starts) - 1
            own, cells = np.split(cells, [len(columns)])
            own["column"] = columns
            self.rows[factor].write(ids[factor], np.diff(starts), own, filled[:n_rows], counts[:n_rows], self.decay)
            filled, counts = filled[n_rows:], counts[n_rows:]
        self.transitions = cells.copy()
        self.transitions_filled = filled.copy()

    @contextmanager
    def forgetting_on_error(self) -> Iterator[None]:
        """Forget the attributes and the words of a batch that is refused."""
        sizes = {factor: self.features.n_attributes(factor) for factor in ChainFactor}
        observed = self.features.observed
        try:
            yield
        except BaseException:
            ids = {factor: np.arange(size) for factor, size in sizes.items()}
            self.features = self.features.from_spelling(self.features.spell(ids), self.settings.min_count).prune(ids)
            self.features.observed = observed
            raise

    def _dense_among(self, states: Array) -> Array:
        return np.flatnonzero(np.isin(states, self.features.dense_ids(), kind="sort"))

    def take_batch(self, labels: tuple[Label, ...], corpus: Corpus) -> TakenBatch:
        """Make a small model of a batch's own attributes. The corpus is in the numbering of `features`."""
        self.features.vectors.check_labels(len(labels))
        known = dict.fromkeys(ChainFactor, NO_IDS)
        ids = dict(known)
        rare = {}
        renumbered = {}
        for factor, entries in corpus.batch.by_factor().items():
            dense_ids = self.features.dense_ids() if factor is STATE else NO_IDS
            used, counts = np.unique(np.concatenate([entries.ids[entries.ids >= 0], dense_ids]), return_counts=True)
            is_known = self.rows[factor].has(used)
            is_rare = self.rows[factor].rows["count"][used] + counts < self.settings.min_count
            is_rare &= ~is_known & ~np.isin(used, dense_ids, kind="sort")
            known[factor] = used[is_known]
            ids[factor] = np.concatenate([known[factor], used[~is_known & ~is_rare]])
            rare[factor] = used[is_rare], counts[is_rare]
            own_ids = np.empty(self.features.n_attributes(factor) + 1, np.int32)  # only the used ones are touched
            own_ids[ids[factor]] = np.arange(len(ids[factor]))
            own_ids[used[is_rare]] = -1
            own_ids[-1] = -1
            renumbered[factor] = entries._replace(ids=own_ids[entries.ids])
        earlier = self._read(known)
        corpus = corpus._replace(batch=Batch.of(corpus.batch.bounds, renumbered, corpus.batch.vectors))
        settings = self.settings.for_encoder(self.features.encoder)._replace(min_count=0)
        earlier_parameters = earlier.parameters if earlier else None
        dataset = arrange_dataset(labels, corpus, self._dense_among(ids[STATE]), settings, earlier_parameters)
        moments = _moved(earlier, dataset.layout.moves, dataset.start.structure)
        return TakenBatch(dataset, _taken(ids, dataset.layout.kept), moments, rare)

    def put_batch(self, batch: TakenBatch, weights: Array, decay: Decay) -> None:
        """Keep what a batch has taught. `decay` includes the step that all other weights take for it."""
        dataset, ids, moments, rare = batch
        self.decay = decay
        self._write(ids, TrainedWeights(dataset.start.with_weights(weights), moments), dataset.group_counts)
        for factor, (rare_ids, counts) in rare.items():
            self.rows[factor].count(rare_ids, counts)

    def _rare_attributes(self) -> dict[ChainFactor, RareAttributes]:
        tables = {factor: own.rows for factor, own in self.rows.items()}
        ids = {factor: np.flatnonzero((rows["size"] == 0) & (rows["count"] > 0)) for factor, rows in tables.items()}
        spelling = self.features.spell(ids)
        return {factor: RareAttributes(spelling[factor], tables[factor]["count"][ids[factor]]) for factor in ids}

    def snapshot(self) -> Snapshot:
        """Lay out the whole model."""
        ids = {factor: rows.ids() for factor, rows in self.rows.items()}
        trained = self._read(ids)
        assert trained
        earlier = EarlierModel(trained.parameters, self.labels)
        counts = {
            factor: known._replace(counts=self.rows[factor].rows["count"][ids[factor]])
            for factor, known in earlier.known.items()
        }
        settings = self.settings.for_encoder(self.features.encoder)
        layout, _ = lay_out_model(self.labels, counts, self._dense_among(ids[STATE]), settings, earlier)
        features = self.features.select(_taken(ids, layout.kept), settings.min_count)
        moments = _moved(trained, layout.moves, layout.start.structure)
        rare = self._rare_attributes() if settings.min_count > 1 else {}
        return Snapshot(Scorer.of(features, layout.start), moments, rare)
