"""A guess at the objective's curvature, from the features' scales and means alone.

Weights that score the same label form a family. If its features have the means m and the variances v over n tokens,
its part of the Hessian is about k n (diag(v) + m m') + 2 c2, where k is a typical p (1 - p). That is easy to invert.
"""

from typing import NamedTuple

import numpy as np

from .._core.arrays import Array, bounds_of

TYPICAL_CURVATURE = 0.1
FREQUENT = 8  # tokens
OUTLIER = 8  # median deviations from the median


class ValueSums(NamedTuple):
    """Value sums add up each weight's feature over the places where it could apply.

    Those of several parts of a corpus add up.
    """

    places: Array
    occurrences: Array  # the places where its feature is not 0
    values: Array
    squares: Array


def _medians(ids: Array, values: Array, bounds: Array) -> Array:
    ordered = np.append(values[np.lexsort((values, ids))], np.float64(0))
    return ordered[(bounds[:-1] + bounds[1:]) // 2]


def sum_values(ids: Array, values: Array | None, n_features: int, n_places: int) -> Array:
    """Sum each feature's values as ValueSums does, into an array of 4 x n_features.

    Outliers are clipped. The model soon gets their tokens right, and then they add no curvature.
    """
    counts = np.bincount(ids, minlength=n_features)
    if values is None:
        return np.stack([np.full(n_features, float(n_places)), counts, counts, counts])
    bounds = bounds_of(counts)
    centres = _medians(ids, values, bounds)[ids].astype(np.float64)
    reach = OUTLIER * _medians(ids, np.abs(values - centres), bounds)[ids]
    clipped = np.clip(values, centres - reach, centres + reach)
    sums = [np.bincount(ids, each, n_features) for each in (clipped, clipped**2)]
    return np.stack([np.full(n_features, float(n_places)), counts, *sums])


def step_sizes(frequencies: Array) -> Array:
    """Choose the scale on which L-BFGS moves each weight. The loss curves most along those of frequent attributes.

    If curvature grew as the frequency does, the power would be -1/2. On text, half of that takes the fewest steps.
    """
    return (1 + frequencies.astype(np.float32) / FREQUENT) ** -0.25


class Preconditioner:
    def __init__(self, sums: ValueSums, families: Array, sample_weight: float, c2: float) -> None:
        places = np.maximum(sums.places, 1)
        curvature = TYPICAL_CURVATURE * sample_weight
        spread = np.maximum(sums.squares - sums.values**2 / places, 0)
        # Scaling rare features up in full makes L-BFGS slower on text, and scaling them by the root does not.
        rarity = np.sqrt(places / np.maximum(sums.occurrences, 1))
        self.inverse_diagonal = 1 / (curvature * spread * rarity + 2 * c2)
        self.means = sums.values * np.sqrt(curvature / places)
        self.families = families

    def solve(self, vector: Array, is_free: Array) -> Array:
        """Multiply a vector by the inverse curvature among the free weights, using Sherman and Morrison's formula."""
        inverse = self.inverse_diagonal * is_free
        scaled_means = inverse * self.means
        along = np.bincount(self.families, scaled_means * vector) / (
            1 + np.bincount(self.families, scaled_means * self.means)
        )
        return inverse * vector - scaled_means * along[self.families]
