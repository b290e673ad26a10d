"""Real photographs, and coarse guesses at their regions."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import softmax


def photograph(name="coffee", step=4):
    import skimage.data  # which the tests of a wheel do without

    return np.ascontiguousarray(getattr(skimage.data, name)()[::step, ::step])


def guesses(shape, n_labels, width=4):
    fields = gaussian_filter(np.random.default_rng(0).normal(size=(*shape, n_labels)), (*[width] * len(shape), 0))
    return softmax(2 * fields / (fields.std() or 1), axis=-1).astype(np.float32)
