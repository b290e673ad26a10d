"""Tagging test sets on one thread, from Python objects to labels. Each round has new objects and newly opened models,
so fastcrf meets every word for the first time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn_crfsuite

import fastcrf
from fastcrf import _kernels, metrics

from .bench import Bench
from .peer import open_tagger
from .timing import check, report, timed
from .workloads import WORKLOADS

N_CHECKED = 40  # sentences that the reference backend tags too


def _check_labels(bench: Bench, name: str, raw: bool, X: list[Any], ours: list[Any], theirs: list[Any]) -> None:
    with _kernels.use("reference"):
        expected = fastcrf.load(bench.our_model(name, raw)).predict(X[-N_CHECKED:])
    check(ours[-N_CHECKED:] == expected, "the labels are the reference's")
    gold = bench.read(name, "test")[1]
    check(metrics.token_accuracy(gold, ours) > metrics.token_accuracy(gold, theirs) - 0.002, "we are as accurate")


def _compare(bench: Bench, title: str, name: str, raw: bool, tag_all: Callable[[fastcrf.Model, Any], Any]) -> None:
    workload, paths, times = WORKLOADS[name], (bench.peer_model(name), bench.our_model(name, raw)), ([], [])
    for _ in range(bench.rounds):
        X = bench.read(name, "test")[0]
        X = X if raw else workload.ready(X)
        tagger, model = open_tagger(paths[0]), fastcrf.load(paths[1])
        their_time, theirs = timed(list, map(tagger.tag, map(workload.featurise, X) if raw else X))
        our_time, ours = timed(tag_all, model, X)
        times[0].append(their_time)
        times[1].append(our_time)
    _check_labels(bench, name, raw, X, ours, theirs)
    report(title, *times, per=sum(map(len, X)))


def _in_a_batch(model: fastcrf.Model, X: list[Any]) -> list[Any]:
    return model.predict(X, n_jobs=1)


def tag(bench: Bench) -> None:
    for name in ("ner", "chunk"):
        _compare(bench, f"Tag raw tokens, `{name}`", name, True, _in_a_batch)
        _compare(bench, f"Tag ready features, `{name}`", name, False, _in_a_batch)
    _compare(bench, "Tag a sentence a call, `ner`", "ner", True, lambda model, X: list(map(model.tag, X)))


def tag_morph(bench: Bench) -> None:
    _compare(bench, "Tag ready features, `morph`", "morph", False, _in_a_batch)


def marginals(bench: Bench) -> None:
    X = WORKLOADS["ner"].ready(bench.read("ner", "test")[0])
    peer = sklearn_crfsuite.CRF(model_filename=str(bench.peer_model("ner")))
    model, times = fastcrf.load(bench.our_model("ner", False)), ([], [])
    for _ in range(bench.rounds):
        their_time, theirs = timed(peer.predict_marginals, X)
        our_time, ours = timed(model.predict_marginals, X, n_jobs=1)
        times[0].append(their_time)
        times[1].append(our_time)
    table = [[token[label] for label in model.labels] for sentence in theirs for token in sentence]
    check(np.abs(np.concatenate(ours) - table).mean() < 2e-3, "the two models' marginals are close")
    report("Marginals from dicts, `ner`", *times, per=len(table))


def load(bench: Bench) -> None:
    sentence, times = bench.read("chunk", "test")[0][0], ([], [])
    their_path, our_path = bench.peer_model("chunk"), bench.our_model("chunk", True)
    for _ in range(bench.rounds):
        their_time, theirs = timed(lambda: open_tagger(their_path).tag(WORKLOADS["chunk"].featurise(sentence)))
        our_time, ours = timed(lambda: fastcrf.load(our_path).tag(sentence))
        times[0].append(their_time)
        times[1].append(our_time)
    check(ours == theirs, "the labels agree")
    report("Load and tag a sentence, `chunk`", *times)
