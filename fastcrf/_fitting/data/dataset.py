"""From X and y to a corpus, and the model that will be fitted to it."""

from typing import Any, NamedTuple

import numpy as np

from ..._core.arrays import NO_IDS, Array, owners_of
from ..._features.encoders.encoder import ModelEncoder
from ..._features.templates.templates import Templates
from ..._kernels.contract.chain import Structure
from ..._kernels.contract.learning import Corpus
from ..._kernels.contract.text import EDGE, STATE, Batch, ChainFactor
from ..._labels.coding import Label, LabelCoder
from ..._labels.schemes import constraints_of
from ..._model.parameters import Parameters
from .counting import AttributeCounts, count_attributes, count_occurrences, seen_columns, state_masses
from .examples import Examples
from .scheme_check import check_gold
from .warm_start import EarlierModel, Moves
from .weight_layout import Arrangement, arrange, renumber


class FeatureSettings(NamedTuple):
    """Those that decide which weights a model has."""

    features: Templates | str | None
    min_count: int
    all_states: bool
    scheme: str | None
    all_transitions: bool = True  # or only those in the data
    min_mass: float = 0  # of a weight: the sum of |value| over the tokens where it is seen


class ModelLayout(NamedTuple):
    """The model to fit. It depends on the corpus only through its counts, so a cluster can make it too."""

    start: Parameters  # with an earlier model's weights, and 0 for all others
    unit: Array | None  # see Objective.unit
    frequencies: Array  # for each group of weights, about how many tokens list it
    moves: Moves
    arrangements: dict[ChainFactor, Arrangement]  # the states', and the edges' if any is kept


class Dataset(NamedTuple):
    start: Parameters
    corpus: Corpus  # in the numbering of start.encoder
    unit: Array | None
    frequencies: Array
    group_counts: Array  # the states' attributes, the edges', and last the transitions
    moves: Moves
    new_ids: dict[ChainFactor, Array]  # each of the first encoder's attributes in start.encoder, or -1


def lay_out_model(
    encoder: ModelEncoder,
    labels: tuple[Label, ...],
    counts: dict[ChainFactor, AttributeCounts],
    settings: FeatureSettings,
    earlier: EarlierModel,
) -> ModelLayout:
    n_labels = len(labels)
    all_full = settings.all_states or encoder.all_states
    arrangements = {}
    for factor, seen in counts.items():
        pinned = encoder.dense_ids() if factor is STATE else NO_IDS
        n_old = earlier.n_attributes(factor)
        arranged = arrange(seen, all_full, factor.n_columns(n_labels), settings.min_count, n_old, pinned)
        if factor is STATE or len(arranged.order):
            arrangements[factor] = arranged

    edges = arrangements[EDGE].support if EDGE in arrangements else None
    structure = Structure(n_labels, arrangements[STATE].support, edges, constraints_of(labels, settings.scheme))
    known_words = encoder.commonest_words(settings.min_count)
    encoder = encoder.select({EDGE: NO_IDS} | {factor: each.order for factor, each in arrangements.items()})
    encoder.known_words = known_words
    moves = earlier.locate(arrangements)
    weights = np.zeros(structure.size, np.float32)
    weights[moves.weights] = earlier.weights
    unit = None
    if any(each.unit is not None for each in arrangements.values()):
        units = [
            np.ones(len(each.support.columns)) if each.unit is None else each.unit for each in arrangements.values()
        ]
        unit = np.concatenate([*units, np.ones(n_labels**2)], dtype=np.float32)
    of_attributes = np.concatenate([counts[factor].counts[each.order] for factor, each in arrangements.items()])
    frequencies = np.append(of_attributes, of_attributes.max(initial=0) // n_labels)
    start = Parameters(encoder, labels, settings.scheme, structure, weights)
    return ModelLayout(start, unit, frequencies, moves, arrangements)


def _free_steps(encoder: ModelEncoder, corpus: Corpus, n_labels: int, settings: FeatureSettings) -> Array | None:
    if not encoder.has_transitions:
        return np.zeros((n_labels, n_labels), bool)
    if settings.all_transitions:
        return None
    followers = np.flatnonzero(np.diff(owners_of(corpus.batch.bounds)) == 0) + 1
    counts = np.bincount(seen_columns(corpus, EDGE, followers, n_labels)[1], minlength=n_labels**2)
    return counts.reshape(n_labels, n_labels) >= max(settings.min_mass, 1)


def arrange_dataset(
    encoder: ModelEncoder,
    labels: tuple[Label, ...],
    corpus: Corpus,
    settings: FeatureSettings,
    earlier_parameters: Parameters | None = None,
) -> Dataset:
    """Renumbers the corpus's entries in place."""
    check_gold(corpus, labels, settings.scheme)
    encoder.check_labels(len(labels))
    earlier = EarlierModel(earlier_parameters, labels)
    entries = corpus.batch.by_factor()
    with_pairs = not (settings.all_states or encoder.all_states)
    counts = {each: count_attributes(corpus, each, len(labels), with_pairs, earlier.known[each]) for each in entries}
    if settings.min_mass:
        pairs = counts[STATE].pairs
        is_heavy = state_masses(corpus, len(labels), pairs) >= settings.min_mass
        counts[STATE] = counts[STATE]._replace(pairs=pairs[is_heavy])
    start, unit, frequencies, moves, arrangements = lay_out_model(encoder, labels, counts, settings, earlier)

    kept = {}
    group_counts = []
    for factor, (order, rank, _, _) in arrangements.items():
        kept[factor] = renumber(entries[factor], rank)
        if entries[factor].values is None:
            group_counts.append(counts[factor].counts[order])
        else:  # values of 0 are gone
            group_counts.append(count_occurrences(kept[factor], len(order)))
    group_counts.append(np.array([len(corpus.sample_weight)]))
    free_steps = _free_steps(encoder, corpus, len(labels), settings)
    corpus = corpus._replace(batch=Batch.of(corpus.batch.bounds, kept, corpus.batch.vectors), free_steps=free_steps)
    new_ids = {factor: arranged.rank for factor, arranged in arrangements.items()}
    return Dataset(start, corpus, unit, frequencies, np.concatenate(group_counts), moves, new_ids)


def encode_corpus(
    X: Any, y: Any, sample_weight: Any, settings: FeatureSettings, earlier: Parameters | None = None
) -> tuple[ModelEncoder, tuple[Label, ...], Corpus]:
    examples = Examples(X, y, sample_weight, LabelCoder(earlier.labels if earlier else ()))
    # An earlier model never changes, so a copy of its encoder learns.
    encoder = earlier.encoder.learner(settings.features) if earlier else examples.choose_encoder(settings.features)
    labels, corpus = examples.corpus(examples.encode(encoder))
    if earlier is None:
        encoder.check_training_tokens()
    return encoder, labels, corpus


def build_dataset(
    X: Any, y: Any, sample_weight: Any, settings: FeatureSettings, earlier: Parameters | None = None
) -> Dataset:
    return arrange_dataset(*encode_corpus(X, y, sample_weight, settings, earlier), settings, earlier)
