"""The part of the layer that keeps its constraints, across devices and checkpoints."""

from typing import Any, Self

import torch
from torch import Tensor, nn

KEY = "forbidden"  # in a state_dict. A checkpoint without it leaves the layer's constraints as they are


def forbidden_by(constraints: Any, n_tags: int) -> Tensor:
    """What the constraints forbid, in one matrix: the transitions' rows, then the start, then the end."""
    allowed = [torch.asarray(part, device="cpu", copy=True) for part in constraints]
    has_shapes = [part.shape for part in allowed] == [(n_tags, n_tags), (n_tags,), (n_tags,)]
    if not has_shapes or any(part.dtype != torch.bool for part in allowed):
        raise ValueError(f"constraints must be boolean (transitions, start, end), for {n_tags} tags")
    return ~torch.vstack(allowed)


class Constrained(nn.Module):
    """The constraints are a plain attribute, because a buffer's values are lost when a model is built on "meta"."""

    transitions: nn.Parameter
    labels: tuple[Any, ...] | None = None
    _forbidden: Tensor | None
    _saves_constraints = False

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
        if self._saves_constraints:
            destination[prefix + KEY] = self._forbidden

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any, **options: Any) -> None:
        saved = state_dict.pop(prefix + KEY, None)  # `load_state_dict` passes a copy
        if saved is not None:
            self._adopt_constraints(saved.to("cpu", torch.bool, copy=True))
        super()._load_from_state_dict(state_dict, prefix, *arguments, **options)
        self._follow_parameters()

    def _adopt_constraints(self, saved: Tensor) -> None:
        n_tags = len(self.transitions)
        if saved.shape != (n_tags + 2, n_tags):
            raise RuntimeError(
                f"the checkpoint's constraints have the shape {tuple(saved.shape)}, not of {n_tags} tags"
            )
        if self._forbidden is not None and not torch.equal(saved, self._forbidden.cpu()):
            raise RuntimeError("the checkpoint has other constraints: it is for other labels, another order or scheme")
        self._forbidden = saved
        self._saves_constraints = True
