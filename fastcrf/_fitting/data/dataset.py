"""From examples to a corpus, and the layout of the weights that will be fitted to it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core.arrays import NO_IDS, Array, owners_of
from ..._features.encoders.encoder import Ids
from ..._features.features import Features
from ..._kernels.contract.chain import Structure
from ..._kernels.contract.learning import Corpus
from ..._kernels.contract.text import EDGE, STATE, Batch, ChainFactor
from ..._labels.coding import Label
from ..._labels.schemes import constraints_of
from ..._model.parameters import Parameters
from ..._model.scorer import Scorer
from ..settings import FeatureSettings
from .counting import AttributeCounts, count_attributes, count_occurrences, seen_columns, state_masses
from .examples import Examples
from .scheme_check import check_gold
from .warm_start import EarlierModel, Moves
from .weight_layout import Arrangement, arrange, renumber

FREQUENT = 10  # occurrences, from which it tells something that an attribute was never seen with a label


class ModelLayout(NamedTuple):
    """A layout says which weights there are. It depends only on a corpus's counts, so a cluster can make it too."""

    start: Parameters  # with an earlier model's weights, and 0 for all others
    weight_scale: Array | None  # see Objective.weight_scale
    frequencies: Array  # for each group of weights, about how many tokens list it
    moves: Moves
    kept: Ids  # the attributes that have weights, in their new order


@dataclass
class Dataset:
    """A dataset is all that an objective needs. It knows attributes only by their ids."""

    layout: ModelLayout
    corpus: Corpus  # in the layout's numbering
    group_counts: Array  # the states' attributes, the edges', and last the transitions
    new_ids: Ids  # of each attribute in the layout, or -1

    @property
    def start(self) -> Parameters:
        return self.layout.start


