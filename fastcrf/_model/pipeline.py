"""The inside of a model, as the adapters and the commands use it."""

from functools import cached_property
from typing import Any, NamedTuple

from .. import _kernels
from .._core.contents import Contents
from .._core.limits import MAX_LAYERS
from .._data.columns.trained_on import TrainedColumns, TrainedKeys
from .._data.text_reader import TextReader, read_segmenting
from .._data.tokenizer import FORMAT_2_WORDS, Tokenizer, as_tokenizer
from .._features.features import Features
from .._kernels.contract.chain import EntityFinder
from .._kernels.contract.sentences import Segmenting
from .._labels.entities import Entity
from .chain import Chain
from .extraction import Extractor, check_probability
from .formats import container, native
from .layers import Layers
from .scorer import Scorer

MOST_FINDERS = 16

TrainedOn = TrainedColumns | TrainedKeys  # the parts of a file that `fastcrf train` read


class _Fields(NamedTuple):
    scorer: Scorer
    tokenizer: Tokenizer | None = None  # None reads a text as format 2 did
    segmenting: Segmenting | None = None  # None makes one sequence of a text
    inner: tuple[Scorer, ...] = ()  # of the layers of nested spans. Each has the labels of the last as a second column
    threshold: float | None = None  # that `tune` chose for `extract`
    trained_on: TrainedOn | None = None
    is_of_tokens: bool = False  # whether its tokenizer only imitates a corpus of tokens, so that `tag` expects those


class Pipeline(_Fields):
    """A pipeline has a model's three steps: a reader of texts, a scorer and a chain.

    Pipelines of one scorer share its compiled tables, so changing any other field costs nothing.
    """

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.scorer.compiled)

    @cached_property
    def layers(self) -> Layers:
        return Layers((self.chain, *(Chain(scorer.compiled) for scorer in self.inner)))

    @cached_property
    def _own_reader(self) -> TextReader:
        self.scorer.features.require_columns(1, "a text gives words alone")
        return TextReader(self.tokenizer or FORMAT_2_WORDS, self.segmenting)

    def reader(self, tokenizer: Tokenizer | str | None = None) -> TextReader:
        """Give the reader of texts. A tokenizer of None is the model's own."""
        return self._own_reader if tokenizer is None else self._own_reader._replace(tokenizer=as_tokenizer(tokenizer))

    def extractor(
        self,
        tokenizer: Tokenizer | str | None,
        min_probability: float,
        labels: Any = None,
        threshold: float | None = None,
    ) -> Extractor:
        """Check the settings for texts."""
        wanted = None if labels is None else self.layers.check_kinds(labels)
        min_probability = check_probability("min_probability", min_probability)
        threshold = self.threshold if threshold is None else check_probability("threshold", threshold)
        reader = self.reader(tokenizer)
        finder = self._finder(reader, wanted) if threshold is None else None
        return Extractor(reader, self.layers, min_probability, wanted, threshold, finder)

    @cached_property
    def _finders(self) -> dict[Any, EntityFinder | None]:
        return {}

    def _finder(self, reader: TextReader, wanted: frozenset[Any] | None) -> EntityFinder | None:
        """Give the one call for these settings, where the kernels need no Python between them. A few are kept."""
        key = None if reader is self._own_reader else reader.tokenizer, wanted
        if (finder := self._finders.get(key)) is not None:
            return finder
        scorer = self.scorer.compiled
        if self.inner or not scorer.tagger_reads or scorer.backend is not _kernels.current():
            return None
        if kernels := reader.compiled():
            spelling = self.chain.spelling
            kinds = tuple(kind if wanted is None or kind in wanted else None for kind in spelling.kinds)
            finder = scorer.backend.chain.entity_finder(scorer.tagger, *kernels, spelling.rules, kinds, Entity)
        if len(self._finders) < MOST_FINDERS:
            self._finders[key] = finder
        return finder

    def to_bytes(self) -> bytes:
        fields, arrays = native.to_contents(self.scorer)
        inner = list(map(native.to_contents, self.inner))
        fields |= {
            "source": self.trained_on._asdict() if isinstance(self.trained_on, TrainedColumns) else None,
            "keys": self.trained_on._asdict() if isinstance(self.trained_on, TrainedKeys) else None,
            "tokenizer": self.tokenizer and self.tokenizer._fields(),
            "segmenting": self.segmenting and self.segmenting._asdict(),
            "threshold": self.threshold,
            "of_tokens": self.is_of_tokens,
            "inner": [each.fields for each in inner],
        }
        for number, each in enumerate(inner):
            arrays |= {f"inner_{number}/{name}": array for name, array in each.arrays.items()}
        return container.pack(Contents(fields, arrays))

    @classmethod
    def from_contents(cls, contents: Contents) -> "Pipeline":
        fields = contents.fields
        scorer = native.read_scorer(contents)
        tokenizer, segmenting, threshold = (fields.get(name) for name in ("tokenizer", "segmenting", "threshold"))
        return cls(
            scorer,
            None if tokenizer is None else Tokenizer._from_fields(tokenizer),
            None if segmenting is None else read_segmenting(segmenting),
            _read_inner(contents),
            None if threshold is None else check_probability("its threshold", threshold),
            _read_trained_on(fields, scorer.features),
            bool(fields.get("of_tokens")),
        )


def replace(pipeline: Pipeline, **changes: Any) -> Pipeline:
    """Make a pipeline that differs in some fields."""
    return pipeline._replace(**changes)


def _read_inner(contents: Contents) -> tuple[Scorer, ...]:
    listed = contents.fields.get("inner", [])
    if len(listed) >= MAX_LAYERS:
        raise ValueError(f"it has more than {MAX_LAYERS} layers")
    scorers = []
    for number, fields in enumerate(listed):
        prefix = f"inner_{number}/"
        arrays = {name.removeprefix(prefix): each for name, each in contents.arrays.items() if name.startswith(prefix)}
        scorers.append(native.read_scorer(Contents(fields, arrays)))
        scorers[-1].features.require_columns(2, "an inner layer is given two columns")
    return tuple(scorers)


def _read_trained_on(fields: dict[str, Any], features: Features) -> TrainedOn | None:
    """Read which columns or keys of its file the model was trained on."""
    if keys := fields.get("keys"):
        if not all(isinstance(keys[name], str | None) for name in TrainedKeys._fields):
            raise ValueError("its keys are not strings")
        return TrainedKeys(keys["text"], keys["label"])
    if (source := fields.get("source")) is None:
        return None
    names = tuple(source.get("names", ()))
    columns = TrainedColumns(
        bool(source["conllu"]), source["n_columns"], tuple(source["columns"]), source["label"], names
    )
    if not columns.is_valid() or len(columns.columns) != features.n_columns:
        raise ValueError("its source columns do not fit its templates")
    return columns
