"""A graph cut on a grid of pixels."""

import math
import warnings
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array
from .._core.settings import check_number
from .._kernels.contract.graph import Edges
from ..graph._checks import first_true
from ..graph._cuts import MAX_ROUNDS, expand
from ..graph._factor_graph import MAX_SCORE
from ._inputs import as_colours, as_labels, as_scores, refuse
from ._layout import check_scores_layout
from ._spread import measure_spread

# For an image and for a volume: each number of neighbours, with how many axes a step to one may change.
REACHES = {2: {4: 1, 8: 2}, 3: {4: 1, 6: 1, 18: 2, 26: 3}}
MAX_EDGES = 1 << 28
OUTLYING_RANGES = 4  # neighbours that differ by more times the usual range of colours than this hold an outlier


def _steps(n_axes: int, n_neighbors: Any) -> list[tuple[int, ...]]:
    """List the steps to half of a pixel's neighbours, so that each edge comes once."""
    reaches = REACHES[n_axes]
    if not isinstance(n_neighbors, int | np.integer) or n_neighbors not in reaches:
        choices = "4 or 8 for an image" if n_axes == 2 else "6, 18 or 26 for a volume"
        raise ValueError(f"n_neighbors must be {choices}, not {n_neighbors!r}")
    steps = product((-1, 0, 1), repeat=n_axes)
    return [step for step in steps if step > (0,) * n_axes and np.count_nonzero(step) <= reaches[int(n_neighbors)]]


def _sides(step: tuple[int, ...]) -> tuple[tuple[slice, ...], ...]:
    """Slice out the pixels that can take this step, and those that it leads to."""
    ranges = {-1: slice(1, None), 0: slice(None), 1: slice(None, -1)}
    return tuple(tuple(ranges[way * move] for move in step) for way in (1, -1))


def _usual_distance(distances: Array, colours: Array) -> float:
    """Average the squared differences in colour, without those of outliers."""
    is_usual = distances <= np.square(OUTLYING_RANGES * measure_spread(colours).ranges).sum()
    total = distances.sum(where=is_usual)
    return float(total / np.count_nonzero(is_usual) if total else distances.mean())


def _grid_edges(
    shape: tuple[int, ...], steps: list[tuple[int, ...]], colours: Array | None, smoothness: float
) -> Edges:
    """Join each pixel to its neighbours.

    An edge's weight is smoothness * exp(-d / (2 mean d)) / its length, for the squared difference d in colour.
    """
    numbers = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    sides = list(map(_sides, steps))
    counts = [numbers[here].size for here, _ in sides]
    ends = np.empty((sum(counts), 2), np.int32)
    weights = np.zeros(len(ends))
    cuts = np.cumsum(counts)[:-1]
    parts = np.split(weights, cuts)
    for (here, there), own_ends, distances in zip(sides, np.split(ends, cuts), parts, strict=True):
        own_ends[:, 0] = numbers[here].ravel()
        own_ends[:, 1] = numbers[there].ravel()
        if colours is not None:
            for channel in np.moveaxis(colours, -1, 0):
                differences = np.subtract(channel[here], channel[there], dtype=float).ravel()
                distances += np.square(differences, out=differences)
    if colours is not None and weights.any():
        with np.errstate(over="ignore"):
            weights /= -2 * _usual_distance(weights, colours)
        np.exp(weights, out=weights)
    else:
        weights.fill(1)
    for step, part in zip(steps, parts, strict=True):
        part *= smoothness / math.hypot(*step)
    return Edges(ends, weights)


