"""Fits a temperature and the scores of a context, on the lattices of sentences that a model has not seen.

On its own training data a model is always sure and always right, so neither could be learnt there.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from ... import _kernels
from ..._core.arrays import Array, bounds_of, gather_runs, owners_of
from ..._kernels.contract.chain import Lattice, Query, SpanRules
from ..._kernels.contract.context import CUES_PER_KIND, N_CASES, count_cues
from ..._kernels.contract.text import Tokens
from ..._kernels.likelihood import path_scores
from ..._labels.spans import span_codes
from ..._model.scorer import UNADJUSTED, Adjustment
from ...chain._lattice import PATH, infer

FEWEST_SPANS = 30  # that the held-out sentences must have been given, for anything to be learnt from them
TEMPERATURES = (0.25, 1000.0)  # the lowest and the highest. The perceptron's weights have no scale of their own
TEMPERATURE_PENALTY = 2.0  # of the squared logarithm
SENTENCES_TOGETHER = 20  # of those that are each a whole text. They stand in for a passage, as neighbours share names
OWN_PENALTY = 3.0  # of a score for one cue and one label
SHARED_PENALTY = 0.3  # of one that all kinds share
MOST_ITERATIONS = 20
CERTAINTY = 1e-6  # the closest that a probability is taken to come to 0 or 1


class HeldOut(NamedTuple):
    """Held-out sentences have full labels, and their scores from a model that has not seen them."""

    tokens: Tokens
    lattice: Lattice
    gold: Array  # N, int32
    weights: Array  # for each sentence, about 1

    def take(self, sentences: Array) -> "HeldOut":
        """Copy some sentences, without their tokens."""
        kept, lengths = gather_runs(self.lattice.bounds, sentences)
        emissions, steps, _ = self.lattice
        lattice = Lattice(emissions[kept], steps[kept] if steps.ndim == 3 else steps, bounds_of(lengths))
        return HeldOut(Tokens((), lattice.bounds), lattice, self.gold[kept], self.weights[sentences])


def divided(lattice: Lattice, temperature: float) -> Lattice:
    factor = np.float32(1 / temperature)
    return Lattice(lattice.emissions * factor, lattice.transitions * factor, lattice.bounds)


def fit_temperature(parts: list[HeldOut], rules: SpanRules) -> float | None:
    """Find the temperature at which the spans' probabilities best foretell which are right, or None for too few."""
    judged = []
    for part in parts:
        path = infer(part.lattice, PATH).path
        has_span = np.unique(owners_of(part.lattice.bounds)[rules.kinds[path] >= 0])
        path, part = path[gather_runs(part.lattice.bounds, has_span)[0]], part.take(has_span)
        found, true = (span_codes(each, part.lattice.bounds, rules) for each in (path, part.gold))
        weights = part.weights[owners_of(part.lattice.bounds)]
        judged.append(
            (part.lattice, Query(spans=rules, given_path=path), (found == true)[found > 0], weights[found > 0])
        )
    if sum(len(weights) for *_, weights in judged) < FEWEST_SPANS:
        return None

    def loss(logarithm: float) -> float:
        total = TEMPERATURE_PENALTY * logarithm**2
        for lattice, query, is_right, weights in judged:
            chances = infer(divided(lattice, math.exp(logarithm)), query).spans["probability"]
            total -= (weights * np.log(np.maximum(np.where(is_right, chances, 1 - chances), CERTAINTY))).sum()
        return total

    return math.exp(optimize.minimize_scalar(loss, bounds=np.log(TEMPERATURES), options={"xatol": 0.02}).x)


def _in_passages(tokens: Tokens) -> Tokens:
    """Join the texts of one sentence to their neighbours."""
    assert tokens.text_bounds is not None
    is_single = np.diff(tokens.text_bounds) == 1
    is_joined = is_single & np.roll(is_single, 1) & (np.arange(len(is_single)) % SENTENCES_TOGETHER > 0)
    return tokens._replace(text_bounds=tokens.text_bounds[np.append(~is_joined, True)])


