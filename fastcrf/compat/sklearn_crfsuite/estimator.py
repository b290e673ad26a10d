"""The estimator. Pickles name this module and its class."""

import inspect
from collections.abc import Callable
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from ..._core.arrays import Array
from ..._core.in_step import in_step
from ..._data.sequences import iterate_sequences
from ..._model import Model
from ..pycrfsuite import BaseTrainer, Tagger
from ..pycrfsuite._dump import ParsedDump
from ..pycrfsuite._errors import ItemError
from ._fileresource import FileResource
from ._results import as_result
from .metrics import flat_accuracy_score
from .trainer import LinePerIterationTrainer

__all__ = ["CRF"]

# A trainer's groups of sequences, and its `holdout` where none is scored.
_TRAINING_GROUP = 0
_DEV_GROUP = 1
_NO_GROUP = -1
# The estimator's parameters that are not among a trainer's `params`, and those that have another name there.
_NOT_TRAINER_PARAMS = ("algorithm", "verbose", "model_filename", "keep_tempfiles", "trainer_cls")
_TRAINER_NAMES = {
    "min_freq": "feature.minfreq",
    "all_possible_states": "feature.possible_states",
    "all_possible_transitions": "feature.possible_transitions",
    "calibration_eta": "calibration.eta",
    "calibration_rate": "calibration.rate",
    "calibration_samples": "calibration.samples",
    "calibration_candidates": "calibration.candidates",
    "calibration_max_trials": "calibration.max_trials",
    "pa_type": "type",
}


def _append_all(trainer: BaseTrainer, X: Any, y: Any, group: int) -> None:
    names = ("X_dev", "y_dev") if group == _DEV_GROUP else ("X", "y")
    for xseq, yseq in in_step(iterate_sequences(X), y, names):
        trainer.append(xseq, yseq, group)


