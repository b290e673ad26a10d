"""The workers' tasks before training: encode each partition alone, and merge what they hold into one model.

No task changes its arguments, because Dask may run it again."""

import reprlib
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof

from .. import _kernels
from .._core.arrays import Array, distinct
from .._core.contents import Contents
from .._core.errors import InputError
from .._core.strings import NO_STRINGS, Strings, decode_text
from .._data.sequences import unzip
from .._features.encoders.encoder import Observations, Spelling
from .._features.encoders.kinds import encoder_class
from .._features.features import Features
from .._fitting.data.counting import AttributeCounts, count_attributes
from .._fitting.data.dataset import lay_out_model
from .._fitting.data.examples import Examples, ListedExamples, NoTokens
from .._fitting.data.scheme_check import check_gold
from .._fitting.data.warm_start import EarlierModel
from .._fitting.settings import FeatureSettings
from .._fitting.texts.copies import count_originals, mark_rare
from .._kernels.contract.chain import Structure
from .._kernels.contract.learning import Corpus
from .._kernels.contract.text import STATE, Batch, ChainFactor, StringIndex
from .._labels.coding import Label, LabelCoder
from .._model.formats import native
from .._model.scorer import Scorer


def with_tables(features: Features, settings: FeatureSettings) -> Features:
    """Give restored features the numbers of their vectors, which only the settings have."""
    return features.learner(settings.features) if features.vectors.groups else features


def spell(features: Features) -> Spelling:
    """Spell all the attributes. The elements of vectors come first, under names that no other attribute can have."""
    spelling = features.encoder.spell()
    elements = Strings.of([b"\xfe%d" % number for number in range(features.vectors.n_elements)])
    return spelling | {STATE: Strings.joined([elements, spelling[STATE]])}


class BlankFeatures(NamedTuple):
    """Blank features have no attributes, and are in a form that can be pickled."""

    contents: Contents

    @classmethod
    def of(cls, features: Features) -> "BlankFeatures":
        blank = Features(features.encoder.from_spelling(dict.fromkeys(ChainFactor, NO_STRINGS)))
        return cls(blank.contents())

    def features(self, settings: FeatureSettings) -> Features:
        return with_tables(Features.restore(self.contents), settings)

    def __str__(self) -> str:
        """Describe all in which two partitions' features may differ."""
        width = self.contents.fields.get("n_columns", self.contents.fields.get("width"))
        if width is None:
            return "attributes"
        return f"{'numbers' if 'width' in self.contents.fields else 'text'} in {width} columns"


class PartitionSummary(NamedTuple):
    """A summary is the little that the client needs to know of a partition."""

    blank: BlankFeatures
    labels: list[Label]
    block_sizes: dict[bytes, int]
    observed: Observations

    @classmethod
    def of(cls, features: Features, labels: Iterable[Label]) -> "PartitionSummary":
        return cls(BlankFeatures.of(features), list(labels), features.encoder.block_sizes(), features.observed)


class EncodedPartition(NamedTuple):
    """An encoded partition has its own numbering of attributes and labels."""

    summary: PartitionSummary
    spelling: dict[ChainFactor, Strings]
    batch: Batch
    coder: LabelCoder
    sample_weight: Array
    origins: Array | None = None  # of each sequence, where some are copies of others

    def corpus(self, labels: tuple[Label, ...]) -> Corpus:
        return Corpus(self.batch, *self.coder.finish(labels), self.sample_weight)


def unzip_pairs(items: Iterable[Any], shape: str) -> Any:
    """Read a partition's pairs as two streams. `shape` says what a pair is."""

    def pairs() -> Iterator[Any]:
        for number, item in enumerate(items):
            if not isinstance(item, tuple | list) or len(item) != 2:
                raise InputError(f"the bag must hold {shape}, not {reprlib.repr(item)}", number)
            yield item

    return unzip(pairs(), 2)


def encode_examples(
    examples: Examples, settings: FeatureSettings, blank: BlankFeatures | None
) -> list[EncodedPartition]:
    """Encode a partition as one item, or as none if it has no tokens."""
    try:
        features = blank.features(settings) if blank else examples.new_features(settings.features)
        batch = examples.encode(features)
    except NoTokens:
        return []
    summary = PartitionSummary.of(features, examples.coder.labels)
    return [EncodedPartition(summary, spell(features), batch, examples.coder, np.array(examples.sample_weight))]


def encode(items: Iterable[Any], settings: FeatureSettings, blank: BlankFeatures | None) -> list[EncodedPartition]:
    X, y = unzip_pairs(items, "(sequence, labels)")
    return encode_examples(ListedExamples(X, y, None), settings, blank)


def summary_of(partition: list[EncodedPartition]) -> PartitionSummary | None:
    return partition[0].summary if partition else None


def join_summaries(summaries: dict[str, PartitionSummary]) -> PartitionSummary:
    """Join summaries that must agree. The keys name each one's place."""
    first_place, first = next(iter(summaries.items()))
    coder = LabelCoder()
    sizes: dict[bytes, int] = {}
    for where, summary in summaries.items():
        try:
            if str(summary.blank) != str(first.blank):
                raise ValueError(f"its tokens are {summary.blank}, but those of {first_place} are {first.blank}")
            for label in summary.labels:
                coder.label_code(label)
            for key, size in summary.block_sizes.items():
                if sizes.setdefault(key, size) != size:
                    shown = decode_text(key)
                    raise ValueError(f"{shown!r} has arrays of {size} numbers, where others had {sizes[key]}")
        except ValueError as error:
            raise ValueError(f"{where}: {error}") from None
    observed = reduce(Observations.join, (summary.observed for summary in summaries.values()))
    return PartitionSummary(first.blank, coder.labels, sizes, observed)


