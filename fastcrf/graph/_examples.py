"""Graphs with their labels."""

import numbers
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array
from .._core.checks import as_array, is_iterable, is_masked
from .._core.limits import MAX_VALUE
from .._labels.coding import Label, LabelCoder
from ._graph import Graph, iterate_graphs
from ._weights import FactorSignature, WeightLayout

MISSING = object()


class LabelledGraph(NamedTuple):
    number: int  # its place in X
    graph: Graph
    gold: Array  # N: a label's number, or -1


def _is_unknown(label: Any) -> bool:
    return label is None or (isinstance(label, numbers.Integral) and label == -1)


def _code_labels(given: Any, graph: Graph, number: int, coder: LabelCoder) -> Array:
    if is_masked(given):
        raise ValueError(f"graph {number}: its labels have masked entries. Mark those with -1, as with .filled(-1)")
    labels = np.asarray(given) if getattr(given, "dtype", None) is not None else np.array(given, object)
    if labels.shape not in (graph.shape, graph.node_features.shape[:1]):
        raise ValueError(f"graph {number} has the shape {graph.shape}, but its labels have the shape {labels.shape}")
    # An image has few different labels, so each is looked at once.
    listed, places = (labels.ravel(), ...) if labels.dtype == object else np.unique(labels.ravel(), return_inverse=True)
    codes = np.empty(len(listed), np.int32)
    for at, label in enumerate(listed.tolist()):
        try:
            codes[at] = -1 if _is_unknown(label) else coder.label_code(label)
        except ValueError as error:
            raise ValueError(
                f"graph {number}, node {at if places is ... else np.argmax(places == at)}: {error}"
            ) from None
    return codes[places]


def label_graphs(X: Any, y: Any, coder: LabelCoder) -> Iterator[LabelledGraph]:
    """Yield each graph with its labels, which are in the coder's own numbering."""
    if isinstance(y, str | bytes) or not is_iterable(y):
        raise ValueError(f"y is a {type(y).__name__}, but it must hold an array of labels for each graph")
    for number, (graph, labels) in enumerate(zip_longest(iterate_graphs(X), y, fillvalue=MISSING)):
        if not isinstance(graph, Graph) or labels is MISSING:
            raise ValueError(f"graph {number} is in {'y but not in X' if graph is MISSING else 'X but not in y'}")
        yield LabelledGraph(number, graph, _code_labels(labels, graph, number, coder))


def _as_node_weights(given: Any, shape: tuple[int, int]) -> Array:
    weights = as_array(given, "node_weights", "biuf")
    if weights.shape != shape or not np.abs(weights).max() <= MAX_VALUE:
        wanted = f"finite numbers of the shape {shape}, a row for each feature and a column for each sorted label"
        raise ValueError(f"node_weights must be {wanted}. Its shape is {weights.shape}")
    return weights.astype(np.float32)


def read_examples(X: Any, y: Any, node_weights: Any) -> tuple[tuple[Label, ...], WeightLayout, list[LabelledGraph]]:
    """Read training data, and give its sorted labels, the layout of the weights, and the labelled graphs.

    A graph that has no label is left out, since its loss is 0.
    """
    coder = LabelCoder()
    examples = list(label_graphs(X, y, coder))
    if not coder.labels:
        raise ValueError("there is nothing to train on: no node has a label")
    labels = tuple(sorted(coder.labels))
    if len(labels) == 1 and any(example.gold.min(initial=0) < 0 for example in examples):
        problem = f"-1 means that a label is unknown, so only the class {labels[0]!r} is left to learn"
        raise ValueError(f"{problem}. Write two classes as 0 and 1")
    ranks = {label: rank for rank, label in enumerate(labels)}
    recode = np.array([*map(ranks.get, coder.labels), -1], np.int32)  # -1 picks the last, and so stays
    signatures: dict[str, FactorSignature] = {}
    for example in examples:
        for name, factors in example.graph.factors.items():
            signatures.setdefault(name, FactorSignature.of(factors))
    n_features = examples[0].graph.node_features.shape[1]
    fixed = None if node_weights is None else _as_node_weights(node_weights, (n_features, len(labels)))
    layout = WeightLayout(len(labels), n_features, signatures, fixed)
    if not layout.size:
        raise ValueError("there is nothing to train: node_weights is given, and no graph has factors")
    for number, graph, _ in examples:
        layout.check(graph, number)
    return labels, layout, [each._replace(gold=recode[each.gold]) for each in examples if (each.gold >= 0).any()]
