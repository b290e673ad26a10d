"""What the estimators share: the optimiser's settings, and the run of a fit."""

import inspect
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ..._core.arrays import Array
from ..._core.pickling import Versioned
from ..._core.settings import as_generator, check_count, check_number
from ..._core.threads import check_jobs
from ...training import AROW, LBFGS, SGD, Adam, PassiveAggressive
from ...training._algorithms import ALGORITHMS, Settings, iterate, reports_gaps
from ...training._convergence import ConvergenceJudge
from ...training._loop import Checkpointer, Ending, TrainingLoop, Validator
from ...training._margin import DEFAULT_EPOCHS, MarginSettings
from ...training._objective import ConvexObjective, Penalty
from ...training._optimiser import Iteration, Task
from ..settings import TrainingSettings

DEFAULT_PENALTY = Penalty(c1=0.0, c2=0.1)

FEW_ITERATIONS = 30


def classes_of(labels: tuple[Any, ...]) -> Array:
    return np.array(labels, object if isinstance(labels[0], str) else None)


def callers_level() -> int:
    """Count the frames from the function that calls this one out to the user's own, as a warning's `stacklevel`."""
    level, frame = 0, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("fastcrf."):
        level, frame = level + 1, frame.f_back
    return level


class Estimator(Versioned, BaseEstimator):
    _algorithms: ClassVar[dict[str, Settings]] = ALGORITHMS
    algorithm: str | LBFGS | SGD | Adam | PassiveAggressive | AROW
    c1: float | None
    c2: float | None
    max_iter: int | None
    tol: float | None
    patience: int | None = None
    n_jobs: int | None
    random_state: Any
    verbose: bool | None
    model_: Any
    _observe: Callable[[Iteration], None] | None = None  # sees each iteration
    tuning_: list[dict[str, Any]]  # from `tune`

    def _checked_algorithm(self) -> Any:
        known = self._algorithms
        if isinstance(self.algorithm, str) and self.algorithm in known:
            return known[self.algorithm]
        if self.algorithm is None or not isinstance(self.algorithm, tuple(map(type, known.values()))):
            choices = f"{', '.join(map(repr, known))} or their settings from fastcrf.training"
            raise ValueError(f"algorithm must be {choices}, not {self.algorithm!r}")
        return self.algorithm

    def _training_settings(self) -> TrainingSettings:
        algorithm = self._checked_algorithm()
        max_iter = self.max_iter
        if isinstance(algorithm, MarginSettings):
            if self.c1 is not None or self.c2 is not None:
                raise ValueError(f"the algorithm {self.algorithm!r} has no penalty: leave c1 and c2 unset")
            max_iter = DEFAULT_EPOCHS if max_iter is None else max_iter
        c1 = DEFAULT_PENALTY.c1 if self.c1 is None else check_number("c1", self.c1)
        c2 = DEFAULT_PENALTY.c2 if self.c2 is None else check_number("c2", self.c2)
        for name, value in (("max_iter", self.max_iter), ("patience", self.patience)):
            if value is not None:
                check_count(name, value)
        if self.tol == 0 and max_iter is None:
            raise ValueError("tol=0 needs max_iter, or training might never end")
        check_jobs(self.n_jobs)
        random = as_generator(self.random_state)
        tol = None if self.tol is None else check_number("tol", self.tol)
        return TrainingSettings(algorithm, Penalty(c1, c2), max_iter, tol, random)

    def _optimise(
        self,
        settings: TrainingSettings,
        objective: ConvexObjective,
        start: Array,
        validate: Validator | None = None,
        checkpoint: Checkpointer | None = None,
    ) -> Array:
        """Run the training loop, set `history_` and `converged_`, and return the weights."""
        task = Task(objective, settings.penalty, start, settings.random)
        judge = ConvergenceJudge.of(task, settings.tol, reports_gaps(settings.algorithm))
        loop = TrainingLoop(
            judge,
            max_iter=settings.max_iter,
            verbose=bool(self.verbose),
            validate=validate,
            patience=self.patience,
            checkpoint=checkpoint,
            observe=self._observe,
        )
        is_brief = self.patience is not None or loop.max_iter - len(loop.history) < FEW_ITERATIONS
        iterations = iterate(task, settings.algorithm, judge, len(loop.history), is_brief)
        weights, self.history_, ending, _ = loop.run(iterations, start)
        self.converged_ = ending is Ending.CONVERGED
        advice = {
            Ending.OUT_OF_ITERATIONS: f"it stopped at max_iter={self.max_iter}",
            Ending.STUCK: "scale feature values and sample weights to about 1, raise c2, or lower any learning rate",
        }
        # The margin trainers have no optimum to fall short of.
        if ending in advice and not isinstance(settings.algorithm, MarginSettings):
            gap = self.history_[-1].get("gap") if self.history_ else None
            distance = "" if gap is None else f". The objective may be up to {gap:.4g} above its optimum"
            problem = f"training did not converge: {advice[ending]}{distance}"
            warnings.warn(problem, ConvergenceWarning, stacklevel=callers_level())
        return weights

    if not TYPE_CHECKING:  # or a type checker would accept any name

        def __getattr__(self, name: str) -> Any:
            is_public = not name.startswith("_") and not name.endswith("_")
            is_the_models = is_public and hasattr(getattr(self, "model_", None), name)
            advice = f". Its model has: use .model_.{name}" if is_the_models else ""
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}{advice}")

    def _adopt(self, model: Any) -> None:
        self.model_ = model
        self.classes_ = classes_of(model.labels)

    def _ask(self, query: str, *arguments: Any, **options: Any) -> Any:
        check_is_fitted(self, "model_")
        if options["n_jobs"] is ...:
            options["n_jobs"] = self.n_jobs
        return getattr(self.model_, query)(*arguments, **options)

    def _more_tags(self) -> dict[str, Any]:
        """Give the tags to scikit-learn before 1.6."""
        return {"X_types": [], "requires_y": True}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.target_tags.required = True
        return tags
