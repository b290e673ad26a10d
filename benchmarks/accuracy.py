"""The accuracy of models of tokens and of images, and of the stochastic optimisers, with default settings."""

import re
from pathlib import Path

from fastcrf import CRF, metrics

from .bench import Bench
from .jobs import run_python
from .knowledge import read_words
from .timing import record
from .workloads import read_letters

METHODS = {
    "input mask": "Each pixel alone",
    "default cut": "A cut, with its defaults",
    "default dense CRF": "The dense CRF, with its defaults",
    "dense CRF": "The dense CRF, fitted to half of the training images",
    "learnt edges": "A `GraphCRF` with learnt edges",
}


def token_accuracy(bench: Bench) -> None:
    for name, title, metric, settings in (
        ("pos", "`pos`: 17 English parts of speech", metrics.token_accuracy, {}),
        ("ner", "`ner`: Spanish names, by span F1", metrics.span_f1, {}),
        ("morph", "`morph`: 398 Czech tags, with `tol=0.01`", metrics.token_accuracy, {"tol": 0.01}),
    ):
        train, (X, y) = (read_words(bench, name, part) for part in ("train", "test"))
        record(title, "Words", f"{100 * metric(y, CRF(**settings).fit(*train).predict(X)):.1f}")
    score = CRF(c2=1).fit(*read_letters(bench.corpora, "train")).score(*read_letters(bench.corpora, "test"))
    record("`letters`: handwriting, with `c2=1`", "Pixels", f"{100 * score:.1f}")


def horses(bench: Bench) -> None:
    example = Path(__file__).parents[1] / "examples" / "segmentation.py"
    printed = run_python(example, bench.corpora / "weizmann_horses", "--output", bench.folder / "horses.png").decode()
    scores = {title: pair for title, *pair in re.findall(r"(?m)^(.+?) +pixel accuracy (\S+)  IoU (\S+)", printed)}
    for title, method in METHODS.items():
        record(method, *(f"{100 * float(score):.1f}" for score in scores[title]))


def stochastic_accuracy(bench: Bench) -> None:
    """For each optimiser: how far its objective on `chunk` is above that of "auto", and its span F1."""
    train, (X, y) = (bench.read("chunk", part) for part in ("train", "test"))
    fits = {name: bench.estimator("chunk", True, algorithm=name).fit(*train) for name in ("auto", "sgd", "adam")}
    for name, crf in fits.items():
        excess = min(each["objective"] for each in crf.history_) / fits["auto"].history_[-1]["objective"] - 1
        record(f'`"{name}"`', f"{excess:.1%}", f"{100 * metrics.span_f1(y, crf.predict(X)):.1f}")
