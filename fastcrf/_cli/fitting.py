"""How `fastcrf train` fits each kind of data."""

import pkgutil
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._data.columns.model_columns import ModelColumns
from .._data.columns.trained_on import TrainedColumns, TrainedKeys
from .._data.sequences import LabelledTokens, join_tokens, labelled_words
from .._data.tokenizer import Tokenizer
from .._fitting.data.examples import TokenExamples
from .._fitting.texts.alignment import Alignment, AnnotatedTexts
from .._fitting.texts.sentences import LabelledSentences, as_objects
from .._labels.schemes import form_spans, read_tags
from .._model import Pipeline, pipeline_of, replace
from .features import FeatureOptions
from .output import say
from .sources import Source, open_source
from .sources.tokens import ColumnSource

Validation = tuple[list[Any], list[Any]] | None


def read_like(path: str, like: Source, tokenizer: Tokenizer | None = None) -> Validation:
    """Read held-out data, whose columns or keys are found as a model of the training data would find them."""
    trained_on = like.trained_on()
    expected = like.expected
    if isinstance(trained_on, TrainedColumns):
        expected = expected._replace(columns=ModelColumns(like.width, frozenset(), trained_on, expected.has_macros))
    elif isinstance(trained_on, TrainedKeys):
        expected = expected._replace(keys=trained_on)
    with open_source(path, like.options, expected) as dev, dev.locating_errors():
        if dev.holds != like.holds:
            raise ValueError(f"of {like.name} and {dev.name}, one has {like.holds}, and the other {dev.holds}")
        if isinstance(dev, ColumnSource) and isinstance(like, ColumnSource):
            dev.check_like(like)
        X, y = dev.examples().listed()
        if dev.width != like.width:
            raise ValueError(
                f"the tokens of {dev.name} have {dev.width} column(s), but those of {like.name} {like.width}"
            )
        if dev.has_texts:  # `fit` could not name the record
            annotated = AnnotatedTexts.read(X, y)
            if tokenizer:
                Alignment(annotated, tokenizer)
    return X, y


def _read_while_spans(batches: Iterator[LabelledTokens]) -> tuple[list[LabelledTokens], bool]:
    """Read all the batches if their labels spell spans, and tell whether they do. Others are left to be streamed."""
    read = []
    labels: set[str] = set()
    for batch in batches:
        read.append(batch)
        for label in set(chain.from_iterable(batch.labels)) - {None}:
            labels |= label if isinstance(label, frozenset) else {label}
        if len(labels) > 1 and not form_spans(read_tags(labels)):
            break
    return read, form_spans(read_tags(labels))


def _as_sentences(batches: list[LabelledTokens]) -> LabelledSentences:
    """Join the batches, without their empty sequences. Each of the others keeps its number."""
    tokens = join_tokens([batch.tokens for batch in batches])
    numbers = np.flatnonzero(np.diff(tokens.bounds))
    texts = np.arange(len(tokens.bounds)) if tokens.text_bounds is None else tokens.text_bounds
    tokens = tokens._replace(bounds=np.unique(tokens.bounds), text_bounds=np.unique(np.searchsorted(numbers, texts)))
    labels = as_objects(label for batch in batches for row in batch.labels for label in row)
    return LabelledSentences(tokens, labels, np.ones(len(numbers)), numbers)


def _tell_choice(trials: list[dict[str, Any]]) -> None:
    best = max(trials, key=lambda trial: trial["score"])
    names = ("c1", "c2", "threshold" if "threshold" in best else "bias")
    chosen = ", ".join(f"{name} {best[name]:g}" for name in names if best[name] is not None)
    say(f"chose {chosen}, which scored {best['score']:.4f} on held-out data")


class TrainCommand(NamedTuple):
    """The train command makes the estimator that suits the data, with the options' settings, and fits it.

    Estimators are imported only then, because the other commands do without scikit-learn and Dask.
    """

    settings: dict[str, Any]
    features: FeatureOptions
    tokenizer: Tokenizer | None  # None is learnt from the data
    plain: bool
    tunes: bool
    scheduler: str | None

    def _estimator(self, kind: str, data: Source, **chosen: Any) -> Any:
        features = data.features or self.features.for_columns(data.width)
        crf = pkgutil.resolve_name(f"fastcrf{kind}")(features, **self.settings | chosen)
        crf._keeps_checkpoint = True  # until the model is safe
        return crf

    def _fit(self, crf: Any, *data: Any, validation: Validation) -> Pipeline:
        if not self.tunes:
            return pipeline_of(crf.fit(*data, validation=validation).model_)
        from .._fitting.estimators.tuning import tune

        verbose = crf.verbose
        tuned = tune(crf.set_params(verbose=False), *data, validation=validation, verbose=verbose)
        _tell_choice(tuned.tuning_)
        return pipeline_of(tuned.model_)

    def _fit_words(self, crf: Any, batches: Iterator[LabelledTokens], validation: Validation) -> Pipeline:
        """Fit words by the recipe for texts, unless their labels spell no spans, or a fit of format 2 is resumed."""
        from .._fitting.estimators.text_fit import TextFit
        from .._fitting.estimators.tuning import TextSearch

        search = TextSearch(crf.verbose, tries_thresholds=False) if self.tunes else None  # columns are tagged without
        fit = TextFit(crf, plain=False, search=search)
        read, gets_recipe = ([], False) if fit.is_old else _read_while_spans(batches)
        if not gets_recipe:
            return self._fit(crf, TokenExamples(chain(read, batches), 1), None, validation=validation)
        sentences = _as_sentences(read)
        del read
        crf.set_params(verbose=crf.verbose and not self.tunes)
        pipeline = fit.of_tokens(sentences, labelled_words(*validation) if validation else None)
        if search:
            _tell_choice(search.trials)
        return pipeline

    def _fit_tokens(self, data: Source, dev: str | None) -> Pipeline:
        batches = data.labelled_tokens()
        examples = data.examples() if batches is None else (TokenExamples(batches, data.width), None)
        if self.tokenizer and data.width > 1:
            raise ValueError(f"a tokenizer gives words alone, but the tokens have {data.width} columns: see --columns")
        crf = self._estimator(".dask:DaskCRF" if self.scheduler else ":CRF", data)
        validation = read_like(dev, data) if dev else None
        if self.scheduler and isinstance(data, ColumnSource):
            from . import cluster

            return pipeline_of(cluster.fit_columns(crf, self.scheduler, data, validation).model_)
        if batches is None or data.width > 1 or self.plain or self.features.templates:
            return self._fit(crf, *examples, validation=validation)
        return self._fit_words(crf, batches, validation)

    def fit(self, data: Source, dev: str | None) -> Pipeline:
        if self.tunes and self.settings["checkpoint"] is not None:
            raise ValueError("tune makes many fits, and so takes no checkpoint")
        if not data.has_texts:
            pipeline = self._fit_tokens(data, dev)
            return replace(pipeline, tokenizer=self.tokenizer, is_of_tokens=False) if self.tokenizer else pipeline
        examples = () if self.scheduler else data.examples()
        settings = {
            "tokenizer": self.tokenizer or "auto",
            "plain": self.plain,
            "scheme": self.settings["scheme"] or "BIO",
        }
        crf = self._estimator(".dask:DaskTextCRF" if self.scheduler else ":TextCRF", data, **settings)
        validation = read_like(dev, data, self.tokenizer) if dev else None
        if self.scheduler:
            from . import cluster

            return pipeline_of(cluster.fit_annotations(crf, self.scheduler, data, validation).model_)
        return self._fit(crf, *examples, validation=validation)
