"""Checks of the numbers that users pass as settings."""

import math
import numbers
from typing import Any

import numpy as np


def check_count(name: str, value: Any, lowest: int = 1, highest: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not lowest <= int(value) <= highest:
        limit = f"from {lowest} to {highest}" if highest < math.inf else f"of at least {lowest}"
        raise ValueError(f"{name} must be an integer {limit}, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, *, positive: bool = False, below: float = 1e15) -> float:
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_real or not 0 <= value < below or (positive and value == 0):
        lowest = "above 0" if positive else "of at least 0"
        raise ValueError(f"{name} must be a number {lowest} and below {below:g}, not {value!r}")
    return float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def as_generator(random_state: Any) -> "np.random.Generator":  # in quotes, or it would import np.random
    if isinstance(random_state, np.random.RandomState):  # NumPy 2 does this itself
        random_state = random_state._bit_generator
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise ValueError(f"random_state must be None, a seed or a generator, not {random_state!r}") from None
