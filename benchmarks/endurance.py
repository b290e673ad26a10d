"""Whether memory stays flat in long runs. Linux alone."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import fastcrf

from .bench import Bench
from .one_fit import memory
from .timing import check, megabytes

N_THREADS = 8
LEAK = 4 << 20  # a million calls that each lose five bytes would pass this


def _show(title: str, sizes: list[int]) -> None:
    print(f"| {title} | | {', '.join(map(megabytes, sizes))} | | |", flush=True)


def endurance(bench: Bench) -> None:
    """The process's size after each fifth of a run."""
    for raw in (True, False):
        path, kind = bench.our_model("ner", raw), "raw tokens" if raw else "dicts"
        _share(fastcrf.load(path), (bench.read if raw else bench.ready)("ner", "test")[0], kind)


def _share(model: fastcrf.Model, X: list[list[object]], kind: str) -> None:
    expected, sizes = model.predict(X, n_jobs=1), []
    n_passes = -(-2_000_000 // sum(map(len, X)))

    def is_right(number: int) -> bool:
        return (model.predict(X, n_jobs=1) if number % 2 else list(map(model.tag, X))) == expected

    with ThreadPoolExecutor(N_THREADS) as pool:
        for _ in range(5):
            check(all(pool.map(is_right, range(n_passes))), "every thread's labels are one thread's")
            sizes.append(memory("VmRSS"))
    _show(f"Eight threads, ten million {kind}", sizes)

    short, sizes = X[0][:3], []
    for _ in range(5):
        for _ in range(200_000):
            model.tag(short)
        for _ in range(10_000):
            model.predict_marginals([short])
            with suppress(ValueError):
                model.tag([None])
        sizes.append(memory("VmRSS"))
    _show(f"A million small calls, {kind}", sizes)
    check(sizes[-1] - sizes[0] < LEAK, "small calls leak nothing")
