"""The figures of the guides to redaction, fields and serving."""

import json
import re
import time
from statistics import median

import numpy as np

import fastcrf

from .bench import Bench
from .documents import read_documents
from .jobs import run_python
from .serving import news_model
from .timing import check, duration, megabytes, record, timed

THRESHOLDS = (None, 0.1, 0.01, 0.001)
FIRST_ENTITY = """import json, re, sys, fastcrf
found = fastcrf.load(sys.argv[1]).extract("Tony Blair is in London.")
print(json.dumps([len(found), 1024 * int(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0])]))"""


def redaction(bench: Bench) -> None:
    """For each threshold: the names of people that are wholly hidden, and the other characters that are hidden too."""
    model = fastcrf.TextCRF().fit(*read_documents(bench.corpora, "dutch", "train")).model_
    texts, spans = read_documents(bench.corpora, "dutch", "test")
    for threshold in THRESHOLDS:
        names, others = [], []
        found = model.predict_entities(texts, labels=["PER"], threshold=threshold)
        for text, true, entities in zip(texts, spans, found, strict=True):
            is_space = np.array([each.isspace() for each in text])
            is_hidden, is_other = is_space.copy(), ~is_space
            for entity in entities:
                is_hidden[entity.start : entity.end] = True
            for start, end in (span[:2] for span in true if span[2] == "PER"):
                names.append(is_hidden[start:end].all())
                is_other[start:end] = False
            others.append(is_hidden[is_other])
        record(str(threshold), f"{np.mean(names):.1%}", f"{np.concatenate(others).mean():.1%}")


def fields(bench: Bench) -> None:
    """For each size of the training set: the span F1, and the addresses of which every field is right."""
    (texts, spans), test = (read_documents(bench.corpora, "addresses", part) for part in ("train", "test"))
    for size in (100, 300, len(texts)):
        found = fastcrf.TextCRF().fit(texts[:size], spans[:size]).predict(test[0])
        are_right = [[each[:3] for each in row] == sorted(true) for row, true in zip(found, test[1], strict=True)]
        record(f"{size:,}", f"{100 * fastcrf.metrics.span_f1(test[1], found):.1f}", f"{np.mean(are_right):.1%}")


def requests(bench: Bench) -> None:
    """A model of `news`, in a new process and then a request at a time."""
    path, articles = news_model(bench), read_documents(bench.corpora, "news", "test")[0]
    starts = [timed(run_python, "-c", FIRST_ENTITY, path) for _ in range(bench.rounds)]
    n_found, peak = json.loads(starts[0][1])
    check(n_found == 2, "it finds the entities")
    record("The model's file", megabytes(path.stat().st_size))
    record("From the start of a process to its first entity", duration(median(seconds for seconds, _ in starts)))
    record("That process's peak memory", megabytes(peak))
    sentences = [each for text in articles for each in re.split(r"(?<=[.!?])\s+|\n+", text) if each]
    for title, texts in (("A sentence", sentences), ("An article", articles)):
        times = []
        for _ in range(bench.rounds):
            extract = fastcrf.load(path).extract
            for text in texts:
                began = time.perf_counter()
                extract(text)
                times.append(time.perf_counter() - began)
        record(
            f"{title}: the median, and the 99th percentile", ", ".join(map(duration, np.percentile(times, [50, 99])))
        )
