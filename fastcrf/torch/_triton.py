"""The engine for CUDA. One program walks one chain in float32 log space, with the transitions in its registers.

BLOCK is L rounded up to a power of two, and the labels beyond L score -inf. As in _tensors.py, each token shifts its
best label to 0, and one that is masked off passes on what reached it."""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from ._chains import NO_TAG, Chains, Gradients

INF = tl.constexpr(float("inf"))


@triton.jit
def _finite(scores: tl.tensor) -> tl.tensor:
    """Replace -inf with 0, so that subtracting these scores from -inf gives no NaN."""
    return tl.where(scores == -INF, 0.0, scores)


@triton.jit
def _log_sum(scores: tl.tensor, axis: tl.constexpr) -> tl.tensor:
    top = _finite(tl.max(scores, axis))
    return top + tl.log(tl.sum(tl.exp(scores - tl.expand_dims(top, axis)), axis))


@triton.jit
def _load_row(scores: tl.tensor, L: tl.tensor, BLOCK: tl.constexpr) -> tl.tensor:
    labels = tl.arange(0, BLOCK)
    return tl.load(scores + labels, labels < L, -INF)


@triton.jit
def _load_transitions(transitions: tl.tensor, L: tl.tensor, BLOCK: tl.constexpr) -> tl.tensor:
    from_labels = tl.arange(0, BLOCK)[:, None]
    labels = tl.arange(0, BLOCK)[None, :]
    return tl.load(transitions + from_labels * L + labels, (from_labels < L) & (labels < L), -INF)


@triton.jit
def _forward(
    emissions: tl.tensor,
    mask: tl.tensor,
    transitions: tl.tensor,
    start: tl.tensor,
    end: tl.tensor,
    tags: tl.tensor,
    alphas: tl.tensor,
    results: tl.tensor,
    T: tl.tensor,
    L: tl.tensor,
    BLOCK: tl.constexpr,
    BEST: tl.constexpr,
    HAS_TAGS: tl.constexpr,
) -> None:
    """Run the forward recursion of one chain, and write every token's alpha and one result.

    The result is the score of the tags, or 0 without them, less log Z; or if BEST, less the best path's score.
    """
    row = tl.program_id(0).to(tl.int64)
    labels = tl.arange(0, BLOCK)
    steps = _load_transitions(transitions, L, BLOCK)
    start_scores = _load_row(start, L, BLOCK)
    alpha = tl.zeros([BLOCK], tl.float32)
    nan_if_bad = tl.zeros([BLOCK], tl.float32)
    log_ratio = tl.zeros([], tl.float64)  # the tags' score so far, less all that was taken off alpha
    before = tl.full([], -1, tl.int64)  # the last tag, or 0 without tags; -1 until the chain's first token
    for t in range(T):
        token = row * T + t
        if tl.load(mask + token) != 0:
            scores = _load_row(emissions + token * L, L, BLOCK)
            nan_if_bad += _finite(scores) * 0  # NaN after a NaN or +inf, which a maximum might drop
            peak = _finite(tl.max(scores, 0))
            paths = alpha[:, None] + steps
            reached = tl.max(paths, 0) if BEST else _log_sum(paths, 0)
            total = tl.where(before < 0, start_scores, reached) + (scores - peak)
            shift = _finite(tl.max(total, 0))
            alpha = total - shift
            log_ratio -= shift.to(tl.float64)
            tag = tl.zeros([], tl.int64)
            if HAS_TAGS:
                given = tl.load(tags + token)
                tag = tl.minimum(tl.maximum(given, 0), L - 1)
                nan_if_bad += tl.where(tag == given, 0.0, INF) * 0
                transition = tl.load(transitions + tl.maximum(before, 0) * L + tag)
                step = tl.where(before < 0, tl.load(start + tag), transition)
                log_ratio += (tl.load(emissions + token * L + tag) - peak).to(tl.float64) + step.to(tl.float64)
            else:
                log_ratio -= peak.to(tl.float64)
            before = tag
        tl.store(alphas + token * L + labels, alpha, labels < L)
    end_scores = _load_row(end, L, BLOCK)
    remainder = tl.max(alpha + end_scores, 0) if BEST else _log_sum(alpha + end_scores, 0)
    if HAS_TAGS:
        remainder = _finite(remainder) - tl.load(end + tl.maximum(before, 0))
    nan_if_bad += (tl.sum(_finite(steps), 0) + _finite(start_scores) + _finite(end_scores)) * 0
    tl.store(results + row, tl.where(before < 0, 0.0, (log_ratio - remainder).to(tl.float32) + tl.sum(nan_if_bad, 0)))


