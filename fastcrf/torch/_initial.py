"""The part of the layer that gives it scores when a model is built on the device "meta" and then loaded."""

from typing import Any, Self

from torch import Tensor, nn

SCORES = ("start_transitions", "end_transitions", "transitions")


def draw_scores(parameter: Tensor) -> None:
    """Fill a parameter as a new layer does."""
    nn.init.uniform_(parameter, -0.1, 0.1)


def is_from_checkpoint(tensor: Tensor) -> bool:
    """Tell whether transformers read a tensor from a checkpoint. What a checkpoint lacks is uninitialised memory."""
    return getattr(tensor, "_is_hf_initialized", False)


class Initialised(nn.Module):
    """This module draws the scores that leave "meta" with no values.

    `from_pretrained` builds a model on "meta", assigns empty tensors for the parameters that its checkpoint lacks, and
    initialises only the kinds of module that it knows. Such a tensor cannot be told from one that a user assigns, so
    it is only noted, and is filled when transformers comes to initialise the module.
    """

    _assigned_on_meta: frozenset[str] = frozenset()

    def _scores_on_meta(self) -> set[str]:
        return {name for name in SCORES if getattr(self._parameters.get(name), "is_meta", False)}

    def __setattr__(self, name: str, value: Any) -> None:
        if name in SCORES and isinstance(value, Tensor) and not value.is_meta and name in self._scores_on_meta():
            self._assigned_on_meta |= {name}
        super().__setattr__(name, value)

    @property
    def _is_hf_initialized(self) -> bool:
        """Fill the noted scores that no checkpoint gave, and report the flag of transformers.

        transformers reads this just before it calls a model's `_init_weights`, which thus has the last word.
        """
        for name in SCORES:
            if name in self._assigned_on_meta and not is_from_checkpoint(getattr(self, name)):
                draw_scores(getattr(self, name))
        self._assigned_on_meta = frozenset()
        return vars(self).get("_is_hf_initialized", False)

    @_is_hf_initialized.setter
    def _is_hf_initialized(self, value: bool) -> None:
        vars(self)["_is_hf_initialized"] = value

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *arguments: Any, **options: Any) -> None:
        super()._load_from_state_dict(state_dict, prefix, *arguments, **options)
        self._assigned_on_meta -= {name for name in SCORES if prefix + name in state_dict}

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        were_on_meta = self._scores_on_meta()
        super()._apply(*arguments, **options)
        for name in sorted(were_on_meta - self._scores_on_meta()):  # only `to_empty` takes a tensor off "meta"
            draw_scores(getattr(self, name))
        return self
