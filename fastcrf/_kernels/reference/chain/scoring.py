"""Scores as sums of weights, in float64."""

from typing import NamedTuple

import numpy as np

from ...._core.arrays import Array, bounds_of, ends_of, gather_runs
from ...contract.chain import Lattice, Structure, Support
from ...contract.text import Batch, Entries, TokenVectors


class Terms(NamedTuple):
    """The terms say how weights add up to scores: scores.flat[cells] += values * weights[indices]."""

    cells: Array
    indices: Array
    values: Array

    def scores(self, weights: Array, size: int) -> Array:
        return np.bincount(self.cells, self.values * weights[self.indices], size).astype(np.float64)

    def add_gradient(self, residuals: Array, gradient: Array) -> None:
        np.add.at(gradient, self.indices, self.values * residuals.ravel()[self.cells])


def list_terms(entries: Entries, support: Support, tokens: Array, n_columns: int) -> Terms:
    listed, counts = gather_runs(entries.offsets, tokens)
    known = entries.ids[listed] >= 0
    rows = np.repeat(np.arange(len(tokens)), counts)[known]
    listed = listed[known]
    indices, counts = gather_runs(support.starts, entries.ids[listed])
    values = np.ones(len(listed)) if entries.values is None else entries.values[listed].astype(np.float64)
    return Terms(np.repeat(rows, counts) * n_columns + support.columns[indices], indices, np.repeat(values, counts))


def vector_terms(vectors: TokenVectors, tokens: Array, n_labels: int) -> Terms:
    """List the terms of the tokens' vectors, whose attributes come first, and have a weight for every label."""
    values = vectors.of_tokens(tokens).astype(np.float64)
    token, element, label = np.indices((*values.shape, n_labels)).reshape(3, -1)
    return Terms(token * n_labels + label, element * n_labels + label, values[token, element])


def score(structure: Structure, weights: Array, batch: Batch, sequences: Array) -> tuple[Lattice, Terms, Terms | None]:
    """Compute the listed sequences' lattice, and the terms of its states and of its edges."""
    tokens, lengths = gather_runs(batch.bounds, sequences)
    n_labels = structure.n_labels
    bounds = bounds_of(lengths)
    state_weights, edge_weights, transitions = structure.split(weights.astype(np.float64, copy=False))
    states = list_terms(batch.states, structure.states, tokens, n_labels)
    if batch.vectors:
        states = Terms(*map(np.concatenate, zip(states, vector_terms(batch.vectors, tokens, n_labels), strict=True)))
    emissions = states.scores(state_weights, len(tokens) * n_labels).reshape(-1, n_labels)
    if structure.bias is not None:
        emissions += structure.bias
    if structure.constraints:
        firsts, lasts = ends_of(bounds)
        transitions = np.where(structure.constraints.transitions, transitions, -np.inf)
        emissions[firsts] += np.where(structure.constraints.start, 0, -np.inf)
        emissions[lasts] += np.where(structure.constraints.end, 0, -np.inf)
    edges = None
    if structure.edges and batch.edges:
        edges = list_terms(batch.edges, structure.edges, tokens, n_labels**2)
        edge_scores = edges.scores(edge_weights, len(tokens) * n_labels**2)
        transitions = transitions + edge_scores.reshape(-1, n_labels, n_labels)
    return Lattice(emissions, transitions, bounds), states, edges
