"""One picture's scores and features, as the dense CRF takes them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Array
from .._kernels.contract.image import MapBands
from ..graph._checks import first_true
from ._field import PixelField
from ._inputs import as_colours, as_scores, refuse
from ._layout import check_probabilities_layout

UNIT_RANGE = 2  # a float image within this of 0 is taken to run from 0 to 1. Resizing may overshoot
MAX_PROBABILITY = 1.01  # which allows for rounding
FARTHEST_COLOUR = 1000  # in widths from a channel's centre. Outliers are brought in to there


@dataclass(frozen=True, eq=False)
class ChannelWidths:
    """Channel widths are a kernel's width and the centre that it measures from, in the image's own units."""

    centres: Array
    widths: Array  # 0 for a channel that is the same everywhere

    def measure(self, colours: Array) -> Array:
        """Measure each colour's distance from the centres, in widths."""
        with np.errstate(over="ignore"):
            measured = (colours - self.centres) / np.where(self.widths > 0, self.widths, 1)
        return np.clip(measured, -FARTHEST_COLOUR, FARTHEST_COLOUR, out=measured)


class Kernel(NamedTuple):
    """A kernel is one Gaussian over the pixels' positions, and perhaps their colours."""

    sigma: Any  # a number, or one for each axis
    colour_sigma: float | ChannelWidths | None
    weight: float


def _is_grey(colours: Array) -> bool:
    """Tell whether an image has three equal channels. A few pixels rule most images out."""
    if colours.shape[-1] != 3:
        return False
    return all((some[..., 1:] == some[..., :1]).all() for some in (colours[::16, ::16], colours))


class Picture:
    def __init__(self, probabilities: Any, image: Any) -> None:
        self.probabilities = as_scores(probabilities, "probabilities")
        self.shape = self.probabilities.shape[:-1]
        self.n_labels = self.probabilities.shape[-1]
        self.field = PixelField(math.prod(self.shape[:-1]), self.shape[-1], self.n_labels)
        self.colours: Array | None = None  # rows x W x C
        self.colour_range = 0.0
        colours = None if image is None else as_colours(image, "probabilities", self.probabilities)
        check_probabilities_layout(self.probabilities, colours)
        if colours is not None:
            self._read_colours(colours)

    def _read_colours(self, colours: Array) -> None:
        """Keep the colours, with their range and scale. A grey level counts as three equal channels."""
        colours = colours[..., :1] if _is_grey(colours) else colours
        self.colours = colours.reshape(math.prod(self.shape[:-1]), *colours.shape[-2:])
        lowest, highest = (float(colours.min()), float(colours.max())) if colours.size else (0, 0)
        self.largest_colour = max(highest, -lowest)
        is_unit = colours.dtype.kind in "bf" and self.largest_colour <= UNIT_RANGE
        self.colour_range = (255 if is_unit else 1) * (highest - lowest)
        self.colour_scale = (255 if is_unit else 1) * (math.sqrt(3) if colours.shape[-1] == 1 else 1)

    def is_hard_mask(self) -> bool:
        """Tell whether each pixel has only one label that is possible. A few pixels rule most pictures out."""
        samples = (self.probabilities[::16, ::16], self.probabilities)
        has_choice = self.n_labels > 1 and self.field.n_pixels > 1
        return has_choice and all(np.count_nonzero(some) * self.n_labels == some.size for some in samples)

    def _refuse_probabilities(self) -> None:
        given = self.probabilities
        advice = "a probability. For logits, take their softmax first"
        refuse(~((given >= 0) & np.isfinite(given)), given, "probabilities", advice)
        advice = (
            "at most 1. For energies, pass np.exp(-energies); for logits, their softmax; "
            "and for counts, each pixel's divided by their sum"
        )
        refuse(given > MAX_PROBABILITY, given, "probabilities", advice)
        raise ValueError(
            f"probabilities{list(first_true(given.max(axis=-1) == 0))} are all 0, so that pixel has no label"
        )

    def scores(self, map_bands: MapBands) -> list[Array]:
        """Check the probabilities, and take their logs, a band at a time."""
        rows = self.probabilities.reshape(math.prod(self.shape[:-1]), *self.probabilities.shape[-2:])

        def of_band(own: slice) -> Array:
            given = rows[own].reshape(-1, self.n_labels)
            lowest = given.min(initial=1)
            is_in_range = lowest >= 0 and given.max(initial=0) <= MAX_PROBABILITY
            if not is_in_range or (lowest == 0 and not given.any(axis=1).all()):
                self._refuse_probabilities()
            with np.errstate(divide="ignore"):
                return np.log(given, dtype=np.float64 if given.itemsize > 4 else np.float32).astype("f", copy=False)

        return map_bands(of_band, self.field.rows)

    def features(self, kernel: Kernel) -> Callable[[int], Array]:
        """Make the function that gives a band's features.

        They are x, y, then z for a volume, and any colours; each divided by its width.
        """
        n_axes = len(self.shape)
        if np.size(kernel.sigma) not in (1, n_axes):
            raise ValueError(f"the width {kernel.sigma} must be one number, or one for each of the {n_axes} axes")
        sigmas = np.broadcast_to(kernel.sigma, n_axes)
        colours = None if kernel.colour_sigma is None else self.colours
        if kernel.colour_sigma is not None and colours is None:
            raise ValueError("the bilateral kernel needs an image. Without one, use DenseCRF(bilateral=None)")
        factor = self.colour_scale / kernel.colour_sigma if isinstance(kernel.colour_sigma, int | float) else 0
        n_features = n_axes + (0 if colours is None else colours.shape[-1])
        largest_colour = factor * self.largest_colour if factor else 0
        self.field.check_features(n_features, max(*(self.shape / sigmas), largest_colour))

        def of_band(band: int) -> Array:
            rows = self.field.rows[band]
            features = np.empty((n_features, rows.stop - rows.start, self.shape[-1]), np.float32)
            features[0] = np.arange(self.shape[-1]) / sigmas[-1]
            for axis, places in enumerate(np.unravel_index(np.arange(rows.start, rows.stop), self.shape[:-1])):
                features[n_axes - 1 - axis] = (places / sigmas[axis])[:, None]
            if colours is not None and isinstance(kernel.colour_sigma, ChannelWidths):
                features[n_axes:] = np.moveaxis(kernel.colour_sigma.measure(colours[rows]), -1, 0)
            elif colours is not None:
                features[n_axes:] = np.moveaxis(colours[rows], -1, 0)
                features[n_axes:] *= np.float32(factor)
            return features.reshape(n_features, -1)

        return of_band

    def infer(self, kernels: list[Kernel], n_iter: int, n_jobs: int | None, as_labels: bool) -> Array:
        """Run mean field, and return the marginals, or the best labels in int32."""
        field = self.field
        out = np.empty(field.n_pixels, np.int32) if as_labels else np.empty((field.n_pixels, self.n_labels), np.float32)
        if field.n_pixels:
            used = [kernel for kernel in kernels if kernel.weight and n_iter]
            features = list(map(self.features, used))
            with field.threads(n_jobs) as map_bands:
                scores = self.scores(map_bands)
                filters = field.filters(features, map_bands)
                terms = [each.term(kernel.weight) for each, kernel in zip(filters, used, strict=True)]
                field.kernels.mean_field(terms, scores, None, n_iter, field.split(out), map_bands)
        return out.reshape(*self.shape, *out.shape[1:])
