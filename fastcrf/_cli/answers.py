"""What `fastcrf tag` can add to labels, whatever the data's format."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import split_runs
from .._data.columns.token_file import as_cell
from .._kernels.contract.chain import Answer, Query
from .._model.chain import Chain, SequenceBatch


class Request(NamedTuple):
    confidence: bool
    top_k: int | None
    spans: bool
    jsonl: bool

    def ask(self, chain: Chain, batch: SequenceBatch) -> Answer:
        spans = chain.spelling.rules if self.spans else None
        return chain.answer(batch, Query(path=True, marginals=self.confidence, spans=spans))


def label_names(chain: Chain, request: Request, quote: Callable[[str], str] = as_cell) -> list[str]:
    """Write each label as a cell of the output."""
    return [str(label) if request.jsonl else quote(str(label)) for label in chain.labels]


def confidences(answer: Answer) -> list[float] | None:
    """List the probability of each token's label."""
    if answer.marginals is None:
        return None
    return answer.marginals[np.arange(len(answer.path)), answer.path].astype(float).round(6).tolist()


def records(
    chain: Chain, request: Request, batch: SequenceBatch, answer: Answer, words: list[list[str]] | None
) -> list[dict[str, Any]]:
    """Make an object of the answers for each sequence."""
    fields: dict[str, list[Any]] = {"labels": chain.name(answer.path, batch)}
    if request.confidence:
        fields["confidence"] = split_runs(confidences(answer), batch.bounds)
    if request.spans:
        fields["spans"] = [[span._asdict() for span in spans] for spans in chain.spelling.list_spans(answer)]
        if words:
            for own_words, spans in zip(words, fields["spans"], strict=False):
                for span in spans:
                    span["text"] = " ".join(own_words[span["start"] : span["end"]])
    if request.top_k:
        fields["top_k"] = [
            [{"labels": labels, "log_prob": log_prob} for labels, log_prob in ranked]
            for ranked in chain.top_k(batch, request.top_k)
        ]
    return [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]
