"""Times two sides in turn, and prints and keeps the rows of a Markdown table."""

import gc
import time
from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

HEADER = "| Measure | Peer | fastcrf | Ratio | Spread |\n|---|---|---|---|---|"

rows: list[dict[str, Any]] = []  # of the measurement that is running


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    gc.collect()
    began = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - began, result


def alternately(n_rounds: int, *sides: Callable[[], Any]) -> list[tuple[float, ...]]:
    """Each side's seconds in each round."""
    return list(zip(*([timed(side)[0] for side in sides] for _ in range(n_rounds)), strict=True))


def duration(seconds: float) -> str:
    scale, unit = next((each for each in ((1, "s"), (1e3, "ms"), (1e6, "µs")) if seconds * each[0] >= 1), (1e9, "ns"))
    return f"{figure(seconds * scale)} {unit}"


def megabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e6:.0f} MB"


def figure(number: float) -> str:
    return f"{number:.3g}" if number < 1000 else f"{number:,.0f}"


def record(title: str, *cells: str, **numbers: Any) -> None:
    rows.append({"title": title, "cells": list(cells), **numbers})
    print(f"| {' | '.join((title, *cells))} |", flush=True)


def report(
    title: str, theirs: Sequence[float], ours: Sequence[float], per: int = 1, show: Callable[[float], str] = duration
) -> None:
    """The median of each side, and the median and range of the rounds' ratios."""
    ratios = [one / other for one, other in zip(theirs, ours, strict=True)]
    sides = (show(median(side) / per) for side in (theirs, ours))
    spread = f"{figure(min(ratios))} to {figure(max(ratios))}" if len(ratios) > 1 else "One round"
    record(title, *sides, f"{figure(median(ratios))}x", spread, ratio=round(median(ratios), 3), rounds=len(ratios))


def check(holds: bool, claim: str) -> None:
    """A timing counts only if its output is right."""
    if not holds:
        raise SystemExit(f"wrong output: it is not true that {claim}")
