"""The linear-chain CRF as a scikit-learn estimator."""

import os
import time
import warnings
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..._core.arrays import Array, owners_of
from ..._core.pickling import pickled_in
from ..._core.settings import check_count, check_flag
from ..._data.sequences import Sequences
from ..._features.features import Features
from ..._features.templates.templates import Templates
from ..._kernels.contract.text import EDGE, STATE, ChainFactor
from ..._labels.schemes import check_scheme
from ..._model import Model, pipeline_of
from ..._model.parameters import Parameters
from ..._model.scorer import Scorer
from ...training import AROW, LBFGS, SGD, Adam, PassiveAggressive
from ...training._algorithms import ALGORITHMS, MARGIN_ALGORITHMS
from ...training._loop import Validator
from ...training._objective import ConvexObjective
from ...training._public_objective import Float64Objective
from ..chain_objective import exact_gradient, threaded_objective
from ..checkpoint import Checkpoint, remove_checkpoint
from ..data.dataset import Dataset, build_dataset
from ..data.examples import as_examples
from ..settings import FeatureSettings, TrainingSettings
from ..streaming.stream import Stream
from ..texts.text_rules import for_raw_text
from ..validation import ValidationSet
from .chain_estimator import ChainEstimator
from .estimator import classes_of

ROUGH_TOL = 0.03  # the best labels settle long before the objective does


class FitPlan(NamedTuple):
    """A plan is what a fit knows before it reads its data."""

    training: TrainingSettings
    features: FeatureSettings
    validation: ValidationSet | None
    earlier: Scorer | None
    checkpoint: Checkpoint | None

    def watchers(
        self, features: Features, start: Parameters, objective: ConvexObjective
    ) -> tuple[Validator | None, Checkpoint | None]:
        """Prepare what the training loop calls after each iteration."""
        validate = self.validation.chain_validator(features, start) if self.validation else None
        if self.checkpoint:
            self.checkpoint.begin(features, start, objective)
        return validate, self.checkpoint


