"""fastcrf train"""

import os
import pkgutil
import time
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import click

from .._core.strings import shown
from .._data.annotations.records import TrainedKeys
from .._data.columns.model_columns import ModelColumns, TrainedColumns
from .._data.tokenizer import Tokenizer
from .._fitting.checkpoint import remove_checkpoint
from .._fitting.texts.alignment import AnnotatedTexts
from .._labels.schemes import SCHEMES
from .._model import Model, pipeline_of
from . import options
from .expectation import Expectation
from .features import FeatureOptions
from .options import DataOptions
from .output import check_model_path, say
from .sources import Source, open_source
from .sources.tokens import ColumnSource

MOST_LABELS_SHOWN = 20


class TrainCommand(NamedTuple):
    """The train command makes an estimator with the options' settings, and fits it."""

    settings: dict[str, Any]
    tunes: bool

    def estimator(self, kind: str, **chosen: Any) -> Any:
        """Make an estimator. It is imported only now, because the other commands do without scikit-learn and Dask."""
        crf = pkgutil.resolve_name(f"fastcrf{kind}")(**self.settings | chosen)
        crf._keeps_checkpoint = True  # until the model is safe
        return crf

    def fit(self, crf: Any, *data: Any, validation: Any) -> Any:
        if not self.tunes:
            return crf.fit(*data, validation=validation)
        from .._fitting.estimators.tuning import tune

        verbose = crf.verbose
        tuned = tune(crf.set_params(verbose=False), *data, validation=validation, verbose=verbose)
        best = max(tuned.tuning_, key=lambda trial: trial["score"])
        chosen = ", ".join(f"{name} {best[name]:g}" for name in ("c1", "c2", "bias") if best[name] is not None)
        say(f"chose {chosen}, which scored {best['score']:.4f} on held-out data")
        return tuned


def _read_dev(path: str, like: Source, crf: Any) -> tuple[list[Any], list[Any]]:
    """Read the validation set, whose columns or keys are found as those of a test set would be."""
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
            AnnotatedTexts.read(X, y)
    return X, y


def _fit(
    command: TrainCommand,
    features: FeatureOptions,
    data: Source,
    dev: str | None,
    scheduler: str | None,
    tokenizer: Tokenizer | None,
) -> Any:
    """Train the estimator that suits the data."""
    X, y, sample_weight = data.training_data()
    if tokenizer and data.width > 1:
        raise ValueError(f"a tokenizer gives words alone, but the tokens have {data.width} columns: see --columns")
    chosen = {"features": data.features or features.for_columns(data.width)}
    if data.has_texts:
        scheme = command.settings["scheme"] or "BIO"
        crf = command.estimator(":TextCRF", **chosen, tokenizer=tokenizer or "auto", scheme=scheme)
    else:
        crf = command.estimator(".dask:DaskCRF" if scheduler else ":CRF", **chosen)
    validation = _read_dev(dev, data, crf) if dev else None
    if scheduler and isinstance(data, ColumnSource):
        from . import cluster

        return cluster.fit_file(crf, scheduler, data, validation)
    return command.fit(crf, X, y, sample_weight, validation=validation)


def _tell_labels(labels: tuple[Any, ...]) -> None:
    more = " ..." if len(labels) > MOST_LABELS_SHOWN else ""
    say(f"{len(labels)} label(s): {' '.join(map(shown, labels[:MOST_LABELS_SHOWN]))}{more}")
    if len(labels) == 1:
        warnings.warn("every token has the same label, so there is nothing to learn", stacklevel=1)


