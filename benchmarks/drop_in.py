"""One program, run on the original packages and on fastcrf.compat."""

import sys
import time
from collections import defaultdict
from typing import Any

import pycrfsuite
import scipy.stats
import sklearn_crfsuite
import sklearn_crfsuite.metrics
from sklearn.metrics import make_scorer
from sklearn.model_selection import RandomizedSearchCV

from fastcrf import _kernels, metrics
from fastcrf.compat import pycrfsuite as our_pycrfsuite
from fastcrf.compat import sklearn_crfsuite as our_sklearn_crfsuite

from .bench import Bench, backends
from .timing import check, report, timed
from .workloads import TUTORIAL

ALGORITHMS = ("lbfgs", "l2sgd", "ap", "pa", "arow")
N_EPOCHS = 6


def _opened(module: Any, path: Any) -> Any:
    tagger = module.Tagger()
    tagger.open(str(path))
    return tagger


def compat_tag(bench: Bench) -> None:
    """Both sides open the model that python-crfsuite trained."""
    for name in ("ner", "chunk"):
        times: Any = defaultdict(lambda: ([], []))
        for _ in range(bench.rounds):
            path, X = bench.peer_model(name), bench.ready(name, "test")[0]
            their_time, expected = timed(list, map(_opened(pycrfsuite, path).tag, X))
            for words, backend in backends():
                with _kernels.use(backend):
                    our_time, labels = timed(list, map(_opened(our_pycrfsuite, path).tag, X))
                check(labels == expected, "the labels are python-crfsuite's")
                times[words][0].append(their_time)
                times[words][1].append(our_time)
        for words, pair in times.items():
            report(f"`Tagger.tag`, `{name}`{words}", *pair, per=sum(map(len, X)))


def _loaded_trainer(module: Any, X: list[Any], y: list[Any]) -> Any:
    """`ends` has the time at the end of each iteration."""

    class Trainer(module.Trainer):
        def message(self, text: str) -> None:
            if self.logparser.feed(text) == "iteration":
                self.ends.append(time.perf_counter())

    trainer = Trainer()
    for pair in zip(X, y, strict=True):
        trainer.append(*pair)
    return trainer


def _train(trainer: Any, algorithm: str, path: Any, **params: Any) -> list[float]:
    trainer.select(algorithm)
    trainer.set_params(params)
    trainer.ends = []
    trainer.train(str(path))
    return trainer.ends


def compat_epochs(bench: Bench) -> None:
    """The first epochs, in which the margin trainers make the most mistakes, and so the most updates."""
    trainers = [_loaded_trainer(module, *bench.ready("chunk", "train")) for module in (pycrfsuite, our_pycrfsuite)]
    for algorithm in ALGORITHMS:
        times: Any = [], []
        for _ in range(bench.rounds):
            for trainer, side in zip(trainers, times, strict=True):
                ends = _train(trainer, algorithm, "", max_iterations=N_EPOCHS)
                side.append(ends[-1] - ends[0])
            theirs, ours = (trainer.logparser.last_iteration["loss"] for trainer in trainers)
            check(ours < 1.5 * theirs, "our loss is near the peer's")
        report(f"An epoch of `{algorithm}`, `chunk`", *times, per=N_EPOCHS - 1)


def compat_accuracy(bench: Bench) -> None:
    """One run of each algorithm, with its defaults. python-crfsuite tags with both models."""
    trainers = [_loaded_trainer(module, *bench.ready("chunk", "train")) for module in (pycrfsuite, our_pycrfsuite)]
    (X, y), path = bench.ready("chunk", "test"), bench.folder / "scratch"
    print("\n| Algorithm | Peer's span F1 | Epochs | Seconds | Our span F1 | Epochs | Seconds |\n" + "|---" * 7 + "|")
    for algorithm in ALGORITHMS:
        cells = []
        for trainer in trainers:
            seconds, ends = timed(_train, trainer, algorithm, path)
            labels = list(map(_opened(pycrfsuite, path).tag, X))
            cells.append(f"{100 * metrics.span_f1(y, labels):.2f} | {len(ends)} | {seconds:.1f}")
        check(labels == list(map(_opened(our_pycrfsuite, path).tag, X)), "our export tags alike on both sides")
        print(f"| `{algorithm}` | {' | '.join(cells)} |", flush=True)


def _tutorial_scorer(module: Any, y: list[Any]) -> Any:
    labels = sorted({label for row in y for label in row} - {"O"})
    return make_scorer(module.metrics.flat_f1_score, average="weighted", labels=labels)


def _tutorial_step(bench: Bench, title: str, estimator_of: Any) -> None:
    (X, y), test, times = bench.ready("ner", "train"), bench.ready("ner", "test"), ([], [])
    for _ in range(bench.rounds):
        scores = []
        for module, side in zip((sklearn_crfsuite, our_sklearn_crfsuite), times, strict=True):
            scorer = _tutorial_scorer(module, y)
            seconds, fitted = timed(estimator_of(module.CRF(**TUTORIAL), scorer).fit, X, y)
            side.append(seconds)
            scores.append(scorer(fitted, *test))
        # 100 iterations stop short of the optimum, where rounding alone moves the F1 over a range of 0.007.
        check(scores[1] > scores[0] - 0.01, f"our F1 of {scores[1]:.4f} is near the peer's {scores[0]:.4f}")
    print(f"{title}: F1 {scores[1]:.4f} against {scores[0]:.4f}", file=sys.stderr)
    report(title, *times)


def tutorial_fit(bench: Bench) -> None:
    _tutorial_step(bench, "The tutorial's fit, `ner`", lambda crf, _: crf)


def tutorial_search(bench: Bench) -> None:
    """Two of its 50 candidates, on three folds, and the refit."""
    space = {"c1": scipy.stats.expon(scale=0.5), "c2": scipy.stats.expon(scale=0.05)}
    settings = {"cv": 3, "n_jobs": -1, "n_iter": 2, "random_state": 0}
    _tutorial_step(
        bench,
        "The tutorial's search, `ner`",
        lambda crf, scorer: RandomizedSearchCV(crf, space, scoring=scorer, **settings),
    )
