"""Runs each tool on as much of the data as its share of the time allows, and fastcrf on that same sample."""

import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from statistics import median
from typing import Any, NamedTuple

from .. import _kernels, metrics
from .._fitting.estimators.crf import CRF
from .._fitting.estimators.text_crf import TextCRF
from .._labels import scoring
from .samples import Sample, as_sentences
from .tools import Crfsuite, Fastcrf, Tool, Trained

FIRST_TOKENS = 100
MOST_GROWTH = 8  # of a sample, from one fit to the next
LEAST_GROWTH = 1.5
EXPONENT = 1.4  # a fit's time grows at most about as this power of its tokens
TEST_TOKENS = (2000, 100_000)  # between these, as many as were trained on
N_ROUNDS = 5  # of tagging
SHARES = {"fastcrf": 0.15, "TextCRF": 0.25, "python-crfsuite": 0.5, "reference": 0.3}  # of the time. Few are used up


class Result(NamedTuple):
    """A result is one tool's. Where it is compared with another on one sample, it has the last three fields."""

    tool: str
    train_tokens: int
    train_seconds: float
    test_tokens: int
    tokens_per_second: float
    measure: str
    score: float
    train_ratio: float | None = None
    tag_ratio: float | None = None
    agreement: float | None = None


def _train_within(tool: Tool, train: Sample, test: Sample, seconds: float) -> tuple[Sample, Sample, Trained]:
    """Fit ever larger samples, while the next seems to fit in the time. Give the last, with its test set."""
    deadline, n_tokens = time.perf_counter() + seconds, float(FIRST_TOKENS)
    while True:
        sample = train.first(n_tokens)
        own_test = test.first(min(max(sample.n_tokens, TEST_TOKENS[0]), TEST_TOKENS[1]))
        trained = tool.train(sample, own_test)
        growth = min((max(deadline - time.perf_counter(), 0) / trained.seconds) ** (1 / EXPONENT), MOST_GROWTH)
        if len(sample.X) == len(train.X) or growth < min(LEAST_GROWTH, train.n_tokens / sample.n_tokens):
            return sample, own_test, trained
        n_tokens = growth * sample.n_tokens


def _score(test: Sample, found: list[Any]) -> tuple[str, float]:
    if isinstance(test.X[0], str):
        return "span_f1", metrics.span_f1(test.y, found)
    scores = scoring.summary(test.y, found)
    measure = "span_f1" if "span_f1" in scores else "token_accuracy"
    return measure, scores[measure]


def _compare(tool: Tool, ours: Tool | None, train: Sample, test: Sample, seconds: float) -> list[Result]:
    """Measure a tool, and in turn with it any of ours, on the same sample."""
    sample, test, trained = _train_within(tool, train, test, seconds)
    sides = [(tool, trained), *([(ours, ours.train(sample, test))] if ours else [])]
    rounds = [[each.tag() for _, each in sides] for _ in range(N_ROUNDS)]
    results = []
    for (side, each), runs in zip(sides, zip(*rounds, strict=True), strict=True):
        speed = test.n_tokens / median(taken for taken, _ in runs)
        results.append(
            Result(side.name, sample.n_tokens, each.seconds, test.n_tokens, speed, *_score(test, runs[0][1]))
        )
    if ours:
        theirs, own = results
        results[1] = own._replace(
            train_ratio=theirs.train_seconds / own.train_seconds,
            tag_ratio=own.tokens_per_second / theirs.tokens_per_second,
            agreement=metrics.token_accuracy(*(found for _, found in rounds[0])),
        )
    return results


def has_crfsuite() -> bool:
    return find_spec("pycrfsuite") is not None


def run_benchmark(
    train: Sample, test: Sample, features: str | None, n_jobs: int, seconds: float, announce: Callable[[str], None]
) -> list[Result]:
    """Measure fastcrf, and then each other tool beside it. `announce` gets each one's name when its turn comes."""
    backend = _kernels.backend()
    ours = Fastcrf("fastcrf", CRF(features, n_jobs=n_jobs), backend)
    others: list[Tool] = [Crfsuite(CRF(features))] if has_crfsuite() else []
    if backend != "reference":
        others.append(Fastcrf("reference", CRF(features, n_jobs=1), "reference"))
    results = []
    with warnings.catch_warnings(action="ignore"):  # they would be of the samples, and not of the user's data
        if isinstance(train.X[0], str):
            announce("TextCRF")
            recipe = Fastcrf("TextCRF", TextCRF(n_jobs=n_jobs, verbose=False), backend)
            results += _compare(recipe, None, train.shuffled(), test.shuffled(), SHARES["TextCRF"] * seconds)
            train, test = as_sentences(train), as_sentences(test)
        for tool in (ours, *others):
            announce(tool.name)
            beside = None if tool is ours else ours
            results += _compare(tool, beside, train.shuffled(), test.shuffled(), SHARES[tool.name] * seconds)
    return results
