"""The part of the layer that keeps its constraints, across devices and checkpoints."""

import warnings
import zlib
from typing import Any, Self

import torch
from torch import Tensor, nn

# In a state_dict. A checkpoint without them leaves the layer's constraints as they are.
FORBIDDEN_KEY = "_fastcrf_forbidden"
LABELS_KEY = "_fastcrf_labels"


def forbidden_by(constraints: Any, n_tags: int) -> Tensor:
    """What the constraints forbid, in one matrix: the transitions' rows, then the start, then the end."""
    allowed = [torch.asarray(part, device="cpu", copy=True) for part in constraints]
    has_shapes = [part.shape for part in allowed] == [(n_tags, n_tags), (n_tags,), (n_tags,)]
    if not has_shapes or any(part.dtype != torch.bool for part in allowed):
        raise ValueError(f"constraints must be boolean (transitions, start, end), for {n_tags} tags")
    return ~torch.vstack(allowed)


def digest_of(labels: tuple[Any, ...]) -> Tensor:
    """Their CRC-32 as booleans, which no change of a checkpoint's precision can spoil."""
    checksum = zlib.crc32(ascii(labels).encode())
    return torch.tensor([bool(checksum >> bit & 1) for bit in range(32)], device="cpu")


def warn_of_unreachable(labels: tuple[Any, ...], constraints: Any, scheme: str) -> None:
    """Under any scheme, a label that can occur is at most one step from a start, and one from an end."""
    transitions, start, end = constraints
    can_occur = (start | transitions[start].any(axis=0)) & (end | transitions[:, end].any(axis=1))
    if lost := [label for label, is_possible in zip(labels, can_occur, strict=True) if not is_possible]:
        warnings.warn(f"no sequence of these labels in the scheme {scheme} can have {lost}", stacklevel=3)


class Constrained(nn.Module):
    """The constraints are a plain attribute, because a buffer's values are lost when a model is built on "meta"."""

    transitions: nn.Parameter
    _forbidden: Tensor | None
    _labels_digest: Tensor | None = None  # with it, the constraints are saved

    def _follow_parameters(self) -> None:
        """A copy to the device in each step would wait for it."""
        if self._forbidden is not None and not self.transitions.is_meta:
            self._forbidden = self._forbidden.to(self.transitions.device)

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        super()._apply(*arguments, **options)
        self._follow_parameters()
        return self

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self._labels_digest is not None:
            destination[prefix + FORBIDDEN_KEY] = self._forbidden
            destination[prefix + LABELS_KEY] = self._labels_digest

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any, **options: Any) -> None:
        keys = prefix + FORBIDDEN_KEY, prefix + LABELS_KEY
        if all(key in state_dict for key in keys):  # `load_state_dict` passes a copy
            self._adopt_constraints(*(state_dict.pop(key).to("cpu", torch.bool, copy=True) for key in keys))
        super()._load_from_state_dict(state_dict, prefix, *arguments, **options)
        self._follow_parameters()

    def _adopt_constraints(self, forbidden: Tensor, digest: Tensor) -> None:
        n_tags = len(self.transitions)
        if forbidden.shape != (n_tags + 2, n_tags):
            raise RuntimeError(f"the checkpoint has constraints of {forbidden.shape[-1]} tags, not of {n_tags} tags")
        for own, saved in ((self._forbidden, forbidden), (self._labels_digest, digest)):
            if own is not None and not torch.equal(own.cpu(), saved):
                raise RuntimeError("the checkpoint is for other labels, another order of them, or another scheme")
        self._forbidden = forbidden
        self._labels_digest = digest
