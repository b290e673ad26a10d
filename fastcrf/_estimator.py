"""What the estimators share: the optimiser's settings, the run of a fit, and prediction."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from . import _labels, metrics
from ._kernels import inputs
from ._kernels.arrays import Array
from ._predictor import Predictor, Sequences, iterate_sequences
from ._settings import check_count, check_number
from ._spans import Span
from ._threads import check_jobs
from .training import AROW, LBFGS, SGD, Adam, PassiveAggressive, _dual, _lbfgs, _margin, _stochastic
from .training._chain import ChainProblem
from .training._monitor import Monitor
from .training._problem import Penalty, Problem

DEFAULT_PENALTY = Penalty(c1=0.0, c2=0.1)
ALGORITHMS = {"auto": None, "lbfgs": LBFGS(), "sgd": SGD(), "adam": Adam()}
MARGIN_ALGORITHMS = {name: settings() for settings, name in _margin.NAMES.items()}

Validation = tuple[list[Any], list[list[Any]]]


class Plan(NamedTuple):
    """Checked settings."""

    algorithm: LBFGS | SGD | Adam | _margin.Settings | None  # None is "auto"
    penalty: Penalty
    max_iter: int | None
    tol: float | None
    random: np.random.Generator


def _read_validation(validation: Any) -> Validation:
    if not isinstance(validation, tuple | list) or len(validation) != 2 or not isinstance(validation[1], Iterable):
        raise ValueError("validation must be a pair (X, y)")
    try:
        X: list[Any] = [
            sequence if inputs.is_matrix(sequence) else inputs.as_tokens(sequence, number)
            for number, sequence in enumerate(iterate_sequences(validation[0]))
        ]
        y = [_labels.as_row(row, "y", number) for number, row in enumerate(validation[1])]
        if len(X) != len(y):
            longer, shorter = ("X", "y") if len(X) > len(y) else ("y", "X")
            raise _labels.unequal_counts(longer, shorter, min(len(X), len(y)))
        for number, (sequence, row) in enumerate(zip(X, y, strict=True)):
            _labels.check_length(len(sequence) if type(sequence) is list else sequence.shape[0], len(row), "y", number)
    except ValueError as error:
        raise ValueError(f"in the validation set, {error}") from None
    if not any(y):
        raise ValueError("the validation set is empty")
    return X, y


class ChainEstimator(BaseEstimator):
    _algorithms: ClassVar[dict[str, Any]] = ALGORITHMS
    algorithm: str | LBFGS | SGD | Adam | PassiveAggressive | AROW
    c1: float | None
    c2: float | None
    max_iter: int | None
    tol: float | None
    patience: int | None
    n_jobs: int | None
    random_state: Any
    verbose: bool
    model_: Any

    def _plan(self) -> Plan:
        known, algorithm = self._algorithms, self.algorithm
        if isinstance(algorithm, str) and algorithm in known:
            return self._plan_for(known[algorithm])
        if algorithm is None or not isinstance(algorithm, tuple(map(type, known.values()))):
            names = ", ".join(map(repr, known))
            raise ValueError(f"algorithm must be {names} or their settings from fastcrf.training, not {algorithm!r}")
        return self._plan_for(algorithm)

    def _plan_for(self, algorithm: Any) -> Plan:
        max_iter = self.max_iter
        if isinstance(algorithm, _margin.Settings):
            if self.c1 is not None or self.c2 is not None:
                raise ValueError(f"the algorithm {self.algorithm!r} has no penalty: leave c1 and c2 unset")
            max_iter = _margin.DEFAULT_EPOCHS if max_iter is None else max_iter
        c1 = DEFAULT_PENALTY.c1 if self.c1 is None else check_number("c1", self.c1)
        c2 = DEFAULT_PENALTY.c2 if self.c2 is None else check_number("c2", self.c2)
        for name, value in (("max_iter", self.max_iter), ("patience", self.patience)):
            if value is not None:
                check_count(name, value)
        if self.tol == 0 and max_iter is None:
            raise ValueError("tol=0 needs max_iter, or training might never end")
        check_jobs(self.n_jobs)
        try:
            random = np.random.default_rng(self.random_state)
        except (TypeError, ValueError):
            raise ValueError(f"random_state must be None, a seed or a generator, not {self.random_state!r}") from None
        tol = None if self.tol is None else check_number("tol", self.tol)
        return Plan(algorithm, Penalty(c1, c2), max_iter, tol, random)

    def _validation(self, validation: Any) -> Validation | None:
        if validation is None and self.patience is not None:
            raise ValueError("patience needs fit(..., validation=(X, y))")
        return None if validation is None else _read_validation(validation)

    def _optimise(
        self, plan: Plan, problem: Problem, start: Array, validation: Validation | None, predict: Callable[[Array], Any]
    ) -> Array:
        """`predict` labels the validation set under given weights."""

        def validate(weights: Array) -> dict[str, float]:
            return metrics._summary(validation[1] if validation else [], predict(weights))

        algorithm, penalty, max_iter, tol, random = plan
        with Monitor(max_iter, self.verbose, self.patience, validation and validate) as monitor:
            if algorithm is None:
                outcome = _dual.minimise(problem, penalty, start, tol, random, monitor)
            elif isinstance(algorithm, LBFGS):
                outcome = _lbfgs.minimise(problem, penalty, start, algorithm, tol, monitor)
            elif isinstance(algorithm, _margin.Settings):
                assert isinstance(problem, ChainProblem)
                outcome = _margin.learn(problem, start, algorithm, tol, random, monitor)
            else:
                outcome = _stochastic.minimise(problem, penalty, start, algorithm, tol, random, monitor)
        self.history_, self.converged_ = monitor.history, outcome.converged
        # The margin trainers have no optimum to fall short of.
        if not (outcome.converged or monitor.lost_patience or isinstance(algorithm, _margin.Settings)):
            advice = (
                f"it stopped at max_iter={self.max_iter}"
                if len(monitor.history) == self.max_iter
                else "scale the feature values to about 1, or lower the learning rate if there is one"
            )
            warnings.warn(f"training did not converge: {advice}", ConvergenceWarning, stacklevel=3)
        return outcome.weights if monitor.best_weights is None else monitor.best_weights

    def _adopt(self, model: Predictor) -> None:
        self.model_ = model
        self.classes_ = np.array(model.labels, object if isinstance(model.labels[0], str) else None)

    def _ask(self, query: str, *arguments: Any, **options: Any) -> Any:
        check_is_fitted(self, "model_")
        if options["n_jobs"] is ...:
            options["n_jobs"] = self.n_jobs
        return getattr(self.model_, query)(*arguments, **options)

    def predict(self, X: Sequences, *, n_jobs: Any = ..., allowed: Sequences | None = None) -> Array:
        """A 1-D object array of label lists. In every prediction, `n_jobs` defaults to the estimator's."""
        return np.fromiter(self._ask("predict", X, n_jobs=n_jobs, allowed=allowed), object)

    def predict_marginals(self, X: Sequences, *, n_jobs: Any = ..., allowed: Sequences | None = None) -> list[Array]:
        """For each sequence, T x L probabilities. Columns are in the order of `classes_`."""
        return self._ask("predict_marginals", X, n_jobs=n_jobs, allowed=allowed)

    def predict_top_k(
        self, X: Sequences, k: int, *, n_jobs: Any = ..., allowed: Sequences | None = None
    ) -> list[list[tuple[list[Any], float]]]:
        """For each sequence, up to k pairs of labels and their log-probability, best first."""
        return self._ask("predict_top_k", X, k, n_jobs=n_jobs, allowed=allowed)

    def predict_spans(self, X: Sequences, *, n_jobs: Any = ..., allowed: Sequences | None = None) -> list[list[Span]]:
        """The spans of each sequence's best labels, with their probabilities."""
        return self._ask("predict_spans", X, n_jobs=n_jobs, allowed=allowed)

    def log_prob(self, X: Sequences, y: Sequences, *, n_jobs: Any = ...) -> Array:
        """log p(y | x) for each sequence."""
        return self._ask("log_prob", X, y, n_jobs=n_jobs)

    def score(self, X: Sequences, y: Sequences) -> float:
        """Token accuracy."""
        return metrics.token_accuracy(y, self.predict(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags
