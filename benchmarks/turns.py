"""One side of release.py. It reads a job from each line, and uses only what every release has."""

import gc
import json
import re
import sys
import time
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import fastcrf
from benchmarks.workloads import WORKLOADS

CORPORA = Path(sys.argv[1])
FRAME_COPIES = 20


def _tokens(name: str, part: str) -> tuple[list[Any], list[list[str]]]:
    corpus, _, kind = name.partition("-")
    X, y = WORKLOADS[corpus].read(CORPORA, part)
    return WORKLOADS[corpus].ready(X) if kind == "ready" else X, y


@cache
def _news(part: str) -> tuple[list[str], list[Any]]:
    return fastcrf.read_annotations(CORPORA / "news" / f"{part}.jsonl.gz")


def _new_texts() -> list[str]:
    return [text.encode().decode() for text in _news("test")[0]]


def _new_sentences() -> list[str]:
    return [sentence for text in _new_texts() for sentence in re.split(r"(?<=[.!?])\s+|\n+", text) if sentence]


def _n_tokens() -> int:
    return sum(len(re.findall(r"\w+|[^\w\s]", text)) for text in _news("test")[0])


def _timed(work: Callable[[], Any], per: int, summary: Callable[[Any], Any] = list) -> dict[str, Any]:
    gc.collect()
    began = time.perf_counter()
    result = work()
    seconds = time.perf_counter() - began
    return {"seconds": seconds, "per": per, "digest": zlib.crc32(ascii(summary(result)).encode())}


def _spans(found: list[list[Any]]) -> list[Any]:
    return [[entity[:4] for entity in entities] for entities in found]


def train(name: str, path: str) -> dict[str, Any]:
    if name == "news":
        fastcrf.TextCRF().fit(*_news("train")).model_.save(path)
        return {}
    corpus, _, kind = name.partition("-")
    workload = WORKLOADS[corpus]
    features = "attributes" if kind == "ready" else workload.templates
    if kind == "vectors":
        features = fastcrf.Templates.default(vectors={"v": fastcrf.Vectors.from_pretrained("FacebookAI/roberta-base")})
    crf = fastcrf.CRF(features, c1=workload.c1, c2=workload.c2, tol=0.01 if corpus == "morph" else None)
    crf.fit(*_tokens(name, "train")).model_.save(path)
    return {}


def predict(name: str, path: str) -> dict[str, Any]:
    X, model = _tokens(name, "test")[0], fastcrf.load(path)
    return _timed(lambda: model.predict(X, n_jobs=1), sum(map(len, X)))


def load(name: str, path: str) -> dict[str, Any]:
    sentence = _tokens(name, "test")[0][0]
    return _timed(lambda: fastcrf.load(path).tag(sentence), 1)


def entities(name: str, path: str) -> dict[str, Any]:
    texts, model = _new_texts(), fastcrf.load(path)
    return _timed(lambda: model.predict_entities(texts, n_jobs=1), _n_tokens(), _spans)


def sentences(name: str, path: str) -> dict[str, Any]:
    texts, model = _new_sentences(), fastcrf.load(path)
    return _timed(lambda: model.predict_entities(texts, n_jobs=1), _n_tokens(), _spans)


def extract(name: str, path: str) -> dict[str, Any]:
    texts, model = _new_sentences(), fastcrf.load(path)
    return _timed(lambda: list(map(model.extract, texts)), _n_tokens(), _spans)


def frames(name: str, path: str, n_jobs: str) -> dict[str, Any]:
    import pyarrow as pa

    column, model, work = pa.array(_new_texts() * FRAME_COPIES), fastcrf.load(path), fastcrf.frames.extract
    return _timed(
        lambda: work(model, column, n_jobs=int(n_jobs)),
        FRAME_COPIES * _n_tokens(),
        lambda found: found[-50:].to_pylist(),
    )


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (train, predict, load, entities, sentences, extract, frames)}
    for line in sys.stdin:
        job, *arguments = json.loads(line)
        print(json.dumps(jobs[job](*arguments)), flush=True)
