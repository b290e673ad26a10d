"""A hidden Markov model as a CRF, against the enumeration of its joint probabilities."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastcrf
from tests.support.enumeration import Paths


@pytest.mark.both_sides
def test_from_hmm_has_the_hmms_posterior(tmp_path):
    start, steps = np.array([0.6, 0.4, 0]), np.array([[0.5, 0.2, 0.3], [0, 0.9, 0.1], [0.3, 0.3, 0.4]])
    emissions = np.array([[0.5, 0.5, 0, 0], [0.1, 0.2, 0.7, 0], [0.3, 0.3, 0.4, 0]])
    fastcrf.from_hmm(start, steps, emissions, labels=[0, 1, 2], symbols="abcd").save(tmp_path / "hmm.crf")
    model, seen = fastcrf.load(tmp_path / "hmm.crf"), [0, 2, 1, 1, 2]

    def log_joint(path):
        joint = start[path[0]] * steps[path[:-1], path[1:]].prod() * emissions[path, seen].prod()
        return math.log(joint) if joint else -math.inf

    paths = Paths(len(seen), range(3), log_joint)
    assert model.tag(list("acbbc")) == list(paths.ranked[0])
    assert_allclose(model.predict_marginals([list("acbbc")])[0], paths.marginals(), atol=1e-6)
    with pytest.raises(ValueError, match="forbidden"):
        model.tag(["d"])
    with pytest.raises(ValueError, match="start must hold probabilities"):
        fastcrf.from_hmm([1, 1, 1], steps, emissions, labels="xyz", symbols="abcd")
