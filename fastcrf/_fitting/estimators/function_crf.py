"""The textbook CRF: one weight for each function f(y_prev, y, x, i)."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..._core.pickling import pickled_in
from ..._data.sequences import Sequences
from ..._features.feature_functions import Functions, call_functions
from ..._model.functions import FunctionModel
from ...chain._lattice import PATH
from ...training import LBFGS, SGD, Adam
from ...training._loop import Validator
from ...training._public_objective import Float64Objective
from ..function_objective import FunctionObjective
from ..validation import ValidationSet
from .chain_estimator import ChainEstimator


def _validator(held_out: ValidationSet, objective: FunctionObjective) -> Validator:
    """Make a validator that has called the functions once and for all."""
    assert isinstance(held_out.X, list)
    found = call_functions(objective.functions, objective.numbers, objective.labels, held_out.X, 0, False)
    return held_out.validator(
        lambda weights: objective.scorer(weights).infer(found, PATH).path, found.bounds, objective.labels
    )


@pickled_in("fastcrf")
class FunctionCRF(ChainEstimator):
    """The textbook CRF, with one weight for each feature function that you write.

    p(y | x) is proportional to exp(the sum over positions i and names k of w[k] * f_k(y[i - 1], y[i], x, i)).

    The functions are called once for each token and pair of labels in a data set, however long training takes. That is
    still far slower than `CRF`. The estimator holds your code, so it can be pickled but has no model file.

    Parameters
    ----------
    functions : mapping or callable
        It maps each name to a function f(y_prev, y, x, i) -> float, or is one callable of the same arguments that
        yields (name, value) pairs. x is the sequence, y a label for its token i, and y_prev a label for the token
        before, or None at i = 0.
    algorithm : {"auto", "lbfgs", "sgd", "adam"} or their settings from `fastcrf.training`, default="auto"
        The optimiser. "auto" is L-BFGS.
    c1, c2, max_iter, tol, patience, random_state, verbose
        As in `CRF`.
    n_jobs : int or None, default=-1
        As in `CRF`, but only for predictions. Training runs on one thread.

    Attributes
    ----------
    weights_ : dict
        Each function's weight, by its name.
    model_ : object
        The trained model, with a `Model`'s `labels`, `tag`, `log_prob`, and the four methods that begin with `predict`.
    classes_, history_, converged_
        As in `CRF`.

    Examples
    --------
    >>> from fastcrf import FunctionCRF
    >>> functions = {
    ...     "capital is name": lambda y_prev, y, x, i: y == "NAME" and x[i].istitle(),
    ...     "verb after name": lambda y_prev, y, x, i: (y_prev, y) == ("NAME", "VERB"),
    ... }
    >>> crf = FunctionCRF(functions).fit([["Ana", "sings"]], [["NAME", "VERB"]])
    >>> crf.weights_["verb after name"] > 0
    True
    >>> crf.predict([["Bo", "dances"]]).tolist()
    [['NAME', 'VERB']]
    """

    model_: FunctionModel

    def __init__(
        self,
        functions: Functions,
        *,
        algorithm: str | LBFGS | SGD | Adam = "auto",
        c1: float | None = None,
        c2: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        patience: int | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.functions = functions
        self.algorithm = algorithm
        self.c1 = c1
        self.c2 = c2
        self.max_iter = max_iter
        self.tol = tol
        self.patience = patience
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _objective(self, X: Sequences, y: Sequences, sample_weight: Any) -> FunctionObjective:
        if not all(map(callable, self.functions.values() if isinstance(self.functions, Mapping) else [self.functions])):
            raise ValueError("functions must map names to callables, or be one callable that yields (name, value)")
        return FunctionObjective(self.functions, X, y, sample_weight)

    def fit(self, X: Sequences, y: Sequences, sample_weight: Any = None, *, validation: Any = None) -> Self:
        """Train on labelled sequences.

        Parameters
        ----------
        X : iterable of sequences
            A token may be any object that the functions understand.
        y, sample_weight, validation
            As in `CRF.fit`.

        Returns
        -------
        self : FunctionCRF
            The fitted estimator.

        Raises
        ------
        ValueError
            As `CRF.fit` does, and if a function's value is not a finite number.
        """
        settings = self._training_settings()
        held_out = self._validation_set(validation)
        objective = self._objective(X, y, sample_weight)
        validate = _validator(held_out, objective) if held_out else None
        weights = self._optimise(settings, objective, np.zeros(objective.size, np.float32), validate)
        self._adopt(objective.model(weights))
        self.weights_ = self.model_.weights
        return self

    def objective(self, X: Sequences, y: Sequences, sample_weight: Any = None) -> Float64Objective:
        """Make the function that `fit` minimises, in float64 and without the c1 term, for an optimiser of your own.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        objective : callable
            As from `CRF.objective`. The weights' `names` are the functions'.
        """
        c2 = self._training_settings().penalty.c2
        loss = self._objective(X, y, sample_weight)
        return Float64Objective(loss.size, c2, loss.add_exact_gradient, lambda: list(loss.numbers), loss.model)