class Census(NamedTuple):
    """A census has some partitions' attributes, and their counts."""

    spelling: dict[ChainFactor, Strings]
    counts: dict[ChainFactor, AttributeCounts]
    n_sequences: int = 0
    originals: dict[ChainFactor, Array] | None = None  # the counts without copies, where `min_count` needs those


def take_census(partition: list[EncodedPartition], labels: tuple[Label, ...], settings: FeatureSettings) -> Census:
    (encoded,) = partition
    corpus = encoded.corpus(labels)
    check_gold(corpus, labels, settings.scheme)
    with_pairs = not (settings.all_states or encoder_class(encoded.summary.blank.contents.fields["input"]).all_states)
    counts = {factor: AttributeCounts.unseen(strings.n_strings) for factor, strings in encoded.spelling.items()}
    originals = {}
    for factor in corpus.batch.by_factor():
        counts[factor] = count_attributes(corpus, factor, len(labels), with_pairs, counts[factor])
        if encoded.origins is not None and settings.min_count > 1:
            originals[factor] = count_originals(corpus.batch, encoded.origins, factor, len(counts[factor].counts))
    return Census(encoded.spelling, counts, len(corpus.sample_weight), originals)


def _merge_factor(
    censuses: list[Census], factor: ChainFactor, n_columns: int
) -> tuple[Strings, AttributeCounts, Array]:
    index = _kernels.current().text.string_index(NO_STRINGS)
    places = [index.find(census.spelling[factor], True) for census in censuses]
    counts, originals = (np.zeros(len(index), np.int64) for _ in range(2))
    pairs = []
    largest = None
    for ids, census in zip(places, censuses, strict=True):
        seen = census.counts[factor]
        counts[ids] += seen.counts
        originals[ids] += (census.originals or {}).get(factor, seen.counts)
        pairs.append(ids[seen.pairs // n_columns] * np.int64(n_columns) + seen.pairs % n_columns)
        if seen.largest is not None:
            largest = np.zeros(len(counts), np.float32) if largest is None else largest
            largest[ids] = np.maximum(largest[ids], seen.largest)
    return index.strings(), AttributeCounts(counts, distinct(np.concatenate(pairs)), largest), originals


def merge(censuses: list[Census], n_labels: int) -> Census:
    """Add up censuses. Attributes keep their order of first appearance."""
    spelling, counts, originals = {}, {}, {}
    for factor in ChainFactor:
        spelling[factor], counts[factor], originals[factor] = _merge_factor(
            censuses, factor, factor.n_columns(n_labels)
        )
    return Census(spelling, counts, sum(census.n_sequences for census in censuses), originals)


def _without_rare(census: Census, min_count: int, n_kept: dict[ChainFactor, int]) -> dict[ChainFactor, AttributeCounts]:
    """Give a count of 0 to the attributes that only copies make frequent enough, but for the first `n_kept`."""
    counts = dict(census.counts)
    for factor, originals in (census.originals or {}).items():
        is_rare = mark_rare(originals, min_count, n_kept[factor]) & (counts[factor].counts >= min_count)
        counts[factor] = counts[factor]._replace(counts=np.where(is_rare, 0, counts[factor].counts))
    return counts


class GlobalModel:
    """The global model is the one to fit, with what a partition needs to find its own weights in it."""

    def __init__(
        self, census: Census, settings: FeatureSettings, summary: PartitionSummary, earlier: Contents | None
    ) -> None:
        self.labels = tuple(sorted(summary.labels))
        before = native.read_scorer(earlier) if earlier else None
        old = EarlierModel(before.parameters if before else None, self.labels)
        if before:
            census = merge([Census(spell(before.features), old.known), census], len(self.labels))
        features = summary.blank.features(settings)
        self.n_elements = features.vectors.n_elements
        self.n_sequences = census.n_sequences
        states = census.spelling[STATE]
        features = features.from_spelling(census.spelling | {STATE: states.between(self.n_elements, states.n_strings)})
        features.vectors.check_labels(len(self.labels))
        settings = settings.for_encoder(features.encoder)
        n_kept = {each: max(old.n_attributes(each), self.n_elements * (each is STATE)) for each in ChainFactor}
        counts = _without_rare(census, settings.min_count, n_kept)
        layout, _ = lay_out_model(self.labels, counts, features.dense_ids(), settings, old)
        features = features.select(layout.kept, settings.min_count)
        self.weight_scale = layout.weight_scale
        self.frequencies = layout.frequencies
        self.structure: Structure = layout.start.structure
        self.free_steps = None if settings.has_transitions else np.zeros((len(self.labels),) * 2, bool)
        self.contents = native.to_contents(Scorer.of(features, layout.start))
        self.spelling = spell(features)
        self._indexes: dict[ChainFactor, StringIndex] = {}

    def find(self, factor: ChainFactor, spelling: Strings) -> Array:
        """Find each attribute's number in the model, or -1."""
        if factor not in self._indexes:
            self._indexes[factor] = _kernels.current().text.string_index(self.spelling[factor])
        return self._indexes[factor].find(spelling, False)

    def for_client(self) -> tuple[Contents, Array | None, Array, int]:
        return self.contents, self.weight_scale, self.frequencies, self.n_sequences

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_indexes": {}}

    def __sizeof__(self) -> int:
        return sizeof([self.contents, self.spelling, self.structure])
