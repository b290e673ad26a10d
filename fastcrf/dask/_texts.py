"""Texts and their spans on a cluster, as the corpus of a `TextFit`.

What needs only some of the texts is learnt from a sample of them, on one worker: the tokenizer, the rules for
sentences, and each layer's adjustment. The weights are fitted to all.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import dask.bag
import numpy as np
from distributed import Client, Future

from .._core.strings import Strings
from .._data.learnt_cuts import tokenizer_for_spans
from .._data.sequences import LabelledTokens
from .._data.tokenizer import Tokenizer
from .._fitting.data.examples import NoTokens
from .._fitting.estimators.crf import CRF
from .._fitting.estimators.recipe import SAMPLED_TOKENS, RecipeExamples, adjust_on_sample, plan_chain
from .._fitting.estimators.text_corpus import Layer
from .._fitting.settings import FeatureSettings
from .._fitting.texts.alignment import Alignment, AnnotatedTexts
from .._fitting.texts.copies import FoldedCounts, folded_words
from .._fitting.texts.sentences import LabelledSentences
from .._fitting.texts.text_rules import segmenting_for
from .._kernels.contract.sentences import Segmenting
from .._labels.coding import Label
from .._model.scorer import UNADJUSTED, Adjustment, Scorer
from . import _census
from ._bags import BagPartitions
from ._census import BlankFeatures, EncodedPartition
from ._cluster import ClusterObjective
from ._tasks import lasting, reduce_in_order

CHARACTERS_PER_TOKEN = 5  # about


# The workers' tasks.


def _read(items: Iterable[Any]) -> AnnotatedTexts:
    return AnnotatedTexts.read(*_census.unzip_pairs(items, "(text, spans)"))


def _count_characters(annotated: AnnotatedTexts) -> int:
    return sum(map(len, annotated.texts))


def _take_sample(annotated: AnnotatedTexts, share: float) -> AnnotatedTexts:
    """Take about a share of the texts, evenly spaced."""
    numbers = np.arange(len(annotated.texts))
    taken = np.flatnonzero(np.floor((numbers - 1) * share) < np.floor(numbers * share))
    texts, spans, weights = annotated
    return AnnotatedTexts([texts[number] for number in taken], [spans[number] for number in taken], weights[taken])


def _join_samples(parts: list[AnnotatedTexts]) -> AnnotatedTexts:
    texts, spans, weights = zip(*parts, strict=True)
    return AnnotatedTexts(list(chain.from_iterable(texts)), list(chain.from_iterable(spans)), np.concatenate(weights))


def _learn_tokenizer(sample: AnnotatedTexts, given: Tokenizer) -> Tokenizer:
    return tokenizer_for_spans(sample.texts, sample.known_spans(), given)


class AlignmentSummary(NamedTuple):
    n_tokens: int
    n_layers: int
    moves: str | None


def _summarise(alignment: Alignment) -> AlignmentSummary:
    return AlignmentSummary(int(alignment.tokens.bounds[-1]), alignment.n_layers, alignment.describe_moves())


class LayerReading(NamedTuple):
    """A layer's reading gives its sentences, from any alignment."""

    number: int
    segmenting: Segmenting | None
    scheme: str

    def sentences(self, alignment: Alignment) -> LabelledSentences:
        return next(islice(alignment.layer_sentences(self.segmenting, self.scheme, self.number + 1), self.number, None))

    def count_words(self, alignment: Alignment) -> FoldedCounts:
        return FoldedCounts.of(folded_words(self.sentences(alignment).tokens))

    def encode(
        self, alignment: Alignment, settings: FeatureSettings, blank: BlankFeatures | None, counts: FoldedCounts | None
    ) -> list[EncodedPartition]:
        """Encode a partition's sentences. With the corpus's `counts`, their copies follow."""
        sentences = self.sentences(alignment)
        if not sentences.n_sentences:
            return []
        examples = RecipeExamples(sentences, settings, counts is None, counts)
        with examples.renumbering_errors():
            encoded = _census.encode_examples(examples, settings, blank)
        return [each._replace(origins=examples.origins) for each in encoded]

    def adjust(self, sample: Alignment, crf: CRF, labels: tuple[Label, ...], may_have_context: bool) -> Adjustment:
        sentences = self.sentences(sample)
        return adjust_on_sample(crf, sentences, labels, may_have_context) if sentences.n_sentences else UNADJUSTED


