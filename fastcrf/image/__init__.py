"""CRFs on the pixels of images and volumes: graph cuts, and the dense CRF."""

from ._cut import cut
from ._dense import DenseCRF

__all__ = ["DenseCRF", "cut"]
