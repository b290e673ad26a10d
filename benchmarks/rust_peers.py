"""crfs and underthesea-core on `chunk`. They are in the extra named `peers`, and are left out if they are missing."""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import fastcrf
from fastcrf import metrics

from .bench import Bench
from .timing import check, report, timed
from .workloads import WORKLOADS

N_ITERATIONS = 30  # enough for labels that can be checked


def _is_installed(package: str) -> bool:
    if not find_spec(package):
        print(f"{package} is not installed", file=sys.stderr)
    return bool(find_spec(package))


def _compare_tagging(bench: Bench, peer: str, tag: Callable[[Any], list[str]]) -> None:
    (X, y), times = bench.read("chunk", "test"), ([], [])
    X = WORKLOADS["chunk"].ready(X)
    for _ in range(bench.rounds):
        their_time, theirs = timed(list, map(tag, X))
        our_time, ours = timed(fastcrf.load(bench.our_model("chunk", False)).predict, X, n_jobs=1)
        times[0].append(their_time)
        times[1].append(our_time)
    check(min(metrics.token_accuracy(y, labels) for labels in (theirs, ours)) > 0.9, "both sides tag well")
    report(f"Tag ready features, `chunk`, against {peer}", *times, per=sum(map(len, X)))


def crfs(bench: Bench) -> None:
    if _is_installed("crfs"):
        from crfs import Model

        _compare_tagging(bench, "crfs", Model.open(str(bench.peer_model("chunk"))).tag)


def underthesea(bench: Bench) -> None:
    if _is_installed("underthesea_core"):
        from underthesea_core import CRFTagger, CRFTrainer

        X, y = bench.read("chunk", "train")
        trainer = CRFTrainer(l2_penalty=WORKLOADS["chunk"].c2, max_iterations=N_ITERATIONS, verbose=0)
        tagger = CRFTagger.from_model(trainer.train(WORKLOADS["chunk"].ready(X), y))
        _compare_tagging(bench, "underthesea-core", tagger.tag)
