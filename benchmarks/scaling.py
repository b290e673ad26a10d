"""Corpora of millions of tokens, on one machine and on Dask. docs/scaling.md has the results."""

import json
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any
from unittest import mock

import dask.bag
from distributed import Client

import fastcrf
from fastcrf.dask import DaskCRF, DaskTextCRF, local_cluster, read_conll
from fastcrf.dask._cluster import ClusterObjective
from fastcrf.dask._passes import ClusterShards

from .bench import Bench
from .documents import read_documents
from .jobs import CHUNK, Usage, run_python
from .knowledge import ENGLISH
from .release_training import copied
from .timing import check, duration, megabytes, record

CAP = 8 * 10**9  # bytes
N_PARTITIONS = 8


def ten_million(bench: Bench) -> None:
    usage = Usage(*json.loads(run_python("-m", "benchmarks.jobs", "train_texts", CAP, 10**7, bench.corpora)))
    fit = usage.result
    record(f"{fit['tokens']:,} tokens", duration(fit["seconds"]), megabytes(usage.peak), f"{100 * fit['f1']:.1f}")


def _counting(counts: Counter[str], owner: type, name: str) -> Any:
    method: Callable[..., Any] = getattr(owner, name)
    return mock.patch.object(owner, name, lambda *given: (counts.update([name]), method(*given))[1])


def cluster_passes(bench: Bench) -> None:
    """A pass that only computes the objective counts as a whole one."""
    path, passes, objectives = copied(bench, "chunk"), [], []
    with local_cluster(2) as workers, Client(workers, direct_to_workers=True) as client:
        for algorithm in ("lbfgs", "auto"):
            counts: Counter[str] = Counter()
            bag = read_conll(path, blocksize=path.stat().st_size // N_PARTITIONS + 1)
            with _counting(counts, ClusterObjective, "evaluate"), _counting(counts, ClusterShards, "run_pass"):
                crf = DaskCRF(CHUNK.templates, c2=CHUNK.c2, algorithm=algorithm).fit(bag, client=client)
            check(crf.converged_ and bag.npartitions == N_PARTITIONS, "the fit converges")
            passes.append(counts.total())
            objectives.append(crf.history_[-1]["objective"])
    check(objectives[1] <= 1.0001 * objectives[0], f"the objectives agree: {objectives}")
    record(f"10 times `chunk`, in {N_PARTITIONS} partitions", *map(str, passes))


def cluster_accuracy(bench: Bench) -> None:
    """The span F1 of a local fit, and of one on a cluster."""
    with_vectors = fastcrf.Templates.default(vectors={"vectors": fastcrf.Vectors.from_pretrained(ENGLISH)})
    with local_cluster(2) as workers, Client(workers, direct_to_workers=True) as client:
        for name, features, words in (("dutch", None, ""), ("disease", with_vectors, " with vectors")):
            train, test = (read_documents(bench.corpora, name, part) for part in ("train", "test"))
            bag = dask.bag.from_sequence(list(zip(*train, strict=True)), npartitions=N_PARTITIONS)
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                fits = fastcrf.TextCRF(features).fit(*train), DaskTextCRF(features).fit(bag, client=client)
            record(f"`{name}`{words}", *(f"{100 * crf.score(*test):.1f}" for crf in fits))
