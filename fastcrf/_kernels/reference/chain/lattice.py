"""Inference in float64 log space, a sequence at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from ...._core.arrays import Array, bounds_of
from ...contract.chain import SPAN, Answer, Lattice, Query, SpanRules
from ...likelihood import with_ends

overflow_forbids = np.errstate(over="ignore")  # two scores of finfo.min, a common mask, rightly sum to -inf


def sequences(lattice: Lattice) -> Iterator[tuple[int, slice, Array, Array]]:
    """Yield each sequence that has tokens: its number, its place, T x L emissions and T x L x L transitions."""
    n_tokens, n_labels = lattice.emissions.shape
    steps = np.broadcast_to(lattice.transitions.astype(np.float64), (n_tokens, n_labels, n_labels))
    for number, (first, last) in enumerate(pairwise(lattice.bounds.tolist())):
        if last > first:
            yield number, slice(first, last), lattice.emissions[first:last].astype(np.float64), steps[first:last]


def log_sum(scores: Array, axis: int | None = None) -> Array:
    return np.logaddexp.reduce(scores, axis=axis)


def centred(scores: Array, axis: int | None = None) -> Array:
    """Subtract the largest score, which changes no probability and keeps huge scores from rounding small ones away."""
    top = scores.max(axis=axis, keepdims=True)
    return scores - np.where(top > -np.inf, top, 0)


def normalised(scores: Array) -> Array:
    weights = np.exp(centred(scores))
    return weights / weights.sum()


def forward(emissions: Array, steps: Array) -> Array:
    """Run the forward recursion: before[t, j] is the log total of all paths into label j at t, without its emission."""
    before = np.zeros_like(emissions)
    for t in range(1, len(emissions)):
        before[t] = log_sum((before[t - 1] + emissions[t - 1])[:, None] + steps[t], axis=0)
    return before


def backward(emissions: Array, steps: Array) -> Array:
    """Run the backward recursion: after[t, i] is the log total of all paths out of label i at t."""
    after = np.zeros_like(emissions)
    for t in range(len(emissions) - 1, 0, -1):
        after[t - 1] = log_sum(steps[t] + (emissions[t] + after[t]), axis=1)
    return after


@overflow_forbids
def prefixes(lattice: Lattice) -> Array:
    result = np.zeros(lattice.emissions.shape)
    for _, tokens, emissions, steps in sequences(lattice):
        result[tokens] = forward(emissions, steps)
    return result


@overflow_forbids
def posterior(lattice: Lattice, pairs: str | None = None) -> tuple[Array, Array, Any]:
    """Compute log Z, the marginals, and if asked the pair marginals: by "token", or summed by "sequence"."""
    n_tokens, n_labels = lattice.emissions.shape
    log_z = np.zeros(len(lattice.bounds) - 1)
    marginals = np.zeros((n_tokens, n_labels))
    joint = np.zeros((n_tokens if pairs == "token" else len(log_z) if pairs else 0, n_labels, n_labels))
    for number, tokens, given, steps in sequences(lattice):
        emissions = centred(given, axis=1)
        alpha = forward(emissions, steps) + emissions
        beta = backward(emissions, steps)
        log_z[number] = log_sum(alpha[-1]) + given.max(axis=1).sum()
        if log_z[number] == -np.inf:
            continue
        marginals[tokens] = [normalised(row) for row in alpha + beta]
        if not pairs:
            continue
        for t in range(1, len(emissions)):
            place = tokens.start + t if pairs == "token" else number
            joint[place] += normalised(alpha[t - 1][:, None] + steps[t] + (emissions[t] + beta[t]))
    return (log_z, marginals, joint) if pairs else (log_z, marginals.astype(lattice.emissions.dtype), None)


def posterior_by_token(lattice: Lattice) -> tuple[Array, Array, Array]:
    return posterior(lattice, "token")


def expectations(lattice: Lattice, weights: Array) -> tuple[Array, Array, Array]:
    log_z, marginals, pairs = posterior(lattice, "sequence")
    return log_z, marginals * np.repeat(weights, np.diff(lattice.bounds))[:, None], np.tensordot(weights, pairs, 1)


def entropy(lattice: Lattice) -> Array:
    """Compute each chain's entropy, as that of its pairs, less that of the tokens which two pairs share."""

    def of(probabilities: Array) -> float:
        positive = probabilities[probabilities > 0]
        return float(-positive @ np.log(positive))

    log_z, marginals, pairs = posterior(lattice, "token")
    result = np.zeros_like(log_z)
    for number, tokens, _, _ in sequences(lattice):
        result[number] = of(marginals[tokens][0]) + of(pairs[tokens][1:]) - of(marginals[tokens][:-1])
    return result


