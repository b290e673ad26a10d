"""Memory, growth with the input, threads, and the command line."""

import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np

import fastcrf
from fastcrf._core.threads import ThreadTeam
from fastcrf._fitting.chain_objective import ChainObjective
from fastcrf._fitting.data.dataset import build_dataset
from fastcrf._fitting.data.examples import ListedExamples

from .bench import Bench
from .jobs import Usage, in_turn, run_python
from .release_training import copied
from .timing import check, megabytes, record, report, timed
from .workloads import WORKLOADS

COPIES = 100  # of `chunk`'s training file make the large file: 21 million tokens
SPLIT_LINES = "import sys\nfor line in open(sys.argv[1], encoding='utf-8'): line.split()"


def _report_peaks(title: str, *sides: list[Usage]) -> None:
    report(title, *([usage.peak for usage in side] for side in sides), show=megabytes)


def _chunk_file(bench: Bench) -> Path:
    return bench.corpora / WORKLOADS["chunk"].train


def memory(bench: Bench) -> None:
    paths = _chunk_file(bench), bench.folder / "scratch"
    theirs, auto, lbfgs = in_turn(bench, ("train_peer", *paths), ("train", *paths), ("train", *paths, "lbfgs"))
    _report_peaks("Peak memory to train, `chunk`", theirs, auto)
    _report_peaks("Peak memory to train, `chunk`, L-BFGS", theirs, lbfgs)
    (with_edges,) = in_turn(bench, ("train_edges", bench.corpora))
    record("Peak memory to train, `morph` with an `edge(...)` template", "", megabytes(with_edges[0].peak), "", "")


def growth(bench: Bench) -> None:
    small, large, model = _chunk_file(bench), copied(bench, "chunk"), bench.our_model("chunk", True)
    for title, job, target in (("Fit", "train", bench.folder / "scratch"), ("Read and tag", "tag_file", model)):
        sides = in_turn(bench, (job, large, target), (job, small, target))
        report(f"{title}: 10 times `chunk`, and once", *([usage.seconds for usage in side] for side in sides))
        _report_peaks(f"{title}, peak memory: 10 times `chunk`, and once", *sides)
    streams = in_turn(bench, *(("tag_new_words", count, bench.our_model("ner", True)) for count in (10**7, 10**6)))
    _report_peaks("Tag new words, peak memory: 10 million, and 1 million", *streams)


def threads(bench: Bench) -> None:
    dataset = build_dataset(
        ListedExamples(*bench.read("chunk", "train"), None), bench.estimator("chunk", True)._feature_settings()
    )[1]
    weights = np.random.default_rng(0).normal(0, 0.1, dataset.start.structure.size).astype(np.float32)
    times, losses = defaultdict(list), []
    for _ in range(bench.rounds):
        for n_threads in (1, 2):
            with ThreadTeam(n_threads) as team:
                problem, gradient = ChainObjective(dataset, team), np.empty_like(weights)
                losses.append(problem.evaluate(weights, gradient))
                times[n_threads].append(timed(list, map(problem.evaluate, [weights] * 10, [gradient] * 10))[0])
    check(max(losses) / min(losses) < 1 + 1e-9, "the losses agree")
    report("A gradient pass, `chunk`: one thread, and two", times[1], times[2], per=10)


def command(bench: Bench) -> None:
    """Whole processes, with their start-up."""
    large, model = bench.folder / "large.txt", bench.our_model("chunk", True)
    large.write_bytes(_chunk_file(bench).read_bytes() * COPIES)
    tag, times = ("-m", "fastcrf", "tag", model, large, "--columns", "0,1", "--n-jobs"), defaultdict(list)
    for _ in range(bench.rounds):
        for side, arguments in enumerate([("-c", SPLIT_LINES, large), (*tag, 1), (*tag, 2)]):
            times[side].append(timed(run_python, *arguments, output=subprocess.DEVNULL)[0])
    labels = [label for row in fastcrf.load(model).predict(bench.read("chunk", "train")[0]) for label in row]
    output = run_python(*tag, 2)
    first = output[: len(output) // COPIES]
    check(output == first * COPIES and first.decode().split()[3::4] == labels, "the command's labels are Python's")
    report("A large file: Python's `split`, and `fastcrf tag` on one thread", times[0], times[1])
    report("A large file: Python's `split`, and `fastcrf tag` on two threads", times[0], times[2])
    report("A large file: `fastcrf tag` on one thread, and on two", times[1], times[2])
