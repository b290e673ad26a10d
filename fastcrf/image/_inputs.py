"""Checks of the arrays that describe a picture: an image or a volume. S is its shape, and L the number of labels."""

import math
import os
from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.checks import as_array
from .._core.limits import MAX_LABELS
from ..graph._checks import first_true

MAX_PIXELS = 1 << 27
MAX_SCORES = 1 << 31  # pixels x labels
MAX_CHANNELS = 256
MAX_COLOUR = 1e15
AXIS_ADVICE = "Labels and channels come last: np.moveaxis(array, 0, -1) moves them there"
STACK_ADVICE = "For one probability p at each pixel, pass np.stack([1 - p, p], axis=-1)"


def as_scores(given: Any, name: str) -> Array:
    """Check the shape and size of some scores, and return them as an array of S x L."""
    if isinstance(given, list | tuple) and given and getattr(given[0], "ndim", 0) == 3:
        raise ValueError(f"{name} is a list of arrays. Pass one image a call, or np.stack the slices of a volume")
    scores = as_array(given, name, "biuf")
    if scores.ndim not in (3, 4):
        advice = f". {STACK_ADVICE}" if scores.ndim == 2 else ""
        raise ValueError(f"{name} has the shape {scores.shape}, but must be H x W x L, or D x H x W x L{advice}")
    check_size(math.prod(scores.shape[:-1]), scores.shape[-1], f"{name} has the shape {scores.shape}")
    return scores


def check_size(n_pixels: int, n_labels: int, where: str) -> None:
    if not 0 < n_labels <= MAX_LABELS:
        raise ValueError(f"{where}, but there must be from 1 to {MAX_LABELS} labels")
    if n_pixels > MAX_PIXELS or n_pixels * n_labels > MAX_SCORES:
        raise ValueError(f"{where}, but the limits are {MAX_PIXELS:,} pixels and {MAX_SCORES:,} scores: use tiles")


def mismatch(name: str, shape: tuple[int, ...], scores_name: str, scores: Array) -> ValueError:
    is_batch = scores.ndim == 4 and len(scores) == 1
    advice = f"{AXIS_ADVICE}. From a batch, take {scores_name}[0] before that" if is_batch else AXIS_ADVICE
    return ValueError(f"{name} has the shape {shape}, but {scores_name} has {scores.shape}. {advice}")


def refuse(is_bad: Array, values: Array, name: str, need: str) -> None:
    if is_bad.any():
        at = first_true(is_bad)
        raise ValueError(f"{name}{list(at)} is {values[at]}, but must be {need}")


def as_colours(given: Any, scores_name: str, scores: Array) -> Array:
    """Check an image, and return it as S x C, without an alpha channel that is the same everywhere."""
    if isinstance(given, str | os.PathLike):
        raise ValueError("image is a path, but must be an array of pixels. Load it first, as with PIL.Image.open")
    has_palette = getattr(given, "mode", None) in ("P", "PA")  # Pillow would give the palette's indices
    image = as_array(given.convert("RGB") if has_palette else given, "image", "biuf")
    shape = scores.shape[:-1]
    if shape not in (image.shape, image.shape[:-1]) or (image.size == 0 and scores.size):
        raise mismatch("image", image.shape, scores_name, scores)
    colours = image[..., None] if image.shape == shape else image
    if colours.shape[-1] > MAX_CHANNELS:
        raise ValueError(f"image has the shape {image.shape}, but the limit is {MAX_CHANNELS} channels")
    if (
        image.itemsize > 1
        and not -MAX_COLOUR <= float(image.min(initial=0)) <= float(image.max(initial=0)) <= MAX_COLOUR
    ):
        refuse(~(np.abs(image, dtype=float) <= MAX_COLOUR), image, "image", f"a number within ±{MAX_COLOUR:g}")
    if colours.shape[-1] in (2, 4) and colours.size and colours[..., -1].min() == colours[..., -1].max():
        return colours[..., :-1]
    return colours


def as_labels(given: Any, name: str, scores_name: str, scores: Array) -> Array:
    """Check that each pixel has a label or -1, and return those as an array of the shape S."""
    labels = as_array(given, name, "biu")
    if labels.shape != scores.shape[:-1]:
        raise mismatch(name, labels.shape, scores_name, scores)
    n_labels = scores.shape[-1]
    wide = labels.astype(np.int64)
    refuse((wide < -1) | (labels >= np.int64(n_labels)), labels, name, f"a label from 0 to {n_labels - 1}, or -1")
    return wide
