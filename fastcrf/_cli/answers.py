"""What `fastcrf tag` can add to labels, whatever the data's format."""

import json
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._kernels.arrays import Array, bounds_of, encode_text
from .._model import Model


class Request(NamedTuple):
    confidence: bool
    top_k: int | None
    spans: bool
    jsonl: bool


def label_names(model: Model, request: Request, separator: str) -> list[str]:
    names, breaks = [str(label) for label in model.labels], {"\n", "\r", "\t", separator}
    if not request.jsonl and (broken := [name for name in names if not name or set(name) & breaks]):
        raise ValueError(f"the label {broken[0]!r} would break this file's columns: use --jsonl")
    return names


def confidences(model: Model, X: list[Any], path: Array) -> list[list[float]]:
    chosen, first = [np.zeros(0)], 0
    for piece in model._pieces(X):
        last = first + piece.bounds[-1]
        chosen.append(model._marginals(piece)[np.arange(last - first), path[first:last]])
        first = last
    values = np.concatenate(chosen).round(6).tolist()
    return [values[first:last] for first, last in pairwise(bounds_of([len(x) for x in X]).tolist())]


def records(model: Model, request: Request, X: list[Any], fields: dict[str, list[Any]]) -> bytes:
    """JSON Lines. `fields` has each sequence's labels, and any tokens and confidence."""
    if request.spans:
        fields["spans"] = [[span._asdict() for span in spans] for spans in model.predict_spans(X, n_jobs=1)]
        for words, spans in zip(fields.get("tokens", ()), fields["spans"], strict=False):
            for span in spans:
                span["text"] = " ".join(words[span["start"] : span["end"]])
    if request.top_k:
        fields["top_k"] = [
            [{"labels": labels, "log_prob": log_prob} for labels, log_prob in ranked]
            for ranked in model.predict_top_k(X, request.top_k, n_jobs=1)
        ]
    rows = (dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True))
    return encode_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
