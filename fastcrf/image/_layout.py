"""Refuses scores whose shape is valid, but whose values show that the last axis does not hold the labels' scores."""

from collections.abc import Callable

import numpy as np

from .._core.arrays import Array
from ._inputs import STACK_ADVICE

Reading = Callable[[Array], Array]  # turns scores into what may be probabilities

TOLERANCE = 0.01  # of a sum, which allows for floats of 16 bits
MOST_COLOUR_CHANNELS = 4  # so few are no side of a volume, and as many labels may go with them by chance
FEWEST_SUSPECT_LABELS = 32


def _sums_to_one(values: Array, axis: int, read: Reading = np.asarray) -> bool:
    """Tell whether the values sum to 1 along an axis, judging by up to 16 places along each other axis."""
    steps = [slice(None, None, side // 16 + 1) for side in values.shape]
    steps[axis] = slice(None)
    with np.errstate(all="ignore"):
        sums = read(values[tuple(steps)].astype(float)).sum(axis)
    return values.shape[axis] > 1 and bool(np.abs(sums - 1).max() < TOLERANCE)


def _refuse_one_label(scores: Array, name: str, certainty: int) -> None:
    if scores.shape[-1] == 1 and (scores != certainty).any():
        advice = f"{STACK_ADVICE}, or its log for a cut. For one logit z, p is scipy.special.expit(z)"
        raise ValueError(
            f"{name} has the shape {scores.shape}, and so one label, which every pixel would get. {advice}"
        )


def _refuse_other_axis(scores: Array, name: str, subject: str, read: Reading) -> None:
    for axis in range(scores.ndim - 1):
        if not _sums_to_one(scores, axis, read):
            continue
        is_batch = axis == 1 and scores.ndim == 4
        moved = np.moveaxis(scores[0], 0, -1) if is_batch and len(scores) == 1 else np.moveaxis(scores, axis, -1)
        advice = f"np.moveaxis({name}, {axis}, -1)"
        if is_batch:
            of_volume = f", or {advice} if the images are the slices of a volume" if len(scores) > 1 else ""
            advice = f"one image a call, as in np.moveaxis({name}[0], 0, -1){of_volume}"
        shapes = f"{scores.shape}, where {moved.shape} is expected"
        raise ValueError(f"{subject} sum to 1 along axis {axis} of {shapes}. Labels come last: pass {advice}")


def _refuse_swapped(scores: Array, name: str, colours: Array, remedy: str) -> None:
    if colours.dtype.kind != "f" or scores.shape[-1] > MOST_COLOUR_CHANNELS:
        return
    is_photograph = scores.dtype == np.uint8 and scores.shape[-1] == 3
    are_scores = _sums_to_one(colours, -1) or _sums_to_one(colours, -1, np.exp)
    if is_photograph or (are_scores and scores.min() >= 0):
        problem = f"{name} looks like an image, and image like {name}, so the two seem swapped"
        raise ValueError(f"{problem}. Pass {name} first. If the order is right, {remedy}")


def _refuse_side_as_labels(name: str, problem: str, remedy: str) -> None:
    raise ValueError(
        f"{problem}, so the last axis of {name} seems to be a side of the picture. "
        f"If the labels come first, pass np.moveaxis({name}, 0, -1), and likewise for an image's channels. "
        f"From a batch, take {name}[0] before that. {STACK_ADVICE}, or its log for a cut. "
        f"If the last axis does hold the labels, {remedy}"
    )


def _refuse_against_image(scores: Array, name: str, subject: str, colours: Array, remedy: str) -> None:
    _refuse_swapped(scores, name, colours, remedy)
    if scores.shape == colours.shape and scores.shape[-1] > MOST_COLOUR_CHANNELS:
        problem = f"{subject} do not sum to 1 at each pixel, and have the image's very shape, {scores.shape}"
        _refuse_side_as_labels(name, problem, remedy)


def _has_labels_first(shape: tuple[int, ...]) -> bool:
    """Tell whether a shape is a few large planes, rather than a thin strip of pixels with very many labels."""
    *leading, height, width = shape
    n_planes = min((side for side in leading if side > 1), default=width)
    return width >= max(FEWEST_SUSPECT_LABELS, 8 * n_planes, height / 4)


def _are_energies(scores: Array) -> bool:
    """Tell whether scores are the negative logs of probabilities.

    Scores such as 0 and 10 also pass for the energies of a sure pixel, so some pixel must be unsure.
    """
    return _sums_to_one(scores, -1, lambda some: np.exp(-some)) and bool(scores.min(axis=-1).max() > 0.1)


def check_probabilities_layout(probabilities: Array, colours: Array | None) -> None:
    """Refuse a wrong layout for the dense CRF. Probabilities that sum to 1 along the last axis always pass."""
    name, shape = "probabilities", probabilities.shape
    if not probabilities.size or _sums_to_one(probabilities, -1) or np.isnan(probabilities).any():
        return
    _refuse_one_label(probabilities, name, certainty=1)
    _refuse_other_axis(probabilities, name, name, np.asarray)
    remedy = "pass probabilities / probabilities.sum(axis=-1, keepdims=True)"
    if colours is not None:
        _refuse_against_image(probabilities, name, name, colours, remedy)
    elif shape[-1] >= FEWEST_SUSPECT_LABELS:
        _refuse_side_as_labels(name, f"probabilities of the shape {shape} do not sum to 1 at each pixel", remedy)


def check_scores_layout(scores: Array, colours: Array | None, has_marks: bool) -> None:
    """Refuse a wrong layout for a cut. The logs of probabilities that sum to 1 along the last axis always pass."""
    name, subject = "scores", "the exponentiated scores"
    if not scores.size or _sums_to_one(scores, -1, np.exp) or _sums_to_one(scores, -1):
        return
    _refuse_one_label(scores, name, certainty=0)
    _refuse_other_axis(scores, name, subject, np.exp)
    _refuse_other_axis(scores, name, name, np.asarray)
    remedy = "pass scipy.special.log_softmax(scores.astype(float), axis=-1), which has the same best labels"
    if _are_energies(scores):
        problem = "exp(-scores) sums to 1 at each pixel, so these are energies, and a cut would choose the worst labels"
        raise ValueError(f"{problem}. Pass -scores")
    if colours is not None:
        _refuse_against_image(scores, name, subject, colours, remedy)
    elif not has_marks and _has_labels_first(scores.shape):
        _refuse_side_as_labels(name, f"scores has the shape {scores.shape}, and so {scores.shape[-1]} labels", remedy)
