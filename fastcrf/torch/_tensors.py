"""The engine in plain tensor operations: for any device, for export, and for gradients of any order.

Inside, time comes first. A token that is masked off scores 0 and passes on what reached it. A token's alpha holds, for
each label, the log total of all paths from the start to that label; or for Viterbi, the score of the best of them.
"""

from collections.abc import Callable
from math import inf, nan
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding, pad

from ._chains import NO_TAG, Chains
from ._exporting import is_exporting

Step = Callable[[Tensor, list[Tensor]], tuple[Tensor, Tensor]]  # (carry, one token's inputs) -> (carry, output)
Reduce = Callable[[Tensor, int], Tensor]  # combines paths along a dimension: `_log_sum`, or `torch.amax` for the best


class Trellis(NamedTuple):
    """A trellis holds a batch's tokens, as the recursions read them."""

    scores: Tensor  # T x B x L: the emissions, with the start and end scores added
    has_before: Tensor  # T x B x 1: whether a token is in the chain, and not its first
    has_after: Tensor  # likewise, not its last


class Sweep(NamedTuple):
    """A sweep is one recursion along the chains. Its values lack a constant for each token, which `shifts` keeps."""

    reached: Tensor  # T x B x L: what reaches each token, before its own score
    alphas: Tensor  # the same, plus that score less the token's highest
    shifts: Tensor  # T x B x 1: all that was taken off at each token
    last: Tensor  # B x L: the last token's total, less all the shifts


def _with_a_token(chains: Chains) -> Chains:
    """Give a batch of length 0 one token of padding, since a scan needs a step."""
    if chains.mask.shape[1] != 0:
        return chains
    return chains._replace(emissions=pad(chains.emissions, (0, 0, 0, 1)), mask=pad(chains.mask, (0, 1)))


def centred(chains: Chains) -> tuple[Chains, Tensor]:
    """Shift each token's top emission to 0, so that a huge one cannot round other scores away.

    The second result is those tops, B x T.
    """
    tops = torch.where(chains.mask[..., None], _peak(chains.emissions, 2), 0)
    return chains._replace(emissions=chains.emissions - tops), tops[..., 0]


def _trellis(chains: Chains) -> Trellis:
    """Lay out the chains for the recursions, with their scores `centred`."""
    chains = centred(chains)[0]
    is_on = chains.mask.T[..., None]
    n_so_far = is_on.long().cumsum(0)
    has_before = is_on & (n_so_far > 1)
    has_after = is_on & (n_so_far < is_on.long().sum(0))
    scores = torch.where(is_on, chains.emissions.transpose(0, 1), 0)
    scores = scores + torch.where(is_on & ~has_before, chains.start, 0)
    scores = scores + torch.where(is_on & ~has_after, chains.end, 0)
    return Trellis(scores, has_before, has_after)


