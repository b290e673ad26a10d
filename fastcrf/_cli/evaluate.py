"""fastcrf eval"""

import json
import warnings
from typing import Any, NamedTuple

import click

from .. import metrics
from .._data.annotations.reading import Annotations
from .._data.columns.model_columns import ModelColumns
from .._data.columns.token_file import Column, FileOptions, Labelled
from .._data.json_file import JsonFile, JsonKeys, locating_errors
from .._data.labelled import LabelledFile
from .._data.opening import warn_of_first_rows
from .._labels import scoring
from .._labels.entities import spans_in_text
from .._model import Model
from . import options
from .output import echo, shown


class Outcome(NamedTuple):
    """What `metrics` takes, and what is printed below its table."""

    X: list[Any]
    gold: list[list[Any]]
    predicted: list[list[Any]]
    sizes: dict[str, int]
    scores: dict[str, float]


def _read_columns(
    data: LabelledFile, usual: ModelColumns, columns: list[Column] | None, label: Column | None
) -> list[Labelled]:
    with data.open_columns() as file:
        fields, label_field = usual.choose(file, columns, label)
        if label_field is None:
            raise ValueError(f"{file.name} seems to have no gold labels. If it does, name their column with --label")
        warn_of_first_rows(file)
        file.check_choice(fields, label_field, columns_given=True, label_given=label is not None)
        return list(data.sentences(file, fields, label_field))


def _warn_of_unknown(gold: list[str], known: list[Any]) -> None:
    names = set(map(str, known))
    unknown = [label for label in gold if label not in names]
    if len(unknown) > len(gold) / 2:
        warnings.warn(f"the model lacks most gold labels, such as {unknown[0]!r}: check --label", stacklevel=1)


def _on_tokens(model: Model, X: list[Any], y: list[Any], n_jobs: int) -> Outcome:
    predicted = [list(map(str, row)) for row in model.predict(X, n_jobs=n_jobs)]
    gold = [[label if isinstance(label, str) else None for label in labels] for labels in y]
    known = [label for labels in gold for label in labels if label is not None]
    _warn_of_unknown(known, list(model.labels))
    pairs = scoring.known_only(list(zip(gold, predicted, strict=True)))
    scores = scoring.summary([true for true, _ in pairs], [guess for _, guess in pairs])
    return Outcome(X, gold, predicted, {"sequences": len(X), "tokens": len(known)}, scores)


def _on_texts(model: Model, given: Annotations, tokenizer: str | None, n_jobs: int) -> Outcome:
    texts = given.texts
    gold = list(map(spans_in_text, texts, given.spans, range(len(texts))))
    found = model.predict_entities(texts, tokenizer=tokenizer, n_jobs=n_jobs)
    predicted = [[(start, end, str(label)) for start, end, label, *_ in entities] for entities in found]
    _warn_of_unknown([span.label for spans in gold for span in spans], model._spelling.kinds)
    scores = scoring.span_summary(scoring.span_pairs(gold, predicted))
    return Outcome(texts, gold, predicted, {"texts": len(texts), "spans": sum(map(len, gold))}, scores)


def _describe(error: dict[str, Any]) -> str:
    sides = [side for side in ("true", "predicted") if error[side]]
    spans = ", ".join(f"{side} {shown(error[side][2])} {error[f'{side}_text']!r}" for side in sides)
    return f"{error['kind']:11}  {spans}\n{'':11}  {shown(' '.join(error['context'].split()))}"


def _print(outcome: Outcome, as_json: bool, n_errors: int | None) -> None:
    X, gold, predicted, sizes, scores = outcome
    errors = metrics.errors(X, gold, predicted) if n_errors else []
    if as_json:
        by_kind = scoring.count_spans(scoring.compare(gold, predicted, None).spans)
        labels = {kind: counts.scores() for kind, counts in by_kind.items()}
        echo(json.dumps(sizes | scores | {"labels": labels} | ({"errors": errors[:n_errors]} if n_errors else {})))
        return
    echo(f"{metrics.report(gold, predicted)}\n\n{', '.join(f'{size:,} {name}' for name, size in sizes.items())}")
    for name, score in scores.items():
        echo(f"{name:18} {score:.4f}")
    if n_errors:
        echo("\n".join([f"\n{len(errors[:n_errors]):,} of {len(errors):,} errors", *map(_describe, errors[:n_errors])]))


@click.command("eval")
@click.argument("model_path", metavar="MODEL")
@click.argument("path", metavar="DATA")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as one JSON object.")
@click.option("--errors", "n_errors", type=click.IntRange(1), metavar="N", help="Also show the first N errors.")
@options.data_format
@options.columns
@options.label
@options.file_options
@options.tokenizer
@options.units
@options.convert_labels
@options.n_jobs
def evaluate(
    model_path: str,
    path: str,
    as_json: bool,
    n_errors: int | None,
    format: str,
    columns: list[Column] | None,
    label: Column | None,
    reading: FileOptions,
    tokenizer: str | None,
    units: str | None,
    convert: bool,
    n_jobs: int,
) -> None:
    """Score a model against a file's gold labels or spans. Labels spell spans as conlleval reads them."""
    model, usual = options.load_for_files(model_path, format, bool(columns) or label is not None)
    scheme = model._parameters.scheme if convert else None
    if convert and not scheme:
        raise ValueError("--convert-labels needs a model that was trained with a scheme")
    given = (
        JsonFile(path, reading, JsonKeys.of(columns, label), units, scheme).read() if format == "annotations" else None
    )
    options.check_needs(
        ("--tokenizer", tokenizer, "annotated texts", isinstance(given, Annotations)),
        ("--units", units, "annotated texts", isinstance(given, Annotations)),
    )
    if isinstance(given, Annotations):
        with locating_errors(given.places):
            outcome = _on_texts(model, given, tokenizer, n_jobs)
    elif given:
        with locating_errors(given.places):
            outcome = _on_tokens(model, given.X, given.y, n_jobs)
    else:
        data = LabelledFile(path, reading, bool(usual), scheme, usual.may_split if usual else None)
        with data.locating_errors():
            pairs: list[Any] = _read_columns(data, usual, columns, label) if usual else list(data.instances())
            outcome = _on_tokens(model, [pair[0] for pair in pairs], [pair[1] for pair in pairs], n_jobs)
    _print(outcome, as_json, n_errors)
