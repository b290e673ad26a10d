"""All that defines a chain model."""

import copy
from typing import NamedTuple

import numpy as np

from .._core.arrays import NO_IDS, Array, bounds_of, owners_of
from .._features.encoders.encoder import ModelEncoder
from .._features.encoders.vectors import VectorEncoder
from .._kernels.contract.chain import Structure, Support
from .._kernels.contract.text import EDGE, STATE, ChainFactor
from .._labels.coding import Label


class Parameters(NamedTuple):
    encoder: ModelEncoder
    labels: tuple[Label, ...]
    scheme: str | None
    structure: Structure
    weights: Array  # float32


def most_dense_rows(n_weights: int, n_columns: int) -> int:
    """Keeps the padded rows within a few times the memory of the weights themselves."""
    return max(8 * n_weights, 1 << 21) // (n_columns + 15)


def _prune(support: Support, is_kept: Array, n_kept_anyway: int) -> tuple[Array, Support]:
    """The attributes that still have a weight, and those weights."""
    counts = np.diff(bounds_of(is_kept)[support.starts])
    attributes = np.flatnonzero((counts > 0) | (np.arange(len(counts)) < n_kept_anyway))
    n_dense = int(np.searchsorted(attributes, support.n_dense))
    return attributes, Support(bounds_of(counts[attributes]), support.columns[is_kept], n_dense)


def without_zeros(parameters: Parameters) -> Parameters:
    """Drop a model's weights of 0, and with them every attribute and word that is left with none."""
    encoder, labels, scheme, structure, weights = parameters
    parts = structure.split(weights)
    kept = dict.fromkeys(ChainFactor, NO_IDS)
    supports = {}
    for factor, support in structure.by_factor().items():
        n_kept_anyway = len(encoder.dense_ids()) if factor is STATE else 0
        kept[factor], supports[factor] = _prune(support, parts.of(factor) != 0, n_kept_anyway)
    if any(len(kept[factor]) != encoder.n_attributes(factor) for factor in ChainFactor):
        encoder = encoder.select(kept)
    else:
        encoder = copy.copy(encoder)
    encoder.known_words = encoder.weighted_words(parameters.encoder.known_words)
    structure = structure._replace(states=supports[STATE], edges=supports[EDGE] if len(kept[EDGE]) else None)
    left = [parts.states[parts.states != 0], parts.edges[parts.edges != 0], parts.transitions.ravel()]
    return Parameters(encoder, labels, scheme, structure, np.concatenate(left, dtype=np.float32))


def with_folded_vectors(parameters: Parameters) -> Parameters:
    """As a model has them: with the scores of its vectors, and without their table."""
    encoder, labels, _, structure, weights = parameters
    if not isinstance(encoder, VectorEncoder) or encoder.piece_scores:
        return parameters
    starts = structure.states.starts[: encoder.n_elements + 1]
    matrix = np.zeros((encoder.n_elements, len(labels)), np.float32)
    matrix[owners_of(starts), structure.states.columns[: starts[-1]]] = weights[: starts[-1]]
    return parameters._replace(encoder=encoder.folded(matrix))


def unfolded_part(parameters: Parameters) -> tuple[Structure, Array]:
    """Without the weights of the vectors' elements, which tagging does not read."""
    encoder, _, _, structure, weights = parameters
    if not isinstance(encoder, VectorEncoder):
        return structure, weights
    starts, columns, n_dense = structure.states
    first = starts[encoder.n_elements]
    states = Support(starts[encoder.n_elements :] - first, columns[first:], max(n_dense - encoder.n_elements, 0))
    return structure._replace(states=states), weights[first:]
