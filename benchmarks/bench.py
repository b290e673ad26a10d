"""What the measurements share: the corpora, and the models that are trained once and kept."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import fastcrf

from .peer import Trainer
from .workloads import WORKLOADS, Sentence

PEER_ITERATIONS = {"chunk": 100, "ner": 100, "morph": 10}  # for tagging, whose time does not depend on them


def backends() -> list[tuple[str, str]]:
    """(words for a title, backend): the one in use, and beside AVX-512 the one that most users have."""
    return [("", fastcrf.backend())] + [(", AVX2", "avx2")] * (fastcrf.backend() == "avx512")


@dataclass(frozen=True)
class Bench:
    corpora: Path
    folder: Path
    rounds: int
    slow_rounds: int  # of a peer that takes minutes. Our rounds are shared out among them

    def read(self, name: str, part: str) -> tuple[list[Sentence], list[list[str]]]:
        return WORKLOADS[name].read(self.corpora, part)

    def ready(self, name: str, part: str) -> tuple[list[list[Any]], list[list[str]]]:
        X, y = self.read(name, part)
        return WORKLOADS[name].ready(X), y

    def estimator(self, name: str, raw: bool, **settings: object) -> fastcrf.CRF:
        workload = WORKLOADS[name]
        crf = fastcrf.CRF(workload.templates if raw else "attributes", c1=workload.c1, c2=workload.c2, n_jobs=2)
        return crf.set_params(**settings)

    def our_model(self, name: str, raw: bool) -> Path:
        if not (path := self.folder / f"{name}-{'raw' if raw else 'ready'}.crf").exists():
            X, y = self.read(name, "train")
            self.estimator(name, raw).fit(X if raw else WORKLOADS[name].ready(X), y).model_.save(path)
        return path

    def peer_model(self, name: str) -> Path:
        if not (path := self.folder / f"{name}.crfsuite").exists():
            workload, (X, y) = WORKLOADS[name], self.read(name, "train")
            Trainer(workload, map(workload.featurise, X), y, path, max_iterations=PEER_ITERATIONS[name])
        return path
