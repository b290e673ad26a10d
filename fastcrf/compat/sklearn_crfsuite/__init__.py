"""sklearn-crfsuite's interface, on fastcrf's kernels."""

from . import metrics, scorers, utils
from .estimator import CRF

__all__ = ["CRF", "metrics", "scorers", "utils"]
