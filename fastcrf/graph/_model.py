"""A trained model of graphs."""

import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from .._core.arrays import Array
from .._core.contents import Contents
from .._core.files import write_atomically
from .._core.limits import MAX_VALUE
from .._core.pickling import pickled_in
from .._core.threads import map_in_order
from .._kernels.contract.graph import MAX_ARITY, MAX_ENTRIES, FactorKind
from .._labels.coding import Label, check_labels
from .._model.formats import container
from . import _cuts
from ._engine import ExactBudget, InferenceEngine, PropagationSchedule, check_method
from ._factor_graph import FactorGraph
from ._graph import Graph, iterate_graphs
from ._scoring import JoinedGraphs
from ._weights import FactorSignature, WeightLayout

Result = TypeVar("Result")

# Training repeats its inference hundreds of times, and prediction should use the method that the weights suit.
BUDGET = ExactBudget(entries=1 << 16, times=32)


def engine_of(graphs: JoinedGraphs, method: str, number: int, fixed: Array | None = None) -> InferenceEngine:
    """Make an inference engine for joined graphs. An error names the graph by its `number`."""
    try:
        return InferenceEngine(graphs.starts, graphs.groups, fixed, method, BUDGET)
    except ValueError as error:
        raise ValueError(f"graph {number}: {error}") from None


