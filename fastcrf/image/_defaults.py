"""Derives the dense CRF's "auto" kernels from a picture."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np

from .._core.arrays import Array
from ._picture import ChannelWidths, Kernel, Picture
from ._spread import measure_noise, measure_spread, neighbours, sample_places

Setting = Kernel | Literal["spatial", "bilateral"]  # a kernel, or the name of one that is "auto"

SPATIAL_SIGMA = 1.0
SHARE_OF_SIDE = 0.04  # the bilateral kernel's width
LEAST_SIGMA = 1.5  # of that, so that it reaches the neighbours in a thumbnail
SHARE_OF_RANGE = 0.1  # its width in colour
SPATIAL_SHARE = 0.25  # of the two kernels' weight

# That weight, by the mask's usual margin. The most is below 4.6, the log odds of 0.99, to keep objects that sure.
# The level stretch keeps the thin objects of a mask that is 0.9 sure throughout, whose margin is 2.2.
MOST_WEIGHT = 4.0
MARGINS = (0.0, 1.0, 2.2, 4.0)
WEIGHTS = (1.0, 2.2, 2.2, MOST_WEIGHT)
WEIGHT_OF_SPECKS = 150  # so 2% of specks earn the most, however unsure the mask is


def _side(shape: tuple[int, ...]) -> float:
    """Compute the geometric mean of the sides. One slice of a volume counts as an image."""
    sides = [side for side in shape if side > 1]
    return float(math.prod(sides) ** (1 / max(len(sides), 1)))


def _share_of_specks(probabilities: Array) -> float:
    """Estimate the share of pixels whose best label none of their eight neighbours in the plane has."""
    shape = probabilities.shape[:-1]
    places = sample_places(shape)
    labels = probabilities[places].argmax(axis=-1)
    is_speck = np.ones(len(labels), bool)
    for down, right in product((-1, 0, 1), repeat=2):
        if down or right:
            beside = neighbours(neighbours(places, shape, -2, down), shape, -1, right)
            is_speck &= probabilities[beside].argmax(axis=-1) != labels
    return float(is_speck.mean())


def _usual_margin(probabilities: Array) -> float:
    """Estimate the median log odds of a pixel's best label against its second best."""
    ranked = np.sort(probabilities[sample_places(probabilities.shape[:-1])].astype(float), axis=-1)
    with np.errstate(all="ignore"):  # bad probabilities are refused by inference
        return float(np.median(np.log(ranked[:, -1] / ranked[:, -2])))


def _total_weight(probabilities: Array) -> float:
    """Choose the two kernels' weight in all.

    A mask that is unsure and yet smooth gets less, since the whole weight would wear its shapes away.
    """
    if probabilities.shape[-1] == 1 or not probabilities.size:
        return MOST_WEIGHT
    weight = float(np.interp(_usual_margin(probabilities), MARGINS, WEIGHTS))
    return min(MOST_WEIGHT, weight + WEIGHT_OF_SPECKS * _share_of_specks(probabilities))


def _channel_widths(colours: Array) -> ChannelWidths:
    """Choose widths in colour that join neighbours through the noise.

    Any number of channels counts for as much as three.
    """
    centres, ranges = measure_spread(colours)
    widths = np.maximum(SHARE_OF_RANGE * ranges, measure_noise(colours))
    return ChannelWidths(centres, widths * math.sqrt(np.count_nonzero(widths) / 3))


def _bilateral(picture: Picture, weight: float) -> Kernel:
    sigma = max(LEAST_SIGMA, SHARE_OF_SIDE * _side(picture.shape))
    if picture.colours is None or not picture.colours.size:
        return Kernel(sigma, 1.0, weight)  # inference refuses this, if it needs the image
    return Kernel(sigma, _channel_widths(picture.colours), weight)


def kernels_for(settings: Sequence[Setting], picture: Picture) -> list[Kernel]:
    """List the kernels that were given, and those that this picture calls for in place of "auto"."""
    given = [setting for setting in settings if isinstance(setting, Kernel)]
    if len(given) == len(settings):
        return given
    weight = _total_weight(picture.probabilities)
    spatial_share = SPATIAL_SHARE if len(settings) == 2 else 1

    def kernel_for(setting: Setting) -> Kernel:
        if isinstance(setting, Kernel):
            return setting
        if setting == "spatial":
            return Kernel(SPATIAL_SIGMA, None, spatial_share * weight)
        return _bilateral(picture, (1 - SPATIAL_SHARE) * weight)

    return list(map(kernel_for, settings))
