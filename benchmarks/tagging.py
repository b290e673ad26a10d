"""Tagging test sets on one thread, from Python objects to labels. Each round has new objects and newly opened models,
so fastcrf must fold each word that its model does not know."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import sklearn_crfsuite

import fastcrf
from fastcrf import _kernels, metrics

from .bench import Bench, backends
from .peer import open_tagger
from .timing import check, report, timed
from .workloads import CHUNK_TEMPLATES, WORKLOADS, chunk_template_file

N_CHECKED = 40  # sentences that the reference backend tags too


def _test_input(bench: Bench, name: str, raw: bool) -> list[Any]:
    X = bench.read(name, "test")[0]
    return X if raw else WORKLOADS[name].ready(X)


def _compare(
    bench: Bench,
    title: str,
    name: str,
    raw: bool,
    theirs: Callable[[], Callable[[Any], Any]],
    ours: Callable[[fastcrf.Model, Any], Any],
) -> tuple[list[Any], list[Any]]:
    """Returns the peer's output, and ours in each variant. `theirs` opens a function of one sentence's features."""
    path, times = bench.our_model(name, raw), defaultdict(lambda: ([], []))
    for _ in range(bench.rounds):
        X, our_outputs = _test_input(bench, name, raw), []
        their_time, their_output = timed(list, map(theirs(), map(WORKLOADS[name].featurise, X) if raw else X))
        for words, backend in backends():
            with _kernels.use(backend):
                model = fastcrf.load(path)
                our_time, output = timed(ours, model, X)
            our_outputs.append(output)
            times[words][0].append(their_time)
            times[words][1].append(our_time)
    for words, pair in times.items():
        report(f"{title}, `{name}`{words}", *pair, per=sum(map(len, X)))
    return their_output, our_outputs


def _in_a_batch(model: fastcrf.Model, X: list[Any]) -> list[Any]:
    return model.predict(X, n_jobs=1)


def _compare_labels(bench: Bench, title: str, name: str, raw: bool, ours: Callable[..., Any] = _in_a_batch) -> None:
    path, gold = bench.peer_model(name), bench.read(name, "test")[1]
    their_labels, outputs = _compare(bench, title, name, raw, lambda: open_tagger(path).tag, ours)
    with _kernels.use("reference"):
        expected = fastcrf.load(bench.our_model(name, raw)).predict(_test_input(bench, name, raw)[-N_CHECKED:])
    for labels in outputs:
        check(labels[-N_CHECKED:] == expected, "the labels are the reference's")
        lead = metrics.token_accuracy(gold, labels) - metrics.token_accuracy(gold, their_labels)
        check(lead > -0.002, "we are as accurate")


def tag(bench: Bench) -> None:
    for name in ("ner", "chunk"):
        _compare_labels(bench, "Tag raw tokens", name, True)
        _compare_labels(bench, "Tag ready features", name, False)
    _compare_labels(bench, "Tag a sentence a call", "ner", True, lambda model, X: list(map(model.tag, X)))


def tag_morph(bench: Bench) -> None:
    _compare_labels(bench, "Tag ready features", "morph", False)


def marginals(bench: Bench) -> None:
    def theirs() -> Callable[[Any], Any]:
        return sklearn_crfsuite.CRF(model_filename=str(bench.peer_model("ner"))).predict_marginals_single

    for title, raw in (("Marginals from raw tokens", True), ("Marginals from ready features", False)):
        dicts, outputs = _compare(
            bench, title, "ner", raw, theirs, lambda model, X: model.predict_marginals(X, n_jobs=1)
        )
        labels = fastcrf.load(bench.our_model("ner", raw)).labels
        table = [[token[label] for label in labels] for sentence in dicts for token in sentence]
        for arrays in outputs:
            check(np.abs(np.concatenate(arrays) - table).mean() < 2e-3, "the two models' marginals are close")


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
    for name in ("ner", "chunk"):
        _load_and_tag_all(bench, name)


def _load_and_tag_all(bench: Bench, name: str) -> None:
    their_path, our_path, times = bench.peer_model(name), bench.our_model(name, True), ([], [])

    def theirs(X: list[Any]) -> list[Any]:
        return list(map(open_tagger(their_path).tag, map(WORKLOADS[name].featurise, X)))

    def ours(X: list[Any]) -> list[Any]:
        return _in_a_batch(fastcrf.load(our_path), X)

    for _ in range(bench.rounds):
        X = bench.read(name, "test")[0]
        seconds, labels = zip(timed(theirs, X), timed(ours, X), strict=True)
        check(metrics.token_accuracy(*labels) > 0.98, "the labels agree")
        for side, each in zip(times, seconds, strict=True):
            side.append(each)
    report(f"Load and tag the test set, `{name}`", *times)


def _against_ourselves(bench: Bench, title: str, X: list[Any], *sides: tuple[Path, Callable[..., Any]]) -> list[Any]:
    """Each side is a model and a query. The ratio is how many times as long the first takes."""
    times = [], []
    for _ in range(bench.rounds):
        seconds, outputs = zip(*(timed(query, fastcrf.load(path), X) for path, query in sides), strict=True)
        for side, each in zip(times, seconds, strict=True):
            side.append(each)
    report(title, *times, per=sum(map(len, X)))
    return list(outputs)


def spans(bench: Bench) -> None:
    def together(query: str) -> Callable[..., Any]:
        return lambda model, X: getattr(model, query)(X, n_jobs=1)

    def apart(query: str) -> Callable[..., Any]:
        return lambda model, X: [getattr(model, query)([x], n_jobs=1)[0] for x in X]

    for name, raw, other in (("ner", True, "predict"), ("morph", False, "predict_marginals")):
        path, X = bench.our_model(name, raw), _test_input(bench, name, raw)
        labels = fastcrf.load(path).predict(X)
        for words, way in (("in a batch", together), ("a sentence a call", apart)):
            title = f"`predict_spans` against `{other}`, `{name}`, {words}"
            found, _ = _against_ourselves(bench, title, X, (path, way("predict_spans")), (path, way(other)))
            pairs = ((span, row) for listed, row in zip(found, labels, strict=True) for span in listed)
            check(all(row[span.start].endswith(span.label) for span, row in pairs), "the spans are the labels'")


def macros(bench: Bench) -> None:
    """The features of `chunk`, in CRF++'s syntax and in ours."""
    (template_path := bench.folder / "chunk.template").write_text(chunk_template_file())
    crfs = [
        bench.estimator("chunk", True, features=each)
        for each in (fastcrf.Templates.from_file(template_path), CHUNK_TEMPLATES)
    ]
    train, times = bench.read("chunk", "train"), ([], [])
    for _ in range(bench.rounds):
        for side, crf in zip(times, crfs, strict=True):
            side.append(timed(crf.fit, *train)[0])
    report("CRF++'s templates against ours, a fit of `chunk`", *times)
    paths = [bench.folder / name for name in ("chunk-macros.crf", "chunk-templates.crf")]
    for crf, path in zip(crfs, paths, strict=True):
        crf.model_.save(path)
    sides = [(path, _in_a_batch) for path in paths]
    labels = _against_ourselves(bench, "The same, tagging", bench.read("chunk", "test")[0], *sides)
    check(metrics.token_accuracy(*labels) > 0.995, "the labels agree")
