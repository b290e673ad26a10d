"""Checks of a layer's labels, and of the values in tensors, which wait for the device."""

import warnings
from collections.abc import Callable, Mapping, Set
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .._labels.coding import check_labels
from ._exporting import is_exporting


def ordered_labels(labels: Any) -> tuple[Any, ...]:
    if isinstance(labels, Mapping | Set):
        raise ValueError(f"labels must be a list in the order of their tags, not a {type(labels).__name__}")
    return check_labels(labels)


def refuse(is_wrong: Tensor, problem: str, detail: Callable[[int, int], str] = lambda *_: "") -> None:
    """Raises ValueError for the first token that `is_wrong`, which is B x T.

    `detail(sequence, token)` adds to the place that the message names. A compiled graph can only assert, and an
    exported one cannot check at all.
    """
    if is_exporting() or is_wrong.is_meta:
        return
    if torch.compiler.is_compiling():
        torch._assert_async(~is_wrong.any(), problem)
    elif is_wrong.any():
        sequence, token = is_wrong.nonzero()[0].tolist()
        raise ValueError(f"sequence {sequence}{detail(sequence, token)}: {problem}")


def require_paths(mask: Tensor, tags: Tensor) -> None:
    refuse(mask & (tags < 0), "every tag sequence is forbidden, or a score is NaN or +inf")


def warn_of_forbidden_step(tags: Tensor, mask: Tensor, forbidden: Tensor, labels: tuple[Any, ...] | None) -> None:
    """Names the first step of the tags (B x T) that is `forbidden`, as _constraints.py lays that out."""
    *steps, at_start, at_end = forbidden.tolist()
    names = [repr(label) for label in labels] if labels else [f"the tag {tag}" for tag in range(len(steps))]
    for sequence, (row, is_on) in enumerate(zip(tags.tolist(), mask.tolist(), strict=True)):
        chain = [(token, tag) for token, tag in enumerate(row) if is_on[token]]
        faults = [(token, f"{names[tag]} at the start") for token, tag in chain[:1] if at_start[tag]]
        faults += [
            (token, f"{names[tag]} after {names[before]}")
            for (_, before), (token, tag) in pairwise(chain)
            if steps[before][tag]
        ]
        faults += [(token, f"{names[tag]} at the end") for token, tag in chain[-1:] if at_end[tag]]
        if faults:
            token, fault = faults[0]
            advice = "Are the tags in another scheme, or did truncation cut a span?"
            message = f"sequence {sequence}, token {token}: the constraints forbid {fault}, so the loss is infinite"
            warnings.warn(f"{message}. {advice}", stacklevel=6)
            return
