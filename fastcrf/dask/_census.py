"""The workers' tasks before training: encode each partition alone, and merge what they hold into one model.

No task changes its arguments, because Dask may run it again."""

import reprlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from dask.sizeof import sizeof

from .. import _parameters
from .._columns import unzip
from .._features.choice import ENCODERS
from .._features.encoders import NO_IDS, NO_TEXTS, Encoder, string_table
from .._kernels.arrays import Array, Batch, Corpus, Structure, Texts, decode_text
from .._kernels.inputs import place
from .._labels import Label, LabelCoder
from .._storage import Contents
from ..training._dataset import Earlier, Recipe, check_scheme, design, tally_of
from ..training._reading import Examples, NoTokens
from ..training._support import Tally, distinct


class Blank(NamedTuple):
    """An encoder without its attributes, in a form that can be pickled."""

    kind: str
    contents: Contents

    @classmethod
    def of(cls, encoder: Encoder) -> "Blank":
        return cls(encoder.kind, encoder.spelled(NO_TEXTS, NO_TEXTS, {}).contents())

    def encoder(self) -> Encoder:
        return ENCODERS[self.kind].restore(self.contents)

    def __str__(self) -> str:
        """All in which two partitions' may differ."""
        width = self.contents.fields.get("n_columns", self.contents.fields.get("width"))
        return (
            "attributes" if width is None else f"{'numbers' if self.kind == 'numeric' else 'text'} in {width} columns"
        )


class Head(NamedTuple):
    """The little that the client needs to know of a partition."""

    blank: Blank
    labels: list[Label]
    block_sizes: dict[bytes, int]


class Encoded(NamedTuple):
    """A partition, in its own numbering of attributes and labels."""

    head: Head
    names: tuple[Texts, Texts]
    batch: Batch
    coder: LabelCoder

    def corpus(self, labels: tuple[Label, ...]) -> Corpus:
        return Corpus(self.batch, *self.coder.finish(labels), np.ones(len(self.batch.bounds) - 1))


def _pairs(items: Iterable[Any]) -> Iterator[Any]:
    for number, item in enumerate(items):
        if not isinstance(item, tuple | list) or len(item) != 2:
            raise ValueError(f"{place(number)}: the bag must hold (sequence, labels), not {reprlib.repr(item)}")
        yield item


def encode(items: Iterable[Any], recipe: Recipe, blank: Blank | None) -> list[Encoded]:
    """A bag's partition of one item, or of none if there are no tokens."""
    X, y = unzip(_pairs(items), 2)
    examples = Examples(X, y, None, LabelCoder())
    try:
        encoder = blank.encoder() if blank else examples.choose_encoder(recipe.features)
        batch = examples.encode(encoder)
    except NoTokens:
        return []
    return [
        Encoded(
            Head(Blank.of(encoder), examples.coder.labels, encoder.block_sizes()),
            encoder.spell(),
            batch,
            examples.coder,
        )
    ]


def head_of(partition: list[Encoded]) -> Head | None:
    return partition[0].head if partition else None


def join_heads(heads: dict[str, Head]) -> Head:
    """The keys name each one's place."""
    (first_place, first), coder, sizes = next(iter(heads.items())), LabelCoder(), dict[bytes, int]()
    for where, head in heads.items():
        try:
            if str(head.blank) != str(first.blank):
                raise ValueError(f"its tokens are {head.blank}, but those of {first_place} are {first.blank}")
            for label in head.labels:
                coder.label_code(label)
            for key, size in head.block_sizes.items():
                if sizes.setdefault(key, size) != size:
                    raise ValueError(
                        f"{decode_text(key)!r} has arrays of {size} numbers, where others had {sizes[key]}"
                    )
        except ValueError as error:
            raise ValueError(f"{where}: {error}") from None
    return Head(first.blank, coder.labels, sizes)


class Census(NamedTuple):
    """Of the states and of the edges."""

    names: tuple[Texts, ...]
    tallies: list[Tally]


def _no_tally(n_attributes: int, keys: Array = NO_IDS) -> Tally:
    return Tally(np.zeros(n_attributes, np.int64), keys, None)


def take_census(partition: list[Encoded], labels: tuple[Label, ...], recipe: Recipe) -> Census:
    (encoded,) = partition
    check_scheme(corpus := encoded.corpus(labels), labels, recipe.scheme)
    all_full = recipe.all_states or ENCODERS[encoded.head.blank.kind].all_states
    tallies = [
        tally_of(corpus, part, len(labels), all_full, NO_IDS, len(names.offsets) - 1) if entries else _no_tally(0)
        for part, (names, entries) in enumerate(zip(encoded.names, encoded.batch[1:], strict=True))
    ]
    return Census(encoded.names, tallies)


def _merge_part(parts: list[tuple[Texts, Tally]], n_columns: int) -> tuple[Texts, Tally]:
    table = string_table()
    places = [table.find(names, True) for names, _ in parts]
    names, keys = table.vocabulary(), []
    counts, largest = np.zeros(len(names.offsets) - 1, np.int64), None
    for ids, (_, tally) in zip(places, parts, strict=True):
        counts[ids] += tally.counts
        keys.append(ids[tally.keys // n_columns] * np.int64(n_columns) + tally.keys % n_columns)
        if tally.largest is not None:
            largest = np.zeros(len(counts), np.float32) if largest is None else largest
            largest[ids] = np.maximum(largest[ids], tally.largest)
    return names, Tally(counts, distinct(np.concatenate(keys)), largest)


def merge(censuses: list[Census], n_labels: int) -> Census:
    """Attributes keep their order of first appearance."""
    parts = [_merge_part([(each.names[k], each.tallies[k]) for each in censuses], n_labels ** (k + 1)) for k in (0, 1)]
    return Census(tuple(names for names, _ in parts), [tally for _, tally in parts])


class Whole:
    """The model to fit, with what a partition needs to find its own weights in it."""

    def __init__(self, census: Census, head: Head, recipe: Recipe, earlier: Contents | None) -> None:
        self.labels, before = tuple(sorted(head.labels)), earlier and _parameters.from_contents(earlier)
        old = Earlier(before, self.labels)
        if before:
            past = Census(before.encoder.spell(), list(map(_no_tally, old.sizes, old.keys)))
            census = merge([past, census], len(self.labels))
        encoder = head.blank.encoder().spelled(census.names[0], census.names[1], head.block_sizes)
        start, self.unit, *_ = design(encoder, self.labels, census.tallies, recipe, old)
        self.structure: Structure = start.structure
        self.free_steps = None if encoder.has_transitions else np.zeros((len(self.labels),) * 2, bool)
        self.contents, self.names = _parameters.to_contents(start), start.encoder.spell()
        self._tables: list[Any] = []

    def find(self, part: int, names: Texts) -> Array:
        """Each attribute's number in the model, or -1."""
        self._tables = self._tables or list(map(string_table, self.names))
        return self._tables[part].find(names, False)

    def for_client(self) -> tuple[Contents, Array | None]:
        return self.contents, self.unit

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_tables": []}

    def __sizeof__(self) -> int:
        return sizeof([self.contents, self.names, self.structure])
