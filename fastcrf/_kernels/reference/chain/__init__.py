"""The reference side of contract/chain.py."""

from functools import partial

from ... import likelihood
from . import cues, lattice, tagger


class ChainKernels:
    tagger = staticmethod(tagger.Tagger)
    entity_finder = staticmethod(lambda *_: None)  # the separate steps are its twin
    infer = staticmethod(lattice.infer)
    find_cues = staticmethod(cues.find_cues)
    pair_marginals = staticmethod(lattice.posterior_by_token)
    likelihood = staticmethod(partial(likelihood.likelihood, lattice.expectations))
    prefixes = staticmethod(lattice.prefixes)
    entropy = staticmethod(lattice.entropy)
    top_k = staticmethod(lattice.top_k)
    sample = staticmethod(lattice.sample)
