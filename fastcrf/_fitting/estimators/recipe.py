"""The fit of one chain of a model of texts: on altered copies of its sentences, and adjusted on folds of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from ..._core.arrays import Array, bounds_of, owners_of
from ..._core.errors import InputError
from ..._data.sequences import LabelledTokens
from ..._features.templates.templates import Templates
from ..._kernels.contract.text import ChainFactor
from ..._labels.coding import Label
from ..._labels.spans import SpanSpelling
from ..._model.scorer import UNADJUSTED, Adjustment, Scorer
from ..data.dataset import encode_examples
from ..data.examples import TokenExamples
from ..data.scheme_check import check_gold
from ..folds import UNKNOWN, Fold, take_sequences, validation_fold
from ..settings import FeatureSettings
from ..texts.adjustment import FEWEST_SPANS, HeldOut, fit_adjustment
from ..texts.copies import FoldedCounts, drop_rare_attributes, with_copies
from ..texts.long_numbers import hide_long_numbers
from ..texts.sentences import LabelledSentences
from ..validation import ValidationSet
from .crf import CRF, FitPlan

N_FOLDS = 2
RUNS_PER_FOLD = 3  # of neighbouring sentences, which share their names. Several even out data that is sorted
SAMPLED_TOKENS = 1 << 20  # of a larger corpus, on which its adjustment is fitted
MOST_HELD_SCORES = 1 << 21  # of a fold's lattice. More would add little to so few parameters


def assign_folds(sentences: LabelledSentences, n_folds: int) -> Array:
    """Give each sentence a fold. Where there are enough passages, each lies in one."""
    bounds = sentences.tokens.bounds
    starts = sentences.tokens.passage_bounds()
    n_runs = n_folds * RUNS_PER_FOLD
    if np.diff(bounds[starts]).max() * n_runs > bounds[-1]:
        return np.arange(sentences.n_sentences) * min(n_runs, sentences.n_sentences) // sentences.n_sentences % n_folds
    return (bounds[starts[:-1]] * n_runs // bounds[-1] % n_folds)[owners_of(starts)]


def plan_chain(crf: CRF, validation: LabelledTokens | None) -> FitPlan:
    assert isinstance(crf.features, Templates)
    plan = crf._plan_fit(validation)
    return plan._replace(features=plan.features._replace(fills_frequent=crf.features._reading.marks_unknown))


class RecipeExamples(TokenExamples):
    """These examples are some sentences, and unless the fit is `plain` their copies."""

    def __init__(
        self, sentences: LabelledSentences, settings: FeatureSettings, plain: bool, counts: FoldedCounts | None = None
    ) -> None:
        assert isinstance(settings.features, Templates)
        if settings.features._reading.marks_unknown:  # as the default templates for texts do
            sentences = sentences._replace(tokens=sentences.tokens._replace(hidden=hide_long_numbers(sentences.tokens)))
        parts = [(sentences, np.arange(sentences.n_sentences))] if plain else list(with_copies(sentences, counts))
        self.numbers = sentences.numbers
        self.origins = np.concatenate([origin for _, origin in parts])  # the sentence that each sequence is made from
        batches = (parts.pop(0)[0].as_batch() for _ in range(len(parts)))
        super().__init__(batches, len(sentences.tokens.columns), len(self.origins))
        if settings.scheme not in (None, "BIO"):  # or a sentence of some length may have no allowed path
            self.expect_labels(["O"])

    @contextmanager
    def renumbering_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if error.sequence is not None:
                error.sequence = int(self.numbers[self.origins[error.sequence]])
            raise


def sample_of(sentences: LabelledSentences, share: float) -> LabelledSentences:
    """Take about a share of the passages, evenly spaced."""
    passages = owners_of(sentences.tokens.passage_bounds())
    return sentences.take(np.flatnonzero(np.floor((passages - 1) * share) < np.floor(passages * share)))


def adjust_on_sample(
    crf: CRF, sample: LabelledSentences, labels: tuple[Label, ...], may_have_context: bool
) -> Adjustment:
    """Fit the adjustment for a model of these labels, on a sample of its corpus."""
    trial = CRF(**crf.get_params() | {"checkpoint": None, "patience": None, "warm_start": False})
    trial._needs_matches, trial._observe = False, crf._observe
    return ChainFit(trial, sample, None, False, labels).adjust_on_folds(may_have_context)


class ChainFit:
    """A chain's fit encodes its sentences and their copies once, for the folds and for the model.

    `crf` has the settings, and gets the history. With `plain` there are no copies and no folds.
    """

    def __init__(
        self,
        crf: CRF,
        sentences: LabelledSentences,
        validation: LabelledTokens | None,
        plain: bool,
        labels: tuple[Label, ...] | None = None,
    ) -> None:
        self.crf = crf
        self.sentences = sentences
        self.plain = plain
        self.plan = plan_chain(crf, validation)
        examples = RecipeExamples(sentences, self.plan.features, plain)
        if labels:
            examples.expect_labels(labels)
        with examples.renumbering_errors():
            self.examples = encode_examples(examples, self.plan.features, self.plan.earlier, crf.n_jobs)
            check_gold(self.examples.corpus, self.examples.labels, crf.scheme)
        self.origins = examples.origins
        if not plain and self.plan.features.min_count > 1:
            earlier = self.plan.earlier
            n_kept = {factor: earlier.features.n_attributes(factor) for factor in ChainFactor} if earlier else {}
            drop_rare_attributes(self.examples.corpus.batch, self.origins, self.plan.features.min_count, n_kept)

    @cached_property
    def spelling(self) -> SpanSpelling:
        return SpanSpelling(self.examples.labels)

    def fold(self, is_trained_on: Array, held_out: ValidationSet) -> tuple[Fold, list[Any]]:
        """Make a fold of the marked sentences, with their copies. See `validation_fold` for the labels."""
        examples = self.examples
        dataset = examples.arrange(take_sequences(examples.corpus, np.flatnonzero(is_trained_on[self.origins])))
        return validation_fold(examples.features.select(dataset.layout.kept, 1), dataset, held_out)

    def cross_folds(self, n_folds: int) -> Iterator[tuple[Fold, LabelledSentences]]:
        """Hold out each part of the sentences in turn. Of a large part, some whole passages are scored."""
        folds = assign_folds(self.sentences, n_folds)
        tokens = self.sentences.tokens
        n_columns = len(self.examples.labels) ** (2 if self.examples.corpus.batch.edges else 1)
        step = -(-int(tokens.bounds[-1]) * n_columns // (n_folds * MOST_HELD_SCORES))
        passages = owners_of(tokens.passage_bounds())
        for number in range(n_folds):
            own = np.flatnonzero(folds == number)
            ranks = np.unique(passages[own], return_inverse=True)[1]
            held_out = self.sentences.take(own[ranks % step == 0])
            yield self.fold(folds != number, ValidationSet(held_out.tokens, held_out.rows()))[0], held_out

    def _held_out(self, fold: Fold, sentences: LabelledSentences) -> HeldOut:
        """Fit a fold roughly, and score those of its held-out sentences that have full labels."""
        lattice = fold.lattice(self.crf._fit_roughly(fold.dataset))
        whole = np.flatnonzero(np.diff(bounds_of(fold.gold == UNKNOWN)[lattice.bounds]) == 0)
        weights = sentences.weights / self.sentences.weights.mean()
        held_out = HeldOut(sentences.tokens, lattice, fold.gold.astype(np.int32), weights)
        return (
            held_out
            if len(whole) == len(weights)
            else held_out.take(whole)._replace(tokens=sentences.take(whole).tokens)
        )

    def adjustment(self, may_have_context: bool) -> Adjustment:
        share = SAMPLED_TOKENS / max(len(self.sentences.labels), 1)
        if self.plain or share >= 1:
            return self.adjust_on_folds(may_have_context)
        return adjust_on_sample(self.crf, sample_of(self.sentences, share), self.examples.labels, may_have_context)

    def adjust_on_folds(self, may_have_context: bool) -> Adjustment:
        rules, corpus = self.spelling.rules, self.examples.corpus
        gold = corpus.gold[: len(self.sentences.labels)]
        n_in_spans = np.count_nonzero(rules.kinds[gold[gold >= 0]] >= 0)
        if self.plain or n_in_spans < FEWEST_SPANS or self.sentences.n_sentences < N_FOLDS:
            return UNADJUSTED
        parts = [self._held_out(*each) for each in self.cross_folds(N_FOLDS)]
        return fit_adjustment(
            parts, rules, may_have_context and self.examples.features.folds_words and not corpus.batch.edges
        )

    def finish(self, adjustment: Adjustment) -> Scorer:
        """Fit all the data, which uses it up."""
        features, dataset = self.examples.dataset(self.plan.earlier)
        del self.examples, self.sentences
        self.counted_words = features.counted_words
        start, weights = dataset.start, self.crf._fit_weights(self.plan, features, dataset)
        del dataset  # before the model takes its own memory
        return Scorer.of(features, start.with_weights(weights)).without_zeros().adjusted(adjustment)
