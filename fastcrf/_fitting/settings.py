"""An estimator's settings, once they are checked."""

from typing import NamedTuple

import numpy as np

from .._features.encoders.encoder import Encoder
from .._features.templates.templates import Templates
from ..training._algorithms import Settings
from ..training._objective import Penalty


class FeatureSettings(NamedTuple):
    """Feature settings decide which weights a model has."""

    features: Templates | str | None
    min_count: int
    all_states: bool
    scheme: str | None
    all_transitions: bool = True  # or only those in the data
    min_mass: float = 0  # of a weight: the sum of |value| over the tokens where it is seen
    has_transitions: bool = True  # whether any are learnt
    fills_frequent: bool = False  # whether a frequent state attribute has a weight for every label
    needs_matches: bool = True  # whether the data must have something of each lexicon and table of vectors

    def for_encoder(self, encoder: Encoder) -> "FeatureSettings":
        """Add what a kind of input asks for."""
        return self._replace(all_states=self.all_states or encoder.all_states, has_transitions=encoder.has_transitions)


class TrainingSettings(NamedTuple):
    """Training settings decide how the weights are found."""

    algorithm: Settings
    penalty: Penalty
    max_iter: int | None
    tol: float | None
    random: np.random.Generator