@overflow_forbids
def top_k(lattice: Lattice, k: int) -> Array:
    paths = np.full((k, len(lattice.emissions)), -1, np.int32)
    for _, tokens, given, steps in sequences(lattice):
        emissions = centred(given, axis=1)
        best = np.full((emissions.shape[1], k), -np.inf)  # the k best scores that end in each label
        best[:, 0] = emissions[0]
        links = []
        for t in range(1, len(emissions)):
            scores = best.reshape(-1, 1) + np.repeat(steps[t], k, axis=0)  # [(from, rank), to]
            order = np.argsort(-scores, axis=0, kind="stable")[:k]
            best = (np.take_along_axis(scores, order, axis=0) + emissions[t]).T
            links.append(order.T.ravel())
        for rank, place in enumerate(np.argsort(-best.ravel(), kind="stable")[:k]):
            if best.ravel()[place] > -np.inf:
                places = [place]
                for link in reversed(links):
                    places.append(link[places[-1]])
                paths[rank, tokens] = np.array(places[::-1]) // k
    return paths


@overflow_forbids
def sample(lattice: Lattice, uniforms: Array) -> Array:
    paths = np.full(uniforms.shape, -1, np.int32)
    for _, tokens, given, steps in sequences(lattice):
        emissions = centred(given, axis=1)
        alpha = forward(emissions, steps) + emissions
        if log_sum(alpha[-1]) == -np.inf:
            continue
        onward = np.zeros((len(uniforms), emissions.shape[1]))
        for t in reversed(range(len(emissions))):
            totals = np.exp(centred(alpha[t] + onward, axis=1)).cumsum(axis=1)
            labels = (totals <= uniforms[:, tokens.start + t, None] * totals[:, -1:]).sum(axis=1)
            paths[:, tokens.start + t] = labels
            onward = steps[t].T[labels]
    return paths


@overflow_forbids
def spans_of(path: list[int], given: Array, steps: Array, rules: SpanRules) -> Iterator[tuple[int, int, int, float]]:
    """Yield each span of a path as (start, end, kind, probability).

    The probability sums the paths whose steps break at each end of the span, and join inside it.
    """
    joins = rules.leaves[:, None] == rules.needs
    emissions = centred(given, axis=1)
    alpha = forward(emissions, steps) + emissions
    beta = backward(emissions, steps)
    breaks = [t for t in range(1, len(path)) if not joins[path[t - 1], path[t]]]
    for start, end in pairwise([0, *breaks, len(path)]):
        kind = rules.kinds[path[start]]
        if kind < 0:
            continue
        last = min(end, len(path) - 1)
        reached = alpha[max(start - 1, 0)]
        for t in range(start, last + 1):
            if t:
                allowed_steps = np.where(joins == (start < t < end), steps[t], -np.inf)
                reached = log_sum(reached[:, None] + allowed_steps, axis=0) + emissions[t]
            if t < end:
                reached = np.where(rules.kinds == kind, reached, -np.inf)
        yield start, end, kind, np.exp(np.minimum(log_sum(reached + beta[last]) - log_sum(alpha[-1]), 0))


def infer(lattice: Lattice, query: Query, ends: Array | None = None) -> Answer:
    lattice = with_ends(lattice, ends)
    is_decoded = query.needs_viterbi and query.given_path is None
    answer = Answer(path=top_k(lattice, 1)[0] if is_decoded else query.given_path)
    if query.needs_posterior:
        log_z, marginals, _ = posterior(lattice)
        answer = answer._replace(log_z=log_z, marginals=marginals if query.marginals else None)
    if query.spans is not None:
        found: list[list[Any]] = [[] for _ in answer.log_z]
        for number, tokens, emissions, steps in sequences(lattice):
            if answer.log_z[number] > -np.inf:
                found[number] += spans_of(answer.path[tokens].tolist(), emissions, steps, query.spans)
        spans = np.array([span for each in found for span in each], SPAN)
        answer = answer._replace(spans=spans, span_bounds=bounds_of(list(map(len, found))))
    return answer
