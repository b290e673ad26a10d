"""From weights to the scores of some graphs, and back from the scores' gradient to the weights'."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.arrays import Array, bounds_of
from .._kernels.contract.graph import FactorGroup, GraphScores
from ..training._conditioning import sum_values
from ._graph import Graph
from ._weights import WeightLayout, WeightMatrix


class FeatureMatrix:
    """A feature matrix holds the features that multiply one weight matrix, stacked from several graphs.

    Sparse ones keep only the columns in use, so a step costs nothing for the features that these graphs lack.
    """

    def __init__(self, weights: WeightMatrix, matrices: list[Any]) -> None:
        self.weights = weights
        self.rows: Any = slice(None)  # of the weights: the one for each column of `values`
        if not any(hasattr(matrix, "tocsr") for matrix in matrices):
            self.values: Any = matrices[0] if len(matrices) == 1 else np.concatenate(matrices)
        else:
            from scipy import sparse

            whole = sparse.vstack(list(map(sparse.csr_array, matrices)), "csr") if len(matrices) > 1 else matrices[0]
            self.rows, columns = np.unique(whole.indices, return_inverse=True)
            self.values = sparse.csr_array((whole.data, columns, whole.indptr), (whole.shape[0], len(self.rows)))

    def row_numbers(self) -> Array:
        """Give each column's row among those of all weight matrices."""
        rows = np.arange(self.values.shape[1]) if isinstance(self.rows, slice) else self.rows
        return self.weights.first_row + rows

    def largest_values(self) -> Array:
        """Find each column's largest magnitude."""
        if 0 in self.values.shape:
            return np.zeros(self.values.shape[1])
        largest = abs(self.values).max(axis=0)
        return largest.toarray().ravel() if hasattr(largest, "nnz") else largest

    def add_value_sums(self, sums: Array, n_uses: int) -> None:
        """Add these features' sums to those of all weight matrices' rows, as in ValueSums.

        Each row of features counts `n_uses` times.
        """
        from scipy.sparse import coo_array  # which a model that only predicts does without

        listed = coo_array(self.values)
        own = n_uses * sum_values(listed.col, listed.data, self.values.shape[1], self.values.shape[0])
        first = self.weights.first_row
        sums[0, first : first + self.weights.n_rows] += n_uses * self.values.shape[0]
        sums[1:, self.row_numbers()] += own[1:]

    def _operand(self, array: Array, precise: bool) -> Array:
        return array.astype(np.float64 if precise else self.values.dtype, copy=False)

    def times(self, matrix: Array, precise: bool) -> Array:
        return np.asarray(self.values @ self._operand(matrix[self.rows], precise), np.float64)

    def scores(self, vector: Array, precise: bool) -> Array:
        """Compute a table for each row of features, from the whole weight vector."""
        return self.times(self.weights.view(vector), precise)

    def add_gradient(self, slopes: Array, gradient: Array, precise: bool) -> None:
        self.weights.view(gradient)[self.rows] += self.values.T @ self._operand(slopes, precise)


class JoinedGraphs:
    """Joined graphs lie side by side as one factor graph, which has a group of factors for each name that occurs."""

    def __init__(self, graphs: Sequence[Graph], layout: WeightLayout) -> None:
        self.n_labels = layout.n_labels
        first_nodes = bounds_of([graph.node_features.shape[0] for graph in graphs]).tolist()
        self.starts = np.arange(first_nodes[-1] + 1) * layout.n_labels
        self.node_features = FeatureMatrix(layout.nodes, [graph.node_features for graph in graphs])
        self.fixed_node_scores: Array | None = None
        if layout.fixed_node_weights is not None:
            self.fixed_node_scores = self.node_features.times(layout.fixed_node_weights, precise=True)

        self.groups: list[FactorGroup] = []
        self.factor_features: list[FeatureMatrix] = []  # for each group
        for name, signature in layout.signatures.items():
            found = [
                (graph.factors[name], first)
                for graph, first in zip(graphs, first_nodes[:-1], strict=True)
                if name in graph.factors
            ]
            if not found:
                continue
            variables = np.concatenate([factors.variables + first for factors, first in found])
            shape = (layout.n_labels,) * signature.arity
            self.groups.append(FactorGroup(signature.kind, shape, variables, signature.is_shared))
            matrices = [np.ones((1, 1))] if signature.is_shared else [factors.features for factors, _ in found]
            self.factor_features.append(FeatureMatrix(layout.factors[name], matrices))

    def learnt_features(self) -> list[FeatureMatrix]:
        """List the feature matrices whose weights are in the vector."""
        if self.fixed_node_scores is None:
            return [self.node_features, *self.factor_features]
        return self.factor_features

    def add_value_sums(self, sums: Array) -> None:
        if self.fixed_node_scores is None:
            self.node_features.add_value_sums(sums, 1)
        for group, features in zip(self.groups, self.factor_features, strict=True):
            features.add_value_sums(sums, group.n_factors if group.is_shared else 1)

    def scores(self, weights: Array, precise: bool = False) -> GraphScores:
        """Score all nodes and factors. Unless `precise`, each product is in the type of its features."""
        node_scores = self.fixed_node_scores
        if node_scores is None:
            node_scores = self.node_features.scores(weights, precise)
        tables = [features.scores(weights, precise) for features in self.factor_features]
        return GraphScores(node_scores.ravel(), tables)

    def add_gradient(self, slopes: GraphScores, gradient: Array, precise: bool) -> None:
        """Add to the gradient by the weights, given `slopes`, the gradient by the scores."""
        if self.fixed_node_scores is None:
            self.node_features.add_gradient(slopes.unary.reshape(-1, self.n_labels), gradient, precise)
        for features, tables in zip(self.factor_features, slopes.tables, strict=True):
            features.add_gradient(tables, gradient, precise)
