"""The probability that a sequence has exactly the spans of its best labels."""

import numpy as np

from .._core.arrays import Array
from .._kernels.contract.chain import SpanRules
from .._kernels.contract.text import Tokens
from .._kernels.likelihood import log_ratio
from ..chain._lattice import LOG_Z, infer, masked
from .chain import Chain


def _same_spans(path: Array, bounds: Array, rules: SpanRules) -> Array:
    """Mark, for each token, the labels that spell the same spans as the path does.

    Without a scheme there are several: I-PER after O says what B-PER does. Where two spans of one kind touch, they
    stay apart in the way that the path has.
    """
    kinds, leaves, needs = (each[path] for each in rules)
    touches = (kinds >= 0) & (kinds == np.roll(kinds, 1))
    touches[bounds[:-1][np.diff(bounds) > 0]] = False
    is_same = kinds[:, None] == rules.kinds
    is_same &= ~touches[:, None] | (needs[:, None] == rules.needs)
    is_same &= ~np.roll(touches, -1)[:, None] | (leaves[:, None] == rules.leaves)
    return is_same


def log_confidences(chain: Chain, tokens: Tokens, path: Array) -> Array:
    """Compute, for each sequence, the log-probability of all the paths that spell this one's spans."""
    parts = []
    for first, part in tokens.in_passages(chain.scorer.batch_tokens):
        lattice = chain.scorer.lattice(part)
        own = path[tokens.bounds[first] :][: part.bounds[-1]]
        log_mask = np.where(_same_spans(own, part.bounds, chain.spelling.rules), np.float32(0), np.float32(-np.inf))
        parts.append(log_ratio(infer(masked(lattice, log_mask), LOG_Z).log_z, infer(lattice, LOG_Z).log_z))
    return np.concatenate(parts)
