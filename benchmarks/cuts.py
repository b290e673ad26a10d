"""How a graph cut's time grows with the pixels, where the scores are flat and only marks decide."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import skimage.data
from PIL import Image

from fastcrf import image

from .bench import Bench
from .timing import check, report

PIXELS = (10_000, 100_000, 1_000_000)
PHOTOGRAPHS = ("coffee", "astronaut", "camera")
JOBS = (  # the marks, the picture, and the number of axes
    *(("two edges", picture, 2) for picture in ("no image", "noise", *PHOTOGRAPHS)),
    ("a stroke in a frame", "noise", 2),
    ("a stroke in a frame", "coffee", 2),
    ("three edges", "coffee", 2),
    ("two edges", "noise", 3),
)


def _picture(name: str, shape: tuple[int, ...]) -> np.ndarray | None:
    if name in PHOTOGRAPHS:
        return np.array(Image.fromarray(getattr(skimage.data, name)()).resize(shape, Image.Resampling.BICUBIC))
    return np.random.default_rng(0).random((*shape, 3)) if name == "noise" else None


def _marks(name: str, shape: tuple[int, ...]) -> np.ndarray:
    fixed, side = np.full(shape, -1), shape[0]
    if name == "a stroke in a frame":
        fixed[[0, -1]] = fixed[:, [0, -1]] = 0
        fixed[side // 2, side // 3 : -side // 3] = 1
    else:
        fixed[..., 0], fixed[..., -1] = 0, 1
    if name == "three edges":
        fixed[0, 1:-1] = 2
    return fixed


def _timer(marks: str, picture: str, n_axes: int, n_pixels: int) -> Callable[[], float]:
    """Gives a function that times one cut, in CPU seconds."""
    shape = (round(n_pixels ** (1 / n_axes)),) * n_axes
    fixed = _marks(marks, shape)
    work = partial(image.cut, np.zeros((*shape, fixed.max() + 1)), _picture(picture, shape), fixed=fixed)

    def timed_cut() -> float:
        began = time.process_time()
        labels = work()
        seconds = time.process_time() - began
        check(bool((labels == fixed)[fixed >= 0].all()), "the marks keep their labels")
        return seconds

    return timed_cut


def cut_growth(bench: Bench) -> None:
    for marks, picture, n_axes in JOBS:
        sizes = [_timer(marks, picture, n_axes, n_pixels) for n_pixels in PIXELS]
        times = np.array([[size() for size in sizes] for _ in range(bench.rounds)]).T.tolist()
        title = f"A cut of {'a volume' if n_axes == 3 else 'a square'}, {picture}, marked by {marks}"
        for n_pixels, larger, smaller in zip(PIXELS[1:], times[1:], times, strict=False):
            report(f"{title}: {n_pixels:,} pixels, and a tenth", larger, smaller)
