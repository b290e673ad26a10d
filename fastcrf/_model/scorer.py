"""A model's features and their weights: the step from tokens to scores."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from .. import _kernels
from .._core.arrays import Array, owners_of
from .._features.features import Features
from .._kernels.contract.chain import Answer, Lattice, Query, Tagger
from .._kernels.contract.text import EDGE, STATE, ChainFactor, Reader
from .parameters import Parameters
from .terms import AttributeTerm, BiasTerm, Contribution, Term, VectorTerm

BATCH_SCORES = 1 << 19  # in the lattice of one batch


class Scorer:
    """A scorer scores tokens, as the sum of its terms. It never changes, and is what a model file holds.

    Training makes one by `of`. That goes one way: a scorer has the scores of word vectors, and not their tables.
    """

    def __init__(self, features: Features, parameters: Parameters, vector_scores: list[Array] | None = None) -> None:
        self.features = features
        self.parameters = parameters
        self.labels = parameters.labels
        self.attributes = AttributeTerm(features.encoder, parameters.after(features.vectors.n_elements))
        self.vectors = VectorTerm(features.vectors, vector_scores or [])
        self.terms: tuple[Term, ...] = (self.attributes, self.vectors, BiasTerm(parameters.structure.bias))
        n_scores = (EDGE if parameters.structure.edges else STATE).n_columns(len(self.labels))
        self.batch_tokens = max(min(features.encoder.batch_tokens, BATCH_SCORES // n_scores), 1)

    @classmethod
    def of(cls, features: Features, parameters: Parameters) -> "Scorer":
        """Make the scorer of features as training has them."""
        return cls(features.without_tables(), parameters, VectorTerm.multiply(features.vectors, parameters))

    def _with(self, features: Features, parameters: Parameters) -> "Scorer":
        return Scorer(features, parameters, [each.scores for each in self.vectors.piece_scores])

    def without_zeros(self) -> "Scorer":
        """Drop the weights of 0, and with them every attribute and word that is left with none."""
        parameters, kept = self.parameters.without_zeros(len(self.features.dense_ids()))
        return self._with(self.features.prune(kept), parameters)

    def with_bias(self, bias: Array | None) -> "Scorer":
        structure = self.parameters.structure._replace(bias=bias)
        return self._with(self.features, self.parameters._replace(structure=structure))

    def listed_weights(self, factor: ChainFactor) -> Iterator[tuple[str, int, float]]:
        """List each weight that is not 0, as its attribute's name, its column and its value."""
        _, _, structure, all_weights = self.parameters
        if support := structure.by_factor().get(factor):
            names = self.features.names(factor)
            weights = structure.split(all_weights).of(factor)
            listed = zip(owners_of(support.starts).tolist(), support.columns.tolist(), weights.tolist(), strict=True)
            yield from ((names[attribute], column, weight) for attribute, column, weight in listed if weight)

    def contributions(self, inputs: Any, path: Array) -> list[Contribution]:
        return [each for term in self.terms for each in term.contributions(inputs, path)]

    @cached_property
    def compiled(self) -> "CompiledScorer":
        return CompiledScorer(self)


class CompiledScorer:
    """A compiled scorer has all of a scorer's terms in the tables of one tagger, whose loop also runs the chain."""

    def __init__(self, scorer: Scorer) -> None:
        self.features = scorer.features
        self.encoder = encoder = scorer.features.encoder
        self.labels, _, structure, weights = scorer.attributes.parameters
        self.batch_tokens = scorer.batch_tokens
        self.reader: Reader[Any] = encoder.reader(learn=False)
        index = encoder.index()
        self.tagger_encodes = index is not None
        self.tagger_reads = self.tagger_encodes and not encoder.adds_columns
        self.tagger: Tagger = _kernels.current().chain.tagger(
            structure,
            weights,
            self.labels,
            index,
            self.reader if self.tagger_reads else None,
            scorer.features.known_words,
            scorer.vectors.piece_scores,
        )

    def read(self, sequences: Iterator[Any], first: int) -> Any:
        return self.reader.read(sequences, first, self.batch_tokens)

    def _for_tagger(self, inputs: Any) -> Any:
        prepared = self.encoder.prepare(inputs)
        return prepared if self.tagger_encodes else self.encoder.encode(prepared, False)

    def lattice(self, inputs: Any) -> Lattice:
        return self.tagger.lattice(self._for_tagger(inputs))

    def infer(self, inputs: Any, query: Query, log_mask: Array | None = None) -> Answer:
        return self.tagger.infer(self._for_tagger(inputs), query, log_mask)

    def watch(self, all_inputs: Iterator[Any]) -> Iterator[Any]:
        """Pass on the inputs that one call reads, and then warn of any array that its tokens should have had."""
        found: set[bytes] = set()
        n_tokens = 0
        for inputs in all_inputs:
            if self.features.observed.usual_blocks:
                found.update(block.key for block in inputs.blocks)
                n_tokens += inputs.bounds[-1]
            yield inputs
        if n_tokens:
            self.features.warn_of_missing_blocks(found)