@click.command()
@click.argument("path", metavar="DATA")
@click.option("--output", "-o", required=True, metavar="MODEL", help="Where to save the model.")
@click.option("--dev", metavar="DATA", help="A validation set, scored after each iteration.")
@click.option("--templates", metavar="FILE", help="Feature templates, one a line. By default, ones for any language.")
@click.option("--lexicon", "lexicons", multiple=True, metavar="NAME=FILE", help="Words or phrases, one a line.")
@click.option("--vectors", metavar="NAME_OR_FILE", help="Word vectors: a text file, or a Hugging Face model.")
@click.option("--tune", is_flag=True, help="Choose c1, c2 and the bias of O, on --dev or by cross-validation.")
@options.data_options
@options.tokenizer
@click.option("--tokenizer-pattern", metavar="REGEX", help="Make each match of this regular expression a token.")
@options.units
@click.option("--algorithm", default="auto", show_default=True, help="auto, lbfgs, sgd, adam, ap, pa or arow.")
@click.option("--c1", type=float, help="The L1 penalty, which makes a model smaller. By default 0.")
@click.option("--c2", type=float, help="The L2 penalty. By default 0.1.")
@click.option("--max-iter", type=int, help="The most iterations or epochs.")
@click.option("--tol", type=float, help="Stop when the objective falls by less than this share.")
@click.option("--min-count", default=1, help="Drop attributes that occur less often.")
@click.option("--all-states", is_flag=True, help="Give every attribute a weight for every label.")
@click.option("--scheme", type=click.Choice(list(SCHEMES)), help="Forbid invalid label sequences.")
@options.convert_labels
@click.option("--patience", type=int, help="Stop after so many iterations without a better --dev score.")
@click.option("--random-state", default=0, help="The seed.")
@click.option("--checkpoint", metavar="FILE", help="Keep progress here, and resume from it if it exists.")
@click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster, whose workers can all read DATA.")
@options.n_jobs
@click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
def train(
    path: str,
    output: str,
    dev: str | None,
    templates: str | None,
    lexicons: tuple[str, ...],
    vectors: str | None,
    tune: bool,
    reading: DataOptions,
    tokenizer: str | None,
    tokenizer_pattern: str | None,
    convert: bool,
    scheduler: str | None,
    quiet: bool,
    **settings: Any,
) -> None:
    """Train a model on annotated texts, a column file, CoNLL-U, a sheet, or CRFsuite's text format.

    It says which columns it has taken. Only a model or an empty file is replaced by the new model.
    """
    began = time.perf_counter()
    has_words = reading.format != "crfsuite"
    options.check_needs(
        ("--convert-labels", convert, "--scheme", settings["scheme"]),
        ("--patience", settings["patience"] is not None, "--dev", dev),
        ("--lexicon", lexicons, "--format columns or annotations", has_words),
        ("--vectors", vectors, "--format columns or annotations", has_words),
        ("--vectors", vectors, "one machine, and not --scheduler", not scheduler),
        ("--tune", tune, "one machine, and not --scheduler", not scheduler),
        ("--templates", templates, "--format columns or annotations", has_words),
        ("--scheduler", scheduler, "DATA to be a file", os.path.isfile(path)),
        ("a tokenizer", tokenizer or tokenizer_pattern, "--format columns or annotations", has_words),
        ("--tokenizer-pattern", tokenizer_pattern is not None, "no --tokenizer beside it", not tokenizer),
    )
    read_paths = [path, dev, settings["checkpoint"], templates, vectors, *(each.partition("=")[2] for each in lexicons)]
    if os.path.realpath(output) in [os.path.realpath(each) for each in read_paths if each]:
        raise ValueError(f"{output} is an input, and the model would overwrite it")
    check_model_path(output)
    has_tokenizer = tokenizer or tokenizer_pattern is not None
    chosen_tokenizer = Tokenizer(tokenizer or "words", pattern=tokenizer_pattern) if has_tokenizer else None
    features = FeatureOptions.read(templates, lexicons, vectors)
    reading = reading._replace(scheme=settings["scheme"] if convert else None)
    with open_source(path, reading, Expectation(has_macros=features.has_macros)) as data, data.locating_errors():
        options.check_needs(("--scheduler", scheduler, "a column file", isinstance(data, ColumnSource)))
        model = _fit(
            TrainCommand(settings | {"verbose": not quiet}, tune), features, data, dev, scheduler, chosen_tokenizer
        ).model_
    fitted = pipeline_of(model)
    parameters = fitted.scorer.parameters
    Model(replace(fitted, tokenizer=chosen_tokenizer or fitted.tokenizer, trained_on=data.trained_on())).save(output)
    if settings["checkpoint"]:
        remove_checkpoint(settings["checkpoint"])
    if summary := data.summary():
        say(summary)
    _tell_labels(parameters.labels)
    if not quiet:
        sizes = f"{len(parameters.labels)} labels and {parameters.structure.size:,} weights"
        say(f"saved {shown(output)}, with {sizes}, after {time.perf_counter() - began:.1f} s")
