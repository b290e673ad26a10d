"""Odd arrays and settings for the CRFs on images."""

import warnings
from collections import Counter

import numpy as np

from fastcrf import image
from fastcrf.compat.pydensecrf import densecrf

from . import outcome

VALUES = [0, 1, -1, 1e-40, 6e4, 3e9, 1e38, 1e300, np.inf, -np.inf, np.nan]
TYPES = [bool, np.uint8, np.int64, np.float16, np.float32, np.float64, ">f4"]


def odd_array(random, shape, scale=1):
    shape = shape if random.random() < 0.93 else random.integers(0, 4, random.integers(5))
    array = np.array(scale * random.random(shape))
    if random.random() < 0.3:
        array[np.asarray(random.random(shape) < 0.2)] = random.choice(VALUES)
    with np.errstate(all="ignore"):
        return array.astype(TYPES[random.integers(len(TYPES))], order=random.choice(["C", "F"]))


def setting(random):
    return float(random.choice(VALUES) if random.random() < 0.1 else np.exp(random.normal(1, 2)))


def use_cut(scores, colours, settings):
    labels = image.cut(scores, colours, smoothness=settings[0])
    assert (np.take_along_axis(scores, labels[..., None], -1) > -np.inf).all()


def use_dense(probabilities, colours, settings):
    for kernels in ({}, {"spatial": settings[:2], "bilateral": settings[2:]}):
        marginals = image.DenseCRF(**kernels, n_iter=2).predict_marginals(probabilities, colours)
        assert np.allclose(marginals.sum(axis=-1), 1, atol=1e-5) and not marginals[probabilities == 0].any()


def use_stand_in(energy, features, settings):
    crf = densecrf.DenseCRF(7, 3)
    crf.setUnaryEnergy(energy)
    crf.addPairwiseEnergy(features, settings[0], normalization=len(features) % 4 if features.ndim else 0)
    assert np.allclose(crf.inference(2).sum(axis=0), 1, atol=1e-5)


def fuzz(n_rounds, seed, before_each=lambda: None):
    random, outcomes = np.random.default_rng(seed), Counter()
    for _ in range(n_rounds):
        shape, n_channels = random.integers(1, 7, random.integers(2, 4)), random.integers(1, 10)
        picture = odd_array(random, (*shape, random.integers(1, 20))), odd_array(random, (*shape, n_channels), 255)
        points = odd_array(random, (3, 7)), odd_array(random, (n_channels, 7), 9)
        for use, arrays in ((use_cut, picture), (use_dense, picture), (use_stand_in, points)):
            before_each()
            arguments = *arrays, [setting(random) for _ in range(5)]
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                outcomes[outcome(use, arguments, arguments)] += 1
    return outcomes
