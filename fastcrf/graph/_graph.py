"""One input of a GraphCRF: features on nodes and on factors."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array
from .._core.checks import as_array, as_csr, is_iterable
from .._core.limits import MAX_VALUE
from .._core.pickling import Versioned, pickled_in
from .._core.settings import check_flag
from ._checks import as_variables, first_true

ALL = slice(None)
HEAD = slice(-1)
TAIL = slice(1, None)
DIRECTIONS = {
    "right": ((ALL, HEAD), (ALL, TAIL)),
    "down": ((HEAD, ALL), (TAIL, ALL)),
    "down_right": ((HEAD, HEAD), (TAIL, TAIL)),
    "down_left": ((HEAD, TAIL), (TAIL, HEAD)),
}


@pickled_in("fastcrf.graph")
@dataclass(frozen=True, eq=False)
class Factors(Versioned):
    """Factors of a `Graph` that share their weights.

    The model has a table of weights for each feature, with an axis for each variable's label. A factor's scores are the
    sum of those tables, each times the factor's value of that feature. The arguments become attributes, and `Graph`
    checks them.

    Parameters
    ----------
    variables : array-like of int, shape (n_factors, arity)
        A row for each factor, with the numbers of the nodes that it joins.
    features : array-like or SciPy sparse matrix of shape (n_factors, n_features), optional
        Without features there is one table, which all the factors share.
    potts : bool, default False
        Makes each table two weights: one for labels that agree, and one for labels that differ. The factors must be
        pairs.

    Examples
    --------
    >>> from fastcrf.graph import Factors
    >>> chain = Factors([[0, 1], [1, 2]])
    >>> alike = Factors([[0, 2]], features=[[0.9]], potts=True)
    """

    variables: Any
    features: Any = None
    _: KW_ONLY
    potts: bool = False


def _as_features(given: Any, name: str, row: str) -> Any:
    """Check features, and give a dense or sparse matrix of float32, where that loses nothing, or of float64.

    The result may be the user's own matrix.
    """
    is_sparse = hasattr(given, "tocsr")
    matrix: Any = given if is_sparse else as_array(given, name, "biuf")
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not matrix.shape[1]:
        raise ValueError(f"{name} has the shape {matrix.shape}, but needs a row of real numbers for each {row}")
    if is_sparse:
        matrix = as_csr(matrix, name)
    matrix = matrix.astype(np.promote_types(matrix.dtype, np.float32), copy=False)
    values = matrix.data if is_sparse else matrix
    if not -MAX_VALUE <= values.min(initial=0) <= values.max(initial=0) <= MAX_VALUE:
        at = first_true(~(np.abs(values) <= MAX_VALUE))
        number, column = (np.searchsorted(matrix.indptr, at[0], "right") - 1, matrix.indices[at]) if is_sparse else at
        raise ValueError(f"{row} {number}, feature {column}: {values[at]} is not a finite number within ±{MAX_VALUE:g}")
    return matrix


def _checked(factors: Factors, n_nodes: int) -> Factors:
    if not isinstance(factors, Factors):
        raise ValueError(f"it is a {type(factors).__name__}, not Factors(variables, features)")
    variables = as_variables(factors.variables, n_nodes)
    variables.flags.writeable = False
    features = None if factors.features is None else _as_features(factors.features, "features", "factor")
    if features is not None and features.shape[0] != len(variables):
        raise ValueError(f"there are {len(variables)} factors, but features has {features.shape[0]} rows")
    if check_flag("potts", factors.potts) and variables.shape[1] != 2:
        raise ValueError(f"Potts factors join 2 variables, not {variables.shape[1]}")
    return Factors(variables, features, potts=bool(factors.potts))


@pickled_in("fastcrf.graph")
class Graph(Versioned):
    """One input of a `GraphCRF`: nodes to label, and factors that join them.

    Parameters
    ----------
    node_features : array-like or SciPy sparse matrix of shape (n_nodes, n_features)
        No bias is added: give the nodes a feature that is always 1.
    factors : dict of str to Factors, optional
        Factors that have the same name share their weights, in all graphs.

    Raises
    ------
    ValueError
        If a feature is not finite or is too large, if a factor names a node that does not exist or names one twice, or
        if the shapes do not fit.

    Examples
    --------
    >>> from fastcrf.graph import Factors, Graph
    >>> Graph([[1, 0.5], [1, -2], [1, 0]], {"next": Factors([[0, 1], [1, 2]])})
    <fastcrf.graph.Graph: 3 nodes, 2 'next'>
    """

    def __init__(self, node_features: Any, factors: Mapping[str, Factors] | None = None) -> None:
        self._nodes = _as_features(node_features, "node_features", "node")
        self._shape: tuple[int, ...] = self._nodes.shape[:1]
        self._factors: dict[str, Factors] = {}
        if not isinstance(factors, Mapping | None) or not all(isinstance(name, str) for name in factors or ()):
            raise ValueError('factors must map names to Factors, as in {"next": Factors([[0, 1], [1, 2]])}')
        for name, given in (factors or {}).items():
            try:
                if isinstance(given, Factors) and not as_array(given.variables, "variables", "iu").size:
                    continue
                self._factors[str(name)] = _checked(given, self._shape[0])
            except ValueError as error:
                raise ValueError(f"in the factors {name!r}, {error}") from None

    @classmethod
    def grid(
        cls,
        features: ArrayLike,
        edge_features: Callable[[Array, Array], ArrayLike] | None = None,
        n_neighbors: int = 4,
        *,
        potts: bool = False,
    ) -> Self:
        """Make the graph of an image, with a node for each pixel and a factor for each pair of neighbours.

        Parameters
        ----------
        features : array-like of shape (height, width, n_features)
            The pixels' features.
        edge_features : callable, optional
            `edge_features(first, second)` gets the features of each end of all edges in one direction, as two arrays of
            shape (n_edges, n_features). It returns a row of features for each edge. Without it, edges have none.
        n_neighbors : {4, 8}, default 4
            With 4, the factors are named "right" and "down". With 8 there are also "down_right" and "down_left".
        potts : bool, default False
            As for `Factors`.

        Returns
        -------
        Graph
            Its nodes are numbered row by row, and its labels have the shape (height, width).

        Examples
        --------
        >>> import numpy as np
        >>> from fastcrf.graph import Graph
        >>> image = np.arange(6.0).reshape(2, 3, 1)
        >>> Graph.grid(image, lambda first, second: abs(first - second), potts=True)
        <fastcrf.graph.Graph: 2 x 3 nodes, 4 'right', 3 'down'>
        """
        pixels = as_array(features, "features", "biuf")
        if pixels.ndim != 3:
            raise ValueError(f"a grid's features are H x W x D, not {pixels.shape}. For one feature, add [..., None]")
        if n_neighbors not in (4, 8):
            raise ValueError(f"n_neighbors must be 4 or 8, not {n_neighbors!r}")
        if edge_features is not None and not callable(edge_features):
            raise ValueError("edge_features must be None or a function of both ends' features")
        height, width, depth = pixels.shape
        nodes = _as_features(pixels.reshape(height * width, depth), "features", "node")
        numbers = np.arange(height * width).reshape(height, width)
        factors = {}
        for name, ends in list(DIRECTIONS.items())[: int(n_neighbors) // 2]:
            first, second = (numbers[end].ravel() for end in ends)
            found: Any = None
            if edge_features and len(first):
                found = edge_features(nodes[first], nodes[second])
                if not hasattr(found, "tocsr"):
                    found = as_array(found, "edge_features' result", "biuf")
                if found.ndim == 1:
                    found = found[:, None]
            factors[name] = Factors(np.column_stack([first, second]), found, potts=potts)
        graph = cls(nodes, factors)
        graph._shape = height, width
        return graph

    @property
    def node_features(self) -> Any:
        """The nodes' features, as an array or a sparse matrix of shape (n_nodes, n_features)."""
        return self._nodes

    @property
    def factors(self) -> Mapping[str, Factors]:
        """A read-only mapping from names to `Factors`, without those that are empty."""
        return MappingProxyType(self._factors)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the graph's labels: (n_nodes,), or (height, width) for a grid."""
        return self._shape

    def __repr__(self) -> str:
        counts = "".join(f", {len(factors.variables):,} {name!r}" for name, factors in self._factors.items())
        return f"<fastcrf.graph.Graph: {' x '.join(map(str, self._shape))} nodes{counts}>"


def iterate_graphs(X: Any) -> Iterator[Graph]:
    if not is_iterable(X):
        raise ValueError(f"X is a {type(X).__name__}, but it must be a list of graphs, as in [graph]")
    for number, graph in enumerate(X):
        if not isinstance(graph, Graph):
            raise ValueError(f"graph {number} is a {type(graph).__name__}: make it with Graph(...) or Graph.grid(...)")
        yield graph
