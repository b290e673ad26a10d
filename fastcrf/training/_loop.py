"""The one training loop. It owns the limits, the history, the progress bar, validation and checkpoints.

Ctrl-C reaches it as KeyboardInterrupt from inside an optimiser, whose calls to the kernels are all short.
"""

import math
import time
from collections.abc import Callable
from contextlib import closing
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from tqdm import tqdm

from .._core.arrays import Array
from ._convergence import ConvergenceJudge
from ._optimiser import Iteration, Iterations

History = list[dict[str, Any]]
Validator = Callable[[Array], dict[str, float]]  # from weights to scores on held-out data


class Checkpointer(Protocol):
    history: History  # of the run that is resumed, if there is one

    def offer(self, history: History, get_weights: Callable[[], Array]) -> None: ...


class Ending(Enum):
    CONVERGED = auto()
    STUCK = auto()  # it stalled where that proves nothing
    OUT_OF_ITERATIONS = auto()
    OUT_OF_PATIENCE = auto()


class Outcome(NamedTuple):
    weights: Array
    history: History
    ending: Ending
    last: Iteration | None = None


class TrainingLoop:
    """A loop runs once. `observe` sees each iteration before the judge does."""

    def __init__(
        self,
        judge: ConvergenceJudge,
        *,
        max_iter: int | None = None,
        verbose: bool = False,
        validate: Validator | None = None,
        patience: int | None = None,
        checkpoint: Checkpointer | None = None,
        observe: Callable[[Iteration], None] | None = None,
    ) -> None:
        self.judge = judge
        self.max_iter = math.inf if max_iter is None else max_iter
        self.validate = validate
        self.patience = patience
        self.checkpoint = checkpoint
        self.observe = observe
        self.history: History = list(checkpoint.history) if checkpoint else []
        self.began = time.perf_counter() - (self.history[-1]["seconds"] if self.history else 0)
        self.bar = tqdm(desc="training", total=max_iter, initial=len(self.history)) if verbose else None
        self.best_validated: Array | None = None  # weights, kept only with patience
        self.best_score = -math.inf
        self.n_since_best = 0

    def _score(self, weights: Array) -> dict[str, float]:
        assert self.validate
        found = self.validate(weights)
        score = found.get("span_f1", found["token_accuracy"])
        has_begun = self.best_score > 0  # the first iterations may find no span at all
        self.n_since_best = 0 if score > self.best_score or not has_begun else self.n_since_best + 1
        if self.patience and score >= self.best_score:
            self.best_validated = weights
            self.best_score = score
        return {f"validation_{name}": found[name] for name in ("token_accuracy", "span_f1") if name in found}

    def _record(self, iteration: Iteration) -> None:
        scores = {"objective": iteration.objective}
        if iteration.gap is not None:
            scores["gap"] = iteration.gap
        if self.validate:
            scores |= self._score(iteration.weights())
        seconds = time.perf_counter() - self.began
        record = {"iteration": len(self.history) + 1, "algorithm": iteration.algorithm, "seconds": seconds}
        self.history.append(record | scores)
        if self.bar is not None:
            self.bar.set_postfix_str(" ".join(f"{name}={value:.6g}" for name, value in scores.items()), refresh=False)
            self.bar.update()

    def _limit_reached(self) -> Ending | None:
        if self.n_since_best == self.patience:
            return Ending.OUT_OF_PATIENCE
        return Ending.OUT_OF_ITERATIONS if len(self.history) >= self.max_iter else None

    def _follow(self, iterations: Iterations, start: Array) -> Outcome:
        best: Callable[[], Array] = start.copy
        objectives: list[float] = []
        for iteration in iterations:
            if iteration.is_best:
                best = iteration.weights
            if iteration.is_start:
                objectives = [iteration.objective]
                continue
            objectives.append(iteration.objective)
            self._record(iteration)
            if self.observe:
                self.observe(iteration)
            limit = self._limit_reached()
            if self.checkpoint and not limit and not self.n_since_best:  # with patience, it holds the best weights
                self.checkpoint.offer(self.history, iteration.weights)
            if self.judge.should_stop(objectives, iteration):
                break
            if limit:
                return self._outcome(best, limit, iteration)
        else:  # the optimiser can make no further step
            limit = None
            if iteration.is_start:
                self._record(iteration)
        ending = Ending.CONVERGED if self.judge.has_converged(iteration) else limit or Ending.STUCK
        return self._outcome(best, ending, iteration)

    def _outcome(self, best: Callable[[], Array], ending: Ending, last: Iteration) -> Outcome:
        return Outcome(best() if self.best_validated is None else self.best_validated, self.history, ending, last)

    def run(self, iterations: Iterations, start: Array) -> Outcome:
        if self.max_iter == 0:
            return Outcome(start, self.history, Ending.OUT_OF_ITERATIONS)
        try:
            if self.history and self.patience:
                self._score(start)
            with closing(iterations):
                return self._follow(iterations, start)
        finally:
            if self.bar is not None:
                self.bar.close()
