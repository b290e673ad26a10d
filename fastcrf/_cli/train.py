"""fastcrf train"""

import os
import time
import warnings
from typing import Any

import click

from .._core.strings import shown
from .._data.tokenizer import Tokenizer
from .._fitting.checkpoint import remove_checkpoint
from .._labels.schemes import SCHEMES
from .._model import Model, replace
from . import options
from .expectation import Expectation
from .features import FeatureOptions
from .fitting import TrainCommand
from .options import DataOptions
from .output import check_model_path, say
from .sources import open_source
from .sources.tokens import ColumnSource

MOST_LABELS_SHOWN = 20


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
@click.option("--tune", is_flag=True, help="Choose c1, c2, and a bias or a threshold, on --dev or by cross-validation.")
@click.option("--plain", is_flag=True, help="Make one fit on the data as given, which is quicker and less accurate.")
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
    plain: bool,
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
        ("--tune", tune, "one machine, and not --scheduler", not scheduler),
        ("--templates", templates, "--format columns or annotations", has_words),
        ("--scheduler", scheduler, "DATA to be a file", os.path.isfile(path) or os.path.isdir(path)),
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
        options.check_needs(
            ("--scheduler", scheduler, "a column file or annotations", data.has_texts or isinstance(data, ColumnSource))
        )
        command = TrainCommand(settings | {"verbose": not quiet}, features, chosen_tokenizer, plain, tune, scheduler)
        fitted = command.fit(data, dev)
    parameters = fitted.scorer.parameters
    Model(replace(fitted, trained_on=data.trained_on())).save(output)
    if settings["checkpoint"]:
        remove_checkpoint(settings["checkpoint"])
    if summary := data.summary():
        say(summary)
    _tell_labels(parameters.labels)
    if not quiet:
        sizes = f"{len(parameters.labels)} labels and {parameters.structure.size:,} weights"
        say(f"saved {shown(output)}, with {sizes}, after {time.perf_counter() - began:.1f} s")
