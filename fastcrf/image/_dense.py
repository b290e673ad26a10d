"""The fully connected CRF."""

import warnings
from collections.abc import Iterable
from itertools import repeat, zip_longest
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array
from .._core.checks import iterate
from .._core.pickling import Versioned, pickled_in
from .._core.settings import check_count, check_number
from .._core.threads import check_jobs
from ._defaults import Setting, kernels_for
from ._field import MAX_WEIGHT
from ._inputs import as_labels
from ._picture import Kernel, Picture
from ._search import in_numbers, scorer, search

MISSING = object()


def _as_setting(name: Literal["spatial", "bilateral"], given: Any, fields: tuple[str, ...]) -> Setting:
    if isinstance(given, str) and given == "auto":
        return name
    if not isinstance(given, tuple | list) or len(given) != len(fields):
        raise ValueError(f"{name} must be 'auto', ({', '.join(fields)}) or None, not {given!r}")
    sigma, *colour, weight = given
    sigmas = [check_number(f"{name}'s sigma", each, positive=True) for each in (sigma if np.ndim(sigma) else [sigma])]
    return Kernel(
        tuple(sigmas) if np.ndim(sigma) else sigmas[0],
        check_number(f"{name}'s colour sigma", colour[0], positive=True) if colour else None,
        check_number(f"{name}'s weight", weight, below=MAX_WEIGHT),
    )


