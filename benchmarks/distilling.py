"""How well and how fast a student of `distill` does its teacher's work, on `news`."""

import re
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

import fastcrf
from fastcrf import TextCRF, metrics

from .bench import Bench
from .documents import Texts, read_documents
from .knowledge import ENGLISH
from .timing import check, record, report, timed

BERT = "dslim/bert-base-NER"
N_TIMED_ARTICLES = 10
SHARES = {0.25: "a quarter", 1: "all"}

Teacher = Callable[[list[str]], list[Any]]


class StoredTeacher:
    """It looks up the spans that a teacher gave some texts, for any part of those, and adds up the time that takes."""

    def __init__(self, texts: list[str], spans: list[Any]) -> None:
        self.joined = "\0".join(texts)
        starts = accumulate((len(text) + 1 for text in texts), initial=0)
        self.spans = sorted((at + s[0], at + s[1], s[2]) for at, row in zip(starts, spans, strict=False) for s in row)
        self.seconds = 0.0

    def _spans_in(self, text: str) -> list[Any]:
        at = self.joined.index(text)
        listed = self.spans[bisect_left(self.spans, (at,)) : bisect_left(self.spans, (at + len(text),))]
        return [(start - at, end - at, label) for start, end, label in listed if end <= at + len(text)]

    def __call__(self, texts: list[str]) -> list[Any]:
        began = time.perf_counter()
        answers = list(map(self._spans_in, texts))
        self.seconds += time.perf_counter() - began
        return answers


def _corpora(bench: Bench) -> Iterator[tuple[str, Texts, Texts]]:
    """The labels of `news` are BERT's, and stand in for it. spaCy labels the articles once."""
    yield "BERT", read_documents(bench.corpora, "news", "train"), read_documents(bench.corpora, "news", "test")
    yield "spaCy", _labelled_by_spacy(bench, "train"), _labelled_by_spacy(bench, "test")


def _speed(bench: Bench, name: str, teacher: Teacher, path: Path, articles: list[str]) -> None:
    """The teacher gets sentences, which it reads faster than whole articles. Each round has a newly opened student."""
    sentences = [each for text in articles[:N_TIMED_ARTICLES] for each in re.split(r"(?<=[.!?])\s+|\n+", text) if each]
    sizes = [sum(len(fastcrf.Tokenizer().offsets(text)) for text in texts) for texts in (sentences, articles)]
    times = []
    for _ in range(bench.rounds):
        runs = timed(teacher, sentences), timed(fastcrf.load(path).predict_entities, articles, n_jobs=1)
        check(all(any(found) for _, found in runs), "each finds entities")
        times.append([seconds / size for (seconds, _), size in zip(runs, sizes, strict=True)])
    report(name, *zip(*times, strict=True))


def _spacy_teacher() -> Teacher:
    import spacy

    nlp = spacy.load("en_core_web_sm", enable=["ner"])
    return lambda texts: [
        [(e.start_char, e.end_char, e.label_) for e in doc.ents if not e.text.isspace()]
        for doc in nlp.pipe(texts, batch_size=32)
    ]


def _labelled_by_spacy(bench: Bench, part: str) -> tuple[list[str], list[Any]]:
    if not (path := bench.folder / f"news-{part}-of-spacy.jsonl").exists():
        texts = read_documents(bench.corpora, "news", part)[0]
        fastcrf.write_annotations(path, texts, _spacy_teacher()(texts))
    return fastcrf.read_annotations(path)


def distill(bench: Bench) -> None:
    """The student's F1 against its teacher on the test articles: alone, and in a cascade with a share of 0.1."""
    features = fastcrf.Templates.default(vectors={"vectors": fastcrf.Vectors.from_pretrained(ENGLISH)})
    for name, train, test in _corpora(bench):
        for share, words in SHARES.items():
            options = {"estimator": TextCRF(features, n_jobs=1), "share": share, "verbose": False}
            student = fastcrf.distill(StoredTeacher(*train), train[0], **options)
            cascade = fastcrf.Cascade(student, StoredTeacher(*test), share=0.1).predict_entities(test[0])
            scores = student.score(*test), metrics.span_f1(test[1], cascade)
            record(f"{name} reads {words}", *(f"{100 * score:.1f}" for score in scores))
        student.model_.save(bench.folder / f"student-of-{name}.crf")


def distill_time(bench: Bench) -> None:
    """The time outside the teacher, against that of one fit on all the text. Both have the default settings."""
    for name, train, test in _corpora(bench):
        times = defaultdict(list)
        for _ in range(bench.slow_rounds):
            times["fit"].append(timed(TextCRF(verbose=False).fit, *train)[0])
            for share in SHARES:
                teacher = StoredTeacher(*train)
                seconds, student = timed(fastcrf.distill, teacher, train[0], share=share, verbose=False)
                check(student.score(*test) > 0.7, "the student agrees with its teacher")
                times[share].append(seconds - teacher.seconds)
        for share, words in SHARES.items():
            report(f"{name} reads {words}", times[share], times["fit"])


def distill_speed(bench: Bench) -> None:
    """It needs the students that `distill` has saved."""
    import torch
    from threadpoolctl import threadpool_limits

    from fastcrf.torch import TransformerCRF

    torch.set_num_threads(1)
    articles = read_documents(bench.corpora, "news", "test")[0]
    teachers = {"BERT": TransformerCRF.from_pretrained(BERT).predict_entities, "spaCy": _spacy_teacher()}
    with threadpool_limits(1):
        for name, teacher in teachers.items():
            _speed(bench, name, teacher, bench.folder / f"student-of-{name}.crf", articles)
