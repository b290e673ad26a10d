"""The training objective in float64, for other optimisers and for checking."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.arrays import Array
from .._core.limits import MAX_VALUE
from .._core.settings import as_generator, check_count


class Float64Objective:
    """The objective maps weights w to (loss, gradient), with the c2 term and without the c1 term."""

    def __init__(
        self,
        size: int,
        c2: float,
        add_gradient: Callable[[Array, Array], float],
        list_names: Callable[[], list[Any]],
        make_model: Callable[[Array], Any],
    ) -> None:
        self.size = size
        self._c2 = c2
        self._add_gradient = add_gradient
        self._list_names = list_names
        self._make_model = make_model

    @cached_property
    def names(self) -> list[Any]:
        """What each weight stands for."""
        return self._list_names()

    def _checked(self, w: ArrayLike) -> Array:
        weights = np.array(w, np.float64)
        if weights.shape != (self.size,) or not (np.abs(weights) <= MAX_VALUE).all():
            raise ValueError(f"w must be {self.size} numbers within ±{MAX_VALUE:g}; its shape is {weights.shape}")
        return weights

    def __call__(self, w: ArrayLike) -> tuple[float, Array]:
        weights = self._checked(w)
        gradient = 2 * self._c2 * weights
        penalty = self._c2 * float(np.square(weights).sum())  # BLAS would leave its threads spinning beside ours
        return self._add_gradient(weights, gradient) + penalty, gradient

    def to_model(self, w: ArrayLike) -> Any:
        """Make the model that has the weights `w`."""
        return self._make_model(self._checked(w))


def check_gradient(
    objective: Any, w: ArrayLike | None = None, *, n_directions: int = 20, random_state: Any = 0
) -> float:
    """Measure how far an objective's gradient is from central differences of its loss, along random directions.

    Parameters
    ----------
    objective : callable
        It maps weights to (loss, gradient), as the result of `CRF.objective` does. Without `w`, it needs a `size`.
    w : array-like of shape (size,), default=None
        The weights at which to check. By default they are random.
    n_directions : int, default=20
        Each direction costs two calls of the objective.
    random_state : int, numpy.random.Generator or None, default=0
        Seeds the directions, and the default `w`.

    Returns
    -------
    error : float
        The relative error of the slopes along those directions, or the absolute one where their norm is below 1.

    Examples
    --------
    >>> import fastcrf
    >>> objective = fastcrf.CRF().objective([["Ana", "sings"]], [["NAME", "VERB"]])
    >>> fastcrf.check_gradient(objective) < 1e-6
    True
    """
    random = as_generator(random_state)
    point = random.normal(scale=0.3, size=objective.size) if w is None else np.asarray(w, np.float64)
    gradient = objective(point)[1]
    step = 1e-5
    claimed, measured = np.zeros((2, check_count("n_directions", n_directions)))
    for number in range(n_directions):
        direction = random.normal(size=len(point))
        claimed[number] = gradient @ direction
        rise = objective(point + step * direction)[0] - objective(point - step * direction)[0]
        measured[number] = rise / (2 * step)
    # At an optimum both are 0 up to rounding, which is no error.
    return math.dist(claimed, measured) / max(math.hypot(*claimed), math.hypot(*measured), 1.0)