@triton.jit
def _softmax(scores: tl.tensor) -> tl.tensor:
    """Take a softmax over all the scores together, or give zeros where all are -inf."""
    weights = tl.exp(scores - _finite(tl.max(scores)))
    total = tl.sum(weights)
    return weights / tl.where(total == 0, 1.0, total)


@triton.jit
def _backward(
    emissions: tl.tensor,
    mask: tl.tensor,
    transitions: tl.tensor,
    end: tl.tensor,
    tags: tl.tensor,
    alphas: tl.tensor,
    d_emissions: tl.tensor,
    d_transitions: tl.tensor,
    d_start: tl.tensor,
    d_end: tl.tensor,
    T: tl.tensor,
    L: tl.tensor,
    BLOCK: tl.constexpr,
    HAS_TAGS: tl.constexpr,
) -> None:
    """Run the backward recursion of one chain, and write the gradients, which are observed minus expected counts."""
    row = tl.program_id(0).to(tl.int64)
    labels = tl.arange(0, BLOCK)
    steps = _load_transitions(transitions, L, BLOCK)
    end_scores = _load_row(end, L, BLOCK)
    in_range = labels < L
    ahead = tl.zeros([BLOCK], tl.float32)  # the beta of the token after, plus its emissions
    gold_after = tl.zeros([BLOCK], tl.float32)  # that token's tag, one-hot
    at_start = tl.zeros([BLOCK], tl.float32)
    at_end = tl.zeros([BLOCK], tl.float32)
    pairs = tl.zeros([BLOCK, BLOCK], tl.float32)
    n_seen = tl.zeros([], tl.int32)
    for t in range(T):
        token = row * T + (T - 1 - t)
        states = tl.zeros([BLOCK], tl.float32)
        if tl.load(mask + token) != 0:
            alpha = _load_row(alphas + token * L, L, BLOCK)
            gold = tl.zeros([BLOCK], tl.float32)
            if HAS_TAGS:
                gold = (labels == tl.load(tags + token)).to(tl.float32)
            onward = steps + ahead[None, :]
            beta = tl.where(n_seen == 0, end_scores, _log_sum(onward, 1))
            counts = gold[:, None] * gold_after[None, :] - _softmax(alpha[:, None] + onward)
            pairs += tl.where(n_seen == 0, 0.0, counts)
            states = gold - _softmax(alpha + beta)
            at_start = states  # the chain's first token is the last to come here
            at_end = tl.where(n_seen == 0, states, at_end)
            scores = _load_row(emissions + token * L, L, BLOCK)
            ahead = beta + (scores - _finite(tl.max(scores, 0)))
            ahead = ahead - _finite(tl.max(ahead, 0))
            gold_after = gold
            n_seen = n_seen + 1
        tl.store(d_emissions + token * L + labels, states, in_range)
    cells = (row * L + labels[:, None]) * L + labels[None, :]
    tl.store(d_transitions + cells, pairs, in_range[:, None] & in_range[None, :])
    tl.store(d_start + row * L + labels, at_start, in_range)
    tl.store(d_end + row * L + labels, at_end, in_range)


