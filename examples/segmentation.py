"""Cuts an object out of an image, and draws the pixels' own mask beside what three kinds of CRF make of it.

    python segmentation.py [FOLDER] [--output segmentation.png]

FOLDER holds training/images, training/masks, test/images and test/masks. Images and masks pair up in order of name,
and a mask is light on the object. With no folder, the images are noisy blobs.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy.ndimage import gaussian_filter

from fastcrf.graph import Graph, GraphCRF
from fastcrf.image import DenseCRF, cut

Pictures = tuple[list[np.ndarray], list[np.ndarray]]  # H x W x 3 colours from 0 to 1, and H x W masks
SETTINGS = {"c2": 1, "loss": "pseudo-likelihood", "tol": 1e-3}


def make_blobs(count: int, seed: int) -> Pictures:
    random = np.random.default_rng(seed)
    masks = [(gaussian_filter(random.normal(size=(60, 72)), 7) > 0.01).astype(int) for _ in range(count)]
    colours = np.array([[0.42, 0.55, 0.42], [0.58, 0.45, 0.4]])
    return [np.clip(colours[mask] + random.normal(0, 0.15, (60, 72, 3)), 0, 1) for mask in masks], masks


def read_pictures(folder: Path) -> Pictures:
    images, masks = (sorted((folder / kind).glob("[!.]*")) for kind in ("images", "masks"))
    if not images or len(images) != len(masks):
        raise SystemExit(f"{folder} has {len(images)} files in images and {len(masks)} in masks")
    return (
        [np.asarray(Image.open(path).convert("RGB")) / 255 for path in images],
        [(np.asarray(Image.open(path).convert("L")) > 127).astype(int) for path in masks],
    )


def pixel_features(image: np.ndarray) -> np.ndarray:
    """Colour, place, and how well the colour is known from the frame and from the middle of this image."""
    height, width, _ = image.shape
    row, column = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    reach, bins = np.maximum(abs(row), abs(column)), np.minimum(image * 16, 15).astype(int)
    densities = []
    for region in (reach > 0.9, reach < 0.35):
        counts = gaussian_filter(np.histogramdd(bins[region], 16, [(0, 16)] * 3)[0], 0.7) / region.sum()
        densities.append(np.log(counts[*np.moveaxis(bins, -1, 0)] + 1e-4) / 3 + 2)
    plain = np.dstack([4 * image - 2, row, column, *densities, np.ones((height, width))]).astype(np.float32)
    first, second = np.triu_indices(plain.shape[-1] - 1)
    return np.dstack([plain, plain[..., first] * plain[..., second] / 2])


def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Neighbours of like colour are likelier to share a label."""
    distance = ((first[:, :3] - second[:, :3]) ** 2).sum(axis=1)
    distance /= distance.mean() + 1e-6
    return np.column_stack([np.ones_like(distance), np.exp(-distance / 2), np.exp(-4 * distance)])


def with_edges(image: np.ndarray) -> Graph:
    return Graph.grid(pixel_features(image), likeness, potts=True)


def without_edges(image: np.ndarray) -> Graph:
    return Graph(np.concatenate(pixel_features(image)))


def probabilities_of(image: np.ndarray, alone: GraphCRF) -> np.ndarray:
    """H x W x 2, from each pixel alone. A network's softmax would do as well."""
    return alone.predict_marginals([without_edges(image)])[0].reshape(*image.shape[:2], 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--output", default="segmentation.png")
    options = parser.parse_args()
    if options.folder:
        images, masks = read_pictures(options.folder / "training")
        test_images, test_masks = read_pictures(options.folder / "test")
    else:
        (images, masks), (test_images, test_masks) = make_blobs(8, 0), make_blobs(8, 1)

    # The pixels' weights are learnt alone, and then held. Learnt with the edges they shrink, and it is too smooth.
    settings = SETTINGS | {"verbose": bool(options.folder)}
    alone = GraphCRF(**settings).fit(map(without_edges, images), map(np.ravel, masks))
    joined = GraphCRF(**settings, node_weights=alone.model_.node_weights).fit(map(with_edges, images), masks)

    dense = DenseCRF().fit([probabilities_of(image, alone) for image in images[::2]], images[::2], masks[::2])
    print(dense)
    pairs = [(probabilities_of(image, alone), image) for image in test_images]
    results = {
        "input mask": [probabilities.argmax(axis=2) for probabilities, _ in pairs],
        "cut": [cut(np.log(probabilities), image, smoothness=3) for probabilities, image in pairs],
        "dense CRF": [dense.predict(*pair) for pair in pairs],
        "learnt edges": joined.predict(map(with_edges, test_images)),
    }
    with_defaults = {
        "default cut": [cut(np.log(probabilities), image) for probabilities, image in pairs],
        "default dense CRF": [DenseCRF().predict(*pair) for pair in pairs],
    }
    truth = np.concatenate([mask.ravel() for mask in test_masks])
    for title, found in (with_defaults | results).items():
        guess = np.concatenate([labels.ravel() for labels in found])
        iou = np.sum(guess & truth) / np.sum(guess | truth)
        print(f"{title:17}  pixel accuracy {np.mean(guess == truth):.4f}  IoU {iou:.4f}")

    columns = {"image": test_images} | results
    figure = Figure((10, 6.6), layout="constrained")
    rows = figure.subplots(min(len(test_images), 4), len(columns), squeeze=False)
    for number, axes in enumerate(rows):
        for axis, (title, pictures) in zip(axes, columns.items(), strict=True):
            axis.imshow(pictures[number], cmap="gray", vmin=0, vmax=1)
            axis.set(title="" if number else title, xticks=[], yticks=[])
    figure.savefig(options.output)


if __name__ == "__main__":
    main()