@pickled_in("fastcrf.image")
class DenseCRF(Versioned):
    """A CRF that joins every pair of pixels, and so moves a mask's borders to the edges in the image.

    Each pair gains for sharing a label, by two Gaussian kernels. The spatial one falls with their distance, and removes
    specks. The bilateral one also falls with their difference in colour. Inference is mean field, with a fast filter
    that only approximates those Gaussians.

    By default the kernels are derived from each picture: from its size, the spread of its colours, and how sure its
    mask is. So the image's range does not matter. `fit` chooses numbers from a few examples.

    Parameters
    ----------
    spatial : "auto", (sigma, weight) or None, default="auto"
        The width in pixels, and the weight. A width may also be a number for each axis. None leaves a kernel out.
    bilateral : "auto", (sigma, colour sigma, weight) or None, default="auto"
        A colour sigma is in the image's own units. For it, a float image whose values all lie within ±2 is taken to
        run from 0 to 1, and is first multiplied by 255. A grey level counts as three equal channels, and an alpha
        channel that is the same everywhere is ignored.
    n_iter : int, default=5
        The iterations of mean field.
    n_jobs : int or None, default=-1
        The number of threads, which does not change the result. -1 is all the cores that the process may use.

    Attributes
    ----------
    score_ : float
        After `fit`, the mean IoU on its examples.

    Examples
    --------
    >>> import numpy as np
    >>> from fastcrf.image import DenseCRF
    >>> image = np.tile(np.uint8([0, 0, 0, 255, 255, 255]), (6, 1))  # dark on the left
    >>> p = np.tile([0.1, 0.1, 0.6, 0.9, 0.9, 0.9], (6, 1))  # of the label 1, which spills over
    >>> DenseCRF().predict(np.stack([1 - p, p], axis=-1), image)[0].tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(
        self,
        *,
        spatial: tuple[Any, float] | Literal["auto"] | None = "auto",
        bilateral: tuple[Any, float, float] | Literal["auto"] | None = "auto",
        n_iter: int = 5,
        n_jobs: int | None = -1,
    ) -> None:
        self.spatial = spatial
        self.bilateral = bilateral
        self.n_iter = n_iter
        self.n_jobs = n_jobs
        self._checked_settings()

    def __repr__(self) -> str:
        return f"DenseCRF(spatial={self.spatial!r}, bilateral={self.bilateral!r}, n_iter={self.n_iter})"

    def _checked_settings(self) -> tuple[Setting, ...]:
        check_count("n_iter", self.n_iter, lowest=0)
        check_jobs(self.n_jobs)
        settings = [] if self.spatial is None else [_as_setting("spatial", self.spatial, ("sigma", "weight"))]
        if self.bilateral is not None:
            settings.append(_as_setting("bilateral", self.bilateral, ("sigma", "colour sigma", "weight")))
        return tuple(settings)

    def _infer(self, picture: Picture, as_labels: bool) -> Array:
        kernels = kernels_for(self._checked_settings(), picture)
        found = picture.infer(kernels, self.n_iter, self.n_jobs, as_labels)
        if picture.is_hard_mask():
            problem = "each pixel has one label whose probability is not 0, so none can change"
            advice = "Soften a hard mask first, as with 0.4 * probabilities + 0.6 / L"
            warnings.warn(f"{problem}. {advice}", stacklevel=3)
        is_float = picture.colours is not None and picture.colours.dtype.kind == "f"
        if is_float and isinstance(self.bilateral, tuple | list) and 0 < picture.colour_range < self.bilateral[1]:
            problem = f"the image's values span {picture.colour_range:.3g}, which is less than the colour sigma"
            advice = "Scale it to run from 0 to 255, or use bilateral='auto'"
            warnings.warn(f"{problem}, so colour hardly counts. {advice}", stacklevel=3)
        return found

    def predict_marginals(self, probabilities: ArrayLike, image: ArrayLike | None = None) -> Array:
        """Refine each pixel's probabilities.

        Parameters
        ----------
        probabilities : array-like of shape (H, W, L), or (D, H, W, L) for a volume
            Of each label at each pixel, as from a network's softmax. A label whose probability is 0 keeps that.
        image : array-like of shape (H, W) or (H, W, C), default=None
            With any number of channels, and for a volume with D first. Only the bilateral kernel needs it.

        Returns
        -------
        marginals : ndarray of float32
            Shaped like the probabilities. Mean field makes them more certain than they should be.

        Raises
        ------
        ValueError
            If the shapes do not fit, a value is NaN, or a probability is negative or over 1. Also if the values show
            that the last axis does not hold the labels.
        """
        return self._infer(Picture(probabilities, image), as_labels=False)

    def predict(self, probabilities: ArrayLike, image: ArrayLike | None = None) -> Array:
        """Give each pixel the label whose refined probability is highest.

        Parameters
        ----------
        probabilities, image
            As in `predict_marginals`.

        Returns
        -------
        labels : ndarray of int, of shape (H, W)
            For a volume, of shape (D, H, W).
        """
        return self._infer(Picture(probabilities, image), as_labels=True).astype(np.intp)

    def fit(
        self, probabilities: Iterable[ArrayLike], images: Iterable[ArrayLike] | None, masks: Iterable[ArrayLike]
    ) -> Self:
        """Replace `spatial` and `bilateral` with the widths and weights that do best on some labelled images.

        The measure is mean IoU: for each label, the pixels that have it in both the result and the mask, over those
        that have it in either. The search starts from the present settings or near the usual ones, and labels the
        images about 60 times. If no setting beats the probabilities alone, the weights become 0.

        Parameters
        ----------
        probabilities, images : lists of arrays
            As in `predict_marginals`. Use images that the network was not trained on, where you can.
        masks : list of arrays of int
            Each pixel's right label, or -1 where that is not known.

        Returns
        -------
        self : DenseCRF
            With its new settings.

        Raises
        ------
        ValueError
            As `predict` does, or for a bad mask. The message names the example.
        """
        given = self._checked_settings()
        listed = list(iterate(probabilities, "probabilities"))
        lists = (
            listed,
            repeat(None, len(listed)) if images is None else iterate(images, "images"),
            iterate(masks, "masks"),
        )
        examples: list[tuple[Picture, Array]] = []
        for number, (scores, image, mask) in enumerate(zip_longest(*lists, fillvalue=MISSING)):
            try:
                if any(each is MISSING for each in (scores, image, mask)):
                    raise ValueError("probabilities, images and masks must be equally long")
                picture = Picture(scores, image)
                picture.infer([], 0, 1, as_labels=True)  # which checks the probabilities
                if examples and picture.n_labels != examples[0][0].n_labels:
                    raise ValueError(f"it has {picture.n_labels} labels, but the first has {examples[0][0].n_labels}")
                examples.append((picture, as_labels(mask, "mask", "probabilities", picture.probabilities)))
            except ValueError as error:
                raise ValueError(f"example {number}: {error}") from None
        if not any((mask >= 0).any() for _, mask in examples):
            raise ValueError("there is nothing to fit to: no mask has a labelled pixel")
        score = scorer(examples, self.n_iter, self.n_jobs)
        pictures = [picture for picture, _ in examples]
        best = search(in_numbers(given, pictures), max(picture.colour_range for picture in pictures), score)
        for sigma, colour_sigma, weight in best:
            if isinstance(colour_sigma, int | float):
                self.bilateral = sigma, colour_sigma, weight
            else:
                self.spatial = sigma, weight
        self.score_ = score(best)
        return self
