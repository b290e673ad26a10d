"""Training against an earlier release, whose built checkout is FASTCRF_RELEASE, and on large corpora. Linux alone."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

from .bench import Bench
from .timing import check, megabytes, report
from .workloads import WORKLOADS

ROOT = Path(__file__).parents[1]
COPIES = {"chunk": 10, "ner": 8}


def copied(bench: Bench, name: str) -> Path:
    """Write a corpus of about two million tokens. Each copy has words of its own, so the model grows with it."""
    text, path = (bench.corpora / WORKLOADS[name].train).read_bytes(), bench.folder / f"{name}-copied.txt"
    path.write_bytes(b"\n".join(re.sub(rb"(?m)^\S+", rb"\g<0>" + b"'" * k, text) for k in range(COPIES[name])))
    return path


def _fit(folder: Path, *arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-P", str(ROOT / "benchmarks" / "one_fit.py"), *map(str, arguments)]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(folder)}))


def _in_turn(n_rounds: int, *jobs: tuple[Any, ...]) -> list[dict[str, list[float]]]:
    """Give each job's seconds and peaks. Each is a checkout, and then the arguments of one_fit.py."""
    rounds = [[_fit(*job) for job in jobs] for _ in range(n_rounds)]
    check(all(fit["converged"] for fits in rounds for fit in fits), "every fit converges")
    check(all(last["objective"] <= 1.0001 * first["objective"] for first, *_, last in rounds), "the objectives agree")
    return [{key: [fit[key] for fit in side] for key in ("seconds", "peak")} for side in zip(*rounds, strict=True)]


def release_fits(bench: Bench) -> None:
    for name in COPIES:
        for form, words in (("lists", "raw tokens"), ("ready", "ready features")):
            job = name, bench.corpora / WORKLOADS[name].train, 2, form
            old, new = _in_turn(bench.rounds, (Path(os.environ["FASTCRF_RELEASE"]), *job), (ROOT, *job))
            report(f"Fit `{name}` from {words}", old["seconds"], new["seconds"])


def release_large_fits(bench: Bench) -> None:
    for name, copies in COPIES.items():
        job = name, copied(bench, name), 2, "stream"
        old, new = _in_turn(bench.rounds, (Path(os.environ["FASTCRF_RELEASE"]), *job), (ROOT, *job))
        report(f"Fit {copies} times `{name}`", old["seconds"], new["seconds"])
        report(f"Fit {copies} times `{name}`, peak memory", old["peak"], new["peak"], show=megabytes)


def large_fit_threads(bench: Bench) -> None:
    path = copied(bench, "chunk")
    one, two = _in_turn(bench.rounds, *((ROOT, "chunk", path, n_jobs, "lists") for n_jobs in (1, 2)))
    report("Fit 10 times `chunk`: one thread, and two", one["seconds"], two["seconds"])
