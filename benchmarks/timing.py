"""Prints and keeps the rows of a Markdown table. The timing itself is that of `fastcrf bench`."""

from collections.abc import Callable, Sequence
from statistics import median
from typing import Any

from fastcrf._benchmarking.timing import alternately, duration, figure, timed

__all__ = ["HEADER", "alternately", "check", "duration", "figure", "megabytes", "record", "report", "rows", "timed"]

HEADER = "| Measure | Peer | fastcrf | Ratio | Spread |\n|---|---|---|---|---|"

rows: list[dict[str, Any]] = []  # of the measurement that is running


def megabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e6:.0f} MB"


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
