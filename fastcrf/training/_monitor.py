"""Watches a fit: its history, its progress bar, its validation scores, and when to stop."""

import math
import time
from collections.abc import Callable
from typing import Any, Self

from tqdm import tqdm

from .._kernels.arrays import Array

Validator = Callable[[Array], dict[str, float]]  # from weights to scores on held-out data


class Monitor:
    def __init__(
        self,
        max_iter: int | None,
        verbose: bool,
        patience: int | None,
        validate: Validator | None,
    ) -> None:
        self.max_iter, self.patience, self.validate = max_iter, patience, validate
        self.history: list[dict[str, Any]] = []
        self.began = time.perf_counter()
        self.bar = tqdm(desc="training", total=max_iter) if verbose else None
        self.best_weights: Array | None = None  # kept only with patience
        self.best_score, self.n_since_best = -math.inf, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()

    @property
    def lost_patience(self) -> bool:
        return self.n_since_best == self.patience

    def __call__(self, algorithm: str, objective: float, get_weights: Callable[[], Array]) -> bool:
        scores = {"objective": objective}
        if self.validate:
            weights = get_weights()
            found = self.validate(weights)
            scores |= {f"validation_{name}": found[name] for name in ("token_accuracy", "span_f1") if name in found}
            score = found.get("span_f1", found["token_accuracy"])
            self.n_since_best = 0 if score > self.best_score else self.n_since_best + 1
            if self.patience and score >= self.best_score:
                self.best_weights, self.best_score = weights, score
        seconds = time.perf_counter() - self.began
        self.history.append({"iteration": len(self.history) + 1, "algorithm": algorithm, "seconds": seconds, **scores})
        if self.bar is not None:
            self.bar.set_postfix_str(" ".join(f"{name}={value:.6g}" for name, value in scores.items()), refresh=False)
            self.bar.update()
        return len(self.history) == self.max_iter or self.lost_patience
