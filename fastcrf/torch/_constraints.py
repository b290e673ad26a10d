"""The part of the layer that keeps its constraints, across devices and checkpoints."""

import zlib
from typing import Any, Self

import torch
from torch import Tensor, nn

from .._core.pickling import Versioned
from ._initial import is_from_checkpoint

# In a state_dict. A checkpoint without them leaves the layer's constraints as they are.
FORBIDDEN_KEY = "_fastcrf_forbidden"
LABELS_KEY = "_fastcrf_labels"
KEYS = (FORBIDDEN_KEY, LABELS_KEY)


def forbidden_by(constraints: Any, n_tags: int) -> Tensor:
    """Mark what the constraints forbid, in one matrix: the transitions' rows, then the start, then the end."""
    allowed = [torch.asarray(part, device="cpu", copy=True) for part in constraints]
    has_shapes = [part.shape for part in allowed] == [(n_tags, n_tags), (n_tags,), (n_tags,)]
    if not has_shapes or any(part.dtype != torch.bool for part in allowed):
        raise ValueError(f"constraints must be boolean (transitions, start, end), for {n_tags} tags")
    return ~torch.vstack(allowed)


def digest_of(labels: tuple[Any, ...]) -> Tensor:
    """Compute the labels' CRC-32 as booleans, which no change of a checkpoint's precision can spoil."""
    checksum = zlib.crc32(ascii(labels).encode())
    return torch.tensor([bool(checksum >> bit & 1) for bit in range(32)], device="cpu")


def refuse_unreachable(labels: tuple[Any, ...], constraints: Any, scheme: str) -> None:
    """Raise ValueError for labels that can never occur. Any other is at most one step from a start, and from an end."""
    transitions, start, end = constraints
    can_occur = (start | transitions[start].any(axis=0)) & (end | transitions[:, end].any(axis=1))
    if lost := [label for label, is_possible in zip(labels, can_occur, strict=True) if not is_possible]:
        raise ValueError(
            f"no sequence of these labels in the scheme {scheme} can have {lost}. Add the labels that begin or end "
            f"their spans, as fastcrf.convert_labels(y, {scheme!r}) does, or pass scheme=None to forbid nothing"
        )


def _require_same(own: Tensor | None, saved: Tensor) -> None:
    if own is not None and not saved.is_meta and not torch.equal(own.cpu(), saved.to("cpu", torch.bool)):
        raise RuntimeError("the checkpoint is for other labels, another order of them, or another scheme")


class Constrained(Versioned, nn.Module):
    """This module keeps its constraints in plain attributes, and copies those that are saved into buffers.

    A buffer's values are lost when a model is built on "meta", so the layer never computes with the copies. They exist
    because transformers, accelerate and torch.distributed need a parameter or a buffer for each key of a state_dict.
    What such a loader puts there is compared with the layer's own.
    """

    transitions: nn.Parameter
    _forbidden: Tensor | None
    _labels_digest: Tensor | None = None  # with it, the constraints are saved

    def _saved_constraints(self) -> dict[str, Tensor]:
        if self._forbidden is None or self._labels_digest is None:
            return {}
        return {FORBIDDEN_KEY: self._forbidden, LABELS_KEY: self._labels_digest}

    def _place_constraints(self) -> None:
        """Move the constraints to the parameters' device, so that no step waits for a copy, and renew the buffers."""
        if self._forbidden is None:
            return
        if not self.transitions.is_meta:
            self._forbidden = self._forbidden.to(self.transitions.device)
        for key, own in self._saved_constraints().items():
            self._buffers[key] = own.to(self._forbidden.device, torch.uint8)  # AveragedModel cannot average booleans

    def _check_buffers(self) -> None:
        """Compare what accelerate wrote straight into the buffers. It then moves the model or reads its state_dict."""
        for key, own in self._saved_constraints().items():
            if (buffer := self._buffers.get(key)) is not None:
                _require_same(own, buffer)

    def __setattr__(self, name: str, value: Any) -> None:
        """Check a buffer that transformers loads, and fill one that it did not find."""
        if name in KEYS and isinstance(value, Tensor) and (own := self._saved_constraints().get(name)) is not None:
            if is_from_checkpoint(value):
                _require_same(own, value)
            else:
                value = own.to(value.device, torch.uint8)
        super().__setattr__(name, value)

    def _state(self) -> dict[str, Any]:
        return nn.Module.__getstate__(self)

    def _restore(self, state: dict[str, Any]) -> None:
        nn.Module.__setstate__(self, state)
        if FORBIDDEN_KEY not in self._buffers and self._labels_digest is not None:
            self._place_constraints()

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        self._check_buffers()
        super()._apply(*arguments, **options)
        self._place_constraints()
        return self

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        self._check_buffers()
        super()._save_to_state_dict(destination, prefix, keep_vars)
        for key, own in self._saved_constraints().items():
            destination[prefix + key] = own.clone()  # a distributed checkpoint is loaded into these tensors

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any, **options: Any) -> None:
        keys = [prefix + key for key in KEYS]
        if all(key in state_dict and not state_dict[key].is_meta for key in keys):
            self._adopt_constraints(*(state_dict[key].to("cpu", torch.bool, copy=True) for key in keys))
        self._place_constraints()
        for key in self._saved_constraints():
            state_dict[prefix + key] = self._buffers[key]  # so that none is missing. `load_state_dict` passes a copy
        super()._load_from_state_dict(state_dict, prefix, *arguments, **options)
        self._place_constraints()

    def _adopt_constraints(self, forbidden: Tensor, digest: Tensor) -> None:
        n_tags = len(self.transitions)
        if forbidden.shape != (n_tags + 2, n_tags):
            raise RuntimeError(f"the checkpoint has constraints of {forbidden.shape[-1]} tags, not of {n_tags} tags")
        _require_same(self._forbidden, forbidden)
        _require_same(self._labels_digest, digest)
        self._forbidden = forbidden
        self._labels_digest = digest
