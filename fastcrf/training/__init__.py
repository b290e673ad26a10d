"""Settings for the `algorithm` of an estimator."""

from ._lbfgs import LBFGS
from ._margin import AROW, PassiveAggressive
from ._stochastic import SGD, Adam

__all__ = ["AROW", "LBFGS", "SGD", "Adam", "PassiveAggressive"]
