"""Fits that differ from a plain one in one respect, against that plain fit."""

import copy
import random
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastcrf import CRF
from fastcrf._fitting.chain_objective import threaded_objective
from fastcrf._fitting.data.dataset import build_dataset
from fastcrf._fitting.data.examples import ListedExamples

from .bench import Bench
from .peer import objective_reached
from .timing import check, report, timed
from .workloads import NER_TEMPLATES


class Fit(NamedTuple):
    crf: CRF
    X: list[Any]
    y: list[Any]

    def but(self, **settings: Any) -> "Fit":
        return self._replace(crf=copy.deepcopy(self.crf).set_params(**settings))

    def run(self) -> tuple[float, CRF]:
        return timed(copy.deepcopy(self.crf).fit, self.X, self.y)


def _plain(bench: Bench) -> Fit:
    return Fit(CRF(NER_TEMPLATES, n_jobs=2), *bench.read("ner", "train"))


def _commonest_labels(bench: Bench, n_labels: int) -> Fit:
    X, y = bench.read("morph", "train")
    kept = {label for label, _ in Counter(label for row in y for label in row).most_common(n_labels - 1)}
    return Fit(CRF(n_jobs=2), X, [[label if label in kept else "other" for label in row] for row in y])


def _dense(scale: float) -> Fit:
    generator = np.random.default_rng(0)
    X = generator.normal(size=(1500, 20, 300)).astype(np.float32)
    scores = X @ generator.normal(0, 2 / 300**0.5, (300, 10)) + generator.gumbel(size=(1500, 20, 10))
    return Fit(CRF(n_jobs=2), list(X * np.float32(scale)), scores.argmax(axis=2).tolist())


def _pairs(bench: Bench) -> Iterator[tuple[str, Fit, Fit]]:
    plain = _plain(bench)
    draw = random.Random(0).random
    half = [[label if draw() < 0.5 else None for label in row] for row in plain.y]
    yield "Half of the labels are `None`", plain._replace(y=half), plain
    for name in ("ner", "chunk"):
        whole = Fit(bench.estimator(name, True), *bench.read(name, "train"))
        warm, n_first = whole.but(warm_start=True), len(whole.X) * 95 // 100
        warm.crf.fit(whole.X[:n_first], whole.y[:n_first])
        yield f"A warm start of `{name}`, after a fit on the first 95%", warm, whole
        short = whole._replace(X=whole.X[:5000], y=whole.y[:5000])
        X, y = ([list(chain.from_iterable(rows[k : k + 100])) for k in range(0, 5000, 100)] for rows in short[1:3])
        yield f"50 sequences of 100 sentences of `{name}`, against the sentences", short._replace(X=X, y=y), short
    yield "`edge(pos[0])` is added", plain.but(features=NER_TEMPLATES + ["edge(pos[0])"]), plain
    yield "c1 = 0.1 and c2 = 0, against both 0.1", plain.but(c1=0.1, c2=0), plain.but(c1=0.1, c2=0.1)
    yield "One thread, against two", plain.but(n_jobs=1), plain


def _check_fit(title: str, fit: Fit, crf: CRF) -> None:
    reached = objective_reached(crf, fit.X, fit.y)
    print(f"{title}: objective {reached:.2f}, {len(crf.history_)} iterations", file=sys.stderr)
    check(crf.converged_, "the fit converges")
    check(abs(reached / crf.history_[-1]["objective"] - 1) < 1e-4, "its objective is the same in float64")


def _compare(bench: Bench, pairs: Iterable[tuple[str, Fit, Fit]]) -> None:
    for title, *fits in pairs:
        rounds = [[fit.run() for fit in fits] for _ in range(bench.rounds)]
        for fit, (_, crf) in zip(fits, rounds[-1], strict=True):
            _check_fit(title, fit, crf)
        report(title, *([seconds for seconds, _ in side] for side in zip(*rounds, strict=True)))


def cliffs(bench: Bench) -> None:
    _compare(bench, _pairs(bench))


def thresholds(bench: Bench) -> None:
    """Fits on either side of a change in how the kernels work."""
    labels = "65 labels of `morph`, against 64", _commonest_labels(bench, 65), _commonest_labels(bench, 64)
    _compare(
        bench, [labels, ("300 dense features of unit variance, against unit length", _dense(1), _dense(300**-0.5))]
    )


def objective_call(bench: Bench) -> None:
    crf, X, y = _plain(bench)
    exact = crf.objective(X, y)
    weights = np.random.default_rng(0).normal(0, 0.3, exact.size).astype(np.float32)
    with threaded_objective(build_dataset(ListedExamples(X, y, None), crf._feature_settings())[1], 2) as inside:
        gradient = np.empty_like(weights)
        loss = inside.evaluate(weights, gradient) + crf._training_settings().penalty.c2 * float(
            np.square(weights, dtype=float).sum()
        )
        check(abs(exact(weights)[0] / loss - 1) < 1e-5, "the losses agree")
        rounds = [(timed(exact, weights)[0], timed(inside.evaluate, weights, gradient)[0]) for _ in range(bench.rounds)]
    report("A call of `objective`, against a gradient pass inside `fit`", *zip(*rounds, strict=True))


def stream_step(bench: Bench) -> None:
    """The first call opens the model, and is not timed."""
    crf, X, y = _plain(bench)
    sides = []
    for n_known in (len(X) - 1000, len(X) // 20):
        crf.fit(X[:n_known], y[:n_known]).partial_fit(X[:1], y[:1], n_sequences=len(X))
        batches = [slice(first, first + 100) for first in range(len(X) - 1000, len(X), 100)]
        sides.append([timed(crf.partial_fit, X[batch], y[batch])[0] for batch in batches])
        check(crf.score(X[-1000:], y[-1000:]) > 0.9, "the model has learnt the batches")
    report("`partial_fit` on 100 sentences: a model of 7,300, and of 400", *sides)
