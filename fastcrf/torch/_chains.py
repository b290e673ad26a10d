"""What the layer hands to an engine: a padded batch of B chains of up to T tokens, with L labels."""

from typing import NamedTuple

from torch import Tensor

NO_TAG = -100


class Chains(NamedTuple):
    """The scores are all float32 or all float64, and may have any strides."""

    emissions: Tensor  # B x T x L
    mask: Tensor  # B x T, bool: the tokens that are in the chain
    transitions: Tensor  # L x L
    start: Tensor  # L
    end: Tensor  # L


# Each chain's value, and the gradients for the emissions, the transitions, the start and the end.
Gradients = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]
