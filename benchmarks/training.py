"""Training on the same attributes as python-crfsuite, from Python objects to a model."""

import math
import sys
import warnings
from collections import defaultdict
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from fastcrf import _kernels, metrics

from .bench import Bench, backends
from .peer import Trainer, objective_reached, open_tagger
from .timing import check, report, timed
from .workloads import WORKLOADS

BRIEFLY = {"tol": 0, "algorithm": "lbfgs"}


def _fit(bench: Bench, name: str, X: list[Any], y: list[Any], backend: str, **settings: Any) -> tuple[float, Any]:
    with _kernels.use(backend), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return timed(bench.estimator(name, False, **settings).fit, X, y)


def _variants() -> list[tuple[str, str, int]]:
    """(words for a title, backend, threads). The peer is slow, so one of its runs serves all of these."""
    return [(words, backend, 2) for words, backend in backends()] + [(", one core", _kernels.backend(), 1)]


def _against_a_long_fit(bench: Bench, name: str, title: str, stops_there: bool = False, **peer_settings: Any) -> None:
    """To the peer's last objective. Its fit takes minutes, so each is set against several of ours."""
    (X, y), (test_X, test_y), path = bench.ready(name, "train"), bench.ready(name, "test"), bench.folder / "scratch"
    times, fitted = defaultdict(lambda: ([], [])), {}
    for _ in range(bench.slow_rounds):
        seconds, peer = timed(Trainer, WORKLOADS[name], X, y, path, **peer_settings)
        target = peer.progress[-1][1]
        for words, backend, n_jobs in _variants()[: 1 if stops_there else None]:
            settings = {"n_jobs": n_jobs}
            if stops_there:
                history = _fit(bench, name, X, y, backend, max_iter=6, **settings)[1].history_
                settings["max_iter"] = 1 + sum(record["objective"] > target for record in history)
            for _ in range(math.ceil(bench.rounds / bench.slow_rounds)):
                our_time, fitted[words] = _fit(bench, name, X, y, backend, **settings)
                times[words][0].append(seconds)
                times[words][1].append(our_time)
    their_f1 = metrics.span_f1(test_y, list(map(open_tagger(path).tag, test_X)))
    for words, crf in fitted.items():
        reached, f1 = objective_reached(crf, X, y), metrics.span_f1(test_y, crf.predict(test_X))
        notes = f"objective {reached:.2f} against {target:.2f}, span F1 {f1:.4f} against {their_f1:.4f}"
        print(f"{title}{words}: {notes}, {len(crf.history_)} iterations", file=sys.stderr)
        check(reached <= 1.0001 * target, "we reach the peer's objective")
        check(stops_there or f1 > their_f1 - 0.002, "a whole fit reaches the peer's span F1")
        report(title + words, *times[words])


def fit_chunk(bench: Bench) -> None:
    _against_a_long_fit(bench, "chunk", "Fit, `chunk`")


def fit_ner(bench: Bench) -> None:
    _against_a_long_fit(bench, "ner", "Fit, `ner`", max_iterations=600)


def fit_morph(bench: Bench) -> None:
    """The peer takes seconds for each iteration, so both sides stop at its objective after 40."""
    _against_a_long_fit(bench, "morph", "Fit to the peer's 40th iteration, `morph`", True, max_iterations=40)


def _one_step(bench: Bench, title: str, name: str, n_steps: int, ours: dict[str, Any], **theirs: Any) -> None:
    """The mean time of the steps after the first, which also pays for reading and setting up."""
    (X, y), times = bench.ready(name, "train"), defaultdict(lambda: ([], []))
    for _ in range(bench.rounds):
        peer = Trainer(WORKLOADS[name], X, y, bench.folder / "scratch", max_iterations=n_steps, **theirs).progress
        for words, backend, n_jobs in _variants():
            history = _fit(bench, name, X, y, backend, n_jobs=n_jobs, max_iter=n_steps, **ours)[1].history_
            check(history[-1]["objective"] < peer[1][1], "we pass the objective of the peer's second step")
            times[words][0].append(peer[-1][0] - peer[0][0])
            times[words][1].append(history[-1]["seconds"] - history[0]["seconds"])
    for words, pair in times.items():
        report(title + words, *pair, per=n_steps - 1)


def iteration(bench: Bench) -> None:
    _one_step(bench, "An L-BFGS iteration, `morph`", "morph", 5, BRIEFLY)
    _one_step(bench, "An L-BFGS iteration, `chunk`", "chunk", 15, BRIEFLY)


def sgd(bench: Bench) -> None:
    _one_step(bench, "An SGD epoch, `chunk`", "chunk", 6, {"tol": 0, "algorithm": "sgd"}, algorithm="l2sgd")
