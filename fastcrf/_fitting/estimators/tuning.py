"""The search for the penalties and the bias that do best on held-out data."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone
from tqdm import tqdm

from ..._core.arrays import Array
from ..._kernels.contract.chain import Query
from ..._labels.schemes import read_tags
from ..._labels.spans import SpanSpelling
from ..._model import Model, Pipeline, pipeline_of, replace
from ..._model.recall import covering_path
from ...chain._lattice import infer
from ...training._margin import MarginSettings
from ...training._objective import Penalty
from ..data.dataset import encode_examples
from ..data.examples import as_examples
from ..folds import N_FOLDS, Fold, SpanF1Scorer, cross_folds, validation_fold
from ..texts.adjustment import divided
from .crf import CRF, FitPlan
from .recipe import ChainFit
from .text_crf import TextCRF

Tunable = TypeVar("Tunable", CRF, TextCRF)

C2_CHOICES = (0.02, 0.1, 0.5, 2.5, 12.5)
C2_STEP = 5**0.5  # halfway to the next of those
C1_CHOICES = (0.05, 0.3)
BIASES = sorted((step / 4 for step in range(-20, 9)), key=abs)  # the smallest wins a tie
THRESHOLDS = (0.5, 0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.07, 0.05)
THRESHOLD_GAIN = 0.002  # that is worth the time which a threshold adds to tagging


class PenaltySearch:
    """A search tries some penalties on folds, each with every bias. `labels` are those of `validation_fold`."""

    def __init__(self, crf: CRF, folds: list[Fold], labels: list[Any], bar: tqdm) -> None:
        self.trial_crf = clone(crf)
        self.folds = folds
        self.scorer = SpanF1Scorer(labels, folds)
        self.bar = bar
        own = folds[0].dataset.start.labels
        outside = [label for label, tag in read_tags(own).items() if tag.role == "O"]
        self.outside = own.index(outside[0]) if outside and self.scorer.has_spans else None
        self.trials: list[dict[str, Any]] = []
        self.best_weights: list[Array] = []  # for each fold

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
            weights = [self.trial_crf._fit_roughly(fold.dataset) for fold in self.folds]
            self.trials.append({"c1": c1, "c2": c2, **self._best_bias(weights), "seconds": time.perf_counter() - began})
            if self.best is self.trials[-1]:
                self.best_weights = weights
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

    def biased(self, model: Model, temperature: float = 1.0) -> Model:
        """Give a model the best bias. Its weights have been divided by the temperature."""
        bias = self.best["bias"] / temperature
        return model.with_bias({model.labels[self.outside]: bias}) if bias and self.outside is not None else model

    def best_threshold(self, temperature: float) -> tuple[float, float]:
        """Find the threshold that scores best with the best penalties and no bias, and its score."""
        rules = SpanSpelling(self.folds[0].dataset.start.labels).rules
        paths = []
        for fold, weights in zip(self.folds, self.best_weights, strict=True):
            lattice = divided(fold.lattice(weights), temperature)
            answer = infer(lattice, Query(path=True, marginals=True))
            paths.append([covering_path(lattice, answer, rules, rules.kinds >= 0, each) for each in THRESHOLDS])
        scores = list(map(self.scorer.score, zip(*paths, strict=True)))
        return THRESHOLDS[scores.index(max(scores))], max(scores)


def _search(
    crf: CRF, plan: FitPlan, folds: list[Fold], labels: list[Any], verbose: bool
) -> tuple[PenaltySearch, FitPlan]:
    """Give the estimator the best penalties, and plan its last fit."""
    has_penalty = not isinstance(plan.training.algorithm, MarginSettings)
    n_steps = 2 + len(C2_CHOICES) + len(C1_CHOICES) if has_penalty else 1
    with tqdm(desc="tuning", total=n_steps, disable=not verbose) as bar:
        search = PenaltySearch(crf, folds, labels, bar)
        if has_penalty:
            search.run(plan.training.penalty)
        else:
            search.attempt(None, None)
    crf.set_params(c1=search.best["c1"], c2=search.best["c2"])
    return search, plan._replace(
        training=crf._training_settings(), validation=plan.validation if crf.patience else None
    )


def _tune_crf(crf: CRF, X: Any, y: Any, sample_weight: Any, validation: Any, verbose: bool) -> CRF:
    plan = crf._plan_fit(validation)
    examples = encode_examples(as_examples(X, y, sample_weight), plan.features)
    folds = [] if plan.validation else cross_folds(examples)
    labels = list(examples.labels)
    features, dataset = examples.dataset()
    del examples
    if plan.validation:
        fold, labels = validation_fold(features, dataset, plan.validation)
        folds = [fold]
    search, plan = _search(crf, plan, folds, labels, verbose)
    crf._finish_fit(plan, features, dataset.start.with_weights(crf._fit_weights(plan, features, dataset)))
    crf._adopt(search.biased(crf.model_))
    crf.tuning_ = search.trials
    return crf


class TextSearch:
    """A text search tunes the outer layer of a `TextFit`. It then has the trials."""

    def __init__(self, verbose: bool, tries_thresholds: bool = True) -> None:
        self.verbose = verbose
        self.tries_thresholds = tries_thresholds
        self.trials: list[dict[str, Any]] = []

    def __call__(self, fit: ChainFit) -> Callable[[Pipeline], Pipeline]:
        labels = list(fit.examples.labels)
        if fit.plan.validation:
            fold, labels = fit.fold(np.ones(fit.sentences.n_sentences, bool), fit.plan.validation)
            folds = [fold]
        elif fit.sentences.n_sentences < N_FOLDS:
            raise ValueError(f"without a validation set, tune needs at least {N_FOLDS} sentences")
        else:
            folds = [fold for fold, _ in fit.cross_folds(N_FOLDS)]
        search, fit.plan = _search(fit.crf, fit.plan, folds, labels, self.verbose)
        self.trials += search.trials

        def finish(pipeline: Pipeline) -> Pipeline:
            temperature = pipeline.scorer.adjustment.temperature
            if self.tries_thresholds and search.outside is not None:
                threshold, score = search.best_threshold(temperature)
                if score > search.best["score"] + THRESHOLD_GAIN:
                    search.best.update(bias=0.0, threshold=threshold, score=score)
                    return replace(pipeline, threshold=threshold)
            return pipeline_of(search.biased(Model(pipeline), temperature))

        return finish


def tune(
    estimator: Tunable, X: Any, y: Any, sample_weight: Any = None, *, validation: Any = None, verbose: bool = True
) -> Tunable:
    """Find the c1, c2 and bias of the label O that score best on held-out data, and train with them.

    The score is span F1, or token accuracy where the labels form no spans. The data is encoded once, and the trials
    stop early, so with a validation set it all takes as long as a few fits. For a `TextCRF` it also tries the
    `threshold` of `Model.extract`, and where that scores better, makes it the model's default in the place of a bias.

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
        If a threshold was chosen, the best trial has it as "threshold", and its score.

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
    if estimator.checkpoint is not None:
        raise ValueError("tune makes many fits, and so takes no checkpoint")
    tuned = clone(estimator)
    if isinstance(tuned, CRF):
        return _tune_crf(tuned, X, y, sample_weight, validation, verbose)
    search = TextSearch(verbose)
    tuned._fit(X, y, sample_weight, validation, search).tuning_ = search.trials
    best = max(search.trials, key=lambda trial: trial["score"])
    return tuned.set_params(c1=best["c1"], c2=best["c2"])
