"""A model's features and their weights: the step from tokens to scores."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _kernels
from .._core.arrays import Array, owners_of
from .._features.features import Features
from .._kernels.contract.chain import Answer, Lattice, Query, Tagger
from .._kernels.contract.text import EDGE, STATE, ChainFactor, Reader
from .parameters import Parameters
from .terms import AttributeTerm, BiasTerm, ContextTerm, Contribution, Term, VectorTerm

BATCH_SCORES = 1 << 19  # in the lattice of one batch


class Adjustment(NamedTuple):
    """An adjustment is what held-out data has added to a fit."""

    temperature: float = 1.0  # that the weights have been divided by
    cue_scores: Array | None = None  # of a `ContextTerm`


UNADJUSTED = Adjustment()


class Scorer:
    """A scorer scores tokens, as the sum of its terms. It never changes, and is what a model file holds.

    Training makes one by `of`. That goes one way: a scorer has the scores of word vectors, and not their tables.
    """

    def __init__(
        self,
        features: Features,
        parameters: Parameters,
        vector_scores: list[Array] | None = None,
        adjustment: Adjustment = UNADJUSTED,
    ) -> None:
        self.adjustment = adjustment
        self.features = features
        self.parameters = parameters
        self.labels = parameters.labels
        self.attributes = AttributeTerm(features.encoder, parameters.after(features.vectors.n_elements))
        self.vectors = VectorTerm(features.vectors, vector_scores or [])
        self.terms: tuple[Term, ...] = (self.attributes, self.vectors, BiasTerm(parameters.structure.bias))
        self.context = None
        if adjustment.cue_scores is not None:
            if not features.folds_words or parameters.structure.edges:
                raise ValueError("its templates can have no context")
            self.context = ContextTerm(self.labels, adjustment.cue_scores)
        n_scores = (EDGE if parameters.structure.edges else STATE).n_columns(len(self.labels))
        self.batch_tokens = max(min(features.encoder.batch_tokens, BATCH_SCORES // n_scores), 1)

    @classmethod
    def of(cls, features: Features, parameters: Parameters) -> "Scorer":
        """Make the scorer of features as training has them."""
        return cls(features.without_tables(), parameters, VectorTerm.multiply(features.vectors, parameters))

    def _with(self, features: Features, parameters: Parameters) -> "Scorer":
        return Scorer(features, parameters, [each.scores for each in self.vectors.piece_scores], self.adjustment)

    def adjusted(self, adjustment: Adjustment) -> "Scorer":
        """Put another adjustment in the place of this one's."""
        if adjustment is self.adjustment:
            return self
        factor = np.float32(self.adjustment.temperature / adjustment.temperature)
        parameters = self.parameters.with_weights(self.parameters.weights * factor)
        return Scorer(
            self.features, parameters, [each.scores * factor for each in self.vectors.piece_scores], adjustment
        )

    def as_fitted(self) -> "Scorer":
        """Undo any adjustment, so that training may go on from the optimum."""
        return self.adjusted(UNADJUSTED)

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
        listed = [each for term in self.terms for each in term.contributions(inputs, path)]
        if self.context and inputs.text_bounds is not None:
            listed += self.context.contributions(inputs, self.compiled.lattice(inputs._replace(text_bounds=None)), path)
        return listed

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
        self.backend = _kernels.current()
        self.tagger: Tagger = self.backend.chain.tagger(
            structure,
            weights,
            self.labels,
            index,
            self.reader if self.tagger_reads else None,
            scorer.features.known_words,
            scorer.vectors.piece_scores,
            scorer.context.context if scorer.context else None,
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
