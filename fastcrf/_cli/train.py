"""fastcrf train"""

import os
import pkgutil
import time
import warnings
from typing import Any, NamedTuple

import click

from .._core.files import check_writable
from .._data.annotations.reading import Annotations
from .._data.columns.model_columns import Source
from .._data.columns.token_file import Column, Field, FileOptions, TokenFile
from .._data.json_file import JsonFile, JsonKeys, locating_errors
from .._data.labelled import LabelledFile
from .._data.opening import warn_of_first_rows
from .._data.sequences import unzip
from .._data.tokenizer import Tokenizer
from .._features.templates import Templates
from .._fitting.alignment import Aligner
from .._fitting.checkpoint import remove_checkpoint
from .._labels.schemes import SCHEMES
from .._model import Model
from . import options
from .features import FeatureOptions
from .output import shown

MOST_LABELS_SHOWN = 20


class Trainer(NamedTuple):
    """Makes an estimator, and fits it."""

    settings: dict[str, Any]
    tunes: bool

    def estimator(self, kind: str, **chosen: Any) -> Any:
        """It is imported only now, because the other commands do without scikit-learn and Dask."""
        crf = pkgutil.resolve_name(f"fastcrf{kind}")(**self.settings | chosen)
        crf._keeps_checkpoint = True  # until the model is safe
        return crf

    def fit(self, crf: Any, *data: Any, validation: Any) -> Any:
        if not self.tunes:
            return crf.fit(*data, validation=validation)
        from .._fitting.tuning import tune

        verbose = crf.verbose
        tuned = tune(crf.set_params(verbose=False), *data, validation=validation, verbose=verbose)
        best = max(tuned.tuning_, key=lambda trial: trial["score"])
        chosen = ", ".join(f"{name} {best[name]:g}" for name in ("c1", "c2", "bias") if best[name] is not None)
        click.echo(f"chose {chosen}, which scored {best['score']:.4f} on held-out data", err=True)
        return tuned


def _read_dev(dev: LabelledFile, like: TokenFile, fields: list[Field], label: Field) -> tuple[list[Any], list[Any]]:
    with dev.locating_errors(), dev.open_columns() as file:
        if file.n_columns != like.n_columns:
            raise ValueError(f"{dev.path} has {file.n_columns} column(s), but the training data has {like.n_columns}")
        if file.names != like.names:
            raise ValueError(f"{dev.path} has the columns {file.names}, but the training data has {like.names}")
        warn_of_first_rows(file)
        pairs = list(dev.sentences(file, fields, label))
    return [tokens for tokens, _ in pairs], [labels for _, labels in pairs]


def _tell_labels(labels: tuple[Any, ...]) -> None:
    more = " ..." if len(labels) > MOST_LABELS_SHOWN else ""
    click.echo(f"{len(labels)} label(s): {' '.join(map(shown, labels[:MOST_LABELS_SHOWN]))}{more}", err=True)
    if len(labels) == 1:
        warnings.warn("every token has the same label, so there is nothing to learn: check --label", stacklevel=1)


def _fit_columns(
    trainer: Trainer,
    features: FeatureOptions,
    data: LabelledFile,
    dev: LabelledFile | None,
    columns: list[Column] | None,
    label: Column | None,
    scheduler: str | None,
    tokenizer: str | None,
) -> tuple[Any, Source]:
    with data.open_columns() as file:
        fields, label_field = file.choose(columns, ... if label is None else label)
        assert label_field is not None
        if tokenizer and len(fields) > 1:
            raise ValueError(f"--tokenizer gives words alone, but the tokens have {len(fields)} columns: see --columns")
        warn_of_first_rows(file)
        file.check_choice(fields, label_field, columns is not None, label is not None)
        crf = trainer.estimator(".dask:DaskCRF" if scheduler else ":CRF", features=features.for_columns(len(fields)))
        validation = _read_dev(dev, file, fields, label_field) if dev else None
        with data.locating_errors():
            if scheduler:
                from . import cluster

                cluster.fit_file(crf, scheduler, data, fields, label_field, validation)
            else:
                crf = trainer.fit(crf, *unzip(data.sentences(file, fields, label_field), 2), validation=validation)
        taken = ", ".join(shown(file.describe(field)) for field in fields)
        click.echo(f"tokens from column(s) {taken}; labels from column {shown(file.describe(label_field))}", err=True)
        return crf, Source.of(file, fields, label_field)


def _fit_attributes(trainer: Trainer, data: LabelledFile, dev: LabelledFile | None) -> Any:
    validation = None
    if dev:
        with dev.locating_errors():
            validation = list(zip(*dev.instances(), strict=True))[:2]
    with data.locating_errors():
        crf = trainer.estimator(":CRF", features="attributes")
        return trainer.fit(crf, *unzip(data.instances(), 3), validation=validation)


