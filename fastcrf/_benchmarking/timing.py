"""How a benchmark takes and shows its times. The project's own, in benchmarks/, use these too."""

import gc
import time
from collections.abc import Callable
from typing import Any


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    """Do some work, and give its seconds and its result."""
    gc.collect()
    began = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - began, result


def alternately(n_rounds: int, *sides: Callable[[], Any]) -> list[tuple[float, ...]]:
    """Run the sides in turn, and give each one's seconds in each round."""
    return list(zip(*([timed(side)[0] for side in sides] for _ in range(n_rounds)), strict=True))


def duration(seconds: float) -> str:
    scale, unit = next((each for each in ((1, "s"), (1e3, "ms"), (1e6, "µs")) if seconds * each[0] >= 1), (1e9, "ns"))
    return f"{figure(seconds * scale)} {unit}"


def figure(number: float) -> str:
    return f"{number:.3g}" if number < 1000 else f"{number:,.0f}"
