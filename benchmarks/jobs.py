"""python -m benchmarks.jobs NAME ARGUMENT ...: one job in a process of its own, so that its peak memory is its own.

It prints JSON: the seconds, the peak bytes above those of the imports, and the job's result. Linux alone."""

import json
import re
import resource
import runpy
import subprocess
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

import fastcrf

from .bench import Bench
from .one_fit import memory
from .peer import Trainer
from .timing import check
from .workloads import WORKLOADS, read_texts

CHUNK = WORKLOADS["chunk"]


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


def train_edges(path: str) -> float:
    """Its memory has peaked after one iteration."""
    crf = fastcrf.CRF(fastcrf.Templates.default() + ["edge(shape(word[0]))"], max_iter=1, n_jobs=2)
    with warnings.catch_warnings(action="ignore"):
        return crf.fit(*WORKLOADS["morph"].read(Path(path), "train")).history_[-1]["objective"]


def train_texts(most_bytes: str, n_tokens: str, corpora: str) -> dict[str, float]:
    """A default fit of `news` many times over, under a cap. In each copy, the rarest words are new."""
    resource.setrlimit(resource.RLIMIT_DATA, (int(most_bytes), int(most_bytes)))
    texts, spans = fastcrf.read_annotations(Path(corpora, "news", "train.jsonl.gz"))
    counts = Counter(word for text in texts for word in re.findall(r"\w+|\S", text))
    copies = []
    for copy in range(-(-int(n_tokens) // counts.total())):
        shifted = str.maketrans(ascii_lowercase, ascii_lowercase[copy:] + ascii_lowercase[:copy])
        new = {word: word.translate(shifted) for word, count in counts.items() if count <= 2}
        copies += [re.sub(r"\w+", lambda word, new=new: new.get(word[0], word[0]), text) for text in texts]
    began = time.perf_counter()
    crf = fastcrf.TextCRF(verbose=False).fit(copies, spans * (len(copies) // len(texts)))
    seconds = time.perf_counter() - began
    check(crf.converged_, "the fit converges")
    f1 = crf.score(*fastcrf.read_annotations(Path(corpora, "news", "test.jsonl.gz")))
    return {"tokens": counts.total() * len(copies) // len(texts), "seconds": seconds, "f1": f1}


def tag_file(path: str, model: str) -> int:
    return sum(map(len, fastcrf.load(model).predict(fastcrf.read_conll(path)[0], n_jobs=1)))


def tag_new_words(count: str, model: str) -> int:
    tag = fastcrf.load(model).tag
    return sum(len(tag([(f"w{first + k}", "NC") for k in range(20)])) for first in range(0, int(count), 20))


def extract_text(size: str, model: str, corpora: str) -> int:
    text = " ".join(read_texts(Path(corpora), "test")[0])
    return len(fastcrf.load(model).extract((text * (int(size) // len(text) + 1))[: int(size)]))


def extract_token(size: str, model: str, corpora: str) -> int:
    return len(fastcrf.load(model).extract(f"Vive en Madrid {'é' * int(size)} ."))


def extract_new_words(count: str, model: str) -> int:
    extract = fastcrf.load(model).extract
    return sum(
        len(extract(f"Mr Z{k:x}q met w{k}a, w{k}b and w{k}c in Paris. Z{k:x}q left.")) for k in range(int(count))
    )


def parquet(most_bytes: str, *arguments: str) -> bool:
    """The example, with a limit on the memory that it may write to."""
    resource.setrlimit(resource.RLIMIT_DATA, (int(most_bytes), int(most_bytes)))
    sys.argv[1:] = arguments
    return bool(runpy.run_path(str(Path(__file__).parents[1] / "examples" / "parquet.py")))


def measured(work: Callable[..., Any], *arguments: Any) -> tuple[float, int, Any]:
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, began = memory("VmRSS"), time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - began, memory("VmHWM") - before, result


class Usage(NamedTuple):
    seconds: float
    peak: int
    result: Any


def run_python(*arguments: object, output: int = subprocess.PIPE) -> bytes:
    return subprocess.run([sys.executable, *map(str, arguments)], stdout=output, check=True).stdout


def in_turn(bench: Bench, *jobs: tuple[object, ...]) -> list[list[Usage]]:
    rounds = [[Usage(*json.loads(run_python("-m", __name__, *job))) for job in jobs] for _ in range(bench.rounds)]
    check(all(usage.result for usages in rounds for usage in usages), "every job finishes its work")
    return list(map(list, zip(*rounds, strict=True)))


if __name__ == "__main__":
    training = train_peer, train, train_edges, train_texts
    jobs = *training, tag_file, tag_new_words, extract_text, extract_token, extract_new_words, parquet
    job = {job.__name__: job for job in jobs}[sys.argv[1]]
    print(json.dumps(measured(job, *sys.argv[2:])))
