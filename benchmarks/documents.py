"""The accuracy of `TextCRF` on whole documents, and what each part of its recipe gains and costs."""

import warnings
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import fastcrf
from fastcrf import TextCRF, metrics
from fastcrf._features.templates import defaults
from fastcrf._fitting.data import dataset
from fastcrf._fitting.estimators import text_corpus
from fastcrf._fitting.texts import adjustment, copies
from fastcrf._kernels.contract.sentences import Segmenting

from .bench import Bench
from .knowledge import ENGLISH
from .timing import check, record, report, timed
from .workloads import read_texts

Texts = tuple[list[str], list[list[tuple[int, int, str]]]]

PARTS = ("train", "dev", "test")
FILES = {
    "dutch": ("conll2002/ned.train", "conll2002/ned.testa", "conll2002/ned.testb"),
    "disease": ("ncbi_disease/train.tsv", "ncbi_disease/devel.tsv", "ncbi_disease/test.tsv"),
    "wnut17": ("wnut17/wnut17train.conll", "wnut17/emerging.dev.conll", "wnut17/emerging.test.annotated"),
    "nested": ("germeval/train.tsv.gz", "germeval/dev.tsv.gz", "germeval/test.tsv.gz"),
    "addresses": ("addresses/train.jsonl", None, "addresses/test.jsonl"),
    "news": ("news/train.jsonl.gz", None, "news/test.jsonl.gz"),
}
WIKI_PARTS = (slice(85), slice(85, 110), slice(110, None))
CORPORA = ("dutch", "wiki", "text", "disease", "wnut17", "nested", "addresses", "news")
ABLATED_CORPORA = ("dutch", "wiki", "text", "disease", "wnut17")
N_BINS = 10


def read_documents(corpora: Path, name: str, part: str) -> Texts:
    if name == "text":
        return read_texts(corpora, part)
    if name == "wiki":
        texts, spans = fastcrf.read_annotations(corpora / "wikigold/wikigold.conll.txt")
        return texts[WIKI_PARTS[PARTS.index(part)]], spans[WIKI_PARTS[PARTS.index(part)]]
    return fastcrf.read_annotations(corpora / FILES[name][PARTS.index(part)])


def calibration_error(gold: list[Any], found: list[list[fastcrf.Entity]]) -> float:
    """Sort the entities into bins by probability, and average how far that is from each bin's share of right ones."""
    judged = [(e.probability, e[:3] in true) for true, row in zip(map(set, gold), found, strict=True) for e in row]
    chances, is_right = np.array(judged).T
    bins = np.minimum(chances * N_BINS, N_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, chances - is_right)).sum() / len(chances))


def _f1(model: fastcrf.Model, texts: list[str], gold: list[Any]) -> float:
    return 100 * metrics.span_f1(gold, model.predict_entities(texts))


def _fit(data: Texts, **settings: Any) -> fastcrf.Model:
    with warnings.catch_warnings(
        action="ignore", category=UserWarning
    ):  # three spans of `nested` end in a control code
        return TextCRF(verbose=False, **settings).fit(*data).model_


def document_accuracy(bench: Bench) -> None:
    """For each corpus: F1 with `plain`, with the defaults, and in lower case, and both calibration errors."""
    for name in CORPORA:
        train, (texts, gold) = (read_documents(bench.corpora, name, part) for part in ("train", "test"))
        plain, default = _fit(train, plain=True), _fit(train)
        scores = _f1(plain, texts, gold), _f1(default, texts, gold), _f1(default, list(map(str.lower, texts)), gold)
        errors = (calibration_error(gold, model.predict_entities(texts)) for model in (plain, default))
        record(f"`{name}`", *(f"{score:.1f}" for score in scores), *(f"{error:.3f}" for error in errors))
        if name == "text":
            pages = read_texts(bench.corpora, "test", 20)
            record(
                "`text`, twenty sentences to a test text",
                *(f"{_f1(model, *pages):.1f}" for model in (plain, default)),
                "",
                "",
                "",
            )


def tuned_documents(bench: Bench) -> None:
    train, dev, test = (read_documents(bench.corpora, "wnut17", part) for part in PARTS)
    with_vectors = fastcrf.Templates.default(vectors={"vectors": fastcrf.Vectors.from_pretrained(ENGLISH)})
    for title, features in (("tuned", None), ("tuned, with RoBERTa's vectors", with_vectors)):
        tuned = fastcrf.tune(TextCRF(features), *train, validation=dev, verbose=False)
        record(f"`wnut17`, {title}", "", f"{_f1(tuned.model_, *test):.1f}", "", "", "")


def _without() -> dict[str, list[Any]]:
    """List the changes that take each part out of the recipe."""
    of_spaces = tuple(text for text in defaults.FOR_TEXTS if "space" in text or "sentence_case" in text)
    no_spaces = tuple(text for text in defaults.FOR_TEXTS if "space" not in text)
    no_cuts = Segmenting(at_paragraphs=False, at_lines=False, at_stops=False, spaces_punctuation=True)
    patch = mock.patch.object
    return {
        "Nothing": [],
        "Cuts between sentences": [patch(text_corpus, "segmenting_for", return_value=no_cuts)],
        "White space": [patch(defaults, "FOR_TEXTS", no_spaces)],
        "The further templates of words": [patch(defaults, "FOR_TEXTS", of_spaces)],
        "All labels for frequent attributes": [patch(dataset, "FREQUENT", 1 << 62)],
        "Word dropout": [patch(copies, "_with_dropout", lambda tokens, *_: tokens)],
        "Other cases": [patch(copies, "CASES", ())],
        "Context": [patch(adjustment, "fit_cue_scores", return_value=None)],
    }


def recipe_parts(bench: Bench) -> None:
    """Without each part: the mean F1 on the development sets, and the same in lower case."""
    data = [[read_documents(bench.corpora, name, part) for part in PARTS[:2]] for name in ABLATED_CORPORA]
    for title, changes in _without().items():
        rows = []
        with ExitStack() as stack:
            for change in changes:
                stack.enter_context(change)
            for train, (texts, gold) in data:
                model = _fit(train)
                rows.append((_f1(model, texts, gold), _f1(model, list(map(str.lower, texts)), gold)))
        record(title, *(f"{score:.1f}" for score in np.mean(rows, axis=0)))


def recipe_costs(bench: Bench) -> None:
    for name in ("dutch", "disease", "addresses"):
        train, (texts, gold) = (read_documents(bench.corpora, name, part) for part in ("train", "test"))
        times = defaultdict(list)
        for _ in range(bench.rounds):
            for plain in (False, True):
                seconds, model = timed(_fit, train, plain=plain)
                times["fit", plain].append(seconds)
                seconds, found = timed(model.predict_entities, texts, n_jobs=1)
                times["tag", plain].append(seconds)
                check(metrics.span_f1(gold, found) > 0.45, "the model finds entities")
        report(f"Fit, `{name}`", times["fit", False], times["fit", True])
        report(f"Tag, `{name}`", times["tag", False], times["tag", True], per=sum(len(text.split()) for text in texts))
