"""Chooses the dense CRF's widths and weights, by the labels that they give on some pictures."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from .._core.arrays import Array
from .._core.threads import map_in_order
from ._defaults import Setting, kernels_for
from ._picture import ChannelWidths, Kernel, Picture

Kernels = tuple[Kernel, ...]
Score = Callable[[Kernels], float]

FACTORS = (2, 2**0.5)  # by which one setting moves: first coarsely, and then finely
LIMITS = {"sigma": (0.5, 500), "colour_sigma": (0.01, 1e14), "weight": (0.1, 100)}
LEAST_GAIN = 2e-4  # in IoU. A smaller one is taken for noise
MAX_SWEEPS = 5


def mean_iou(confusion: Array) -> float:
    """Average, over the labels that occur, the pixels that have one in both over those that have it in either."""
    unions = confusion.sum(axis=0) + confusion.sum(axis=1) - confusion.diagonal()
    return float(np.mean(confusion.diagonal()[unions > 0] / unions[unions > 0]))


def scorer(examples: list[tuple[Picture, Array]], n_iter: int, n_jobs: int | None) -> Score:
    n_labels = examples[0][0].n_labels
    inner_jobs = n_jobs if len(examples) == 1 else 1

    @cache
    def score(kernels: Kernels) -> float:
        def count(example: tuple[Picture, Array]) -> Array:
            picture, mask = example
            cells = mask * n_labels + picture.infer(list(kernels), n_iter, inner_jobs, as_labels=True)
            return np.bincount(cells[mask >= 0], minlength=n_labels**2).reshape(n_labels, n_labels)

        return mean_iou(sum(map_in_order(count, examples, n_jobs), np.zeros((n_labels, n_labels), np.int64)))

    return score


def _scaled(kernel: Kernel, name: str, factor: float) -> Kernel:
    """Multiply one of a kernel's settings by a factor, within its limits and to three digits."""
    value = getattr(kernel, name)
    moved = [float(f"{each:.3g}") for each in np.clip(np.ravel(value) * factor, *LIMITS[name])]
    changes: dict[str, Any] = {name: tuple(moved) if np.ndim(value) else moved[0]}
    return kernel._replace(**changes)


def _one_colour_sigma(kernel: Kernel, picture: Picture) -> float | None:
    """Give a kernel's width in colour as one number, in the units of a setting that is given in numbers."""
    if isinstance(kernel.colour_sigma, ChannelWidths):
        return float(picture.colour_scale * kernel.colour_sigma.widths.mean())
    return kernel.colour_sigma


def in_numbers(settings: tuple[Setting, ...], pictures: list[Picture]) -> Kernels:
    """Replace each "auto" with the medians of what it means for these pictures."""
    derived = [kernels_for(settings, picture) for picture in pictures]

    def median(values: list[Any]) -> Any:
        return None if values[0] is None else float(f"{np.median(values):.3g}")

    def typical(kernels: list[Kernel]) -> Kernel:
        colour_sigma = median(list(map(_one_colour_sigma, kernels, pictures)))
        return Kernel(
            median([kernel.sigma for kernel in kernels]),
            1.0 if colour_sigma == 0 else colour_sigma,
            median([kernel.weight for kernel in kernels]),
        )

    return tuple(
        setting if isinstance(setting, Kernel) else typical([own[number] for own in derived])
        for number, setting in enumerate(settings)
    )


def _starts(given: Kernels, colour_range: float) -> Iterator[Kernels]:
    """Yield the kernels from which a search may start.

    After the given ones come the usual ones for this range of colours, and then narrower and weaker ones, which suit
    finer masks.
    """
    yield given
    bilateral = _scaled(Kernel(80, 13, 10), "colour_sigma", colour_range / 255 or 1)
    usual = [Kernel(3, None, 3) if kernel.colour_sigma is None else bilateral for kernel in given]
    # Widths that differ by axis keep their proportions.
    usual = [
        own._replace(sigma=old.sigma) if np.ndim(old.sigma) else own for own, old in zip(usual, given, strict=True)
    ]
    for narrowing, weakening in product((1, 1 / 3, 1 / 8), (1, 1 / 3)):
        yield tuple(_scaled(_scaled(kernel, "sigma", narrowing), "weight", weakening) for kernel in usual)


def search(given: Kernels, colour_range: float, score: Score) -> Kernels:
    """Move one setting at a time for as long as that helps. If nothing beats no CRF, the weights are 0."""
    best = max(_starts(given, colour_range), key=score)
    settings = [
        (number, name) for number, kernel in enumerate(given) for name in LIMITS if getattr(kernel, name) is not None
    ]
    for factor in FACTORS:
        for _ in range(MAX_SWEEPS):
            before = best
            for (number, name), step in product(settings, (factor, 1 / factor)):
                while True:
                    moved = (*best[:number], _scaled(best[number], name, step), *best[number + 1 :])
                    if score(moved) < score(best) + LEAST_GAIN:
                        break
                    best = moved
            if best == before:
                break
    return max(tuple(kernel._replace(weight=0.0) for kernel in best), best, key=score)