@pickled_in("fastcrf.graph")
class GraphModel:
    """A trained CRF on graphs.

    `GraphCRF.fit` leaves one in `model_`, and `fastcrf.load` reads one from a file. It is immutable, picklable, and
    safe to share between threads.

    Examples
    --------
    >>> from fastcrf.graph import Factors, Graph, GraphCRF
    >>> x = Graph([[1, 0], [0, 0], [0, 1]], {"next": Factors([[0, 1], [1, 2]])})
    >>> model = GraphCRF().fit([x], [["A", "A", "B"]]).model_
    >>> model.labels, model.node_weights.shape, model.factor_weights["next"].shape
    (('A', 'B'), (2, 2), (1, 2, 2))
    >>> model.predict([x])[0].tolist()
    ['A', 'A', 'B']
    """

    def __init__(
        self,
        _labels: tuple[Label, ...],
        _layout: WeightLayout,
        _weights: Array,
        _method: str,
        _schedule: PropagationSchedule,
    ) -> None:
        self._labels = _labels
        self._layout = _layout
        self._weights = _weights.astype(np.float32)
        self._method = _method
        self._schedule = _schedule

    @property
    def labels(self) -> tuple[Label, ...]:
        """The labels in sorted order, which is the order of every axis over labels."""
        return self._labels

    @property
    def node_weights(self) -> Array:
        """A copy of the nodes' weights, of shape (n_features, n_labels)."""
        return self._layout.nodes.view(self._weights).copy()

    @property
    def factor_weights(self) -> dict[str, Array]:
        """For each name of factors, a copy of each feature's table of weights.

        The shape is (n_features, n_labels, ..., n_labels), with an axis of labels for each of a factor's variables. For
        Potts factors it is (n_features, 2): the weight for labels that agree, then that for labels that differ. Factors
        without features have one table, so n_features is 1.
        """
        return {
            name: matrix.view(self._weights).reshape(-1, *matrix.table_shape).copy()
            for name, matrix in self._layout.factors.items()
        }

    def _checked(self, graph: Graph, number: int) -> JoinedGraphs:
        self._layout.check(graph, number)
        return JoinedGraphs([graph], self._layout)

    def factor_graph(self, x: Graph) -> FactorGraph:
        """Give p(labels | x) as a `FactorGraph`, which takes evidence, gives log Z, and says if a result is exact.

        Parameters
        ----------
        x : Graph

        Returns
        -------
        FactorGraph
            Variable v is node v, and state k is `labels[k]`.

        Raises
        ------
        ValueError
            If a graph has other features or factors than the model was trained with.

        Examples
        --------
        >>> from fastcrf.graph import Factors, Graph, GraphCRF
        >>> x = Graph([[1, 0], [0, 0], [0, 1]], {"next": Factors([[0, 1], [1, 2]])})
        >>> model = GraphCRF().fit([x], [["A", "A", "B"]]).model_
        >>> best = model.factor_graph(x).decode(evidence={0: 1})  # given that node 0 is "B"
        >>> [model.labels[state] for state in best.states], best.exact
        (['B', 'A', 'B'], True)
        """
        joined = self._checked(next(iterate_graphs([x])), 0)
        return FactorGraph._from_scores(joined.starts, joined.groups, joined.scores(self._weights))

    def _answer(self, X: Any, n_jobs: int | None, ask: Callable[[Graph, JoinedGraphs, int], Result]) -> list[Result]:
        """Check each graph, and call `ask` on it, on threads. `ask` also gets the graph's number, for errors."""

        def answer(job: tuple[int, Graph]) -> Result:
            number, graph = job
            return ask(graph, self._checked(graph, number), number)

        return list(map_in_order(answer, enumerate(iterate_graphs(X)), n_jobs))

    def _best_states(self, joined: JoinedGraphs, method: str, number: int) -> Array:
        scores = joined.scores(self._weights)
        if method != "cut":
            return engine_of(joined, method, number).decode(scores, self._schedule)[0]
        try:
            states = _cuts.decode(joined.starts, joined.groups, scores, _cuts.MAX_ROUNDS).states
        except ValueError as error:
            raise ValueError(f"graph {number}: {error}") from None
        assert states is not None  # a model's scores are finite
        return states

    def predict(self, X: Iterable[Graph], *, n_jobs: int | None = -1, method: str | None = None) -> list[Array]:
        """Label each graph with the best labels that inference finds.

        Parameters
        ----------
        X : iterable of Graph
        n_jobs : int or None, default -1
            The threads that share out the graphs. -1 is all the cores that the process may use, and None follows
            joblib's setting.
        method : {"auto", "exact", "bp", "cut"}, optional
            As for `FactorGraph.decode`. By default it is the `inference` of training.

        Returns
        -------
        list of ndarray
            For each graph, an array of labels that has the graph's `shape`.

        Raises
        ------
        ValueError
            If a graph has other features or factors than the model was trained with.
        """
        labels = np.array(self._labels, object if isinstance(self._labels[0], str) else None)

        if method is not None and method != "cut":
            check_method("method", method)
        chosen = self._method if method is None else method

        def ask(graph: Graph, joined: JoinedGraphs, number: int) -> Array:
            return labels[self._best_states(joined, chosen, number)].reshape(graph.shape)

        return self._answer(X, n_jobs, ask)

    def predict_marginals(self, X: Iterable[Graph], *, n_jobs: int | None = -1) -> list[Array]:
        """Compute the probability of each label at each node.

        Parameters
        ----------
        X : iterable of Graph
        n_jobs : int or None, default -1
            The threads that share out the graphs. -1 is all the cores that the process may use, and None follows
            joblib's setting.

        Returns
        -------
        list of ndarray
            For each graph, an array of shape (n_nodes, n_labels), or (height, width, n_labels) for a grid. The last
            axis follows `labels`.

        Raises
        ------
        ValueError
            If a graph has other features or factors than the model was trained with.

        Warns
        -----
        ConvergenceWarning
            If belief propagation does not converge.
        """

        def ask(graph: Graph, joined: JoinedGraphs, number: int) -> tuple[Array, bool]:
            engine = engine_of(joined, self._method, number)
            beliefs, convergence = engine.beliefs(joined.scores(self._weights), self._schedule)
            return beliefs.expected.unary.reshape(*graph.shape, len(self._labels)), convergence.converged

        answers = self._answer(X, n_jobs, ask)
        if unsettled := [number for number, (_, converged) in enumerate(answers) if not converged]:
            from sklearn.exceptions import ConvergenceWarning

            where = f"{len(unsettled)} of {len(answers)} graphs, first on graph {unsettled[0]}"
            advice = "factor_graph(x).infer(...) takes more sweeps or damping"
            warnings.warn(f"belief propagation did not converge on {where}: {advice}", ConvergenceWarning, stacklevel=2)
        return [marginals for marginals, _ in answers]

    def _to_bytes(self) -> bytes:
        fields = {
            "model": "graph",
            "labels": self._labels,
            "n_features": self._layout.n_node_features,
            "factors": {name: _signature_fields(each) for name, each in self._layout.signatures.items()},
            "inference": self._method,
            "bp": self._schedule._asdict(),
        }
        return container.pack(Contents(fields, {"weights": self._weights}))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `fastcrf.load` reads.

        Parameters
        ----------
        path : str or path-like
            If writing fails, any file already there is left as it was.
        """
        write_atomically(path, self._to_bytes())

    def __getstate__(self) -> bytes:
        return self._to_bytes()

    def __setstate__(self, data: bytes) -> None:
        with container.reading("the pickled model"):
            self.__dict__.update(vars(from_contents(container.unpack(data))))

    def __repr__(self) -> str:
        sizes = f"{len(self._labels)} labels, {self._layout.size:,} weights"
        return f"<fastcrf.graph.GraphModel: {sizes}, factors {list(self._layout.signatures)}>"


def _signature_fields(signature: FactorSignature) -> dict[str, Any]:
    """Write a signature as the fields of a model file, in which shared factors have 0 features."""
    return {
        "arity": signature.arity,
        "n_features": 0 if signature.is_shared else signature.n_features,
        "potts": signature.kind is FactorKind.POTTS,
    }


def _read_signature(fields: Any) -> FactorSignature:
    entry = Contents(fields, {})
    arity = entry.integer("arity", MAX_ARITY)
    n_features = entry.integer("n_features", MAX_ENTRIES)
    kind = FactorKind.POTTS if fields["potts"] else FactorKind.TABLE
    if not arity or (kind is FactorKind.POTTS and arity != 2):
        raise ValueError("arity is out of range")
    return FactorSignature(kind, arity, is_shared=n_features == 0, n_features=max(n_features, 1))


def from_contents(contents: Contents) -> GraphModel:
    fields = contents.fields
    weights = contents.array("weights", np.float32)
    labels = check_labels(fields["labels"])
    signatures = {name: _read_signature(each) for name, each in fields["factors"].items()}
    layout = WeightLayout(len(labels), contents.integer("n_features", MAX_ENTRIES), signatures)
    if len(weights) != layout.size or not layout.n_node_features:
        raise ValueError("it has the wrong number of weights")
    if not float(np.abs(weights).max()) <= MAX_VALUE:
        raise ValueError("a weight is out of range")
    method = check_method("inference", fields["inference"])
    schedule = PropagationSchedule.checked(**fields["bp"], prefix="bp_")
    return GraphModel(labels, layout, weights, method, schedule)
