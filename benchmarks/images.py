"""Graph cuts beside PyMaxflow, and the dense CRF beside pydensecrf2."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import maxflow
import numpy as np
import pydensecrf.densecrf as peer
import skimage.data
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.special import softmax

from fastcrf import image

from .bench import Bench
from .jobs import measured
from .timing import alternately, check, megabytes, report

SMOOTHNESS = 1.0
USUAL_KERNELS = {"spatial": (3, 3), "bilateral": (80, 13, 10)}  # as the peer is given


def photograph(width: int = 500, height: int = 375) -> np.ndarray:
    return np.array(Image.fromarray(skimage.data.coffee()).resize((width, height), Image.Resampling.BICUBIC))


def regions(shape: tuple[int, ...], n_labels: int) -> np.ndarray:
    """Smooth random fields, one for each label, with a standard deviation of 1."""
    fields = gaussian_filter(np.random.default_rng(0).standard_normal((*shape, n_labels), np.float32), (16, 16, 0))
    return fields / fields.std()


def coarse_probabilities(shape: tuple[int, ...], n_labels: int) -> np.ndarray:
    return softmax(2 * regions(shape, n_labels), axis=-1)


def noisy_scores(shape: tuple[int, ...], n_labels: int) -> np.ndarray:
    """The log-likelihoods of regions whose grey levels are 1 apart, seen through noise of that size."""
    seen = regions(shape, n_labels).argmax(axis=-1) + np.random.default_rng(1).normal(size=shape)
    return -((seen[..., None] - np.arange(n_labels)) ** 2) / 2


def _their_marginals(by_label: np.ndarray, colours: np.ndarray) -> np.ndarray:
    n_labels, height, width = by_label.shape
    crf = peer.DenseCRF2D(width, height, n_labels)
    crf.setUnaryEnergy(-np.log(by_label).reshape(n_labels, -1))
    crf.addPairwiseGaussian(3, 3)
    crf.addPairwiseBilateral(80, 13, colours, 10)
    return np.asarray(crf.inference(5))


def dense(bench: Bench) -> None:
    colours = photograph()
    for n_labels in (2, 21):
        probabilities = coarse_probabilities(colours.shape[:2], n_labels)
        theirs = partial(_their_marginals, np.moveaxis(probabilities, -1, 0).copy(), colours)
        crfs = [image.DenseCRF(**USUAL_KERNELS, n_jobs=n) for n in (1, 2)]
        one, two = (partial(crf.predict_marginals, probabilities, colours) for crf in crfs)
        check(np.mean(theirs().argmax(0) == one().argmax(2).ravel()) >= 0.995, "both give the same labels")
        check(np.array_equal(one(), two()), "threads change nothing")
        times = alternately(3 * bench.rounds, theirs, one, two)
        report(f"The dense CRF, {n_labels} labels", *times[:2])
        report(f"The dense CRF, {n_labels} labels: one thread, and two", *times[1:])


def energy(scores: np.ndarray, labels: np.ndarray) -> float:
    n_cut = np.count_nonzero(np.diff(labels, axis=0)) + np.count_nonzero(np.diff(labels, axis=1))
    return SMOOTHNESS * n_cut - float(np.take_along_axis(scores, labels[..., None], 2).sum())


def their_cut(scores: np.ndarray) -> np.ndarray:
    n_labels = scores.shape[2]
    if n_labels > 2:
        return maxflow.fastmin.aexpansion_grid(-scores, SMOOTHNESS * (1 - np.eye(n_labels))).astype(int)
    graph = maxflow.Graph[float](scores.size // 2, scores.size)
    nodes = graph.add_grid_nodes(scores.shape[:2])
    graph.add_grid_edges(nodes, SMOOTHNESS, np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]]), symmetric=True)
    graph.add_grid_tedges(nodes, -scores[..., 1], -scores[..., 0])
    graph.maxflow()
    return graph.get_grid_segments(nodes).astype(int)


def cut(bench: Bench) -> None:
    for side, n_labels, tolerance in ((512, 2, 1e-12), (256, 8, 1e-3)):
        scores = noisy_scores((side, side), n_labels)
        theirs, ours = partial(their_cut, scores), partial(image.cut, scores, smoothness=SMOOTHNESS)
        check(energy(scores, ours()) <= (1 + tolerance) * energy(scores, theirs()), "our energy is as low")
        report(f"A graph cut, {n_labels} labels", *alternately(3 * bench.rounds, theirs, ours))


def _job(name: str, width: int, height: int) -> tuple[float, int]:
    colours = photograph(width, height)
    if name == "dense CRF":
        crf = image.DenseCRF(**USUAL_KERNELS, n_jobs=1)
        return measured(crf.predict, coarse_probabilities((height, width), 2), colours)[:2]
    return measured(image.cut, noisy_scores((height, width), 2), colours)[:2]


def image_growth(bench: Bench) -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for name in ("dense CRF", "graph cut"):
            sizes = [(4000, 3000), (1265, 949)]
            runs = [[fresh.submit(_job, name, *size).result() for _ in range(bench.slow_rounds)] for size in sizes]
            title = f"A {name} with 2 labels: 12 megapixels, and a tenth"
            report(title, *([seconds for seconds, _ in side] for side in runs))
            report(f"{title}, in memory", *([peak for _, peak in side] for side in runs), show=megabytes)
