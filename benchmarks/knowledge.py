"""What vectors, gazetteers and tuning gain, and what they cost. The first two download their models."""

import random
from collections import defaultdict
from typing import Any

import fastcrf
from fastcrf import CRF, Templates, Vectors, metrics

from .bench import Bench
from .jobs import run_python
from .timing import check, megabytes, record, report, timed
from .workloads import WORKLOADS

ENGLISH = "FacebookAI/roberta-base"
MULTILINGUAL = "FacebookAI/xlm-roberta-base"
FEW = 500  # sentences
N_ENTRIES = 10**6


def read_words(bench: Bench, name: str, part: str) -> tuple[list[list[str]], list[list[str]]]:
    X, y = bench.read(name, part)
    return [[token[0] for token in sentence] for sentence in X], y


def _score(y: list[list[str]], predicted: Any) -> float:
    return metrics.span_f1(y, predicted) if any("O" in labels for labels in y) else metrics.token_accuracy(y, predicted)


def _compare_tagging(bench: Bench, title: str, name: str, paths: list[Any]) -> None:
    times: tuple[list[float], list[float]] = [], []
    for _ in range(bench.rounds):
        X = read_words(bench, name, "test")[0]
        for side, path in zip(times, paths, strict=True):
            seconds, labels = timed(fastcrf.load(path).predict, X, n_jobs=1)
            check(list(map(len, labels)) == list(map(len, X)), "every token has a label")
            side.append(seconds)
    report(title, *times, per=sum(map(len, X)))


def noisy(bench: Bench) -> None:
    train, dev = (bench.corpora / getattr(WORKLOADS["noisy"], part) for part in ("train", "dev"))
    paths = [bench.folder / name for name in ("noisy-vectors.crf", "noisy-plain.crf")]
    for path, options in zip(paths, (["--vectors", ENGLISH], []), strict=True):
        run_python("-m", "fastcrf", "train", train, "-o", path, *options, "--plain", "--dev", dev, "--tune", "--quiet")
        X, y = read_words(bench, "noisy", "test")
        print(f"{path.name}: span F1 {_score(y, fastcrf.load(path).predict(X)):.2%}, {megabytes(path.stat().st_size)}")
    _compare_tagging(bench, "Tagging with vectors, and without", "noisy", paths)

    features = Templates.default(vectors={"vectors": Vectors.from_pretrained(ENGLISH)})
    data, held_out, times = read_words(bench, "noisy", "train"), read_words(bench, "noisy", "dev"), defaultdict(list)
    for _ in range(bench.rounds):
        for side, crf in (("with", CRF(features)), ("without", CRF())):
            times["fit", side].append(timed(crf.fit, *data)[0])
            seconds, tuned = timed(fastcrf.tune, crf, *data, validation=held_out, verbose=False)
            times["tune", side].append(seconds)
            check(crf.converged_ and tuned.converged_, "the fits reach their optimum")
    report("A fit with vectors, and without", times["fit", "with"], times["fit", "without"])
    for side in ("with", "without"):
        report(f"`tune` and one fit, {side} vectors", times["tune", side], times["fit", side])


def vector_accuracy(bench: Bench) -> None:
    """Each is tuned on its development set. It takes no rounds."""
    for name, title, source in (
        ("noisy", "`wnut17`, with RoBERTa", ENGLISH),
        ("pos", "`pos`, with RoBERTa", ENGLISH),
        ("ner", "`ner`, with XLM-RoBERTa", MULTILINGUAL),
    ):
        features = Templates.default(vectors={"vectors": Vectors.from_pretrained(source)})
        (X, y), dev, (X_test, y_test) = (read_words(bench, name, part) for part in ("train", "dev", "test"))
        for size in (None, FEW):
            fits = [CRF().fit(X[:size], y[:size])]
            fits += [
                fastcrf.tune(CRF(each), X[:size], y[:size], validation=dev, verbose=False) for each in (None, features)
            ]
            scores = (f"{100 * _score(y_test, crf.predict(X_test)):.1f}" for crf in fits)
            record("" if size else title, f"{len(X[:size]):,}", *scores)


def gazetteer(bench: Bench) -> None:
    """Runs of the corpus's own words, so that many match."""
    X, y = read_words(bench, "ner", "train")
    words, draw = [word for sentence in X for word in sentence], random.Random(0)
    entries = {" ".join(words[at : at + 3]) for at in range(0, len(words), 9)}
    vocabulary = sorted(set(words))
    while len(entries) < N_ENTRIES:
        entries.add(" ".join(draw.choices(vocabulary, k=draw.randint(2, 4))))
    clusters = {f"{word}{'#' * (number > 0)}{number or ''}": len(word) for word in vocabulary for number in range(40)}
    CRF().fit(X, y).model_.save(plain := bench.folder / "words.crf")
    for title, make in (
        ("phrase", lambda: Templates.default(lexicons={"big": entries})),
        (
            "lookup",
            lambda: Templates(Templates.default().templates + ('lookup(word[0], "big")',), lexicons={"big": clusters}),
        ),
    ):
        seconds, crf = timed(lambda make=make: CRF(make()).fit(X, y))
        crf.model_.save(path := bench.folder / f"{title}.crf")
        print(
            f"A million entries for {title}: {seconds:.1f} s to fit, and {timed(fastcrf.load, path)[0]:.1f} s to load"
        )
        _compare_tagging(bench, f"Tagging with {title}, and without", "ner", [path, plain])
