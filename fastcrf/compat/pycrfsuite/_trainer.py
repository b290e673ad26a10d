"""Trains .crfsuite models."""

import os
import time
import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..._core.arrays import Array
from ..._core.files import check_writable, write_atomically
from ..._fitting.chain_objective import threaded_objective
from ..._fitting.data.dataset import Dataset
from ..._model.formats import crfsuite
from ..._model.scorer import Scorer
from ...training._loop import TrainingLoop
from ...training._optimiser import Iteration
from . import _algorithms, _log
from ._data import Labelled, TrainerData
from ._logparser import TrainLogParser
from ._parameters import LONG_NAMES, PARAMETERS, Parameter, coerce


class BaseTrainer:
    """A trainer collects labelled sequences, and trains a model in CRFsuite's format on them.

    Each line of its log goes to `message`. The subclass `Trainer` also parses the log.

    Parameters
    ----------
    algorithm : {"lbfgs", "l2sgd", "ap", "pa", "arow"}, default=None
        See `select`. None is "lbfgs".
    params : mapping, default=None
        Values for the algorithm's parameters, by name. The method `params` lists them, and `help` explains each.
    verbose : bool, default=True
        Whether the log is printed.
    """

    verbose: bool
    _data: TrainerData
    _model: bytes  # the last one trained

    def __new__(cls, *_: Any, **__: Any) -> Self:
        self = super().__new__(cls)  # as with the original, a subclass need not call __init__
        self.verbose = True
        self._data = TrainerData()
        BaseTrainer.select(self, "lbfgs")
        return self

    def __init__(
        self, algorithm: str | None = None, params: Mapping[str, Any] | None = None, verbose: bool = True
    ) -> None:
        if algorithm is not None:
            self.select(algorithm)
        self.set_params(params or {})
        self.verbose = verbose

    def select(self, algorithm: str, type: str = "crf1d") -> None:
        """Choose the algorithm, and reset all parameters to its defaults.

        Parameters
        ----------
        algorithm : str
            "lbfgs" is L-BFGS, "l2sgd" stochastic gradient descent with an L2 penalty, "ap" or "averaged-perceptron" the
            averaged perceptron, "pa" or "passive-aggressive" passive-aggressive training, and "arow" the adaptive
            regularisation of weights.
        type : str, default="crf1d"
            The kind of model. The only one is the linear chain, "crf1d".

        Raises
        ------
        ValueError
            If either is unknown.
        """
        name = LONG_NAMES.get(str(algorithm).lower(), str(algorithm).lower())
        if name not in PARAMETERS or type != "crf1d":
            known = ", ".join(PARAMETERS)
            raise ValueError(f"Bad arguments: algorithm={algorithm!r}, type={type!r}. They are {known}; and crf1d")
        self._algorithm = name
        self._settings = {key: parameter.default for key, parameter in PARAMETERS[name].items()}

    def _parameter(self, name: str) -> Parameter:
        if name not in self._settings:
            raise ValueError(f"Parameter not found: {name}. {self._algorithm} has {', '.join(self._settings)}")
        return PARAMETERS[self._algorithm][name]

    def params(self) -> list[str]:
        """List the parameters of the chosen algorithm.

        Returns
        -------
        names : list of str
            Such as "c2" and "feature.minfreq".
        """
        return list(self._settings)

    def help(self, name: str) -> str:
        """Explain a parameter.

        Parameters
        ----------
        name : str
            One of `params()`. Any other raises ValueError.

        Returns
        -------
        text : str
            A sentence on what the parameter does.
        """
        return self._parameter(name).help

    def get(self, name: str) -> Any:
        """Look up a parameter's value.

        Parameters
        ----------
        name : str
            One of `params()`. Any other raises ValueError.

        Returns
        -------
        value : bool, int, float or str
            What was set, or else the default.
        """
        self._parameter(name)
        return self._settings[name]

    def set(self, name: str, value: Any) -> None:
        """Change a parameter.

        Parameters
        ----------
        name : str
            One of `params()`.
        value : bool, int, float or str
            It is converted to the parameter's type, so a number may be given as a string.

        Raises
        ------
        ValueError
            If the name is unknown, or the value is out of the parameter's range.
        """
        self._settings[name] = coerce(name, self._parameter(name), value)

    def get_params(self) -> dict[str, Any]:
        """Look up all parameters.

        Returns
        -------
        params : dict
            A copy of the values, by name.
        """
        return dict(self._settings)

    def set_params(self, params: Mapping[str, Any]) -> None:
        """Change several parameters, each as `set` does.

        Parameters
        ----------
        params : mapping
            The new values, by name.
        """
        for name, value in params.items():
            self.set(name, value)

    def append(self, xseq: Any, yseq: Any, group: int = 0) -> None:
        """Copy one sequence and its labels into the data.

        Parameters
        ----------
        xseq : iterable of items
            Each token's attributes; see `ItemSequence`.
        yseq : iterable of str
            A label for each item.
        group : int, default=0
            A number by which `train` can hold this sequence out.

        Raises
        ------
        ValueError
            If the lengths differ, or an item or label is bad. The data then stays as it was.
        """
        self._data.append(xseq, yseq, group)

    def clear(self) -> None:
        """Forget the data, and keep the algorithm and its parameters."""
        self._data = TrainerData()

    def message(self, message: str) -> None:
        """Receive a line of the log, and print it if `verbose`. A subclass may send it elsewhere.

        Parameters
        ----------
        message : str
            The line, with its line feed.
        """
        if self.verbose:
            print(message, end="")

    def _say(self, *lines: str) -> None:
        for line in lines:
            self.message(f"{line}\n")

    def _before_training(self) -> None:
        pass

    def train(self, model: str | bytes | os.PathLike[str], holdout: int = -1) -> None:
        """Train on the data, and write the model.

        Parameters
        ----------
        model : path
            The file to write. With "", none is written.
        holdout : int, default=-1
            A group that is not trained on, but scored in the log after each iteration. -1 is none.

        Raises
        ------
        OSError
            If the file cannot be written. That is checked before training too.
        ValueError
            If there is nothing to train on, the held-out group is empty, or an attribute holds a NUL character.
        """
        path = os.fsdecode(model)
        if path:
            check_writable(path)
        self._before_training()
        if not any(self._data.lengths):
            warnings.warn("no items were appended, so the model has no labels and cannot tag", stacklevel=2)
            self._store(crfsuite.pack_empty(), path)
            return
        dataset, held = self._prepare(holdout)
        trained = dataset.start.with_weights(self._optimise(dataset, held))
        began = time.perf_counter()
        self._store(crfsuite.pack(Scorer(self._data.features_of(dataset), trained)), path)
        n_active = np.count_nonzero(trained.weights)
        self._say("Storing the model", f"Number of active features: {n_active} ({_count_features(dataset)})")
        self._say(f"Seconds required: {time.perf_counter() - began:.3f}", "")

    def _store(self, model: bytes, path: str) -> None:
        self._model = model
        if path:
            write_atomically(path, model)

    def _prepare(self, holdout: int) -> tuple[Dataset, Labelled | None]:
        began = time.perf_counter()
        dataset, held = self._data.split(holdout, self._settings)
        on_features = {name: value for name, value in self._settings.items() if name.startswith("feature.")}
        if held:
            self._say(f"Holdout group: {holdout + 1}", "")
        self._say("Feature generation", "type: CRF1d")
        self._say(*_log.listed(on_features), "....".join(map(str, range(11))))
        self._say(f"Number of features: {_count_features(dataset)}")
        self._say(f"Seconds required: {time.perf_counter() - began:.3f}", "", _log.TITLES[self._algorithm])
        self._say(*_log.listed({name: value for name, value in self._settings.items() if name not in on_features}), "")
        return dataset, held

    def _optimise(self, dataset: Dataset, held: Labelled | None) -> Array:
        began = resumed = time.perf_counter()
        algorithm = self._algorithm
        params = dict(self._settings)
        heading = "Epoch" if algorithm == "l2sgd" else "Iteration"
        judge = _algorithms.CRFsuiteJudge(algorithm, params, len(dataset.corpus.sample_weight))

        def log(iteration: Iteration) -> None:
            nonlocal resumed
            weights = iteration.weights()
            judge.figures = _algorithms.figures_of(iteration, weights)
            seconds = time.perf_counter() - resumed
            self._say(f"***** {heading} #{len(loop.history)} *****", *_log.listed(judge.figures))
            self._say(f"Seconds required for this iteration: {seconds:.3f}")
            if held:
                self._say(*_log.holdout_scores(dataset.start.with_weights(weights), held))
            self._say("")
            resumed = time.perf_counter()

        max_iter = params["max_iterations"] or (None if algorithm == "lbfgs" else 0)
        loop = TrainingLoop(judge, max_iter=max_iter, observe=log)
        start = dataset.start.weights
        with threaded_objective(dataset, -1) as objective:
            outcome = loop.run(_algorithms.iterate(algorithm, params, objective, start), start)
            if outcome.last and not judge.has_converged(outcome.last):
                advice = "scale the feature values to about 1"
                warnings.warn(f"training did not converge: {advice}", RuntimeWarning, stacklevel=3)
        self._say(f"Total seconds required for training: {time.perf_counter() - began:.3f}", "")
        return outcome.weights


