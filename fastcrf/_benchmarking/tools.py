"""The tools that a benchmark compares. All minimise one objective, but for `TextCRF`, which has its recipe."""

import tempfile
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from .. import _kernels
from .._core.arrays import split_runs
from .._fitting.data.dataset import encode_examples
from .._fitting.data.examples import ListedExamples
from .._fitting.estimators.crf import CRF
from .._fitting.estimators.text_crf import TextCRF
from .._loading import from_bytes
from .._model import pipeline_of
from .samples import Sample
from .timing import timed


class Trained(NamedTuple):
    seconds: float
    tag: Callable[[], tuple[float, list[Any]]]  # opens the model anew, and times it on the test set, on one thread


class Tool(Protocol):
    @property
    def name(self) -> str: ...

    def train(self, train: Sample, test: Sample) -> Trained: ...


class Fastcrf(NamedTuple):
    name: str
    estimator: CRF | TextCRF
    backend: str

    def train(self, train: Sample, test: Sample) -> Trained:
        with _kernels.use(self.backend):
            seconds, fitted = timed(self.estimator.fit, train.X, train.y)
            saved = pipeline_of(fitted.model_).to_bytes()

        def tag() -> tuple[float, list[Any]]:
            with _kernels.use(self.backend):
                model: Any = from_bytes(saved, self.name)
                query = model.predict_entities if isinstance(self.estimator, TextCRF) else model.predict
                return timed(query, test.X, n_jobs=1)

        return Trained(seconds, tag)


class Crfsuite(NamedTuple):
    """python-crfsuite gets the attributes of `like` ready made, by their numbers. Making them is not timed."""

    like: CRF
    name: str = "python-crfsuite"

    def _items(self, X: list[Any], y: list[Any]) -> list[list[Any]]:
        batch = encode_examples(ListedExamples(X, y, None), self.like._feature_settings()).corpus.batch
        offsets, ids, values = batch.states
        tokens: list[Any] = list(split_runs(list(map(str, ids.tolist())), offsets))
        if values is not None:
            tokens = list(map(_summed, tokens, split_runs(values.tolist(), offsets)))
        return [tokens[first:last] for first, last in pairwise(batch.bounds.tolist())]

    def train(self, train: Sample, test: Sample) -> Trained:
        import pycrfsuite

        items = self._items(train.X + test.X, train.y + test.y)
        labels = sorted({label for row in train.y for label in row})
        codes = {label: str(number) for number, label in enumerate(labels)}
        penalty = self.like._training_settings().penalty
        settings = {"c1": penalty.c1, "c2": penalty.c2, "feature.possible_transitions": True}

        def fit(path: Path) -> None:
            trainer = pycrfsuite.Trainer("lbfgs", settings, verbose=False)
            for sequence, row in zip(items, train.y, strict=False):
                trainer.append(sequence, [codes[label] for label in row])
            trainer.train(str(path))

        with tempfile.TemporaryDirectory() as folder:
            seconds, _ = timed(fit, Path(folder, "model"))
            saved = Path(folder, "model").read_bytes()

        def tag() -> tuple[float, list[Any]]:
            tagger = pycrfsuite.Tagger()
            with tagger.open_inmemory(saved):
                taken, rows = timed(list, map(tagger.tag, items[len(train.X) :]))
            return taken, [[labels[int(code)] for code in row] for row in rows]

        return Trained(seconds, tag)


def _summed(names: list[str], values: list[float]) -> dict[str, float]:
    totals = dict.fromkeys(names, 0.0)
    for name, value in zip(names, values, strict=True):
        totals[name] += value
    return totals
