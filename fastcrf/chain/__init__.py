"""Inference on score arrays, such as a neural network's output.

A path gives each token of a sequence a label. Its score is the sum of each token's emission score for its label, and of
the transition score of each pair of adjacent labels. Its probability is exp(score) / Z, where Z is the sum of
exp(score) over all paths.

Every function takes B sequences, which have N tokens in all, and L labels. `viterbi` describes the arguments.

A score of -inf forbids. Where no path is allowed, `log_partition` and `log_prob` are -inf, and the others raise
ValueError. float32 emissions take the fast path; all others get float64 accuracy.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._queries import (
        ForwardBackward,
        entropy,
        forward_backward,
        log_partition,
        log_prob,
        marginals,
        sample,
        top_k,
        viterbi,
    )

__all__ = [
    "ForwardBackward",
    "entropy",
    "forward_backward",
    "log_partition",
    "log_prob",
    "marginals",
    "sample",
    "top_k",
    "viterbi",
]


def __getattr__(name: str) -> Any:
    """Import the queries on their first use. A model needs only `_lattice`."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import _queries

    return globals().setdefault(name, getattr(_queries, name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