def _count_features(dataset: Dataset) -> int:
    free_steps = dataset.corpus.free_steps
    return dataset.start.structure.size - (0 if free_steps is None else int(np.count_nonzero(~free_steps)))


class Trainer(BaseTrainer):
    """A `BaseTrainer` that parses its log into events and figures.

    If `verbose`, each event goes to its hook, which prints it unless a subclass overrides that. In order, they are:

    - `on_start`, at the log's first line;
    - `on_featgen_progress` and `on_featgen_end`, for feature generation, which decides what gets a weight;
    - `on_prepared`, when the optimiser is about to begin;
    - `on_iteration`, after each iteration;
    - `on_optimization_end`, after the last;
    - `on_end`, when the model is stored.

    `on_prepare_error` is never called, because errors are raised.

    Parameters
    ----------
    algorithm, params, verbose
        As in `BaseTrainer`.

    Attributes
    ----------
    logparser : object
        The parsed log of the last `train`, or None before that. Its `iterations` has a dict for each iteration, as
        `on_iteration` gets, and `last_iteration` is the latest of those.

    Examples
    --------
    >>> from fastcrf.compat import pycrfsuite
    >>> trainer = pycrfsuite.Trainer("lbfgs", {"c2": 0.1, "max_iterations": 2}, verbose=False)
    >>> trainer.append([{"word": "Ana"}, {"word": "sings"}], ["NAME", "VERB"])
    >>> trainer.train("model.crfsuite")
    >>> trainer.logparser.last_iteration["num"]
    2
    """

    logparser: Any = None

    def _before_training(self) -> None:
        self.logparser = TrainLogParser()

    def message(self, message: str) -> None:
        """Parse a line of the log. If it completes an event and `verbose` is set, call that event's hook.

        Parameters
        ----------
        message : str
            The line, with its line feed.
        """
        parser = self.logparser
        if (event := parser.feed(message)) and self.verbose:
            extra = {"featgen_progress": [parser.featgen_percent], "iteration": [parser.last_iteration]}
            getattr(self, f"on_{event}")(parser.last_log, *extra.get(event, []))

    def _show(self, log: str) -> None:
        """Print an event's part of the log. `Trainer` says when each hook is called.

        Parameters
        ----------
        log : str
            The text since the last event.
        """
        print(log, end="")

    on_start = on_featgen_end = on_prepared = on_prepare_error = on_optimization_end = on_end = _show

    def on_featgen_progress(self, log: str, percent: int) -> None:
        """Print the progress of feature generation, which is reported once.

        Parameters
        ----------
        log : str
            The text since the last event.
        percent : int
            Always 100.
        """
        self._show(log)

    def on_iteration(self, log: str, info: dict[str, Any]) -> None:
        """Print an iteration's part of the log.

        Parameters
        ----------
        log : str
            The text since the last event.
        info : dict
            The iteration's figures, such as "num", "loss" and "time". With a held-out group, "scores" has each label's
            precision, recall and F1, and there are totals such as "avg_f1" and "item_accuracy_float".
        """
        self._show(log)
