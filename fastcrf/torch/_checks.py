"""Checks of a layer's labels, and of the values in tensors, which wait for the device."""

from collections.abc import Callable, Mapping, Set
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
    """Raise ValueError for the first token that `is_wrong`, which is B x T.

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


def refuse_forbidden_steps(tags: Tensor, mask: Tensor, forbidden: Tensor, labels: tuple[Any, ...] | None) -> None:
    """Raise ValueError for the first step of the tags (B x T) that is `forbidden`, as _constraints.py lays that out."""
    n_tags = forbidden.shape[1]
    tags = tags.clamp(0, n_tags - 1)  # where the mask is off, a tag may be any integer
    positions = torch.arange(tags.shape[1], device=tags.device)
    latest = torch.where(mask, positions, -1).cummax(1).values  # the last token that is on, up to each position
    before = torch.nn.functional.pad(latest, (1, 0), value=-1)[:, :-1]
    previous = torch.where(before < 0, n_tags, tags.gather(1, before.clamp(min=0)))  # the start's row is `n_tags`
    is_bad_step = forbidden[previous, tags]
    is_bad_end = (positions == latest[:, -1:]) & forbidden[-1][tags]

    def name(tag: Tensor) -> str:
        return repr(labels[int(tag)]) if labels else f"the tag {int(tag)}"

    def describe(sequence: int, token: int) -> str:
        if not is_bad_step[sequence, token]:
            place = "at the end"
        elif before[sequence, token] < 0:
            place = "at the start"
        else:
            place = f"after {name(previous[sequence, token])}"
        return f", token {token} has {name(tags[sequence, token])} {place}"

    problem = (
        "the constraints forbid that step, so the loss is infinite. fastcrf.convert_labels mends labels of another "
        "scheme, and align_labels(..., names=labels, scheme=scheme) also mends spans that lost a word"
    )
    refuse(mask & (is_bad_step | is_bad_end), problem, describe)
