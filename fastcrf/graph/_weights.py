"""What each number in a graph model's weight vector means. L counts labels, and D features."""

import math
from typing import NamedTuple, Self

from .._core.arrays import Array
from .._kernels.contract.graph import MAX_ENTRIES, FactorKind
from ._graph import Factors, Graph


class FactorSignature(NamedTuple):
    """A signature is what all factors of one name have in common."""

    kind: FactorKind
    arity: int
    is_shared: bool  # they have no features of their own, and so all have the same table
    n_features: int = 1  # shared factors have one, which is always 1

    @classmethod
    def of(cls, factors: Factors) -> Self:
        kind = FactorKind.POTTS if factors.potts else FactorKind.TABLE
        arity = factors.variables.shape[1]
        if factors.features is None:
            return cls(kind, arity, is_shared=True)
        return cls(kind, arity, is_shared=False, n_features=factors.features.shape[1])

    def __str__(self) -> str:
        remark = " (Potts)" if self.kind is FactorKind.POTTS else ""
        return f"{self.arity} variables and {'no' if self.is_shared else self.n_features} features{remark}"


class WeightMatrix(NamedTuple):
    """A weight matrix is a run of the weight vector, with a row for each feature. A row is that feature's table."""

    first_weight: int
    first_row: int  # among the rows of all matrices
    n_rows: int
    table_shape: tuple[int, ...]

    @property
    def table_size(self) -> int:
        return math.prod(self.table_shape)

    @property
    def size(self) -> int:
        return self.n_rows * self.table_size

    def view(self, vector: Array) -> Array:
        """View this matrix as D x table_size, within the weights or their gradient."""
        return vector[self.first_weight : self.first_weight + self.size].reshape(self.n_rows, self.table_size)

    def followed_by(self, n_rows: int, table_shape: tuple[int, ...]) -> "WeightMatrix":
        return WeightMatrix(self.first_weight + self.size, self.first_row + self.n_rows, n_rows, table_shape)


class WeightLayout:
    """A layout orders the weight vector: the nodes' matrix, and then one for each name of factors, in sorted order.

    With `fixed_node_weights` (D x L), those score the nodes, and the nodes' matrix in the vector has no rows.
    """

    def __init__(
        self,
        n_labels: int,
        n_node_features: int,
        signatures: dict[str, FactorSignature],
        fixed_node_weights: Array | None = None,
    ) -> None:
        self.n_labels = n_labels
        self.n_node_features = n_node_features
        self.signatures = dict(sorted(signatures.items()))
        self.fixed_node_weights = fixed_node_weights
        self.nodes = WeightMatrix(0, 0, n_node_features if fixed_node_weights is None else 0, (n_labels,))
        self.factors: dict[str, WeightMatrix] = {}
        last = self.nodes
        for name, signature in self.signatures.items():
            last = last.followed_by(signature.n_features, signature.kind.table_shape((n_labels,) * signature.arity))
            self.factors[name] = last
        self.size = last.first_weight + last.size
        if self.size > MAX_ENTRIES:
            sizes = {"the nodes": self.nodes.size} | {repr(name): matrix.size for name, matrix in self.factors.items()}
            largest = max(sizes, key=sizes.__getitem__)
            raise ValueError(f"the model would have over {MAX_ENTRIES:,} weights, most of them for {largest}")

    @property
    def matrices(self) -> list[WeightMatrix]:
        """List the matrices in the order of the vector."""
        return [self.nodes, *self.factors.values()]

    def check(self, graph: Graph, number: int) -> None:
        """Raise ValueError unless these weights can score the graph."""
        width = graph.node_features.shape[1]
        if width != self.n_node_features:
            raise ValueError(
                f"graph {number}: its nodes have {width} features, but the model's have {self.n_node_features}"
            )
        for name, factors in graph.factors.items():
            if name not in self.signatures:
                raise ValueError(f"graph {number}: the model has no factors {name!r}, only {list(self.signatures)}")
            signature = FactorSignature.of(factors)
            if signature != self.signatures[name]:
                raise ValueError(f"graph {number}: its factors {name!r} have {signature}, not {self.signatures[name]}")