def _cue_matrix(tokens: Tokens, lattice: Lattice, rules: SpanRules) -> sparse.csr_array:
    """Mark each token's cues."""
    places, cues = _kernels.current().chain.find_cues(tokens, lattice, rules).T
    shape = len(lattice.emissions), count_cues(int(rules.kinds.max()) + 1)
    return sparse.csr_array((np.ones(len(cues), np.float32), (places, cues)), shape)


def _shared_numbers(rules: SpanRules) -> Array:
    """Number the scores that all kinds share, as cues x labels. A label is of the cue's kind, or of another."""
    kinds, own = np.divmod(np.arange(count_cues(int(rules.kinds.max()) + 1)) - N_CASES, CUES_PER_KIND)
    cues = np.where(kinds < 0, np.arange(len(kinds)), N_CASES + own)
    roles = 4 * (rules.kinds >= 0) + 2 * (rules.leaves >= 0) + (rules.needs >= 0)
    return 16 * cues[:, None] + 2 * roles + ((kinds[:, None] == rules.kinds) & (rules.kinds >= 0))


def fit_cue_scores(parts: list[HeldOut], rules: SpanRules) -> Array | None:
    """Maximise the likelihood, with each score as the sum of its own part and a shared one. None is for no cues."""
    cued = []
    for part in parts:
        matrix = _cue_matrix(_in_passages(part.tokens), part.lattice, rules)
        has_cue = np.diff(matrix.indptr[part.lattice.bounds]) > 0
        sentences = np.flatnonzero(has_cue & (path_scores(part.lattice, part.gold) > -np.inf))
        cued.append((part.take(sentences), matrix[gather_runs(part.lattice.bounds, sentences)[0]]))
    counts = sum(np.bincount(matrix.indices, minlength=matrix.shape[1]) for _, matrix in cued)
    if not np.any(counts):
        return None
    shared = _shared_numbers(rules)
    n_own, n_labels = shared.size, len(rules.kinds)
    no_ends = np.zeros((2, n_labels), np.float32)

    def with_shared(own: Array) -> Array:
        return np.concatenate([own.ravel(), np.bincount(shared.ravel(), own.ravel())])

    penalties = np.concatenate([np.full(n_own, OWN_PENALTY), np.full(shared.max() + 1, SHARED_PENALTY)])
    scales = (penalties + 0.01 * with_shared(np.repeat(counts, n_labels))) ** -0.5  # about the curvature's

    def scores_of(scaled: Array) -> Array:
        weights = scaled * scales
        return (weights[:n_own].reshape(shared.shape) + weights[n_own:][shared]).astype(np.float32)

    def loss(scaled: Array) -> tuple[float, Array]:
        weights, scores = scaled * scales, scores_of(scaled)
        total, gradient = (penalties * weights**2).sum(), np.zeros(shared.shape)
        for part, matrix in cued:
            lattice = part.lattice._replace(emissions=part.lattice.emissions + matrix @ scores)
            found = _kernels.current().chain.likelihood(lattice, no_ends, part.gold, part.weights)
            total -= (found.values * part.weights).sum()
            gradient -= matrix.T @ found.d_emissions
        return total, scales * (with_shared(gradient) + 2 * penalties * weights)

    options = {"maxiter": MOST_ITERATIONS, "ftol": 1e-4}
    return scores_of(optimize.minimize(loss, np.zeros(len(scales)), jac=True, method="L-BFGS-B", options=options).x)


def with_context(tokens: Tokens, lattice: Lattice, rules: SpanRules, scores: Array | None) -> Lattice:
    if scores is None:
        return lattice
    return lattice._replace(emissions=lattice.emissions + _cue_matrix(tokens, lattice, rules) @ scores)


def fit_adjustment(parts: list[HeldOut], rules: SpanRules, has_context: bool) -> Adjustment:
    """Fit the temperature, then any context beside the scores that it gives, and then the temperature of their sum."""
    first = fit_temperature(parts, rules)
    if first is None:
        return UNADJUSTED
    parts = [part._replace(lattice=divided(part.lattice, first)) for part in parts]
    scores = fit_cue_scores(parts, rules) if has_context else None
    if scores is None:
        return Adjustment(first)
    parts = [part._replace(lattice=with_context(part.tokens, part.lattice, rules, scores)) for part in parts]
    second = fit_temperature(parts, rules) or 1.0
    return Adjustment(first * second, scores / np.float32(second))
