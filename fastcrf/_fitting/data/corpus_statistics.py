"""The sizes of a corpus's values and sample weights, as training/_conditioning.py takes them."""

import numpy as np

from ..._core.arrays import Array
from ..._kernels.contract.chain import Structure
from ..._kernels.contract.learning import Corpus
from ..._kernels.contract.text import STATE
from ...training._conditioning import sum_values
from ...training._objective import TOKEN_NOISE
from .counting import distinct_vectors

EXTREME_SAMPLE_WEIGHT = 1000  # times the typical sample weight


def noise_of(corpus: Corpus) -> float:
    return TOKEN_NOISE * float((corpus.sample_weight * np.diff(corpus.batch.bounds)).sum())


def typical_weight(corpus: Corpus) -> float:
    return float(np.median(corpus.sample_weight[corpus.sample_weight > 0]))


def has_extreme_sample_weights(corpus: Corpus) -> bool:
    return bool(corpus.sample_weight.max() > EXTREME_SAMPLE_WEIGHT * typical_weight(corpus))


def _element_sums(rows: Array, counts: Array) -> Array:
    weights = counts.astype(np.float64)
    return np.stack([np.full(rows.shape[1], weights.sum()), weights @ (rows != 0), weights @ rows, weights @ rows**2])


def chain_value_sums(structure: Structure, corpus: Corpus) -> Array:
    """Sum each weight's values as ValueSums does, into an array of 4 x weights.

    A transition counts as a feature of one token in L, with a mean of 0.
    """
    n_tokens = len(corpus.gold)
    parts = []
    for factor, support in structure.by_factor().items():
        _, ids, values = corpus.batch.by_factor()[factor]
        sums = sum_values(ids, values, len(support.starts) - 1, n_tokens)
        if factor is STATE and corpus.batch.vectors:
            of_elements = np.hstack([_element_sums(*each) for each in distinct_vectors(corpus.batch.vectors)])
            sums[:, : of_elements.shape[1]] = of_elements
        parts.append(np.repeat(sums, np.diff(support.starts), axis=1))
    of_step = np.array([[n_tokens], [n_tokens], [0], [n_tokens / structure.n_labels]])
    return np.concatenate([*parts, np.repeat(of_step, structure.n_labels**2, axis=1)], axis=1)


def chain_frequencies(structure: Structure, of_groups: Array) -> Array:
    """Estimate how many tokens each weight applies to, by sharing an attribute's tokens among its weights.

    The transitions' group is last, and its number is already that of one weight.
    """
    sizes = np.diff(structure.group_starts())
    return np.repeat(of_groups / np.append(np.maximum(sizes[:-1], 1), 1), sizes)


def chain_families(structure: Structure) -> Array:
    """Find the label or the step that each weight scores."""
    n_labels = structure.n_labels
    edges = [] if structure.edges is None else [n_labels + structure.edges.columns]
    return np.concatenate([structure.states.columns, *edges, n_labels + np.arange(n_labels**2)])


def mean_squared_norm_of(corpus: Corpus) -> float:
    """Compute the mean over the tokens of their attributes' summed squares."""
    _, ids, values = corpus.batch.states
    total = len(ids) if values is None else np.einsum("i,i", values, values, dtype=np.float64)
    return float(total) / max(len(corpus.gold), 1)
