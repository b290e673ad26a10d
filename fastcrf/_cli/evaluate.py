"""fastcrf eval"""

import json
import warnings
from typing import Any

import click

from .. import metrics
from .._columns import Column, Tokens
from .._model import Model
from . import data


def _read_columns(
    model: Model,
    width: int,
    path: str,
    encoding: str,
    columns: list[Column] | None,
    label: Column | None,
    scheme: str | None,
) -> list[tuple[Tokens, list[str]]]:
    with data.open_columns(path, encoding) as file:
        data.require_tokens(file)
        chosen, label_index = data.model_columns(model, width, file, columns, label)
        if label_index is None:
            raise ValueError(f"{file.name} seems to have no gold labels. If it does, name their column with --label")
        return list(data.labelled_sentences(file, chosen, label_index, scheme))


@click.command("eval")
@click.argument("model_path", metavar="MODEL")
@click.argument("path", metavar="DATA")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as one JSON object.")
@data.format_option
@data.columns_option
@data.label_option
@data.encoding_option
@data.convert_option
@data.jobs_option
def evaluate(
    model_path: str,
    path: str,
    as_json: bool,
    format: str,
    columns: list[Column] | None,
    label: Column | None,
    encoding: str,
    convert: bool,
    n_jobs: int,
) -> None:
    """Score a model against a file's gold labels. Spans follow conlleval."""
    model, encoder = data.load_for_text(model_path, format, bool(columns) or label is not None)
    scheme = model._parameters.scheme if convert else None
    if convert and not scheme:
        raise ValueError("--convert-labels needs a model that was trained with a scheme")
    with data.in_file_terms(path, encoding, bool(encoder)):
        pairs: list[Any] = (
            _read_columns(model, encoder.n_columns, path, encoding, columns, label, scheme)
            if encoder
            else [example[:2] for example in data.labelled_examples(path, encoding, scheme)]
        )
        predicted = model.predict([tokens for tokens, _ in pairs], n_jobs=n_jobs)
    gold, predicted = [labels for _, labels in pairs], [list(map(str, row)) for row in predicted]
    n_tokens, known = sum(map(len, gold)), set(map(str, model.labels))
    unknown = [each for row in gold for each in row if each not in known]
    if len(unknown) > n_tokens / 2:
        warnings.warn(f"the model lacks most gold labels, such as {unknown[0]!r}: check --label", stacklevel=1)
    scores = metrics._summary(gold, predicted)
    if as_json:
        click.echo(json.dumps({"sequences": len(gold), "tokens": n_tokens, **scores}))
        return
    click.echo(f"{metrics.report(gold, predicted)}\n\n{len(gold):,} sequences, {n_tokens:,} tokens")
    for name, score in scores.items():
        click.echo(f"{name:18} {score:.4f}")
