"""pydensecrf's helpers, which make its energies and features in float32."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Array
from ..._core.checks import as_array
from ...image._inputs import refuse


def unary_from_labels(labels: ArrayLike, n_labels: int, gt_prob: float, zero_unsure: bool = True) -> Array:
    """Make L x N energies from one label for each pixel.

    Parameters
    ----------
    labels : array-like of int
        Of any shape.
    n_labels : int
        L, without the label for "unsure".
    gt_prob : float
        The probability that a pixel's label is right, between 0 and 1.
    zero_unsure : bool, default=True
        Whether 0 marks a pixel whose label is not known. The real labels then start at 1.
    """
    if not 0 < gt_prob < 1:
        raise ValueError(f"gt_prob must be between 0 and 1, not {gt_prob!r}")
    given = as_array(labels, "labels", "biu").astype(np.int64)
    highest = n_labels if zero_unsure else n_labels - 1
    refuse((given < 0) | (given > highest), given, "labels", f"from 0 to {highest}")
    numbers = given.ravel() - 1 if zero_unsure else given.ravel()
    wrong = (1 - gt_prob) / max(n_labels - 1, 1)
    energy = np.where(numbers == np.arange(n_labels)[:, None], -math.log(gt_prob), -math.log(wrong))
    energy[:, numbers < 0] = math.log(n_labels)
    return energy.astype(np.float32)


def unary_from_softmax(sm: ArrayLike, scale: float | None = None, clip: float | None = 1e-5) -> Array:
    """Make L x N energies from probabilities.

    Parameters
    ----------
    sm : array-like
        With the labels along its first axis.
    scale : float, default=None
        Mixes this share of the probabilities with a uniform distribution. It is above 0, and at most 1.
    clip : float or None, default=1e-5
        The lowest probability.
    """
    probabilities = as_array(sm, "sm", "biuf")
    probabilities = probabilities.astype(np.promote_types(probabilities.dtype, np.float32), copy=False)
    n_labels = len(probabilities)
    if scale is not None:
        if not 0 < scale <= 1:
            raise ValueError(f"scale must be above 0 and at most 1, not {scale!r}")
        probabilities = scale * probabilities + (1 - scale) / n_labels
    if clip is not None:
        probabilities = np.clip(probabilities, clip, 1)
    with np.errstate(divide="ignore"):
        return -np.log(probabilities).reshape(n_labels, -1).astype(np.float32)


def _widths(given: ArrayLike, count: int, name: str) -> Array:
    """Check some widths, and give one for each of `count` features."""
    widths = as_array(given, name, "iuf").ravel()
    if len(widths) not in (1, count) or not (widths > 0).all():
        raise ValueError(f"{name} must be one width above 0, or {count} of them, not {given!r}")
    return np.broadcast_to(widths, count).astype(np.float32)


def create_pairwise_gaussian(sdims: ArrayLike, shape: Sequence[int]) -> Array:
    """Make D x N features from the pixels' positions.

    Parameters
    ----------
    sdims : array-like of float
        The width along each axis.
    shape : sequence of int
        That of the image or volume.
    """
    return np.indices(shape, np.float32).reshape(len(shape), -1) / _widths(sdims, len(shape), "sdims")[:, None]


def create_pairwise_bilateral(sdims: ArrayLike, schan: ArrayLike, img: ArrayLike, chdim: int = -1) -> Array:
    """Make D x N features from the pixels' positions and colours.

    Parameters
    ----------
    sdims : array-like of float
        The width along each axis.
    schan : float or array-like of float
        The width of all channels, or of each.
    img : array-like
        An image or a volume.
    chdim : int, default=-1
        The axis of the channels. -1 means that there is none, and not that it is the last.
    """
    image = as_array(img, "img", "biuf")
    channels = image[None] if chdim == -1 else np.moveaxis(image, chdim, 0)
    colours = channels.astype(np.float32).reshape(len(channels), -1) / _widths(schan, len(channels), "schan")[:, None]
    return np.concatenate([create_pairwise_gaussian(sdims, channels.shape[1:]), colours])


def compute_unary(labels: ArrayLike, M: int, GT_PROB: float = 0.5) -> Array:
    """Call `unary_from_labels`, by its old name.

    Parameters
    ----------
    labels, M, GT_PROB
        Its first three.
    """
    return unary_from_labels(labels, M, GT_PROB)


def softmax_to_unary(sm: ArrayLike, GT_PROB: float = 1) -> Array:
    """Call `unary_from_softmax`, by its old name. It does not clip.

    Parameters
    ----------
    sm, GT_PROB
        Its first two.
    """
    return unary_from_softmax(sm, None if GT_PROB == 1 else GT_PROB, None)
