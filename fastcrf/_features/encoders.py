"""One encoder for each kind of input. Each owns a vocabulary, which numbers its state and edge attributes."""

import re
import reprlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from .. import _kernels
from .._arrays import as_array, as_csr
from .._kernels import inputs
from .._kernels.arrays import MARKERS, MAX_VALUE, Array, Batch, Entries, Texts, bounds_of, decode_text, gather_runs
from .._kernels.contract import AttributeReader, Parsed, Reader, TemplateReader
from .._storage import Contents
from .templates import MAX_COLUMNS, Templates

MAX_WIDTH = 1 << 28
NO_IDS = np.zeros(0, np.int64)
NO_TEXTS = Texts.of([])
CELL_END = b"\xfe"  # in no UTF-8 text, and in neither marker


class Encoder(ABC):
    kind: str
    reader: Any  # a contract.Reader, or None where NumPy does the work
    sizes: tuple[int, int]  # the state and edge attributes that it began with
    piece_tokens = 4096  # how many to read at once
    all_states = False  # whether every attribute has a weight for every label
    has_transitions = True  # whether the plain transitions are learnt

    def read(self, sequences: Iterator[Any], first: int, n_tokens: int, learn: bool) -> Parsed:
        reader: Reader = self.reader
        return reader.read(sequences, first, n_tokens, learn)

    def encode(self, parsed: Any, learn: bool) -> Batch:
        reader: Reader = self.reader
        return reader.encode(parsed, learn)

    def block_ids(self) -> Array:
        """The attributes of dense blocks. They have weights for every label, and `select` needs them first."""
        return NO_IDS

    def block_sizes(self) -> dict[bytes, int]:
        return {}

    @abstractmethod
    def spell(self) -> tuple[Texts, Texts]:
        """The state and the edge attributes, as strings that mean the same to every encoder of the same features."""

    @abstractmethod
    def spelled(self, states: Texts, edges: Texts, block_sizes: dict[bytes, int]) -> Self:
        """An encoder of the same features, with these attributes."""

    @abstractmethod
    def select(self, states: Array, edges: Array) -> Self:
        """An encoder of only these attributes, numbered in this order."""

    @abstractmethod
    def names(self, edges: bool = False) -> list[str]: ...

    @abstractmethod
    def contents(self) -> Contents: ...

    @classmethod
    @abstractmethod
    def restore(cls, contents: Contents) -> Self: ...