class CRF(BaseEstimator):
    """A linear-chain CRF as a scikit-learn estimator, with sklearn-crfsuite's interface and CRFsuite's model files.

    A token is given as its attributes, such as {"word": "runs", "length": 4}. A feature is a pair that has a weight: a
    state feature is an attribute and a label, and a transition feature is two adjacent labels.

    A parameter that is None has CRFsuite's default, which is given below. Brackets list the algorithms that take a
    parameter, where not all do; with any other, `fit` raises ValueError. The properties, such as `classes_`, are None
    until there is a model.

    Parameters
    ----------
    algorithm : {"lbfgs", "l2sgd", "ap", "pa", "arow"}, default=None
        See `fastcrf.compat.pycrfsuite.Trainer.select`. None is "lbfgs".
    min_freq : float, default=None
        Features whose absolute values sum to less get no weight. None is 0.
    all_possible_states : bool, default=None
        Gives each attribute a weight for every label, seen with it or not, unless `min_freq` is above 0. None is False.
    all_possible_transitions : bool, default=None
        The same for every pair of labels. None is False.
    c1 : float, default=None
        [lbfgs] The L1 penalty: c1 times the sum of absolute weights. None is 0.
    c2 : float, default=None
        [lbfgs, l2sgd] The L2 penalty: c2 times the sum of squared weights. None is 1.
    max_iterations : int, default=None
        The most iterations, or passes over the data. None is no limit for "lbfgs", 1,000 for "l2sgd", and otherwise
        100.
    num_memories : int, default=None
        [lbfgs] The number of past steps that model the curvature. None is 6.
    epsilon : float, default=None
        [lbfgs] Stops when the gradient's norm is this share of the weights'. None is 1e-5.
        [ap, pa, arow] Stops when the mean loss of a sequence falls below this. None is 0.
    period : int, default=None
        [lbfgs, l2sgd] The number of iterations over which `delta` is measured. None is 10.
    delta : float, default=None
        [lbfgs, l2sgd] Stops when the loss falls by less than this share in a period. None is 1e-5 for "lbfgs", and
        1e-6 for "l2sgd".
    linesearch : str, default=None
        [lbfgs] It has no effect: the search for a step's length always backtracks.
    max_linesearch : int, default=None
        [lbfgs] The most trials in that search. None is 20.
    calibration_eta : float, default=None
        [l2sgd] Calibration tries learning rates before training, and keeps the best. This is the first. None is 0.1.
    calibration_rate : float, default=None
        [l2sgd] The factor between the rates that are tried. None is 2.
    calibration_samples : int, default=None
        [l2sgd] The number of sequences that each rate is tried on. None is 1,000.
    calibration_candidates : int, default=None
        [l2sgd] The number of rates that must lower the loss, in each direction. None is 10.
    calibration_max_trials : int, default=None
        [l2sgd] The most rates to try. None is 20.
    pa_type : {0, 1, 2}, default=None
        [pa] The `variant` of `fastcrf.training.PassiveAggressive`. None is 1.
    c, error_sensitive, averaging
        [pa] As in `fastcrf.training.PassiveAggressive`. None is 1, True and True.
    variance, gamma : float, default=None
        [arow] As in `fastcrf.training.AROW`. None is 1.
    verbose : bool, default=False
        Prints the training log.
    model_filename : path, default=None
        `fit` writes the model to this file, and an estimator that was never fitted reads it. By default the model is
        kept only in memory.
    keep_tempfiles : bool, default=False
        Leaves the temporary file behind that reading `modelfile.name` makes.
    trainer_cls : subclass of fastcrf.compat.pycrfsuite.BaseTrainer, default=None
        The class that trains, for a log of your own. The default prints a line for each iteration.

    Attributes
    ----------
    training_log_ : object
        The trainer's `logparser`, with the figures of each iteration. It is None before `fit`.
    modelfile : object
        It holds the model. Its `name` is `model_filename`, or else a temporary file that is written when you ask.

    Examples
    --------
    >>> from fastcrf.compat import sklearn_crfsuite
    >>> X = [[{"word": "Ana", "capital": True}, {"word": "sings", "capital": False}]]
    >>> crf = sklearn_crfsuite.CRF(c2=0.1).fit(X, [["NAME", "VERB"]])
    >>> crf.predict_single([{"word": "Bo", "capital": True}, {"word": "sings", "capital": False}])
    ['NAME', 'VERB']
    """

    training_log_: Any = None
    _tagger: Tagger | None = None
    _info_cached: ParsedDump | None = None

    def __init__(
        self,
        algorithm: str | None = None,
        min_freq: float | None = None,
        all_possible_states: bool | None = None,
        all_possible_transitions: bool | None = None,
        c1: float | None = None,
        c2: float | None = None,
        max_iterations: int | None = None,
        num_memories: int | None = None,
        epsilon: float | None = None,
        period: int | None = None,
        delta: float | None = None,
        linesearch: str | None = None,
        max_linesearch: int | None = None,
        calibration_eta: float | None = None,
        calibration_rate: float | None = None,
        calibration_samples: int | None = None,
        calibration_candidates: int | None = None,
        calibration_max_trials: int | None = None,
        pa_type: int | None = None,
        c: float | None = None,
        error_sensitive: bool | None = None,
        averaging: bool | None = None,
        variance: float | None = None,
        gamma: float | None = None,
        verbose: bool = False,
        model_filename: Any = None,
        keep_tempfiles: bool = False,
        trainer_cls: type[BaseTrainer] | None = None,
    ) -> None:
        # As scikit-learn requires, each argument becomes the attribute of its name.
        given = locals()
        self.__dict__.update({name: given[name] for name in _DEFAULTS})
        self.modelfile = FileResource(model_filename, keep_tempfiles)

    def _get_trainer(self) -> BaseTrainer:
        params = {
            _TRAINER_NAMES.get(name, name): getattr(self, name)
            for name in _DEFAULTS
            if name not in _NOT_TRAINER_PARAMS and getattr(self, name) is not None
        }
        trainer_cls = self.trainer_cls or LinePerIterationTrainer
        trainer = trainer_cls(algorithm=self.algorithm, params=params, verbose=self.verbose)
        if not isinstance(trainer, BaseTrainer):
            raise TypeError("trainer_cls must derive from fastcrf.compat.pycrfsuite.Trainer")
        return trainer

    def fit(self, X: Any, y: Any, X_dev: Any = None, y_dev: Any = None) -> Self:
        """Train on labelled sequences.

        Parameters
        ----------
        X : iterable of sequences
            A sequence has each token's attributes; see `fastcrf.compat.pycrfsuite.ItemSequence`.
        y : iterable of lists of str
            For each sequence, a label for each token.
        X_dev, y_dev : iterables, default=None
            Held-out sequences and their labels, which are scored after each iteration, into `training_log_`. Pass both
            or neither.

        Returns
        -------
        self : CRF
            The fitted estimator.

        Raises
        ------
        ValueError
            For a bad parameter, or for bad data.
        OSError
            If `model_filename` cannot be written.
        """
        if (X_dev is None) != (y_dev is None):
            raise ValueError("X_dev and y_dev go together: pass both or neither")
        trainer = self._get_trainer()
        _append_all(trainer, X, y, _TRAINING_GROUP)
        if not any(trainer._data.lengths):
            raise ValueError("there is nothing to train on: X has no items")
        if X_dev is not None:
            _append_all(trainer, X_dev, y_dev, _DEV_GROUP)
        trainer.train(self.model_filename or "", holdout=_NO_GROUP if X_dev is None else _DEV_GROUP)
        self.modelfile = FileResource(self.model_filename, self.keep_tempfiles, trainer._model)
        self.training_log_ = getattr(trainer, "logparser", None)
        self._tagger = None
        self._info_cached = None
        return self

    @property
    def tagger_(self) -> Tagger | None:
        """A `fastcrf.compat.pycrfsuite.Tagger` that has the model open."""
        if self._tagger is None:
            data = self.modelfile._read()
            if data is not None:
                tagger = Tagger()
                tagger.open_inmemory(data)
                self._tagger = tagger
        return self._tagger

    @property
    def _info(self) -> ParsedDump | None:
        if self._info_cached is None and self.tagger_:
            self._info_cached = self.tagger_.info()
        return self._info_cached

    @property
    def classes_(self) -> list[str] | None:
        """The list of the model's labels."""
        return self.tagger_.labels() if self.tagger_ else None

    @property
    def size_(self) -> int | None:
        """The size of the model's file, in bytes."""
        return int(self._info.header["size"]) if self._info else None

    @property
    def num_attributes_(self) -> int | None:
        """The number of attributes in the model."""
        return len(self._info.attributes) if self._info else None

    @property
    def attributes_(self) -> list[str] | None:
        """The list of the attributes in the model. Training leaves out those whose weights are all 0."""
        return list(self._info.attributes) if self._info else None

    @property
    def state_features_(self) -> dict[tuple[str, str], float] | None:
        """{(attribute, label): weight}, rounded to six decimals."""
        return self._info.state_features if self._info else None

    @property
    def transition_features_(self) -> dict[tuple[str, str], float] | None:
        """{(previous label, label): weight}, rounded to six decimals."""
        return self._info.transitions if self._info else None

    def _fitted_tagger(self) -> Tagger:
        if self.tagger_ is None:
            raise NotFittedError("this CRF has no model: call fit, or give it a model_filename")
        return self.tagger_

    def _ask(self, query: Callable[[Model, Any], list[Any]], X: Any) -> list[Any]:
        """Call a method of the model on all of X at once. Bad input raises as it does in the tagger."""
        model = self._fitted_tagger()._require().model
        try:
            return query(model, X)
        except ValueError as error:
            raise ItemError(error) from None

    def _as_dicts(self, table: Array) -> list[dict[str, float]]:
        labels = self._fitted_tagger().labels()
        return [dict(zip(labels, row, strict=True)) for row in table.tolist()]

    def predict(self, X: Any) -> Array:
        """Find the best labels for each sequence.

        Parameters
        ----------
        X : iterable of sequences
            As in `fit`.

        Returns
        -------
        labels : ndarray of shape (n_sequences,)
            An object array of label lists.

        Raises
        ------
        NotFittedError
            If there is no model.
        """
        return as_result(self._ask(Model.predict, X))

    def predict_single(self, xseq: Any) -> list[str]:
        """Find the best labels for one sequence.

        Parameters
        ----------
        xseq : sequence
            One element of the X that `predict` takes.

        Returns
        -------
        labels : list of str
            A label for each token.
        """
        return self._fitted_tagger().tag(xseq)

    def predict_marginals(self, X: Any) -> Array:
        """Compute each token's probability of each label, for each sequence.

        Parameters
        ----------
        X : iterable of sequences
            As in `fit`.

        Returns
        -------
        marginals : ndarray of shape (n_sequences,)
            An object array of what `predict_marginals_single` gives.
        """
        return as_result(map(self._as_dicts, self._ask(Model.predict_marginals, X)))

    def predict_marginals_single(self, xseq: Any) -> list[dict[str, float]]:
        """Compute each token's probability of each label, for one sequence.

        Parameters
        ----------
        xseq : sequence
            One element of the X that `predict` takes.

        Returns
        -------
        marginals : list of dict
            For each token, {label: probability}.
        """
        return self._as_dicts(self._fitted_tagger()._require().marginals(xseq))

    def score(self, X: Any, y: Any) -> float:
        """Compute the token accuracy of the predictions.

        Parameters
        ----------
        X, y
            Sequences and their true labels, as in `fit`.

        Returns
        -------
        accuracy : float
            The share of tokens with the right label.
        """
        return flat_accuracy_score(y, self.predict(X))

    def __sklearn_is_fitted__(self) -> bool:
        return self.tagger_ is not None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tagger": None, "_info_cached": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(_DEFAULTS | state)  # older pickles lack some parameters


# Each parameter of the estimator, and its default.
_DEFAULTS = {name: parameter.default for name, parameter in inspect.signature(CRF).parameters.items()}
