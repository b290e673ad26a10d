"""Spans that cover every token that is likely enough to lie in one."""

import numpy as np

from .._core.arrays import Array, bounds_of
from .._kernels.contract.chain import Answer, Lattice, Query, SpanRules
from .._kernels.contract.text import Tokens
from .._labels.coding import Label
from ..chain._lattice import PATH, infer, require_paths
from .chain import Chain

ROUNDING = 1e-6  # of a sum of marginals
# A model may lack the labels for a span of just that length, such as S-PER. The cover then breaks its scheme.
FORBIDDEN_SCORE = -10_000


def covering_path(lattice: Lattice, answer: Answer, rules: SpanRules, is_wanted: Array, threshold: float) -> Array:
    """Find the best path that has wanted labels at just the likely tokens, and in the best spans that have one.

    The answer has the best path and the marginals. So a lower threshold only ever covers more.
    """
    path = answer.path
    is_covered = answer.marginals @ is_wanted.astype(np.float32) >= threshold - ROUNDING
    begins = rules.leaves[np.roll(path, 1)] != rules.needs[path]
    begins[lattice.bounds[:-1][np.diff(lattice.bounds) > 0]] = True
    runs = np.cumsum(begins)
    is_covered |= is_wanted[path] & (np.bincount(runs, is_covered)[runs] > 0)
    emissions, steps = (np.maximum(each, FORBIDDEN_SCORE) for each in (lattice.emissions, lattice.transitions))
    if is_wanted.any() and not is_wanted.all():
        emissions[is_covered[:, None] != is_wanted] = -np.inf
    return infer(Lattice(emissions, steps, lattice.bounds), PATH).path


def cover(chain: Chain, tokens: Tokens, kinds: frozenset[Label] | None, threshold: float) -> tuple[Answer, Array]:
    """Find the covering path and its spans, with the model's own probabilities, and the best path.

    `kinds` of None is all.
    """
    rules = chain.spelling.rules
    is_wanted = np.array([*(kinds is None or kind in kinds for kind in chain.spelling.kinds), False])[rules.kinds]
    parts, best_paths = [], []
    for first, part in tokens.in_passages(chain.scorer.batch_tokens):
        lattice = chain.scorer.lattice(part)
        best = infer(lattice, Query(path=True, marginals=True))
        best_paths.append(require_paths(best.path, part.bounds, first))
        path = covering_path(lattice, best, rules, is_wanted, threshold)
        parts.append(infer(lattice, Query(spans=rules, given_path=path)))
    covering = Answer(
        path=np.concatenate([part.path for part in parts]),
        spans=np.concatenate([part.spans for part in parts], dtype=parts[0].spans.dtype),
        span_bounds=bounds_of(np.concatenate([np.diff(part.span_bounds) for part in parts])),
    )
    return covering, np.concatenate(best_paths)