def _add_counts(parts: list[FoldedCounts]) -> FoldedCounts:
    return FoldedCounts.of(
        Strings.joined([each.words for each in parts]), np.concatenate([each.counts for each in parts])
    )


# The client's side.


class ClusterTexts(BagPartitions):
    """These texts are a `TextCorpus` in a bag."""

    def __init__(self, client: Client, bag: dask.bag.Bag) -> None:
        super().__init__(client, bag)
        self.may_share = False
        self.partitions = self.map(_read)
        n_characters = sum(self._gather(_count_characters, self.partitions))
        share = min(SAMPLED_TOKENS * CHARACTERS_PER_TOKEN / max(n_characters, 1), 1)
        samples = client.map(_take_sample, self.partitions, share=share, pure=False)
        self.sample = reduce_in_order(client, _join_samples, samples)

    def _gather(self, work: Any, partitions: list[Future]) -> list[Any]:
        futures = self.client.map(work, partitions, pure=False)
        for number, future in enumerate(futures):
            self.wait(number, future)
        return self.client.gather(futures)

    def learn_tokenizer(self, given: Tokenizer) -> Tokenizer:
        self.may_share = True  # since spans outside the sample may need other cuts
        return self.client.submit(_learn_tokenizer, self.sample, given, pure=False).result()

    def align(self, tokenizer: Tokenizer) -> int:
        self.tokenizer = tokenizer
        align = partial(Alignment, tokenizer=tokenizer, may_share=self.may_share)
        *self.partitions, self.sample = self.client.map(align, [*self.partitions, self.sample], pure=False)
        self.summaries: list[AlignmentSummary] = self._gather(_summarise, self.partitions)
        if not any(summary.n_tokens for summary in self.summaries):
            raise NoTokens
        return max(summary.n_layers for summary in self.summaries)

    def learn_segmenting(self) -> Segmenting:
        return self.client.submit(segmenting_for, self.sample, self.tokenizer, pure=False).result()

    def describe_moves(self) -> str | None:
        moved = [(number, summary.moves) for number, summary in enumerate(self.summaries) if summary.moves]
        return (
            f"in {len(moved)} partition(s), spans moved. In {self.name(moved[0][0])}, {moved[0][1]}" if moved else None
        )

    def layers(self, segmenting: Segmenting | None, scheme: str) -> Iterator[Layer]:
        for number in range(max(summary.n_layers for summary in self.summaries)):
            yield partial(ClusterLayerFit, self, LayerReading(number, segmenting, scheme))


class ClusterLayerFit:
    """This is a `LayerFit` on a cluster, and the `Partitions` of its objective."""

    def __init__(
        self, texts: ClusterTexts, reading: LayerReading, crf: CRF, validation: LabelledTokens | None, plain: bool
    ) -> None:
        self.texts = texts
        self.reading = reading
        self.crf = crf
        self.plain = plain
        self.name, self.wait = texts.name, texts.wait
        self.plan = plan_chain(crf, validation)
        self.objective = ClusterObjective(texts.client, self, self.plan.features, self.plan.earlier)

    def encode(self, settings: Future, blank: BlankFeatures | None) -> list[Future]:
        client, partitions, counts = self.texts.client, self.texts.partitions, None
        if not self.plain:
            counts = reduce_in_order(client, _add_counts, client.map(self.reading.count_words, partitions, pure=False))
        sent = lasting(client, blank)
        return [client.submit(self.reading.encode, each, settings, sent, counts, pure=False) for each in partitions]

    def adjustment(self, may_have_context: bool) -> Adjustment:
        if self.plain:
            return UNADJUSTED
        client = self.texts.client
        settings = lasting(client, CRF(**self.crf.get_params() | {"n_jobs": 1, "checkpoint": None}))
        labels = self.objective.start.labels
        return client.submit(
            self.reading.adjust, self.texts.sample, settings, labels, may_have_context, pure=False
        ).result()

    def finish(self, adjustment: Adjustment) -> Scorer:
        objective = self.objective
        del self.objective  # so that the workers can free this layer's shards
        features, start = objective.features, objective.start
        watchers = self.plan.watchers(features, start, objective)
        weights = self.crf._optimise(self.plan.training, objective, start.weights, *watchers)
        return Scorer.of(features, start.with_weights(weights)).without_zeros().adjusted(adjustment)
