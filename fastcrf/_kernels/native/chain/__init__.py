"""The compiled side of contract/chain.py. float32 runs on the vector kernels, and all else in float64 log space."""

from functools import partial
from typing import Any

import numpy as np

from ...._core.arrays import Array
from ...contract.chain import Answer, Lattice, Likelihood, Query, SpanRules, Structure
from ...contract.text import Tokens
from ...likelihood import likelihood, with_ends
from ..text.words import TemplateIndex
from .cues import find_cues
from .exact import ExactChains
from .finder import EntityFinder
from .given import LatticeChains
from .tagger import BatchSession, NameSession, Tagger
from .template_session import CompiledTemplates, TemplateSession
from .weights import tagging_weights


class ChainKernels:
    entity_finder = EntityFinder

    def __init__(self, target: Any) -> None:
        self.target = target

    def tagger(
        self,
        structure: Structure,
        weights: Array,
        labels: tuple[Any, ...],
        index: Any = None,
        reader: Any = None,
        known_words: Any = None,
        piece_scores: Any = (),
        context: Any = None,
    ) -> Any:
        loaded = tagging_weights(self.target, structure, weights, isinstance(index, TemplateIndex))
        if index is None:
            return Tagger(partial(BatchSession, loaded, labels, None))
        if isinstance(index, TemplateIndex):
            compiled = CompiledTemplates(index, loaded, known_words or {}, piece_scores)
            return Tagger(partial(TemplateSession, loaded, labels, reader, compiled, context))
        return Tagger(partial(NameSession, loaded, labels, reader, index))

    def infer(self, lattice: Lattice, query: Query, ends: Array | None = None) -> Answer:
        if lattice.emissions.dtype == np.float32:
            return LatticeChains(self.target, lattice, query.needs_posterior, ends).answer(query)
        return ExactChains(with_ends(lattice, ends)).answer(query)

    def find_cues(self, tokens: Tokens, lattice: Lattice, rules: SpanRules) -> Array:
        return find_cues(tokens, lattice, self.infer(lattice, Query(path=True)).path, rules)

    def likelihood(self, lattice: Lattice, ends: Array, path: Array | None, weights: Array | None) -> Likelihood:
        if lattice.emissions.dtype == np.float32:
            return Likelihood(*LatticeChains(self.target, lattice, True, ends).likelihood(path, weights))
        return likelihood(lambda whole, shares: ExactChains(whole).expectations(shares), lattice, ends, path, weights)

    def pair_marginals(self, lattice: Lattice) -> tuple[Array, Array, Array]:
        return ExactChains(lattice).pair_marginals()

    def prefixes(self, lattice: Lattice) -> Array:
        return ExactChains(lattice).prefixes()

    def entropy(self, lattice: Lattice) -> Array:
        return ExactChains(lattice).entropy()

    def top_k(self, lattice: Lattice, k: int) -> Array:
        return ExactChains(lattice).top_k(k)

    def sample(self, lattice: Lattice, uniforms: Array) -> Array:
        return ExactChains(lattice).sample(uniforms)
