"""fastcrf train"""

import os
import time
from importlib import import_module
from typing import Any

import click

from .._columns import Column, open_bytes, read_lines, unzip
from .._features.templates import Templates
from .._model import Model, Source
from .._schemes import SCHEMES
from .._storage import check_writable
from . import data


def _read_lexicon(given: str) -> tuple[str, list[str]]:
    name, equals, path = given.partition("=")
    if not equals:
        raise ValueError(f"--lexicon takes NAME=FILE, not {given!r}")
    with open_bytes(path) as file:
        lines = [line for block in read_lines(file, path, None) for line in block.text.decode().split("\n")]
    return name, [word for line in lines if (word := line.strip())]


def _read_dev(path: str, encoding: str, source: Source, scheme: str | None) -> tuple[list[Any], list[Any]]:
    with data.in_file_terms(path, encoding), data.open_columns(path, encoding) as file:
        data.require_tokens(file)
        if file.n_columns != source.n_columns:
            raise ValueError(f"{path} has {file.n_columns} column(s), but the training data has {source.n_columns}")
        pairs = list(data.labelled_sentences(file, list(source.columns), source.label, scheme))
    return [tokens for tokens, _ in pairs], [labels for _, labels in pairs]


def _fit_columns(
    crf: Any,
    path: str,
    dev: str | None,
    encoding: str,
    scheme: str | None,
    columns: list[Column] | None,
    label: Column | None,
    scheduler: str | None,
) -> Source:
    with data.open_columns(path, encoding) as file:
        data.require_tokens(file)
        chosen, label_index = file.choose(columns, ... if label is None else label)
        assert label_index is not None
        source = Source(file.is_conllu, file.n_columns, tuple(chosen), label_index)
        validation = _read_dev(dev, encoding, source, scheme) if dev else None
        with data.in_file_terms(path, encoding):
            if scheduler:
                from . import cluster

                cluster.fit_file(crf, scheduler, path, encoding, source, scheme, validation)
            else:
                crf.fit(*unzip(data.labelled_sentences(file, chosen, label_index, scheme), 2), validation=validation)
    return source


def _fit_attributes(crf: Any, path: str, dev: str | None, encoding: str, scheme: str | None) -> None:
    validation = None
    if dev:
        with data.in_file_terms(dev, encoding, has_columns=False):
            validation = list(zip(*data.labelled_examples(dev, encoding, scheme), strict=True))[:2]
    with data.in_file_terms(path, encoding, has_columns=False):
        crf.fit(*unzip(data.labelled_examples(path, encoding, scheme), 3), validation=validation)


@click.command()
@click.argument("path", metavar="DATA")
@click.option("--output", "-o", required=True, metavar="MODEL", help="Where to save the model.")
@click.option("--dev", metavar="DATA", help="A validation set, scored after each iteration.")
@click.option("--templates", metavar="FILE", help="Feature templates, one a line. By default, ones for any language.")
@click.option("--lexicon", "lexicons", multiple=True, metavar="NAME=FILE", help="Words for member(), one a line.")
@data.format_option
@data.columns_option
@data.label_option
@data.encoding_option
@click.option("--algorithm", default="auto", show_default=True, help="auto, lbfgs, sgd, adam, ap, pa or arow.")
@click.option("--c1", type=float, help="The L1 penalty, which makes a model smaller. By default 0.")
@click.option("--c2", type=float, help="The L2 penalty. By default 0.1.")
@click.option("--max-iter", type=int, help="The most iterations or epochs.")
@click.option("--tol", type=float, help="Stop when the objective falls by less than this share.")
@click.option("--min-count", default=1, help="Drop attributes that occur less often.")
@click.option("--all-states", is_flag=True, help="Give every attribute a weight for every label.")
@click.option("--scheme", type=click.Choice(list(SCHEMES)), help="Forbid invalid label sequences.")
@data.convert_option
@click.option("--patience", type=int, help="Stop after so many iterations without a better --dev score.")
@click.option("--random-state", default=0, help="The seed.")
@click.option("--checkpoint", metavar="FILE", help="Keep progress here, and resume from it if it exists.")
@click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster, whose workers can all read DATA.")
@data.jobs_option
@click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
def train(
    path: str,
    output: str,
    dev: str | None,
    templates: str | None,
    lexicons: tuple[str, ...],
    format: str,
    columns: list[Column] | None,
    label: Column | None,
    encoding: str,
    convert: bool,
    scheduler: str | None,
    quiet: bool,
    **settings: Any,
) -> None:
    """Train a model on a column file, CoNLL-U, or CRFsuite's text format.

    By default the label is the last column and the tokens are the others; for CoNLL-U they are upos and form.
    """
    began = time.perf_counter()
    for option, is_given, needed, value in (
        ("--convert-labels", convert, "--scheme", settings["scheme"]),
        ("--patience", settings["patience"] is not None, "--dev", dev),
        ("--lexicon", lexicons, "--templates", templates),
        ("--templates", templates, "--format columns", format == "columns"),
        ("--columns", columns, "--format columns", format == "columns"),
        ("--scheduler", scheduler, "--format columns", format == "columns"),
        ("--scheduler", scheduler, "DATA to be a file", os.path.isfile(path)),
        ("--label", label is not None, "--format columns", format == "columns"),
    ):
        if is_given and not value:
            raise click.UsageError(f"{option} needs {needed}")
    check_writable(output)
    read_paths = [path, dev, settings["checkpoint"], templates, *(each.partition("=")[2] for each in lexicons)]
    if os.path.realpath(output) in [os.path.realpath(each) for each in read_paths if each]:
        raise ValueError(f"{output} is an input, and the model would overwrite it")
    features = Templates.from_file(templates, lexicons=dict(map(_read_lexicon, lexicons))) if templates else None
    scheme = settings["scheme"] if convert else None

    # The other commands do without scikit-learn and Dask.
    estimator = import_module("fastcrf.dask").DaskCRF if scheduler else import_module("fastcrf").CRF
    crf, source = estimator(features if format == "columns" else "attributes", verbose=not quiet, **settings), None
    if format == "columns":
        source = _fit_columns(crf, path, dev, encoding, scheme, columns, label, scheduler)
    else:
        _fit_attributes(crf, path, dev, encoding, scheme)
    parameters = crf.model_._parameters
    Model(parameters, source).save(output)
    if not quiet:
        sizes = f"{len(parameters.labels)} labels and {parameters.structure.size:,} weights"
        click.echo(f"saved {output}, with {sizes}, after {time.perf_counter() - began:.1f} s", err=True)
