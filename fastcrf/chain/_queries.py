"""The public queries. `viterbi` describes the arguments that they share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _kernels
from .._core.arrays import Array, ends_of
from .._core.checks import as_array
from .._core.limits import MAX_TOP_K
from .._core.pickling import pickled_in
from .._core.settings import as_generator, check_count
from .._kernels.contract.chain import Lattice
from .._kernels.likelihood import log_ratio, path_scores
from . import _lattice
from ._arguments import as_lattice
from ._lattice import LOG_Z, MARGINALS, PATH, infer


@pickled_in("fastcrf.chain")
class ForwardBackward(NamedTuple):
    """The result of `forward_backward`, all in float64.

    At each token, exp(log_alpha + log_beta - log_z) is the marginal. The shapes are for B sequences, N tokens in all,
    and L labels.

    Attributes
    ----------
    log_alpha : ndarray of shape (N, L)
        The log of the sum of exp(score) over all paths from the sequence's start to this token and label, with the
        token's own emission.
    log_beta : ndarray of shape (N, L)
        The same over all paths from this token and label to the sequence's end, without that emission.
    log_z : ndarray of shape (B,)
        The same over all whole paths.
    marginals : ndarray of shape (N, L)
        Each token's probability of each label.
    pair_marginals : ndarray of shape (N, L, L)
        The probability of each step [from, to] into each token. It is 0 for a sequence's first token.
    """

    log_alpha: Array
    log_beta: Array
    log_z: Array
    marginals: Array
    pair_marginals: Array


def _join(parts: list[Array], axis: int = 0) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)


def _log_z(lattice: Lattice) -> Array:
    return _join([infer(batch, LOG_Z).log_z for batch in _lattice.slices(lattice)])


def viterbi(
    emissions: ArrayLike,
    transitions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Find each sequence's best path: the labels with the highest total score.

    Ties go to the lowest label, from the last token back.

    Parameters
    ----------
    emissions : array-like of shape (N, L)
        The score of each of L labels at each of N tokens, for B sequences that are laid end to end. Any score may be
        -inf, which forbids. float32 takes the fast path, and other types get float64 accuracy.
    transitions : array-like of shape (L, L) or (N, L, L)
        The score of each step between adjacent labels, indexed [from, to]. In the second shape, entry t scores the step
        into token t.
    lengths : array-like of shape (B,), default=None
        The sequences' lengths, which sum to N. By default there is one sequence.
    start, end : array-like of shape (L,), default=None
        Scores that are added for each sequence's first label, and for its last.

    Returns
    -------
    labels : ndarray of shape (N,)
        Each token's label, from 0 to L - 1.
    scores : ndarray of shape (B,)
        The score of each best path.

    Raises
    ------
    ValueError
        If the shapes do not fit, a score is NaN or too large, or every path of some sequence is forbidden.

    Examples
    --------
    >>> from fastcrf import chain
    >>> labels, scores = chain.viterbi([[2, 0], [0, 1], [0, 3]], [[1, -1], [0, 0]], lengths=[2, 1])
    >>> labels.tolist(), scores.tolist()
    ([0, 0, 1], [3.0, 3.0])
    """
    lattice = as_lattice(emissions, transitions, lengths, start, end)
    path = _join([infer(batch, PATH).path for batch in _lattice.slices(lattice)])
    return _lattice.require_paths(path, lattice.bounds), path_scores(lattice, path)


def log_partition(
    emissions: ArrayLike,
    transitions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
) -> Array:
    """Compute log Z for each sequence: the log of the sum of exp(score) over all its paths.

    Parameters
    ----------
    emissions, transitions, lengths, start, end
        As in `viterbi`.

    Returns
    -------
    log_z : ndarray of shape (B,)
        In float64. It is -inf for a sequence whose every path is forbidden.

    Examples
    --------
    Three tokens with two labels have eight paths, which here all score 0.

    >>> import numpy as np
    >>> from fastcrf import chain
    >>> np.exp(chain.log_partition(np.zeros((3, 2)), np.zeros((2, 2)))).round(3).tolist()
    [8.0]
    """
    return _log_z(as_lattice(emissions, transitions, lengths, start, end))


def marginals(
    emissions: ArrayLike,
    transitions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
) -> Array:
    """Compute each token's probability of each label.

    Parameters
    ----------
    emissions, transitions, lengths, start, end
        As in `viterbi`.

    Returns
    -------
    marginals : ndarray of shape (N, L)
        Each row sums to 1.

    Raises
    ------
    ValueError
        As `viterbi` does.

    Examples
    --------
    >>> from fastcrf import chain
    >>> chain.marginals([[2, 0], [0, 1]], [[1, -1], [0, 0]]).round(2).tolist()
    [[0.88, 0.12], [0.68, 0.32]]
    """
    lattice = as_lattice(emissions, transitions, lengths, start, end)
    parts = [infer(batch, MARGINALS) for batch in _lattice.slices(lattice)]
    _lattice.require_finite(_join([part.log_z for part in parts]))
    return _join([part.marginals for part in parts])


