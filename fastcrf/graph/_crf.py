"""A CRF on graphs, as a scikit-learn estimator."""

import warnings
from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from .._core.arrays import Array
from .._core.checks import sample_weights
from .._core.pickling import pickled_in
from .._core.threads import ThreadTeam, count_threads
from .._fitting.estimators.estimator import Estimator
from .._kernels.contract.graph import FactorKind
from .._labels.coding import Label, LabelCoder
from ..training import LBFGS, SGD, Adam
from ..training._public_objective import Float64Objective
from ._engine import PropagationSchedule, check_method
from ._examples import label_graphs, read_examples
from ._graph import Graph
from ._model import GraphModel
from ._objective import GraphLoss, GraphObjective, LossSettings
from ._weights import WeightLayout

OBJECTIVE_TOL = 1e-10


@pickled_in("fastcrf.graph")
class GraphCRF(Estimator):
    """A conditional random field on graphs of any shape, as a scikit-learn estimator.

    Training minimises the sum over graphs of -log p(y | x), plus c1 * sum(|w|) + c2 * sum(w ** 2).

    Parameters
    ----------
    c1, c2 : float, optional
        The strengths of the L1 and L2 penalties. By default they are 0 and 0.1.
    inference : {"auto", "exact", "bp"}, default "auto"
        The method for training and prediction: see `FactorGraph.infer`. "auto" is exact on each graph where that is
        cheap. With belief propagation, log Z is the Bethe approximation.
    loss : {"likelihood", "pseudo-likelihood"}, default "likelihood"
        The second predicts each label from its neighbours' labels, and needs no inference to train.
    node_weights : array-like of shape (n_features, n_labels), optional
        Holds the nodes' weights at these, and learns only the factors'. The columns follow the sorted labels. If the
        nodes' features are the logits of another model, pass the identity matrix.
    bp_max_iter : int, default 200
        The most sweeps of belief propagation.
    bp_damping : float, default 0.5
        The share of each old message that a sweep keeps.
    bp_tol : float, default 1e-3
        As `tol` of `FactorGraph.infer`.
    algorithm : {"auto", "lbfgs", "sgd", "adam"}, or their settings from `fastcrf.training`, default "auto"
        The optimiser. "auto" is L-BFGS.
    max_iter, tol, n_jobs, random_state, verbose
        As for `fastcrf.CRF`. Threads share out the graphs.

    Attributes
    ----------
    model_ : GraphModel
        The trained model, which can be saved and used without the estimator.
    classes_ : ndarray
        The labels, sorted.
    history_ : list of dict
        A record of each iteration, as for `fastcrf.CRF`.
    converged_ : bool
        Whether the optimiser converged. It is also false if belief propagation does not converge at the last weights.

    Examples
    --------
    The edges teach the model to overrule a pixel that disagrees with its neighbours.

    >>> import numpy as np
    >>> from fastcrf.graph import Graph, GraphCRF
    >>> mask = np.array([[0, 0, 0, 1, 1, 1]] * 4)
    >>> image = 2.0 * mask[..., None] - 1  # one feature for each pixel
    >>> crf = GraphCRF(c2=1).fit([Graph.grid(image, potts=True)], [mask])
    >>> image[1, 1] = 0.5
    >>> crf.predict([Graph.grid(image, potts=True)])[0][1].tolist()
    [0, 0, 0, 1, 1, 1]
    """

    model_: GraphModel

    def __init__(
        self,
        *,
        c1: float | None = None,
        c2: float | None = None,
        inference: str = "auto",
        loss: str = "likelihood",
        node_weights: Any = None,
        bp_max_iter: int = 200,
        bp_damping: float = 0.5,
        bp_tol: float = 1e-3,
        algorithm: str | LBFGS | SGD | Adam = "auto",
        max_iter: int | None = None,
        tol: float | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.c1 = c1
        self.c2 = c2
        self.inference = inference
        self.loss = loss
        self.node_weights = node_weights
        self.bp_max_iter = bp_max_iter
        self.bp_damping = bp_damping
        self.bp_tol = bp_tol
        self.algorithm = algorithm
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _loss_settings(self) -> LossSettings:
        if not isinstance(self.loss, str) or self.loss not in list(GraphLoss):
            raise ValueError(f'loss must be "likelihood" or "pseudo-likelihood", not {self.loss!r}')
        inference = check_method("inference", self.inference)
        schedule = PropagationSchedule.checked(self.bp_max_iter, self.bp_damping, self.bp_tol, "bp_")
        return LossSettings(GraphLoss(self.loss), inference, schedule)

    def fit(self, X: Iterable[Graph], y: Iterable[Any]) -> Self:
        """Learn the weights from labelled graphs.

        Parameters
        ----------
        X : iterable of Graph
            Their nodes must have the same features, and so must their factors of one name.
        y : iterable of array-like
            For each graph, labels of its `shape`. They are all int or all str, with -1 or None for a node that has no
            label.

        Returns
        -------
        GraphCRF
            This estimator.

        Raises
        ------
        ValueError
            If a setting is invalid, if the graphs do not fit each other or their labels, or if no node has a label.

        Warns
        -----
        ConvergenceWarning
            If the optimiser does not converge, or belief propagation does not at the last weights.
        """
        training = self._training_settings()
        settings = self._loss_settings()
        labels, layout, examples = read_examples(X, y, self.node_weights)
        may_join = not isinstance(training.algorithm, SGD | Adam)  # their batch_size counts graphs
        with ThreadTeam(min(count_threads(self.n_jobs), len(examples))) as team, threadpool_limits(1, "blas"):
            objective = GraphObjective(examples, layout, settings, team, may_join=may_join)
            weights = self._optimise(training, objective, np.zeros(layout.size, np.float32))
            if objective.is_approximate:
                self._check_beliefs(objective, weights)
        self._adopt(_model_with(labels, layout, self.inference, settings.schedule, weights))
        return self

    def _check_beliefs(self, objective: GraphObjective, weights: Array) -> None:
        objective.evaluate(weights)
        if n_unsettled := sum(batch.n_graphs for batch in objective.batches if not batch.converged):
            self.converged_ = False
            warnings.warn(
                f"belief propagation did not converge on up to {n_unsettled} graphs at the last weights: raise "
                'bp_max_iter, bp_damping or c2, or use loss="pseudo-likelihood"',
                ConvergenceWarning,
                stacklevel=3,
            )

    def objective(self, X: Iterable[Graph], y: Iterable[Any]) -> Float64Objective:
        """Make the training objective as a function in float64, for other optimisers and for checks.

        It is the counterpart of `CRF.objective`. Belief propagation runs in float64, to a tolerance of at most 1e-10.

        Parameters
        ----------
        X, y
            As for `fit`.

        Returns
        -------
        callable
            It maps `size` weights to the loss and its gradient, with the c2 term and without the c1 term. Its
            `to_model(w)` makes a `GraphModel`. Its `names` say what each weight stands for: ("node", feature, label) or
            ("factor", name, feature, label, ...). A Potts factor has "agree" or "differ" in the place of labels.

        Examples
        --------
        >>> import numpy as np
        >>> from fastcrf.graph import Factors, Graph, GraphCRF
        >>> x = Graph([[1, 0], [0, 0], [0, 1]], {"next": Factors([[0, 1], [1, 2]])})
        >>> objective = GraphCRF().objective([x], [["A", "A", "B"]])
        >>> loss, gradient = objective(np.zeros(objective.size))
        >>> round(loss, 3)  # log 8, since all eight assignments are as likely
        2.079
        >>> objective.names[-1]
        ('factor', 'next', 0, 'B', 'B')
        """
        c2 = self._training_settings().penalty.c2
        settings = self._loss_settings()
        labels, layout, examples = read_examples(X, y, self.node_weights)
        tight = settings.schedule._replace(tol=min(settings.schedule.tol, OBJECTIVE_TOL))
        precise = settings._replace(schedule=tight, precise=True)
        objective = GraphObjective(examples, layout, precise, ThreadTeam(1), may_join=True)
        return Float64Objective(
            layout.size,
            c2,
            lambda weights, gradient: objective.add_gradient(weights, np.arange(len(objective.costs)), gradient),
            partial(_weight_names, labels, layout),
            partial(_model_with, labels, layout, self.inference, settings.schedule),
        )

    def predict(self, X: Iterable[Graph], *, n_jobs: Any = ..., method: str | None = None) -> Array:
        """Label each graph with the best labels that inference finds.

        Parameters
        ----------
        X : iterable of Graph
        n_jobs : int or None, optional
            The number of threads. By default it is the estimator's.
        method : {"auto", "exact", "bp", "cut"}, optional
            As for `FactorGraph.decode`. By default it is the `inference` of training.

        Returns
        -------
        ndarray of object, shape (n_graphs,)
            For each graph, an array of labels that has the graph's `shape`.
        """
        return np.fromiter(self._ask("predict", X, n_jobs=n_jobs, method=method), object)

    def predict_marginals(self, X: Iterable[Graph], *, n_jobs: Any = ...) -> list[Array]:
        """Compute the probability of each label at each node.

        Parameters
        ----------
        X : iterable of Graph
        n_jobs : int or None, optional
            The number of threads. By default it is the estimator's.

        Returns
        -------
        list of ndarray
            For each graph, an array of shape (n_nodes, n_labels), or (height, width, n_labels) for a grid. The last
            axis follows `classes_`.

        Warns
        -----
        ConvergenceWarning
            If belief propagation does not converge.
        """
        return self._ask("predict_marginals", X, n_jobs=n_jobs)

    def score(self, X: Iterable[Graph], y: Iterable[Any], sample_weight: Any = None) -> float:
        """Measure the accuracy of `predict` on the nodes that have a label.

        Parameters
        ----------
        X, y
            As for `fit`.
        sample_weight : iterable of float, optional
            For each graph, how much each of its nodes counts.

        Returns
        -------
        float
            The share of those nodes, in all graphs together, whose label is predicted.

        Raises
        ------
        ValueError
            If no node has a label.
        """
        coder = LabelCoder()
        examples = list(label_graphs(X, y, coder))
        if not coder.labels:
            raise ValueError("there is nothing to score: no node has a label")
        predicted = np.concatenate([labels.ravel() for labels in self.predict(each.graph for each in examples)])
        gold = np.concatenate([example.gold for example in examples])
        weights = np.repeat(sample_weights(sample_weight, len(examples)), [len(each.gold) for each in examples])
        weights[gold < 0] = 0
        is_right = np.array(coder.labels, object)[gold] == predicted
        return float(weights @ is_right / weights.sum()) if weights.any() else 0.0


def _model_with(
    labels: tuple[Label, ...], layout: WeightLayout, method: str, schedule: PropagationSchedule, weights: Array
) -> GraphModel:
    """Make the model of these weights. Its vector always holds the nodes' weights, whether learnt or fixed."""
    if layout.fixed_node_weights is not None:
        weights = np.append(layout.fixed_node_weights, weights)
        layout = WeightLayout(layout.n_labels, layout.n_node_features, layout.signatures)
    return GraphModel(labels, layout, weights, method, schedule)


def _weight_names(labels: tuple[Label, ...], layout: WeightLayout) -> list[tuple[Any, ...]]:
    names: list[tuple[Any, ...]] = list(product(["node"], range(layout.nodes.n_rows), labels))
    for name, signature in layout.signatures.items():
        axes = [("agree", "differ")] if signature.kind is FactorKind.POTTS else [labels] * signature.arity
        names += product(["factor"], [name], range(signature.n_features), *axes)
    return names
