"""Turns a training log into events and figures. Pickles name this module, its classes and their attributes."""

import re
from fractions import Fraction
from typing import Any, NamedTuple

_FIGURES: dict[str, tuple[str, type]] = {
    "Loss": ("loss", float),
    "Feature norm": ("feature_norm", float),
    "Error norm": ("error_norm", float),
    "Active features": ("active_features", int),
    "Line search trials": ("linesearch_trials", int),
    "Line search step": ("linesearch_step", float),
    "Seconds required for this iteration": ("time", float),
}
_HEADING = re.compile(r"\*{5} (?:Iteration|Epoch) #(\d+)")
_LABEL_ROW = re.compile(r"    (.*): \((\d+), (\d+), (\d+)\) \(([\d.]+), ([\d.]+), ([\d.]+)\)\n", re.DOTALL)
_NUMBER = re.compile(r"[\d.]+")


class LabelScore(NamedTuple):
    match: int
    model: int
    ref: int
    precision: float
    recall: float
    f1: float


class TrainLogParser:
    def __init__(self) -> None:
        self.state: str | None = None
        self.log: list[str] = []
        self.events: list[tuple[str, int, int]] = []  # each with its run of `log`
        self.iterations: list[dict[str, Any]] = []
        self.last_iteration: Any = None
        self.featgen_percent = -2
        self.featgen_num_features: int | None = None
        self.featgen_seconds: float | None = None
        self.training_seconds: float | None = None
        self.storing_seconds: float | None = None

    @property
    def last_log(self) -> str:
        """Give the text of the latest event."""
        _, first, last = self.events[-1]
        return "".join(self.log[first:last])

    def feed(self, line: str) -> str | None:
        """Read a line of the log, and return the event that it completes, if any."""
        self.log.append(line)
        if event := self._read(line):
            self.events.append((event, self.events[-1][2] if self.events else 0, len(self.log)))
        return event

    def _read(self, line: str) -> str | None:
        name, _, value = line.partition(": ")
        if self.state is None:
            self.state = "FEATGEN"
            return "start"
        if self.state == "ITERATION":
            return self._read_iteration(line, name, value)
        if line.startswith("0...."):
            self.featgen_percent = 100
            return "featgen_progress"
        if name == "Number of features":
            self.featgen_num_features = int(value)
        elif name == "Seconds required" and self.state == "FEATGEN":
            self.state = "AFTER_FEATGEN"
            self.featgen_seconds = float(value)
            return "featgen_end"
        elif name == "Seconds required":
            self.storing_seconds = float(value)
        elif name == "Total seconds required for training":
            self.training_seconds = float(value)
        elif heading := _HEADING.match(line):
            self.state = "ITERATION"
            self.last_iteration = {"num": int(heading[1]), "scores": {}}
            self.iterations.append(self.last_iteration)
        elif line == "\n" and self.log[-2][:17] != "Seconds required:" and self.state == "AFTER_FEATGEN":
            self.state = "AFTER_ITERATION"
            return "prepared"
        elif line == "\n" and self.state == "STORING":
            return "end"
        elif line == "\n" and self.training_seconds is not None:
            self.state = "STORING"
            return "optimization_end"
        return None

    def _read_iteration(self, line: str, name: str, value: str) -> str | None:
        record = self.last_iteration
        if line == "\n":
            self.state = "AFTER_ITERATION"
            return "iteration"
        if name in _FIGURES:
            key, kind = _FIGURES[name]
            record[key] = kind(value)
        elif row := _LABEL_ROW.fullmatch(line):
            label, *numbers = row.groups()
            record["scores"][label] = LabelScore._make([*map(int, numbers[:3]), *map(float, numbers[3:])])
        elif name.startswith("Macro-average"):
            record["avg_precision"], record["avg_recall"], record["avg_f1"] = map(float, _NUMBER.findall(value))
        elif name in ("Item accuracy", "Instance accuracy"):
            right, total = map(int, _NUMBER.findall(value)[:2])
            key = name.lower().replace(" ", "_")
            record[key] = Fraction(right, total)
            record[f"{key}_float"] = right / total
        return None
