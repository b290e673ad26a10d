"""fastcrf inspect"""

import heapq
from collections import defaultdict
from collections.abc import Iterable

import click
import numpy as np

from .._core.strings import shown
from .._data.columns import conllu
from .._data.columns.trained_on import TrainedKeys
from .._kernels.contract.text import ChainFactor
from .._loading import load_chain
from .._model import Pipeline, pipeline_of
from .output import echo


def _section(title: str, weights: Iterable[tuple[float, str]], top: int) -> list[str]:
    rows = heapq.nlargest(top, weights, key=lambda row: abs(row[0]))
    return ["", title, *(f"{weight:+10.4f}  {name}" for weight, name in sorted(rows, reverse=True))] if rows else []


def _text_summary(pipeline: Pipeline) -> list[str]:
    """Describe those of the parts for whole texts that the model has."""
    lines = []
    if cuts := pipeline.segmenting:
        ends = {"blank lines": cuts.at_paragraphs, "line breaks": cuts.at_lines, "full stops": cuts.at_stops}
        used = ", ".join(name for name, is_used in ends.items() if is_used)
        lines += [f"sentences   {f'end at {used}' if used else 'are whole texts'}"]
    if pipeline.scorer.context:
        lines += ["context     other mentions in the same text"]
    if pipeline.inner:
        kinds = (" ".join(map(shown, chain.spelling.kinds)) for chain in pipeline.layers.chains)
        lines += [f"layers      {len(pipeline.layers.chains)}: {' > '.join(kinds)}"]
    if (temperature := pipeline.scorer.adjustment.temperature) != 1:
        lines += [f"temperature {temperature:.3g}"]
    if pipeline.threshold is not None:
        lines += [f"threshold   {pipeline.threshold:g}"]
    return lines


def _summary(pipeline: Pipeline) -> list[str]:
    features = pipeline.scorer.features
    labels, scheme, structure, weights = pipeline.scorer.parameters
    lines = [
        f"input       {features.encoder.kind}",
        f"labels      {len(labels)}: {' '.join(map(shown, labels))}",
        f"scheme      {scheme or 'none'}",
        f"attributes  {sum(map(features.n_attributes, ChainFactor)):,}",
        f"weights     {np.count_nonzero(weights):,} that are not 0",
    ]
    if (bias := structure.bias) is not None:
        amounts = (f"{shown(label)}={amount:g}" for label, amount in zip(labels, bias, strict=True) if amount)
        lines += [f"bias        {' '.join(amounts)}"]
    if tokenizer := pipeline.tokenizer:
        lines += [f"tokenizer   {tokenizer.kind if tokenizer.pattern is None else shown(tokenizer.pattern)}"]
    lines += _text_summary(pipeline)
    source = pipeline.trained_on
    if isinstance(source, TrainedKeys):
        lines += [f"{title:11} {shown(key)}" for title, key in zip(("columns", "label"), source, strict=True) if key]
    elif source:
        chosen = source.names if source.names else [*source.columns, source.label]
        *columns, label = (
            conllu.FIELDS[column] if source.conllu and isinstance(column, int) else shown(column) for column in chosen
        )
        lines += [f"columns     {','.join(columns)}", f"label       {label}"]
    if templates := features.templates:
        lines += ["", "Templates", f"  names: {' '.join(templates.names)}"]
        lines += [f"  {shown(template)}" for template in templates.templates]
    return lines


@click.command()
@click.argument("model_path", metavar="MODEL")
@click.option("--top", default=10, show_default=True, type=click.IntRange(0), help="Weights to list in each section.")
def inspect(model_path: str, top: int) -> None:
    """Describe a model, and list its strongest weights."""
    model = load_chain(model_path)
    names = {label: shown(label) for label in model.labels}
    transitions = model.transitions
    listed = list(names.values())
    strongest = np.argsort(-np.nan_to_num(np.abs(transitions), posinf=-1), axis=None)[:top]
    steps = [
        (transitions[i, j], f"{listed[i]} -> {listed[j]}") for i, j in zip(*divmod(strongest, len(names)), strict=True)
    ]
    lines = _summary(pipeline_of(model)) + _section("Transitions", [step for step in steps if step[0] > -np.inf], top)
    edges = model.edge_weights().items()
    lines += _section("Edges", ((w, f"{names[i]} -> {names[j]}  {shown(name)}") for (name, i, j), w in edges), top)
    by_label = defaultdict(list)
    for (attribute, label), weight in model.state_weights().items():
        by_label[label].append((weight, shown(attribute)))
    for label, name in names.items():
        lines += _section(f"Attributes of {name}", by_label[label], top)
    echo("\n".join(lines))
