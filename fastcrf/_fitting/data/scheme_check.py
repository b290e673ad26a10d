"""Gold labels that a scheme forbids would have an infinite loss, so they are refused."""

import numpy as np

from ..._core.arrays import ends_of, group_runs, locate
from ..._core.errors import InputError, advised
from ..._kernels.contract.chain import Constraints, Lattice
from ..._kernels.contract.learning import Corpus
from ..._labels.coding import Label
from ..._labels.schemes import constraints_of, rewriting
from ...chain._lattice import PATH, infer

Fault = tuple[str, int, int | None]  # the problem, its sequence and its token


def _known_fault(corpus: Corpus, labels: tuple[Label, ...], allowed: Constraints) -> Fault | None:
    """Find the first label that the scheme forbids, among the tokens that have one label."""
    firsts, lasts = ends_of(corpus.batch.bounds)
    is_known = corpus.gold >= 0
    gold = np.maximum(corpus.gold, 0)
    can_follow = allowed.transitions[np.roll(gold, 1), gold] | ~np.roll(is_known, 1)
    can_follow[firsts] = allowed.start[gold[firsts]]
    can_end = np.ones(len(gold), bool)
    can_end[lasts] = allowed.end[gold[lasts]]
    is_faulty = is_known & ~(can_follow & can_end)
    if not is_faulty.any():
        return None
    at = is_faulty.argmax()
    sequence, position = locate(corpus.batch.bounds, at)
    place = f"follow {labels[gold[at - 1]]!r}" if position else "come first"
    return f"{labels[gold[at]]!r} cannot {'come last' if can_follow[at] else place}", sequence, position


def _partial_fault(corpus: Corpus, n_labels: int, allowed: Constraints) -> Fault | None:
    """Find the first sequence whose partial labels fit no path that the scheme allows."""
    if not len(corpus.choices):
        return None
    bounds = corpus.batch.bounds
    steps = np.where(allowed.transitions, 0, -np.inf)
    for first, last in group_runs(bounds, 4096):
        own_bounds = bounds[first : last + 1] - bounds[first]
        firsts, lasts = ends_of(own_bounds)
        emissions = corpus.log_mask(slice(bounds[first], bounds[last]), n_labels)
        emissions[firsts] += np.where(allowed.start, 0, -np.inf)
        emissions[lasts] += np.where(allowed.end, 0, -np.inf)
        path = infer(Lattice(emissions, steps, own_bounds), PATH).path
        if path.size and path.min() < 0:
            return "no label sequence fits these partial labels", first + locate(own_bounds, path.argmin())[0], None
    return None


def check_gold(corpus: Corpus, labels: tuple[Label, ...], scheme: str | None) -> None:
    allowed = constraints_of(labels, scheme)
    if not (scheme and allowed):
        return
    if fault := _known_fault(corpus, labels, allowed):
        problem, sequence, token = fault
        error = InputError(f"{problem} under the {scheme} scheme", sequence, token)
        raise advised(error, [rewriting(scheme, "To rewrite the labels")])
    if fault := _partial_fault(corpus, len(labels), allowed):
        raise InputError(f"{fault[0]} under the {scheme} scheme", fault[1])