def take_texts(texts: Texts, order: Array) -> Texts:
    parts = np.array_split(order, len(order) // 8192 + 1)  # an index for every byte at once would be large
    data = np.concatenate([texts.data[gather_runs(texts.offsets, part)[0]] for part in parts])
    return Texts(data, bounds_of(texts.offsets[order + 1] - texts.offsets[order]))


def string_table(strings: Texts = NO_TEXTS) -> AttributeReader:
    return _kernels.current().attribute_reader(strings, {})


def stored_texts(contents: Contents, name: str = "text") -> Texts:
    data = contents.array(name, np.uint8)
    return Texts(data, contents.offsets(f"{name}_offsets", len(data)))


class AttributeEncoder(Encoder):
    kind = "attributes"
    piece_tokens = 1024
    reader: AttributeReader

    def __init__(self, names: Texts, blocks: dict[bytes, tuple[int, int]]) -> None:
        self.reader = _kernels.current().attribute_reader(names, blocks)
        self.sizes = len(names.offsets) - 1, 0

    def block_ids(self) -> Array:
        return np.concatenate(
            [NO_IDS, *(np.arange(first, first + size) for first, size in self.reader.blocks.values())]
        )

    @staticmethod
    def _place_blocks(sizes: dict[bytes, int]) -> dict[bytes, tuple[int, int]]:
        return dict(zip(sizes, zip(bounds_of([*sizes.values()]).tolist(), sizes.values(), strict=False), strict=False))

    def select(self, states: Array, edges: Array) -> Self:
        return type(self)(self.take(states), self._place_blocks(self.block_sizes()))

    def block_sizes(self) -> dict[bytes, int]:
        return {key: size for key, (_, size) in self.reader.blocks.items()}

    def spell(self) -> tuple[Texts, Texts]:
        return self.reader.vocabulary(), NO_TEXTS

    def spelled(self, states: Texts, edges: Texts, block_sizes: dict[bytes, int]) -> Self:
        heads = Texts.of([inputs.block_name(key, 0) for key in block_sizes])
        firsts = string_table(states).find(heads, False).clip(0).tolist() if block_sizes else []
        return type(self)(states, dict(zip(block_sizes, zip(firsts, block_sizes.values(), strict=True), strict=True)))

    def take(self, order: Array) -> Texts:
        return take_texts(self.reader.vocabulary(), order)

    def names(self, edges: bool = False) -> list[str]:
        names, n_dense = self.reader.vocabulary().tolist(), len(self.block_ids())
        return [] if edges else [decode_text(name[number < n_dense :]) for number, name in enumerate(names)]

    def contents(self) -> Contents:
        blocks = [[key.decode("latin-1"), size] for key, (_, size) in self.reader.blocks.items()]
        names = self.reader.vocabulary()
        return Contents({"blocks": blocks}, {"text": names.data, "text_offsets": names.offsets})

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        names = stored_texts(contents)
        sizes = {key.encode("latin-1"): size for key, size in contents.fields["blocks"]}
        if any(type(size) is not int or size < 0 for size in sizes.values()) or sum(sizes.values()) >= len(
            names.offsets
        ):
            raise ValueError("its dense blocks do not fit its attributes")
        return cls(names, cls._place_blocks(sizes))


class ColumnEncoder(Encoder):
    """Takes raw tokens."""

    def __init__(self, templates: Templates, n_columns: int) -> None:
        if not len(templates.names) <= n_columns <= MAX_COLUMNS:
            raise ValueError(
                f"the tokens have {n_columns} columns, but the templates need from {len(templates.names)} "
                f"({', '.join(templates.names)}) to {MAX_COLUMNS}"
            )
        self.templates, self.n_columns = templates, n_columns

    @abstractmethod
    def cells(self, text: bytes, spans: Array, bounds: Array) -> Parsed:
        """What `read` would give, from UTF-8 text and N x columns x 2 places in it."""


class TemplateEncoder(ColumnEncoder):
    kind = "templates"
    reader: TemplateReader

    def __init__(
        self, templates: Templates, n_columns: int, vocabulary: tuple[Texts, Array, Array] | None = None
    ) -> None:
        super().__init__(templates, n_columns)
        self.program = templates._compile(n_columns)
        no_keys = np.zeros((0, self.program.key_width), np.int32)
        values, keys, edge_keys = vocabulary or (Texts.of(MARKERS), no_keys, no_keys)
        if keys.shape[1] != self.program.key_width or edge_keys.shape[1] != self.program.key_width:
            raise ValueError("the keys do not fit the templates")
        self.reader = _kernels.current().template_reader(self.program, values, keys, edge_keys)
        self.sizes = len(keys), len(edge_keys)

    def cells(self, text: bytes, spans: Array, bounds: Array) -> Parsed:
        return self.reader.cells(text, spans, bounds)

    def select(self, states: Array, edges: Array) -> Self:
        values, keys, edge_keys = self.reader.vocabulary()
        keys, edge_keys = keys[states], edge_keys[edges]
        used = np.arange(len(values.offsets) - 1) < len(MARKERS)
        used[keys[:, 1:]] = used[edge_keys[:, 1:]] = True
        renumbered = np.cumsum(used, dtype=np.int32) - 1
        for each in (keys, edge_keys):
            each[:, 1:] = renumbered[each[:, 1:]]
        return type(self)(self.templates, self.n_columns, (take_texts(values, np.flatnonzero(used)), keys, edge_keys))

    def _pattern_names(self) -> list[bytes]:
        return [b"%d" % number for number in range(len(self.program.patterns))]

    def _used_cells(self, patterns: Array) -> Array:
        """Which places of these patterns' keys are not padding."""
        arities = np.array([len(pattern.cells) for pattern in self.program.patterns])
        return np.arange(self.program.key_width) <= arities[patterns, None]

    def spell(self) -> tuple[Texts, Texts]:
        """The pattern's number and then the cells, each followed by CELL_END."""
        values, *both = self.reader.vocabulary()
        words = Texts.of([word + CELL_END for word in (*values.tolist(), *self._pattern_names())])

        def spell_keys(keys: Array) -> Texts:
            is_used = self._used_cells(keys[:, 0])
            keys[:, 0] += len(values.offsets) - 1
            cells = take_texts(words, keys[is_used])
            return Texts(cells.data, cells.offsets[bounds_of(is_used.sum(axis=1))])

        return spell_keys(both[0]), spell_keys(both[1])

    def spelled(self, states: Texts, edges: Texts, block_sizes: dict[bytes, int]) -> Self:
        values, patterns = string_table(Texts.of(MARKERS)), string_table(Texts.of(self._pattern_names()))

        def read_keys(names: Texts) -> Array:
            ends = np.flatnonzero(is_end := names.data == CELL_END[0])
            cells = Texts(names.data[~is_end], np.append(0, ends - np.arange(len(ends))))
            firsts = np.searchsorted(ends, names.offsets[:-1])
            numbers = patterns.find(take_texts(cells, firsts), False)
            keys = np.zeros((len(firsts), self.program.key_width), np.int32)
            keys[self._used_cells(numbers)] = values.find(cells, True)
            keys[:, 0] = numbers
            return keys

        keys = read_keys(states), read_keys(edges)
        return type(self)(self.templates, self.n_columns, (values.vocabulary(), *keys))

    def names(self, edges: bool = False) -> list[str]:
        """As in "pos[-1] & pos[0]=<start>|DT". A backslash keeps a cell from reading as a marker or as two cells."""
        values, *keys = self.reader.vocabulary()
        special = re.compile(r"[\\|]|^<(?=(start|end)>\Z)")
        shown = ["<start>", "<end>", *(special.sub(r"\\\g<0>", decode_text(each)) for each in values.tolist()[2:])]
        arities = [len(pattern.cells) for pattern in self.program.patterns]
        heads = [text + "=" * bool(arity) for text, arity in zip(self.templates.templates, arities, strict=True)]
        return [heads[p] + "|".join([shown[v] for v in cells[: arities[p]]]) for p, *cells in keys[edges].tolist()]

    def contents(self) -> Contents:
        values, keys, edge_keys = self.reader.vocabulary()
        fields: dict[str, Any] = dict(zip(("templates", "names", "lexicons"), self.templates._arguments(), strict=True))
        arrays = {"text": values.data, "text_offsets": values.offsets, "state_keys": keys, "edge_keys": edge_keys}
        return Contents(fields | {"n_columns": self.n_columns}, arrays)

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        fields, values = contents.fields, stored_texts(contents)
        templates = Templates(fields["templates"], fields["names"], fields["lexicons"])
        keys, edge_keys = (contents.array(name, np.int32, ndim=2) for name in ("state_keys", "edge_keys"))
        if Texts(values.data[: sum(map(len, MARKERS))], values.offsets[:3]).tolist() != list(MARKERS):
            raise ValueError("its cell values do not begin with the markers")
        for each in (keys, edge_keys):
            limits = [len(templates.templates)] + [len(values.offsets) - 1] * (each.shape[1] - 1)
            if each.size and any(
                column.max() >= limit for column, limit in zip(each.view(np.uint32).T, limits, strict=True)
            ):
                raise ValueError("an attribute's key is out of range")
        return cls(templates, contents.count("n_columns", MAX_COLUMNS), (values, keys, edge_keys))


class MatrixEncoder(Encoder):
    """A sequence is a matrix, and its columns are the attributes."""

    kind = "numeric"
    reader = None
    piece_tokens = 1024
    all_states = True

    def __init__(self, width: int, columns: Array) -> None:
        if width > MAX_WIDTH:
            raise ValueError(f"a matrix may have at most {MAX_WIDTH:,} columns, not {width:,}")
        self.width, self.columns, self.sizes = width, [columns.astype(np.int32)], (len(columns), 0)
        self.numbers = np.zeros(width, np.int32)  # a column's id + 1
        self.numbers[columns] = np.arange(1, len(columns) + 1)

    def _rows(self, sequence: Any, number: int) -> tuple[Array, Array, Array]:
        """The count of non-zero values in each row, their columns, and the values."""
        is_sparse = hasattr(sequence, "tocsr")
        inputs.check_length(max(getattr(sequence, "shape", ())[:1], default=0), number)
        matrix: Any = (as_csr if is_sparse else as_array)(sequence, inputs.place(number))
        if matrix.shape == (0,):
            matrix = np.zeros((0, self.width))
        if matrix.shape[1:] != (self.width,) or matrix.dtype.kind not in "biuf":
            found = f"shape {matrix.shape}" if matrix.dtype.kind in "biuf" else reprlib.repr(sequence)
            raise ValueError(
                f"{inputs.place(number)}: this model takes a numeric matrix of shape (tokens, {self.width}) "
                f"for each sequence, but got {found}"
            )
        if is_sparse:
            counts, columns, values = np.diff(matrix.indptr), matrix.indices, matrix.data
        else:
            rows, columns = np.nonzero(matrix)
            counts, values = np.bincount(rows, minlength=len(matrix)), matrix[rows, columns]
        if not (is_valid := np.abs(values.astype(np.float64)) <= MAX_VALUE).all():
            at = is_valid.argmin()
            where = inputs.place(number, int(np.searchsorted(counts.cumsum(), at, "right")))
            raise ValueError(f"{where}, column {columns[at]}: {values[at]} is not a number within ±{MAX_VALUE:g}")
        return counts, columns, values

    def read(self, sequences: Iterator[Any], first: int, n_tokens: int, learn: bool) -> Batch:
        parts = []
        for number, sequence in enumerate(sequences, first):
            parts.append(self._rows(sequence, number))
            if (n_tokens := n_tokens - len(parts[-1][0]) - 1) <= 0:
                break
        counts, columns, values = (np.concatenate([NO_IDS, *(part[field] for part in parts)]) for field in range(3))
        if learn and (new := np.unique(columns[self.numbers[columns] == 0])).size:
            self.numbers[new] = np.arange(len(new)) + sum(map(len, self.columns)) + 1
            self.columns.append(new.astype(np.int32))
        entries = Entries(bounds_of(counts), self.numbers[columns] - 1, values.astype(np.float32))
        return Batch(bounds_of([len(part[0]) for part in parts]), entries)

    def encode(self, parsed: Any, learn: bool) -> Batch:
        return parsed

    def select(self, states: Array, edges: Array) -> Self:
        return type(self)(self.width, np.concatenate(self.columns)[states])

    def spell(self) -> tuple[Texts, Texts]:
        columns = np.concatenate(self.columns)
        return Texts(columns.view(np.uint8), 4 * np.arange(len(columns) + 1)), NO_TEXTS

    def spelled(self, states: Texts, edges: Texts, block_sizes: dict[bytes, int]) -> Self:
        return type(self)(self.width, states.data.view(np.int32))

    def names(self, edges: bool = False) -> list[str]:
        return [] if edges else [f"x{column}" for column in np.concatenate(self.columns).tolist()]

    def contents(self) -> Contents:
        return Contents({"width": self.width}, {"matrix_columns": np.concatenate(self.columns)})

    @classmethod
    def restore(cls, contents: Contents) -> Self:
        width = contents.count("width", MAX_WIDTH)
        return cls(width, contents.indices("matrix_columns", width))
