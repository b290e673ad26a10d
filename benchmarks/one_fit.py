"""One side of release_training.py: a fit in a process of its own. It uses only what every release has. Linux alone."""

import json
import re
import sys
import time
from pathlib import Path

import fastcrf
from benchmarks.workloads import WORKLOADS


def memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main(name: str, path: str, n_jobs: str, form: str) -> None:
    """Fit a column file, from "lists" that are in memory, from "ready" features, or from a "stream"."""
    workload = WORKLOADS[name]
    features = "attributes" if form == "ready" else workload.templates
    crf = fastcrf.CRF(features, c1=workload.c1, c2=workload.c2, n_jobs=int(n_jobs))
    X, y = fastcrf.stream_conll(path) if form == "stream" else fastcrf.read_conll(path)
    X = workload.ready(X) if form == "ready" else X
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, began = memory("VmRSS"), time.perf_counter()
    crf.fit(X, y)
    usage = {"seconds": time.perf_counter() - began, "peak": memory("VmHWM") - before}
    print(json.dumps(usage | {"objective": crf.history_[-1]["objective"], "converged": crf.converged_}))


if __name__ == "__main__":
    main(*sys.argv[1:])
