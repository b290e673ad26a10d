"""Corpora of millions of tokens, on one machine and on Dask. docs/scaling.md has the results."""

import re
import time
import warnings
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from distributed import Client
from sklearn.exceptions import ConvergenceWarning

import fastcrf
from fastcrf.dask import DaskCRF, local_cluster, read_conll
from fastcrf.dask._cluster import ClusterObjective

from .bench import Bench
from .jobs import CHUNK, in_turn
from .timing import check, duration, megabytes, record, report, timed

BRIEFLY = {"algorithm": "lbfgs", "c2": CHUNK.c2, "tol": 0, "max_iter": 12, "n_jobs": 2}


def _varied(bench: Bench, copies: int) -> Path:
    """`chunk` so many times. In each copy, the words that occur once are new."""
    text, path = (bench.corpora / CHUNK.train).read_text(encoding="utf-8"), bench.folder / f"varied-{copies}.txt"
    counts = Counter(re.findall(r"(?m)^\S+", text))
    marked = re.sub(r"(?m)^\S+", lambda word: word[0] + "\0" * (counts[word[0]] == 1), text)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(marked.replace("\0", f"~{copy}") for copy in range(copies))
    return path


def stream(bench: Bench) -> None:
    sides = in_turn(bench, *(("train_briefly", _varied(bench, n), bench.folder / "scratch") for n in (95, 10)))
    title = "A stream of 20.1 million tokens, and of 2.1"
    report(f"{title}: peak memory", *([usage.peak for usage in side] for side in sides), show=megabytes)
    for part in sides[0][0].result:
        times = ([usage.result[part] for usage in side] for side in sides)
        report(f"{title}: {part}", *times, show="{:,.0f}".format if part == "weights" else duration)


def _iteration(crf: Any) -> float:
    first, *_, last = crf.history_
    return (last["seconds"] - first["seconds"]) / (len(crf.history_) - 1)


def _record_costs(client: Client, path: Path) -> None:
    """What docs/scaling.md's estimate needs."""
    problem = ClusterObjective(client, read_conll(path), DaskCRF(CHUNK.templates)._feature_settings(), None)
    weights = np.random.default_rng(0).normal(0, 0.1, problem.size).astype(np.float32)

    def costs(shard: Any, weights: np.ndarray) -> tuple[float, int]:
        shard.evaluate(weights)
        began, share = time.perf_counter(), shard.evaluate(weights)
        return time.perf_counter() - began, share.by_weight.nbytes + share.places.nbytes

    sent = client.scatter(weights, broadcast=True)
    seconds, n_bytes = np.sum([client.submit(costs, shard, sent).result() for shard in problem.shards], axis=0)
    whole = median(timed(problem.evaluate, weights, np.empty_like(weights))[0] for _ in range(9))
    record(
        f"A pass over its {len(problem.shards)} partitions: compute, and in all",
        duration(seconds),
        duration(whole),
        "",
        "",
    )
    record("What a pass sends: weights, and gradients", megabytes(weights.nbytes), megabytes(n_bytes), "", "")


def cluster(bench: Bench) -> None:
    path, times = _varied(bench, 10), ([], [])
    with (
        local_cluster(2) as workers,
        Client(workers, direct_to_workers=True) as client,
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        for _ in range(bench.rounds):
            far = DaskCRF(CHUNK.templates, **BRIEFLY).fit(read_conll(path), client=client)
            near = fastcrf.CRF(CHUNK.templates, **BRIEFLY).fit(*fastcrf.stream_conll(path))
            ratios = [far.history_[at]["objective"] / near.history_[at]["objective"] for at in (0, -1)]
            # Far from the optimum, rounding soon parts the two paths.
            check(abs(ratios[0] - 1) < 1e-5 and abs(ratios[1] - 1) < 0.03, "the objectives agree")
            for crf, side in zip((far, near), times, strict=True):
                side.append(_iteration(crf))
        report("An iteration on 10 times `chunk`: two workers, and two threads", *times)
        _record_costs(client, path)
