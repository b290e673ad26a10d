"""Measures a picture's colours from a sample of its pixels, in ways that outliers do not move."""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Array

SAMPLE_SIZE = 1 << 14
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2  # steps of this share of a picture fall in with no pattern in it
TAIL = 0.05  # the share of values left out at each end
LARGEST_SHARE = 0.01  # of the pixels, that one value may count for

Places = tuple[Array, ...]  # an index for each axis


class Spread(NamedTuple):
    """A spread has the centre and the range of each channel, in the image's own units."""

    centres: Array
    ranges: Array  # 0 only for a channel that is the same everywhere


def sample_places(shape: tuple[int, ...]) -> Places:
    """Choose every pixel of a small picture, or an even scatter over a large one."""
    n_pixels = math.prod(shape)
    if n_pixels <= SAMPLE_SIZE:
        return np.unravel_index(np.arange(n_pixels), shape)
    shares = np.sort(np.arange(SAMPLE_SIZE) * GOLDEN_RATIO % 1)
    return np.unravel_index((shares * n_pixels).astype(np.intp), shape)


def neighbours(places: Places, shape: tuple[int, ...], axis: int, step: int) -> Places:
    """Move each place a step along one axis. A pixel at the border is its own neighbour."""
    moved = list(places)
    moved[axis] = np.clip(places[axis] + step, 0, shape[axis] - 1)
    return tuple(moved)


def _middle_values(sample: Array) -> tuple[float, float]:
    """Find the lowest and highest value without the tails.

    A flat background or a mark for missing data counts for little.
    """
    values, counts = np.unique(sample, return_counts=True)
    totals = np.minimum(counts, max(1, LARGEST_SHARE * len(sample))).cumsum()
    lowest, highest = values[np.searchsorted(totals, [TAIL * totals[-1], (1 - TAIL) * totals[-1]])]
    return float(lowest), float(highest)


def _range_of_flat(channel: Array, background: float) -> float:
    """Measure how far the few other pixels usually lie from the background."""
    others = channel[channel != background].astype(float)
    return float(np.median(np.abs(others - background))) if others.size else 0.0


def measure_spread(colours: Array) -> Spread:
    """Measure the middle and the range of each channel's usual values. There must be a pixel."""
    places = sample_places(colours.shape[:-1])
    centres, ranges = [], []
    for channel in np.moveaxis(colours, -1, 0):
        lowest, highest = _middle_values(channel[places].astype(float))
        centres.append((lowest + highest) / 2)
        ranges.append(highest - lowest or _range_of_flat(channel, lowest))
    return Spread(np.array(centres), np.array(ranges))


def measure_noise(colours: Array) -> Array:
    """Measure each channel's median difference between neighbours in a row."""
    shape = colours.shape[:-1]
    places = sample_places(shape)
    differences = np.subtract(colours[places], colours[neighbours(places, shape, -1, 1)], dtype=float)
    return np.median(np.abs(differences), axis=0)
