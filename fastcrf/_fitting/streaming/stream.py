"""All that `partial_fit` carries from one call to the next."""

from typing import Any

import numpy as np

from ..._core.strings import Strings
from ..._kernels.contract.learning import Moments
from ..._kernels.contract.text import ChainFactor
from ..._labels.coding import Label
from ..._model import Model, Pipeline, pipeline_of, replace
from ..._model.formats import container
from ..._model.scorer import Scorer
from ...training import SGD, Adam
from ...training._convergence import ConvergenceJudge
from ...training._loop import TrainingLoop
from ...training._optimiser import Task
from ...training._stochastic import StreamPosition, iterate, penalty_step
from ..chain_objective import threaded_objective
from ..data.examples import Examples
from ..settings import FeatureSettings, TrainingSettings
from ..texts.text_rules import for_raw_text
from .incremental_model import IncrementalModel, RareAttributes, Snapshot, zero_moments

# A stream that goes on from a fitted model begins so far into its schedule. The long first steps would undo the fit.
EPOCHS_OF_A_FIT = 15


class Stream:
    """A stream has a place in its schedule, and a model that is either open for batches or held as a snapshot."""

    def __init__(self, n_sequences: int, random: np.random.Generator, epochs_done: float = 0) -> None:
        self.n_sequences = n_sequences
        self.epochs_done = epochs_done
        self.random = random
        self._open: IncrementalModel | None = None
        self._snapshot: Snapshot | None = None
        self._model: Model | None = None  # what users have been given, since the last batch
        self._earlier: Pipeline | None = None  # that it went on from, whose way of reading texts it keeps

    @classmethod
    def after_fit(cls, model: Model, random: np.random.Generator) -> "Stream":
        self = cls(0, random, EPOCHS_OF_A_FIT)
        self.start_from(model)
        return self

    def start_from(self, model: Model, moments: Moments | None = None) -> None:
        """Go on from a finished model, in the place of all that has been learnt."""
        self._earlier = pipeline_of(model)
        scorer = self._earlier.scorer.as_fitted()
        self._open = None
        self._snapshot = Snapshot(scorer, moments or zero_moments(scorer.parameters.structure), {})
        self._model = model

    def _take_snapshot(self) -> Snapshot:
        snapshot = self._open.snapshot() if self._open else self._snapshot
        assert snapshot is not None
        return snapshot

    def _pipeline_of(self, scorer: Scorer) -> Pipeline:
        return replace(self._earlier, scorer=scorer) if self._earlier else for_raw_text(scorer)

    @property
    def model(self) -> Model:
        """The whole model, which is built when it is first asked for after a batch."""
        if self._model is None:
            self._model = Model(self._pipeline_of(self._take_snapshot().scorer.without_zeros()))
        return self._model

    def is_open_for(self, features: FeatureSettings) -> bool:
        return self._open is not None and self._open.settings == features

    def learn(
        self, examples: Examples, n_sequences: int, features: FeatureSettings, training: TrainingSettings
    ) -> tuple[tuple[Label, ...], dict[str, Any]]:
        """Make one pass over a batch, and give all labels so far and the record of the pass."""
        algorithm = training.algorithm or SGD()
        assert isinstance(algorithm, SGD | Adam)
        model = self._open if self.is_open_for(features) else None
        if model is None and (self._open or self._snapshot):
            model = IncrementalModel.reopened(self._take_snapshot(), features)
        examples.expect_labels(model.labels if model else ())
        model = model or IncrementalModel(examples.new_features(features.features), features)
        with model.forgetting_on_error():
            labels, corpus = examples.corpus(examples.encode(model.features))
            if (size := len(corpus.sample_weight)) > n_sequences:
                problem = f"this batch has {size:,} sequences, but n_sequences is {n_sequences:,}"
                raise ValueError(f"{problem}. It is the size of the whole stream, and not the number of batches")
            batch = model.take_batch(labels, corpus)
            start = batch.dataset.start.weights
            position = StreamPosition(self.epochs_done, size / n_sequences, batch.moments)
            with threaded_objective(batch.dataset, 1) as objective:
                iterations = iterate(Task(objective, training.penalty, start, self.random), algorithm, position)
                weights, (record,), *_ = TrainingLoop(ConvergenceJudge(training.tol), max_iter=1).run(iterations, start)
        model.put_batch(batch, weights, model.decay.after(penalty_step(algorithm, size, position), *training.penalty))
        self._open, self._snapshot, self._model = model, None, None
        self.n_sequences = n_sequences
        self.epochs_done += position.portion
        return labels, record

    def state(self) -> dict[str, Any]:
        """Give the stream as plain values, for a pickle. Unlike `model`, it keeps the weights that are 0 for now."""
        scorer, moments, rare = self._take_snapshot()
        return {
            "n_sequences": self.n_sequences,
            "epochs_done": self.epochs_done,
            "random": self.random,
            "parameters": self._pipeline_of(scorer).to_bytes(),
            "moments": tuple(moments) if moments.filled.any() else None,
            "rare": {factor.name: (*each.spelled, each.counts) for factor, each in rare.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Stream":
        self = cls(state["n_sequences"], state["random"], state["epochs_done"])
        with container.reading("the pickled stream"):
            pipeline = Pipeline.from_contents(container.unpack(state["parameters"]))
        scorer = pipeline.scorer
        moments = zero_moments(scorer.parameters.structure) if state["moments"] is None else Moments(*state["moments"])
        rare = {
            ChainFactor[name]: RareAttributes(Strings(data, offsets), counts)
            for name, (data, offsets, counts) in state["rare"].items()
        }
        self._snapshot = Snapshot(scorer, moments, rare)
        self._earlier = pipeline
        return self
