"""fastcrf eval"""

import json
import warnings
from collections.abc import Iterable
from itertools import accumulate
from typing import Any, NamedTuple

import click

from .. import metrics
from .._core.errors import Place, Remedy
from .._core.strings import shown
from .._core.threads import map_in_order
from .._data.columns.chunks import list_sentences
from .._data.sequences import LabelledTokens
from .._labels import scoring
from .._labels.entities import spans_in_text
from .._loading import load_chain
from .._model import Model, pipeline_of
from .._model.chain import Chain, SequenceBatch
from ..chain._lattice import PATH
from . import options
from .expectation import expectation_of
from .options import DataOptions
from .output import echo
from .sources import Source, open_source


class Evaluation(NamedTuple):
    """An evaluation has what `metrics` takes, and what is printed below its table."""

    X: list[Any]
    gold: list[list[Any]]
    predicted: list[list[Any]]
    sizes: dict[str, int]
    scores: dict[str, float]


def _lacks_most(gold: list[str], known: Iterable[Any]) -> str | None:
    """Say that the model lacks most of the gold labels, if it does."""
    names = set(map(str, known))
    unknown = [label for label in gold if label not in names]
    return f"the model lacks most gold labels, such as {unknown[0]!r}" if len(unknown) > len(gold) / 2 else None


def _predict_batches(chain: Chain, batches: list[LabelledTokens], n_jobs: int) -> list[list[Any]]:
    firsts = accumulate((len(batch.labels) for batch in batches), initial=0)
    jobs = map(SequenceBatch, (batch.tokens for batch in batches), firsts)
    parts = map_in_order(lambda batch: chain.name(chain.answer(batch, PATH).path, batch), jobs, n_jobs)
    return [row for part in parts for row in part]


def _on_tokens(model: Model, source: Source, n_jobs: int) -> Evaluation:
    pipeline = pipeline_of(model)
    batches = list(source.labelled_tokens() or ()) if pipeline.scorer.context else []  # they know their documents
    if batches:
        X = [sentence for batch in batches for sentence in list_sentences(batch.tokens)]
        y = [row for batch in batches for row in batch.labels]
    else:
        X, y = source.examples().listed()
    gold = [[label if isinstance(label, str) else None for label in labels] for labels in y]
    known = [label for labels in gold for label in labels if label is not None]
    if not known:
        raise Place(source.name).error("it has no gold labels", Remedy("To name their column or key", {"label": ...}))
    if (
        (problem := _lacks_most(known, model.labels))
        and source.options.label is None
        and not source.options.table.verbatim
    ):
        remedies = Remedy("If they are in another column or key", {"label": ...}), Remedy("If not", {"verbatim": True})
        raise Place(source.name).error(problem, *remedies)
    found = _predict_batches(pipeline.chain, batches, n_jobs) if batches else model.predict(X, n_jobs=n_jobs)
    predicted = [list(map(str, row)) for row in found]
    pairs = scoring.known_only(list(zip(gold, predicted, strict=True)))
    scores = scoring.summary([true for true, _ in pairs], [guess for _, guess in pairs])
    return Evaluation(X, gold, predicted, {"sequences": len(X), "tokens": len(known)}, scores)


def _on_texts(model: Model, source: Source, tokenizer: str | None, n_jobs: int) -> Evaluation:
    texts, spans = source.examples().listed()
    gold = list(map(spans_in_text, texts, spans, range(len(texts))))
    found = model.predict_entities(texts, tokenizer=tokenizer, n_jobs=n_jobs)
    predicted = [[(start, end, str(label)) for start, end, label, *_ in entities] for entities in found]
    known = [span.label for spans in gold for span in spans if span.label is not None]
    if problem := _lacks_most(known, pipeline_of(model).layers.kinds):
        warnings.warn(f"{problem}, and those count as missed", stacklevel=1)
    scores = scoring.span_summary(scoring.span_pairs(gold, predicted))
    return Evaluation(texts, gold, predicted, {"texts": len(texts), "spans": len(known)}, scores)


def _describe(error: dict[str, Any]) -> str:
    sides = [side for side in ("true", "predicted") if error[side]]
    spans = ", ".join(f"{side} {shown(error[side][2])} {error[f'{side}_text']!r}" for side in sides)
    return f"{error['kind']:11}  {spans}\n{'':11}  {shown(' '.join(error['context'].split()))}"


def _print(evaluation: Evaluation, as_json: bool, n_errors: int | None) -> None:
    X, gold, predicted, sizes, scores = evaluation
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
@options.data_options
@options.tokenizer
@options.units
@options.convert_labels
@options.n_jobs
def evaluate(
    model_path: str,
    path: str,
    as_json: bool,
    n_errors: int | None,
    reading: DataOptions,
    tokenizer: str | None,
    convert: bool,
    n_jobs: int,
) -> None:
    """Score a model against a file's gold labels or spans. Labels spell spans as conlleval reads them."""
    model = load_chain(model_path)
    expected = expectation_of(model, model_path, reading)
    scheme = pipeline_of(model).scorer.parameters.scheme if convert else None
    if convert and not scheme:
        raise ValueError("--convert-labels needs a model that was trained with a scheme")
    with open_source(path, reading._replace(scheme=scheme), expected) as source, source.locating_errors():
        options.check_needs(("--tokenizer", tokenizer, "annotated texts", source.has_texts))
        evaluation = (
            _on_texts(model, source, tokenizer, n_jobs) if source.has_texts else _on_tokens(model, source, n_jobs)
        )
    _print(evaluation, as_json, n_errors)