@triton.jit
def _trace_back(
    mask: tl.tensor,
    transitions: tl.tensor,
    end: tl.tensor,
    alphas: tl.tensor,
    paths: tl.tensor,
    T: tl.tensor,
    L: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """Write one chain's best path, from the last token back. `onward` scores the step to what was chosen after."""
    row = tl.program_id(0).to(tl.int64)
    labels = tl.arange(0, BLOCK)
    onward = _load_row(end, L, BLOCK)
    for t in range(T):
        token = row * T + (T - 1 - t)
        if tl.load(mask + token) != 0:
            best = tl.minimum(tl.argmax(_load_row(alphas + token * L, L, BLOCK) + onward, 0), L - 1)
            tl.store(paths + token, best.to(tl.int64))
            onward = tl.load(transitions + labels * L + best, labels < L, -INF)


def _launch(kernel: Any, shape: torch.Size, *tensors: Tensor, **flags: bool) -> None:
    """Run a program for each chain. `shape` is that of the emissions."""
    n_rows, n_tokens, n_labels = shape
    block = max(triton.next_power_of_2(n_labels), 2)
    n_warps = min(max(block**2 // 512, 1), 8)  # about one for every 512 transitions
    with torch.cuda.device_of(tensors[0]):
        kernel[(n_rows,)](*tensors, n_tokens, n_labels, BLOCK=block, **flags, num_warps=n_warps)


class ForwardPass(NamedTuple):
    """A forward pass keeps the inputs of `_forward`, made contiguous, and what it wrote."""

    chains: Chains
    tags: Tensor  # without tags, the mask stands in, and is never read as tags
    alphas: Tensor  # B x T x L
    results: Tensor  # B


def _run_forward(chains: Chains, tags: Tensor | None, *, best: bool) -> ForwardPass:
    chains = Chains(*(tensor.contiguous() for tensor in chains))
    has_tags = tags is not None
    tags = chains.mask if tags is None else tags.contiguous()
    alphas = torch.empty_like(chains.emissions)
    results = chains.emissions.new_empty(len(chains.mask))
    _launch(_forward, alphas.shape, *chains, tags, alphas, results, BEST=best, HAS_TAGS=has_tags)
    return ForwardPass(chains, tags, alphas, results)


def log_likelihood(chains: Chains, tags: Tensor | None) -> Tensor:
    return _run_forward(chains, tags, best=False).results


def gradients(chains: Chains, tags: Tensor | None, weights: Tensor) -> Gradients:
    forward = _run_forward(chains, tags, best=False)
    emissions, mask, transitions, _, end = forward.chains
    n_rows, n_tokens, n_labels = emissions.shape
    # Each chain has its own counts, even for the parameters that all share, so that no two programs write to one place.
    shapes = [(n_tokens, n_labels), (n_labels, n_labels), (n_labels,), (n_labels,)]
    counts = [emissions.new_empty(n_rows, *shape) for shape in shapes]
    inputs = (emissions, mask, transitions, end, forward.tags, forward.alphas)
    _launch(_backward, emissions.shape, *inputs, *counts, HAS_TAGS=tags is not None)
    weights = torch.where(forward.results.isnan(), forward.results, weights)[:, None]  # a NaN loss has NaN gradients
    d_emissions, d_transitions, d_start, d_end = (count.flatten(1).mul_(weights).view_as(count) for count in counts)
    d_emissions.masked_fill_(~mask[..., None], 0)
    return forward.results, d_emissions, d_transitions.sum(0), d_start.sum(0), d_end.sum(0)


def viterbi(chains: Chains) -> Tensor:
    forward = _run_forward(chains, None, best=True)
    emissions, mask, transitions, _, end = forward.chains
    paths = torch.full(mask.shape, NO_TAG, device=mask.device)
    _launch(_trace_back, emissions.shape, mask, transitions, end, forward.alphas, paths)
    has_path = forward.results.isfinite()
    return paths.masked_fill_(~has_path[:, None], NO_TAG)