@pickled_in("fastcrf")
class CRF(ChainEstimator):
    """A linear-chain conditional random field, which learns to give each token of a sequence a label.

    A token's attributes are facts about it, such as its suffix or the word before. The model has weights for pairs of
    an attribute and a label, and for transitions, which are pairs of adjacent labels. For a sequence x, the score of
    the labels y is the sum of the weights that apply, and p(y | x) is proportional to exp(score).

    Training minimises the objective: the sum over sequences of -log p(y | x), plus c1 * sum(|w|) + c2 * sum(w ** 2).

    Parameters
    ----------
    features : Templates, "attributes" or None, default=None
        How tokens become attributes. `Templates` make them from raw tokens, which are strings or tuples of strings.
        With "attributes", a token is its own mapping, list or set of them. None goes by the tokens, and gives raw ones
        the default templates.
    algorithm : str or settings from `fastcrf.training`, default="auto"
        "auto" is dual ascent where that applies, and otherwise L-BFGS. "lbfgs", "sgd" and "adam" minimise the same
        objective. "ap" (the averaged perceptron), "pa" (passive-aggressive) and "arow" instead learn from the labels
        that they get wrong, and have no penalty.
    c1 : float, default=None
        The L1 penalty, which sets weights to exactly 0 and so makes the model smaller. None is 0.
    c2 : float, default=None
        The L2 penalty, which keeps weights small. None is 0.1.
    max_iter : int, default=None
        The most iterations, or epochs (passes over the data). By default training runs until it converges, and "ap",
        "pa" and "arow" for up to 100 epochs.
    tol : float, default=None
        Stops when the objective falls by less than this share over several iterations. By default 1e-5 for L-BFGS,
        1e-4 for dual ascent, and 1e-3 for SGD and Adam.
    min_count : int, default=1
        Attributes that occur less often get no weights.
    all_states : bool, default=False
        Gives an attribute weights for all labels, not only those it was seen with.
    scheme : {"BIO", "BIOES", "BILOU", "BMES"}, default=None
        How the labels spell spans; see `allowed_transitions`. It forbids invalid label sequences, in training and in
        every prediction.
    warm_start : bool, default=False
        Starts `fit` from the last model, and keeps its features, attributes and labels.
    patience : int, default=None
        With a validation set, stops after so many iterations without a better score, and keeps the best weights. The
        score is span F1, or token accuracy where there are no spans.
    n_jobs : int or None, default=-1
        The number of threads. -1 is all the cores that the process may use, and None follows joblib's setting.
    random_state : int, numpy.random.Generator or None, default=0
        Seeds the order in which sequences are visited.
    verbose : bool, default=False
        Shows a progress bar on standard error.
    checkpoint : path, default=None
        `fit` keeps its progress in this file, resumes from it if it is there, and removes it at the end. "ap", "pa" and
        "arow" take none.

    Attributes
    ----------
    model_ : Model
        The trained model, which can be saved, and which tags without scikit-learn.
    classes_ : ndarray of shape (n_labels,)
        The labels.
    history_ : list of dict
        For each iteration: "iteration", "algorithm", "seconds", "objective", and any validation scores. With "auto" or
        L-BFGS, c2 > 0 and full labels, also "gap": a bound on how far the objective is above its optimum.
    converged_ : bool
        Where there is a gap and `tol` is not loosened, whether it is within 0.1% of the optimum. Otherwise, whether the
        objective stalled by the rule of `tol`.

    Examples
    --------
    >>> from fastcrf import CRF
    >>> X = [["Ana", "sings"], ["Bo", "dances"], ["call", "Ana"]]
    >>> y = [["NAME", "VERB"], ["NAME", "VERB"], ["VERB", "NAME"]]
    >>> crf = CRF().fit(X, y)
    >>> crf.predict([["Cy", "sings"]]).tolist()
    [['NAME', 'VERB']]
    """

    _algorithms = ALGORITHMS | MARGIN_ALGORITHMS
    _stream: Stream | None = None  # while `partial_fit` has made the last change
    _needs_matches = True
    _keeps_checkpoint = False  # for a caller that removes it, once the model is saved

    def __init__(
        self,
        features: Templates | str | None = None,
        *,
        algorithm: str | LBFGS | SGD | Adam | PassiveAggressive | AROW = "auto",
        c1: float | None = None,
        c2: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        min_count: int = 1,
        all_states: bool = False,
        scheme: str | None = None,
        warm_start: bool = False,
        patience: int | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.features = features
        self.algorithm = algorithm
        self.c1 = c1
        self.c2 = c2
        self.max_iter = max_iter
        self.tol = tol
        self.min_count = min_count
        self.all_states = all_states
        self.scheme = scheme
        self.warm_start = warm_start
        self.patience = patience
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.checkpoint = checkpoint

    def _feature_settings(self) -> FeatureSettings:
        if not isinstance(self.features, Templates | None) and str(self.features) != "attributes":
            raise ValueError(f'features must be fastcrf.Templates(...), "attributes" or None, not {self.features!r}')
        check_flag("all_states", self.all_states)
        check_flag("warm_start", self.warm_start)
        scheme = None if self.scheme is None else check_scheme(self.scheme)
        min_count = check_count("min_count", self.min_count, lowest=0)
        return FeatureSettings(self.features, min_count, self.all_states, scheme, needs_matches=self._needs_matches)

    def _earlier(self) -> Scorer | None:
        if not hasattr(self, "model_"):
            return None
        earlier = pipeline_of(self.model_).scorer.as_fitted()
        had = earlier.features.templates or earlier.features.encoder.kind
        if self.features is not None and self.features != had:
            raise ValueError("features has changed since the last fit, so training cannot go on from that model")
        if earlier.parameters.weights.min() == -np.inf:
            raise ValueError("training cannot go on from a model that has weights of -inf")
        return earlier

    def fit(self, X: Sequences, y: Sequences, sample_weight: Any = None, *, validation: Any = None) -> Self:
        """Train on labelled sequences.

        It reads X and y once, so they may be generators.

        Parameters
        ----------
        X : iterable of sequences
            A sequence is a list of tokens. A token is raw text, as "runs" or ("runs", "VBZ"), or its attributes, as
            {"word": "runs", "length": 4}. A sequence may also be a dense or sparse matrix, with a row for each token.
        y : iterable of lists
            For each sequence, a label for each token: all str or all int. None is an unknown label, and a set is a
            choice of labels.
        sample_weight : iterable of float, default=None
            Multiplies each sequence's loss.
        validation : pair (X, y), default=None
            Held-out sequences, which are scored after each iteration, into `history_`.

        Returns
        -------
        self : CRF
            The fitted estimator.

        Raises
        ------
        ValueError
            For a bad setting, or for bad data. Where one sequence or token is at fault, the message names it.

        Warns
        -----
        ConvergenceWarning
            If training stops short of the optimum, unless `patience` stopped it.
        """
        plan = self._plan_fit(validation)
        features, dataset = build_dataset(as_examples(X, y, sample_weight), plan.features, plan.earlier, self.n_jobs)
        start, weights = dataset.start, self._fit_weights(plan, features, dataset)
        del dataset  # before the model takes its own memory
        return self._finish_fit(plan, features, start.with_weights(weights))

    def _fit_weights(self, plan: FitPlan, features: Features, dataset: Dataset) -> Array:
        """Fit a dataset, which uses up its corpus."""
        start = dataset.start
        with threaded_objective(dataset, self.n_jobs, uses_up=True) as objective:
            return self._optimise(plan.training, objective, start.weights, *plan.watchers(features, start, objective))

    def _fit_roughly(self, dataset: Dataset) -> Array:
        """Find weights that are good enough to score held-out data with, and leave this estimator as it is."""
        trial = CRF(**self.get_params()).set_params(verbose=False, patience=None, tol=max(self.tol or 0, ROUGH_TOL))
        trial._observe = self._observe
        quietly = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
        with threaded_objective(dataset, self.n_jobs) as objective, quietly:
            return trial._optimise(trial._training_settings(), objective, dataset.start.weights)

    def _plan_fit(self, validation: Any) -> FitPlan:
        training = self._training_settings()
        features = self._feature_settings()
        held_out = self._validation_set(validation)
        earlier = self._earlier() if self.warm_start else None
        if self.checkpoint is None:
            return FitPlan(training, features, held_out, earlier, None)
        if not isinstance(self.checkpoint, str | os.PathLike):
            raise ValueError(f"checkpoint must be a path or None, not {self.checkpoint!r}")
        if not isinstance(training.algorithm, LBFGS | SGD | Adam | None):
            raise ValueError('checkpoint needs the algorithm "auto", "lbfgs", "sgd" or "adam"')
        checkpoint = Checkpoint(self.checkpoint, features, training.penalty)
        return FitPlan(training, features, held_out, checkpoint.saved or earlier, checkpoint)

    def _finish_fit(self, plan: FitPlan, features: Features, parameters: Parameters) -> Self:
        self._stream = None
        self._adopt(_model_of(features, parameters))
        if plan.checkpoint and not self._keeps_checkpoint:
            remove_checkpoint(plan.checkpoint.path)
        return self

    @property
    def model_(self) -> Model:
        """The trained model. After `partial_fit`, it is built when it is first used."""
        if self._stream:
            return self._stream.model
        if "model_" not in vars(self):
            raise AttributeError("model_")
        return vars(self)["model_"]

    @model_.setter
    def model_(self, model: Model) -> None:
        if self._stream:
            self._stream.start_from(model)
        else:
            self.__dict__["model_"] = model

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"_stream": self._stream.state() if self._stream else None}

    def _restore(self, state: dict[str, Any]) -> None:
        stream = Stream.from_state(state["_stream"]) if state["_stream"] else None
        super()._restore(state | {"_stream": stream})

    def partial_fit(
        self, X: Sequences, y: Sequences, sample_weight: Any = None, *, n_sequences: int | None = None
    ) -> Self:
        """Train further on one batch of a stream, by one pass of SGD, or of Adam if that is the algorithm.

        It adds new attributes and labels, in a time that the batch sets. The next use of `model_` builds the whole
        model, which takes longer.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        n_sequences : int, default=None
            The size of the whole stream. It sets these sequences' share of the penalty, and the decay of the learning
            rate. The first call needs it, and no batch may be larger.

        Returns
        -------
        self : CRF
            The estimator, with a new `model_`.

        Raises
        ------
        ValueError
            As `fit` does, and if the algorithm is not "auto", "sgd" or "adam".

        Examples
        --------
        >>> from fastcrf import CRF
        >>> crf = CRF().partial_fit([["Ana", "sings"]], [["NAME", "VERB"]], n_sequences=2)
        >>> crf.partial_fit([["hello"]], [["GREETING"]]).classes_.tolist()
        ['GREETING', 'NAME', 'VERB']
        """
        began = time.perf_counter()
        training = self._training_settings()
        features = self._feature_settings()
        if not isinstance(training.algorithm, SGD | Adam | None):
            raise ValueError('partial_fit needs the algorithm "sgd", "adam" or "auto"')
        is_first = self._stream is None
        if n_sequences is not None:
            check_count("n_sequences", n_sequences)
        elif is_first:
            raise ValueError("the first call to partial_fit needs n_sequences, the size of the whole stream")
        is_open = self._stream is not None and self._stream.is_open_for(features)
        earlier = None if is_open else self._earlier()  # it also refuses a model that cannot go on
        if self._stream:
            stream = self._stream
        elif earlier:
            stream = Stream.after_fit(self.model_, training.random)
        else:
            stream = Stream(0, training.random)
        labels, record = stream.learn(
            as_examples(X, y, sample_weight), n_sequences or stream.n_sequences, features, training
        )
        self.__dict__.pop("model_", None)
        self._stream = stream
        self.classes_ = classes_of(labels)
        self.history_ = [] if is_first else self.history_
        self.history_.append(record | {"iteration": len(self.history_) + 1, "seconds": time.perf_counter() - began})
        self.converged_ = False
        return self

    def objective(self, X: Sequences, y: Sequences, sample_weight: Any = None) -> Float64Objective:
        """Make the function that `fit` minimises, in float64 and without the c1 term, for an optimiser of your own.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.

        Returns
        -------
        objective : callable
            It maps a vector of weights w to (loss, gradient). Its `size` is the length of w, `to_model(w)` makes a
            `Model`, and `names` says what each weight stands for: ("state", attribute, label),
            ("edge", attribute, previous, label) or ("transition", previous, label).

        Examples
        --------
        >>> import numpy as np
        >>> from scipy.optimize import minimize
        >>> from fastcrf import CRF
        >>> objective = CRF(c2=1).objective([["Ana", "sings"]], [["NAME", "VERB"]])
        >>> result = minimize(objective, np.zeros(objective.size), jac=True, method="L-BFGS-B")
        >>> objective.to_model(result.x).tag(["Ana", "sings"])
        ['NAME', 'VERB']
        """
        c2 = self._training_settings().penalty.c2
        features, dataset = build_dataset(as_examples(X, y, sample_weight), self._feature_settings())
        start = dataset.start
        return Float64Objective(
            len(start.weights),
            c2,
            exact_gradient(dataset, self.n_jobs),
            partial(_weight_names, features, start),
            lambda weights: _model_of(features, start.with_weights(weights)),
        )


def _model_of(features: Features, parameters: Parameters) -> Model:
    return Model(for_raw_text(Scorer.of(features, parameters).without_zeros(), features.counted_words))


def _weight_names(features: Features, parameters: Parameters) -> list[tuple[Any, ...]]:
    labels, _, structure, _ = parameters
    steps = [(before, label) for before in labels for label in labels]
    columns: dict[ChainFactor, list[Any]] = {STATE: [(label,) for label in labels], EDGE: steps}
    names: list[tuple[Any, ...]] = []
    for factor, support in structure.by_factor().items():
        kind = factor.name.lower()
        attributes = features.names(factor)
        listed = zip(owners_of(support.starts).tolist(), support.columns.tolist(), strict=True)
        names += [(kind, attributes[attribute], *columns[factor][column]) for attribute, column in listed]
    return names + [("transition", *step) for step in steps]