def _unary(scores: Array, fixed: ArrayLike | None) -> Array:
    unary = np.ascontiguousarray(scores, np.float64) if fixed is None else scores.astype(np.float64, order="C")
    has_extremes = not -MAX_SCORE <= unary.min(initial=0) <= unary.max(initial=0) <= MAX_SCORE
    if has_extremes:
        is_bad = ~(np.abs(unary) <= MAX_SCORE) & (unary != -np.inf)
        refuse(is_bad, unary, "scores", f"-inf or a number within ±{MAX_SCORE:g}")
    if fixed is not None:
        marks = as_labels(fixed, "fixed", "scores", scores)
        is_marked = marks >= 0
        if marks.size > 1 and is_marked.all():
            advice = "Only -1 leaves a pixel free, as in np.where(is_marked, np.int64(labels), -1)"
            problem = "fixed gives every pixel its label, so the scores do not count"
            if (kind := np.asarray(fixed).dtype).kind != "i":
                raise ValueError(f"{problem}: its type, {kind}, cannot hold -1. {advice}")
            warnings.warn(f"{problem}. {advice}", stacklevel=3)
        unary[is_marked] = np.where(marks[is_marked, None] == np.arange(unary.shape[-1]), 0, -np.inf)
    if has_extremes and (is_lost := (unary == -np.inf).all(axis=-1)).any():
        raise ValueError(f"scores{list(first_true(is_lost))} are all -inf, so that pixel can have no label")
    return unary


def cut(
    scores: ArrayLike,
    image: ArrayLike | None = None,
    *,
    smoothness: float = 1.0,
    n_neighbors: int = 4,
    fixed: ArrayLike | None = None,
) -> Array:
    """Label the pixels so that their scores are high and neighbours agree, by a graph cut.

    It maximises the sum of the chosen scores, less a cost for each pair of neighbours whose labels differ. With two
    labels the result is the best there is. With more it is that of alpha-expansion: no set of pixels can gain by all
    taking one label.

    Parameters
    ----------
    scores : array-like of shape (H, W, L), or (D, H, W, L) for a volume
        A score for each label at each pixel, such as a logit or the log of a probability. -inf forbids a label.
    image : array-like of shape (H, W) or (H, W, C), default=None
        With it, neighbours that differ in colour are cheaper to separate. Their cost is multiplied by
        exp(-d / (2 mean d)), where d is the squared difference. So the image's range does not matter. The mean
        leaves out differences of more than four times the usual range of colours, which are those of outliers.
    smoothness : float, default=1.0
        The cost of separating two neighbours of one colour. A diagonal pair's is divided by its distance.
    n_neighbors : int, default=4
        4 or 8. For a volume it is 6, 18 or 26, and 4 means 6.
    fixed : array-like of int, of shape (H, W), default=None
        A label for each pixel that must have it, whatever its scores, and -1 for the others.

    Returns
    -------
    labels : ndarray of int, of shape (H, W)
        For a volume, of shape (D, H, W).

    Raises
    ------
    ValueError
        If the shapes do not fit, a value is NaN, or a pixel's scores are all -inf. Also if the values show that the
        last axis does not hold the labels' scores.

    Examples
    --------
    >>> import numpy as np
    >>> from fastcrf.image import cut
    >>> p = np.array([[0.9, 0.4, 0.9, 0.1, 0.1]])  # of the label 1
    >>> cut(np.log(np.stack([1 - p, p], axis=-1))).tolist()
    [[1, 1, 1, 0, 0]]
    """
    given = as_scores(scores, "scores")
    *shape, n_labels = given.shape
    colours = None if image is None else as_colours(image, "scores", given)
    steps = _steps(len(shape), n_neighbors)
    check_number("smoothness", smoothness)
    if math.prod(shape) * len(steps) > MAX_EDGES:
        raise ValueError(f"scores has the shape {given.shape}, but a cut's limit is {MAX_EDGES:,} edges: use tiles")
    unary = _unary(given, fixed).ravel()
    check_scores_layout(given, colours, has_marks=fixed is not None)
    edges = _grid_edges(tuple(shape), steps, colours, float(smoothness))
    states = expand(np.arange(0, unary.size + 1, n_labels), unary, edges, n_labels, MAX_ROUNDS).states
    assert states is not None  # every edge is finite
    return states.astype(np.intp).reshape(shape)
