"""Tagging against an earlier release, whose built checkout is FASTCRF_RELEASE. A ratio says how many times as fast.

Each side has a process that waits for its turn. Each turn has new objects and a newly opened model.
"""

import compileall
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from .bench import Bench, backends
from .timing import check, report

ROOT = Path(__file__).parents[1]
FIRST_ENTITY = "import sys, fastcrf; print(fastcrf.load(sys.argv[1]).extract('Tony Blair flew to Paris.')[0].text)"


class Side:
    """A side runs the jobs of turns.py, with the fastcrf that is in some folder."""

    def __init__(self, folder: Path, backend: str, bench: Bench) -> None:
        compileall.compile_dir(folder / "fastcrf", quiet=1)  # as pip does, and Python may be told not to
        self.environment = os.environ | {"PYTHONPATH": str(folder), "FASTCRF_BACKEND": backend}
        self.command = [sys.executable, "-P", str(ROOT / "benchmarks" / "turns.py"), str(bench.corpora)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(self.command, env=self.environment, stdin=pipe, stdout=pipe, text=True)

    def run(self, *job: object) -> dict[str, Any]:
        print(json.dumps(list(map(str, job))), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def model(self, bench: Bench, name: str, owner: str) -> Path:
        if not (path := bench.folder / f"{name}-of-{owner}.crf").exists():
            self.run("train", name, path)
        return path

    def start_to_entity(self, model: Path) -> float:
        began = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-P", "-c", FIRST_ENTITY, model], env=self.environment)
        check(output.strip() == b"Tony Blair", "the first entity is found")
        return time.perf_counter() - began


@contextmanager
def _sides(bench: Bench, backend: str) -> Iterator[tuple[Side, Side]]:
    with ExitStack() as stack:
        sides = Side(Path(os.environ["FASTCRF_RELEASE"]), backend, bench), Side(ROOT, backend, bench)
        for side in sides:
            stack.enter_context(side.process)
        yield sides


def _compare(bench: Bench, title: str, *jobs: tuple[Any, ...], are_same: bool = True) -> None:
    """Run two jobs in turn. Each is a side, and then what it is to do."""
    rounds = [[side.run(*job) for side, *job in jobs] for _ in range(bench.rounds)]
    check(not are_same or all(one["digest"] == other["digest"] for one, other in rounds), "the answers are the same")
    report(title, *([each["seconds"] for each in side] for side in zip(*rounds, strict=True)), per=rounds[0][0]["per"])


def _on_one_model(bench: Bench, rows: dict[str, tuple[str, str]]) -> None:
    for words, backend in backends():
        with _sides(bench, backend) as (old, new):
            for title, (job, name) in rows.items():
                model = old.model(bench, name, "release")
                _compare(bench, title + words, (old, job, name, model), (new, job, name, model))


def release_tokens(bench: Bench) -> None:
    _on_one_model(bench, {f"Raw tokens, `{name}`": ("predict", name) for name in ("ner", "chunk")})


def release_others(bench: Bench) -> None:
    rows = {f"Ready features, `{name}`": ("predict", f"{name}-ready") for name in ("ner", "chunk", "morph")}
    rows |= {"Raw tokens, `morph`": ("predict", "morph"), "With vectors, `noisy`": ("predict", "noisy-vectors")}
    _on_one_model(bench, rows)


def release_texts(bench: Bench) -> None:
    _on_one_model(bench, {"`news` in a batch": ("entities", "news"), "A sentence a call": ("extract", "news")})
    for words, backend in backends():
        with _sides(bench, backend) as (old, new):
            models = old.model(bench, "news", "release"), new.model(bench, "news", "today")
            for title, job in (("`news` in a batch", "entities"), ("A sentence a call", "extract")):
                jobs = (old, job, "news", models[0]), (new, job, "news", models[1])
                _compare(bench, f"{title}, each with its own model{words}", *jobs, are_same=False)
            jobs = (new, "extract", "news", models[1]), (new, "sentences", "news", models[1])
            _compare(bench, f"Today's sentences: one a call, and in a batch{words}", *jobs)
            jobs = (new, "frames", "news", models[1], 1), (new, "frames", "news", models[1], 2)
            _compare(bench, f"Today's `frames.extract`: one thread, and two{words}", *jobs)


def release_start(bench: Bench) -> None:
    with _sides(bench, backends()[0][1]) as (old, new):
        for owner, words in (("release", "the release's model"), ("today", "each with its own model")):
            side = old if owner == "release" else new
            models = old.model(bench, "chunk", "release"), side.model(bench, "chunk", owner)
            jobs = (old, "load", "chunk", models[0]), (new, "load", "chunk", models[1])
            _compare(bench, f"Load and tag a sentence, `chunk`, {words}", *jobs)
            models = old.model(bench, "news", "release"), side.model(bench, "news", owner)
            times = [(old.start_to_entity(models[0]), new.start_to_entity(models[1])) for _ in range(bench.rounds)]
            report(f"From the start of a process to its first entity, {words}", *zip(*times, strict=True))
