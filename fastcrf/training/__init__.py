"""Settings for the `algorithm` of an estimator. Each optimiser minimises the same objective."""

from ._lbfgs import LBFGS
from ._stochastic import SGD, Adam

__all__ = ["LBFGS", "SGD", "Adam"]
