"""The estimator of texts and their spans of characters."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..._core.arrays import Array
from ..._core.checks import sample_weights
from ..._core.pickling import STORED, pickled_in
from ..._data.tokenizer import Tokenizer
from ..._features.templates.templates import Templates
from ..._labels import scoring
from ..._labels.entities import Entity, spans_in_text
from ..._labels.schemes import check_scheme
from ..._model import Model, pipeline_of
from ...training import AROW, LBFGS, SGD, Adam, PassiveAggressive
from ..texts.alignment import texts_with_spans
from .crf import CRF
from .estimator import Estimator
from .text_corpus import ListedTexts, TextCorpus
from .text_fit import Search, TextFit


@pickled_in(STORED)
class EntityLists(list[list[Entity]]):
    """This list of each text's entities is one row of lists to NumPy, so that scikit-learn can join folds."""

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.fromiter(self, object, len(self))


@pickled_in("fastcrf")
class TextCRF(Estimator):
    """A linear-chain CRF that learns to find entities in plain text, from spans of characters.

    It cuts each text into sentences of tokens, turns the spans into a label for each token, and trains a `CRF` on
    those. By default it also learns from altered copies of the data, so that it copes with new names and with other
    cases. From folds of the data it learns how a name's other mentions help, and what its probabilities are worth.

    Parameters
    ----------
    features : Templates or None, default=None
        Templates of one column, which is the token. None, and those of `Templates.default`, get further templates for
        texts. Any others are used as written.
    tokenizer : Tokenizer, its kind, or "auto", default="auto"
        How texts are cut. "auto" is "words", cut further wherever the training spans need it. The model remembers it.
    plain : bool, default=False
        Makes one fit on the data as given, and a model that tags in one pass. Both are quicker, and less accurate.
    scheme : {"BIO", "BIOES", "BILOU", "BMES"}, default="BIO"
        How the tokens' labels spell the spans; see `allowed_transitions`.
    algorithm, c1, c2, max_iter, tol, min_count, all_states, warm_start, patience
        As in `CRF`.
    n_jobs, random_state, checkpoint
        As in `CRF`.
    verbose : bool or None, default=None
        Shows progress on standard error. By default it does so on a terminal, once a fit has lasted two seconds.

    Attributes
    ----------
    model_ : Model
        The trained model, which can be saved. Its `extract` finds the entities of a text.
    classes_ : ndarray of shape (n_labels,)
        The tokens' labels, with their prefixes.
    history_, converged_
        As in `CRF`. Where spans overlap, the first is of the outer layer, and the second of all layers.
    fidelity_ : float
        Only for the student that `distill` gives: its span F1 against the teacher, on texts that were held out.

    Examples
    --------
    >>> from fastcrf import TextCRF
    >>> crf = TextCRF().fit(["Ana sings.", "Call Bo Li."], [[(0, 3, "PER")], [(5, 10, "PER")]])
    >>> [entity.text for entity in crf.model_.extract("Call Ana Li.")]
    ['Ana Li']
    """

    model_: Model
    fidelity_: float
    _keeps_checkpoint = False
    _STATE_VERSION: ClassVar[int] = 2

    def __init__(
        self,
        features: Templates | None = None,
        *,
        tokenizer: Tokenizer | str = "auto",
        plain: bool = False,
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
        verbose: bool | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.features = features
        self.tokenizer = tokenizer
        self.plain = plain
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

    def fit(
        self, texts: Iterable[str], spans: Iterable[Any], sample_weight: Any = None, *, validation: Any = None
    ) -> Self:
        """Train on texts and their entities.

        It reads both once, so they may be generators.

        Parameters
        ----------
        texts : iterable of str
            Sentences or whole documents.
        spans : iterable of lists
            For each text, all its entities, as (start, end, label) tuples, which may have further fields. An entity is
            `text[start:end]`, and its label is a str. White space at its edges is trimmed. Spans may overlap.
            The label None marks a stretch whose entities are not known.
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
            For a bad setting, or for a span that passes the end. The message names the text.

        Warns
        -----
        UserWarning
            If any spans cut a token of a tokenizer that you chose. They are widened to whole tokens.
        ConvergenceWarning
            As `CRF.fit` does.
        """
        return self._fit(texts, spans, sample_weight, validation)

    def _chain_crf(self) -> CRF:
        crf = CRF(**{name: getattr(self, name) for name in CRF._get_param_names()})
        crf._keeps_checkpoint = self._keeps_checkpoint
        return crf

    def _check_settings(self) -> None:
        """Refuse now the settings that a fit without a validation set would."""
        crf = TextFit(self._chain_crf(), self.plain).crf
        check_scheme(self.scheme)
        crf.set_params(checkpoint=None)._plan_fit(None)

    def _fit(self, texts: Any, spans: Any, sample_weight: Any, validation: Any, search: Search | None = None) -> Self:
        return self._fit_corpus(partial(ListedTexts, texts, spans, sample_weight), validation, search)

    def _fit_corpus(self, read: Callable[[], TextCorpus], validation: Any, search: Search | None = None) -> Self:
        earlier = pipeline_of(self.model_) if self.warm_start and hasattr(self, "model_") else None
        fit = TextFit(self._chain_crf(), self.plain, earlier, search)
        self._adopt(Model(fit.of_texts(self.tokenizer, read, validation)))
        self.history_, self.converged_ = fit.history, fit.has_converged
        self.__dict__.pop("fidelity_", None)  # it was that of another model
        return self

    def predict(
        self,
        texts: Iterable[str],
        *,
        labels: Iterable[str] | None = None,
        threshold: float | None = None,
        min_probability: float = 0.0,
        n_jobs: Any = ...,
    ) -> list[list[Entity]]:
        """Find the entities in each text.

        Parameters
        ----------
        texts : iterable of str
            Sentences or whole documents.
        labels, threshold, min_probability
            As in `Model.extract`.
        n_jobs : int or None, optional
            The number of threads. By default it is the estimator's.

        Returns
        -------
        entities : list of lists of Entity
            For each text, its entities in order.
        """
        options = {"labels": labels, "threshold": threshold, "min_probability": min_probability}
        return EntityLists(self._ask("predict_entities", texts, **options, n_jobs=n_jobs))

    def score(self, texts: Iterable[str], spans: Iterable[Any], sample_weight: Any = None) -> float:
        """Compute the span F1 of the predictions, in which an entity is right if its offsets and its label are.

        Parameters
        ----------
        texts, spans
            As in `fit`. Spans are trimmed, but never widened. An entity in an unknown stretch does not count.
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
