"""python -m benchmarks.jobs NAME ARGUMENT ...: one job in a process of its own, so that its peak memory is its own.

It prints JSON: the seconds, the peak bytes above those of the imports, and the job's result. Linux alone."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import fastcrf

from .peer import Trainer
from .workloads import WORKLOADS

CHUNK = WORKLOADS["chunk"]


def _memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _sentences(path: str) -> Iterator[list[list[str]]]:
    with open(path, encoding="utf-8") as file:
        yield from (list(rows) for is_token, rows in groupby(map(str.split, file), bool) if is_token)


def train_peer(path: str, model: str) -> float:
    """Fed a sentence at a time. Its memory has peaked by the time that L-BFGS's history is full."""
    X, y = map(CHUNK.featurise, _sentences(path)), ([row[-1] for row in rows] for rows in _sentences(path))
    return Trainer(CHUNK, X, y, Path(model), max_iterations=10).progress[-1][1]


def train(path: str, model: str, algorithm: str = "auto") -> int:
    crf = fastcrf.CRF(CHUNK.templates, algorithm=algorithm, c2=CHUNK.c2, n_jobs=2).fit(*fastcrf.read_conll(path))
    crf.model_.save(model)
    return len(crf.history_) if crf.converged_ else 0


def tag_file(path: str, model: str) -> int:
    return sum(map(len, fastcrf.load(model).predict(fastcrf.read_conll(path)[0], n_jobs=1)))


def tag_new_words(count: str, model: str) -> int:
    tag = fastcrf.load(model).tag
    return sum(len(tag([(f"w{first + k}", "NC") for k in range(20)])) for first in range(0, int(count), 20))


def measured(work: Callable[..., Any], *arguments: Any) -> tuple[float, int, Any]:
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, began = _memory("VmRSS"), time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - began, _memory("VmHWM") - before, result


if __name__ == "__main__":
    job = {job.__name__: job for job in (train_peer, train, tag_file, tag_new_words)}[sys.argv[1]]
    print(json.dumps(measured(job, *sys.argv[2:])))
