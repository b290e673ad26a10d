"""What the layer hands to an engine: a padded batch of B chains of up to T tokens, with L labels.

The engines are _cpu.py, _triton.py and _tensors.py. A function means the same in each that has it:

- `log_likelihood(chains, tags)` gives B values. With `tags=None` they are -log Z. A tag that is out of range gives NaN.
- `gradients(chains, tags, weights)` gives those values, and the gradients of their sum under B `weights`.
- `viterbi`, `top_k` and `sample` give tags, with NO_TAG where the mask is off or there is no path.
- `marginals` gives B x T x L probabilities, and `entropy` B values.
"""

from typing import NamedTuple

from torch import Tensor

NO_TAG = -100


class Chains(NamedTuple):
    """Chains are a padded batch's scores, which are all float32 or all float64, and may have any strides."""

    emissions: Tensor  # B x T x L
    mask: Tensor  # B x T, bool: the tokens that are in the chain
    transitions: Tensor  # L x L, indexed [from, to]
    start: Tensor  # L
    end: Tensor  # L


# Each chain's value, and the gradients for the emissions, the transitions, the start and the end.
Gradients = tuple[Tensor, Tensor, Tensor, Tensor, Tensor]
