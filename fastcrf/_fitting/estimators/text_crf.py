"""The estimator of texts and their spans of characters."""

import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..._core.arrays import Array
from ..._core.checks import sample_weights
from ..._core.pickling import STORED, pickled_in
from ..._data.tokenizer import Tokenizer, as_tokenizer
from ..._features.templates.templates import Templates
from ..._labels import scoring
from ..._labels.entities import Entity, spans_in_text
from ..._labels.schemes import check_scheme
from ..._model import Model, Pipeline, pipeline_of
from ...training import AROW, LBFGS, SGD, Adam, PassiveAggressive
from ..data.alignment import Aligner, texts_with_spans
from ..data.examples import TokenExamples
from ..validation import in_validation_set
from .crf import CRF
from .estimator import Estimator


@pickled_in(STORED)
class EntityLists(list[list[Entity]]):
    """This list of each text's entities is one row of lists to NumPy, so that scikit-learn can join folds."""

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.fromiter(self, object, len(self))


@pickled_in("fastcrf")
class TextCRF(Estimator):
    """A linear-chain CRF that learns to find entities in plain text, from spans of characters.

    It cuts each text into tokens, turns the spans into a label for each token, and trains a `CRF` on those.

    Parameters
    ----------
    features : Templates or None, default=None
        Templates of one column, which is the token. None is the default templates, which assume no language.
    tokenizer : Tokenizer or its kind, default="words"
        How texts are cut. The model remembers it.
    scheme : {"BIO", "BIOES", "BILOU", "BMES"}, default="BIO"
        How the tokens' labels spell the spans; see `allowed_transitions`.
    algorithm, c1, c2, max_iter, tol, min_count, all_states, warm_start, patience
        As in `CRF`.
    n_jobs, random_state, verbose, checkpoint
        As in `CRF`.

    Attributes
    ----------
    model_ : Model
        The trained model, which can be saved. Its `extract` finds the entities of a text.
    classes_ : ndarray of shape (n_labels,)
        The tokens' labels, with their prefixes.
    history_, converged_
        As in `CRF`.

    Examples
    --------
    >>> from fastcrf import TextCRF
    >>> crf = TextCRF().fit(["Ana sings.", "Call Bo Li."], [[(0, 3, "PER")], [(5, 10, "PER")]])
    >>> [entity.text for entity in crf.model_.extract("Call Ana Li.")]
    ['Ana Li']
    """

    model_: Model
    _keeps_checkpoint = False

    def __init__(
        self,
        features: Templates | None = None,
        *,
        tokenizer: Tokenizer | str = "words",
        scheme: str = "BIO",
        algorithm: str | LBFGS | SGD | Adam | PassiveAggressive | AROW = "auto",
        c1: float | None = None,
        c2: float | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        min_count: int = 1,
        all_states: bool = False,
        warm_start: bool = False,
        patience: int | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool = False,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.features = features
        self.tokenizer = tokenizer
        self.scheme = scheme
        self.algorithm = algorithm
        self.c1 = c1
        self.c2 = c2
        self.max_iter = max_iter
        self.tol = tol
        self.min_count = min_count
        self.all_states = all_states
        self.warm_start = warm_start
        self.patience = patience
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.checkpoint = checkpoint

    def _token_crf(self, tokenizer: Tokenizer) -> CRF:
        if not isinstance(self.features, Templates | None):
            raise ValueError(f"features must be fastcrf.Templates(...) or None, not {self.features!r}")
        crf = CRF(**{name: getattr(self, name) for name in CRF._get_param_names()})
        crf.features = None if self.features is None else self.features._for_tokenizer(tokenizer)
        crf._keeps_checkpoint = self._keeps_checkpoint
        if self.warm_start and hasattr(self, "model_"):
            if pipeline_of(self.model_).tokenizer not in (None, tokenizer):
                raise ValueError("tokenizer has changed since the last fit, so training cannot go on from that model")
            crf.model_ = self.model_
        return crf

    def fit(
        self, texts: Iterable[str], spans: Iterable[Any], sample_weight: Any = None, *, validation: Any = None
    ) -> Self:
        """Train on texts and their entities.

        It reads both once, so they may be generators.

        Parameters
        ----------
        texts : iterable of str
            Each is one sequence.
        spans : iterable of lists
            For each text, all its entities, as (start, end, label) tuples, which may have further fields. An entity is
            `text[start:end]`, and its label is a str. White space at its edges is trimmed.
        sample_weight : iterable of float, default=None
            Multiplies each text's loss.
        validation : pair (texts, spans), default=None
            Held-out texts, which are scored after each iteration, into `history_`.

        Returns
        -------
        self : TextCRF
            The fitted estimator.

        Raises
        ------
        ValueError
            For a bad setting, or for spans that overlap or pass the end. The message names the text.

        Warns
        -----
        UserWarning
            If any spans cut a token. They are widened to whole tokens.
        ConvergenceWarning
            As `CRF.fit` does.
        """
        self._fit_tokens(CRF.fit, texts, spans, sample_weight, validation)
        return self

    def _fit_tokens(self, fit: Callable[..., CRF], texts: Any, spans: Any, sample_weight: Any, validation: Any) -> CRF:
        """Align the texts, and train by a function that takes what `CRF.fit` does."""
        tokenizer = as_tokenizer(self.tokenizer)
        crf = self._token_crf(tokenizer)
        aligner = Aligner(tokenizer, check_scheme(self.scheme))
        if validation is not None:
            if not isinstance(validation, tuple | list) or len(validation) != 2:
                raise ValueError("validation must be a pair (texts, spans)")
            with in_validation_set():
                validation = Aligner(tokenizer, self.scheme).align_all(*validation)
        fit(crf, TokenExamples(aligner.align(texts, spans, sample_weight), 1), None, None, validation=validation)
        self._adopt(Model(Pipeline(pipeline_of(crf.model_).scorer, tokenizer)))
        self.history_ = crf.history_
        self.converged_ = crf.converged_
        aligner.warn_of_moves()
        if self.model_.labels == ("O",):
            warnings.warn("no text has a span, so the model will never find an entity", stacklevel=3)
        return crf

    def predict(self, texts: Iterable[str], *, min_probability: float = 0.0, n_jobs: Any = ...) -> list[list[Entity]]:
        """Find the entities in each text.

        Parameters
        ----------
        texts : iterable of str
            Each is labelled as one sequence.
        min_probability : float, default=0.0
            Entities that are less probable are left out.
        n_jobs : int or None, optional
            The number of threads. By default it is the estimator's.

        Returns
        -------
        entities : list of lists of Entity
            For each text, its entities in order.
        """
        return EntityLists(self._ask("predict_entities", texts, min_probability=min_probability, n_jobs=n_jobs))

    def score(self, texts: Iterable[str], spans: Iterable[Any], sample_weight: Any = None) -> float:
        """Compute the span F1 of the predictions, in which an entity is right if its offsets and its label are.

        Parameters
        ----------
        texts, spans
            As in `fit`. Spans are trimmed, but never widened.
        sample_weight : iterable of float, default=None
            For each text, how much each of its spans counts.

        Returns
        -------
        f1 : float
            From 0 to 1, as `fastcrf.metrics.span_f1` counts it.
        """
        check_is_fitted(self, "model_")
        examples = list(texts_with_spans(texts, spans))
        true = [spans_in_text(text, row, number) for number, (text, row) in enumerate(examples)]
        pairs = scoring.span_pairs(true, self.predict([text for text, _ in examples]))
        counts = scoring.count_spans(pairs, sample_weights(sample_weight, len(examples)).tolist())
        return scoring.total(counts).scores()["f1"]
