"""The search for the penalties and the bias that do best on held-out data."""

import time
import warnings
from functools import partial
from typing import Any, TypeVar

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from tqdm import tqdm

from ..._core.arrays import Array
from ..._labels.schemes import read_tags
from ...training._margin import MarginSettings
from ...training._objective import Penalty
from ..chain_objective import threaded_objective
from ..data.dataset import encode_examples
from ..data.examples import as_examples
from ..folds import Fold, SpanF1Scorer, cross_folds, validation_fold
from .crf import CRF
from .text_crf import TextCRF

Tunable = TypeVar("Tunable", CRF, TextCRF)

C2_CHOICES = (0.02, 0.1, 0.5, 2.5, 12.5)
C2_STEP = 5**0.5  # halfway to the next of those
C1_CHOICES = (0.05, 0.3)
BIASES = sorted((step / 4 for step in range(-20, 9)), key=abs)  # the smallest wins a tie
TRIAL_TOL = 0.03  # the best labels settle long before the objective does


class PenaltySearch:
    def __init__(self, crf: CRF, folds: list[Fold], labels: list[Any], bar: tqdm) -> None:
        self.trial_crf = clone(crf).set_params(verbose=False, patience=None, tol=max(crf.tol or 0, TRIAL_TOL))
        self.folds = folds
        self.scorer = SpanF1Scorer(labels, folds)
        self.bar = bar
        own = folds[0].dataset.start.labels
        outside = [label for label, tag in read_tags(own).items() if tag.role == "O"]
        self.outside = own.index(outside[0]) if outside and self.scorer.has_spans else None
        self.trials: list[dict[str, Any]] = []

    def _fit(self, fold: Fold) -> Array:
        crf = self.trial_crf
        quietly = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
        with threaded_objective(fold.dataset, crf.n_jobs) as objective, quietly:
            return crf._optimise(crf._training_settings(), objective, fold.dataset.start.weights)

    def _best_bias(self, weights: list[Array]) -> dict[str, float]:
        """Find the bias that scores best with these weights for each fold."""
        biases = [0.0] if self.outside is None else BIASES
        paths = (fold.decode(own, self.outside or 0, biases) for fold, own in zip(self.folds, weights, strict=True))
        scores = list(map(self.scorer.score, zip(*paths, strict=True)))
        return {"bias": biases[scores.index(max(scores))], "score": max(scores)}

    def attempt(self, c1: float | None, c2: float | None) -> None:
        if (c1, c2) not in [(trial["c1"], trial["c2"]) for trial in self.trials]:
            began = time.perf_counter()
            self.trial_crf.set_params(c1=c1, c2=c2)
            found = self._best_bias(list(map(self._fit, self.folds)))
            self.trials.append({"c1": c1, "c2": c2, **found, "seconds": time.perf_counter() - began})
        self.bar.set_postfix({name: value for name, value in self.best.items() if name != "seconds"}, refresh=False)
        self.bar.update()

    @property
    def best(self) -> dict[str, Any]:
        return max(self.trials, key=lambda trial: trial["score"])

    def run(self, own: Penalty) -> None:
        """Search c2 coarsely and then finely, and then c1."""
        self.attempt(*own)
        for c2 in C2_CHOICES:
            self.attempt(0.0, c2)
        scores = {trial["c2"]: trial["score"] for trial in self.trials if trial["c2"] in C2_CHOICES and not trial["c1"]}
        first, second = sorted(scores, key=lambda c2: -scores[c2])[:2]
        self.attempt(0.0, float(f"{first * C2_STEP ** (1 if second > first else -1):.2g}"))
        for c1 in C1_CHOICES:
            self.attempt(c1, self.best["c2"])


def _tune_crf(crf: CRF, X: Any, y: Any, sample_weight: Any, *, validation: Any, verbose: bool) -> CRF:
    if crf.checkpoint is not None:
        raise ValueError("tune makes many fits, and so takes no checkpoint")
    plan = crf._plan_fit(validation)
    examples = encode_examples(as_examples(X, y, sample_weight), plan.features)
    folds = [] if plan.validation else cross_folds(examples)
    labels = examples.labels
    features, dataset = examples.dataset()
    del examples
    all_labels = list(labels)
    if plan.validation:
        fold, all_labels = validation_fold(features, dataset, plan.validation)
        folds = [fold]

    has_penalty = not isinstance(plan.training.algorithm, MarginSettings)
    n_steps = 3 + len(C2_CHOICES) + len(C1_CHOICES) if has_penalty else 2
    with tqdm(desc="tuning", total=n_steps, disable=not verbose) as bar:
        search = PenaltySearch(crf, folds, all_labels, bar)
        if has_penalty:
            search.run(plan.training.penalty)
        else:
            search.attempt(None, None)
        best = search.best
        crf.set_params(c1=best["c1"], c2=best["c2"])
        plan = plan._replace(training=crf._training_settings(), validation=plan.validation if crf.patience else None)
        crf._finish_fit(plan, features, dataset.start.with_weights(crf._fit_weights(plan, features, dataset)))
        bar.update()
    if best["bias"] and search.outside is not None:
        crf._adopt(crf.model_.with_bias({labels[search.outside]: best["bias"]}))
    crf.tuning_ = search.trials
    return crf


def tune(
    estimator: Tunable, X: Any, y: Any, sample_weight: Any = None, *, validation: Any = None, verbose: bool = True
) -> Tunable:
    """Find the c1, c2 and bias of the label O that score best on held-out data, and train with them.

    The score is span F1, or token accuracy where the labels form no spans. The data is encoded once, and the trials
    stop early, so with a validation set it all takes as long as a few fits.

    Parameters
    ----------
    estimator : CRF or TextCRF
        It stays as it is. Its own c1 and c2 are among the trials, and its other settings are kept.
    X, y, sample_weight
        As in the estimator's `fit`.
    validation : pair (X, y), default=None
        The held-out data, which is not trained on. By default each third of X is held out in turn.
    verbose : bool, default=True
        Shows a progress bar on standard error.

    Returns
    -------
    tuned : CRF or TextCRF
        A copy with the best c1 and c2, fitted on all of X. Its `model_` has the best bias: see `Model.with_bias`. Its
        `tuning_` has a dict for each trial, with "c1", "c2", its best "bias", the "score" there, and "seconds".

    Examples
    --------
    >>> import fastcrf
    >>> X, y = [["Ana", "sings"], ["call", "Bo"]] * 3, [["B-PER", "O"], ["O", "B-PER"]] * 3
    >>> tuned = fastcrf.tune(fastcrf.CRF(), X, y, verbose=False)
    >>> max(trial["score"] for trial in tuned.tuning_)
    1.0
    """
    if getattr(type(estimator), "fit", None) not in (CRF.fit, TextCRF.fit):
        raise ValueError(f"tune takes a CRF or a TextCRF, not a {type(estimator).__name__}")
    tuned = clone(estimator)
    fit = partial(_tune_crf, verbose=verbose)
    if isinstance(tuned, CRF):
        return fit(tuned, X, y, sample_weight, validation=validation)
    crf = tuned._fit_tokens(fit, X, y, sample_weight, validation)
    tuned.tuning_ = crf.tuning_
    return tuned.set_params(c1=crf.c1, c2=crf.c2)