def forward_backward(
    emissions: ArrayLike,
    transitions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
) -> ForwardBackward:
    """Run the forward and the backward recursion, and compute the probabilities of labels and of adjacent pairs.

    Parameters
    ----------
    emissions, transitions, lengths, start, end
        As in `viterbi`. `start` counts in log_alpha, and `end` in log_beta.

    Returns
    -------
    result : ForwardBackward
        Both recursions, log Z, and all marginals.

    Raises
    ------
    ValueError
        As `viterbi` does.

    Examples
    --------
    >>> from fastcrf import chain
    >>> result = chain.forward_backward([[2, 0], [0, 1]], [[1, -1], [0, 0]])
    >>> result.pair_marginals[1].round(2).tolist()
    [[0.64, 0.24], [0.03, 0.09]]
    """
    plain = _lattice.widened(as_lattice(emissions, transitions, lengths, None, None))
    opened, closed, whole = (
        as_lattice(plain.emissions, transitions, lengths, *ends) for ends in ((start, None), (None, end), (start, end))
    )
    parts = [_kernels.current().chain.pair_marginals(batch) for batch in _lattice.slices(whole)]
    log_z, states, pairs = (_join(list(column)) for column in zip(*parts, strict=True))
    log_alpha = _join([_lattice.log_alpha(batch) for batch in _lattice.slices(opened)])
    log_beta = _join([_lattice.log_beta(batch) for batch in _lattice.slices(closed)]).copy()
    if end is not None:
        log_beta[ends_of(whole.bounds)[1]] += np.asarray(end)
    return ForwardBackward(log_alpha, log_beta, _lattice.require_finite(log_z), states, pairs)


def log_prob(
    emissions: ArrayLike,
    transitions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    labels: ArrayLike,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
) -> Array:
    """Compute the log-probability of one given path through each sequence.

    Parameters
    ----------
    emissions, transitions, lengths, start, end
        As in `viterbi`.
    labels : array-like of shape (N,)
        Each token's label, as an integer from 0 to L - 1.

    Returns
    -------
    log_prob : ndarray of shape (B,)
        It is -inf for a path that is forbidden.

    Examples
    --------
    >>> from fastcrf import chain
    >>> chain.log_prob([[2, 0], [0, 1]], [[1, -1], [0, 0]], labels=[0, 0]).round(2).tolist()
    [-0.44]
    """
    lattice = as_lattice(emissions, transitions, lengths, start, end)
    n_tokens, n_labels = lattice.emissions.shape
    path = as_array(labels, "labels")
    if path.shape != (n_tokens,) or (path.size and path.dtype.kind not in "iu"):
        raise ValueError(f"labels must be {n_tokens} integers, not {path.dtype} of shape {path.shape}")
    if (outside := np.flatnonzero((path < 0) | (path >= n_labels))).size:
        raise ValueError(f"labels[{outside[0]}] is {path[outside[0]]}, but there are {n_labels} labels")
    return log_ratio(path_scores(lattice, path.astype(np.int64)), _log_z(lattice))


def top_k(
    emissions: ArrayLike,
    transitions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    k: int,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Find each sequence's k best paths, best first.

    Parameters
    ----------
    emissions, transitions, lengths, start, end
        As in `viterbi`.
    k : int
        From 1 to 10,000.

    Returns
    -------
    labels : ndarray of shape (k, N)
        A row for each rank, with -1 where a sequence has fewer paths.
    scores : ndarray of shape (k, B)
        The paths' scores, with -inf for those that are missing.

    Raises
    ------
    ValueError
        As `viterbi` does.

    Examples
    --------
    >>> from fastcrf import chain
    >>> labels, scores = chain.top_k([[2, 0], [0, 1]], [[1, -1], [0, 0]], k=2)
    >>> labels.tolist(), scores.tolist()
    ([[0, 0], [0, 1]], [[3.0], [2.0]])
    """
    k = check_count("k", k, highest=MAX_TOP_K)
    lattice = as_lattice(emissions, transitions, lengths, start, end)
    paths = _join([_kernels.current().chain.top_k(batch, k) for batch in _lattice.slices(lattice)], axis=1)
    _lattice.require_paths(paths[0], lattice.bounds)
    return paths, _lattice.ranked_scores(lattice, paths)


def sample(
    emissions: ArrayLike,
    transitions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    n: int = 1,
    random_state: int | np.random.Generator | None = None,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
) -> Array:
    """Draw random paths through each sequence, each with its probability.

    Parameters
    ----------
    emissions, transitions, lengths, start, end
        As in `viterbi`.
    n : int, default=1
        The number of independent draws.
    random_state : int, numpy.random.Generator or None, default=None
        A seed makes the draws repeatable.

    Returns
    -------
    labels : ndarray of shape (n, N)
        A row for each draw.

    Raises
    ------
    ValueError
        As `viterbi` does.

    Examples
    --------
    >>> from fastcrf import chain
    >>> chain.sample([[2, 0], [0, 1]], [[1, -1], [0, 0]], n=5, random_state=0).shape
    (5, 2)
    """
    n = check_count("n", n)
    lattice = as_lattice(emissions, transitions, lengths, start, end)
    random = as_generator(random_state)
    draws = [
        _kernels.current().chain.sample(batch, random.random((n, len(batch.emissions))))
        for batch in _lattice.slices(lattice)
    ]
    paths = _join(draws, axis=1)
    _lattice.require_paths(paths[0], lattice.bounds)
    return paths


def entropy(
    emissions: ArrayLike,
    transitions: ArrayLike,
    lengths: ArrayLike | None = None,
    *,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
) -> Array:
    """Compute the entropy of each sequence's distribution over paths, which measures how uncertain its labels are.

    Parameters
    ----------
    emissions, transitions, lengths, start, end
        As in `viterbi`.

    Returns
    -------
    entropy : ndarray of shape (B,)
        In nats: 0 where one path is certain, and log(n) where n paths are equally likely.

    Raises
    ------
    ValueError
        As `viterbi` does.
    """
    lattice = as_lattice(emissions, transitions, lengths, start, end)
    _lattice.require_finite(_log_z(lattice))
    return _join([_kernels.current().chain.entropy(batch) for batch in _lattice.slices(lattice)])