def _scan(step: Step, carry: Tensor, inputs: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Run `step` along the first dimension of `inputs`, and return the last carry and the stacked outputs."""
    if is_exporting():  # a Python loop would fix the length
        from torch._higher_order_ops import scan

        # Its step may not return tensors that share memory.
        return scan(lambda *given: tuple(result.clone() for result in step(*given)), carry, inputs)
    outputs = []
    for token in zip(*(tensor.unbind() for tensor in inputs), strict=True):
        carry, output = step(carry, list(token))
        outputs.append(output)
    return carry, torch.stack(outputs)


def finite(scores: Tensor) -> Tensor:
    """Replace -inf with 0, so that subtracting these scores from -inf gives no NaN."""
    return scores.masked_fill(scores == -inf, 0)


def _peak(scores: Tensor, dim: int) -> Tensor:
    """Find the highest score, as a constant that is safe to subtract."""
    return finite(scores.detach().amax(dim, keepdim=True))


def _log_sum(scores: Tensor, dim: int) -> Tensor:
    """Compute logsumexp, with a gradient of 0 and not NaN where all the scores are -inf."""
    top = scores.detach().amax(dim, keepdim=True)
    total = (scores - finite(top)).exp().sum(dim, keepdim=True)
    return (total.masked_fill(top == -inf, 1).log() + top).squeeze(dim)


def _log_softmax(scores: Tensor, dim: int) -> Tensor:
    """Compute log_softmax, with -inf and not NaN where all the scores are -inf."""
    lowered = scores - _peak(scores, dim)
    return lowered - finite(_log_sum(lowered, dim)).unsqueeze(dim)


def _sweep(scores: Tensor, is_linked: Tensor, transitions: Tensor, reduce: Reduce) -> Sweep:
    """Run the forward recursion, or on reversed inputs the backward one.

    A transition leads into a token that `is_linked`.

    Shifting the best label to 0 at each token keeps float32 accurate along a long chain.
    """

    def step(alpha: Tensor, token: list[Tensor]) -> tuple[Tensor, Tensor]:
        own_scores, has_link = token
        reached = torch.where(has_link, reduce(alpha[:, :, None] + transitions, 1), alpha)
        total = reached + own_scores
        return total - _peak(total, 1), reached

    peaks = _peak(scores, 2)
    lowered = scores - peaks
    last, reached = _scan(step, scores.new_zeros(scores.shape[1:]), [lowered, is_linked])
    alphas = reached + lowered
    return Sweep(reached, alphas, peaks + _peak(alphas, 2), last)


def _alphas(trellis: Trellis, transitions: Tensor, reduce: Reduce) -> Tensor:
    return _sweep(trellis.scores, trellis.has_before, transitions, reduce).alphas


def token_scores(chains: Chains, tags: Tensor) -> Tensor:
    """Compute each token's part of a path's score, less its top emission.

    `tags` and the result are B x T x n, for n paths.
    """
    return _token_scores(chains, _trellis(chains), tags)


def _token_scores(chains: Chains, trellis: Trellis, tags: Tensor) -> Tensor:
    is_off = ~chains.mask.T[..., None]
    # Any label will do where it does not count.
    labels = tags.transpose(0, 1).clamp(0, len(chains.start) - 1).masked_fill(is_off, 0)
    # The token before is the last earlier one that is masked on.
    positions = torch.arange(len(labels), device=labels.device)[:, None, None]
    positions_before = torch.where(is_off, 0, positions).cummax(0).values.roll(1, 0)
    labels_before = labels.gather(0, positions_before.expand_as(labels))
    steps = torch.where(trellis.has_before, chains.transitions[labels_before, labels], 0)
    return (trellis.scores.gather(2, labels) + steps).transpose(0, 1)


def log_likelihood(chains: Chains, tags: Tensor | None) -> Tensor:
    """Compute each chain's log-likelihood, or without tags its -log Z.

    log Z is the sum of the shifts, and a remainder. Taking each from its own token's score keeps the sum small.
    """
    n_tokens = chains.mask.shape[1]
    chains = _with_a_token(chains)
    trellis = _trellis(chains)
    sweep = _sweep(trellis.scores, trellis.has_before, chains.transitions, _log_sum)
    remainder = torch.where(chains.mask.any(1), _log_sum(sweep.last, 1), 0)
    shifts = sweep.shifts[..., 0].T
    if tags is None or n_tokens == 0:
        return -(shifts + centred(chains)[1]).sum(1) - remainder
    gold_scores = _token_scores(chains, trellis, tags[..., None])[..., 0]
    has_bad_tag = (chains.mask & ((tags < 0) | (tags >= len(chains.start)))).any(1)
    return ((gold_scores - shifts).sum(1) - finite(remainder)) * torch.where(has_bad_tag, nan, 1)


def marginals(chains: Chains) -> Tensor:
    n_tokens = chains.mask.shape[1]
    chains = _with_a_token(chains)
    trellis = _trellis(chains)
    backward = _sweep(trellis.scores.flip(0), trellis.has_after.flip(0), chains.transitions.T, _log_sum)
    betas = backward.reached.flip(0)
    alphas = _alphas(trellis, chains.transitions, _log_sum)
    table = _log_softmax(alphas + betas, 2).exp()
    return torch.where(chains.mask[..., None], table.transpose(0, 1), 0)[:, :n_tokens]


def entropy(chains: Chains) -> Tensor:
    """Compute each chain's entropy, by the chain rule.

    For each label of a token, the carry is the entropy of all earlier labels, given that one.
    """
    chains = _with_a_token(chains)

    def joint_entropy(scores: Tensor, entropies: Tensor) -> Tensor:
        """Compute the entropy of a label drawn by its `scores`, with the labels before it, which have `entropies`."""
        log_probs = _log_softmax(scores, 1)
        return (log_probs.exp() * (entropies - finite(log_probs))).sum(1)

    def step(entropies: Tensor, token: list[Tensor]) -> tuple[Tensor, Tensor]:
        alpha_before, has_before = token
        extended = joint_entropy(alpha_before[:, :, None] + chains.transitions, entropies[:, :, None])
        entropies = torch.where(has_before, extended, entropies)
        return entropies, entropies

    trellis = _trellis(chains)
    alphas = _alphas(trellis, chains.transitions, _log_sum)
    given_last, _ = _scan(step, alphas.new_zeros(alphas.shape[1:]), [alphas.roll(1, 0), trellis.has_before])
    return torch.where(chains.mask.any(1), joint_entropy(alphas[-1], given_last), 0)


def _trace_back(chains: Chains, reduce: Reduce, choose: Callable[[Tensor], Tensor], n_paths: int) -> Tensor:
    """Choose n paths for each chain, from the last token back, and return them as B x T x n.

    `choose` picks a label from B x n x L scores, which include the transition to the label that was picked after it.
    """
    n_tokens = chains.mask.shape[1]
    chains = _with_a_token(chains)
    trellis = _trellis(chains)
    incoming = chains.transitions.T.contiguous()  # [to, from]
    alphas = _alphas(trellis, chains.transitions, reduce)

    def step(label_after: Tensor, token: list[Tensor]) -> tuple[Tensor, Tensor]:
        alpha, is_on, has_after = token
        steps = torch.where(has_after[..., None], embedding(label_after, incoming), 0)
        label = torch.where(is_on, choose(alpha[:, None] + steps), label_after)
        return label, label

    no_label = torch.zeros((alphas.shape[1], n_paths), dtype=torch.int64, device=alphas.device)
    inputs = [tensor.flip(0) for tensor in (alphas, chains.mask.T[..., None], trellis.has_after)]
    _, reversed_paths = _scan(step, no_label, inputs)
    paths = reversed_paths.flip(0).transpose(0, 1)

    has_no_nan = alphas.sum(2).isnan().sum(0).eq(0)
    reaches_every_token = alphas.amax(2).amin(0) > -inf
    has_path = has_no_nan & reaches_every_token & (alphas.amax((0, 2)) < inf)
    return torch.where((chains.mask & has_path[:, None])[..., None], paths, NO_TAG)[:, :n_tokens]


def viterbi(chains: Chains) -> Tensor:
    return _trace_back(chains, torch.amax, lambda scores: scores.argmax(2), 1)[..., 0]


def sample(chains: Chains, n: int, generator: torch.Generator | None) -> Tensor:
    def choose(scores: Tensor) -> Tensor:
        """Draw labels by the Gumbel-max trick. The noise is finite, so a forbidden label is never drawn."""
        uniforms = torch.rand(scores.shape, generator=generator, dtype=scores.dtype, device=scores.device)
        exponentials = -uniforms.clamp(min=1e-30).log()
        return (scores - exponentials.log()).argmax(2)

    return _trace_back(chains, _log_sum, choose, n)