def lay_out_model(
    labels: tuple[Label, ...],
    counts: dict[ChainFactor, AttributeCounts],
    dense_ids: Array,
    settings: FeatureSettings,
    earlier: EarlierModel,
) -> tuple[ModelLayout, dict[ChainFactor, Arrangement]]:
    """Decide which weights there are. The arrangements are the states', and the edges' if any is kept."""
    n_labels = len(labels)
    arrangements = {}
    for factor, seen in counts.items():
        pinned = dense_ids if factor is STATE else NO_IDS
        n_old = earlier.n_attributes(factor)
        is_frequent = settings.fills_frequent and factor is STATE and seen.counts >= max(FREQUENT, n_labels)
        arranged = arrange(
            seen, settings.all_states or is_frequent, factor.n_columns(n_labels), settings.min_count, n_old, pinned
        )
        if factor is STATE or len(arranged.order):
            arrangements[factor] = arranged

    edges = arrangements[EDGE].support if EDGE in arrangements else None
    structure = Structure(n_labels, arrangements[STATE].support, edges, constraints_of(labels, settings.scheme))
    moves = earlier.locate(arrangements)
    weights = np.zeros(structure.size, np.float32)
    weights[moves.weights] = earlier.weights
    weight_scale = None
    if any(each.weight_scale is not None for each in arrangements.values()):
        scales = [
            np.ones(len(each.support.columns)) if each.weight_scale is None else each.weight_scale
            for each in arrangements.values()
        ]
        weight_scale = np.concatenate([*scales, np.ones(n_labels**2)], dtype=np.float32)
    of_attributes = [counts[factor].counts[each.order] for factor, each in arrangements.items()]
    frequencies = np.concatenate(
        [*of_attributes, [max(each.max(initial=0) for each in of_attributes) // n_labels]], dtype=np.float32
    )
    start = Parameters(labels, settings.scheme, structure, weights)
    kept = {EDGE: NO_IDS} | {factor: each.order for factor, each in arrangements.items()}
    return ModelLayout(start, weight_scale, frequencies, moves, kept), arrangements


def _free_steps(corpus: Corpus, n_labels: int, settings: FeatureSettings) -> Array | None:
    """Mark the transitions that are learnt, unless all are."""
    if not settings.has_transitions:
        return np.zeros((n_labels, n_labels), bool)
    if settings.all_transitions:
        return None
    followers = np.flatnonzero(np.diff(owners_of(corpus.batch.bounds)) == 0) + 1
    counts = np.bincount(seen_columns(corpus, EDGE, followers, n_labels)[1], minlength=n_labels**2)
    return counts.reshape(n_labels, n_labels) >= max(settings.min_mass, 1)


def _narrowed(counts: Array) -> Array:
    return counts.astype(np.int32) if counts.max() <= np.iinfo(np.int32).max else counts


def arrange_dataset(
    labels: tuple[Label, ...],
    corpus: Corpus,
    dense_ids: Array,
    settings: FeatureSettings,
    earlier_parameters: Parameters | None = None,
    n_jobs: int | None = 1,
) -> Dataset:
    """Lay out the weights for a corpus, and renumber its entries in place."""
    check_gold(corpus, labels, settings.scheme)
    earlier = EarlierModel(earlier_parameters, labels)
    entries = corpus.batch.by_factor()
    with_pairs = not settings.all_states
    # A part of a corpus may lack a dense block, which still has weights.
    n_states = max(earlier.n_attributes(STATE), dense_ids.max(initial=-1) + 1)
    known = earlier.known | {STATE: AttributeCounts.unseen(n_states, earlier.known[STATE].pairs)}
    counts = {each: count_attributes(corpus, each, len(labels), with_pairs, known[each], n_jobs) for each in entries}
    if settings.min_mass:
        pairs = counts[STATE].pairs
        is_heavy = state_masses(corpus, len(labels), pairs) >= settings.min_mass
        counts[STATE] = counts[STATE]._replace(pairs=pairs[is_heavy])
    layout, arrangements = lay_out_model(labels, counts, dense_ids, settings, earlier)

    kept = {}
    group_counts = []
    for factor, (order, rank, _, _) in arrangements.items():
        kept[factor] = renumber(entries[factor], rank, n_jobs)
        if entries[factor].values is None:
            group_counts.append(counts[factor].counts[order])
        else:  # values of 0 are gone
            group_counts.append(count_occurrences(kept[factor], len(order)))
    group_counts.append(np.array([len(corpus.sample_weight)]))
    free_steps = _free_steps(corpus, len(labels), settings)
    corpus = corpus._replace(batch=Batch.of(corpus.batch.bounds, kept, corpus.batch.vectors), free_steps=free_steps)
    new_ids = {factor: arranged.rank for factor, arranged in arrangements.items()}
    return Dataset(layout, corpus, _narrowed(np.concatenate(group_counts)), new_ids)


class EncodedExamples(NamedTuple):
    """Encoded examples are a corpus in the numbering of the features that have learnt it."""

    features: Features
    labels: tuple[Label, ...]
    corpus: Corpus
    settings: FeatureSettings
    n_jobs: int | None

    def arrange(self, corpus: Corpus, earlier: Scorer | None = None) -> Dataset:
        """Lay out the weights for the corpus, or for a copy of some of it."""
        parameters = earlier.parameters if earlier else None
        return arrange_dataset(self.labels, corpus, self.features.dense_ids(), self.settings, parameters, self.n_jobs)

    def dataset(self, earlier: Scorer | None = None) -> tuple[Features, Dataset]:
        """Make the dataset, which uses the corpus up, and the features that its weights are for."""
        dataset = self.arrange(self.corpus, earlier)
        features = self.features.select(dataset.layout.kept, self.settings.min_count)
        dataset.layout, dataset.new_ids = dataset.layout._replace(kept={}), {}  # the features have the new numbering
        return features, dataset


def encode_examples(
    examples: Examples, settings: FeatureSettings, earlier: Scorer | None = None, n_jobs: int | None = 1
) -> EncodedExamples:
    if earlier:
        examples.expect_labels(earlier.labels)
    # An earlier model never changes, so a copy of its features learns.
    features = earlier.features.learner(settings.features) if earlier else examples.new_features(settings.features)
    labels, corpus = examples.corpus(examples.encode(features))
    if earlier is None and settings.needs_matches:
        features.check_observations()
    features.vectors.check_labels(len(labels))
    return EncodedExamples(features, labels, corpus, settings.for_encoder(features.encoder), n_jobs)


def build_dataset(
    examples: Examples, settings: FeatureSettings, earlier: Scorer | None = None, n_jobs: int | None = 1
) -> tuple[Features, Dataset]:
    return encode_examples(examples, settings, earlier, n_jobs).dataset(earlier)