def _fit_json(
    trainer: Trainer, features: Templates | None, data: JsonFile, dev: JsonFile | None, tokenizer: str | None
) -> Any:
    """The estimator depends on what the file has."""
    given = data.read()
    held_out = dev and dev.read()
    if dev and type(held_out) is not type(given):
        raise ValueError(f"of {data.path} and {dev.path}, one has texts and spans, and the other tokens and labels")
    if isinstance(given, Annotations):
        scheme = trainer.settings["scheme"] or "BIO"
        crf = trainer.estimator(":TextCRF", features=features, tokenizer=Tokenizer(tokenizer or "words"), scheme=scheme)
        if held_out:
            with locating_errors(held_out.places):  # which `fit` could not do
                list(Aligner(crf.tokenizer, crf.scheme).align(*held_out[:2]))
    else:
        crf = trainer.estimator(":CRF", features=features)
    with locating_errors(given.places):
        return trainer.fit(crf, *given[:2], validation=held_out and held_out[:2])


@click.command()
@click.argument("path", metavar="DATA")
@click.option("--output", "-o", required=True, metavar="MODEL", help="Where to save the model.")
@click.option("--dev", metavar="DATA", help="A validation set, scored after each iteration.")
@click.option("--templates", metavar="FILE", help="Feature templates, one a line. By default, ones for any language.")
@click.option("--lexicon", "lexicons", multiple=True, metavar="NAME=FILE", help="Words or phrases, one a line.")
@click.option("--vectors", metavar="NAME_OR_FILE", help="Word vectors: a text file, or a Hugging Face model.")
@click.option("--tune", is_flag=True, help="Choose c1, c2 and the bias of O, on --dev or by cross-validation.")
@options.data_format
@options.columns
@options.label
@options.file_options
@options.tokenizer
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
    format: str,
    columns: list[Column] | None,
    label: Column | None,
    reading: FileOptions,
    tokenizer: str | None,
    units: str | None,
    convert: bool,
    scheduler: str | None,
    quiet: bool,
    **settings: Any,
) -> None:
    """Train a model on annotated texts in JSON, a column file, CoNLL-U, or CRFsuite's text format.

    Of columns, by default the label is the last column and the tokens are the others; for CoNLL-U, upos and form.
    """
    began = time.perf_counter()
    options.check_needs(
        ("--convert-labels", convert, "--scheme", settings["scheme"]),
        ("--patience", settings["patience"] is not None, "--dev", dev),
        ("--lexicon", lexicons, "--format columns or annotations", format != "crfsuite"),
        ("--vectors", vectors, "--format columns or annotations", format != "crfsuite"),
        ("--vectors", vectors, "one machine, and not --scheduler", not scheduler),
        ("--tune", tune, "one machine, and not --scheduler", not scheduler),
        ("--templates", templates, "--format columns or annotations", format != "crfsuite"),
        ("--columns", columns, "--format columns or annotations", format != "crfsuite"),
        ("--scheduler", scheduler, "--format columns", format == "columns"),
        ("--scheduler", scheduler, "DATA to be a file", os.path.isfile(path)),
        ("--label", label is not None, "--format columns or annotations", format != "crfsuite"),
        ("--tokenizer", tokenizer, "--format columns or annotations", format != "crfsuite"),
        ("--units", units, "--format annotations", format == "annotations"),
    )
    check_writable(output)
    read_paths = [path, dev, settings["checkpoint"], templates, vectors, *(each.partition("=")[2] for each in lexicons)]
    if os.path.realpath(output) in [os.path.realpath(each) for each in read_paths if each]:
        raise ValueError(f"{output} is an input, and the model would overwrite it")
    features = FeatureOptions.read(templates, lexicons, vectors)
    trainer = Trainer(settings | {"verbose": not quiet}, tune)
    scheme = settings["scheme"] if convert else None
    source = None
    if format == "annotations":
        records = JsonFile(path, reading, JsonKeys.of(columns, label), units, scheme)
        crf = _fit_json(
            trainer, features.for_columns(1), records, records._replace(path=dev) if dev else None, tokenizer
        )
    else:
        may_split = bool if features.has_macros else None  # into any number of columns
        data = LabelledFile(path, reading, format == "columns", scheme, may_split)
        dev_data = data._replace(path=dev) if dev else None
        if data.has_columns:
            crf, source = _fit_columns(trainer, features, data, dev_data, columns, label, scheduler, tokenizer)
        else:
            crf = _fit_attributes(trainer, data, dev_data)
    parameters = crf.model_._parameters
    _tell_labels(parameters.labels)
    Model(parameters, source, Tokenizer(tokenizer) if tokenizer else crf.model_._tokenizer).save(output)
    if settings["checkpoint"]:
        remove_checkpoint(settings["checkpoint"])
    if not quiet:
        sizes = f"{len(parameters.labels)} labels and {parameters.structure.size:,} weights"
        click.echo(f"saved {output}, with {sizes}, after {time.perf_counter() - began:.1f} s", err=True)
