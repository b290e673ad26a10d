"""A stand-in for pydensecrf. Its modules are `densecrf` and `utils`."""

from . import densecrf, utils

__all__ = ["densecrf", "utils"]
