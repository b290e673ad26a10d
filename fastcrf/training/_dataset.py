"""From X and y to a corpus and the model that will be fitted to it."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels, _lattices
from .._features.encoders import NO_IDS, Encoder
from .._features.templates import Templates
from .._kernels.arrays import Array, Batch, Constraints, Corpus, Lattice, Structure, Support, owners_of
from .._kernels.inputs import place
from .._kernels.reference.linear import gold_barrier
from .._labels import Label, LabelCoder
from .._parameters import Parameters, constraints_of
from ._reading import Examples
from ._support import Arrangement, arrange, find_pairs, keys_of, masses, seen_labels, seen_steps


class Recipe(NamedTuple):
    features: Templates | str | None
    min_count: int
    all_states: bool
    scheme: str | None
    all_transitions: bool = True  # or only those in the data
    min_mass: float = 0  # of a weight: the sum of |value| over the tokens where it is seen


class Dataset(NamedTuple):
    start: Parameters  # with an earlier model's weights, and 0 for all others
    corpus: Corpus
    unit: Array | None
    group_counts: Array  # the states' attributes, the edges', and last the transitions
    old_weights: Array  # where each weight of the earlier model is now
    old_groups: Array  # likewise for its groups
    new_ids: Array  # each of the first encoder's state attributes in start.encoder, or -1


def _check_scheme(corpus: Corpus, labels: tuple[Label, ...], scheme: str, allowed: Constraints) -> None:
    gold, bounds = corpus.gold, corpus.batch.bounds
    is_filled = np.diff(bounds) > 0
    firsts, lasts = bounds[:-1][is_filled], bounds[1:][is_filled] - 1
    is_known, known = gold >= 0, np.maximum(gold, 0)
    is_valid = allowed.transitions[np.roll(known, 1), known] | ~np.roll(is_known, 1)
    is_valid[firsts] = allowed.start[known[firsts]]
    can_end = np.ones(len(gold), bool)
    can_end[lasts] = allowed.end[known[lasts]]
    hint = f"under the {scheme} scheme. Rewrite the labels with fastcrf.convert_labels(y, {scheme!r})"
    if (faults := np.flatnonzero(is_known & ~(is_valid & can_end))).size:
        at = faults[0]
        sequence = int(np.searchsorted(bounds, at, "right")) - 1
        where = (
            "come last"
            if is_valid[at]
            else "come first"
            if at == bounds[sequence]
            else f"follow {labels[gold[at - 1]]!r}"
        )
        raise ValueError(f"{place(sequence, at - bounds[sequence])}: {labels[gold[at]]!r} cannot {where} {hint}")
    for first, last in pairwise([] if is_known.all() else _lattices.cut_runs(bounds, 4096)):
        ends = bounds[first : last + 1] - bounds[first]
        emissions = gold_barrier(corpus, gold[bounds[first] : bounds[last]], len(labels))
        emissions[ends[:-1][is_filled[first:last]]] += np.where(allowed.start, 0, -np.inf)
        emissions[ends[1:][is_filled[first:last]] - 1] += np.where(allowed.end, 0, -np.inf)
        path = _kernels.current().viterbi(Lattice(emissions, np.where(allowed.transitions, 0, -np.inf), ends))
        if path.size and path.min() < 0:
            sequence = first + owners_of(ends)[path.argmin()]
            raise ValueError(f"{place(sequence)}: no label sequence fits these partial labels {hint}")


def read_corpus(examples: Examples, batch: Batch) -> tuple[tuple[Label, ...], Corpus]:
    labels, gold, choice_starts, choices = examples.coder.finish()
    if not labels:
        raise ValueError("there is nothing to train on: every label is None")
    return labels, Corpus(batch, gold, choice_starts, choices, np.frombuffer(examples.importance, np.float64))


class _Earlier:
    """An earlier model's weights, as keys under the new labels."""

    def __init__(self, earlier: Parameters | None, labels: tuple[Label, ...]) -> None:
        n = len(labels)
        moved = np.array([labels.index(label) for label in earlier.labels] if earlier else [], np.int64)
        self.steps = (moved[:, None] * n + moved).ravel()
        self.sizes = earlier.encoder.sizes if earlier else (0, 0)
        self.keys = [NO_IDS, NO_IDS]
        supports: list[Support | None] = [earlier.structure.states, earlier.structure.edges] if earlier else []
        for part, (support, columns) in enumerate(zip(supports, (moved, self.steps), strict=False)):
            if support:
                self.keys[part] = keys_of(support._replace(columns=columns[support.columns]), n ** (part + 1))

    def locate(self, parts: list[Arrangement], structure: Structure) -> tuple[Array, Array]:
        weights, groups, n_weights, n_groups = [], [], 0, 0
        for part, (arranged, keys, size) in enumerate(zip(parts, self.keys, self.sizes, strict=False)):
            n_columns = structure.n_labels ** (part + 1)
            if size:
                renumbered = arranged.rank[keys // n_columns] * np.int64(n_columns) + keys % n_columns
                weights.append(n_weights + np.searchsorted(keys_of(arranged.support, n_columns), renumbered))
                groups.append(n_groups + arranged.rank[:size])
            n_weights, n_groups = n_weights + len(arranged.support.columns), n_groups + len(arranged.order)
        return np.concatenate([*weights, n_weights + self.steps]), np.concatenate([*groups, [n_groups]])


def build_dataset(X: Any, y: Any, sample_weight: Any, recipe: Recipe, earlier: Parameters | None = None) -> Dataset:
    examples = Examples(X, y, sample_weight, LabelCoder(earlier.labels if earlier else ()))
    encoder = (
        earlier.encoder.restore(earlier.encoder.contents()) if earlier else examples.choose_encoder(recipe.features)
    )
    return arrange_dataset(encoder, *read_corpus(examples, examples.encode(encoder)), recipe, earlier)


def _free_steps(encoder: Encoder, corpus: Corpus, n_labels: int, recipe: Recipe) -> Array | None:
    if not encoder.has_transitions:
        return np.zeros((n_labels, n_labels), bool)
    if recipe.all_transitions:
        return None
    followers = np.flatnonzero(np.diff(owners_of(corpus.batch.bounds)) == 0) + 1
    counts = np.bincount(seen_steps(corpus, followers, n_labels)[1], minlength=n_labels**2)
    return counts.reshape(n_labels, n_labels) >= max(recipe.min_mass, 1)


def arrange_dataset(
    encoder: Encoder, labels: tuple[Label, ...], corpus: Corpus, recipe: Recipe, earlier: Parameters | None = None
) -> Dataset:
    """Renumbers the corpus's entries in place."""
    n, batch, old = len(labels), corpus.batch, _Earlier(earlier, labels)
    constraints = constraints_of(labels, recipe.scheme)
    if recipe.scheme and constraints:
        _check_scheme(corpus, labels, recipe.scheme, constraints)

    def arrange_part(part: int, entries: Any, seen: Any, pinned: Array) -> Arrangement:
        shown = (
            None
            if recipe.all_states or encoder.all_states
            else lambda first, last: seen(corpus, np.arange(first, last), n)
        )
        n_columns = n ** (part + 1)
        keys = old.keys[part] if shown is None else find_pairs(entries, shown, n_columns, old.keys[part])
        if recipe.min_mass:
            keys = keys[masses(entries, corpus.gold, n_columns, keys) >= recipe.min_mass]
        return arrange(entries, keys, shown is None, n_columns, recipe.min_count, old.sizes[part], pinned)

    parts = [arrange_part(0, batch.states, seen_labels, encoder.block_ids())]
    if batch.edges and len((edges := arrange_part(1, batch.edges, seen_steps, NO_IDS)).order):
        parts.append(edges)
    has_edges = len(parts) == 2
    structure = Structure(n, parts[0].support, parts[1].support if has_edges else None, constraints)
    encoder = encoder.select(parts[0].order, parts[1].order if has_edges else NO_IDS)
    free_steps = _free_steps(encoder, corpus, n, recipe)
    corpus = corpus._replace(batch=Batch(batch.bounds, *(part.entries for part in parts)), free_steps=free_steps)

    weights, (old_weights, old_groups) = np.zeros(structure.size, np.float32), old.locate(parts, structure)
    if earlier:
        weights[old_weights] = earlier.weights
    unit = None
    if any(part.unit is not None for part in parts):
        units = [np.ones(len(part.support.columns)) if part.unit is None else part.unit for part in parts]
        unit = np.concatenate([*units, np.ones(n * n)], dtype=np.float32)
    counts = np.concatenate([*(part.counts for part in parts), [len(batch.bounds) - 1]])
    start = Parameters(encoder, labels, recipe.scheme, structure, weights)
    return Dataset(start, corpus, unit, counts, old_weights, old_groups, parts[0].rank)
